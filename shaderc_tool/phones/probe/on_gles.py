"""Links programs on OpenGL ES. Mesa reports each one's statistics as a debug message."""

from __future__ import annotations

import ctypes
import sys
from ctypes import POINTER, byref, c_char_p, c_int, c_uint, c_void_p
from typing import Any

EGL_PLATFORM_SURFACELESS_MESA = 0x31DD
EGL_CONTEXT_MAJOR_VERSION = 0x3098
EGL_CONTEXT_MINOR_VERSION = 0x30FB
EGL_CONTEXT_OPENGL_DEBUG = 0x31B0
EGL_NONE = 0x3038
GL_DONT_CARE = 0x1100
GL_RENDERER = 0x1F01
GL_VERSION = 0x1F02
GL_DEBUG_OUTPUT_SYNCHRONOUS = 0x8242
GL_LINK_STATUS = 0x8B82
GL_COMPUTE_SHADER = 0x91B9

DebugCallback = ctypes.CFUNCTYPE(None, c_uint, c_uint, c_uint, c_uint, c_int, c_char_p, c_void_p)

# The result's type, then the arguments'.
SIGNATURES: dict[str, tuple[Any, ...]] = {
    "eglGetPlatformDisplayEXT": (c_void_p, c_uint, c_void_p, c_void_p),
    "eglInitialize": (c_uint, c_void_p, c_void_p, c_void_p),
    "eglCreateContext": (c_void_p, c_void_p, c_void_p, c_void_p, POINTER(c_int)),
    "eglMakeCurrent": (c_uint, c_void_p, c_void_p, c_void_p, c_void_p),
    "glGetString": (c_char_p, c_uint),
    "glEnable": (None, c_uint),
    "glDebugMessageControl": (None, c_uint, c_uint, c_uint, c_int, c_void_p, c_uint),
    "glDebugMessageCallback": (None, DebugCallback, c_void_p),
    "glCreateShaderProgramv": (c_uint, c_uint, c_int, POINTER(c_char_p)),
    "glGetProgramiv": (None, c_uint, c_uint, POINTER(c_int)),
    "glGetProgramInfoLog": (None, c_uint, c_int, c_void_p, c_char_p),
    "glDeleteProgram": (None, c_uint),
}


class Functions:
    def __init__(self) -> None:
        self._address_of = ctypes.CDLL("libEGL.so.1").eglGetProcAddress
        self._address_of.restype = c_void_p

    def __getattr__(self, name: str) -> Any:
        return ctypes.CFUNCTYPE(*SIGNATURES[name])(self._address_of(name.encode()))


class Compiler:
    def __init__(self, _driver: str) -> None:
        self.gl = gl = Functions()
        display = gl.eglGetPlatformDisplayEXT(EGL_PLATFORM_SURFACELESS_MESA, None, None)
        if not gl.eglInitialize(display, None, None):
            sys.exit("EGL has no display")
        wanted = [EGL_CONTEXT_MAJOR_VERSION, 3, EGL_CONTEXT_MINOR_VERSION, 1]
        wanted += [EGL_CONTEXT_OPENGL_DEBUG, 1, EGL_NONE]
        context = gl.eglCreateContext(display, None, None, (c_int * len(wanted))(*wanted))
        if not (context and gl.eglMakeCurrent(display, None, None, context)):
            sys.exit("EGL has no context for OpenGL ES 3.1")

        self.messages: list[bytes] = []
        self.callback = DebugCallback(self._hear)  # kept, as the driver holds only its address
        gl.glEnable(GL_DEBUG_OUTPUT_SYNCHRONOUS)
        gl.glDebugMessageControl(GL_DONT_CARE, GL_DONT_CARE, GL_DONT_CARE, 0, None, True)
        gl.glDebugMessageCallback(self.callback, None)

    def _hear(self, *arguments: Any) -> None:
        *_, message, _user_data = arguments
        self.messages.append(message)

    def identify(self) -> dict[str, str]:
        renderer, version = map(self.gl.glGetString, (GL_RENDERER, GL_VERSION))
        return {"renderer": renderer.decode(), "version": version.decode()}

    def compile(self, shader: dict[str, Any]) -> dict[str, Any]:
        gl = self.gl
        self.messages.clear()
        source, is_linked = c_char_p(shader["source"].encode()), c_int()
        program = gl.glCreateShaderProgramv(GL_COMPUTE_SHADER, 1, byref(source))
        gl.glGetProgramiv(program, GL_LINK_STATUS, byref(is_linked))
        log = ctypes.create_string_buffer(8192)
        gl.glGetProgramInfoLog(program, len(log), None, log)
        gl.glDeleteProgram(program)
        if not is_linked:
            return {"refusal": log.value.decode(errors="replace")}
        return {"report": b"\n".join(self.messages).decode(errors="replace")}
