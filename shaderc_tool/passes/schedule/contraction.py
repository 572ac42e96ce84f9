"""Sees a loop as terms over operands, each of which a whole row or column of cells shares.

    s += $a[k, gid.y]$ * exp($b[gid.x, k]$);   →   s += A * B, where A = $a[…]$ and B = exp($b[…]$)

Such a loop is a contraction. Its operands are formulas in `gid` and the counters alone, so any
invocation can compute them for any cell.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from shaderc_tool.analysis import once
from shaderc_tool.analysis.effects import (
    SUBSCRIPT,
    effects_in,
    effects_of,
    first_qualified,
    own_effects,
)
from shaderc_tool.analysis.indices import indices_in
from shaderc_tool.analysis.nests import (
    Nest,
    carried_by,
    has_rising_step,
    is_storable,
    nest_of,
    outermost_loops,
)
from shaderc_tool.analysis.numbering import Numbering, constant
from shaderc_tool.analysis.variance import Axes, variables_set_by, variance_in
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate, flatten, zero
from shaderc_tool.ir.places import place_of
from shaderc_tool.ir.types import Numeric, base_of
from shaderc_tool.ir.walk import map_children, substitute, walk
from shaderc_tool.passes import DeclinedError

_MOST_NODES = 600  # in one formula
_MOST_OPERANDS = 8
_STRAY_SUBSCRIPT = "a subscript in its loop may be out of range for some cells"


class Term(NamedTuple):
    """`if (guards) target op= value`"""

    target: n.Expr
    op: str
    value: n.Expr
    guards: tuple[n.Expr, ...]


class Formulas(NamedTuple):
    """A kernel's one loop, with every variable replaced by what it stands for."""

    loop: n.For
    nest: Nest
    terms: list[Term]
    is_conditional: bool  # whether some cells may skip the loop


@once
def formulas_of(kernel: n.Kernel) -> Formulas:
    match list(outermost_loops(kernel.body)):
        case [n.For() as loop] if has_rising_step(loop):
            reductions, searches, others = carried_by(loop)
        case _:
            raise DeclinedError("it has not just one nest of counted loops")
    written = effects_of(kernel).writes
    touches_output = any(isinstance(p, n.Object) for p in own_effects(loop).touches & written)
    if searches or others or touches_output:
        raise DeclinedError("its loop does more than accumulate")
    if not reductions or first_qualified(kernel, "precise", "mediump", "lowp"):
        raise DeclinedError("its loop has no sum that may be regrouped in full precision")
    reader = _Reader(loop, written)
    reader.body(kernel.body, {}, ())
    assert reader.found
    return reader.found


Known = dict[n.Symbol, n.Expr | None]  # None where no formula gives the value
Guards = tuple[n.Expr | None, ...]  # likewise


class _Reader:
    def __init__(self, loop: n.For, written: set[n.Symbol | n.Object]) -> None:
        self.loop = loop
        self.written = written
        self.found: Formulas | None = None
        self.terms: list[Term] | None = None  # a list while it reads the loop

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
        sums = carried_by(self.loop).reductions
        for node in body:
            match node:
                case n.For() if node is self.loop:
                    self._loop(node, known, is_conditional=bool(guards))
                case n.Block(inner):
                    self.body(inner, known, guards)
                case n.If():
                    self._if(node, known, guards)
                case n.Reduce() if self.terms is not None and place_of(node.target) in sums:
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
        return _term(node.target, node.op, self.needed(node.value, known), tests)

    def _if(self, node: n.If, known: Known, guards: Guards) -> None:
        test = self.formula(node.condition, known)
        then, otherwise = dict(known), dict(known)
        self.body(node.then, then, (*guards, test))
        self.body(node.otherwise, otherwise, (*guards, test and build.negation(test)))
        for symbol in known:
            if (first := then[symbol]) is not (second := otherwise[symbol]):
                known[symbol] = test and first and second and build.select(test, first, second)

    def _loop(self, loop: n.For, known: Known, *, is_conditional: bool) -> None:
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
        known |= dict.fromkeys(carried_by(loop).reductions)
        self.terms = []
        self.body(nest.body, dict(known), ())
        self.found, self.terms = Formulas(loop, Nest(heads, ()), self.terms, is_conditional), None


def _term(target: n.Expr, op: str, value: n.Expr, guards: tuple[n.Expr, ...]) -> Term:
    match value:
        case n.Select(test, then, otherwise) if op in ("+", "-") and _is_zero(otherwise):
            return _term(target, op, then, (*guards, test))
    return Term(target, op, value, tuple(part for guard in guards for part in _conjuncts(guard)))


def _is_zero(node: n.Expr) -> bool:
    return all(part == 0 for part in flatten(evaluate(node)))


def _conjuncts(test: n.Expr) -> Iterator[n.Expr]:
    match test:
        case n.Binary("&&", left, right):
            yield from (*_conjuncts(left), *_conjuncts(right))
        case n.Unary("!", n.Binary("||", left, right)):
            yield from (*_conjuncts(build.negation(left)), *_conjuncts(build.negation(right)))
        case _:
            yield test


class Operand(NamedTuple):
    symbol: n.Symbol  # stands for it in the terms
    value: n.Expr
    axis: int  # of the two, the one that it may vary on
    lies_along_rounds: bool  # whether its memory is contiguous from round to round
    may_be_skipped: bool  # whether the kernel as written might never make its loads


class Contraction:
    """Over two axes of the grid. Its terms have no guards: an operand is 0 where one fails."""

    def __init__(self, kernel: n.Kernel, axes: tuple[int, int]) -> None:
        self.kernel = kernel
        self.axes = axes
        self.loop, self.nest, terms, self._is_conditional = formulas_of(kernel)
        self._both: Axes = sum(1 << axis for axis in axes)
        self._numbering = Numbering()
        self._operands: dict[object, Operand] = {}
        bounds = [part for loop in self.nest.loops for part in (loop.start, loop.end)]
        if any(self._axes_of(bound) or _has_load(bound) for bound in bounds):
            raise DeclinedError("the rounds of its loop differ between cells, or depend on data")
        # 0 times an infinity is NaN, so a guarded sum that ends as NaN must be computed again.
        self.may_invent_nan = any(t.guards and _is_float(t.target) for t in terms)
        self.terms = [self._over_operands(term) for term in terms]
        self.operands = list(self._operands.values())
        has_both_sides = {operand.axis for operand in self.operands} == set(axes)
        if not has_both_sides or len(self.operands) > _MOST_OPERANDS:
            raise DeclinedError("its loads are not shared along two axes, or are too many")

    def _axes_of(self, node: n.Expr) -> Axes:
        return variance_in(self.kernel).of(node) & self._both

    def _side(self, node: n.Expr) -> int:
        return self.axes[1] if self._axes_of(node) == 1 << self.axes[1] else self.axes[0]

    def _is_operand(self, node: n.Expr) -> bool:
        return is_storable(node.type) and self._axes_of(node) != self._both and _has_load(node)

    def _vanishes(self, node: n.Expr, axis: int) -> bool:
        """Whether it is 0 when all operands of that axis are."""
        if self._is_operand(node):
            return self._side(node) == axis
        match node:
            case n.Construct(parts) if not _is_float(node) and any(map(_is_float, parts)):
                return False  # 0 times an infinity is NaN, which would not show in an integer
            case n.Binary("*") | n.Call("dot", callees=()):
                return any(self._vanishes(part, axis) for part in node.children)
            case n.Binary("+" | "-") | n.Unary("-") | n.Construct() | n.Field():
                is_matrix = not isinstance(node.type, Numeric) or node.type.is_matrix
                return not is_matrix and all(self._vanishes(part, axis) for part in node.children)
        return False

    def _over_operands(self, term: Term) -> Term:
        guards: dict[int, list[n.Expr]] = {axis: [] for axis in self.axes}
        for guard in term.guards:
            axis = self._side(guard)
            is_cancelled_by_zeros = term.op in ("+", "-") and self._vanishes(term.value, axis)
            if self._axes_of(guard) == self._both or not is_cancelled_by_zeros:
                raise DeclinedError("a condition in its loop is no padding with zeros")
            guards[axis].append(guard)

        def named(node: n.Expr, *, is_lazy: bool = False) -> n.Expr:
            if self._is_operand(node):
                own = guards[axis := self._side(node)]
                may_be_skipped = is_lazy or self._is_conditional or len(own) < len(term.guards)
                value = build.select(build.chain("&&", own), node, zero(node.type)) if own else node
                return build.expr(self._operand(value, axis, may_be_skipped=may_be_skipped))
            if isinstance(node, n.Access):
                raise DeclinedError(f"no two cells share a load of '{node.object.name}'")
            if isinstance(node, n.Select) or getattr(node, "op", "") in ("&&", "||"):
                is_lazy = True
            return map_children(node, lambda child: named(child, is_lazy=is_lazy))

        value = named(term.value)
        # What is no operand is computed in all rounds, and for cells past the grid's edge too.
        is_guarded = self._is_conditional or bool(term.guards)
        if any(is_guarded or self._axes_of(part) for part in self._subscripts(value)):
            raise DeclinedError(_STRAY_SUBSCRIPT)
        return Term(term.target, term.op, value, ())

    def _subscripts(self, root: n.Expr) -> Iterator[n.Expr]:
        """The parts that pick an element by a variable, themselves or in a function."""
        for node in walk(root):
            match node:
                case n.Index(_, index) if evaluate(index) is None:
                    yield node
                case n.Call(callees=[_, *_]):
                    if SUBSCRIPT in effects_in(self.kernel).of(node).names:
                        yield node

    def _operand(self, value: n.Expr, axis: int, *, may_be_skipped: bool) -> n.Symbol:
        key = self._numbering.form(value), value.type, may_be_skipped
        if key not in self._operands:
            parts = list(walk(value))
            if any(p.precision in ("mediump", "lowp") for p in parts if isinstance(p, n.Expr)):
                raise DeclinedError("its operands have less than full precision")
            if may_be_skipped and any(self._subscripts(value)):
                raise DeclinedError(_STRAY_SUBSCRIPT)
            loads = [part for part in parts if isinstance(part, n.Access)]
            indices = indices_in(self.kernel)
            strides = [indices.address(load, load.object.size).strides for load in loads]
            counter, one = self.nest.counters[-1], constant(1)
            main = next((at for at, each in enumerate(strides) if counter in each), 0)
            along_rounds = strides[main].get(counter) == one and strides[main].get(axis) != one
            symbol = build.local(loads[main].object.name, value.type)
            self._operands[key] = Operand(symbol, value, axis, along_rounds, may_be_skipped)
        return self._operands[key].symbol


def _is_float(node: n.Expr) -> bool:
    return base_of(node.type) in ("float", "double")


def _has_load(node: n.Expr) -> bool:
    return any(isinstance(place, n.Object) for place in own_effects(node).reads)
