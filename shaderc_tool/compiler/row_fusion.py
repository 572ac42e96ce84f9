"""Joins a reduction over rows to the kernel that applies its result to each cell of the row.

    kernel p[R] { … $t[gid.x] = s$; }  kernel q[N, R] { f(gid, $t[gid.y]$); }
    →   kernel p-q[R] { … t = s; for (x < N) f(ivec2(x, gid.x), t); }

It pays only where a team then shares the loops, and the row is still in registers or the cache.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace

from shaderc_tool.analysis.effects import effects_of
from shaderc_tool.compiler.scheduler import Scheduler
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.ir.types import INT
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.optimise.fuse import Fusion, regrouped
from shaderc_tool.passes.schedule import Sharing, groups

_LONGEST_ROW = 16_384  # the rows of all running teams must fit the cache


def with_rows_fused(
    stages: Sequence[n.Stage],
    fusion: Fusion,
    scheduler_of: Callable[[n.Kernel], Scheduler],
    kept_apart: Collection[str],
) -> list[n.Stage]:
    """For stages whose kernels `fusion` has placed already. Those in `kept_apart` stay."""

    def append(kernels: list[n.Kernel], kernel: n.Kernel, is_repeated: bool) -> None:
        if kernels and kernel.name not in kept_apart and _may_apply_to_rows(kernels[-1], kernel):
            with suppress(DeclinedError):
                kernel = fusion.join(
                    kernels[-1],
                    _as_loop_along_x(scheduler_of(kernel).workload.flattened),
                    is_repeated=is_repeated,
                    pays=lambda joined: _keeps_its_row(scheduler_of(joined)),
                )
                kernels.pop()
        kernels.append(kernel)

    return regrouped(stages, append)


def _may_apply_to_rows(first: n.Kernel, second: n.Kernel) -> bool:
    a, b = effects_of(first), effects_of(second)
    passed, reread = (
        {p for p in places & b.reads if isinstance(p, n.Object)} for places in (a.writes, a.reads)
    )
    return (
        len(second.grid) == len(first.grid) + 1
        and a.loops
        and not b.loops
        and bool(passed and reread)
    )


def _as_loop_along_x(kernel: n.Kernel) -> n.Kernel:
    x = build.local("x", INT)
    cell = [build.expr(x), build.component(GID, 0), build.component(GID, 1)]
    body = groups.at_cell(n.Block(kernel.body), cell).body
    loop = groups.counted_loop(x, 0, kernel.grid[0], 1, body)
    return replace(kernel, grid=kernel.grid[1:], body=(loop,))


def _keeps_its_row(scheduler: Scheduler) -> bool:
    best, teams = next(scheduler.cooperation.proposals(), None), scheduler.cooperation.teams
    if not (teams and best and best.sharing is Sharing.ROWS):
        return False
    return all(
        teams.rounds_of(loop) <= _LONGEST_ROW and teams.parts_for(loop) == 1 for loop in teams.loops
    )
