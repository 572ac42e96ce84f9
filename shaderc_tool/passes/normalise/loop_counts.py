"""Makes the `For` that goes through the same values as a counter with any type, test and step.

    for (int k = 1; k <= n; ++k)      →   for k in 1 .. n + 1
    for (uint k = a; k < b; ++k)      →   for round in 0 .. (a < b ? int(b - a) : 0)

The two may differ where the typed loop goes halfway round its type's values, or all the way with a
longer step. That needs millions of rounds in one invocation, and a loop with no `break` or `return`
is taken never to do it. For others it has to be proved.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from shaderc_tool.analysis.effects import effects_in, own_effects
from shaderc_tool.analysis.ranges import ANY_INT, Range, ranges_in
from shaderc_tool.diagnostics.source import Span
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate, to_expr
from shaderc_tool.ir.types import INT, UINT
from shaderc_tool.ir.walk import is_same, map_body, substitute

_FAR = 2**30  # a distance that no loop is taken to count in small steps
_SMALL_STEP = 8
_LONGEST_STEP = 2**10


class Count(NamedTuple):
    """A loop, as `while (counter op bound) { body; counter += or -= amount; }`."""

    counter: n.Symbol
    op: str
    bound: n.Expr
    is_upward: bool
    amount: n.Expr
    body: n.Body
    tests_last: bool
    span: Span | None

    def stepped(self, value: n.Expr, amount: n.Expr | None = None) -> n.Expr:
        return build.binary("+" if self.is_upward else "-", value, amount or self.amount)

    @property
    def may_leave(self) -> bool:
        return not own_effects(*self.body).jumps.isdisjoint({"break", "return"})

    def body_with(self, value: n.Expr) -> n.Body:
        return map_body(self.body, lambda node: substitute(node, {self.counter: value}))

    def body_that_declares(self, value: n.Expr) -> n.Body:
        own = replace(self.counter)
        return n.Declare(own, build.convert(value, own.type)), *self.body_with(build.expr(own))


def as_for(count: Count, first: n.Expr, kernel: n.Kernel) -> n.For | None:
    """`first` is the counter's value in the first round."""
    count = _without_wrapping_test(count, first)
    if count.op == "<" and count.is_upward and count.counter.type == INT and not count.tests_last:
        return _in_ints(count, first, kernel)
    least_step, most_step = _range(count.amount, kernel)
    nears_bound = most_step == 1 if count.op == "!=" else count.is_upward == ("<" in count.op)
    if least_step <= 0 or not nears_bound:
        return None
    # The typed loop reads its start only once, but most of ours read it in every round.
    is_steady = _is_steady(first, count.body, kernel)
    if _fits_ints(count, first, kernel) and (
        is_steady or (count.is_upward and not count.tests_last)
    ):
        return _in_ints(count, first, kernel)
    if is_steady and most_step <= _LONGEST_STEP and not (count.may_leave or count.tests_last):
        return _in_rounds(count, first)
    return None


def _is_steady(value: n.Expr, body: n.Body, kernel: n.Kernel) -> bool:
    reads, effects = effects_in(kernel).of(value).reads, effects_in(kernel).of(*body)
    # Past a barrier, another invocation may have left the loop and changed what all can see.
    sees_others = any(isinstance(p, n.Object) or p.kind is n.Kind.SHARED for p in reads)
    return reads.isdisjoint(effects.writes) and not (sees_others and effects.is_opaque)


def _without_wrapping_test(count: Count, first: n.Expr) -> Count:
    """`for (uint k = n - 1u; k < n; --k)` ends by wrapping, where an int would get to -1."""
    match first:
        case n.Binary("-", top, one) if count.counter.type == UINT and count.op == "<":
            is_down_by_one = not count.is_upward and evaluate(one) == evaluate(count.amount) == 1
            if is_down_by_one and is_same(top, count.bound):
                return count._replace(op="!=", bound=to_expr(2**32 - 1, UINT))
    return count


def _fits_ints(count: Count, first: n.Expr, kernel: n.Kernel) -> bool:
    """Whether counting in ints, with `<`, goes through the same values."""
    op, is_upward, is_signed = count.op, count.is_upward, count.counter.type == INT
    start, end = _range(first, kernel), _range(count.bound, kernel)
    low, high = (start, end) if is_upward else (end, start)
    step = _range(count.amount, kernel)[1]
    if op == "!=":
        # Steps of 1 up to equality go through the same bits, whether those are signed or not.
        if low[0] > high[1]:
            return False
        is_ordered = low[1] + count.tests_last <= high[0]  # `do` steps past an equal bound
    elif is_signed:
        is_ordered = True
    else:
        # Below 0 lie the largest values, and a step down past 0 lands there.
        passes_zero = not is_upward and low[0] + (op != ">=") < step
        if low[0] < 0 or passes_zero or high[1] < 0:
            return False
        is_ordered = high[0] >= (step if count.tests_last and not is_upward else 0)
    if not count.may_leave:
        # With these tests an int that wraps goes on, from the far end of its values.
        must_go_round = is_signed and op != "!=" and not count.tests_last
        if must_go_round and (is_upward or step <= _SMALL_STEP):
            return True
        if step <= _SMALL_STEP and low[0] >= -_FAR and low[1] <= _FAR:
            return True
    if count.tests_last:  # it steps once from its start, wherever the bound lies
        low = high = min(low[0], high[0]), max(low[1], high[1])
    farthest = high[1] - min(low[0], 0) + step
    return is_ordered and low[0] - step >= ANY_INT[0] and farthest < ANY_INT[1]


def _in_ints(count: Count, first: n.Expr, kernel: n.Kernel) -> n.For:
    start, end, step = map(_as_int, (first, count.bound, count.amount))
    if count.is_upward:
        counter = replace(count.counter, type=INT)
        body = count.body_with(build.convert(build.expr(counter), count.counter.type))
        if count.op == "<=":
            end = _plus_one(end)
    else:
        counter = build.local("round", INT)
        body = count.body_that_declares(build.binary("-", start, counter))
        start, end = build.expr(0), _distance_down(start, end, count.op, kernel)
    if count.tests_last and _range(start, kernel)[1] >= _range(end, kernel)[0]:
        end = build.builtin("max", end, _plus_one(start))
    return n.For(counter, start, end, step, body, span=count.span)


def _in_rounds(count: Count, first: n.Expr) -> n.For | None:
    """For a counter that may be anywhere among its type's values."""
    low, high = (first, count.bound) if count.is_upward else (count.bound, first)
    distance = build.binary("-", high, low) if evaluate(low) != 0 else high
    counter = build.local("round", INT)
    covered = build.convert(build.expr(counter), first.type)
    includes_bound = count.op in ("<=", ">=")
    if evaluate(count.amount) == 1:
        rounds = _plus_one(_as_int(distance)) if includes_bound else _as_int(distance)
    else:
        distance, amount = build.convert(distance, UINT), build.convert(count.amount, UINT)
        if not includes_bound:
            distance = build.binary("-", distance, to_expr(1, UINT))
        rounds = _plus_one(_as_int(build.binary("/", distance, amount)))
        covered = build.binary("*", covered, count.amount)
    if count.op != "!=":
        rounds = build.select(build.binary(count.op, first, count.bound), rounds, 0)
    if (evaluate(rounds) or 0) < 0:
        return None  # it is plain to see that there are more than an int holds
    body = count.body_that_declares(count.stepped(first, covered))
    return n.For(counter, build.expr(0), rounds, build.expr(1), body, span=count.span)


def _range(value: n.Expr, kernel: n.Kernel) -> Range:
    """A uint counts as the int with the same bits."""
    number = evaluate(_as_int(value))
    return (number, number) if number is not None else ranges_in(kernel).of(value)


def _distance_down(start: n.Expr, end: n.Expr, op: str, kernel: n.Kernel) -> n.Expr:
    """How many values lie from `start` down to `end`; at most 0 if there are none."""
    number = evaluate(end)
    distance = build.binary("-", start, end) if number is None else build.plus(start, -number)
    least = _range(start, kernel)[0] - _range(end, kernel)[1]
    if op == ">=":
        distance, least = _plus_one(distance), least + 1
    if least >= ANY_INT[0]:
        return distance
    # For a start far below the end, the difference would wrap around to many rounds.
    return build.select(build.binary("<", start, end), 0, distance)


def _as_int(value: n.Expr) -> n.Expr:
    match value:
        case n.Literal(number) if value.type == UINT and number <= ANY_INT[1]:
            return build.expr(number)
        case n.Construct([inner]) if value.type == UINT and inner.type == INT:
            return inner
    return build.convert(value, INT)


def _plus_one(value: n.Expr) -> n.Expr:
    match value:
        case n.Binary("-", base, n.Literal(1)):
            return base
    return build.plus(value, 1)
