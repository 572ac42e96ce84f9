"""Turns updates of a cell into a load and a store, for objects whose cells are not l-values.

    $a[i].x += v$;   →   vec4 cell = $a[i]$; cell.x += v; $a[i] = cell$;

Afterwards such an object is only read, or assigned a whole cell.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

from shaderc_tool.analysis import jumps
from shaderc_tool.analysis.effects import root_of, subscripts
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.arithmetic import cast
from shaderc_tool.ir.constants import to_expr
from shaderc_tool.ir.types import UNKNOWN, Numeric, base_of
from shaderc_tool.ir.walk import map_children, rewrite, rewrite_statements, walk

Update = n.Assign | n.Increment


def rewrite_updates(kernel: n.Kernel, change: Callable[[Update], n.Body | None]) -> n.Kernel:
    """Replaces each update for which `change` gives statements, in a loop's step too."""

    def statement(node: Any) -> Any:
        match node:
            case n.Evaluate(n.Assign() | n.Increment() as update):
                return change(update) or node
            case n.Evaluate(n.Binary(",", left, right)):
                return rewrite_statements(n.Block(_each(left, right)), statement).body
            case n.Loop(step=n.Expr() as step):
                after = rewrite_statements(n.Block(_each(step)), statement).body
                steps = [part.expression for part in after if isinstance(part, n.Evaluate)]
                if len(steps) == len(after):
                    return replace(node, step=build.chain(",", steps))
                body = n.Block(jumps.without(node.body, ["continue"]))
                return replace(node, step=None, body=(body, *after))
        return node

    return rewrite_statements(kernel, statement)


def _each(*expressions: n.Expr) -> n.Body:
    return tuple(map(n.Evaluate, expressions))


def operand_of(update: Update) -> n.Expr:
    if isinstance(update, n.Assign):
        return update.value
    base = base_of(update.type) or "int"
    return to_expr(cast(1, base), Numeric(base))


def lower_updates(kernel: n.Kernel, objects: Collection[n.Object]) -> n.Kernel:
    def change(update: Update) -> n.Body | None:
        root = root_of(update.target)
        if not (isinstance(root, n.Access) and root.object in objects):
            return None
        if root is update.target and not update.op:
            return None
        before: list[n.Statement] = []
        target = pinned(update.target, before)
        access = root_of(target)
        cell = build.local("cell", access.type)
        # Writing a part loads the rest, which is no read of the user's and so has no position.
        load = access if update.op else replace(access, span=None)
        part = rewrite(target, lambda node: build.expr(cell) if node is access else node)
        return (
            *before,
            n.Declare(cell, load),
            n.Evaluate(replace(update, target=part), span=update.span),
            n.Evaluate(build.assign(access, cell, span=update.span)),
        )

    return rewrite_updates(kernel, change) if objects else kernel


def pinned(target: n.Expr, before: list[n.Statement]) -> n.Expr:
    """The target, with subscripts that load and call nothing, so that it can be used twice."""
    copies = {
        subscript: saved("at", subscript, before)
        for subscript in subscripts(target)
        if subscript.type != UNKNOWN
        and any(
            isinstance(node, n.Access) or getattr(node, "callees", ()) for node in walk(subscript)
        )
    }

    def change(part: n.Expr) -> n.Expr:
        return copies[part] if part in copies else map_children(part, change)

    return change(target)


def saved(name: str, value: n.Expr, before: list[n.Statement]) -> n.Expr:
    symbol = build.local(name, value.type)
    before.append(n.Declare(symbol, value))
    return build.expr(symbol)
