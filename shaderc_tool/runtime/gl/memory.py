"""Buffers and textures."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Mapping
from ctypes import c_int, c_ssize_t, c_uint, c_void_p
from functools import partial
from typing import Any

import moderngl
import numpy as np

from shaderc_tool.data.format import Format, HostArray
from shaderc_tool.ir.elements import ELEMENTS, UNORM8
from shaderc_tool.plan.resource import Binding
from shaderc_tool.runtime.driver import lost_device
from shaderc_tool.runtime.gl import egl
from shaderc_tool.runtime.gl.errors import check
from shaderc_tool.runtime.gl.filler import Filler
from shaderc_tool.targets.glsl.formats import gl_format

_STAGING_BYTES = 4 << 20
_SOURCE, _DESTINATION = 0x8F36, 0x8F37  # GL_COPY_READ_BUFFER and GL_COPY_WRITE_BUFFER
_READABLE = 0x01 | 0x40 | 0x80  # GL_MAP_READ_BIT, persistent and coherent
_TEXTURE_2D, _TEXTURE_2D_ARRAY = 0x0DE1, 0x8C1A
_DYNAMIC_STORAGE, _CLIENT_STORAGE = 0x100, 0x200


def _storage(target: int, size: int, data: HostArray | None, flags: int) -> int:
    """A new buffer, left bound. Unlike moderngl's, the driver cannot move it to the host."""
    name = c_uint()
    egl.function("glGenBuffers", c_int, c_void_p)(1, ctypes.byref(name))
    _bind(target, name.value)
    allocate = egl.function("glBufferStorage", c_uint, c_ssize_t, c_void_p, c_uint)
    allocate(target, size, None if data is None else data.ctypes.data, flags)
    return name.value


def _bind(target: int, name: int) -> int:
    egl.function("glBindBuffer", c_uint, c_uint)(target, name)
    return target


def _write(name: int, data: HostArray) -> None:
    write = egl.function("glBufferSubData", c_uint, c_ssize_t, c_ssize_t, c_void_p)
    write(_bind(_SOURCE, name), 0, data.nbytes, data.ctypes.data)


def _copy(source: int, offset: int, target: int, size: int, target_offset: int = 0) -> None:
    copy = egl.function("glCopyBufferSubData", c_uint, c_uint, *[c_ssize_t] * 3)
    copy(_bind(_SOURCE, source), _bind(_DESTINATION, target), offset, target_offset, size)


class Staging:
    """Host memory that readbacks pass through. Reading a buffer itself is slow on NVIDIA."""

    def __init__(self, context: moderngl.Context) -> None:
        self.context = context
        self._count = np.zeros(1, np.uint32)  # of waits; its copy follows the data's bytes
        self._counter = _storage(_SOURCE, self._count.nbytes, self._count, _DYNAMIC_STORAGE)
        size = _STAGING_BYTES + self._count.nbytes
        self.name = _storage(_DESTINATION, size, None, _READABLE | _CLIENT_STORAGE)
        mapper = egl.function(
            "glMapBufferRange", c_uint, c_ssize_t, c_ssize_t, c_uint, result=c_void_p
        )
        self.address = mapper(_DESTINATION, 0, size, _READABLE)
        check(context, "map a buffer")

    def read_into(self, source: int, data: HostArray) -> None:
        for offset in range(0, data.nbytes, _STAGING_BYTES):
            size = min(_STAGING_BYTES, data.nbytes - offset)
            _copy(source, offset, self.name, size)
            self.finish("read a buffer")
            ctypes.memmove(data.ctypes.data + offset, self.address, size)

    def finish(self, action: str) -> None:
        """Waits for all work, and sees that the GPU still does any.

        Only a robust context is told of a GPU reset, and moderngl makes none. Any other may
        drop its commands with no error, which a number that is sent through the GPU shows.
        """
        self._count += 1
        _write(self._counter, self._count)
        _copy(self._counter, 0, self.name, self._count.nbytes, _STAGING_BYTES)
        self.context.finish()
        check(self.context, action)
        if c_uint.from_address(self.address + _STAGING_BYTES).value != self._count[0]:
            raise lost_device(action, "it no longer runs commands")


class Buffer:
    def __init__(
        self, staging: Staging, filler: Filler | None, format_: Format, data: HostArray | None
    ) -> None:
        self.staging, self.filler, self.context = staging, filler, staging.context
        size = format_.padded_bytes
        is_whole = data is not None and data.nbytes == size
        self.name = _storage(_SOURCE, size, data if is_whole else None, _DYNAMIC_STORAGE)
        check(self.context, f"allocate a buffer of {size} bytes")
        self.buffer = self.context.external_buffer(self.name, size)
        if data is not None and not is_whole:
            self.write(data)

    def binder(self, binding: Binding) -> Callable[[], None]:
        return partial(self.buffer.mglo.bind_to_storage_buffer, binding.slot, 0, -1)

    def write(self, data: HostArray) -> None:
        _write(self.name, data)
        check(self.context, "write a buffer")

    def read_into(self, data: HostArray) -> None:
        self.staging.read_into(self.name, data)

    def fill(self, word: int) -> None:
        if self.filler:
            self.filler.fill_buffer(self.buffer, word)
        else:
            clear = egl.function("glClearBufferData", c_uint, c_uint, c_uint, c_uint, c_void_p)
            target, pixel = _bind(_SOURCE, self.name), ctypes.byref(c_uint(word))
            clear(target, *gl_format(ELEMENTS["uint"]), pixel)
        check(self.context, "clear a buffer")

    def copy_from(self, source: Buffer, size: int) -> None:
        _copy(source.name, 0, self.name, size)

    def release(self) -> None:
        egl.function("glDeleteBuffers", c_int, c_void_p)(1, ctypes.byref(c_uint(self.name)))


Samplers = Mapping[str | None, moderngl.Sampler]


def samplers_by_wrap(context: moderngl.Context) -> Samplers:
    """None has the one for shaders that do not filter."""

    def sampler(filter_: int, *, repeats: bool) -> moderngl.Sampler:
        return context.sampler(repeat_x=repeats, repeat_y=repeats, filter=(filter_, filter_))

    return {
        None: sampler(moderngl.NEAREST, repeats=False),
        "clamp": sampler(moderngl.LINEAR, repeats=False),
        "repeat": sampler(moderngl.LINEAR, repeats=True),
    }


class Texture:
    def __init__(
        self,
        staging: Staging,
        samplers: Samplers,
        filler: Filler | None,
        format_: Format,
        data: HostArray | None,
    ) -> None:
        self.staging, self.samplers, self.filler = staging, samplers, filler
        self.context = context = staging.context
        self.element = element = format_.element
        dtype = "f1" if element.channel == UNORM8 else format_.dtype.str[1:]
        size = (*format_.size, 1)[: max(2, len(format_.size))]
        create: Any = context.texture if len(size) == 2 else context.texture_array
        self.texture = create(size, element.components, data, dtype=dtype)
        # With a linear filter, an integer texture is incomplete and reads as zeros.
        self.texture.filter = moderngl.NEAREST, moderngl.NEAREST
        check(context, f"allocate a texture of {'×'.join(map(str, size))}")

    def binder(self, binding: Binding) -> Callable[[], None]:
        if binding.resource.sampled:
            return partial(self._sample, binding.slot, self.samplers[binding.resource.wrap])
        return partial(self.texture.bind_to_image, binding.slot, binding.reads, binding.writes)

    def _sample(self, unit: int, sampler: moderngl.Sampler) -> None:
        self.texture.use(unit)
        sampler.use(unit)

    def write(self, data: HostArray) -> None:
        self.texture.write(data)
        check(self.context, "write a texture")

    def read_into(self, data: HostArray) -> None:
        self.texture.read_into(data)
        self.staging.finish("read a texture")

    def fill(self, word: int) -> None:
        if self.filler:
            self.filler.fill_texture(self.texture, self.element.bytes, word)
        else:
            _, pixels, type_ = gl_format(self.element)
            texel = np.full(4, word, np.uint32)
            clear = egl.function("glClearTexImage", c_uint, c_int, c_uint, c_uint, c_void_p)
            clear(self.texture.glo, 0, pixels, type_, texel.ctypes.data)
        check(self.context, "clear a texture")

    def copy_from(self, source: Texture, size: int) -> None:
        self.context.memory_barrier()  # the specification names no bit for this kind of copy
        width, height, *layers = self.texture.size
        kind = _TEXTURE_2D_ARRAY if layers else _TEXTURE_2D
        ends = [(each.texture.glo, kind, 0, 0, 0, 0) for each in (source, self)]  # level and origin
        copy = egl.function("glCopyImageSubData", *[c_uint] * 15)
        copy(*ends[0], *ends[1], width, height, *layers or [1])

    def release(self) -> None:
        self.texture.release()
