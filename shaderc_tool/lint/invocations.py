"""The invocations that are worth tracing: those at which an index is likely to be off."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from math import prod
from typing import NamedTuple

from shaderc_tool.devices.workgroups import ceil_div
from shaderc_tool.ir import build, intrinsics
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Value, Values, evaluate

_ORIGIN = (0, 0, 0)
_MOST_LANDMARKS = 3


class Invocation(NamedTuple):
    gid: n.Triple
    values: Values  # of the parameters and the built-in variables
    subgroup: dict[str, Value]  # by name, since each mention of these is a symbol of its own


class Dispatch:
    """A plain shader's grid is the host's choice, so only its first group is sure to run."""

    def __init__(
        self, kernel: n.Kernel, values: Values, *, is_plain: bool, subgroup_size: int | None = None
    ) -> None:
        self.kernel = kernel
        self.subgroup_size = subgroup_size
        self.group = kernel.workgroup or (1, 1, 1)
        grid = [None if is_plain else evaluate(side, values) for side in build.padded(kernel.grid)]
        self.grid = [
            own if side is None else side for side, own in zip(grid, self.group, strict=True)
        ]
        counts = tuple(map(ceil_div, self.grid, self.group))
        self.values = {
            **values,
            **dict(zip(intrinsics.WORKLOAD, grid, strict=True)),
            intrinsics.GROUP_SIZE: kernel.workgroup,
            intrinsics.GROUP_COUNT: None if None in grid else counts,
        }
        # How many invocations run along each axis.
        self.extent = self.grid
        if kernel.whole_groups:
            self.extent = [count * own for count, own in zip(counts, self.group, strict=True)]

    def invocation(self, gid: n.Triple) -> Invocation:
        width, height, _ = self.group
        x, y, z = local = tuple(at % own for at, own in zip(gid, self.group, strict=True))
        index = x + width * (y + height * z)
        values = {
            **self.values,
            intrinsics.GID: gid,
            intrinsics.GLOBAL_ID: gid,
            intrinsics.LOCAL_ID: local,
            intrinsics.LOCAL_INDEX: index,
            intrinsics.GROUP_ID: tuple(at // own for at, own in zip(gid, self.group, strict=True)),
        }
        subgroup: dict[str, Value] = {}
        if size := self.subgroup_size:
            subgroup = {
                "gl_SubgroupSize": size,
                "gl_NumSubgroups": ceil_div(prod(self.group), size),
                "gl_SubgroupID": index // size,
                "gl_SubgroupInvocationID": index % size,
                "subgroupElect": index % size == 0,
            }
        return Invocation(gid, values, subgroup)

    def runs(self, gid: n.Triple) -> bool:
        return all(0 <= at < end for at, end in zip(gid, self.extent, strict=True))

    def in_first_group(self, index: int) -> n.Triple:
        width, height, _ = self.group
        return index % width, index // width % height, index // (width * height)

    def samples(self, landmarks: Collection[int]) -> Iterator[Invocation]:
        """The ends of the grid and of a group, and the ids that a guard may let in by mistake."""
        total = prod(self.group)
        x, y, z = (end - 1 for end in self.extent)
        indices = [total - 1, *[mark for mark in landmarks if mark < total][:_MOST_LANDMARKS]]
        if self.subgroup_size:
            indices.append((total - 1) // self.subgroup_size * self.subgroup_size)
        wanted = [_ORIGIN, *map(self.in_first_group, indices), (x, y, z)]
        for axis, side in enumerate(self.grid):
            marks = [mark for mark in landmarks if mark < side][-_MOST_LANDMARKS:]
            for at in (side - 1, side, *marks):
                wanted.append(
                    (at if axis == 0 else 0, at if axis == 1 else 0, at if axis == 2 else 0)
                )
        return map(self.invocation, filter(self.runs, dict.fromkeys(wanted)))
