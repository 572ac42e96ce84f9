"""The shading languages that gpushade writes."""

from __future__ import annotations

from typing import NamedTuple

from shaderc_tool.ir.elements import Element


class Target(NamedTuple):
    name: str
    title: str
    macros: dict[str, str]
    version_line: str = ""
    suffix: str = ".comp"
    has_all_formats: bool = False  # else images have four components, or one of 32 bits
    has_twin_images: bool = False  # most formats are read and written through two variables

    def holds(self, element: Element, *, sampled: bool) -> bool:
        """Whether its textures have a format for the element."""
        is_common = element.components == 4 or _is_one_word(element)
        return element.components != 3 and (is_common or sampled or self.has_all_formats)

    def reads_and_writes(self, element: Element) -> bool:
        """Whether one image variable may do both."""
        return not self.has_twin_images or _is_one_word(element)


def _is_one_word(element: Element) -> bool:
    return element.components == 1 and not element.is_narrow


GLES = Target(
    "gles", "OpenGL ES 3.1", {"__VERSION__": "310", "GL_ES": "1"}, "310 es", has_twin_images=True
)
GL = Target(
    "gl", "OpenGL 4.3", {"__VERSION__": "430", "GL_core_profile": "1"}, "430", has_all_formats=True
)
VULKAN = Target("vulkan", "Vulkan 1.0", {"__VERSION__": "450", "VULKAN": "100"}, "450")
# Its kernels are GLSL ES too. An object that a device's images cannot hold becomes a buffer.
OPENCL = Target(
    "opencl",
    "OpenCL 1.2",
    GLES.macros | {"__OPENCL_VERSION__": "120"},
    suffix=".cl",
    has_all_formats=True,
)
TARGETS = {target.name: target for target in (GLES, GL, VULKAN, OPENCL)}
