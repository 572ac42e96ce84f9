"""Spells out desktop GLSL's implicit conversions, each of which is an error in GLSL ES.

float x = 2 * n;   →   float x = float(2 * n);
"""

from __future__ import annotations

from shaderc_tool.diagnostics.source import Span
from shaderc_tool.front.accesses import in_place_of_c_subscripts
from shaderc_tool.front.effectful import Assignment
from shaderc_tool.front.scope import Scope
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.arithmetic import cast
from shaderc_tool.ir.constants import zero
from shaderc_tool.ir.printer import show
from shaderc_tool.ir.signatures import may_be_same
from shaderc_tool.ir.types import BOOL, Numeric, Type, converts

_SUFFIXES = {"uint": "u", "float": ".0"}


def fits(given: Type, due: Type) -> bool:
    """Whether desktop GLSL takes a value of the given type where the other is due."""
    return may_be_same(given, due) or converts(given, due)


def converted(scope: Scope, value: n.Expr, due: Type) -> n.Expr:
    """The value with the due type, which it must fit."""
    if value.type == due or not (isinstance(due, Numeric) and isinstance(value.type, Numeric)):
        return value
    fix = f"write {due}(…)"
    if isinstance(value, n.Literal) and due.base in _SUFFIXES:
        fix = f"write {value.value}{_SUFFIXES[due.base]}"
    refuse_in_es(scope, value.type, due, value.span, fix)
    return explicit(value, due)


def with_base(scope: Scope, value: n.Expr, base: str) -> n.Expr:
    """A scalar, vector or matrix as one of the same shape that holds `base`."""
    if isinstance(value.type, Numeric) and value.type.base != base:
        return converted(scope, value, value.type._replace(base=base))
    return value


def explicit(value: n.Expr, due: Numeric) -> n.Expr:
    match value:
        case n.Literal(number):
            return n.Literal(cast(number, due.base), type=due, span=value.span)
        # Zero has no sign as an integer, and an unsigned number wraps when it is negated.
        case n.Unary("-", n.Literal(number, type=Numeric("int")) as literal) if number > 0:
            return build.unary("-", explicit(literal, due), value.span)
    return build.convert(value, due)


def refuse_in_es(scope: Scope, given: Type, due: Type, span: Span | None, fix: str) -> None:
    lack = f"does not convert {given} to {due} by itself"
    scope.es_errors.add(lack, span, fix, unless="shader_implicit_conversions")


def how_to_convert(value: n.Expr, due: Type) -> str:
    """The fix for a value that does not fit."""
    given = value.type
    if fix := in_place_of_c_subscripts(value):
        return fix
    if isinstance(given, Numeric) and isinstance(due, Numeric):
        is_enough = given.components > due.components and given.base != due.base
        if given.is_scalar or given.components == due.components or is_enough:
            return f"convert it with {due}(…)"
        if given.components > due.components and not given.is_matrix:
            return f"choose components, as in .{'xyzw'[: due.components]}"
        return f"build the value with {due}(…)"
    return f"give a value of the type {due}"


def comparison_with_zero(type_: Type) -> str:
    """An example that GLSL ES takes, which converts no 0."""
    return f"x != {show(zero(type_))}" if isinstance(type_, Numeric) else "x == y"


def condition(scope: Scope, value: n.Expr) -> n.Expr:
    if may_be_same(value.type, BOOL):
        return value
    fix = f"compare it with something, as in `{comparison_with_zero(value.type)}`"
    if isinstance(value.type, Numeric) and value.type.base == "bool":
        fix = "write any(…) or all(…)"
    elif isinstance(value, Assignment) and not value.op:
        fix = "to compare, write =="
    return scope.error(f"a condition must have the type bool, not {value.type}", value.span, fix)
