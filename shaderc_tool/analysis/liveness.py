"""Which variables may be read before they are next set."""

from __future__ import annotations

from collections.abc import Set

from shaderc_tool.analysis import once
from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.places import Place
from shaderc_tool.ir.walk import declared_by


def live_before(body: n.Body, after: Set[Place], at_jumps: Set[Place]) -> set[Place]:
    """`after` are live at the body's end, and `at_jumps` wherever a jump out of it lands."""
    live = set(after)
    for statement in reversed(body):
        step_back(live, statement, at_jumps)
    return live


def step_back(live: set[Place], statement: n.Statement, at_jumps: Set[Place]) -> None:
    """Turns those that are live after the statement into those that are live before it."""
    match statement:
        case n.Assign(n.Name(symbol), _, "") | n.Declare(symbol):
            live.discard(symbol)
        case n.Invoke(_, n.Symbol() as result):
            live.discard(result)
    live |= read_on_entry(statement)
    if own_effects(statement).jumps:
        live |= at_jumps


@once
def read_on_entry(statement: n.Statement) -> Set[Place]:
    """Those whose value from before the statement it may read."""
    nothing: Set[Place] = frozenset()
    match statement:
        case n.Block(body):
            return live_before(body, nothing, nothing)
        case n.If(condition, then, otherwise):
            arms = live_before(then, nothing, nothing) | live_before(otherwise, nothing, nothing)
            return arms | own_effects(condition).reads
        case n.For() | n.Loop():
            loop = build.as_loop(statement)
            return live_before(loop.start, read_by_a_round(loop), nothing)
    effects = own_effects(statement)
    is_whole = isinstance(statement, n.Assign) and isinstance(statement.target, n.Name)
    return effects.reads if is_whole or declared_by(statement) else effects.touches


def read_by_a_round(loop: n.Loop) -> set[Place]:
    head = own_effects(loop.condition, *loop.step).reads
    return live_before(loop.body, head, head) | head
