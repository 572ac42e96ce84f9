"""Gives a meaning to what people write daily and GLSL leaves undefined.

    a % b → remainder(a, b)      pow(x, 3.0) → pow3(x)      tanh(x) → finite_tanh(x)

Each is left as it is where its operands are known to be harmless.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.ranges import Ranges
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate, flatten, to_expr
from shaderc_tool.ir.types import FLOAT, Numeric, base_of
from shaderc_tool.ir.walk import map_children, rewrite, walk
from shaderc_tool.passes.legalise.helpers import Helpers
from shaderc_tool.passes.legalise.updates import Update, operand_of, pinned, rewrite_updates

_LARGEST_EXPONENT = 32
# From here on tanh rounds to 1. Drivers compute it from exp(2x), which overflows not far beyond.
_TANH_IS_ONE, _TANH_IS_ONE_IN_16_BITS = 10.0, 5.0
_WITHIN_ONE = ("sin", "cos", "fract", "tanh", "sign", "step", "smoothstep", "normalize")


def define_undefined(
    kernel: n.Kernel, sizes: list[n.Expr], *, mediump: bool, is_c: bool
) -> n.Kernel:
    """C's own `%` has the meaning already."""
    if not any(
        getattr(node, "op", "") == "%" or getattr(node, "name", "") in ("pow", "tanh")
        for node in walk(kernel)
    ):
        return kernel
    if not is_c:
        kernel = rewrite_updates(kernel, _spelled_out_remainder)
    definer = _Definer(Ranges(kernel, sizes), mediump, is_c)
    return definer.helpers.added_to(map_children(kernel, definer.node))


def _spelled_out_remainder(update: Update) -> n.Body | None:
    if update.op != "%" or base_of(update.type) != "int":
        return None
    before: list[n.Statement] = []
    target = pinned(update.target, before)
    return *before, build.store(target, build.binary("%", target, operand_of(update), update.span))


def without_remainders(formula: n.Expr) -> n.Expr:
    """For a size, where no function can be called."""

    def change(node: n.Node) -> n.Node:
        if isinstance(node, n.Binary) and node.op == "%":
            multiple = build.binary("*", replace(node, op="/"), node.right)
            return build.binary("-", node.left, multiple)
        return node

    return rewrite(formula, change)


class _Definer:
    def __init__(self, ranges: Ranges, mediump: bool, is_c: bool) -> None:
        self.ranges = ranges
        self.default_precision = "mediump" if mediump else "highp"
        self.is_c = is_c
        self.helpers = Helpers()

    def node(self, node: Any) -> Any:
        changed = map_children(node, self.node)
        match node:
            case n.Binary("%", left, right) if base_of(node.type) == "int" and not self.is_c:
                if min(self.ranges.of(left)[0], self.ranges.of(right)[0]) < 0:
                    return _constant(node) or self._remainder(changed)
            case n.Call("pow", [_, exponent], callees=()) if base_of(node.type) == "float":
                exponents = flatten(evaluate(exponent))
                if all(
                    e is not None and abs(e) <= _LARGEST_EXPONENT and e % 1 == 0 for e in exponents
                ):
                    return _constant(node) or self._power(changed, [int(e) for e in exponents])
            case n.Call("tanh", [x], callees=()) if base_of(node.type) == "float":
                is_narrow = (node.precision or self.default_precision) != "highp"
                end = _TANH_IS_ONE_IN_16_BITS if is_narrow else _TANH_IS_ONE
                if not _is_within(x, end):
                    return _constant(node) or self._tanh(changed, end)
        return changed

    def _remainder(self, node: n.Binary) -> n.Expr:
        type_ = node.type
        assert isinstance(type_, Numeric)

        def body(a: n.Expr, b: n.Expr) -> n.Body:
            unsigned = type_._replace(base="uint")
            left, right = (build.construct(unsigned, build.builtin("abs", x)) for x in (a, b))
            size = build.construct(type_, build.binary("%", left, right))
            return (n.Jump("return", build.binary("*", build.builtin("sign", a), size)),)

        operands = {"a": build.convert(node.left, type_), "b": build.convert(node.right, type_)}
        return self.helpers.call("remainder", type_, operands, body, like=node)

    def _tanh(self, node: n.Call, end: float) -> n.Expr:
        def body(x: n.Expr) -> n.Body:
            size, sign, plain = (build.builtin(name, x) for name in ("abs", "sign", "tanh"))
            if x.type == FLOAT:
                return (n.Jump("return", build.select(build.binary(">", size, end), sign, plain)),)
            is_large = build.builtin("greaterThan", size, build.construct(x.type, end))
            return (n.Jump("return", build.builtin("mix", plain, sign, is_large)),)

        x = build.convert(node.arguments[0], node.type)
        return self.helpers.call("finite_tanh", node.type, {"x": x}, body, like=node)

    def _power(self, node: n.Call, exponents: list[int]) -> n.Expr:
        def body(x: n.Expr) -> n.Body:
            squares: list[n.Statement] = []
            if len(set(exponents)) == 1:
                result = _by_squaring(x, exponents[0], squares)
            else:
                parts = (
                    _by_squaring(build.component(x, i), e, squares) for i, e in enumerate(exponents)
                )
                result = build.construct(x.type, *parts)
            return *squares, n.Jump("return", result)

        shown = exponents if len(set(exponents)) > 1 else exponents[:1]
        name = "pow" + "_".join(str(e).replace("-", "_minus") for e in shown)
        base = build.convert(node.arguments[0], node.type)
        return self.helpers.call(name, node.type, {"x": base}, body, like=node)


def _by_squaring(x: n.Expr, exponent: int, squares: list[n.Statement]) -> n.Expr:
    if exponent <= 0:
        one = build.convert(build.expr(1.0), x.type)
        return _by_squaring(build.binary("/", one, x), -exponent, squares) if exponent else one
    if exponent > 1 and not isinstance(x, n.Name):
        squares.append(n.Declare(symbol := build.local("power", x.type), x))
        x = build.expr(symbol)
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
