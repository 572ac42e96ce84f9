"""Schedules a stencil, with the producers that it recomputes, as a sliding window."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from math import prod
from operator import itemgetter

from shaderc_tool import pipeline
from shaderc_tool.analysis.ownership import accesses_in
from shaderc_tool.compiler.window_model import Prediction, WindowModel
from shaderc_tool.compiler.workload import Scheduled, Workload
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.schedule import KernelSchedule, Sharing, Tile

_LEAST_GAIN = 1.3  # over single cells; the general tiler gets a part of that too
_STENCIL_ACCESSES = range(7, 200)  # of one cell; with fewer, the general tiler is as good


class Windows:
    kinds = (Sharing.LINES,)

    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        # Only GPUs that were measured get a second copy of the code for the interior.
        self.context = workload.context._replace(splits_interior=workload.machine.stages)
        self._applied: dict[Tile, tuple[n.Kernel, list[str]]] = {}

    def scheduled(self, wish: KernelSchedule | None, remarks: list[str]) -> Scheduled | None:
        # A window has no loops to unroll, and cells that lie far apart would share nothing.
        suits_wish = not wish or (wish.unroll == 1 and not wish.tile.strided)
        is_asked = self.workload.kernel.recomputed or (wish and wish.sharing is Sharing.LINES)
        if not (is_asked or (suits_wish and self._pays_unfused)):
            return None
        for schedule in self._candidates(wish, remarks):
            try:
                return self._as_window(schedule)
            except DeclinedError as reason:
                remarks.append(f"not tiled as intended: {reason}")
        return None

    def _candidates(
        self, wish: KernelSchedule | None, remarks: list[str]
    ) -> Iterator[KernelSchedule]:
        if wish:
            yield wish
        try:
            predicted = self.prediction.schedule
        except DeclinedError as reason:
            remarks.append(f"not tiled as intended: {reason}")
        else:
            yield from dict.fromkeys([predicted, KernelSchedule(predicted.tile)])

    @cached_property
    def _model(self) -> WindowModel:
        workload, traffic = self.workload, 0
        for object_ in accesses_in(workload.kernel):
            size = [evaluate(side, workload.values) for side in object_.size]
            traffic += prod(workload.grid if None in size else size) * object_.element.bytes
        return WindowModel(workload.as_stencil, self.context, workload.grid, traffic)

    @cached_property
    def prediction(self) -> Prediction:
        """Declines if the kernel can be no window."""
        return self._model.best()

    @property
    def applies(self) -> bool:
        return bool(self.workload.kernel.recomputed) or self._pays_unfused

    def proposals(self) -> list[KernelSchedule]:
        """For the tuner, the best first."""
        if not self.applies:
            return []
        schedules = (each.schedule for each in sorted(self._model.predictions(), key=itemgetter(0)))
        return [
            s._replace(workgroup=s.workgroup or self.workload.group_for(s.tile)) for s in schedules
        ]

    @cached_property
    def _pays_unfused(self) -> bool:
        """Whether a kernel that recomputes nothing is a stencil that gains from a window."""
        try:
            return (
                self.workload.machine.is_measured
                and self._loads_move_with_the_cell()
                and self._model.probe.cells_overlap
                and self._model.time(Tile()) >= _LEAST_GAIN * self.prediction.time
            )
        except DeclinedError:
            return False

    def _loads_move_with_the_cell(self) -> bool:
        """Those that stay put along some axes, as in a matmul, suit the general tiler."""
        grid_axes = sum(1 << axis for axis, side in enumerate(self.workload.grid) if side > 1)
        accesses = self.workload.reuse.accesses
        moving = {axes: count for axes, count in accesses.items() if axes & grid_axes}
        is_along_all = all(axes & grid_axes == grid_axes for axes in moving)
        return is_along_all and int(sum(moving.values())) in _STENCIL_ACCESSES

    def _as_window(self, schedule: KernelSchedule) -> Scheduled:
        workload, tile = self.workload, Tile(schedule.tile.size)
        if tile.axes >> len(workload.kernel.grid):
            raise DeclinedError("the tile has more axes than the grid")
        if schedule.sharing is Sharing.LINES:
            return workload.by_groups(pipeline.WINDOW_ON_LINES, workload.as_stencil, schedule)
        if tile not in self._applied:
            context = self.context._replace(schedule=KernelSchedule(tile), notes=[])
            kernel = pipeline.run(pipeline.WINDOW, workload.as_stencil, context)
            self._applied[tile] = kernel, context.notes
        kernel, notes = self._applied[tile]
        group = schedule.workgroup or workload.group_for(tile)
        return Scheduled(replace(kernel, workgroup=group), KernelSchedule(tile, group), notes)
