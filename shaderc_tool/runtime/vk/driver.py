"""A Vulkan device with one queue."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Collection
from functools import partial
from typing import Any

from shaderc_tool.data.format import Format, HostArray
from shaderc_tool.diagnostics.errors import DeviceError
from shaderc_tool.plan.resource import Access
from shaderc_tool.plan.shader import Shader
from shaderc_tool.runtime.driver import Call, refuse_forked_process
from shaderc_tool.runtime.loop_probe import settle_loop_budget
from shaderc_tool.runtime.recording import Recording
from shaderc_tool.runtime.replay import Replay
from shaderc_tool.runtime.vk.context import Context
from shaderc_tool.runtime.vk.descriptors import samplers_by_wrap
from shaderc_tool.runtime.vk.errors import attempting
from shaderc_tool.runtime.vk.executable import VKExecutable
from shaderc_tool.runtime.vk.heap import Heap
from shaderc_tool.runtime.vk.memory import Buffer, Texture
from shaderc_tool.runtime.vk.physical import PhysicalDevice
from shaderc_tool.runtime.vk.pipelines import refuse_unsupported
from shaderc_tool.runtime.vk.profile import query_profile
from shaderc_tool.runtime.vk.queue import Queue
from shaderc_tool.runtime.vk.staging import Staging
from shaderc_tool.runtime.vk.tape import Tape
from shaderc_tool.targets.glsl import glslang


class VKDriver:
    targets: tuple[str, ...] = ("vulkan",)

    def __init__(self, handle: Any) -> None:
        with attempting("open the device"):
            physical = PhysicalDevice(handle)
            self.profile = query_profile(physical)
            context = Context(physical)
            self.queue = Queue(context)
            # Also at exit, when a driver's threads must not be at work any more.
            self._close = weakref.finalize(self, self.queue.close)
            heap = Heap(self.queue)
            staging = Staging(self.queue, heap)
            self._samplers = samplers_by_wrap(context)
        self._new_buffer = partial(Buffer, self.queue, heap, staging)
        self._new_texture = partial(Texture, self.queue, heap, staging)
        self._process, self._thread = os.getpid(), threading.get_ident()
        if glslang.find():
            settle_loop_budget(self, "glsl/loop_probe.comp", self.build)

    def activate(self) -> None:
        refuse_forked_process(self._process)
        if not self._close.alive:
            raise DeviceError("the device is closed", fix="use it inside its `with` block")
        if threading.get_ident() != self._thread:
            fix = "open a device in each thread"
            raise DeviceError("a device belongs to the thread that opened it", fix=fix)
        if self.queue.loss:
            raise self.queue.loss

    def allocate(self, format_: Format, data: HostArray | None) -> Buffer | Texture:
        memory: Buffer | Texture
        with attempting(f"allocate a {format_.storage} of {format_.padded_bytes} bytes"):
            if format_.storage == "buffer":
                memory = self._new_buffer(format_.padded_bytes)
            else:
                memory = self._new_texture(format_)
        if data is not None:
            memory.write(data)
        return memory

    def build(self, shader: Shader) -> VKExecutable:
        refuse_unsupported(shader, self.profile)
        with attempting(f"build kernel '{shader.kernel}'"):
            return VKExecutable(self.queue, self._samplers, self._new_buffer, shader)

    def group_limit(self, shader: Shader) -> int | None:
        return None

    def barrier_call(self, waiting: Collection[Access]) -> Call:
        queue = self.queue

        def barrier() -> None:
            if queue.has_commands:  # else the next command starts a buffer, and waits for all
                queue.commands.barrier(waiting)

        return barrier

    def calls(self, recording: Recording, after_dispatch: Call | None) -> list[Call]:
        """An execution is one command buffer, so no flush can come between its dispatches."""
        tape = Tape(self.queue, Replay(self, recording, None).calls())
        for executable in recording.executables.values():
            executable.tapes.add(tape)
        return [tape.play]

    def flush(self) -> None:
        self.queue.flush()

    def finish(self) -> None:
        self.queue.finish()

    def seconds(self, work: Call) -> float:
        return self.queue.seconds(work)

    def close(self) -> None:
        self._close()
