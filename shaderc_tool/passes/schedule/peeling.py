"""Writes out rounds that keep a team from the rest of the work.

for (pass < 3) { for (i < N) s += f(i, m); m = s; }   →   three loops, one after another
for (i < N) if (i == 0 || v > best) …                 →   the first round, and a loop from 1
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.analysis.loops import counter_values
from shaderc_tool.analysis.nests import carried_by, has_rising_step, is_long, outermost_loops
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.walk import fresh_copy, rewrite
from shaderc_tool.passes.normalise.loop_walk import with_outermost_loops_changed
from shaderc_tool.passes.schedule import groups
from shaderc_tool.passes.schedule.unroll import written_out

_MOST_PASSES, _MOST_NODES = 32, 3000
_LONG_PASS = 64  # rounds


def with_passes_written_out(kernel: n.Kernel) -> n.Kernel:
    """For a flattened kernel, in which a short loop's rounds run in order and hold long loops."""

    def changed(loop: n.For) -> n.Body:
        has_passes = any(is_long(inner, _LONG_PASS) for inner in outermost_loops(loop.body))
        most = min(_MOST_PASSES, _MOST_NODES // own_effects(loop).size)
        found = counter_values(loop, most) if has_passes and carried_by(loop).others else None
        return written_out(loop, *found) if found else (loop,)

    return with_outermost_loops_changed(kernel, changed)


def with_first_rounds_apart(kernel: n.Kernel) -> n.Kernel:
    """For a flattened kernel, in which a loop asks whether it is in its first round."""

    def changed(loop: n.For) -> n.Body:
        start = evaluate(loop.start)
        if start is None or not (has_rising_step(loop) and carried_by(loop).others):
            return (loop,)

        def in_later_rounds(node: Any) -> Any:
            match node:
                case n.Binary("==" | "!=" | ">" as op, n.Name(loop.counter), other):
                    return build.expr(op != "==") if evaluate(other) == start else node
            return node

        if (later := rewrite(loop, in_later_rounds)) is loop:
            return (loop,)
        first = n.Block(fresh_copy(loop.body, {loop.counter: loop.start}))
        return (
            *groups.only_if([build.binary("<", loop.start, loop.end)], [first]),
            replace(later, start=build.binary("+", loop.start, loop.step)),
        )

    return with_outermost_loops_changed(kernel, changed)
