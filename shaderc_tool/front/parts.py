"""Checks subscripts, fields, swizzles and `length()` (GLSL 4.60, 5.5 to 5.7)."""

from __future__ import annotations

from shaderc_tool.diagnostics.errors import suggestion
from shaderc_tool.front.accesses import in_place_of_c_subscripts
from shaderc_tool.front.scope import Scope
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.types import INT, UINT, UNKNOWN, Array, Numeric, Struct, Type, is_foreign

_GIVE_A_LENGTH = "give the array a length where it is declared"


def checked(scope: Scope, node: n.Expr) -> n.Expr:
    match node:
        case n.Index(base) | n.Field(base) if is_foreign(base.type):
            return node
        case n.Index():
            return _subscript(scope, node)
        case n.Field(_, build.LENGTH):
            return _length(scope, node)
        case n.Field():
            return _field(scope, node)
    return node


def _subscript(scope: Scope, node: n.Index) -> n.Expr:
    whole, index = node.base.type, node.index
    if not isinstance(whole, Array) and node.type == UNKNOWN:
        fix = in_place_of_c_subscripts(node) or "only arrays, vectors and matrices do"
        return scope.error(f"the type {whole} takes no index", node.span, fix)
    if index.type not in (INT, UINT) and not is_foreign(index.type):
        message = f"an index must be an int or a uint, not a {index.type}"
        return scope.error(message, index.span, "convert it with int(…)")
    if scope.is_plain_shader:
        return node
    position, count = evaluate(index), build.part_count(whole)
    if position is None and _is_unsized(whole):
        return scope.error(
            "an array of no length takes only constant indices", node.span, _GIVE_A_LENGTH
        )
    # In code, a `tune` constant may yet change the length: a lint sees the chosen one.
    is_final = not scope.has_tunables or scope.names is scope.top_level
    if is_final and position is not None and not 0 <= position < (count or 2**31):
        fix = f"indices run from 0 to {count - 1}" if count else "indices run from 0"
        return scope.error(f"the index {position} is out of range for a {whole}", node.span, fix)
    return node


def _length(scope: Scope, node: n.Field) -> n.Expr:
    whole = node.base.type
    if not isinstance(whole, Array):
        fix = "only arrays, vectors and matrices have; for a magnitude, write length(x)"
        return scope.error(f"the type {whole} has no length()", node.span, fix)
    if _is_unsized(whole) and not scope.is_plain_shader:
        return scope.error("this array has no length", node.span, _GIVE_A_LENGTH)
    return node


def _field(scope: Scope, node: n.Field) -> n.Expr:
    whole, name = node.base.type, node.name
    is_member = isinstance(whole, Struct) and name in whole.members
    if node.type == UNKNOWN and not is_member:
        return scope.error(
            f"the type {whole} has no field '{name}'", node.span, _fields(whole, name)
        )
    if isinstance(whole, Numeric) and whole.is_scalar:
        scope.es_errors.add("has no swizzles of scalars", node.span, f"write {node.type}(…)")
    return node


def _fields(whole: Type, wanted: str) -> str | None:
    if isinstance(whole, Struct):
        return suggestion(wanted, whole.members, f"it has {', '.join(whole.members)}")
    if isinstance(whole, Numeric) and not whole.is_matrix:
        letters = " or ".join(each[: whole.rows] for each in ("xyzw", "rgba"))
        return f"a swizzle is one to four letters of {letters}"
    return "use a subscript" if build.part_type(whole) != UNKNOWN else None


def _is_unsized(type_: Type) -> bool:
    return isinstance(type_, Array) and type_.length is None
