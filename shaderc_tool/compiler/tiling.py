"""Schedules a kernel as tiles of cells, each of which one invocation computes alone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from math import inf, prod

from shaderc_tool import pipeline
from shaderc_tool.analysis.effects import filtered_objects
from shaderc_tool.analysis.indices import indices_in
from shaderc_tool.analysis.ownership import accesses_in
from shaderc_tool.analysis.quads import QUAD
from shaderc_tool.compiler import cost_model
from shaderc_tool.compiler.cost_model import RegisterFile
from shaderc_tool.compiler.plain_group import is_best_as_written, plain_group
from shaderc_tool.compiler.reuse import per_tile, words_per_round
from shaderc_tool.compiler.slide_model import sliding_tile
from shaderc_tool.compiler.workload import TOO_DEEP, Scheduled, Workload
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.walk import statements
from shaderc_tool.lint.nesting import nests_too_deep
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.optimise.multiply_adds import chain_multiply_adds
from shaderc_tool.passes.schedule import KernelSchedule, Tile
from shaderc_tool.passes.schedule.tile import widen_single_cells
from shaderc_tool.passes.schedule.unroll import unroll_short_loops
from shaderc_tool.passes.schedule.widen import widen

_SUMS_TO_OVERLAP = 16  # words
_FEW_ACCESSES = 3  # with no more, there is nothing to gather
_LONG_ARITHMETIC = 4  # operations for each access
_CELLS_PER_SAMPLE = 4
_CROWDED = 1.15  # a guess at the time that is lost with half the invocations
_MOST_TRIES, _SLACK = 6, 1.2
_PAIR, _ROWS_TO_PAIR = Tile((1, 2, 1)), 16  # with fewer, an odd row's idle partner would count


class Tiling:
    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        self._applied: dict[tuple[Tile, int], tuple[n.Kernel, list[str]]] = {}

    def scheduled(self, wish: KernelSchedule | None) -> Scheduled:
        workload, remarks = self.workload, []
        square = None if wish or workload.kernel.fixes_group else plain_group(workload)
        if square and is_best_as_written(workload):
            kernel, note = replace(workload.kernel, workgroup=square), "left as it was written"
            return Scheduled(kernel, KernelSchedule(workgroup=square), [note])
        try:
            shape = wish.tile if wish else self._predicted_tile()
            unroll = wish.unroll if wish else self._predicted_unroll(shape)
            kernel, notes = self._apply(shape, unroll)
            if not (wish or shape.axes):
                remarks.append(
                    "not tiled: its cells share too little, or are too few, for it to pay"
                )
        except DeclinedError as reason:
            shape = Tile()
            unroll, wish = wish.unroll if wish else self._predicted_unroll(shape), None
            kernel, notes = self._apply(shape, unroll)
            remarks.append(f"not tiled: {reason}")
        chosen = kernel.workgroup or (wish and wish.workgroup) or (not shape.axes and square)
        group = chosen or workload.group_for(shape)
        schedule = KernelSchedule(shape, group, unroll)
        return Scheduled(replace(kernel, workgroup=group), schedule, notes + remarks)

    def _predicted_tile(self) -> Tile:
        workload = self.workload
        if sliding := sliding_tile(workload):
            return sliding
        tiles = cost_model.worthwhile_tiles(
            workload.reuse, workload.grid, self._traffic(), workload.machine, workload.packing
        )
        if not tiles and workload.is_brief_on_cpu:
            return _PAIR if self._waits_on_its_arithmetic() else self._crossing_tile()
        if workload.machine.register_file:
            return self._best_that_fits(tiles, workload.machine.register_file)
        return tiles[0][1] if tiles else Tile()

    def _best_that_fits(self, tiles: list[tuple[float, Tile]], registers: RegisterFile) -> Tile:
        """Applies them in turn, since only the code shows how many registers a tile takes."""
        best_time, best, most_held = inf, Tile(), inf
        for time, tile in tiles:
            if time >= best_time or len(self._applied) >= _MOST_TRIES:
                break
            if (held := self.workload.reuse.held_by(tile)) >= most_held:
                continue
            needed = registers.needed_by(self._apply(tile, self._predicted_unroll(tile))[0])
            if needed > registers.most:
                most_held = held * min(1, _SLACK * registers.most / needed)
                continue
            most_held = held  # only a leaner tile can still do better
            if (slowed := time * (_CROWDED if needed > registers.crowding else 1)) < best_time:
                best_time, best = slowed, tile
        return best

    def _waits_on_its_arithmetic(self) -> bool:
        """Code with vectors runs one invocation at a time, so only a second cell fills the waits.

        A tile would run both sides of a branch, where the core predicts one.
        """
        workload, reuse = self.workload, self.workload.reuse
        if workload.machine.lanes > 1 or reuse.is_scalar or reuse.loop_axes or workload.packing:
            return False
        return (
            sum(reuse.operations.values()) >= _LONG_ARITHMETIC * sum(reuse.accesses.values())
            and workload.grid[1] >= _ROWS_TO_PAIR
            and not any(isinstance(s, n.If) for s in statements(*workload.flattened.body))
        )

    def _crossing_tile(self) -> Tile:
        """Where scalars lie side by side along two axes, a square of them is all wide accesses."""
        workload, axes = self.workload, self.workload.layout.contiguous_axes
        is_crossed = workload.layout.has_unit_strides and len(axes) == 2 and 0 in axes
        if not is_crossed or not workload.reuse.is_scalar or workload.packing:
            return Tile()
        x, y, z = (QUAD if axis in axes else 1 for axis in range(3))
        baked = (evaluate(size) or 1 for size in workload.kernel.grid)  # 1 for a uniform
        is_ragged = any(size % side for size, side in zip(baked, (x, y, z), strict=False))
        is_few = workload.cells < x * y * z * workload.machine.invocations
        return Tile() if is_ragged or is_few else Tile((x, y, z))

    def _traffic(self) -> int:
        """The bytes that must come from memory, or go there, however the kernel is tiled."""
        kernel, values, total = self.workload.flattened, self.workload.values, 0
        for object_, accesses in accesses_in(kernel).items():
            size = [evaluate(side, values) for side in object_.size]
            if None in size:
                total += 16 * self.workload.cells
            else:
                cells = sum(indices_in(kernel).footprint(each, size, values) for each in accesses)
                total += min(cells, prod(size)) * object_.element.bytes
        for object_ in filtered_objects(kernel):
            cells = evaluate(build.chain("*", object_.size), values) or self.workload.cells
            total += min(cells, _CELLS_PER_SAMPLE * self.workload.cells) * object_.element.bytes
        return total

    def _predicted_unroll(self, shape: Tile) -> int:
        try:
            reuse = self.workload.reuse
            words = per_tile(reuse.words, shape) / reuse.most_rounds
        except DeclinedError:
            # Such a kernel's group may be large, which leaves each invocation few registers.
            words = 3 * words_per_round(self.workload.kernel)
        return cost_model.unroll_for(words, self.workload.machine)

    def _has_loads_to_gather(self) -> bool:
        try:
            return sum(self.workload.reuse.accesses.values()) > _FEW_ACCESSES
        except DeclinedError:
            return False

    def _steps(self, shape: Tile) -> Sequence[pipeline.Step]:
        workload = self.workload
        sums = per_tile(workload.reuse.registers, shape) if shape.axes else 0
        if workload.machine.is_cpu and sums < _SUMS_TO_OVERLAP:
            # Each multiply-add of a chain waits for the last, and a core has only other sums to do.
            return [step for step in pipeline.SCHEDULE if step.run is not chain_multiply_adds]
        if (
            workload.machine.stages
            and workload.context.drivers_unroll
            and workload.kernel.fixes_group
        ):
            return [step for step in pipeline.SCHEDULE if step.run is not unroll_short_loops]
        if workload.machine.stages and not shape.axes and not workload.kernel.fixes_group:
            return [
                pipeline.Step(widen_single_cells) if step.run is widen else step
                for step in pipeline.SCHEDULE
            ]
        return pipeline.SCHEDULE

    def _apply(self, shape: Tile, unroll: int) -> tuple[n.Kernel, list[str]]:
        workload = self.workload
        if shape.axes >> len(workload.kernel.grid):
            raise DeclinedError("the tile has more axes than the grid")
        if (shape, unroll) not in self._applied:
            flattens = bool(shape.axes) or self._has_loads_to_gather()
            schedule = KernelSchedule(shape, None, unroll)
            context = workload.context._replace(schedule=schedule, is_flattened=flattens, notes=[])
            kernel = workload.flattened if flattens else workload.kernel
            kernel, notes = pipeline.run(self._steps(shape), kernel, context), context.notes
            # The passes turn jumps into branches, one inside another.
            if nests_too_deep(kernel, workload.profile):
                if shape.axes:
                    raise DeclinedError(TOO_DEEP)
                kernel, notes = workload.kernel, [f"not unrolled: {TOO_DEEP}"]
            self._applied[shape, unroll] = kernel, notes
        return self._applied[shape, unroll]
