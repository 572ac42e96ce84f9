"""Reads and writes four neighbouring cells of a scalar buffer at once.

    float a = $x[4 * i]$; float b = $x[4 * i + 1]$;
        →   vec4 q = $x[i]$; float a = q.x; float b = q.y;

It takes a tiled kernel, in which each load initialises a variable. An object is widened only if all
its accesses can be, since it is then declared as an array of vectors.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import prod
from typing import NamedTuple

from shaderc_tool.analysis.effects import effects_of
from shaderc_tool.analysis.indices import indices_in
from shaderc_tool.analysis.ownership import accesses_in
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.walk import rewrite_statements, statements
from shaderc_tool.passes.context import Context


class _Use(NamedTuple):
    """A statement that loads or stores one cell, whose place among its four is known."""

    statement: n.Declare | n.Assign
    cell: n.Access
    quad: object  # equal for the uses of the same four cells
    lane: int


def widen(kernel: n.Kernel, context: Context) -> n.Kernel:
    effects = effects_of(kernel)
    sizes = {
        object_: size
        for object_, formulas in context.sizes.items()
        if object_ not in context.textures
        and object_.element.components == 1
        and (object_ in effects.reads) != (object_ in effects.writes)
        and None not in (size := [evaluate(formula) for formula in formulas])
        and prod(size) % 4 == 0
    }
    if not sizes:
        return kernel
    groups = list(_groups(kernel, sizes))
    # A statement that stands in several places counts once, so its object is not widened.
    objects = {use.statement: use.cell.object for group in groups for use in group}
    covered = Counter(objects.values())
    quads = Counter(group[0].cell.object for group in groups)
    replacements: dict[n.Node, n.Body] = {}
    for object_, size in sizes.items():
        if len(accesses_in(kernel)[object_]) == covered[object_] >= 2 * quads[object_]:
            element, length = object_.element._replace(components=4), build.expr(prod(size) // 4)
            view = replace(object_, element=element, size=(length,), view_of=object_)
            for group in (group for group in groups if group[0].cell.object is object_):
                replacements |= _widened(group, view, size)
            context.notes.append(f"'{object_.name}' is accessed four cells at a time")
    return rewrite_statements(kernel, lambda node: replacements.get(node, node))


def _widened(group: list[_Use], view: n.Object, size: list[int]) -> dict[n.Node, n.Body]:
    first = group[0]
    quad = build.access(view, build.binary(">>", build.linear_index(first.cell, size), 2))
    quad = replace(quad, only_if=first.cell.only_if)
    if values := [use.statement.value for use in group if isinstance(use.statement, n.Assign)]:
        joined = build.store(quad, build.construct(quad.type, *values))
        return {use.statement: (joined,) if use is first else () for use in group}
    load = build.temporary(f"{view.name}_quad", quad)
    picks: dict[n.Node, n.Body] = {
        use.statement: (replace(use.statement, value=build.component(load.symbol, use.lane)),)
        for use in group
    }
    return picks | {first.statement: (load, *picks[first.statement])}


def _groups(kernel: n.Kernel, sizes: Mapping[n.Object, list[int]]) -> Iterator[list[_Use]]:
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


def _use(
    statement: n.Statement, kernel: n.Kernel, sizes: Mapping[n.Object, list[int]]
) -> _Use | None:
    match statement:
        case n.Declare(_, n.Access() as cell) | n.Assign(n.Access() as cell, _, ""):
            if cell.object not in sizes:
                return None
        case _:
            return None
    numbering = indices_in(kernel).numbering
    terms = dict(numbering.form(build.linear_index(cell, sizes[cell.object]))[0])
    offset = terms.pop((), 0)
    if any(factor % 4 for factor in terms.values()):
        return None
    guard = cell.only_if and numbering.form(cell.only_if)
    quad = cell.object, frozenset(terms.items()), offset // 4, guard
    return _Use(statement, cell, quad, lane=offset % 4)
