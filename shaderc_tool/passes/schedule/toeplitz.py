"""Writes a long filter along a row as a product, whose operands a group can stage.

    kernel k[X] { for (i < K) s += $w[i]$ * $a[gid.x + i]$; … }
    →   kernel k[B, X / B] { for (u = b; u < K + b) s += $w[u - b]$ * $a[B * row + u]$; … }

The cells are cut into rows of B. All of a row then load the same cell of `a` in a round, and all
of a column the same of `w`. A block runs K + B rounds in place of K.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.indices import indices_in
from shaderc_tool.analysis.numbering import ZERO, as_constant, combined, constant
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.ir.types import INT, base_of
from shaderc_tool.ir.walk import map_children, walk
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.normalise.specialise import formula
from shaderc_tool.passes.schedule import groups
from shaderc_tool.passes.schedule.formulas import Formulas, formulas_of

_LONGEST_SHIFT = 8  # in rounds, from one cell to the next
_BATCH = 16  # rounds; a last batch that is not whole would be slow
_ORDERS = ("<", "<=", ">", ">=")


class Filter:
    """A flattened kernel's only long loop, in which a load moves with both x and the counter."""

    def __init__(self, kernel: n.Kernel) -> None:
        match formulas_of(kernel):
            case [Formulas([outermost], nest, terms)] if evaluate(nest.loops[-1].step) == 1:
                self.outermost, self.nest, self.terms = outermost, nest, terms
            case _:
                raise DeclinedError("it is not one nest of loops")
        self.kernel, self.indices, self.loop = kernel, indices_in(kernel), nest.loops[-1]
        loads = [node for term in terms for node in walk(term.value) if isinstance(node, n.Access)]
        sums = (form.strides for load in loads for form in self.indices.sums_within(*load.indices))
        for strides in sums:
            cell, round_ = (as_constant(strides.get(axis, ZERO)) for axis in (0, self.loop.counter))
            if cell and round_ and cell % round_ == 0 and abs(cell // round_) <= _LONGEST_SHIFT:
                self.shift = cell // round_  # the rounds that move a load as one cell does
                return
        raise DeclinedError("no load moves along the row from round to round")

    def as_product(self, width: int) -> n.Kernel:
        """With rows of so many cells."""
        grid = build.padded(self.kernel.grid)
        column, row, rest = (build.component(GID, axis) for axis in range(3))
        others = [build.binary("%", rest, grid[1]), build.binary("/", rest, grid[1])]
        if evaluate(grid[2]) == 1:
            others = [rest, build.expr(0)]
        first = build.binary("*", row, width)
        cell = [build.binary("+", first, column), *others]
        place = n.Block(())
        around = n.Block(groups.with_replaced(self.kernel.body, self.outermost, (place,)))
        code = self._loops(width, [first, *others], cell)
        body = groups.with_replaced(groups.at_cell(around, cell).body, place, code)
        if not groups.divides(width, grid[0]):
            body = (n.If(build.binary("<", cell[0], grid[0]), body),)
        rows, layers = build.ceil_div(grid[0], width), build.binary("*", grid[1], grid[2])
        new_grid = build.expr(width), formula(rows, {}), formula(layers, {})
        return replace(self.kernel, grid=new_grid, body=body, was_flat=True)

    def _loops(self, width: int, first_cell: list[n.Expr], cell: list[n.Expr]) -> n.Body:
        """All cells count the same rounds, from 0, and test which are their own."""
        counter, turn = self.loop.counter, build.local("turn", INT)
        start, after_start = self._hull(self.loop.start, ">=")
        end, before_end = self._hull(self.loop.end, "<")
        reach = self.shift * (width - 1)
        # The first cell's counter, and this cell's.
        leading = build.binary("+", turn, groups.at_cell(build.plus(start, min(reach, 0)), cell))
        own = build.binary("-", leading, build.binary("*", build.component(GID, 0), self.shift))

        def moved(node: Any) -> Any:
            if self._slides(node):
                return groups.at_cell(node, first_cell, {counter: leading})
            if isinstance(node, n.Name) or groups.is_gid(node):
                return groups.at_cell(node, cell, {counter: own})
            return map_children(node, moved)

        tests = [build.binary(">=", counter, start), build.binary("<", counter, end)]
        tests += after_start + before_end
        code: n.Body = ()
        for target, op, value, guards in self.terms:
            own_tests = list(map(moved, (*tests, *guards)))
            code += groups.only_if(own_tests, [n.Reduce(target, moved(value), op)])
        count = groups.at_cell(build.plus(build.binary("-", end, start), abs(reach)), cell)
        whole_batches = build.binary("*", build.ceil_div(count, _BATCH), _BATCH)
        code = (groups.counted_loop(turn, 0, whole_batches, 1, code),)
        for loop in reversed(self.nest.loops[:-1]):
            code = (replace(groups.at_cell(loop, cell), body=code),)
        return code

    def _slides(self, node: n.Expr) -> bool:
        """Whether it is an integer, or a test of two, that a cell changes as some rounds do."""
        if isinstance(node, n.Binary) and node.op in _ORDERS and node.left.type == INT:
            node = build.binary("-", node.left, node.right)
        if base_of(node.type) != "int" or any(isinstance(part, n.Access) for part in walk(node)):
            return False
        counter, shift = self.loop.counter, constant(self.shift)
        return all(
            strides.get(0, ZERO) == combined("*", strides.get(counter, ZERO), shift)
            for strides, *_ in self.indices.sums_within(node)
        )

    def _hull(self, bound: n.Expr, op: str) -> tuple[n.Expr, list[n.Expr]]:
        """A bound that covers all cells of a row, and the tests that tell a cell's own rounds."""
        own = [part for part in _limits_in(bound, op) if self._varies_along_x(part)]
        if not own:
            return bound, []
        if len(own) > 1:
            raise DeclinedError("its rounds do not change steadily along the row")
        _, y, z = (build.component(GID, axis) for axis in range(3))
        last = build.plus(self.kernel.grid[0], -1)
        ends = (groups.at_cell(bound, [x, y, z]) for x in (build.expr(0), last))
        tests = [build.binary(op, self.loop.counter, part) for part in own]
        return build.builtin("max" if op == "<" else "min", *ends), tests

    def _varies_along_x(self, limit: n.Expr) -> bool:
        form = self.indices.form(self.indices.numbering.form(limit)[0])
        if 0 in form.irregular:
            raise DeclinedError("its rounds do not change steadily along the row")
        return 0 in form.strides


def _limits_in(bound: n.Expr, op: str) -> Iterator[n.Expr]:
    """Those that a counter must all keep to."""
    if isinstance(bound, n.Call) and bound.name == ("min" if op == "<" else "max"):
        for argument in bound.arguments:
            yield from _limits_in(argument, op)
    else:
        yield bound
