"""A kernel in the driver."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyopencl as cl

from shaderc_tool.ir.constants import Value
from shaderc_tool.ir.types import Array, Numeric, dimensions
from shaderc_tool.plan.parameters import Parameter
from shaderc_tool.plan.shader import Shader
from shaderc_tool.runtime.cl.errors import attempting, failure
from shaderc_tool.runtime.cl.memory import CLMemory
from shaderc_tool.runtime.driver import Call, built, parameter_data
from shaderc_tool.runtime.replay import AlreadyBound


def build_program(context: Any, shader: Shader) -> Any:
    def build(source: str) -> Any:
        program: Any = cl.Program(context, source)
        return program.build(["-cl-std=CL1.2", "-w"], cache_dir=False)  # drivers have their own

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", cl.CompilerWarning)
        return built(shader, build, cl.Error)


class CLExecutable:
    def __init__(self, queue: Any, program: Any, shader: Shader) -> None:
        self.queue = queue
        self.shader = shader
        self.kernel: Any = cl.Kernel(program, shader.entry)
        self.arrays: dict[object, Any] = {}  # keeps the buffers of array parameters alive

    def set(self, param: Parameter, value: Value) -> None:
        element, data = dimensions(param.symbol.type)[0], parameter_data(param, value)
        if isinstance(element, Numeric) and element.rows == 3:
            data = np.pad(data.reshape(-1, 3), [(0, 0), (0, 1)])  # a float3 takes the room of four
        with attempting(f"set '{param.name}'"):
            argument: Any = data
            if isinstance(param.symbol.type, Array):
                flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
                argument = self.arrays[param.symbol] = cl.Buffer(
                    self.queue.context, flags, hostbuf=data
                )
            self.kernel.set_arg(
                len(self.shader.bindings) + self.shader.uniforms.index(param), argument
            )

    def calls(
        self, memories: Sequence[CLMemory], groups: Sequence[int], bound: AlreadyBound
    ) -> list[Call]:
        queue, kernel, group = self.queue, self.kernel, self.shader.workgroup
        size = tuple(count * side for count, side in zip(groups, group, strict=True))
        arguments = (
            [] if bound.get(self) == memories else list(enumerate(m.object for m in memories))
        )
        bound[self] = memories

        def launch() -> None:
            try:
                for position, memory in arguments:
                    kernel.set_arg(position, memory)
                cl.enqueue_nd_range_kernel(queue, kernel, size, group)
            except cl.Error as error:
                raise failure(error, f"dispatch kernel '{self.shader.kernel}'") from None

        return [launch]

    def release(self) -> None:
        self.arrays.clear()
