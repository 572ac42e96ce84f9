"""Which uses of memory must wait for which.

Shaders run unordered unless a barrier stands between them. A barrier is for a kind of access, not
for one memory: after it, all accesses of that kind wait for all shaders before it.

A transfer needs a barrier only after a shader's write. GL and OpenCL order it against everything
else by themselves, and a driver for an API that does not must do so as part of the transfer.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NamedTuple

from shaderc_tool.plan.resource import Access

# For each kind of access, all that can reach the same memory.
_OF_BUFFER = Access.BUFFER, Access.INDIRECT, Access.BUFFER_TRANSFER
_OF_TEXTURE = Access.IMAGE, Access.SAMPLER, Access.TEXTURE_TRANSFER
_SAME_MEMORY = dict.fromkeys(_OF_BUFFER, _OF_BUFFER) | dict.fromkeys(_OF_TEXTURE, _OF_TEXTURE)
_BY_SHADERS = Access.BUFFER, Access.IMAGE, Access.SAMPLER


class Use(NamedTuple):
    memory: object  # a resource's name in a plan, and the driver's memory at run time
    access: Access
    writes: bool


class Dependency(NamedTuple):
    """`later` must wait for `earlier`, which is a shader's use of the same memory."""

    earlier: Use
    later: Use


def conflicts(later: Use) -> list[Use]:
    """The uses by shaders that it must wait for, if they were made."""
    memory, access, writes = later
    is_buffer = access in _OF_BUFFER
    found = [Use(memory, Access.BUFFER if is_buffer else Access.IMAGE, True)]
    if writes and access in _BY_SHADERS:
        found.append(Use(memory, access, False))
        if not is_buffer:
            found.append(Use(memory, Access.SAMPLER, False))
    return found


class Hazards:
    """Follows commands in order, and knows what the next one would have to wait for."""

    def __init__(self) -> None:
        # For each kind of access, the shaders' uses since the last barrier for that kind.
        self.pending: dict[Access, set[Use]] = {access: set() for access in _SAME_MEMORY}

    def dependencies(self, uses: Iterable[Use]) -> tuple[Dependency, ...]:
        return tuple(
            Dependency(earlier, later)
            for later in uses
            for earlier in conflicts(later)
            if earlier in self.pending[later.access]
        )

    def add(self, uses: Iterable[Use]) -> None:
        for use in uses:
            if use.access in _BY_SHADERS:
                for access in _SAME_MEMORY[use.access]:
                    self.pending[access].add(use)

    def add_all(self, other: Hazards) -> None:
        for access, uses in other.pending.items():
            self.pending[access] |= uses

    def covered_by(self, waiting: Collection[Access]) -> list[Access]:
        """The keys of `pending` that a barrier for these accesses empties."""
        return [access for access in self.pending if access in waiting or Access.ANY in waiting]

    def pass_barrier(self, waiting: Collection[Access]) -> None:
        for access in self.covered_by(waiting):
            self.pending[access].clear()

    def forget(self, memory: object) -> None:
        uses = {Use(memory, access, writes) for access in _BY_SHADERS for writes in (False, True)}
        for pending in self.pending.values():
            pending -= uses
