"""Simplifies indices as polynomials, to tell which halves lie side by side.

    (8 * q + 3) % 64 + 64 * ((8 * q + 3) / 64)   →   8 * q + 3

It also names the parts that are worth computing once: before the loop, or in each batch.
"""

from __future__ import annotations

from collections.abc import Iterable
from math import gcd
from typing import Any

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.analysis.numbering import (
    Numbering,
    Polynomial,
    as_constant,
    base_and_offset,
    combined,
    constant,
)
from shaderc_tool.analysis.ranges import Ranges
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.arithmetic import cast
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.types import INT, UINT
from shaderc_tool.ir.walk import map_children, rewrite, walk

_MOST_TERMS = 32


def common_factor(polynomial: Polynomial) -> int:
    """It divides all values. That of 0 is 0."""
    return gcd(*(factor for _, factor in polynomial))


def divided(polynomial: Polynomial, factor: int) -> Polynomial:
    return frozenset((atoms, own // factor) for atoms, own in polynomial)


def with_wrapping_hidden(formula: n.Expr, ranges: Ranges) -> n.Expr:
    """Polynomials do not wrap, as a hash does. So a division sees such an operand as a whole."""

    def hidden(operand: n.Expr) -> n.Expr:
        steps = (node for node in walk(operand) if isinstance(node, n.Binary) and node.type == INT)
        if any(map(ranges.may_overflow, steps)):
            return build.construct(INT, build.construct(UINT, operand))
        return operand

    def change(node: Any) -> Any:
        is_division = isinstance(node, n.Binary) and node.op in ("/", "%") and node.type == INT
        return map_children(node, hidden) if is_division else node

    return rewrite(formula, change)


class Addresses:
    def __init__(self, naturals: Iterable[n.Symbol], step: n.Symbol) -> None:
        """The first are never negative. `step` changes from batch to batch."""
        self.steady: dict[n.Symbol, n.Expr] = {}  # what it has named, in order
        self.changing: dict[n.Symbol, n.Expr] = {}
        self._step = step
        self.form = Numbering().form
        self._names: dict[object, n.Expr] = {}
        self._atoms: dict[object, int] = {}
        self._nodes: list[n.Expr] = []  # by atom
        self._naturals = {self._atom(build.expr(symbol)) for symbol in naturals}

    def changes(self, node: n.Expr) -> bool:
        return any(p in self.changing or p is self._step for p in own_effects(node).reads)

    def named(self, wish: str, value: n.Expr) -> n.Expr:
        if isinstance(value, n.Literal | n.Name):
            return value
        if (key := (self.form(value), value.type)) not in self._names:
            symbol = build.local(wish, value.type)
            (self.changing if self.changes(value) else self.steady)[symbol] = value
            self._names[key] = build.expr(symbol)
        return self._names[key]

    def simplified(self, node: Any) -> Any:
        """With its integer arithmetic in one form, so that equal values are spelled alike."""
        if isinstance(node, n.Binary) and node.type == INT:
            return self.expr(self.polynomial(node))
        return map_children(node, self.simplified)

    def polynomial(self, node: n.Expr) -> Polynomial:
        match node:
            case n.Binary("+" | "-" | "*" | "/" | "%" as op, left, right) if (
                left.type == right.type == INT
            ):
                return self._combined(op, self.polynomial(left), self.polynomial(right))
            case n.Unary("-", operand):
                return combined("*", constant(-1), self.polynomial(operand))
            case n.Field(n.Construct(parts), name) if all(part.type == INT for part in parts):
                if positions := build.swizzle_positions(name):
                    return self.polynomial(parts[positions[0] if parts[1:] else 0])
        node = map_children(node, self.simplified)
        return self._atom(node) if (value := evaluate(node)) is None else constant(value)

    def expr(self, polynomial: Polynomial) -> n.Expr:
        base, offset = base_and_offset(polynomial)
        terms = []
        for atoms, factor in sorted(base):
            factors: list[build.Operand] = [self._nodes[atom] for atom in atoms]
            if factor != 1:
                factors.append(int(cast(factor, "int")))
            terms.append(build.chain("*", factors))
        # With those first that no batch changes, a driver adds them up before the loop.
        total = build.chain("+", sorted(terms, key=self.changes) or [0])
        return build.plus(total, int(cast(offset, "int")))

    def _atom(self, node: n.Expr) -> Polynomial:
        if (key := self.form(node)) not in self._atoms:
            self._atoms[key] = len(self._nodes)
            self._nodes.append(node)
        return frozenset([((self._atoms[key],), 1)])

    def _is_natural(self, polynomial: Polynomial) -> bool:
        return polynomial in self._naturals or all(
            factor > 0 and all(frozenset([((atom,), 1)]) in self._naturals for atom in atoms)
            for atoms, factor in polynomial
        )

    def _combined(self, op: str, left: Polynomial, right: Polynomial) -> Polynomial:
        if op == "/":
            return self._quotient(left, right)
        if op == "%":
            rest = combined("-", left, combined("*", right, self._quotient(left, right)))
            if self._is_natural(left):
                self._naturals.add(rest)
            return rest
        if op == "*" and len(left) * len(right) > _MOST_TERMS:
            return self._atom(build.binary(op, self.expr(left), self.expr(right)))
        return combined(op, left, right)

    def _quotient(self, whole: Polynomial, divisor: Polynomial) -> Polynomial:
        """`(8 * q + 3) / 64   →   q >> 3`"""
        is_natural = bool(divisor) and self._is_natural(whole) and self._is_natural(divisor)
        if is_natural:
            base, offset = base_and_offset(whole)
            common = gcd(common_factor(base), common_factor(divisor))
            whole = combined("+", divided(base, common), constant(offset // common))
            divisor = divided(divisor, common)
        number = as_constant(divisor)
        if number == 1:
            result = whole
        elif is_natural and number and number.bit_count() == 1:
            shifted = build.binary(">>", self.expr(whole), number.bit_length() - 1)
            result = self._atom(self.named("digit", shifted))
        else:
            kind = UINT if is_natural else INT  # which spares the steps for signs
            top, bottom = (build.convert(self.expr(side), kind) for side in (whole, divisor))
            quotient = build.convert(build.binary("/", top, bottom), INT)
            result = self._atom(self.named("digit", quotient))
        if is_natural:
            self._naturals.add(result)
        return result
