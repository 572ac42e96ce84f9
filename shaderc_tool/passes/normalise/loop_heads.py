"""Brings a loop's test into its head as one comparison, for `counted_loops.py` to recognise.

    while (true) { if (k >= n) break; f(k); ++k; }   →   while (k < n) { f(k); ++k; }
    while (k-- > 0) f(k);                            →   while (k > 0) { k--; f(k); }

The front end has turned a step inside a test into statements, which are what is matched here.
Moving that step changes the counter's last value, which a counted loop leaves unread.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import INT, UINT
from shaderc_tool.ir.walk import substitute

NEGATED = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}


class Head(NamedTuple):
    loop: n.Loop
    moved: n.Symbol | None = None  # the variable whose step was moved, which must be the counter
    steps_first: bool = False  # whether it takes one more step, before the first test


def with_test_in_head(loop: n.Loop) -> Head:
    head = _without_flag(loop) or _without_break(loop) or Head(loop)
    match head.loop.condition:
        case n.Unary("!", n.Binary(op, left, right)) if op in NEGATED and left.type in (INT, UINT):
            condition = build.binary(NEGATED[op], left, right)
            return head._replace(loop=replace(head.loop, condition=condition))
    return head


def _without_flag(loop: n.Loop) -> Head | None:
    """`do … while (++k < n)` comes with its test's result in a flag."""
    match loop:
        case n.Loop(
            [n.Declare(flag, n.Literal(True))], n.Name(tested), body, [*step, n.Assign() as last]
        ) if tested is flag and not last.op and flag in own_effects(last).writes:
            if flag not in own_effects(*body, *step, last.value).touches:
                return Head(n.Loop((), last.value, body, tuple(step), True, span=loop.span))
    return None


def _without_break(loop: n.Loop) -> Head | None:
    match loop.condition:
        case n.Literal(True) if not loop.tests_last:
            pass
        case _:
            return None
    match loop.body:
        case [n.If(done, [n.Jump("break")], ()), *rest]:
            return Head(replace(loop, condition=build.negation(done), body=tuple(rest)))
        case [n.Assign(n.Name(counter)) as step, n.If(done, [n.Jump("break")], ()), *rest] if (
            not loop.step
        ):
            # `++k < n`: each step but the first moves to the end of the round before.
            rotated = replace(loop, condition=build.negation(done), body=tuple(rest), step=(step,))
            return Head(rotated, counter, steps_first=True)
        case [
            n.Declare(old, n.Name(counter) as value),
            n.Assign(n.Name(stepped)) as step,
            n.If(done, [n.Jump("break")], ()),
            *rest,
        ] if (
            stepped is counter
            and old.precision == counter.precision
            and counter not in own_effects(done).reads
            and old not in own_effects(step, *rest, *loop.step).touches
        ):
            # `k++ < n`: the test of the old value can come before the step.
            condition = build.negation(substitute(done, {old: value}))
            return Head(replace(loop, condition=condition, body=(step, *rest)), counter)
    return None
