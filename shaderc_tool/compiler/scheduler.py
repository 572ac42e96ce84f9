"""Chooses a kernel's schedule with the cost model, and has the passes apply it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from math import prod
from typing import NamedTuple

from shaderc_tool import pipeline
from shaderc_tool.analysis.effects import effects_of
from shaderc_tool.analysis.indices import indices_in
from shaderc_tool.analysis.numbering import constant
from shaderc_tool.analysis.ownership import accesses_in
from shaderc_tool.compiler import cost_model
from shaderc_tool.compiler.cooperation import Cooperation
from shaderc_tool.compiler.reuse import Reuse, per_tile, words_per_round
from shaderc_tool.devices.workgroups import ceil_div
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Values, evaluate
from shaderc_tool.ir.types import INT
from shaderc_tool.lint.nesting import nests_too_deep
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.legalise.entry import group_counts
from shaderc_tool.passes.schedule import KernelSchedule, Sharing, Tile
from shaderc_tool.passes.schedule.packing import Packing, packing_of
from shaderc_tool.plan.demands import launch_demands
from shaderc_tool.plan.limit_check import violations

_UNIT_STRIDES = constant(1), constant(-1)
_FEW_ACCESSES = 3  # with no more, there is nothing to gather
_TOO_DEEP = "its branches would nest deeper than this driver follows"
_NOMINAL_SIZE = 1024  # of an axis whose parameter has no value yet


class Scheduled(NamedTuple):
    kernel: n.Kernel
    schedule: KernelSchedule
    notes: list[str]  # what was done, and why not more


def group_note(group: n.Triple) -> str:
    return f"work group {'×'.join(map(str, group))}"


def expected_grid(kernel: n.Kernel, values: Values) -> list[int]:
    sides = (evaluate(side, values) for side in build.padded(kernel.grid))
    return [_NOMINAL_SIZE if side is None else max(side, 1) for side in sides]


class Scheduler:
    """For one optimised kernel. The tuner asks it for many schedules."""

    def __init__(self, kernel: n.Kernel, values: Values, context: Context) -> None:
        self.kernel = kernel
        self.values = values
        self.profile = context.profile
        self.machine = cost_model.machine_of(context.profile)
        nominal = {p: _NOMINAL_SIZE for p, v in values.items() if v is None and p.type == INT}
        self.context = context._replace(
            splits_interior=self.machine.splits_interior, values={**values, **nominal}
        )
        self.grid = expected_grid(kernel, values)
        self._applied: dict[tuple[Tile, int], tuple[n.Kernel, list[str]]] = {}

    @cached_property
    def _flattened_or_reason(self) -> n.Kernel | str:
        try:
            return pipeline.run(pipeline.FLATTEN, self.kernel, self.context)
        except DeclinedError as reason:
            return str(reason)

    @property
    def flattened(self) -> n.Kernel:
        if isinstance(result := self._flattened_or_reason, str):
            raise DeclinedError(result)
        return result

    @cached_property
    def reuse(self) -> Reuse:
        return Reuse(self.flattened, self.values)

    @cached_property
    def packing(self) -> Packing | None:
        return packing_of(self.flattened, self.context)

    @cached_property
    def cooperation(self) -> Cooperation:
        return Cooperation(self.flattened, self.grid, self.context)

    def _traffic(self) -> int:
        """The bytes that must come from memory, or go there, however the kernel is tiled."""
        indices, total = indices_in(self.flattened), 0
        for object_, accesses in accesses_in(self.flattened).items():
            size = [evaluate(side, self.values) for side in object_.size]
            if None in size:
                total += 16 * prod(self.grid)
            else:
                cells = sum(indices.footprint(access, size, self.values) for access in accesses)
                total += min(cells, prod(size)) * object_.element.bytes
        return total

    def _predicted_unroll(self, shape: Tile) -> int:
        try:
            words = per_tile(self.reuse.words, shape) / self.reuse.most_rounds
        except DeclinedError:
            # Such a kernel's group may be large, which leaves each invocation few registers.
            words = 3 * words_per_round(self.kernel)
        return cost_model.unroll_for(words, self.machine)

    def _has_loads_to_gather(self) -> bool:
        is_flattened = not isinstance(self._flattened_or_reason, str)
        return is_flattened and sum(self.reuse.accesses.values()) > _FEW_ACCESSES

    def _apply(self, shape: Tile, unroll: int) -> tuple[n.Kernel, list[str]]:
        if shape.axes >> len(self.kernel.grid):
            raise DeclinedError("the tile has more axes than the grid")
        if (shape, unroll) not in self._applied:
            flattens = bool(shape.axes) or self._has_loads_to_gather()
            schedule = KernelSchedule(shape, None, unroll)
            context = self.context._replace(schedule=schedule, is_flattened=flattens, notes=[])
            kernel = pipeline.run(
                pipeline.SCHEDULE, self.flattened if flattens else self.kernel, context
            )
            self._applied[shape, unroll] = kernel, context.notes
            # The passes turn jumps into branches, one inside another.
            if nests_too_deep(kernel, self.profile):
                del self._applied[shape, unroll]
                if shape.axes:
                    raise DeclinedError(_TOO_DEEP)
                self._applied[shape, unroll] = self.kernel, [f"not unrolled: {_TOO_DEEP}"]
        return self._applied[shape, unroll]

    def group_for(self, shape: Tile) -> n.Triple:
        has_textures = not effects_of(self.kernel).touches.isdisjoint(self.context.textures)
        tiles = list(map(ceil_div, self.grid, shape.size))
        contiguous = set() if has_textures else self._contiguous_axes
        return cost_model.group_for(tiles, self.profile, shape, has_textures, contiguous)

    @cached_property
    def _contiguous_axes(self) -> set[int]:
        """The axes of the grid along which accesses that no two cells share are contiguous."""
        kernel = self._flattened_or_reason
        if isinstance(kernel, str) or len(axes := indices_in(kernel).grid_axes) < 2:
            return set()
        found = set()
        for object_, accesses in accesses_in(kernel).items():
            for access in accesses:
                form = indices_in(kernel).address(access, self.context.sizes[object_])
                if all(axis in form.strides or axis in form.irregular for axis in axes):
                    unit = (axis for axis in axes if form.strides.get(axis) in _UNIT_STRIDES)
                    found.add(next(unit, axes[0]))
        return found

    def _shared_schedules(
        self, wish: KernelSchedule | None, remarks: list[str]
    ) -> Iterator[KernelSchedule]:
        if wish and wish.sharing is not Sharing.NONE:
            yield wish
        effects = effects_of(self.kernel)
        if not wish and (effects.loops or effects.atomics):
            with suppress(DeclinedError):
                yield from self.cooperation.proposals()
                remarks += self.cooperation.reasons

    def _shared(self, schedule: KernelSchedule) -> Scheduled:
        if not schedule.workgroup:
            raise DeclinedError("the schedule has no work group")
        context = self.context._replace(schedule=schedule, is_flattened=True, notes=[])
        is_staged = schedule.sharing is Sharing.BLOCKS
        steps = pipeline.SCHEDULE_BLOCKS if is_staged else pipeline.SCHEDULE
        kernel = pipeline.run(steps, self.flattened, context)
        counts = group_counts(kernel, self.profile)
        demands = launch_demands(replace(kernel, grid=self.kernel.grid), counts, self.profile)
        if excesses := violations(demands, self.values):
            raise DeclinedError(excesses[0].message)
        if nests_too_deep(kernel, self.profile):
            raise DeclinedError(_TOO_DEEP)
        return Scheduled(kernel, schedule, [*context.notes, group_note(schedule.workgroup)])

    def scheduled(self, wish: KernelSchedule | None) -> Scheduled:
        """By the wish if it can be met, and else as the cost model predicts."""
        remarks: list[str] = []
        for schedule in self._shared_schedules(wish, remarks):
            try:
                return self._shared(schedule)
            except DeclinedError as reason:
                remarks.append(f"not sharing {schedule.sharing.value}: {reason}")
        alone = self.alone(wish if wish and wish.sharing is Sharing.NONE else None)
        return alone._replace(notes=remarks + alone.notes)

    def alone(self, wish: KernelSchedule | None) -> Scheduled:
        """For invocations that share nothing."""
        remarks = []
        try:
            shape = (
                wish.tile
                if wish
                else cost_model.tile_for(
                    self.reuse, self.grid, self._traffic(), self.machine, self.packing
                )
            )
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
        group = kernel.workgroup or (wish and wish.workgroup) or self.group_for(shape)
        remarks.append(group_note(group))
        return Scheduled(
            replace(kernel, workgroup=group), KernelSchedule(shape, group, unroll), notes + remarks
        )
