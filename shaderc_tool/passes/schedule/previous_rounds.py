"""Computes again what a round only hands to the next, so that the rounds stand alone.

for (i < N) { v = $a[i]$; s += v * last; last = v; }
→   for (i < N) { v = $a[i]$; s += v * (i > 0 ? $a[i - 1]$ : last); }
"""

from __future__ import annotations

from dataclasses import replace

from shaderc_tool.analysis.effects import effects_in, effects_of, own_effects
from shaderc_tool.analysis.liveness import live_before
from shaderc_tool.analysis.nests import carried_by, has_rising_step, outermost_loops
from shaderc_tool.analysis.variance import variables_set_by
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.walk import declared_by, fresh_copy, statements, substitute
from shaderc_tool.passes.normalise.loop_walk import with_outermost_loops_changed
from shaderc_tool.passes.schedule import groups
from shaderc_tool.passes.schedule.excerpt import with_needs


def with_previous_rounds_recomputed(kernel: n.Kernel) -> n.Kernel:
    """For a flattened kernel."""

    def changed(loop: n.For) -> n.Body:
        elsewhere = own_effects(*groups.with_replaced(kernel.body, loop, ())).reads
        handed = carried_by(loop).others
        runs_once = loop in outermost_loops(kernel.body)
        if not (handed and handed.isdisjoint(elsewhere) and runs_once and has_rising_step(loop)):
            return (loop,)
        return (_recomputing(loop, sorted(handed, key=lambda v: v.name), kernel) or loop,)

    return with_outermost_loops_changed(kernel, changed)


def _recomputing(loop: n.For, handed: list[n.Symbol], kernel: n.Kernel) -> n.For | None:
    own = {variable: replace(variable) for variable in handed}
    results = tuple(build.store(own[variable], variable) for variable in handed)
    earlier = with_needs(kernel, loop.body, results)
    # What that code sets, it must set afresh: nothing may come from the round before that.
    changing = {*variables_set_by(loop), *effects_of(kernel).writes} - {loop.counter}
    if not changing.isdisjoint(live_before(earlier, set(), set())):
        return None
    if own_effects(loop.start).reads & changing or effects_in(kernel).of(*earlier).loops:
        return None
    if not own_effects(*earlier).writes <= {*handed, *own.values(), *_declared(earlier)}:
        return None
    names = {variable: build.expr(copy) for variable, copy in own.items()}
    back = build.binary("-", loop.counter, loop.step)
    again = fresh_copy(earlier[: -len(results)], {**names, loop.counter: back})
    body = (
        *(n.Declare(copy, build.expr(variable)) for variable, copy in own.items()),
        n.If(build.binary(">", loop.counter, loop.start), again),
        *substitute(n.Block(loop.body), names).body,
    )
    return replace(loop, body=body)


def _declared(body: n.Body) -> list[n.Symbol | None]:
    return list(map(declared_by, statements(*body)))
