"""`texture()`, wrap modes and external textures, against NumPy."""

import json
import subprocess

import numpy as np
import pytest
import texture_generator
from filtering import HARDWARE_ERROR, WRAPS, centres, texture
from scipy import ndimage
from test_header import build

import shaderc_tool as gs
from shaderc_tool.tuning.referee import Referee
from shaderc_tool.tuning.rig import Rig

POINTS = {1: "float", 2: "vec2", 3: "vec3"}
BLEND = """in {} a[8, 4] {}; out vec4 o[5, 3];
kernel k[5, 3] {{ $o[gid.xy] = vec4(texture($a$, (vec2(gid.xy) + 0.5) / vec2(5.0, 3.0)))$; }}"""
TWO_STEPS = """in vec4 a[8, 4]; temp {} t[8, 4] wrap(repeat); out vec4 o[8, 4];
kernel first[8, 4] {{ $t[gid.xy] = $a[gid.xy]$$; }}
kernel second[8, 4] {{ $o[gid.xy] = $t[gid.xy]$ + texture($t$, vec2(gid.xy) / vec2(8.0, 4.0))$; }}"""


def in_every_mode(declared, size, count):
    """Filters `clamp_cells` and so on, at each of `uv`, into a row of `o` for each mode."""
    objects = (f"in {declared} {wrap}_cells{list(size)} wrap({wrap});" for wrap in WRAPS)
    reads = (
        f"$o[gid.x, {row}] = texture(${wrap}_cells$, $uv[gid.x]$)$;"
        for row, wrap in enumerate(WRAPS)
    )
    return f"""{" ".join(objects)} in {POINTS[len(size)]} uv[{count}]; out vec4 o[{count}, 4];
    kernel k[{count}] {{ {" ".join(reads)} }}"""


def manifest_of(text, **options):
    return gs.manifest(gs.compile(gs.loads(text), validate=False, **options))


def test_the_reference_equals_scipys(rng):
    cells, uv = rng.random((3, 4, 5)), rng.uniform(-2, 3, (50, 3))
    modes = ("nearest", "grid-wrap", "grid-mirror", "grid-constant")
    for wrap, mode in zip(WRAPS, modes, strict=True):
        at = (uv * [5, 4, 3] - 0.5).T[::-1]
        expected = ndimage.map_coordinates(cells, at, order=1, mode=mode)
        np.testing.assert_allclose(texture(cells, uv, wrap), expected, atol=1e-12)


@pytest.mark.parametrize("storage", ["buffer", "texture"])
@pytest.mark.parametrize("size", [(7,), (7, 1), (7, 5, 3)], ids=str)
def test_every_wrap_mode_even_at_wild_coordinates(run, rng, storage, size):
    cells, uv = rng.random((*size[::-1], 4)), rng.uniform(-1.5, 2.5, (300, len(size)))
    uv[:150] = rng.uniform(-0.2, 1.2, uv[:150].shape)
    uv[:6] = np.array([np.nan, np.inf, -np.inf, 1e30, -1e30, 3e9])[:, None]
    inputs = {f"{wrap}_cells": cells for wrap in WRAPS} | {"uv": uv.squeeze()}
    results = run(in_every_mode(f"{storage} vec4", size, 300), inputs)["o"]
    error = HARDWARE_ERROR if storage == "texture" else 1e-5
    for wrap, result in zip(WRAPS, results, strict=True):
        np.testing.assert_allclose(result[6:], texture(cells, uv[6:], wrap), atol=error)
    first, last = cells.reshape(-1, 4)[[0, -1]]
    np.testing.assert_allclose(results[0, 1:6], [last, first, last, first, last], atol=error)
    assert not results[WRAPS.index("zero"), 1:6].any()


def test_a_checked_run_finds_no_index_out_of_range_at_a_nan(gl, rng):
    inputs = {f"{wrap}_cells": rng.random((5, 7, 4)) for wrap in WRAPS}
    inputs["uv"] = np.array([[np.nan, 0.5], [np.inf, -np.inf], [1e30, -1e30]])
    program = gs.loads(in_every_mode("buffer vec4", (7, 5), 3))
    with gl.prepare(program, check=True, validate=False) as prepared:
        (job := prepared.bind(inputs)).submit()
        messages = [finding.diagnostic.message for finding in prepared.findings(job)]
    assert not [message for message in messages if "_cells" in message], messages


def test_half_textures_are_filtered_as_inputs_and_as_temps(run, rng):
    cells, uv = rng.random((3, 5, 7, 4)).astype(np.float16), rng.uniform(-1, 2, (64, 3))
    inputs = {f"{wrap}_cells": cells for wrap in WRAPS} | {"uv": uv}
    results = run(in_every_mode("texture f16vec4", (7, 5, 3), 64), inputs)["o"]
    expected = [texture(cells, uv, wrap) for wrap in WRAPS]
    np.testing.assert_allclose(results, expected, atol=HARDWARE_ERROR)

    a = rng.random((4, 8, 4), np.float32)
    expected = a + texture(a, centres(8, 4) - [1 / 16, 1 / 8], "repeat")
    result = run(TWO_STEPS.format("f16vec4"), {"a": a})["o"]
    np.testing.assert_allclose(result, expected, atol=HARDWARE_ERROR)


@pytest.mark.parametrize(
    ("target", "device", "filtered"),
    [
        ("gles", None, ["unorm8vec4", "f16vec4"]),
        ("gles", "Mali-G76", ["unorm8vec4", "f16vec4"]),
        ("gles", "NVIDIA H100", ["unorm8vec4", "f16vec4", "vec4"]),
        ("gl", None, ["unorm8vec4", "f16vec4", "vec4"]),
        ("vulkan", None, ["unorm8vec4", "f16vec4"]),
        ("opencl", None, ["unorm8vec4"]),
        ("opencl", "NVIDIA H100", ["unorm8vec4", "f16vec4", "vec4"]),
    ],
)
def test_the_hardware_filters_only_the_formats_that_it_can(target, device, filtered):
    for element in ("unorm8vec4", "f16vec4", "vec4"):
        options = {"target": target, "device": device}
        declared = manifest_of(BLEND.format(f"texture {element}", ""), **options)
        chosen = manifest_of(BLEND.format(element, ""), storage="auto", **options)
        assert (declared["objects"][0]["filter"] == "linear") == (element in filtered)
        is_faster = element in filtered and (device, element) != ("NVIDIA H100", "vec4")
        assert (chosen["objects"][0]["storage"] == "texture") == is_faster
        needs_extension = target == "gles" and element == "vec4" and element in filtered
        expected = ["GL_OES_texture_float_linear"] if needs_extension else []
        assert declared["requires"]["extensions"] == expected


@pytest.mark.parametrize("storage", ["", "buffer", "texture"])
def test_a_temp_is_filtered_after_all_of_it_is_written(run, rng, storage):
    a = rng.random((4, 8, 4))
    expected = a + texture(a, centres(8, 4) - [1 / 16, 1 / 8], "repeat")
    result = run(TWO_STEPS.format(f"{storage} vec4"), {"a": a})["o"]
    np.testing.assert_allclose(result, expected, atol=HARDWARE_ERROR)


def test_a_temp_is_an_image_for_its_writer_and_a_sampler_after_a_barrier():
    manifest = manifest_of(TWO_STEPS.format("f16vec4"))
    first, second = manifest["dispatches"]
    temp = manifest["objects"][1]
    assert (temp["bind_as"], temp["texture_shape"], temp["wrap"]) == ("image", "2d", "repeat")
    assert first["samplers"] == {}
    assert second["samplers"] == {"t": {"filter": "linear", "wrap": "repeat"}}
    assert second["barrier_bits"] == ["GL_TEXTURE_FETCH_BARRIER_BIT"]


def test_rounds_that_filter_and_overwrite_each_others_textures(run, rng):
    text = """inout texture vec4 a[8, 4] wrap(repeat); temp texture vec4 b[8, 4] wrap(mirror);
    vec2 corner() { return vec2(gid.xy) / vec2(8.0, 4.0); }
    repeat (3) {
      kernel there[8, 4] { $b[gid.xy] = texture($a$, corner())$; }
      kernel back[8, 4] { $a[gid.xy] = $b[gid.xy]$ - 0.5 * texture($b$, corner())$; }
    }"""
    expected = a = rng.random((4, 8, 4))
    corners = centres(8, 4) - [1 / 16, 1 / 8]
    for _ in range(3):
        b = texture(expected, corners, "repeat")
        expected = b - 0.5 * texture(b, corners, "mirror")
    np.testing.assert_allclose(run(text, {"a": a})["a"], expected, atol=1e-4)


def test_a_kernel_filters_what_it_has_just_written(run):
    text = """inout texture float a[2]; out float o[1];
    kernel k[1] { $a[0] = 4.0$; float first = texture($a$, 0.5); $a[1] = 8.0$;
      $o[0] = first + 10.0 * texture($a$, 0.5)$; }"""
    assert run(text, {"a": np.zeros(2)})["o"].tolist() == [62]


def test_a_called_file_has_its_own_wrap_mode(folder, gl):
    callee = "in float a[4] wrap(%s); out float o[1]; kernel k[1] { $o[0] = texture($a$, 1.0)$; }"
    for wrap in ("repeat", "zero"):
        (folder / f"by_{wrap}.tmpl").write_text(callee % wrap)
    imports = 'import "by_repeat.tmpl"; import "by_zero.tmpl";'
    (folder / "k.tmpl").write_text(
        imports
        + """in texture float a[4]; out float repeated[1]; out float faded[1]; out float own[1];
        by_repeat(a = a, o = repeated); by_zero(a = a, o = faded);
        kernel k[1] { $own[0] = texture($a$, 1.0)$; }"""
    )
    results = gl.run(gs.load(folder / "k.tmpl"), {"a": np.array([2, 0, 0, 8])}, validate=False)
    assert [results[name][0] for name in ("repeated", "faded", "own")] == [5, 4, 8]


def test_the_new_words_are_free_for_users(run):
    text = """in float a[2]; out float o[1];
    float texture(float wrap, float external) { return wrap + external; }
    kernel k[1] { $o[0] = texture($a[0]$, $a[1]$)$; }"""
    assert run(text, {"a": np.array([1, 2])})["o"].tolist() == [3]
    text = """in texture float a[2]; out float o[1]; const float linear_clamp = 1.0;
    kernel k[1] { float textureLod = linear_clamp, uv = 0.5; $o[0] = texture($a$, uv) + textureLod$; }"""
    assert run(text, {"a": np.array([1, 2])})["o"].tolist() == [2.5]


def test_an_external_texture_is_one_only_for_es_apps(run, rng, assert_valid):
    text, frame = BLEND.format("external unorm8vec4", ""), rng.integers(0, 256, (4, 8, 4), np.uint8)
    expected = texture(frame / 255, centres(5, 3))
    np.testing.assert_allclose(run(text, {"a": frame})["o"], expected, atol=HARDWARE_ERROR)
    es, desktop = (gs.compile(gs.loads(text), target=t, validate=False) for t in ("gles", "gl"))
    assert "samplerExternalOES a" in str(es) and "sampler2D a" in str(desktop)
    assert [gs.manifest(plan)["objects"][0]["external"] for plan in (es, desktop)] == [True, False]
    assert gs.manifest(es)["requires"]["extensions"] == ["GL_OES_EGL_image_external_essl3"]
    assert_valid([es, desktop])


@pytest.mark.parametrize("element", ["unorm8", "unorm8vec2", "float16_t", "vec2", "uint8_t"])
def test_a_plane_is_a_sampler_where_es_has_no_such_image(cli, element):
    text = (
        f"in texture {element} y[4, 4]; out float o[1]; kernel k[1] {{ $o[0] = float($y[3]$)$; }}"
    )
    plane = json.loads(cli("compile", "-", "--json", "--no-validate", stdin=text).stdout)
    assert (plane["objects"][0]["bind_as"], plane["objects"][0]["filter"]) == ("sampler", "nearest")


def test_a_checked_run_names_the_call_that_reads_an_unwritten_cell(run):
    text = """temp float t[4]; out float o[2]; kernel half_of[2] { $t[gid.x] = 1.0$; }
    kernel k[1] { $o[0] = texture($t$, 0.25)$;
                  $o[1] = texture($t$, 0.75)$; }"""
    with pytest.raises(gs.CheckError, match=r"kernel.tmpl:3:27: .*'t") as raised:
        run(text, check=True)
    assert "kernel.tmpl:2:" not in str(raised.value)


def test_check_warns_of_a_mediump_coordinate(cli):
    text = """in texture unorm8vec4 a[4000, 8]; out vec4 o[4000, 8]; kernel k[4000, 8] {
    %s vec2 uv = vec2(gid.xy) / vec2(a_w, a_h); $o[gid.xy] = texture($a$, uv)$; }"""
    flags = ["check", "-", "--mediump", "--no-validate", "--device", "Mali-G76"]
    assert "skips pixels" in cli(*flags, stdin=text % "").stderr
    assert "warning" not in cli(*flags, stdin=text % "highp").stderr


@pytest.mark.parametrize(
    ("declared", "use", "message"),
    [
        ("in ivec4 a[4]", "texture($a$, 0.5)", "'a' holds ivec4"),
        ("in mat2 a[4]", "texture($a$, 0.5)", "'a' holds mat2"),
        ("struct S { float x; }; in S a[4]", "texture($a$, 0.5)", "'a' holds S"),
        ("in float a[4, 4, 4]", "texture($a$, vec2(0.5))", "takes a vec3, not a vec2"),
        ("in float a[4, 4]", "texture($a$, gid.xy)", "takes a vec2, not a ivec2"),
        ("in float a[4]", "texture(a, 0.5)", "is a whole object"),
        ("in float a[4]", "texture()", "is a whole object"),
        ("in float a[4]", "texture($b$, 0.5)", "unknown name 'b'"),
        ("in float a[4]", "texture($a$)", "an object and its coordinates"),
        ("in float a[4]", "texture($a$, 0.5) = 1.0", "cannot be written to"),
        ("temp float a[4]", "texture($a$, 0.5)", "nothing has written or cleared it"),
        ("in float a[4]; const float c = texture($a$, 0.5)", "c", "constant"),
        ("in float a[4]; in float b[int(texture($a$, 0.5))]", "1.0", "this reads .a."),
        ("in float a[4] wrap(edge)", "1.0", "'edge' is not a wrap mode"),
        ("out external vec4 a[4, 4]", "1.0", "is read-only, and 'a' is declared `out`"),
        ("in external buffer vec4 a[4, 4]", "1.0", "cannot be a buffer"),
        ("in external vec4 a[4, 4, 2]", "1.0", "has two sizes, and 'a' has 3"),
        ("in external u8vec4 a[4, 4]", "1.0", "cannot hold u8vec4"),
        ("in external vec4 a[4, 4]", "$a[0] = vec4(0.0)$", "an external texture is read-only"),
    ],
)
def test_errors(declared, use, message):
    with pytest.raises(gs.CompileError, match=message):
        gs.loads(f"{declared}; out float o[1]; kernel k[1] {{ $o[0] = float({use})$; }}")


@pytest.mark.parametrize("seed", range(5))
def test_random_chains_equal_numpys(device, seed):
    texture_generator.check(device, seed)


@pytest.mark.parametrize("size", [(7, 30), (40, 9)])
def test_the_filtered_example_equals_the_one_by_hand(device, examples, rng, size):
    inputs, params = {"src": rng.random((3, 19, 14, 4))}, {"new_w": size[0], "new_h": size[1]}
    by_hand, filtered = (
        device.run(gs.load(examples / f"resize_{way}.tmpl"), inputs, params, validate=False)["dst"]
        for way in ("bilinear", "filtered")
    )
    np.testing.assert_allclose(filtered, by_hand, atol=HARDWARE_ERROR)


def test_equal_calls_share_a_shader_that_filters_each_ones_temp(gl, rng):
    text = """import <resize_filtered>; in vec4 a[8, 4, 1]; temp f, g, h; out vec4 o[8, 4, 1];
    resize_filtered(src = a, dst = f, new_w = 8, new_h = 4);
    resize_filtered(src = f, dst = g, new_w = 8, new_h = 4);
    resize_filtered(src = g, dst = h, new_w = 8, new_h = 4);
    resize_filtered(src = h, dst = o, new_w = 8, new_h = 4);"""
    a = rng.random((1, 4, 8, 4))
    with gl.prepare(gs.loads(text), validate=False) as prepared:
        assert prepared.plan[1].source == prepared.plan[2].source
        np.testing.assert_allclose(prepared.run({"a": a})["o"], a, atol=HARDWARE_ERROR)


ADVECTION = """inout %s f16vec4 a[8, 4] wrap(repeat); temp %s f16vec4 b[8, 4];
repeat (3) {
  kernel drift[8, 4] { $b[gid.xy] = texture($a$, vec2(gid.xy) / vec2(8.0, 4.0))$; }
  swap(a, b);
}"""


def drifted(cells):
    for _ in range(3):
        cells = texture(cells, centres(8, 4) - [1 / 16, 1 / 8], "repeat")
    return cells


@pytest.mark.parametrize(
    ("declared", "storage"), [("texture", None), ("", None), ("", "auto")], ids=str
)
def test_a_filtered_object_is_swapped_with_one_that_is_not(run, rng, declared, storage):
    a = rng.random((4, 8, 4))
    result = run(ADVECTION % (declared, declared), {"a": a}, storage=storage)["a"]
    np.testing.assert_allclose(result, drifted(a), atol=HARDWARE_ERROR)


def test_an_app_filters_swapped_textures(tmp_path, rng):
    a, program = rng.random((4, 8, 4)).astype(np.float16), gs.loads(ADVECTION % ("", ""))
    app = build(tmp_path, "run_once.c", {"k": program}, "gles", storage="auto")
    assert "textureLod" in (tmp_path / "k.h").read_text()
    printed = subprocess.run([app], input=a.tobytes(), stdout=subprocess.PIPE, check=True).stdout
    result = np.frombuffer(printed, np.float16).reshape(a.shape)
    np.testing.assert_allclose(result, drifted(a), atol=HARDWARE_ERROR)


def test_the_tuner_allows_for_the_hardwares_weights(gl, rng):
    program = gs.loads(TWO_STEPS.format("unorm8vec4").replace("8.0, 4.0", "8.3, 4.1"))
    compilation = gl.compilation(program, {}, {}, gl.options(validate=False))
    sampled = Rig(gl, compilation.plan(), {})
    blended = Rig(gl, compilation.plan(gs.Schedule(temps={"t": "buffer"})), sampled.scratch)
    assert Referee(gl, sampled).accepts(blended)
