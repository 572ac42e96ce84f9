"""Counts the work of a window's tile, from what neighbouring cells share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple

from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import base_of
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.schedule import Tile
from shaderc_tool.passes.schedule.graph_writer import needed_by, words_in
from shaderc_tool.passes.schedule.lines import lines_of
from shaderc_tool.passes.schedule.trace import Trace
from shaderc_tool.passes.schedule.value_graph import needed_for
from shaderc_tool.passes.schedule.window import margins_for

_MOST_STEPS = 30_000  # which keeps the time to compile in proportion
_SLOW_FUNCTIONS = ("exp", "log", "pow", "sqrt", "inversesqrt", "sin", "cos", "tan", "atan", "tanh")
_SLOW_COST = 8


class Work(NamedTuple):
    """That of one invocation."""

    values: float
    operations: float
    accesses: float
    words: float  # that are loaded or stored
    stored_words: float
    registers: float  # that one row of cells hands to the next


class Probe:
    """Traces a block of 2×2 cells. Each further row or column adds what the second did."""

    def __init__(
        self, kernel: n.Kernel, context: Context, grid: Sequence[int], *, walks_down: bool = False
    ) -> None:
        # A window that walks down has no copy for the interior, so its probe must meet the edges.
        margins = (None if walks_down else margins_for(kernel, context)) or (0, 0, 0)
        self._trace = trace = Trace(
            kernel, context.sizes, (1, 1, 1), _MOST_STEPS, margins, walks_down=walks_down
        )
        cells = list(product(range(min(grid[0], 2)), range(min(grid[1], 2))))
        stores = {(x, y): trace.stores_of((x, y, 0)) for x, y in cells}
        needs = {cell: needed_by(stores[cell]) - trace.graph.constants for cell in cells}
        neighbours = set().union(*(needs[cell] for cell in cells[1:]))
        shared = needed_for(v for v in needs[0, 0] & neighbours if isinstance(v, n.Access))
        # Whether a cell loads what its neighbours do, other than what is the same for all.
        self.cells_overlap = not shared.isdisjoint(trace.positions)
        self.stores_scalars = all(words_in(store.value) == 1 for store in stores[0, 0])
        self.loads = [value for value in needs[0, 0] if isinstance(value, n.Access)]
        self._corners: dict[tuple[int, int], Work] = {}
        for width, height in product((1, 2), repeat=2):
            block = [(x, y) for x, y in cells if x < width and y < height]
            first_row = set().union(*(needs[x, y] for x, y in block if y == 0))
            values = first_row.union(*(needs[cell] for cell in block))
            handed = {operand for value in values - first_row for operand in value.children}
            moved = [value for value in values if isinstance(value, n.Load)]
            stored = [store.value for cell in block for store in stores[cell]]
            self._corners[width, height] = Work(
                len(values),
                sum(map(_cost, values)),
                len(moved) + len(stored),
                _words([*moved, *stored]),
                _words(stored),
                _words(handed & first_row),
            )

    def work(self, tile: Tile) -> Work:
        width, height, _ = tile.size

        def at(rows: int) -> Work:
            narrow, wide = (_extended(*self._column(side), rows) for side in (1, 2))
            return _extended(narrow, wide, width)

        return at(height)._replace(registers=at(min(height, 2)).registers)

    def _column(self, width: int) -> tuple[Work, Work]:
        return self._corners[width, 1], self._corners[width, 2]

    @property
    def line_words(self) -> int:
        """Those of one cell of each object whose rows could be staged."""
        objects = {line.object for line in lines_of(self._trace, self.loads)}
        return sum(object_.element.components for object_ in objects)

    @property
    def longest_line(self) -> int:
        """The most loads that a cell makes from one row that could be staged."""
        return max((len(line.loads) for line in lines_of(self._trace, self.loads)), default=0)


def _extended(one: Work, two: Work, count: int) -> Work:
    return Work(*(a + (b - a) * (count - 1) for a, b in zip(one, two, strict=True)))


def _words(values: Iterable[n.Expr]) -> int:
    return sum(map(words_in, values))


def _cost(value: n.Expr) -> float:
    if isinstance(value, n.Call):
        width = max(map(words_in, value.arguments))
        return width * (_SLOW_COST if value.name in _SLOW_FUNCTIONS else 1)
    if isinstance(value, n.Binary) and base_of(value.type) == "float" and value.op == "*":
        return words_in(value) / 4  # most fuse with an addition
    if isinstance(value, n.Binary) and value.op == "%":
        return _SLOW_COST
    return words_in(value) if isinstance(value, n.Binary | n.Select) else 0
