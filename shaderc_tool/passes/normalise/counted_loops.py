"""Gives every loop that counts the one form, `For`, however it was typed.

    int k = 0; while (k != n) { f(k); k = k + 1; }   →   for (int k = 0; k < n; ++k) f(k);
    for (int k = n - 1; k >= 0; --k) f(k);
        →   for (int round = 0; round < n; ++round) f(n - 1 - round);

Some of these differ from what was typed where that would wrap around, after 2^31 rounds or so. A
loop with no `break` or `return` is taken never to do that. For others it has to be proved.
"""

from __future__ import annotations

from collections.abc import Set
from dataclasses import replace
from typing import NamedTuple

from shaderc_tool.analysis.effects import effects_in, effects_of, own_effects
from shaderc_tool.analysis.liveness import read_by_a_round, step_back
from shaderc_tool.analysis.ranges import ANY_INT, Range, ranges_in
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.places import Place
from shaderc_tool.ir.types import INT, UINT
from shaderc_tool.ir.walk import declared_by, map_bodies, map_body, substitute
from shaderc_tool.passes.context import Context

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "!=": "!="}
_NEGATED = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
_FAR = 2**30  # a distance that no loop is taken to count in small steps
_SMALL_STEP = 2**10


class _Count(NamedTuple):
    """A loop, as `while (counter op bound) { body; counter += or -= amount; }`."""

    counter: n.Symbol
    op: str
    bound: n.Expr
    is_upward: bool
    amount: n.Expr
    body: n.Body


def count_loops(kernel: n.Kernel, _: Context) -> n.Kernel:
    if not effects_of(kernel).loops:
        return kernel
    counter = _Counter(kernel)

    def counted(body: n.Body, function: n.Function | None) -> n.Body:
        outputs = {p for p in function.parameters if p.mode != "in"} if function else set()
        return counter.body(body, outputs, outputs)

    return map_bodies(kernel, counted)


class _Counter:
    def __init__(self, kernel: n.Kernel) -> None:
        self.kernel = kernel
        self.effects = effects_in(kernel)

    def body(self, body: n.Body, after: Set[Place], at_jumps: Set[Place]) -> n.Body:
        """`after` are live at the body's end, and `at_jumps` wherever a jump out of it lands."""
        if not own_effects(*body).loops:
            return body
        pending, live = list(body), set(after)
        backwards: list[n.Statement] = []
        while pending:
            statement = pending.pop()
            if own_effects(statement).loops:
                changed = self._inside(statement, live, at_jumps)
                if isinstance(changed, n.Loop):
                    changed = self._counted(changed, pending, live | at_jumps) or changed
                statement = changed
            backwards.append(statement)
            step_back(live, statement, at_jumps)
        return tuple(reversed(backwards))

    def _inside(self, node: n.Statement, after: Set[Place], at_jumps: Set[Place]) -> n.Statement:
        if isinstance(node, n.If):
            then, otherwise = (
                self.body(arm, after, at_jumps) for arm in (node.then, node.otherwise)
            )
            return replace(node, then=then, otherwise=otherwise)
        if isinstance(node, n.Block):
            return replace(node, body=self.body(node.body, after, at_jumps))
        if isinstance(node, n.Switch):
            return replace(node, body=self.body(node.body, after, after | at_jumps))
        assert isinstance(node, n.For | n.Loop)
        again = after | read_by_a_round(build.as_loop(node))
        body = self.body(node.body, again, again | at_jumps)
        return node if body == node.body else replace(node, body=body)

    def _counted(
        self, loop: n.Loop, earlier: list[n.Statement], live: Set[Place]
    ) -> n.Statement | None:
        """May take the counter's initialisation out of `earlier`, the statements before it."""
        count = self._recognised(_with_test_in_head(loop))
        if not count or (
            count.counter in live and count.counter not in map(declared_by, loop.start)
        ):
            return None
        before = [*earlier, *loop.start]
        at, first = self._initialisation(count.counter, before)
        if not (counted := self._as_for(count, first, loop)):
            return None
        # A variable that is declared elsewhere may be used there too, and so keeps its declaration.
        if at is not None and (at >= len(earlier) or isinstance(before[at], n.Assign)):
            del before[at]
            earlier[:] = before[: len(earlier) - (at < len(earlier))]
        start = before[len(earlier) :]
        return n.Block((*start, counted)) if start else counted

    def _recognised(self, loop: n.Loop) -> _Count | None:
        match loop.condition:
            case n.Binary(op, left, right) if op in _MIRRORED and left.type in (INT, UINT):
                changed = self.effects.of(*loop.body, *loop.step)
            case _:
                return None
        if not (isinstance(left, n.Name) and left.symbol in changed.writes):
            op, left, right = _MIRRORED[op], right, left
        if not isinstance(left, n.Name) or left.symbol.kind is not n.Kind.LOCAL:
            return None
        counter = left.symbol
        skips = "continue" in own_effects(*loop.body).jumps
        sequence = (*loop.body, *loop.step)
        steps = [i for i, node in enumerate(sequence) if counter in own_effects(node).writes]
        if (
            len(steps) != 1
            or counter.precision != "highp"
            or not (step := _step(sequence[steps[0]], counter))
        ):
            return None
        before, after = sequence[: steps[0]], sequence[steps[0] + 1 :]
        # `continue` must neither skip the counter's step, nor come to skip another.
        is_in_step = steps[0] >= len(loop.body)
        if skips and (
            len(loop.step) > is_in_step
            or (not is_in_step and "continue" in own_effects(*before).jumps)
        ):
            return None
        is_upward, amount = step
        fixed = self.effects.of(right, amount)
        inner = set(map(declared_by, sequence))
        if (
            not fixed.is_pure
            or not fixed.reads.isdisjoint(changed.writes)
            or not fixed.reads.isdisjoint(inner)
        ):
            return None
        stepped = build.binary("+" if is_upward else "-", counter, amount)
        after = map_body(after, lambda node: substitute(node, {counter: stepped}))
        return _Count(counter, op, right, is_upward, amount, before + after)

    def _initialisation(
        self, counter: n.Symbol, before: list[n.Statement]
    ) -> tuple[int | None, n.Expr]:
        """The statement that sets the counter for this loop alone, and the value that it sets."""
        written: set[Place] = set()
        for at in reversed(range(len(before))):
            match statement := before[at]:
                case n.Declare(symbol, n.Expr() as value) | n.Assign(n.Name(symbol), value, "") if (
                    symbol is counter
                ):
                    given = self.effects.of(value)
                    if (
                        given.is_pure
                        and given.reads.isdisjoint(written)
                        and counter not in given.reads
                    ):
                        return at, value
                    break
            effects = self.effects.of(statement)
            if (
                counter in effects.touches
                or effects.jumps
                or effects.is_opaque
                or isinstance(statement, n.Case)
            ):
                break
            written |= effects.writes
        return None, build.expr(counter)

    def _range(self, value: n.Expr) -> Range:
        number = evaluate(value)
        return (number, number) if number is not None else ranges_in(self.kernel).of(value)

    def _as_for(self, count: _Count, first: n.Expr, loop: n.Loop) -> n.For | None:
        counter, op, bound, is_upward, amount, body = count
        is_typed_so = op == "<" and is_upward and counter.type == INT and not loop.tests_last
        if not is_typed_so and not self._stays_in_range(count, first):
            return None
        start, end, step = (_as_int(value) for value in (first, bound, amount))
        new = replace(counter, type=INT)
        value = build.expr(new)
        if not is_upward:
            new = build.local("round", INT)
            value = build.binary("-", start, new)
            start, end = build.expr(0), _difference(start, end)
        if "=" in op.replace("!=", ""):
            end = _plus_one(end)
        if loop.tests_last and self._range(start)[1] >= self._range(end)[0]:
            end = build.builtin("max", end, _plus_one(start))
        # The loop reads its start only once, but these read it in every round.
        if (loop.tests_last or not is_upward) and not self._is_steady(first, body):
            return None
        if is_upward:
            body = map_body(
                body, lambda node: substitute(node, {counter: build.convert(value, counter.type)})
            )
        else:
            own = replace(counter)
            body = map_body(body, lambda node: substitute(node, {counter: build.expr(own)}))
            body = (n.Declare(own, build.convert(value, counter.type)), *body)
        return n.For(new, start, end, step, body, span=loop.span)

    def _is_steady(self, value: n.Expr, body: n.Body) -> bool:
        return self.effects.of(value).reads.isdisjoint(self.effects.of(*body).writes)

    def _stays_in_range(self, count: _Count, first: n.Expr) -> bool:
        """Whether counting in ints, with `<`, goes through the same values."""
        counter, op, bound, is_upward, amount, body = count
        least_step, most_step = self._range(amount)
        if not 0 < least_step <= most_step <= _SMALL_STEP or (op == "!=" and most_step > 1):
            return False
        if op != "!=" and is_upward != ("<" in op):
            return False
        start, end = self._range(first), self._range(bound)
        low, high = (start, end) if is_upward else (end, start)
        may_leave = not own_effects(*body).jumps.isdisjoint({"break", "return"})
        if counter.type == UINT:
            # Below 0 lie the largest values, and a step down past 0 lands there.
            passes_zero = not is_upward and low[0] + (op != ">=") < most_step
            if low[0] < 0 or passes_zero or (may_leave and high[0] < 0):
                return False
        if not may_leave:
            return low[0] >= -_FAR and low[1] <= _FAR
        is_ordered = op != "!=" or low[1] <= high[0]
        return is_ordered and low[0] >= -_FAR and high[1] - min(low[0], 0) + most_step < ANY_INT[1]


def _with_test_in_head(loop: n.Loop) -> n.Loop:
    """For `while (true) { if (k >= n) break; … }`, and for a negated test."""
    match loop.condition, loop.body:
        case n.Literal(True), [n.If(test, [n.Jump("break")], ()), *rest] if not loop.tests_last:
            loop = replace(loop, condition=build.negation(test), body=tuple(rest))
    match loop.condition:
        case n.Unary("!", n.Binary(op, left, right)) if op in _NEGATED and left.type in (INT, UINT):
            return replace(loop, condition=build.binary(_NEGATED[op], left, right))
    return loop


def _step(statement: n.Statement, counter: n.Symbol) -> tuple[bool, n.Expr] | None:
    """Whether it adds to the counter or subtracts from it, and how much."""
    if not isinstance(statement, n.Assign) or not isinstance(statement.target, n.Name):
        return None
    match build.new_value(statement):
        case n.Binary("+" | "-" as op, n.Name(symbol), amount) if symbol is counter:
            pass
        case n.Binary("+" as op, amount, n.Name(symbol)) if symbol is counter:
            pass
        case _:
            return None
    if amount.type == INT and (number := evaluate(amount)) is not None and -_FAR < number < 0:
        return op == "-", build.expr(-number)
    return op == "+", amount


def _as_int(value: n.Expr) -> n.Expr:
    match value:
        case n.Literal(number) if value.type == UINT and number <= ANY_INT[1]:
            return build.expr(number)
        case n.Construct([inner]) if value.type == UINT and inner.type == INT:
            return inner
    return build.convert(value, INT)


def _difference(start: n.Expr, end: n.Expr) -> n.Expr:
    return (
        build.plus(start, -number)
        if (number := evaluate(end)) is not None
        else build.binary("-", start, end)
    )


def _plus_one(value: n.Expr) -> n.Expr:
    match value:
        case n.Binary("-", base, n.Literal(1)):
            return base
    return build.plus(value, 1)
