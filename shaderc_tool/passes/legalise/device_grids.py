"""Loads the sizes of a grid that objects decide, which until here passed for parameters.

if (gid.x >= grid_x) return;   →   int grid_x = $step_grid[3]$; if (gid.x >= grid_x) return;
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import base_of
from shaderc_tool.ir.walk import substitute, walk
from shaderc_tool.passes.context import Context


def load_device_grid(kernel: n.Kernel, context: Context) -> n.Kernel:
    if not kernel.device_grid:
        return kernel
    for side in reversed(kernel.device_grid.sides):
        value = side.value if _may_compute_again(side.value, kernel) else side.cell
        if side.symbol in own_effects(*kernel.functions).reads:
            variable = replace(side.symbol, kind=n.Kind.GLOBAL)
            kernel = replace(kernel, globals=(*kernel.globals, n.Declare(variable)))
            load: n.Statement = build.store(variable, value)
        else:
            variable = replace(side.symbol, kind=n.Kind.LOCAL)
            load = n.Declare(variable, value)
        names = {side.symbol: build.expr(variable)}
        kernel = substitute(kernel, names)
        grid = tuple(substitute(size, names) for size in kernel.grid)
        kernel = replace(kernel, grid=grid, body=(load, *kernel.body))
    return kernel


def _may_compute_again(size: n.Expr, kernel: n.Kernel) -> bool:
    """From objects that it reads anyway, which spares a binding: a phone may have only four."""
    effects = own_effects(kernel)
    for node in walk(size):
        if isinstance(node, n.Expr) and base_of(node.type) not in ("int", "uint", "bool"):
            return False  # two shaders may round differently
        if isinstance(node, n.Access) and node.object not in effects.reads - effects.writes:
            return False
    return True


def with_groups_counted(
    reader: n.Kernel, device_grid: n.DeviceGrid, groups: Sequence[n.Expr]
) -> n.Kernel:
    """The kernel that reads the grid, which now also stores what an indirect dispatch takes."""
    sizes = {side.symbol: side.cell for side in device_grid.sides}
    stores = (
        build.store(build.access(device_grid.object, axis), substitute(count, sizes))
        for axis, count in enumerate(groups)
    )
    return replace(reader, body=(*reader.body, *stores))
