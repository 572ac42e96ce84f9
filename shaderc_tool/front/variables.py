"""Checks the types, qualifiers and initial values of declarations (GLSL 4.60, chapter 4)."""

from __future__ import annotations

from shaderc_tool.front import constancy, conversions
from shaderc_tool.front.parse import Word
from shaderc_tool.front.scope import PRECISIONS, Scope
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate, to_expr
from shaderc_tool.ir.types import UNKNOWN, VOID, Type, base_of, dimensions, is_foreign

_MEMORY = ("coherent", "volatile", "restrict", "readonly", "writeonly")
_STORAGE = ("const", "shared")
# For each place of a declaration: its name in messages, and the qualifiers that it may have
# besides `precise` and a precision. Memory qualifiers mean nothing on locals; glslang allows it.
_PLACES = {
    "global": ("a global variable", _STORAGE),
    "local": ("a local variable", (*_STORAGE, *_MEMORY)),
    "parameter": ("a function's parameter", ("const", "in", "out", "inout", *_MEMORY)),
    "member": ("a struct's member", ()),
    "result": ("a function's result", ()),
}


def direction(qualifiers: tuple[str, ...]) -> str:
    """How a function's parameter is passed."""
    if "out" in qualifiers:
        return "inout" if "in" in qualifiers else "out"
    return "inout" if "inout" in qualifiers else "in"


def check_declaration(
    scope: Scope, place: str, name: Word, qualifiers: tuple[str, ...], type_: Type
) -> None:
    element, lengths = dimensions(type_)
    if element == VOID and (lengths or place != "result"):
        scope.error(f"'{name}' cannot have the type {type_}", name.span, "void has no values")
    if scope.is_plain_shader:
        return
    if None in lengths:
        fix = f"write {name}[4], for example"
        if None in lengths[1:] or place not in ("global", "local"):
            scope.error(f"the array '{name}' needs a length", name.span, fix)
        else:
            scope.es_errors.add(f"needs a length for the array '{name}'", name.span, fix)
    if qualifiers:
        _check_qualifiers(scope, place, name, qualifiers)
        _check_precision(scope, name, [word for word in qualifiers if word in PRECISIONS], element)


def _check_qualifiers(scope: Scope, place: str, name: Word, qualifiers: tuple[str, ...]) -> None:
    title, allowed = _PLACES[place]
    others = [word for word in qualifiers if word not in PRECISIONS and word != "precise"]
    passing = [word for word in others if word not in _MEMORY]
    if misplaced := [word for word in others if word not in allowed]:
        message = f"'{name}' is {title}, which cannot be `{misplaced[0]}`"
        scope.error(message, name.span, f"remove `{misplaced[0]}`")
    elif len(passing) > 1 and sorted(passing) not in (["const", "in"], ["in", "out"]):
        message = f"'{name}' cannot be both `{passing[0]}` and `{passing[-1]}`"
        scope.error(message, name.span, "remove one of the two")


def _check_precision(scope: Scope, name: Word, precisions: list[str], element: Type) -> None:
    if len(precisions) > 1:
        scope.es_errors.add(f"allows '{name}' only one precision", name.span, "keep one of them")
    elif (
        precisions and base_of(element) not in ("float", "int", "uint") and not is_foreign(element)
    ):
        lack = f"gives the type {element} no precision"
        scope.es_errors.add(lack, name.span, f"remove `{precisions[0]}`")


def initial_value(scope: Scope, name: Word, type_: Type, value: n.Expr) -> n.Expr:
    if conversions.fits(value.type, type_):
        return conversions.converted(scope, value, type_)
    message = f"'{name}' has the type {type_}, but its value has the type {value.type}"
    return scope.error(message, name.span, conversions.how_to_convert(value, type_))


def constant_value(scope: Scope, place: str, name: Word, value: n.Expr | None) -> n.Expr | None:
    """The value of a `const`, if that is a constant expression."""
    if value is None:
        scope.error(f"the constant '{name}' has no value", name.span, "give it one, with `=`")
        return None
    is_global = place == "global"
    if is_global and constancy.refuse_params(scope, value, f"`const {name}`", "remove `const`"):
        return None
    if constancy.is_constant(value) and value.type != UNKNOWN:
        # As a value, a long chain of constants is not followed again at each use.
        known = evaluate(value)
        return value if known is None else to_expr(known, value.type)
    if is_global and not (scope.is_plain_shader or constancy.may_be_constant(scope, value)):
        message = f"the top level needs a constant expression for `const {name}`"
        scope.error(message, name.span, "remove `const`")
    return None
