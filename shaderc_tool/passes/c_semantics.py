"""Spells out what GLSL means and C does not: integers wrap, and `out` arguments are copied."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from shaderc_tool.passes.ranges import Ranges
from shaderc_tool.passes.updates import Action, UpdateLowering, saved
from shaderc_tool.syntax import build
from shaderc_tool.syntax import nodes as n
from shaderc_tool.syntax.arithmetic import cast
from shaderc_tool.syntax.constants import to_expr
from shaderc_tool.syntax.effects import Analysis, targets
from shaderc_tool.syntax.types import UINT, VOID, Numeric, base_of
from shaderc_tool.syntax.walk import children, map_children, symbols, walk


def for_c(kernel: n.Kernel) -> n.Kernel:
    """For a kernel whose accesses have been lowered."""
    lowered = map_children(kernel, _Updates(kernel).node)
    return map_children(lowered, _Wrapping(lowered).node)


class _Updates(UpdateLowering):
    """Expands the updates that have no operator in C, or one that may overflow."""

    def __init__(self, kernel: n.Kernel) -> None:
        super().__init__(Analysis(kernel.functions), ())
        # A counter that is compared with a bound does not overflow, and compilers make use of that.
        self.counting = {
            node.step
            for node in walk(kernel)
            if isinstance(node, n.Loop)
            and isinstance(node.step, n.Increment | n.Assign)
            and node.step.op in ("+", "-")
            and base_of(node.step.type) == "int"
        }

    def is_copied(self, argument: n.Expr, call: n.Call) -> bool:
        """A local that the call meets in no other way can be passed by its address."""
        is_local = isinstance(argument, n.Name) and argument.symbol.kind is n.Kind.LOCAL
        others = symbols(*(other for other in call.arguments if other is not argument))
        return not is_local or not others.keys().isdisjoint(symbols(argument))

    def is_update(self, node: n.Node) -> bool:
        if isinstance(node, n.Call):
            return any(mode != "atomic" and self.is_copied(a, node) for a, mode in targets(node))
        if not isinstance(node, n.Assign | n.Increment) or not node.op or node in self.counting:
            return False
        if base_of(node.type) == "int":
            return node.op in "+-*"
        operands = [operand.type for operand in children(node) if isinstance(operand, n.Expr)]
        has_matrix = any(isinstance(type_, Numeric) and type_.is_matrix for type_ in operands)
        return has_matrix or (isinstance(node, n.Increment) and base_of(node.type) == "float")

    def assignment(
        self, update: n.Assign | n.Increment, actions: list[Action], is_used: bool
    ) -> n.Expr | None:
        if not update.op:
            actions.append(n.Evaluate(update))
            return None
        base = base_of(update.type) or ""
        value = (
            update.value if isinstance(update, n.Assign) else to_expr(cast(1, base), Numeric(base))
        )
        is_pure = self.analysis.of(value).is_pure
        result = target = self.pinned(update.target, actions, everything=not is_pure)
        if not is_pure:
            value = saved("value", value, actions)
        if is_used and isinstance(update, n.Increment) and update.postfix:
            result = saved("before", target, actions)
        actions.append(build.store(target, build.binary(update.op, target, value, update.span)))
        return result


def _is_signed_arithmetic(node: n.Node) -> bool:
    is_ring = isinstance(node, n.Binary | n.Unary) and node.op in ("+", "-", "*")
    return is_ring and isinstance(node, n.Expr) and base_of(node.type) == "int"


class _Wrapping:
    """Signed overflow is undefined in C, so what may overflow is computed unsigned."""

    def __init__(self, kernel: n.Kernel) -> None:
        self.ranges = Ranges(kernel)
        self.own_functions = {function.symbol for function in kernel.functions}

    def node(self, node: Any) -> Any:
        match node:
            case n.Index(base, index):
                return replace(node, base=self.node(base), index=self._address(index))
            case n.Call(callees=[callee]) if callee not in self.own_functions and node.type != VOID:
                return map_children(node, self._address)  # an accessor
        if _is_signed_arithmetic(node) and self.ranges.may_overflow(node):
            return build.construct(node.type, self._unsigned(node))
        return map_children(node, self.node)

    def _address(self, node: Any) -> Any:
        """An index that overflows is out of range anyway, and signed ones make faster addresses."""
        return map_children(node, self._address) if _is_signed_arithmetic(node) else self.node(node)

    def _unsigned(self, node: Any) -> n.Expr:
        type_ = node.type._replace(base="uint")
        if isinstance(node, n.Literal):
            return to_expr(cast(node.value, "uint"), UINT)
        if _is_signed_arithmetic(node) and self.ranges.may_overflow(node):
            unsigned: n.Expr = map_children(node, self._unsigned)
            return replace(unsigned, type=type_)
        return build.construct(type_, self.node(node))
