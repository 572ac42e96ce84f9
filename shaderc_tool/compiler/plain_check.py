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
from shaderc_tool.plan.demands import Interface, group_demands
from shaderc_tool.plan.limit_check import Demand, violations
from shaderc_tool.plan.resource import Access
from shaderc_tool.plan.shader import Trace
from shaderc_tool.targets.messages import diagnose
from shaderc_tool.targets.registry import TARGETS
from shaderc_tool.targets.target import Target


def _traced(shader: PlainShader) -> Trace:
    """A token to a line, so that glslang's line numbers give columns too."""
    extensions = [(f"#extension {text}", span) for text, span in shader.preprocessed.extensions]
    lines = [*extensions, *((token.value, token.span) for token in shader.preprocessed.tokens)]
    source = "\n".join([f"#version {shader.version}", *(text for text, _ in lines), ""])
    return Trace(source, [None, *(span for _, span in lines)])


def _exceeded(demands: Iterable[Demand]) -> list[Diagnostic]:
    """A shader has one position for all its limits, so each is reported by itself."""
    return [found for demand in demands for found in violations([demand], {})]


def _interface(shader: PlainShader) -> Interface:
    """The objects and plain uniforms that it uses. An array of textures counts each of them."""
    (kernel,) = shader.module.kernels
    used = {declaration.symbol for declaration in kernel.globals}
    objects: Counter[Access] = Counter()
    uniforms = []
    for kind, variables in shader.resources:
        if used.isdisjoint(variables):
            continue
        if kind == "uniform":
            uniforms.append(variables[0].type)
        elif kind == "buffer":
            objects[Access.BUFFER] += 1
        else:
            lengths = dimensions(variables[0].type)[1]
            objects[Access(kind)] += prod(length for length in lengths if isinstance(length, int))
    return Interface(objects, uniforms)


def _found_by_glslang(shader: PlainShader, profile: Profile, target: Target) -> list[Diagnostic]:
    assert target.inspect, "a plain shader's #version names a target that has this"
    (kernel,), trace = shader.module.kernels, _traced(shader)
    log, blocks = target.inspect(trace.source, profile)
    if log:
        return diagnose(log, kernel.span, trace, "glslang")
    return _exceeded(target.parameter_demands(kernel, profile, Interface(Counter(), (), blocks)))


def check_plain_shader(shader: PlainShader, profile: Profile, options: Options) -> list[Diagnostic]:
    (kernel,), target = shader.module.kernels, TARGETS[options.target]
    found = _exceeded(group_demands(kernel, profile))
    found += _exceeded(target.interface_demands(kernel, profile, _interface(shader)))
    if options.validate and not found:
        found = _found_by_glslang(shader, profile, target)
    return [*found, *lint(shader.module, {}, {}, options, profile, thorough=True, is_plain=True)]
