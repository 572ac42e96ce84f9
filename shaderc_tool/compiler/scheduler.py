"""Chooses how a kernel runs: with invocations that work together, as a window, or in tiles."""

from __future__ import annotations

from collections.abc import Container, Sequence
from functools import cached_property
from typing import Protocol

from shaderc_tool.compiler.cooperation import Cooperation
from shaderc_tool.compiler.finishing import finished_by_last_group
from shaderc_tool.compiler.tiling import Tiling
from shaderc_tool.compiler.windows import Windows
from shaderc_tool.compiler.workload import Scheduled, Workload
from shaderc_tool.passes.schedule import KernelSchedule, Sharing


class Strategy(Protocol):
    @property
    def kinds(self) -> Container[Sharing]:
        """Those of sharing that only it can apply."""

    def scheduled(self, wish: KernelSchedule | None, remarks: list[str]) -> Scheduled | None:
        """None if it does not suit the kernel or the wish. `remarks` take its reasons."""


class Scheduler:
    """For one optimised kernel. The tuner asks it for many schedules."""

    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        self.cooperation = Cooperation(workload)
        self.windows = Windows(workload)
        self.tiling = Tiling(workload)

    def scheduled(self, wish: KernelSchedule | None) -> Scheduled:
        """By the wish if it can be met, and else as the cost models predict."""
        return self._first_of((self.cooperation, self.windows), wish) if wish else self._predicted

    @cached_property
    def _predicted(self) -> Scheduled:
        return self._first_of((self.cooperation, self.windows), None)

    def alone(self) -> Scheduled:
        """The best for invocations that share nothing."""
        return self._first_of((self.windows,), None)

    def _first_of(self, strategies: Sequence[Strategy], wish: KernelSchedule | None) -> Scheduled:
        """Tiling suits every kernel, and so comes last."""
        remarks: list[str] = []
        if self.workload.kernel.finisher:
            return _with_group_noted(finished_by_last_group(self.cooperation, wish), remarks)
        for strategy in strategies:
            if found := strategy.scheduled(wish, remarks):
                break
            if wish and wish.sharing in strategy.kinds:
                wish = None
        else:
            found = self.tiling.scheduled(wish)
        return _with_group_noted(found, remarks)


def _with_group_noted(found: Scheduled, remarks: list[str]) -> Scheduled:
    assert found.schedule.workgroup
    group = f"work group {'×'.join(map(str, found.schedule.workgroup))}"
    return found._replace(notes=[*remarks, *found.notes, group])
