"""Gives a meaning to what people write daily and GLSL leaves undefined.

    a % b → remainder(a, b)      pow(x, 3.0) → pow3(x)      tanh(x) → finite_tanh(x)

Each is left as it is where its operands are known to be harmless.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

from shaderc_tool.analysis.domains import is_small_and_whole, unchanging_values
from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.analysis.ranges import ranges_in
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate, flatten, to_expr
from shaderc_tool.ir.places import without_operator
from shaderc_tool.ir.types import FLOAT, Numeric, base_of
from shaderc_tool.ir.walk import map_children, rewrite
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.legalise.helpers import Helpers, named_for, needs_constant

# From here on tanh rounds to 1. Drivers compute it from exp(2x), which overflows not far beyond.
_TANH_IS_ONE, _TANH_IS_ONE_IN_16_BITS = 10.0, 5.0
_WITHIN_ONE = ("sin", "cos", "fract", "tanh", "sign", "step", "smoothstep", "normalize")


def truncate_remainders(kernel: n.Kernel, _: Context) -> n.Kernel:
    helpers = Helpers()

    def may_be_negative(node: n.Expr) -> bool:
        if not (isinstance(node, n.Binary) and node.op == "%" and base_of(node.type) == "int"):
            return False
        return any(ranges_in(kernel).of(operand)[0] < 0 for operand in node.children)

    def change(node: Any) -> Any:
        if isinstance(node, n.Statement) and not _may_change(node, "%"):
            return node
        if isinstance(node, n.Assign) and node.op == "%" and may_be_negative(build.new_value(node)):
            before: list[n.Statement] = []
            plain = without_operator(node, before)
            return tuple(map(change, (*before, plain)))
        changed = map_children(node, change)
        if isinstance(node, n.Expr) and may_be_negative(node):
            a, b = (build.convert(operand, node.type) for operand in changed.children)
            name = named_for("remainder", node.type)
            return _constant(node) or helpers.call(name, {"a": a, "b": b}, _remainder, like=node)
        return changed

    return helpers.added_to(change(kernel))


def _remainder(a: n.Expr, b: n.Expr) -> n.Expr:
    assert isinstance(a.type, Numeric)
    unsigned = a.type._replace(base="uint")
    left, right = (build.construct(unsigned, build.builtin("abs", x)) for x in (a, b))
    size = build.construct(a.type, build.binary("%", left, right))
    return build.binary("*", build.builtin("sign", a), size)


def saturate_tanh(kernel: n.Kernel, _: Context) -> n.Kernel:
    helpers = Helpers()

    def change(node: Any) -> Any:
        match node:
            case n.Call("tanh", [argument], callees=()) if base_of(node.type) == "float":
                end = _TANH_IS_ONE if node.precision in (None, "highp") else _TANH_IS_ONE_IN_16_BITS
                if not _is_within(argument, end):
                    name, body = named_for("finite_tanh", node.type), partial(_tanh, end=end)
                    return _constant(node) or helpers.call(name, {"x": argument}, body, like=node)
        return node

    return helpers.added_to(rewrite(kernel, change, only_in=lambda s: _may_change(s, "tanh")))


def _tanh(x: n.Expr, end: float) -> n.Expr:
    """`?:` could become a branch, which later loads would have to wait for."""
    size, sign, plain = (build.builtin(name, x) for name in ("abs", "sign", "tanh"))
    if x.type == FLOAT:
        is_large = build.binary(">", size, end)
    else:
        is_large = build.builtin("greaterThan", size, build.construct(x.type, end))
    return build.builtin("mix", plain, sign, is_large)


def multiply_out_powers(kernel: n.Kernel, _: Context) -> n.Kernel:
    if "pow" not in own_effects(kernel).names:
        return kernel
    helpers, values = Helpers(), unchanging_values(kernel)

    def change(node: Any) -> Any:
        match node:
            case n.Call("pow", [base, exponent], callees=()) if base_of(node.type) == "float":
                exponents = flatten(evaluate(exponent, values))
                if any(map(is_small_and_whole, exponents)):
                    shown = exponents if len(set(exponents)) > 1 else exponents[:1]
                    name = "pow" + "_".join(f"{e:.9g}".replace("-", "_minus") for e in shown)
                    name, body = named_for(name, node.type), partial(_power, exponents=shown)
                    return _constant(node) or helpers.call(name, {"x": base}, body, like=node)
        return node

    return helpers.added_to(rewrite(kernel, change, only_in=lambda s: _may_change(s, "pow")))


def _may_change(statement: n.Statement, operation: str) -> bool:
    return operation in own_effects(statement).names and not needs_constant(statement)


def _power(x: n.Expr, exponents: list[float]) -> n.Body:
    """With one exponent for all components, or one for each."""
    squares: list[n.Statement] = []
    bases = [build.component(x, i) for i in range(len(exponents))] if exponents[1:] else [x]
    parts = []
    for base, exponent in zip(bases, exponents, strict=True):
        if is_small_and_whole(exponent):
            parts.append(_by_squaring(base, int(exponent), squares))
        else:
            parts.append(build.builtin("pow", base, exponent))
    return *squares, n.Jump("return", build.construct(x.type, *parts) if parts[1:] else parts[0])


def _by_squaring(x: n.Expr, exponent: int, squares: list[n.Statement]) -> n.Expr:
    if exponent <= 0:
        one = build.convert(build.expr(1.0), x.type)
        return _by_squaring(build.binary("/", one, x), -exponent, squares) if exponent else one
    if exponent > 1 and not isinstance(x, n.Name):
        x = build.saved("power", x, squares)
    if exponent == 1:
        return x
    even = _by_squaring(build.binary("*", x, x), exponent // 2, squares)
    return build.binary("*", even, x) if exponent % 2 else even


def _constant(node: n.Expr) -> n.Expr | None:
    """It may stand where GLSL needs a constant, and a call of a helper is none."""
    value = evaluate(node)
    return None if value is None else replace(to_expr(value, node.type), span=node.span)


def _is_within(node: n.Expr, end: float) -> bool:
    match node:
        case n.Call("clamp", [_, low, high], callees=()):
            return _is_within(low, end) and _is_within(high, end)
        case n.Call(name, callees=()) if name in _WITHIN_ONE:
            return True
        case n.Access(object_) if object_.element.type.base == FLOAT.base:
            return object_.element.channel.bytes == 1
    return all(x is not None and abs(x) <= end for x in flatten(evaluate(node)))
