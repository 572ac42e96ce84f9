"""Drops the locals that are never read, with what is assigned to them, and what is then empty.

float t = a * b; if (c) t = 0.0;   →   (nothing)
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import own_effects, without_unreached
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.places import Place
from shaderc_tool.ir.walk import rewrite_statements, scoped, statements
from shaderc_tool.passes.context import Context


def remove_unused(kernel: n.Kernel, _: Context) -> n.Kernel:
    used = _used_variables(kernel)

    def swept(node: Any) -> Any:
        if (variable := _only_sets(node)) and variable not in used:
            return ()
        match node:
            case n.If(condition, (), otherwise):
                if otherwise:
                    return n.If(build.negation(condition), otherwise, span=node.span)
                return node if own_effects(condition).is_opaque else ()
            case n.For(body=()):
                return ()
            case n.Block(body) if scoped(body) is body:
                return body
            case n.Switch(_, [*_, n.Case()]):
                # GLSL ES wants a statement after the last label.
                return replace(node, body=(*node.body, n.Jump("break")))
        return node

    return without_unreached(rewrite_statements(kernel, swept))


def _only_sets(node: n.Statement) -> n.Symbol | None:
    """The local that the statement sets, if that is all that it does."""
    if isinstance(node, n.Declare):
        variable = node.symbol
    elif isinstance(node, n.Assign) and isinstance(node.target, n.Name):
        variable = node.target.symbol
    else:
        return None
    return variable if variable.kind is n.Kind.LOCAL and not own_effects(node).is_opaque else None


def _used_variables(kernel: n.Kernel) -> set[Place]:
    used: set[Place] = {p for function in kernel.functions for p in function.parameters}
    sources: dict[Place, set[Place]] = {}
    for node in statements(kernel):
        if variable := _only_sets(node):
            sources.setdefault(variable, set()).update(own_effects(node).reads)
        elif isinstance(node, n.Declare):
            used |= {node.symbol, *own_effects(node).touches}
        elif isinstance(node, n.Assign | n.Invoke):
            used |= own_effects(node).touches
        elif heads := [child for child in node.children if isinstance(child, n.Expr)]:
            used |= own_effects(*heads).touches
    pending = list(used)
    while pending:
        found = sources.pop(pending.pop(), set())
        pending += found - used
        used |= found
    return used
