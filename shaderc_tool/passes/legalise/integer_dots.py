"""Spells out `dot` on integer vectors, which neither GLSL nor OpenCL C has.

dot(a, b)   →   dot_ivec2(a, b), which gives int(uint(a.x) * uint(b.x) + uint(a.y) * uint(b.y))
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any, TypeGuard

from shaderc_tool.analysis.domains import scalars_of
from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate, to_expr
from shaderc_tool.ir.intrinsics import GROUP_SIZE
from shaderc_tool.ir.types import INT, UINT, Numeric
from shaderc_tool.ir.walk import rewrite
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.legalise.helpers import Helpers, named_for


def is_integer_dot(node: n.Node) -> TypeGuard[n.Call]:
    is_dot = isinstance(node, n.Call) and node.name == "dot" and not node.callees
    return is_dot and isinstance(node, n.Call) and node.type in (INT, UINT)


def has_dot(statement: n.Statement) -> bool:
    return "dot" in own_effects(statement).names


def spell_out_integer_dots(kernel: n.Kernel, _: Context) -> n.Kernel:
    helpers = Helpers()

    def change(node: Any) -> Any:
        if not is_integer_dot(node):
            return node
        # It may stand where a constant is due, which the call of a helper is not.
        if (value := evaluate(node, {GROUP_SIZE: kernel.workgroup})) is not None:
            return replace(to_expr(value, node.type), precision=node.precision)
        a, b = node.arguments
        like = replace(node, precision="highp")
        return helpers.call(named_for("dot", a.type), {"a": a, "b": b}, _sum_of_products, like=like)

    return helpers.added_to(rewrite(kernel, change, only_in=has_dot))


def _sum_of_products(a: n.Expr, b: n.Expr) -> n.Expr:
    """Unsigned, which wraps in C too."""
    assert isinstance(a.type, Numeric)
    pairs = zip(scalars_of(a), scalars_of(b), strict=True)
    products = (build.binary("*", build.convert(x, UINT), build.convert(y, UINT)) for x, y in pairs)
    return build.convert(build.chain("+", products), Numeric(a.type.base))
