"""How a software renderer splits a long loop. It has no teams, so a part is one invocation's."""

from __future__ import annotations

from math import prod

from shaderc_tool.analysis.nests import carried_by, nest_of
from shaderc_tool.compiler.workload import Workload
from shaderc_tool.devices.workgroups import ceil_div
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Values, evaluate
from shaderc_tool.passes.schedule.split import Split

_LEAST_PART = 1024  # rounds
_MANY_STREAMS, _LONG_PART = 8, 7168  # with so many cells, short parts cost a quarter more
_MOST_PART = 16_384  # which stays well within llvmpipe's budget of rounds
_SAFE_SHARE = 0.75  # of that budget, for the loops of a kernel that stays whole
_FEW_CELLS = 32  # more make several groups, and so use several cores as they are
_LEAST_PARTS, _AMPLE_PARTS = 4, 32
_LEAST_WORK = 1 << 20  # operations and words, beside which a second dispatch costs about 3%
_LEAST_ROUNDS_FOR_LANES = 8192  # half of which take longer than a second dispatch


def cpu_split(workload: Workload, loop: n.For, values: Values) -> Split:
    counts = [evaluate(count, values) or 0 for count in nest_of(loop).counts]
    rounds, is_along_x = prod(counts), _leaves_lanes_idle(workload)
    needed = ceil_div(rounds, _MOST_PART) if _may_run_out(workload, rounds) else 1
    parts = max(needed, _parts_that_pay(workload, rounds))
    split = Split(workload.flattened, loop, None, parts, is_along_x=is_along_x)

    # Taken as one run of rounds, a nest divides in each, and its inner loop is not vectorised.
    enough = max(needed, min(parts, _AMPLE_PARTS, max(counts)))
    if any(search.companions for search in carried_by(loop).searches):
        counts = counts[:1]  # only the outermost loop's parts follow each other, as a search needs
    for level, count in enumerate(counts):
        if count >= enough:
            return split._replace(level=level, parts=min(parts, count), keeps_nest=True)
    return split


def _may_run_out(workload: Workload, rounds: int) -> bool:
    """Of the driver's budget, which all the loops of an invocation share."""
    budget, reuse = workload.profile.quirk("loop_budget"), workload.reuse
    are_counted = not reuse.loop_axes and rounds <= reuse.all_rounds
    return bool(budget) and not (are_counted and reuse.all_rounds <= _SAFE_SHARE * budget)


def _leaves_lanes_idle(workload: Workload) -> bool:
    """Whether the grid is one row, which does not fill whole vectors."""
    is_row = all(evaluate(side) == 1 for side in workload.kernel.grid[1:])
    return is_row and workload.cells <= _FEW_CELLS and workload.cells % workload.machine.lanes > 0


def _parts_that_pay(workload: Workload, rounds: int) -> int:
    machine, reuse, cells = workload.machine, workload.reuse, workload.cells
    work = cells * (sum(reuse.operations.values()) + sum(reuse.words.values()))
    doubles_lanes = _leaves_lanes_idle(workload) and 2 * cells <= machine.lanes
    pays = work >= _LEAST_WORK or (doubles_lanes and rounds >= _LEAST_ROUNDS_FOR_LANES)
    if cells > _FEW_CELLS or not pays:
        return 1
    parts = min(4 * machine.invocations // cells, rounds // _LEAST_PART)
    if cells >= _MANY_STREAMS:
        parts = min(parts, max(rounds // _LONG_PART, _LEAST_PARTS))
    return parts if parts >= _LEAST_PARTS else 1
