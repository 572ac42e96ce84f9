"""Resolves `printf` and `assert`, and checks their formats against their arguments.

Only a checked run keeps them. Any other keeps just the effects of their arguments, so that both
compute the same.
"""

from __future__ import annotations

import re
from collections.abc import Callable

from shaderc_tool.diagnostics.errors import counted
from shaderc_tool.diagnostics.source import Span
from shaderc_tool.front import conversions
from shaderc_tool.front.effectful import Discarded
from shaderc_tool.front.parse import Tree, Word, first_span
from shaderc_tool.front.scope import Scope
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.formats import FLOAT_LETTERS, INTEGER_LETTERS, Field, fields_of
from shaderc_tool.ir.types import UNKNOWN, VOID, Numeric

NAMES = ("printf", "assert")
MOST_VALUES = 32
WIDEST_FIELD = 999
_ESCAPES = {"n": "\n", "t": "\t", "\\": "\\", '"': '"', "'": "'", "?": "?"}


def resolved(
    scope: Scope, name: Word, given: list[Tree], resolve: Callable[[Tree], n.Expr]
) -> n.Expr:
    is_assertion = name == "assert"
    arguments, format_ = [], ""
    if is_assertion:
        if not given:
            return scope.error("assert needs a condition", name.span, "write assert(i < N)")
        condition, *given = given
        arguments.append(conversions.condition(scope, resolve(condition)))
    if given or not is_assertion:
        if not (given and given[0].data == "string"):
            example = 'assert(i < N, "i is %d", i)' if is_assertion else 'printf("%f", x)'
            span = first_span(given[0]) if given else name.span
            return scope.error(f"{name} needs a format in quotes here", span, f"write {example}")
        strings: list[Word] = given[0].children
        format_ = "".join(_text(scope, string) for string in strings)
        errors_before = len(scope.errors)
        values = [resolve(tree) for tree in given[1:]]
        if len(scope.errors) == errors_before:
            _check(scope, fields_of(format_), values, strings[0].span)
        arguments += values
    if not scope.keeps_messages:
        return Discarded(tuple(arguments), type=VOID, span=name.span)
    modes = ("in",) * len(arguments)
    return n.Message(
        n.MESSAGE, tuple(arguments), modes, (), format_, is_assertion, type=VOID, span=name.span
    )


def _text(scope: Scope, string: Word) -> str:
    def unescaped(match: re.Match[str]) -> str:
        if match[1] not in _ESCAPES:
            fix = "write the character itself, or two backslashes for one"
            scope.error(
                f'the escape {match[0]} is none of \\n, \\t, \\" and \\\\', string.span, fix
            )
        return _ESCAPES.get(match[1], "")

    return re.sub(r"\\(.)", unescaped, string[1:-1])


def _check(scope: Scope, fields: list[Field], values: list[n.Expr], span: Span) -> None:
    for field in fields:
        if field.letter not in (*INTEGER_LETTERS, *FLOAT_LETTERS):
            fix = "use %d, %u, %x, %f, %e or %g, or %% for a percent sign"
            scope.error(f"{field.text!r:.40} is no field of a format", span, fix)
            return
        # Without its zeros, a number past the limit is one with more digits.
        if any(
            len(digits) > len(str(WIDEST_FIELD)) for digits in re.findall(r"[1-9]\d*", field.layout)
        ):
            scope.error(f"a field's width and precision are at most {WIDEST_FIELD}", span)
    if len(fields) != len(values):
        given = counted(len(values), "value follows", "values follow")
        message = f"the format has {counted(len(fields), 'field')}, and {given} it"
        scope.error(message, span, "give one value for each field")
    elif len(values) > MOST_VALUES:
        scope.error(f"this shows more values than the limit of {MOST_VALUES}", span)
    else:
        for field, value in zip(fields, values, strict=True):
            _check_value(scope, field, value, value.span or span)


def _check_value(scope: Scope, field: Field, value: n.Expr, span: Span) -> None:
    type_ = value.type
    if not isinstance(type_, Numeric) or type_.is_matrix or type_.base == "double":
        what = "an extension's type" if type_ == UNKNOWN else f"the type {type_}"
        fix = "pass scalars or vectors of float, int, uint or bool"
        scope.error(f"a format cannot show {what}", span, fix)
    elif (type_.base == "float") != (field.letter in FLOAT_LETTERS):
        letter = {"float": "f", "uint": "u"}.get(type_.base, "d")
        scope.error(f"{field.text} does not show the type {type_}", span, f"show it with %{letter}")
    elif field.components not in (None, type_.rows):
        message = f"{field.text} shows {field.components} components, not the type {type_}"
        scope.error(message, span, f"show it with %{field.letter}")
