"""One execution as a list of commands. The manifest, the header and the drivers translate it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from shaderc_tool.ir import nodes as n
from shaderc_tool.plan.hazards import Dependency
from shaderc_tool.plan.resource import Access, Resource
from shaderc_tool.plan.shader import Shader


class Clear(NamedTuple):
    resource: Resource
    word: int  # the 32 bits to fill it with


class Dispatch(NamedTuple):
    shader: Shader


class Repeat(NamedTuple):
    counter: n.Symbol  # a uniform, which the formulas in the body may use too
    rounds: n.Expr
    body: tuple[Command, ...]


class Swap(NamedTuple):
    """From here on, each of the two is bound to the memory that the other had."""

    first: Resource
    second: Resource


class Restore(NamedTuple):
    """Copies what swaps have left elsewhere into the memory that the host knows by its name."""

    kept: tuple[Resource, ...]
    spare: Resource  # a `temp` of the same kind, which is no longer needed


class Barrier(NamedTuple):
    dependencies: tuple[Dependency, ...] = ()  # those that no earlier barrier satisfies
    is_full: bool = False  # everything waits, whether it needs to or not

    @property
    def waiting(self) -> frozenset[Access]:
        """The kinds of access after it that wait for the shaders before it."""
        if self.is_full:
            return frozenset([Access.ANY])
        return frozenset(dependency.later.access for dependency in self.dependencies)


Command = Clear | Dispatch | Repeat | Swap | Restore | Barrier


def clears_of(resources: Iterable[Resource]) -> list[Clear]:
    return [Clear(each, word) for each in resources if (word := each.clear_word) is not None]


def flattened(commands: Iterable[Command]) -> Iterator[Command]:
    """With each `Repeat` replaced by one round of its body."""
    for command in commands:
        if isinstance(command, Repeat):
            yield from flattened(command.body)
        else:
            yield command


def shaders_of(commands: Iterable[Command]) -> list[Shader]:
    return [command.shader for command in flattened(commands) if isinstance(command, Dispatch)]


def resources_of(commands: Iterable[Command]) -> Iterator[Resource]:
    """All that they name, as often as they do."""
    for command in flattened(commands):
        match command:
            case Dispatch(shader):
                yield from (binding.resource for binding in shader.bindings)
                if shader.indirect:
                    yield shader.indirect.resource
            case Swap(first, second):
                yield from (first, second)
            case Restore(kept, spare):
                yield from (*kept, spare)


def repeats_of(commands: Iterable[Command]) -> Iterator[Repeat]:
    for command in commands:
        if isinstance(command, Repeat):
            yield command
            yield from repeats_of(command.body)


def map_shaders(
    commands: Iterable[Command], change: Callable[[Shader], Shader]
) -> tuple[Command, ...]:
    def changed(command: Command) -> Command:
        match command:
            case Dispatch(shader):
                return Dispatch(change(shader))
            case Repeat(counter, rounds, body):
                return Repeat(counter, rounds, map_shaders(body, change))
        return command

    return tuple(map(changed, commands))
