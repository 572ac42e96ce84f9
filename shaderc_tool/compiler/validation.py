"""Has glslang check compiled files."""

from __future__ import annotations

from dataclasses import replace

from shaderc_tool.compiler.compilation import Compilation
from shaderc_tool.compiler.schedule import Schedule
from shaderc_tool.diagnostics.errors import CompileError
from shaderc_tool.passes.legalise.entry import add_entry
from shaderc_tool.passes.optimise.specialise import with_workload
from shaderc_tool.plan.plan import Plan
from shaderc_tool.plan.resource import Resource
from shaderc_tool.plan.shader import Shader
from shaderc_tool.targets.glsl import glslang
from shaderc_tool.targets.glsl.target import GL, GLES
from shaderc_tool.targets.glsl.writer import write_glsl
from shaderc_tool.targets.opencl.target import OPENCL
from shaderc_tool.targets.vulkan.target import VULKAN


def as_written(compilation: Compilation, plan: Plan) -> list[Shader]:
    """All of the user's code, changed as little as can be, for glslang to find faults in.

    The real shaders leave out what is unused, and their errors would name generated code.
    """
    if compilation.options.check:
        compilation = compilation.with_options(check=False)
    context = compilation.variant(Schedule(plan.tuned)).context
    module = context.module
    layouts = {o: Resource(o, "buffer", o.element, o.size, unpacked=True) for o in module.objects}
    kernels = [
        replace(kernel, workgroup=kernel.workgroup or (1, 1, 1)) for kernel in module.kernels
    ]
    used = {part.symbol for kernel in kernels for part in kernel.functions}
    used |= {part.symbol for kernel in kernels for part in kernel.globals}
    if len(used) < len(module.functions) + len(module.globals):
        widest = max(kernels, key=lambda kernel: kernel.workgroup or ())
        kernels.append(replace(widest, globals=module.globals, functions=module.functions, body=()))
    # Vulkan's rules would have glslang link, which it cannot do for a batch.
    stand_ins = {VULKAN.name: GL._replace(version_line="450"), OPENCL.name: GLES}
    target = stand_ins.get(context.target.name, context.target)
    context = context._replace(layouts=layouts, target=target, blocks=())
    return [write_glsl(add_entry(with_workload(k), 2**31), (), context) for k in kernels]


def to_check(compilation: Compilation, plan: Plan) -> tuple[list[Shader], list[Shader]]:
    """The shaders as written, and the real ones that glslang can take in the same batch."""
    return as_written(compilation, plan), plan.shaders if plan.target in (
        GLES.name,
        GL.name,
    ) else []


def validate(compilation: Compilation, plan: Plan) -> None:
    written, real = to_check(compilation, plan)
    errors = glslang.validate([*written, *real])
    # A fault of the user's shows in both, and reads better as written.
    for found in (errors[: len(written)], errors[len(written) :]):
        CompileError.raise_for(diagnostic for each in found for diagnostic in each)
    if plan.target == VULKAN.name:
        for shader in plan:
            glslang.spirv(shader)
