"""A compute shader in the driver."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import moderngl

from shaderc_tool.back.messages import diagnose
from shaderc_tool.back.plan import Parameter, Shader
from shaderc_tool.runtime.driver import parameter_data
from shaderc_tool.runtime.gl import errors
from shaderc_tool.runtime.gl.memory import Buffer, Texture
from shaderc_tool.syntax.constants import Value
from shaderc_tool.syntax.diagnostics import CompileError

if TYPE_CHECKING:
    from shaderc_tool.runtime.gl.driver import GLDriver


class GLExecutable:
    def __init__(self, driver: GLDriver, shader: Shader) -> None:
        self.driver = driver
        self.shader = shader
        try:
            self.program = driver.context.compute_shader(shader.source)
        except moderngl.Error as error:
            log, trace = str(error), shader.trace()
            try:
                driver.context.compute_shader(trace.source).release()
            except moderngl.Error as traced_error:
                log = str(traced_error)
            CompileError.raise_for(diagnose(log, shader, trace, "the driver"))
        errors.check(driver.context, f"build kernel '{shader.kernel}'")

    def set(self, param: Parameter, value: Value) -> None:
        # The driver drops a uniform that it finds unused, and the unused end of an array.
        uniform: Any = self.program.get(param.uniform, None)
        if uniform is not None:
            used = uniform.array_length * uniform.element_size
            uniform.write(parameter_data(param, value).tobytes()[:used])
            errors.check(self.driver.context, f"set '{param.name}'")

    def launcher(
        self, memories: Sequence[Buffer | Texture], groups: Sequence[int]
    ) -> Callable[[], None]:
        # moderngl's inner objects, since a Python call more is a tenth of a dispatch.
        driver, context, run = self.driver, self.driver.context.mglo, self.program.mglo.run
        binders = [m.binder(b) for m, b in zip(memories, self.shader.bindings, strict=True)]
        x, y, z = groups

        def launch() -> None:
            if driver.bound is not binders:
                for bind in binders:
                    bind()
                driver.bound = binders
            run(x, y, z)
            if (error := context.error) != errors.NO_ERROR:
                raise errors.failure(error, f"dispatch kernel '{self.shader.kernel}'")

        return launch

    def release(self) -> None:
        self.program.release()
