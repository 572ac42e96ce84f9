"""Predicts the time of a kernel as a sliding window, from what neighbouring cells share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import product
from math import hypot, prod
from typing import NamedTuple

from shaderc_tool.compiler.cost_model import atomics_cost, machine_of
from shaderc_tool.devices.profile import Profile
from shaderc_tool.devices.workgroups import ceil_div
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.types import base_of
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.optimise.recompute import objects_written_by
from shaderc_tool.passes.schedule import Tile
from shaderc_tool.passes.schedule.packing import packing_of
from shaderc_tool.passes.schedule.trace import Trace
from shaderc_tool.passes.schedule.value_graph import needed_for
from shaderc_tool.passes.schedule.window import needed_by, words_in

_WIDTHS, _HEIGHTS = (1, 2, 4), (1, 2, 4, 8, 16)
# These keep the time that we and the driver take to compile in proportion.
_MOST_PROBE_STEPS, _MOST_VALUES = 30_000, 2000
_CELL_PENALTY = 0.03  # of near equals, the smaller tile wins
_SLOW_FUNCTIONS = ("exp", "log", "pow", "sqrt", "inversesqrt", "sin", "cos", "tan", "atan", "tanh")
_SLOW_COST = 8


class _Costs(NamedTuple):
    """In multiply-adds, for straight-line code, whose loads overlap with its arithmetic."""

    access: float = 2
    word: float = 4  # from the cache
    dispatch: float = 0
    coalesces: bool = True  # whether neighbouring invocations do best on neighbouring cells
    scattered_word: float = 12  # that is stored; stores pass the cache that could join them
    ragged_penalties: tuple[float, float] = 1, 1  # for columns and rows that each need a guard


def _costs_of(profile: Profile) -> _Costs:
    if profile.identity.family == "PoCL":
        return _Costs(access=1, word=1, coalesces=False, ragged_penalties=(1.7, 1.55))
    if profile.vendor == "software":
        return _Costs(access=10, word=10, coalesces=False)
    return _Costs(dispatch=1e8) if machine_of(profile).is_measured else _Costs()


class Work(NamedTuple):
    """That of one invocation."""

    values: float
    operations: float
    accesses: float
    words: float  # that are loaded or stored
    stored_words: float
    registers: float  # that one row of cells hands to the next


class Prediction(NamedTuple):
    time: float  # in multiply-adds
    tile: Tile


class WindowModel:
    """Traces a block of 2×2 cells. Each further row or column adds what the second did."""

    def __init__(
        self, kernel: n.Kernel, context: Context, grid: Sequence[int], traffic: int
    ) -> None:
        """`traffic` is the bytes that come from memory or go there."""
        self.grid = grid
        self.traffic = traffic
        self.machine = machine_of(context.profile)
        self.costs = _costs_of(context.profile)
        self.packing = packing_of(kernel, context)
        trace = Trace(kernel, context.sizes, (1, 1, 1), _MOST_PROBE_STEPS)
        cells = list(product(range(min(grid[0], 2)), range(min(grid[1], 2))))
        stores = {(x, y): trace.stores_of((x, y, 0)) for x, y in cells}
        needs = {cell: needed_by(stores[cell]) - trace.graph.constants for cell in cells}
        neighbours = set().union(*(needs[cell] for cell in cells[1:]))
        shared = needed_for(v for v in needs[0, 0] & neighbours if isinstance(v, n.Access))
        # Whether a cell loads what its neighbours do, other than what is the same for all.
        self.cells_overlap = not shared.isdisjoint(trace.coordinates)
        is_scalar = all(words_in(store.value) == 1 for store in stores[0, 0])
        self._baked = [evaluate(size) or 1 for size in kernel.grid]  # 1 for a uniform
        self._stores_quads = is_scalar and self._baked[0] % 4 == 0
        self._stores_quads &= all(o not in context.textures for o in objects_written_by(kernel))
        self._corners: dict[tuple[int, int], Work] = {}
        for width, height in product((1, 2), repeat=2):
            block = [(x, y) for x, y in cells if x < width and y < height]
            first_row = set().union(*(needs[x, y] for x, y in block if y == 0))
            values = first_row.union(*(needs[cell] for cell in block))
            handed = {operand for value in values - first_row for operand in value.children}
            moved = [value for value in values if isinstance(value, n.Access)]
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

    def time(self, tile: Tile) -> float:
        work, machine, costs, width = self.work(tile), self.machine, self.costs, tile.size[0]
        invocations = max(prod(map(ceil_div, self.grid, tile.size)), machine.invocations)
        arithmetic = work.operations + work.accesses * costs.access + machine.invocation_cost
        cache, memory = work.words * costs.word, self.traffic * machine.byte_cost
        if costs.coalesces:
            # Neighbouring invocations are a tile's width apart, and so touch that many more lines.
            cache *= max(1, width // self.packing.cells) if self.packing else width
            fills_words = self.packing and self.packing.fills_words(tile)
            if not (fills_words or (width == 4 and self._stores_quads)):
                memory += (width - 1) * work.stored_words * invocations * costs.scattered_word
        for size, side, penalty in zip(
            self._baked, tile.size, costs.ragged_penalties, strict=False
        ):
            if size % side:
                arithmetic *= penalty
        arithmetic += atomics_cost(self.packing, tile)
        # The three overlap, though not perfectly.
        return hypot(arithmetic * invocations, cache * invocations, memory) + costs.dispatch

    def best(self) -> Prediction:
        tiles = (Tile((width, height, 1)) for width, height in product(_WIDTHS, _HEIGHTS))
        predictions = [Prediction(self.time(tile), tile) for tile in tiles if self._fits(tile)]
        return min(predictions, key=lambda p: p.time * prod(p.tile.size) ** _CELL_PENALTY)

    def _fits(self, tile: Tile) -> bool:
        work = self.work(tile)
        return not tile.axes or (
            all(map(int.__le__, tile.size, self.grid))
            and prod(tile.size) <= self.machine.cells
            and work.registers <= self.machine.registers
            and work.values <= _MOST_VALUES
        )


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
    return words_in(value) if isinstance(value, n.Binary | n.Select) else 0
