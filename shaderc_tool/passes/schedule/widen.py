"""Reads and writes four neighbouring cells of a scalar buffer at once.

    float a = $x[4 * i]$; float b = $x[4 * i + 1]$;
        →   vec4 q = $x[i]$; float a = q.x; float b = q.y;

It takes a tiled kernel, in which each load initialises a variable. The object is then declared as
an array of vectors, so all of its accesses must join, but for loads at a window's edges.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from shaderc_tool.analysis.effects import effects_of
from shaderc_tool.analysis.indices import indices_in
from shaderc_tool.analysis.numbering import base_and_offset
from shaderc_tool.analysis.ownership import accesses_in
from shaderc_tool.analysis.quads import QUAD, place_in_quad
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.walk import rewrite_statements, statements
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.schedule.groups import divides
from shaderc_tool.passes.schedule.views import Views

Sizes = Mapping[n.Object, tuple[n.Expr, ...]]


class _Use(NamedTuple):
    """A statement that loads or stores one cell, whose place among its four is known."""

    statement: n.Declare | n.Assign
    cell: n.Access
    quad: object  # equal for the uses of the same four cells
    lane: int


def widen(kernel: n.Kernel, context: Context) -> n.Kernel:
    views = Views(kernel, context)
    sizes = {
        object_: size
        for object_, size in context.sizes.items()
        if views.suits(object_) and divides(QUAD, build.chain("*", size))
    }
    if not sizes:
        return kernel
    groups = list(_groups(kernel, sizes))
    hot = _hot_part(kernel)
    in_hot, all_written = set(statements(*hot.body)), effects_of(kernel).writes
    replacements: dict[n.Node, n.Body] = {}
    for object_ in sizes:
        own = [group for group in groups if group[0].cell.object is object_]
        is_written = object_ in all_written
        counted = [group for group in own if is_written or group[0].statement in in_hot]
        # A statement that stands in several places counts once, so its object is not widened.
        covered = {use.statement for group in counted for use in group}
        accesses = accesses_in(kernel if is_written else hot).get(object_, ())
        if counted and len(accesses) == len(covered) >= 2 * len(counted):
            for group in own:
                replacements |= _widened(group, views)
    widened = rewrite_statements(kernel, lambda node: replacements.get(node, node))
    return views.applied_to(widened)


def _hot_part(kernel: n.Kernel) -> n.Kernel:
    """Without the copy of a window that is for the edges."""
    match kernel.body:
        case [n.If(_, interior, [_, *_])]:
            return replace(kernel, body=interior)
    return kernel


def _widened(group: list[_Use], views: Views) -> dict[n.Node, n.Body]:
    first = group[0]
    quad = views.quad_of(first.cell)
    if values := [use.statement.value for use in group if isinstance(use.statement, n.Assign)]:
        joined = build.store(quad, build.construct(quad.type, *values))
        return {use.statement: (joined,) if use is first else () for use in group}
    load = build.temporary(f"{quad.object.name}_quad", quad)
    picks: dict[n.Node, n.Body] = {
        use.statement: (replace(use.statement, value=build.component(load.symbol, use.lane)),)
        for use in group
    }
    return picks | {first.statement: (load, *picks[first.statement])}


def _groups(kernel: n.Kernel, sizes: Sizes) -> Iterator[list[_Use]]:
    """The uses within one block that can become one access."""
    for owner in statements(kernel):
        for body in (getattr(owner, name) for name in owner.parts):
            if not isinstance(body, tuple) or isinstance(owner, n.Switch):
                continue
            loads: dict[object, list[_Use]] = {}
            stores: list[_Use] = []
            for use in (_use(statement, kernel, sizes) for statement in body):
                if use and isinstance(use.statement, n.Declare):
                    loads.setdefault(use.quad, []).append(use)
                # Four stores join only if they follow each other directly, in order.
                stores = [*stores[-3:], use] if use and isinstance(use.statement, n.Assign) else []
                if use and [(s.quad, s.lane) for s in stores] == [(use.quad, i) for i in range(4)]:
                    yield stores
            yield from loads.values()


def _use(statement: n.Statement, kernel: n.Kernel, sizes: Sizes) -> _Use | None:
    match statement:
        case n.Declare(_, n.Access() as cell) | n.Assign(n.Access() as cell, _, ""):
            if cell.object not in sizes:
                return None
        case _:
            return None
    numbering = indices_in(kernel).numbering
    (position,) = numbering.form(build.linear_index(cell, sizes[cell.object]))
    if (lane := place_in_quad(position)) is None:
        return None
    base, offset = base_and_offset(position)
    guard = cell.only_if and numbering.form(cell.only_if)
    quad = cell.object, base, offset // QUAD, guard
    return _Use(statement, cell, quad, lane)
