"""How each kernel is mapped onto the device."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from shaderc_tool.devices.profile import Profile
from shaderc_tool.devices.workgroups import ceil_div
from shaderc_tool.syntax.nodes import Triple

_GROUP_INVOCATIONS = 128
_COALESCED_WIDTH = 32


def group_for(grid: Sequence[int], profile: Profile) -> Triple:
    """The group that wastes few invocations on the grid's edges, and is wide along x."""
    x_most, y_most, z_most = profile.max_group_size
    total = min(_GROUP_INVOCATIONS, profile.limit("max_invocations"))
    powers = [1 << shift for shift in range(total.bit_length())]
    groups = [
        (x, y, z)
        for x in powers
        for y in powers
        for z in powers
        if x * y * z <= total and x <= x_most and y <= y_most and z <= z_most
    ]

    def cost(group: Triple) -> tuple[bool, float, int]:
        counts = [ceil_div(size, side) for size, side in zip(grid, group, strict=True)]
        limits = (profile.limit(f"max_group_count_{axis}") for axis in "xyz")
        too_many = prod(grid[1:]) > 1 and any(map(int.__gt__, counts, limits))
        narrowness = max(1.0, min(_COALESCED_WIDTH, grid[0]) / group[0])
        return too_many, prod(counts) * narrowness**0.25 * 1.01 ** (group[2] > 1), -group[0]

    return min(groups, key=cost)
