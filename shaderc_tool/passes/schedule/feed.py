"""Brings a contraction's operands from memory to shared memory, a batch of rounds at a time.

In shared memory an operand has a row for each round, with a place for each cell along its side.
Arithmetic on a load would wait for it, so loads are made a batch ahead, and the rest of an
operand's formula is computed as it is staged.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from shaderc_tool.analysis.effects import can_read_ahead, own_effects
from shaderc_tool.analysis.nests import Nest
from shaderc_tool.analysis.numbering import Numbering
from shaderc_tool.analysis.quads import QUAD
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate, zero
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.ir.types import INT, UINT
from shaderc_tool.ir.walk import map_children, rewrite
from shaderc_tool.passes.schedule import groups
from shaderc_tool.passes.schedule.block_layout import Block, multiple, quotient_and_rest
from shaderc_tool.passes.schedule.contraction import Contraction, Operand
from shaderc_tool.passes.schedule.groups import Output, only_if

Values = dict[n.Symbol, n.Expr]


class Layout(NamedTuple):
    axis: int
    run: int  # of an invocation's cells that lie side by side in a row, to be read at once
    lies_along_rounds: bool  # whether its loads are more nearly contiguous there than along cells
    width: int  # the rounds or cells that one load covers
    reach: int = 0  # how many cells past the block its taps need, if it slides

    @property
    def fringe(self) -> int:
        """The places for those."""
        return 1 << (self.reach - 1).bit_length() if self.reach else 0

    def pitch(self, side: int) -> int:
        """Invocations that write one place of successive rows must not meet in one bank."""
        return side + max(self.fringe, self.run if self.lies_along_rounds or self.reach else 0)


class Batch(NamedTuple):
    first: n.Expr  # round, of the nest along which batches run
    counters: Values  # of the other loops
    end: n.Expr | None  # that nest's rounds, if the batch may pass their end


class _Share(NamedTuple):
    """A cell and a round whose operands an invocation stages, relative to its first such."""

    steps: int
    places: int


class Feed:
    """For the operands of one layout, which share their loads."""

    def __init__(
        self,
        layout: Layout,
        contraction: Contraction,
        block: Block,
        nest: Nest,
        rounds: int,
        *,
        is_fringe: bool = False,
    ) -> None:
        """Batches of so many rounds run along the nest. It fills the block or its fringe."""
        self.layout = layout
        self.block = block
        self.nest = nest
        self.rounds = rounds
        self.kernel, self.counters = contraction.kernel, contraction.nest.counters
        self.bounds = contraction.bounds
        self.taps = contraction.taps if layout.reach else None
        side = block.sides[layout.axis]
        self.first_place, self.side = (side, layout.fringe) if is_fringe else (0, side)
        self.pitch = layout.pitch(side)
        # A vector that is stored at once fixes its sums' registers. Read in the same order, each
        # operand would lie in the same bank as its sum, and their multiply-add would take longer.
        self.swaps_pairs = layout.axis == 0 and layout.run == QUAD and block.stores_quads
        self.swaps_pairs &= not layout.reach
        self.formulas: Values = {}  # by shared array
        self._numbering = Numbering()
        self._names: dict[object, n.Symbol] = {}
        self._loads: Values = {}
        self._invariants: Values = {}  # costly parts of the formulas that no round changes
        self._fetched: dict[_Share, dict[n.Symbol, n.Symbol]] = {}
        self._cells: dict[int, tuple[list[n.Expr], Values]] = {}  # by place; with its invariants

    def add(self, operand: Operand, array: n.Symbol) -> None:
        value = rewrite(operand.value, self._without_division)
        self.formulas[array] = self._without_loads(value, (), may_stray=operand.may_be_skipped)

    def _named(self, wish: str, node: n.Expr, value: n.Expr, table: Values) -> n.Expr:
        """A name to stand for the node. The table takes the value that is computed for it."""
        symbol = build.local(wish, node.type, node.precision)
        symbol = self._names.setdefault(self._numbering.form(value), symbol)
        table[symbol] = value
        return build.expr(symbol)

    def _without_division(self, node: Any) -> Any:
        """A driver would divide a coordinate by a uniform anew in each batch."""
        match node:
            case n.Binary("/" | "%", left, right) if node.type == INT and evaluate(right) is None:
                is_by_size = own_effects(right).reads <= self.kernel.sizes
                if is_by_size and own_effects(left).reads <= {GID, *self._invariants}:
                    return self._named("digit", node, node, self._invariants)
        return node

    def _without_loads(self, node: Any, tests: tuple[n.Expr, ...], *, may_stray: bool) -> Any:
        """`may_stray` is for code that the kernel as written might never run."""

        def part(child: n.Expr, *more: n.Expr) -> Any:
            return self._without_loads(child, tests + more, may_stray=may_stray)

        def kept_inside(root: n.Expr) -> n.Expr:
            return rewrite(root, self._within_object) if may_stray else root

        match node:
            case n.Access(object_) if not own_effects(node).reads.isdisjoint(self.counters):
                load: n.Expr = self.block.views.quad_of(node) if self.layout.width > 1 else node
                if tests and not can_read_ahead(node):
                    load = build.select(
                        build.chain("&&", tests), kept_inside(load), zero(load.type)
                    )
                elif (tests or may_stray) and not (can_read_ahead(node) and self._is_inside(node)):
                    load = rewrite(load, self._within_object)
                return self._named(object_.name, node, load, self._loads)
            case n.Access(object_) if can_read_ahead(node):
                return self._named(object_.name, node, self._within_object(node), self._invariants)
            case n.Access() | n.Binary("&&" | "||"):
                return kept_inside(node)
            case n.Select(test, then, otherwise):
                test = kept_inside(test)
                arms = part(then, test), part(otherwise, build.negation(test))
                return node.with_children((test, *arms))
        return map_children(node, part)

    def _is_inside(self, access: n.Access) -> bool:
        return self._within_object(access) is access

    def _within_object(self, node: Any) -> Any:
        """Each index is held by itself, so that loads which share one share that work too."""
        if not isinstance(node, n.Access):
            return node
        size = self.block.views.context.sizes.get(node.object, node.object.size)
        indices = node.indices
        if len(indices) < len(size) or indices[0].type != INT:
            indices, size = (build.linear_index(node, size),), (build.chain("*", size),)
        held = tuple(
            index if self.bounds.is_within(index, side) else at_most(index, build.plus(side, -1))
            for index, side in zip(indices, size, strict=True)
        )
        return node if held == node.indices else replace(node, indices=held)

    def _step_and_place(self, number: n.Expr) -> tuple[n.Expr, n.Expr]:
        """Neighbouring invocations take what lies side by side in memory."""
        along_rounds, width = self.layout.lies_along_rounds, self.layout.width
        slow, fast = quotient_and_rest(
            number, (self.rounds if along_rounds else self.side) // width
        )
        fast = build.binary("*", fast, width)
        return (fast, slow) if along_rounds else (slow, fast)

    @property
    def _share_count(self) -> int:
        return self.rounds * self.side // self.layout.width

    def prepare(self, output: Output) -> None:
        """Adds what comes before the first batch."""
        block, (axis, run, along_rounds, width, _) = self.block, self.layout
        member = block.member
        if self._share_count < block.members:
            # Those who have no share load another's, since a branch would wait for its loads.
            member = quotient_and_rest(member, self._share_count)[1]
        step, place = self._step_and_place(member)
        if self.first_place:
            place = build.plus(place, self.first_place)
        self._step, place = build.saved("step", step, output), build.saved("place", place, output)
        # Whether it is the invocation, or else which of its shares, that tells a pair's two apart.
        self._picks_of_pair = block.members * width > self.rounds if along_rounds else width == 1
        own = build.binary("^", place, 1) if self.swaps_pairs and self._picks_of_pair else place
        self._at = build.saved("at", multiple(self._step, self.pitch, own), output)
        corner = build.binary("+", block.origin[axis], block.offset_of(place, axis, run))
        corner = build.saved("xy"[axis], corner, output)
        for start in range(0, self._share_count, block.members):
            share = _Share(*map(evaluate, self._step_and_place(build.expr(start))))
            self._fetched[share] = {
                name: build.local(f"next_{name.name}", load.type)
                for name, load in self._loads.items()
            }
            output += map(n.Declare, self._fetched[share].values())
            if share.places not in self._cells:
                ahead = evaluate(block.offset_of(build.expr(share.places), axis, run))
                first, span = build.plus(corner, ahead), 1 if along_rounds else width
                if not self.taps:
                    first = block.within_grid(first, axis, span)
                for more in range(span):
                    self._cells[share.places + more] = self._cell(build.plus(first, more), output)

    def _cell(self, coordinate: n.Expr, output: Output) -> tuple[list[n.Expr], Values]:
        cell, values = list(self.block.origin), Values()
        if self.taps:
            coordinate, tap = self._cell_and_tap(coordinate, output)
            values[self.taps.counter] = self.taps.counter_at(tap)
        cell[self.layout.axis] = coordinate
        for name, value in self._invariants.items():
            values[name] = build.saved(name.name, groups.at_cell(value, cell, values), output)
        return cell, values

    def _cell_and_tap(self, x: n.Expr, output: Output) -> tuple[n.Expr, n.Expr]:
        """What lies past the grid is what its last cell takes at a later tap."""
        if not (self.first_place or self.block.overhangs(0)):
            return x, build.expr(0)
        last = build.plus(self.block.grid[0], -1)
        cell = build.saved("x", build.builtin("min", x, last), output)
        tap = build.builtin("min", build.binary("-", x, cell), self.layout.reach)
        return cell, build.saved("tap", tap, output)

    def _counters(self, batch: Batch, share: _Share, output: Output, more: int = 0) -> Values:
        """A share past the last round repeats that one, so that its loads stay in range."""
        position = build.plus(build.binary("+", batch.first, self._step), share.steps)
        if batch.end:
            span = self.layout.width if self.layout.lies_along_rounds else 1
            position = build.builtin("min", position, build.plus(batch.end, -span))
        own = self.nest.counters_at(build.plus(position, more)).items()
        return batch.counters | {c: build.saved(c.name, value, output) for c, value in own}

    def fetch(self, batch: Batch) -> Output:
        output: Output = []
        for share, variables in self._fetched.items():
            cell, known = self._cells[share.places]
            known = known | self._counters(batch, share, output)
            for name, load in self._loads.items():
                output.append(build.store(variables[name], groups.at_cell(load, cell, known)))
        return output

    def stage(self, batch: Batch) -> n.Body:
        output: Output = []
        for share in self._fetched:
            for at, cell, known in self._parts(batch, share, output):
                for array, formula in self.formulas.items():
                    value = groups.at_cell(formula, cell, known)
                    output.append(build.store(build.index(array, at), value))
        has_share = build.binary("<", self.block.member, self._share_count)
        return only_if([has_share] if self._share_count < self.block.members else [], output)

    def _parts(
        self, batch: Batch, share: _Share, output: Output
    ) -> Iterator[tuple[n.Expr, list[n.Expr], Values]]:
        """For each round or cell of the share's loads: its place, and what formulas need."""
        width = self.layout.width
        for part in range(width):
            steps, places = (part, 0) if self.layout.lies_along_rounds else (0, part)
            cell, known = self._cells[share.places + places]
            loaded = {
                name: build.component(variable, part) if width > 1 else build.expr(variable)
                for name, variable in self._fetched[share].items()
            }
            place = (share.places + places) ^ (self.swaps_pairs and not self._picks_of_pair)
            at = build.plus(self._at, (share.steps + steps) * self.pitch + place)
            yield at, cell, known | loaded | self._counters(batch, share, output, steps)


def at_most(index: n.Expr, last: n.Expr) -> n.Expr:
    """As a uint, a negative index is too large as well."""
    held = build.builtin("min", build.convert(index, UINT), build.convert(last, UINT))
    return build.convert(held, INT)
