"""Bounds the length of a loop over a window that is clipped at the edges.

    for (int i = max(x - 1, 0); i <= min(x + 1, N - 1); ++i)   →   3 rounds at most

Only sums are followed whose overflow would shorten the loop, so it needs no ranges.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

from shaderc_tool.analysis.effects import changing_in
from shaderc_tool.analysis.nests import fixed_integers
from shaderc_tool.analysis.numbering import Numbering, as_constant
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.types import INT
from shaderc_tool.ir.walk import substitute


def longest_reach(loop: n.For, kernel: n.Kernel) -> int | None:
    """The most by which its end exceeds its start."""
    numbering = Numbering(changing_in(kernel))
    start, end = (substitute(bound, fixed_integers(kernel)) for bound in (loop.start, loop.end))
    reaches = []
    for (low, below), (high, above) in product(
        _bounds(start, "max", "-"), _bounds(end, "min", "+")
    ):
        gap = as_constant(numbering.form(build.binary("-", high, low))[0])
        if gap is not None and gap >= 0:
            reaches.append(below + gap + above)
    return min(reaches, default=None)


def _bounds(value: n.Expr, clip: str, outwards: str) -> Iterator[tuple[n.Expr, int]]:
    """Formulas, each with how far at most the value lies outwards of it."""
    if value.type != INT or value.precision not in (None, "highp"):
        return
    yield value, 0
    match value:
        case n.Call(name, operands, callees=()) if name == clip:
            for operand in operands:
                yield from _bounds(operand, clip, outwards)
        case n.Binary(op, base, amount) if op == outwards and (evaluate(amount) or 0) > 0:
            for formula, distance in _bounds(base, clip, outwards):
                yield formula, distance + evaluate(amount)
