"""Parts a loop whose rounds must run in order from the loads and stores that need not.

    for (i < N) { s = s * g + $a[i]$; $o[i] = s$; }
    →   loads: a = $a[i]$      in order: s = s * g + a; o = s;      stores: $o[i] = o$

An access can leave if its cell, and whether it is made, follow from the round alone.
"""

from __future__ import annotations

from collections.abc import Mapping, Set
from dataclasses import replace
from typing import Any, NamedTuple

from shaderc_tool.analysis import once
from shaderc_tool.analysis.bounds import Bounds
from shaderc_tool.analysis.effects import effects_of, own_effects
from shaderc_tool.analysis.nests import (
    Nest,
    is_long,
    is_storable,
    nest_of,
    outermost_loops,
)
from shaderc_tool.analysis.variance import variables_set_by
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.places import Place
from shaderc_tool.ir.types import INT
from shaderc_tool.ir.walk import (
    is_same,
    map_body,
    map_children,
    substitute,
)
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.schedule import groups
from shaderc_tool.passes.schedule.shareable import (
    has_own_cells,
    team_loops,
    unshareable_in,
)

_MOST_NODES = 200  # in the formula for a cell
_LEAST_INNER_ROUNDS = 16  # a shorter inner loop stays in its round

Sizes = Mapping[n.Object, tuple[n.Expr, ...]]
Guards = tuple[n.Expr | None, ...]  # None for a test that no formula gives


class Transfer(NamedTuple):
    """A load or a store. Its indices and guards are formulas in the counters."""

    variable: n.Symbol  # stands for its value in the round
    cell: n.Access
    guards: tuple[n.Expr, ...]


def recurrences_in(kernel: n.Kernel, sizes: Sizes) -> dict[n.For, Recurrence]:
    """The long loops whose rounds must run in order."""
    return {
        loop: _recurrence(kernel, loop, sizes)
        for loop in team_loops(kernel)
        if unshareable_in(loop, kernel)
    }


def kept_objects(recurrences: Mapping[n.For, Recurrence]) -> set[tuple[n.For, n.Object]]:
    return {(loop, object_) for loop, each in recurrences.items() for object_ in each.kept}


def _recurrence(kernel: n.Kernel, loop: n.For, sizes: Sizes) -> Recurrence:
    """All accesses of an object that the loop writes leave it, or none do."""
    written = (place for place in own_effects(loop).writes if isinstance(place, n.Object))
    movable = {object_ for object_ in written if has_own_cells(kernel, [loop], object_)}
    while stuck := movable & (found := Recurrence(kernel, loop, movable, sizes)).kept:
        movable = movable - stuck
    return found


@once
def with_exits_as_guards(kernel: n.Kernel) -> n.Kernel:
    """Counts the loops that had a `break`, in a flattened kernel.

    for (i = 0; looping && i < N; ++i) f(i);   →   for (i < N) if (looping) f(i);
    """
    body = kernel.body
    for loop in outermost_loops(kernel.body):
        match loop:
            case n.Loop(
                [n.Declare(counter, n.Expr() as start), n.Declare(flag) as declaration],
                n.Binary("&&", n.Name() as looping, n.Binary("<", n.Name() as tested, end)),
                inner,
                [n.Assign(n.Name() as stepped, step, "+")],
            ) if counter.type == INT and tested.symbol is stepped.symbol is counter:
                head = own_effects(end, step).reads
                is_steady = own_effects(*inner).writes.isdisjoint({counter, *head})
                if looping.symbol is flag and is_steady and counter not in head:
                    counted = n.For(counter, start, end, step, (n.If(looping, inner),))
                    body = groups.with_replaced(body, loop, (declaration, counted))
    return kernel if body == kernel.body else replace(kernel, body=body)


class Recurrence:
    def __init__(self, kernel: n.Kernel, loop: n.For, movable: Set[n.Object], sizes: Sizes) -> None:
        """Of the objects that the loop writes, only the `movable` ones' accesses may leave."""
        self.kernel, self._movable, self._sizes = kernel, movable, sizes
        nest = nest_of(loop)
        if not is_long(nest.loops[-1], _LEAST_INNER_ROUNDS) or _exit_flag(loop):
            nest = Nest((loop,), loop.body)
        for place in own_effects(nest.rounds).reads:
            if isinstance(place, n.Object) or not (place.constant or place.kind is n.Kind.PARAM):
                raise DeclinedError("its loop has more rounds in some cells than in others")
        self.exit_flag = _exit_flag(loop)  # once it is false, later rounds do nothing
        self.loads: list[Transfer] = []
        self.stores: list[Transfer] = []
        self.written = effects_of(kernel).writes
        self._changing: set[Place] = {v for v in variables_set_by(loop) if v not in nest.counters}
        self._changing |= {o for o in own_effects(loop).writes if isinstance(o, n.Object)} - movable
        self._formulas: dict[n.Symbol, n.Expr] = {}  # of the variables that the round declares
        self._bounds = Bounds(kernel, nest.loops)
        self.nest = nest._replace(body=self._body(nest.body, ()))
        touched = own_effects(*self.nest.body).touches & self.written
        # The written objects that are touched in order.
        self.kept = {place for place in touched if isinstance(place, n.Object)}

    def _formula(self, node: n.Expr) -> n.Expr | None:
        formula = substitute(node, self._formulas)
        effects = own_effects(formula)
        is_free = effects.reads.isdisjoint(self._changing) and not effects.is_opaque
        return formula if is_free and effects.size <= _MOST_NODES else None

    def _index_formula(self, node: n.Expr) -> n.Expr | None:
        """A store's formulas are evaluated after the round, so none reads what may have changed."""
        formula = self._formula(node)
        return formula if formula and own_effects(formula).reads.isdisjoint(self._movable) else None

    def _body(self, body: n.Body, guards: Guards) -> n.Body:
        return map_body(body, lambda node: self._statement(node, guards))

    def _statement(self, node: n.Statement, guards: Guards) -> n.Statement:
        match node:
            case n.Block(inner):
                return replace(node, body=self._body(inner, guards))
            case n.If(test, then, otherwise):
                own, formula = self._value(test, guards), self._index_formula(test)
                then = self._body(then, (*guards, formula))
                otherwise = self._body(otherwise, (*guards, formula and build.negation(formula)))
                return replace(node, condition=own, then=then, otherwise=otherwise)
            case n.Declare(symbol, n.Expr() as value):
                is_fixed = symbol not in self.written and not build.may_round(value, symbol)
                if is_fixed and (formula := self._index_formula(value)):
                    self._formulas[symbol] = formula
                return replace(node, value=self._value(value, guards))
            case n.Assign(n.Access() as cell) if transfer := self._transfer(cell, guards):
                value = self._value(build.new_value(node), guards)
                if None not in guards:
                    self.stores.append(transfer)
                    self._changing.add(cell.object)  # a later load must find what was stored
                    return build.store(transfer.variable, value, span=node.span)
                return replace(node, value=value, op="")
            case n.Assign():
                target = self._target(node.target, guards)
                return replace(node, target=target, value=self._value(node.value, guards))
        return node

    def _target(self, place: n.Expr, guards: Guards) -> n.Expr:
        """Only its subscripts are values."""
        if isinstance(place, n.Index | n.Field):
            base, *subscripts = place.children
            parts = self._target(base, guards), *(self._value(s, guards) for s in subscripts)
            return place.with_children(parts)
        return map_children(place, lambda index: self._value(index, guards))

    def _value(self, node: Any, guards: Guards) -> Any:
        """With a variable in place of each load that can be made ahead."""
        match node:
            case n.Access() if transfer := self._transfer(node, guards):
                if not (known := next((t for t in self.loads if _is_same(t, transfer)), None)):
                    self.loads.append(known := transfer)
                return build.expr(known.variable, node.span)
            case n.Select(test, then, otherwise):
                formula = self._index_formula(test)
                then = self._value(then, (*guards, formula))
                otherwise = self._value(otherwise, (*guards, formula and build.negation(formula)))
                return node.with_children((self._value(test, guards), then, otherwise))
            case n.Binary("&&" | "||" as op, left, right):
                formula = self._index_formula(left if op == "&&" else build.negation(left))
                return node.with_children(
                    (self._value(left, guards), self._value(right, (*guards, formula)))
                )
        return map_children(node, lambda part: self._value(part, guards))

    def _transfer(self, access: n.Access, guards: Guards) -> Transfer | None:
        indices = [formula for index in access.indices if (formula := self._index_formula(index))]
        if len(indices) < len(access.indices) or access.object in self._changing:
            return None
        cell = replace(access, indices=tuple(indices))
        if None in guards:
            guards = guards[: guards.index(None)]
            if not self._bounds.has_cell(cell, self._sizes[cell.object]):
                return None
        if access.only_if or not is_storable(access.type):
            return None
        variable = build.local(access.object.name, access.type, access.precision)
        return Transfer(variable, cell, tuple(filter(None, guards)))


def _is_same(first: Transfer, second: Transfer) -> bool:
    ones, others = ((each.cell, *each.guards) for each in (first, second))
    return len(ones) == len(others) and all(map(is_same, ones, others))


def _exit_flag(loop: n.For) -> n.Symbol | None:
    match loop.body:
        case [n.If(n.Name(flag), _, ())] if flag in own_effects(loop).writes:
            return flag
    return None
