"""Adds the terms of an inner loop straight to the sum that their subtotal was for.

    for (g < G) { p = 0.0; for (i < I) p += $x[g, i]$ * $w[g, i]$; s += p * $scale[g]$; }
    →   for (g < G) for (i < I) s += $x[g, i]$ * ($w[g, i]$ * $scale[g]$);

The loops are then one nest, which may be a product.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import groupby

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.analysis.nests import carried_by
from shaderc_tool.analysis.variance import variance_in
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate, flatten
from shaderc_tool.ir.places import place_of
from shaderc_tool.ir.types import FLOAT
from shaderc_tool.ir.walk import rewrite_statements, substitute
from shaderc_tool.passes.schedule.inner_sums import factors_of


def without_subtotals(kernel: n.Kernel) -> n.Kernel:
    """For a flattened kernel."""

    def changed(node: n.Statement) -> n.Statement:
        if isinstance(node, n.For) and (body := _merged(node.body, kernel)):
            return replace(node, body=body)
        return node

    return rewrite_statements(kernel, changed)


def _merged(body: n.Body, kernel: n.Kernel) -> n.Body | None:
    match body:
        case [*before, n.For() as loop, n.Reduce(n.Name() as total, value, "+")]:
            reductions, searches, others = carried_by(loop)
        case _:
            return None
    if searches or others or list(reductions.values()) != ["+"]:
        return None
    (subtotal,) = reductions
    starts = [node for node in before if isinstance(node, n.Declare) and node.symbol is subtotal]
    scales = [each for each in factors_of(value) if getattr(each, "symbol", None) is not subtotal]
    kept = [node for node in before if node not in starts]
    is_zero = starts and starts[0].value and set(flatten(evaluate(starts[0].value))) == {0}
    is_once = len(scales) == len(list(factors_of(value))) - 1
    is_alike = subtotal.type == total.type and subtotal.precision == total.precision == "highp"
    is_used_otherwise = subtotal in own_effects(*kept, *scales, loop.start).touches
    if not (is_zero and is_once and is_alike) or is_used_otherwise:
        return None
    if any(scale.type != FLOAT for scale in scales) or total.symbol in own_effects(loop).touches:
        return None
    if own_effects(loop).writes & own_effects(*scales).reads:
        return None

    def straight(node: n.Statement) -> n.Statement:
        if not (isinstance(node, n.Reduce) and place_of(node.target) is subtotal):
            return node
        target = substitute(node.target, {subtotal: total})
        return replace(node, target=target, value=_scaled(node.value, scales, kernel))

    return *kept, rewrite_statements(loop, straight)


def _scaled(term: n.Expr, scales: list[n.Expr], kernel: n.Kernel) -> n.Expr:
    """Factors that vary along the same axes stand together, and so make one operand."""
    if not scales or term.type != FLOAT:
        return build.chain("*", [term, *scales])
    axes_of = variance_in(kernel).of
    factors = sorted([*factors_of(term), *scales], key=axes_of)
    return build.chain("*", (build.chain("*", alike) for _, alike in groupby(factors, axes_of)))
