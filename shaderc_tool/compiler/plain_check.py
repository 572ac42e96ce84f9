"""Checks a plain `.comp` shader: by glslang, against a device's limits, and with the lints."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from math import prod

from shaderc_tool.compiler.lints import lint
from shaderc_tool.compiler.options import Options
from shaderc_tool.devices.profile import Profile
from shaderc_tool.diagnostics.errors import Diagnostic
from shaderc_tool.front.plain_shader import PlainShader
from shaderc_tool.ir.types import dimensions
from shaderc_tool.plan.demands import binding_demands, block_demand, group_demands, uniform_demand
from shaderc_tool.plan.limit_check import Demand, violations
from shaderc_tool.plan.shader import Trace
from shaderc_tool.targets.glsl import glslang
from shaderc_tool.targets.messages import diagnose


def _traced(shader: PlainShader) -> Trace:
    """A token to a line, so that glslang's line numbers give columns too."""
    extensions = [(f"#extension {text}", span) for text, span in shader.preprocessed.extensions]
    lines = [*extensions, *((token.value, token.span) for token in shader.preprocessed.tokens)]
    source = "\n".join([f"#version {shader.version}", *(text for text, _ in lines), ""])
    return Trace(source, [None, *(span for _, span in lines)])


def _exceeded(demands: Iterable[Demand]) -> list[Diagnostic]:
    """A shader has one position for all its limits, so each is reported by itself."""
    return [found for demand in demands for found in violations([demand], {})]


def _found_by_glslang(shader: PlainShader, profile: Profile, target: str) -> list[Diagnostic]:
    (kernel,), trace = shader.module.kernels, _traced(shader)
    text = glslang.Text.of(trace.source, profile)
    log = glslang.vulkan_log(text) if target == "vulkan" else glslang.logs_of([text])[0]
    if log:
        return diagnose(log, kernel.span, trace, "glslang")
    blocks = glslang.uniform_blocks(text) if target == "vulkan" else []
    return _exceeded(
        block_demand(kernel, profile, size, is_pushed=is_pushed) for size, is_pushed in blocks
    )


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
    demands = [*group_demands(kernel, profile), *binding_demands(kernel, profile, kinds)]
    if options.target != "vulkan":
        demands.append(uniform_demand(kernel, profile, uniforms))
    found = _exceeded(demands)
    if options.validate and not found:
        found = _found_by_glslang(shader, profile, options.target)
    return [*found, *lint(shader.module, {}, {}, options, thorough=True)]
