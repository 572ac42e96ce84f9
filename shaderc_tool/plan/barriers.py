"""Puts barriers between commands, for a plan's resources and for the runtime's arrays alike."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from shaderc_tool.ir.constants import evaluate
from shaderc_tool.passes.workarounds.loop_budget import FLAG
from shaderc_tool.plan.commands import Barrier, Clear, Command, Dispatch, Repeat, Restore, flattened
from shaderc_tool.plan.hazards import Dependency, Hazards, Use
from shaderc_tool.plan.resource import TRANSFER_ACCESS, Access, Resource

# The memory behind each resource's name. Several names may share one.
Memories = Mapping[str, object]

_FULL = Barrier(is_full=True)
# What an app may do with an output. A buffer can also be vertices, indices, uniforms, commands or
# pixels, or be mapped for good.
_APP_ACCESSES = {
    "buffer": [Access.ANY],
    "texture": [Access.SAMPLER, Access.IMAGE, Access.TEXTURE_TRANSFER, Access.ATTACHMENT],
}


def uses_of(command: Command, memories: Memories) -> list[Use]:
    """Of one command, outside any body. A swapped name may have any of its partners' memories."""
    uses: list[tuple[Resource, Access, bool]] = []
    match command:
        case Clear(resource):  # it comes before any swap
            return [Use(memories[resource.name], TRANSFER_ACCESS[resource.storage], True)]
        case Restore(_, spare):
            uses.append((spare, TRANSFER_ACCESS[spare.storage], True))
        case Dispatch(shader):
            # Shaders only ever set the flag, so their order does not matter.
            bindings = (each for each in shader.bindings if each.resource.object is not FLAG)
            uses += [(each.resource, each.resource.access, each.writes) for each in bindings]
            if shader.indirect:
                # As a shader's read too, so that the next write of the counts waits for it.
                counts = shader.indirect.resource
                uses += [(counts, Access.INDIRECT, False), (counts, Access.BUFFER, False)]
    return [
        Use(memories[name], access, writes)
        for resource, access, writes in uses
        for name in resource.swapped_with or [resource.name]
    ]


def with_barriers(
    commands: Iterable[Command], memories: Memories, hazards: Hazards
) -> tuple[Command, ...]:
    """Adds a barrier wherever one is due. `hazards` is left as it is after the last command."""
    placed: list[Command] = []
    for command in commands:
        if isinstance(command, Barrier):
            hazards.pass_barrier(command.waiting)
        elif isinstance(command, Repeat):
            command = _repeat_with_barriers(command, memories, hazards)
        else:
            uses = unordered = uses_of(command, memories)
            if isinstance(command, Dispatch) and command.shader.is_alternative and placed:
                # Only one of the two runs, so what orders the other's uses orders its own.
                ordered = uses_of(placed[-1], memories)
                unordered = [use for use in uses if use not in ordered]
            if due := hazards.dependencies(unordered):
                if placed and isinstance(last := placed[-1], Barrier):
                    due = (*last.dependencies, *due)
                    placed.pop()
                placed.append(barrier := Barrier(due))
                hazards.pass_barrier(barrier.waiting)
            hazards.add(uses)
        placed.append(command)
    return tuple(placed)


def _repeat_with_barriers(repeat: Repeat, memories: Memories, hazards: Hazards) -> Repeat:
    before = Hazards()
    if not evaluate(repeat.rounds):  # it may be 0, and then none of its barriers is passed
        before.add_all(hazards)
    first_round = with_barriers(repeat.body, memories, hazards)
    # A second round shows what conflicts with the round before it. Later ones add nothing.
    every_round = with_barriers(first_round, memories, hazards)
    hazards.add_all(before)
    return repeat._replace(body=every_round)


def with_full_barriers(commands: Iterable[Command]) -> tuple[Command, ...]:
    """A full barrier between any two dispatches, and one at the end."""
    return (*_full_barriers_between(commands, follows_dispatch=False), _FULL)


def _full_barriers_between(
    commands: Iterable[Command], *, follows_dispatch: bool
) -> tuple[Command, ...]:
    placed: list[Command] = []
    for command in commands:
        if isinstance(command, Repeat):
            body = _full_barriers_between(command.body, follows_dispatch=True)
            command = command._replace(body=body)
        elif isinstance(command, Dispatch | Restore) and follows_dispatch:
            placed.append(_FULL)
        placed.append(command)
        if isinstance(command, Dispatch | Repeat):
            follows_dispatch = True
    return tuple(placed)


def with_barriers_for_app(
    commands: Sequence[Command], resources: Sequence[Resource], memories: Memories
) -> tuple[Command, ...]:
    """Ends with a barrier after which the app may use any output, or start the next execution."""
    hazards = Hazards()
    placed = with_barriers(commands, memories, hazards)
    work = (command for command in flattened(placed) if not isinstance(command, Barrier))
    next_uses = [use for command in work for use in uses_of(command, memories)]
    for resource in resources:
        if resource.object.role != "temp":
            next_uses.append(Use(resource.name, TRANSFER_ACCESS[resource.storage], True))
    due = list(hazards.dependencies(dict.fromkeys(next_uses)))
    for resource in resources:
        written = Use(resource.name, resource.access, True)
        due += [Dependency(written, written._replace(access=a)) for a in _accesses_after(resource)]
    return (*placed, Barrier(tuple(due)))


def _accesses_after(resource: Resource) -> list[Access]:
    """Those that must see its final contents, whatever the hazards say."""
    if resource.name == FLAG.name:
        return [Access.BUFFER, Access.BUFFER_TRANSFER]
    if resource.object.role in ("out", "inout"):
        return _APP_ACCESSES[resource.storage]
    return []
