"""Computes a tile as straight-line code, in which a window of values slides down its rows.

    $o[x, y] = f(x, y) + f(x, y + 1)$;
    →   a = f(x, y0); b = f(x, y0 + 1); c = f(x, y0 + 2);
        $o[x, y0] = a + b$; $o[x, y0 + 1] = b + c$;

`trace.py` finds the values. Edges have no code of their own, which would hold up their groups.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby

from shaderc_tool.analysis.effects import without_unreached
from shaderc_tool.analysis.variance import ALL_AXES
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import BOOL, INT, Numeric
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.schedule.trace import Store, Trace
from shaderc_tool.passes.schedule.value_graph import needed_for

_MOST_STEPS = 400_000
_LONGEST_FORMULA = 48  # in nodes
# Results wait to be stored together, so that no store stands between loads that could overlap.
_WAITING_WORDS = 16


def slide_window(kernel: n.Kernel, context: Context) -> n.Kernel:
    """For a flattened kernel. Afterwards `gid` counts tiles."""
    tile = context.schedule.tile
    trace = Trace(kernel, context.sizes, tile.size, _MOST_STEPS)
    by_cell = [trace.stores_of(cell) for cell in tile.cells(ALL_AXES)]
    writer = _Writer(trace, [store for stores in by_cell for store in stores])
    for batch in _batches(by_cell):
        writer.write(batch)
    loads = sum(isinstance(value, n.Access) for value in writer.written)
    context.notes.append(f"tiled {tile} as a sliding window, with {loads} loads")
    grid = tuple(map(build.ceil_div, kernel.grid, tile.size))
    return without_unreached(replace(kernel, grid=grid, body=(*trace.origin, *writer.output)))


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


def _batches(by_cell: list[list[Store]]) -> Iterator[list[Store]]:
    """A cell's stores stay together, after all its loads: it may overwrite what it loaded."""
    batch: list[Store] = []
    for stores in by_cell:
        batch += stores
        if sum(words_in(each.value) for each in batch) >= _WAITING_WORDS:
            yield batch
            batch = []
    yield batch


class _Writer:
    """Turns the graph into statements. A value that is used once stays in its user's formula."""

    def __init__(self, trace: Trace, stores: list[Store]) -> None:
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
        self._named.update(store.value for store in stores)
        self._named.update(value for value in needed if isinstance(value, n.Access))

    def write(self, stores: list[Store]) -> None:
        new = needed_by(stores) - self.written.keys()
        for value in sorted(new, key=self.trace.graph.order.__getitem__):
            self._compute(value)
        for condition, group in groupby(stores, lambda store: store.condition):
            body = tuple(build.store(self._place(s.target), self.written[s.value]) for s in group)
            is_certain = isinstance(condition, n.Literal)
            self.output += body if is_certain else [n.If(self.written[condition], body)]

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
