"""Buffers and textures."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from wgpu.backends.wgpu_native import lib

from shaderc_tool.data.format import Format, HostArray
from shaderc_tool.plan.packing import rounded_up
from shaderc_tool.runtime.wgpu.errors import attempting
from shaderc_tool.runtime.wgpu.queue import PATTERN_BYTES, TRANSFER_BYTES, USAGE, Queue
from shaderc_tool.targets.wgsl.formats import webgpu_format
from shaderc_tool.targets.wgsl.layout import BUFFER_ALIGNMENT, view_dimension

_BUFFER_USAGE = USAGE.STORAGE | USAGE.INDIRECT | USAGE.COPY_SRC | USAGE.COPY_DST
_TEXTURE_USAGE = "TEXTURE_BINDING | COPY_SRC | COPY_DST"
_ROW_ALIGNMENT = 256  # of a texture's rows in a buffer


def _bytes_of(data: HostArray) -> HostArray:
    return data.reshape(-1).view(np.uint8)


class WGPUMemory:
    queue: Queue
    object: Any
    resource: Any  # what a bind group takes

    def release(self) -> None:
        self.queue.submit()  # wgpu aborts at a submission that uses what is destroyed
        self.object.destroy()


class Buffer(WGPUMemory):
    def __init__(self, queue: Queue, size: int) -> None:
        self.queue, self.size = queue, rounded_up(size, BUFFER_ALIGNMENT)
        self.object = queue.device.create_buffer(size=self.size, usage=_BUFFER_USAGE)
        self.resource = {"buffer": self.object, "offset": 0, "size": self.size}

    def write(self, data: HostArray) -> None:
        with attempting("upload an array"):
            for start, part in _parts(data):
                words = np.pad(part, (0, -part.size % 4)) if part.size % 4 else part
                self.queue.for_upload(words.size).write_buffer(self.object, start, words)

    def read_into(self, data: HostArray) -> None:
        queue = self.queue
        with attempting("download an array"):
            for start, part in _parts(data):
                size = rounded_up(part.size, 4)
                self._copy(self.object, start, queue.readable(size), 0, size)
                queue.read(part[None], size)

    def fill(self, word: int) -> None:
        if not word:
            encoder = self.queue.encoder()._internal
            lib.wgpuCommandEncoderClearBuffer(encoder, self.object._internal, 0, self.size)
            return
        for start in range(0, self.size, PATTERN_BYTES):
            size = min(PATTERN_BYTES, self.size - start)
            self._copy(self.queue.pattern(word), 0, self.object, start, size)

    def copy_from(self, source: Buffer, size: int) -> None:
        self._copy(source.object, 0, self.object, 0, size)

    def _copy(self, source: Any, start: int, target: Any, offset: int, size: int) -> None:
        lib.wgpuCommandEncoderCopyBufferToBuffer(
            self.queue.encoder()._internal, source._internal, start, target._internal, offset, size
        )


def _parts(data: HostArray) -> Iterator[tuple[int, HostArray]]:
    """Its bytes in pieces that can be staged, each after its offset."""
    whole = _bytes_of(data)
    for start in range(0, whole.size, TRANSFER_BYTES):
        yield start, whole[start : start + TRANSFER_BYTES]


class Texture(WGPUMemory):
    def __init__(self, queue: Queue, format_: Format) -> None:
        element = format_.element
        self.queue, self.size = queue, (*format_.size, 1, 1)[:3]
        self._row_bytes = self.size[0] * element.bytes
        self._stride = rounded_up(self._row_bytes, _ROW_ALIGNMENT)
        can_be_written = element.components == 4 or element.channel.bits == 32
        self.object = queue.device.create_texture(
            size=self.size,
            format=webgpu_format(element),
            usage=_TEXTURE_USAGE + (" | STORAGE_BINDING" if can_be_written else ""),
        )
        self.resource = self.object.create_view(dimension=view_dimension(len(format_.size)))

    def _regions(self, most_bytes: int) -> Iterator[tuple[Any, tuple[int, int, int], slice]]:
        """Whole layers or whole rows: the origin and size of each part, and which of all rows."""
        width, height, layers = self.size
        step = max(1, most_bytes // self._stride)
        rows_at_once, layers_at_once = min(height, step), max(1, step // height)
        for z in range(0, layers, layers_at_once):
            for y in range(0, height, rows_at_once):
                rows, depth = min(rows_at_once, height - y), min(layers_at_once, layers - z)
                origin, first = {"texture": self.object, "origin": (0, y, z)}, z * height + y
                yield origin, (width, rows, depth), slice(first, first + rows * depth)

    def _in_buffer(self, buffer: Any, size: tuple[int, int, int]) -> dict[str, Any]:
        return {"buffer": buffer, "bytes_per_row": self._stride, "rows_per_image": size[1]}

    def write(self, data: HostArray) -> None:
        rows = _bytes_of(data).reshape(-1, self._row_bytes)
        with attempting("upload a texture"):
            for origin, size, part in self._regions(TRANSFER_BYTES):
                queue = self.queue.for_upload(len(rows[part]) * self._stride)
                queue.write_texture(origin, rows[part], {"bytes_per_row": self._row_bytes}, size)

    def read_into(self, data: HostArray) -> None:
        queue, rows = self.queue, _bytes_of(data).reshape(-1, self._row_bytes)
        with attempting("download a texture"):
            for origin, size, part in self._regions(TRANSFER_BYTES):
                target = self._in_buffer(queue.readable(len(rows[part]) * self._stride), size)
                queue.encoder().copy_texture_to_buffer(origin, target, size)
                queue.read(rows[part], self._stride)

    def fill(self, word: int) -> None:
        for origin, size, _ in self._regions(PATTERN_BYTES):
            source = self._in_buffer(self.queue.pattern(word), size)
            self.queue.encoder().copy_buffer_to_texture(source, origin, size)

    def copy_from(self, source: Texture, size: int) -> None:
        ends = {"texture": source.object}, {"texture": self.object}
        self.queue.encoder().copy_texture_to_texture(*ends, self.size)
