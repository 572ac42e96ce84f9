"""A file with its `tune` constants and storage decided, and its kernels' schedules open."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from math import prod
from typing import NamedTuple, Protocol

from shaderc_tool.analysis.effects import effects_of
from shaderc_tool.compiler.optimiser import Optimiser, expected_grid
from shaderc_tool.compiler.options import Options
from shaderc_tool.compiler.schedule import KernelSchedule, Schedule
from shaderc_tool.compiler.storage import StorageChooser
from shaderc_tool.devices.profile import Profile
from shaderc_tool.devices.workgroups import shrunk, workgroups
from shaderc_tool.diagnostics.errors import CompileError, LimitError
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.elements import FLOAT16, UNORM8
from shaderc_tool.ir.intrinsics import ITERATION
from shaderc_tool.lint.nesting import lint_nesting, nests_too_deep
from shaderc_tool.passes.legalise.entry import add_entry, group_counts
from shaderc_tool.passes.legalise.fences import fence_objects
from shaderc_tool.passes.legalise.fields import contested_fields, through_scalar_views
from shaderc_tool.passes.legalise.precision import (
    pin_precisions,
    restore_precisions,
    widen_narrow_results,
)
from shaderc_tool.passes.legalise.undefined import define_undefined
from shaderc_tool.passes.optimise.fold import fold
from shaderc_tool.passes.optimise.fuse import Fusion
from shaderc_tool.passes.optimise.specialise import (
    constants_for,
    formula,
    specialise,
    tame_subscripts,
)
from shaderc_tool.passes.workarounds import loop_budget
from shaderc_tool.passes.workarounds.loop_exits import leave_loops_at_the_top, split_compound_steps
from shaderc_tool.passes.workarounds.narrow_groups import launch_as_row, refuse_branching_pair
from shaderc_tool.passes.workarounds.rejoin import rejoin
from shaderc_tool.plan.commands import Command, Dispatch, Repeat
from shaderc_tool.plan.demands import (
    launch_demands,
    object_demands,
    own_group_demand,
    repeat_demand,
)
from shaderc_tool.plan.limit_check import Demand, violations
from shaderc_tool.plan.parameters import Parameter
from shaderc_tool.plan.plan import Plan
from shaderc_tool.plan.resource import Resource
from shaderc_tool.plan.shader import Shader
from shaderc_tool.targets.glsl.target import GLES
from shaderc_tool.targets.glsl.writer import write_glsl
from shaderc_tool.targets.opencl.target import OPENCL
from shaderc_tool.targets.registry import TARGETS
from shaderc_tool.targets.unit import Context


class LiveDevice(Protocol):
    """What only a driver can tell."""

    def group_limit(self, shader: Shader) -> int | None:
        """The most invocations in a group of this very shader, if the driver says."""


class Setting(NamedTuple):
    """What all variants of a compilation share."""

    name: str
    options: Options
    profile: Profile
    live: LiveDevice | None  # that the plan is to run on


class Emitted(NamedTuple):
    shader: Shader
    demands: list[Demand]
    schedule: KernelSchedule
    notes: list[str]


class Variant:
    def __init__(
        self, setting: Setting, module: n.Module, params: tuple[Parameter, ...], schedule: Schedule
    ) -> None:
        self.setting = setting
        self.params = params
        self.tuned = dict(schedule.tuned)
        options, profile = setting.options, setting.profile
        self.values = {param.symbol: param.value for param in params}
        inlined = {param.symbol: param.value for param in params if param.inlined}
        chooser = StorageChooser(options, profile, self.values, inlined, setting.live is not None)
        layouts, flag = chooser.resources(module, schedule.temps), loop_budget.FLAG
        repeats = any(stage.repeat for stage in module.stages)
        uniforms = (*params, *[Parameter(ITERATION, 0, False, ITERATION.name)] * repeats)
        self.context = Context(
            setting.name,
            module,
            TARGETS[options.target],
            profile,
            options.mediump,
            uniforms,
            layouts | {flag: Resource(flag, "buffer", flag.element, flag.size)},
            TARGETS[options.target].blocks_for(uniforms),
        )
        constants = constants_for(inlined)
        self._narrow = [
            o for o, layout in layouts.items() if layout.element.channel in (FLOAT16, UNORM8)
        ]

        def prepared(kernel: n.Kernel) -> n.Kernel:
            return specialise(
                pin_precisions(kernel, self._narrow, mediump=options.mediump), constants
            )

        self.stages = [
            n.Stage(tuple(map(prepared, kernels)), count and formula(count, inlined))
            for kernels, count in module.stages
        ]
        self.notes: list[tuple[str, str]] = []
        if options.optimize:
            fusion = Fusion({o: layout.element for o, layout in layouts.items()}, self._objection)
            self.stages = fusion.stages(
                [s._replace(kernels=tuple(map(fold, s.kernels))) for s in self.stages]
            )
            self.notes = fusion.notes
        self.kernels = {kernel.name: kernel for stage in self.stages for kernel in stage.kernels}
        used = {place for kernel in self.kernels.values() for place in effects_of(kernel).touches}
        self.layouts = tuple(
            layout
            for o, layout in layouts.items()
            if o.role != "temp" or o in used or not options.optimize
        )
        self._optimisers: dict[str, Optimiser] = {}
        self._emitted: dict[tuple[str, KernelSchedule | None], Emitted] = {}

    def _objection(self, first: n.Kernel, second: n.Kernel, joined: n.Kernel) -> str | None:
        both_loop = effects_of(first).loops and effects_of(second).loops
        if both_loop and self.setting.profile.quirk("loop_budget"):
            return "their loops would share this driver's budget"
        if nests_too_deep(joined, self.setting.profile):
            return "their branches would nest deeper than this driver follows"
        bindings = self.context.bindings_of(joined)
        if self.context.target is OPENCL and any(
            b.resource.storage == "texture" and b.reads and b.writes for b in bindings
        ):
            return "an OpenCL kernel cannot both read and write an image"
        reads = effects_of(joined).reads
        uniforms = [param for param in self.params if param.symbol in reads]
        target, profile, blocks = self.context.target, self.context.profile, self.context.blocks
        found = violations(target.shader_demands(joined, profile, bindings, uniforms, blocks), {})
        return found[0].message if found else None

    def optimiser(self, name: str) -> Optimiser:
        if name not in self._optimisers:
            values = self.values | {ITERATION: 0}
            self._optimisers[name] = Optimiser(self.kernels[name], values, self.context)
        return self._optimisers[name]

    def emitted(self, name: str, wish: KernelSchedule | None) -> Emitted:
        if (name, wish) not in self._emitted:
            kernel, profile = self.kernels[name], self.setting.profile
            if self.setting.options.optimize:
                kernel, schedule, notes = self.optimiser(name).optimised(wish)
            else:
                grid = expected_grid(kernel, self.values | {ITERATION: 0})
                group = kernel.workgroup or workgroups(grid, "default", profile)[0]
                kernel, schedule = replace(kernel, workgroup=group), KernelSchedule(workgroup=group)
                notes = ["not optimised, as -O0 asks"]
            if deepest := profile.quirks.get("max_branch_depth"):
                CompileError.raise_for(lint_nesting(kernel, deepest))
            shader, demands = self._write(kernel)
            # A kernel that needs many registers may allow a smaller group than the device does.
            while (live := self.setting.live) and not violations(demands, self.values):
                limit = live.group_limit(shader)
                if limit is None or prod(shader.workgroup) <= limit:
                    break
                if self.kernels[name].workgroup:
                    demands.append(own_group_demand(kernel, shader, limit))
                    break
                schedule = schedule._replace(
                    workgroup=shrunk(shader.workgroup, profile.max_group_size, limit)
                )
                shader, demands = self._write(replace(kernel, workgroup=schedule.workgroup))
            self._emitted[name, wish] = Emitted(shader, demands, schedule, notes)
        return self._emitted[name, wish]

    def _write(self, kernel: n.Kernel) -> tuple[Shader, list[Demand]]:
        max_count = self.setting.profile.limit("max_group_count_x")
        groups = tuple(formula(count, {}) for count in group_counts(kernel, max_count))
        quirk, layouts = self.setting.profile.quirk, self.context.layouts
        contested = contested_fields(self.kernels[kernel.name], counts_reads=True)
        sizes = {o: layouts[o].size for o in contested if layouts[o].storage == "buffer"}
        kernel = tame_subscripts(through_scalar_views(kernel, sizes))
        if self.context.target is not OPENCL:
            kernel = fence_objects(kernel)
        if quirk("no_compound_steps"):
            kernel = split_compound_steps(kernel)
        if quirk("exits_at_loop_top"):
            kernel = leave_loops_at_the_top(kernel)
        if quirk("loop_budget") and effects_of(kernel).loops:
            kernel = loop_budget.watch_loop_budget(kernel)
        if quirk("barriers_around_branches") and kernel.whole_groups:
            kernel = rejoin(kernel)
        write = write_glsl
        if self.context.target is OPENCL:
            from shaderc_tool.targets.opencl.writer import write_opencl as write
        entered = add_entry(kernel, max_count)
        if quirk("no_narrow_groups") and kernel.whole_groups and self.context.target is OPENCL:
            refuse_branching_pair(kernel)
            entered = launch_as_row(entered)
        shader = write(self._with_glsls_gaps_closed(entered), groups, self.context)
        grid = self.kernels[kernel.name].grid
        demands = self.context.target.shader_demands(
            kernel, shader.profile, shader.bindings, shader.uniforms, self.context.blocks
        )
        return shader, [*launch_demands(replace(kernel, grid=grid), shader), *demands]

    def _with_glsls_gaps_closed(self, kernel: n.Kernel) -> n.Kernel:
        target, mediump = self.context.target, self.context.mediump
        kernel = define_undefined(
            kernel, self.context.sizes, mediump=mediump, is_c=target is OPENCL
        )
        if target is GLES:
            kernel = widen_narrow_results(kernel)
        if target is not OPENCL:
            kernel = restore_precisions(kernel, self._narrow, mediump=mediump)
        return kernel

    def plan(self, wishes: Mapping[str, KernelSchedule]) -> Plan:
        profile = self.setting.profile
        demands = [demand for layout in self.layouts for demand in object_demands(layout, profile)]
        steps: list[Command] = []
        notes = list(self.notes)
        for kernels, repeat in self.stages:
            demands += [repeat_demand(repeat)] if repeat else []
            results = [self.emitted(kernel.name, wishes.get(kernel.name)) for kernel in kernels]
            for shader, needs, _, account in results:
                demands += [demand._replace(rounds=repeat) for demand in needs]
                notes += [(shader.kernel, note) for note in account]
            dispatches = tuple(Dispatch(result.shader) for result in results)
            steps += [Repeat(repeat, dispatches)] if repeat else dispatches
        try:
            LimitError.raise_for(violations(demands, self.values))
        except LimitError as error:
            error.excesses = tuple(
                d for demand in demands for d in violations([demand], self.values)
            )
            raise
        return Plan(
            self.setting.name,
            self.context.target.name,
            profile,
            self.params,
            self.tuned,
            self.layouts,
            tuple(steps),
            tuple(demands),
            self.context.blocks,
            full_barriers=not self.setting.options.optimize,
            explanation=tuple(f"kernel {name}: {note}" for name, note in notes),
        )
