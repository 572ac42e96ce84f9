"""Loops that leave their kernel, or change its grid: which do, and that results stay right."""

import filter_generator
import fission_generator
import numpy as np
import pytest
import seeds

import shaderc_tool as gs

NEAREST = """param int N = 65536; param int K = 256; param int D = 64;
in float p[D, N]; in float c[D, K]; out int dst[N];
kernel k[N] {
  float best = 1e30; int at = 0;
  for (int j = 0; j < K; ++j) {
    float s = 0.0;
    for (int d = 0; d < D; ++d) { float e = $p[d, gid.x]$ - $c[d, j]$; s += e * e; }
    if (s < best) { best = s; at = j; }
  }
  $dst[gid.x] = at$;
}"""
SQUARES = "in float a[1024, 1024]; in float b[1024, 1024]; out float o[1024, 1024] = 0;"


def compiled(text, device="NVIDIA H100", target="gl", inline=True, **options):
    program = gs.loads(text.replace("FOR(", "for (int "))
    return gs.compile(
        program, device=device, target=target, inline=inline, validate=False, **options
    )


def explained(text, **options):
    return "\n".join(compiled(text, **options).explanation)


def test_a_search_over_products_is_staged():
    plan = compiled(NEAREST)
    assert [shader.kernel for shader in plan.shaders] == ["k_s", "k"]
    assert "kernel k_s: staged its operands" in "\n".join(plan.explanation)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"inline": False}, "bake in its sizes"),
        ({"params": {"N": 1 << 20}}, "more than 256 MiB"),
        ({"device": "Mali-G76", "target": "gles"}, ""),
    ],
)
def test_a_product_stays_inside_unless_its_temp_is_known_to_fit(options, reason):
    plan = compiled(NEAREST, **options)
    assert len(plan.shaders) == 1
    assert reason in "\n".join(plan.explanation)


def test_the_first_of_equal_distances_wins(device, rng):
    points, centres = rng.integers(0, 2, (37, 16)), rng.integers(0, 2, (20, 16))
    inputs = {"p": points, "c": centres}
    with fission_generator.forced(), device.prepare(gs.loads(NEAREST), inputs, inline=True) as job:
        assert "is a product over" in "\n".join(job.plan.explanation)
        found = job.run(inputs)["dst"]
    np.testing.assert_array_equal(found, ((points[:, None] - centres) ** 2).sum(2).argmin(1))


def test_an_array_stays_if_one_loop_uses_another_element(gl, rng):
    text = """in float x[16, 64]; in float w[40, 16]; out float o[40, 64];
    kernel k[64] { float q[40]; FOR(d = 0; d < 40; ++d) q[d] = 0.0;
      FOR(j = 0; j < 16; ++j) FOR(d = 0; d < 40; ++d) q[d] += $x[j, gid.x]$ * $w[d, j]$;
      FOR(d = 0; d < 40; ++d) $o[d, gid.x] = q[d]$;
      FOR(d = 0; d < 40; ++d) $o[d, gid.x] -= q[0]$; }"""
    x, w = rng.integers(-4, 5, (64, 16)), rng.integers(-4, 5, (16, 40))
    actual = gl.run(gs.loads(text.replace("FOR(", "for (int ")), {"x": x, "w": w})["o"]
    np.testing.assert_array_equal(actual, x @ w - x @ w[:, :1])


@pytest.mark.parametrize(
    ("kernel", "words"),
    [
        (
            "k[1024] { FOR(j = 0; j < 1024; ++j) { float s = 0.0;"
            " FOR(i = 0; i < 1024; ++i) s += $a[i, gid.x]$ * $b[j, i]$; $o[j, gid.x] = s$; } }",
            "the rounds of its outer loop became cells",
        ),
        (
            "k[1024] { float s[128]; FOR(j = 0; j < 128; ++j) s[j] = 0.0; FOR(i = 0; i < 1024; ++i)"
            " FOR(j = 0; j < 128; ++j) s[j] += $a[i, gid.x]$ * $b[j, i]$;"
            " FOR(j = 0; j < 128; ++j) $o[j, gid.x] = s[j]$; }",
            "the rounds of its loops over an array became cells",
        ),
        (
            "k[1024] { float s = 0.0; FOR(j = 0; j < 1024; ++j) FOR(i = 0; i < 1024; ++i)"
            " s += $a[j, gid.x]$ * $b[i, j]$ * $a[i, gid.x]$; $o[gid.x] = s$; }",
            "the loop for 's_inner' is a product",
        ),
        (
            "k[1024, 1024] { float m = 0.0, s = 0.0; FOR(i = 0; i < 1024; ++i) m += $a[i, gid.y]$;"
            " FOR(i = 0; i < 1024; ++i) s += ($a[i, gid.y]$ - m) * $b[gid.x, i]$; $o[gid.xy] = s$; }",
            "the loop for 'm' is the same for many cells",
        ),
        (
            "k[1024, 64] { float s = 0.0; FOR(i = 0; i < 1024; ++i)"
            " if (int($b[i]$) == gid.y) s += $a[gid.x, i]$; $o[gid.xy] = s$; }",
            "",
        ),
        (
            "k[900, 1024] { float s = 0.0; FOR(i = 0; i < 101; ++i)"
            " s += $a[gid.x + i, gid.y]$ * $b[i]$; $o[gid.xy] = s$; }",
            "its filter became a product",
        ),
        (
            "k[4096] { float l[16], z = 0.0; FOR(e = 0; e < 16; ++e) { float s = 0.0;"
            " FOR(i = 0; i < 1024; ++i) s += $a[i, gid.x % 1024]$ * $b[i, e]$ + $a[gid.x]$;"
            " l[e] = exp(s); z += l[e]; } FOR(e = 0; e < 16; ++e) $o[16 * gid.x + e] = l[e] / z$; }",
            "the loop for 's' is a product",
        ),
    ],
)
def test_hidden_products_are_staged(kernel, words):
    explanation = explained(f"{SQUARES} kernel {kernel}")
    assert words in explanation
    assert "staged its operands" in explanation


@pytest.mark.parametrize("device", [("NVIDIA H100", "gl"), ("Mali-G76", "gles")])
def test_a_loop_that_each_cell_repeats_runs_once_for_its_row(device):
    kernel = """kernel k[1024, 1024] { float s = 0.0;
      FOR(i = 0; i < 1024; ++i) s += $a[i, gid.y]$;
      $o[gid.xy] = $a[gid.xy]$ / s$; }"""
    plan = compiled(SQUARES + kernel, *device)
    assert "kernel k_s-k: a team of" in "\n".join(plan.explanation)
    assert {resource.name for resource in plan.resources} == {"a", "b", "o"}


def test_a_sum_that_saves_no_loads_stays():
    kernel = """kernel k[1024, 1024] { float s = 0.0, t = 0.0;
      FOR(i = 0; i < 64; ++i) { s += $a[gid.x, (gid.y + i * i) % 1024]$ * $b[i]$; t += $b[i]$; }
      $o[gid.xy] = s / t$; }"""
    assert len(compiled(SQUARES + kernel).shaders) == 1


@pytest.mark.parametrize(
    ("kernel", "words"),
    [
        (
            "k[1024, 3] { float s = 0.0; FOR(i = 0; i < 1024; ++i)"
            " s += $a[i, gid.x]$ * $b[i, gid.y]$; $o[gid.xy] = s$; }",
            "3 cells that read the same stream became one",
        ),
        (
            "k[1024, 1000] { float s = 0.0; FOR(j = 0; j < 21; ++j) FOR(i = 0; i < 21; ++i)"
            " s += $a[min(gid.x + i, 1023), gid.y + j]$ * $b[i, j]$; $o[gid.xy] = s$; }",
            "the rounds of 'j' share their loads along y",
        ),
        (
            "k[1] { float s = 0.0; FOR(i = 0; i < 1048576; ++i) { s += $a[i]$; $o[i] = s$; } }",
            "parts of a scan",
        ),
        (
            "k[1] { float top = 0.0; FOR(j = 0; j < 1024; ++j) { float s = 0.0;"
            " FOR(i = 0; i < 1024; ++i) s += $a[i, j]$; top = max(top, s); } $o[0] = top$; }",
            "gets a cell for each round",
        ),
        (
            "k[1024, 1024] { float s = 0.0; FOR(i = 0; i < 256; ++i)"
            " s += $a[gid.x / 256 * 256 + i, gid.y]$; $o[gid.xy] = s$; }",
            "the loop for 's' is the same for many cells",
        ),
        (
            "k[131072] { float s = 0.0; FOR(i = 0; i < 8; ++i) s += $a[8 * gid.x + i]$;"
            " FOR(i = 0; i < 8; ++i) $o[8 * gid.x + i] = $a[8 * gid.x + i]$ / s$; }",
            "'o' is accessed four cells at a time",
        ),
    ],
)
def test_cells_that_overlap_share_their_work(kernel, words):
    assert words in explained(f"{SQUARES} kernel {kernel}")


@pytest.mark.parametrize("seed", range(12))
def test_random_loops_that_leave(device, seed):
    assert "work group" in fission_generator.check(device, seed, seeds.compare_outputs)


@pytest.mark.parametrize("seed", range(6))
def test_random_filters(device, seed):
    assert "work group" in filter_generator.check(device, seed, seeds.compare_outputs)
