"""A flat grid that is given axes still runs at any size, whatever the limits on groups."""

import numpy as np
import pytest

import shaderc_tool as gs
from shaderc_tool.compiler.compilation import Compilation
from shaderc_tool.devices.limits import Limit
from shaderc_tool.runtime.prepared import Prepared
from shaderc_tool.tuning.sizes import resized

HEAD = "param int A = 64; param int B = 64; param int C = 64; in int a[8]; inout int o[A, B, C];"
LOOP = "int s = 0; for (int i = 0; i < 8; ++i) s += $a[(x + i) & 7]$ * $a[(y - i) & 7]$;"
TWO_AXES = f"""kernel k[A * B * C] {{ int x = gid.x % A, y = gid.x / A;
  {LOOP} $o[gid.x]$ += s + 1000 * y; }}"""
THREE_AXES = f"""kernel k[A * B * C] {{ int x = gid.x % A, y = gid.x / A % B, z = gid.x / A / B;
  {LOOP} $o[gid.x]$ += s + 1000 * z; }}"""
SINGLE = gs.KernelSchedule(gs.Tile(), (1, 1, 1))
TILED = gs.KernelSchedule(gs.Tile((2, 2, 1)), (2, 2, 1))
STAGED = gs.KernelSchedule(gs.Tile((2, 1, 1)), (2, 2, 1), 1, gs.Sharing.BLOCKS, 4)
TABLE = np.arange(8) ** 2


def assert_right(device, plan, kernel, sizes):
    width, height, _ = sizes
    position = np.arange(np.prod(sizes))
    x, y = position % width, position // width
    y, last = (y, y) if kernel is TWO_AXES else (y % height, y // height)
    expected = sum(TABLE[(x + i) & 7] * TABLE[(y - i) & 7] for i in range(8)) + 1000 * last
    with Prepared(device.stream, resized(plan, dict(zip("ABC", sizes, strict=True)))) as prepared:
        actual = prepared.run({"a": TABLE, "o": np.zeros(sizes[::-1], int)})["o"]
    np.testing.assert_array_equal(actual.ravel(), expected)


def planned(device, profile, kernel, schedule):
    compilation = Compilation(gs.loads(HEAD + kernel), device.options(), profile, {})
    plan = compilation.plan(gs.Schedule(kernels={"k": schedule}))
    assert f"taken as one of {2 if kernel is TWO_AXES else 3} axes" in str(plan.explanation)
    return plan


@pytest.mark.parametrize("kernel", [TWO_AXES, THREE_AXES])
def test_any_axis_may_pass_65535_groups(device, kernel):
    plan = planned(device, device.profile, kernel, SINGLE)
    for sizes in (70_001, 1, 2), (2, 70_001, 1), (1, 2, 70_001), (3, 5, 7):
        assert_right(device, plan, kernel, sizes)


@pytest.mark.parametrize("kernel", [TWO_AXES, THREE_AXES])
@pytest.mark.parametrize("schedule", [TILED, STAGED])
def test_tiles_and_blocks_wrap_too(device, kernel, schedule):
    """On a device that is said to take few groups along x and z."""
    few = {f"max_group_count_{axis}": Limit(7, "this test") for axis in "xz"}
    profile = device.profile._replace(limits={**device.profile.limits, **few})
    plan = planned(device, profile, kernel, schedule)
    assert ("staged" in str(plan.explanation)) == (schedule is STAGED)
    for sizes in (37, 3, 2), (1, 1, 1), (5, 9, 23):
        assert_right(device, plan, kernel, sizes)


def test_equal_calls_with_different_results_do_not_cancel(run):
    text = """in int a[8]; out int o[64];
    int count = 0;
    int now() { return count; }
    kernel k[64] {
      int before = now();
      for (int i = 0; i < 8; ++i) count += $a[i]$ * (gid.x / 8);
      $o[gid.x] = gid.x + now() - before$;
    }"""
    cells = np.arange(64)
    np.testing.assert_array_equal(run(text, {"a": np.ones(8, int)})["o"], cells + cells // 8 * 8)
