"""Puts a call back into the expression that it was taken from, where the order cannot matter.

    vec4 result = f(); x = a + result;   →   x = a + f();

The IR keeps effects out of expressions, so this follows the last pass, and is only for printing.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import EffectsWithCalls, effects_in, own_effects
from shaderc_tool.analysis.uniformity import is_in_memory
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.places import Place, subscripts
from shaderc_tool.ir.types import UNKNOWN
from shaderc_tool.ir.walk import map_children, rewrite_statements, statements, substitute

_MOST_NODES = 100  # of an expression that takes a call in; a longer line reads no better


def with_calls_nested(kernel: n.Kernel) -> n.Kernel:
    def change(node: Any) -> Any:
        for name in ("body", "then", "otherwise"):
            if any(map(_has_temporary, body := getattr(node, name, ()))):
                node = replace(node, **{name: _nested(body, effects_in(kernel))})
        return node

    if not any(map(_has_temporary, statements(kernel))):
        return kernel
    return rewrite_statements(kernel, change)


def _has_temporary(node: n.Statement) -> bool:
    if not (isinstance(node, n.Invoke) and node.result):
        return False
    return node.result.span is None and node.result.precision == node.call.precision


def _nested(body: n.Body, effects: EffectsWithCalls) -> n.Body:
    backwards = [body[-1]]
    used_later: set[Place] = set()  # by the statements after `following`
    for statement in reversed(body[:-1]):
        following = backwards[-1]
        match statement:
            case n.Invoke(call, n.Symbol() as result) if (
                _has_temporary(statement)
                and result not in used_later
                and _has_room(following, result, call, effects)
            ):
                backwards[-1] = _with_call(following, result, call)
            case _:
                used_later |= own_effects(following).touches
                backwards.append(statement)
    return tuple(reversed(backwards))


def _with_call(node: n.Statement, result: n.Symbol, call: n.Call) -> n.Statement:
    return map_children(
        node, lambda part: substitute(part, {result: call}) if isinstance(part, n.Expr) else part
    )


def _has_room(node: n.Statement, result: n.Symbol, call: n.Call, effects: EffectsWithCalls) -> bool:
    """Whether the statement surely reads `result` once, and the call may run at that point."""
    unordered: list[n.Expr] = []
    match node:
        case n.Assign(n.Name() | n.Access() as target, value, ""):
            unordered = subscripts(target)
        case n.Assign(target, value):
            unordered = [target]
        case n.Declare(_, n.Expr() as value) | n.Jump(_, n.Expr() as value):
            pass
        case n.Invoke(value) | n.If(value) | n.Switch(value):
            pass
        case _:
            return False
    later: list[n.Node] = [part for part in node.children if isinstance(part, n.Statement)]
    if own_effects(value).size > _MOST_NODES or not _find(result, value, unordered, later):
        return False
    if result in own_effects(*unordered, *later).touches:
        return False
    rest, own = effects.of(*unordered), effects.of(call)
    # At a barrier or an atomic, other invocations' writes may come into view.
    sees_others = own.is_opaque and any(map(is_in_memory, rest.reads))
    return rest.is_pure and not own.conflicts(rest) and not sees_others


def _find(result: n.Symbol, node: n.Expr, unordered: list[n.Expr], later: list[n.Node]) -> bool:
    """Whether computing the node reads `result`. If so, its other operands go into the lists."""
    match node:
        case n.Name(symbol):
            return symbol is result
        case n.Field(_, build.LENGTH) | n.Index():
            return False  # a driver may skip these operands, or compute them twice
        case n.Expr() if node.type == UNKNOWN:
            return False
        case n.Binary("&&" | "||", first) | n.Select(first):
            is_found = _find(result, first, unordered, later)
            if is_found:
                later += node.children[1:]
            return is_found
    for at, operand in enumerate(node.children):
        is_value = not isinstance(node, n.Call) or node.modes[at] == "in"
        if is_value and _find(result, operand, unordered, later):
            unordered += (*node.children[:at], *node.children[at + 1 :])
            return True
    return False
