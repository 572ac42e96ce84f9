"""A device is held to the limits of the API that is targeted."""

import json
import struct

import pytest

import shaderc_tool as gs
from shaderc_tool.targets.glsl import glslang
from shaderc_tool.targets.registry import TARGETS


def in_groups_of(group):
    return gs.loads(f"out int o[1]; kernel k[1] workgroup({group}) {{ $o[0] = 1$; }}")


def summing(declaration, term, count):
    """`#` stands for each number below the count."""
    declarations = "".join(declaration.replace("#", str(i)) for i in range(count))
    terms = " + ".join(term.replace("#", str(i)) for i in range(count))
    return gs.loads(f"{declarations} out float o[2]; kernel k[2] {{ $o[gid.x] = {terms}$; }}")


def with_arrays(count, length):
    values = ", ".join(["1.0"] * length)
    return summing(f"param float p#[{length}] = float[]({values});", "p#[gid.x]", count)


def with_matrices(count):
    return summing("param mat4 m# = mat4(1.0);", "m#[gid.x].x", count)


def refusal(program, **options):
    with pytest.raises(gs.LimitError) as caught:
        gs.compile(program, validate=False, **options)
    return str(caught.value)


def fits(program, **options):
    return len(gs.compile(program, validate=False, **options)) > 0


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "device",
    [
        "NVIDIA GeForce RTX 4090",
        "NVIDIA GeForce RTX 6090",
        "NVIDIA H100 80GB HBM3/PCIe/SSE2",
        "AMD Radeon RX 7900 XTX",
        "AMD Radeon Graphics (RADV RENOIR)",
        "Intel(R) UHD Graphics 620",
        "Intel(R) Arc(TM) B580 Graphics",
    ],
)
def test_a_desktop_gpu_takes_a_group_of_256(device, target):
    assert fits(in_groups_of(256), device=device, target=target)
    assert "max_invocations from " in refusal(in_groups_of(2048), device=device, target=target)


@pytest.mark.parametrize(
    ("device", "target", "limit", "value", "source"),
    [
        ("Adreno 530", "gles", "max_images", 8, "Adreno 530 under gles"),
        ("Adreno 530", "vulkan", "max_images", 4, "Adreno 530 under vulkan"),
        ("Adreno 530", "vulkan", "max_invocations", 512, "Adreno 530 under vulkan"),
        ("Adreno 530", "opencl", "max_invocations", 128, "OpenCL 1.2 minimum"),
        ("Adreno 950", "vulkan", "max_invocations", 512, "any Adreno device"),
        ("Mali-G76", "gles", "max_invocations", 128, "Mali G76 under gles"),
        ("Mali-G76", "vulkan", "max_invocations", 384, "Mali G76 under vulkan"),
        ("Mali-G76", "opencl", "max_invocations", 256, "any Mali device under opencl"),
        ("Mali-G76", "gl", "max_invocations", 1024, "OpenGL 4.3 minimum"),
        ("GeForce RTX 4090", "vulkan", "max_storage_blocks", 2**20, "GeForce 40 series"),
        ("GeForce RTX 4090", "gl", "max_shared_memory_bytes", 49152, "any nvidia device"),
        ("Radeon HD 7700", "vulkan", "max_invocations", 256, "Radeon 7000 series"),
        ("Radeon RX 7900 XTX", "vulkan", "max_invocations", 1024, "Radeon RX 7900 XTX"),
        ("Acme 9", "vulkan", "max_uniform_block_bytes", 16384, "Vulkan 1.0 minimum"),
    ],
)
def test_a_named_devices_limit_and_its_source(device, target, limit, value, source):
    for given in device, gs.profile(device), gs.profile(device, "opencl"):
        found = gs.profile(given, target).limits[limit]
        assert found.value == value
        assert source in found.source


def test_six_images_fit_an_adreno_530_under_gles_alone():
    program = summing("in texture float a#[2];", "$a#[gid.x]$", 6)
    assert fits(program, device="Adreno 530")
    assert "is 6, over the limit of 4" in refusal(program, device="Adreno 530", target="vulkan")


def test_vulkan_counts_the_padded_uniform_block():
    assert fits(with_arrays(1, 1024), target="vulkan")
    message = refusal(with_arrays(1, 1025), target="vulkan")
    assert "is 16400, over the limit of 16384: max_uniform_block_bytes" in message
    assert fits(with_arrays(1, 1025), target="vulkan", device="Mali-G76")


def test_a_plain_vulkan_shaders_blocks_are_counted(cli, folder):
    (folder / "k.comp").write_text("""#version 450
    layout(local_size_x = 1) in;
    layout(push_constant) uniform Pushed { vec4 a[9]; } pushed;
    layout(set = 0, binding = 0) uniform Table { float t[4000]; };
    layout(set = 0, binding = 1) buffer Out { float o[20000]; };
    void main() { o[0] = pushed.a[1].x + t[2]; }""")
    errors = cli("check", "k.comp", status=1).stderr
    assert "is 144, over the limit of 128: max_push_constant_bytes" in errors
    assert "is 64000, over the limit of 16384: max_uniform_block_bytes" in errors
    cli("check", "k.comp", "--device", "Mali-G76")


@pytest.mark.parametrize(
    ("fitting", "too_large", "message"),
    [
        (with_arrays(8, 2), with_arrays(9, 2), "is 9, over the limit of 8: max_constant_arguments"),
        (with_matrices(15), with_matrices(16), "is 1040, over the limit of 1024: max_argument_bytes"),
        (
            summing("param vec3 p#[4096];", "p#[gid.x].x", 1),
            summing("param vec3 p#[4097];", "p#[gid.x].x", 1),
            "is 65552, over the limit of 65536: max_constant_buffer_bytes",
        ),
        (
            summing("param float p#[16384];", "p#[gid.x]", 1),
            summing("param float p#[16384]; const int c[2] = int[](1, 2);", "p#[c[gid.x]]", 1),
            "is 65544, over the limit of 65536: max_constant_buffer_bytes",
        ),
    ],
)  # fmt: skip
def test_opencl_counts_its_arguments(fitting, too_large, message):
    assert fits(fitting, target="opencl", device="Mali-G76")
    assert message in refusal(too_large, target="opencl", device="Mali-G76")


def test_a_live_opencl_device_reports_and_reaches_its_argument_limits(cl):
    arrays = cl.profile.limit("max_constant_arguments")
    assert cl.run(with_arrays(arrays, 2), validate=False)["o"].tolist() == [arrays, arrays]
    with pytest.raises(gs.LimitError, match="max_constant_arguments from the driver of"):
        cl.run(with_arrays(arrays + 1, 2), validate=False)
    assert cl.run(with_matrices(15), validate=False)["o"].tolist() == [15, 0]


def test_a_live_devices_limits_hold_for_its_own_api_alone(gl, cl):
    for target in TARGETS:
        for device, own in (gl, ("gles", "gl")), (cl, ("opencl",)):
            sources = {limit.source for limit in gs.profile(device, target).limits.values()}
            assert {"the driver of" in source for source in sources} == {target in own}


@pytest.mark.parametrize("saved_for", TARGETS)
def test_a_saved_profile_holds_for_the_target_that_it_was_saved_for(cli, folder, saved_for):
    saved = json.loads(cli("profile", "Mali-G76", "--target", saved_for, "--json").stdout)
    saved["limits"]["max_invocations"] = 48
    (folder / "p.json").write_text(json.dumps(saved))
    assert gs.profile("p.json").to_json() == saved
    assert "of 48: max_invocations from the profile p.json" in refusal(
        in_groups_of(64), device="p.json"
    )
    for target in TARGETS.keys() - {saved_for}:
        assert gs.profile("p.json", target).limits == gs.profile("Mali-G76", target).limits


@pytest.mark.parametrize("target", TARGETS)
def test_limits_typed_for_no_api_hold_for_all(folder, target):
    limits = gs.profile().to_json()["limits"] | {"max_invocations": 48}
    (folder / "p.json").write_text(json.dumps({"format": 1, "limits": limits}))
    assert "over the limit of 48" in refusal(in_groups_of(64), device="p.json", target=target)
    assert fits(with_arrays(1, 2), device="p.json", target=target)


@pytest.mark.parametrize("damage", [{"targets": ["hlsl"]}, {"targets": []}, {"api": "direct3d"}])
def test_unknown_targets_in_a_profile(folder, damage):
    (folder / "p.json").write_text(json.dumps({"format": 1, "limits": {}, **damage}))
    with pytest.raises(gs.DeviceError, match=r"(?s)cannot be .*vulkan"):
        gs.profile("p.json")


@pytest.mark.parametrize("target", ["gles", "vulkan", "opencl"])
def test_glslang_allows_a_group_as_deep_as_the_device_does(target):
    plan = gs.compile(in_groups_of("1, 1, 128"), device="Mali-G76", target=target)
    assert plan[0].workgroup == (1, 1, 128)


def test_shaders_that_are_checked_together_each_get_their_devices_limits():
    program = gs.loads("""out int o[1];
    kernel k[1] { int a[2]; a[gl_MaxComputeWorkGroupSize.z / 64] = 1; $o[0] = a[1]$; }""")
    plans = [gs.compile(program, device=d, validate=False) for d in ("Adreno 530", "Mali-G76")]
    with_64, (with_128,) = glslang.validate([plan[0] for plan in plans])
    assert with_64 == []
    assert "out of range '2'" in with_128.message


def test_spirv_has_the_devices_constants():
    program = gs.loads("out int o[1]; kernel k[1] { $o[0] = gl_MaxComputeWorkGroupSize.z$; }")
    (shader,) = gs.compile(program, device="Mali-G76", target="vulkan")
    assert struct.pack("<I", 384) in glslang.spirv(shader)


@pytest.mark.parametrize(
    ("target", "expected"),
    [("gles", [0, 1]), ("gl", [1, 1]), ("vulkan", [0, 0]), ("opencl", [0, 0])],
)
def test_only_the_targets_extension_macros_are_predefined(cli, folder, gl, target, expected):
    names = "GL_ARB_compute_shader", "GL_KHR_debug"
    (folder / "k.tmpl").write_text("".join(f"#ifdef {n}\nhas_{n}\n#endif\n" for n in names))
    (folder / "p.json").write_text(json.dumps(gl.profile.to_json()))
    text = cli("compile", "k.tmpl", "-E", "--device", "p.json", "--target", target).stdout
    assert [text.count(f"has_{name}") for name in names] == expected
