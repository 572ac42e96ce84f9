"""A compute shader in the driver."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import moderngl

from shaderc_tool.ir.constants import Value
from shaderc_tool.plan.parameters import Parameter
from shaderc_tool.plan.shader import Shader
from shaderc_tool.runtime.driver import Call, built, parameter_data
from shaderc_tool.runtime.gl.errors import check
from shaderc_tool.runtime.gl.memory import Buffer, Texture
from shaderc_tool.runtime.replay import AlreadyBound


class GLExecutable:
    def __init__(self, context: moderngl.Context, shader: Shader) -> None:
        self.context = context
        self.shader = shader
        self.program = built(shader, context.compute_shader, moderngl.Error)
        check(context, f"build kernel '{shader.kernel}'")

    def set(self, param: Parameter, value: Value) -> None:
        # The driver drops a uniform that it finds unused, and the unused end of an array.
        uniform: Any = self.program.get(param.uniform, None)
        if uniform is not None:
            used = uniform.array_length * uniform.element_size
            uniform.write(parameter_data(param, value).tobytes()[:used])
            check(self.context, f"set '{param.name}'")

    def calls(
        self,
        memories: Sequence[Buffer | Texture],
        groups: Sequence[int],
        bound: AlreadyBound,
    ) -> list[Call]:
        # moderngl's inner object, since one Python call more is a tenth of a dispatch.
        return [*self._binders(memories, bound), partial(self.program.mglo.run, *groups)]

    def indirect_calls(
        self, memories: Sequence[Buffer | Texture], counts: Buffer, bound: AlreadyBound
    ) -> list[Call]:
        return [*self._binders(memories, bound), partial(self.program.run_indirect, counts.buffer)]

    def _binders(self, memories: Sequence[Buffer | Texture], bound: AlreadyBound) -> list[Call]:
        calls: list[Call] = []
        for memory, binding in zip(memories, self.shader.bindings, strict=True):
            place = binding.resource.access, binding.slot
            use = memory, binding.reads, binding.writes, binding.resource.wrap
            if bound.get(place) != use:
                bound[place] = use
                calls.append(memory.binder(binding))
        return calls

    def release(self) -> None:
        self.program.release()
