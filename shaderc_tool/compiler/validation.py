"""Has glslang check compiled files."""

from __future__ import annotations

from collections.abc import Sequence

from shaderc_tool.back import glslang
from shaderc_tool.back.plan import Plan
from shaderc_tool.compiler.pipeline import Compilation
from shaderc_tool.syntax.diagnostics import CompileError


def validate(results: Sequence[tuple[Compilation, Plan]]) -> None:
    written = [shader for each, plan in results for shader in each.as_written(plan.tuned)]
    errors = glslang.validate([*written, *(shader for _, plan in results for shader in plan)])
    # A fault of the user's shows in both, and reads better as written.
    for found in (errors[: len(written)], errors[len(written) :]):
        CompileError.raise_for(diagnostic for each in found for diagnostic in each)
