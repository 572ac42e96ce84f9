"""Makes a product's loop step over the rounds that a test of a remainder would skip.

    for (k < K) if ((x - k) % 2 == 0) s += …;   →   for (k = x % 2; k < K; k += 2) …

So a transposed convolution is a product for each phase of its output, with no wasted terms.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from shaderc_tool.analysis.effects import is_speculable, own_effects
from shaderc_tool.analysis.nests import nest_of
from shaderc_tool.analysis.numbering import Numbering, as_constant
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.types import INT
from shaderc_tool.ir.walk import is_same, rewrite_statements, substitute
from shaderc_tool.passes.schedule.formulas import Formulas, formulas_of


def without_skipped_rounds(kernel: n.Kernel) -> n.Kernel:
    """For a flattened kernel."""
    heads = {
        counter: head
        for formulas in formulas_of(kernel)
        for counter, *head in _strided_heads(formulas)
    }

    def changed(node: n.Statement) -> n.Statement:
        if isinstance(node, n.For) and node.counter in heads:
            start, step = heads[node.counter]
            return replace(node, start=start, step=step)
        return node

    return rewrite_statements(kernel, changed)


def _strided_heads(formulas: Formulas) -> Iterator[tuple[n.Symbol, n.Expr, n.Expr]]:
    """Counters, each with its new start and step."""
    first, *others = formulas.terms
    for guard in first.guards if len(formulas.loops) == 1 else ():
        is_common = all(any(is_same(guard, each) for each in term.guards) for term in others)
        if not (is_common and (found := _as_divisibility(guard)) and is_speculable(guard)):
            continue
        dividend, period = found
        reads = own_effects(dividend).reads
        match [loop for loop in nest_of(formulas.loops[0]).loops if loop.counter in reads]:
            case [loop] if evaluate(loop.start) == 0 and evaluate(loop.step) == 1:
                at_start = substitute(dividend, {loop.counter: loop.start})
                moved = build.binary("+", build.binary("-", dividend, at_start), loop.counter)
                if as_constant(Numbering().form(moved)[0]) == 0:
                    # `%` of a negative is negative.
                    phase = build.plus(build.binary("%", at_start, period), period)
                    yield loop.counter, build.binary("%", phase, period), build.expr(period)


def _as_divisibility(test: n.Expr, op: str = "==") -> tuple[n.Expr, int] | None:
    """The dividend and the divisor, if the test holds only where there is no remainder."""
    match test:
        case n.Unary("!", inner) if op == "==":
            return _as_divisibility(inner, "!=")
        case n.Binary(own, n.Binary("%" | "&" as kind, dividend, right), n.Literal(0)):
            period = (evaluate(right) or 0) + (kind == "&") if right.type == INT else 0
            is_exact = dividend.type == INT and dividend.precision == "highp"
            if own == op and is_exact and period > 1 and (kind == "%" or period.bit_count() == 1):
                return dividend, period
    return None
