"""Decides which kernels get a second shader, so that one may assume sizes of whole quads.

Four scalars take one access only if rows are multiples of four, which a uniform need not be.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from shaderc_tool.analysis.effects import effects_of
from shaderc_tool.analysis.ownership import accesses_in
from shaderc_tool.analysis.quads import QUAD
from shaderc_tool.compiler.scheduler import Scheduler
from shaderc_tool.compiler.workload import Workload
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import INT
from shaderc_tool.ir.walk import symbols
from shaderc_tool.passes.schedule.quad_sizes import for_quads_and_otherwise
from shaderc_tool.passes.schedule.views import Views

_MANY_ACCESSES = 1 / 40  # for each term of a product; fewer hide behind its arithmetic


class RaggedSizes:
    def __init__(
        self, scheduler_of: Callable[[n.Kernel], Scheduler], unused_name: Callable[[str], str]
    ) -> None:
        self.scheduler_of = scheduler_of
        self.unused_name = unused_name
        self.notes: list[tuple[str, str]] = []  # a kernel's name, and what was done to it
        self.names: dict[str, str] = {}  # of each kernel's copy for other sizes

    def kernels_for(self, kernel: n.Kernel) -> list[n.Kernel]:
        """The one for whole quads keeps the name, and so any schedule that was tuned for it."""
        scheduler = self.scheduler_of(kernel)
        if not (sizes := _row_lengths(scheduler.workload)):
            return [kernel]
        for_quads, otherwise = for_quads_and_otherwise(kernel, sizes)
        if not _gains(scheduler, self.scheduler_of(for_quads)):
            return [kernel]
        name = self.names[kernel.name] = self.unused_name(f"{kernel.name}_ragged")
        listed = " and ".join(size.name for size in sizes)
        self.notes.append((kernel.name, f"is for {listed} in multiples of 4; else {name} runs"))
        return [for_quads, replace(otherwise, name=name, fused=kernel.members)]


def _row_lengths(workload: Workload) -> list[n.Symbol]:
    """The uniforms in the rows of its scalar buffers, that are expected to be multiples of four."""
    kernel, context = workload.kernel, workload.context
    buffers = filter(Views(kernel, context).suits, accesses_in(kernel))
    uniforms = symbols(*(context.sizes[object_][0] for object_ in buffers))
    sizes = (each for each in uniforms if each in kernel.sizes and each.type == INT)
    return [size for size in sizes if context.values[size] % QUAD == 0]


def _gains(general: Scheduler, for_quads: Scheduler) -> bool:
    """Other kernels than products and stencils come near memory's speed with single cells."""
    if general.cooperation.matrices:
        return True
    if not general.workload.machine.stages:
        return False
    if blocks := general.cooperation.blocks:
        if blocks.accesses_per_term(blocks.ranked()[0]) < _MANY_ACCESSES:
            return False
    elif not general.windows.applies:
        return False
    touched = effects_of(for_quads.scheduled(None).kernel).touches
    return any(isinstance(place, n.Object) and place.view_of for place in touched)
