"""Makes one bound of a loop's several tests of its counter, so that the loop can be counted.

while (t < n && x - t >= 0) …                       →   while (t < min(n, x + 1)) …
for (t < n) { int i = x + t; if (i >= w) break; … }   →   for (t < min(n, w - x)) …
"""

from __future__ import annotations

from dataclasses import replace

from shaderc_tool.analysis.effects import is_speculable, own_effects
from shaderc_tool.analysis.ranges import Ranges, ranges_in
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.arithmetic import MIRRORED
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.types import INT
from shaderc_tool.ir.walk import declared_by, map_body, statements, substitute
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.normalise.loop_heads import NEGATED
from shaderc_tool.passes.normalise.loop_walk import with_bodies_changed


def join_loop_tests(kernel: n.Kernel, _: Context) -> n.Kernel:
    """For a kernel whose calls are inlined."""

    def changed(node: n.Statement) -> n.Statement:
        if isinstance(node, n.Loop) and (test := _joined(node.condition, node, kernel)):
            return replace(node, condition=test)
        if isinstance(node, n.Loop) and (solved := _solved(node, kernel)):
            return replace(node, condition=solved)
        if isinstance(node, n.For) and "break" in own_effects(*node.body).jumps:
            return _without_break(node, kernel)
        return node

    return with_bodies_changed(kernel, lambda body: map_body(body, changed))


def _joined(test: n.Expr, loop: n.For | n.Loop, kernel: n.Kernel) -> n.Binary | None:
    """As `counter < bound`, which holds for the same values of the counter."""
    match test:
        case n.Binary("&&", left, right):
            first = _joined(left, loop, kernel) or left
        case _:
            return None
    changing = own_effects(loop).writes | set(map(declared_by, statements(loop)))
    for one, other in (first, right), (right, first):
        match one:
            case n.Binary("<", n.Name(counter), end) if counter in changing and end.type == INT:
                reads = (own_effects(other).reads - {counter}) | own_effects(end).reads
                if not is_speculable(right) or not reads.isdisjoint(changing):
                    continue
                if bound := _nearer_end(end, other, counter, ranges_in(kernel)):
                    return replace(one, right=bound)
    return None


def _solved(loop: n.Loop, kernel: n.Kernel) -> n.Expr | None:
    """A single test, such as `t + x < n`, for a counter that starts from 0."""
    match loop:
        case n.Loop([n.Declare(counter, n.Literal(0))], n.Binary(_, n.Binary()) as test):
            reads = own_effects(test).reads - {counter}
            if (
                counter.type == INT
                and is_speculable(test)
                and reads.isdisjoint(own_effects(loop).writes)
            ):
                bound = _nearer_end(None, test, counter, ranges_in(kernel))
                return bound and build.binary("<", counter, bound, test.span)
    return None


def _nearer_end(
    end: n.Expr | None, test: n.Expr, counter: n.Symbol, ranges: Ranges
) -> n.Expr | None:
    """The first value of the counter that reaches the end, or fails the test."""
    if not isinstance(test, n.Binary) or test.op not in MIRRORED:
        return None
    op, side, limit = test.op, test.left, test.right
    if counter in own_effects(limit).reads:
        op, side, limit = MIRRORED[op], limit, side
    if side.type != INT or side.precision != "highp" or counter in own_effects(limit).reads:
        return None
    # Each turn moves a term to the other side.
    while isinstance(side, n.Binary) and side.op in ("+", "-"):
        is_on_left = counter in own_effects(side.left).reads
        inner, term = side.children if is_on_left else side.children[::-1]
        if counter in own_effects(term).reads:
            return None
        if side.op == "-" and not is_on_left:
            op = MIRRORED[op]
            limit = term if evaluate(limit) == 0 else build.binary("-", term, limit)
        else:
            limit = build.binary("-" if side.op == "+" else "+", limit, term)
        if limit is not term and ranges.may_overflow(limit):
            return None
        side = inner
    if not isinstance(side, n.Name) or side.symbol is not counter or op not in ("<", "<="):
        return None
    if op == "<":
        return build.builtin("min", end, limit) if end else limit
    if not ranges.may_overflow(beyond := build.binary("+", limit, 1)):
        return build.builtin("min", end, beyond) if end else beyond
    return end and build.select(build.binary("<", limit, end), beyond, end)


def _without_break(loop: n.For, kernel: n.Kernel) -> n.For:
    """For a `break` that follows only declarations."""
    values: dict[n.Symbol, n.Expr] = {}
    for at, node in enumerate(loop.body):
        match node:
            case n.Declare(symbol, n.Expr() as value):
                if symbol.type == INT and symbol.precision == value.precision == "highp":
                    values[symbol] = substitute(value, values)
            case n.If(n.Binary(op, left, right), [n.Jump("break")], ()) if op in NEGATED:
                goes_on = substitute(build.binary(NEGATED[op], left, right), values)
                both = build.binary("&&", build.as_loop(loop).condition, goes_on)
                if test := _joined(both, loop, kernel):
                    return replace(loop, end=test.right, body=loop.body[:at] + loop.body[at + 1 :])
                break
            case _:
                break
    return loop
