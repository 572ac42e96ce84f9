"""The shaders to ask about: those compiled from a kernel file, or a plain one as it is."""

from __future__ import annotations

from array import array
from collections.abc import Callable
from typing import Any, NamedTuple

from shaderc_tool.compiler.plain_check import Request, judged, specialised_module, unknown_constants
from shaderc_tool.compiler.plain_verdict import compiled_for
from shaderc_tool.devices.profile import Profile
from shaderc_tool.diagnostics.errors import CompileError, Diagnostic, UsageError
from shaderc_tool.diagnostics.source import Span
from shaderc_tool.phones.descriptors import descriptor_sets
from shaderc_tool.phones.spirv_edits import specialised, with_distinct_bindings
from shaderc_tool.plan.plan import Plan
from shaderc_tool.plan.shader import Shader, Trace
from shaderc_tool.targets.glsl import glslang

_CODE_BY_TARGET: dict[str, Callable[[Shader], str | bytes]] = {"gles": str, "vulkan": glslang.spirv}


class Subject(NamedTuple):
    file: str
    kernel: str
    code: str | bytes  # GLSL for OpenGL ES, or SPIR-V for Vulkan
    span: Span | None
    trace: Trace | None = None  # if the lines of the code lead to the user's own
    remarks: tuple[Diagnostic, ...] = ()
    subgroup_size: int = 0  # as a plan's shaders have it

    @property
    def is_spirv(self) -> bool:
        return isinstance(self.code, bytes)

    @property
    def target(self) -> str:
        return "vulkan" if self.is_spirv else "gles"

    def for_probe(self) -> dict[str, Any]:
        if isinstance(self.code, str):
            return {"source": self.code}
        return {"words": array("I", self.code).tolist(), "sets": descriptor_sets(self.code)}

    def through_vulkan(self, profile: Profile, reason: str) -> Subject:
        """An OpenGL shader as SPIR-V. It stays as it is if it cannot be that."""
        _, binary = compiled_for(str(self.code), profile.for_target("vulkan"), None)
        return _as_spirv(self, binary, reason) if binary else self


def _as_spirv(subject: Subject, binary: bytes, reason: str) -> Subject:
    message = f"'{subject.kernel}' is compiled by the Vulkan driver, since {reason}"
    remarks = (*subject.remarks, Diagnostic(message, subject.span, severity="note"))
    return subject._replace(code=with_distinct_bindings(binary), remarks=remarks)


def plan_subjects(plan: Plan) -> list[Subject]:
    if plan.target not in _CODE_BY_TARGET:
        message = f"there are no phone compilers for the target '{plan.target}'"
        raise UsageError(message, fix=f"choose {' or '.join(_CODE_BY_TARGET)}")
    code_of = _CODE_BY_TARGET[plan.target]
    file = next((shader.span.file.path for shader in plan if shader.span), plan.name)
    return [
        Subject(
            file,
            shader.kernel,
            code_of(shader),
            shader.span,
            None,
            plan.warnings,
            shader.subgroup_size,
        )
        for shader in plan
    ]


def plain_subject(request: Request, *, guesses_target: bool) -> Subject:
    """It is read as `check` reads it, but only glslang has to accept it."""
    request = request._replace(options=request.options._replace(validate=True))
    request, verdict = judged(request, guesses_target=guesses_target)
    CompileError.raise_for(verdict.errors)
    program = request.program
    text = verdict.trace.source if verdict.trace else program.sources.main.text
    subject = Subject(str(program.path), "main", text, request.start, verdict.trace)
    if request.is_es or not verdict.spirv:
        return subject
    module = specialised_module(request, verdict.spirv)
    binary = specialised(verdict.spirv, module.given)
    subject = subject._replace(code=binary, remarks=tuple(unknown_constants(request, module)))
    if request.takes_spirv:
        return subject
    return _as_spirv(subject, binary, "phones have no desktop OpenGL")
