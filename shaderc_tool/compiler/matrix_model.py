"""Predicts the time of a product of cooperative matrices, for each shape of block.

A core's matrix units, its shared memory and its other instructions work side by side. A group that
has the core to itself also waits for each batch. The costs are estimates for an H100.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from math import ceil, prod
from typing import NamedTuple

from shaderc_tool.analysis.effects import effects_of
from shaderc_tool.analysis.nests import typical_values
from shaderc_tool.compiler.workload import Workload, expected_grid
from shaderc_tool.devices.workgroups import ceil_div
from shaderc_tool.ir import cooperative
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.elements import FLOAT16
from shaderc_tool.ir.types import words_of
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.schedule import KernelSchedule, Sharing, Tile
from shaderc_tool.passes.schedule.contraction import SIDES, sums_of
from shaderc_tool.passes.schedule.matrices.layout import STRIP_BYTES, Layout, matrix_unit
from shaderc_tool.passes.schedule.matrices.multiply import shares_of
from shaderc_tool.passes.schedule.matrices.shares import Share
from shaderc_tool.passes.schedule.split import Split
from shaderc_tool.targets.glsl import glslang

# What is tried.
_SUBGROUPS = [
    sides for sides in product((1, 2, 4), (1, 2, 4), (1, 2, 4, 8)) if 2 <= prod(sides) <= 8
]
_TILE_SIDES = (1, 2, 4)
_ROUNDS = (2, 4, 8, 16, 32, 64, 128, 256)
_PARTS = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)
_LEAST_LINES, _LEAST_TERMS = 8, 16  # along a side, and in a sum, for matrices to pay
_DEEPEST_BATCH = 512  # in terms
_MOST_FETCHED, _MOST_HELD = 64, 192  # registers for loads on their way, and for those and the sums
_MOST_PARTIAL_WORDS = 2**23
_MOST_EMULATED = 4  # products in a batch: lavapipe takes 0.2 s to compile each, and gains nothing

# What a core holds.
_WARP, _WARPS_AT_ONCE = 32, 4
_CORE_REGISTERS, _CORE_BYTES = 65_536, 200_000
_OTHER_REGISTERS = 48


class Costs(NamedTuple):
    """In cycles of a core."""

    multiply_add: float = 1 / 2200
    matrix_half: float = 1 / 64  # that a subgroup reads from shared memory
    strip: float = 4.0  # that a warp stages
    load: float = 5.0  # of a warp
    operation: float = 0.25  # of a warp
    result: float = 3.0  # a sum that a warp finishes
    batch_latency: float = 500
    pass_latency: float = 300
    group_latency: float = 1500
    overlap: float = 2.0  # the power in which work and waiting add up
    dispatch: float = 6000  # for adding up the parts of a split
    partial_word: float = 0.0011


_COSTS = Costs()


class _Side(NamedTuple):
    """What a share of one side costs."""

    share: Share
    loads: int
    words: int
    operations: float

    def copies(self, layout: Layout) -> int:
        """Those that an invocation stages in a batch."""
        return ceil_div(prod(layout.shares_in_batch(self.share)), layout.members)


def may_use_matrices(workload: Workload) -> bool:
    """Whether the device has them, and the kernel loads any halves."""
    objects = (each for each in effects_of(workload.kernel).reads if isinstance(each, n.Object))
    has_halves = any(object_.element.channel == FLOAT16 for object_ in objects)
    return has_halves and bool(matrix_unit(workload.profile))


def require_tools(workload: Workload) -> None:
    if workload.context.is_checked:
        raise DeclinedError("the checks cannot follow them")
    if glslang.lacks(cooperative.EXTENSION):
        raise DeclinedError(f"the glslang on the PATH is too old for {cooperative.EXTENSION}")


class MatrixModel:
    def __init__(self, workload: Workload) -> None:
        """For a device that has them. Declines if the kernel is no product of halves."""
        unit = matrix_unit(workload.profile)
        assert unit
        self.unit = unit
        self.kernel = kernel = workload.as_matrix_product
        self.machine = workload.machine
        self.grid = expected_grid(kernel, workload.context.values)
        self.shares = shares_of(kernel, workload.context)
        self._sides = [
            [_Side(share, share.loads, share.fetched_words, share.operations) for share in pair]
            for pair in self.shares
        ]
        values = typical_values(kernel, workload.context.values)
        self.contractions = [pair[0].contraction for pair in self.shares]
        if all(each.lies_along_batches(values) for each in self.contractions):
            raise DeclinedError("its operands are contiguous only along an axis that both vary on")
        self.counts = [[evaluate(c, values) or 1 for c in e.nest.counts] for e in self.contractions]
        self._layouts = dict(self._fitting(workload))
        lines = [self.grid[axis] * len(self.shares[0][axis].lines) for axis in SIDES]
        terms = sum(
            prod(c) * pair[0].depth for c, pair in zip(self.counts, self.shares, strict=True)
        )
        if min(lines) < _LEAST_LINES or terms < _LEAST_TERMS or not self._layouts:
            raise DeclinedError("its cells share too little, or each holds too much")
        require_tools(workload)
        if self.machine.is_cpu:
            most = max(_MOST_EMULATED, min(map(self._products, self._layouts.values())))
            self._layouts = {s: at for s, at in self._layouts.items() if self._products(at) <= most}

    def _products(self, layout: Layout) -> int:
        """Of matrices, in a subgroup's code for one batch."""
        terms = layout.rounds * sum(pair[0].depth for pair in self.shares)
        return prod(layout.tile) * terms // layout.terms_at_once

    def _fitting(self, workload: Workload) -> Iterator[tuple[KernelSchedule, Layout]]:
        """With one batch in shared memory. Whether two pay is left to the tuner."""
        one_share_each = max(sum(side.words for side in pair) for pair in self._sides)
        most_fetched = max(_MOST_FETCHED, one_share_each)
        for (across, down, layers), width, height, rounds in product(
            _SUBGROUPS, _TILE_SIDES, _TILE_SIDES, _ROUNDS
        ):
            group = across * self.unit.subgroup, down, layers
            schedule = KernelSchedule(Tile((width, height, 1)), group, 1, Sharing.MATRICES, rounds)
            with suppress(DeclinedError):
                layout = Layout(self.unit, schedule, self.shares)
                if (
                    layout.members <= workload.profile.limit("max_invocations")
                    and rounds * max(pair[0].depth for pair in self.shares) <= _DEEPEST_BATCH
                    and self._fetched(layout) <= min(most_fetched, _MOST_HELD - self._sums(layout))
                ):
                    yield schedule, layout

    def _sums(self, layout: Layout) -> int:
        """The registers for an invocation's."""
        return len(self.shares) * prod(layout.lines) * layout.layers // layout.members

    def _fetched(self, layout: Layout) -> int:
        return max(sum(side.words * side.copies(layout) for side in pair) for pair in self._sides)

    def ranked(self) -> list[KernelSchedule]:
        """The best first."""
        return sorted(self._layouts, key=self.time)

    def best_parts(self) -> int:
        """Into how many to split its longest loop, if the blocks are too few for the device."""
        if len(self.contractions) > 1 or len(self.contractions[0].loops) > 1:
            return 1
        longest = max(self.counts[0])
        most = _MOST_PARTIAL_WORDS // (prod(self.grid) * self._words_of_cell)
        return min(
            (1, *(parts for parts in _PARTS if parts <= most and longest % parts == 0)),
            key=lambda parts: min(self.time(schedule, parts) for schedule in self._layouts),
        )

    def split(self) -> Split | None:
        if (parts := self.best_parts()) == 1:
            return None
        contraction, counts = self.contractions[0], self.counts[0]
        level = contraction.level_of(contraction.nest.counters[counts.index(max(counts))])
        # An outer loop stays there, so that what was contiguous along the nest still is.
        return Split(self.kernel, contraction.loops[0], level, parts, keeps_nest=level == 0)

    @property
    def _words_of_cell(self) -> int:
        return sum(words_of(total.variable.type) for total in sums_of(self.kernel))

    def time(self, schedule: KernelSchedule, parts: int = 1, costs: Costs = _COSTS) -> float:
        layout = self._layouts[schedule]
        warps, subgroups = layout.members / _WARP, prod(layout.subgroups)
        busy = prod(layout.lines) * len(self.shares) * layout.layers / _WARP * costs.result
        waits = costs.group_latency + layout.passes * costs.pass_latency
        for counts, sides in zip(self.counts, self._sides, strict=True):
            batches = ceil_div(ceil_div(prod(counts), parts), layout.rounds)
            depth = layout.rounds * sides[0].share.depth
            read = subgroups * depth * sum(layout.tile[a] * layout.shape[a] for a in SIDES)
            cycles = max(prod(layout.lines) * depth * costs.multiply_add, read * costs.matrix_half)
            for side in sides:
                each = len(side.share.strips) * costs.strip + side.loads * costs.load
                cycles += (
                    warps * side.copies(layout) * (each + side.operations * costs.operation) / 2
                )
            busy += batches * cycles
            waits += batches * costs.batch_latency
        blocks = parts * prod(map(ceil_div, self.grid, (*layout.cells, 1)))
        per_core = ceil_div(blocks, self.machine.cores)
        alone = busy * max(_WARPS_AT_ONCE / warps, 1) + waits
        waiting = ceil(per_core / self._groups_at_once(layout)) * alone
        time = float(
            ((per_core * busy) ** costs.overlap + waiting**costs.overlap) ** (1 / costs.overlap)
        )
        if parts > 1:
            time += (
                costs.dispatch + parts * prod(self.grid) * self._words_of_cell * costs.partial_word
            )
        return time

    def _groups_at_once(self, layout: Layout) -> int:
        registers = (self._sums(layout) + self._fetched(layout) + _OTHER_REGISTERS) * layout.members
        return max(
            min(_CORE_REGISTERS // registers, _CORE_BYTES // (layout.strips * STRIP_BYTES)), 1
        )
