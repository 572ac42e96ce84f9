"""Host memory that uploads and downloads pass through."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import vulkan as vk

from shaderc_tool.data.format import HostArray
from shaderc_tool.plan.packing import rounded_up
from shaderc_tool.runtime.vk.errors import attempting
from shaderc_tool.runtime.vk.heap import ON_HOST, Heap
from shaderc_tool.runtime.vk.queue import Queue

STAGING_BYTES = 16 << 20
_ALIGNMENT = 256  # the most that `nonCoherentAtomSize` may be, and a multiple of any texel


class Staging:
    """It is used from start to end, so that an upload need not wait for the one before it.

    Each transfer is given bytes that fit it, and a function that records the copy at an offset.
    """

    def __init__(self, queue: Queue, heap: Heap) -> None:
        self._queue, self._device = queue, queue.context.device
        usage = vk.VK_BUFFER_USAGE_TRANSFER_SRC_BIT | vk.VK_BUFFER_USAGE_TRANSFER_DST_BIT
        info = vk.VkBufferCreateInfo(size=STAGING_BYTES, usage=usage)
        self.buffer = queue.context.create("Buffer", info)
        needs = vk.vkGetBufferMemoryRequirements(self._device, self.buffer)
        self._memory = heap.allocate(needs, ON_HOST)
        vk.vkBindBufferMemory(self._device, self.buffer, self._memory, 0)
        self._mapped = memoryview(vk.vkMapMemory(self._device, self._memory, 0, STAGING_BYTES, 0))
        self._used = 0

    def _reserve(self, size: int) -> Any:
        """A VkMappedMemoryRange that the device is not using."""
        size = rounded_up(size, _ALIGNMENT)
        if self._used + size > STAGING_BYTES:
            self._queue.finish()
            self._used = 0
        offset, self._used = self._used, self._used + size
        return vk.VkMappedMemoryRange(memory=self._memory, offset=offset, size=size)

    def upload(self, data: HostArray, copy: Callable[[int], None]) -> None:
        part = self._reserve(data.size)
        self._mapped[part.offset : part.offset + data.size] = data.data
        with attempting("take an upload"):
            vk.vkFlushMappedMemoryRanges(self._device, 1, part)
        copy(part.offset)

    def download(self, data: HostArray, copy: Callable[[int], None]) -> None:
        part = self._reserve(data.size)
        copy(part.offset)
        self._queue.commands.show_to_host()
        self._queue.finish()
        with attempting("give a download"):
            vk.vkInvalidateMappedMemoryRanges(self._device, 1, part)
        data.data[:] = self._mapped[part.offset : part.offset + data.size]
        self._used = 0
