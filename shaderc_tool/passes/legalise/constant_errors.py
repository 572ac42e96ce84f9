"""For a language that refuses a shader in which a constant overflows, or is no valid operand.

    -1.0 / 0.0   →   -infinity()        2147483647 + 1   →   -2147483648
    x << 32      →   x << at_run_time(32)

Such code is valid GLSL, and often never runs: inlining and unrolling make it in dead branches.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import without_unreached
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Value, evaluate, flatten, length_of, to_expr
from shaderc_tool.ir.intrinsics import GROUP_SIZE, calls_extension
from shaderc_tool.ir.types import FLOAT, UINT, Numeric, base_of
from shaderc_tool.ir.walk import redeclared, rewrite, rewrite_statements, substitute, symbols
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.legalise.helpers import Helpers, named_for, needs_constant

_BITS = {"infinity": "0x7F800000u", "not_a_number": "0x7FC00000u"}
_LARGEST_EXPONENT = 128  # that ldexp() takes as a constant


def evaluate_constants(kernel: n.Kernel, _: Context) -> n.Kernel:
    """Afterwards each `const`, global and label has finite literals, or is set at run time."""
    variables: dict[n.Symbol, n.Expr] = {}
    stores: list[n.Statement] = []

    def change(node: Any) -> Any:
        if not (needs_constant(node) and node.value):
            return node
        value = evaluate(node.value, {GROUP_SIZE: kernel.workgroup})
        if _is_finite(value):
            return replace(node, value=to_expr(value, node.value.type))
        if isinstance(node, n.Case):
            return node
        qualifiers = tuple(word for word in node.symbol.qualifiers if word != "const")
        variable = replace(node.symbol, qualifiers=qualifiers, constant=None)
        variables[node.symbol] = build.expr(variable)
        if variable.kind is n.Kind.LOCAL:
            return redeclared(node, variable)
        stores.append(build.store(variable, node.value))
        return n.Declare(variable)

    kernel = rewrite_statements(kernel, change)
    if variables:
        kernel = substitute(replace(kernel, body=(*stores, *kernel.body)), variables)
    return without_unreached(kernel)


def _is_finite(value: Value) -> bool:
    return value is not None and all(map(math.isfinite, flatten(value)))


def avoid_constant_errors(kernel: n.Kernel, _: Context) -> n.Kernel:
    avoider = _Avoider(kernel)
    changed = rewrite(kernel, avoider.changed, only_in=lambda s: not needs_constant(s))
    return without_unreached(avoider.helpers.added_to(changed))


class _Avoider:
    def __init__(self, kernel: n.Kernel) -> None:
        self.workgroup = kernel.workgroup
        self.helpers = Helpers()
        self.constants: set[n.Expr] = set()  # the nodes so far that the compiler would evaluate

    def changed(self, node: Any) -> Any:
        match node:
            case n.Literal(float(number)) if not math.isfinite(number):
                return self._not_finite(number)
            case n.Literal() | n.Name(n.Symbol(constant=n.Expr())):
                self.constants.add(node)
            case n.Assign(target, value, op) if op and value in self.constants:
                if self._is_refused(build.binary(op, target, value), [None, evaluate(value)]):
                    return replace(node, value=self._hidden(value))
            case n.Expr(children=operands) if not self.constants.isdisjoint(operands):
                return self._operation(node, operands)
        return node

    def _operation(self, node: n.Expr, operands: tuple[n.Expr, ...]) -> n.Expr:
        is_call = isinstance(node, n.Call) and (node.callees or calls_extension(node))
        if self.constants.issuperset(operands) and not (is_call or isinstance(node, n.Load)):
            return self._constant(node)
        if is_call or not isinstance(node, n.Binary | n.Index | n.Access | n.Call):
            return node
        last_two = operands[-2:] if isinstance(node, n.Call) else operands[-1:]
        checked = operands[:2] if getattr(node, "name", "") == "smoothstep" else last_two
        values = [evaluate(o) if o in self.constants and o in checked else None for o in operands]
        if not self._is_refused(node, values):
            return node
        return node.with_children(
            tuple(self._hidden(o) if o is checked[-1] else o for o in operands)
        )

    def _constant(self, node: n.Expr) -> n.Expr:
        """It stays as it was written only where every compiler is sure to agree on it."""
        if not _assembles(node):
            value = evaluate(node)
            if value is None:
                return node.with_children(tuple(map(self._hidden, node.children)))
            is_exact = _is_finite(value) and value == evaluate(node, wrap=False)
            if not (is_exact and _is_elementary(node) and symbols(node)):
                return rewrite(replace(to_expr(value, node.type), span=node.span), self.changed)
        self.constants.add(node)
        return node

    def _is_refused(self, node: n.Expr, values: Sequence[Value]) -> bool:
        """`values` has None for each operand that is no constant."""
        match node, [None if value is None else flatten(value) for value in values]:
            case n.Binary("/" | "%"), [_, [*divisors]]:
                return base_of(node.type) != "float" and not all(divisors)
            case n.Binary("<<" | ">>"), [_, [*counts]]:
                return max(counts) >= 32
            case n.Index(base), [_, [int(position)]]:
                return not 0 <= position < (length_of(base.type, self.workgroup) or 0)
            case n.Access(), [[int(position)]]:
                return position < 0
            case n.Call("clamp"), [_, [*lows], [*highs]]:
                return any(low > high for low, high in zip(lows, highs, strict=True))
            case n.Call("smoothstep"), [[*lows], [*highs], _]:
                return any(low >= high for low, high in zip(lows, highs, strict=True))
            case n.Call("bitfieldExtract" | "bitfieldInsert"), [*_, [offset], [bits]]:
                return bool(offset + bits > 32)
            case n.Call("ldexp"), [_, [*exponents]]:
                return max(exponents) > _LARGEST_EXPONENT
        return False

    def _hidden(self, value: n.Expr) -> n.Expr:
        name = named_for("at_run_time", value.type)
        return self.helpers.call(name, {"value": value}, lambda same: same, like=value)

    def _not_finite(self, number: float) -> n.Expr:
        name = "not_a_number" if math.isnan(number) else "infinity"
        bits = build.local("bits", UINT)
        literal = n.Literal(int(_BITS[name][:-1], 16), _BITS[name], type=UINT)
        body = n.Declare(bits, literal), n.Jump("return", build.builtin("uintBitsToFloat", bits))
        call = self.helpers.call(name, {}, lambda: body, like=n.Literal(0.0, type=FLOAT))
        return build.unary("-", call) if number < 0 else call


def _assembles(node: n.Expr) -> bool:
    """Whether it only puts parts together."""
    if not isinstance(node, n.Construct):
        return False
    bases = {base_of(part.type) for part in node.arguments}
    return not isinstance(node.type, Numeric) or bases == {node.type.base}


def _is_elementary(node: n.Expr) -> bool:
    if isinstance(node, n.Field | n.Index):
        return True
    are_scalars = all(isinstance(o.type, Numeric) and o.type.is_scalar for o in node.children)
    return are_scalars and not isinstance(node, n.Call)
