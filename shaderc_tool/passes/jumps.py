"""Replaces `break`, `continue` and `return` by flags and `if`, for the passes that need that."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import is_speculable, own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import BOOL, VOID
from shaderc_tool.ir.walk import declared_by, map_body, map_children, rewrite_statements, scoped

_BREAK = n.Jump("break")


def may_jump(code: n.Node | n.Body, *keywords: str) -> bool:
    """Whether one of these jumps may leave the code."""
    parts = code if isinstance(code, tuple) else (code,)
    return any(
        isinstance(part, n.Statement) and not own_effects(part).jumps.isdisjoint(keywords)
        for part in parts
    )


def always_jumps(body: n.Body, keywords: Collection[str]) -> bool:
    match body[-1:]:
        case [n.Jump(keyword)]:
            return keyword in keywords
        case [n.If(_, then, otherwise)]:
            return always_jumps(then, keywords) and always_jumps(otherwise, keywords)
        case [n.Block(inner)]:
            return always_jumps(inner, keywords)
    return False


def without(
    body: n.Body, keyword: str, instead: Callable[[n.Jump], n.Body] = lambda _: ()
) -> n.Body:
    """The body, in which that jump runs `instead` and skips to its end."""
    if not may_jump(body, keyword):
        return body
    going = build.local("going", BOOL)

    def flatten(statements: n.Body) -> n.Body:
        at = next((i for i, node in enumerate(statements) if may_jump(node, keyword)), None)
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
                if always_jumps(then, [keyword]):
                    otherwise, rest = otherwise + rest, ()
                elif always_jumps(otherwise, [keyword]):
                    then, rest = then + rest, ()
                node = replace(node, then=flatten(then), otherwise=flatten(otherwise))
            case _:
                node = map_children(node, out_of_switch)
        return (*before, node, n.If(build.expr(going), flatten(rest))) if rest else (*before, node)

    def out_of_switch(node: Any) -> Any:
        """Inside a switch, the jump leaves that switch, and then each one around it."""
        if not may_jump(node, keyword):
            return node
        if isinstance(node, n.Jump):
            return *instead(node), build.store(going, False), _BREAK
        inner = map_children(node, out_of_switch)
        if isinstance(node, n.Switch):
            return inner, n.If(build.unary("!", going), (_BREAK,))
        return inner

    return (n.Declare(going, build.expr(True)), *flatten(body))


def without_returns(body: n.Body, result: n.Symbol | None = None) -> n.Body:
    """The body, which assigns what it returned to `result`."""
    if not may_jump(body, "return"):
        return body
    returned = build.local("returned", BOOL)

    def assigned(jump: n.Jump) -> n.Body:
        return (build.store(result, jump.value),) if result and jump.value else ()

    def leave_loops(node: Any, onward: n.Jump) -> Any:
        if not may_jump(node, "return"):
            return node
        if isinstance(node, n.For | n.Loop | n.Switch):
            inner = map_children(node, lambda child: leave_loops(child, _BREAK))
            return inner, n.If(build.expr(returned), (onward,))
        if isinstance(node, n.Jump) and onward is _BREAK:
            return *assigned(node), build.store(returned, True), _BREAK
        return map_children(node, lambda child: leave_loops(child, onward))

    flat = without(map_body(body, lambda s: leave_loops(s, n.Jump("return"))), "return", assigned)
    return n.Declare(returned, build.expr(False)), *flat


def with_one_exit(body: n.Body, function: n.Function | None) -> n.Body:
    """The body of the function, or of the kernel, returning only at its end."""
    if function is None or function.symbol.type == VOID:
        return without_returns(body)
    result = build.local("result", function.symbol.type, function.symbol.precision)
    return n.Declare(result), *without_returns(body, result), n.Jump("return", build.expr(result))


def with_step_in_body(loop: n.Loop) -> n.Loop:
    return replace(loop, body=(*scoped(without(loop.body, "continue")), *loop.step), step=())


def without_jumps_in_loops(body: n.Body, may_be_tested: Callable[[n.Expr], bool]) -> n.Body:
    """Leaves loops that end only at their top, on a condition that `may_be_tested` allows."""

    def change(node: Any) -> Any:
        if not isinstance(node, n.For | n.Loop):
            return node
        inside, loop = without(node.body, "continue"), build.as_loop(node)
        condition, step = loop.condition, loop.step
        is_tested_inside = loop.tests_last or not may_be_tested(condition)
        if isinstance(node, n.For) and not is_tested_inside and not may_jump(inside, "break"):
            return node if inside is node.body else replace(node, body=inside)
        if is_tested_inside:
            test = n.If(build.negation(condition), (_BREAK,))
            inside = (*inside, test) if loop.tests_last else (test, *inside)
            condition = build.expr(True)
        # A step that only counts may run once more after a break, and so stays the same for all.
        if not _only_counts(loop):
            inside, step = (*inside, *step), ()
        start = loop.start
        if may_jump(inside, "break"):
            looping = build.local("looping", BOOL)
            inside = without(inside, "break", lambda _: (build.store(looping, False),))
            start += (n.Declare(looping, build.expr(True)),)
            condition = build.binary("&&", looping, condition)
        return n.Loop(start, condition, inside, step, span=loop.span)

    return rewrite_statements(n.Block(body), change).body


def _only_counts(loop: n.Loop) -> bool:
    effects = own_effects(*loop.step)
    is_harmless = not effects.is_opaque and all(map(is_speculable, loop.step))
    return is_harmless and effects.writes <= set(map(declared_by, loop.start))
