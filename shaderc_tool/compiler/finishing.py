"""Schedules the parts of a split loop, with the kernel that adds them up in their last group."""

from __future__ import annotations

from shaderc_tool.compiler.cooperation import Cooperation
from shaderc_tool.compiler.workload import Scheduled, Workload
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.schedule import KernelSchedule, Sharing
from shaderc_tool.passes.schedule.last_group import with_second_in_last_group


def finished_by_last_group(cooperation: Cooperation, wish: KernelSchedule | None) -> Scheduled:
    """Declines unless the wish, or else a prediction, gives each group one team."""
    reason = "its parts are not taken by one team to a group"
    for schedule in filter(None, (wish, *cooperation.proposals())):
        if schedule.sharing is Sharing.ROWS and (schedule.workgroup or ())[1:] == (1, 1):
            try:
                return _joined(cooperation, schedule)
            except DeclinedError as error:
                reason = str(error)
    raise DeclinedError(reason)


def _joined(cooperation: Cooperation, schedule: KernelSchedule) -> Scheduled:
    workload = cooperation.workload
    assert workload.kernel.finisher
    second, ended = workload.kernel.finisher
    parts = cooperation.applied(schedule)
    rest = Cooperation(Workload(second, workload.values, workload.context)).applied(schedule)
    kernel = with_second_in_last_group(parts.kernel, rest.kernel, ended)
    workload.require_to_fit(kernel)
    notes = [*parts.notes, "the last of its groups to end adds up the parts"]
    return Scheduled(kernel, schedule, notes)
