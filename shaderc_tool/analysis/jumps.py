"""Replaces `break`, `continue` and `return` by flags and `if`, so that code can be merged."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import Analysis, is_speculable
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import BOOL
from shaderc_tool.ir.walk import children, map_children, rewrite_statements

_BREAK = n.Jump("break")


def escapes(node: n.Node, keywords: Collection[str]) -> bool:
    """Whether one of these jumps may leave the statement."""
    if isinstance(node, n.Jump):
        return node.keyword in keywords
    if isinstance(node, n.Loop | n.Switch):
        caught = ("break", "continue") if isinstance(node, n.Loop) else ("break",)
        keywords = [keyword for keyword in keywords if keyword not in caught]
    if isinstance(node, n.Expr) or not keywords:
        return False
    return any([escapes(child, keywords) for child in children(node)])  # noqa: C419 (no C stack)


def _always_escapes(body: n.Body, keywords: Collection[str]) -> bool:
    match body[-1:]:
        case [n.Jump(keyword)]:
            return keyword in keywords
        case [n.If(_, then, otherwise)]:
            return _always_escapes(then, keywords) and _always_escapes(otherwise, keywords)
        case [n.Block(inner)]:
            return _always_escapes(inner, keywords)
    return False


def without(
    body: n.Body, keywords: Collection[str], instead: Callable[[n.Jump], n.Body] = lambda _: ()
) -> n.Body:
    """The body, in which these jumps run `instead` and skip to its end."""
    if not escapes(n.Block(body), keywords):
        return body
    going = build.local("going", BOOL)

    def flatten(statements: n.Body) -> n.Body:
        at = next((i for i, node in enumerate(statements) if escapes(node, keywords)), None)
        if at is None:
            return statements
        before, node, rest = statements[:at], statements[at], statements[at + 1 :]
        match node:
            case n.Jump():
                return (*before, *instead(node), build.store(going, False))
            case n.Block(inner):
                return before + flatten(inner + rest)
            case n.If(_, then, otherwise):
                # Where one branch always leaves, the rest belongs to the other, and needs no flag.
                if _always_escapes(then, keywords):
                    otherwise, rest = otherwise + rest, ()
                elif _always_escapes(otherwise, keywords):
                    then, rest = then + rest, ()
                node = replace(node, then=flatten(then), otherwise=flatten(otherwise))
                return (*before, node, *[n.If(build.expr(going), flatten(rest))] * bool(rest))
        switch = map_children(node, as_break)
        return (*before, switch, *[n.If(build.expr(going), flatten(rest))] * bool(rest))

    def as_break(node: Any) -> Any:
        """Inside a switch, the jump leaves that switch, and then each one around it."""
        if not escapes(node, keywords):
            return node
        if isinstance(node, n.Jump):
            return *instead(node), build.store(going, False), _BREAK
        inner = map_children(node, as_break)
        if isinstance(node, n.Switch):
            return inner, n.If(build.unary("!", going), (_BREAK,))
        return inner

    return (n.Declare(going, build.expr(True)), *flatten(body))


def without_returns(body: n.Body, result: n.Symbol | None = None) -> n.Body:
    """The body, which assigns what it returned to `result`."""
    returned = build.local("returned", BOOL)

    def assigned(jump: n.Jump) -> n.Body:
        return (build.store(result, jump.value),) if result and jump.value else ()

    def leave_loops(node: Any, exit_jump: n.Jump) -> Any:
        if not escapes(node, ["return"]):
            return node
        if isinstance(node, n.Loop | n.Switch):
            inner = map_children(node, lambda child: leave_loops(child, _BREAK))
            return inner, n.If(build.expr(returned), (exit_jump,))
        if isinstance(node, n.Jump) and exit_jump is _BREAK:
            return *assigned(node), build.store(returned, True), _BREAK
        return map_children(node, lambda child: leave_loops(child, exit_jump))

    flat = without(leave_loops(n.Block(body), n.Jump("return")).body, ["return"], assigned)
    return (n.Declare(returned, build.expr(False)), *flat) if flat is not body else body


def plain_loops(body: n.Body, analysis: Analysis, is_plain: Callable[[n.Expr], bool]) -> n.Body:
    """Leaves loops that test first, by a plain and pure condition, and have no jumps."""

    def change(loop: Any) -> Any:
        if not isinstance(loop, n.Loop):
            return loop
        condition, step, inside = loop.condition, loop.step, without(loop.body, ["continue"])
        test = n.If(build.negation(condition), (_BREAK,))
        if loop.tests_last or not (is_plain(condition) and analysis.of(condition).is_pure):
            inside = (*inside, test) if loop.tests_last else (test, *inside)
            condition = build.expr(True)
        # A step that only counts may run once more after a break, and so stays the same for all.
        counters = {node.symbol for node in loop.start if isinstance(node, n.Declare)}
        if step and not (_only_counts(step, counters, analysis) and is_plain(step)):
            inside, step = (*inside, n.Evaluate(step)), None
        flags: n.Body = ()
        if escapes(n.Block(inside), ["break"]):
            looping = build.local("looping", BOOL)
            inside = without(inside, ["break"], lambda _: (build.store(looping, False),))
            flags = (n.Declare(looping, build.expr(True)),)
            condition = build.binary("&&", looping, condition)
        return n.Loop((*loop.start, *flags), condition, step, inside, span=loop.span)

    return rewrite_statements(n.Block(body), change).body


def _only_counts(step: n.Expr, counters: set[n.Symbol], analysis: Analysis) -> bool:
    effects = analysis.of(step)
    return effects.writes <= counters and not effects.is_opaque and is_speculable(step)
