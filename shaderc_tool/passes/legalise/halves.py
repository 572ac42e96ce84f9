"""Computes `mediump` floats in a 16-bit type, since a driver may ignore the qualifier.

    mediump vec4 v = f(); v = v * 0.5;   →   f16vec4 v = f16vec4(f()); v = v * float16_t(0.5);

Local scalars and vectors get that type, and so do their sums, products and a few cheap functions.
All else is given floats again. To the IR the new types are opaque, so only printing may follow.
"""

from __future__ import annotations

import struct
from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import first_qualified
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate, flatten, to_expr
from shaderc_tool.ir.elements import FLOAT16, LARGEST_HALF, LEAST_NORMAL_HALF, Element
from shaderc_tool.ir.places import place_of, targets, without_operator
from shaderc_tool.ir.types import REDUCED, Numeric, Opaque, Type
from shaderc_tool.ir.walk import map_bodies, map_body, map_children, walk
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.legalise.helpers import needs_constant, with_extensions

_FUNCTIONS = {"abs", "min", "max", "clamp", "mix", "fma", "dot"}


def compute_in_halves(kernel: n.Kernel, context: Context) -> n.Kernel:
    if not first_qualified(kernel, *REDUCED) or first_qualified(kernel, "precise"):
        return kernel
    halver = _Halver(kernel)

    def halved(body: n.Body, function: n.Function | None) -> n.Body:
        # Our own helpers, such as those that pack cells, keep their rounding. A function with no
        # parameters is the kernel's body, which a pass has wrapped.
        is_helper = function and not function.symbol.span and function.parameters
        return body if is_helper else map_body(body, halver.plain)

    changed = map_bodies(kernel, halved)
    if not halver.has_arithmetic:
        return kernel
    context.notes.append("computes its mediump floats in 16 bits")
    return with_extensions(changed, "GL_EXT_shader_explicit_arithmetic_types_float16")


def _is_floats(type_: Type) -> bool:
    return isinstance(type_, Numeric) and type_.base == "float" and not type_.is_matrix


def _half_type(type_: Type) -> Type:
    assert isinstance(type_, Numeric)
    return Opaque(str(Element(FLOAT16, type_.rows)))


def _fits(operand: n.Expr) -> bool:
    """Not a constant such as 1e-8, for which its operation keeps the bits that the driver gives."""
    if not _is_floats(operand.type):
        return False
    value = evaluate(operand)
    return value is None or all(
        not x or LEAST_NORMAL_HALF <= abs(x) <= LARGEST_HALF for x in flatten(value)
    )


def _nearest_half(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_nearest_half, value))
    return struct.unpack("e", struct.pack("e", value))[0]


class _Halver:
    def __init__(self, kernel: n.Kernel) -> None:
        self.has_arithmetic = False
        self._halves: dict[object, n.Symbol] = {}  # the variables that replace floats
        calls = (node for node in walk(kernel) if isinstance(node, n.Call))
        self._set_by_calls = {place_of(target) for call in calls for target, _ in targets(call)}

    def plain(self, node: Any) -> Any:
        """With the type that it had."""
        match node:
            case n.Statement() if needs_constant(node):
                return node
            case n.Declare(symbol, value) if self._suits(symbol):
                half = replace(symbol, type=_half_type(symbol.type), qualifiers=())
                self._halves[symbol] = half
                return replace(node, symbol=half, value=value and self._half(value))
            case n.Assign(target, value, op) if place_of(target) in self._halves:
                if not op:
                    return replace(node, target=self._half(target), value=self._half(value))
                before: list[n.Statement] = []
                spelled_out = without_operator(node, before)
                return map_body((*before, spelled_out), self.plain)
            case n.Expr() if self._is_native(node):
                return replace(build.convert(self._half(node), node.type), precision=node.precision)
        return map_children(node, self.plain)

    def _suits(self, variable: n.Symbol) -> bool:
        is_reduced = _is_floats(variable.type) and variable.precision in REDUCED
        return is_reduced and variable not in self._set_by_calls

    def _is_native(self, node: n.Expr) -> bool:
        """Whether it is held or computed in halves."""
        if not _is_floats(node.type):
            return False
        match node:
            case n.Name(symbol):
                return symbol in self._halves
            case n.Field(base) | n.Index(base):
                return self._is_native(base)
            case _ if node.precision not in REDUCED:
                return False
            case n.Construct(parts) | n.Select(children=[_, *parts]) | n.Unary(children=parts):
                return all(map(_fits, parts)) and any(map(self._is_native, parts))
            case n.Binary("+" | "-" | "*"):
                return all(map(_fits, node.children))
            case n.Call(name, arguments, callees=()):
                return name in _FUNCTIONS and all(map(_fits, arguments))
        return False

    def _half(self, node: n.Expr) -> n.Expr:
        type_ = _half_type(node.type)
        if not self._is_native(node):
            if (value := evaluate(node)) is not None and _fits(node):
                node = to_expr(_nearest_half(value), node.type)  # glslang would round towards 0
            return build.construct(type_, self.plain(node), span=node.span)
        if isinstance(node, n.Name):
            return build.expr(self._halves[node.symbol], node.span)
        self.has_arithmetic |= isinstance(node, n.Binary | n.Call)
        parts = (self._half(p) if _is_floats(p.type) else self.plain(p) for p in node.children)
        return replace(node.with_children(tuple(parts)), type=type_, precision=None)
