"""Moves each load down to its first use, so that it holds no register until then.

    a = $x[0]$; b = $x[1]$; s += a; t += b;   →   a = $x[0]$; s += a; b = $x[1]$; t += b;

Tiling loads for all cells first, which keeps a desktop GPU's memory busy. A phone has too few
registers for that, and Mesa's compilers for phones would sooner spill than move the loads.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from shaderc_tool.analysis.effects import EffectsWithCalls, effects_in
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.walk import is_same, rewrite_statements, with_own_bodies
from shaderc_tool.passes.context import Context


def sink_loads(kernel: n.Kernel, _: Context) -> n.Kernel:
    effects = effects_in(kernel)

    def changed(node: n.Statement) -> n.Statement:
        node = with_own_bodies(node, partial(_sunk, effects=effects))
        if isinstance(node, n.For):
            return replace(node, body=_under_their_guards(node.body, effects))
        return node

    return rewrite_statements(kernel, changed)


def _under_their_guards(body: n.Body, effects: EffectsWithCalls) -> n.Body:
    """`v = $x[i] if c$; if (c) s += v;   →   if (c) { v = $x[i]$; s += v; }`

    A compiler would otherwise turn the branch into a choice, which holds both values of the sum.
    """
    later: list[n.Statement] = []  # the last first
    used_after: set[object] = set()  # past the next statement
    for node in reversed(body):
        match node, *later[-1:]:
            case n.Declare(symbol, n.Access() as load) as declaration, n.If(test, then, ()):
                if load.only_if and is_same(load.only_if, test) and symbol not in used_after:
                    inside = replace(declaration, value=replace(load, only_if=None))
                    later[-1] = n.If(test, (inside, *then), span=later[-1].span)
                    continue
        used_after |= effects.of(*later[-1:]).touches
        later.append(node)
    return tuple(reversed(later))


def _sunk(body: n.Body, effects: EffectsWithCalls) -> n.Body:
    output: list[n.Statement] = []
    waiting: list[n.Declare] = []
    for statement in body:
        own = effects.of(statement)
        is_fence = own.is_opaque or isinstance(statement, n.Jump)
        due = [
            load
            for load in waiting
            if is_fence or load.symbol in own.touches or own.writes & effects.of(load).reads
        ]
        output += due
        waiting = [load for load in waiting if load not in due]
        if isinstance(statement, n.Declare) and isinstance(statement.value, n.Access):
            waiting.append(statement)
        else:
            output.append(statement)
    return (*output, *waiting)
