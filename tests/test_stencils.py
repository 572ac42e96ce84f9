"""Producers that are recomputed in a sliding window, against NumPy."""

import re
from pathlib import Path

import numpy as np
import pytest
import seeds
import stencil_generator

import shaderc_tool as gs
from shaderc_tool.compiler import stencil_fusion
from shaderc_tool.passes.schedule import window
from shaderc_tool.plan.plan import compute

GPU = "NVIDIA H100"
WINDOW_NOTE = re.compile(r"(\d+)×(\d+)×1 as a sliding window, with (\d+) loads")
FOLDER = Path(__file__).parent / "data" / "stencils"


def shifted(image, dx, dy, mode="edge"):
    padded = np.pad(image, [(4, 4), (4, 4), (0, 0)][: image.ndim], mode)
    return padded[4 + dy :, 4 + dx :][: image.shape[0], : image.shape[1]]


def square(image, radius, mode="edge"):
    offsets = range(-radius, radius + 1)
    return np.array([shifted(image, dx, dy, mode) for dy in offsets for dx in offsets])


def separable(image, taps):
    rows = sum(tap * shifted(image, i - len(taps) // 2, 0) for i, tap in enumerate(taps))
    return sum(tap * shifted(rows, 0, i - len(taps) // 2) for i, tap in enumerate(taps))


def sobel(image, mode):
    weights = np.outer([1, 2, 1], [-1, 0, 1])
    return [np.tensordot(w.ravel(), square(image, 1, mode), 1) for w in (weights, weights.T)]


def harris(src):
    x, y = (slope / 12 for slope in sobel(src, "edge"))
    xx, yy, xy = (square(product, 1).sum(0) for product in (x * x, y * y, x * y))
    return xx * yy - xy * xy - 0.04 * (xx + yy) ** 2


def unsharp(src):
    return src + 1.5 * (src - separable(src, np.exp(-(np.arange(-2, 3) ** 2) / 2) / 2.5))


def jacobi(src):
    u = src.copy()
    for _ in range(3):
        u[1:-1, 1:-1] = (u[1:-1, :-2] + u[1:-1, 2:] + u[:-2, 1:-1] + u[2:, 1:-1]) / 4
    return u


def tensor(src):
    product = (np.roll(src, -1, 1) - src) * (np.roll(src, -1, 0) - src)
    return np.median([shifted(product, 0, dy) for dy in (-1, 0, 1)], 0)


def positions(src):
    steps = np.diff(src.ravel(), append=0).reshape(src.shape)
    return sum(shifted(steps, 0, dy, "constant") for dy in (-1, 0, 1)) ** 2


REFERENCES = {
    "positions": positions,
    "harris": harris,
    "blur": lambda src: separable(src, np.array([1, 8, 28, 56, 70, 56, 28, 8, 1]) / 256),
    "blur_sobel": lambda src: np.hypot(*sobel(square(src, 1, "constant").mean(0), "constant")),
    "unsharp": unsharp,
    "opening": lambda src: square(square(src, 2).min(0), 2).max(0),
    "pyramid": lambda src: separable(src, np.array([1, 4, 6, 4, 1]) / 16)[::2, ::2],
    "jacobi": jacobi,
    "tensor": tensor,
    "box": lambda src: (
        square(src, 2, "constant").sum(0) / square(src * 0 + 1, 2, "constant").sum(0)
    ),
}


@pytest.fixture
def always_fused(monkeypatch):
    """The software devices get what a GPU would, whether or not it pays on them."""
    monkeypatch.setattr(stencil_fusion, "_LEAST_GAIN", 0)


def picture(rng, name, width, height):
    return rng.random((height, width, 4) if name in ("blur", "unsharp") else (height, width))


def as_window(device, program, src, tile, inline=True, **options):
    """The result of a file that becomes one kernel, with this tile."""
    inputs, chosen = {"src": src}, device.options(validate=False, **options)
    compilation = device.compilation(program, inputs, {}, chosen).with_options(inline=inline)
    (name,) = compilation.variant(gs.Schedule()).kernels
    schedule = gs.Schedule(kernels={name: gs.KernelSchedule(gs.Tile(tile))})
    with device.build(compilation, schedule) as prepared:
        assert f"tiled {gs.Tile(tile)} as a sliding window" in "".join(prepared.plan.explanation)
        return prepared.run(inputs)["dst"]


@pytest.mark.parametrize("name", REFERENCES)
@pytest.mark.parametrize(("size", "tile"), [((12, 6), (4, 1, 1)), ((3, 7), (1, 4, 1))])
def test_baked_sizes(device, rng, always_fused, name, size, tile):
    src = picture(rng, name, *size)
    result = as_window(device, gs.load(FOLDER / f"{name}.tmpl"), src, tile)
    np.testing.assert_allclose(result, REFERENCES[name](src), atol=1e-5)


@pytest.mark.parametrize("name", REFERENCES)
def test_sizes_as_uniforms(device, rng, always_fused, name):
    program = gs.load(FOLDER / f"{name}.tmpl")
    for size in (1, 1), (2, 3), (19, 10):
        src = picture(rng, name, *size)
        result = as_window(device, program, src, (2, 2, 1), inline=False)
        np.testing.assert_allclose(result, REFERENCES[name](src), atol=1e-5)


@pytest.mark.parametrize("seed", range(11))
def test_random_chains_under_random_tiles(device, seed):
    assert "work group" in stencil_generator.check(device, seed, seeds.compare_outputs)


@pytest.mark.parametrize("seed", range(34, 38))
def test_random_chains_have_no_bad_index_and_no_race(gl, seed):
    assert "work group" in stencil_generator.check(gl, seed)


@pytest.mark.parametrize("name", ["blur", "harris"])
def test_lines_in_shared_memory(device, rng, always_fused, name):
    program, src = gs.load(FOLDER / f"{name}.tmpl"), picture(rng, name, 21, 5)
    kernel = gs.compile(program, device=GPU, validate=False)[0].kernel
    lines = gs.KernelSchedule(gs.Tile((1, 2, 1)), (8, 1, 1), 1, gs.Sharing.LINES, 4)
    with device.prepare(
        program, {"src": src}, schedule=gs.Schedule(kernels={kernel: lines})
    ) as ready:
        assert "lines in shared memory" in "".join(ready.plan.explanation)
        np.testing.assert_allclose(ready.run({"src": src})["dst"], REFERENCES[name](src), atol=1e-5)


def test_the_interior_loads_four_cells_at_a_time(device, rng, always_fused, monkeypatch):
    monkeypatch.setattr(window, "margins_for", lambda *_: (4, 2, 0))
    program, src = gs.load(FOLDER / "harris.tmpl"), picture(rng, "harris", 20, 7)
    kernel = gs.compile(program, device=GPU, validate=False)[0].kernel
    wish = gs.Schedule(kernels={kernel: gs.KernelSchedule(gs.Tile((4, 1, 1)))})
    with device.prepare(program, {"src": src}, schedule=wish) as ready:
        assert "'src' is accessed four cells at a time" in "".join(ready.plan.explanation)
        np.testing.assert_allclose(
            ready.run({"src": src})["dst"], REFERENCES["harris"](src), atol=1e-5
        )


@pytest.mark.parametrize(
    "options", [{"storage": "texture"}, {"half": True}, {"half": True, "storage": "texture"}]
)
def test_other_storage(device, rng, always_fused, options):
    src = picture(rng, "unsharp", 7, 6)
    result = as_window(device, gs.load(FOLDER / "unsharp.tmpl"), src, (1, 4, 1), **options)
    np.testing.assert_allclose(result, unsharp(src), atol=6e-3 if "half" in options else 1e-5)


def test_mediump_keeps_indices_whole(gl, rng, always_fused):
    src = picture(rng, "pyramid", 40_001, 3)
    program = gs.load(FOLDER / "pyramid.tmpl")
    result = as_window(gl, program, src, (2, 1, 1), half=True, mediump=True)
    np.testing.assert_allclose(result, REFERENCES["pyramid"](src), atol=6e-3)


def test_a_narrow_temp_keeps_its_rounding(device, rng, always_fused):
    program = gs.loads("""in float src[9, 7]; temp unorm8 t[9, 7]; out float dst[9, 7];
    kernel p[9, 7] { $t[gid.xy] = 2.0 * $src[gid.xy]$$; }
    kernel q[9, 7] { $dst[gid.xy] = $t[gid.x, max(gid.y - 1, 0)]$ + $t[gid.xy]$$; }""")
    src = rng.random((7, 9))
    rounded = np.round(np.minimum(2 * src, 1) * 255) / 255
    result = as_window(device, program, src, (1, 4, 1))
    np.testing.assert_allclose(result, shifted(rounded, 0, -1) + rounded, atol=1e-6)


ROUNDS = """in int src[6, 9]; temp int t[6, 9] = 1; out int dst[6, 9] = 0;
repeat (3) {
  kernel p[6, 9] { PRODUCER }
  kernel q[6, 9] { $dst[gid.xy] += $t[gid.x, min(gid.y + 1, 8)]$$; }
}"""


def test_inside_repeat(device, rng, always_fused):
    program = gs.loads(ROUNDS.replace("PRODUCER", "$t[gid.xy] = $src[gid.xy]$ * iteration$;"))
    src = rng.integers(0, 99, (9, 6))
    np.testing.assert_array_equal(
        as_window(device, program, src, (2, 4, 1)), 3 * shifted(src, 0, 1)
    )


def test_a_cell_may_overwrite_what_it_loaded(device, rng, always_fused):
    program = gs.loads("""in vec4 src[3, 9]; temp vec4 t[3, 9];
    out vec4 old[3, 9] = 2.0; out vec4 third[3, 9]; out vec4 dst[3, 9];
    kernel p[3, 9] { $t[gid.xy] = $src[gid.xy]$$; }
    kernel q[3, 9] {
      vec4 before = $old[gid.xy]$;
      $old[gid.xy] = $t[gid.x, max(gid.y - 1, 0)]$$;
      $third[gid.xy] = vec4(0.0)$;
      $dst[gid.xy] = before + $old[gid.xy]$$;
    }""")
    src = rng.random((9, 3, 4))
    result = as_window(device, program, src, (1, 8, 1))
    np.testing.assert_allclose(result, 2 + shifted(src, 0, -1), atol=1e-6)


def test_a_position_may_run_on_into_another_row(device, rng, always_fused):
    program = gs.loads("""in int src[9, 6]; temp int t[9, 6]; out int dst[9, 6];
    kernel p[9, 6] { $t[gid.xy] = $src[gid.xy]$ + gid.x$; }
    kernel q[9, 6] { $dst[gid.xy] = gid.x + gid.y > 0 ? $t[gid.y * 9 + gid.x - 1]$ : 0$; }""")
    src = rng.integers(0, 99, (6, 9))
    expected = np.append(0, (src + np.arange(9)).ravel()[:-1]).reshape(6, 9)
    np.testing.assert_array_equal(as_window(device, program, src, (2, 2, 1)), expected)


def test_data_may_wrap(device, always_fused):
    program = gs.loads("""in int src[2, 4]; temp int t[2, 4]; out int dst[2, 4];
    kernel p[2, 4] { int v = $src[gid.xy]$; $t[gid.xy] = max(v, v + 1000)$; }
    kernel q[2, 4] { $dst[gid.xy] = $t[gid.x, max(gid.y - 1, 0)]$$; }""")
    src = np.array([[0, 2**31 - 5]] * 4, np.int32)
    np.testing.assert_array_equal(
        as_window(device, program, src, (1, 2, 1)), [[1000, 2**31 - 5]] * 4
    )


def test_checks_see_the_kernels_as_written(cli, rng):
    np.save("src.npy", rng.random((5, 6)))
    text = (FOLDER / "blur_sobel.tmpl").read_text()
    Path("right.tmpl").write_text(text)
    Path("wrong.tmpl").write_text(text.replace("x >= W || y >= H", "y >= H"))
    cli("run", "right.tmpl", "-i", "src=src.npy", "--check")
    assert "'soft'" in cli("run", "wrong.tmpl", "-i", "src=src.npy", "--check", status=1).stderr


@pytest.mark.parametrize("inline", [False, True])
def test_a_gpu_gets_one_dispatch_that_loads_little(assert_valid, inline):
    most_loads = {"blur": 14, "pyramid": 12}  # for each cell; others need under 9
    plans = []
    # An opening takes about as long in one dispatch as in two.
    for name in sorted(REFERENCES.keys() - {"opening"}):
        plan = gs.compile(
            gs.load(FOLDER / f"{name}.tmpl"), device=GPU, inline=inline, validate=False
        )
        assert sum(compute(shader.groups, plan.values)[0] > 0 for shader in plan) == 1
        assert [resource.name for resource in plan.resources] == ["src", "dst"]
        assert not any("not fused" in note for note in plan.explanation)
        *sides, loads = map(int, WINDOW_NOTE.search("".join(plan.explanation)).groups())
        assert loads < most_loads.get(name, 9) * np.prod(sides), name
        plans.append(plan)
    assert_valid(plans)


def explained(text, device=GPU):
    return "\n".join(gs.compile(gs.loads(text), device=device, validate=False).explanation)


PAIR = """param int n = 3; in float a[2048, 2048]; temp float t[2048, 2048]; out float o[2048, 2048];
kernel p[2048, 2048] {{ float s = $a[gid.xy]$; {producer} $t[gid.xy] = s$; }}
kernel q[2048, 2048] {{ float s = $t[gid.x, max(gid.y - 1, 0)]$; {consumer} $o[gid.xy] = s$; }}"""


@pytest.mark.parametrize(
    ("producer", "consumer", "reason"),
    [
        ("", "for (int i = 0; i < n; ++i) s += $t[i, gid.y]$;", "the length of a loop"),
        (
            "for (int i = 0; i < 8; ++i) s = sin(s) + $a[i, gid.y]$;",
            "for (int i = 0; i < 8; ++i) s += $t[int(s) & 2047, gid.y]$;",
            "about as much as the traffic",
        ),
        (
            "if (s > 9.0) for (int i = 0; i < 30; ++i) s = sin(s) * s + $a[i, gid.y]$;",
            "",
            "a condition may skip",
        ),
        ("$o[gid.xy] = s$;", "", "'o' is needed elsewhere"),
        ("$t[0, gid.y] = s$;", "", "at another cell than gid's"),
        ("", "$t[gid.xy] = s$;", "'t' is updated in place"),
        ("precise float exact = s * s + 1.0; s = exact;", "", "precise"),
    ],
)
def test_says_why_it_does_not_recompute(producer, consumer, reason):
    account = explained(PAIR.format(producer=producer, consumer=consumer))
    assert reason in account.partition("kernel q: does not recompute p: ")[2].partition("\n")[0]


def test_what_is_carried_between_rounds_stays_in_memory(examples):
    assert "back overwrites its input 'u'" in explained((examples / "jacobi.tmpl").read_text())
    text = ROUNDS.replace("PRODUCER", "$t[gid.xy] += $src[gid.xy]$$;")
    assert "may keep a value from an earlier round" in explained(text)


def test_a_phone_gets_no_window_that_would_fill_its_registers():
    assert "does not recompute" in explained((FOLDER / "blur.tmpl").read_text(), "Mali-G76")


def test_a_schedule_for_the_producer_keeps_it_apart(gl, rng):
    schedule = gs.Schedule(kernels={"gradient-multiply": gs.KernelSchedule(workgroup=(8, 2, 1))})
    inputs = {"src": rng.random((256, 256))}
    with gl.prepare(gs.load(FOLDER / "harris.tmpl"), inputs, schedule=schedule) as prepared:
        assert "one of them has a schedule of its own" in "".join(prepared.plan.explanation)
        assert prepared.plan[0].workgroup == (8, 2, 1)
        np.testing.assert_allclose(prepared.run(inputs)["dst"], harris(inputs["src"]), atol=1e-5)


def test_a_stencil_alone_gets_a_window_where_its_cells_overlap(examples):
    def account(name, **params):
        plan = gs.compile(
            gs.load(examples / f"{name}.tmpl"), device=GPU, params=params, inline=True
        )
        return "".join(plan.explanation)

    assert "sliding window" in account("sobel", W=4096, H=4096)
    assert "sliding window" not in account("sobel", W=64, H=64)
    assert "sliding window" not in account("max_pool", W=1024, H=1024)
