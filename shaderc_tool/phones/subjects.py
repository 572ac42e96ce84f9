"""The shaders to ask about: those compiled from a kernel file, or a plain one as it is."""

from __future__ import annotations

import struct
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from shaderc_tool.devices.profile import Profile
from shaderc_tool.diagnostics.errors import CompileError, UsageError
from shaderc_tool.diagnostics.source import Span
from shaderc_tool.front.plain_shader import target_of
from shaderc_tool.front.program import Program
from shaderc_tool.phones.descriptors import descriptor_sets
from shaderc_tool.phones.plain_text import plain_text
from shaderc_tool.plan.plan import Plan
from shaderc_tool.plan.shader import Shader, Trace
from shaderc_tool.targets.glsl import glslang
from shaderc_tool.targets.messages import diagnose


class Subject(NamedTuple):
    file: str
    kernel: str
    target: str
    code: str | bytes  # GLSL for OpenGL ES, and SPIR-V for Vulkan
    span: Span | None
    trace: Trace | None = None  # if the lines of the code are the user's own

    def for_probe(self) -> dict[str, Any]:
        if isinstance(self.code, str):
            return {"source": self.code}
        words = [word for (word,) in struct.iter_unpack("=I", self.code)]
        return {"words": words, "sets": descriptor_sets(words)}


_CODE_BY_TARGET: dict[str, Callable[[Shader], str | bytes]] = {"gles": str, "vulkan": glslang.spirv}


def _expect_phone_target(target: str) -> None:
    if target not in _CODE_BY_TARGET:
        message = f"there are no phone compilers for the target '{target}'"
        raise UsageError(message, fix=f"choose {' or '.join(_CODE_BY_TARGET)}")


def plan_subjects(plan: Plan) -> list[Subject]:
    _expect_phone_target(plan.target)
    code_of = _CODE_BY_TARGET[plan.target]
    file = next((shader.span.file.path for shader in plan if shader.span), plan.name)
    return [Subject(file, each.kernel, plan.target, code_of(each), each.span) for each in plan]


def plain_subject(
    program: Program, profile: Profile, params: Mapping[str, Any] | None, target: str | None
) -> Subject:
    if params:
        raise UsageError("a plain shader has no parameters", fix="set its macros with -D")
    if target is None:
        # Phones have no desktop GL, so they can take its GLSL only through Vulkan.
        target = "gles" if target_of(program.sources) == "gles" else "vulkan"
    _expect_phone_target(target)
    trace, start = plain_text(program), Span(program.sources.main, 0, 1)
    code: str | bytes = trace.source
    if target == "vulkan":
        log, code = glslang.newest_spirv(glslang.Text.of(trace.source, profile.for_target(target)))
        if not code:
            CompileError.raise_for(diagnose(log, start, trace, "glslang"))
    return Subject(str(program.path), "main", target, code, start, trace)
