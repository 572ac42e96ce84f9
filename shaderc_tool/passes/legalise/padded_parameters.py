"""Reads parameters from a uniform buffer, in a language that leaves the padding to the shader.

    taps[i]   →   float(taps[i])        flag   →   bool(flag)

Afterwards a parameter's name has the type that the buffer holds: here `vec4[3]` and `uint`.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import length_of
from shaderc_tool.ir.types import INT, Array, Numeric, Type
from shaderc_tool.ir.walk import map_children
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.legalise.helpers import Helpers, named_for


def padded_type(type_: Type, *, is_element: bool = False) -> Type:
    """As std140 has it: a bool is a word, and an array's element or a column takes 16 bytes."""
    if isinstance(type_, Array):
        return type_._replace(element=padded_type(type_.element, is_element=True))
    if not isinstance(type_, Numeric):
        return type_
    is_padded = (is_element or type_.is_matrix) and type_.rows < 3
    base = "uint" if type_.base == "bool" else type_.base
    return type_._replace(base=base, rows=4 if is_padded else type_.rows)


def read_padded_parameters(kernel: n.Kernel, _: Context) -> n.Kernel:
    padded = {
        place
        for place in own_effects(kernel).reads
        if isinstance(place, n.Symbol)
        and place.kind is n.Kind.PARAM
        and padded_type(place.type) != place.type
    }
    helpers = Helpers()

    def stored(node: n.Expr) -> n.Expr | None:
        """The padded parameter, or the part of one, that the node is."""
        match node:
            case n.Name(symbol) if symbol in padded:
                return replace(node, type=padded_type(symbol.type))
            case n.Index(base, subscript) if whole := stored(base):
                return build.index(whole, change(subscript), node.span)
        return None

    def unpadded(value: n.Expr, type_: Type) -> n.Expr:
        if not isinstance(type_, Array):
            return build.convert(value, type_)

        def copy(given: n.Expr) -> n.Body:
            whole, i = build.local("whole", type_), build.local("i", INT)
            item = unpadded(build.index(given, i), type_.element)
            store = build.store(build.index(whole, i), item)
            count = build.expr(length_of(type_, kernel.workgroup) or 0)
            loop = n.For(i, build.expr(0), count, build.expr(1), (store,))
            return n.Declare(whole), loop, n.Jump("return", build.expr(whole))

        like = n.Literal(0, type=type_)
        return helpers.call(named_for("unpadded", type_), {"padded": value}, copy, like=like)

    def change(node: Any) -> Any:
        if isinstance(node, n.Statement):
            return (
                node if own_effects(node).reads.isdisjoint(padded) else map_children(node, change)
            )
        part = stored(node)
        return unpadded(part, node.type) if part else map_children(node, change)

    return helpers.added_to(change(kernel))
