"""Clears memory with a shader, for a driver whose own clears are slow."""

from __future__ import annotations

from typing import Any

import moderngl

from shaderc_tool.devices.workgroups import ceil_div
from shaderc_tool.plan.resource import Access
from shaderc_tool.render import render
from shaderc_tool.targets.glsl.barriers import barrier_bits

_GROUP_BYTES, _MOST_GROUPS = 8192, 65_535
# GL_R8UI to GL_RGBA32UI. An image may have any format whose texels are as large as its texture's.
_FORMATS_BY_BYTES = {1: 0x8232, 2: 0x8234, 4: 0x8236, 8: 0x823C, 16: 0x8D70}


class Filler:
    def __init__(self, context: moderngl.Context) -> None:
        self.context = context
        self._programs: dict[str | None, Any] = {}

    def fill_buffer(self, buffer: moderngl.Buffer, word: int) -> None:
        buffer.bind_to_storage_buffer(0)
        self._run(None, word, [min(ceil_div(buffer.size, _GROUP_BYTES), _MOST_GROUPS)])

    def fill_texture(self, texture: Any, texel_bytes: int, word: int) -> None:
        texture.bind_to_image(0, read=False, format=_FORMATS_BY_BYTES[texel_bytes])
        width, height, *layers = texture.size
        groups = [ceil_div(width, 32), ceil_div(height, 8), *layers]
        self._run("uimage2DArray" if layers else "uimage2D", word % 256**texel_bytes, groups)

    def _run(self, image: str | None, word: int, groups: list[int]) -> None:
        """A plan takes a clear for a transfer, so this places its own barriers."""
        if image not in self._programs:
            source = render("glsl/fill.comp.j2", image=image, rank=len(groups))
            self._programs[image] = self.context.compute_shader(source)
        self._programs[image]["word"] = word
        self.context.memory_barrier(barrier_bits([Access.IMAGE if image else Access.BUFFER]))
        self._programs[image].run(*groups)
        self.context.memory_barrier(barrier_bits([Access.ANY]))
