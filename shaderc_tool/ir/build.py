"""Makes expression nodes and infers their types, for the front end and the passes alike.

Inference is lenient: what has no type here gets `UNKNOWN`, and glslang judges it.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce

from shaderc_tool.diagnostics.source import Span
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.intrinsics import FUNCTIONS
from shaderc_tool.ir.types import (
    BOOL,
    FLOAT,
    INT,
    UNKNOWN,
    Array,
    Numeric,
    Struct,
    Type,
    common_base,
    converts,
)

COMPARISONS = ("<", ">", "<=", ">=", "==", "!=")
LOGICAL = ("&&", "||", "^^")
LENGTH = "length()"
_SWIZZLE_SETS = ("xyzw", "rgba", "stpq")

Operand = n.Expr | n.Symbol | bool | int | float


def expr(operand: Operand, span: Span | None = None) -> n.Expr:
    if isinstance(operand, n.Expr):
        return operand
    if isinstance(operand, n.Symbol):
        return n.Name(operand, type=operand.type, span=span)
    return n.Literal(operand, type={bool: BOOL, int: INT, float: FLOAT}[type(operand)], span=span)


def local(name: str, type_: Type) -> n.Symbol:
    return n.Symbol(name, n.Kind.LOCAL, type_, is_temporary=True)


def binary(op: str, left: Operand, right: Operand, span: Span | None = None) -> n.Expr:
    left, right = expr(left), expr(right)
    return n.Binary(op, left, right, type=_binary_type(op, left.type, right.type), span=span)


def _binary_type(op: str, left: Type, right: Type) -> Type:
    if op == ",":
        return right
    if op in COMPARISONS or op in LOGICAL:
        return BOOL
    if not (isinstance(left, Numeric) and isinstance(right, Numeric)):
        return UNKNOWN
    if op in ("<<", ">>"):
        return left
    base = common_base(left.base, right.base)
    if left.is_scalar or right.is_scalar:
        return (right if left.is_scalar else left)._replace(base=base)
    if op == "*" and left.is_matrix:
        return Numeric(base, left.rows, right.columns) if left.columns == right.rows else UNKNOWN
    if op == "*" and right.is_matrix:
        return Numeric(base, right.columns) if left.rows == right.rows else UNKNOWN
    same_shape = (left.rows, left.columns) == (right.rows, right.columns)
    return left._replace(base=base) if same_shape else UNKNOWN


def chain(op: str, operands: Iterable[Operand]) -> n.Expr:
    return reduce(lambda left, right: binary(op, left, right), map(expr, operands))


def unary(op: str, operand: Operand, span: Span | None = None) -> n.Expr:
    operand = expr(operand)
    return n.Unary(op, operand, type=operand.type, span=span)


def negation(condition: n.Expr) -> n.Expr:
    if isinstance(condition, n.Unary) and condition.op == "!":
        return condition.operand
    return unary("!", condition, condition.span)


def select(
    condition: Operand, then: Operand, otherwise: Operand, span: Span | None = None
) -> n.Expr:
    then, otherwise = expr(then), expr(otherwise)
    types = (then.type, otherwise.type)
    type_ = next((t for t in types if all(converts(other, t) for other in types)), UNKNOWN)
    return n.Select(expr(condition), then, otherwise, type=type_, span=span)


def swizzle_positions(letters: str) -> list[int] | None:
    for letter_set in _SWIZZLE_SETS:
        if len(letters) <= 4 and set(letters) <= set(letter_set):
            return [letter_set.index(letter) for letter in letters]
    return None


def field(base: Operand, name: str, span: Span | None = None) -> n.Expr:
    base = expr(base)
    type_: Type = UNKNOWN
    if name == LENGTH:
        type_ = INT
    elif isinstance(base.type, Struct) and name in base.type.members:
        type_ = base.type.members[name].type
    elif isinstance(base.type, Numeric) and not base.type.is_matrix:
        positions = swizzle_positions(name)
        if positions and max(positions) < base.type.rows:
            type_ = Numeric(base.type.base, len(positions))
    return n.Field(base, name, type=type_, span=span)


def component(vector: Operand, position: int) -> n.Expr:
    return field(vector, "xyzw"[position])


def components(vector: n.Expr) -> list[tuple[n.Expr, n.Expr]]:
    """For each component, the vector that holds it and its position there, through any swizzles."""
    match vector:
        case n.Field(base, name) if isinstance(base.type, Numeric):
            return [components(base)[position] for position in swizzle_positions(name) or ()]
        case n.Index(base, subscript) if isinstance(base.type, Numeric) and not base.type.is_matrix:
            parts = components(base)
            whole, positions = parts[0][0], [position for _, position in parts]
            if isinstance(base, n.Field) and isinstance(base.base.type, Numeric):
                return [
                    (whole, index(construct(Numeric("int", len(parts)), *positions), subscript))
                ]
            return [(whole, convert(subscript, INT))]
    return [(vector, expr(position)) for position in range(part_count(vector.type) or 1)]


def component_pairs(target: n.Expr, value: n.Expr) -> list[tuple[n.Expr, n.Expr]]:
    """Each component of the target, as a subscript of its vector, with that of the value."""
    parts = [index(vector, position) for vector, position in components(target)]
    if len(parts) == 1:
        return [(parts[0], value)]
    return [(part, component(value, position)) for position, part in enumerate(parts)]


def part_type(type_: Type) -> Type:
    """The type that a subscript gives."""
    if isinstance(type_, Array):
        return type_.element
    if isinstance(type_, Numeric) and not type_.is_scalar:
        return Numeric(type_.base, type_.rows if type_.is_matrix else 1)
    return UNKNOWN


def part_count(type_: Type) -> int | None:
    """How many values a subscript may take, where that is known."""
    if isinstance(type_, Array):
        return type_.length if isinstance(type_.length, int) else None
    if isinstance(type_, Numeric) and not type_.is_scalar:
        return type_.columns if type_.is_matrix else type_.rows
    return None


def index(base: Operand, subscript: Operand, span: Span | None = None) -> n.Expr:
    base = expr(base)
    return n.Index(base, expr(subscript), type=part_type(base.type), span=span)


def access(object_: n.Object, *indices: Operand, span: Span | None = None) -> n.Access:
    return n.Access(object_, tuple(map(expr, indices)), type=object_.element.type, span=span)


def construct(type_: Type, *arguments: Operand, span: Span | None = None) -> n.Expr:
    return n.Construct(tuple(map(expr, arguments)), type=type_, span=span)


def convert(value: n.Expr, type_: Type) -> n.Expr:
    return value if value.type == type_ else construct(type_, value, span=value.span)


def builtin(name: str, *operands: Operand, span: Span | None = None) -> n.Expr:
    arguments = tuple(map(expr, operands))
    if intrinsic := FUNCTIONS.get(name):
        type_, modes = intrinsic.typed_call(tuple([argument.type for argument in arguments]))
    else:  # an extension's
        type_, modes = UNKNOWN, ("in",) * len(arguments)
        if name.startswith("atomic") and arguments:
            modes = ("atomic", *modes[1:])
    return n.Call(name, arguments, modes, type=type_, span=span)


def call(function: n.Symbol, *operands: Operand, span: Span | None = None) -> n.Expr:
    """A call of a generated function, whose arguments are all `in`."""
    arguments, modes = tuple(map(expr, operands)), ("in",) * len(operands)
    return n.Call(function.name, arguments, modes, (function,), type=function.type, span=span)


def assign(target: Operand, value: Operand, op: str = "", span: Span | None = None) -> n.Expr:
    target = expr(target)
    return n.Assign(op, target, expr(value), type=target.type, span=span)


def store(target: Operand, value: Operand) -> n.Evaluate:
    return n.Evaluate(assign(target, value))


def ceil_div(size: n.Expr, divisor: int) -> n.Expr:
    if isinstance(size, n.Literal):
        return expr(-(-int(size.value) // divisor))
    return size if divisor == 1 else binary("/", binary("+", size, divisor - 1), divisor)


def padded(sizes: tuple[n.Expr, ...]) -> tuple[n.Expr, ...]:
    """One to three sizes as three."""
    return (*sizes, expr(1), expr(1))[:3]
