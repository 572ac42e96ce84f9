"""What the cost models know of one optimised kernel. Each fact is worked out when first needed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from math import prod
from typing import NamedTuple

from shaderc_tool import pipeline
from shaderc_tool.analysis.effects import effects_of
from shaderc_tool.compiler import cost_model, group_model
from shaderc_tool.compiler.layout import Layout, layout_of
from shaderc_tool.compiler.reuse import Reuse
from shaderc_tool.devices.profile import Profile
from shaderc_tool.devices.workgroups import ceil_div
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Values, evaluate
from shaderc_tool.ir.types import INT
from shaderc_tool.lint.nesting import nests_too_deep
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.legalise.entry import group_counts
from shaderc_tool.passes.normalise.aggregates import split_aggregates
from shaderc_tool.passes.normalise.specialise import formula
from shaderc_tool.passes.schedule import KernelSchedule, Tile
from shaderc_tool.passes.schedule.packing import Packing, packing_of
from shaderc_tool.passes.schedule.quad_sizes import in_quads
from shaderc_tool.plan.demands import launch_demands
from shaderc_tool.plan.limit_check import Demand, violations

_NOMINAL_SIZE = 1024  # of an axis whose parameter has no value yet
_FLATTEN_BUT_FOR_ARRAYS = tuple(s for s in pipeline.FLATTEN if s.run is not split_aggregates)
TOO_DEEP = "its branches would nest deeper than this driver follows"


class Scheduled(NamedTuple):
    kernel: n.Kernel
    schedule: KernelSchedule
    notes: list[str]  # what was done, and why not more


def expected_grid(kernel: n.Kernel, values: Values) -> list[int]:
    sides = (evaluate(side, values) for side in build.padded(kernel.grid))
    return [_NOMINAL_SIZE if side is None else max(side, 1) for side in sides]


def dispatched_groups(scheduled: n.Kernel, profile: Profile) -> tuple[n.Expr, ...]:
    return tuple(formula(count, {}) for count in group_counts(scheduled, profile))


def scheduled_demands(
    scheduled: n.Kernel, grid: tuple[n.Expr, ...], profile: Profile
) -> Iterable[Demand]:
    """Those of launching the kernel, whose cells were this grid before it was scheduled."""
    groups = dispatched_groups(scheduled, profile)
    return launch_demands(replace(scheduled, grid=grid), groups, profile)


class Workload:
    def __init__(self, kernel: n.Kernel, values: Values, context: Context) -> None:
        self.kernel = kernel
        self.values = values
        self.profile = context.profile
        self.machine = cost_model.machine_of(context.profile)
        nominal = {p: _NOMINAL_SIZE for p, v in values.items() if v is None and p.type == INT}
        self.context = context._replace(
            splits_interior=self.machine.splits_interior,
            saves_registers=bool(self.machine.register_file),
            most_tiled_nodes=self.machine.most_tiled_nodes,
            snakes_products=self.machine.snakes_products,
            hints_unrolling=self.machine.hints_unrolling,
            values={**values, **nominal},
        )
        if kernel.quad_sizes:
            sizes = {
                object_: tuple(in_quads(side, kernel.quad_sizes) for side in size)
                for object_, size in context.sizes.items()
            }
            self.context = self.context._replace(sizes=sizes)
        self.grid = expected_grid(kernel, values)
        self.cells = prod(self.grid)
        self._forms: dict[Sequence[pipeline.Step], n.Kernel | str] = {}

    def _after(self, stage: Sequence[pipeline.Step], kernel: n.Kernel) -> n.Kernel:
        """It declines again each time, if the stage did."""
        if stage not in self._forms:
            try:
                self._forms[stage] = pipeline.run(stage, kernel, self.context)
            except DeclinedError as reason:
                self._forms[stage] = str(reason)
        if isinstance(form := self._forms[stage], str):
            raise DeclinedError(form)
        return form

    @property
    def flattened(self) -> n.Kernel:
        return self._after(pipeline.FLATTEN, self.kernel)

    @property
    def with_arrays(self) -> n.Kernel:
        """Flattened, but with its short arrays, and the loops over them, as they were written."""
        return self._after(_FLATTEN_BUT_FOR_ARRAYS, self.kernel)

    @property
    def as_stencil(self) -> n.Kernel:
        if self.kernel.recomputed:
            return self._after(pipeline.FLATTEN_STENCIL, self.kernel)
        return self.flattened

    @property
    def as_product(self) -> n.Kernel:
        return self._after(pipeline.AS_PRODUCT, self.flattened)

    @property
    def as_matrix_product(self) -> n.Kernel:
        return self._after(pipeline.AS_MATRIX_PRODUCT, self.flattened)

    @cached_property
    def reuse(self) -> Reuse:
        return Reuse(self.flattened, self.values)

    @cached_property
    def packing(self) -> Packing | None:
        return packing_of(self.flattened, self.context)

    def optimised(self, made: n.Kernel) -> n.Kernel:
        """For a kernel that was made from this one."""
        return pipeline.run(pipeline.OPTIMISE, made, self.context._replace(notes=[]))

    def by_groups(
        self, stage: Sequence[pipeline.Step], form: n.Kernel, schedule: KernelSchedule
    ) -> Scheduled:
        """Applies a schedule in which invocations work together, unless the device forbids it."""
        if not schedule.workgroup:
            raise DeclinedError("the schedule has no work group")
        context = self.context._replace(schedule=schedule, is_flattened=True, notes=[])
        kernel = pipeline.run(stage, form, context)
        self.require_to_fit(kernel)
        return Scheduled(kernel, schedule, context.notes)

    def require_to_fit(self, scheduled: n.Kernel) -> None:
        demands = scheduled_demands(scheduled, self.kernel.grid, self.profile)
        if excesses := violations(demands, self.values):
            raise DeclinedError(excesses[0].message)
        if nests_too_deep(scheduled, self.profile):
            raise DeclinedError(TOO_DEEP)

    def group_for(self, shape: Tile) -> n.Triple:
        tiles = list(map(ceil_div, self.grid, shape.size))
        if self.is_brief_on_cpu and not shape.axes:
            return group_model.brief_cpu_group(tiles, self.profile, self.layout)
        has_textures = not effects_of(self.kernel).touches.isdisjoint(self.context.textures)
        contiguous = self.layout.contiguous_axes
        is_long = self.machine.stages and effects_of(self.kernel).loops and not self._is_brief
        return group_model.group_for(tiles, self.profile, shape, has_textures, contiguous, is_long)

    @property
    def is_brief_on_cpu(self) -> bool:
        return self.machine.is_cpu and self._is_brief

    @cached_property
    def _is_brief(self) -> bool:
        try:
            return cost_model.is_brief(self.reuse)
        except DeclinedError:
            return False

    @cached_property
    def layout(self) -> Layout:
        try:
            return layout_of(self.flattened, self.context.sizes)
        except DeclinedError:
            return Layout()
