"""Checks a plain `.comp` shader: by glslang, against a device's limits, and with the lints.

glslang decides what is valid, and its SPIR-V gives the figures for the limits. Our own front end
only serves the lints, so what it cannot read is no fault of the shader.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from math import prod
from typing import NamedTuple

from shaderc_tool.compiler.lints import lint
from shaderc_tool.compiler.options import Options
from shaderc_tool.compiler.plain_verdict import Verdict, judge, preprocessed_for
from shaderc_tool.devices.profile import Profile
from shaderc_tool.devices.uniform_blocks import uniform_block_limits
from shaderc_tool.diagnostics.errors import CompileError, Diagnostic, suggestion
from shaderc_tool.diagnostics.source import Span
from shaderc_tool.front.plain_shader import (
    Constants,
    PlainShader,
    resolve_plain_shader,
    target_of,
    version_of,
)
from shaderc_tool.front.program import Program
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import dimensions
from shaderc_tool.lint.groups import lint_groups
from shaderc_tool.plan.demands import Interface, Needs, group_demands, kernel_demand, shared_bytes
from shaderc_tool.plan.limit_check import Demand, violations
from shaderc_tool.plan.resource import Access
from shaderc_tool.targets.glsl import spirv
from shaderc_tool.targets.registry import TARGETS

_VULKAN_ENVIRONMENTS = tuple(f"vulkan1.{minor}" for minor in range(5))
ENVIRONMENTS = dict.fromkeys(_VULKAN_ENVIRONMENTS, "vulkan") | {"opengl": "gl"}  # their targets
DEFAULT_ENVIRONMENT = "vulkan1.3"  # the newest that glslang 12 knows

_GIVE_VALUES = "give the host's values with --spec NAME=VALUE or --spec ID=VALUE"
# The advice that comes with a limit is worded for kernel files.
_FIXES = {
    "max_storage_blocks": "merge buffers, or split the shader",
    "max_images": "read images through samplers, or split the shader",
    "max_samplers": "split the shader",
    "max_blocks_and_images": "merge buffers, or split the shader",
    "max_uniform_components": "move large uniforms into a buffer",
    "max_push_constant_bytes": "move some into a uniform block",
    "max_uniform_block_bytes": "make it a storage block",
}


class Request(NamedTuple):
    """A shader, and what it is checked for."""

    program: Program
    device: Profile
    options: Options
    target_env: str | None
    constants: Constants

    @property
    def profile(self) -> Profile:
        return self.device.for_target(self.options.target)

    @property
    def takes_spirv(self) -> bool:
        return TARGETS[self.options.target].binary is not None

    @property
    def is_es(self) -> bool:
        return "GL_ES" in TARGETS[self.options.target].macros

    @property
    def environment(self) -> str | None:
        """What glslang compiles for; None where that is left to the driver."""
        return self.target_env or (DEFAULT_ENVIRONMENT if self.takes_spirv else None)

    @property
    def start(self) -> Span:
        return Span(self.program.sources.main, 0, 1)

    def for_target(self, target: str) -> Request:
        return self._replace(options=self.options._replace(target=target))

    def verdict(self) -> Verdict:
        if not self.options.validate:
            return Verdict([])
        return judge(self.program, self.options.target, self.profile, self.environment)


def judged(request: Request, *, guesses_target: bool) -> tuple[Request, Verdict]:
    """The request with its target settled, and glslang's verdict for that."""
    sources = request.program.sources
    if guesses_target:
        return _with_likely_target(request)
    if request.is_es and "es" not in version_of(sources):
        message = f"OpenGL ES does not take #version {version_of(sources)}"
        raise CompileError(message, request.start, "write #version 310 es, or pass --target gl")
    return request, request.verdict()


def check_plain_shader(request: Request, *, guesses_target: bool) -> list[Diagnostic]:
    request, verdict = judged(request, guesses_target=guesses_target)
    missing = TARGETS[request.options.target].missing_on(request.profile)
    found = [*filter(None, [missing]), *request.profile.warnings(), *verdict.errors]
    if verdict.errors:
        return found

    module = specialised_module(request, verdict.spirv) if verdict.spirv else None
    if module:
        found += unknown_constants(request, module)
    shader, linted = _read_and_lint(request)
    return [*found, *_limits(request, module, shader), *linted]


def _with_likely_target(request: Request) -> tuple[Request, Verdict]:
    """Vulkan if the shader or an include is written for it, else OpenGL or OpenGL ES."""
    request = request.for_target(target_of(request.program.sources))
    verdict = request.verdict()  # which reads the includes
    as_vulkan = request.for_target("vulkan")
    if request.takes_spirv:
        return request, verdict
    if request.for_target(target_of(request.program.sources)).takes_spirv:
        return as_vulkan, as_vulkan.verdict()
    # Types such as texture2D and coopmat exist only in Vulkan. A device's limit is no such sign.
    if verdict.errors and not any("gl_Max" in error.message for error in verdict.errors):
        second = as_vulkan.verdict()
        if not second.errors:
            return as_vulkan, second
    return request, verdict


def specialised_module(request: Request, binary: bytes) -> spirv.Module:
    """With the request's constants. Values that no driver would take are refused."""
    module = spirv.Module(binary)
    numbers = module.specialisation_constants()
    constants = {name: value for name, value in request.constants.items() if name in numbers}
    for name, value in constants.items():
        if not module.can_hold(numbers[name], value):
            message = f"the type of the specialisation constant '{name}' cannot hold {value}"
            raise CompileError(message, request.start, _GIVE_VALUES)
    module.specialise({numbers[name]: value for name, value in constants.items()})
    with suppress(spirv.UnknownSizeError):
        if constants and (least := module.least_size()) < 1:
            message = f"these specialisation constants give a group or an array the size {least}"
            raise CompileError(message, request.start, _GIVE_VALUES)
    return module


def unknown_constants(request: Request, module: spirv.Module) -> Iterator[Diagnostic]:
    """No error, since one command may check many shaders, each with its own constants."""
    known = module.specialisation_constants()
    for name in request.constants:
        if name not in known:
            message = f"the shader has no specialisation constant '{name}'"
            yield Diagnostic(message, request.start, suggestion(name, known), "note")


def _read_and_lint(request: Request) -> tuple[PlainShader | None, list[Diagnostic]]:
    program, options = request.program, request.options
    environment = request.environment if options.validate else None
    try:
        preprocessed = preprocessed_for(program, options.target, request.profile, environment)
        shader = resolve_plain_shader(program.sources, preprocessed, request.constants)
    except CompileError as error:
        if not options.validate:
            raise
        message, span, *_ = error.diagnostics[0]
        message = f"no lint ran, as gpushade cannot follow this valid code: {message}"
        return None, [Diagnostic(message, span, severity="note")]
    return shader, [*preprocessed.warnings, *_findings(request, shader)]


def _lint(request: Request, shader: PlainShader) -> list[Diagnostic]:
    return lint(
        shader.module, {}, {}, request.options, request.profile, thorough=True, is_plain=True
    )


def _findings(request: Request, shader: PlainShader) -> Iterator[Diagnostic]:
    """The lints' findings. One that rests on a value which the host may set proves nothing."""
    found = _lint(request, shader)
    (kernel,) = shader.module.kernels
    doubted = [each for each in found if each.severity != "note"]
    if shader.assumes_group:
        size = "×".join(map(str, kernel.workgroup or ()))
        assumption = f"if the work group is {size}"
        message = (
            f"the group's size is left to the host: it is not checked, and lints assume {size}"
        )
        yield Diagnostic(message, kernel.span, _GIVE_VALUES, "note")
    elif shader.assumes_constants and doubted:
        assumption = "with the default specialisation constants"
        general = resolve_plain_shader(
            request.program.sources, shader.preprocessed, request.constants, takes_defaults=False
        )
        proved = {(each.span, each.severity) for each in _lint(request, general)}
        doubted = [each for each in doubted if (each.span, each.severity) not in proved]
    else:
        assumption, doubted = "", []
    # A missing or skipped barrier is rarely a matter of sizes, as an index out of range often is.
    of_barriers = lint_groups(kernel, {}, finds_races=True) if doubted else []
    yield from (each for each in found if each not in doubted)
    for each in doubted:
        if each in of_barriers:
            yield each._replace(message=f"{assumption}, {each.message}", severity="warning")
    if others := [each for each in doubted if each not in of_barriers]:
        message = f"{assumption}, {others[0].message}"
        if len(others) > 1:
            message += f" (and {len(others) - 1} more)"
        yield Diagnostic(message, others[0].span, _GIVE_VALUES, "note")


def _limits(
    request: Request, module: spirv.Module | None, shader: PlainShader | None
) -> list[Diagnostic]:
    span = shader.module.kernels[0].span if shader else request.start
    target, profile = TARGETS[request.options.target], request.profile
    if module:
        try:
            needs = module.needs(shares_bindings=target.descriptor_set is not None)
        except spirv.UnknownSizeError:
            message = "no limit was checked, as a size is undefined with these constants"
            return [Diagnostic(message, span, _GIVE_VALUES, "note")]
    elif shader:
        needs = _needs_by_our_front_end(shader)
    else:
        message = "no limit was checked, as glslang cannot make SPIR-V of this OpenGL shader"
        return [Diagnostic(message, span, severity="note")]
    kernel = n.Kernel("main", (), needs.group, (), (), (), span=span)
    demands = [
        *group_demands(kernel, profile, needs.shared_bytes),
        *target.interface_demands(kernel, profile, needs.interface),
        *_uniform_block_demands(kernel, profile, needs),
    ]
    found = []
    # A shader has one position for all its limits, so each is reported by itself.
    for demand in demands:
        fix = re.sub("^[^;]*", _FIXES.get(demand.limit_name, r"\g<0>"), demand.fix)
        found += violations([demand._replace(fix=fix)], {})
    return found


def _uniform_block_demands(kernel: n.Kernel, profile: Profile, needs: Needs) -> Iterator[Demand]:
    """Those that no kernel file makes, so that the targets and the profiles lack them."""
    limits = uniform_block_limits(profile)
    demand = partial(kernel_demand, kernel, profile._replace(limits=limits))
    count = needs.uniform_blocks
    yield demand("the number of uniform blocks", count, "max_uniform_blocks", "merge blocks")
    if (limit := "max_uniform_block_bytes") in limits:
        for block in needs.interface.blocks:
            yield demand("the uniform block's size in bytes", block.bytes, limit, _FIXES[limit])


def _needs_by_our_front_end(shader: PlainShader) -> Needs:
    """For when there is no SPIR-V. An array of textures counts each of them."""
    (kernel,) = shader.module.kernels
    assert kernel.workgroup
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
    return Needs(kernel.workgroup, shared_bytes(kernel), Interface(objects, uniforms))
