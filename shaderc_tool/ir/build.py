"""Makes nodes, and infers an expression's type and precision, for the front end and passes alike.

What has no type here gets `UNKNOWN`: the front end refuses it, unless it involves an extension.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import reduce

from shaderc_tool.diagnostics.source import Span
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.arithmetic import cast
from shaderc_tool.ir.intrinsics import FUNCTIONS
from shaderc_tool.ir.types import (
    BOOL,
    FLOAT,
    INT,
    REDUCED,
    UNKNOWN,
    Array,
    Numeric,
    Struct,
    Type,
    base_of,
    common_base,
    converts,
    precision_of,
)

COMPARISONS = ("<", ">", "<=", ">=", "==", "!=")
LOGICAL = ("&&", "||", "^^")
LENGTH = "length()"
_SWIZZLE_SETS = ("xyzw", "rgba", "stpq")

_LITERAL_TYPES = {bool: BOOL, int: INT, float: FLOAT}
_PRECISION_RANKS = {None: 0, "lowp": 1, "mediump": 2, "highp": 3}
# These give 32 bits, whatever their arguments.
_HIGHP_RESULTS: tuple[str, ...]
_HIGHP_RESULTS = ("pack", "unpack", "floatBits", "intBits", "uintBits", "ldexp", "frexp", "atomic")
_HIGHP_RESULTS += ("bitCount", "findLSB", "findMSB", "bitfieldReverse", "uaddCarry", "usubBorrow")

Operand = n.Expr | n.Symbol | bool | int | float


def expr(operand: Operand, span: Span | None = None) -> n.Expr:
    if isinstance(operand, n.Expr):
        return operand
    if isinstance(operand, n.Symbol):
        return n.Name(operand, type=operand.type, precision=operand.precision, span=span)
    return n.Literal(operand, type=_LITERAL_TYPES[type(operand)], span=span)


def local(name: str, type_: Type, precision: str | None = None) -> n.Symbol:
    """A new variable, which is `highp` unless it is given less."""
    is_less = precision in REDUCED and base_of(type_) in ("float", "int", "uint")
    return n.Symbol(name, n.Kind.LOCAL, type_, (precision,) if precision and is_less else ())


def temporary(name: str, value: n.Expr) -> n.Declare:
    """A new variable that holds the value in full."""
    return n.Declare(local(name, value.type, value.precision), value)


def saved(name: str, value: n.Expr, before: list[n.Statement]) -> n.Expr:
    """A variable that holds the value, and is declared at the end of `before`."""
    before.append(declaration := temporary(name, value))
    return expr(declaration.symbol)


def highest_precision(precisions: Iterable[str | None]) -> str | None:
    return max(precisions, key=_PRECISION_RANKS.__getitem__, default=None)


def may_round(value: n.Expr, variable: n.Symbol) -> bool:
    """Whether the variable may hold fewer bits than the value has."""
    if variable.precision is None:
        return False
    return _PRECISION_RANKS[variable.precision] < _PRECISION_RANKS[value.precision or "highp"]


def _precision(type_: Type, *operands: n.Expr) -> str | None:
    """GLSL's rule: an operation is as precise as its most precise operand."""
    best = None
    for operand in operands:
        if _PRECISION_RANKS[operand.precision] > _PRECISION_RANKS[best]:
            best = operand.precision
    return best if best and base_of(type_) in ("float", "int", "uint") else None


def binary(op: str, left: Operand, right: Operand, span: Span | None = None) -> n.Expr:
    left, right = expr(left), expr(right)
    type_ = _binary_type(op, left.type, right.type)
    precision = left.precision if op in ("<<", ">>") else _precision(type_, left, right)
    return n.Binary(op, left, right, type=type_, precision=precision, span=span)


def _binary_type(op: str, left: Type, right: Type) -> Type:
    if op in COMPARISONS or op in LOGICAL:
        return BOOL
    if not (isinstance(left, Numeric) and isinstance(right, Numeric)):
        return UNKNOWN
    if op in ("<<", ">>"):
        return left
    if left == right and left.columns == 1:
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
    return n.Unary(op, operand, type=operand.type, precision=operand.precision, span=span)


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
    precision = _precision(type_, then, otherwise)
    return n.Select(expr(condition), then, otherwise, type=type_, precision=precision, span=span)


def swizzle_positions(letters: str) -> list[int] | None:
    for letter_set in _SWIZZLE_SETS:
        if len(letters) <= 4 and set(letters) <= set(letter_set):
            return [letter_set.index(letter) for letter in letters]
    return None


def field(base: Operand, name: str, span: Span | None = None) -> n.Expr:
    base = expr(base)
    type_: Type = UNKNOWN
    precision = base.precision
    if name == LENGTH:
        type_, precision = INT, None
    elif isinstance(base.type, Struct) and name in base.type.members:
        type_, precision = base.type.members[name].type, precision_of(*base.type.members[name])
    elif isinstance(base.type, Numeric) and not base.type.is_matrix:
        positions = swizzle_positions(name)
        if positions and max(positions) < base.type.rows:
            type_ = Numeric(base.type.base, len(positions))
    return n.Field(base, name, type=type_, precision=precision, span=span)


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
            if [getattr(each, "value", None) for each in positions] == list(range(len(parts))):
                return [(whole, convert(subscript, INT))]
            if isinstance(subscript, n.Literal) and 0 <= subscript.value < len(parts):
                return [parts[int(subscript.value)]]
            table = construct(Numeric("int", len(parts)), *positions)
            return [(whole, index(table, subscript))]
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
    type_ = part_type(base.type)
    return n.Index(base, expr(subscript), type=type_, precision=base.precision, span=span)


def access(object_: n.Object, *indices: Operand, span: Span | None = None) -> n.Access:
    type_, given = object_.element.cell_type, tuple(map(expr, indices))
    return n.Access(object_, given, type=type_, precision=object_.precision, span=span)


def construct(type_: Type, *arguments: Operand, span: Span | None = None) -> n.Expr:
    parts = tuple(map(expr, arguments))
    return n.Construct(parts, type=type_, precision=_precision(type_, *parts), span=span)


def convert(value: n.Expr, type_: Type) -> n.Expr:
    return value if value.type == type_ else construct(type_, value, span=value.span)


def in_full(value: n.Expr) -> n.Expr:
    """As `highp`, for generated arithmetic whose result may not fit the value's 16 bits."""
    if value.precision not in REDUCED:
        return value
    return n.Construct((value,), type=value.type, precision="highp", span=value.span)


def gives_highp(intrinsic: str) -> bool:
    return intrinsic.startswith(_HIGHP_RESULTS)


def builtin(name: str, *operands: Operand, span: Span | None = None) -> n.Call:
    arguments = tuple(map(expr, operands))
    if intrinsic := FUNCTIONS.get(name):
        type_, modes = intrinsic.typed_call(tuple([argument.type for argument in arguments]))
    else:  # an extension's
        type_, modes = UNKNOWN, ("in",) * len(arguments)
        if name.startswith("atomic") and arguments:
            modes = ("atomic", *modes[1:])
    precision = "highp" if gives_highp(name) else _precision(type_, *arguments)
    return n.Call(name, arguments, modes, type=type_, precision=precision, span=span)


def call(function: n.Symbol, *operands: Operand, span: Span | None = None) -> n.Call:
    """A call of a generated function, whose arguments are all `in`."""
    arguments, modes = tuple(map(expr, operands)), ("in",) * len(operands)
    type_, precision = function.type, function.precision
    return n.Call(
        function.name, arguments, modes, (function,), type=type_, precision=precision, span=span
    )


def store(target: Operand, value: Operand, op: str = "", span: Span | None = None) -> n.Assign:
    return n.Assign(expr(target), expr(value), op, span=span)


def new_value(assignment: n.Assign) -> n.Expr:
    """What the target holds afterwards: `x + v` for `x += v`."""
    target, value, op = assignment.target, assignment.value, assignment.op
    if op in ("min", "max"):
        return builtin(op, target, value, span=assignment.span)
    return binary(op, target, value, assignment.span) if op else value


def as_loop(loop: n.For | n.Loop) -> n.Loop:
    """In the general form, for code that has no use for the count."""
    if isinstance(loop, n.Loop):
        return loop
    if as_loop not in loop.facts:
        start, step = n.Declare(loop.counter, loop.start), store(loop.counter, loop.step, "+")
        test = binary("<", loop.counter, loop.end, loop.span)
        loop.facts[as_loop] = n.Loop((start,), test, loop.body, (step,), span=loop.span)
    general: n.Loop = loop.facts[as_loop]
    return general


def plus(base: n.Expr, offset: int) -> n.Expr:
    """The sum, with no `+ 0` and no `+ -1`."""
    if isinstance(base, n.Literal):
        return expr(int(cast(base.value + offset, "int")))
    return binary("+" if offset > 0 else "-", base, abs(offset)) if offset else base


def scalar_indices(cell: n.Access, axes: int) -> list[n.Expr]:
    """One for each of the object's axes, or else one linear index."""
    indices = list(cell.indices)
    if len(indices) == 1 and indices[0].type != INT and axes > 1:
        vector = convert(indices[0], Numeric("int", axes))
        return [component(vector, axis) for axis in range(axes)]
    return indices


def linear_index(cell: n.Access, size: Sequence[Operand]) -> n.Expr:
    """The cell's position in an object of this size."""
    return position_in(scalar_indices(cell, len(size)), size)


def chosen_component(vector: n.Expr, at: n.Expr) -> n.Expr:
    """By choices, since a variable subscript is slow on some drivers, and illegal on others."""
    result = component(vector, last := (part_count(vector.type) or 1) - 1)
    for position in reversed(range(last)):
        result = select(binary("==", at, position), component(vector, position), result)
    return result


def position_in(indices: Sequence[n.Expr], size: Sequence[Operand]) -> n.Expr:
    """That of these coordinates in a box of this size, x fastest."""
    position = indices[-1]
    for inner, side in reversed(list(zip(indices[:-1], size, strict=False))):
        position = binary("+", inner, binary("*", side, in_full(position)))
    return position


def ceil_div(size: n.Expr, divisor: int) -> n.Expr:
    if isinstance(size, n.Literal):
        return expr(-(-int(size.value) // divisor))
    return size if divisor == 1 else binary("/", binary("+", size, divisor - 1), divisor)


def padded(sizes: tuple[n.Expr, ...]) -> tuple[n.Expr, ...]:
    """One to three sizes as three."""
    return (*sizes, expr(1), expr(1))[:3]
