"""Runs one contraction for a block of cells, a batch of rounds at a time.

    fetch(0);
    for (each batch) { barrier; stage what was fetched; fetch(the next); barrier; compute; }
    for (each batch that is not whole) { fetch it; barrier; stage it; barrier; compute; }

The loads of the next rounds fly while these are computed. A batch runs along one loop of a nest
where it can, so that its loads share their guards, and lie at fixed distances from each other.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from math import prod
from typing import NamedTuple

from shaderc_tool.analysis.effects import can_read_ahead
from shaderc_tool.analysis.nests import Nest, typical_values
from shaderc_tool.analysis.quads import QUAD, Quads
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.places import place_of
from shaderc_tool.ir.types import FLOAT, INT, Numeric
from shaderc_tool.ir.walk import scoped, substitute, symbols, walk
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.schedule import Cell, groups
from shaderc_tool.passes.schedule.block_layout import Block, multiple, quotient_and_rest
from shaderc_tool.passes.schedule.contraction import Contraction, Operand
from shaderc_tool.passes.schedule.feed import Batch, Feed, Layout
from shaderc_tool.passes.schedule.groups import Output, only_if

_LEAST_BATCHES = 2  # in a loop that they do not divide, for the rest to matter little


class Batching(NamedTuple):
    rounds: int  # in a batch
    level: int | None  # of the loop along which batches run; None for the whole nest


def batching_for(counts: Sequence[int], most_rounds: int) -> Batching:
    """For a nest whose loops have these counts. It is taken whole if all of them are short."""
    rounds = min(most_rounds, 1 << max(prod(counts), 1).bit_length() - 1)
    for level, count in reversed(list(enumerate(counts))):
        if count >= _LEAST_BATCHES * rounds or count % rounds == 0:
            return Batching(rounds, level)
    return Batching(rounds, None)


class Staging:
    def __init__(
        self,
        contraction: Contraction,
        block: Block,
        totals: Mapping[n.Symbol, Mapping[Cell, n.Symbol]],
        context: Context,
    ) -> None:
        """`totals` has each cell's variable for each of the loop's sums."""
        self.contraction = contraction
        self.block = block
        self.totals = totals
        self.context = context
        self.output: Output = []
        nest = contraction.nest
        self.values = typical_values(contraction.kernel, context.values)
        most = context.schedule.rounds
        counts = [evaluate(count, self.values) or most for count in nest.counts]
        self.rounds, level = batching_for(counts, most)
        inner = nest.loops if level is None else (nest.loops[level],)
        heads = {loop: block.for_all_cells(loop, contraction) for loop in nest.loops}
        self.inner = Nest(tuple(heads[loop] for loop in inner), ())
        self.outer = Nest(tuple(heads[loop] for loop in nest.loops if loop not in inner), ())
        count = block.unless_skipped(self.inner.rounds, contraction)
        self.count = build.saved("rounds", count, self.output)
        self.feeds: dict[tuple[Layout, bool], Feed] = {}  # also by whether it is for a fringe
        self.staged: dict[n.Symbol, tuple[Feed, n.Symbol]] = {}  # each operand's, with its array
        for operand, layout in zip(contraction.operands, self._layouts(), strict=True):
            self._place(operand, layout)
        for feed in self.feeds.values():
            feed.prepare(self.output)

    def _place(self, operand: Operand, layout: Layout) -> None:
        block, symbol = self.block, operand.symbol
        padding = max(layout.run, layout.fringe)
        length = self.context.schedule.rounds * (block.sides[operand.axis] + padding)
        taken = [array for _, array in self.staged.values()]
        array = block.array(f"{symbol.name}_block", symbol.type, length, taken)
        for is_fringe in (False, True) if layout.reach else (False,):
            if (layout, is_fringe) not in self.feeds:
                self.feeds[layout, is_fringe] = Feed(
                    layout, self.contraction, block, self.inner, self.rounds, is_fringe=is_fringe
                )
            self.feeds[layout, is_fringe].add(operand, array)
        self.staged[symbol] = self.feeds[layout, False], array

    def _layouts(self) -> list[Layout]:
        """An object's loads are wide only if all operands can have them so."""
        operands = self.contraction.operands
        layouts = list(map(self._layout, operands))
        objects = [
            {load.object for load in self.contraction.loads_of(operand)} for operand in operands
        ]
        pairs = list(zip(layouts, objects, strict=True))
        narrow = {object_ for layout, own in pairs if layout.width == 1 for object_ in own}
        return [layout._replace(width=1) if own & narrow else layout for layout, own in pairs]

    def _layout(self, operand: Operand) -> Layout:
        axis, loads = operand.axis, self.contraction.loads_of(operand)
        assert isinstance(operand.symbol.type, Numeric)
        run = min(self.block.tile.size[axis], QUAD) if operand.symbol.type.is_scalar else 1
        along_rounds = self.contraction.lies_along(self.inner.counters[-1], operand, self.values)
        quads = Quads(self.contraction.kernel, self.inner.counters[-1] if along_rounds else axis)
        if along_rounds:
            loop = self.inner.loops[-1]
            is_aligned = evaluate(loop.start) == 0 and evaluate(loop.step) == 1
            is_aligned &= self.rounds >= QUAD and quads.is_multiple(loop.end)
        else:
            is_aligned = self.block.runs[axis] == run == QUAD and not operand.at_later_taps
            is_aligned &= quads.is_multiple(self.block.grid[axis])
        is_wide = is_aligned and all(self.block.views.can_widen(load, quads) for load in loads)
        # Four cells may differ in a condition, so a load that must stay under it serves only one.
        if any(isinstance(node, n.Select) for node in walk(operand.value)):
            is_wide &= all(map(can_read_ahead, loads))
        return Layout(axis, run, along_rounds, QUAD if is_wide else 1, len(operand.at_later_taps))

    def body(self) -> n.Body:
        output, outer = self.output, self.outer
        passes = build.saved("passes", outer.rounds, output) if outer.loops else build.expr(1)
        whole, rest = quotient_and_rest(self.count, self.rounds)
        self._whole_batches(
            build.saved("batches", build.binary("*", whole, passes), output), passes
        )
        if not groups.divides(self.rounds, self.inner.rounds):
            counter, steps = build.local("pass", INT), Output()
            first = build.binary("*", whole, self.rounds)
            batch = self._batch(first, build.expr(counter), self.count, steps)
            steps += *self._fetch(batch), groups.barrier(), *self._stage(batch), groups.barrier()
            steps += self._compute(batch, rest, 1)
            last = [groups.counted_loop(counter, 0, passes, 1, steps)] if outer.loops else steps
            output += only_if([build.binary(">", rest, 0)], last)
        return tuple(output)

    def _whole_batches(self, count: n.Expr, passes: n.Expr) -> None:
        def batch_at(number: n.Expr, before: Output) -> Batch:
            """Those that read the same stretch of the inner loop follow each other."""
            first = build.binary("*", build.binary("/", number, passes), self.rounds)
            return self._batch(first, build.binary("%", number, passes), None, before)

        def fetch(number: n.Expr) -> n.Body:
            before: Output = []
            loads = self._fetch(batch_at(number, before))
            return scoped((*before, *loads))

        counter, steps = build.local("batch", INT), Output()
        batch = batch_at(build.expr(counter), steps)
        following = build.builtin("min", build.binary("+", counter, 1), build.plus(count, -1))
        # The loads stand before a barrier, so that no driver puts them off until they are needed.
        steps += groups.barrier(), *self._stage(batch), *fetch(following), groups.barrier()
        unroll = min(self.context.schedule.unroll, self.rounds)
        steps += self._compute(batch, build.expr(self.rounds), unroll)
        self.output += only_if([build.binary(">", count, 0)], fetch(build.expr(0)))
        self.output.append(groups.counted_loop(counter, 0, count, 1, steps))

    def _batch(self, first: n.Expr, place: n.Expr, count: n.Expr | None, before: Output) -> Batch:
        counters = self.outer.counters_at(place).items()
        saved = {counter: build.saved(counter.name, value, before) for counter, value in counters}
        return Batch(build.saved("first_round", first, before), saved, count)

    def _fetch(self, batch: Batch) -> n.Body:
        return tuple(chain(*(feed.fetch(batch) for feed in self.feeds.values())))

    def _stage(self, batch: Batch) -> n.Body:
        stores = chain(*(feed.stage(batch) for feed in self.feeds.values()))
        return scoped(tuple(stores))

    def _compute(self, batch: Batch, count: n.Expr, unroll: int) -> n.Body:
        counter, is_whole = build.local("step", INT), evaluate(count) == unroll
        start = build.expr(0 if is_whole else counter)
        rounds = (self._round(batch, build.plus(start, more)) for more in range(unroll))
        body = tuple(chain(*(map(scoped, rounds) if unroll > 1 else rounds)))
        return body if is_whole else (groups.counted_loop(counter, 0, count, unroll, body),)

    def _round(self, batch: Batch, step: n.Expr) -> n.Body:
        output: Output = []
        counters = batch.counters | self.inner.counters_at(build.binary("+", batch.first, step))
        values: dict[n.Symbol, list[n.Expr]] = {}  # of each operand, along its side of the tile
        owners = {symbol: each for each in self.contraction.operands for symbol in each.symbols}
        for target, op, value, _ in self.contraction.terms:
            used = {symbol: owners[symbol].axis for symbol in symbols(value) if symbol in owners}
            for symbol in used:
                if symbol not in values:
                    values |= self._read(owners[symbol], step, output)
            variable = place_of(target)
            assert isinstance(variable, n.Symbol)
            cells = self.totals[variable].items()
            # In this order, NVIDIA's driver gives scalars the fewest clashes of register banks.
            ordered = dict(sorted(cells, key=self._turn) if target.type == FLOAT else cells)
            for total, cell in {total: cell for cell, total in ordered.items()}.items():
                operands = {operand: values[operand][cell[axis]] for operand, axis in used.items()}
                term = groups.at_cell(value, self.block.coordinates(cell), counters | operands)
                place = substitute(target, {variable: build.expr(total)})
                output.append(build.store(place, term, op, span=value.span))
        return tuple(output)

    def _turn(self, entry: tuple[Cell, n.Symbol]) -> Cell:
        """Column by column. In a snake, each product shares an operand with the one before."""
        (x, y, z), _ = entry
        return x, -y if x % 2 and self.context.snakes_products else y, z

    def _read(self, operand: Operand, step: n.Expr, output: Output) -> dict[n.Symbol, list[n.Expr]]:
        """Its values along its side of the tile, at each tap."""
        feed, array = self.staged[operand.symbol]
        block, (axis, run, *_, reach) = self.block, feed.layout
        row = multiple(step, feed.pitch, build.binary("*", block.lanes[axis], run))
        row = build.saved("row", row, output)
        values: dict[n.Symbol, list[n.Expr]] = {symbol: [] for symbol in operand.symbols}
        for column in range(block.tile.size[axis] // run):
            first = column * run * block.group[axis]
            parts = [build.index(array, build.plus(row, first + at)) for at in range(run + reach)]
            window = list(_in_vectors(operand.symbol, parts, run, output))
            for tap, symbol in enumerate(operand.symbols):
                values[symbol] += (window[(at + tap) ^ feed.swaps_pairs] for at in range(run))
        return values


def _in_vectors(like: n.Symbol, parts: list[n.Expr], run: int, output: Output) -> Iterator[n.Expr]:
    """The parts, which are read so many at a time."""
    assert isinstance(like.type, Numeric)
    for first in range(0, len(parts), run):
        if len(own := parts[first : first + run]) == 1:
            yield build.saved(like.name, own[0], output)
        else:
            vector = build.construct(like.type._replace(rows=len(own)), *own)
            vector = build.saved(like.name, vector, output)
            yield from (build.component(vector, at) for at in range(len(own)))
