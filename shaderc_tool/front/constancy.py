"""Expressions that must be known before a kernel runs: constants and sizes."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from itertools import islice

from shaderc_tool.front.effectful import Assignment, Comma
from shaderc_tool.front.scope import Scope
from shaderc_tool.front.size_formulas import simplified
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Value, evaluate, flatten, to_expr
from shaderc_tool.ir.intrinsics import COUNTERS, GID, GROUP_SIZE, INNERMOST, WORKLOAD
from shaderc_tool.ir.types import INT, UINT, UNKNOWN, Array, Struct, base_of
from shaderc_tool.ir.walk import map_children, symbols, walk

MAX_FORMULA = 1000  # with other objects' sizes spelled out


def is_constant(expression: n.Expr) -> bool:
    """Whether it is a constant expression in GLSL's sense."""
    return next(_varying_parts(expression), None) is None or evaluate(expression) is not None


def may_be_constant(scope: Scope, expression: n.Expr) -> bool:
    """As `is_constant`, but what an extension declares gets the benefit of the doubt."""
    return is_constant(expression) or all(
        part.type == UNKNOWN
        or (isinstance(part, n.Name) and part.symbol in scope.foreign_constants)
        for part in _varying_parts(expression)
    )


def _varying_parts(expression: n.Expr) -> Iterator[n.Expr]:
    pending: list[n.Node] = [expression]
    while pending:
        match node := pending.pop():
            case n.Name(symbol) if symbol.constant is None and not _is_builtin_constant(symbol):
                yield node
            case n.Load() | Assignment() | Comma() | n.Call(callees=[_, *_]):
                yield node
            case n.Field(_, build.LENGTH):
                pass
            case _:
                pending += node.children


def _is_builtin_constant(symbol: n.Symbol) -> bool:
    return symbol is GROUP_SIZE or symbol.name.startswith("gl_Max")


def refuse_overflow(scope: Scope, expression: n.Expr, value: Value) -> None:
    """Refuses an infinite value of the expression, unless it is plainly meant to be one."""
    if _has_infinity(value) and not any(map(_asks_for_infinity, walk(expression))):
        fix = "floats end at 3.4e38; for infinity, write 1.0 / 0.0"
        scope.error("this value does not fit in a float", expression.span, fix)


def _has_infinity(value: Value) -> bool:
    return any(number in (math.inf, -math.inf) for number in flatten(value))


def _asks_for_infinity(node: n.Node) -> bool:
    match node:
        case n.Binary("/", _, divisor):
            return 0 in flatten(evaluate(divisor))
        case n.Call(name):
            return name.endswith("BitsToFloat")
        case n.Name():
            return _has_infinity(evaluate(node))
    return False


def refuse_params(scope: Scope, expression: n.Expr, place: str, fix: str) -> bool:
    """Whether there was one. A parameter may be a uniform, so it is never a constant."""
    if evaluate(expression) is None:
        for symbol, name in symbols(expression).items():
            if symbol.kind is n.Kind.PARAM or symbol is GID or symbol in WORKLOAD:
                message = f"{place} needs a constant, but '{symbol.name}' is set at run time"
                scope.error(message, name.span or expression.span, fix)
                return True
    return False


def without_constants(expression: n.Expr, *, wrap: bool = False) -> n.Expr:
    """The same value, with no mention of the user's constants, so that it is valid anywhere."""
    if (value := evaluate(expression, wrap=wrap)) is not None and expression.type != UNKNOWN:
        return to_expr(value, expression.type)
    if isinstance(expression, n.Name) and expression.symbol.constant:
        return without_constants(expression.symbol.constant, wrap=wrap)
    return _chosen_part(map_children(expression, partial(without_constants, wrap=wrap)))


def _chosen_part(node: n.Expr) -> n.Expr:
    """`2` for `Shape(gain, 2).count`, which a call's argument leaves. The rest need be no size."""
    match node:
        case n.Field(n.Construct(parts, type=Struct() as struct), name):
            chosen = dict(zip(struct.members, parts, strict=False)).get(name)
        case n.Index(n.Construct(parts, type=Array()), subscript):
            chosen = dict(enumerate(parts)).get(evaluate(subscript))
        case _:
            return node
    return chosen if chosen and chosen.type == node.type else node


def positive_constant(scope: Scope, expression: n.Expr, place: str) -> int | n.Expr:
    """An expression comes back where only the driver can compute it."""
    if refuse_params(scope, expression, place, "use a `const int` or a `tune` constant"):
        return 1
    value = evaluate(expression)
    is_fixed = is_constant(expression) or (
        scope.is_plain_shader and may_be_constant(scope, expression)
    )
    if expression.type not in (INT, UINT, UNKNOWN) or not is_fixed:
        scope.error(f"{place} must be a constant integer", expression.span)
        return 1
    if value is not None and value < 1 and scope.is_plain_shader:
        return expression  # the defaults of specialisation constants need not make sense
    if value is not None and value < 1:
        scope.error(f"{place} must be at least 1, not {value}", expression.span)
        return 1
    return without_constants(expression) if value is None else int(value)


def size(scope: Scope, expression: n.Expr, *, in_repeat: bool = False) -> n.Expr:
    """A size of an object or a grid, as a formula in parameters, which a host can compute."""
    written, expression = expression, scope.spelled_out(expression)
    if next(islice(walk(expression), MAX_FORMULA, None), None):
        message = f"this size has more than the limit of {MAX_FORMULA:,} terms"
        return scope.error(message, expression.span, "make it a parameter")
    formula = without_constants(expression)
    for node in walk(formula):
        match node:
            case n.Load(object_):
                message = f"this reads '{object_.name}', and of all sizes only a kernel's grid may"
                return scope.error(message, node.span, "use the most that it can be")
            case n.Name(symbol) if symbol is INNERMOST:
                message = "this size is outside `repeat`, so it has no iteration"
                return scope.error(message, node.span or written.span)
            case n.Name(symbol) if symbol in COUNTERS and not in_repeat:
                message = "an object's size cannot change from round to round"
                return scope.error(message, written.span, "use the most that it can be")
            case n.Expr(type=type_) if type_ == UNKNOWN:
                is_allowed = bool(scope.errors)
            case n.Name(symbol):
                is_allowed = symbol.kind is n.Kind.PARAM
            case n.Call(name, callees=()):
                is_allowed = name in ("min", "max", "clamp", "abs", "findMSB")
            case _:
                is_allowed = not isinstance(node, Assignment | Comma | n.Call)
        # Hosts and GPUs round differently, so a float could give them different sizes.
        is_real = isinstance(node, n.Expr) and base_of(node.type) in ("float", "double")
        if not is_allowed or is_real or formula.type not in (INT, UINT, UNKNOWN):
            scope.error(
                "a size must be an integer expression",
                node.span or expression.span,
                "use int parameters, constants, earlier objects' sizes, min, max and ?:",
            )
            return build.expr(1)
    formula = without_constants(build.convert(formula, INT))
    return formula if expression is written else simplified(formula)
