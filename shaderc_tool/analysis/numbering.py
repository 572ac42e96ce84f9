"""Value numbering: gives expressions that are sure to be equal the same form.

An integer's form is a polynomial over atoms, so `(y + 1) - 1` and `y` have the same. An atom is a
number that stands for a variable, or for an operation that is no sum or product.
"""

from __future__ import annotations

from collections.abc import Collection, Hashable
from itertools import product

from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate, flatten
from shaderc_tool.ir.intrinsics import calls_extension
from shaderc_tool.ir.types import Numeric, Type

Atom = int
Polynomial = frozenset[tuple[tuple[Atom, ...], int]]  # each product of atoms, with its coefficient
Form = tuple[Polynomial, ...]  # one for each component of an integer; one for any other type
ZERO: Polynomial = frozenset()
_MAX_TERMS = 32


def constant(number: int) -> Polynomial:
    return frozenset([((), number)]) if number else ZERO


def base_and_offset(polynomial: Polynomial) -> tuple[Polynomial, int]:
    """Its other terms, and its constant one."""
    terms = dict(polynomial)
    offset = terms.pop((), 0)
    return frozenset(terms.items()), offset


def as_constant(polynomial: Polynomial) -> int | None:
    base, offset = base_and_offset(polynomial)
    return None if base else offset


def combined(op: str, left: Polynomial, right: Polynomial) -> Polynomial:
    """The sum, difference or product."""
    terms: dict[tuple[Atom, ...], int] = {}
    if op == "*":
        for (first, a), (second, b) in product(left, right):
            atoms = tuple(sorted(first + second))
            terms[atoms] = terms.get(atoms, 0) + a * b
    else:
        terms.update(left)
        for atoms, factor in right:
            terms[atoms] = terms.get(atoms, 0) + (factor if op == "+" else -factor)
    return frozenset([term for term in terms.items() if term[1]])


def _is_small(left: Polynomial, right: Polynomial) -> bool:
    return len(left) * len(right) <= _MAX_TERMS


def _width(type_: Type) -> int:
    """The components of an integer type, and 0 for any other."""
    return type_.rows if isinstance(type_, Numeric) and type_.is_integer else 0


class Numbering:
    """The caller tells it of each definition, and of each change to a variable."""

    def __init__(self, changing: Collection[object] = ()) -> None:
        self.changing = changing  # objects, variables and functions that may differ at each use
        self.variables: dict[n.Symbol, Form] = {}
        self.origins: list[tuple[n.Expr, tuple[Form, ...]]] = []  # by atom: its node and operands
        self._atoms: dict[Hashable, Atom] = {}

    def define(self, symbol: n.Symbol, value: n.Expr) -> None:
        self.variables[symbol] = self.form(value)

    def forget(self, *changed: n.Symbol) -> None:
        for symbol in changed:
            self.variables.pop(symbol, None)

    def _atom(self, key: Hashable, node: n.Expr, operands: tuple[Form, ...]) -> Polynomial:
        if key not in self._atoms:
            self._atoms[key] = len(self.origins)
            self.origins.append((node, operands))
        return frozenset([((self._atoms[key],), 1)])

    def _opaque(self, key: Hashable, node: n.Expr, operands: tuple[Form, ...] = ()) -> Form:
        return tuple([self._atom((key, i), node, operands) for i in range(_width(node.type) or 1)])

    def form(self, node: n.Expr) -> Form:
        width = _width(node.type)
        if isinstance(node, n.Name):
            return self._of_variable(node)
        if isinstance(node, n.Literal):
            if width:
                return (constant(int(node.value)),)
            return self._opaque((repr(node.value), node.type), node)
        if self._changes(node):
            return self._opaque(object(), node)
        forms = tuple([self.form(part) for part in node.children])
        is_all_integer = width and all(_width(part.type) for part in node.children)
        if is_all_integer and (form := self._by_component(node, forms, width)):
            return form
        details = [getattr(node, name, None) for name in ("op", "name", "callees", "object")]
        # The same bits compare and convert differently as an int and as a uint.
        details += [part.type for part in node.children]
        key: tuple[object, ...] = (type(node), node.type, node.precision, *details, forms)
        return self._opaque(key, node, forms)

    def _of_variable(self, name: n.Name) -> Form:
        symbol = name.symbol
        if symbol in self.changing:
            return self._opaque(object(), name)
        if symbol not in self.variables:
            value = evaluate(name) if symbol.constant and _width(name.type) else None
            if value is None:
                self.variables[symbol] = self._opaque(object(), name)
            else:
                self.variables[symbol] = tuple(constant(int(x)) for x in flatten(value))
        return self.variables[symbol]

    def _changes(self, node: n.Expr) -> bool:
        if isinstance(node, n.Call):
            return calls_extension(node) or any(callee in self.changing for callee in node.callees)
        return isinstance(node, n.Access) and node.object in self.changing

    def _by_component(self, node: n.Expr, forms: tuple[Form, ...], width: int) -> Form | None:
        if isinstance(node, n.Construct):
            return (sum(forms, ()) * width)[:width]
        if isinstance(node, n.Field):
            positions = build.swizzle_positions(node.name)
            return tuple([forms[0][position] for position in positions]) if positions else None
        widened = (form * width if len(form) == 1 else form for form in forms)
        columns = list(zip(*widened, strict=False))
        match node:
            case n.Binary("+" | "-" | "*" as op) if all(_is_small(*pair) for pair in columns):
                return tuple([combined(op, left, right) for left, right in columns])
            case n.Unary("-"):
                return tuple([combined("-", ZERO, operand) for (operand,) in columns])
            case n.Binary(name) | n.Call("min" | "max" | "clamp" | "abs" as name, callees=()):
                assert isinstance(node.type, Numeric)
                base = node.type.base
                return tuple([self._atom((name, base, *each), node, (each,)) for each in columns])
        return None
