"""The parts of EGL and GL that moderngl does not wrap."""

from __future__ import annotations

import ctypes
from ctypes import c_char_p, c_int, c_uint, c_void_p
from functools import cache
from typing import Any

from shaderc_tool.diagnostics.errors import DeviceError

EGL_LIBRARY, GL_LIBRARY = "libEGL.so.1", "libGL.so.1"
INSTALL = "on Debian or Ubuntu: `sudo apt install libegl1 libgl1 libgl1-mesa-dri`"
_EGL_EXTENSIONS = 0x3055
_MOST_DEVICES = 64


@cache
def library() -> ctypes.PyDLL:
    try:
        egl = ctypes.PyDLL(EGL_LIBRARY)
    except OSError as error:
        message = f"no OpenGL driver was found: running needs Linux with EGL ({error})"
        raise DeviceError(message, fix=INSTALL) from None
    egl.eglGetProcAddress.restype = egl.eglGetCurrentContext.restype = c_void_p
    return egl


@cache
def function(name: str, *arguments: Any, result: Any = None) -> Any:
    """An entry point, which acts on whichever context is current."""
    if not (address := library().eglGetProcAddress(name.encode())):
        raise DeviceError(f"no OpenGL driver was found that has {name}", fix=INSTALL)
    return ctypes.CFUNCTYPE(result, *arguments)(address)


def device_extensions() -> list[str]:
    """For each EGL device, in the order of moderngl's `device_index`."""
    devices, count = (c_void_p * _MOST_DEVICES)(), c_int()
    query = function("eglQueryDevicesEXT", c_int, c_void_p, c_void_p, result=c_uint)
    query(_MOST_DEVICES, devices, ctypes.byref(count))
    describe = function("eglQueryDeviceStringEXT", c_void_p, c_int, result=c_char_p)
    return [
        (describe(device, _EGL_EXTENSIONS) or b"").decode() for device in devices[: count.value]
    ]


def integer(name: int, index: int | None = None) -> int:
    value = ctypes.c_int64()
    if index is None:
        function("glGetInteger64v", c_uint, c_void_p)(name, ctypes.byref(value))
    else:
        function("glGetInteger64i_v", c_uint, c_uint, c_void_p)(name, index, ctypes.byref(value))
    return value.value


def string(name: int) -> str:
    return str(function("glGetString", c_uint, result=c_char_p)(name).decode(errors="replace"))
