"""Predicts whether a team should share a cell's loops, and whether groups should."""

from __future__ import annotations

import math
from collections.abc import Iterator
from math import prod
from typing import NamedTuple

from shaderc_tool.analysis.effects import own_effects, touches_objects
from shaderc_tool.analysis.indices import Axis, IndexForm, indices_in
from shaderc_tool.analysis.nests import fixed_integers, nest_of, typical_values
from shaderc_tool.analysis.round_guesses import expected_count
from shaderc_tool.analysis.strides import probed_stride
from shaderc_tool.analysis.variance import has_outside_effects, variance_in
from shaderc_tool.compiler.cost_model import SECTOR, power_above, power_below
from shaderc_tool.compiler.cpu_split_model import cpu_split
from shaderc_tool.compiler.reuse import words_per_round
from shaderc_tool.compiler.workload import Workload
from shaderc_tool.devices.workgroups import ceil_div
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.walk import substitute, walk
from shaderc_tool.passes.schedule import KernelSchedule, Sharing, Tile
from shaderc_tool.passes.schedule.split import Split

_SCALAR = 4  # bytes
_LEAST_ROUNDS = 16  # for a loop to be worth sharing
_ROUNDS_PER_LANE = 8  # so many are unrolled, which keeps a row in registers
_COLUMNS, _TEAM_GROUP, _LARGEST_TEAM_GROUP = 32, 128, 512
_LEAST_LANES = 8  # of a team along a row, so that its scalars fill a transfer
_LEAST_REUSE = 4
_LONG_WALK = 64  # rounds
_VECTOR, _WIDE_BREADTH = 16, 2.25  # 64 teams that load such bytes at a time saturate an H100
_LEAST_PARTS = 4  # fewer do not pay for another dispatch


class _Stream(NamedTuple):
    """The access that covers most memory in a kernel's long loops."""

    bytes: int
    rounds: int  # of its loop
    along_rounds: float  # bytes from one round to the next; infinite if irregular
    along_cells: float  # and from one cell to the next
    is_reused: bool  # whether many cells share what it loads
    access: n.Access | None  # None if the loops only compute


class TeamModel:
    def __init__(self, workload: Workload, kernel: n.Kernel, loops: list[n.For]) -> None:
        """For these loops of the flattened kernel."""
        self.workload, self.kernel, self.loops = workload, kernel, loops
        self.grid, self.cells = workload.grid, workload.cells
        self.context, self.machine = workload.context, workload.machine
        self.values = typical_values(self.kernel, self.context.values)

    def rounds_of(self, loop: n.For) -> int:
        return prod(self._counts_of(loop))

    def _counts_of(self, loop: n.For) -> list[int]:
        return [expected_count(c, self.kernel, self.values) or 0 for c in nest_of(loop).counters]

    def stream(self, loops: list[n.For]) -> _Stream | None:
        streams = (
            self._stream_of(node, loop)
            for loop in loops
            for node in walk(loop)
            if isinstance(node, n.Access)
        )
        if loops and not any(map(touches_objects, loops)):
            return _Stream(0, max(map(self.rounds_of, loops)), math.inf, math.inf, True, None)
        return max(filter(None, streams), key=lambda stream: stream[:-1], default=None)

    def _stream_of(self, access: n.Access, loop: n.For) -> _Stream | None:
        """None for an access that is the same in every round."""
        indices, nest = indices_in(self.kernel), nest_of(loop)
        formulas, cell_bytes = self.context.sizes[access.object], access.object.element.bytes
        along_rounds = [self.bytes_along(access, counter) for counter in nest.counters]
        if not any(along_rounds):
            return None
        axis = next((axis for axis, side in enumerate(self.grid) if side > 1), None)
        along_cells = math.inf if axis is None else self.bytes_along(access, axis)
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
        return _Stream(cells * cell_bytes, rounds, along_rounds[-1], along_cells, is_reused, access)

    def bytes_along(self, access: n.Access, axis: Axis) -> float:
        indices, size = indices_in(self.kernel), self.context.sizes[access.object]
        form = indices.address(access, size)
        stride = self._stride(form, axis)
        if axis in form.irregular and None not in form.irregular:
            starts = {c: evaluate(loop.start, self.values) for c, loop in indices.loops.items()}
            position = substitute(build.linear_index(access, size), fixed_integers(self.kernel))
            stride = probed_stride(position, axis, {**self.values, **starts}) or stride
        return stride * access.object.element.bytes

    def _stride(self, form: IndexForm, axis: Axis) -> float:
        if axis in form.irregular:
            return math.inf
        if axis not in form.strides:
            return 0
        formula = indices_in(self.kernel).expression(form.strides[axis])
        stride = evaluate(formula, self.values) if formula else None
        return math.inf if stride is None else abs(stride)

    def proposals(self) -> Iterator[KernelSchedule]:
        if not (stream := self.stream(self.loops)) or stream.rounds < _LEAST_ROUNDS:
            return
        # Memory is kept busy only by several times the invocations that keep the arithmetic busy.
        wanted, unroll = 4 * self.machine.invocations, self.machine.unroll
        gains_little = stream.is_reused or self._is_ragged()
        is_few = self.cells <= wanted // 8 if gains_little else self.cells < wanted // 2
        lanes = power_above(ceil_div(stream.rounds, self._rounds_per_lane()))
        needs_more = self.cells < self.machine.cores or self._fits_a_double_team(stream)
        most = min(_LARGEST_TEAM_GROUP * (2 if needs_more else 1), self.machine.largest_group)
        largest = power_below(min(most, self.context.profile.limit("max_invocations")))
        if self.has_columns(stream):
            cells = min(_COLUMNS, power_above(self.cells))
            keeps_row = len(self.loops) > 1 and lanes <= largest // cells and not stream.is_reused
            if not keeps_row:
                lanes = min(lanes, largest // cells, power_above(wanted // self.cells))
            if (is_few or keeps_row) and lanes > 1:
                yield KernelSchedule(Tile(), (cells, lanes, 1), unroll, Sharing.COLUMNS)
        elif is_few or (stream.along_rounds <= SECTOR and not gains_little) or self._scatters():
            if len(self.loops) == 1 and self.cells * min(lanes, largest) > wanted // 2:
                # With no row to keep in registers, more lanes only take longer to add up.
                lanes = min(max(power_below(stream.rounds / 16), min(lanes, _COLUMNS)), 256)
            lanes = min(max(lanes, _LEAST_LANES), largest)
            cells = min(max(min(_TEAM_GROUP, largest) // lanes, 1), power_above(self.cells))
            # The rounds that are left over run one by one, so a short loop is unrolled less.
            if len(self.loops) == 1 or stream.rounds % (lanes * unroll):
                unroll = min(unroll, power_below(max(stream.rounds / lanes / 4, 4)))
            yield KernelSchedule(Tile(), (lanes, cells, 1), unroll, Sharing.ROWS)

    def _rounds_per_lane(self) -> int:
        fitting = self.machine.most_loaded_words / max(words_per_round(self.kernel), 1)
        return power_below(min(_ROUNDS_PER_LANE, fitting))

    def _scatters(self) -> bool:
        """Whether each cell walks along a long row of its own, which no tile would share.

        Even from the cache, a load then takes a turn for each invocation.
        """
        axes = [axis for axis, side in enumerate(self.grid) if side > 1]
        for loop in self.loops:
            nest = nest_of(loop)
            row = self._counts_of(loop)[-1]
            is_long = row >= _COLUMNS and self.rounds_of(loop) >= _LONG_WALK
            for access in (node for node in walk(loop) if is_long and isinstance(node, n.Access)):
                if 0 < self.bytes_along(access, nest.counters[-1]) <= _VECTOR and all(
                    self.bytes_along(access, axis) > SECTOR for axis in axes
                ):
                    return True
        return False

    def better_innermost(self, loop: n.For) -> int | None:
        """The level of its nest along which lanes would load side by side, if they do not yet."""
        stream, nest = self.stream([loop]), nest_of(loop)
        if not (stream and stream.access) or self.has_columns(stream):
            return None
        levels = (
            level
            for level, (counter, count) in enumerate(
                zip(nest.counters, self._counts_of(loop), strict=True)
            )
            if 0 < self.bytes_along(stream.access, counter) <= _VECTOR and count >= _LEAST_LANES
        )
        return max(levels, default=None) if stream.along_rounds > SECTOR else None

    def _is_ragged(self) -> bool:
        """Whether a lane would divide in each round, by a short row's length that each cell has."""
        rows = (nest_of(loop).counts[1:] for loop in self.loops)
        return any(
            variance_in(self.kernel).of(count) and (evaluate(count, self.values) or 0) < _COLUMNS
            for counts in rows
            for count in counts
        )

    def _fits_a_double_team(self, stream: _Stream) -> bool:
        """Whether that would keep a row in registers, which takes rounds that are baked in."""
        is_baked = all(evaluate(nest_of(loop).rounds) for loop in self.loops)
        is_reread = len(self.loops) > 1 and not self.has_columns(stream)
        fits = stream.rounds <= 2 * _LARGEST_TEAM_GROUP * _ROUNDS_PER_LANE
        return is_baked and is_reread and fits and stream.along_rounds <= _SCALAR

    def _breadth(self, stream: _Stream) -> float:
        """How many cores' share of memory's speed one large team can use."""
        return _WIDE_BREADTH if _VECTOR <= stream.along_rounds <= SECTOR else 1

    def has_columns(self, stream: _Stream) -> bool:
        """Whether neighbouring cells, rather than neighbouring rounds, should be neighbours."""
        row = next((side for side in self.grid if side > 1), 1)
        is_short_row = row < _LEAST_LANES and 0 < stream.along_rounds <= _SCALAR
        return stream.along_cells <= SECTOR and self.cells >= 8 and not is_short_row

    def split_of(self, loop: n.For) -> Split:
        """It has one part where the loop should stay whole."""
        if self.machine.is_cpu and self.stream([loop]):
            return cpu_split(self.workload, loop, self.values)
        parts, (outer, *inner) = self.parts_for(loop), nest_of(loop).counts
        if inner and has_outside_effects(own_effects(loop)):
            # As one run of rounds, the nest would hide that each of them stores its own cell.
            parts = min(parts, evaluate(outer, self.values) or 1)
            return Split(self.kernel, loop, 0, parts, keeps_nest=True)
        return Split(self.kernel, loop, None, parts)

    def parts_for(self, loop: n.For) -> int:
        """Across how many groups to split the loop: 1 if its own cells fill the device."""
        busy = self.machine.invocations
        if not (stream := self.stream([loop])):
            return 1
        if self.has_columns(stream):
            cells, least_rounds = busy // 2, 128
        elif self.cells * self._breadth(stream) >= self.machine.cores:
            return 1  # a team of its own for each cell fills the device
        else:
            cells, least_rounds = busy // 32, 4096
        parts = power_below(min(cells / self.cells, stream.rounds / least_rounds))
        is_worthwhile = parts >= _LEAST_PARTS and self.cells * stream.rounds >= 4 * busy
        return parts if is_worthwhile else 1
