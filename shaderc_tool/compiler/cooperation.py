"""Predicts whether a group's invocations should work together, and how."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import combinations, product
from math import prod
from operator import mod, mul
from typing import NamedTuple

from shaderc_tool.analysis.effects import effects_of, own_effects
from shaderc_tool.analysis.indices import Axis, IndexForm, indices_in
from shaderc_tool.analysis.nests import carried_by, nest_of, typical_values
from shaderc_tool.analysis.variance import variance_in
from shaderc_tool.compiler.cost_model import machine_of
from shaderc_tool.compiler.reuse import words_of
from shaderc_tool.devices.workgroups import ceil_div
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Values, evaluate
from shaderc_tool.ir.walk import walk
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.schedule import KernelSchedule, Sharing, Tile
from shaderc_tool.passes.schedule.bins import binned_objects
from shaderc_tool.passes.schedule.contraction import Contraction
from shaderc_tool.passes.schedule.shareable import shareable_loops

_SECTOR = 32  # bytes; neighbours that lie further apart do not share a transfer
_LEAST_ROUNDS = 16  # for a loop to be worth sharing or staging
_ROUNDS_PER_LANE = 8  # so many are unrolled, which keeps a row in registers
_COLUMNS, _TEAM_GROUP, _LARGEST_TEAM_GROUP = 32, 128, 512
_LEAST_LANES = 8  # of a team along a row, so that its scalars fill a transfer
_LEAST_REUSE = 4
_LEAST_PARTS = 4  # fewer do not pay for another dispatch
_BLOCK_LANES = ((16, 16), (16, 8), (8, 16), (32, 8), (8, 32), (32, 4), (8, 8))
_BLOCK_SIDES = (1, 2, 4, 8)
_BLOCK_ROUNDS, _LEAN_BLOCK_ROUNDS, _BLOCK_UNROLL = 32, 16, 4
_MOST_FETCHED = 40  # words that an invocation holds on their way to shared memory
_USABLE_SHARE = 0.9  # of shared memory; the rest is for padding
_NARROW_PENALTY = 1.05  # for a group whose rows are too short to coalesce
_READ_COST = 1.5  # of a word from shared memory, in multiply-adds
_FETCH_COST = 10  # of a word on its way there
_BIN_GROUP, _BIN_TILE, _CELLS_PER_BIN = 256, 8, 32


def _power_below(number: float) -> int:
    return 1 << max(int(number), 1).bit_length() - 1


def _power_above(number: int) -> int:
    return 1 << max(number - 1, 0).bit_length()


def _on_axes(sides: tuple[int, ...], axes: tuple[int, int]) -> n.Triple:
    x, y, z = (sides[axes.index(axis)] if axis in axes else 1 for axis in range(3))
    return x, y, z


class _Stream(NamedTuple):
    """The access that covers most memory in a kernel's long loops."""

    bytes: int
    rounds: int  # of its loop
    along_rounds: float  # bytes from one round to the next; infinite if irregular
    along_cells: float  # and from one cell to the next
    is_reused: bool  # whether many cells share what it loads


class Cooperation:
    """For a flattened kernel."""

    def __init__(self, kernel: n.Kernel, grid: list[int], context: Context) -> None:
        self.kernel = kernel
        self.grid = grid
        self.cells = prod(grid)
        self.context = context
        self.machine = machine_of(context.profile)
        self.most_invocations = context.profile.limit("max_invocations")
        self.reasons: list[str] = []  # why a kernel that might have gained does not

    @cached_property
    def values(self) -> Values:
        return typical_values(self.kernel, self.context.values)

    def proposals(self) -> Iterator[KernelSchedule]:
        """Those that should beat invocations that work alone, the best first."""
        effects = effects_of(self.kernel)
        if not self.machine.cooperates:
            return
        if effects.loops:
            yield from self.blocks()[:1]
            try:
                yield from self._team()
            except DeclinedError as reason:
                if self.cells < self.machine.invocations and "no long loop" not in str(reason):
                    self.reasons.append(f"its loops are not shared among a team: {reason}")
        if effects.atomics:
            try:
                yield from self._bins()
            except DeclinedError as reason:
                self.reasons.append(f"nothing is counted in shared memory: {reason}")

    def rounds_of(self, loop: n.For) -> int:
        return evaluate(nest_of(loop).rounds, self.values) or 0

    # Teams

    def _stream(self, loops: list[n.For]) -> _Stream | None:
        streams = (
            self._stream_of(node, loop)
            for loop in loops
            for node in walk(loop)
            if isinstance(node, n.Access)
        )
        return max(filter(None, streams), default=None)

    def _stream_of(self, access: n.Access, loop: n.For) -> _Stream | None:
        """None for an access that is the same in every round."""
        indices, nest = indices_in(self.kernel), nest_of(loop)
        formulas, cell_bytes = self.context.sizes[access.object], access.object.element.bytes
        form = indices.address(access, formulas)
        along_rounds = [self._stride(form, counter) * cell_bytes for counter in nest.counters]
        if not any(along_rounds):
            return None
        axis = next((axis for axis, side in enumerate(self.grid) if side > 1), None)
        along_cells = math.inf if axis is None else self._stride(form, axis) * cell_bytes
        # A loop that starts at `8 * gid.x` moves its accesses from cell to cell too.
        for each, stride in zip(nest.loops, along_rounds, strict=True):
            if stride and axis is not None:
                start = indices.form(indices.numbering.form(each.start)[0])
                along_cells += stride * step if (step := self._stride(start, axis)) else 0
        size = [evaluate(side, self.values) or 1 for side in formulas]
        cells, rounds = indices.footprint(access, size, self.values), self.rounds_of(loop)
        if along_cells and any(variance_in(self.kernel).of(each.start) for each in nest.loops):
            cells = min(prod(size), self.cells * rounds)
        is_reused = self.cells * rounds > _LEAST_REUSE * cells
        return _Stream(cells * cell_bytes, rounds, along_rounds[-1], along_cells, is_reused)

    def _stride(self, form: IndexForm, axis: Axis) -> float:
        if axis in form.irregular:
            return math.inf
        if axis not in form.strides:
            return 0
        formula = indices_in(self.kernel).expression(form.strides[axis])
        stride = evaluate(formula, self.values) if formula else None
        return math.inf if stride is None else abs(stride)

    def _team(self) -> Iterator[KernelSchedule]:
        loops = shareable_loops(self.kernel)
        if not (stream := self._stream(loops)) or stream.rounds < _LEAST_ROUNDS:
            return
        # Memory is kept busy only by several times the invocations that keep the arithmetic busy.
        wanted, unroll = 4 * self.machine.invocations, self.machine.unroll
        is_few = self.cells < wanted // (8 if stream.is_reused else 2)
        lanes = _power_above(ceil_div(stream.rounds, _ROUNDS_PER_LANE))
        largest = _power_below(min(_LARGEST_TEAM_GROUP, self.most_invocations))
        if self._has_columns(stream):
            cells = min(_COLUMNS, _power_above(self.cells))
            lanes = min(lanes, largest // cells, _power_above(wanted // self.cells))
            if is_few and lanes > 1:
                yield KernelSchedule(Tile(), (cells, lanes, 1), unroll, Sharing.COLUMNS)
        elif is_few or (stream.along_rounds <= _SECTOR and not stream.is_reused):
            if len(loops) == 1 and self.cells * lanes > wanted:
                # With no row to keep in registers, more lanes only take longer to add up.
                lanes = min(max(_power_below(stream.rounds / 16), min(lanes, _COLUMNS)), 256)
            lanes = min(max(lanes, _LEAST_LANES), largest)
            cells = min(max(min(_TEAM_GROUP, largest) // lanes, 1), _power_above(self.cells))
            # The rounds that are left over run one by one, so a short loop is unrolled less.
            unroll = min(unroll, _power_below(max(stream.rounds / lanes / 4, 4)))
            yield KernelSchedule(Tile(), (lanes, cells, 1), unroll, Sharing.ROWS)

    def _has_columns(self, stream: _Stream) -> bool:
        """Whether neighbouring cells, rather than neighbouring rounds, should be neighbours."""
        return stream.along_cells <= _SECTOR and self.cells >= 8

    def parts_for(self, loop: n.For) -> int:
        """Across how many groups to split the loop: 1 if its own cells fill the device."""
        busy = self.machine.invocations
        if not (stream := self.machine.cooperates and self._stream([loop])):
            return 1
        if self._contractions():
            # Enough for two of the largest blocks on each core.
            parts = min(self.machine.cells * busy // self.cells, stream.rounds // 512)
            return parts if parts > 2 else 1
        if self._has_columns(stream):
            cells, least_rounds = busy // 2, 128
        elif self.cells >= self.machine.cores:
            return 1  # a team of its own for each cell fills the device
        else:
            cells, least_rounds = busy // 32, 4096
        parts = _power_below(min(cells / self.cells, stream.rounds / least_rounds))
        is_worthwhile = parts >= _LEAST_PARTS and self.cells * stream.rounds >= 4 * busy
        return parts if is_worthwhile else 1

    # Blocks

    def _contractions(self) -> list[Contraction]:
        found = []
        axes = [axis for axis, side in enumerate(self.grid) if side >= 16]
        for pair in combinations(axes, 2) if self.machine.stages else ():
            with suppress(DeclinedError):
                contraction = Contraction(self.kernel, pair)
                if (evaluate(contraction.nest.rounds, self.values) or 0) >= _LEAST_ROUNDS:
                    found.append(contraction)
        return found

    def blocks(self) -> list[KernelSchedule]:
        """The staged schedules that fit, the best first."""
        timed = [
            each for contraction in self._contractions() for each in self._timed_blocks(contraction)
        ]
        return [schedule for _, schedule in sorted(timed, key=lambda each: each[0])]

    def _timed_blocks(self, contraction: Contraction) -> Iterator[tuple[float, KernelSchedule]]:
        machine, axes, operands = self.machine, contraction.axes, contraction.operands
        words = [sum(words_of(o.symbol.type) for o in operands if o.axis == axis) for axis in axes]
        sums = sum(map(words_of, (v.type for v in carried_by(contraction.loop).reductions)))
        work = sum(
            words_of(term.target.type) * max(own_effects(term.value).size // 3, 1)
            for term in contraction.terms
        )
        for lanes, sides in product(_BLOCK_LANES, product(_BLOCK_SIDES, repeat=2)):
            tile, group = _on_axes(sides, axes), _on_axes(lanes, axes)
            read = sum(map(prod, zip(words, sides, strict=True)))  # by an invocation, in a round
            fetched = sum(map(prod, zip(words, sides, lanes, strict=True)))  # by the group
            is_even = not any(map(mod, self.grid, map(mul, tile, group)))
            rounds, unroll = self._block_rounds(
                contraction, prod(sides), fetched, prod(lanes), is_even=is_even
            )
            if prod(sides) * sums > machine.registers or rounds < _BLOCK_UNROLL:
                continue
            cost = work * prod(sides) + _READ_COST * read + _FETCH_COST * fetched / prod(lanes)
            blocks = prod(map(ceil_div, self.grid, map(mul, tile, group)))
            least = machine.invocations / machine.cores / 2  # that hide each other's waiting
            time = cost * max(ceil_div(blocks, machine.cores) * prod(lanes), least)
            if lanes[0] < _BLOCK_LANES[0][0]:
                time *= _NARROW_PENALTY
            yield time, KernelSchedule(Tile(tile), group, unroll, Sharing.BLOCKS, rounds)

    def _block_rounds(
        self, contraction: Contraction, cells: int, fetched: int, members: int, *, is_even: bool
    ) -> tuple[int, int]:
        """How many rounds to stage at a time, and how many of those to unroll.

        In code that is wholly unrolled, a driver makes the next block's loads late. That pays only
        where a second group fits on the core, and has enough arithmetic to cover the wait.
        """
        is_lean = all(isinstance(operand.value, n.Access) for operand in contraction.operands)
        if is_lean and is_even and cells == self.machine.cells and fetched <= members:
            return _LEAN_BLOCK_ROUNDS, _LEAN_BLOCK_ROUNDS // (2 if self.context.sinks_loads else 1)
        room = self.context.profile.limit("max_shared_memory_bytes") * _USABLE_SHARE / 4
        half = evaluate(contraction.nest.rounds, self.values) / 2
        most = min(_BLOCK_ROUNDS, half, room / fetched, _MOST_FETCHED * members / fetched)
        return _power_below(most), _BLOCK_UNROLL

    # Bins

    def _bins(self) -> Iterator[KernelSchedule]:
        bins = sum(cells for _, cells in binned_objects(self.kernel, self.context).values())
        lanes = _power_below(min(_BIN_GROUP, self.most_invocations))
        is_plain = not effects_of(self.kernel).loops and self.grid[0] >= _COLUMNS * _BIN_TILE
        side = min(_BIN_TILE, self.machine.cells) if is_plain else 1
        per_group = min(
            _CELLS_PER_BIN * max(bins, 512), self.cells * lanes // self.machine.invocations
        )
        per_group = max(per_group, min(4 * bins, self.cells // self.machine.cores))
        if per_group >= max(2 * bins, lanes):
            side = min(side, _power_below(per_group / lanes))
            tile, rounds = (
                Tile((side, 1, 1), strided=side > 1),
                _power_below(per_group / lanes / side),
            )
            yield KernelSchedule(tile, (lanes, 1, 1), 1, Sharing.BINS, rounds)
