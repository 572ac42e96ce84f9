"""Reads and writes four neighbouring cells of a scalar buffer at once.

It takes a tiled kernel, in which each load initialises a variable. An object is widened only if all
its accesses can be, since it is then declared as an array of vectors.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from math import prod
from typing import NamedTuple

from shaderc_tool.analysis.effects import Analysis, place_of, targets
from shaderc_tool.analysis.numbering import Numbering
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import INT
from shaderc_tool.ir.walk import rewrite_statements, symbols, walk
from shaderc_tool.passes.legalise.fields import linear_index

Sizes = Mapping[n.Object, tuple[int, ...]]


class _Use(NamedTuple):
    """A statement that loads or stores one cell, whose place among its four is known."""

    statement: n.Statement
    object: n.Object
    address: n.Expr
    lane: int
    guard: n.Expr | None
    stored: n.Expr | None


def widen(kernel: n.Kernel, sizes: Sizes) -> tuple[n.Kernel, list[n.Object]]:
    """`sizes` has the buffers whose sizes are constant. Also gives those that were widened."""
    effects = Analysis(kernel.functions).of(*kernel.body)
    sizes = {
        object_: size
        for object_, size in sizes.items()
        if object_.element.components == 1
        and prod(size) % 4 == 0
        and (object_ in effects.reads) != (object_ in effects.writes)
    }
    groups = _Finder(kernel, sizes).groups if sizes else []
    accesses = Counter(node.object for node in walk(kernel) if isinstance(node, n.Access))
    covered = Counter(use.object for group in groups for use in group)
    quads = Counter(group[0].object for group in groups)
    views = {
        o: replace(
            o,
            element=o.element._replace(components=4),
            size=(build.expr(prod(size) // 4),),
            view_of=o,
        )
        for o, size in sizes.items()
        if accesses[o] == covered[o] >= 2 * quads[o] > 0
    }
    replacements: dict[n.Node, n.Body] = {}
    for group in groups:
        if view := views.get(group[0].object):
            replacements |= _widened(group, view)

    return rewrite_statements(kernel, lambda node: replacements.get(node, node)), list(views)


def _widened(group: list[_Use], view: n.Object) -> dict[n.Node, n.Body]:
    first = group[0]
    quad = n.Access(
        view, (build.binary(">>", first.address, 2),), first.guard, type=view.element.type
    )
    if values := [use.stored for use in group if use.stored]:
        joined = build.store(quad, build.construct(quad.type, *values))
        return {use.statement: (joined,) if use is first else () for use in group}
    load = n.Declare(build.local(f"{view.name}_quad", quad.type), quad)
    picks: dict[n.Node, n.Body] = {
        use.statement: (replace(use.statement, value=build.component(load.symbol, use.lane)),)
        for use in group
        if isinstance(use.statement, n.Declare)
    }
    return picks | {first.statement: (load, *picks[first.statement])}


class _Finder:
    def __init__(self, kernel: n.Kernel, sizes: Sizes) -> None:
        self.sizes = sizes
        self.analysis = Analysis(kernel.functions)
        # A counter that only its loop's step changes is constant within a round.
        steps = {node.step for node in walk(*kernel.body) if isinstance(node, n.Loop)}
        changing: Collection[object] = {
            place_of(target)
            for node in walk(*kernel.body)
            if node not in steps
            for target, _ in targets(node)
        }
        self.numbering = Numbering(changing)
        self.groups: list[list[_Use]] = []
        self._scan(kernel.body)

    def _scan(self, body: n.Body) -> None:
        loads: dict[object, list[_Use]] = {}
        stores: list[tuple[object, _Use]] = []
        for statement in body:
            key, use = self._use(statement) or (None, None)
            if use and isinstance(statement, n.Declare):
                loads.setdefault(key, []).append(use)
            # Four stores join only if they follow each other directly, in order.
            stores = [*stores[-3:], (key, use)] if use and isinstance(statement, n.Evaluate) else []
            if [(k, u.lane) for k, u in stores] == [(key, lane) for lane in range(4)]:
                self.groups.append([u for _, u in stores])
            match statement:
                case n.Declare(symbol, n.Expr() as value) if self.analysis.of(value).is_pure:
                    self.numbering.define(symbol, value)
                case n.If(_, then, otherwise):
                    self._scan(then)
                    self._scan(otherwise)
                case n.Block(inner):
                    self._scan(inner)
                case n.Loop(_, _, step, inner):
                    # What the step changes has other values in the loop than before and after.
                    counters = symbols(step) if step else ()
                    self.numbering.forget(*counters)
                    self._scan(inner)
                    self.numbering.forget(*counters)
        self.groups += loads.values()

    def _use(self, statement: n.Statement) -> tuple[object, _Use] | None:
        stored: n.Expr | None = None
        match statement:
            case n.Declare(_, n.Access() as access):
                pass
            case n.Evaluate(n.Assign("", n.Access() as access, stored)) if (
                stored.type == access.type
            ):
                pass
            case _:
                return None
        guard = access.only_if
        operands = filter(None, [*access.indices, guard, stored])
        if access.object not in self.sizes or not self.analysis.of(*operands).is_pure:
            return None
        address = linear_index(access, tuple(map(build.expr, self.sizes[access.object])))
        terms = dict(self.numbering.form(address)[0])
        offset = terms.pop((), 0)
        if address.type != INT or any(factor % 4 for factor in terms.values()):
            return None
        key = (
            access.object,
            frozenset(terms.items()),
            offset // 4,
            guard and self.numbering.form(guard),
        )
        return key, _Use(statement, access.object, address, offset % 4, guard, stored)
