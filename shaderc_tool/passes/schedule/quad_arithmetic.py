"""Respells integer arithmetic so that four neighbouring cells of a tile share it.

    (4 * q + 1) % 64   →   q % 16 * 4 + 1          4 * q + 1 < 32   →   4 * q < 32

The four then divide once and take the same branches, and their loads are seen to lie side by side.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import changing_in, effects_of, is_speculable
from shaderc_tool.analysis.numbering import Numbering
from shaderc_tool.analysis.quads import QUAD, place_in_quad
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.arithmetic import BINARY
from shaderc_tool.ir.constants import evaluate, to_expr
from shaderc_tool.ir.types import INT, UINT
from shaderc_tool.ir.walk import map_body, map_children
from shaderc_tool.passes.optimise.versions import with_versions

_DIVISIONS = "/", "%", ">>", "&", "^"
# The place among four at which the right side must be, for a whole quad on the left to agree.
_EDGES = {"<": 0, ">=": 0, "<=": QUAD - 1, ">": QUAD - 1}


def with_plain_divisions(kernel: n.Kernel) -> n.Kernel:
    """`rest /= 8` gets a variable, and `i - i / 8 * 8` becomes `i % 8`, whose sign is known."""
    if effects_of(kernel).names.isdisjoint(_DIVISIONS):
        return kernel
    kernel = with_versions(kernel)
    numbering = Numbering(changing_in(kernel))

    def change(node: Any) -> Any:
        match node := map_children(node, change):
            case n.Declare(symbol, n.Expr() as value) if symbol.type == INT:
                if not build.may_round(value, symbol):
                    numbering.define(symbol, value)
            case n.Binary("-", whole, n.Binary("*") as product) if _is_full_integer(node):
                for divisor in product.children:
                    if divisor.type == whole.type == INT and _fills_quads(evaluate(divisor)):
                        rounded = build.binary("*", build.binary("/", whole, divisor), divisor)
                        if numbering.form(rounded) == numbering.form(product):
                            return build.binary("%", whole, divisor, node.span)
        return node

    body = map_body(kernel.body, change)
    return kernel if body == kernel.body else replace(kernel, body=body)


def _is_full_integer(node: n.Expr) -> bool:
    return node.type in (INT, UINT) and node.precision == "highp"


def _fills_quads(number: int | None) -> bool:
    return number is not None and number > 0 and number % QUAD == 0


def may_be_shared(node: n.Binary) -> bool:
    is_known = node.op in _DIVISIONS or node.op in _EDGES
    return is_known and any(map(_is_full_integer, node.children))


class QuadArithmetic:
    """For the operations of one cell. Each result has the value of the operation that it spells."""

    def __init__(self, numbering: Numbering, named: Callable[[str, n.Expr], n.Expr]) -> None:
        self.numbering = numbering
        self.named = named  # gives the same variable for equal values

    def shared(self, node: n.Binary, may_be_negative: bool) -> n.Expr:
        """`may_be_negative` is about its left side."""
        if not (is_speculable(node) and all(part.type in (INT, UINT) for part in node.children)):
            return node
        if node.op in _EDGES:
            return self._comparison(node)
        if not _is_full_integer(node.left) or node.type != node.left.type:
            return node
        rounds_up = may_be_negative and node.type == INT and node.op in ("/", "%")
        return node if rounds_up else self._division(node)

    def _place(self, number: n.Expr) -> int | None:
        return place_in_quad(self.numbering.form(number)[0])

    def _comparison(self, node: n.Binary) -> n.Expr:
        left, right = map(self._place, node.children)
        if left is None or right is None:
            return node
        if right == _EDGES[node.op] and evaluate(node.left) is None:
            return node.with_children((_moved(node.left, -left), node.right))
        if left == QUAD - 1 - _EDGES[node.op]:
            return node.with_children((node.left, _moved(node.right, -right)))
        return node

    def _division(self, node: n.Binary) -> n.Expr:
        op, place, number = node.op, self._place(node.left), evaluate(node.right)
        if place is None or number is None or number <= 0:
            return node

        def by(op: str, left: n.Expr, right: int) -> n.Expr:
            return build.binary(op, left, to_expr(right, node.type))

        def quad() -> n.Expr:
            return self.named("quad", by(">>", _moved(node.left, -place), 2))

        match op, number:
            case ("%", 2) | ("&", 1):
                return replace(to_expr(place % 2, node.type), precision=node.precision)
            case ("/", 2) | (">>", 1):
                return _moved(by("*", quad(), 2), place // 2)
            case ">>", _ if number < 32:
                return self.named("quotient", by(">>", quad(), number - 2))
            case "/", _ if _fills_quads(number):
                return self.named("quotient", by("/", quad(), number // QUAD))
            case "%" | "&" | "^", _ if op != "%" or _fills_quads(number):
                first = self.named("first", by("*", by(op, quad(), number // QUAD), QUAD))
                return _moved(first, int(BINARY[op](place, number)) % QUAD)
        return node


def _moved(number: n.Expr, offset: int) -> n.Expr:
    if not offset:
        return number
    return build.binary("+" if offset > 0 else "-", number, to_expr(abs(offset), number.type))
