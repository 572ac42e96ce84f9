"""Plain spellings that once missed their schedule: that they get it, and results stay right."""

import pytest
import respelling_generator
import seeds
from test_fission import explained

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


@pytest.mark.parametrize("seed", range(24))
def test_random_respellings(gl, seed):
    assert "work group" in respelling_generator.check(gl, seed, seeds.compare_outputs)
