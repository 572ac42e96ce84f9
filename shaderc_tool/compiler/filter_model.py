"""Decides whether a long filter along a row is written as a product."""

from __future__ import annotations

from collections.abc import Callable

from shaderc_tool.analysis.nests import count_of, typical_values
from shaderc_tool.compiler.scheduler import Scheduler
from shaderc_tool.compiler.slide_model import sliding_tile
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.schedule.toeplitz import Filter

_WIDTH = 16  # of a row of cells; wider ones waste rounds, and narrower ones stage too much
_LEAST_TAPS, _LEAST_CELLS = 64, 8 * _WIDTH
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
        is_long = taps >= max(_LEAST_TAPS, _WIDTH * abs(found.shift))
        is_large = workload.cells * rounds >= _LEAST_TERMS and workload.grid[0] >= _LEAST_CELLS
        if not (is_long and is_large):
            return None
        product = workload.optimised(found.as_product(_WIDTH))
    except DeclinedError:
        return None
    return product if scheduler_of(product).cooperation.blocks else None
