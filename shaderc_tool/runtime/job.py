"""A prepared program with its arrays, turned into the calls that run it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from shaderc_tool.back import barriers
from shaderc_tool.back.plan import Shader, Step, compute
from shaderc_tool.passes.loop_budget import FLAG
from shaderc_tool.runtime.array import DeviceArray
from shaderc_tool.syntax.builtins import ITERATION
from shaderc_tool.syntax.constants import evaluate
from shaderc_tool.syntax.diagnostics import DataError, suggestion
from shaderc_tool.syntax.nodes import Object
from shaderc_tool.syntax.walk import symbols

if TYPE_CHECKING:
    from shaderc_tool.runtime.prepared import Prepared
    from shaderc_tool.runtime.queue import Queue

# A footprint's two masks, unpacked for speed; the footprint; and the call.
Command = tuple[int, int, barriers.Footprint, Callable[[], object]]
_NO_FOOTPRINT = barriers.Footprint(0, 0, ())


class Job:
    """`job[name]` is an object's array."""

    def __init__(self, prepared: Prepared, arrays: dict[str, DeviceArray]) -> None:
        self.prepared = prepared
        self.arrays = arrays
        self.queue: Queue | None = prepared.queue
        self.problem: str | None = None
        self.overrides: object = None  # the prepared program's, when the commands were made
        self.commands: list[Command] = []
        self._counts: object = None
        for array in arrays.values():
            array.jobs.add(self)
        self.set_params({})

    def _visible(self) -> list[Object]:
        return [object_ for object_ in self.prepared.objects if object_.role != "temp"]

    def __getitem__(self, name: str) -> DeviceArray:
        known = [object_.name for object_ in self._visible()]
        if name not in known:
            raise DataError(f"the job has no array '{name}'", fix=suggestion(name, known))
        return self.arrays[name]

    def invalidate(self) -> None:
        self.queue, self.commands = None, []
        self.arrays = {o.name: self.arrays[o.name] for o in self._visible()}
        self.problem = "this job's program, or one of its arrays, was released"

    @cached_property
    def reads_and_writes(self) -> tuple[set[DeviceArray], set[DeviceArray]]:
        roles = [(self.arrays[o.name], o.role) for o in self._visible()]
        return {a for a, role in roles if "in" in role}, {a for a, role in roles if "out" in role}

    def set_params(self, params: Mapping[str, Any]) -> None:
        counts = self.prepared.override(params)
        # With overrides in place, the next dispatch must come back here to undo them.
        self.overrides = None if params else self.prepared.overrides
        if counts != self._counts:
            self._counts, self.commands = counts, list(self.commands_for(self.prepared.plan.steps))

    def commands_for(self, steps: Iterable[Step]) -> Iterator[Command]:
        queue, plan = self.prepared.queue, self.prepared.plan
        for layout in plan.layouts:
            if (word := layout.clear_word) is not None and layout.name in self.arrays:
                array = self.arrays[layout.name]
                yield queue.command(array.transfer, partial(array.memory.fill, word))
        for step in steps:
            if step.repeat is None:
                yield from (self.dispatch_of(shader) for shader in step.shaders)
            else:
                yield queue.command(_NO_FOOTPRINT, self._repeater(step))

    def dispatch_of(self, shader: Shader, iteration: int = 0) -> Command:
        prepared, queue = self.prepared, self.prepared.queue
        arrays = [
            queue.loop_watch.flag_array() if layout.object is FLAG else self.arrays[layout.name]
            for layout, *_ in shader.bindings
        ]
        groups = compute(shader.groups, prepared.values | {ITERATION: iteration})
        assert groups
        if min(groups) < 1:
            return queue.command(_NO_FOOTPRINT, int)
        launch = prepared.executables[shader].launcher([a.memory for a in arrays], groups)
        uses = zip(shader.bindings, (array.number for array in arrays), strict=True)
        return queue.command(
            barriers.of_dispatch(uses), queue.dispatcher(launch, prepared.plan.full_barriers)
        )

    def _repeater(self, step: Step) -> Callable[[], None]:
        assert step.repeat
        prepared, execute = self.prepared, self.prepared.queue.execute
        rounds = range(evaluate(step.repeat, prepared.values))
        setters = [
            partial(prepared.executables[shader].set, param)
            for shader in step.shaders
            for param in shader.uniforms
            if param.symbol is ITERATION
        ]
        grids_vary = any(ITERATION in symbols(*shader.groups) for shader in step.shaders)
        commands = [
            [self.dispatch_of(shader, iteration) for shader in step.shaders]
            for iteration in (rounds if grids_vary else range(1))
        ]

        def repeat() -> None:
            for iteration in rounds:
                for set_iteration in setters:
                    set_iteration(iteration)
                execute(commands[iteration * grids_vary])

        return repeat
