"""What the cost model chooses for llvmpipe and PoCL, whose cores run one group at a time."""

from pathlib import Path

import numpy as np
import pytest

import shaderc_tool as gs

TRANSPOSE = """param int W = 1; param int H = 1; in float a[W, H]; out float b[H, W];
kernel k[H, W] { $b[gid.xy] = $a[gid.yx]$$; }"""
ROW_DOTS = """param int ROWS = 1; in vec4 a[4096, ROWS]; out float b[ROWS];
kernel k[ROWS] {
  float sum = 0.0;
  for (int i = 0; i < 4096; ++i) sum += dot($a[i, gid.x]$, $a[i, gid.x]$);
  $b[gid.x] = sum$;
}"""


def compiled(text, device, **params):
    return gs.compile(gs.loads(text), device=device, params=params, validate=False)


def group_of(body, device):
    text = f"in vec4 a[2048, 2048]; out vec4 b[1024, 1024]; kernel k[1024, 1024] {{ {body}; }}"
    (shader,) = compiled(text, device)
    return shader.workgroup


@pytest.mark.parametrize(
    ("cell", "group"),
    [
        ("gid.xy", (256, 1, 1)),
        ("2 * gid.xy", (256, 1, 1)),
        ("gid.yx", (32, 32, 1)),
        ("gid.x / 3, gid.y + gid.x % 3", (32, 32, 1)),
    ],
)
def test_a_group_is_a_row_unless_loads_cross_rows(device, cell, group):
    assert group_of(f"$b[gid.xy] = $a[{cell}]$$", device.profile) == group


def test_only_llvmpipe_needs_neighbours_along_x(gl, cl):
    body = "$b[gid.yx] = $a[gid.yx]$$"
    assert group_of(body, gl.profile) == (32, 32, 1)
    assert group_of(body, cl.profile) == (1, 256, 1)


@pytest.mark.parametrize(("width", "is_tiled"), [(200, True), (201, False)])
def test_a_transpose_is_tiled_if_no_tile_needs_a_guard(device, rng, width, is_tiled):
    a = rng.standard_normal((120, width), np.float32)
    plan = compiled(TRANSPOSE, device.profile, W=width, H=120)
    assert ("kernel k: tiled 4×4×1" in plan.explanation) == is_tiled
    prepared = device.prepare(gs.loads(TRANSPOSE), {"a": a}, inline=True)
    np.testing.assert_array_equal(device.queue().dispatch(prepared, {"a": a})["b"].read(), a.T)


@pytest.mark.parametrize(("renderer", "is_chained"), [("PoCL", False), ("NVIDIA H100", True)])
def test_a_core_does_not_wait_on_one_chain_of_multiply_adds(renderer, is_chained):
    explanation = compiled(ROW_DOTS, renderer, ROWS=1024).explanation
    assert any("multiply-adds" in line for line in explanation) == is_chained


@pytest.mark.parametrize(("rows", "shaders"), [(32, 2), (64, 1)])
def test_a_loop_is_split_only_if_its_cells_would_use_one_core(rows, shaders):
    assert len(list(compiled(ROW_DOTS, "llvmpipe", ROWS=rows))) == shaders


def test_the_parts_of_one_sum_fill_the_lanes_of_several_groups():
    text = """in float a[60000]; out float b[1];
    kernel k[1] { float sum = 0.0; for (int i = 0; i < 60000; ++i) sum += $a[i]$; $b[0] = sum$; }"""
    parts, _ = compiled(text, "llvmpipe")
    assert 8 <= parts.workgroup[0] < 58  # the number of parts
    assert parts.workgroup[1:] == (1, 1)


@pytest.mark.parametrize("grid", ["1", "1, 1", "1, 1, 1"])
@pytest.mark.parametrize("count", [20_001, 300_007])
def test_parts_along_x_find_the_sum_and_the_first_greatest(run, grid, count):
    text = f"""param int N; in int a[N]; out ivec2 b[1];
    kernel k[{grid}] {{
      int sum = gid.x, best = -1, place = -1;
      for (int i = 0; i < N; ++i) {{
        int value = $a[i + gid.x + gid.z]$;
        sum += value;
        if (value > best) {{ best = value; place = i; }}
      }}
      $b[gid.x] = ivec2(sum, place)$;
    }}"""
    a = np.random.default_rng(0).integers(0, 5000, count, np.int32)
    assert run(text, {"a": a})["b"].tolist() == [[a.sum(), a.argmax()]]


@pytest.mark.parametrize("grid", ["1", "2, 2"])
def test_a_narrow_grid_may_run_a_loop_that_zeros_would_never_end(run, grid):
    text = f"""in uint ends[2]; out uint o[2, 2];
    kernel k[{grid}] {{
      uint digest = 0u;
      for (uint k = (1u << 30) + $ends[0]$; k != $ends[1]$; --k) digest = digest * 3u + k % 8u;
      $o[gid.x, gid.y] = digest$;
    }}"""
    assert run(text, {"ends": np.array([2, 1 << 30], np.uint32)})["o"][0, 0] == 7


def planes_text(loops, width, height, planes):
    return f"""in int a[{width}, {height}, {planes}]; out ivec2 b[{planes}];
    kernel k[{planes}] {{ int sum = 0, best = -1, place = -1; {loops} }}"""


PLANE_SUM = """for (int y = 0; y < $a_h$; ++y) for (int x = 0; x < $a_w$; ++x) sum += $a[x, y, gid.x]$;
$b[gid.x] = ivec2(sum, 0)$;"""
PLANE_SEARCH = """for (int y = 0; y < $a_h$; ++y) for (int x = 0; x < $a_w$; ++x) {
  int value = $a[x, y, gid.x]$;
  if (value > best) { best = value; place = y * $a_w$ + x; }
}
$b[gid.x] = ivec2(best, place)$;"""


@pytest.mark.parametrize(
    ("renderer", "size", "shaders"),
    [
        ("PoCL", (64, 64, 16), 1),  # too little work to pay for a dispatch
        ("llvmpipe", (64, 64, 16), 1),
        ("PoCL", (1024, 1024, 16), 2),
        ("PoCL", (100, 100, 3), 1),
        ("llvmpipe", (100, 100, 3), 2),  # parts fill its idle lanes
        ("PoCL", (300, 300, 64), 1),
        ("llvmpipe", (300, 300, 64), 2),  # past its budget of rounds
        ("llvmpipe", (150, 120, 64), 1),
    ],
)
def test_a_split_must_pay_or_be_needed(renderer, size, shaders):
    assert len(list(compiled(planes_text(PLANE_SUM, *size), renderer))) == shaders


@pytest.mark.parametrize(("size", "loop"), [((1001, 997), "x < 1001"), ((300_007, 3), "y < 3")])
def test_a_part_keeps_the_other_loops_of_its_nest(device, size, loop):
    parts, _ = compiled(planes_text(PLANE_SUM, *size, 8), device.profile)
    assert loop in parts.source
    assert " % " not in parts.source


@pytest.mark.parametrize("size", [(701, 499, 3), (150_001, 3, 3), (3, 70_001, 5), (333, 301, 16)])
def test_parts_of_a_nest_find_the_sum_and_the_first_greatest(device, rng, size):
    a = rng.integers(0, 5000, size[::-1], np.int32)
    rows = a.reshape(len(a), -1)
    for loops, expected in (
        (PLANE_SUM, (rows.sum(1), np.zeros(len(a)))),
        (PLANE_SEARCH, (rows.max(1), rows.argmax(1))),
    ):
        text = planes_text(loops, *size)
        assert len(list(compiled(text, device.profile))) == 2
        np.testing.assert_array_equal(device.run(gs.loads(text), {"a": a})["b"].T, expected)


def test_pocl_keeps_the_rows_that_it_unrolls_where_indices_take_work(gl, cl):
    body = "$b[gid.xy] = $a[clamp(gid.xy * 3 - 1, 0, 2047)]$$"
    assert group_of(body, gl.profile) == (256, 1, 1)
    assert group_of(body, cl.profile) == (32, 16, 1)


@pytest.mark.parametrize(
    ("work", "is_paired"),
    [
        ("v = v * v * (3.0 - 2.0 * v) / (1.0 + abs(v))", True),
        ("v += 1.0", False),
        ("if (v.x > 2.0) v = v * v * (3.0 - 2.0 * v) / (1.0 + abs(v))", False),
    ],
)
def test_pocl_overlaps_the_vector_arithmetic_of_two_cells(work, is_paired):
    text = f"""in vec4 a[640, 480]; out vec4 b[640, 480];
    kernel k[640, 480] {{ vec4 v = $a[gid.xy]$; {work}; $b[gid.xy] = v$; }}"""
    assert ("kernel k: tiled 1×2×1" in compiled(text, "PoCL").explanation) == is_paired


def test_a_core_keeps_the_loops_of_a_large_tile(device):
    program = gs.load(Path(__file__).parents[1] / "benchmarks/plain/conv_3x3.tmpl")
    sizes = {"W": 31, "H": 23, "S": 3, "D": 8}
    plan = gs.compile(program, device=device.profile, params=sizes, validate=False)
    assert any(line.startswith("kernel conv: tiled") for line in plan.explanation)
    assert "kx < 3" in plan.shaders[0].source


@pytest.mark.parametrize(("slices", "is_tiled"), [(1, False), (16, True)])
def test_pocl_masks_cells_only_where_a_guard_holds_much_work(slices, is_tiled):
    program = gs.load(Path(__file__).parents[1] / "examples/conv.tmpl")
    sizes = {"W": 112, "H": 112, "S": slices, "D": 1}
    plan = gs.compile(program, device="PoCL", params=sizes, validate=False)
    assert any(line.startswith("kernel conv: tiled") for line in plan.explanation) == is_tiled


@pytest.mark.parametrize(
    ("side", "load", "is_left"),
    [
        (256, "$a[gid.xy]$ + $a[gid.x, 0]$", True),  # it fits the cache
        (2048, "$a[gid.xy]$ + $a[gid.x, 0]$", False),
        (2048, "$a[3 * gid.x + 1, gid.y]$", True),
        (2048, "$a[ivec2(0.6 * vec2(gid.xy) + 0.3 * vec2(gid.yx))]$", True),
    ],
)
def test_pocl_keeps_the_code_that_no_schedule_beats(side, load, is_left):
    program = gs.loads(f"""in float a[3 * {side}, {side}]; out float b[{side}, {side}];
    kernel k[{side}, {side}] {{ $b[gid.xy] = {load}$; }}""")
    plain, optimised = (
        gs.compile(program, device="PoCL", target="opencl", optimize=level, validate=False)
        for level in (0, 1)
    )
    assert (plain.shaders[0].source == optimised.shaders[0].source) == is_left
