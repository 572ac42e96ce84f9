"""Which of a device's extensions GLSL shaders see as macros, and which ones they need."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import cache

from shaderc_tool.analysis.effects import first_qualified
from shaderc_tool.devices.filtering import FLOAT_LINEAR
from shaderc_tool.devices.limits import KNOWN
from shaderc_tool.ir.elements import FLOAT32
from shaderc_tool.targets.unit import Unit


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


def required_by_directives(unit: Unit) -> Iterator[str]:
    for text, _ in unit.file.module.extensions:
        name, _, behaviour = text.partition(":")
        if behaviour.strip() == "require":
            yield name.strip()


def required_in_es(unit: Unit) -> Iterator[str]:
    yield from required_by_directives(unit)
    if first_qualified(unit.kernel, "precise"):
        yield "GL_EXT_gpu_shader5"
    for resource in (binding.resource for binding in unit.bindings):
        if resource.external:
            yield "GL_OES_EGL_image_external_essl3"
        elif resource.wrap and resource.element.channel == FLOAT32:
            yield FLOAT_LINEAR
