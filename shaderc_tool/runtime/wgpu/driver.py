"""A WebGPU device. wgpu orders its commands, so it needs no barriers."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Collection
from functools import cache, partial
from typing import Any

from shaderc_tool.data.format import Format, HostArray
from shaderc_tool.diagnostics.errors import CompileError, DeviceError
from shaderc_tool.plan.resource import Access
from shaderc_tool.plan.shader import Shader
from shaderc_tool.runtime.driver import Call, built, refuse_forked_process
from shaderc_tool.runtime.loop_probe import settle_loop_budget
from shaderc_tool.runtime.recording import Recording
from shaderc_tool.runtime.replay import Replay
from shaderc_tool.runtime.wgpu import pipelines
from shaderc_tool.runtime.wgpu.errors import INSTALL, attempting
from shaderc_tool.runtime.wgpu.executable import WGPUExecutable, in_snake_case
from shaderc_tool.runtime.wgpu.memory import Buffer, Texture
from shaderc_tool.runtime.wgpu.profile import query_profile
from shaderc_tool.runtime.wgpu.queue import Queue
from shaderc_tool.runtime.wgpu.taster import CrashError, RefusalError, taster_for
from shaderc_tool.targets.wgsl.layout import SAMPLERS, layout_entries

_BEST_TYPES_FIRST = "DiscreteGPU", "IntegratedGPU", "Unknown", "CPU"


@cache
def _first_process() -> int:
    return os.getpid()


def best_first() -> list[int]:
    """The adapters' numbers."""
    refuse_forked_process(_first_process())
    if not (types := [adapter.info["adapter_type"] for adapter in pipelines.adapters()]):
        raise DeviceError("no WebGPU adapter was found", fix=INSTALL)
    return sorted(range(len(types)), key=lambda number: _BEST_TYPES_FIRST.index(types[number]))


def _entries(shader: Shader) -> list[Any]:
    return list(map(in_snake_case, layout_entries(shader)))


class WGPUDriver:
    targets: tuple[str, ...] = ("wgsl",)

    def __init__(self, adapter: int) -> None:
        self.shader_checks = pipelines.BOUNDS_CHECKS  # a benchmark changes it, to find their cost
        self._taster = taster_for(adapter)
        self._process, self._thread = os.getpid(), threading.get_ident()
        self._is_open, self._is_used = True, False
        self._memories: weakref.WeakSet[Buffer | Texture] = weakref.WeakSet()
        with attempting("open the device"):
            self._device = device = pipelines.open_adapter(pipelines.adapters()[adapter])
            self.profile = query_profile(device)
            self.queue = Queue(device)
            self._samplers = {
                wrap: device.create_sampler(**in_snake_case(each))
                for wrap, each in SAMPLERS.items()
            }
        settle_loop_budget(self, "wgsl/loop_probe.wgsl", self._executable)

    def activate(self) -> None:
        refuse_forked_process(self._process)
        if not self._is_open:
            raise DeviceError("the device is closed", fix="use it inside its `with` block")
        if threading.get_ident() != self._thread:
            fix = "open a device in each thread"
            raise DeviceError("a device belongs to the thread that opened it", fix=fix)
        if not self._is_used:
            self._is_used = True
            self._taster.start()

    def allocate(self, format_: Format, data: HostArray | None) -> Buffer | Texture:
        memory: Buffer | Texture
        with attempting(f"allocate a {format_.storage} of {format_.padded_bytes} bytes"):
            if format_.storage == "buffer":
                memory = Buffer(self.queue, format_.bytes)
            else:
                memory = Texture(self.queue, format_)
        self._memories.add(memory)
        if data is not None:
            memory.write(data)
        return memory

    def build(self, shader: Shader) -> WGPUExecutable:
        taste = partial(self._taster.taste, entries=_entries(shader), checks=self.shader_checks)
        try:
            built(shader, taste, RefusalError)
        except CrashError as error:
            message = f"wgpu's compiler crashed on kernel '{shader.kernel}': {error}"
            raise CompileError(message, shader.span) from None
        return self._executable(shader)

    def _executable(self, shader: Shader) -> WGPUExecutable:
        with attempting(f"build kernel '{shader.kernel}'"):
            made = pipelines.create_pipeline(
                self._device, shader.source, _entries(shader), self.shader_checks
            )
        return WGPUExecutable(self.queue, self._samplers, shader, *made)

    def group_limit(self, shader: Shader) -> int | None:
        return None

    def barrier_call(self, waiting: Collection[Access]) -> Call:
        return lambda: None

    def calls(self, recording: Recording, after_dispatch: Call | None) -> list[Call]:
        return Replay(self, recording, after_dispatch).calls()

    def flush(self) -> None:
        self.queue.submit()

    def finish(self) -> None:
        self.queue.finish()

    def seconds(self, work: Call) -> float:
        return self.queue.seconds(work)

    def close(self) -> None:
        if self._is_open and os.getpid() == self._process:
            self._is_open = False
            self.finish()
            for memory in list(self._memories):
                memory.release()
            self._device.destroy()
