"""Predicts the time of a kernel as a sliding window, and picks its tile."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from math import hypot, prod
from typing import NamedTuple

from shaderc_tool.analysis.effects import objects_written_by
from shaderc_tool.analysis.quads import QUAD
from shaderc_tool.compiler.cost_model import atomics_cost, machine_of, power_below, ragged_penalty
from shaderc_tool.compiler.window_work import Probe, Work
from shaderc_tool.devices.profile import Profile
from shaderc_tool.devices.workgroups import ceil_div
from shaderc_tool.ir import nodes as n
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.schedule import KernelSchedule, Sharing, Tile
from shaderc_tool.passes.schedule.groups import divides, known_factor
from shaderc_tool.passes.schedule.packing import packing_of
from shaderc_tool.passes.schedule.window import LEAST_WIDTH_OF_QUADS

_WIDTHS, _HEIGHTS = (1, 2, 4), (1, 2, 4, 8, 16)
_MOST_VALUES = 2000  # which keeps the time that we and the driver take to compile in proportion
_CELL_PENALTY = 0.03  # of near equals, the smaller tile wins
# Staging pays for lines that a cell loads so often. Loads then cost this share of their price.
_LONG_LINE, _STAGED_SHARE = 5, 0.7
_WIDE_SHARE = 0.5  # the same for loads of four cells, not all of which are needed
_LINE_LANES, _FETCHED_WORDS, _MOST_LINES = 64, 8, 8
_STARVED = 1.1
_STRIPS = (1, 2, 4)  # the invocations that walk, as multiples of those that keep a device busy


class _Costs(NamedTuple):
    """In multiply-adds, for straight-line code, whose loads overlap with its arithmetic."""

    access: float = 2
    word: float = 4  # from the cache
    dispatch: float = 0
    most_cells: int = 64
    coalesces: bool = True  # whether neighbouring invocations do best on neighbouring cells
    scattered_word: float = 12  # that is stored; stores pass the cache that could join them


def _costs_of(profile: Profile) -> _Costs:
    if profile.identity.family == "PoCL":
        return _Costs(access=1, word=1, coalesces=False)
    if profile.vendor == "software":
        return _Costs(access=10, word=10, coalesces=False)
    # Code that runs once, straight through, must be short to stay in the instruction cache.
    return (
        _Costs(access=5, dispatch=1e8, most_cells=16)
        if machine_of(profile).is_measured
        else _Costs(most_cells=4)
    )


class Prediction(NamedTuple):
    time: float  # in multiply-adds
    schedule: KernelSchedule


class WindowModel:
    def __init__(
        self, kernel: n.Kernel, context: Context, grid: Sequence[int], traffic: int
    ) -> None:
        """`traffic` is the bytes that come from memory or go there."""
        self.grid = grid
        self.traffic = traffic
        self.machine = machine_of(context.profile)
        self.costs = _costs_of(context.profile)
        self.packing = packing_of(kernel, context)
        self.probe = Probe(kernel, context, grid)
        self._baked = [known_factor(size) or 1 for size in kernel.grid]
        self._stores_quads = self.probe.stores_scalars and self._baked[0] % 4 == 0
        self._stores_quads &= all(o not in context.textures for o in objects_written_by(kernel))
        self._loads_quads = (
            self._stores_quads and self.machine.stages and grid[0] >= LEAST_WIDTH_OF_QUADS
        )
        self._loads_quads &= all(
            _has_rows_of_quads(load.object, context) for load in self.probe.loads
        )
        may_stage = self.machine.stages and not self.packing and grid[0] >= 4 * _LINE_LANES
        probe = Probe(kernel, context, grid, walks_down=True) if may_stage else None
        self._staged = probe if probe and probe.longest_line >= _LONG_LINE else None

    def time(self, tile: Tile) -> float:
        is_wide = tile.size[0] == 4 and self._loads_quads
        return self._time(tile, self.probe.work(tile), _WIDE_SHARE if is_wide else 1)

    def _time(self, tile: Tile, work: Work, load_price: float) -> float:
        machine, costs, width = self.machine, self.costs, tile.size[0]
        invocations = max(prod(map(ceil_div, self.grid, tile.size)), machine.invocations)
        arithmetic = (
            work.operations + work.accesses * costs.access * load_price + machine.invocation_cost
        )
        cache, memory = work.words * costs.word * load_price, self.traffic * machine.byte_cost
        if costs.coalesces:
            # Neighbouring invocations are a tile's width apart, and so touch that many more lines.
            if self.packing:
                cache *= max(1, width // self.packing.cells)
            elif not (width == 4 and self._loads_quads):
                cache *= width
            fills_words = self.packing and self.packing.fills_words(tile)
            if not (fills_words or (width == 4 and self._stores_quads)):
                memory += (width - 1) * work.stored_words * invocations * costs.scattered_word
        arithmetic *= ragged_penalty(self._baked, tile, machine)
        arithmetic += atomics_cost(self.packing, tile)
        # The three overlap, though not perfectly.
        return hypot(arithmetic * invocations, cache * invocations, memory) + costs.dispatch

    def best(self) -> Prediction:
        def penalised(prediction: Prediction) -> float:
            tile, _, _, sharing, rounds = prediction.schedule
            cells = rounds if sharing is Sharing.LINES else prod(tile.size)
            return float(prediction.time * cells**_CELL_PENALTY)

        return min(self.predictions(), key=penalised)

    def predictions(self) -> Iterator[Prediction]:
        for tile in (Tile((width, height, 1)) for width, height in product(_WIDTHS, _HEIGHTS)):
            if self._fits(tile, self.probe.work(tile)):
                yield Prediction(self.time(tile), KernelSchedule(tile))
        if self._staged:
            yield from self._strips(self._staged)

    def _strips(self, probe: Probe) -> Iterator[Prediction]:
        """Tall ones load few rows twice. All had best run at once, with none left over."""
        rounds = power_below(min(_FETCHED_WORDS / probe.line_words, _MOST_LINES, self.grid[1]))
        if not self._fits(turn := Tile((1, rounds, 1)), probe.work(turn)):
            return
        columns = self.grid[0] * self.grid[2]
        for multiple in _STRIPS:
            strips = ceil_div(multiple * self.machine.invocations, columns)
            tile = Tile((1, ceil_div(self.grid[1], strips * rounds) * rounds, 1))
            schedule = KernelSchedule(tile, (_LINE_LANES, 1, 1), 1, Sharing.LINES, rounds)
            # So few invocations have enough loads in flight only if their cells are wide.
            penalty = _STARVED if multiple == 1 and probe.line_words < QUAD else 1
            yield Prediction(penalty * self._time(tile, probe.work(tile), _STAGED_SHARE), schedule)

    def _fits(self, tile: Tile, work: Work) -> bool:
        return not tile.axes or (
            all(map(int.__le__, tile.size, self.grid))
            and prod(tile.size) <= min(self.machine.cells, self.costs.most_cells)
            and work.registers <= self.machine.registers
            and work.values <= _MOST_VALUES
        )


def _has_rows_of_quads(object_: n.Object, context: Context) -> bool:
    is_scalar_buffer = object_.element.is_scalar and object_ not in context.textures
    return is_scalar_buffer and divides(QUAD, context.sizes[object_][0])
