"""Keeps expressions and runs of `else if` within the depth that a browser's compiler follows."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.places import targets
from shaderc_tool.ir.types import BOOL
from shaderc_tool.ir.walk import map_children
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.legalise.hoisting import (
    Before,
    with_operands_lowered,
    with_statements_hoisted,
)

DEEPEST_EXPRESSION = 48
LONGEST_CHAIN = 24


def name_deep_expressions(kernel: n.Kernel, _: Context) -> n.Kernel:
    """`a + b + … + y + z   →   float part = a + b + …; part + y + z`"""
    depths: dict[n.Expr, int] = {}

    def lower(node: n.Expr, before: Before) -> n.Expr:
        if not node.children:
            return node
        node = with_operands_lowered(node, before, lower)
        if depth(node) > DEEPEST_EXPRESSION:
            places = [target for target, _ in targets(node)]
            places += [node.base] if isinstance(node, n.Index | n.Field) else []
            node = with_operands_lowered(node, before, partial(named, places))
        depths[node] = depth(node)
        return node

    def depth(node: n.Expr) -> int:
        return 1 + max((depths.get(operand, 0) for operand in node.children), default=0)

    def named(places: list[n.Expr], operand: n.Expr, before: Before) -> n.Expr:
        is_deep = depths.get(operand, 0) >= DEEPEST_EXPRESSION and operand not in places
        return build.saved("part", operand, before) if is_deep else operand

    if own_effects(kernel).size < DEEPEST_EXPRESSION:
        return kernel
    return with_statements_hoisted(kernel, lower)


def split_long_chains(kernel: n.Kernel, _: Context) -> n.Kernel:
    """`if (a) … else if (z) …   →   if (a) … else undecided = true; if (undecided) if (z) …`"""

    def change(node: Any) -> Any:
        if not isinstance(node, n.If):
            return node if isinstance(node, n.Expr) else map_children(node, change)
        links = [node]
        while len(rest := links[-1].otherwise) == 1 and isinstance(rest[0], n.If):
            links.append(rest[0])
        if len(links) <= LONGEST_CHAIN:
            return map_children(node, change)
        undecided = build.local("undecided", BOOL)
        parts: list[n.Statement] = []
        for start in range(0, len(links), LONGEST_CHAIN):
            is_last = start + LONGEST_CHAIN >= len(links)
            part = rest if is_last else (build.store(undecided, True),)
            for link in reversed(links[start : start + LONGEST_CHAIN]):
                part = (replace(link, otherwise=part),)
            parts += [n.If(build.expr(undecided), (build.store(undecided, False), *part))]
        return n.Declare(undecided, build.expr(True)), *(map_children(p, change) for p in parts)

    return map_children(kernel, change)
