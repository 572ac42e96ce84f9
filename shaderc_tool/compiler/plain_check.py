"""Checks a plain `.comp` shader: by glslang, against a device's limits, and with the lints."""

from __future__ import annotations

from collections import Counter
from math import prod

from shaderc_tool.back import glslang
from shaderc_tool.back.bounds import violations
from shaderc_tool.back.messages import diagnose
from shaderc_tool.back.plan import Trace
from shaderc_tool.compiler import fit
from shaderc_tool.compiler.lints import lint
from shaderc_tool.compiler.options import Options
from shaderc_tool.devices.profile import Profile
from shaderc_tool.front.plain_shader import PlainShader
from shaderc_tool.syntax.diagnostics import Diagnostic
from shaderc_tool.syntax.types import dimensions


def _invalid(shader: PlainShader, target: str) -> list[Diagnostic]:
    """A token to a line, so that glslang's line numbers give columns too."""
    extensions = [(f"#extension {text}", span) for text, span in shader.preprocessed.extensions]
    lines = [*extensions, *((token.value, token.span) for token in shader.preprocessed.tokens)]
    source = "\n".join([f"#version {shader.version}", *(text for text, _ in lines), ""])
    log = glslang.vulkan_log(source) if target == "vulkan" else glslang.logs_of([source])[0]
    trace = Trace(source, [None, *(span for _, span in lines)])
    return diagnose(log, shader.module.kernels[0].span, trace, "glslang") if log else []


def check_plain_shader(shader: PlainShader, profile: Profile, options: Options) -> list[Diagnostic]:
    (kernel,) = shader.module.kernels
    used = {declaration.symbol for declaration in kernel.globals}
    kinds: Counter[str] = Counter()
    uniforms = []
    for kind, variables in shader.resources:
        if used.intersection(variables):
            lengths = dimensions(variables[0].type)[1] if kind in ("image", "sampler") else []
            kinds[kind] += prod(length for length in lengths if isinstance(length, int))
            uniforms += [variables[0].type] * (kind == "uniform")
    bounds = [
        *fit.group_bounds(kernel, profile),
        *fit.count_bounds(kernel, profile, kinds, uniforms),
    ]
    # A shader has one position for all its limits, so each is reported by itself.
    exceeded = [found for bound in bounds for found in violations([bound], {})]
    invalid = _invalid(shader, options.target) if options.validate and not exceeded else []
    return [*exceeded, *invalid, *lint(shader.module, {}, {}, options, thorough=True)]
