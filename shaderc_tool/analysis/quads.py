"""Tells whether four steps along an axis or a loop touch one aligned vector of four cells.

W = 64:   $a[gid.x % W + W * (gid.x / W)]$   →   yes, along gid.x, from any multiple of 4
"""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum, auto

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.analysis.indices import Axis
from shaderc_tool.analysis.numbering import Polynomial, base_and_offset
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.ir.types import INT
from shaderc_tool.ir.walk import statements

QUAD = 4


def place_in_quad(number: Polynomial) -> int | None:
    """Its remainder by four, if that is the same for all values of its terms."""
    base, offset = base_and_offset(number)
    return None if any(factor % QUAD for _, factor in base) else offset % QUAD


class _Kind(Enum):
    """What an integer does over the four steps."""

    MULTIPLE = auto()  # it stays one multiple of four
    SAME = auto()
    COUNTS = auto()  # it rises by one each time, from a multiple of four
    OTHER = auto()


_STEADY = _Kind.MULTIPLE, _Kind.SAME


class Quads:
    def __init__(self, kernel: n.Kernel, axis: Axis) -> None:
        """The axis itself must start its four steps at a multiple of four that is not negative."""
        self.axis = axis
        self._written = own_effects(kernel).writes
        self._definitions: Mapping[n.Symbol, n.Expr | None] = {
            node.symbol: node.value
            for node in statements(*kernel.body)
            if isinstance(node, n.Declare)
        }
        self._kinds: dict[n.Expr, _Kind] = {}

    def is_quad(self, position: n.Expr) -> bool:
        return self._kind(position) is _Kind.COUNTS

    def is_multiple(self, number: n.Expr) -> bool:
        return self._kind(number) is _Kind.MULTIPLE

    def _kind(self, node: n.Expr) -> _Kind:
        if node not in self._kinds:
            self._kinds[node] = self._new_kind(self._resolved(node))
        return self._kinds[node]

    def _resolved(self, node: n.Expr) -> n.Expr:
        """Without the variables and the vectors that it passes through."""
        match node:
            case n.Name(symbol) if symbol not in self._written and symbol.precision == "highp":
                value = self._definitions.get(symbol)
                return self._resolved(value) if value else node
            case n.Field(base, name) if node.type == INT and (at := build.swizzle_positions(name)):
                match vector := self._resolved(base):
                    case n.Construct(parts) if len(parts) > 1 and all(p.type == INT for p in parts):
                        return self._resolved(parts[at[0]])
                    case n.Field(inner, letters) if picks := build.swizzle_positions(letters):
                        return self._resolved(build.component(inner, picks[at[0]]))
                return node.with_children((vector,))
        return node

    def _new_kind(self, node: n.Expr) -> _Kind:
        if node.type == INT and (value := evaluate(node)) is not None:
            return _Kind.SAME if value % QUAD else _Kind.MULTIPLE
        if self._is_axis(node):
            return _Kind.COUNTS
        match node:
            case n.Field(n.Name(symbol), name) if symbol is GID:
                moves = self.axis in (build.swizzle_positions(name) or ())
                return _Kind.OTHER if moves else _Kind.SAME
            case n.Name(symbol):
                is_fixed = symbol not in self._written and symbol not in self._definitions
                return _Kind.SAME if is_fixed and symbol is not GID else _Kind.OTHER
            case n.Binary(op, left, right) if left.type == right.type == INT:
                if kind := self._of_arithmetic(op, left, right):
                    return kind
        is_steady = all(self._kind(part) in _STEADY for part in node.children)
        return _Kind.SAME if is_steady else _Kind.OTHER

    def _of_arithmetic(self, op: str, left: n.Expr, right: n.Expr) -> _Kind | None:
        match op, self._kind(left), self._kind(right):
            case ("+" | "-", kind, _Kind.MULTIPLE) | ("+", _Kind.MULTIPLE, kind):
                return kind
            case "*", first, second if 1 in (evaluate(left), evaluate(right)):
                return second if evaluate(left) == 1 else first
            case ("*", _Kind.MULTIPLE, kind) | ("*", kind, _Kind.MULTIPLE) if kind in _STEADY:
                return _Kind.MULTIPLE
            case "%" | "/", _Kind.COUNTS, _Kind.MULTIPLE if self._is_axis(self._resolved(left)):
                return _Kind.COUNTS if op == "%" else _Kind.SAME
        return None

    def _is_axis(self, node: n.Expr) -> bool:
        match node:
            case n.Field(n.Name(symbol), name) if symbol is GID:
                return build.swizzle_positions(name) == [self.axis]
        return isinstance(node, n.Name) and node.symbol is self.axis
