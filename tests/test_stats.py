"""`gpushade stats`, on Mesa's real compilers for Adreno and Mali."""

import json
import re
import shutil

import pytest

import shaderc_tool as gs
from shaderc_tool.phones import drivers
from shaderc_tool.phones.stand_ins import STAND_INS, stand_in_for

COPY = "in vec4 a[64]; out vec4 b[64]; kernel copy[64] { $b[gid.x] = $a[gid.x]$$; }"


def live_values(count, version="310 es"):
    """A plain shader whose loop carries that many vectors."""
    each = range(count)
    return f"""#version {version}
    layout(local_size_x = 64) in;
    layout(std430, binding = 0) buffer Data {{ int rounds; vec4 cells[]; }};
    void main() {{
      int at = int(gl_GlobalInvocationID.x);
      {" ".join(f"vec4 v{i} = cells[at + {i}];" for i in each)}
      for (int i = 0; i < rounds; i++) {{ {" ".join(f"v{i} *= v{(i + 1) % count};" for i in each)} }}
      {" ".join(f"cells[at + {i}] = v{i};" for i in each)}
    }}"""


def plain(text):
    return gs.loads(text, "shader.comp")


@pytest.mark.parametrize(
    ("device", "expected"),
    [
        ("Mali-G76 MC4", "Mali-G76"),
        ("Mali-G78AE", "Mali-G57"),
        ("Mali-G715-Immortalis MC11", "Mali-G610"),
        ("ANGLE (ARM, Mali-G710, OpenGL ES 3.2)", "Mali-G610"),
        ("Adreno (TM) 619", "Adreno 618"),
        ("Adreno (TM) 640", "Adreno 630"),
        ("Adreno (TM) 642L", "Adreno 660"),
        ("Adreno (TM) 725", "Adreno 730"),
        ("adreno 750", "Adreno 750"),
        ("Adreno (TM) 840", "Adreno 830"),
    ],
)
def test_the_nearest_gpu_stands_in(device, expected):
    assert stand_in_for(gs.profile(device)).name == expected


def test_under_vulkan_a_later_valhall_stands_in_for_the_first():
    assert stand_in_for(gs.profile("Mali-G57"), needs_vulkan=True).name == "Mali-G610"


@pytest.mark.parametrize("device", ["Adreno 540", "Mali-T860", "Mali", "NVIDIA H100", "nonsense"])
def test_other_gpus_are_refused(cli, examples, device):
    printed = cli("stats", examples / "blur.tmpl", "--device", device, status=2).stderr
    assert f"no compiler for the device '{device}'" in printed


def test_missing_drivers_name_the_command_that_gets_them(cli, examples, monkeypatch):
    monkeypatch.setenv("GPUSHADE_DRIVERS", "nowhere")
    monkeypatch.setattr(drivers, "_system_library", lambda name: None)
    printed = cli("stats", examples / "blur.tmpl", "--device", "Mali-G76", status=1).stderr
    assert "gpushade stats --install" in printed


@pytest.mark.phones
@pytest.mark.parametrize(
    ("name", "target"),
    [(each.name, "gles") for each in STAND_INS]
    + [(each.name, "vulkan") for each in STAND_INS if each.has_vulkan],
)
def test_every_stand_in_compiles_a_copy(name, target):
    found = gs.stats(gs.loads(COPY), device=name, target=target)
    ((_, kernel, _, counts),) = found.shaders
    assert found.stand_in == name
    assert (kernel, found.spilling) == ("copy", [])
    assert 0.75 <= counts.occupancy <= 1
    assert counts.instructions > 2
    assert 4 <= counts.registers <= 32


@pytest.mark.phones
@pytest.mark.parametrize("version", ["310 es", "450"])
@pytest.mark.parametrize(
    ("device", "counts"),
    [
        ("Mali-G76", (2, 5, 20)),
        ("Mali-G610", (2, 9, 20)),
        ("Adreno 630", (2, 24, 52)),
        ("Adreno 750", (2, 24, 52)),
    ],
)
def test_more_live_values_cost_occupancy_and_then_spills(device, counts, version):
    programs = [plain(live_values(count, version)) for count in (*counts, 2)]
    found = gs.stats(programs, device=device)
    few, many, too_many, again = (shader.counts for shader in found.shaders)
    assert 8 <= few.registers <= 32 < many.registers
    assert many.occupancy < 1 and too_many.registers <= 192
    assert few.occupancy == 1 > too_many.occupancy
    assert found.spilling == [found.shaders[2]]
    assert too_many.spills and too_many.fills
    assert few == again


@pytest.mark.phones
def test_the_command_reports_and_fails_on_a_spill(cli, folder):
    (folder / "copy.tmpl").write_text(COPY)
    (folder / "heavy.comp").write_text(live_values(20))
    both = ["copy.tmpl", "heavy.comp", "--device", "Mali-G78", "--device", "Adreno 750"]
    result = cli("stats", *both, "--fail-on-spill", status=1)
    assert "Mali-G78, for which the Mali-G57 of Mesa" in result.stdout
    assert "not times" in result.stdout
    assert re.findall("of (.*) has .* on the (.*)", result.stderr) == [("heavy.comp", "Mali-G57")]
    mali, adreno = json.loads(cli("stats", *both, "--json").stdout)["results"]
    heavy = mali["shaders"][1]
    figures = " +".join(str(heavy[name]) for name in ("registers", "spills", "fills"))
    assert re.search(f"heavy.comp +main .* {figures} +50%", result.stdout)
    assert adreno["shaders"][0]["reported"]["waves"] == 16
    cli("stats", "copy.tmpl", "--device", "Adreno 750", "--fail-on-spill")


@pytest.mark.phones
def test_options_and_parameters_reach_the_shader():
    program = gs.loads("""param int TAPS = 3; in vec4 a[999]; out vec4 b[64];
    kernel k[64] { vec4 v = $a[gid.x]$; for (int i = 0; i < TAPS; i++) v = sin(v); $b[gid.x] = v$; }""")
    plans = [gs.compile(program, params={"TAPS": taps}) for taps in (1, 4)]
    one, four = (each.counts for each in gs.stats(plans, device="Adreno 750").shaders)
    assert (one.reported["cat4"], four.reported["cat4"]) == (4, 16)  # the special functions
    assert gs.stats(program, device="Adreno 750", params={"TAPS": 4}).shaders[0].counts == four


@pytest.mark.phones
@pytest.mark.parametrize("version", ["320 es", "450"])
@pytest.mark.parametrize("device", ["Mali-G52", "Adreno 660"])
def test_a_plain_shader_has_includes_and_macros(cli, folder, device, version):
    (folder / "lib").mkdir()
    (folder / "lib/step.glsl").write_text(
        "\ufeff#pragma once\r\n// é\r\nfloat next(float x) { return STEP; }\r\n", "utf-8"
    )
    (folder / "a.comp").write_text(f"""/* #include "no.glsl" */\n#version {version}
    #extension GL_GOOGLE_include_directive : require
    #include <step.glsl>
    #include "lib/step.glsl"
    #ifdef OTHER
    #include "missing.glsl"
    #endif
    layout(local_size_x = 64) in;
    layout(std430, binding = 0) buffer Data {{ float cells[]; }};
    void main() {{ cells[gl_GlobalInvocationID.x] = next(cells[gl_GlobalInvocationID.x]); }}""")
    command = ["stats", "a.comp", "--device", device, "-Ilib"]
    assert "a.comp  main" in cli(*command, "-DSTEP=x*x").stdout
    assert cli(*command, "-DSTEP=nothing", status=1).stderr.startswith("lib/step.glsl:3:30: error")
    assert cli(*command, "-DSTEP=x", "-DOTHER", status=1).stderr.startswith("a.comp:7:")


@pytest.mark.phones
@pytest.mark.parametrize("device", ["Mali-G610", "Adreno 750"])
def test_a_vulkan_shader_may_have_every_kind_of_descriptor(device):
    shader = plain("""#version 450
    #extension GL_KHR_shader_subgroup_arithmetic : require
    layout(local_size_x = 64) in;
    layout(push_constant) uniform Pushed { vec4 first; layout(offset = 200) int index; };
    layout(set = 0, binding = 3) uniform sampler2D combined[3];
    layout(set = 0, binding = 0) uniform texture2D apart;
    layout(set = 0, binding = 1) uniform sampler filtering;
    layout(set = 2, binding = 0) uniform samplerBuffer texels;
    layout(set = 2, binding = 1, rgba32f) uniform imageBuffer storedTexels;
    layout(set = 2, binding = 2, rgba8) uniform image2D picture;
    layout(set = 3, binding = 0) uniform Block { vec4 scale; } blocks[2];
    layout(set = 3, binding = 1) buffer Vectors { vec4 vectors[]; };
    layout(set = 3, binding = 1) buffer Scalars { float scalars[]; };
    void main() {
      int at = int(gl_GlobalInvocationID.x);
      vec4 sum = texture(combined[2], vec2(at)) + texture(sampler2D(apart, filtering), vec2(at));
      sum += texelFetch(texels, at) + imageLoad(storedTexels, at) + imageLoad(picture, ivec2(at));
      vectors[at] = subgroupAdd(sum * blocks[1].scale + first + scalars[index]);
    }""")
    assert gs.stats(shader, device=device).shaders[0].counts.instructions > 20


@pytest.mark.phones
def test_specialisation_constants_are_set():
    shader = plain("""#version 450
    layout(local_size_x_id = 0) in;
    layout(constant_id = 1) const int SINES = 1;
    layout(constant_id = 2) const bool ROOT = false;
    layout(constant_id = 3) const float POWER = 1.0;
    layout(binding = 0) buffer Data { float cells[]; };
    void main() {
      float x = cells[gl_GlobalInvocationID.x];
      for (int i = 0; i < SINES; i++) x = sin(x);
      cells[gl_GlobalInvocationID.x] = pow(ROOT ? sqrt(x) : x, POWER);
    }""")

    def special_functions(spec):
        return gs.stats(shader, device="Adreno 750", spec=spec).shaders[0].counts.reported["cat4"]

    specs = [{}, {0: 128, "SINES": 3}, {"ROOT": "true"}, {"3": 2.7}]
    assert [special_functions(spec) for spec in specs] == [1, 3, 2, 3]


@pytest.mark.phones
def test_what_mesa_s_gles_cannot_take_goes_through_vulkan():
    text = """layout(local_size_x = 512) in;
    layout(std430, binding = 0) buffer Data { vec4 cells[]; };
    layout(rgba32f, binding = 0) uniform readonly highp image2D picture;
    uniform float gain;
    void main() { cells[gl_GlobalInvocationID.x] = gain * imageLoad(picture, ivec2(gl_LocalInvocationID)); }"""
    wide = gs.loads(COPY.replace("{", "workgroup(512) {"))
    programs = [plain(f"#version 310 es\n{text}"), plain(f"#version 430\n{text}"), gs.loads(COPY)]
    found = gs.stats([*programs, gs.compile(wide, device="Mali-G710")], device="Mali-G78")
    assert [shader.target for shader in found.shaders] == ["vulkan", "vulkan", "gles", "vulkan"]
    assert [note.severity for note in found.warnings] == ["note"] * 3
    assert found.stand_in == "Mali-G610"


@pytest.mark.phones
def test_a_refusal_is_shown_at_the_user_s_line():
    shader = plain(
        live_values(2).replace("\n", "\n#extension GL_EXT_shader_16bit_storage : require\n", 1)
    )
    with pytest.raises(gs.CompileError, match=r"shader.comp:2:.* unsupported .*Adreno 630"):
        gs.stats(shader, device="Adreno 640", target="gles")


@pytest.mark.phones
def test_a_compiler_that_takes_too_long_is_stopped():
    with pytest.raises(gs.DeviceError, match=r"shader.comp:1:1: .* no answer in 0.001 seconds"):
        gs.stats(plain(live_values(56)), device="Mali-G76", timeout=0.001)


@pytest.mark.phones
def test_a_crash_names_the_shader(tmp_path, monkeypatch):
    probe = shutil.copytree(drivers._PROBE, tmp_path / "probe")
    with (probe / "on_gles.py").open("a") as file:
        file.write(
            "Compiler.compile = lambda *_: (print('oh no', flush=True), ctypes.string_at(0))"
        )
    monkeypatch.setattr(drivers, "_PROBE", probe)
    with pytest.raises(
        gs.DeviceError, match=r"on 'copy', .* crashed \(Segmentation fault\)\s+oh no"
    ):
        gs.stats(gs.loads(COPY), device="Adreno 750")


@pytest.mark.phones
def test_software_never_stands_in_for_a_gpu_that_mesa_lacks(monkeypatch):
    unknown = stand_in_for(gs.profile("Mali-G57"))._replace(gpu_id="9f0f")
    monkeypatch.setattr("shaderc_tool.phones.stand_ins.STAND_INS", [unknown])
    with pytest.raises(gs.DeviceError, match="driver for the Mali-G57 is missing"):
        gs.stats(gs.loads(COPY), device="Mali-G57")
