"""Bakes parameters' values and the grid's size into a kernel."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from shaderc_tool.analysis.effects import prune
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Values, evaluate, to_expr
from shaderc_tool.ir.intrinsics import WORKLOAD
from shaderc_tool.ir.walk import map_children, rewrite, substitute


def with_workload(kernel: n.Kernel) -> n.Kernel:
    return substitute(kernel, dict(zip(WORKLOAD, build.padded(kernel.grid), strict=True)))


def constants_for(inlined: Values) -> dict[n.Symbol, n.Symbol]:
    """For each inlined parameter, a `const` global of the same name."""
    return {
        param: replace(
            param,
            kind=n.Kind.GLOBAL,
            qualifiers=("const", *param.qualifiers),
            constant=to_expr(value, param.type),
        )
        for param, value in inlined.items()
    }


def specialise(kernel: n.Kernel, constants: Mapping[n.Symbol, n.Symbol]) -> n.Kernel:
    names = {param: build.expr(constant) for param, constant in constants.items()}
    kernel = substitute(with_workload(kernel), names)
    grid = tuple(formula(size, {}) for size in kernel.grid)
    declarations = tuple(n.Declare(symbol, symbol.constant) for symbol in constants.values())
    return prune(replace(kernel, grid=grid, globals=declarations + kernel.globals))


def formula(size: n.Expr, inlined: Values) -> n.Expr:
    """A size with every part computed that the inlined parameters decide."""
    if (value := evaluate(size, inlined, wrap=False)) is not None:
        return replace(to_expr(value, size.type), span=size.span)
    return map_children(size, lambda part: formula(part, inlined))


def tame_subscripts(kernel: n.Kernel) -> n.Kernel:
    """Replaces constant subscripts that are out of range, which GLSL would refuse to compile.

    Inlining and unrolling make them, in branches that never run, from code that was valid.
    """

    def tamed(subscript: n.Expr, count: int | None) -> n.Expr:
        value = evaluate(subscript)
        is_wild = isinstance(value, int) and not 0 <= value < (count or 2**31)
        return build.expr(0) if is_wild else subscript

    def change(node: n.Node) -> n.Node:
        if isinstance(node, n.Index):
            index = tamed(node.index, build.part_count(node.base.type))
            return node if index is node.index else replace(node, index=index)
        if isinstance(node, n.Access) and len(node.indices) == 1:
            return map_children(node, lambda index: tamed(index, None))
        return node

    return rewrite(kernel, change)
