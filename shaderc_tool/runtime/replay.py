"""Turns a recording into calls, for the APIs that take their commands one at a time."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import cycle
from typing import Any, Protocol

from shaderc_tool.diagnostics.errors import LimitError
from shaderc_tool.diagnostics.source import Span
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.stages import FIRST_ROUND
from shaderc_tool.ir.walk import symbols
from shaderc_tool.plan.commands import (
    Barrier,
    Clear,
    Command,
    Dispatch,
    Repeat,
    Restore,
    Swap,
    repeats_of,
    shaders_of,
)
from shaderc_tool.plan.plan import compute
from shaderc_tool.plan.resource import Resource
from shaderc_tool.plan.shader import Shader
from shaderc_tool.plan.swaps import Places, copies_for, exchange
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

    def indirect_calls(
        self, memories: Sequence[Any], counts: Any, bound: AlreadyBound
    ) -> list[Call]:
        """The same, with the groups in the memory `counts`, if the target has such a dispatch."""


class Replay:
    """Follows the counters and the swaps through one execution, as it makes the calls."""

    def __init__(self, driver: Driver, recording: Recording, after_dispatch: Call | None) -> None:
        self.driver = driver
        self.recording = recording
        self.after_dispatch = after_dispatch
        self._values = dict(recording.values)
        self._places = {name: name for name in recording.memories}

    def calls(self) -> list[Call]:
        # A kernel that is timed outside its `repeat` is launched as for the first round.
        self._values |= FIRST_ROUND
        return self._calls(self.recording.commands)

    def _calls(self, commands: Iterable[Command]) -> list[Call]:
        calls: list[Call] = []
        bound: AlreadyBound = {}
        memories = self.recording.memories
        for command in commands:
            match command:
                case Clear(resource, word):
                    calls.append(partial(memories[resource.name].fill, word))
                    bound = {}  # a shader may do it
                case Barrier():
                    calls.append(self.driver.barrier_call(command.waiting))
                case Dispatch(shader):
                    calls += self._dispatch(shader, bound)
                case Repeat():
                    calls.append(self._repeat(command))
                    bound = {}  # its rounds have bound other things
                case Swap(first, second):
                    exchange(self._places, first.name, second.name)
                case Restore():
                    for source, target in copies_for(command, self._places):
                        copy = memories[target].copy_from
                        calls.append(partial(copy, memories[source], self._bytes(command.spare)))
        return calls

    def _bytes(self, resource: Resource) -> int:
        count: int = evaluate(resource.bytes, self._values, wrap=False)
        return count

    def _computed(
        self, formulas: Sequence[n.Expr], what: str, span: Span | None
    ) -> tuple[int, ...]:
        """The limits were checked only in the first and last rounds of a long `repeat`."""
        if (numbers := compute(formulas, self._values)) is None:
            raise LimitError(
                f"{what} is undefined in one of the rounds", span, "avoid dividing by 0"
            )
        return numbers

    def _memory(self, resource: Resource) -> Any:
        return self.recording.memories[self._places[resource.name]]

    def _dispatch(self, shader: Shader, bound: AlreadyBound) -> list[Call]:
        groups = self._computed(shader.groups, f"the grid of '{shader.kernel}'", shader.span)
        if min(groups) <= 0:
            return []
        executable: Launchable = self.recording.executables[shader]
        memories = [self._memory(binding.resource) for binding in shader.bindings]
        if shader.indirect:
            calls = executable.indirect_calls(
                memories, self._memory(shader.indirect.resource), bound
            )
        else:
            calls = executable.calls(memories, groups, bound)
        return [*calls, self.after_dispatch] if self.after_dispatch else calls

    def _repeat(self, repeat: Repeat) -> Call:
        rounds = range(
            *self._computed([repeat.rounds], "the count of `repeat`", repeat.rounds.span)
        )
        setters = [
            partial(self.recording.executables[shader].set, param)
            for shader in shaders_of(repeat.body)
            for param in shader.uniforms
            if param.symbol is repeat.counter
        ]
        bodies = self._distinct_bodies(repeat, rounds)

        def run_rounds() -> None:
            for iteration, body in zip(rounds, cycle(bodies)):
                for set_iteration in setters:
                    set_iteration(iteration)
                for call in body:
                    call()

        return run_rounds

    def _distinct_bodies(self, repeat: Repeat, rounds: range) -> list[list[Call]]:
        """The calls of the first rounds, after which later ones start over: two for one swap."""
        formulas = [count for shader in shaders_of(repeat.body) for count in shader.groups]
        formulas += [inner.rounds for inner in repeats_of(repeat.body)]
        rounds_differ = repeat.counter in symbols(*formulas)
        bodies: list[list[Call]] = []
        places_before: list[Places] = []
        for iteration in rounds:
            if not rounds_differ:
                if bodies and self._places == places_before[0]:
                    self._places = places_before[len(rounds) % len(bodies)]
                    break
                places_before.append(dict(self._places))
            self._values[repeat.counter] = iteration
            bodies.append(self._calls(repeat.body))
        return bodies
