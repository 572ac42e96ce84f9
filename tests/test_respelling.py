"""Plain spellings that once missed their schedule: that they get it, and results stay right."""

import numpy as np
import pytest
import respelling_generator
import seeds
from test_fission import explained

import shaderc_tool as gs
from shaderc_tool.compiler import respelling

OBJECTS = """in float a[2048, 2048]; in float b[2048, 2048]; out float o[2048, 2048] = 0;
out uint counts[256, 2048] = 0; out uint few[256] = 0;
int bin(float v) { return clamp(int(v), 0, 255); }"""
ROW = "FOR(i = 0; i < 2048; ++i)"
CASES = {
    "prefixes": (
        "k[2048, 2048] { float s = 0.0; FOR(i = 0; i <= gid.x; ++i) s += $a[i, gid.y]$;"
        " $o[gid.xy] = s$; }",
        "share one running loop",
    ),
    "previous round": (
        f"k[64] {{ float s = 0.0, last = 0.0; {ROW} {{ float v = $a[i, gid.x]$; s += v * last;"
        " last = v; } $o[gid.x] = s$; }",
        "shares each cell's loops",
    ),
    "online softmax": (
        f"k[64] {{ float s = 0.0, m = -1e30; {ROW} {{ float v = $a[i, gid.x]$, t = max(m, v);"
        " s = s * exp(m - t) + exp(v - t); m = t; } $o[gid.x] = m + log(s)$; }",
        "shares each cell's loops",
    ),
    "subtotals": (
        "k[1024, 1024] { float s = 0.0; FOR(g = 0; g < 16; ++g) { float p = 0.0;"
        " FOR(i = 0; i < 64; ++i) p += $a[64 * g + i, gid.y]$ * $b[64 * g + i, gid.x]$;"
        " s += p * $b[g, gid.x]$; } $o[gid.xy] = s$; }",
        "adds straight to the outer loop's sum",
    ),
    "axes": (
        "k[8, 2048] { float s = 0.0; FOR(i = 0; i < 256; ++i) s += $a[gid.y, 256 * gid.x + i]$;"
        " $o[gid.yx] = s$; }",
        "its contiguous axis comes first",
    ),
    "loops": (
        f"k[1] {{ float s = 0.0; {ROW} FOR(j = 0; j < 2048; ++j) s += $a[i, j]$; $o[0] = s$; }}",
        "its contiguous loop runs innermost",
    ),
    "counts": (f"k[1] {{ {ROW} FOR(j = 0; j < 2048; ++j) $few[bin($a[j, i]$)]++$; }}", "to a copy"),
    "turned rows": (f"k[2048] {{ {ROW} $o[gid.x, i] = $a[i, gid.x]$$; }}", "turned 'a'"),
    "windows": (
        "k[2048, 2048] { atomicAdd($counts[bin($a[gid.xy]$), gid.y]$, 1u); }",
        "a window of 'counts'",
    ),
    "boxes": (
        "k[2048, 2048] { int at = bin($a[gid.xy]$) / 2; atomicMin($few[2 * at]$, uint(gid.x));"
        " atomicMax($few[2 * at + 1]$, uint(gid.x)); }",
        "to a copy",
    ),
    "shares of a total": (
        f"k[2048, 2048] {{ float s = 0.0, z = 0.0; {ROW} z += $a[i, gid.y]$;"
        " FOR(i = 0; i <= gid.x; ++i) s += $a[i, gid.y]$; $o[gid.xy] = s / z$; }",
        "share one running loop",
    ),
    "two cells in a round": (
        "k[2048] { FOR(i = 0; i < 1024; ++i) { float v = $a[i, gid.x]$; $o[i, gid.x] = v$;"
        " $o[i + 1024, gid.x] = -v$; } }",
        "shares each cell's loops",
    ),
    "gathered rows": (
        "k[2048, 512] { float s = 0.0; int row = bin($b[gid.xy]$);"
        " FOR(i = 0; i < 256; ++i) s += $a[i, row]$; $o[gid.xy] = s$; }",
        "shares each cell's loops",
    ),
    "lengths from data": (
        "k[2048, 8] { float s = 0.0; FOR(i = 0; i < bin($b[gid.y]$); ++i) s += $a[gid.x, i]$;"
        " $o[gid.xy] = s$; }",
        "shares each cell's loops",
    ),
    "passes": (
        f"k[2048] {{ float m = 0.0; FOR(p = 0; p < 4; ++p) {{ float s = 0.0; {ROW}"
        " s += abs($a[i, gid.x]$ - m); m = sqrt(s); } $o[gid.x] = m$; }",
        "are written out",
    ),
    "guarded search": (
        f"k[64] {{ float m = 0.0; int at = 0; {ROW} {{ float v = $a[i, gid.x]$;"
        " if ($b[i]$ > 0.0 && v > m) { m = v; at = i; } } $o[gid.x] = float(at)$; }",
        "shares each cell's loops",
    ),
    "first round": (
        f"k[64] {{ float m; int at; {ROW} {{ float v = $a[i, gid.x]$;"
        " if (i == 0 || v > m) { m = v; at = i; } } $o[gid.x] = float(at)$; }",
        "first round runs apart",
    ),
    "rows in a loop": (
        f"k[64] {{ FOR(r = 0; r < 32; ++r) {{ float s = 0.0; {ROW} s += $a[i, 32 * gid.x + r]$;"
        " $o[r, gid.x] = s$; } }",
        "became a cell",
    ),
    "no loads": (
        "k[1] { float s = 0.0; FOR(i = 0; i < 1000000; ++i) s += sin(float(i)); $o[0] = s$; }",
        "a loop runs in",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_it_gets_its_schedule(name):
    kernel, words = CASES[name]
    assert words in explained(f"{OBJECTS} kernel {kernel}")


def test_atomics_of_two_kinds_on_one_cell_keep_their_order():
    kernel = "k[2048, 2048] { atomicMin($few[gid.x / 8]$, 7u); atomicAdd($few[gid.y / 8]$, 1u); }"
    assert "differ in kind on one cell" in explained(f"{OBJECTS} kernel {kernel}")


def test_rounds_become_cells_only_if_an_int_counts_them_for_any_uniforms():
    text = """param int N = 8192; in float p[N]; out uint bins[64] = 0;
    kernel k[N] { FOR(j = 0; j < N; ++j) atomicAdd($bins[int($p[j]$ - $p[gid.x]$) & 63]$, 1u); }"""
    assert "became a cell" in explained(text)
    assert "became a cell" not in explained(text, inline=False)


A = np.random.default_rng(0).integers(-4, 5, (12, 40)).astype(np.float32)
ONLINE = "k[12] { float s = 0.0, m = -9.0; FOR(i = 0; i < 40; ++i) { float v = $a[i, gid.x]$;"
RISES = "if (v > m) { s = s * exp(m - v) + 1.0; m = v; }"
FOUND = np.maximum.accumulate(np.where(A > 3, np.arange(40), -1), axis=1)
TOPS = np.maximum.accumulate(A, axis=1)
UNTIED = np.exp(A - TOPS[:, -1:]) * (np.insert(TOPS[:, :-1], 0, -9, axis=1) != A)
# Each with its input, what `o` then holds where it began as `A`, and whether it is respelled.
EDGES = {
    "a prefix in which no round sets a variable": (
        "k[40, 12] { int at = -1; FOR(i = 0; i <= gid.x; ++i) if ($a[i, gid.y]$ > 3.0) at = i;"
        " $o[gid.xy] = float(at)$; }",
        A,
        FOUND,
        True,
    ),
    "the same, where each cell starts from its own value": (
        "k[40, 12] { int at = gid.x; FOR(i = 0; i <= gid.x; ++i) if ($a[i, gid.y]$ > 3.0) at = i;"
        " $o[gid.xy] = float(at)$; }",
        A,
        np.where(FOUND < 0, np.arange(40), FOUND),
        False,
    ),
    "a guard on a cell that the loop overwrites": (
        "k[12] { if ($o[0, gid.x]$ <= 0.0) return;"
        " FOR(i = 0; i < 40; ++i) $o[i, gid.x] = -$a[i, gid.x]$$; }",
        A,
        np.where(A[:, :1] > 0, -A, A),
        False,
    ),
    "a rescaled sum that skips ties": (
        f"{ONLINE} {RISES} else if (v < m) s += exp(v - m); }} $o[0, gid.x] = s$; }}",
        A,
        np.c_[UNTIED.sum(axis=1), A[:, 1:]],
        False,
    ),
    "a rescaled sum that skips NaNs": (
        f"{ONLINE} {RISES} else if (v <= m) s += exp(v - m); }} $o[0, gid.x] = s * exp(m)$; }}",
        np.where(A == 0, np.nan, A),
        np.c_[(np.exp(A) * (A != 0)).sum(axis=1), A[:, 1:]],
        False,
    ),
}


@pytest.mark.parametrize("name", EDGES)
def test_a_respelling_keeps_to_its_conditions(gl, name):
    kernel, given, expected, is_respelled = EDGES[name]
    text = f"in float a[40, 12]; inout float o[40, 12]; kernel {kernel}"
    with respelling_generator.forced():
        prepared = gl.prepare(gs.loads(text.replace("FOR(", "for (int ")), validate=False)
    with prepared:
        np.testing.assert_allclose(prepared.run({"a": given, "o": A})["o"], expected, 1e-5)
    notes = (f"kernel k: {each.note}" for each in respelling.RESPELLINGS)
    assert any(note in prepared.plan.explanation for note in notes) == is_respelled


@pytest.mark.parametrize("seed", range(24))
def test_random_respellings(gl, seed):
    assert "work group" in respelling_generator.check(gl, seed, seeds.compare_outputs)
