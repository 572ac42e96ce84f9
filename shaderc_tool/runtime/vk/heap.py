"""Shares blocks of device memory out, since a driver may allow only 4,096 allocations."""

from __future__ import annotations

from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import vulkan as vk

from shaderc_tool.plan.packing import rounded_up
from shaderc_tool.runtime.vk.queue import Queue

_BLOCK_BYTES = 64 << 20
_OWN_BLOCK_FROM = _BLOCK_BYTES // 2
_LOCAL = vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
_VISIBLE = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT
_CACHED = vk.VK_MEMORY_PROPERTY_HOST_CACHED_BIT
# A type with any other flag is for protected or transient memory, or needs an extension.
_ORDINARY = _LOCAL | _VISIBLE | _CACHED | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT

# The flags that memory should have, and those that will do.
ON_DEVICE = (_LOCAL, 0)
ON_HOST = (_VISIBLE | _CACHED, _VISIBLE)  # the host reads uncached memory very slowly


class Block:
    def __init__(self, memory: Any, size: int) -> None:
        self.memory = memory
        self.size = size
        self._gaps = [(0, size)]  # the starts and ends of what is free, in order

    @property
    def is_empty(self) -> bool:
        return self._gaps == [(0, self.size)]

    def take(self, size: int, alignment: int) -> int | None:
        """The offset of so many bytes, in the first gap that has room."""
        for index, (start, end) in enumerate(self._gaps):
            offset = rounded_up(start, alignment)
            if offset + size <= end:
                rest = (start, offset), (offset + size, end)
                self._gaps[index : index + 1] = [gap for gap in rest if gap[0] < gap[1]]
                return offset
        return None

    def give_back(self, start: int, size: int) -> None:
        end, index = start + size, bisect(self._gaps, (start, start))
        if index < len(self._gaps) and self._gaps[index][0] == end:
            end = self._gaps.pop(index)[1]
        if index and self._gaps[index - 1][1] == start:
            index -= 1
            start = self._gaps.pop(index)[0]
        self._gaps.insert(index, (start, end))


class Span(NamedTuple):
    block: Block
    offset: int
    size: int
    pool: list[Block]


class Heap:
    def __init__(self, queue: Queue) -> None:
        self._queue, self._context = queue, queue.context
        physical = self._context.physical
        properties = vk.vkGetPhysicalDeviceMemoryProperties(physical.handle)
        types = [properties.memoryTypes[index] for index in range(properties.memoryTypeCount)]
        self._flags = [each.propertyFlags for each in types]
        self._most_bytes = [
            min(properties.memoryHeaps[each.heapIndex].size, physical.largest_allocation)
            for each in types
        ]
        # Buffers and images have blocks of their own, as neighbours would need a gap between them.
        self._pools: dict[tuple[int, str], list[Block]] = defaultdict(list)

    def _type(self, allowed: int, wishes: Sequence[int]) -> int:
        """Drivers list the plainer and faster types first."""
        for wish in wishes:
            for index, flags in enumerate(self._flags):
                if allowed >> index & 1 and flags & wish == wish and not flags & ~_ORDINARY:
                    return index
        raise vk.VkErrorOutOfDeviceMemory

    def allocate(self, needs: Any, wishes: Sequence[int]) -> Any:
        """A block of its own for VkMemoryRequirements, which the caller destroys."""
        return self._allocate(needs.size, self._type(needs.memoryTypeBits, wishes))

    def _allocate(self, size: int, type_: int) -> Any:
        if size > self._most_bytes[type_]:  # a driver need not check this, and may wrap around
            raise vk.VkErrorOutOfDeviceMemory
        info = vk.VkMemoryAllocateInfo(allocationSize=size, memoryTypeIndex=type_)
        memory = vk.vkAllocateMemory(self._context.device, info, None)
        return self._context.own(memory, vk.vkFreeMemory)

    def take(self, needs: Any, storage: str) -> Span:
        """Device-local memory for VkMemoryRequirements."""
        type_ = self._type(needs.memoryTypeBits, ON_DEVICE)
        pool = self._pools[type_, storage]
        # With whole units of the alignment, no slivers are left to search through.
        size = rounded_up(needs.size, needs.alignment)
        span = _first_fit(pool, size, needs.alignment)
        if not span and self._queue.cleanups:
            self._queue.finish()  # which frees what was released
            span = _first_fit(pool, size, needs.alignment)
        if span:
            return span
        pool.append(block := self._new_block(size, type_))
        block.take(size, needs.alignment)
        return Span(block, 0, size, pool)

    def _new_block(self, size: int, type_: int) -> Block:
        if size < _OWN_BLOCK_FROM:
            with suppress(vk.VkErrorOutOfDeviceMemory):  # there may be room for less
                return Block(self._allocate(_BLOCK_BYTES, type_), _BLOCK_BYTES)
        return Block(self._allocate(size, type_), size)

    def give_back(self, span: Span) -> None:
        block, offset, size, pool = span
        block.give_back(offset, size)
        is_worth_keeping = block is pool[0] and block.size == _BLOCK_BYTES
        if block.is_empty and not is_worth_keeping:
            pool.remove(block)
            self._context.destroy(block.memory)


def _first_fit(pool: list[Block], size: int, alignment: int) -> Span | None:
    for block in pool:
        if (offset := block.take(size, alignment)) is not None:
            return Span(block, offset, size, pool)
    return None
