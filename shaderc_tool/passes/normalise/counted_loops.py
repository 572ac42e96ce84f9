"""Gives every loop that counts the one form, `For`, however it was typed.

    int k = 0; while (k != n) { f(k); k = k + 1; }   →   for (int k = 0; k < n; ++k) f(k);
    for (int k = n - 1; k >= 0; --k) f(k);
        →   for (int round = 0; round < n; ++round) f(n - 1 - round);

This finds the counter, its start and its step. `loop_counts.py` does the arithmetic.
"""

from __future__ import annotations

from collections.abc import Set
from dataclasses import replace

from shaderc_tool.analysis.effects import effects_in, effects_of, own_effects
from shaderc_tool.analysis.liveness import read_by_a_round, step_back
from shaderc_tool.analysis.ranges import ANY_INT
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.arithmetic import MIRRORED
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.places import Place
from shaderc_tool.ir.types import INT, UINT
from shaderc_tool.ir.walk import declared_by, map_bodies, map_body, substitute
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.normalise.loop_counts import Count, as_for
from shaderc_tool.passes.normalise.loop_heads import with_test_in_head

_TESTS = MIRRORED | {"!=": "!="}  # of a counter, each with its mirror image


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
        loop, moved, steps_first = with_test_in_head(loop)
        count = self._recognised(loop)
        if not count or moved not in (None, count.counter):
            return None
        if count.counter in live and count.counter not in map(declared_by, loop.start):
            return None
        before = [*earlier, *loop.start]
        at, first = self._initialisation(count.counter, before)
        if steps_first:
            first = count.stepped(first)
        if not (counted := as_for(count, first, self.kernel)):
            return None
        # A variable that is declared elsewhere may be used there too, and so keeps its declaration.
        if at is not None and (at >= len(earlier) or isinstance(before[at], n.Assign)):
            del before[at]
            earlier[:] = before[: len(earlier) - (at < len(earlier))]
        start = before[len(earlier) :]
        return n.Block((*start, counted)) if start else counted

    def _recognised(self, loop: n.Loop) -> Count | None:
        match loop.condition:
            case n.Binary(op, left, right) if op in _TESTS and left.type in (INT, UINT):
                changed = self.effects.of(*loop.body, *loop.step)
            case _:
                return None
        if not (isinstance(left, n.Name) and left.symbol in changed.writes):
            op, left, right = _TESTS[op], right, left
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
        count = Count(counter, op, right, is_upward, amount, before, loop.tests_last, loop.span)
        stepped = {counter: count.stepped(build.expr(counter))}
        return count._replace(body=before + map_body(after, lambda node: substitute(node, stepped)))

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
    if amount.type == INT and (number := evaluate(amount)) is not None and ANY_INT[0] < number < 0:
        return op == "-", build.expr(-number)
    return op == "+", amount
