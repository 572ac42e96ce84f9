"""Takes a file's kernels through the pipeline, once its `tune` constants are decided.

The steps up to fusion are done once. Each kernel can then be written under any number of schedules.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from dataclasses import replace
from itertools import chain, count
from math import prod
from typing import NamedTuple, Protocol

from shaderc_tool import pipeline
from shaderc_tool.analysis.effects import effects_of
from shaderc_tool.analysis.ownership import contested_fields
from shaderc_tool.compiler.blanks import forms_of
from shaderc_tool.compiler.cost_model import machine_of
from shaderc_tool.compiler.directions import kernels_to_run_backwards
from shaderc_tool.compiler.fission import Fission
from shaderc_tool.compiler.options import Options
from shaderc_tool.compiler.ragged_sizes import RaggedSizes
from shaderc_tool.compiler.row_fusion import with_rows_fused
from shaderc_tool.compiler.scheduler import Scheduler
from shaderc_tool.compiler.sequence import commands_of, demands_of
from shaderc_tool.compiler.splitting import Splitter
from shaderc_tool.compiler.stencil_fusion import StencilFusion
from shaderc_tool.compiler.storage import StorageChooser, sampler_wraps
from shaderc_tool.compiler.twins import Twins
from shaderc_tool.compiler.workload import (
    Scheduled,
    Workload,
    dispatched_groups,
    expected_grid,
    scheduled_demands,
)
from shaderc_tool.devices.profile import Profile
from shaderc_tool.devices.workgroups import shrunk, workgroups
from shaderc_tool.diagnostics.errors import CompileError, LimitError
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Value
from shaderc_tool.ir.stages import (
    Stages,
    at_bound,
    busiest_round,
    counters_in,
    expand_kernels,
    expected_values,
    map_counts,
    map_kernels,
    repeats_in,
    swap_groups,
    with_counts,
)
from shaderc_tool.lint.nesting import lint_nesting, nests_too_deep
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.legalise.device_grids import with_groups_counted
from shaderc_tool.passes.normalise.specialise import constants_for, formula
from shaderc_tool.passes.optimise.fuse import Fusion
from shaderc_tool.passes.optimise.grid_readers import with_grids_read_once
from shaderc_tool.passes.schedule import KernelSchedule, Schedule, Sharing
from shaderc_tool.passes.workarounds.loop_budget import FLAG, watch_loop_budget
from shaderc_tool.plan.demands import (
    launch_demands,
    object_demands,
    own_group_demand,
    with_shift_demands,
    zero_demand,
)
from shaderc_tool.plan.limit_check import Demand, violations
from shaderc_tool.plan.parameters import Parameter
from shaderc_tool.plan.plan import Plan
from shaderc_tool.plan.resource import Resource
from shaderc_tool.plan.shader import Indirect, Shader
from shaderc_tool.plan.swaps import with_restores
from shaderc_tool.targets.registry import TARGETS
from shaderc_tool.targets.unit import FileInterface, Unit


class LiveDevice(Protocol):
    """What only a driver can tell."""

    def group_limit(self, shader: Shader) -> int | None:
        """The most invocations in a group of this very shader, if the driver says."""


class Environment(NamedTuple):
    """What all variants of a compilation share."""

    name: str
    options: Options
    profile: Profile
    live: LiveDevice | None  # that the plan is to run on
    observer: Callable[[str, n.Kernel], None] | None  # sees the result of each pass


class Emitted(NamedTuple):
    shader: Shader
    demands: list[Demand]
    schedule: KernelSchedule
    notes: list[str]


class _Written(NamedTuple):
    shader: Shader
    demands: list[Demand]
    notes: list[str]


class Variant:
    def __init__(
        self,
        environment: Environment,
        module: n.Module,
        params: tuple[Parameter, ...],
        schedule: Schedule,
        features: Set[str] = frozenset(),
    ) -> None:
        """`features` are the device's optional ones to use even at -O0."""
        name, self.options, self.profile, self.live, observer = environment
        self.params = params
        self.notes: list[tuple[str, str]] = []  # a kernel's name, and what was done to it
        self.tuned = dict(schedule.tuned)
        self.values = {param.symbol: param.value for param in params}
        baked = {param.symbol: param.value for param in params if param.inlined}
        target = TARGETS[self.options.target]
        if self.options.optimize:
            features = self.profile.capabilities.features | target.features
        self.context = Context(
            self.profile, constants_for(baked), target.legalisations, notes=[], observer=observer
        )
        stages = map_counts(module.stages, lambda count: formula(count, baked))
        # By span, which a kernel keeps when it is fused or split.
        self._counts = {
            s.span: counts for s, counts in with_counts(stages) if isinstance(s, n.Kernel)
        }
        self._demands_of_calls = [
            zero_demand(what, formula(difference, baked), span)._replace(
                counts=tuple(formula(count, baked) for count in counts)
            )
            for what, difference, span, counts in module.size_checks
        ]
        self.stages = self._run(pipeline.NORMALISE, stages)

        chooser = StorageChooser(
            self.options, self.profile, self.values, baked, self.live is not None
        )
        resources = chooser.resources(module._replace(stages=self.stages), schedule.temps)
        self.context = self.context._replace(
            values=self.values,
            drivers_unroll=target.drivers_unroll,
            optimises=bool(self.options.optimize),
            features=features,
            sizes={object_: resource.size for object_, resource in resources.items()},
            textures={o for o, resource in resources.items() if resource.storage == "texture"},
            # An instrumented plan follows each cell, so there generated code does all filtering.
            samplers={} if self.options.is_instrumented else sampler_wraps(resources),
            is_checked=self.options.check,
        )
        self.stages = self._run(pipeline.INTERPOLATE, self.stages)
        uniforms = tuple(param.packed for param in params)
        counters = dict.fromkeys(repeat.counter for repeat in repeats_in(stages))
        uniforms += tuple(Parameter(counter, 0, False, counter.name) for counter in counters)
        flag = {FLAG: Resource(FLAG, "buffer", FLAG.element, FLAG.size)}
        self.file = FileInterface(
            name,
            module,
            target,
            self.profile,
            self.options.mediump,
            uniforms,
            resources | flag,
            target.blocks_for(uniforms),
        )

        self.twins = Twins(lambda object_: self.file.resources.get(object_))
        self._backwards: set[str] = set()
        self._taken_names = set(module.identifiers)
        self._schedulers: dict[n.Kernel, Scheduler] = {}
        if self.options.optimize:
            self._optimise(schedule)
        kernels = n.kernels_in(self.stages)
        used = {place for kernel in kernels for place in effects_of(kernel).touches}
        for second, ended in filter(None, (kernel.finisher for kernel in kernels)):
            used.update(effects_of(second).touches, [ended])
        used.update(swap_groups(self.stages))
        self.kernels = {kernel.name: kernel for kernel in kernels}
        # These have no schedule of their own: each is written with the kernel whose grid it reads.
        self._grid_readers = {
            kernel.name: self.kernels.pop(kernel.device_grid.reader)
            for kernel in kernels
            if kernel.device_grid
        }
        self.resources = tuple(
            resource
            for object_, resource in self.file.resources.items()
            if object_ is not FLAG
            and (object_.role != "temp" or object_ in used or not self.options.optimize)
        )
        self._emitted: dict[tuple[str, KernelSchedule | None], Emitted] = {}
        # For each kernel, the first whose shader will serve it too.
        firsts: dict[object, str] = {}
        self.leaders = {
            name: firsts.setdefault((self.twins.first_equal(kernel), name in self._backwards), name)
            for name, kernel in self.kernels.items()
        }
        self._predicted: dict[n.Kernel, KernelSchedule] = {}  # for the kernels that are like it
        # A check's findings name the call, which a form would not know.
        leading = (self.kernels[name] for name in firsts.values() if not self.options.check)
        self._forms = forms_of(leading, self.twins)

    def _run(self, steps: tuple[pipeline.Step, ...], stages: Iterable[n.Stage]) -> Stages:
        def run(kernel: n.Kernel) -> n.Kernel:
            context = self.context._replace(notes=[])
            kernel = pipeline.run(steps, kernel, context)
            self.notes += [(kernel.name, note) for note in context.notes]
            return kernel

        return map_kernels(stages, run)

    def _optimise(self, schedule: Schedule) -> None:
        fusion = Fusion(self._objection_to_fusing)
        self.stages = fusion.stages(self._run(pipeline.OPTIMISE, self.stages))
        self.stages = self._run(pipeline.RESHAPE, self.stages)
        # An app that names no device may expect one shader for each of its kernels.
        may_split = bool(self.profile.renderer) and self.options.may_split
        fission = Fission(self._scheduler_of, self._adopt, self._unused_name)
        if may_split:
            self.stages = self._taken_apart(fission.parts_of)
        if fission.origins:
            self.stages = fusion.stages(self.stages)
        self.stages = with_rows_fused(
            self.stages, fusion, self._scheduler_of, self.twins, schedule.kernels
        )
        self.notes += dict.fromkeys([*fission.notes, *fusion.notes])
        stencils = StencilFusion(
            self.context,
            self._scheduler_of,
            self.twins,
            self._objection_to_shader,
            self.notes,
            may_split,
        )
        self.stages = stencils.stages(self.stages, kept_apart=schedule.kernels)
        self.stages = fission.with_origins(self.stages)
        for kernel in (kernel for kernel in n.kernels_in(self.stages) if kernel.fused):
            pipeline.observed("fusion", kernel, self.context)
        if may_split:
            splitter = Splitter(
                self._scheduler_of,
                self._adopt,
                self._unused_name,
                keeps_counters=self._keeps_counters(),
            )
            self.stages = self._taken_apart(splitter.kernels_for)
            self.notes += splitter.notes
        if cache_bytes := machine_of(self.profile).cache_bytes:
            kernels = n.kernels_in(self.stages)
            self._backwards.update(
                kernels_to_run_backwards(kernels, self.file.resources, self.values, cache_bytes)
            )
        if may_split:
            ragged = RaggedSizes(self._scheduler_of, self._unused_name)
            self.stages = self._taken_apart(ragged.kernels_for)
            self.notes += ragged.notes
            self._backwards |= {ragged.names.get(name, name) for name in self._backwards}
        self.stages = with_grids_read_once(self.stages)

    def _keeps_counters(self) -> bool:
        """An app that follows a manifest may not. OpenCL 1.2 has no fence between groups, and
        the checks would take what passes between them for a race.
        """
        is_known_to_pay = machine_of(self.profile).stages and self.file.target.is_glsl
        return bool(self.live) and is_known_to_pay and not self.options.check

    def _taken_apart(self, take_apart: Callable[[n.Kernel], list[n.Kernel]]) -> Stages:
        """A kernel whose grid comes from the device stays whole, as all its parts would need it."""

        def parts(kernel: n.Kernel) -> list[n.Kernel]:
            return [kernel] if kernel.device_grid else self.twins.parts(take_apart, kernel)

        return expand_kernels(self.stages, parts)

    def _unused_name(self, wish: str) -> str:
        names = (wish if number == 1 else f"{wish}_{number}" for number in count(1))
        name = next(name for name in names if name not in self._taken_names)
        self._taken_names.add(name)
        return name

    def _adopt(self, temps: list[n.Object], kernels: list[n.Kernel]) -> str | None:
        """Adds the objects to the file, unless they or the kernels that use them do not fit."""
        if counters_in(*(size for temp in temps for size in temp.size)):
            return "what it would store changes in size from round to round"
        added = {o: Resource(o, "buffer", o.element, o.size) for o in temps}
        before = self.file
        # The flag stays last, so that it changes no other binding.
        own = {o: resource for o, resource in before.resources.items() if o is not FLAG}
        self.file = before._replace(resources=own | added | {FLAG: before.resources[FLAG]})
        demands = [d for each in added.values() for d in object_demands(each, self.profile)]
        if self.profile.quirk("loop_budget"):  # its flag takes a binding too
            kernels = [watch_loop_budget(kernel, self.context) for kernel in kernels]
        demands += (d for kernel in kernels for d in self._shader_demands(kernel))
        if found := violations(demands, self.values):
            self.file = before
            return found[0].message
        sizes = {**self.context.sizes, **{o: o.size for o in temps}}
        self.context = self.context._replace(sizes=sizes)
        return None

    def _objection_to_fusing(
        self, first: n.Kernel, second: n.Kernel, joined: n.Kernel
    ) -> str | None:
        if (
            effects_of(first).loops
            and effects_of(second).loops
            and self.profile.quirk("loop_budget")
        ):
            return "their loops would share this driver's budget"
        return self._objection_to_shader(joined)

    def _objection_to_shader(self, joined: n.Kernel) -> str | None:
        if nests_too_deep(joined, self.profile):
            return "their branches would nest deeper than this driver follows"
        target, bindings = self.file.target, self.file.bindings_of(joined)
        updated = [b.resource for b in bindings if b.reads and b.writes]
        if any(r.storage == "texture" and not target.updates_images(r.element) for r in updated):
            return f"under {target.title}, a kernel cannot both read and write an image"
        found = violations(self._shader_demands(joined), {})
        return found[0].message if found else None

    def _expected_values(self, kernel: n.Kernel) -> dict[n.Symbol, Value]:
        """Those that its schedule is chosen for."""
        counters = busiest_round(kernel, self._counts.get(kernel.span, ()), self.values)
        return expected_values(kernel, {**self.values, **counters})

    def _scheduler_of(self, kernel: n.Kernel) -> Scheduler:
        if kernel not in self._schedulers:
            values = self._expected_values(kernel)
            self._schedulers[kernel] = Scheduler(Workload(kernel, values, self.context))
        return self._schedulers[kernel]

    def scheduler(self, name: str) -> Scheduler:
        return self._scheduler_of(self.kernels[name])

    def _scheduled(self, name: str, wish: KernelSchedule | None) -> Scheduled:
        if self.options.optimize:
            alike = self.twins.first_alike(self.kernels[name])
            like_before = None if self.kernels[name] is alike else self._predicted.get(alike)
            if like_before and not wish and (form := self._forms.get(self.kernels[name])):
                kernel, schedule = form.scheduled(
                    self.kernels[name], like_before, self._scheduler_of
                )
                notes = [f"scheduled as {alike.name}, which differs only in its floats"]
            else:
                kernel, schedule, notes = self.scheduler(name).scheduled(wish or like_before)
            if not wish:
                self._predicted.setdefault(alike, schedule)
            if name in self._backwards:
                kernel = replace(kernel, runs_backwards=True)
                notes = [*notes, "runs backwards, to start with what is still in the cache"]
            return Scheduled(kernel, schedule, notes)
        kernel = self.kernels[name]
        grid = expected_grid(kernel, self._expected_values(kernel))
        group = kernel.workgroup or workgroups(grid, "default", self.profile)[0]
        notes = ["not optimised, as -O0 asks"]
        return Scheduled(replace(kernel, workgroup=group), KernelSchedule(workgroup=group), notes)

    def _wish_for(
        self, kernel: n.Kernel, wishes: Mapping[str, KernelSchedule]
    ) -> KernelSchedule | None:
        return wishes.get(kernel.name) or wishes.get(self.leaders[kernel.name])

    def scheduled_module(self, wishes: Mapping[str, KernelSchedule]) -> n.Module:
        """The file as it will run, before it is written for a target."""

        def scheduled(kernel: n.Kernel) -> n.Kernel:
            if kernel.name not in self.kernels:
                return kernel
            return self._scheduled(kernel.name, self._wish_for(kernel, wishes)).kernel

        stages = map_kernels(self.stages, scheduled)
        objects = tuple(resource.object for resource in self.resources)
        return self.file.module._replace(objects=objects, stages=stages)

    def emitted(self, name: str, wish: KernelSchedule | None) -> Emitted:
        if (leader := self.leaders[name]) != name and (name, wish) not in self._emitted:
            shader, demands, schedule, _ = self.emitted(leader, wish)
            shader = self.twins.shader_for(self.kernels[name], self.kernels[leader], shader)
            notes = [f"runs the shader of {leader}"]
            self._emitted[name, wish] = Emitted(shader, demands, schedule, notes)
        if (name, wish) not in self._emitted:
            kernel, schedule, notes = self._scheduled(name, wish)
            CompileError.raise_for(lint_nesting(kernel, self.profile))
            shader, demands, last_notes = self._write(kernel)
            # A kernel that needs many registers may allow a smaller group than the device does.
            while self.live and not violations(demands, self.values):
                limit = self.live.group_limit(shader)
                if limit is None or prod(shader.workgroup) <= limit:
                    break
                if schedule.sharing is not Sharing.NONE:
                    return self.emitted(name, KernelSchedule())
                if kernel.fixes_group:
                    demands.append(own_group_demand(kernel, shader, limit))
                    break
                schedule = schedule._replace(
                    workgroup=shrunk(shader.workgroup, self.profile.max_group_size, limit)
                )
                shader, demands, _ = self._write(replace(kernel, workgroup=schedule.workgroup))
            self._emitted[name, wish] = Emitted(shader, demands, schedule, [*notes, *last_notes])
        return self._emitted[name, wish]

    def _write(self, scheduled: n.Kernel) -> _Written:
        unscheduled = self.kernels[scheduled.name]
        shader, demands, notes = self._write_alone(scheduled, unscheduled)
        if (device_grid := unscheduled.device_grid) and self.file.target.dispatches_indirectly:
            groups = dispatched_groups(scheduled, self.profile)
            reader = with_groups_counted(self._grid_readers[scheduled.name], device_grid, groups)
            writer, more, _ = self._write_alone(reader, reader)
            indirect = Indirect(self.file.resources[device_grid.object], writer)
            return _Written(replace(shader, indirect=indirect), demands + more, notes)
        return _Written(shader, demands, notes)

    def _write_alone(self, scheduled: n.Kernel, unscheduled: n.Kernel) -> _Written:
        groups = dispatched_groups(scheduled, self.profile)
        most_groups = tuple(formula(at_bound(count, scheduled), {}) for count in groups)
        # Whose a cell is can be told only while `gid` still counts cells.
        context = self.context._replace(
            contested=contested_fields(unscheduled, counts_reads=True).keys(), notes=[]
        )
        kernel = pipeline.run(pipeline.WORK_AROUND + pipeline.LEGALISE, scheduled, context)
        shader = self.file.target.write(Unit(kernel, most_groups, self.file))
        demands = scheduled_demands(scheduled, unscheduled.grid, self.profile)
        return _Written(shader, [*demands, *self._shader_demands(kernel)], context.notes)

    def _shader_demands(self, kernel: n.Kernel) -> Iterable[Demand]:
        file = self.file
        bindings, uniforms = file.bindings_of(kernel), file.uniforms_of(kernel)
        return file.target.shader_demands(kernel, self.profile, bindings, uniforms, file.blocks)

    def _early_demands(self, wishes: Mapping[str, KernelSchedule]) -> Iterator[Demand]:
        """Those of the work groups that are known before any kernel is scheduled."""
        demands: dict[str, Iterable[Demand]] = {}
        for name, kernel in self.kernels.items():
            wish = self._wish_for(kernel, wishes)
            if kernel.fixes_group:
                demands[name] = scheduled_demands(kernel, kernel.grid, self.profile)
            elif wish and wish.workgroup and wish.sharing is Sharing.NONE and self.options.optimize:
                demands[name] = launch_demands(
                    replace(kernel, workgroup=wish.workgroup), (), self.profile
                )
        return demands_of(self.stages, demands)

    def _require(self, demands: list[Demand]) -> None:
        try:
            LimitError.raise_for(violations(demands, self.values))
        except LimitError as error:
            error.excesses = tuple(
                d for demand in demands for d in violations([demand], self.values)
            )
            raise

    def plan(self, wishes: Mapping[str, KernelSchedule]) -> Plan:
        if not self.options.may_split and wishes.keys() - self.kernels.keys():
            wishes = {}  # they were tuned for the two halves of a split kernel
        demands = [
            demand for each in self.resources for demand in object_demands(each, self.profile)
        ]
        demands += self._demands_of_calls
        # Before the costly work, so that values of `tune` constants that do not fit cost little.
        if violations(early := [*demands, *self._early_demands(wishes)], self.values):
            others = chain.from_iterable(map(self._shader_demands, self.kernels.values()))
            self._require([*early, *others])
        notes = list(self.notes)
        shaders: dict[str, Shader] = {}
        own_demands: dict[str, list[Demand]] = {}
        for name, kernel in self.kernels.items():
            emitted = self.emitted(name, self._wish_for(kernel, wishes))
            shaders[name], own_demands[name], _, own_notes = emitted
            notes += [(name, note) for note in own_notes]
        for name, reader in self._grid_readers.items():
            if indirect := shaders[name].indirect:
                shaders[reader.name] = indirect.writer
            elif (equal := self._grid_readers[self.leaders[name]]) is not reader:
                shaders[reader.name] = self.twins.shader_for(reader, equal, shaders[equal.name])
            else:
                written = self._write_alone(reader, reader)
                shaders[reader.name], own_demands[reader.name], _ = written
        demands = list(with_shift_demands([*demands, *demands_of(self.stages, own_demands)]))
        resources, restores = with_restores(self.resources)
        self._require(demands)
        return Plan(
            self.file.name,
            self.file.target.name,
            self.profile,
            self.params,
            self.tuned,
            resources,
            (*commands_of(self.stages, shaders, self.file.resources), *restores),
            tuple(demands),
            self.file.blocks,
            full_barriers=not self.options.optimize,
            explanation=tuple(f"kernel {name}: {note}" for name, note in notes),
        )
