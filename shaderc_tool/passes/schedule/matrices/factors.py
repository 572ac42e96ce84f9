"""Sees a contraction as one product of two matrices of halves.

    s += mat4(w0, w1, w2, w3) * v;   →   along x, one line (v.x, v.y, v.z, v.w);
                                         along y, four lines, such as (w0.x, w1.x, w2.x, w3.x)

Each cell along a side has a few lines of that side's matrix, and each round adds a few entries to
every line. A sum is then made of the products of a line along x with a line along y.

An entry that is no half to begin with takes two lines: the nearest half, and what that leaves.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from itertools import chain, product
from typing import NamedTuple

from shaderc_tool.analysis import once
from shaderc_tool.analysis.bytes import Bytes
from shaderc_tool.analysis.effects import SUBSCRIPT, effects_in, own_effects
from shaderc_tool.analysis.numbering import Numbering
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.elements import FLOAT16
from shaderc_tool.ir.places import place_of
from shaderc_tool.ir.types import FLOAT, Numeric, base_of, is_vector, words_of
from shaderc_tool.ir.walk import substitute, walk
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.schedule.contraction import SIDES, Contraction, contractions_of
from shaderc_tool.passes.schedule.formulas import conjuncts, is_zero

REST_SCALE = 1024.0  # keeps what a half leaves of a value within the range of halves
_HALF_INTEGERS = 2048  # up to here, each is a half
_MOST_LINES, _MOST_LINE_PAIRS, _MOST_DEPTH = 8, 16, 16
_BOTH = 0b11
_NO_PRODUCT = "its terms are not products of a row's value and a column's"


class Entry(NamedTuple):
    """`guards ? value : 0.0`"""

    guards: tuple[n.Expr, ...]
    value: n.Expr


_NOTHING = Entry((), build.expr(0.0))


class Part(Enum):
    WHOLE = auto()
    HEAD = auto()  # the nearest half
    REST = auto()  # what that leaves, times REST_SCALE


PARTS: dict[Part, tuple[n.Expr, ...]] = {Part.HEAD: (), Part.REST: (build.expr(1 / REST_SCALE),)}


class Line(NamedTuple):
    entries: tuple[Entry, ...]  # for one round
    part: Part


class Summand(NamedTuple):
    """A component of a variable gains the product of two lines, times the scales."""

    variable: n.Symbol
    component: int
    lines: tuple[int, int]  # along x, and along y
    scales: tuple[n.Expr, ...]  # formulas in `gid`, which no round changes


class _Product(NamedTuple):
    guards: tuple[n.Expr, ...]
    factors: tuple[n.Expr, ...]
    is_negative: bool = False


class Factored(NamedTuple):
    contraction: Contraction
    lines: tuple[list[Line], list[Line]]  # a power of two along each side
    summands: list[Summand]
    may_invent_nan: bool  # from 0 times an infinity, where the kernel as written has no such term

    @property
    def depth(self) -> int:
        """The entries that a round adds to a line."""
        return len(self.lines[0][0].entries)


@once
def factored_contractions(kernel: n.Kernel) -> list[Factored]:
    """All have as many lines, so that their matrices cover the same cells."""
    found = [_Factoring(each).result() for each in contractions_of(kernel)]
    counts = [1 << (max(len(f.lines[axis]) for f in found) - 1).bit_length() for axis in SIDES]
    if max(counts) > _MOST_LINES or counts[0] * counts[1] > _MOST_LINE_PAIRS:
        raise DeclinedError("a cell has too many different sums")
    for each in found:
        for lines, count in zip(each.lines, counts, strict=True):
            lines += [Line((_NOTHING,) * each.depth, Part.WHOLE)] * (count - len(lines))
    return found


class _Factoring:
    def __init__(self, contraction: Contraction) -> None:
        self.contraction = contraction
        self.form = Numbering().form
        self.lines: tuple[list[Line], list[Line]] = [], []
        self._numbers: dict[object, int] = {}  # of the lines

    def result(self) -> Factored:
        groups: dict[object, tuple[Summand, list[Sequence[Entry]]]] = {}
        for variable, component, term in self._products():
            scales, pair = self._by_sides(term)
            key = variable, component, *map(self.form, scales)
            groups.setdefault(key, (Summand(variable, component, (0, 0), scales), []))[1].append(
                pair
            )
        depth = max(len(pairs) for _, pairs in groups.values())
        if depth > _MOST_DEPTH:
            raise DeclinedError("a round has too many terms")
        summands = []
        for summand, pairs in groups.values():
            pairs += [(_NOTHING, _NOTHING)] * (depth - len(pairs))
            sides = (self._lines_for([pair[axis] for pair in pairs], axis) for axis in SIDES)
            for (x, x_scales), (y, y_scales) in product(*sides):
                scales = (*summand.scales, *x_scales, *y_scales)
                summands.append(summand._replace(lines=(x, y), scales=scales))
        entries = [entry for line in chain(*self.lines) for entry in line.entries]
        self._require_halves(entries)
        may_invent_nan = any(e.guards for e in entries) or any(s.scales for s in summands)
        return Factored(self.contraction, self.lines, summands, may_invent_nan)

    def _products(self) -> Iterator[tuple[n.Symbol, int, _Product]]:
        """Each with the variable and the component that it adds to."""
        values = self._operand_values()
        for target, op, term, _ in self.contraction.terms:
            variable, value = place_of(target), substitute(term, values)
            assert isinstance(variable, n.Symbol)
            if op not in ("+", "-") or base_of(target.type) != "float":
                raise DeclinedError("it accumulates other things than sums of floats")
            if self._has_subscript(value):
                raise DeclinedError("an operand picks an element by a variable")
            for at, (_, position) in enumerate(build.components(target)):
                for each in self._expanded(_scalar(value, at)):
                    yield variable, evaluate(position), _negated(each) if op == "-" else each

    def _operand_values(self) -> dict[n.Symbol, n.Expr]:
        values, taps = {}, self.contraction.taps
        for operand in self.contraction.operands:
            values[operand.symbol] = operand.value
            if taps and operand.at_later_taps:
                for symbol, tap in zip(operand.symbols, taps.rounds, strict=True):
                    values[symbol] = substitute(operand.value, {taps.counter: build.expr(tap)})
        return values

    def _has_subscript(self, value: n.Expr) -> bool:
        """Entries are also computed past the grid's edge and the loop's end."""
        return SUBSCRIPT in effects_in(self.contraction.kernel).of(value).names

    def _expanded(self, node: n.Expr) -> list[_Product]:
        """As a sum of products. A sum that varies along one side stays one factor."""
        spans_both = self.contraction.axes_of(node) == _BOTH
        match node:
            case n.Select(test, then, otherwise) if is_zero(otherwise):
                guards = tuple(conjuncts(test))
                return [p._replace(guards=guards + p.guards) for p in self._expanded(then)]
            case n.Select(test, then, otherwise) if is_zero(then):
                return self._expanded(build.select(build.negation(test), otherwise, then))
            case n.Unary("-", operand):
                return list(map(_negated, self._expanded(operand)))
            case n.Binary("+", left, right) if spans_both:
                return self._expanded(left) + self._expanded(right)
            case n.Binary("-", left, right) if spans_both:
                return self._expanded(left) + list(map(_negated, self._expanded(right)))
            case n.Binary("*", left, right) if left.type == right.type == FLOAT:
                # Multiplied out, (a - b) * (a - b) would lose the digits that it is written for.
                match self._expanded(left), self._expanded(right):
                    case [a], [b]:
                        is_negative = a.is_negative != b.is_negative
                        return [_Product(a.guards + b.guards, a.factors + b.factors, is_negative)]
                    case (terms, [scale]) | ([scale], terms) if self._is_scale(scale):
                        return [t._replace(factors=t.factors + scale.factors) for t in terms]
                raise DeclinedError(_NO_PRODUCT)
            case n.Binary("/", left, right) if left.type == right.type == FLOAT:
                # A computed value keeps its divisor, which may bring it within the range of halves.
                is_scaled = self._is_steady(right) and not self._is_steady(left)
                if is_scaled and (spans_both or _is_half(left)):
                    return self._expanded(build.binary("*", left, build.binary("/", 1.0, right)))
        return [_Product((), (node,))]

    def _is_steady(self, node: n.Expr) -> bool:
        return own_effects(node).reads.isdisjoint(self.contraction.nest.counters)

    def _is_scale(self, term: _Product) -> bool:
        return not (term.guards or term.is_negative) and all(map(self._is_steady, term.factors))

    def _by_sides(self, term: _Product) -> tuple[tuple[n.Expr, ...], list[Entry]]:
        """The factors that no round changes, and an entry for each side."""
        axes_of = self.contraction.axes_of
        scales = tuple(filter(self._is_steady, term.factors))
        factors = [factor for factor in term.factors if factor not in scales]
        if _BOTH in map(axes_of, (*factors, *term.guards)):
            raise DeclinedError(_NO_PRODUCT)
        pair = []
        for axis in SIDES:
            own = [factor for factor in factors if axes_of(factor) >> 1 == axis]
            guards = {self.form(g): g for g in term.guards if axes_of(g) >> 1 == axis}
            value = build.chain("*", own or [1.0])
            if term.is_negative and axis == 1:
                value = build.unary("-", value)
            pair.append(Entry(tuple(guards.values()), value))
        return scales, pair

    def _lines_for(self, entries: list[Entry], axis: int) -> list[tuple[int, tuple[n.Expr, ...]]]:
        """The number of each line that holds a part of them, with that part's scale."""
        parts: dict[Part, tuple[n.Expr, ...]] = {Part.WHOLE: ()}
        if not all(_is_half(entry.value) for entry in entries):
            parts = PARTS
        forms = tuple((self.form(value), *map(self.form, guards)) for guards, value in entries)
        for part in parts:
            if (axis, forms, part) not in self._numbers:
                self._numbers[axis, forms, part] = len(self.lines[axis])
                self.lines[axis].append(Line(tuple(entries), part))
        return [(self._numbers[axis, forms, part], scales) for part, scales in parts.items()]

    def _require_halves(self, entries: list[Entry]) -> None:
        """Floats are never narrowed, and formulas are only if the user asked for halves."""
        nodes = walk(*(entry.value for entry in entries))
        loads = [node for node in nodes if isinstance(node, n.Access) and not self._is_steady(node)]
        for load in loads:
            if not load.object.element.is_narrow and not _is_index(load, loads):
                raise DeclinedError(f"'{load.object.name}' has 32 bits, and is not narrowed")
        if not any(load.object.element.channel == FLOAT16 for load in loads):
            raise DeclinedError("none of its operands has halves")
        is_asked = any(load.object.is_halved for load in loads)
        if not is_asked and any(line.part is Part.HEAD for line in chain(*self.lines)):
            raise DeclinedError("an operand is computed in 32 bits, and --half is not given")


def _is_index(load: n.Access, loads: list[n.Access]) -> bool:
    return any(load in walk(*other.indices) for other in loads)


def _negated(term: _Product) -> _Product:
    return term._replace(is_negative=not term.is_negative)


def _scalar(node: n.Expr, at: int) -> n.Expr:
    """That component, with the arithmetic done on scalars. A scalar stands for all of them."""
    is_plain = all(isinstance(p.type, Numeric) and not p.type.is_matrix for p in node.children)
    at = at if is_vector(node.type) else 0
    match node:
        case n.Binary("+" | "-" | "*" | "/" as op, left, right) if is_plain:
            return build.binary(op, _scalar(left, at), _scalar(right, at))
        case n.Unary("-", operand):
            return build.unary("-", _scalar(operand, at))
        case n.Select(test, then, otherwise):
            return build.select(test, _scalar(then, at), _scalar(otherwise, at))
        case n.Field(base, name) if is_plain and (positions := build.swizzle_positions(name)):
            return _scalar(base, positions[at])
        case n.Construct(parts) if is_plain and isinstance(node.type, Numeric):
            places = [(part, i) for part in parts for i in range(words_of(part.type))]
            part, place = places[at if len(places) > 1 else 0]
            return build.convert(_scalar(part, place), Numeric(node.type.base))
        case n.Call("dot", [a, b], callees=()):
            pairs = ((_scalar(a, i), _scalar(b, i)) for i in range(words_of(a.type)))
            return build.chain("+", (build.binary("*", *pair) for pair in pairs))
    return build.component(node, at) if is_vector(node.type) else node


def _is_half(node: n.Expr) -> bool:
    """Whether a half holds each value that it can have."""
    match node:
        case n.Literal(value):
            return abs(value) <= _HALF_INTEGERS and value == int(value)
        case n.Call("unpackHalf2x16", callees=()):
            return True
        case _ if base_of(node.type) != "float":
            return base_of(node.type) == "bool" or bool(Bytes(n.Block(())).of(node))
        case n.Access(object_):
            return object_.element.channel == FLOAT16
        case n.Select(_, then, otherwise):
            return _is_half(then) and _is_half(otherwise)
        case n.Field() | n.Construct() | n.Unary("-"):
            return all(map(_is_half, node.children))
        case n.Call("abs" | "min" | "max" | "clamp", callees=()):
            return all(map(_is_half, node.children))
    return False
