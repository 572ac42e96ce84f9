"""Picks the tile of a long filter, whose cells share their loads from round to round."""

from __future__ import annotations

from shaderc_tool.analysis.nests import count_of, nest_of, typical_values
from shaderc_tool.compiler.reuse import per_tile
from shaderc_tool.compiler.workload import Workload
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.passes.schedule import Tile
from shaderc_tool.passes.schedule.slide import slides_in

_SIDES = range(20, 5, -1)
_LEAST_TAPS = 7
_LEAST_SHARE = 1 / 3  # of the loads
_LITTLE_WASTE = 1.05


def sliding_tile(workload: Workload) -> Tile | None:
    """Only across rows, where neighbouring invocations still load neighbouring cells."""
    machine, reuse, kernel = workload.machine, workload.reuse, workload.flattened
    if not machine.stages or workload.packing or reuse.loop_axes:
        return None
    values = typical_values(kernel, workload.context.values)
    for outermost, loop, axis, loads in slides_in(kernel):
        rounds = evaluate(nest_of(outermost).rounds, values) or 0
        taps = evaluate(count_of(loop), values) or 0
        if (
            axis == 0
            or taps < _LEAST_TAPS
            or loads * rounds < _LEAST_SHARE * sum(reuse.accesses.values())
        ):
            continue
        # A tile that divides the grid needs no second copy of its loops, with guards.
        size = workload.grid[axis]
        for side in sorted(_SIDES, key=lambda side: size % side > 0):
            tile = Tile((1, side, 1) if axis == 1 else (1, 1, side))
            if (
                per_tile(reuse.registers, tile) <= machine.registers
                and workload.cells >= side * machine.invocations
                and size + -size % side <= _LITTLE_WASTE * size
            ):
                return tile
    return None
