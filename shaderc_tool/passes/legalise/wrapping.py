"""Computes unsigned what may overflow, since `int` arithmetic wraps in GLSL and not in C.

a * b + c   →   int(uint(a) * uint(b) + uint(c))
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.ranges import ANY_INT, ranges_in
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.arithmetic import cast
from shaderc_tool.ir.constants import to_expr
from shaderc_tool.ir.places import without_operator
from shaderc_tool.ir.types import UINT, base_of
from shaderc_tool.ir.walk import map_children
from shaderc_tool.passes.context import Context


def wrap_signed_arithmetic(kernel: n.Kernel, _: Context) -> n.Kernel:
    return map_children(kernel, _Wrapper(kernel).node)


def _is_signed_arithmetic(node: n.Node) -> bool:
    is_arithmetic = isinstance(node, n.Binary | n.Unary) and node.op in ("+", "-", "*")
    return is_arithmetic and isinstance(node, n.Expr) and base_of(node.type) == "int"


class _Wrapper:
    def __init__(self, kernel: n.Kernel) -> None:
        self.ranges = ranges_in(kernel)

    def node(self, node: Any) -> Any:
        match node:
            case n.Name() | n.Literal():
                return node
            case n.Index(base, index):
                return node.with_children((self.node(base), self._subscript(index)))
            case n.Access():
                return map_children(node, self._subscript)
            case n.For() if not self.ranges.counts_without_wrapping(node):
                node = build.as_loop(node)
            case n.Assign(op="+" | "-" | "*") if self._may_overflow(build.new_value(node)):
                before: list[n.Statement] = []
                plain = without_operator(node, before)
                return tuple(map(self.node, (*before, plain)))
        if self._may_overflow(node):
            return build.construct(node.type, self._unsigned(node))
        return map_children(node, self.node)

    def _may_overflow(self, node: Any) -> bool:
        return _is_signed_arithmetic(node) and self.ranges.may_overflow(node)

    def _subscript(self, node: n.Expr) -> Any:
        """One made of coordinates, counters and sizes stays signed, which makes faster addresses.

        If it overflows it is out of range anyway. One with other terms may wrap back into range.
        """
        terms, pending = [], [node]
        while pending:
            part = pending.pop()
            if _is_signed_arithmetic(part):
                pending += part.children
            else:
                terms.append(part)
        if any(self.ranges.of(term) == ANY_INT for term in terms):
            return self.node(node)
        return self._with_terms_wrapped(node)

    def _with_terms_wrapped(self, node: n.Expr) -> Any:
        is_inner = _is_signed_arithmetic(node)
        return map_children(node, self._with_terms_wrapped) if is_inner else self.node(node)

    def _unsigned(self, node: Any) -> n.Expr:
        type_ = node.type._replace(base="uint")
        if isinstance(node, n.Literal):
            return to_expr(cast(node.value, "uint"), UINT)
        if self._may_overflow(node):
            unsigned: n.Expr = map_children(node, self._unsigned)
            return replace(unsigned, type=type_)
        return build.construct(type_, self.node(node))
