"""Expressions in which each value exists once, however often and however it is asked for.

It knows where a tile may lie in the grid, and drops what that decides:

    clamp(x - 1, 0, W - 1)   →   max(x - 1, 0)          x + 1 >= 0   →   true
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Hashable, Iterable
from dataclasses import replace

from shaderc_tool.analysis.numbering import (
    ZERO,
    Atom,
    Form,
    Numbering,
    Polynomial,
    as_constant,
    base_and_offset,
    combined,
    constant,
)
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.arithmetic import cast
from shaderc_tool.ir.constants import evaluate, to_expr
from shaderc_tool.ir.types import INT, Array, Numeric, Struct, base_of
from shaderc_tool.ir.walk import map_children
from shaderc_tool.passes.optimise.components import BY_COMPONENT

_MOST_STRIDE, _MOST_OFFSET = 8, 2**27


class _RememberingNumbering(Numbering):
    """Values share their operands, so going through each as a tree would take very long."""

    def __init__(self) -> None:
        super().__init__()
        self._forms: dict[n.Expr, Form] = {}

    def form(self, node: n.Expr) -> Form:
        if node not in self._forms:
            self._forms[node] = super().form(node)
        return self._forms[node]


def needed_for(values: Iterable[n.Expr], known: Container[n.Expr] = ()) -> set[n.Expr]:
    """The values, and all that they are computed from, short of those that are known."""
    needed: set[n.Expr] = set()
    pending = list(values)
    while pending:
        if (value := pending.pop()) not in needed and value not in known:
            needed.add(value)
            pending += value.children
    return needed


def parts_of(value: n.Expr) -> tuple[n.Expr, ...] | None:
    """The elements, members or components, if the value is made by listing them."""
    if not isinstance(value, n.Construct):
        return None
    if isinstance(value.type, Array | Struct):
        return value.arguments
    if not isinstance(value.type, Numeric) or (value.type.is_matrix and len(value.arguments) == 1):
        return None
    due = build.part_type(value.type)
    if any(part.type != due for part in value.arguments):
        return None
    count = build.part_count(value.type) or 0
    if len(value.arguments) == 1:
        return value.arguments * count
    return value.arguments if len(value.arguments) == count else None


class ValueGraph:
    def __init__(self) -> None:
        self.order: dict[n.Expr, int] = {}  # of all values; operands come first
        self.constants: set[n.Expr] = set()
        self._numbering = _RememberingNumbering()
        self._by_form: dict[Hashable, n.Expr] = {}
        self._by_operands: dict[Hashable, n.Expr] = {}  # saves working out the form
        self._numbers: dict[int, n.Expr] = {}
        self._extents: set[tuple[Atom, ...]] = set()  # the terms of coordinates and sizes
        self._last: dict[Polynomial, Polynomial] = {}  # each coordinate's greatest value
        self._never_negative: set[Polynomial] = {ZERO}
        self._proved: dict[tuple[n.Expr, n.Expr], bool] = {}

    def _polynomial(self, value: n.Expr) -> Polynomial:
        return self._numbering.form(value)[0]

    def formula(self, node: n.Expr) -> n.Expr:
        """The value of an expression over parameters and constants."""
        return self.value(map_children(node, self.formula))

    def size(self, formula: n.Expr) -> n.Expr:
        """The same for a side of the grid or of an object, which is at least 1."""
        size = self.formula(formula)
        self._never_negative.add(self._polynomial(self.plus(size, -1)))
        self._extents.update(atoms for atoms, _ in self._polynomial(size))
        match size:
            case n.Binary("/", whole, n.Literal(divisor) as parts) if divisor > 0:
                multiple = combined("*", self._polynomial(size), self._polynomial(parts))
                self._never_negative.add(combined("-", self._polynomial(whole), multiple))
        return size

    def add_coordinate(self, coordinate: n.Expr, last: n.Expr | None = None) -> None:
        """Takes note that a variable is far from wrapping, and between 0 and any `last`."""
        if last:
            self._last[self._polynomial(coordinate)] = self._polynomial(last)
        self._extents.update(atoms for atoms, _ in self._polynomial(coordinate))

    def is_size(self, value: n.Expr) -> bool:
        return value.type == INT and self.at_most(self.number(1), value)

    def at_most(self, low: n.Expr, high: n.Expr) -> bool:
        """Whether `low <= high` is sure."""
        if (low, high) not in self._proved:
            self._proved[low, high] = self._proves(low, high)
        return self._proved[low, high]

    def _lies_within(self, index: n.Expr, size: n.Expr) -> bool:
        return self.at_most(self.number(0), index) and self.at_most(self.plus(index, 1), size)

    def _proves(self, low: n.Expr, high: n.Expr) -> bool:
        lower, higher = self._polynomial(low), self._polynomial(high)
        if lower == higher or (
            all(map(self._cannot_wrap, lower | higher))
            and self._is_never_negative(combined("-", higher, lower))
        ):
            return True
        if isinstance(low, n.Call) and low.name in ("min", "max"):
            needed = any if low.name == "min" else all
            if needed(self.at_most(operand, high) for operand in low.arguments):
                return True
        if isinstance(high, n.Call) and high.name in ("min", "max"):
            needed = any if high.name == "max" else all
            return needed(self.at_most(low, operand) for operand in high.arguments)
        return False

    def _cannot_wrap(self, term: tuple[tuple[Atom, ...], int]) -> bool:
        """Whether it is a small multiple of a coordinate or a size. Data and hashes may wrap."""
        atoms, factor = term
        if not atoms:
            return abs(factor) <= _MOST_OFFSET
        return abs(factor) <= _MOST_STRIDE and atoms in self._extents

    def _is_never_negative(self, polynomial: Polynomial) -> bool:
        least = ZERO
        for atoms, factor in polynomial:
            term = frozenset([(atoms, factor)])
            if (last := self._last.get(frozenset([(atoms, 1)]))) is not None:
                term = combined("*", constant(factor), last) if factor < 0 else ZERO
            least = combined("+", least, term)
        margins = (as_constant(combined("-", least, known)) for known in self._never_negative)
        return any(margin is not None and margin >= 0 for margin in margins)

    def number(self, value: int) -> n.Expr:
        if value not in self._numbers:
            self._numbers[value] = self._unique(build.expr(value))
        return self._numbers[value]

    def plus(self, value: n.Expr, offset: int) -> n.Expr:
        return self.value(build.binary("+", value, self.number(offset)))

    def clamped(self, value: n.Expr, low: n.Expr, high: n.Expr) -> n.Expr:
        raised = self.value(build.builtin("max", value, low))
        return self.value(build.builtin("min", raised, high))

    def as_int(self, value: n.Expr) -> n.Expr:
        return self.value(build.convert(value, INT))

    def rest_and_multiple(self, value: n.Expr, size: n.Expr) -> tuple[n.Expr, n.Expr] | None:
        """Some `a` and `b` for which it is `a + size * b`, with all terms in `b` that can be."""
        if len(divisor := self._polynomial(size)) != 1:
            return None
        ((size_atoms, size_factor),) = divisor
        rest = multiple = self.number(0)
        for atoms, factor in sorted(self._polynomial(value)):
            others, times = Counter(atoms), 0
            if others >= Counter(size_atoms):
                others -= Counter(size_atoms)
                times = (
                    round(factor / size_factor) if not others or factor % size_factor == 0 else 0
                )
            if any(self._numbering.origins[atom][0].type != INT for atom in atoms):
                return None
            multiple = self._with_term(multiple, times, others.elements())
            rest = self._with_term(rest, factor - times * size_factor, atoms)
        return rest, multiple

    def _with_term(self, total: n.Expr, factor: int, atoms: Iterable[Atom]) -> n.Expr:
        term = self.number(int(cast(factor, "int")))
        for atom in atoms:
            operand = self.value(self._numbering.origins[atom][0])
            term = self.value(build.binary("*", term, operand))
        return self.value(build.binary("+", total, term))

    def bounds(self, value: n.Expr, pick: str) -> list[n.Expr]:
        """The values of which it is the `min` or the `max`, as `pick` says; or else itself."""
        match value:
            case n.Call(name, operands) if name == pick:
                return list(operands)
            case n.Binary("+", n.Call(name, operands), n.Literal(offset)) if name == pick:
                return [self.plus(operand, int(offset)) for operand in operands]
        return [value]

    def part(self, whole: n.Expr, position: int) -> n.Expr:
        """An element, a column, a member or a component."""
        if parts := parts_of(whole):
            return parts[position]
        if isinstance(whole.type, Struct):
            return self._unique(build.field(whole, list(whole.type.members)[position]))
        if isinstance(whole.type, Numeric) and not whole.type.is_matrix:
            if whole.type.is_scalar:
                return whole
            return self._computed(build.component(whole, position))
        return self._computed(build.index(whole, self.number(position)))

    def value(self, node: n.Expr) -> n.Expr:
        """The graph's value for a node whose operands are in the graph."""
        if not (operands := node.children):
            return self._computed(node)
        details = [getattr(node, name, None) for name in ("op", "name", "object")]
        key: tuple[object, ...] = type(node), node.type, node.precision, *details, *operands
        if key not in self._by_operands:
            self._by_operands[key] = self._simplified(node)
        return self._by_operands[key]

    def _simplified(self, node: n.Expr) -> n.Expr:
        match node:
            case n.Select(condition, then, otherwise):
                if isinstance(condition, n.Literal):
                    return then if condition.value else otherwise
                if then is otherwise:
                    return then
            case n.Binary("&&" | "||" as op, left, right):
                for known, other in (left, right), (right, left):
                    if isinstance(known, n.Literal):
                        return known if known.value == (op == "||") else other
            case n.Binary("<" | "<=" | ">" | ">=" | "==" | "!=", left) if left.type == INT:
                if (verdict := self._compared(node)) is not None:
                    return self._unique(build.expr(verdict))
            case n.Field(base, name) if name != build.LENGTH and parts_of(base):
                return self._field(node)
            case n.Index(base, n.Literal(position)) if 0 <= position < len(parts_of(base) or ()):
                return self.part(base, int(position))
            case n.Construct([only]) if only.type == node.type:
                return only
            case n.Binary("%", value, size) if node.type == size.type == INT and self.is_size(size):
                # Away from the edges, `(x + W) % W` wraps exactly once, and `x % W` never.
                for rest in value, self.value(build.binary("-", value, size)):
                    if self._lies_within(rest, size):
                        return rest
            case n.Call("clamp", [value, low, high]) if node.type == INT:
                return self.clamped(value, low, high)
            case n.Call("min" | "max" as name, [first, second]) if node.type == INT:
                for low, high in (first, second), (second, first):
                    if self.at_most(low, high):
                        return low if name == "min" else high
                node = node.with_children(tuple(sorted((first, second), key=self._rank)))
        if components := self._components(node):
            return self._unique(build.construct(node.type, *components))
        return self._computed(node)

    def _rank(self, operand: n.Expr) -> tuple[bool, int]:
        """Puts the operands of `min(a, b)` and `min(b, a)` in one order."""
        return operand in self.constants, -self.order[operand]

    def _compared(self, node: n.Binary) -> bool | None:
        left, right = node.left, node.right
        possible = {"<", "=", ">"}
        for low, high, order in (left, right, ">"), (right, left, "<"):
            if self.at_most(low, high):
                possible.discard(order)
                if self.at_most(self.plus(low, 1), high):
                    possible.discard("=")
        passing = {"<", ">"} if node.op == "!=" else set(node.op)
        if possible <= passing:
            return True
        return None if possible & passing else False

    def _field(self, node: n.Field) -> n.Expr:
        if isinstance(node.base.type, Struct):
            return self.part(node.base, list(node.base.type.members).index(node.name))
        parts = [self.part(node.base, at) for at in build.swizzle_positions(node.name) or ()]
        return parts[0] if len(parts) == 1 else self._unique(build.construct(node.type, *parts))

    def _components(self, node: n.Expr) -> list[n.Expr] | None:
        """An `ivec` is computed a component at a time, since each axis has its own edges."""
        if base_of(node.type) != "int" or not isinstance(node.type, Numeric) or node.type.is_scalar:
            return None
        operands, positions = node.children, range(node.type.rows)
        if any(base_of(operand.type) != "int" for operand in operands):
            return None
        if isinstance(node, n.Construct):
            listed = [
                self.part(operand, at)
                for operand in operands
                for at in range(build.part_count(operand.type) or 1)
            ]
            return [listed[position % len(listed)] for position in positions]
        if isinstance(node, n.Binary | n.Unary) or getattr(node, "name", "") in BY_COMPONENT:
            columns = (tuple(self.part(operand, at) for operand in operands) for at in positions)
            return [self.value(replace(node.with_children(each), type=INT)) for each in columns]
        return None

    def _computed(self, node: n.Expr) -> n.Expr:
        """Floats are left to the driver, whose rounding may differ from Python's."""
        if node.type == INT:
            terms, offset = base_and_offset(self._polynomial(node))
            offset = int(cast(offset, "int"))
            if not terms:
                return self.number(offset)
            base = self._by_form.get(((terms,), INT, node.precision))
            if base and 0 < abs(offset) < _MOST_OFFSET:
                node = build.binary("+" if offset > 0 else "-", base, self.number(abs(offset)))
        is_exact = isinstance(node.type, Numeric) and all(
            base_of(each.type) != "float" for each in (node, *node.children)
        )
        if is_exact and self._is_constant(node) and (result := evaluate(node)) is not None:
            node = to_expr(result, node.type)
            if node.children:
                node = node.with_children(tuple(map(self._unique, node.children)))
        return self._unique(node)

    def _is_constant(self, node: n.Expr) -> bool:
        if isinstance(node, n.Name):
            return node.symbol.constant is not None
        return not isinstance(node, n.Load) and self.constants.issuperset(node.children)

    def _unique(self, node: n.Expr) -> n.Expr:
        precision = None if isinstance(node, n.Literal) else node.precision
        found = self._by_form.setdefault((self._numbering.form(node), node.type, precision), node)
        if found not in self.order:
            self.order[found] = len(self.order)
            if self._is_constant(found):
                self.constants.add(found)
        return found
