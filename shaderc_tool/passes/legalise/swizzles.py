"""Subscripts a vector directly, since Mesa may ignore a swizzle in between.

v.wzyx[i]   →   v[ivec4(3, 2, 1, 0)[i]]
"""

from __future__ import annotations

from shaderc_tool.analysis.effects import SUBSCRIPT, own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import Numeric, Type
from shaderc_tool.ir.walk import rewrite
from shaderc_tool.passes.context import Context


def subscript_whole_vectors(kernel: n.Kernel, _: Context) -> n.Kernel:
    def change(node: n.Node) -> n.Node:
        match node:
            case n.Index(n.Field(vector)) if _is_vector(vector.type):
                ((whole, position),) = build.components(node)
                if _is_vector(whole.type):
                    return build.index(whole, position, node.span)
        return node

    return rewrite(kernel, change, only_in=lambda s: SUBSCRIPT in own_effects(s).names)


def _is_vector(type_: Type) -> bool:
    return isinstance(type_, Numeric) and not type_.is_scalar
