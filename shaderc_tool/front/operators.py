"""Checks the operands of operators, and gives them one base type (GLSL 4.60, 5.8 and 5.9)."""

from __future__ import annotations

from shaderc_tool.front import conversions
from shaderc_tool.front.accesses import in_place_of_c_subscripts
from shaderc_tool.front.effectful import Assignment, assignment
from shaderc_tool.front.parse import Word
from shaderc_tool.front.scope import Scope
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.arithmetic import cast
from shaderc_tool.ir.constants import to_expr
from shaderc_tool.ir.places import root_of
from shaderc_tool.ir.types import (
    BOOL,
    UNKNOWN,
    VOID,
    Numeric,
    Type,
    base_of,
    common_base,
    is_foreign,
)

_SHIFTS = ("<<", ">>")
_FOR_INTEGERS = ("%", "&", "|", "^", "~", *_SHIFTS)
_FOR_VECTORS = {
    "<": "lessThan",
    ">": "greaterThan",
    "<=": "lessThanEqual",
    ">=": "greaterThanEqual",
}
_FOR_BOOLS = {"&": "&&", "|": "||", "^": "^^", "~": "!"}


def checked(scope: Scope, node: n.Expr) -> n.Expr:
    match node:
        case n.Binary():
            return _binary(scope, node)
        case Assignment(op=op):
            return _compound(scope, node) if op else _assignment(scope, node)
        case n.Unary(op, operand):
            return _unary(scope, node, op, operand)
        case n.Select():
            return _select(scope, node)
    return node


def increment(scope: Scope, target: n.Expr, op: Word, *, gives_old_value: bool) -> n.Expr:
    """`++` or `--`. An extension's type gets an int 1, which is printed as `++` again."""
    base = base_of(target.type) or "int"
    one = to_expr(cast(1, base), Numeric(base))
    update = assignment(target, one, op[0], op.span, gives_old_value=gives_old_value)
    return _unary(scope, update, str(op), target)


def _unary(scope: Scope, node: n.Expr, op: str, operand: n.Expr) -> n.Expr:
    # glslang lets a plus stand before a bool.
    if is_foreign(operand.type) or (op == "+" and isinstance(operand.type, Numeric)):
        return node
    if fix := _objection(op, operand.type):
        return scope.error(f"'{op}' does not take ({operand.type})", node.span, fix)
    return node


def _binary(scope: Scope, node: n.Binary) -> n.Expr:
    op, left, right = node.op, node.left, node.right
    if is_foreign(left.type) or is_foreign(right.type):
        return node
    if fix := _objection_to_pair(node):
        return scope.error(f"'{op}' does not take ({left.type}, {right.type})", node.span, fix)
    if left.type == right.type or op in _SHIFTS:
        return node
    return build.binary(op, *_with_one_base(scope, left, right), node.span)


def _assignment(scope: Scope, node: Assignment) -> n.Expr:
    target, value = node.target, node.value
    if target.type == value.type:
        return node
    if conversions.fits(value.type, target.type):
        return assignment(target, conversions.converted(scope, value, target.type), "", node.span)
    message = f"cannot assign a value of the type {value.type} where {target.type} is due"
    if isinstance(cell := root_of(target), n.Access):
        message = (
            f"cannot store a {value.type} in '{cell.object.name}', where a {target.type} is due"
        )
    fix = in_place_of_c_subscripts(target) or conversions.how_to_convert(value, target.type)
    return scope.error(message, node.span, fix)


def _compound(scope: Scope, node: Assignment) -> n.Expr:
    """`a += b` is valid if `a + b` is, and has the type of `a`."""
    op, target, value = node.op, node.target, node.value
    if is_foreign(target.type) or is_foreign(value.type):
        return node
    operation = build.binary(op, target, value)
    assert isinstance(operation, n.Binary)
    fix = _objection_to_pair(operation)
    if not fix and operation.type != target.type:
        assert isinstance(target.type, Numeric)
        widened = target.type._replace(base=base_of(operation.type) or "")
        left = "a" if widened == target.type else f"{widened}(a)"  # GLSL ES converts nothing itself
        fix = f"the result has the type {operation.type}; write `a = {target.type}({left} {op} b)`"
    if fix:
        return scope.error(f"'{op}=' does not take ({target.type}, {value.type})", node.span, fix)
    if target.type == value.type or op in _SHIFTS:
        return node
    return assignment(*_with_one_base(scope, target, value), op, node.span)


def _select(scope: Scope, node: n.Select) -> n.Expr:
    condition, then, otherwise = (
        conversions.condition(scope, node.condition),
        node.then,
        node.otherwise,
    )
    if not _are_alike(then.type, otherwise.type):
        message = f"the two values of ?: have the types {then.type} and {otherwise.type}"
        return scope.error(message, node.span, "give them one type")
    return build.select(condition, *_with_one_base(scope, then, otherwise), node.span)


def _with_one_base(scope: Scope, left: n.Expr, right: n.Expr) -> tuple[n.Expr, n.Expr]:
    if not (isinstance(left.type, Numeric) and isinstance(right.type, Numeric)):
        return left, right
    base = common_base(left.type.base, right.type.base)
    return conversions.with_base(scope, left, base), conversions.with_base(scope, right, base)


def _are_alike(first: Type, second: Type) -> bool:
    return conversions.fits(first, second) or conversions.fits(second, first)


def _objection_to_pair(node: n.Binary) -> str | None:
    """What to do about operands that the operator does not take; None if it takes them."""
    op, left, right = node.op, node.left.type, node.right.type
    if VOID in (left, right):
        return "a void function gives no value"
    if op in ("==", "!="):
        return None if _are_alike(left, right) else "compare two values of one type"
    if fix := _objection(op, left) or _objection(op, right):
        return fix
    if op in _SHIFTS and build.part_count(right) not in (None, build.part_count(left)):
        return "shift by a scalar, or by a vector of the same size"
    return "their sizes must match" if node.type == UNKNOWN else None


def _objection(op: str, operand: Type) -> str | None:
    """As above, for one operand by itself."""
    if not isinstance(operand, Numeric):
        return "it works on scalars, vectors and matrices"
    if op == "!" or op in build.LOGICAL:
        if operand.base != "bool":
            example = conversions.comparison_with_zero(operand)
            return f"it works on bool; compare a number first, as in `{example}`"
        return None if operand == BOOL else "for a vector, use not(…), any(…) or all(…)"
    if operand.base == "bool":
        return (
            f"for a bool, write {_FOR_BOOLS[op]}" if op in _FOR_BOOLS else "convert the bool first"
        )
    if op in _FOR_VECTORS and not operand.is_scalar:
        return f"it compares scalars; for vectors, write {_FOR_VECTORS[op]}(a, b)"
    if op in _FOR_INTEGERS and not operand.is_integer:
        return "for floats, write mod(a, b)" if op == "%" else "it works on int and uint"
    return None
