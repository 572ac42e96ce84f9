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
from shaderc_tool.passes.schedule.groups import at_cell, is_gid

_LEAST_SIDE = 8  # a shorter axis would leave part of each group idle


def unflatten_grid(kernel: n.Kernel, context: Context) -> n.Kernel:
    effects = effects_of(kernel)
    if kernel.workgroup or not effects.loops or effects.names.isdisjoint("/%"):
        return kernel
    current, fitting = _with_versions(kernel), kernel
    while len(current.grid) < 3 and (divided := _with_last_axis_divided(current)):
        current, sides = divided, [evaluate(side, context.values) or 0 for side in divided.grid]
        if min(sides[:-1]) >= _LEAST_SIDE:
            fitting = current
    if fitting is not kernel:
        context.notes.append(f"its grid is taken as one of {len(fitting.grid)} axes")
    return fitting


def _with_versions(kernel: n.Kernel) -> n.Kernel:
    """`t /= n;   →   int t2 = t / n;` where all changes to `t` stand in the body itself."""
    branches = (node for node in kernel.body if not isinstance(node, n.Assign))
    set_elsewhere = own_effects(*branches).writes
    latest: dict[n.Symbol, n.Expr] = {}
    body = []
    for node in kernel.body:
        match node:
            case n.Assign(n.Name(old)) if _is_local_int(old) and old not in set_elsewhere:
                value = substitute(build.new_value(node), latest)
                node = n.Declare(replace(old), value, span=node.span)
                latest[old] = build.expr(node.symbol)
            case _ if latest:
                node = substitute(node, latest)
        body.append(node)
    return replace(kernel, body=tuple(body)) if latest else kernel


def _is_local_int(variable: n.Symbol) -> bool:
    return variable.type == INT and variable.kind is n.Kind.LOCAL


def _quotient(indices: Indices, whole: Polynomial, part: Polynomial) -> n.Expr | None:
    """`whole / part`, if both are products of sizes, and the division is exact."""
    match list(whole), list(part):
        case [(atoms, factor)], [(part_atoms, part_factor)] if factor > 0 < part_factor:
            left = Counter(atoms)
            left.subtract(part_atoms)
            product = indices.expression(whole)
            is_of_sizes = product and indices.kernel.sizes.issuperset(symbols(product))
            if is_of_sizes and factor % part_factor == 0 and min(left.values(), default=0) >= 0:
                term = tuple(left.elements()), factor // part_factor
                return indices.expression(frozenset([term]))
    return None


def _with_last_axis_divided(kernel: n.Kernel) -> n.Kernel | None:
    indices, axis = indices_in(kernel), len(kernel.grid) - 1
    form = indices.numbering.form
    position, (size,) = form(build.component(GID, axis)), form(kernel.grid[axis])
    divisors = {
        node: form(node.right)[0]
        for node in walk(kernel)
        if isinstance(node, n.Binary)
        and node.op in ("/", "%")
        and node.left.type == node.type == INT
        if form(node.left) == position and node.precision == "highp"
    }
    multiples = size, *divisors.values()
    common = (d for d in divisors.values() if all(_quotient(indices, m, d) for m in multiples))
    least = next(common, None)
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
            if node.op == "/":
                return upper
            return build.binary("+", low, build.binary("*", side, upper))
        return at_cell(node, cell[:3]) if is_gid(node) else map_children(node, change)

    grid = (*kernel.grid[:axis], formula(side, {}), formula(rest, {}))
    return replace(map_children(kernel, change), grid=grid, was_flat=True)
