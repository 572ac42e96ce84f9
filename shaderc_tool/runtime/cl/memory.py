"""Buffers and images."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyopencl as cl

from shaderc_tool.data.format import Format, HostArray
from shaderc_tool.ir.elements import Element
from shaderc_tool.runtime.cl.errors import attempting
from shaderc_tool.targets.opencl.images import cl_format


def image_format(element: Element) -> Any:
    numbers: Any = cl_format(element)
    return cl.ImageFormat(*numbers)


class CLMemory:
    def __init__(self, queue: Any, format_: Format, data: HostArray | None) -> None:
        self.queue = queue
        self.format = format_
        self.whole: dict[str, Any] = {}  # the arguments that copy all of it
        flags, size = cl.mem_flags.READ_WRITE, format_.size
        with attempting(f"allocate {format_.padded_bytes} bytes"):
            if format_.storage == "buffer":
                self.object: Any = cl.Buffer(queue.context, flags, format_.padded_bytes)
            else:
                shape = (*size, 1)[: max(2, len(size))]
                self.whole = {"origin": (0,) * len(shape), "region": shape}
                self.object = cl.create_image(
                    queue.context,
                    flags,
                    image_format(format_.element),
                    shape,
                    is_array=len(size) == 3,
                )
        if data is not None:
            self.write(data)

    def write(self, data: HostArray) -> None:
        with attempting("write an array"):
            cl.enqueue_copy(self.queue, self.object, data, **self.whole)

    def read_into(self, data: HostArray) -> None:
        with attempting("read an array"):
            cl.enqueue_copy(self.queue, data, self.object, **self.whole)

    def fill(self, word: int) -> None:
        size = self.format.padded_bytes
        if self.whole:
            self.write(np.full(size // 4, word, np.uint32))
            return
        with attempting("clear a buffer"):
            cl.enqueue_fill_buffer(self.queue, self.object, np.array(word, np.uint32), 0, size)

    def copy_from(self, source: CLMemory, size: int) -> None:
        extent: dict[str, Any] = {"byte_count": size}
        if self.whole:
            origin, region = self.whole["origin"], self.whole["region"]
            extent = {"src_origin": origin, "dest_origin": origin, "region": region}
        with attempting("copy an array"):
            cl.enqueue_copy(self.queue, self.object, source.object, **extent)

    def release(self) -> None:
        self.object.release()
