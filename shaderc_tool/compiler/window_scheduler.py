"""Schedules a stencil, with the producers that it recomputes, as a sliding window."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from math import prod

from shaderc_tool import pipeline
from shaderc_tool.analysis.ownership import accesses_in
from shaderc_tool.compiler.scheduler import Scheduled, Scheduler, group_note
from shaderc_tool.compiler.window_model import Prediction, WindowModel
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Values, evaluate
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.schedule import KernelSchedule, Sharing, Tile

_LEAST_GAIN = 1.3  # over single cells; the general tiler gets a part of that too
_STENCIL_ACCESSES = range(7, 200)  # of one cell; with fewer, the general tiler is as good


class WindowScheduler(Scheduler):
    """Other kernels are left to the general scheduler."""

    def __init__(self, kernel: n.Kernel, values: Values, context: Context) -> None:
        super().__init__(kernel, values, context)
        self._windows: dict[Tile, tuple[n.Kernel, list[str]]] = {}

    @cached_property
    def _traceable(self) -> n.Kernel:
        if not self.kernel.recomputed:
            return self.flattened
        return pipeline.run(pipeline.FLATTEN_STENCIL, self.kernel, self.context)

    @cached_property
    def _model(self) -> WindowModel:
        traffic = 0
        for object_ in accesses_in(self.kernel):
            size = [evaluate(side, self.values) for side in object_.size]
            traffic += prod(self.grid if None in size else size) * object_.element.bytes
        return WindowModel(self._traceable, self.context, self.grid, traffic)

    @cached_property
    def prediction(self) -> Prediction:
        """Declines if the kernel can be no window."""
        return self._model.best()

    @cached_property
    def _pays_unfused(self) -> bool:
        """Whether a kernel that recomputes nothing is a stencil that gains from a window."""
        try:
            return (
                self.machine.is_measured
                and self._loads_move_with_the_cell()
                and self._model.cells_overlap
                and self._model.time(Tile()) >= _LEAST_GAIN * self.prediction.time
            )
        except DeclinedError:
            return False

    def _loads_move_with_the_cell(self) -> bool:
        """Those that stay put along some axes, as in a matmul, suit the general tiler."""
        grid_axes = sum(1 << axis for axis, side in enumerate(self.grid) if side > 1)
        moving = {axes: count for axes, count in self.reuse.accesses.items() if axes & grid_axes}
        is_along_all = all(axes & grid_axes == grid_axes for axes in moving)
        return is_along_all and int(sum(moving.values())) in _STENCIL_ACCESSES

    def scheduled(self, wish: KernelSchedule | None) -> Scheduled:
        if not self.kernel.recomputed:
            return super().scheduled(wish)
        return self.alone(wish if wish and wish.sharing is Sharing.NONE else None)

    def alone(self, wish: KernelSchedule | None) -> Scheduled:
        # A window has no loops to unroll, and cells that lie far apart would share nothing.
        suits_wish = not wish or (wish.unroll == 1 and not wish.tile.strided)
        if not (self.kernel.recomputed or (suits_wish and self._pays_unfused)):
            return super().alone(wish)
        try:
            return self._as_window(wish)
        except DeclinedError as reason:
            kernel, schedule, notes = self.alone(None) if wish else super().alone(None)
            return Scheduled(kernel, schedule, [f"not tiled as intended: {reason}", *notes])

    def _as_window(self, wish: KernelSchedule | None) -> Scheduled:
        tile = Tile(wish.tile.size) if wish else self.prediction.tile
        if tile.axes >> len(self.kernel.grid):
            raise DeclinedError("the tile has more axes than the grid")
        if tile not in self._windows:
            context = self.context._replace(schedule=KernelSchedule(tile), notes=[])
            kernel = pipeline.run(pipeline.WINDOW, self._traceable, context)
            self._windows[tile] = kernel, context.notes
        kernel, notes = self._windows[tile]
        group = (wish and wish.workgroup) or self.group_for(tile)
        notes = [*notes, group_note(group)]
        return Scheduled(replace(kernel, workgroup=group), KernelSchedule(tile, group), notes)
