"""Decides whether a long filter along a row is written as a product, and with how wide rows."""

from __future__ import annotations

from collections.abc import Callable

from shaderc_tool import pipeline
from shaderc_tool.analysis.nests import count_of, typical_values
from shaderc_tool.compiler.scheduler import Scheduler
from shaderc_tool.compiler.slide_model import sliding_tile
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.schedule.toeplitz import Filter
from shaderc_tool.passes.schedule.trace import MOST_ROUNDS

_WIDTHS = 16, 32, 64
_LEAST_ROWS = 8
_LEAST_TERMS = 1 << 25  # of the whole kernel; fewer take about as long as a dispatch


def filter_as_product(
    kernel: n.Kernel, scheduler_of: Callable[[n.Kernel], Scheduler]
) -> n.Kernel | None:
    """Shorter filters suit a window, and those that also run down the rows a tall tile."""
    scheduler = scheduler_of(kernel)
    workload = scheduler.workload
    try:
        if not workload.machine.stages or scheduler.cooperation.blocks or sliding_tile(workload):
            return None
        found = Filter(workload.flattened)
        values = typical_values(workload.flattened, workload.context.values)
        taps, rounds = (evaluate(c, values) or 0 for c in (count_of(found.loop), found.nest.rounds))
        if taps <= MOST_ROUNDS or workload.cells * rounds < _LEAST_TERMS:
            return None
        context = workload.context._replace(notes=[])
        products = [
            pipeline.run(pipeline.OPTIMISE, found.as_product(width), context)
            for width in _WIDTHS
            if width * abs(found.shift) <= taps and width * _LEAST_ROWS <= workload.grid[0]
        ]
    except DeclinedError:
        return None
    times = {
        product: blocks.time(blocks.ranked()[0])
        for product in products
        if (blocks := scheduler_of(product).cooperation.blocks)
    }
    return min(times, key=times.__getitem__, default=None)
