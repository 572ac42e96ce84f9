"""Multiplies out sums and products of floats, with `exp(a - b)` as `exp(a) / exp(b)`."""

from __future__ import annotations

from collections import Counter, defaultdict
from itertools import product

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.analysis.nests import is_storable
from shaderc_tool.analysis.numbering import Numbering
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.places import Place
from shaderc_tool.ir.types import FLOAT, base_of
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.schedule.formulas import is_zero

_MOST_TERMS = 64

Powers = frozenset[tuple[object, int]]  # of atoms, which stand for all other operations
Polynomial = dict[Powers, float]


class Algebra:
    def __init__(self) -> None:
        self.form = Numbering().form
        self.reads: dict[object, set[Place]] = {}  # by atom

    def scaled(self, value: n.Expr, exponent: n.Expr) -> Polynomial:
        """The value times `exp(exponent)`."""
        return _product(self._of(value), self._atom("exp", exponent))

    def mentions(self, polynomial: Polynomial, variable: n.Symbol) -> bool:
        return any(variable in self.reads[atom] for powers in polynomial for atom, _ in powers)

    def _atom(self, kind: str, node: n.Expr, power: int = 1) -> Polynomial:
        self.reads[atom := (kind, self.form(node))] = own_effects(node).reads
        return {frozenset([(atom, power)]): 1.0}

    def _of(self, node: n.Expr) -> Polynomial:
        is_float = all(
            is_storable(part.type) and base_of(part.type) == "float"
            for part in (node, *node.children)
        )
        match node:
            case _ if is_zero(node):
                return {}
            case _ if node.type == FLOAT and (number := evaluate(node)) is not None:
                return {frozenset(): number}
            case n.Binary("+", left, right) if is_float:
                return _sum([*self._of(left).items(), *self._of(right).items()])
            case n.Binary("*", left, right) if is_float:
                return _product(self._of(left), self._of(right))
            case n.Call("exp", [n.Binary("-", left, right)], callees=()) if is_float:
                return _product(self._atom("exp", left), self._atom("exp", right, -1))
        return self._atom("", node)


def _sum(terms: list[tuple[Powers, float]]) -> Polynomial:
    total: Polynomial = defaultdict(float)
    for powers, factor in terms:
        total[powers] += factor
    return {powers: factor for powers, factor in total.items() if factor}


def _product(left: Polynomial, right: Polynomial) -> Polynomial:
    terms = []
    for (first, a), (second, b) in product(left.items(), right.items()):
        powers = Counter(dict(first))
        powers.update(dict(second))
        terms.append((frozenset(each for each in powers.items() if each[1]), a * b))
    if len(terms) > _MOST_TERMS:
        raise DeclinedError("its formulas are too long to multiply out")
    return _sum(terms)
