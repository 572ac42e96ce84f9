"""Decides which loops are split across groups, and names the kernels and objects that result."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from shaderc_tool import pipeline
from shaderc_tool.analysis.effects import objects_written_by
from shaderc_tool.analysis.nests import nest_of
from shaderc_tool.compiler.scheduler import Scheduler
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.elements import ELEMENTS
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.schedule.shareable import check_round_counts
from shaderc_tool.passes.schedule.split import Split, split_loop


class Splitter:
    def __init__(
        self,
        scheduler_of: Callable[[n.Kernel], Scheduler],
        adopt: Callable[[list[n.Object], list[n.Kernel]], str | None],
        unused_name: Callable[[str], str],
        *,
        keeps_counters: bool,
    ) -> None:
        """`adopt` adds the objects to the file, or gives the device's reason against it.

        A host that `keeps_counters` starts a `temp` at 0, and leaves it alone between executions.
        """
        self.keeps_counters = keeps_counters
        self.scheduler_of = scheduler_of
        self.adopt = adopt
        self.unused_name = unused_name
        self.notes: list[tuple[str, str]] = []  # a kernel's name, and what was done to it

    def kernels_for(self, kernel: n.Kernel) -> list[n.Kernel]:
        """Those that run in its place, in order."""
        scheduler = self.scheduler_of(kernel)
        if not (split := _split_for(scheduler)):
            return [kernel]
        workload, parts = scheduler.workload, split.parts
        # If uniforms make the grid larger than expected, the partial results must not grow with it.
        cells = build.builtin("max", build.chain("*", kernel.grid), 1)
        share = build.binary("/", parts * workload.cells, cells)
        formula = build.expr(parts) if evaluate(cells) else build.builtin("clamp", share, 1, parts)
        try:
            check_round_counts(split.kernel, [nest_of(split.loop)], workload.context.values)
            first, rest, temps = split_loop(split, formula, self.unused_name)
            first, rest = (
                pipeline.run(pipeline.OPTIMISE, k, workload.context) for k in (first, rest)
            )
            if reason := self.adopt(temps, [first, rest]):
                raise DeclinedError(reason)
        except DeclinedError as reason:
            self.notes.append((kernel.name, f"not split across groups: {reason}"))
            return [kernel]
        self.notes.append((kernel.name, f"a loop runs in {parts} parts, in {first.name}"))
        if not objects_written_by(rest):
            return [first]
        after = self.kernels_for(rest)
        if after == [rest] and self.keeps_counters and _may_be_finisher(self.scheduler_of(rest)):
            with suppress(DeclinedError):
                return [self._finished_by(first, rest)]
        return [first, *after]

    def _finished_by(self, first: n.Kernel, rest: n.Kernel) -> n.Kernel:
        name, size = self.unused_name("groups_ended"), (build.expr(1),)
        ended = n.Object(name, "temp", "buffer", ELEMENTS["uint"], size, start=0)
        joined = replace(first, finisher=(rest, ended))
        if reason := self.adopt([ended], [self.scheduler_of(joined).scheduled(None).kernel]):
            raise DeclinedError(reason)
        return joined


def _may_be_finisher(rest: Scheduler) -> bool:
    """Whether one team runs it, and the code before the loop leaves no global changed."""
    kernel = rest.workload.kernel
    is_one_cell = all(evaluate(side) == 1 for side in kernel.grid)
    return is_one_cell and all(each.symbol.constant for each in kernel.globals)


def _split_for(scheduler: Scheduler) -> Split | None:
    blocks, teams = scheduler.cooperation.blocks, scheduler.cooperation.teams
    if not teams:
        return None
    if matrices := scheduler.cooperation.matrices:
        return matrices.split()
    if blocks:
        return blocks.split()
    splits = map(teams.split_of, teams.loops)
    return next((split for split in splits if split.parts > 1), None)
