"""A prepared program with its arrays, turned into the calls that run it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from shaderc_tool.diagnostics.errors import DataError, suggestion
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.intrinsics import ITERATION
from shaderc_tool.ir.nodes import Object
from shaderc_tool.ir.walk import symbols
from shaderc_tool.passes.workarounds.loop_budget import FLAG
from shaderc_tool.plan.plan import Step, compute
from shaderc_tool.plan.shader import Shader
from shaderc_tool.runtime.array import DeviceArray
from shaderc_tool.runtime.recording import Recording

if TYPE_CHECKING:
    from shaderc_tool.runtime.prepared import Prepared
    from shaderc_tool.runtime.queue import Queue

Player = Callable[[], None]


class Job:
    """`job[name]` is an object's array."""

    def __init__(self, prepared: Prepared, arrays: dict[str, DeviceArray]) -> None:
        self.prepared = prepared
        self.arrays = arrays
        self.queue: Queue | None = prepared.queue
        self.problem: str | None = None
        self.overrides: object = None  # the prepared program's, when the players were made
        self.players: list[Player] = []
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
        self.queue, self.players = None, []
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
            self._counts, self.players = counts, list(self.players_for(self.prepared.plan.steps))

    def players_for(self, steps: Iterable[Step]) -> Iterator[Player]:
        """One execution: the clears, and then these steps."""
        recording = self._recording()
        for resource in self.prepared.plan.resources:
            if (word := resource.clear_word) is not None and resource.name in self.arrays:
                recording.clear(self.arrays[resource.name], word)
        for step in steps:
            if step.repeat is None:
                self._record(recording, step.shaders, 0)
            else:
                yield recording.player()
                yield self._repeater(step)
                recording = self._recording()
        yield recording.player()

    def player_of(self, shaders: Iterable[Shader], iteration: int = 0) -> Player:
        self._record(recording := self._recording(), shaders, iteration)
        return recording.player()

    def _recording(self) -> Recording:
        return Recording(self.prepared.queue, self.prepared.plan.full_barriers)

    def _record(self, recording: Recording, shaders: Iterable[Shader], iteration: int) -> None:
        prepared, watch = self.prepared, self.prepared.queue.loop_watch
        for shader in shaders:
            groups = compute(shader.groups, prepared.values | {ITERATION: iteration})
            if groups and min(groups) > 0:
                arrays = [
                    watch.flag_array() if resource.object is FLAG else self.arrays[resource.name]
                    for resource, *_ in shader.bindings
                ]
                recording.dispatch(shader, prepared.executables[shader], arrays, groups)

    def _repeater(self, step: Step) -> Player:
        assert step.repeat
        rounds = range(evaluate(step.repeat, self.prepared.values))
        setters = [
            partial(self.prepared.executables[shader].set, param)
            for shader in step.shaders
            for param in shader.uniforms
            if param.symbol is ITERATION
        ]
        grids_vary = any(ITERATION in symbols(*shader.groups) for shader in step.shaders)
        players = [self.player_of(step.shaders, at) for at in (rounds if grids_vary else [0])]

        def repeat() -> None:
            for iteration in rounds:
                for set_iteration in setters:
                    set_iteration(iteration)
                players[iteration * grids_vary]()

        return repeat
