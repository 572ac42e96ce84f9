"""Evaluates expressions at compile time."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.arithmetic import BINARY, COMPONENTWISE, UNARY, Scalar, cast
from shaderc_tool.ir.intrinsics import GROUP_SIZE
from shaderc_tool.ir.types import UNKNOWN, Array, Numeric, Struct, Type, common_base

# A scalar; a tuple of scalars for a vector or a matrix (by columns); else a tuple of values.
Value = Any
Values = Mapping[n.Symbol, Value]


class _UnknownError(Exception):
    """The value is only known at run time."""


def evaluate(expression: n.Expr, values: Values | None = None, *, wrap: bool = True) -> Value:
    """The value, or None if it is unknown or undefined.

    With `wrap=False` integers do not overflow, so that a size that is too large is seen to be.
    """
    if isinstance(expression, n.Literal) and expression.type is not UNKNOWN:
        return expression.value
    try:
        return _Evaluator(values or {}, wrap).value(expression)
    # The front end also asks about expressions that it then refuses.
    except (_UnknownError, ArithmeticError, ValueError, TypeError, LookupError, struct.error):
        return None


def length_of(type_: Type, workgroup: n.Triple | None) -> int | None:
    """As `build.part_count`, also of an array whose length depends on gl_WorkGroupSize."""
    if isinstance(type_, Array) and isinstance(type_.length, n.Expr):
        length: int | None = evaluate(type_.length, {GROUP_SIZE: workgroup})
        return length
    return build.part_count(type_)


def flatten(value: Value) -> list[Scalar]:
    return [x for part in value for x in flatten(part)] if isinstance(value, tuple) else [value]


def to_expr(value: Value, type_: Type) -> n.Expr:
    if isinstance(type_, Array):
        return build.construct(type_, *(to_expr(item, type_.element) for item in value))
    if isinstance(type_, Struct):
        pairs = zip(value, type_.members.values(), strict=True)
        return build.construct(type_, *(to_expr(item, member.type) for item, member in pairs))
    if isinstance(type_, Numeric) and not type_.is_scalar:
        uniform = not type_.is_matrix and len(set(map(repr, value))) == 1
        items = value[:1] if uniform else value
        return build.construct(type_, *(to_expr(item, Numeric(type_.base)) for item in items))
    return n.Literal(value, type=type_)


def zero(type_: Type) -> n.Expr:
    """Of a number, a vector, a matrix, or a struct or an array of them."""
    if isinstance(type_, Array):
        return build.construct(type_, *[zero(type_.element)] * (build.part_count(type_) or 0))
    if isinstance(type_, Struct):
        return build.construct(type_, *(zero(member.type) for member in type_.members.values()))
    assert isinstance(type_, Numeric)
    literal = to_expr(cast(0, type_.base), Numeric(type_.base))
    return build.convert(literal, type_)


def filled(type_: Type, number: float) -> n.Expr:
    """A cell of an object that is cleared to this number, which for a record is 0."""
    if not isinstance(type_, Numeric):
        return zero(type_)
    return build.convert(to_expr(cast(number, type_.base), Numeric(type_.base)), type_)


def _dot(left: Sequence[Scalar], right: Sequence[Scalar]) -> Scalar:
    return sum(a * b for a, b in zip(left, right, strict=True))


def _cofactor(cells: Sequence[Scalar], column: int, row: int) -> float:
    """Of a square matrix, given by columns."""
    side = math.isqrt(len(cells))
    minor = [x for at, x in enumerate(cells) if at // side != column and at % side != row]
    return -_determinant(minor) if (column + row) % 2 else _determinant(minor)


def _determinant(cells: Sequence[Scalar]) -> float:
    rows = range(math.isqrt(len(cells)))
    return sum(cells[row] * _cofactor(cells, 0, row) for row in rows) if cells else 1.0


def _inverse(cells: Sequence[Scalar]) -> list[float]:
    side, determinant = range(math.isqrt(len(cells))), _determinant(cells)
    return [_cofactor(cells, row, column) / determinant for column in side for row in side]


_GEOMETRIC: dict[str, Callable[..., Sequence[Scalar]]] = {
    "dot": lambda a, b: [_dot(a, b)],
    "length": lambda a: [math.hypot(*a)],
    "distance": lambda a, b: [math.dist(a, b)],
    "normalize": lambda a: [x / math.hypot(*a) for x in a],
    "cross": lambda a, b: [a[i - 2] * b[i - 1] - a[i - 1] * b[i - 2] for i in range(3)],
    "outerProduct": lambda column, row: [x * y for y in row for x in column],
    "determinant": lambda m: [_determinant(m)],
    "inverse": _inverse,
    "any": lambda a: [any(a)],
    "all": lambda a: [all(a)],
}


class _Evaluator:
    def __init__(self, values: Values, wrap: bool) -> None:
        self.values = values
        self.wrap = wrap

    def value(self, node: n.Expr) -> Value:
        if node.type is UNKNOWN:  # such as what stands in for a faulty expression
            raise _UnknownError
        match node:
            case n.Literal(value):
                return value
            case n.Name(symbol):
                if (known := self.values.get(symbol)) is not None:
                    return known
                if symbol.constant is None:
                    raise _UnknownError
                return self._constant(symbol, symbol.constant)
            case n.Unary(op, operand):
                return self._each(UNARY[op], [self.value(operand)], node.type)
            case n.Binary():
                return self._binary(node)
            case n.Select(condition, then, otherwise):
                return self._as(self.value(then if self.value(condition) else otherwise), node.type)
            case n.Construct():
                return self._construct(node)
            case n.Field(base, name):
                return self._field(base, name)
            case n.Index(base, index):
                return self._part(base, self.value(index))
            case n.Call(callees=()):
                return self._call(node)
        raise _UnknownError

    def _constant(self, symbol: n.Symbol, initialiser: n.Expr) -> Value:
        """Remembered, as a large table is asked for again with each of its elements."""
        # Of all that may be given a value, a constant can depend only on the group's size.
        key = evaluate, self.wrap, self.values.get(GROUP_SIZE)
        if key not in symbol.facts:
            symbol.facts[key] = self.value(initialiser)
        return symbol.facts[key]

    def _pack(self, components: Sequence[Scalar], type_: Type) -> Value:
        if not isinstance(type_, Numeric) or len(components) != type_.components:
            raise _UnknownError
        exact = type_.is_integer and not self.wrap
        items = tuple(int(x) if exact else cast(x, type_.base) for x in components)
        return items[0] if type_.is_scalar else items

    def _as(self, value: Value, type_: Type) -> Value:
        return self._pack(flatten(value), type_) if isinstance(type_, Numeric) else value

    def _each(self, function: Callable[..., Scalar], operands: list[Value], type_: Type) -> Value:
        if tuple not in map(type, operands):
            return self._pack([function(*operands)], type_)
        count = max(len(flatten(operand)) for operand in operands)
        columns = [x if isinstance(x, tuple) else (x,) * count for x in operands]
        return self._pack([function(*row) for row in zip(*columns, strict=True)], type_)

    def _binary(self, node: n.Binary) -> Value:
        op, left_type, right_type = node.op, node.left.type, node.right.type
        left = self.value(node.left)
        if op in ("&&", "||"):
            return left if left == (op == "||") else self.value(node.right)
        right = self.value(node.right)
        if isinstance(left_type, Numeric) and isinstance(right_type, Numeric):
            if left_type.base != right_type.base and op not in ("<<", ">>"):
                base = common_base(left_type.base, right_type.base)
                left = self._as(left, left_type._replace(base=base))
                right = self._as(right, right_type._replace(base=base))
            has_matrix = left_type.is_matrix or right_type.is_matrix
            if op == "*" and has_matrix and not (left_type.is_scalar or right_type.is_scalar):
                height, depth = left_type.rows if left_type.is_matrix else 1, right_type.rows
                columns = [right[start : start + depth] for start in range(0, len(right), depth)]
                cells = [_dot(left[r::height], column) for column in columns for r in range(height)]
                return self._pack(cells, node.type)
        if op in ("==", "!="):
            equal = all(a == b for a, b in zip(flatten(left), flatten(right), strict=True))
            return equal == (op == "==")
        return self._each(BINARY[op], [left, right], node.type)

    def _construct(self, node: n.Construct) -> Value:
        type_, arguments = node.type, [self.value(argument) for argument in node.arguments]
        if isinstance(type_, Array) and type_.length == len(arguments):
            return tuple(self._as(argument, type_.element) for argument in arguments)
        if isinstance(type_, Struct):
            pairs = zip(arguments, type_.members.values(), strict=True)
            return tuple(self._as(argument, member.type) for argument, member in pairs)
        if not isinstance(type_, Numeric):
            raise _UnknownError
        given, source = flatten(tuple(arguments)), node.arguments[0].type
        cells = [(c, r) for c in range(type_.columns) for r in range(type_.rows)]
        if len(given) == 1:
            given = [given[0] if c == r or not type_.is_matrix else 0 for c, r in cells]
        elif type_.is_matrix and isinstance(source, Numeric) and source.is_matrix:
            given = [
                given[c * source.rows + r] if c < source.columns and r < source.rows else c == r
                for c, r in cells
            ]
        elif len(given) - len(flatten(arguments[-1])) >= type_.components:
            raise _UnknownError
        return self._pack(given[: type_.components], type_)

    def _field(self, base: n.Expr, name: str) -> Value:
        if name == build.LENGTH:
            if (count := build.part_count(base.type)) is None:
                raise _UnknownError
            return count
        if isinstance(base.type, Struct):
            return self.value(base)[list(base.type.members).index(name)]
        components = flatten(self.value(base))
        picked = tuple(components[position] for position in build.swizzle_positions(name) or ())
        return picked if len(picked) > 1 else picked[0]

    def _part(self, base: n.Expr, index: int) -> Value:
        if not 0 <= index < (build.part_count(base.type) or 0):
            raise _UnknownError
        if isinstance(base.type, Numeric) and base.type.is_matrix:
            return self.value(base)[index * base.type.rows : (index + 1) * base.type.rows]
        return self.value(base)[index]

    def _call(self, node: n.Call) -> Value:
        arguments = [self.value(argument) for argument in node.arguments]
        if node.name == "transpose" and isinstance(node.type, Numeric):
            stride = node.type.columns
            return tuple(x for start in range(stride) for x in arguments[0][start::stride])
        if node.name in _GEOMETRIC:
            return self._pack(_GEOMETRIC[node.name](*map(flatten, arguments)), node.type)
        return self._each(COMPONENTWISE[node.name], arguments, node.type)
