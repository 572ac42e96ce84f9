"""Hands command buffers to the device, in order, and waits for them.

A submission can cost a GPU as much as a small kernel does, so jobs share one while it is busy.
"""

from __future__ import annotations

import time
from collections import deque
from typing import Any

import vulkan as vk

from shaderc_tool.runtime.vk.context import Context
from shaderc_tool.runtime.vk.instance import check

_MOST_UNDER_WAY = 8  # submissions; a further one waits for the oldest
_ENOUGH_UNDER_WAY = 2  # so that the device has the next at hand when it ends one
_FULL_BATCH = 64  # command buffers
_POLLING_SECONDS = 2e-3  # a thread that sleeps in the driver wakes tens of microseconds late
_FOR_EVER = 2**64 - 1


class Submissions:
    def __init__(self, context: Context) -> None:
        self._device = context.device
        self._queue = vk.vkGetDeviceQueue(context.device, context.family, 0)
        # Polling would take a core from a driver that runs on the CPU.
        self._polls = context.physical.properties.deviceType != vk.VK_PHYSICAL_DEVICE_TYPE_CPU
        fences = (context.create("Fence", vk.VkFenceCreateInfo()) for _ in range(_MOST_UNDER_WAY))
        self._spare = [vk.ffi.new("VkFence[]", [fence]) for fence in fences]  # as C takes them
        self._under_way: deque[Any] = deque()  # a fence for each submission, the oldest first
        self._info = vk.ffi.new("VkSubmitInfo *", vk.VkSubmitInfo())
        self.batch: list[Any] = []  # the command buffers for the next submission

    def send_if_due(self) -> None:
        """If the batch is full, or the device may soon run out of work."""
        while len(self._under_way) >= _ENOUGH_UNDER_WAY and self._is_done(self._under_way[0]):
            self._spare.append(self._under_way.popleft())
        if len(self._under_way) < _ENOUGH_UNDER_WAY or len(self.batch) >= _FULL_BATCH:
            self.send()

    def send(self) -> None:
        if not self.batch:
            return
        if not self._spare:
            self._wait_for_oldest()
        buffers, self.batch = vk.ffi.new("VkCommandBuffer[]", self.batch), []
        self._info.commandBufferCount, self._info.pCommandBuffers = len(buffers), buffers
        fence = self._spare[-1]
        check(vk.lib.vkResetFences(self._device, 1, fence))
        check(vk.lib.vkQueueSubmit(self._queue, 1, self._info, fence[0]))
        self._under_way.append(self._spare.pop())

    def wait(self) -> None:
        """Until all that was sent is done."""
        while self._under_way:
            self._wait_for_oldest()

    def _wait_for_oldest(self) -> None:
        fence, until = self._under_way[0], time.perf_counter() + _POLLING_SECONDS
        while self._polls and not self._is_done(fence) and time.perf_counter() < until:
            pass
        check(vk.lib.vkWaitForFences(self._device, 1, fence, True, _FOR_EVER))
        self._spare.append(self._under_way.popleft())

    def _is_done(self, fence: Any) -> bool:
        check(status := vk.lib.vkGetFenceStatus(self._device, fence[0]))
        return bool(status == vk.VK_SUCCESS)
