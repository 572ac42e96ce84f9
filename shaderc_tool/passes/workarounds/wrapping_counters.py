"""Hides the steps of integers, in the loops that such a step might end.

    while (k != end) k += 7;   →   while (k != end) k = (k + 7) ^ int(gl_WorkGroupID.y >> 31u);

NVIDIA's compilers work out a loop's count from a step, and take no account of wrapping. They see
through copies of the counter and through changes to the test, but not through a zero that they do
not know. A `For` keeps its own counter, which cannot wrap.
"""

from __future__ import annotations

from typing import Any

from shaderc_tool.analysis.effects import effects_of, own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import to_expr
from shaderc_tool.ir.intrinsics import GROUP_ID
from shaderc_tool.ir.places import place_of, without_operator
from shaderc_tool.ir.types import INT, UINT, Array, base_of
from shaderc_tool.ir.walk import rewrite_statements, statements
from shaderc_tool.passes import jumps
from shaderc_tool.passes.context import Context

UNKNOWN_ZERO = build.binary(">>", build.component(GROUP_ID, 1), to_expr(31, UINT))


def hide_steps(kernel: n.Kernel, _: Context) -> n.Kernel:
    if not effects_of(kernel).loops:
        return kernel
    repeated: list[n.Statement] = []
    for node in statements(kernel):
        if isinstance(node, n.Loop):
            repeated += *node.body, *node.step
        elif isinstance(node, n.For) and jumps.may_jump(node.body, "break", "return"):
            repeated += node.body
    called = set(own_effects(*repeated).callees)
    for function in reversed(kernel.functions):
        if function.symbol in called:
            repeated += function.body
            called |= own_effects(function).callees
    steps = set(filter(_is_step, statements(*repeated)))

    def change(node: Any) -> Any:
        if node not in steps:
            return node
        before: list[n.Statement] = []
        plain = without_operator(node, before) if node.op else node
        zero = build.convert(UNKNOWN_ZERO, INT if base_of(node.target.type) == "int" else UINT)
        hidden = build.binary("^", plain.value, zero)
        return *before, build.store(plain.target, hidden, span=node.span)

    return rewrite_statements(kernel, change) if steps else kernel


def _is_step(node: n.Statement) -> bool:
    """Whether it may give an integer variable a sum, perhaps by way of other variables."""
    if not isinstance(node, n.Assign) or base_of(node.target.type) not in ("int", "uint"):
        return False
    if isinstance(node.target.type, Array):
        return False  # `^` takes no array
    place = place_of(node.target)
    is_own = isinstance(place, n.Symbol) and place.kind in (n.Kind.LOCAL, n.Kind.GLOBAL)
    return is_own and node.op in ("", "+", "-") and bool(own_effects(node).reads)
