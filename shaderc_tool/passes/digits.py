"""Takes the axes of a grid apart as its kernel does, and joins the parts into other axes.

    kernel k[W, N * D] { n = gid.y / D; d = gid.y % D; … }   →   digits of W, of D and of N values

Any grouping of the digits is a grid with the same cells.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, combinations
from math import prod
from typing import Any, NamedTuple

from shaderc_tool.analysis.effects import changing_in
from shaderc_tool.analysis.numbering import Form, Numbering, base_and_offset
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.ir.types import INT
from shaderc_tool.ir.walk import map_body, map_children, substitute
from shaderc_tool.passes.normalise.specialise import formula
from shaderc_tool.passes.optimise.versions import with_versions
from shaderc_tool.passes.schedule.groups import at_cell

_MOST_DIGITS = 8
_MOST_FACTORS = 5  # of a size, for all of their subsets to be tried
_LONGEST_PERIOD = 16


class Digit(NamedTuple):
    symbol: n.Symbol
    extent: n.Expr


def _digit(extent: n.Expr) -> Digit:
    return Digit(build.local("digit", INT), extent)


def _product(factors: Sequence[build.Operand]) -> n.Expr:
    return formula(build.chain("*", [f for f in factors if f != 1] or [1]), {})


def extent_of(digits: Sequence[Digit]) -> n.Expr:
    return _product([digit.extent for digit in digits])


def _number(digits: Sequence[Digit]) -> n.Expr:
    """What they count together, the lowest first."""
    if len(digits) < 2:
        return build.expr(digits[0].symbol if digits else 0)
    upper = build.binary("*", digits[0].extent, _number(digits[1:]))
    return build.binary("+", digits[0].symbol, upper)


def values_at(digits: Sequence[Digit], position: n.Expr) -> dict[n.Symbol, n.Expr]:
    """Remainders are spelled as differences, so that the position is seen where they add up."""
    values, rest = {}, position
    for digit in digits[:-1]:
        above = build.binary("/", rest, digit.extent)
        values[digit.symbol] = build.binary("-", rest, build.binary("*", above, digit.extent))
        rest = above
    return values | {digit.symbol: rest for digit in digits[-1:]}


class Digits:
    """`kernel` has the digits' symbols in place of `gid`, and declares none of them."""

    def __init__(self, kernel: n.Kernel, *, by_periods: bool = False) -> None:
        """With `by_periods`, `(gid.x + 1) % 2` also makes a digit."""
        self._by_periods = by_periods
        self.axes = [[] if evaluate(size) == 1 else [_digit(size)] for size in kernel.grid]
        cell = [*map(_number, self.axes), build.expr(0), build.expr(0)][:3]
        self.kernel = at_cell(with_versions(kernel), cell)
        self._splits: dict[n.Symbol, tuple[Digit, Digit]] = {}  # that a sweep calls for
        self._sweep()
        while self._splits:
            values = {whole: _number(parts) for whole, parts in self._splits.items()}
            self.kernel = substitute(self.kernel, values)
            self.axes = [
                [part for digit in axis for part in self._splits.get(digit.symbol, [digit])]
                for axis in self.axes
            ]
            self._splits = {}
            self._sweep()

    @property
    def all(self) -> list[Digit]:
        return list(chain(*self.axes))

    def regridded(self, axes: Sequence[Sequence[Digit]]) -> n.Kernel:
        """The kernel over these axes, which hold each digit once."""
        values = {}
        for axis, digits in enumerate(axes):
            for at, digit in enumerate(digits):
                value = build.component(GID, axis)
                if at:
                    value = build.binary("/", value, extent_of(digits[:at]))
                if digit is not digits[-1]:
                    value = build.binary("%", value, digit.extent)
                values[digit.symbol] = value
        # Devices allow few groups along y and z, which the author's own y and z were within.
        may_be_longer = any(
            len(digits) > 1 or digits[0] in self.axes[0] for digits in axes[1:] if digits
        )
        return replace(
            substitute(self.kernel, values),
            grid=tuple(map(extent_of, axes)),
            was_flat=self.kernel.was_flat or may_be_longer,
        )

    def _sweep(self) -> None:
        """Replaces each division that picks digits by those, and notes which digits to split."""
        self._numbering = numbering = Numbering(changing_in(self.kernel))
        self._runs = {
            numbering.form(_number(axis[first:end])): axis[first:end]
            for axis in self.axes
            for first, end in combinations(range(len(axis) + 1), 2)
        }

        def change(node: Any) -> Any:
            node = map_children(node, change)
            match node:
                case n.Declare(symbol, n.Expr() as value) if not build.may_round(value, symbol):
                    numbering.define(symbol, value)
                case n.Binary(op, left, right) if left.type == right.type == INT:
                    if node.precision == "highp":
                        return self._picked(node, op, left, right) or node
            return node

        self.kernel = replace(self.kernel, body=map_body(self.kernel.body, change))

    def _picked(self, node: n.Expr, op: str, left: n.Expr, right: n.Expr) -> n.Expr | None:
        form = self._numbering.form
        if op == "-":  # as in `i - row * N`
            run = self._runs.get(form(node))
            return _number(run) if run else None
        if op not in ("/", "%"):
            return None
        if run := self._runs.get(form(left)):
            for at in range(len(run)):
                if form(extent_of(run[:at])) == form(right):
                    return _number(run[at:] if op == "/" else run[:at])
            self._split(run, form(right))
        elif op == "%" and self._by_periods and 1 < (evaluate(right) or 0) <= _LONGEST_PERIOD:
            return self._phase(left, right)
        return None

    def _phase(self, shifted: n.Expr, period: n.Expr) -> n.Expr | None:
        form = self._numbering.form
        _, offset = base_and_offset(form(shifted)[0])
        run = self._runs.get(form(build.plus(shifted, -offset)))
        if not run or not 0 <= offset < 2**20:
            return None
        if form(run[0].extent) != form(period):
            self._split(run[:1], form(period))
        elif len(run) > 1:
            return build.binary("%", build.plus(_number(run[:1]), offset), period)
        return None

    def _split(self, run: list[Digit], divisor: Form) -> None:
        """Notes the split, if there is one, after which the run's first digits span the divisor."""
        if len(self.all) + len(self._splits) >= _MOST_DIGITS:
            return
        for at, digit in enumerate(run):
            for low, high in self._halves(digit.extent, extent_of(run[:at]), divisor):
                if evaluate(low) != 1 and evaluate(high) != 1:
                    self._splits.setdefault(digit.symbol, (_digit(low), _digit(high)))

    def _halves(self, extent: n.Expr, unit: n.Expr, whole: Form) -> Iterator[tuple[n.Expr, n.Expr]]:
        """Two factors of the extent, of which the first makes `whole` out of `unit`."""
        factors = list(_factors(extent))
        number = prod(evaluate(factor) or 1 for factor in factors)
        sizes = [factor for factor in factors if not evaluate(factor)]
        if len(sizes) > _MOST_FACTORS or not whole[0]:
            return
        places = range(len(sizes))
        for taken in chain(*(combinations(places, count) for count in range(len(sizes) + 1))):
            low = [sizes[at] for at in taken]
            terms = dict(self._numbering.form(_product([unit, *low]))[0])
            atoms, wanted = min(whole[0])
            times = wanted // terms[atoms] if atoms in terms else 0
            is_whole = self._numbering.form(_product([times, unit, *low])) == whole
            if times > 0 and number % times == 0 and is_whole:
                high = [sizes[at] for at in places if at not in taken]
                yield _product([times, *low]), _product([number // times, *high])


def _factors(size: n.Expr) -> Iterator[n.Expr]:
    if isinstance(size, n.Binary) and size.op == "*":
        yield from (*_factors(size.left), *_factors(size.right))
    else:
        yield size
