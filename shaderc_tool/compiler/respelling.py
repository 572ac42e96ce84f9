"""Tries other spellings of a kernel's loops, and keeps those that open the way to a schedule."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from shaderc_tool.analysis.effects import effects_of
from shaderc_tool.compiler.cost_model import SECTOR
from shaderc_tool.compiler.fission_model import fits_an_object
from shaderc_tool.compiler.scheduler import Scheduler
from shaderc_tool.compiler.team_model import TeamModel
from shaderc_tool.compiler.workload import Workload
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.schedule import Sharing
from shaderc_tool.passes.schedule.counts import with_atomic_counts
from shaderc_tool.passes.schedule.excerpt import with_loop_as_axes
from shaderc_tool.passes.schedule.peeling import with_first_rounds_apart, with_passes_written_out
from shaderc_tool.passes.schedule.prefixes import with_prefixes_shared
from shaderc_tool.passes.schedule.previous_rounds import with_previous_rounds_recomputed
from shaderc_tool.passes.schedule.reorder import with_axis_first, with_loop_innermost
from shaderc_tool.passes.schedule.rescaled_sums import without_rescaling
from shaderc_tool.passes.schedule.shareable import shareable_loops
from shaderc_tool.passes.schedule.subtotals import without_subtotals

_LEAST_PREFIXES = 32  # cells along the axis
_MOST_CELLS = 2_000_000_000  # that an int counts


class Respelling(NamedTuple):
    rewrite: Callable[[Workload], n.Kernel]  # gives the flattened kernel itself, or a new one
    pays: Callable[[Scheduler, Scheduler], bool]  # for the old kernel and the new
    note: str
    needs_teams: bool = True


def _sharing_of(scheduler: Scheduler) -> Sharing:
    proposal = next(scheduler.cooperation.proposals(), None)
    return proposal.sharing if proposal else Sharing.NONE


def _saves_many_cells(old: Scheduler, new: Scheduler) -> bool:
    """With few, teams make all the prefixes sooner than one invocation runs through them."""
    cells, machine = old.workload.cells, old.workload.machine
    return cells >= max(_LEAST_PREFIXES * new.workload.cells, machine.invocations // 2)


def _is_staged(_: Scheduler, new: Scheduler) -> bool:
    return new.cooperation.blocks is not None


def _is_teamed(old: Scheduler, new: Scheduler) -> bool:
    return old.cooperation.blocks is None and _sharing_of(new) is Sharing.ROWS


def _is_shared(old: Scheduler, new: Scheduler) -> bool:
    return _has_become_shareable(old, new) and _sharing_of(new) is not Sharing.NONE


def _is_shared_or_staged(old: Scheduler, new: Scheduler) -> bool:
    """It may be a product only once an inner loop has left."""
    return _has_become_shareable(old, new) if new.workload.machine.stages else _is_shared(old, new)


def _has_become_shareable(old: Scheduler, new: Scheduler) -> bool:
    return old.cooperation.teams is None and new.cooperation.teams is not None


def _has_countable_cells(workload: Workload) -> bool:
    """Whether an `int` counts them for any uniforms, as it does an object's cells."""
    if (cells := evaluate(build.chain("*", workload.kernel.grid), wrap=False)) is not None:
        return bool(cells <= _MOST_CELLS)
    return fits_an_object(workload.kernel.grid, workload)


def _gains_from_cells(old: Scheduler, new: Scheduler) -> bool:
    """Bins and squares need a cell for each element, and a team takes only an outermost loop."""
    if not _has_countable_cells(new.workload) or old.cooperation.blocks:
        return False
    if not effects_of(new.workload.flattened).loops:
        return _sharing_of(new) in (Sharing.BINS, Sharing.SQUARES)
    teams = new.cooperation.teams
    stream = teams.stream(teams.loops) if teams else None
    is_along_rows = stream and stream.along_rounds <= SECTOR and not stream.is_reused
    return bool(is_along_rows) and _sharing_of(new) is Sharing.ROWS


def _has_columns(_: Scheduler, new: Scheduler) -> bool:
    return _sharing_of(new) is Sharing.COLUMNS


def _with_contiguous_axis_first(workload: Workload) -> n.Kernel:
    """Teams lie side by side along the first axis."""
    match list(workload.layout.contiguous_axes):
        case [axis] if max(workload.grid[:axis], default=1) > 1:
            return with_axis_first(workload.flattened, axis)
    return workload.flattened


def _with_contiguous_loops_innermost(workload: Workload) -> n.Kernel:
    """A team's lanes lie side by side along the innermost loop."""
    kernel = workload.flattened
    model = TeamModel(workload, kernel, shareable_loops(kernel))
    for loop in model.loops:
        if (level := model.better_innermost(loop)) is not None:
            kernel = with_loop_innermost(kernel, loop, level)
    return kernel


RESPELLINGS = (
    Respelling(
        lambda workload: with_prefixes_shared(workload.flattened),
        _saves_many_cells,
        "the cells along an axis share one running loop",
        needs_teams=False,
    ),
    Respelling(
        lambda workload: with_previous_rounds_recomputed(workload.flattened),
        _is_shared,
        "each round computes again what the one before it handed on",
    ),
    Respelling(
        lambda workload: with_first_rounds_apart(workload.flattened),
        _is_shared,
        "a loop's first round runs apart",
    ),
    Respelling(
        lambda workload: with_passes_written_out(workload.flattened),
        _is_shared,
        "the passes of its outer loop are written out",
    ),
    Respelling(
        lambda workload: without_rescaling(workload.flattened),
        _is_shared_or_staged,
        "a first pass finds the maximum by which its sums were rescaled",
    ),
    Respelling(
        lambda workload: without_subtotals(workload.flattened),
        _is_staged,
        "its inner loop adds straight to the outer loop's sum",
    ),
    Respelling(_with_contiguous_axis_first, _has_columns, "its contiguous axis comes first"),
    Respelling(_with_contiguous_loops_innermost, _is_teamed, "its contiguous loop runs innermost"),
    Respelling(
        lambda w: with_loop_as_axes(with_atomic_counts(w.flattened, w.context), w.context),
        _gains_from_cells,
        "each round of its loop became a cell",
    ),
)


def respelled(
    kernel: n.Kernel, scheduler_of: Callable[[n.Kernel], Scheduler], notes: list[tuple[str, str]]
) -> n.Kernel:
    for rewrite, pays, note, needs_teams in RESPELLINGS:
        old = scheduler_of(kernel)
        if needs_teams and not old.workload.machine.cooperates:
            continue
        with suppress(DeclinedError):
            is_new = (new := rewrite(old.workload)) is not old.workload.flattened
            if is_new and pays(old, scheduler_of(new := old.workload.optimised(new))):
                notes.append((kernel.name, note))
                kernel = new
    return kernel
