"""Turns the values of a trace into statements."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from itertools import groupby

from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import BOOL, INT, Numeric
from shaderc_tool.passes.schedule.groups import only_if
from shaderc_tool.passes.schedule.trace import Store, Trace
from shaderc_tool.passes.schedule.value_graph import needed_for

_LONGEST_FORMULA = 48  # in nodes


def operands_of(store: Store) -> list[n.Expr]:
    """The graph's values that it needs."""
    operands, place = [store.condition, store.value], store.target
    while not isinstance(place, n.Access):
        place, *subscript = place.children
        operands += subscript
    return [*operands, *place.indices]


def needed_by(stores: Iterable[Store]) -> set[n.Expr]:
    return needed_for(operand for store in stores for operand in operands_of(store))


def words_in(value: n.Expr) -> int:
    return value.type.components if isinstance(value.type, Numeric) else 0


class GraphWriter:
    """A value that is used once stays in its user's formula."""

    def __init__(self, trace: Trace, stores: list[Store], also_used: Iterable[n.Expr] = ()) -> None:
        self.trace = trace
        self.output: list[n.Statement] = []
        self.written: dict[n.Expr, n.Expr] = {}
        self._lengths: dict[n.Expr, int] = {}
        needed = needed_by(stores)
        uses = Counter(operand for value in needed for operand in value.children)
        uses.update(operand for store in stores for operand in operands_of(store))
        # Work that stood inside `?:` or `if` would become a branch.
        self._named = {value for value, count in uses.items() if count > 1}
        self._named.update(*(value.children[1:] for value in needed if isinstance(value, n.Select)))
        self._named.update((store.value for store in stores), also_used)
        self._named.update(value for value in needed if isinstance(value, n.Access))

    def compute(self, values: Iterable[n.Expr]) -> None:
        """Also their operands, as far as those are not written yet."""
        new = needed_for(values, known=self.written)
        for value in sorted(new, key=self.trace.graph.order.__getitem__):
            self._compute(value)

    def provide(self, value: n.Expr, formula: n.Expr) -> None:
        """Takes the value from this formula, and not from its own operands."""
        variable = build.local(self._name(value), value.type, value.precision)
        self.output.append(n.Declare(variable, formula))
        self.written[value] = build.expr(variable)
        self._lengths[value] = 1

    def write(self, stores: list[Store]) -> None:
        self.compute(operand for store in stores for operand in operands_of(store))
        for condition, group in groupby(stores, lambda store: store.condition):
            body = tuple(build.store(self._place(s.target), self.written[s.value]) for s in group)
            own = [] if isinstance(condition, n.Literal) else [self.written[condition]]
            self.output += only_if(own, body)

    def _compute(self, value: n.Expr) -> None:
        operands = value.children
        length = 1 + sum(self._lengths[operand] for operand in operands)
        formula = value
        if operands:
            formula = value.with_children(tuple([self.written[operand] for operand in operands]))
        is_brief = length == 1 or (length == 2 and isinstance(value, n.Construct | n.Field))
        if not is_brief and (value in self._named or length > _LONGEST_FORMULA):
            formula, length = build.saved(self._name(value), formula, self.output), 1
        self.written[value], self._lengths[value] = formula, length

    def _name(self, value: n.Expr) -> str:
        if value.type == BOOL:
            return "test"
        return self.trace.names.get(value, "index" if value.type == INT else "value")

    def _place(self, target: n.Expr) -> n.Expr:
        if isinstance(target, n.Access):
            return target.with_children(tuple(self.written[index] for index in target.indices))
        base, *subscript = target.children
        return target.with_children((self._place(base), *(self.written[s] for s in subscript)))
