"""Moves into each invocation the few cells that read the same long stream.

    kernel k[N, 4] { for (i < K) s += $w[i, gid.x]$ * $x[i, gid.y]$; … }
    →   kernel k[N] { for (i < K) { w = $w[i, gid.x]$; s0 += w * $x[i, 0]$; s1 += …; } … }

So few cells make no block of a product, and a team for each would read the stream again.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from shaderc_tool.analysis.nests import carried_by
from shaderc_tool.compiler.cost_model import SECTOR
from shaderc_tool.compiler.scheduler import Scheduler
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.digits import Digit, Digits
from shaderc_tool.passes.schedule import KernelSchedule, Tile
from shaderc_tool.passes.schedule.groups import at_cell
from shaderc_tool.passes.schedule.slide import slides_in
from shaderc_tool.passes.schedule.tile import tile

_MOST_SUMS = 12  # if the loop is split, each takes a buffer
_LEAST_BYTES = 1 << 22  # of the stream; a smaller one is soon in the cache

SchedulerOf = Callable[[n.Kernel], Scheduler]


def with_short_axes_inside(kernel: n.Kernel, scheduler_of: SchedulerOf) -> tuple[n.Kernel, int]:
    """Also gives the cells of the old grid that one of the new holds."""
    cooperation = scheduler_of(kernel).cooperation
    if not cooperation.workload.machine.stages or cooperation.blocks or not cooperation.teams:
        return kernel, 1
    sums = max((len(carried_by(loop).reductions) for loop in cooperation.teams.loops), default=0)
    best, held = (kernel, 1), 1
    while found := _with_one_inside(kernel, _MOST_SUMS // (max(sums, 1) * held), scheduler_of):
        kernel, held = found[0], held * found[1]
        if _shares(scheduler_of(kernel)):
            best = kernel, held
    return best


def _with_one_inside(
    kernel: n.Kernel, most: int, scheduler_of: SchedulerOf
) -> tuple[n.Kernel, int] | None:
    workload = scheduler_of(kernel).workload
    digits = Digits(workload.flattened)
    for digit in digits.all:
        cells = evaluate(digit.extent, workload.context.values) or 0
        if 1 < cells <= most:
            with suppress(DeclinedError):
                return _joined_along(digit, cells, digits, scheduler_of), cells
    return None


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
    if not teams or not stream or not stream.access or stream.bytes < _LEAST_BYTES:
        raise DeclinedError("it reads no long stream")
    if workload.reuse.loop_axes >> len(axes) & 1:
        raise DeclinedError("those cells run different rounds")
    slides = any(slide.axis == len(axes) for slide in slides_in(workload.flattened))
    if teams.bytes_along(stream.access, len(axes)) > SECTOR and not slides:
        raise DeclinedError("those cells read different streams")
    x, y, z = (cells if axis == len(axes) else 1 for axis in range(3))
    schedule = KernelSchedule(Tile((x, y, z)))
    context = workload.context._replace(schedule=schedule, splits_interior=False, notes=[])
    tiled = tile(workload.flattened, context)
    if evaluate(tiled.grid[-1]) == 1:
        tiled = at_cell(
            tiled, [build.component(GID, a) if a < len(axes) else build.expr(0) for a in range(3)]
        )
    return workload.optimised(tiled)
