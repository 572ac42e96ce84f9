"""Changes the order of a grid's axes, or of a nest's loops, so that lanes follow the memory.

kernel k[B, W] { … $a[gid.y, i, gid.x]$ … }   →   kernel k[W, B] { … $a[gid.x, i, gid.y]$ … }
for (x < W) for (y < H) s += $a[x, y]$;         →   for (y < H) for (x < W) s += $a[x, y]$;
"""

from __future__ import annotations

from dataclasses import replace

from shaderc_tool.analysis.nests import carried_by, nest_of
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.passes.schedule import groups


def with_axis_first(kernel: n.Kernel, axis: int) -> n.Kernel:
    """For a flattened kernel."""
    order = [axis, *(other for other in range(3) if other != axis)]
    cell = [build.component(GID, order.index(old)) for old in range(3)]
    grid = tuple(kernel.grid[old] for old in order[: len(kernel.grid)])
    return replace(groups.at_cell(kernel, cell), grid=grid, was_flat=True)


def with_loop_innermost(kernel: n.Kernel, loop: n.For, level: int) -> n.Kernel:
    """For a shareable loop, and that level of its nest. A search keeps its order, for its ties."""
    loops, body = nest_of(loop)
    if carried_by(loop).searches:
        return kernel
    for each in (loops[level], *reversed(loops[:level] + loops[level + 1 :])):
        body = (replace(each, body=body),)
    return replace(kernel, body=groups.with_replaced(kernel.body, loop, body))
