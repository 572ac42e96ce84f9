"""Lets a pass put statements before an expression, wherever that expression stands."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import BOOL
from shaderc_tool.ir.walk import fresh_copy, map_children, rewrite_statements

Before = list[n.Statement]
# Gives the expression's replacement, and appends what has to run first.
Lower = Callable[[n.Expr, Before], n.Expr]


def with_statements_hoisted(kernel: n.Kernel, lower: Lower) -> n.Kernel:
    """`lower` is given each statement's own expressions."""

    def change(node: Any) -> Any:
        if isinstance(node, n.Loop):
            return _with_test_hoisted(node, lower)
        before: Before = []
        node = map_children(node, lambda p: lower(p, before) if isinstance(p, n.Expr) else p)
        return (*before, node) if before else node

    return rewrite_statements(kernel, change)


def with_operands_lowered(node: n.Expr, before: Before, lower: Lower) -> n.Expr:
    """What the right side of `&&` or `||` needs runs only where that side is due."""
    if not (isinstance(node, n.Binary) and node.op in ("&&", "||")):
        return map_children(node, lambda operand: lower(operand, before))
    if_due: Before = []
    left, right = lower(node.left, before), lower(node.right, if_due)
    if not if_due:
        return node if (left, right) == node.children else node.with_children((left, right))
    holds = build.saved("holds", left, before)
    is_due = holds if node.op == "&&" else build.negation(holds)
    before.append(n.If(is_due, (*if_due, build.store(holds, right))))
    return holds


def _with_test_hoisted(loop: n.Loop, lower: Lower) -> n.Statement:
    """`while (test)   →   for (bool goes_on = test; goes_on; goes_on = test)`"""
    before: Before = []
    condition = lower(loop.condition, before)
    if not before:
        return loop if condition is loop.condition else replace(loop, condition=condition)
    goes_on = build.local("goes_on", BOOL)
    test = (*before, build.store(goes_on, condition))
    first_test = () if loop.tests_last else fresh_copy(test, {})
    start = (*loop.start, n.Declare(goes_on, build.expr(True)), *first_test)
    return n.Loop(start, build.expr(goes_on), loop.body, (*loop.step, *test), span=loop.span)
