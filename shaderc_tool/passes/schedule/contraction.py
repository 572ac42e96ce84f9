"""Sees a loop as terms over operands, each of which a whole row or column of cells shares.

    s += $a[k, gid.y]$ * exp($b[gid.x, k]$);   →   s += A * B, where A = $a[…]$ and B = exp($b[…]$)

Such a loop is a contraction. Its operands vary along x or y of the grid, but not along both.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import filterfalse, permutations
from typing import NamedTuple

from shaderc_tool.analysis import once
from shaderc_tool.analysis.bounds import Bounds
from shaderc_tool.analysis.effects import SUBSCRIPT, effects_in, is_speculable, own_effects
from shaderc_tool.analysis.indices import Axis, indices_in
from shaderc_tool.analysis.nests import Nest, carried_by, is_storable, outermost_loops
from shaderc_tool.analysis.numbering import Numbering, constant
from shaderc_tool.analysis.strides import probed_stride
from shaderc_tool.analysis.variance import Axes, Variance
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Values, evaluate, zero
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.ir.places import place_of
from shaderc_tool.ir.types import INT, REDUCED, Numeric, base_of, words_of
from shaderc_tool.ir.walk import is_same, map_children, substitute, symbols, walk
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.optimise.multiply_adds import as_products
from shaderc_tool.passes.schedule import groups
from shaderc_tool.passes.schedule.formulas import Formulas, Term, formulas_of
from shaderc_tool.passes.schedule.taps import Taps, taps_in

SIDES = 0, 1  # the axes of a block
_BATCH_AXIS = 2
_NEAR_STRIDES = range(1, 8)  # with which cells still share a sector of the cache
_BOTH: Axes = 0b11
_MOST_OPERANDS = 24
_SMALL_STRIDES = {constant(stride) for stride in range(-8, 9)}  # larger ones may wrap
_STRAY_SUBSCRIPT = "a subscript in its loop may be out of range for some cells"


class Operand(NamedTuple):
    symbol: n.Symbol  # stands for it in the terms
    value: n.Expr
    axis: int  # of the two, the one that it may vary on
    may_be_skipped: bool  # whether the kernel as written might never make its loads
    at_later_taps: tuple[n.Symbol, ...] = ()  # what stands for it there, if it slides

    @property
    def symbols(self) -> tuple[n.Symbol, ...]:
        return self.symbol, *self.at_later_taps


@once
def contractions_of(kernel: n.Kernel) -> list[Contraction]:
    """Together they hold all its long loops."""
    found = [Contraction(kernel, formulas) for formulas in formulas_of(kernel)]
    if not any({operand.axis for operand in each.operands} == set(SIDES) for each in found):
        raise DeclinedError("its loads are not shared along two axes")
    return found


class Contraction:
    """Its terms have no guards: where one fails, an operand is 0, or else the term is neutral."""

    def __init__(self, kernel: n.Kernel, formulas: Formulas) -> None:
        self.kernel = kernel
        self.loops, self.nest, terms, conditions = formulas
        self._written_nest = self.nest
        self._is_conditional = bool(conditions)
        # The formulas have no variables, and all cells of a block count the same rounds.
        self._variance = Variance(replace(kernel, body=()))
        self._numbering = Numbering()
        self._operands: dict[object, Operand] = {}
        # If one of these fails at a block's four corners, it fails in the whole block.
        self.linear_conditions = [
            test for test in conditions if test and self._is_linear_test(test)
        ]
        own_rounds = tuple(test for loop in self.nest.loops for test in self._own_rounds(loop))
        self.bounds = Bounds(kernel, self.nest.loops)
        # Those tests come first, since a guard may load a cell that exists only in its own rounds.
        terms = [
            term._replace(guards=(*own_rounds, *filterfalse(self.bounds.holds, term.guards)))
            for term in terms
        ]
        terms = list(map(self._with_indicator, terms))
        # 0 times an infinity is NaN, so a guarded sum that ends as NaN must be computed again.
        self.may_invent_nan = any(t.guards and _is_float(t.target) for t in terms)
        parts = [self._over_operands(part) for term in terms for part in self._products_in(term)]
        self.operands = list(self._operands.values())
        # Terms that share an operand follow each other, so that it soon frees its registers.
        self.terms = sorted(parts, key=self._first_operand)
        if len(self.operands) > _MOST_OPERANDS:
            raise DeclinedError("a loop has too many operands")
        self.taps = self._taps()
        if self.taps:
            self._write_out(self.taps)

    def _taps(self) -> Taps | None:
        along_x = [operand.value for operand in self.operands if operand.axis == 0]
        x, y, z = (build.component(GID, axis) for axis in range(3))
        taps = taps_in(self.nest, along_x, lambda v: groups.at_cell(v, [build.plus(x, 1), y, z]))
        if not taps or any(words_of(value.type) > 1 for value in along_x):
            return None
        copied = [o for o in self.operands if o.axis and taps.counter in symbols(o.value)]
        return taps if len(self.operands) + len(copied) * taps.reach <= _MOST_OPERANDS else None

    def _write_out(self, taps: Taps) -> None:
        """Takes their loop out of the nest. Only operands that slide keep its counter."""
        at_taps = [{taps.counter: build.expr(value)} for value in taps.rounds]
        operands = []
        for operand in self.operands:
            if taps.counter not in symbols(operand.value):
                operands.append(operand)
                continue
            later = tuple(
                build.local(operand.symbol.name, operand.symbol.type) for _ in at_taps[1:]
            )
            for values, symbol in zip(at_taps, (operand.symbol, *later), strict=True):
                if operand.axis:
                    value = substitute(operand.value, values)
                    operands.append(operand._replace(symbol=symbol, value=value))
                values[operand.symbol] = build.expr(symbol)
            if not operand.axis:
                operands.append(operand._replace(at_later_taps=later))
        self.operands = operands
        self.terms = [term.with_values(values) for values in at_taps for term in self.terms]
        self.nest = Nest(tuple(o for o in self.nest.loops if o.counter is not taps.counter), ())

    def level_of(self, counter: n.Symbol) -> int:
        """The place of that loop in the nest as it was written."""
        return self._written_nest.counters.index(counter)

    def _with_indicator(self, term: Term) -> Term:
        """`if (label == gid.y) s += x` is a product too: of `x`, and of 1 or 0 along y."""
        axes = self.axes_of(term.value)
        if not is_storable(term.value.type):
            return term
        assert isinstance(term.value.type, Numeric)
        if term.op in ("+", "-") and axes in (0b01, 0b10) and _has_load(term.value):
            for guard in term.guards:
                if self.axes_of(guard) == _BOTH - axes and _has_load(guard):
                    one = build.convert(guard, term.value.type._replace(rows=1))
                    return term._replace(value=build.binary("*", term.value, one))
        return term

    def _products_in(self, term: Term) -> list[Term]:
        """A product of vectors becomes several of scalars, which need fewer registers at a time."""
        sums = as_products(term.target, term.value) if term.op == "+" else []
        if len(sums) > 1 and (columns := self._as_columns(term.target, sums)):
            sums = [(term.target, columns)]
        parts = [term._replace(target=place, value=p) for place, products in sums for p in products]
        factors = [factor for part in parts for factor in part.value.children]
        return parts if parts and _BOTH not in map(self.axes_of, factors) else [term]

    def _as_columns(self, total: n.Expr, sums: list[tuple[n.Expr, list[n.Expr]]]) -> list[n.Expr]:
        """`vec2(dot(v, a), dot(v, b))   →   v.x * vec2(a.x, b.x) + …`, which has fewer operands."""
        if len({len(products) for _, products in sums}) > 1:
            return []
        columns = []
        for products in zip(*(products for _, products in sums), strict=True):
            for common, others in permutations(zip(*(p.children for p in products), strict=True)):
                is_one_operand = self.axes_of(*others) != _BOTH and all(map(_has_load, others))
                if is_one_operand and all(is_same(common[0], factor) for factor in common):
                    columns.append(
                        build.binary("*", common[0], build.construct(total.type, *others))
                    )
                    break
            else:
                return []
        return columns

    def _first_operand(self, term: Term) -> int:
        used = symbols(term.value)
        return next(
            (at for at, o in enumerate(self.operands) if o.symbol in used and not o.axis), 0
        )

    def axes_of_terms(self, *terms: Term) -> Axes:
        values = [term.value for term in terms]
        names = symbols(*values)
        used = {operand.axis for operand in self.operands if names.keys() & operand.symbols}
        return sum(1 << axis for axis in used) | self.axes_of(*values)

    def loads_of(self, operand: Operand) -> list[n.Access]:
        """Those that change from round to round."""
        accesses = (node for node in walk(operand.value) if isinstance(node, n.Access))
        counters = self.nest.counters
        return [load for load in accesses if not own_effects(load).reads.isdisjoint(counters)]

    def lies_along(self, counter: n.Symbol, operand: Operand, values: Values) -> bool:
        """Whether its memory is more nearly contiguous along that loop than along its side."""
        for load in self.loads_of(operand):
            if step := self._stride(load, counter, values):
                return step < (self._stride(load, operand.axis, values) or step + 1)
        return False

    def lies_along_batches(self, values: Values) -> bool:
        """Whether the cells that a block loads lie far apart, each beside other blocks' cells."""
        axes: list[Axis] = [*SIDES, *self.nest.counters]
        return all(
            self._stride(load, _BATCH_AXIS, values) == 1
            and all(self._stride(load, axis, values) not in _NEAR_STRIDES for axis in axes)
            for operand in self.operands
            for load in self.loads_of(operand)
        )

    def _stride(self, load: n.Access, axis: Axis, values: Values) -> int:
        starts = {loop.counter: evaluate(loop.start, values) for loop in self._written_nest.loops}
        position = build.linear_index(load, load.object.size)
        return probed_stride(position, axis, {**values, **starts})

    def _own_rounds(self, loop: n.For) -> Iterator[n.Expr]:
        """A block runs the rounds of all its cells. These tests tell which are a cell's own."""
        for op, bound in (">=", loop.start), ("<", loop.end):
            axes = self.axes_of(bound)
            is_steady = axes != _BOTH and self._is_monotonic(bound)
            # A whole block loads a batch's length, even if none of its cells come to the loop.
            is_known = not _has_load(bound) or not (axes or self._is_conditional)
            if not is_known or not is_steady or (axes and evaluate(loop.step) != 1):
                raise DeclinedError("the rounds of a loop depend on data, or vary irregularly")
            if axes:
                yield build.binary(op, loop.counter, bound)

    def _is_monotonic(self, bound: n.Expr) -> bool:
        """Then a block's first and last cells have its least and greatest values."""
        if isinstance(bound, n.Call) and bound.name in ("min", "max") and not bound.callees:
            varying = list(filter(self.axes_of, bound.arguments))
            return len(varying) < 2 and all(map(self._is_monotonic, varying))
        return self._is_linear(bound)

    def _is_linear_test(self, test: n.Expr) -> bool:
        match test:
            case n.Unary("!", n.Binary() as inner):
                return self._is_linear_test(inner)
            case n.Binary("<" | "<=" | ">" | ">=", left, right) if left.type == INT:
                return is_speculable(test) and self._is_linear(left) and self._is_linear(right)
        return False

    def _is_linear(self, value: n.Expr) -> bool:
        indices = indices_in(self.kernel)
        form = indices.form(indices.numbering.form(value)[0])
        strides = {form.strides[axis] for axis in SIDES if axis in form.strides}
        return form.irregular.isdisjoint(SIDES) and strides <= _SMALL_STRIDES

    def axes_of(self, *nodes: n.Expr) -> Axes:
        return self._variance.of(*nodes) & _BOTH

    def _side(self, node: n.Expr) -> int:
        return 1 if self.axes_of(node) == 0b10 else 0

    def _is_operand(self, node: n.Expr) -> bool:
        return is_storable(node.type) and self.axes_of(node) != _BOTH and _has_load(node)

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
        guards: dict[int, list[n.Expr]] = {axis: [] for axis in SIDES}
        choices: list[n.Expr] = []  # the guards that zeros in an operand cannot stand in for
        for guard in term.guards:
            axis = self._side(guard)
            is_cancelled_by_zeros = term.op in ("+", "-") and self._vanishes(term.value, axis)
            is_padding = self.axes_of(guard) != _BOTH and is_cancelled_by_zeros
            (guards[axis] if is_padding else choices).append(guard)
        whole = term.value
        if choices:
            if whole.type != term.target.type or not is_storable(whole.type):
                raise DeclinedError("a condition in its loop is no padding with zeros")
            guards = {axis: [] for axis in SIDES}
            nothing = groups.neutral(term.op, whole.type)
            whole = build.select(build.chain("&&", term.guards), whole, nothing)

        def named(node: n.Expr, *, is_lazy: bool = False) -> n.Expr:
            if self._is_operand(node):
                own = guards[axis := self._side(node)]
                may_be_skipped = is_lazy or self._is_conditional or len(own) < len(term.guards)
                value = build.select(build.chain("&&", own), node, zero(node.type)) if own else node
                return build.expr(self._operand(value, axis, may_be_skipped=may_be_skipped))
            if isinstance(node, n.Load):
                raise DeclinedError(f"no two cells share a load of '{node.object.name}'")
            if isinstance(node, n.Select) or getattr(node, "op", "") in ("&&", "||"):
                is_lazy = True
            return map_children(node, lambda child: named(child, is_lazy=is_lazy))

        value = named(whole)
        # What is no operand is computed in all rounds, and for cells past the grid's edge too.
        is_guarded = self._is_conditional or bool(term.guards)
        if any(is_guarded or self.axes_of(part) for part in self._subscripts(value)):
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
            if any(p.precision in REDUCED for p in parts if isinstance(p, n.Expr)):
                raise DeclinedError("its operands have less than full precision")
            if any(isinstance(part, n.Sample) for part in parts):
                raise DeclinedError("it samples a texture")
            if may_be_skipped and any(self._subscripts(value)):
                raise DeclinedError(_STRAY_SUBSCRIPT)
            load = next(part for part in parts if isinstance(part, n.Access))
            symbol = build.local(load.object.name, value.type)
            self._operands[key] = Operand(symbol, value, axis, may_be_skipped)
        return self._operands[key].symbol


def _is_float(node: n.Expr) -> bool:
    return base_of(node.type) in ("float", "double")


def _has_load(node: n.Expr) -> bool:
    return any(isinstance(place, n.Object) for place in own_effects(node).reads)


class Sum(NamedTuple):
    """What one loop, or several in a row, add to a variable."""

    variable: n.Symbol
    op: str
    loops: tuple[n.For, ...]
    axes: Axes  # along which it differs


def sums_of(kernel: n.Kernel) -> list[Sum]:
    sums: list[Sum] = []
    owners = {loop: each for each in contractions_of(kernel) for loop in each.loops}
    for loop in filter(owners.__contains__, outermost_loops(kernel.body)):
        assert isinstance(loop, n.For)
        contraction = owners[loop]
        for variable, op in carried_by(loop).reductions.items():
            terms = (term for term in contraction.terms if place_of(term.target) is variable)
            total = Sum(variable, op, (loop,), contraction.axes_of_terms(*terms))
            if earlier := next((s for s in sums if _continues(s, total, kernel.body)), None):
                sums.remove(earlier)
                total = Sum(variable, op, (*earlier.loops, loop), earlier.axes | total.axes)
            sums.append(total)
    return sums


def _continues(first: Sum, second: Sum, body: n.Body) -> bool:
    ends = first.loops[-1], second.loops[0]
    if first[:2] != second[:2] or not all(loop in body for loop in ends):
        return False
    between = body[body.index(ends[0]) + 1 : body.index(ends[1])]
    return first.variable not in own_effects(*between).touches
