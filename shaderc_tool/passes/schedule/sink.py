"""Moves each load down to its first use, so that it holds no register until then.

    a = $x[0]$; b = $x[1]$; s += a; t += b;   →   a = $x[0]$; s += a; b = $x[1]$; t += b;

Tiling loads for all cells first, which keeps a desktop GPU's memory busy. A phone has too few
registers for that, and Mesa's compilers for phones would sooner spill than move the loads.
"""

from __future__ import annotations

from functools import partial

from shaderc_tool.analysis.effects import EffectsWithCalls, effects_in
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.walk import rewrite_statements, with_own_bodies
from shaderc_tool.passes.context import Context


def sink_loads(kernel: n.Kernel, _: Context) -> n.Kernel:
    sunk = partial(_sunk, effects=effects_in(kernel))
    return rewrite_statements(kernel, partial(with_own_bodies, change=sunk))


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
