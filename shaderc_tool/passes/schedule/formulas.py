"""Sees each long loop as terms that are formulas in `gid` and the counters alone.

    int x = gid.x + k; if (x < W) s += $a[x]$;   →   s += $a[gid.x + k]$, if gid.x + k < W

Any invocation can then compute any part of a term for any cell.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any, NamedTuple

from shaderc_tool.analysis import once
from shaderc_tool.analysis.effects import effects_of, first_qualified, own_effects
from shaderc_tool.analysis.nests import Nest, carried_by, nest_of
from shaderc_tool.analysis.numbering import Numbering
from shaderc_tool.analysis.variance import variables_set_by
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate, flatten, zero
from shaderc_tool.ir.places import place_of
from shaderc_tool.ir.types import REDUCED, Numeric
from shaderc_tool.ir.walk import rewrite, substitute
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.schedule.shareable import long_loops

_MOST_NODES = 600  # in one formula
_LEAST_ROUNDS = 5  # a shorter loop runs as it was written
_MOST_LOOPS, _MOST_NESTS = 16, 4  # as written, and once those with the same rounds are joined


class Term(NamedTuple):
    """`if (guards) target op= value`"""

    target: n.Expr
    op: str
    value: n.Expr
    guards: tuple[n.Expr, ...]

    def with_values(self, values: Mapping[n.Symbol, n.Expr]) -> Term:
        guards = tuple(substitute(guard, values) for guard in self.guards)
        return self._replace(value=substitute(self.value, values), guards=guards)


class Formulas(NamedTuple):
    """Loops with the same rounds, with every variable replaced by what it stands for."""

    loops: tuple[n.For, ...]
    nest: Nest
    terms: list[Term]
    conditions: tuple[n.Expr | None, ...]  # for a cell to come to it; None if no formula gives one


@once
def formulas_of(kernel: n.Kernel) -> list[Formulas]:
    loops = long_loops(kernel, _LEAST_ROUNDS)
    written = effects_of(kernel).writes
    for loop in loops:
        reductions, searches, others = carried_by(loop)
        touches_output = any(isinstance(p, n.Object) for p in own_effects(loop).touches & written)
        if searches or others or touches_output or not reductions:
            raise DeclinedError("a loop does more than accumulate")
    if not 0 < len(loops) <= _MOST_LOOPS:
        raise DeclinedError(f"it has no long loop, or more than {_MOST_LOOPS}")
    if first_qualified(kernel, "precise", *REDUCED):
        raise DeclinedError("its sums may not be regrouped in full precision")
    reader = _Reader(kernel, loops)
    reader.body(kernel.body, {}, ())
    if len(found := _joined(reader.found)) > _MOST_NESTS:
        raise DeclinedError(f"it has more than {_MOST_NESTS} different loops")
    return found


def _joined(loops: list[Formulas]) -> list[Formulas]:
    """None uses another's result, so those with the same rounds can share their operands."""
    numbering = Numbering()
    result: list[Formulas] = []

    def rounds_of(formulas: Formulas) -> object:
        heads = [part for loop in formulas.nest.loops for part in (loop.start, loop.end, loop.step)]
        return list(map(numbering.form, heads))

    for later in loops:
        for at, earlier in enumerate(result):
            sums = {variable for loop in earlier.loops for variable in carried_by(loop).reductions}
            is_apart = sums.isdisjoint(carried_by(later.loops[0]).reductions)
            is_certain = not (earlier.conditions or later.conditions)
            if is_apart and is_certain and rounds_of(earlier) == rounds_of(later):
                counters = map(build.expr, earlier.nest.counters)
                values = dict(zip(later.nest.counters, counters, strict=True))
                terms = [*earlier.terms, *(term.with_values(values) for term in later.terms)]
                result[at] = earlier._replace(loops=earlier.loops + later.loops, terms=terms)
                break
        else:
            result.append(later)
    return result


Known = dict[n.Symbol, n.Expr | None]  # None where no formula gives the value
Guards = tuple[n.Expr | None, ...]  # likewise


class _Reader:
    def __init__(self, kernel: n.Kernel, loops: list[n.For]) -> None:
        self.loops = loops
        self.written = effects_of(kernel).writes
        self.functions = {function.symbol: function for function in kernel.functions}
        self.found: list[Formulas] = []
        self.terms: list[Term] | None = None  # a list while it reads a loop
        self.sums: dict[n.Symbol, str] = {}  # those of that loop

    def formula(self, node: n.Expr, known: Known) -> n.Expr | None:
        reads = own_effects(node).reads
        values = {p: known[p] for p in reads if isinstance(p, n.Symbol) and p in known}
        if None in values.values() or any(isinstance(p, n.Object) for p in reads & self.written):
            return None
        result = substitute(node, {symbol: value for symbol, value in values.items() if value})
        return result if own_effects(result).size <= _MOST_NODES else None

    def needed(self, node: n.Expr, known: Known) -> n.Expr:
        if not (formula := self.formula(node, known)):
            raise DeclinedError("its loop uses a value that no short formula gives")
        return formula

    def body(self, body: n.Body, known: Known, guards: Guards) -> None:
        for node in body:
            match node:
                case n.For() if node in self.loops:
                    self._loop(node, known, guards)
                case n.Block(inner):
                    self.body(inner, known, guards)
                case n.If():
                    self._if(node, known, guards)
                case n.Reduce() if self.terms is not None and place_of(node.target) in self.sums:
                    self.terms.append(self._accumulation(node, known, guards))
                case n.Declare(symbol, None) if isinstance(symbol.type, Numeric):
                    known[symbol] = zero(symbol.type)
                case n.Declare(symbol, n.Expr() as value):
                    known[symbol] = self.formula(value, known)
                case n.Assign(n.Name(symbol)):
                    known[symbol] = self.formula(build.new_value(node), known)
                case _ if self.terms is not None and not isinstance(node, n.Declare | n.Assign):
                    raise DeclinedError("its loop has an inner one that is not perfectly nested")
                case _:
                    known |= dict.fromkeys(variables_set_by(node))

    def _accumulation(self, node: n.Reduce, known: Known, guards: Guards) -> Term:
        tests = tuple(guard for guard in guards if guard)
        variable = node.target.base if isinstance(node.target, n.Field) else node.target
        if len(tests) < len(guards) or not isinstance(variable, n.Name):
            raise DeclinedError("its loop accumulates in a way that no formula gives")
        value = rewrite(self.needed(node.value, known), self._spelled_out)
        return _term(node.target, node.op, value, tests)

    def _spelled_out(self, node: Any) -> Any:
        """A function that is one short formula shows its products, and what its operands are."""
        if not (isinstance(node, n.Call) and node.callees):
            return node
        match function := self.functions[node.callees[0]]:
            case n.Function(body=[n.Jump("return", n.Expr() as value)]):
                pairs = list(zip(function.parameters, node.arguments, strict=True))
                if all(
                    p.precision in (None, "highp") for p in (function.symbol, *function.parameters)
                ):
                    result = substitute(rewrite(value, self._spelled_out), dict(pairs))
                    is_exact = all(argument.precision in (None, "highp") for _, argument in pairs)
                    if is_exact and own_effects(result).size <= _MOST_NODES:
                        return result
        return node

    def _if(self, node: n.If, known: Known, guards: Guards) -> None:
        test = self.formula(node.condition, known)
        then, otherwise = dict(known), dict(known)
        self.body(node.then, then, (*guards, test))
        self.body(node.otherwise, otherwise, (*guards, test and build.negation(test)))
        for symbol in known:
            if (first := then[symbol]) is not (second := otherwise[symbol]):
                known[symbol] = test and first and second and build.select(test, first, second)

    def _loop(self, loop: n.For, known: Known, guards: Guards) -> None:
        nest = nest_of(loop)
        heads = tuple(
            n.For(
                each.counter,
                self.needed(each.start, known),
                self.needed(each.end, known),
                build.expr(evaluate(each.step)),
                (),
            )
            for each in nest.loops
        )
        self.terms, self.sums = [], carried_by(loop).reductions
        known |= dict.fromkeys(self.sums)
        self.body(nest.body, dict(known), ())
        conditions = tuple(chain(*(conjuncts(guard) if guard else [None] for guard in guards)))
        self.found.append(Formulas((loop,), Nest(heads, ()), self.terms, conditions))
        self.terms = None


def _term(target: n.Expr, op: str, value: n.Expr, guards: tuple[n.Expr, ...]) -> Term:
    match value:
        case n.Select(test, then, otherwise) if op in ("+", "-") and is_zero(otherwise):
            return _term(target, op, then, (*guards, test))
    return Term(target, op, value, tuple(part for guard in guards for part in conjuncts(guard)))


def is_zero(node: n.Expr) -> bool:
    return all(part == 0 for part in flatten(evaluate(node)))


def conjuncts(test: n.Expr) -> Iterator[n.Expr]:
    match test:
        case n.Binary("&&", left, right):
            yield from (*conjuncts(left), *conjuncts(right))
        case n.Unary("!", n.Binary("||", left, right)):
            yield from (*conjuncts(build.negation(left)), *conjuncts(build.negation(right)))
        case _:
            yield test
