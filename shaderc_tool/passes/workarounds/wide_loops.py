"""Hides the count of a loop that may span over half of all ints.

    for (…; i < r; i += 1000)   →   for (…; (uint(i) ^ 0x80000000u) < (uint(r) ^ 0x80000000u); …)

NVIDIA's compilers count the rounds from `end - start`, which then overflows. With a small step,
such a loop would take millions of rounds, so those loops stay as they are.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.analysis.ranges import ANY_INT, ranges_in
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.types import UINT
from shaderc_tool.ir.walk import map_children
from shaderc_tool.passes.context import Context

_LEAST_STEP = 512
_SIGN_BIT = n.Literal(2**31, "0x80000000u", type=UINT)


def hide_wide_counts(kernel: n.Kernel, _: Context) -> n.Kernel:
    def is_wide(loop: n.For) -> bool:
        if (evaluate(loop.step) or 0) < _LEAST_STEP:
            return False
        ranges = ranges_in(kernel)
        return ranges.of(loop.end)[1] - ranges.of(loop.start)[0] > ANY_INT[1]

    def change(node: Any) -> Any:
        if isinstance(node, n.Expr) or not own_effects(node).loops:
            return node
        if isinstance(node, n.For) and is_wide(node):
            test = build.binary("<", _in_order(build.expr(node.counter)), _in_order(node.end))
            node = replace(build.as_loop(node), condition=test)
        return map_children(node, change)

    return map_children(kernel, change)


def _in_order(value: n.Expr) -> n.Expr:
    """A uint that compares as the int does."""
    return build.binary("^", build.convert(value, UINT), _SIGN_BIT)
