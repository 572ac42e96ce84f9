"""Names that stand for formulas: those of `let`, and the parameters of a called file.

While its file is checked, such a name is a parameter. So `i < 0 ? 0.0 : color[i]` stays valid for
a call that gives `i = -1`. The formula takes the name's place in each finished size and body.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import islice

from shaderc_tool.front import constancy
from shaderc_tool.front.effectful import Assignment, Comma
from shaderc_tool.front.parse import Word
from shaderc_tool.front.scope import Scope
from shaderc_tool.front.size_formulas import simplified
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate, to_expr
from shaderc_tool.ir.intrinsics import FUNCTIONS, INNERMOST
from shaderc_tool.ir.types import UNKNOWN, Type, converts
from shaderc_tool.ir.walk import symbols, walk

ONE_DECLARATION = "declare the struct in one file that both `#include`"


def checked(scope: Scope, value: n.Expr, type_: Type, name: Word) -> n.Expr:
    """The value as a formula of this type, over the main file's parameters and the counters."""
    if UNKNOWN in (value.type, type_) and scope.errors:
        return value
    if not converts(value.type, type_):
        if str(value.type) == str(type_):
            message = f"'{name}' takes a {type_}, which the two files declare differently"
            return scope.error(message, value.span or name.span, ONE_DECLARATION)
        message = f"'{name}' has the type {type_}, but its value has the type {value.type}"
        return scope.error(message, value.span or name.span, f"write it as {type_}(…)")
    formula = scope.spelled_out(build.convert(value, type_))
    if next(islice(walk(formula), constancy.MAX_FORMULA, None), None):
        message = f"'{name}' has more than the limit of {constancy.MAX_FORMULA:,} terms"
        return scope.error(message, name.span, "make it a parameter")
    if (known := evaluate(formula)) is not None:
        constancy.refuse_overflow(scope, formula, known)
        return to_expr(known, type_)
    formula = constancy.without_constants(formula, wrap=True)
    # A callee's `repeat` would take it for its own.
    if round_ := symbols(formula).get(INNERMOST):
        message = f"'{name}' is outside `repeat`, so it has no iteration"
        return scope.error(message, round_.span or name.span)
    if stray := next(filter(is_known_only_in_a_kernel, walk(formula)), None):
        return scope.error(
            f"'{name}' must be known before any kernel runs",
            stray.span or name.span,
            "use parameters, constants, objects' sizes and built-in functions",
        )
    return simplified(formula, wrap=True)


def is_known_only_in_a_kernel(node: n.Node) -> bool:
    match node:
        case n.Name(symbol):
            return symbol.kind is not n.Kind.PARAM
        case n.Call(name, callees=()):
            return name not in FUNCTIONS or FUNCTIONS[name].has_effects
    return isinstance(node, n.Load | n.Call | Assignment | Comma)


def as_constant(symbol: n.Symbol, value: n.Expr) -> n.Declare:
    """A `const` of the same name, which keeps the generated code readable."""
    qualifiers = ("const", *symbol.qualifiers)
    constant = replace(symbol, kind=n.Kind.GLOBAL, qualifiers=qualifiers, constant=value)
    return n.Declare(constant, value, span=symbol.span)
