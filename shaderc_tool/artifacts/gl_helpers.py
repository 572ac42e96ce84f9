"""The small shaders with which a GL header clears objects, and copies and downloads textures."""

from __future__ import annotations

from shaderc_tool import api
from shaderc_tool.front.program import loads
from shaderc_tool.plan.resource import Resource
from shaderc_tool.render import render
from shaderc_tool.targets.target import Target

NONE = -1


class Helpers:
    """Gives each helper's index in `sources`. Objects of one format share theirs."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.sources: list[str] = []
        self._indices: dict[str, int] = {}

    def reader(self, resource: Resource) -> int:
        if resource.storage == "buffer" or resource.object.role in ("in", "temp"):
            return NONE
        return self._index("read_texture", resource)

    def filler(self, resource: Resource) -> int:
        if resource.clear_word is None:
            return NONE
        return self._index(f"fill_{resource.storage}", resource)

    def copier(self, resource: Resource) -> int:
        if resource.storage == "buffer" or not resource.swapped_with:
            return NONE
        return self._index("copy_texture", resource)

    def _index(self, kernel: str, resource: Resource) -> int:
        if not (self.target.host_code and self.target.host_code.has_helper_shaders):
            return NONE
        text = render(
            f"kernels/{kernel}.tmpl.j2", element=resource.element, rank=len(resource.size)
        )
        if text not in self._indices:
            # Not optimised, since the C code counts on one invocation for each cell.
            plan = api.compile(
                loads(text), target=self.target.name, samplers=True, optimize=0, validate=False
            )
            self._indices[text] = len(self.sources)
            self.sources.append(plan[0].source)
        return self._indices[text]
