"""Passes a square of cells through shared memory, where loads and stores run along different axes.

    $o[x, y] = $a[y, x]$;   →   square[i][j] = $a[y0 + j, x0 + i]$; barrier; $o[…] = square[j][i]$;

Neighbouring invocations then touch neighbouring memory both times, wherever the rows start. Where
one side is too short for a square, as with three channels, the other is longer to make up for it.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from math import prod

from shaderc_tool.analysis.effects import can_read_ahead
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import zero
from shaderc_tool.ir.walk import fresh_copy, replaced, scoped, substitute
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.digits import Digit, extent_of, values_at
from shaderc_tool.passes.normalise.specialise import formula
from shaderc_tool.passes.schedule import groups
from shaderc_tool.passes.schedule.crossing import Crossing, Formula, crossing_of
from shaderc_tool.passes.schedule.groups import Output, only_if

_STORED, _LOADED = 0, 1  # the axes of a square

Offsets = list[n.Expr]  # of a cell in its square, along those


def turn_loads(kernel: n.Kernel, context: Context) -> n.Kernel:
    group, crossing = context.schedule.workgroup, crossing_of(kernel, context)
    assert group
    width, rows, depth = group
    if not crossing or width % rows or depth > 1 or context.schedule.tile.axes:
        raise DeclinedError("no load runs across its stores, or the group's rows fill no square")
    output: Output = []
    square = _Square(crossing, width, rows, output)
    arrays = {
        load: groups.shared_array(f"{load.object.name}_square", load.type, square.slots)
        for load in crossing.loads
    }
    staging: Output = []
    for offsets, tests in square.turns(along=_LOADED):
        digits = square.digits_at(square.clamped(square.cell_at(offsets)), output)
        for load, spelled_out in crossing.loads.items():
            value = build.saved(load.object.name, substitute(_guarded(spelled_out), digits), output)
            slot = build.index(arrays[load], square.slot(offsets))
            staging += only_if(tests, [build.store(slot, value)])
    output += *staging, groups.barrier()
    for offsets, tests in square.turns(along=_STORED):
        staged = {load: build.index(array, square.slot(offsets)) for load, array in arrays.items()}
        cell = square.cell_at(offsets)
        body: Output = []
        digits = square.digits_at(cell, body)
        body += fresh_copy(replaced(n.Block(crossing.grid.kernel.body), staged).body, digits)
        output += only_if([*tests, *square.inside(cell)], scoped(tuple(body)))
    names = ", ".join(sorted({f"'{load.object.name}'" for load in arrays}))
    first, second = square.sides
    shape = f"squares of {first}" if first == second else f"strips of {first}×{second}"
    context.notes.append(f"turned {names} in shared memory, in {shape}")
    return groups.run_by_groups(kernel, [square.count], group, list(arrays.values()), output)


def _guarded(load: Formula) -> n.Expr:
    if not load.guards:
        return load.access
    test = build.chain("&&", load.guards)
    if can_read_ahead(load.access):
        return replace(load.access, only_if=test)
    return build.select(test, load.access, zero(load.access.type))


def _sides(crossing: Crossing, width: int) -> list[int]:
    """A strip holds between one and two squares' worth of cells."""
    short = min(crossing.stored, crossing.loaded, key=lambda side: side.length)
    if short.length >= (2 * width if short.runs_on else width):
        return [width, width]
    long = width << ((width - 1) // short.length).bit_length()
    return [short.length, long] if short is crossing.stored else [long, short.length]


class _Square:
    """The cells of one group."""

    def __init__(self, crossing: Crossing, width: int, rows: int, output: Output) -> None:
        """Declares where the group and the invocation are."""
        self.width, self.rows = width, rows
        self.sides = _sides(crossing, width)
        self.axes = [crossing.stored.digits, crossing.loaded.digits]
        self.extents = list(map(extent_of, self.axes))
        self.ragged = [at for at in (0, 1) if not groups.divides(self.sides[at], self.extents[at])]
        # An odd pitch along the shorter side keeps the cells of both sides in different banks.
        self.inner = _STORED if self.sides[_STORED] < self.sides[_LOADED] else _LOADED
        self.pitch = self.sides[self.inner] | 1
        self.slots = self.pitch * self.sides[1 - self.inner]
        self.column = build.saved("column", groups.local_id(0), output)
        self.row = build.saved("row", groups.local_id(1), output)

        digits = crossing.grid.all
        others = [digit for digit in digits if not any(digit in axis for axis in self.axes)]
        counts = [*map(build.ceil_div, self.extents, self.sides), extent_of(others)]
        self.count = formula(build.chain("*", counts), {})
        # Groups follow each other in the order of the kernel's own grid.
        firsts = [
            min(map(digits.index, axis), default=len(digits)) for axis in (*self.axes, others)
        ]
        order = sorted(range(3), key=firsts.__getitem__)
        places = groups.coordinates_of(groups.group_id(0), [counts[at] for at in order], output)
        place = dict(zip(order, places, strict=True))
        self.origin = [
            build.saved(name, build.binary("*", place[at], self.sides[at]), output)
            for at, name in enumerate(("first_stored", "first_loaded"))
        ]
        self.others = _digits(others, place[2], output)

    def turns(self, along: int) -> Iterator[tuple[Offsets, list[n.Expr]]]:
        """An invocation's cells, with neighbours along this axis, and the tests for each."""
        side, cells, size = self.sides[along], prod(self.sides), self.width * self.rows
        own = build.position_in([self.column, self.row], [self.width])
        for start in range(0, cells, size):
            if side == self.width:
                offsets = [self.column, build.plus(self.row, start // side)]
            else:
                offsets = [build.binary(op, build.plus(own, start), side) for op in "%/"]
            tests = [build.binary("<", own, cells - start)] if start + size > cells else []
            yield offsets if along == _STORED else offsets[::-1], tests

    def slot(self, offsets: Offsets) -> n.Expr:
        return build.position_in([offsets[self.inner], offsets[1 - self.inner]], [self.pitch])

    def cell_at(self, offsets: Offsets) -> list[n.Expr]:
        return [build.binary("+", *pair) for pair in zip(self.origin, offsets, strict=True)]

    def inside(self, cell: list[n.Expr]) -> list[n.Expr]:
        return [build.binary("<", cell[at], self.extents[at]) for at in self.ragged]

    def clamped(self, cell: list[n.Expr]) -> list[n.Expr]:
        """The nearest in the grid, so that it can be loaded without a branch."""
        has_spare_turns = prod(self.sides) % (self.width * self.rows)
        return [
            build.builtin("min", cell[at], build.plus(self.extents[at], -1))
            if at in self.ragged or has_spare_turns
            else cell[at]
            for at in (0, 1)
        ]

    def digits_at(self, cell: list[n.Expr], output: Output) -> dict[n.Symbol, n.Expr]:
        stored, loaded = (_digits(*pair, output) for pair in zip(self.axes, cell, strict=True))
        return self.others | stored | loaded


def _digits(axis: list[Digit], position: n.Expr, output: Output) -> dict[n.Symbol, n.Expr]:
    """Those that take a division get variables, which leaves the loads free to run early."""
    values = values_at(axis, position)
    if len(axis) < 2:
        return values
    return {symbol: build.saved("at", value, output) for symbol, value in values.items()}
