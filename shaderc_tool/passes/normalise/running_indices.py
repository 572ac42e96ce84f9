"""Computes an index that a loop steps from the loop's counter, so that rounds are independent.

for (k < K) { s += $a[at]$; at += W; }   →   for (k < K) s += $a[at + k * W]$; at += K * W;
"""

from __future__ import annotations

from dataclasses import replace

from shaderc_tool.analysis.effects import effects_in, is_speculable, own_effects
from shaderc_tool.analysis.loops import reductions_of
from shaderc_tool.analysis.nests import count_of, has_full_precision, has_rising_step, steps_within
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import INT, UINT
from shaderc_tool.ir.walk import declared_by, statements, substitute
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.normalise.loop_walk import with_outermost_loops_changed


def compute_running_indices(kernel: n.Kernel, _: Context) -> n.Kernel:
    """For a kernel whose calls are inlined.

    Inner loops go first: the `at += K * W` after one is then a step of the loop around it.
    """

    def changed(written: n.For) -> n.Body:
        loop = with_outermost_loops_changed(written, changed)
        effects = effects_in(kernel).of(loop)
        head = effects_in(kernel).of(loop.start)
        is_counted = has_rising_step(loop) and has_full_precision(loop)
        if not is_counted or own_effects(*loop.body).jumps or head.reads & effects.writes:
            return (loop,)
        after: list[n.Statement] = []
        while (at := _first_step_in(loop)) is not None:
            step = loop.body[at]
            assert isinstance(step, n.Reduce)
            loop = _without_step(loop, at, step)
            after.append(replace(step, value=_times(count_of(loop), step.value)))
        # An index that is never set again is one that later passes see through.
        later = (
            kernel.body[kernel.body.index(written) + 1 :] if written in kernel.body else kernel.body
        )
        return loop, *(
            step for step in after if own_effects(step).writes & own_effects(*later).reads
        )

    return with_outermost_loops_changed(kernel, changed)


def _first_step_in(loop: n.For) -> int | None:
    """The position of a fixed step, in every round, of an outer integer that the loop reads."""
    for at, node in enumerate(loop.body):
        match node:
            case n.Reduce(n.Name(index), amount, "+" | "-") if index.type in (INT, UINT):
                own = set(map(declared_by, statements(loop)))
                changing = own | own_effects(loop).writes
                if (
                    index.precision == "highp"
                    and amount.precision in (None, "highp")
                    and index not in own
                    and index not in reductions_of(loop)
                    and index not in own_effects(*loop.body[:at], *loop.body[at + 1 :]).writes
                    and is_speculable(amount)
                    and own_effects(amount).reads.isdisjoint(changing)
                ):
                    return at
    return None


def _without_step(loop: n.For, at: int, step: n.Reduce) -> n.For:
    assert isinstance(step.target, n.Name)
    done = steps_within(build.binary("-", loop.counter, loop.start), loop)
    before = build.binary(step.op, step.target, _times(done, step.value))
    after = build.binary(step.op, before, step.value)
    first = substitute(n.Block(loop.body[:at]), {step.target.symbol: before})
    second = substitute(n.Block(loop.body[at + 1 :]), {step.target.symbol: after})
    return replace(loop, body=first.body + second.body)


def _times(rounds: n.Expr, amount: n.Expr) -> n.Expr:
    return build.binary("*", build.convert(rounds, amount.type), amount)
