"""Where commands go, and when they are submitted.

WebGPU cannot submit a command buffer twice, so every execution is encoded anew. Dispatches share
one pass for as long as they can, and go through wgpu's C functions, which take a fifth of the time
of its classes. wgpu places the barriers.
"""

from __future__ import annotations

from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import wgpu
from wgpu.backends.wgpu_native import ffi, lib

from shaderc_tool.data.format import HostArray
from shaderc_tool.diagnostics.errors import DeviceError
from shaderc_tool.plan.packing import rounded_up
from shaderc_tool.runtime.driver import Call
from shaderc_tool.runtime.wgpu.errors import attempting

USAGE = wgpu.BufferUsage
UNIFORM_BYTES = 1 << 20  # for the parameters of one submission's dispatches
TRANSFER_BYTES = 32 << 20  # the most that is staged at once
PATTERN_BYTES = 4 << 20
_UNIFORM_ALIGNMENT = 256  # the most that a device may ask for
_DISPATCHES_IN_A_BATCH = 512
# With more than these under way, the queue is waited for, since all of them hold memory.
_MOST_SUBMISSIONS, _MOST_STAGED_BYTES = 32, 4 * TRANSFER_BYTES


class Queue:
    def __init__(self, device: Any) -> None:
        self.device = device
        self.uniforms = device.create_buffer(
            size=UNIFORM_BYTES, usage=USAGE.UNIFORM | USAGE.COPY_DST
        )
        self.batch = object()  # a new one after each submission, which voids offsets in `uniforms`
        self.pipeline: object = None  # the one that is set in the open pass
        self.pattern = lru_cache(4)(self._pattern)
        self._staged_uniforms = bytearray()
        self._encoder: Any = None
        self._pass: Any = None
        self._pass_descriptor = ffi.new("WGPUComputePassDescriptor *")
        self._dispatches = self._submissions = self._staged_bytes = 0
        self._readable: Any = None

    def encoder(self) -> Any:
        """For a command that is not a dispatch."""
        self._end_pass()
        if not self._encoder:
            self._encoder = self.device.create_command_encoder()
        return self._encoder

    def pass_for(self, uniform_bytes: int) -> Any:
        """The open pass, in a batch with room for one more dispatch and so many bytes."""
        is_full = self._dispatches >= _DISPATCHES_IN_A_BATCH and not self._is_timing
        if is_full or len(self._staged_uniforms) + uniform_bytes > UNIFORM_BYTES:
            self.submit()
        self._dispatches += 1
        if not self._pass:
            encoder = self.encoder()._internal
            self._pass = lib.wgpuCommandEncoderBeginComputePass(encoder, self._pass_descriptor)
        return self._pass

    def _end_pass(self) -> None:
        if ended := self._pass:
            self._pass = self.pipeline = None
            lib.wgpuComputePassEncoderEnd(ended)
            lib.wgpuComputePassEncoderRelease(ended)

    def stage_uniforms(self, block: bytearray) -> int:
        """Gives its offset in `uniforms`. Its length comes from `uniform_block`."""
        offset = len(self._staged_uniforms)
        self._staged_uniforms += block
        return offset

    @staticmethod
    def uniform_block(size: int) -> bytearray:
        return bytearray(rounded_up(size, _UNIFORM_ALIGNMENT))

    def submit(self) -> None:
        if not self._encoder:
            return
        encoder, uniforms = self.encoder(), self._staged_uniforms
        self._encoder, self._staged_uniforms, self._dispatches = None, bytearray(), 0
        self.batch = object()
        with attempting("start its work"):
            commands = encoder.finish()
            if uniforms:
                self.device.queue.write_buffer(self.uniforms, 0, uniforms)
            self.device.queue.submit([commands])
        self._submissions += 1
        if self._submissions > _MOST_SUBMISSIONS or self._staged_bytes > _MOST_STAGED_BYTES:
            self.finish()

    def finish(self) -> None:
        self.submit()
        self._submissions = self._staged_bytes = 0
        lib.wgpuDevicePoll(self.device._internal, True, ffi.NULL)

    def for_upload(self, size: int) -> Any:
        """WebGPU's queue. It writes before the next submission, so the commands so far go first."""
        self.submit()
        self.encoder()  # so that there is a next one
        self._staged_bytes += size
        return self.device.queue

    def readable(self, size: int) -> Any:
        """A buffer to copy so many bytes to, before `read`."""
        if not self._readable or self._readable.size < size:
            usage, size = USAGE.MAP_READ | USAGE.COPY_DST, 1 << max(size - 1, 15).bit_length()
            self._readable = self.device.create_buffer(size=size, usage=usage)
        return self._readable

    def read(self, rows: HostArray, stride: int) -> None:
        """Fills a 2D array of bytes with rows that lie so far apart in the readable buffer."""
        self.finish()
        count, width = rows.shape
        self._readable.map_sync("READ_NOSYNC", 0, count * stride)
        try:
            mapped = self._readable.read_mapped(copy=False)
            rows[:] = np.frombuffer(mapped, np.uint8).reshape(count, stride)[:, :width]
        finally:
            self._readable.unmap()

    def _pattern(self, word: int) -> Any:
        """A buffer full of the word, to copy from. WebGPU clears only buffers, and only to 0."""
        words = np.full(PATTERN_BYTES // 4, word, np.uint32)
        return self.device.create_buffer_with_data(data=words, usage=USAGE.COPY_SRC)

    @property
    def _is_timing(self) -> bool:
        return bool(self._pass_descriptor.timestampWrites)

    @cached_property
    def _timer(self) -> tuple[Any, Any]:
        """Two timestamps, and a buffer for their values."""
        return (
            self.device.create_query_set(type="timestamp", count=2),
            self.device.create_buffer(size=16, usage=USAGE.QUERY_RESOLVE | USAGE.COPY_SRC),
        )

    def seconds(self, work: Call) -> float:
        """Meanwhile all commands go into one batch, so that the host's pace does not count."""
        if "timestamp-query" not in self.device.features:
            raise DeviceError(f"{self.device.adapter.info['device']} has no timer under WebGPU")
        self.finish()
        queries, resolved = self._timer
        # Only a pass has timestamps. The first writes the start, and each overwrites the end.
        writes = ffi.new("WGPUPassTimestampWrites *", (ffi.NULL, queries._internal, 0, 1))
        self._pass_descriptor.timestampWrites = writes
        try:
            self.pass_for(0)
            writes.beginningOfPassWriteIndex = lib.WGPU_QUERY_SET_INDEX_UNDEFINED
            work()
            self.pass_for(0)
        finally:
            self._pass_descriptor.timestampWrites = ffi.NULL
        stamps = np.zeros((1, 2), np.int64)
        with attempting("time its work"):
            self.encoder().resolve_query_set(queries, 0, 2, resolved, 0)
            self.encoder().copy_buffer_to_buffer(resolved, 0, self.readable(16), 0, 16)
            self.read(stamps.view(np.uint8), 16)
        nanoseconds = lib.wgpuQueueGetTimestampPeriod(self.device.queue._internal)
        return float((stamps[0, 1] - stamps[0, 0]) * nanoseconds / 1e9)
