"""Value numbering: gives expressions that are sure to be equal the same form."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable
from itertools import product
from typing import Any

from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate, flatten
from shaderc_tool.ir.types import Numeric, Type
from shaderc_tool.ir.walk import children

# Pairs of a product of atoms and its coefficient, so that `(y + 1) - 1` is `y`.
Polynomial = frozenset[tuple[tuple[int, ...], int]]
# One polynomial for each component of an int or ivec; a lone atom for any other type.
Form = tuple[Polynomial, ...]
_MAX_TERMS = 32


def _width(type_: Type) -> int:
    return type_.rows if isinstance(type_, Numeric) and type_.base == "int" else 0


def _polynomial(terms: Counter[tuple[int, ...]]) -> Polynomial:
    return frozenset((atoms, factor) for atoms, factor in terms.items() if factor)


def _combine(op: str, left: Polynomial, right: Polynomial) -> Polynomial:
    terms: Counter[tuple[int, ...]] = Counter()
    if op == "*":
        for (first, a), (second, b) in product(left, right):
            terms[tuple(sorted(first + second))] += a * b
    else:
        terms.update(dict(left))
        (terms.update if op == "+" else terms.subtract)(dict(right))
    return _polynomial(terms)


class Numbering:
    """For pure expressions. The caller tells it of each definition and each change."""

    def __init__(self, changing: Collection[object] = ()) -> None:
        self.changing = changing  # objects and variables that may differ at each read
        self.atoms: dict[Hashable, int] = {}
        self.variables: dict[n.Symbol, Form] = {}

    def define(self, symbol: n.Symbol, value: n.Expr) -> None:
        self.variables[symbol] = self.form(build.convert(value, symbol.type))

    def forget(self, *changed: n.Symbol) -> None:
        for symbol in changed:
            self.variables.pop(symbol, None)

    def _atom(self, key: Hashable) -> Polynomial:
        return frozenset([((self.atoms.setdefault(key, len(self.atoms)),), 1)])

    def _opaque(self, key: Hashable, type_: Type) -> Form:
        return tuple(self._atom((key, position)) for position in range(_width(type_) or 1))

    def form(self, node: n.Expr) -> Form:
        width = _width(node.type)
        match node:
            case n.Name(place) | n.Access(place) if place in self.changing:
                return self._opaque(object(), node.type)
            case n.Literal() | n.Name(n.Symbol(constant=n.Expr())) if width and (
                (value := evaluate(node)) is not None
            ):
                return tuple(_polynomial(Counter({(): int(x)})) for x in flatten(value))
            case n.Literal(value):
                return self._opaque((repr(value), node.type), node.type)
            case n.Name(symbol):
                if symbol not in self.variables:
                    self.variables[symbol] = self._opaque(object(), node.type)
                return self.variables[symbol]
        parts: list[Any] = children(node)
        forms = [self.form(part) for part in parts]
        is_all_int = width and all(_width(part.type) for part in parts)
        if is_all_int and (form := self._by_component(node, forms, width)):
            return form
        details: list[Any] = [
            getattr(node, name, None) for name in ("op", "name", "callees", "object")
        ]
        return self._opaque((type(node).__name__, node.type, *details, *forms), node.type)

    def _by_component(self, node: n.Expr, forms: list[Form], width: int) -> Form | None:
        columns = list(
            zip(*(form * width if len(form) == 1 else form for form in forms), strict=False)
        )
        match node:
            case n.Binary("+" | "-" | "*" as op) if all(
                len(a) * len(b) <= _MAX_TERMS for a, b in columns
            ):
                return tuple(_combine(op, left, right) for left, right in columns)
            case n.Unary("-"):
                return tuple(_combine("-", frozenset(), operand) for (operand,) in columns)
            case n.Binary(name) | n.Call("min" | "max" | "clamp" | "abs" as name, callees=()):
                return tuple(self._atom((name, *column)) for column in columns)
            case n.Construct():
                return (sum(forms, ()) * width)[:width]
            case n.Field(_, name) if positions := build.swizzle_positions(name):
                return tuple(forms[0][position] for position in positions)
        return None
