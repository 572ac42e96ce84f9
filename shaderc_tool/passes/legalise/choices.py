"""Spells out `?:`, for a language whose only choice among values computes both.

    c ? 1.0 : x       →   mix(x, 1.0, c)
    c ? $a[i]$ : 0.0  →   float chosen; if (c) chosen = $a[i]$; else chosen = 0.0;

The second form is for an arm that may be out of range, or never end, where it is not chosen.
Likewise `a && b` becomes `a & b` unless `b` is such a value.
"""

from __future__ import annotations

from dataclasses import replace

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import Numeric
from shaderc_tool.ir.walk import substitute, walk
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.legalise.hoisting import (
    Before,
    with_operands_lowered,
    with_statements_hoisted,
)

# Chromium makes a branch of each `&&`, and on SwiftShader never compiled a kernel with fifty.
_EAGER = {"&&": "&", "||": "|"}


def spell_out_choices(kernel: n.Kernel, _: Context) -> n.Kernel:
    harmless: set[n.Symbol] = set()
    for function in kernel.functions:
        if not own_effects(function).loops and _is_harmless(function, harmless):
            harmless.add(function.symbol)

    def lower(node: n.Expr, before: Before) -> n.Expr:
        if not isinstance(node, n.Select):
            node = with_operands_lowered(node, before, lower)
            if (
                isinstance(node, n.Binary)
                and node.op in _EAGER
                and _is_harmless(node.right, harmless)
            ):
                return replace(node, op=_EAGER[node.op])
            return node
        condition = lower(node.condition, before)
        arms: tuple[Before, Before] = [], []
        values = lower(node.then, arms[0]), lower(node.otherwise, arms[1])
        is_number = isinstance(node.type, Numeric) and not node.type.is_matrix
        if is_number and not any(arms) and all(_is_harmless(each, harmless) for each in values):
            operands = (*reversed(values), condition)
            return n.Call("mix", operands, ("in",) * 3, type=node.type, span=node.span)
        chosen = build.local("chosen", node.type, node.precision)
        then, otherwise = (_giving(chosen, *pair) for pair in zip(arms, values, strict=True))
        before += n.Declare(chosen), n.If(condition, then, otherwise, span=node.span)
        return build.expr(chosen)

    return with_statements_hoisted(kernel, lower)


def _giving(chosen: n.Symbol, before: Before, value: n.Expr) -> n.Body:
    """An arm that is itself a choice sets the same variable, so that they read as `else if`."""
    match before, value:
        case [n.Declare(inner, None), n.If() as choice], n.Name(symbol) if symbol is inner:
            return (substitute(choice, {inner: build.expr(chosen)}),)
    return *before, build.store(chosen, value)


def _is_harmless(root: n.Node, functions: set[n.Symbol]) -> bool:
    """With any values. Such a language also defines a division by zero."""
    for node in walk(root):
        match node:
            case n.Call(_, _, _, callees) if not functions.issuperset(callees):
                return False
            case n.Index(_, subscript) if not isinstance(subscript, n.Literal):
                return False
            case n.Load():
                return False
    return True
