"""Bakes parameters' values and the grid's size into a kernel.

param int N;  …  $workload_x$ * N   →   const int N = 64;  …  N * N
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from shaderc_tool.analysis.effects import own_effects, without_unreached
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Values, evaluate, to_expr
from shaderc_tool.ir.intrinsics import WORKLOAD
from shaderc_tool.ir.walk import map_children, rewrite
from shaderc_tool.passes.context import Context


def specialise(kernel: n.Kernel, context: Context) -> n.Kernel:
    return with_constants(kernel, context.constants)


def constants_for(baked: Values) -> dict[n.Symbol, n.Symbol]:
    """For each parameter, a `const` global of the same name."""
    return {
        param: replace(
            param,
            kind=n.Kind.GLOBAL,
            qualifiers=("const", *param.qualifiers),
            constant=to_expr(value, param.type),
        )
        for param, value in baked.items()
    }


def with_constants(kernel: n.Kernel, constants: Mapping[n.Symbol, n.Symbol]) -> n.Kernel:
    values = {param: build.expr(constant) for param, constant in constants.items()}

    def baked(node: n.Node) -> n.Node:
        return values.get(node.symbol, node) if isinstance(node, n.Name) else node

    grid = [rewrite(size, baked) for size in build.padded(kernel.grid)]
    values |= dict(zip(WORKLOAD, grid, strict=True))
    kernel = rewrite(kernel, baked, only_in=lambda s: not own_effects(s).reads.isdisjoint(values))
    if not constants:
        return kernel
    declarations = tuple(n.Declare(symbol, symbol.constant) for symbol in constants.values())
    sizes = tuple(formula(size, {}) for size in grid[: len(kernel.grid)])
    if device_grid := kernel.device_grid:
        sides = tuple(
            side._replace(
                value=formula(rewrite(side.value, baked), {}),
                bound=formula(rewrite(side.bound, baked), {}),
            )
            for side in device_grid.sides
        )
        kernel = replace(kernel, device_grid=device_grid._replace(sides=sides))
    return without_unreached(replace(kernel, grid=sizes, globals=declarations + kernel.globals))


def formula(size: n.Expr, baked: Values) -> n.Expr:
    """A size with every part computed that these parameters decide."""
    if (value := evaluate(size, baked, wrap=False)) is not None:
        return replace(to_expr(value, size.type), span=size.span)
    return map_children(size, lambda part: formula(part, baked))
