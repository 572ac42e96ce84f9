"""The device's queue: where commands go, and what is freed after them."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Any

import vulkan as vk

from shaderc_tool.diagnostics.errors import DeviceError
from shaderc_tool.runtime.driver import Call
from shaderc_tool.runtime.vk.commands import Commands
from shaderc_tool.runtime.vk.context import Context
from shaderc_tool.runtime.vk.errors import attempting, explained
from shaderc_tool.runtime.vk.instance import first_process
from shaderc_tool.runtime.vk.submissions import Submissions

_MOST_CLEANUPS = 256  # then the queue is waited for, so that they can be done


class Queue:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.loss: DeviceError | None = None  # why the device cannot be used any more
        self.cleanups: list[Call] = []  # to do when the work so far is done; any thread may add one
        self.is_timing = False
        self._submissions = Submissions(context)
        self._pool = context.create(
            "CommandPool", vk.VkCommandPoolCreateInfo(queueFamilyIndex=context.family)
        )
        self._timestamps = context.create(
            "QueryPool",
            vk.VkQueryPoolCreateInfo(queryType=vk.VK_QUERY_TYPE_TIMESTAMP, queryCount=2),
        )
        self._open: Commands | None = None

    @property
    def commands(self) -> Commands:
        """Where commands go: unless `record` is running, to a buffer that is submitted once."""
        if not self._open:
            self._open = self._begin(vk.VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT)
        return self._open

    @property
    def has_commands(self) -> bool:
        return self._open is not None

    def _begin(self, usage: int) -> Commands:
        info = vk.VkCommandBufferAllocateInfo(commandPool=self._pool, commandBufferCount=1)
        with attempting("record its commands"):
            (handle,) = vk.vkAllocateCommandBuffers(self.context.device, info)
            vk.vkBeginCommandBuffer(handle, vk.VkCommandBufferBeginInfo(flags=usage))
        return Commands(handle)

    def record(self, calls: Iterable[Call]) -> Any:
        """A command buffer with what the calls issue, to submit often, and then to `discard`."""
        commands = self._begin(vk.VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT)
        waiting, self._open = self._open, commands
        try:
            for call in calls:
                call()
            with attempting("record its commands"):
                vk.vkEndCommandBuffer(commands.handle)
        except BaseException:
            self.discard(commands.handle)
            raise
        finally:
            self._open = waiting
        return commands.handle

    def discard(self, buffer: Any) -> None:
        free = partial(vk.vkFreeCommandBuffers, self.context.device, self._pool, 1, [buffer])
        self.cleanups.append(free)

    def play(self, recorded: Any) -> None:
        """Queues a recorded buffer, after the commands so far."""
        try:
            self._end_commands()
            self._submissions.batch.append(recorded)
            self._submissions.send_if_due()
        except vk.VkError as error:
            raise self._lose(error, "start its work") from None
        if len(self.cleanups) > _MOST_CLEANUPS:
            self.finish()

    def _end_commands(self) -> None:
        if commands := self._open:
            self._open = None
            self.discard(commands.handle)
            vk.vkEndCommandBuffer(commands.handle)
            self._submissions.batch.append(commands.handle)

    def flush(self) -> None:
        if len(self.cleanups) > _MOST_CLEANUPS:
            self.finish()
        else:
            self._submit()

    def finish(self) -> None:
        self._submit()
        self._wait()

    def _submit(self) -> None:
        try:
            self._end_commands()
            self._submissions.send()
        except vk.VkError as error:
            raise self._lose(error, "start its work") from None

    def _wait(self) -> None:
        try:
            self._submissions.wait()
        except vk.VkError as error:
            raise self._lose(error, "finish its work") from None
        while self.cleanups:
            self.cleanups.pop()()

    def _lose(self, error: Exception, action: str) -> DeviceError:
        """Whatever the cause, some work is left undone, so no array can be trusted."""
        self.loss = explained(error, action)
        return self.loss

    def seconds(self, work: Call) -> float:
        """Meanwhile all commands go into one buffer, so that the host's pace does not count."""
        if not (bits := self.context.timestamp_bits):
            raise DeviceError(f"{self.context.physical.name} has no timer for compute shaders")
        done = vk.VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT
        vk.vkCmdResetQueryPool(self.commands.handle, self._timestamps, 0, 2)
        vk.vkCmdWriteTimestamp(self.commands.after_all(), done, self._timestamps, 0)
        self.is_timing = True
        try:
            work()
        finally:
            self.is_timing = False
        vk.vkCmdWriteTimestamp(self.commands.handle, done, self._timestamps, 1)
        self.finish()
        stamps = vk.ffi.new("uint64_t[2]")
        flags = vk.VK_QUERY_RESULT_64_BIT | vk.VK_QUERY_RESULT_WAIT_BIT
        with attempting("time its work"):
            vk.vkGetQueryPoolResults(
                self.context.device, self._timestamps, 0, 2, 16, stamps, 8, flags
            )
        ticks = (stamps[1] - stamps[0]) % 2**bits
        return float(ticks * self.context.physical.properties.limits.timestampPeriod / 1e9)

    def close(self) -> None:
        """Closes the device too."""
        if os.getpid() != first_process():
            return  # a forked child has none of the driver's threads, and would wait for ever
        with suppress(DeviceError):  # a lost device is as idle as it will get
            self._wait()
        self.context.close()
