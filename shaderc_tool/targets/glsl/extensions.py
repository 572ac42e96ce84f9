"""Which of a device's extensions GLSL shaders see as macros."""

from __future__ import annotations

from collections.abc import Collection
from functools import cache

from shaderc_tool.devices.limits import KNOWN


@cache
def _of_opengl_es() -> frozenset[str]:
    _credit, _, names = (KNOWN / "gles_extensions.txt").read_text(encoding="utf-8").partition("\n")
    return frozenset(names.split())


def glsl_extensions(extensions: Collection[str]) -> list[str]:
    return [n for n in extensions if n.startswith("GL_") and n.isidentifier() and n.isascii()]


def es_extensions(extensions: Collection[str]) -> list[str]:
    names = glsl_extensions(extensions)
    # A desktop context runs ES shaders too, but lists the extensions of desktop GL.
    if any(name.startswith("GL_ARB_") for name in names):
        return [name for name in names if name in _of_opengl_es()]
    return names
