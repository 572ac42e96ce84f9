"""Gives a grid the axes that its kernel takes apart by division.

    kernel k[M * N] { row = gid.x / N; col = gid.x % N; … }
        →   kernel k[N, M] { row = gid.y; col = gid.x; … }

Only then can a schedule see which cells share a row. It is done for kernels with loops.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import effects_of, own_effects
from shaderc_tool.analysis.indices import Indices, indices_in
from shaderc_tool.analysis.numbering import Polynomial
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.ir.types import INT
from shaderc_tool.ir.walk import map_children, substitute, symbols, walk
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.normalise.specialise import formula
from shaderc_tool.passes.schedule.groups import at_cell

_LEAST_SIDE = 8  # a shorter axis would leave part of each group idle
_MOST_SIDE = 65_535  # of y and z, whose groups cannot continue along another axis


def unflatten_grid(kernel: n.Kernel, context: Context) -> n.Kernel:
    effects = effects_of(kernel)
    if kernel.workgroup or not effects.loops or effects.names.isdisjoint("/%"):
        return kernel
    current, fitting = _with_versions(kernel), kernel
    while len(current.grid) < 3 and (divided := _with_last_axis_divided(current)):
        current, sides = divided, [evaluate(side, context.values) or 0 for side in divided.grid]
        if min(sides[:-1]) >= _LEAST_SIDE and max(sides[1:]) <= _MOST_SIDE:
            fitting = current
    if fitting is not kernel:
        context.notes.append(f"its grid is taken as one of {len(fitting.grid)} axes")
    return fitting


def _with_versions(kernel: n.Kernel) -> n.Kernel:
    """`t /= n;   →   int t2 = t / n;` where all changes to `t` stand in the body itself."""
    steps = [
        node
        for node in kernel.body
        if isinstance(node, n.Assign) and isinstance(node.target, n.Name)
    ]
    others = own_effects(*(node for node in kernel.body if node not in steps)).writes
    latest: dict[n.Symbol, n.Expr] = {}
    body = []
    for node in kernel.body:
        match node:
            case n.Assign(n.Name(old)) if (
                old.type == INT and old.kind is n.Kind.LOCAL and old not in others
            ):
                value = substitute(build.new_value(node), latest)
                node = n.Declare(replace(old), value, span=node.span)
                latest[old] = build.expr(node.symbol)
            case _ if latest:
                node = substitute(node, latest)
        body.append(node)
    return replace(kernel, body=tuple(body)) if latest else kernel


def _quotient(indices: Indices, whole: Polynomial, part: Polynomial) -> n.Expr | None:
    """If both are products of sizes, and the division is exact."""
    match list(whole), list(part):
        case [(atoms, factor)], [(part_atoms, part_factor)] if factor > 0 < part_factor:
            left = Counter(atoms)
            left.subtract(part_atoms)
            product = indices.expression(whole)
            is_of_sizes = product and indices.kernel.sizes.issuperset(symbols(product))
            if is_of_sizes and factor % part_factor == 0 and min(left.values(), default=0) >= 0:
                return indices.expression(
                    frozenset([(tuple(left.elements()), factor // part_factor)])
                )
    return None


def _with_last_axis_divided(kernel: n.Kernel) -> n.Kernel | None:
    indices, axis = indices_in(kernel), len(kernel.grid) - 1
    form = indices.numbering.form
    position, (size,) = form(build.component(GID, axis)), form(kernel.grid[axis])
    divisors = {
        node: form(node.right)[0]
        for node in walk(kernel)
        if isinstance(node, n.Binary) and node.op in "/%" and node.left.type == node.type == INT
        if form(node.left) == position and node.precision == "highp"
    }
    least = next(
        (
            divisor
            for divisor in divisors.values()
            if all(_quotient(indices, each, divisor) for each in (size, *divisors.values()))
        ),
        None,
    )
    if not least or axis not in indices.grid_axes:
        return None
    side, rest = indices.expression(least), _quotient(indices, size, least)
    assert side and rest
    low, high = build.component(GID, axis), build.component(GID, axis + 1)
    cell = [build.component(GID, each) for each in range(axis)]
    cell += [build.binary("+", low, build.binary("*", side, high)), build.expr(0), build.expr(0)]

    def change(node: Any) -> Any:
        if node in divisors and (times := _quotient(indices, divisors[node], least)):
            if evaluate(times) == 1:
                return high if node.op == "/" else low
            upper = build.binary(node.op, high, times)
            return (
                upper if node.op == "/" else build.binary("+", low, build.binary("*", side, upper))
            )
        mentions_gid = isinstance(node, n.Name) or (
            isinstance(node, n.Field) and isinstance(node.base, n.Name)
        )
        return at_cell(node, cell[:3]) if mentions_gid else map_children(node, change)

    grid = (*kernel.grid[:axis], formula(side, {}), formula(rest, {}))
    return replace(map_children(kernel, change), grid=grid)
