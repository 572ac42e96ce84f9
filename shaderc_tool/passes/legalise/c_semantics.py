"""Spells out what GLSL means and C does not: integers wrap, and matrices have operators."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import place_of
from shaderc_tool.analysis.ranges import Ranges
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.arithmetic import cast
from shaderc_tool.ir.constants import to_expr
from shaderc_tool.ir.types import UINT, VOID, Numeric, base_of
from shaderc_tool.ir.walk import map_children
from shaderc_tool.passes.legalise.updates import Update, operand_of, pinned, rewrite_updates, saved


def for_c(kernel: n.Kernel, ranges: Ranges) -> n.Kernel:
    """For a kernel whose accesses have been lowered."""
    kernel = rewrite_updates(kernel, _by_component)
    kernel = rewrite_updates(kernel, lambda update: _spelled_out(update, ranges))
    return map_children(kernel, _Wrapping(kernel, ranges).node)


def _by_component(update: Update) -> n.Body | None:
    """C compilers write a swizzle by rewriting the whole vector, which others may write too."""
    target, place = update.target, place_of(update.target)
    is_shared = isinstance(place, n.Symbol) and place.kind is n.Kind.SHARED
    if not (is_shared and isinstance(target, n.Field) and isinstance(target.base.type, Numeric)):
        return None
    before: list[n.Statement] = []
    target = pinned(target, before)
    value = operand_of(update)
    value = saved("value", build.binary(update.op, target, value) if update.op else value, before)
    return *before, *(build.store(*pair) for pair in build.component_pairs(target, value))


def _spelled_out(update: Update, ranges: Ranges) -> n.Body | None:
    """An update that has no operator in C, or one that may overflow, as a plain assignment."""
    value = operand_of(update)
    if base_of(update.type) == "int":
        is_native = update.op not in ("+", "-", "*") or update in ranges.safe_steps
    else:
        has_matrix = any(isinstance(t, Numeric) and t.is_matrix for t in (update.type, value.type))
        is_float_step = isinstance(update, n.Increment) and base_of(update.type) == "float"
        is_native = not (update.op and has_matrix) and not is_float_step
    if is_native:
        return None
    before: list[n.Statement] = []
    target = pinned(update.target, before)
    return *before, build.store(target, build.binary(update.op, target, value, update.span))


def _is_signed_arithmetic(node: n.Node) -> bool:
    is_ring = isinstance(node, n.Binary | n.Unary) and node.op in ("+", "-", "*")
    return is_ring and isinstance(node, n.Expr) and base_of(node.type) == "int"


class _Wrapping:
    """Signed overflow is undefined in C, so what may overflow is computed unsigned."""

    def __init__(self, kernel: n.Kernel, ranges: Ranges) -> None:
        self.ranges = ranges
        self.own_functions = {function.symbol for function in kernel.functions}

    def node(self, node: Any) -> Any:
        match node:
            case n.Index(base, index):
                return replace(node, base=self.node(base), index=self._address(index))
            case n.Call(callees=[callee]) if callee not in self.own_functions and node.type != VOID:
                return map_children(node, self._address)  # an accessor
        if _is_signed_arithmetic(node) and self.ranges.may_overflow(node):
            return build.construct(node.type, self._unsigned(node))
        return map_children(node, self.node)

    def _address(self, node: Any) -> Any:
        """An index that overflows is out of range anyway, and signed ones make faster addresses."""
        return map_children(node, self._address) if _is_signed_arithmetic(node) else self.node(node)

    def _unsigned(self, node: Any) -> n.Expr:
        type_ = node.type._replace(base="uint")
        if isinstance(node, n.Literal):
            return to_expr(cast(node.value, "uint"), UINT)
        if _is_signed_arithmetic(node) and self.ranges.may_overflow(node):
            unsigned: n.Expr = map_children(node, self._unsigned)
            return replace(unsigned, type=type_)
        return build.construct(type_, self.node(node))
