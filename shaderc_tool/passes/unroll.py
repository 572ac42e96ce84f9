"""Unrolls small innermost loops, so that neighbouring cells' loads can be seen to be the same."""

from __future__ import annotations

from typing import Any

from shaderc_tool.passes import DeclinedError, jumps
from shaderc_tool.syntax import build
from shaderc_tool.syntax import nodes as n
from shaderc_tool.syntax.constants import Values, evaluate, to_expr
from shaderc_tool.syntax.effects import Analysis
from shaderc_tool.syntax.types import INT, UINT
from shaderc_tool.syntax.walk import fresh_copy, rewrite, size

MAX_ROUNDS = 9
MAX_NODES = 1200  # of an unrolled loop


def counter_values(loop: n.Loop, most: int, known: Values | None = None) -> list[int] | None:
    """What the counter runs through, if the body leaves it alone; None past `most` rounds."""
    match loop.start, loop.step:
        case [n.Declare(counter, n.Expr() as start), *_], n.Increment(op, n.Name(symbol)):
            following = build.binary(op, counter, to_expr(1, counter.type))
        case [n.Declare(counter, n.Expr() as start), *_], n.Assign(op, n.Name(symbol), value):
            following = build.binary(op, counter, value) if op else value
        case _:
            return None
    if symbol is not counter or counter.type not in (INT, UINT) or following.type != counter.type:
        return None
    values: list[int] = []
    state = {**(known or {}), counter: evaluate(build.convert(start, counter.type), known)}
    while state[counter] is not None and len(values) <= most:
        if not (goes_on := evaluate(loop.condition, state)):
            return None if goes_on is None else values
        values.append(state[counter])
        state[counter] = evaluate(following, state)
    return None


def unroll(kernel: n.Kernel) -> tuple[n.Kernel, int]:
    """Also gives the number of loops that were unrolled."""
    analysis, count = Analysis(kernel.functions), 0

    def change(loop: Any) -> Any:
        nonlocal count
        if not isinstance(loop, n.Loop) or len(loop.start) != 1:
            return loop
        values = counter_values(loop, MAX_ROUNDS)
        if values is None or len(values) * size(*loop.body) > MAX_NODES:
            return loop
        (declaration,), effects = loop.start, analysis.of(*loop.body)
        assert isinstance(declaration, n.Declare)
        counter = declaration.symbol
        if effects.loops or counter in effects.writes or counter.qualifiers:
            return loop
        try:
            body = jumps.without(loop.body, ["continue"])
        except DeclinedError:
            return loop
        count += 1
        rounds = [n.Block(fresh_copy(body, {counter: to_expr(v, counter.type)})) for v in values]
        return n.Block(jumps.without(tuple(rounds), ["break"]))

    unrolled = rewrite(kernel, change)
    return unrolled, count
