"""Resolves `param` declarations."""

from __future__ import annotations

from shaderc_tool.front import constancy, records
from shaderc_tool.front.parse import Tree, Word
from shaderc_tool.front.scope import Scope
from shaderc_tool.front.statements import Statements, words
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate, to_expr
from shaderc_tool.ir.types import UNKNOWN, Numeric, Struct, Type, converts, dimensions


def declared(
    statements: Statements, qualifiers: Tree, specifier: Tree, declarator: Tree
) -> n.Param:
    scope, name = statements.scope, declarator.children[0]
    type_, value = statements.declarator(declarator, statements.expressions.type(specifier))
    element, lengths = dimensions(type_)
    is_sized = len(lengths) <= 1 and all(isinstance(length, int) for length in lengths)
    if isinstance(element, Struct):
        records.check_parameter(scope, type_, name)
    elif element != UNKNOWN and not (isinstance(element, Numeric) and is_sized):
        fix = "use a scalar, a vector, a matrix, a struct, or a fixed-length array of one"
        scope.error(f"a parameter cannot be a {type_}", name.span, fix)
    precision = tuple(word for word in words(qualifiers) if word.endswith("p"))
    symbol = n.Symbol(str(name), n.Kind.PARAM, type_, scope.qualified(precision, type_), name.span)
    return n.Param(symbol, value and constant(scope, value, type_, name))


def constant(scope: Scope, value: n.Expr, type_: Type, name: Word) -> n.Expr | None:
    if UNKNOWN in (value.type, type_) and scope.errors:
        return None
    if not converts(value.type, type_):
        message = f"'{name}' is a {type_}, but its value is a {value.type}"
        scope.error(message, value.span, f"write it as {type_}(…)")
    elif (result := evaluate(build.convert(value, type_))) is None:
        fix = "use numbers, constants and built-in functions"
        scope.error(f"the value of '{name}' must be a constant", value.span, fix)
    else:
        constancy.refuse_overflow(scope, value, result)
        return to_expr(result, type_)
    return None
