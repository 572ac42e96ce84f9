"""A loaded plan with an array for each resource, recorded once and submitted often."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from shaderc_tool.diagnostics.errors import DataError, suggestion
from shaderc_tool.ir.nodes import Object
from shaderc_tool.plan.barriers import with_full_barriers
from shaderc_tool.plan.commands import Command, clears_of, shaders_of
from shaderc_tool.runtime.array import DeviceArray
from shaderc_tool.runtime.driver import Call, Memory
from shaderc_tool.runtime.loaded import LoadedPlan
from shaderc_tool.runtime.recording import record
from shaderc_tool.runtime.stream import Stream


class Job:
    """`job[name]` is an object's array."""

    def __init__(self, loaded: LoadedPlan, arrays: dict[str, DeviceArray]) -> None:
        self.arrays = arrays
        self.stream: Stream | None = loaded.stream  # None once it cannot run any more
        self._loaded = loaded
        self._version: object = None  # the loaded plan's, when its uniforms last had their defaults
        self._counts: object = None  # what `_play` was recorded for
        self._play: Call
        for array in arrays.values():
            array.borrowers.add(self)
        self._set_params({})

    def _visible(self) -> list[Object]:
        return [object_ for object_ in self._loaded.plan.objects if object_.role != "temp"]

    def __getitem__(self, name: str) -> DeviceArray:
        known = [object_.name for object_ in self._visible()]
        if name not in known:
            raise DataError(f"the job has no array '{name}'", fix=suggestion(name, known))
        return self.arrays[name]

    def invalidate(self) -> None:
        """Lets go of all but the user's own arrays."""
        if self.stream:
            self.stream = None
            del self._play
            self.arrays = {o.name: self.arrays[o.name] for o in self._visible()}

    def submit(self, params: Mapping[str, Any] | None = None) -> None:
        """Queues one execution of a job that is still valid. `params` hold for it alone."""
        loaded = self._loaded
        stream = loaded.stream
        stream.driver.activate()
        if params or loaded.version is not self._version:
            self._set_params(params or {})
        if stream.loop_watch.flag:
            stream.loop_watch.note(loaded.plan, *self._read_and_written)
        self._play()

    @cached_property
    def _read_and_written(self) -> tuple[set[Memory], set[Memory]]:
        roles = [(self.arrays[o.name].memory, o.role) for o in self._visible()]
        return {m for m, role in roles if "in" in role}, {m for m, role in roles if "out" in role}

    def _set_params(self, params: Mapping[str, Any]) -> None:
        counts = self._loaded.override(params)
        # With `params` in the uniforms, the next submission must come back here to undo them.
        self._version = None if params else self._loaded.version
        if counts != self._counts:
            self._play = self.player([*self.clears, *self._loaded.plan.steps])
            self._counts = counts

    @property
    def clears(self) -> list[Command]:
        """What an execution starts with. A `temp` that no shader uses has no array to clear."""
        resources = self._loaded.plan.resources
        return [*clears_of(resource for resource in resources if resource.name in self.arrays)]

    def player(self, commands: Iterable[Command]) -> Call:
        """A function that issues these commands, on this job's arrays."""
        loaded = self._loaded
        work = with_full_barriers(commands) if loaded.plan.full_barriers else tuple(commands)
        memories = {name: array.memory for name, array in self.arrays.items()}
        memories |= loaded.stream.loop_watch.memories_for(shaders_of(work))
        return loaded.stream.player(record(work, memories, loaded.executables, loaded.values))
