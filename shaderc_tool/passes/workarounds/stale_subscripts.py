"""Gives each subscript of an invocation's own array a value of its own.

    v[j] = v[j - 1];   →   v[min(j, 4)] = v[min(j - 1, 4)];

Older llvmpipe takes a subscript to be used where it first appears, but reads it at each access. By
then it may have put the variable's next value, such as `j - 1`, in the same register.
"""

from __future__ import annotations

from typing import Any

from shaderc_tool.analysis.effects import SUBSCRIPT, own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate, to_expr
from shaderc_tool.ir.places import place_of
from shaderc_tool.ir.types import INT, UINT, Numeric
from shaderc_tool.ir.walk import rewrite
from shaderc_tool.passes.context import Context


def copy_subscripts(kernel: n.Kernel, _: Context) -> n.Kernel:
    def change(node: Any) -> Any:
        if not (isinstance(node, n.Index) and _is_in_registers(node)):
            return node
        length, subscript = build.part_count(node.base.type), node.index
        if not length or subscript.type not in (INT, UINT) or evaluate(subscript) is not None:
            return node
        last = to_expr(length - 1, subscript.type)
        return node.with_children((node.base, build.builtin("min", subscript, last)))

    return rewrite(kernel, change, only_in=lambda each: SUBSCRIPT in own_effects(each).names)


def _is_in_registers(element: n.Index) -> bool:
    """A vector's component is picked by choices, and has no address."""
    place, whole = place_of(element), element.base.type
    if isinstance(whole, Numeric) and not whole.is_matrix:
        return False
    return isinstance(place, n.Symbol) and place.kind in (n.Kind.LOCAL, n.Kind.GLOBAL)
