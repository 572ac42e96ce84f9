"""Finds what one turn of a loop down the rows can hand to the next.

    for (y…) $o[y] = f(y - 1) + f(y)$;
    →   for (y…) { now = f(y); $o[y] = above + now$; above = now; }

A value need not be computed if the turn before has computed it, as a value of its own.
"""

from __future__ import annotations

from collections.abc import Container, Iterable

from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import Numeric
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.schedule.value_graph import ValueGraph, needed_for


class Carry:
    def __init__(self, graph: ValueGraph, results: list[n.Expr], row: n.Expr, step: int) -> None:
        """Each turn computes the results, which read no memory that changes, and adds to `row`."""
        self._results = results
        needed = sorted(needed_for(results), key=graph.order.__getitem__)
        # What each value that moves with the row will be in the next turn.
        self._next = {row: graph.plus(row, step)}
        from_loads: set[n.Expr] = set()  # the others are cheap enough to compute again
        for value in needed:
            operands = value.children
            if any(operand in self._next for operand in operands):
                moved = tuple(self._next.get(operand, operand) for operand in operands)
                self._next[value] = graph.value(value.with_children(moved))
                if isinstance(value, n.Access) or not from_loads.isdisjoint(operands):
                    from_loads.add(value)
        self.invariants = [value for value in needed if value not in self._next]

        at_hand = set(needed)
        candidates = {v for v in from_loads if self._next[v] in at_hand and type(v.type) is Numeric}
        first_choice = self._carried_among(candidates)
        # One operation on values that are carried anyway is cheaper than a register.
        candidates -= {
            value
            for value in first_choice
            if not isinstance(value, n.Access) and from_loads & set(value.children) <= first_choice
        }
        carried = sorted(self._carried_among(candidates), key=graph.order.__getitem__)
        ages = self._ages(carried)
        # The turns that must run before the first result is right.
        self.warm_up = max(ages.values(), default=0)
        # Each carried value with its successor, in an order in which they can be assigned.
        self.successors = {v: self._next[v] for v in sorted(carried, key=lambda v: -ages[v])}
        self.computed = needed_for([*results, *self.successors.values()], known=self.successors)

    def _carried_among(self, candidates: Container[n.Expr]) -> set[n.Expr]:
        """Those nearest to the results, and to the successors that must be computed for them."""
        carried: set[n.Expr] = set()
        roots: Iterable[n.Expr] = self._results
        while new := _first_among(candidates, roots) - carried:
            carried |= new
            roots = [self._next[value] for value in new]
        return carried

    def _ages(self, carried: list[n.Expr]) -> dict[n.Expr, int]:
        """The turns after which each is right, whatever all started as."""
        sources = {value: _first_among(set(carried), [self._next[value]]) for value in carried}
        ages: dict[n.Expr, int] = {}
        for age in range(1, len(carried) + 1):
            ages |= {v: age for v in carried if v not in ages and sources[v] <= ages.keys()}
        if len(ages) < len(carried):
            raise DeclinedError("its rows depend on each other in a circle")
        return ages


def _first_among(values: Container[n.Expr], roots: Iterable[n.Expr]) -> set[n.Expr]:
    """Those of the values that one comes to first, on each way from a root to its operands."""
    roots = list(roots)
    operands = (operand for value in needed_for(roots, known=values) for operand in value.children)
    return {value for value in (*roots, *operands) if value in values}
