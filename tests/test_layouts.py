"""Kernels get the same schedules however their grids are laid out and taken apart."""

import re
from unittest import mock

import layout_generator
import numpy as np
import pytest
import seeds

import shaderc_tool as gs
from shaderc_tool.compiler import variant

H100 = "NVIDIA H100"
inlining = pytest.mark.parametrize("inline", [False, True])


@pytest.fixture
def run_as_h100():
    """Gives the output, the optimiser's account and the code."""

    def run(text, inputs, inline=True):
        options = device.options(validate=False)
        compilation = device.compilation(gs.loads(text), inputs, {}, options)
        with device.build(compilation.with_options(inline=inline), gs.Schedule()) as prepared:
            plan = prepared.plan
            return prepared.run(inputs)["o"], "\n".join(plan.explanation), str(plan)

    # llvmpipe's budget of rounds would keep kernels with loops apart.
    with (
        mock.patch.object(variant.Variant, "_objection_to_fusing", lambda *_: None),
        gs.open_device("gl", like=H100) as device,
    ):
        yield run


@pytest.mark.parametrize("seed", range(9))
def test_random_kernels(device, seed):
    assert "work group" in layout_generator.check(device, seed, seeds.compare_outputs)


ROWS = """param int D = {length}; param int T = 20; param int B = 8;
in float x[D, T, B]; temp float sums[{rows}]; temp float tops[{rows}]; out float o[D, T, B];
kernel p[{rows}] {{
  float sum = 0.0, top = 0.0;
  for (int i = 0; i < D; ++i) {{ float v = $x[{cell}]$; sum += v; top = max(top, v); }}
  $sums[{own}] = sum$; $tops[{own}] = top$;
}}
kernel k[{grid}] {{ {body} }}"""
PRODUCERS = [
    {"rows": "T * B", "own": "gid.x", "cell": "gid.x * D + i"},
    {"rows": "T, B", "own": "gid.xy", "cell": "i, gid.x, gid.y"},
]
APPLY = "$o[{0}] = $x[{0}]$ * $tops[row]$ - $sums[row]$ + float(col)$;"
CONSUMERS = [
    ("B * T * D", "int row = gid.x / D, col = gid.x - row * D;" + APPLY.format("gid.x")),
    (
        "D * T * B",
        "int r = gid.x; if (r >= D * T * B) return; int col = r % D; r /= D;"
        " int t = r % T, b = r / T, row = b * T + t;" + APPLY.format("col, t, b"),
    ),
    ("D, T, B", "int col = gid.x, row = gid.y + T * gid.z;" + APPLY.format("gid")),
]


def assert_rows_fuse(run_as_h100, rng, producer, consumer, length, inline):
    text = ROWS.format(length=length, grid=consumer[0], body=consumer[1], **producer)
    x = rng.integers(0, 9, (8, 20, length))
    result, account, code = run_as_h100(text, {"x": x}, inline)
    expected = x * x.max(2, keepdims=True) - x.sum(2, keepdims=True) + np.arange(length)
    np.testing.assert_array_equal(result, expected)
    assert "kernel p-k: a team of" in account
    if inline:
        assert not re.search(r"\bx\[", code.rpartition("barrier()")[2]), "the row is loaded again"
    return account


@inlining
@pytest.mark.parametrize("consumer", CONSUMERS)
@pytest.mark.parametrize("producer", PRODUCERS)
def test_any_grid_of_rows_is_fused(run_as_h100, rng, producer, consumer, inline):
    assert_rows_fuse(run_as_h100, rng, producer, consumer, 256, inline)


@pytest.mark.parametrize(("length", "lanes"), [(3072, 512), (5120, 1024), (8192, 1024)])
def test_a_long_row_stays_in_a_larger_team(run_as_h100, rng, length, lanes):
    account = assert_rows_fuse(run_as_h100, rng, PRODUCERS[0], CONSUMERS[0], length, inline=True)
    assert f"a team of {lanes}" in account


@pytest.mark.parametrize(
    "coordinates",
    [
        "int r = gid.x; int d = r % D; r /= D; int t = r % T; r /= T; int h = r;",
        "int r = gid.x / D, d = gid.x - r * D, h = r / T, t = r - h * T;",
        "if (gid.x >= D * T * H) return; int d = gid.x & 31, r = gid.x >> 5, t = r % T; r /= T;"
        " int h = r;",
    ],
)
def test_four_cells_share_divisions_branches_and_loads(run_as_h100, rng, coordinates):
    text = f"""const int D = 32, T = 4099, H = 6;
    in float x[D, H, T]; in float w[D / 2, T]; out float o[D, T, H];
    kernel k[H * T * D] {{
      {coordinates}
      float value = $x[d, h, t]$;
      if (h != 2) {{
        float partner = d < D / 2 ? -$x[d + D / 2, h, t]$ : $x[d - D / 2, h, t]$;
        value += partner * $w[d % (D / 2), t]$;
      }}
      $o[gid.x] = value$;
    }}"""
    x, w = rng.integers(-9, 9, (4099, 6, 32)), rng.integers(-9, 9, (4099, 16))
    result, account, code = run_as_h100(text, {"x": x, "w": w})
    heads = x.swapaxes(0, 1)
    expected = heads + np.concatenate([-heads[..., 16:] * w, heads[..., :16] * w], 2)
    expected[2] = heads[2]
    np.testing.assert_array_equal(result, expected)
    for name in "xwo":
        assert f"'{name}' is accessed four cells at a time" in account
    assert code.count("/ T") == 1


@inlining
@pytest.mark.parametrize(
    ("element", "sizes", "stored", "grid", "shape"),
    [
        ("vec2", (12, 201, 130), "cba", 0, "squares of 32"),
        ("float", (3, 301, 300), "bca", 0, "strips of 512×3"),
        ("vec2", (301, 180, 5), "cab", 0, "strips of 5×256"),
        ("float", (48, 70, 81), "bca", 4, "strips of 32×48"),
        ("float", (130, 140, 15), "bac", 3, "squares of 64"),
    ],
)
def test_permutations_are_turned(run_as_h100, rng, element, sizes, stored, grid, shape, inline):
    size, coordinates = (
        part.format(**{name: name for name in "abcABC"}) for part in layout_generator.GRIDS[grid]
    )
    text = f"""{layout_generator.SIZES.format(*sizes)}
    in {element} x[A, B, C]; out {element} o[{", ".join(stored.upper())}];
    kernel k[{size}] {{
      {coordinates} if (a >= A || b >= B) return; $o[{", ".join(stored)}] = $x[a, b, c]$ * 2.0$;
    }}"""
    x = rng.integers(0, 999, [*sizes[::-1], 2] if element == "vec2" else sizes[::-1])
    result, account, _ = run_as_h100(text, {"x": x}, inline)
    np.testing.assert_array_equal(result, 2 * np.einsum(f"cba...->{stored[::-1]}...", x))
    assert f"turned 'x' in shared memory, in {shape}" in account


@inlining
def test_an_index_that_branches_change_is_turned(run_as_h100, rng, inline):
    text = """param int C = 70; param int P = 801; param int T = 5;
    in float x[P, C, T]; out float o[C, P, T];
    kernel k[C, P, T] {
      int t = gid.z;
      if (gid.x < C / 8) t += 1; else if (gid.x < C / 4) t -= 1;
      float value = 0.0;
      if (t >= 0 && t < T) value = $x[gid.y, gid.x, t]$;
      $o[gid] = value$;
    }"""
    x = rng.integers(1, 999, (5, 70, 801))
    result, account, _ = run_as_h100(text, {"x": x}, inline)
    padded = np.pad(x, [(1, 1), (0, 0), (0, 0)])
    shifted = np.concatenate([padded[2:, :8], padded[:-2, 8:17], x[:, 17:]], 1)
    np.testing.assert_array_equal(result, shifted.swapaxes(1, 2))
    assert "turned 'x' in shared memory" in account


@inlining
def test_a_clipped_window_loads_all_its_rounds_at_once(run_as_h100, rng, inline):
    text = """param int HOP = 6; param int N = 9;
    in float x[4 * HOP, N]; in float w[4 * HOP]; out float o[(N + 3) * HOP];
    kernel k[(N + 3) * HOP] {
      int last = min(gid.x / HOP, N - 1);
      float sum = 0.0;
      for (int f = max(gid.x / HOP - 3, 0); f <= last; f++) {
        int at = gid.x - f * HOP;
        float sample_ = $x[at, f]$;
        sum += $w[at]$ * sample_ + 1.0;
      }
      $o[gid.x] = sum$;
    }"""
    x, w = rng.integers(-9, 9, (9, 24)), rng.integers(-9, 9, 24)
    result, account, code = run_as_h100(text, {"x": x, "w": w}, inline)
    expected = sum(np.pad(row * w + 1, (6 * f, 6 * (8 - f))) for f, row in enumerate(x))
    np.testing.assert_array_equal(result, expected)
    assert "moved its loads ahead" in account
    assert "for (" not in code


def test_tanh_puts_no_branch_between_the_loads_of_a_column(run_as_h100, rng):
    text = """in float x[64, 512]; out float o[64];
    kernel k[64] {
      float sum = 0.0;
      for (int i = 0; i < 512; ++i) sum += tanh($x[gid.x, i]$);
      $o[gid.x] = sum$;
    }"""
    x = rng.normal(0, 40, (512, 64))
    result, _, code = run_as_h100(text, {"x": x})
    np.testing.assert_allclose(result, np.tanh(x).sum(0), atol=1e-3)
    assert "?" not in code
