"""Asks glslang whether a plain shader is valid for a target, and for its SPIR-V."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from shaderc_tool.compiler.compilation import predefined_macros
from shaderc_tool.devices.profile import Profile
from shaderc_tool.diagnostics.errors import CompileError, Diagnostic, TooLargeError
from shaderc_tool.diagnostics.source import Span
from shaderc_tool.front.plain_shader import VERSION, preprocess_plain_shader, version_of
from shaderc_tool.front.preprocess import Preprocessed
from shaderc_tool.front.program import Program
from shaderc_tool.plan.shader import Trace
from shaderc_tool.targets.glsl import glslang
from shaderc_tool.targets.messages import diagnose

_CONDITION = re.compile(r"^[ \t]*#[ \t]*(?:if|elif)(?:.*\\\n)*.*", re.MULTILINE)
_UNKNOWN_EXTENSION = re.compile(r"extension not supported: (\w+)")
# Vulkan has no such layouts. std140 is the most that either may take.
_DRIVERS_LAYOUT = re.compile(r"(?<=[(,]\n)(shared|packed)(?=\n[,)])")


class Verdict(NamedTuple):
    errors: list[Diagnostic]
    spirv: bytes = b""  # missing for the few OpenGL shaders that SPIR-V cannot express
    trace: Trace | None = None  # the preprocessed text, if glslang accepted that


def preprocessed_for(
    program: Program, target: str, profile: Profile, environment: str | None
) -> Preprocessed:
    """Under OpenGL the device defines the extensions' macros. For SPIR-V, glslang does."""
    macros = predefined_macros(target, profile)
    if not version_of(program.sources).endswith("es"):
        macros.pop("GL_ES", None)
    asked: set[str] = set()
    while True:
        failure = None
        try:
            result = preprocess_plain_shader(program.sources, macros | program.defines)
        except CompileError as error:
            failure = error
        # Each answer may lead into another include, which asks for more.
        names = _macros_asked_for(program) - asked if environment else set()
        if not (environment and names):
            if failure:
                raise failure
            return result
        asked |= names
        known = glslang.predefined(names, version_of(program.sources), environment)
        macros = dict.fromkeys(known, "1") | macros


def _macros_asked_for(program: Program) -> set[str]:
    files = (program.sources.main, *program.sources.includes.values())
    conditions = (line for file in files for line in _CONDITION.findall(file.text))
    return {name for line in conditions for name in re.findall(r"\bGL_\w+", line, re.ASCII)}


def judge(program: Program, target: str, profile: Profile, environment: str | None) -> Verdict:
    """`environment` is glslang's --target-env, or None where the driver compiles the GLSL.

    glslang first gets what our preprocessor gives, since that has positions and more directives.
    If it refuses that, the file as it was written has the last word.
    """
    start = Span(program.sources.main, 0, 1)
    try:
        trace = _traced(program, preprocessed_for(program, target, profile, environment))
    except TooLargeError:
        raise
    except CompileError as error:
        errors = error.diagnostics
    else:
        log, spirv = compiled_for(trace.source, profile, environment)
        if not log:
            return Verdict([], spirv, trace)
        errors = _with_advice(diagnose(log, start, trace, "glslang"), log, start)
    log, spirv = compiled_for(_as_written(program), profile, environment, _source_options(program))
    return Verdict(errors) if log else Verdict([], spirv)


def compiled_for(
    source: str, profile: Profile, environment: str | None, options: Iterable[str] = ()
) -> tuple[str, bytes]:
    text = glslang.Text.for_any_group(source, profile)
    if environment:
        return glslang.compiled(text, "--target-env", environment, *options)
    log, _ = glslang.compiled(text, "-l", *options)
    if log:
        return log, b""
    # Under relaxed rules, glslang takes an OpenGL shader for Vulkan, which tells what it needs.
    text = text._replace(source=_DRIVERS_LAYOUT.sub("std140", source))
    relaxed = "--target-env", "vulkan1.1", "-R", "--auto-map-bindings", "--auto-map-locations"
    with suppress(glslang.CrashError):
        return "", glslang.compiled(text, *relaxed, *options)[1]
    return "", b""


def _traced(program: Program, preprocessed: Preprocessed) -> Trace:
    """A token to a line, so that glslang's line numbers give columns too."""
    lines = [
        *((f"#extension {text}", span) for text, span in preprocessed.extensions),
        *((f"#pragma {text}", span) for text, span in preprocessed.pragmas),
        *((token.value, token.span) for token in preprocessed.tokens),
    ]
    version = f"#version {version_of(program.sources)}"
    source = "\n".join([version, *(text for text, _ in lines), ""])
    return Trace(source, [None, *(span for _, span in lines)])


def _as_written(program: Program) -> str:
    """But for #include, which is always on, as it is in glslc."""
    includes = "\n#extension GL_GOOGLE_include_directive : enable"
    return VERSION.sub(lambda line: line[0] + includes, program.sources.main.text)


def _source_options(program: Program) -> list[str]:
    folders: list[Path] = [program.path.parent, *program.sources.include_dirs]
    return [
        *(f"-I{folder.absolute()}" for folder in reversed(folders)),  # it searches the last first
        *(f"-D{name}={value}" for name, value in program.defines.items()),
    ]


def _with_advice(errors: list[Diagnostic], log: str, start: Span) -> list[Diagnostic]:
    """The first error is the cause, and those after an unknown extension all follow from it."""
    if not (unknown := _UNKNOWN_EXTENSION.search(log)):
        return errors
    fix = f"this glslang does not know {unknown[1]}, and a newer one may accept the shader"
    return [errors[0]._replace(span=errors[0].span or start, fix=fix)]
