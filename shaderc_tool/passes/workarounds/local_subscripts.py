"""Respells the subscripts of an invocation's own arrays, which two drivers get wrong.

v[j] = v[j - 1];   →   v[min(j, 4)] = v[min(j - 1, 4)];
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from shaderc_tool.analysis.effects import SUBSCRIPT, own_effects
from shaderc_tool.analysis.indices import indices_in
from shaderc_tool.analysis.loops import round_count
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate, to_expr
from shaderc_tool.ir.places import place_of
from shaderc_tool.ir.types import INT, UINT, Numeric
from shaderc_tool.ir.walk import rewrite
from shaderc_tool.passes.context import Context

_UNROLLED_ROUNDS = 32  # with no more, a subscript ends as a constant


def copy_subscripts(kernel: n.Kernel, _: Context) -> n.Kernel:
    """Older llvmpipe frees a subscript's register at its first use, but reads it at each access.

    By then it may have put the variable's next value, such as `j - 1`, in the same register.
    """
    return _with_limited_subscripts(kernel, lambda _: True)


def hide_falling_subscripts(kernel: n.Kernel, _: Context) -> n.Kernel:
    """As NVIDIA's OpenCL unrolls a loop, it may store `v[i - round]` to the element beside it."""

    def falls(subscript: n.Expr) -> bool:
        indices = indices_in(kernel)
        strides = indices.form(indices.numbering.form(subscript)[0]).strides
        return any(
            any(factor < 0 for _, factor in stride)
            and (round_count(indices.loops[axis], {}) or _UNROLLED_ROUNDS + 1) > _UNROLLED_ROUNDS
            for axis, stride in strides.items()
            if isinstance(axis, n.Symbol)
        )

    return _with_limited_subscripts(kernel, falls)


def _with_limited_subscripts(kernel: n.Kernel, is_at_risk: Callable[[n.Expr], bool]) -> n.Kernel:
    def change(node: Any) -> Any:
        if not (isinstance(node, n.Index) and _is_in_private_memory(node)):
            return node
        length, subscript = build.part_count(node.base.type), node.index
        is_variable = subscript.type in (INT, UINT) and evaluate(subscript) is None
        if not (length and is_variable and is_at_risk(subscript)):
            return node
        last = to_expr(length - 1, subscript.type)
        return node.with_children((node.base, build.builtin("min", subscript, last)))

    return rewrite(kernel, change, only_in=lambda each: SUBSCRIPT in own_effects(each).names)


def _is_in_private_memory(element: n.Index) -> bool:
    """A vector's component is picked by choices, and has no address."""
    place, whole = place_of(element), element.base.type
    if isinstance(whole, Numeric) and not whole.is_matrix:
        return False
    return isinstance(place, n.Symbol) and place.kind in (n.Kind.LOCAL, n.Kind.GLOBAL)
