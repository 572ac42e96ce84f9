"""`check`: everything that can be found out about a file without a GPU."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from shaderc_tool import api
from shaderc_tool.compiler.compilation import predefined_macros
from shaderc_tool.compiler.options import Options
from shaderc_tool.compiler.plain_check import check_plain_shader
from shaderc_tool.compiler.validation import validate
from shaderc_tool.devices.selectors import DeviceLike
from shaderc_tool.diagnostics.errors import CompileError, DataError, Diagnostic
from shaderc_tool.front.plain_shader import read_plain_shader, target_of
from shaderc_tool.front.program import Program


def check(
    program: Program,
    *,
    device: DeviceLike = None,
    params: Mapping[str, Any] | None = None,
    **options: Any,
) -> list[Diagnostic]:
    """The errors and warnings for one device. Faults of the file are returned, not raised."""
    found: list[Diagnostic] = []
    try:
        if program.is_plain_shader:
            chosen = Options.from_keywords(**options | {"target": target_of(program.sources)})
            profile = api.profile(device, chosen.target)
            macros = predefined_macros(chosen.target, profile) | program.defines
            del macros["__VERSION__"]
            shader = read_plain_shader(program.sources, macros)
            return [
                *profile.warnings(),
                *shader.preprocessed.warnings,
                *check_plain_shader(shader, profile, chosen),
            ]
        compilation = api.compilation(program, device, params, **options)
        found += compilation.lints(compilation.pinned, thorough=True)
        plan = compilation.plan()
        # Compiling only warns of some of these errors.
        found += [each for each in plan.warnings if each._replace(severity="error") not in found]
        if compilation.options.validate:
            validate(plan)
    except (CompileError, DataError) as error:
        found += error.diagnostics
    return list(dict.fromkeys(found))
