"""Gives a kernel that is a matrix product in disguise the grid of one.

    kernel k[W, H, N * D] { … s += $a[x, y, c, n]$ * $b[c, d]$; … }   →   kernel k[W * H * N, D]

No load varies along both x and y of the new grid. Whatever both operands vary on goes to z.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, combinations

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.walk import substitute, walk
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.digits import Digit, Digits, extent_of
from shaderc_tool.passes.schedule.contraction import contractions_of
from shaderc_tool.passes.schedule.formulas import Formulas, formulas_of
from shaderc_tool.passes.schedule.skipped_rounds import without_skipped_rounds
from shaderc_tool.passes.schedule.taps import taps_in

_AMPLE_SIDE = 128  # a block is seldom longer
_LEAST_SIDE = 16  # for cells to share enough
_MOST_IDLE = 0.04  # of a row's length, in the block at its end

Sides = tuple[list[Digit], list[Digit]]


def regrid_as_product(kernel: n.Kernel, context: Context) -> n.Kernel:
    if (strided := without_skipped_rounds(kernel)) is not kernel:
        with suppress(DeclinedError):  # as when the phases do not divide the grid
            contractions_of(regridded := _regridded(strided, context))
            return regridded
    return _regridded(kernel, context)


def _regridded(kernel: n.Kernel, context: Context) -> n.Kernel:
    digits = Digits(kernel, by_periods=True)
    loops = formulas_of(digits.kernel)
    loads = [own_effects(load).reads for loop in loops for load in _loads_in(loop)]
    # A test of a load against a digit, as in a sum for each label, is an operand as well.
    guards = [own_effects(g).reads for loop in loops for term in loop.terms for g in term.guards]
    loaded = set().union(*loads)
    loads += [
        reads
        for reads in guards
        if any(isinstance(place, n.Object) for place in reads)
        and any(digit.symbol in reads - loaded for digit in digits.all)
    ]
    in_bounds = own_effects(*(head for loop in loops for head in loop.nest.loops)).reads
    used = [digit for digit in digits.all if any(digit.symbol in reads for reads in loads)]

    def pairs() -> Iterator[Sides]:
        """The side with the lowest digit comes first, since stores are likely contiguous there."""
        for first in chain(*(combinations(used, count) for count in range(1, len(used)))):
            sharing = [reads for reads in loads if any(d.symbol in reads for d in first)]
            later = used[used.index(first[0]) :]
            second = [d for d in later if not any(d.symbol in reads for reads in sharing)]
            steady = [digit for digit in second if digit.symbol not in in_bounds]
            yield from ((list(first), side) for side in (steady, second) if side)

    def merit(sides: Sides) -> tuple[bool, int, int, int]:
        x, y = (evaluate(extent_of(side), context.values) or 0 for side in sides)
        # Rounds that differ between a block's cells are wasted on some of them.
        uneven = sum(digit.symbol in in_bounds for digit in chain(*sides))
        return min(x, y) >= _LEAST_SIDE, -uneven, min(x, _AMPLE_SIDE) * min(y, _AMPLE_SIDE), x * y

    if not (sides := max(pairs(), key=merit, default=None)):
        raise DeclinedError("its loads are not shared along two axes")
    if _slides_along_rows(sides[0][0], loops, context):
        sides = sides[0][:1], sides[1]  # so that no block spans the end of a row
    batch = [digit for digit in digits.all if digit not in chain(*sides)]
    return digits.regridded([*sides, batch] if batch else sides)


def _slides_along_rows(column: Digit, loops: list[Formulas], context: Context) -> bool:
    """Whether loads slide along that digit, and its rows fill whole blocks or nearly so."""
    length = evaluate(column.extent, context.values) or 1
    if -length % _AMPLE_SIDE > _MOST_IDLE * length:
        return False
    next_column = {column.symbol: build.plus(build.expr(column.symbol), 1)}
    for loop in loops:
        loads = [load for load in _loads_in(loop) if column.symbol in own_effects(load).reads]
        if taps_in(loop.nest, loads, lambda load: substitute(load, next_column)):
            return True
    return False


def _loads_in(loop: Formulas) -> list[n.Access]:
    parts = (part for term in loop.terms for part in (term.value, *term.guards))
    return [node for node in walk(*parts) if isinstance(node, n.Access)]
