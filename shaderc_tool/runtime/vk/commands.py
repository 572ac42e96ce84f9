"""A command buffer that is being recorded, with the barriers that its commands need.

The plan says where shaders wait for shaders. Transfers are ordered here, as the plan expects of a
driver. A barrier is put off until a command follows it, so that neighbours become one.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import vulkan as vk

from shaderc_tool.plan.resource import Access

_SHADER = vk.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT
_TRANSFER = vk.VK_PIPELINE_STAGE_TRANSFER_BIT
_ALL_STAGES = _SHADER | _TRANSFER | vk.VK_PIPELINE_STAGE_DRAW_INDIRECT_BIT
_SHADER_ACCESS = vk.VK_ACCESS_SHADER_READ_BIT | vk.VK_ACCESS_SHADER_WRITE_BIT
_ALL_WRITES = vk.VK_ACCESS_SHADER_WRITE_BIT | vk.VK_ACCESS_TRANSFER_WRITE_BIT
_ALL_ACCESS = (
    _SHADER_ACCESS
    | vk.VK_ACCESS_UNIFORM_READ_BIT
    | vk.VK_ACCESS_INDIRECT_COMMAND_READ_BIT
    | vk.VK_ACCESS_TRANSFER_READ_BIT
    | vk.VK_ACCESS_TRANSFER_WRITE_BIT
)
_BY_SHADERS = frozenset({Access.BUFFER, Access.IMAGE, Access.SAMPLER})


def _barrier(earlier: int, writes: int, later: int, access: int) -> tuple[Any, ...]:
    """The arguments of vkCmdPipelineBarrier."""
    memory = vk.VkMemoryBarrier(srcAccessMask=writes, dstAccessMask=access)
    none = 0, vk.ffi.NULL
    return earlier, later, 0, 1, vk.ffi.new("VkMemoryBarrier *", memory), *none, *none


_BETWEEN_SHADERS = _barrier(_SHADER, vk.VK_ACCESS_SHADER_WRITE_BIT, _SHADER, _SHADER_ACCESS)
_FULL = _barrier(_ALL_STAGES, _ALL_WRITES, _ALL_STAGES, _ALL_ACCESS)
_FOR_HOST = _barrier(
    _TRANSFER,
    vk.VK_ACCESS_TRANSFER_WRITE_BIT,
    vk.VK_PIPELINE_STAGE_HOST_BIT,
    vk.VK_ACCESS_HOST_READ_BIT,
)


class Commands:
    """Its first command waits for all earlier work, so command buffers can run in any order."""

    def __init__(self, handle: Any) -> None:
        self.handle = handle
        self.pipeline: Any = None  # the one that is bound
        self._due: tuple[Any, ...] | None = _FULL
        # Since the last full barrier:
        self._has_dispatched = False
        self._transferred: set[object] = set()

    def barrier(self, waiting: Collection[Access]) -> None:
        """These kinds of access are to wait for all earlier shaders."""
        if not _BY_SHADERS.issuperset(waiting):
            self._due = _FULL
        elif not self._due:
            self._due = _BETWEEN_SHADERS

    def for_dispatch(self) -> Any:
        """The handle, ready for such a command."""
        if self._transferred:
            self._due = _FULL
        self._pass_due_barrier()
        self._has_dispatched = True
        return self.handle

    def for_transfer(self, *memories: object) -> Any:
        if self._has_dispatched or not self._transferred.isdisjoint(memories):
            self._due = _FULL
        self._pass_due_barrier()
        self._transferred.update(memories)
        return self.handle

    def after_all(self) -> Any:
        """The handle, for a command that comes when all earlier ones are done."""
        self._due = _FULL
        self._pass_due_barrier()
        return self.handle

    def show_to_host(self) -> None:
        vk.lib.vkCmdPipelineBarrier(self.handle, *_FOR_HOST)

    def _pass_due_barrier(self) -> None:
        if self._due:
            vk.lib.vkCmdPipelineBarrier(self.handle, *self._due)
        if self._due is _FULL:
            self._has_dispatched = False
            self._transferred.clear()
        self._due = None
