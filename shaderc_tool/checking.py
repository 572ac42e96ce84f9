"""`check`: everything that can be found out about a file without a GPU."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from shaderc_tool import api
from shaderc_tool.compiler.options import Options
from shaderc_tool.compiler.plain_check import ENVIRONMENTS, Request, check_plain_shader
from shaderc_tool.compiler.validation import compile_binaries, to_check
from shaderc_tool.devices.profile import Profile
from shaderc_tool.devices.selectors import DeviceLike
from shaderc_tool.diagnostics.errors import CompileError, DataError, Diagnostic, UsageError
from shaderc_tool.front.program import Program, expect_program
from shaderc_tool.plan.shader import Shader
from shaderc_tool.targets.glsl import glslang
from shaderc_tool.targets.registry import TARGETS


def check(
    program: Program,
    *,
    device: DeviceLike = None,
    params: Mapping[str, Any] | None = None,
    target_env: str | None = None,
    spec: Mapping[str, Any] | Mapping[int, Any] | None = None,
    **options: Any,
) -> list[Diagnostic]:
    """The errors, warnings and notes for one device. Faults of the file are returned, not raised.

    `target_env` and `spec`, the specialisation constants by name or id, are for plain shaders.
    """
    return check_each([(program, device)], params, target_env, spec, options)[0]


def check_each(
    subjects: Iterable[tuple[Program, DeviceLike]],
    params: Mapping[str, Any] | None,
    target_env: str | None,
    spec: Mapping[Any, Any] | None,
    options: dict[str, Any],
) -> list[list[Diagnostic]]:
    """`check` for each file and device. glslang is slow to start, so it gets all at once."""
    results = [_checked(*subject, params, target_env, spec or {}, options) for subject in subjects]
    errors = iter(glslang.validate([shader for _, shaders in results for shader in shaders]))
    for found, shaders in results:
        try:
            CompileError.raise_for([error for _ in shaders for error in next(errors)])
        except CompileError as failure:
            found += failure.diagnostics
    return [list(dict.fromkeys(found)) for found, _ in results]


def _checked(
    program: Program,
    device: DeviceLike,
    params: Mapping[str, Any] | None,
    target_env: str | None,
    spec: Mapping[Any, Any],
    options: dict[str, Any],
) -> tuple[list[Diagnostic], list[Shader]]:
    """What was found, and the shaders that glslang has yet to see."""
    expect_program(program)
    found: list[Diagnostic] = []
    try:
        if program.is_plain_shader:
            profile = api.profile(device)
            request, is_open = plain_request(program, profile, target_env, spec, options)
            return check_plain_shader(request, guesses_target=is_open), []
        compilation = api.compilation(program, device, params, **options)
        found += compilation.lints(compilation.pinned, thorough=True)
        plan = compilation.plan()
        # Compiling only warns of some of these errors.
        found += [each for each in plan.warnings if each._replace(severity="error") not in found]
        if compilation.options.validate:
            compile_binaries(plan)
            return found, to_check(plan)
    except (CompileError, DataError) as error:
        found += error.diagnostics
    return found, []


def plain_request(
    program: Program,
    device: Profile,
    target_env: str | None,
    spec: Mapping[Any, Any],
    options: dict[str, Any],
) -> tuple[Request, bool]:
    """What the options ask of a plain shader, and whether they leave its target open."""
    target = options.get("target")
    if target_env:
        if target_env not in ENVIRONMENTS:
            fix = f"choose from {', '.join(ENVIRONMENTS)}"
            raise UsageError(f"unknown target_env {target_env!r}", fix=fix)
        if target not in (None, ENVIRONMENTS[target_env]):
            message = f"--target-env {target_env} does not go with --target {target}"
            raise UsageError(message, fix="leave out one of the two")
        target = ENVIRONMENTS[target_env]
    chosen = Options.from_keywords(**options | {"target": target})
    constants = {str(name): _number(name, value) for name, value in spec.items()}
    # `--target opencl` is for the kernel files that are checked with it.
    guesses_target = target is None or not TARGETS[target].is_glsl
    return Request(program, device, chosen, target_env, constants), guesses_target


def _number(name: object, value: object) -> float:
    text = str(value).lower()
    if text in ("true", "false"):
        return text == "true"
    with suppress(ValueError):
        return int(text.removesuffix("u"), 0)
    with suppress(ValueError):
        if math.isfinite(number := float(text.removesuffix("f"))):
            return number
    message = f"the specialisation constant '{name}' cannot be '{value}'"
    raise UsageError(message, fix="give a number, true or false")
