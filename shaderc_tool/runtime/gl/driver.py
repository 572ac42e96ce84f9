"""An OpenGL context."""

from __future__ import annotations

import ctypes
import os
import threading
import weakref
from collections.abc import Collection
from ctypes import c_int, c_uint, c_void_p
from functools import cache, partial

import moderngl
import numpy as np

from shaderc_tool import resources
from shaderc_tool.data.format import Format, HostArray
from shaderc_tool.devices.limits import Limit, targets_of
from shaderc_tool.devices.profile import Profile
from shaderc_tool.devices.quirks import Quirk
from shaderc_tool.diagnostics.errors import DeviceError
from shaderc_tool.ir.elements import ELEMENTS
from shaderc_tool.plan.resource import Access
from shaderc_tool.plan.shader import Shader
from shaderc_tool.runtime.driver import Call, refuse_forked_process
from shaderc_tool.runtime.gl import egl
from shaderc_tool.runtime.gl.errors import check
from shaderc_tool.runtime.gl.executable import GLExecutable
from shaderc_tool.runtime.gl.filler import Filler
from shaderc_tool.runtime.gl.memory import Buffer, Staging, Texture, samplers_by_wrap
from shaderc_tool.runtime.recording import Recording
from shaderc_tool.runtime.replay import Replay
from shaderc_tool.targets.glsl.barriers import barrier_bits

_VENDOR, _RENDERER, _VERSION, _TIMESTAMP, _QUERY_RESULT = 0x1F00, 0x1F01, 0x1F02, 0x8E28, 0x8866
# Each limit is the least of these queries' answers.
_LIMITS: dict[str, list[tuple[int, int | None]]] = {
    **{f"max_group_size_{axis}": [(0x91BF, index)] for index, axis in enumerate("xyz")},
    **{f"max_group_count_{axis}": [(0x91BE, index)] for index, axis in enumerate("xyz")},
    "max_invocations": [(0x90EB, None)],
    "max_shared_memory_bytes": [(0x8262, None)],
    "max_storage_blocks": [(0x90DB, None), (0x90DD, None)],  # per shader; binding points
    "max_storage_block_bytes": [(0x90DE, None)],
    "max_images": [(0x91BD, None), (0x8F38, None)],  # per shader; units
    "max_samplers": [(0x91BC, None)],
    "max_blocks_and_images": [(0x8F39, None)],
    "max_texture_size": [(0x0D33, None)],
    "max_texture_layers": [(0x88FF, None)],
    "max_uniform_components": [(0x8263, None)],
}


def best_first() -> list[int]:
    """The devices' numbers, ranked without opening them: discrete, other hardware, software."""
    described = egl.device_extensions()
    return sorted(
        range(len(described)),
        key=lambda i: ("_device_software" in described[i], "_device_cuda" not in described[i]),
    )


@cache
def _first_process() -> int:
    return os.getpid()


class GLDriver:
    def __init__(self, index: int) -> None:
        refuse_forked_process(_first_process())
        try:
            self.context = moderngl.create_context(
                require=430,
                standalone=True,
                backend="egl",  # type: ignore[arg-type]
                device_index=index,  # type: ignore[arg-type]
                libegl=egl.EGL_LIBRARY,  # type: ignore[arg-type]
                libgl=egl.GL_LIBRARY,  # type: ignore[arg-type]
            )
        except Exception as error:  # moderngl raises nothing narrower
            message = f"gl:{index} gives no OpenGL 4.3 context: {error}"
            raise DeviceError(message, fix=egl.INSTALL) from None
        self._current_context = egl.library().eglGetCurrentContext
        self._handle = self._current_context()
        self._thread = threading.get_ident()
        self._staging = Staging(self.context)
        self._samplers = samplers_by_wrap(self.context)
        self._filler = Filler(self.context)
        self.profile = self._query_profile()
        if self.profile.quirk("loop_budget") and not self._cuts_loops_short():
            self.profile.quirks["loop_budget"] = Quirk(0, "this driver runs long loops to the end")
        runs_es = "GL_ARB_ES3_1_compatibility" in self.profile.extensions
        self.targets: tuple[str, ...] = ("gles", "gl") if runs_es else ("gl",)
        _OPEN.add(self)

    def _query_profile(self) -> Profile:
        named = Profile.named(egl.string(_RENDERER))
        source = f"the driver of {named.renderer}"
        # moderngl takes sizes as C ints.
        limits = {
            name: Limit(
                min(2**31 - 1, *(egl.integer(*query) for query in _LIMITS[name])),
                source,
                targets_of("gl"),
            )
            for name in named.limits
        }
        check(self.context, "report its limits")
        return named._replace(
            limits=limits,
            driver_vendor=egl.string(_VENDOR),
            version=egl.string(_VERSION),
            extensions=tuple(sorted(self.context.extensions)),
        )

    def activate(self) -> None:
        # Asked each time, as other devices, and other libraries, make their own contexts current.
        if self._current_context() != self._handle:
            refuse_forked_process(_first_process())
            if not self._handle:
                raise DeviceError("the device is closed", fix="use it inside its `with` block")
            if threading.get_ident() != self._thread:
                fix = "open a device in each thread"
                raise DeviceError("a device belongs to the thread that opened it", fix=fix)
            self.context.mglo.__enter__()

    def allocate(self, format_: Format, data: HostArray | None) -> Buffer | Texture:
        least = self.profile.quirk("clears_slowly_from")
        filler = self._filler if least and format_.padded_bytes >= least else None
        if format_.storage == "buffer":
            return Buffer(self._staging, filler, format_, data)
        return Texture(self._staging, self._samplers, filler, format_, data)

    def build(self, shader: Shader) -> GLExecutable:
        return GLExecutable(self.context, shader)

    def group_limit(self, shader: Shader) -> int | None:
        return None

    def _cuts_loops_short(self) -> bool:
        source = (resources.TEMPLATES / "glsl" / "loop_probe.comp").read_text(encoding="utf-8")
        count, probe = np.array([300], np.int32), self.context.compute_shader(source)
        buffer = Buffer(self._staging, None, Format("buffer", ELEMENTS["int"], (1,)), count)
        buffer.buffer.bind_to_storage_buffer(0)
        probe.run()
        self.context.memory_barrier()
        buffer.read_into(count)
        probe.release()
        buffer.release()
        return bool(count[0] != 300 * 300)

    def barrier_call(self, waiting: Collection[Access]) -> Call:
        return partial(self.context.mglo.memory_barrier, barrier_bits(waiting), False)

    def calls(self, recording: Recording, after_dispatch: Call | None) -> list[Call]:
        calls = Replay(self, recording, after_dispatch).calls()
        return [*calls, partial(check, self.context, "dispatch a kernel")]

    def flush(self) -> None:
        egl.function("glFlush")()

    def finish(self) -> None:
        egl.function("glFinish")()
        check(self.context, "finish its work")

    def seconds(self, work: Call) -> float:
        # moderngl's own timer has 32 bits, and stands still on llvmpipe.
        queries, stamps = (c_uint * 2)(), [ctypes.c_uint64(), ctypes.c_uint64()]
        egl.function("glGenQueries", c_int, c_void_p)(2, queries)
        stamp = egl.function("glQueryCounter", c_uint, c_uint)
        stamp(queries[0], _TIMESTAMP)
        work()
        stamp(queries[1], _TIMESTAMP)
        result = egl.function("glGetQueryObjectui64v", c_uint, c_uint, c_void_p)
        for query, value in zip(queries, stamps, strict=True):
            result(query, _QUERY_RESULT, ctypes.byref(value))
        egl.function("glDeleteQueries", c_int, c_void_p)(2, queries)
        check(self.context, "time its work")
        return (stamps[1].value - stamps[0].value) / 1e9

    def close(self) -> None:
        self.activate()
        self.context.mglo.__exit__(None, None, None)
        self.context.release()
        self.disown()

    def disown(self) -> None:
        """Makes every later use an error. No context has the handle 0; "none" is None."""
        self._handle = 0


def _disown_all() -> None:
    for driver in _OPEN:
        driver.disown()


# So that a forked child fails the quick test in `activate`.
_OPEN: weakref.WeakSet[GLDriver] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_all)
