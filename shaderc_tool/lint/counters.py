"""The rounds that a loop has left, where its counter moves in equal steps to a fixed end."""

from __future__ import annotations

from typing import NamedTuple

from shaderc_tool.analysis.effects import EffectsWithCalls
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.arithmetic import MIRRORED
from shaderc_tool.ir.constants import Values, evaluate


class Count(NamedTuple):
    counter: n.Symbol
    rounds: range  # the counter's values


def count_of(loop: n.Loop, values: Values, effects: EffectsWithCalls) -> Count | None:
    """`values` holds the counter's present value. A jump in the body may end the loop sooner."""
    match loop.step:
        case [n.Assign(n.Name(counter)) as step]:
            following = build.new_value(step)
        case _:
            return None
    match following, loop.condition:
        case n.Binary("+" | "-" as sign, n.Name(moved), stride), n.Binary(op, left, end):
            if moved is not counter or op not in MIRRORED:
                return None
        case _:
            return None
    if isinstance(end, n.Name) and end.symbol is counter:
        op, left, end = MIRRORED[op], end, left
    if not (isinstance(left, n.Name) and left.symbol is counter):
        return None
    changing = effects.of(*loop.body).writes
    if counter in changing or effects.of(stride, end).reads & (changing | {counter}):
        return None
    first, last, by = values.get(counter), evaluate(end, values), evaluate(stride, values)
    if not all(isinstance(number, int) for number in (first, last, by)):
        return None
    by = by if sign == "+" else -by
    direction = 1 if op in ("<", "<=") else -1
    if by * direction <= 0:
        return None
    return Count(counter, range(first or 0, last + direction if "=" in op else last, by))
