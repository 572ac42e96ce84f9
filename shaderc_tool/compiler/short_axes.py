"""Moves into each invocation the few cells that read the same long stream.

    kernel k[N, 4] { for (i < K) s += $w[i, gid.x]$ * $x[i, gid.y]$; … }
    →   kernel k[N] { for (i < K) { w = $w[i, gid.x]$; s0 += w * $x[i, 0]$; s1 += …; } … }

So few cells make no block of a product, and a team for each would read the stream again.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from shaderc_tool import pipeline
from shaderc_tool.analysis.variance import variance_in
from shaderc_tool.compiler.scheduler import Scheduler
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.digits import Digit, Digits
from shaderc_tool.passes.schedule import KernelSchedule, Tile
from shaderc_tool.passes.schedule.tile import tile

_MOST_CELLS = 12
_LEAST_BYTES = 1 << 22  # of the stream; a smaller one is soon in the cache

SchedulerOf = Callable[[n.Kernel], Scheduler]


def with_short_axis_inside(kernel: n.Kernel, scheduler_of: SchedulerOf) -> tuple[n.Kernel, int]:
    """Also gives the cells of the old grid that one of the new holds."""
    scheduler = scheduler_of(kernel)
    workload = scheduler.workload
    if (
        not workload.machine.stages
        or scheduler.cooperation.blocks
        or not scheduler.cooperation.teams
    ):
        return kernel, 1
    digits = Digits(workload.flattened)
    for digit in digits.all:
        if 1 < (cells := evaluate(digit.extent, workload.context.values) or 0) <= _MOST_CELLS:
            with suppress(DeclinedError):
                joined = _joined_along(digit, cells, digits, scheduler_of)
                if _shares(scheduler_of(joined)):
                    return joined, cells
    return kernel, 1


def _shares(scheduler: Scheduler) -> bool:
    """Whether its loops go to teams, or are split. If not, a tile does the same."""
    teams = scheduler.cooperation.teams
    return bool(
        teams and (any(teams.proposals()) or max(map(teams.parts_for, teams.loops), default=1) > 1)
    )


def _joined_along(digit: Digit, cells: int, digits: Digits, scheduler_of: SchedulerOf) -> n.Kernel:
    others = [each for each in digits.all if each is not digit]
    axes = [axis for axis in (others[:1], others[1:]) if axis]
    scheduler = scheduler_of(digits.regridded([*axes, [digit]]))
    workload, teams = scheduler.workload, scheduler.cooperation.teams
    stream = teams.stream(teams.loops) if teams else None
    if not stream or stream.bytes < _LEAST_BYTES:
        raise DeclinedError("it reads no long stream")
    if variance_in(workload.flattened).of(stream.access) >> len(axes) & 1:
        raise DeclinedError("those cells read different streams")
    x, y, z = (cells if axis == len(axes) else 1 for axis in range(3))
    schedule = KernelSchedule(Tile((x, y, z)))
    context = workload.context._replace(schedule=schedule, splits_interior=False, notes=[])
    return pipeline.run(pipeline.OPTIMISE, tile(workload.flattened, context), context)
