"""Takes a position apart into a column and a row, where the conditions around it allow.

    if (x >= 0 && x < W && y >= 0) … (y * W + x) % W … (y * W + x) / W   →   … x … y

Cells that are addressed by position can then share as those that are addressed by axes do.
"""

from __future__ import annotations

from collections.abc import Iterator

from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import INT, UINT
from shaderc_tool.passes.schedule.value_graph import ValueGraph

_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}


def column_and_row(
    graph: ValueGraph, position: n.Expr, width: n.Expr, condition: n.Expr
) -> tuple[n.Expr, n.Expr] | None:
    """They are the remainder and the quotient wherever the condition holds."""
    if not (parts := graph.rest_and_multiple(position, width)):
        return None
    orders = list(_orders(graph, condition, holds=True))

    def at_most(low: n.Expr, high: n.Expr) -> bool:
        return graph.at_most(low, high) or any(
            graph.at_most(low, less) and graph.at_most(more, high) for less, more in orders
        )

    (column, row), first, last = parts, graph.number(0), graph.plus(width, -1)
    is_inside = at_most(first, column) and at_most(column, last) and at_most(first, row)
    return parts if is_inside else None


def _orders(graph: ValueGraph, test: n.Expr, holds: bool) -> Iterator[tuple[n.Expr, n.Expr]]:
    """Pairs of which the first is at most the second, given whether the test holds."""
    match test:
        case n.Unary("!", inner):
            yield from _orders(graph, inner, not holds)
        case n.Binary("&&" | "||" as op, left, right) if holds == (op == "&&"):
            yield from _orders(graph, left, holds)
            yield from _orders(graph, right, holds)
        case n.Binary(op, left, right) if op in _OPPOSITES and left.type in (INT, UINT):
            op = op if holds else _OPPOSITES[op]
            low, high = (left, right) if "<" in op else (right, left)
            if left.type == UINT:
                low, high = graph.as_int(low), graph.as_int(high)
                if not graph.is_size(high):
                    return
                yield graph.number(0), low
            yield low, high if "=" in op else graph.plus(high, -1)
