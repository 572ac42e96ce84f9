"""Which cells of a product's grid belong to a group, and to each of its invocations."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from math import prod

from shaderc_tool.analysis.ownership import accesses_in
from shaderc_tool.analysis.quads import QUAD, Quads
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate, zero
from shaderc_tool.ir.types import INT, Type
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.normalise.specialise import formula
from shaderc_tool.passes.schedule import groups
from shaderc_tool.passes.schedule.contraction import SIDES, Contraction, contractions_of
from shaderc_tool.passes.schedule.groups import Output
from shaderc_tool.passes.schedule.views import Views


def multiple(value: n.Expr, factor: build.Operand, plus: build.Operand = 0) -> n.Expr:
    return build.binary("+", build.binary("*", value, factor), plus)


def quotient_and_rest(value: n.Expr, power_of_two: int) -> tuple[n.Expr, n.Expr]:
    if power_of_two == 1:
        return value, zero(INT)
    shift = power_of_two.bit_length() - 1
    return build.binary(">>", value, shift), build.binary("&", value, power_of_two - 1)


def _can_store_quads(kernel: n.Kernel, views: Views) -> bool:
    """Whether the kernel ends with its only store to a buffer whose cells lie along x."""
    quads = Quads(kernel, 0)
    match kernel.body[-1]:
        case n.Assign(n.Access(object_) as cell, _, "") if len(accesses_in(kernel)[object_]) == 1:
            return quads.is_multiple(kernel.grid[0]) and views.can_widen(cell, quads)
    return False


class Region:
    """The cells of one group."""

    def __init__(
        self,
        kernel: n.Kernel,
        context: Context,
        sides: Sequence[int],
        output: Output,
        *,
        may_store_quads: bool,
        may_step_back: bool,
    ) -> None:
        """Adds the declarations of its coordinates to `output`."""
        group = context.schedule.workgroup
        assert group
        self.grid = build.padded(kernel.grid)
        self.views = Views(kernel, context)
        self.stores_quads = may_store_quads and _can_store_quads(kernel, self.views)
        self.stored_run = QUAD if self.stores_quads else 1
        self.group = group
        self.members = prod(group)
        self.sides = sides
        self._may_step_back = may_step_back
        counts = [*map(build.ceil_div, self.grid, sides), self.grid[2]]
        self.count = formula(build.chain("*", counts), {})
        row = groups.local_id(1)
        if group[2] > 1:
            row = multiple(groups.local_id(2), group[1], row)
        member = multiple(row, group[0], groups.local_id(0))
        self.member = build.saved("member", member, output)
        *places, batch = groups.coordinates_of(groups.group_id(0), counts, output)
        self._own_first = [
            build.saved(f"first_{'xy'[axis]}", build.binary("*", places[axis], side), output)
            for axis, side in enumerate(sides)
        ]
        self.origin = [*self._own_first, batch]
        for axis in filter(self._steps_back, SIDES):
            last_fitting = build.plus(self.grid[axis], -sides[axis])
            first = build.builtin("min", self._own_first[axis], last_fitting)
            self.origin[axis] = build.saved(f"corner_{'xy'[axis]}", first, output)

    def _steps_back(self, axis: int) -> bool:
        """Whether the last block overlaps the one before it, so as to end with the grid."""
        size = evaluate(self.grid[axis]) or 0
        return self._may_step_back and size > self.sides[axis] and size % self.sides[axis] > 0

    def overhangs(self, axis: int) -> bool:
        return not (groups.divides(self.sides[axis], self.grid[axis]) or self._steps_back(axis))

    def within_grid(self, coordinate: n.Expr, axis: int, span: int = 1) -> n.Expr:
        """For the first of so many cells."""
        last = build.plus(self.grid[axis], -span)
        return build.builtin("min", coordinate, last) if self.overhangs(axis) else coordinate

    @property
    def last_cell(self) -> list[n.Expr]:
        ends = (build.plus(self.origin[axis], self.sides[axis] - 1) for axis in SIDES)
        return [*map(self.within_grid, ends, SIDES), self.origin[2]]

    def owns(self, coordinates: Sequence[n.Expr]) -> list[n.Expr]:
        """The tests that the cell lies in the grid, and in no earlier block."""
        tests = []
        for axis in SIDES:
            if self._steps_back(axis):
                tests.append(build.binary(">=", coordinates[axis], self._own_first[axis]))
            elif self.overhangs(axis):
                tests.append(build.binary("<", coordinates[axis], self.grid[axis]))
        return tests

    def for_all_cells(self, loop: n.For, contraction: Contraction) -> n.For:
        """The loop, with the rounds that any of the cells has."""

        def widest(bound: n.Expr, pick: str) -> n.Expr:
            first, last = (groups.at_cell(bound, cell) for cell in (self.origin, self.last_cell))
            return build.builtin(pick, first, last) if contraction.axes_of(bound) else first

        return replace(loop, start=widest(loop.start, "min"), end=widest(loop.end, "max"))

    def unless_skipped(self, count: n.Expr, contraction: Contraction) -> n.Expr:
        """It is 0 if none of the cells come to the loop, as beyond a diagonal."""
        (x, y, z), (last_x, last_y, _) = self.origin, self.last_cell
        for test in contraction.linear_conditions:
            corners = (groups.at_cell(test, [*xy, z]) for xy in product((x, last_x), (y, last_y)))
            count = build.select(build.chain("||", corners), count, 0)
        return count


class Block(Region):
    """A region in which each invocation has a tile."""

    def __init__(self, kernel: n.Kernel, context: Context, output: Output) -> None:
        tile, group, *_ = context.schedule
        assert group
        sides = [tile.size[axis] * group[axis] for axis in SIDES]
        is_wide = tile.size[0] >= QUAD
        super().__init__(
            kernel, context, sides, output, may_store_quads=is_wide, may_step_back=True
        )
        # How many of an invocation's cells lie side by side. Along x, single ones make the stores
        # of its neighbours coalesce, but only neighbours share an operand that slides.
        slides = any(each.taps for each in contractions_of(kernel))
        self.runs = [min(side, QUAD) for side in tile.size[:2]]
        if not slides:
            self.runs[0] = self.stored_run
        self.tile = tile
        self.arrays: list[n.Symbol] = []  # in shared memory
        lanes = self._lanes()
        self.lanes = [build.saved(f"lane_{'xy'[axis]}", lanes[axis], output) for axis in SIDES]
        self._own_corner = [
            build.saved(
                f"own_{'xy'[a]}", multiple(self.lanes[a], self.runs[a], self.origin[a]), output
            )
            for a in SIDES
        ]

    def _lanes(self) -> tuple[n.Expr, n.Expr]:
        """Two neighbouring invocations get one column: shared memory serves such pairs faster."""
        if self.group[1] == 1:
            return groups.local_id(0), groups.local_id(1)
        pair, odd = quotient_and_rest(self.member, 2)
        row_pair, column = quotient_and_rest(pair, self.group[0])
        return column, multiple(row_pair, 2, odd)

    def _offset(self, index: n.Expr, lane: n.Expr, axis: int) -> n.Expr:
        """From the block's first cell to that cell of the lane's tile."""
        column, within_run = quotient_and_rest(index, self.runs[axis])
        return multiple(multiple(column, self.group[axis], lane), self.runs[axis], within_run)

    def offset_of(self, place: n.Expr, axis: int, run: int) -> n.Expr:
        """That of the cell at this place, in a row where each lane's cells lie in such runs."""
        if run == self.runs[axis]:
            return place
        owner, within_run = quotient_and_rest(place, run)
        column, lane = quotient_and_rest(owner, self.group[axis])
        return self._offset(multiple(column, run, within_run), lane, axis)

    def coordinates(self, cell: Sequence[build.Operand]) -> list[n.Expr]:
        """Those of a cell of the invocation's tile."""
        x, y = (
            build.binary(
                "+", self._own_corner[axis], self._offset(build.expr(cell[axis]), zero(INT), axis)
            )
            for axis in SIDES
        )
        return [x, y, self.origin[2]]

    def array(self, name: str, slot: Type, length: int, taken: Sequence[n.Symbol]) -> n.Symbol:
        """One that an earlier loop has left, or a new one."""
        new = groups.shared_array(name, slot, length)
        if old := next((a for a in self.arrays if a.type == new.type and a not in taken), None):
            return old
        self.arrays.append(new)
        return new
