"""Clamps a quad in place of a cell, so that a window's loads at an edge can be wide ones too.

$s[max(x - 2, 0)]$   →   x - 4 < 0 ? $s[q]$ : $s[q + 2]$, where q is max(x - 4, 0)
"""

from __future__ import annotations

from collections.abc import Callable

from shaderc_tool.analysis.quads import QUAD
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.passes.schedule.value_graph import ValueGraph

OFFSETS = range(-3 * QUAD, 4 * QUAD)  # that are looked for, from a tile's first cell


def clamped_cell(
    graph: ValueGraph, x: n.Expr, offset: int, width: n.Expr, load: Callable[[n.Expr], n.Expr]
) -> n.Expr:
    """The cell nearest to `x + offset` in a row. Both `x` and its width are multiples of four."""
    lane, zero, last = offset % QUAD, graph.number(0), graph.plus(width, -QUAD)
    start = graph.plus(x, offset - lane)
    if (inside := graph.clamped(start, zero, last)) is not start:
        # Spelled as a product, so that `widen` sees that it starts a quad.
        quad = graph.value(build.binary(">>", inside, graph.number(2)))
        inside = graph.value(build.binary("*", quad, graph.number(QUAD)))
    value = load(graph.plus(inside, lane))
    for op, edge, nearest in ("<", zero, 0), (">", last, QUAD - 1):
        is_beyond = graph.value(build.binary(op, start, edge))
        value = graph.value(build.select(is_beyond, load(graph.plus(inside, nearest)), value))
    return value
