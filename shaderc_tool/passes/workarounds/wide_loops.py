"""Hides the count of a loop that may span over half of all ints.

    for (int i = a; i < b; i += 1000) f(i);
        →   for (uint u = flipped(a); u < flipped(b); u += 1000u) f(int(flipped(u)));

NVIDIA's compilers count the rounds from `end - start`, which then overflows. With a small step,
such a loop would take millions of rounds, so it stays as it is unless its bounds are constants.
They also unroll, so that several steps together may span as much, and the loop then never ends.
"""

from __future__ import annotations

from typing import Any

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.analysis.ranges import ANY_INT, ranges_in
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.types import INT, UINT
from shaderc_tool.ir.walk import map_children
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.normalise.specialise import formula

_LEAST_STEP, _HUGE_STEP = 512, 2**24
_SIGN_BIT = n.Literal(2**31, "0x80000000u", type=UINT)


def hide_wide_counts(kernel: n.Kernel, _: Context) -> n.Kernel:
    def is_wide(loop: n.For) -> bool:
        if (evaluate(loop.step) or 0) >= _HUGE_STEP:
            return True
        ranges = ranges_in(kernel)
        has_known_bounds = None not in (evaluate(loop.start), evaluate(loop.end))
        if ranges.of(loop.step)[1] < _LEAST_STEP and not has_known_bounds:
            return False
        return ranges.of(loop.end)[1] - ranges.of(loop.start)[0] > ANY_INT[1]

    def change(node: Any) -> Any:
        if isinstance(node, n.Expr) or not own_effects(node).loops:
            return node
        if isinstance(node, n.For) and is_wide(node):
            node = _with_unsigned_counter(node)
        return map_children(node, change)

    return map_children(kernel, change)


def _with_unsigned_counter(loop: n.For) -> n.Loop:
    position = build.local("position", UINT)
    counter = n.Declare(loop.counter, build.convert(_flipped(build.expr(position)), INT))
    return n.Loop(
        (n.Declare(position, _flipped(loop.start)),),
        build.binary("<", position, _flipped(loop.end)),
        (counter, *loop.body),
        (build.store(position, formula(build.convert(loop.step, UINT), {}), "+"),),
        span=loop.span,
    )


def _flipped(value: n.Expr) -> n.Expr:
    """With the sign bit flipped, a uint compares as the int does."""
    return build.binary("^", build.convert(value, UINT), _SIGN_BIT)
