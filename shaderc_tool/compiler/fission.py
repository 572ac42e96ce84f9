"""Decides which loops leave their kernel, since its grid does not suit them.

A loop leaves if many cells would repeat it, or if it is a product whose rows or columns are the
rounds of a loop around it. `passes/schedule/excerpt.py` takes it out.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from math import prod

from shaderc_tool import pipeline
from shaderc_tool.analysis.dump import dump
from shaderc_tool.analysis.effects import effects_of, first_qualified, own_effects
from shaderc_tool.analysis.loops import round_count
from shaderc_tool.analysis.nests import carried_by, is_long, nest_of, typical_values
from shaderc_tool.compiler.cost_model import power_below
from shaderc_tool.compiler.filter_model import filter_as_product
from shaderc_tool.compiler.reuse import Reuse
from shaderc_tool.compiler.scheduler import Scheduler
from shaderc_tool.compiler.short_axes import with_short_axes_inside
from shaderc_tool.compiler.workload import Workload
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.stages import Stages, map_kernels
from shaderc_tool.ir.types import words_of
from shaderc_tool.ir.walk import statements
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.schedule.contraction import contractions_of
from shaderc_tool.passes.schedule.element_loops import with_elements_outermost
from shaderc_tool.passes.schedule.excerpt import Excerpt, Temps, results_of, with_loop_as_axes
from shaderc_tool.passes.schedule.inner_sums import with_inner_sum
from shaderc_tool.passes.schedule.scan_parts import scan_in_parts
from shaderc_tool.passes.schedule.shareable import team_loops, unshareable_in
from shaderc_tool.passes.schedule.tile import gather_loads

_LEAST_ROUNDS = 16
_LEAST_REPEATS = 16  # fewer cells than these share a loop in a tile
_LEAST_LOADS, _LOADS_PER_INVOCATION = 1 << 22, 512  # that outweigh a dispatch
_LEAST_SHARE = 1 / 8  # of the kernel's loads
_MOST_WORDS = 1 << 26  # in the temps of one product
_FEW_SCANS, _AMPLE_SCANS = 8, 32  # for each core
_LONG_SCAN, _LEAST_PART = 8192, 512  # rounds
_MOST_LOOPS = 8  # in a kernel, so that compiling stays quick


class Fission:
    def __init__(
        self,
        scheduler_of: Callable[[n.Kernel], Scheduler],
        adopt: Callable[[list[n.Object], list[n.Kernel]], str | None],
        unused_name: Callable[[str], str],
    ) -> None:
        """`adopt` adds the objects to the file, or gives the device's reason against it."""
        self.scheduler_of = scheduler_of
        self.adopt = adopt
        self.unused_name = unused_name
        self.notes: list[tuple[str, str]] = []  # a kernel's name, and what was done to it
        self.origins: dict[str, tuple[str, ...]] = {}  # the file's kernels behind each new one

    def with_origins(self, stages: Sequence[n.Stage]) -> Stages:
        """Once fusion has named them, the new kernels are said to run those that the file has."""
        return map_kernels(stages, self._with_origins)

    def _with_origins(self, kernel: n.Kernel) -> n.Kernel:
        if self.origins.keys().isdisjoint(kernel.members):
            return kernel
        members = chain(*(self.origins.get(name, (name,)) for name in kernel.members))
        return replace(kernel, fused=tuple(dict.fromkeys(members)))

    def parts_of(self, kernel: n.Kernel) -> list[n.Kernel]:
        if kernel.fixes_group or not effects_of(kernel).loops or first_qualified(kernel, "precise"):
            return [kernel]
        producers: list[n.Kernel] = []
        computed: dict[str, Temps] = {}  # by the text of their producer
        with suppress(DeclinedError):
            kernel = self._with_loop_as_axes(kernel)
            while found := self._next_to_leave(self.scheduler_of(kernel)):
                kernel = self._take_out(*found, producers, computed)
        with suppress(DeclinedError):
            kernel = self._with_scan_in_parts(kernel, producers, computed)
            while found := self._next_to_leave(self.scheduler_of(kernel)):
                kernel = self._take_out(*found, producers, computed)
        return list(map(self._regrouped, (*producers, kernel)))

    def _regrouped(self, kernel: n.Kernel) -> n.Kernel:
        """With another grid, where its cells then share more."""
        if product := filter_as_product(kernel, self.scheduler_of):
            self.notes.append((kernel.name, "its filter became a product of rows and shifted taps"))
            return product
        kernel, cells = with_short_axes_inside(kernel, self.scheduler_of)
        if cells > 1:
            self.notes.append((kernel.name, f"{cells} cells that read the same stream became one"))
        return kernel

    def _with_scan_in_parts(
        self, kernel: n.Kernel, producers: list[n.Kernel], computed: dict[str, Temps]
    ) -> n.Kernel:
        workload = self.scheduler_of(kernel).workload
        flattened = workload.flattened
        scans = [loop for loop in team_loops(flattened) if unshareable_in(loop, flattened)]
        if len(scans) != 1 or (parts := _scan_parts(scans[0], workload)) == 1:
            raise DeclinedError("it has no long scan")
        scan = scan_in_parts(flattened, scans[0], parts)
        excerpt = Excerpt(*scan, workload.context)
        return self._take_out(excerpt, f"totals {parts} parts of a scan", producers, computed)

    def _with_loop_as_axes(self, kernel: n.Kernel) -> n.Kernel:
        workload = self.scheduler_of(kernel).workload
        if not any(_has_inner_loop(loop) for loop in _long_loops(workload)):
            return kernel
        for prepared, loops in (
            (lambda flattened: flattened, "its outer loop"),
            (with_elements_outermost, "its loops over an array"),
        ):
            with suppress(DeclinedError):
                spread = with_loop_as_axes(prepared(workload.flattened), workload.context)
                if self._is_product(spread := self._optimised(spread, workload)):
                    self.notes.append((kernel.name, f"the rounds of {loops} became cells"))
                    return spread
        return kernel

    def _is_product(self, kernel: n.Kernel) -> bool:
        """Or whether it may become one, once a loop that its cells repeat has left."""
        scheduler = self.scheduler_of(kernel)
        with suppress(DeclinedError):
            return bool(contractions_of(scheduler.workload.as_product))
        return any(self._is_repeated(each, scheduler.workload) for each in _excerpts(scheduler))

    def _next_to_leave(self, scheduler: Scheduler) -> tuple[Excerpt, str] | None:
        """Products leave first, since what remains may then be staged as it is."""
        workload = scheduler.workload
        if (
            not _is_worth_a_dispatch(_loads_of(workload, workload.flattened), workload)
            or scheduler.cooperation.blocks
        ):
            return None
        excerpts = list(_excerpts(scheduler))
        for excerpt in chain(excerpts, _inner_sums(workload)):
            if excerpt.has_counters and self._suits_blocks(excerpt, workload):
                return excerpt, "is a product over the rounds of the loop around it"
        for excerpt in excerpts:
            if not excerpt.has_counters and self._is_repeated(excerpt, workload):
                return excerpt, "is the same for many cells"
        return None

    def _trial(self, excerpt: Excerpt, workload: Workload) -> n.Kernel:
        return self._optimised(excerpt.producer("trial", excerpt.new_temps()), workload)

    def _optimised(self, kernel: n.Kernel, workload: Workload) -> n.Kernel:
        return pipeline.run(pipeline.OPTIMISE, kernel, workload.context._replace(notes=[]))

    def _suits_blocks(self, excerpt: Excerpt, workload: Workload) -> bool:
        if not _is_staged(self.scheduler_of(self._trial(excerpt, workload))):
            return False
        # Such a temp outgrows all of the kernel's objects, so its size must be certain.
        sides = list(map(evaluate, excerpt.grid))
        words = sum(words_of(variable.type) for variable in excerpt.results)
        if None in sides:
            reason = "bake in its sizes"
        elif words * prod(sides) > _MOST_WORDS:
            reason = f"its results would take more than {_MOST_WORDS >> 18} MiB"
        else:
            return True
        note = workload.kernel.name, f"an inner loop is not staged as a product: {reason}"
        if note not in self.notes:
            self.notes.append(note)
        return False

    def _is_repeated(self, excerpt: Excerpt, workload: Workload) -> bool:
        values = typical_values(workload.flattened, workload.context.values)
        rounds = (evaluate(nest_of(loop).counts[0], values) or 1 for loop in excerpt.outer_loops)
        distinct = prod(evaluate(side, values) or 1 for side in excerpt.grid)
        if workload.cells * prod(rounds) < _LEAST_REPEATS * distinct:
            return False
        # A sum whose loads the other sums need too is nearly free.
        rest = self._optimised(excerpt.rest(excerpt.new_temps()), workload)
        loads, left = (
            _loads_of(each, gather_loads(each.flattened, each.context._replace(notes=[])))
            for each in (workload, self.scheduler_of(rest).workload)
        )
        saved = loads - left
        return _is_worth_a_dispatch(saved, workload) and saved >= _LEAST_SHARE * loads

    def _take_out(
        self, excerpt: Excerpt, reason: str, producers: list[n.Kernel], computed: dict[str, Temps]
    ) -> n.Kernel:
        """Gives the rest of the kernel. A loop that is written twice is computed once."""
        kernel = excerpt.kernel
        workload = self.scheduler_of(kernel).workload
        if earlier := computed.get(text := dump(self._trial(excerpt, workload))):
            temps = dict(zip(excerpt.results, earlier.values(), strict=True))
            return self._optimised(excerpt.rest(temps), workload)
        first = excerpt.results[0].name
        name = self.unused_name(f"{kernel.members[0]}_{first}")
        new = excerpt.new_temps([self.unused_name(f"{v.name}_ahead") for v in excerpt.results])
        producer = self._optimised(excerpt.producer(name, new), workload)
        rest = self._optimised(excerpt.rest(new), workload)
        if objection := self.adopt(list(new.values()), [producer, rest]):
            self.notes.append((kernel.name, f"the loop for '{first}' stays in it: {objection}"))
            raise DeclinedError(objection)
        self.notes.append((kernel.name, f"the loop for '{first}' {reason}, and runs in {name}"))
        producers.append(producer)
        computed[text], self.origins[name] = new, kernel.members
        return rest


def _long_loops(workload: Workload) -> list[n.For]:
    """The outer ones first."""
    loops = [node for node in statements(*workload.flattened.body) if isinstance(node, n.For)]
    return [loop for loop in loops if is_long(loop, _LEAST_ROUNDS)][:_MOST_LOOPS]


def _excerpts(scheduler: Scheduler) -> Iterator[Excerpt]:
    workload = scheduler.workload
    for loop in _long_loops(workload):
        for results in results_of(loop, workload.flattened):
            with suppress(DeclinedError):
                yield Excerpt(workload.flattened, loop, results, workload.context)


def _inner_sums(workload: Workload) -> Iterator[Excerpt]:
    for loop in _long_loops(workload):
        *outer, innermost = nest_of(loop).loops
        is_candidate = outer and is_long(innermost, _LEAST_ROUNDS)
        if is_candidate and (found := with_inner_sum(workload.flattened, innermost)):
            kernel, inner = found
            with suppress(DeclinedError):
                yield Excerpt(kernel, inner, results_of(inner, kernel)[0], workload.context)


def _has_inner_loop(loop: n.For) -> bool:
    """One that is not simply further rounds of the same sums."""
    return own_effects(*nest_of(loop).body).loops or (
        own_effects(*loop.body).loops and bool(carried_by(loop).others)
    )


def _scan_parts(loop: n.For, workload: Workload) -> int:
    """A second pass over the input pays where a core would have few cells to run in step."""
    machine, rounds = workload.machine, round_count(loop, workload.context.values) or 0
    if not machine.stages or workload.cells > _FEW_SCANS * machine.cores or rounds < _LONG_SCAN:
        return 1
    return power_below(min(_AMPLE_SCANS * machine.cores / workload.cells, rounds / _LEAST_PART))


def _is_staged(scheduler: Scheduler) -> bool:
    return scheduler.cooperation.blocks is not None


def _loads_of(workload: Workload, kernel: n.Kernel) -> float:
    """Those of all cells, in a flattened form of its kernel."""
    reuse = Reuse(kernel, typical_values(kernel, workload.context.values))
    return workload.cells * sum(reuse.accesses.values())


def _is_worth_a_dispatch(loads: float, workload: Workload) -> bool:
    return loads >= max(_LEAST_LOADS, _LOADS_PER_INVOCATION * workload.machine.invocations)
