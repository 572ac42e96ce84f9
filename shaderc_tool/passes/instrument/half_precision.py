"""Makes a kernel compute `mediump` and `lowp` in 16 bits, on a device that has 32.

    mediump float a, b;  …  a * b   →   half_float(half_float(a) * half_float(b))

GLSL lets a driver keep any value in more bits, so no desktop shows all that a phone may lose. Here
every result is rounded to fp16, and a subnormal one becomes 0. Integers wrap at 16 bits.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from typing import Any

from shaderc_tool.analysis.domains import is_small_and_whole, scalars_of, unchanging_values
from shaderc_tool.analysis.effects import without_unreached
from shaderc_tool.front.program import generated_module
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate, flatten, to_expr
from shaderc_tool.ir.places import root_of, subscripts, with_subscripts, without_operator
from shaderc_tool.ir.types import REDUCED, Numeric, base_of
from shaderc_tool.ir.walk import map_body, map_children
from shaderc_tool.passes.instrument.formulas import Formula, formula_of
from shaderc_tool.passes.legalise.helpers import Helpers, named_for, needs_constant
from shaderc_tool.render import render


@cache
def _half_of() -> n.Function:
    return generated_module(render("kernels/half.tmpl.j2")).functions[0]


def in_16_bits(kernel: n.Kernel) -> n.Kernel:
    rounder = _Rounder(kernel)
    changed = rounder.helpers.added_to(map_children(kernel, rounder.statement))
    return without_unreached(replace(changed, functions=(_half_of(), *changed.functions)))


class _Rounder:
    def __init__(self, kernel: n.Kernel) -> None:
        self.helpers = Helpers()
        self.constants = unchanging_values(kernel)
        self.parameters = {function.symbol: function.parameters for function in kernel.functions}
        self.result_precision: str | None = None  # of the function that is being changed
        self.rounded: set[n.Expr] = set()

    def statement(self, node: n.Statement) -> Any:
        match node:
            case n.Function(symbol):
                self.result_precision = symbol.precision
            case _ if needs_constant(node):
                return node  # it is rounded where it is read
            case n.Assign(target, _, op) if op and target.precision in REDUCED:
                before: list[n.Statement] = []
                plain = without_operator(node, before)
                return map_body((*before, plain), self.statement)
            case n.Assign(target, value):
                return replace(
                    node, target=self._target(target), value=self._at(value, target.precision)
                )
            case n.Declare(symbol, n.Expr() as value):
                return replace(node, value=self._at(value, symbol.precision))
            case n.Jump(_, n.Expr() as value):
                return replace(node, value=self._at(value, self.result_precision))
            case n.Invoke(call):
                return replace(node, call=self._with_operands(call, call.precision))
        return map_children(node, self._part)

    def _part(self, node: Any) -> Any:
        return self.statement(node) if isinstance(node, n.Statement) else self._value(node, None)

    def _target(self, target: n.Expr) -> n.Expr:
        return with_subscripts(target, [self._value(each, None) for each in subscripts(target)])

    def _at(self, node: n.Expr, precision: str | None) -> n.Expr:
        """The value as it is in a variable or an operation of this precision."""
        value = self._value(node, precision)
        return self._rounded(value) if precision in REDUCED else value

    def _value(self, node: n.Expr, outer: str | None) -> n.Expr:
        """An operation whose operands have no precision takes the `outer` one, of its user."""
        precision = node.precision or outer
        if not node.precision and base_of(node.type) != "bool" and evaluate(node) is not None:
            value = node  # GLSL computes with literals in full
        elif exponent := self._whole_exponent(node):
            value = node.with_children((self._at(node.children[0], precision), exponent))
        elif precision in REDUCED and (formula := formula_of(node)):
            return self._by_steps(node, formula)
        elif isinstance(node, n.Field | n.Index) and isinstance(root_of(node), n.Name):
            value = self._target(node)
        else:
            value = self._with_operands(node, precision)
        return self._rounded(value) if precision in REDUCED else value

    def _with_operands(self, node: n.Expr, precision: str | None) -> Any:
        operands = node.children
        if base_of(node.type) == "bool":
            precision = build.highest_precision(each.precision for each in operands)
        due = [precision] * len(operands)
        match node:
            case n.Call(callees=[callee]):
                due = [parameter.precision for parameter in self.parameters[callee]]
            case n.Access() | n.Call(callees=[_, *_]):
                due = [None] * len(operands)
            case n.Binary("<<" | ">>") | n.Index():
                due[1] = None
        modes = node.modes if isinstance(node, n.Call) else ("in",) * len(operands)
        changed = [
            self._at(operand, at) if mode == "in" else self._target(operand)
            for operand, at, mode in zip(operands, due, modes, strict=True)
        ]
        return node.with_children(tuple(changed)) if operands else node

    def _whole_exponent(self, node: n.Expr) -> n.Expr | None:
        """That of a power which gpushade multiplies out, as long as it stays a constant."""
        match node:
            case n.Call("pow", [_, exponent], callees=()):
                value = evaluate(exponent, self.constants)
                if any(map(is_small_and_whole, flatten(value))):
                    return to_expr(value, exponent.type)
        return None

    def _by_steps(self, node: n.Expr, formula: Formula) -> n.Expr:
        operands = {f"x{at}": self._at(each, "mediump") for at, each in enumerate(node.children)}
        name = named_for(f"half_{node.name if isinstance(node, n.Call) else 'product'}", node.type)

        def steps(*parameters: n.Expr) -> n.Expr:
            self.rounded.update(parameters)
            return self._value(formula(*parameters), "mediump")

        call = self.helpers.call(name, operands, steps, like=replace(node, precision="mediump"))
        self.rounded.add(call)
        return call

    def _rounded(self, value: n.Expr) -> n.Expr:
        type_ = value.type
        if (
            value in self.rounded
            or not isinstance(type_, Numeric)
            or type_.base in ("bool", "double")
        ):
            return value
        name = f"half_{type_}"
        result = self.helpers.call(
            name, {"x": value}, _in_16_bits, like=replace(value, precision="highp")
        )
        self.rounded.add(result)
        return result


def _in_16_bits(x: n.Expr) -> n.Expr:
    assert isinstance(x.type, Numeric)
    if x.type.is_integer:
        return build.binary(">>", build.binary("<<", x, 16), 16)
    return build.construct(x.type, *(build.call(_half_of().symbol, each) for each in scalars_of(x)))
