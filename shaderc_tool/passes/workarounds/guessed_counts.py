"""Hides an exit test from a driver that could miscount the loop's rounds.

    do { k += 7; } while (k != 0);   →   do { k += 7; } while (k != 0 ^^ gl_WorkGroupID.z > …);

Given a constant start, step and bound, Mesa guesses the count by a division, and checks only the
rounds next to its guess. That goes wrong if the counter wraps, or if it is tested after its step
and starts on the bound. Tests that it gets right stay as they are, so those loops still unroll.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any, TypeGuard

from shaderc_tool.analysis.effects import effects_in, effects_of, own_effects
from shaderc_tool.analysis.ranges import ANY_INT, ranges_in
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate, to_expr
from shaderc_tool.ir.intrinsics import GROUP_ID, GROUP_SIZE
from shaderc_tool.ir.places import Place, place_of
from shaderc_tool.ir.types import BOOL, UINT
from shaderc_tool.ir.walk import declared_by, map_children, rewrite_statements, statements, walk
from shaderc_tool.passes import jumps
from shaderc_tool.passes.context import Context

_NEVER = build.binary(">", build.component(GROUP_ID, 2), to_expr(ANY_INT[1], UINT))
_SCALING = ("*", "/", "<<", ">>")


def hide_guessed_counts(kernel: n.Kernel, _: Context) -> n.Kernel:
    if not effects_of(kernel).loops:
        return kernel
    unknown = _unknown_variables(kernel)

    def change(node: Any) -> Any:
        is_loop = isinstance(node, n.For | n.Loop)
        return _Exits(node, kernel, unknown).hidden() if is_loop else node

    return rewrite_statements(kernel, change)


def _is_unknown(value: n.Expr, variables: set[Place]) -> bool:
    """Whether Mesa can put no number to it. It takes `min(n, 8)` for 8."""
    effects = own_effects(value)
    return "min" not in effects.names and any(
        isinstance(place, n.Object)
        or place in variables
        or (place.kind in (n.Kind.PARAM, n.Kind.BUILTIN) and place is not GROUP_SIZE)
        for place in effects.reads
    )


def _unknown_variables(kernel: n.Kernel) -> set[Place]:
    """Those that keep the run-time value that they were declared with, or count from one."""
    unknown: set[Place] = set()
    for node in statements(kernel):
        match node:
            case n.Declare(variable, n.Expr() as value) | n.For(variable, value):
                if variable not in own_effects(kernel).writes and _is_unknown(value, unknown):
                    unknown.add(variable)
    return unknown


class _Exits:
    def __init__(self, node: n.For | n.Loop, kernel: n.Kernel, unknown: set[Place]) -> None:
        self.node, self.kernel = node, kernel
        self.loop = loop = build.as_loop(node)
        inside = list(statements(*loop.body, *loop.step))
        self.assignments = [each for each in inside if isinstance(each, n.Assign)]
        self.changing = effects_in(kernel).of(*loop.body, *loop.step).writes.copy()
        self.changing.update(filter(None, map(declared_by, inside)))
        self.uncountable = unknown & own_effects(loop).reads
        for assignment in self.assignments:
            value = build.new_value(assignment)
            is_scaled = isinstance(value, n.Binary) and value.op in _SCALING
            if isinstance(assignment.target, n.Name) and (
                is_scaled or _is_unknown(value, self.uncountable)
            ):
                self.uncountable.add(assignment.target.symbol)
        tests = (each.condition for each in inside if _is_exit(each))
        self.flags = {p for p in own_effects(loop.condition, *tests).reads if _is_flag(p)}

    def hidden(self) -> n.For | n.Loop:
        condition = self.loop.condition
        if not self._counts_up_by_one():
            condition = self._hide(condition)
        if condition is self.loop.condition:
            return map_children(self.node, self._hide_inside)
        return replace(map_children(self.loop, self._hide_inside), condition=condition)

    def _hide_inside(self, node: Any) -> Any:
        match node:
            case n.Expr() | n.For() | n.Loop():
                return node
            case n.If(test) if _is_exit(node) and (hidden := self._hide(test)) is not test:
                node = replace(node, condition=hidden)
            case n.Declare(flag, n.Expr() as test) | n.Assign(n.Name(flag), test):
                if flag in self.flags and (hidden := self._hide(test)) is not test:
                    return replace(node, value=hidden)
        return map_children(node, self._hide_inside)

    def _hide(self, test: n.Expr) -> n.Expr:
        is_at_risk = any(map(self._may_be_miscounted, walk(test)))
        return build.binary("^^", test, _NEVER) if is_at_risk else test

    def _may_be_miscounted(self, node: n.Node) -> bool:
        if not (isinstance(node, n.Binary) and node.op in build.COMPARISONS):
            return False
        changing = own_effects(node).reads & self.changing
        if not changing or _is_unknown(node, self.uncountable):
            return False
        return not any(map(self._is_safe_counter, node.children))

    def _is_safe_counter(self, side: n.Expr) -> bool:
        """Whether it is the loop's own counter, before its step, and known not to wrap."""
        is_own = isinstance(side, n.Name) and side.symbol in map(declared_by, self.loop.start)
        return is_own and ranges_in(self.kernel).of(side) != ANY_INT

    def _counts_up_by_one(self) -> bool:
        """`while (k < end) { … ++k; }` cannot wrap, wherever it starts."""
        match self.loop:
            case n.Loop(condition=n.Binary("<", n.Name(counter)), tests_last=False):
                steps = [each for each in self.assignments if place_of(each.target) is counter]
                return [(step.op, evaluate(step.value)) for step in steps] == [("+", 1)]
        return False


def _is_exit(node: n.Statement) -> TypeGuard[n.If]:
    return isinstance(node, n.If) and jumps.may_jump(node, "break", "return")


def _is_flag(place: Place) -> bool:
    return isinstance(place, n.Symbol) and place.type == BOOL
