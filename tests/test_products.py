"""Matrix products in their many disguises, staged in shared memory, against NumPy."""

from pathlib import Path

import numpy as np
import product_generator
import pytest
import seeds

import shaderc_tool as gs
from shaderc_tool import api

H100 = "NVIDIA H100"
inlining = pytest.mark.parametrize("inline", [False, True])


def small_blocks(tile=(4, 1, 1)):
    """Software drivers take long to compile large ones."""
    wish = gs.KernelSchedule(gs.Tile(tile), (2, 2, 1), 1, gs.Sharing.BLOCKS, 4)
    return gs.Schedule(kernels={"k": wish})


def staged(device, text, inputs, tile=(4, 1, 1), *, inline=True):
    compilation = device.compilation(gs.loads(text), inputs, {}, device.options(validate=False))
    with device.build(compilation.with_options(inline=inline), small_blocks(tile)) as prepared:
        account = "\n".join(prepared.plan.explanation)
        assert "staged its operands" in account
        return prepared.run(inputs)["dst"], account


def numbers(rng, *shape):
    return rng.integers(-4, 5, shape).astype(float)


@inlining
def test_a_batch_of_convolutions(device, rng, inline):
    text = """param int W = 6; param int N = 2; param int C = 8; param int D = 5;
    in float src[W, C, N]; in float w[3, C, D]; out float dst[W, N * D];
    kernel k[W, N * D] {
      int n = gid.y / D, d = gid.y - n * D;
      float s = 0.0;
      for (int c = 0; c < C; ++c) for (int t = 0; t < 3; ++t) {
        int x = gid.x + t - 1;
        if (x >= 0 && x < W) s += $src[x, c, n]$ * $w[t, c, d]$;
      }
      $dst[gid.xy] = s$;
    }"""
    src, w = numbers(rng, 2, 8, 6), numbers(rng, 5, 8, 3)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(src, [(0, 0), (0, 0), (1, 1)]), 3, 2)
    result, _ = staged(device, text, {"src": src, "w": w}, inline=inline)
    np.testing.assert_array_equal(result, np.einsum("ncxt,dct->ndx", windows, w).reshape(10, 6))


def test_a_transposed_convolution(device, rng):
    text = """in float src[9, 8]; in float w[4, 8, 3]; out float dst[16, 3];
    kernel k[16, 3] {
      float s = 0.0;
      for (int t = (gid.x + 1) % 2; t < 4; t += 2) {
        if (gid.x + 1 < t) continue;
        for (int c = 0; c < 8; ++c) s += $src[(gid.x + 1 - t) / 2, c]$ * $w[t, c, gid.y]$;
      }
      $dst[gid.xy] = s$;
    }"""
    src, w, expected = numbers(rng, 8, 9), numbers(rng, 3, 8, 4), np.zeros((3, 20))
    for x, t in np.ndindex(9, 4):
        expected[:, 2 * x + t] += w[:, :, t] @ src[:, x]
    np.testing.assert_array_equal(staged(device, text, {"src": src, "w": w})[0], expected[:, 1:17])


@inlining
def test_a_causal_sum_reads_nothing_past_the_diagonal(device, rng, inline):
    text = """param int T = 13; in float p[T, T]; in float v[8, T]; out float dst[8, T];
    kernel k[8, T] {
      float s = 0.0;
      for (int t = 0; t <= gid.y; ++t) s += $p[t, gid.y]$ * $v[gid.x, t]$;
      $dst[gid.xy] = s$;
    }"""
    p, v = np.tril(numbers(rng, 13, 13)), numbers(rng, 13, 8)
    result, _ = staged(device, text, {"p": p + np.triu(p + np.nan, 1), "v": v}, inline=inline)
    np.testing.assert_array_equal(result, p @ v)


@pytest.mark.parametrize("test", ["hash < 0", "hash % 7 < 0"])
def test_a_hash_of_a_counter_may_be_negative(device, rng, test):
    text = f"""param int K = 13; in float a[K, 8]; in float b[8, K]; out float dst[8, 8];
    kernel k[8, 8] {{
      float s = 0.0;
      for (int k = 0; k < K; ++k) {{
        int hash = k * 1103515245;
        if ({test}) continue;
        s += $a[k, gid.y]$ * $b[gid.x, k]$;
      }}
      $dst[gid.xy] = s$;
    }}"""
    a, b, hashes = numbers(rng, 8, 13), numbers(rng, 13, 8), np.arange(13) * 1103515245
    is_kept = np.fmod(hashes.astype(np.int32), 7 if "%" in test else 2**31 - 1) >= 0
    result, _ = staged(device, text, {"a": a, "b": b}, inline=False)
    np.testing.assert_array_equal(result, a * is_kept @ b)


def test_loops_with_the_same_rounds_share_their_operands(device, rng):
    text = """in float x[8, 5]; in float h[12, 5]; in float w[8, 16]; in float u[12, 8];
    out float dst[8, 5];
    float gate(int row) {
      float s = 1.0;
      for (int i = 0; i < 8; ++i) s += $w[i, row]$ * $x[i, gid.y]$;
      return s;
    }
    kernel k[8, 5] {
      float a = gate(gid.x), b = gate(gid.x + 8);
      for (int i = 0; i < 12; ++i) b += $u[i, gid.x]$ * $h[i, gid.y]$;
      $dst[gid.xy] = a * b$;
    }"""
    shapes = {"x": (5, 8), "h": (5, 12), "w": (16, 8), "u": (8, 12)}
    x, h, w, u = (inputs := {name: numbers(rng, *shape) for name, shape in shapes.items()}).values()
    result, account = staged(device, text, inputs)
    np.testing.assert_array_equal(result, (1 + x @ w[:8].T) * (1 + x @ w[8:].T + h @ u.T))
    assert all(f"'{name}' is accessed four cells at a time" in account for name in (*shapes, "dst"))
    source = str(gs.compile(gs.loads(text), device=H100, validate=False))
    assert source.count("for (int batch") <= 2


def test_blocks_beyond_a_diagonal_skip_the_loop(device, rng):
    text = """in float a[11, 9]; out float dst[11, 11] = 0;
    kernel k[11, 11] {
      if (gid.x < gid.y) return;
      float s = 0.0;
      for (int i = 0; i < 9; ++i) s += $a[gid.x, i]$ * $a[gid.y, i]$;
      $dst[gid.xy] = s$;
    }"""
    a = numbers(rng, 9, 11)
    np.testing.assert_array_equal(staged(device, text, {"a": a}, (2, 2, 1))[0], np.triu(a.T @ a))


def test_complex_numbers(device, rng):
    text = """in vec2 a[6, 3]; in vec2 b[5, 6]; out vec2 dst[5, 3];
    kernel k[5, 3] {
      vec2 s = vec2(0.0);
      for (int i = 0; i < 6; ++i) {
        vec2 p = $a[i, gid.y]$, q = $b[gid.x, i]$;
        s += vec2(p.x * q.x - p.y * q.y, p.x * q.y + p.y * q.x);
      }
      $dst[gid.xy] = s$;
    }"""
    a, b = numbers(rng, 3, 6, 2), numbers(rng, 6, 5, 2)
    result, _ = staged(device, text, {"a": a, "b": b}, (2, 1, 1))
    np.testing.assert_array_equal(result @ [1, 1j], (a @ [1, 1j]) @ (b @ [1, 1j]))


# For each, a loop whose loads are safe only under its conditions.
GUARDED = {
    "a gather that one round skips": "for (int i = 0; i < 8; ++i) if (i != 4)"
    " s += $a[i, $picks[gid.x]$]$ * $b[i, gid.y]$;",
    "a mask for a cell's own rounds": "for (int i = 0; i <= gid.y; ++i)"
    " if ($picks[gid.y - i]$ > 3) s += $a[gid.x, i]$ * $b[i, gid.y]$;",
    "a mask that some cells lack": "if (gid.x > 0) for (int i = 0; i < 8; ++i)"
    " if ($picks[gid.x - 1]$ > 3) s += $a[gid.x, $picks[i]$]$ * $b[i, gid.y]$;",
}


def around(loop):
    return f"""in float a[8, 8]; in float b[8, 8]; in int picks[8]; out float dst[8, 8];
    kernel k[8, 8] {{ float s = 0.0; {loop} $dst[gid.xy] = s$; }}"""


@pytest.mark.parametrize("case", GUARDED)
def test_loads_keep_their_conditions(gl, rng, case):
    program = gs.loads(text := around(GUARDED[case]))
    inputs = {"a": numbers(rng, 8, 8), "b": numbers(rng, 8, 8), "picks": rng.permutation(8)}
    plain = gl.run(program, inputs, optimize=0, validate=False)
    compilation = gl.compilation(program, inputs, {}, gl.options(validate=False))
    assert "staged its" in seeds.compare(gl, compilation, small_blocks(), inputs, plain, text)


def test_a_loop_that_changes_its_start_is_not_staged(gl):
    text = around("""int c = 1;
    for (int i = c; i < 8; ++i) {
      if (i != gid.x) s += $a[gid.x, i]$ * $b[i, gid.y]$;
      c += $picks[i]$;
    }
    s += float(c);""")
    compilation = api.compilation(gs.loads(text), gl, None, **gl.options(validate=False)._asdict())
    assert "its counter starts from" in "".join(compilation.plan(small_blocks()).explanation)


@pytest.mark.parametrize("cell", ["ivec2 p = 7 - gid.xy", "uvec2 p = gl_GlobalInvocationID.xy"])
def test_a_cell_that_is_held_in_a_vector(device, rng, cell):
    text = f"""in float a[8, 8]; in float b[8, 8]; out float dst[8, 8];
    kernel k[8, 8] {{
      {cell};
      float s = 0.0;
      for (int i = 0; i < 8; ++i) s += $a[i, p.y]$ * $b[p.x, i]$;
      $dst[p] = s$;
    }}"""
    a, b = numbers(rng, 8, 8), numbers(rng, 8, 8)
    np.testing.assert_array_equal(staged(device, text, {"a": a, "b": b}, (2, 1, 1))[0], a @ b)


def test_conditions_that_are_no_padding(device, rng):
    text = """in float a[8, 8]; in float b[8, 8]; out float dst[8, 8];
    kernel k[8, 8] {
      float near = 0.0, edges = 0.0, most = -99.0;
      for (int i = 0; i < 8; ++i) {
        if ($a[i, gid.y]$ < $b[gid.x, i]$) near += 1.0;
        edges += $a[i, gid.y]$ > 0.0 ? 100.0 : 0.0;
        if (i != gid.x) most = max(most, $a[i, gid.y]$ + $b[gid.x, i]$);
      }
      $dst[gid.xy] = near + edges + 1000.0 * most$;
    }"""
    a, b = numbers(rng, 8, 8), numbers(rng, 8, 8)
    most = np.where(np.eye(8, dtype=bool), -99, a[:, :, None] + b).max(1)
    expected = (a[:, :, None] < b).sum(1) + 100 * (a > 0).sum(1, keepdims=True) + 1000 * most
    np.testing.assert_array_equal(staged(device, text, {"a": a, "b": b}, (2, 2, 1))[0], expected)


def test_says_why_a_product_is_not_staged():
    text = """in float a[512, 512]; in float b[512, 512]; out float dst[512, 512];
    kernel k[512, 512] {
      float s = 0.0;
      for (int i = 0; i < 512; ++i) s = 0.5 * s + $a[i, gid.y]$ * $b[gid.x, i]$;
      $dst[gid.xy] = s$;
    }"""
    account = "".join(gs.compile(gs.loads(text), device=H100, validate=False).explanation)
    assert "not staged in shared memory: a loop does more than accumulate" in account


@pytest.mark.parametrize("seed", range(8))
def test_random_products(device, seed):
    assert "work group" in product_generator.check(device, seed, seeds.compare_outputs)


@pytest.mark.parametrize(
    ("width", "inline", "place"), [(8, True, "+ t - 1"), (13, True, "- t"), (5, False, "+ t")]
)
def test_an_operand_that_slides_is_staged_once_for_all_taps(device, rng, width, inline, place):
    text = f"""param int W = {width};
    in float src[W, 8]; in float w[3, 8, 5]; out float dst[W, 5];
    kernel k[W, 5] {{
      float s = 0.0;
      for (int c = 0; c < 8; ++c) for (int t = 0; t < 3; ++t) {{
        s += $src[clamp(gid.x {place}, 0, W - 1), c]$ * $w[t, c, gid.y]$;
      }}
      $dst[gid.xy] = s$;
    }}"""
    src, w = numbers(rng, 8, width), numbers(rng, 5, 8, 3)
    offsets = {"+ t - 1": [-1, 0, 1], "- t": [0, -1, -2], "+ t": [0, 1, 2]}[place]
    windows = src[:, np.clip(np.add.outer(np.arange(width), offsets), 0, width - 1)]
    result, account = staged(device, text, {"src": src, "w": w}, inline=inline)
    assert "once for all 3 taps" in account
    np.testing.assert_array_equal(result, np.einsum("cxt,dct->dx", windows, w))


@pytest.mark.parametrize(("width", "slides"), [(256, True), (251, True), (56, False)])
def test_taps_slide_where_rows_fill_blocks(width, slides):
    program = gs.load(Path(__file__).parent.parent / "benchmarks" / "plain" / "conv.tmpl")
    plan = gs.compile(program, device=H100, params={"W": width}, inline=True, validate=False)
    assert ("once for all 3 taps" in str(plan.explanation)) == slides
