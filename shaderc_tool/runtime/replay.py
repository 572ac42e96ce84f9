"""Turns a recording into calls, for the APIs that take their commands one at a time."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import cycle
from typing import Any, NamedTuple, Protocol

from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.intrinsics import ITERATION
from shaderc_tool.ir.walk import symbols
from shaderc_tool.plan.commands import Barrier, Clear, Command, Dispatch, Repeat, shaders_of
from shaderc_tool.plan.plan import compute
from shaderc_tool.plan.shader import Shader
from shaderc_tool.runtime.driver import Call, Driver
from shaderc_tool.runtime.recording import Recording

# An executable's own note of what the calls so far have bound, so that it need not bind it again.
AlreadyBound = dict[object, object]


class Launchable(Protocol):
    """What such an API's executables can do besides."""

    def calls(
        self, memories: Sequence[Any], groups: Sequence[int], bound: AlreadyBound
    ) -> list[Call]:
        """Those that bind a memory for each of the shader's bindings, and dispatch."""


class Replay(NamedTuple):
    driver: Driver
    recording: Recording
    after_dispatch: Call | None

    def calls(self) -> list[Call]:
        return self._calls(self.recording.commands, iteration=0)

    def _calls(self, commands: Iterable[Command], iteration: int) -> list[Call]:
        calls: list[Call] = []
        bound: AlreadyBound = {}
        for command in commands:
            match command:
                case Clear(resource, word):
                    calls.append(partial(self.recording.memories[resource.name].fill, word))
                    bound = {}  # a shader may do it
                case Barrier():
                    calls.append(self.driver.barrier_call(command.waiting))
                case Dispatch(shader):
                    calls += self._dispatch(shader, iteration, bound)
                case Repeat():
                    calls.append(self._repeat(command))
                    bound = {}  # its rounds have bound other things
        return calls

    def _dispatch(self, shader: Shader, iteration: int, bound: AlreadyBound) -> list[Call]:
        groups = compute(shader.groups, {**self.recording.values, ITERATION: iteration})
        if not groups or min(groups) <= 0:
            return []
        executable: Launchable = self.recording.executables[shader]
        memories = [self.recording.memories[binding.resource.name] for binding in shader.bindings]
        calls = executable.calls(memories, groups, bound)
        return [*calls, self.after_dispatch] if self.after_dispatch else calls

    def _repeat(self, repeat: Repeat) -> Call:
        rounds, shaders = range(evaluate(repeat.rounds)), shaders_of(repeat.body)
        setters = [
            partial(self.recording.executables[shader].set, param)
            for shader in shaders
            for param in shader.uniforms
            if param.symbol is ITERATION
        ]
        grids_vary = any(ITERATION in symbols(*shader.groups) for shader in shaders)
        distinct_rounds = rounds if grids_vary else rounds[:1]
        bodies = [self._calls(repeat.body, iteration) for iteration in distinct_rounds]

        def run_rounds() -> None:
            for iteration, body in zip(rounds, cycle(bodies)):
                for set_iteration in setters:
                    set_iteration(iteration)
                for call in body:
                    call()

        return run_rounds
