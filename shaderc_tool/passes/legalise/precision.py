"""Keeps each operation as precise as the IR says, in a language that infers precision.

GLSL gives an operation the highest precision among its operands, and a literal has none. So where a
pass has turned a `highp` variable into a literal, the other operand is raised:

    m * big   →   m * 70000.0   →   highp_float(m) * 70000.0
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import effects_of, first_qualified, own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.intrinsics import FUNCTIONS
from shaderc_tool.ir.places import without_operator
from shaderc_tool.ir.types import REDUCED, Numeric, Struct, base_of
from shaderc_tool.ir.walk import map_bodies, map_children, rewrite, rewrite_statements
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.legalise.helpers import Helpers, needs_constant

# GLSL ES gives their results less than 32 bits, whatever the arguments.
_NARROW_RESULTS = {
    "bitCount",
    "findLSB",
    "findMSB",
    "unpackHalf2x16",
    "unpackUnorm4x8",
    "unpackSnorm4x8",
}


def restore_precisions(kernel: n.Kernel, _: Context) -> n.Kernel:
    reads_less = any(place.precision in REDUCED for place in effects_of(kernel).reads)
    if not reads_less and not first_qualified(kernel, *REDUCED):
        return kernel
    restorer = _Restorer()
    changed = rewrite(kernel, restorer.restored, only_in=lambda s: not needs_constant(s))
    return restorer.helpers.added_to(changed)


def widen_narrow_results(kernel: n.Kernel, _: Context) -> n.Kernel:
    """For GLSL ES, in which `bitCount(x) * 1000` overflows."""
    helpers = Helpers()

    def widened(node: Any) -> Any:
        is_narrow = isinstance(node, n.Call) and node.name in _NARROW_RESULTS and not node.callees
        return _as_highp(node, helpers) if is_narrow and isinstance(node.type, Numeric) else node

    def has_one(statement: n.Statement) -> bool:
        names = own_effects(statement).names
        return not names.isdisjoint(_NARROW_RESULTS) and not needs_constant(statement)

    return helpers.added_to(rewrite(kernel, widened, only_in=has_one))


def return_through_precise_variables(kernel: n.Kernel, _: Context) -> n.Kernel:
    """Mesa refuses `precise float f()`, so the printer leaves that qualifier out."""

    def changed(body: n.Body, function: n.Function | None) -> n.Body:
        if not function or "precise" not in function.symbol.qualifiers:
            return body

        def returned(node: Any) -> Any:
            if not (isinstance(node, n.Jump) and node.value):
                return node
            result = replace(function.symbol, name="result", kind=n.Kind.LOCAL, span=None)
            return n.Declare(result, node.value), n.Jump("return", build.expr(result))

        return rewrite_statements(n.Block(body), returned).body

    return map_bodies(kernel, changed)


def _as_highp(value: n.Expr, helpers: Helpers) -> n.Expr:
    like = replace(value, precision="highp")
    return helpers.call(f"highp_{value.type}", {"x": value}, lambda x: x, like=like)


def _operands(node: n.Expr) -> list[n.Expr]:
    """Those from which GLSL infers the operation's precision."""
    match node:
        case n.Binary("<<" | ">>", left):
            parts: tuple[n.Expr, ...] = (left,)
        case n.Select(_, then, otherwise):
            parts = then, otherwise
        case n.Call("bitfieldExtract" | "bitfieldInsert", arguments, callees=()):
            parts = arguments[:-2]
        case n.Call(name, arguments, modes, callees=()) if name in FUNCTIONS:
            parts = arguments if set(modes) == {"in"} and not build.gives_highp(name) else ()
        case n.Binary() | n.Unary() | n.Construct():
            parts = node.children
        case _:
            parts = ()
    return [part for part in parts if isinstance(part.type, Numeric)]


class _Restorer:
    def __init__(self) -> None:
        self.helpers = Helpers()
        self.known: dict[n.Expr, str | None] = {}

    def inferred(self, node: n.Expr) -> str | None:
        """The precision that GLSL will give it."""
        if node not in self.known:
            self.known[node] = self._inferred(node)
        return self.known[node]

    def _inferred(self, node: n.Expr) -> str | None:
        match node:
            case n.Literal() | n.Field(_, build.LENGTH):
                return None
            case n.Name(symbol):
                return symbol.precision
            case n.Field(base) | n.Index(base) if not isinstance(base.type, Struct):
                return self.inferred(base)
        if base_of(node.type) == "bool" or not (operands := _operands(node)):
            return node.precision
        return build.highest_precision([self.inferred(operand) for operand in operands])

    def restored(self, node: Any) -> Any:
        if isinstance(node, n.Assign) and node.op and node.op not in ("<<", ">>"):
            before: list[n.Statement] = []
            plain = without_operator(node, before)
            if (raised := self.restored(plain.value)) is not plain.value:
                return *before, replace(plain, value=raised)
        if not isinstance(node, n.Expr):
            return node
        operands = _operands(node)
        if not any(part.precision == "highp" for part in (node, *operands)):
            return node
        weak = [part for part in operands if self.inferred(part) in REDUCED]
        # Drivers drop the arm of a constant `?:` before they infer anything.
        is_decided = isinstance(node, n.Select) and evaluate(node.condition) is not None
        if not weak or (not is_decided and "highp" in map(self.inferred, operands)):
            return node
        raised = _as_highp(weak[-1], self.helpers)
        return map_children(node, lambda part: raised if part is weak[-1] else part)
