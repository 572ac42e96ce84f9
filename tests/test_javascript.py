"""`-o NAME.js`: its files, and the module and the example page in Chromium."""

import base64
import io
import re
import shutil
from pathlib import Path

import browser
import numpy as np
import pytest
from control_generator import Case
from PIL import Image
from test_header import APPS
from test_resnet import network  # noqa: F401

import shaderc_tool as gs
from shaderc_tool.ir.elements import ELEMENTS

APP = APPS / "js_app.tmpl"
in_chromium = pytest.mark.phones

# Calls `use` with a new pipeline, and fails at any error that WebGPU finds.
WITH_PIPELINE = """async ([use, params, given]) => {
  const kernels = await import("./kernels.js");
  const adapter = await navigator.gpu.requestAdapter();
  const device = await adapter.requestDevice(kernels.requirements);
  device.pushErrorScope("validation");
  const result = await eval(use)(await kernels.create(device, params), device, given);
  const error = await device.popErrorScope();
  device.destroy();
  if (error) throw new Error(error.message);
  return result;
}"""
RUN_FRAMES = """async (pipeline, device, { inputs, outputs, frames, params }) => {
  const load = async (name) => (await fetch(name)).arrayBuffer();
  for (const name of inputs) {
    if (name === "weights") pipeline.uploadWeights(await load("weights.bin"));
    else pipeline.upload(name, await load(`${name}.bin`));
  }
  for (let frame = 0; frame < frames; frame++) pipeline.run(params);
  return Promise.all(outputs.map(async (name) => (await pipeline.downloadBytes(name)).toBase64()));
}"""


def write_module(folder, program, **options):
    plan = gs.compile(program, target="wgsl", **options)
    (folder / "kernels.js").write_text(gs.javascript(plan).module, "ascii")


@pytest.fixture
def page(chromium, tmp_path):
    with browser.page_in(chromium, tmp_path) as opened:
        yield opened


@pytest.fixture
def assert_gives(page, tmp_path):
    """Runs the folder's module. `compare` takes what it gave and what is expected."""

    def check(expected, inputs, sizes=None, compare=np.testing.assert_array_equal, **running):
        for name, data in inputs.items():
            (tmp_path / f"{name}.bin").write_bytes(bytes(data))
        given = {"inputs": list(inputs), "outputs": list(expected), "frames": 1, **running}
        texts = page.evaluate(WITH_PIPELINE, [RUN_FRAMES, sizes or {}, given])
        for text, array in zip(texts, expected.values(), strict=True):
            compare(np.frombuffer(base64.b64decode(text), array.dtype).reshape(array.shape), array)

    return check


@pytest.mark.parametrize(("suffix", "types"), [(".js", ".d.ts"), (".mjs", ".d.mts")])
def test_it_comes_with_its_types_and_a_depfile(cli, folder, suffix, types):
    Path("gain.glsl").write_text("const float GAIN = 2.0;")
    Path("k.tmpl").write_text(
        '#include "gain.glsl"\nparam int N; out float o[N]; kernel k[N] { $o[gid.x] = GAIN$; }'
    )
    cli("compile", "k.tmpl", "-o", f"web/k.v2{suffix}", "-MD")
    assert Path("web/k.v2.d").read_text().split() == [
        f"web/k.v2{suffix}:",
        "k.tmpl",
        "\\",
        "gain.glsl",
    ]
    assert 'Pick<Params, "N">' in Path(f"web/k.v2{types}").read_text()
    written = {path: path.read_bytes() for path in Path("web").iterdir()}
    assert not re.search(rb"^import ", written[Path(f"web/k.v2{suffix}")], re.M)

    Path("gain.glsl").write_text("const float GAIN = ;")
    cli("compile", "k.tmpl", "-o", f"web/k.v2{suffix}", "-MD", status=1)
    assert {path: path.read_bytes() for path in Path("web").iterdir()} == written


def test_another_target_is_refused(cli):
    result = cli("compile", APP, "-o", "k.js", "--target", "vulkan", status=2)
    assert "cannot hold the target 'vulkan'" in result.stderr
    with pytest.raises(gs.UsageError, match="needs target='wgsl', not 'gles'"):
        gs.javascript(gs.compile(gs.loads("kernel k[1] {}"), validate=False))


@pytest.fixture(scope="module")
def app_page(chromium, tmp_path_factory):
    folder, program = tmp_path_factory.mktemp("js_app"), gs.load(APP)
    write_module(folder, program)
    shutil.copy(APPS / "js_app.js", folder)
    weights = {"src": np.arange(1, 6), "table": [7, 8, 9]}
    (folder / "weights.bin").write_bytes(gs.pack(program, weights))
    (folder / "half.bin").write_bytes(gs.pack(program, weights, half=True))
    with browser.page_in(chromium, folder) as opened:
        yield opened


@in_chromium
@pytest.mark.parametrize(
    "scenario", re.findall(r"export async function (\w+)", (APPS / "js_app.js").read_text())
)
def test_an_app(app_page, scenario):
    use = f"async (...given) => (await import('./js_app.js')).{scenario}(...given)"
    app_page.evaluate(WITH_PIPELINE, [use, {}, None])


@in_chromium
@pytest.mark.parametrize("seed", range(12))
def test_random_repeats_swaps_state_and_grids(assert_gives, tmp_path, seed):
    case = Case(seed)
    write_module(tmp_path, case.program(), storage=case.storage, optimize=seed % 2)
    assert_gives(case.expected(3), case.inputs, frames=3, params={"n": case.rounds})


@in_chromium
def test_numbers_past_fp16_become_no_nans(assert_gives, tmp_path):
    text = """in vec4 a[2]; out f16vec4 packed[2]; out texture f16vec4 texel[1];
    kernel k[2] { $packed[gid.x] = $a[gid.x]$$; if (gid.x == 0) $texel[0] = $a[0]$$; }"""
    write_module(tmp_path, gs.loads(text))
    a = np.array([7e4, -1e30, 65519, 1.5, np.inf, -np.inf, 65520, np.nan], "f")
    packed = [np.inf, -np.inf, 65504, 1.5, np.inf, -np.inf, np.inf, np.nan]
    expected = {"packed": np.array(packed, "e"), "texel": a[:4].clip(-65504, 65504).astype("e")}
    assert_gives(expected, {"a": a})


@in_chromium
def test_clears_and_transfers_of_every_element(assert_gives, tmp_path, rng):
    text, inputs, expected = "kernel k[1] {}", {}, {}
    for number, element in enumerate(ELEMENTS.values()):
        size = (11, 9, 2)[: 1 + number // 4 % 3]
        shape, code = (*size, element.components), element.channel.code
        value, stored = {"float": (0.2, 0.2), "int": (-77, -77), "uint": (201, 201)}[
            element.type.base
        ]
        expected[f"o{number}"] = np.full(shape, 51 if "unorm" in str(element) else stored, code)
        expected[f"i{number}"] = inputs[f"i{number}"] = rng.uniform(0, 99, shape).astype(code)
        text += (
            f"in {element} i{number}{list(size)}; out {element} o{number}{list(size)} = {value};"
        )
    text += "out texture vec4 large[700, 300, 2] = 0.5; out buffer uint long_[300001] = 7;"
    expected |= {"large": np.full(700 * 300 * 8, 0.5, "f"), "long_": np.full(300001, 7, "I")}
    write_module(tmp_path, gs.loads(text), storage="texture")
    assert_gives(expected, inputs)


@in_chromium
def test_formulas_give_the_sizes_that_run_does(page, tmp_path, gl):
    sizes = [
        "(n - 9) / 2 + 9",
        "(n - 9) % 4 + 9",
        "(1 << n) >> 2 | 1",
        "findMSB(n * n) + findMSB(-n) + 2",
        "on ? v[n % 2] : 3",
        "int(on) + clamp(abs(-n), 2, 6)",
    ]
    text = "param int n = 4; param bool on = true; param ivec2 v = ivec2(5, 6); kernel k[1] {}"
    program = gs.loads(text + "".join(f"out int o{i}[{size}];" for i, size in enumerate(sizes)))
    write_module(tmp_path, program)
    use = "(pipeline, device, names) => names.map((name) => pipeline.describe(name).size[0])"
    for params in {}, {"n": 1, "on": False}, {"n": 11, "v": [1, 2]}:
        outputs = gl.run(program, params=params, validate=False)
        found = page.evaluate(WITH_PIPELINE, [use, params, list(outputs)])
        assert found == [array.size for array in outputs.values()]
    with pytest.raises(Exception, match="is undefined: a shift by 40 bits"):
        page.evaluate(WITH_PIPELINE, [use, {"n": 40}, []])


@in_chromium
def test_a_device_without_the_required_limits_is_refused(page, tmp_path):
    text = "shared float s[4200]; out float o[1]; kernel k[64] workgroup(64) { if (gid.x == 0) s[4199] = 2.0; barrier(); if (gid.x == 1) $o[0] = s[4199]$; }"
    profile = gs.profile(None, "wgsl")
    more = profile.limits["max_shared_memory_bytes"]._replace(value=32768)
    write_module(
        tmp_path,
        gs.loads(text),
        device=profile._replace(limits=profile.limits | {"max_shared_memory_bytes": more}),
        optimize=0,
    )
    use = "async (pipeline) => (pipeline.run(), [...(await pipeline.download('o'))])"
    assert page.evaluate(WITH_PIPELINE, [use, {}, None]) == [2]
    with pytest.raises(
        Exception, match=r"lacks a maxComputeWorkgroupStorageSize of 16800 \(it has 16384\)"
    ):
        page.evaluate(WITH_PIPELINE.replace("kernels.requirements", ""), [use, {}, None])


@in_chromium
def test_results_are_withheld_once_llvmpipe_s_flag_is_set(page, tmp_path):
    program = gs.load(APPS / "loops.tmpl")
    plan = gs.compile(program, target="wgsl", device="llvmpipe")
    write_module(tmp_path, program, device="llvmpipe")
    use = """(pipeline, device, [flag, name, value]) => {
      pipeline.upload(flag, Int32Array.of(value));
      pipeline.run();
      return pipeline.downloadBytes(name).then((bytes) => bytes.length);
    }"""
    names = [plan.loop_flag.name, plan.objects[-1].name]
    assert page.evaluate(WITH_PIPELINE, [use, {}, [*names, 0]])
    with pytest.raises(Exception, match="llvmpipe cut a kernel's loops short"):
        page.evaluate(WITH_PIPELINE, [use, {}, [*names, 1]])


@in_chromium
def test_a_file_s_name_stays_text(page, tmp_path):
    name = "a`${b}\\`\"' café \u2028*/ {{ 1 }} <!--"
    write_module(tmp_path, gs.loads("out int o[1]; kernel k[1] { $o[0] = 3$; }", f"{name}.tmpl"))
    use = "async (pipeline) => (pipeline.run(), [(await pipeline.download('o'))[0], pipeline.get('o').label])"
    assert page.evaluate(WITH_PIPELINE, [use, {}, None]) == [3, f"{Path(name).name}.o"]


@in_chromium
def test_resnet_gives_run_s_logits(assert_gives, tmp_path, network):  # noqa: F811
    program, weights, photo, _, logits = network
    write_module(tmp_path, program)

    def compare(found, expected):
        np.testing.assert_allclose(found, expected, atol=1e-5 * np.abs(expected).max())

    inputs = {"weights": gs.pack(program, weights), "photo": photo}
    assert_gives({"logits": logits}, inputs, {"W": 470, "H": 448}, compare)


@in_chromium
def test_the_particles_are_run_s(assert_gives, tmp_path, examples, gl):
    program, params = gs.load(examples / "particles.tmpl"), {"N": 700, "dt": 0.0625}
    write_module(tmp_path, program)
    with gl.prepare(program, params=params) as prepared:
        expected = prepared.run({}, frames=20)
    (count,) = expected["count"]
    assert 0 < count < params["N"]

    def compare(found, array):
        used = slice(None if "births" in (array.dtype.names or ()) else count)
        for field in array.dtype.names or [...]:
            np.testing.assert_allclose(found[used][field], array[used][field], atol=1e-5)

    assert_gives(expected, {}, params, compare, frames=20)


@pytest.fixture
def site(cli, folder, examples):
    shutil.copytree(examples / "web", folder, dirs_exist_ok=True)
    cli("compile", "edges.tmpl", "-o", "edges.js", "-Werror")
    return folder


def canvas_pixels(page, name):
    url = page.evaluate("(id) => document.getElementById(id).toDataURL()", name)
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))), int)


@in_chromium
def test_the_page_shows_what_run_gives(chromium, cli, site):
    from skimage import data

    Image.fromarray(data.astronaut()[:301]).save("first.png")
    Image.fromarray(data.chelsea()).save("second.png")
    with browser.page_in(chromium, site) as page:
        page.wait_for_selector("#hint")
        for photo, sigma, radius in ("first.png", "2", 6), ("second.png", "4.5", 14):
            page.set_input_files("#photo", site / photo)
            page.wait_for_selector(
                f"#edges[width='{Image.open(io.BytesIO((site / photo).read_bytes())).width}']"
            )
            page.fill("#sigma", sigma)
            saved = "-o", "blurred=blurred.npy", "-o", "edges=edges.npy"
            cli(
                "run",
                "edges.tmpl",
                "-i",
                f"photo={photo}",
                "-p",
                f"sigma={sigma}",
                "-p",
                f"radius={radius}",
                *saved,
            )
            for name in "blurred", "edges":
                expected = np.load(f"{name}.npy")
                assert expected[..., 0].std() > 10
                assert abs(canvas_pixels(page, name) - expected).max() <= 1
            assert page.is_hidden("#problem")
        page.set_input_files("#photo", site / "edges.tmpl")
        assert "is not a picture" in page.wait_for_selector("#problem").inner_text()


@in_chromium
@pytest.mark.parametrize(
    "script", ["delete Navigator.prototype.gpu", "GPU.prototype.requestAdapter = async () => null"]
)
def test_the_page_says_where_webgpu_is_missing(chromium, site, script):
    with browser.page_in(chromium, site) as page:
        page.add_init_script(script)
        page.reload()
        assert page.wait_for_selector("#problem:has-text('WebGPU is missing')").is_visible()
        assert page.is_disabled("#photo")
