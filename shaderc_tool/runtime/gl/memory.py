"""Buffers and textures."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from ctypes import c_int, c_ssize_t, c_uint, c_void_p
from functools import partial
from typing import Any

import moderngl
import numpy as np

from shaderc_tool.back.plan import Binding
from shaderc_tool.runtime.driver import Format, HostArray
from shaderc_tool.runtime.gl import egl
from shaderc_tool.runtime.gl.errors import check
from shaderc_tool.syntax.elements import UNORM8

_COPY_READ_BUFFER, _R32UI, _RED_INTEGER, _UNSIGNED_INT = 0x8F36, 0x8236, 0x8D94, 0x1405
_PIXEL_TYPES = {"b": 0x1400, "B": 0x1401, "h": 0x1402, "H": 0x1403, "i": 0x1404, "I": 0x1405}
_PIXEL_TYPES |= {"f": 0x1406, "e": 0x140B}
_REAL_PIXELS = {1: 0x1903, 2: 0x8227, 4: 0x1908}
_INTEGER_PIXELS = {1: 0x8D94, 2: 0x8228, 4: 0x8D99}


class Buffer:
    def __init__(self, context: moderngl.Context, format_: Format, data: HostArray | None) -> None:
        self.context = context
        is_whole = data is not None and data.nbytes == format_.padded_bytes
        self.buffer = (
            context.buffer(data) if is_whole else context.buffer(reserve=format_.padded_bytes)
        )
        check(context, f"allocate a buffer of {format_.padded_bytes} bytes")
        if data is not None and not is_whole:
            self.write(data)

    def binder(self, binding: Binding) -> Callable[[], None]:
        return partial(self.buffer.mglo.bind_to_storage_buffer, binding.slot, 0, -1)

    def write(self, data: HostArray) -> None:
        self.buffer.write(data)
        check(self.context, "write a buffer")

    def _bind(self) -> int:
        egl.function("glBindBuffer", c_uint, c_uint)(_COPY_READ_BUFFER, self.buffer.glo)
        return _COPY_READ_BUFFER

    def read_into(self, data: HostArray) -> None:
        # moderngl would map the buffer, which moves it out of a GPU's own memory.
        read = egl.function("glGetBufferSubData", c_uint, c_ssize_t, c_ssize_t, c_void_p)
        read(self._bind(), 0, data.nbytes, data.ctypes.data)
        check(self.context, "read a buffer")

    def fill(self, word: int) -> None:
        clear = egl.function("glClearBufferData", c_uint, c_uint, c_uint, c_uint, c_void_p)
        clear(self._bind(), _R32UI, _RED_INTEGER, _UNSIGNED_INT, ctypes.byref(c_uint(word)))
        check(self.context, "clear a buffer")

    def release(self) -> None:
        self.buffer.release()


class Texture:
    def __init__(self, context: moderngl.Context, format_: Format, data: HostArray | None) -> None:
        self.context = context
        self.element = element = format_.element
        dtype = "f1" if element.channel == UNORM8 else format_.dtype.str[1:]
        size = (*format_.size, 1)[: max(2, len(format_.size))]
        create: Any = context.texture if len(size) == 2 else context.texture_array
        self.texture = create(size, element.components, data, dtype=dtype)
        # With a linear filter, an integer texture is incomplete and reads as zeros.
        self.texture.filter = moderngl.NEAREST, moderngl.NEAREST
        check(context, f"allocate a texture of {'×'.join(map(str, size))}")

    def binder(self, binding: Binding) -> Callable[[], None]:
        if binding.layout.sampled:
            return partial(self.texture.use, binding.slot)
        return partial(self.texture.bind_to_image, binding.slot, binding.reads, binding.writes)

    def write(self, data: HostArray) -> None:
        self.texture.write(data)
        check(self.context, "write a texture")

    def read_into(self, data: HostArray) -> None:
        self.texture.read_into(data)
        check(self.context, "read a texture")

    def fill(self, word: int) -> None:
        pixels = _INTEGER_PIXELS if self.element.type.is_integer else _REAL_PIXELS
        texel = np.full(4, word, np.uint32)
        egl.function("glClearTexImage", c_uint, c_int, c_uint, c_uint, c_void_p)(
            self.texture.glo,
            0,
            pixels[self.element.components],
            _PIXEL_TYPES[self.element.channel.code],
            texel.ctypes.data,
        )
        check(self.context, "clear a texture")

    def release(self) -> None:
        self.texture.release()
