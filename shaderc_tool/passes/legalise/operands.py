"""Gives operators the operands that a strictly typed language asks for.

    v << i   →   v << uvec2(uint(i))        v & 3   →   v & ivec2(3)        -u   →   0u - u

Counts of bits are unsigned, and only arithmetic repeats a scalar by itself.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import zero
from shaderc_tool.ir.types import UINT, Numeric, Type, base_of
from shaderc_tool.ir.walk import rewrite
from shaderc_tool.passes.context import Context

_BITWISE, _SHIFTS = ("&", "|", "^"), ("<<", ">>")


def match_operands(kernel: n.Kernel, _: Context) -> n.Kernel:
    return rewrite(kernel, _matched)


def _matched(node: Any) -> Any:
    match node:
        case n.Unary("+", operand):
            return operand
        case n.Unary("-", operand) if base_of(node.type) == "uint":
            return build.binary("-", zero(UINT), operand, node.span)
        case n.Binary(op, left, right) if op in (*_BITWISE, *_SHIFTS):
            operands = build.convert(left, node.type), _right_side(op, right, node.type)
            return node if operands == node.children else node.with_children(operands)
        case n.Assign(target, value, op) if op in (*_BITWISE, *_SHIFTS):
            return replace(node, value=_right_side(op, value, target.type))
        case n.Call("bitfieldExtract" | "bitfieldInsert", [*values, offset, bits], callees=()):
            counts = (build.convert(count, UINT) for count in (offset, bits))
            return node.with_children((*values, *counts))
    return node


def _right_side(op: str, value: n.Expr, result: Type) -> n.Expr:
    if not (isinstance(result, Numeric) and isinstance(value.type, Numeric)):
        return value
    base = "uint" if op in _SHIFTS else result.base
    in_base = build.convert(value, value.type._replace(base=base))
    return build.convert(in_base, result._replace(base=base))
