"""Computes the constant expressions that a target's compiler would refuse or misread."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate, to_expr
from shaderc_tool.ir.intrinsics import GROUP_SIZE
from shaderc_tool.ir.walk import rewrite, rewrite_statements
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.legalise.helpers import needs_constant

# glslang does not fold these, or gives them another meaning than the kernel language does.
_UNFOLDED = {"%", "pow", "tanh", "sinh", "cosh", "asinh", "acosh", "atanh", "ldexp", "transpose"}
_UNFOLDED |= {"bitCount", "findLSB", "findMSB", "matrixCompMult", "outerProduct"}
_UNFOLDED |= {"determinant", "inverse"}
_UNFOLDED |= {"floatBitsToInt", "floatBitsToUint", "intBitsToFloat", "uintBitsToFloat"}


def compute_initialisers(kernel: n.Kernel, _: Context) -> n.Kernel:
    """`const int N = bitCount(7);   →   const int N = 3;`, and the same for `case` labels."""
    if own_effects(kernel).names.isdisjoint(_UNFOLDED):
        return kernel

    def change(node: Any) -> Any:
        if not needs_constant(node) or own_effects(node).names.isdisjoint(_UNFOLDED):
            return node
        value = evaluate(node.value, {GROUP_SIZE: kernel.workgroup})
        return node if value is None else replace(node, value=to_expr(value, node.value.type))

    return rewrite_statements(kernel, change)


def tame_subscripts(kernel: n.Kernel, _: Context) -> n.Kernel:
    """Replaces constant subscripts that are out of range by 0, as GLSL would refuse them.

    Inlining and unrolling make them, in branches that never run, from code that was valid.
    """

    def tamed(subscript: n.Expr, count: int | None) -> n.Expr:
        if not _may_be_constant(subscript):
            return subscript
        value = evaluate(subscript)
        is_wild = isinstance(value, int) and not 0 <= value < (count or 2**31)
        return build.expr(0) if is_wild else subscript

    def change(node: n.Node) -> n.Node:
        if isinstance(node, n.Index):
            index = tamed(node.index, build.part_count(node.base.type))
            return node if index is node.index else node.with_children((node.base, index))
        if isinstance(node, n.Access) and len(node.indices) == 1:
            index = tamed(node.indices[0], None)
            return node if index is node.indices[0] else replace(node, indices=(index,))
        return node

    return rewrite(kernel, change)


def _may_be_constant(node: n.Expr) -> bool:
    """A quick look at its first operand spares most subscripts an evaluation."""
    while node.children and not (isinstance(node, n.Field) and node.name == build.LENGTH):
        node = node.children[0]
    return not isinstance(node, n.Name) or bool(node.symbol.constant)
