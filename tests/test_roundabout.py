"""A roundabout accumulation gets the schedule of its cleanest spelling, and right results."""

from functools import cache

import numpy as np
import pytest
import seeds
from roundabout import FAMILIES, SHAPES, kernel_text

import shaderc_tool as gs
from shaderc_tool import api
from shaderc_tool.passes.schedule import Schedule, Sharing

H100 = "NVIDIA H100"
LARGE = {"rows": (64, 16, 4096), "columns": (256, 256, 512), "product": (1024, 1024, 512)}
SPELLINGS = [(family, name) for family, each in FAMILIES.items() for name in each.spellings]
# A product's blocks take no condition on both of its operands, and no search.
NOT_AS_PRODUCTS = {"count", "first top", "flag"}


@cache
def outcome(shape, body, is_baked=True):
    program = gs.loads(kernel_text(shape, body, *LARGE[shape]))
    variant = api.compilation(program, H100, None, inline=is_baked).variant(Schedule())
    return variant.scheduler(next(iter(variant.kernels))).scheduled(None)


def shapes_for(family, name):
    return [s for s in SHAPES if s != "product" or NOT_AS_PRODUCTS.isdisjoint([family, name])]


def run_as_if_large(device, shape, body, inputs, sizes, is_baked=True):
    wish = Schedule(kernels={"main_": outcome(shape, body).schedule})
    options = device.options(inline=is_baked, validate=False)
    program = gs.loads(kernel_text(shape, body, *sizes))
    with device.build(api.compilation(program, device, None, **options._asdict()), wish) as job:
        given = {name: inputs(job.formats[name].shape) for name in "ab" if name in job.formats}
        return given, job.run(given)["o"]


@pytest.mark.parametrize(("family", "name"), SPELLINGS)
def test_it_is_shared_as_its_cleanest_spelling_is(family, name):
    for shape in shapes_for(family, name):
        is_baked = shape != "rows"
        expected = outcome(shape, FAMILIES[family].cleanest, is_baked).schedule.sharing
        actual = outcome(shape, FAMILIES[family].spellings[name], is_baked)
        assert actual.schedule.sharing is expected, (shape, actual.notes)
        assert expected is not Sharing.NONE or shape == "columns"


@pytest.mark.parametrize(("family", "name"), SPELLINGS)
def test_it_gives_the_right_results(gl, cl, rng, family, name):
    at, shapes = SPELLINGS.index((family, name)), shapes_for(family, name)
    device, shape = cl if at % 4 == 3 else gl, shapes[at % len(shapes)]
    with gs.open_device(device.name, like=H100) as imitation:
        body = FAMILIES[family].spellings[name]
        given, actual = run_as_if_large(
            imitation, shape, body, lambda size: rng.integers(-4, 9, size), (9, 6, 44), at % 5 != 0
        )
    first, second = FAMILIES[family].reference(SHAPES[shape][2](**given))
    np.testing.assert_array_equal(actual[..., 0], first)
    np.testing.assert_array_equal(actual[..., 1], second)


@pytest.mark.parametrize("start", ["-99.0", "$a[0, gid.x, gid.y]$"])
def test_a_comparison_still_passes_over_nans(gl, cl, rng, start):
    body = f"float m = {start}; LOOP {{ float x = X; if (x > m) m = x; }} r.x = m;"

    def with_nans(size):
        values = np.where(rng.random(size) < 0.3, np.nan, rng.integers(-4, 90, size))
        values[..., 0] = 1
        return values

    for device in gl, cl:
        with gs.open_device(device.name, like=H100) as imitation:
            given, actual = run_as_if_large(imitation, "rows", body, with_nans, (3, 2, 44))
        np.testing.assert_array_equal(actual[..., 0], np.nanmax(given["a"], axis=-1))


def test_a_count_that_picks_an_accumulator_is_no_mere_sum(gl, rng):
    body = """int at = 0; vec2 v = vec2(0.0);
    LOOP { float x = X; v += vec2(1.0); if (x > 0.0) { v[at & 1] += x; at++; } } r.xy = v;"""
    with gs.open_device(gl.name, like=H100) as imitation:
        given, actual = run_as_if_large(
            imitation, "rows", body, lambda size: rng.integers(-4, 9, size), (3, 2, 44)
        )
    kept = np.maximum(given["a"], 0)
    firsts = kept * (np.cumsum(kept > 0, axis=-1) % 2)
    np.testing.assert_array_equal(actual[..., 0], 44 + firsts.sum(axis=-1))


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ("LOOP r.x += (X - r.x) / float(k + 1);", "take plain sums in two loops"),
        ("float h[99]; LOOP h[k % 99] = X; r.x = h[gid.x];", "in place of this array"),
        ("precise float s[1]; s[0] = 0.0; LOOP s[0] += X; r.x = s[0];", "`precise` keeps"),
    ],
)
def test_what_would_change_results_is_left_and_explained(body, advice):
    scheduled = outcome("rows", body)
    is_relayed = scheduled.schedule.rounds > 1  # which keeps the order
    assert is_relayed or scheduled.schedule.sharing is Sharing.NONE
    assert advice in scheduled.notes[0]


def test_a_helper_with_an_out_parameter_is_fused_into_a_stencil(gl, rng):
    program = gs.loads("""param int W = 512; param int H = 512;
    in float a[W, H]; temp float t[W, H]; out float o[W, H];
    float twice(float x, out float next) { next = x + 1.0; return 2.0 * x; }
    float both(float x) { float next; float y = twice(x, next); return y * next; }
    kernel first[W, H] { $t[gid.xy] = both($a[gid.xy]$)$; }
    kernel second[W, H] { $o[gid.xy] = $t[gid.xy]$ - $t[gid.x, max(gid.y - 1, 0)]$$; }""")
    assert list(api.compilation(program, H100, None).variant(Schedule()).kernels) == [
        "first-second"
    ]
    a = rng.integers(-4, 9, (512, 512))
    t = 2 * a * (a + 1)
    with gs.open_device(gl.name, like=H100) as imitation:
        actual = imitation.run(program, {"a": a})["o"]
    np.testing.assert_array_equal(actual, t - np.vstack([t[:1], t[:-1]]))


def test_a_loop_may_break_where_it_meets_its_mirror_image(run, rng):
    text = """param int N = 45; in int a[N]; out int o[1];
    kernel k[1] {
      int s = 0;
      for (int i = 0; i < N; ++i) { int j = N - 1 - i; if (i >= j) break; s += $a[i]$ * $a[j]$; }
      $o[0] = s$;
    }"""
    a = rng.integers(-4, 9, 45)
    assert run(text, {"a": a})["o"] == (a * a[::-1])[:22].sum()


def test_the_case_of_a_constant_switch_may_break_early(run):
    text = """param int mode = 2; in int a[4]; out int o[4];
    kernel k[4] {
      int v = $a[gid.x]$;
      switch (mode) {
        case 1: v = 0;
        case 2: if (v < 0) { v = -v; if (v > 5) break; } v += 100;
        default: v *= 2;
      }
      $o[gid.x] = v$;
    }"""
    actual = run(text, {"a": np.array([-9, -1, 0, 7])}, inline=True)["o"]
    np.testing.assert_array_equal(actual, [9, 202, 200, 214])


@pytest.mark.parametrize(
    "body",
    [
        "ended = ended || $text[4 * gid.x + k]$ == 0;",
        "ended = ended || 4 * gid.x + k >= 24; ended = ended || $text[4 * gid.x + k]$ > 20;",
    ],
)
def test_a_flag_still_keeps_a_search_inside_its_object(gl, body):
    program = gs.loads(f"""param int K = 4096; in int text[24]; out int o[6];
    kernel k[6] {{ bool ended = false; for (int k = 0; k < K; ++k) {{ {body} }} $o[gid.x] = int(ended)$; }}""")
    inputs, expected = {"text": np.arange(24)[::-1]}, {"o": np.ones(6)}
    with gs.open_device(gl.name, like=H100) as device:
        compilation = api.compilation(program, device, None, **device.options()._asdict())
        assert "a team of" in seeds.compare(device, compilation, Schedule(), inputs, expected, body)


@pytest.mark.parametrize("shift", ["0", "gid.x"])
def test_a_running_index_follows_a_counter_across_most_of_an_int(device, shift):
    program = gs.loads(f"""out ivec2 o[4];
    kernel k[4] {{
      int at = 0, s = 0;
      for (int k = {shift} - 2000000000; k < {shift} + 2000000000; k += 1000000) {{ s += at; at++; }}
      $o[gid.x] = ivec2(s, at)$;
    }}""")
    schedule = Schedule(kernels={"k": gs.KernelSchedule(gs.Tile((2, 1, 1)), (2, 1, 1))})
    with device.prepare(program, {}, schedule=schedule) as prepared:
        assert prepared.run({})["o"].tolist() == [[sum(range(4000)), 4000]] * 4
