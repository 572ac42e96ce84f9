"""What the cost model chooses for llvmpipe and PoCL, whose cores run one group at a time."""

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
        ("clamp(gid.xy * 3 - 1, 0, 2047)", (256, 1, 1)),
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


@pytest.mark.parametrize(("rows", "shaders"), [(16, 2), (64, 1)])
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
