"""The work group of a kernel that has not been tuned.

Here, `contiguous` are the axes along which much of the kernel's memory lies side by side.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set
from itertools import product
from math import prod

from shaderc_tool.compiler.cost_model import machine_of, power_above, power_below
from shaderc_tool.compiler.layout import Layout
from shaderc_tool.devices.profile import Profile
from shaderc_tool.devices.workgroups import ceil_div
from shaderc_tool.ir.nodes import Triple
from shaderc_tool.passes.schedule import Tile

_COALESCED_WIDTH, _TEXTURE_WIDTH = 32, 8
_CROSSED_WIDTHS = 16, 8
_DEPTH_PENALTY, _TEXTURE_DEPTH_PENALTY = 1.01, 1.08
_SHORT_CPU_ROW, _LARGEST_CPU_GROUP = 32, 1024
_CPU_ROWS, _CPU_SQUARE_SIDE = (256, 128, 64, 32), 32
_UNROLLED_ROW = 32  # the longest that PoCL unrolls
_PREFETCHED_ROWS = 16  # the most that a core follows at once
_LITTLE_WASTE = 1.02
_CPU_GROUPS = 16  # a core runs whole groups, so there should be at least so many


def group_for(
    grid: Sequence[int],
    profile: Profile,
    tile: Tile,
    has_textures: bool,
    contiguous: Set[int],
    is_long: bool = False,
) -> Triple:
    """The group that wastes few invocations on the grid's edges, and whose accesses coalesce.

    Invocations that run long are spread over all the cores, even if their groups are then small.
    """
    machine = machine_of(profile)
    total = machine.group if tile.axes else machine.untiled_group
    if machine.is_cpu:
        total = min(total, _share_of_a_core(grid))
    elif is_long:
        total = min(total, max(power_below(prod(grid) / machine.cores), _COALESCED_WIDTH))
    if has_textures:
        # A buffer's neighbours lie along a row, and a texture's in a square of one layer.
        return _best_group(grid, profile, total, {0: _TEXTURE_WIDTH}, _TEXTURE_DEPTH_PENALTY)
    widths = {min(contiguous, default=0): _COALESCED_WIDTH}
    if len(contiguous) > 1:
        # Neither gets whole lines, but the cache joins the parts that the group touches.
        widths = dict(zip(sorted(contiguous), _CROSSED_WIDTHS, strict=False))
    return _best_group(grid, profile, total, widths, _DEPTH_PENALTY)


def brief_cpu_group(grid: Sequence[int], profile: Profile, layout: Layout) -> Triple:
    """For invocations that do so little that starting a group counts, and so it is large.

    It is a long row, which the core prefetches, or else a square that uses all of each cache line.
    """
    total = min(_share_of_a_core(grid), _LARGEST_CPU_GROUP)
    machine, contiguous, width = machine_of(profile), layout.cached_axes, None
    if machine.lanes > 1:
        contiguous = {0, *contiguous}
    is_crossed = len(contiguous) > 1
    if machine.unrolls_rows and 0 in contiguous and (is_crossed or layout.is_irregular_along_x):
        width = min(_UNROLLED_ROW, power_above(grid[0]))
    if is_crossed:
        widths = dict.fromkeys(sorted(contiguous)[:2], _CPU_SQUARE_SIDE)
    elif width:
        widths, total = {0: width}, min(total, width * _PREFETCHED_ROWS)
    else:
        axis = min(contiguous, default=0)
        row = _longest_row(grid[0]) if axis == 0 else max(_CPU_ROWS)
        widths = {axis: row}
        if row == max(_CPU_ROWS):
            total = min(total, row)  # a second row would only interrupt the first
    return _best_group(grid, profile, total, widths, _DEPTH_PENALTY, width)


def _longest_row(size: int) -> int:
    """That reaches little further past the grid's edge than the shortest does."""
    padded = {row: ceil_div(size, row) * row for row in _CPU_ROWS}
    return max(row for row in _CPU_ROWS if padded[row] <= _LITTLE_WASTE * min(padded.values()))


def _share_of_a_core(grid: Sequence[int]) -> int:
    """The most invocations that one should take at a time. A short row is never divided."""
    return max(power_below(prod(grid) / _CPU_GROUPS), min(power_above(grid[0]), _SHORT_CPU_ROW))


def _best_group(
    grid: Sequence[int],
    profile: Profile,
    total: int,
    widths: Mapping[int, int],
    depth_penalty: float,
    exact_width: int | None = None,
) -> Triple:
    """Of at most `total` invocations, and near these widths along their axes."""
    # llvmpipe runs a narrower group's spare lanes too, on zeros, where a loop may never end.
    least_width = machine_of(profile).lanes
    total = min(max(total, least_width), profile.limit("max_invocations"))
    powers = [1 << shift for shift in range(total.bit_length())]
    xs, ys, zs = ([side for side in powers if side <= most] for most in profile.max_group_size)
    if exact_width in xs:
        xs = [exact_width]
    count_limits = [profile.limit(f"max_group_count_{axis}") for axis in "xyz"]

    def cost(group: Triple) -> tuple[bool, bool, float, int, int]:
        counts = list(map(ceil_div, grid, group))
        too_many = prod(grid[1:]) > 1 and any(map(int.__gt__, counts, count_limits))
        narrowness = prod(max(1.0, min(w, grid[axis]) / group[axis]) for axis, w in widths.items())
        waste = prod(counts) * narrowness**0.25 * depth_penalty ** (group[2] > 1)
        distance = sum(abs(group[axis] - w) for axis, w in widths.items())
        return too_many, group[0] < least_width, waste, distance, prod(group)

    return min(((x, y, z) for x, y, z in product(xs, ys, zs) if x * y * z <= total), key=cost)
