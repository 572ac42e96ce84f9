"""Rewrites the uses of swizzles that a language lacks, or a driver gets wrong."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import SUBSCRIPT, own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import Numeric, Type
from shaderc_tool.ir.walk import rewrite, rewrite_statements
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.legalise.fields import stored_by_components


def subscript_whole_vectors(kernel: n.Kernel, _: Context) -> n.Kernel:
    """`v.wzyx[i]   →   v[ivec4(3, 2, 1, 0)[i]]`, since Mesa may ignore a swizzle in between."""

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


def split_swizzle_stores(kernel: n.Kernel, _: Context) -> n.Kernel:
    """`v.xy = e   →   vec2 value = e; v.x = value.x; v.y = value.y`"""

    def change(node: Any) -> Any:
        while isinstance(node, n.Assign) and isinstance(swizzle := node.target, n.Field):
            if _is_vector(swizzle.base.type) and _is_vector(swizzle.type):
                return tuple(map(_by_letter, stored_by_components(node)))
            if swizzle.base.type != swizzle.type:
                break
            node = replace(node, target=swizzle.base)  # a scalar's `.x`
        return node

    return rewrite_statements(kernel, change)


def _by_letter(node: n.Statement) -> n.Statement:
    match node:
        case n.Assign(n.Index(vector, n.Literal(position))):
            return replace(node, target=build.component(vector, int(position)))
    return node
