"""The shading languages that gpushade writes."""

from __future__ import annotations

from typing import NamedTuple

from shaderc_tool.syntax.elements import Element


class Target(NamedTuple):
    name: str
    title: str
    version: int
    is_es: bool
    suffix: str = ".comp"

    @property
    def macros(self) -> dict[str, str]:
        return {"__VERSION__": str(self.version), "GL_ES" if self.is_es else "GL_core_profile": "1"}

    def holds(self, element: Element, *, sampled: bool) -> bool:
        """Whether its textures have a format for the element."""
        if element.components == 3:
            return False
        is_es_image = element.components == 4 or (element.components == 1 and not element.is_narrow)
        return is_es_image or sampled or not self.is_es

    def reads_and_writes(self, element: Element) -> bool:
        """Whether one image variable may do both."""
        return not self.is_es or (element.components == 1 and not element.is_narrow)


TARGETS = {
    target.name: target
    for target in (
        Target("gles", "OpenGL ES 3.1", 310, is_es=True),
        Target("gl", "OpenGL 4.3", 430, is_es=False),
    )
}
