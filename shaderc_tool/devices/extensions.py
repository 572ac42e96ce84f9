"""Which of a device's extensions a target's shaders see."""

from __future__ import annotations

from collections.abc import Collection
from functools import cache

from shaderc_tool.devices.limits import KNOWN


@cache
def _of_opengl_es() -> frozenset[str]:
    _credit, _, names = (KNOWN / "gles_extensions.txt").read_text(encoding="utf-8").partition("\n")
    return frozenset(names.split())


def glsl_extensions(extensions: Collection[str], target: str) -> list[str]:
    if target == "opencl":
        return []
    names = [n for n in extensions if n.startswith("GL_") and n.isidentifier() and n.isascii()]
    # A desktop context runs ES shaders too, but lists the extensions of desktop GL.
    is_desktop = any(name.startswith("GL_ARB_") for name in names)
    if target == "gles" and is_desktop:
        return [name for name in names if name in _of_opengl_es()]
    return names
