"""Buffers and images."""

from __future__ import annotations

import warnings
from functools import cached_property
from typing import Any

import numpy as np
import pyopencl as cl

from shaderc_tool import resources
from shaderc_tool.data.format import Format, HostArray
from shaderc_tool.ir.elements import Element
from shaderc_tool.runtime.cl.errors import attempting
from shaderc_tool.targets.opencl.images import cl_format

_MOST_BYTES_BY_KERNEL = 1 << 20


def image_format(element: Element) -> Any:
    numbers: Any = cl_format(element)
    return cl.ImageFormat(*numbers)


class Filler:
    """Fills buffers with a word."""

    def __init__(self, queue: Any, *, by_kernel: bool) -> None:
        self.queue = queue
        self.by_kernel = by_kernel

    @cached_property
    def _kernel(self) -> Any:
        source = (resources.TEMPLATES / "opencl/fill.cl").read_text(encoding="utf-8")
        program: Any = cl.Program(self.queue.context, source)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", cl.CompilerWarning)
            return cl.Kernel(program.build(cache_dir=False), "fill")

    def fill(self, buffer: Any, size: int, word: int) -> None:
        if self.by_kernel and size <= _MOST_BYTES_BY_KERNEL:
            self._kernel.set_args(buffer, np.uint32(word))
            cl.enqueue_nd_range_kernel(self.queue, self._kernel, (size // 4,), None)
        else:
            cl.enqueue_fill_buffer(self.queue, buffer, np.array(word, np.uint32), 0, size)


class CLMemory:
    def __init__(self, queue: Any, filler: Filler, format_: Format, data: HostArray | None) -> None:
        self.filler = filler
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
            self.filler.fill(self.object, size, word)

    def release(self) -> None:
        self.object.release()
