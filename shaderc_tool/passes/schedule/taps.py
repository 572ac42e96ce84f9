"""Finds a short loop along which values slide over the cells, as under a filter's taps.

    for (k < 3) s += $a[gid.x + k]$ * …;   →   at the next tap, a cell loads what its neighbour did

So a block stages such an operand once for all taps, with a fringe of a few more cells.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from shaderc_tool.analysis.nests import Nest
from shaderc_tool.analysis.numbering import Numbering
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.walk import substitute, symbols

_LENGTHS = range(2, 8)  # of a loop whose rounds are all written out


class Taps(NamedTuple):
    counter: n.Symbol
    rounds: range  # the counter's values, in the order in which the operands move along x

    @property
    def reach(self) -> int:
        return len(self.rounds) - 1

    def counter_at(self, tap: n.Expr) -> n.Expr:
        return build.binary("+" if self.rounds.step > 0 else "-", self.rounds.start, tap)


def taps_in(
    nest: Nest, values: Sequence[n.Expr], in_next_cell: Callable[[n.Expr], n.Expr]
) -> Taps | None:
    """The loop along which all values that change with it slide. Another must be left to batch."""
    if len(nest.loops) < 2:
        return None
    form = Numbering().form
    for loop in reversed(nest.loops):
        start, end, counter = evaluate(loop.start), evaluate(loop.end), loop.counter
        if None in (start, end) or evaluate(loop.step) != 1 or end - start not in _LENGTHS:
            continue
        moving = [value for value in values if counter in symbols(value)]
        for rounds in range(start, end), range(start, end)[::-1]:
            next_tap = {counter: build.plus(build.expr(counter), rounds.step)}
            if moving and all(
                form(in_next_cell(value)) == form(substitute(value, next_tap)) for value in moving
            ):
                return Taps(counter, rounds)
    return None
