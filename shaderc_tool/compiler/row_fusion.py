"""Joins a reduction over rows to the kernel that applies its result to each cell of the row.

    kernel p[R] { … $t[gid.x] = s$; }  kernel q[N, R] { f(gid, $t[gid.y]$); }
    →   kernel p-q[R] { … t = s; for (x < N) f(ivec2(x, gid.x), t); }

The second grid may be any whose slowest part counts the rows, such as `[R * N]` or `[W, H, R]`.
It pays only where a team then shares the loops, and the row is still in registers or the cache.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import effects_of, objects_written_by
from shaderc_tool.analysis.numbering import Numbering
from shaderc_tool.compiler.scheduler import Scheduler
from shaderc_tool.compiler.twins import Twins
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.ir.stages import Stages, regrouped
from shaderc_tool.ir.types import INT
from shaderc_tool.ir.walk import rewrite, substitute, walk
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.digits import Digits, extent_of, values_at
from shaderc_tool.passes.optimise.fuse import Fusion
from shaderc_tool.passes.schedule import Sharing, groups

_LONGEST_ROW = 16_384  # the rows of all running teams must fit the cache


def with_rows_fused(
    stages: Sequence[n.Stage],
    fusion: Fusion,
    scheduler_of: Callable[[n.Kernel], Scheduler],
    twins: Twins,
    kept_apart: Collection[str],
) -> Stages:
    """For stages whose kernels `fusion` has placed already. Those in `kept_apart` stay."""

    def append(kernels: list[n.Kernel], kernel: n.Kernel, is_repeated: bool) -> None:
        if kernels and kernel.name not in kept_apart and _may_apply_to_rows(kernels[-1], kernel):
            with suppress(DeclinedError), twins.joining("rows", kernels[-1], kernel):
                first, workload = kernels[-1], scheduler_of(kernel).workload
                second = _as_loop_over(first.grid, workload.flattened)
                kernel = fusion.join(
                    *_by_positions(first, second, workload.context),
                    is_repeated=is_repeated,
                    pays=lambda joined: _keeps_its_row(scheduler_of(twins.first_alike(joined))),
                )
                kernels.pop()
        kernels.append(kernel)

    return regrouped(stages, append)


def _may_apply_to_rows(first: n.Kernel, second: n.Kernel) -> bool:
    a, b = effects_of(first), effects_of(second)
    passed, reread = (
        {p for p in places & b.reads if isinstance(p, n.Object)} for places in (a.writes, a.reads)
    )
    return a.loops and not b.loops and bool(passed and reread)


def _as_loop_over(grid: tuple[n.Expr, ...], kernel: n.Kernel) -> n.Kernel:
    """The kernel over this grid of rows, with a loop along each."""
    digits, form = Digits(kernel), Numbering().form
    endings = (digits.all[at:] for at in range(1, len(digits.all) + 1))
    count = form(build.chain("*", grid))
    if (rows := next((each for each in endings if form(extent_of(each)) == count), None)) is None:
        raise DeclinedError("its grid is not made of those rows")
    gid = [build.component(GID, axis) for axis in range(len(grid))]
    if [form(digit.extent) for digit in rows] == list(map(form, grid)):
        values = {digit.symbol: at for digit, at in zip(rows, gid, strict=True)}
    else:
        values = values_at(rows, build.position_in(gid, grid))
    x, columns = build.local("x", INT), digits.all[: len(digits.all) - len(rows)]
    values |= values_at(columns, build.expr(x))
    loop = groups.counted_loop(x, 0, extent_of(columns), 1, digits.kernel.body)
    return substitute(replace(kernel, grid=grid, body=(loop,)), values)


def _by_positions(first: n.Kernel, second: n.Kernel, context: Context) -> list[n.Kernel]:
    """With linear indices where axes would hide that cells are the same, or follow the loop."""
    spellings = defaultdict(set)
    for access in walk(first, second):
        if isinstance(access, n.Access):
            spellings[access.object].add(tuple(index.type for index in access.indices))
    # A `temp` at `[gid.xy]` is its invocation's own whatever its size, but by position only if the
    # grid's size is the same.
    mixed = {
        object_
        for object_, own in spellings.items()
        if len(own) > 1 and ((INT,) in own or object_ not in effects_of(first).writes)
    }
    linear = mixed.union(objects_written_by(second)).difference(context.textures)

    def change(node: Any) -> Any:
        if isinstance(node, n.Access) and node.object in linear:
            return replace(node, indices=(build.linear_index(node, context.sizes[node.object]),))
        return node

    return [rewrite(kernel, change) for kernel in (first, second)]


def _keeps_its_row(scheduler: Scheduler) -> bool:
    best, teams = next(scheduler.cooperation.proposals(), None), scheduler.cooperation.teams
    if not (teams and best and best.sharing is Sharing.ROWS):
        return False
    return all(
        teams.rounds_of(loop) <= _LONGEST_ROW and teams.parts_for(loop) == 1 for loop in teams.loops
    )
