"""Subscripts a vector in memory directly, since Mesa ignores a swizzle in between.

$a[i]$.wzyx[j]   →   $a[i]$[ivec4(3, 2, 1, 0)[j]]
"""

from __future__ import annotations

from shaderc_tool.analysis.effects import SUBSCRIPT, own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.places import place_of
from shaderc_tool.ir.types import Numeric
from shaderc_tool.ir.walk import rewrite
from shaderc_tool.passes.context import Context


def subscript_whole_vectors(kernel: n.Kernel, _: Context) -> n.Kernel:
    def change(node: n.Node) -> n.Node:
        match node:
            case n.Index(n.Field(vector)) if isinstance(vector.type, Numeric):
                place = place_of(vector)
                if isinstance(place, n.Object) or (place and place.kind is n.Kind.SHARED):
                    ((whole, position),) = build.components(node)
                    return build.index(whole, position, node.span)
        return node

    return rewrite(kernel, change, only_in=lambda s: SUBSCRIPT in own_effects(s).names)
