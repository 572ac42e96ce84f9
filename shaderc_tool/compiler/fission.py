"""Gives each of a kernel's loops a grid that suits it, as `fission_model.py` decides."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain

from shaderc_tool.analysis.dump import dump
from shaderc_tool.analysis.effects import effects_of, first_qualified
from shaderc_tool.compiler.filter_model import filter_as_product
from shaderc_tool.compiler.fission_model import FissionModel, scan_parts
from shaderc_tool.compiler.respelling import respelled
from shaderc_tool.compiler.scheduler import Scheduler
from shaderc_tool.compiler.short_axes import with_short_axes_inside
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.stages import Stages, map_kernels
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.schedule.excerpt import Excerpt, Temps
from shaderc_tool.passes.schedule.scan_parts import scan_in_parts
from shaderc_tool.passes.schedule.shareable import team_loops, unshareable_in

Producers = dict[str, tuple[n.Kernel, Temps]]  # by their text, which tells equal ones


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
        self.model = FissionModel(scheduler_of, self.notes)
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
        """The kernels that run in its place, in order."""
        if kernel.fixes_group or not effects_of(kernel).loops or first_qualified(kernel, "precise"):
            return [kernel]
        producers: Producers = {}
        with suppress(DeclinedError):
            kernel = self.model.with_loop_as_axes(kernel)
        kernel = respelled(kernel, self.scheduler_of, self.notes)
        kernel = self._without_leavers(kernel, producers)
        if producers:
            kernel = respelled(kernel, self.scheduler_of, self.notes)
        with suppress(DeclinedError):
            kernel = self._without_leavers(self._with_scan_in_parts(kernel, producers), producers)
        return list(map(self._regrouped, (*(each for each, _ in producers.values()), kernel)))

    def _without_leavers(self, kernel: n.Kernel, producers: Producers) -> n.Kernel:
        with suppress(DeclinedError):
            while found := self.model.next_to_leave(kernel):
                kernel = self._take_out(*found, producers)
        return kernel

    def _with_scan_in_parts(self, kernel: n.Kernel, producers: Producers) -> n.Kernel:
        workload = self.scheduler_of(kernel).workload
        flattened = workload.flattened
        scans = [loop for loop in team_loops(flattened) if unshareable_in(loop, flattened)]
        if len(scans) != 1 or (parts := scan_parts(scans[0], workload)) == 1:
            raise DeclinedError("it has no long scan")
        excerpt = Excerpt(*scan_in_parts(flattened, scans[0], parts), workload.context)
        return self._take_out(excerpt, f"totals {parts} parts of a scan", producers)

    def _take_out(self, excerpt: Excerpt, reason: str, producers: Producers) -> n.Kernel:
        """Gives the rest of the kernel. A loop that is written twice is computed once."""
        kernel = excerpt.kernel
        optimised = self.scheduler_of(kernel).workload.optimised
        if (text := dump(self.model.trial(excerpt).workload.kernel)) in producers:
            _, earlier = producers[text]
            return optimised(
                excerpt.rest(dict(zip(excerpt.results, earlier.values(), strict=True)))
            )
        first = excerpt.results[0].name
        name = self.unused_name(f"{kernel.members[0]}_{first}")
        temps = excerpt.new_temps([self.unused_name(f"{v.name}_ahead") for v in excerpt.results])
        producer, rest = optimised(excerpt.producer(name, temps)), optimised(excerpt.rest(temps))
        if objection := self.adopt(list(temps.values()), [producer, rest]):
            self.notes.append((kernel.name, f"the loop for '{first}' stays in it: {objection}"))
            raise DeclinedError(objection)
        self.notes.append((kernel.name, f"the loop for '{first}' {reason}, and runs in {name}"))
        producers[text], self.origins[name] = (producer, temps), kernel.members
        return rest

    def _regrouped(self, kernel: n.Kernel) -> n.Kernel:
        """With another grid, where its cells then share more."""
        if product := filter_as_product(kernel, self.scheduler_of):
            self.notes.append((kernel.name, "its filter became a product of rows and shifted taps"))
            return product
        kernel, cells = with_short_axes_inside(kernel, self.scheduler_of)
        if cells > 1:
            self.notes.append((kernel.name, f"{cells} cells that read the same stream became one"))
        return kernel
