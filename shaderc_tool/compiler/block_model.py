"""Predicts the time of a product that is staged in shared memory, for each shape of block.

A core is either busy with its groups' instructions, or waits, if too few groups fit on it to
cover each other's loads and barriers. The costs are cycles, fitted to timings on an H100.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product
from math import ceil, prod
from operator import mul
from typing import NamedTuple

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.analysis.nests import count_of, typical_values
from shaderc_tool.analysis.numbering import Numbering
from shaderc_tool.analysis.quads import QUAD
from shaderc_tool.analysis.round_guesses import guessed_count
from shaderc_tool.analysis.variance import Axes
from shaderc_tool.compiler.cost_model import power_below
from shaderc_tool.compiler.reuse import per_tile
from shaderc_tool.compiler.workload import Workload, expected_grid
from shaderc_tool.devices.workgroups import ceil_div
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Values, evaluate
from shaderc_tool.ir.places import root_of
from shaderc_tool.ir.types import words_of
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.schedule import KernelSchedule, Sharing, Tile
from shaderc_tool.passes.schedule.contraction import SIDES, Contraction, contractions_of, sums_of
from shaderc_tool.passes.schedule.groups import divides
from shaderc_tool.passes.schedule.split import Split
from shaderc_tool.passes.schedule.staging import batching_for

# What is tried.
_GROUPS = ((16, 16, 1), (16, 8, 1), (8, 16, 1), (32, 8, 1), (8, 32, 1), (32, 4, 1), (8, 8, 1))
_TILE_SIDES = (1, 2, 4, 8)
_ROUNDS = (2, 4, 8, 16, 32)
_PARTS = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256)
_LEAST_SIDE, _LEAST_WORK = 8, 16  # of the grid, and of a cell, for staging to pay
_SHORTEST_SIDE, _LONG_STREAM = 4, 4096  # the latter in rounds times the other side's cells
_LONG_LOOP = 16  # rounds
_LEAST_DEPTH = 8  # words that a batch stages for each row or column
_LEAST_PART = 4  # in rounds
_MOST_UNROLLED = 1024  # operations, so that compiling stays quick
_MOST_FETCHED = 40  # words that an invocation holds on their way to shared memory
_MOST_SUMS, _MOST_HELD = 96, 104  # its registers for sums, and for those and such words
_MOST_PARTIAL_WORDS = 2**23
_FULL_TILE, _SMALL_TILE, _SHORT_SUM = 64, 8, 128  # in cells, cells and rounds
_MOST_UNROLLED_WITH_TAPS = 4  # rounds; with more, the driver reads far ahead and spills
_BYTES_PER_WORD = 5  # in shared memory, with padding

# What a core holds.
_WARP, _SCHEDULERS = 32, 4
_CORE_REGISTERS, _CORE_WORDS = 65_536, 16_384
_OTHER_REGISTERS, _REGISTERS_OF_FORMULAS = 48, 12  # beyond the sums and what is fetched
_FEW_OPERANDS = 4
_SQUEEZED = 1.15
_SQUEEZED_GROUP = 256  # the driver holds its invocations to the registers that let two groups fit

# What a warp pays: for an operation, a read of shared memory, a load, a staged word, a result.
_OPERATION, _READ, _LOAD, _WORD, _RESULT = 0.25, 0.8, 1.8, 1.8, 13.5
_LINE = 1.0  # of the cache, that a load touches
_COUNTERS = 8  # of a load, where a batch runs through a whole nest
_SLOW_ROUNDS = 1.9  # the factor for those that fill no batch
_BATCH_LATENCY, _GROUP_LATENCY = 30, 3200
_OVERLAP = 3.5  # the power in which work and waiting add up
_DISPATCH, _PARTIAL_WORD = 8400, 0.0011  # for adding up the parts of a split


class _Side(NamedTuple):
    """What a round stages for one row, or for one column."""

    loads: int
    is_scattered: bool  # so that each row or column has its own lines of the cache
    scalars: int
    vectors: int
    words: int
    fringes: int  # its operands that slide, and so have one


class _Loop(NamedTuple):
    counts: list[int]  # the rounds of each loop of its nest
    work: Counter[Axes]  # a cell's operations in a round, by the axes that they vary on
    sides: list[_Side]
    row: int | None  # the level of a long loop along which operands lie, if not the longest

    def staged_words(self, block: Sequence[int]) -> int:
        return sum(side.words * cells for side, cells in zip(self.sides, block, strict=False))

    def cycles(
        self, schedule: KernelSchedule, parts: int, divided: int | None
    ) -> tuple[float, int]:
        """Those that a warp takes, and its batches. By default the longest loop is divided."""
        assert schedule.workgroup
        counts = list(self.counts)
        divided = counts.index(max(counts)) if divided is None else divided
        counts[divided] = ceil_div(counts[divided], parts)
        rounds, level = batching_for(counts, schedule.rounds)
        inner = prod(counts) if level is None else counts[level]
        load = _LOAD + (_COUNTERS if level is None and len(counts) > 1 else 0)
        if level is not None and self.row not in (None, level):
            load += _WARP * _LINE
        per_round, per_batch = per_tile(self.work, schedule.tile) * _OPERATION, 0.0
        for side, cells, lanes in zip(
            self.sides, schedule.tile.size, schedule.workgroup, strict=False
        ):
            quads = (side.scalars + side.fringes) * ceil_div(cells, QUAD)
            per_round += (quads + side.vectors * cells) * _READ
            shares = ceil_div(rounds * cells * lanes, prod(schedule.workgroup))
            if side.fringes:
                shares += 1
            per_batch += shares * (side.loads * load + side.words * _WORD)
            if side.is_scattered:
                per_batch += side.loads * cells * lanes * _LINE * _WARP / prod(schedule.workgroup)
        passes, batches = prod(counts) // inner, ceil_div(inner, rounds)
        weighted = inner + inner % rounds * (_SLOW_ROUNDS - 1)
        return passes * (weighted * per_round + batches * per_batch), passes * batches


def _loop_of(contraction: Contraction, values: Values) -> _Loop:
    work: Counter[Axes] = Counter()
    for term in contraction.terms:
        operations = max(own_effects(term.value).size // 3, 1)
        work[contraction.axes_of_terms(term)] += words_of(term.target.type) * operations
    counts = [
        evaluate(count_of(loop), values)
        or guessed_count(loop.counter, contraction.kernel, values)
        or 1
        for loop in contraction.nest.loops
    ]
    longest = contraction.nest.counters[counts.index(max(counts))]
    sides, numbering = [], Numbering()
    for axis in SIDES:
        own = [operand for operand in contraction.operands if operand.axis == axis]
        loads = {numbering.form(load) for operand in own for load in contraction.loads_of(operand)}
        is_scattered = any(contraction.lies_along(longest, operand, values) for operand in own)
        words = [words_of(operand.value.type) for operand in own]
        scalars = words.count(1)
        fringes = sum(bool(operand.at_later_taps) for operand in own)
        vectors = len(words) - scalars
        sides.append(_Side(len(loads), is_scattered, scalars, vectors, sum(words), fringes))
    rows = (
        level
        for level, counter in enumerate(contraction.nest.counters)
        if counts[level] >= _LONG_LOOP and not any(side.is_scattered for side in sides)
        if any(contraction.lies_along(counter, each, values) for each in contraction.operands)
    )
    return _Loop(counts, work, sides, max(rows, default=None))


def _is_lean(contraction: Contraction) -> bool:
    """Whether it only multiplies a few scalars that it loads."""
    values = [operand.value for operand in contraction.operands]
    are_loads = all(isinstance(root_of(v), n.Access) and words_of(v.type) == 1 for v in values)
    are_products = all(own_effects(term.value).size <= 3 for term in contraction.terms)
    return are_loads and are_products and len(values) <= _FEW_OPERANDS


def _block_of(schedule: KernelSchedule) -> list[int]:
    assert schedule.workgroup
    return list(map(mul, schedule.tile.size, schedule.workgroup))


class BlockModel:
    def __init__(self, workload: Workload) -> None:
        """Declines if the kernel is no product, or too small a one."""
        self.kernel = kernel = workload.as_product
        self.machine = workload.machine
        self.grid = expected_grid(kernel, workload.context.values)
        self.contractions = contractions_of(kernel)
        values = typical_values(kernel, workload.context.values)
        if all(each.lies_along_batches(values) for each in self.contractions):
            raise DeclinedError("its operands are contiguous only along an axis that both vary on")
        self.loops = [_loop_of(each, values) for each in self.contractions]
        self._slides = any(each.taps for each in self.contractions)
        self.sums: Counter[Axes] = Counter()  # their words, by the axes that they vary on
        for total in sums_of(kernel):
            self.sums[total.axes] += words_of(total.variable.type)
        # A word that is not loaded four at a time, or at a known distance, also needs an address.
        counts = (each.nest.rounds for each in self.contractions)
        is_aligned = all(divides(QUAD, size) for size in (*kernel.grid[:2], *counts))
        self._registers_per_word = 1 if is_aligned else 2
        self._other_registers = _OTHER_REGISTERS
        if not all(map(_is_lean, self.contractions)):
            self._other_registers += _REGISTERS_OF_FORMULAS
        room = workload.profile.limit("max_shared_memory_bytes") // _BYTES_PER_WORD
        self._schedules = [each for each in self._fitting(room) if not self._would_spill(each)]
        self._at_once = cache(self._groups_at_once)  # asked again for each way to split
        work = sum(prod(loop.counts) * loop.work.total() for loop in self.loops)
        if not self._is_wide_enough() or work < _LEAST_WORK or not self._schedules:
            raise DeclinedError("its cells share too little, or each holds too much")

    def _is_wide_enough(self) -> bool:
        """A block along a long stream waits for memory, so its idle cells cost nothing."""
        shorter, longer = sorted(self.grid[:2])
        is_stream = all(len(loop.counts) == 1 for loop in self.loops)
        is_stream &= longer * self.loops[0].counts[0] >= _LONG_STREAM
        if shorter > 1 and longer >= _LONG_STREAM and self._would_scatter():
            return True
        return shorter >= (_SHORTEST_SIDE if is_stream else _LEAST_SIDE)

    def _would_scatter(self) -> bool:
        """Whether, in a nest that was not staged, each cell would walk along a row of its own."""
        longer = max(SIDES, key=self.grid.__getitem__)
        return all(
            len(loop.counts) > 1
            and loop.sides[longer].is_scattered
            and max(loop.counts) >= _LONG_LOOP
            for loop in self.loops
        )

    def _fitting(self, room: int) -> Iterator[KernelSchedule]:
        for group, width, height in product(_GROUPS, _TILE_SIDES, _TILE_SIDES):
            tile = Tile((width, height, 1))
            block = list(map(mul, tile.size, group))
            is_too_long = any(tile.size[a] > 1 and block[a] >= 2 * self.grid[a] for a in SIDES)
            held = per_tile(self.sums, tile)
            if is_too_long or held > _MOST_SUMS:
                continue
            staged = max(loop.staged_words(block) for loop in self.loops)
            work = max(per_tile(loop.work, tile) for loop in self.loops)
            fetched = min(
                _MOST_FETCHED, max(_MOST_HELD - held, 2 * _LEAST_DEPTH) / self._registers_per_word
            )
            least, most = _LEAST_DEPTH * sum(block[:2]), min(room, fetched * prod(group))
            for rounds in (rounds for rounds in _ROUNDS if least <= rounds * staged <= most):
                unroll = power_below(min(rounds, _MOST_UNROLLED / work))
                if self._slides:
                    unroll = min(unroll, _MOST_UNROLLED_WITH_TAPS)
                yield KernelSchedule(tile, group, unroll, Sharing.BLOCKS, rounds)

    def ranked(self) -> list[KernelSchedule]:
        """The best first."""
        best, *others = sorted(self._schedules, key=self.time)
        return list(dict.fromkeys([self._with_shorter_batches(best), best, *others]))

    def _with_shorter_batches(self, schedule: KernelSchedule) -> KernelSchedule:
        """As measured, 32 rounds pay only in small tiles, and 16 not in a full tile's short sum."""
        cells, rounds = prod(schedule.tile.size), schedule.rounds
        is_short = sum(prod(loop.counts) for loop in self.loops) <= _SHORT_SUM
        most = 32 if cells <= _SMALL_TILE else 8 if cells >= _FULL_TILE and is_short else 16
        shorter = schedule._replace(rounds=min(rounds, most), unroll=min(schedule.unroll, most))
        return shorter if shorter in self._schedules else schedule

    def split(self) -> Split | None:
        """Along one of its loops, if the blocks are too few for the device."""
        words, (loop, *others) = prod(self.grid) * self.sums.total(), self.loops
        if (
            others
            or len(self.contractions[0].loops) > 1
            or words >= self.machine.cells * self.machine.invocations
        ):
            return None
        most = min(max(loop.counts), prod(loop.counts) // _LEAST_PART, _MOST_PARTIAL_WORDS // words)
        longest = loop.counts.index(max(loop.counts))
        ways = [(parts, longest) for parts in (1, *_PARTS) if parts <= max(most, 1)]
        # A part for each round of another loop may fill the cores more evenly.
        ways += [
            (count, at)
            for at, count in enumerate(loop.counts)
            if _LONG_LOOP <= count <= most and at not in (longest, loop.row)
        ]
        best, divided = min(
            ways, key=lambda way: min(self.time(schedule, *way) for schedule in self._schedules)
        )
        contraction = self.contractions[0]
        level = contraction.level_of(contraction.nest.counters[divided])
        return Split(self.kernel, contraction.loops[0], level, best) if best > 1 else None

    def time(self, schedule: KernelSchedule, parts: int = 1, divided: int | None = None) -> float:
        assert schedule.workgroup
        of_loops = [loop.cycles(schedule, parts, divided) for loop in self.loops]
        cycles = sum(own for own, _ in of_loops) + per_tile(self.sums, schedule.tile) * _RESULT
        batches = sum(own for _, own in of_loops)
        warps = prod(schedule.workgroup) / _WARP
        blocks = parts * prod(map(ceil_div, self.grid, _block_of(schedule)))
        per_core = ceil_div(blocks, self.machine.cores)
        busy = per_core * warps * cycles
        alone = max(warps, _SCHEDULERS) * cycles + batches * _BATCH_LATENCY + _GROUP_LATENCY
        waiting = ceil(per_core / self._at_once(schedule)) * alone
        time = float((busy**_OVERLAP + waiting**_OVERLAP) ** (1 / _OVERLAP))
        if parts > 1:
            time += _DISPATCH * self.machine.dispatch_share
            time += parts * prod(self.grid) * self.sums.total() * _PARTIAL_WORD
        return time

    def accesses_per_term(self, schedule: KernelSchedule) -> float:
        """The words that a block loads and stores, for each term that one of its cells adds up."""
        block = _block_of(schedule)
        loaded = sum(prod(loop.counts) * loop.staged_words(block) for loop in self.loops)
        terms = sum(prod(loop.counts) * loop.work.total() for loop in self.loops)
        return (loaded / prod(block) + self.sums.total()) / terms

    def _staged_words(self, schedule: KernelSchedule) -> int:
        return schedule.rounds * max(loop.staged_words(_block_of(schedule)) for loop in self.loops)

    def _group_registers(self, schedule: KernelSchedule) -> float:
        assert schedule.workgroup
        held = per_tile(self.sums, schedule.tile) + self._other_registers
        return (
            held * prod(schedule.workgroup)
            + self._staged_words(schedule) * self._registers_per_word
        )

    def _would_spill(self, schedule: KernelSchedule) -> bool:
        """The driver squeezes a group that is a little too large for two to fit on a core."""
        if self._needs_squeezing(schedule):
            assert schedule.workgroup
            return prod(schedule.workgroup) != _SQUEEZED_GROUP
        return 1 < 2 * self._group_registers(schedule) / _CORE_REGISTERS <= _SQUEEZED

    def _needs_squeezing(self, schedule: KernelSchedule) -> bool:
        """A full tile that slides survives that, and takes far too many registers without it."""
        return self._slides and prod(schedule.tile.size) >= _FULL_TILE

    def _groups_at_once(self, schedule: KernelSchedule) -> float:
        by_registers = _CORE_REGISTERS // self._group_registers(schedule)
        if self._needs_squeezing(schedule):
            by_registers = max(by_registers, 2)
        return max(min(by_registers, _CORE_WORDS // self._staged_words(schedule)), 1)
