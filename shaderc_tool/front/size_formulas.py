"""Simplifies and compares sizes, whose formulas would otherwise grow with each call.

(W + 2 * 1 - 3) / 1 + 1   →   W
"""

from __future__ import annotations

from typing import NamedTuple

from shaderc_tool.analysis.numbering import Form, Numbering, as_constant
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.types import INT
from shaderc_tool.ir.walk import map_children, symbols

_LARGEST_INT = 2**31 - 1
_TRIED_VALUES = (*range(1, 65), *(1 << bits for bits in range(7, 17)))


class _Term(NamedTuple):
    factor: int
    part: n.Expr | None  # None in the constant term


_Sum = dict[Form | None, _Term]


def simplified(formula: n.Expr, *, wrap: bool = False) -> n.Expr:
    """With `wrap`, it keeps its value even where its arithmetic overflows, as a hash's does."""
    return _Simplifier(wrap).formula(formula)


class _Simplifier:
    def __init__(self, wrap: bool) -> None:
        self.wrap = wrap
        self.numbering = Numbering()

    def formula(self, node: n.Expr) -> n.Expr:
        if node.type != INT:
            return map_children(node, self.formula)
        return _spelled(self._sum(node))

    def _sum(self, node: n.Expr) -> _Sum:
        if isinstance(node, n.Literal):
            return {None: _Term(int(node.value), None)}
        if not (isinstance(node, n.Binary) and node.left.type == node.right.type == INT):
            return self._single(map_children(node, self.formula))
        left, right = self._sum(node.left), self._sum(node.right)
        terms = self._combined(node.op, left, right)
        if terms is None or any(abs(term.factor) > _LARGEST_INT for term in terms.values()):
            return self._single(node.with_children((_spelled(left), _spelled(right))))
        return terms

    def _combined(self, op: str, left: _Sum, right: _Sum) -> _Sum | None:
        match op, _constant(left), _constant(right):
            case "+", _, _:
                return _added(left, right, 1)
            case "-", _, _:
                return _added(left, right, -1)
            case "*", int(factor), _:
                return _added({}, right, factor)
            case "*", _, int(factor):
                return _added({}, left, factor)
            case "/", _, int(by) if self.wrap and by != 1:
                return None
            case "/", _, int(by) if by and not any(term.factor % by for term in left.values()):
                return {key: _Term(factor // by, part) for key, (factor, part) in left.items()}
        return None

    def _single(self, part: n.Expr) -> _Sum:
        if (value := evaluate(part, wrap=self.wrap)) is not None:
            return {None: _Term(value, None)}
        return {self.numbering.form(part): _Term(1, part)}


def _constant(terms: _Sum) -> int | None:
    if terms.keys() - {None}:
        return None
    return terms[None].factor if terms else 0


def _added(left: _Sum, right: _Sum, times: int) -> _Sum:
    total = dict(left)
    for key, (factor, part) in right.items():
        total[key] = _Term(factor * times + (total[key].factor if key in total else 0), part)
    return {key: term for key, term in total.items() if term.factor}


def _spelled(terms: _Sum) -> n.Expr:
    """What is added comes before what is subtracted, and in each the constant comes last."""
    result = None
    for factor, part in sorted(terms.values(), key=lambda t: (t.factor < 0, t.part is None)):
        is_subtracted = bool(result) and -_LARGEST_INT <= factor < 0
        shown = -factor if is_subtracted else factor
        term = part if part and shown == 1 else build.chain("*", [shown, part] if part else [shown])
        result = build.binary("-" if is_subtracted else "+", result, term) if result else term
    return result or build.expr(0)


def are_equal(first: n.Expr, second: n.Expr) -> bool | None:
    """None if that depends on the parameters' values."""
    difference = simplified(build.binary("-", first, second))
    if (known := as_constant(Numbering().form(difference)[0])) is not None:
        return known == 0
    match list(symbols(difference)):
        # Sizes such as N and 2 * N are a mistake, whatever N will be.
        case [only] if only.type == INT and only in symbols(first) and only in symbols(second):
            if all(evaluate(difference, {only: value}, wrap=False) for value in _TRIED_VALUES):
                return False
    return None
