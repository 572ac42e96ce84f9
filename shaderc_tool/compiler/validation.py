"""Has glslang check the generated shaders, as a second opinion and for extensions' code."""

from __future__ import annotations

import os
from concurrent.futures import ThreadPoolExecutor

from shaderc_tool.diagnostics.errors import CompileError
from shaderc_tool.plan.plan import Plan
from shaderc_tool.plan.shader import Shader
from shaderc_tool.targets.glsl import glslang
from shaderc_tool.targets.registry import TARGETS


def to_check(plan: Plan) -> list[Shader]:
    """The shaders that glslang can take in one batch. A binary is checked as it is compiled."""
    target = TARGETS[plan.target]
    return plan.shaders if target.is_glsl and not target.binary else []


def validate(plan: Plan) -> None:
    errors = glslang.validate(to_check(plan))
    CompileError.raise_for(diagnostic for each in errors for diagnostic in each)
    compile_binaries(plan)


def compile_binaries(plan: Plan) -> None:
    """So that later requests find them done. glslang gives one for each start, which is slow."""
    if binary := TARGETS[plan.target].binary:
        distinct = {shader.source: shader for shader in plan}.values()
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(binary.compile, distinct))
