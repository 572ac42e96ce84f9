"""A plan as one C header, with which an app needs no library."""

from __future__ import annotations

import hashlib
import struct
from collections.abc import Iterable
from typing import Any

from shaderc_tool.artifacts import c_text
from shaderc_tool.artifacts.gl_helpers import Helpers
from shaderc_tool.artifacts.listing import listing
from shaderc_tool.ir import build
from shaderc_tool.ir.constants import flatten
from shaderc_tool.ir.elements import UNORM8
from shaderc_tool.ir.intrinsics import ITERATION
from shaderc_tool.ir.namer import Namer
from shaderc_tool.ir.types import Array, Numeric, base_of
from shaderc_tool.ir.walk import symbols
from shaderc_tool.passes.workarounds.loop_budget import BUDGET
from shaderc_tool.plan.parameters import Parameter
from shaderc_tool.plan.plan import Plan
from shaderc_tool.plan.resource import Resource
from shaderc_tool.plan.shader import Shader
from shaderc_tool.render import render
from shaderc_tool.targets.glsl.barriers import barrier_bits
from shaderc_tool.targets.glsl.formats import gl_format
from shaderc_tool.targets.opencl.images import cl_format
from shaderc_tool.targets.registry import TARGETS
from shaderc_tool.targets.target import HostCode, Target


def _field(param: Parameter, name: str, plan: Plan) -> dict[str, Any]:
    type_ = param.symbol.type
    element, length = type_ if isinstance(type_, Array) else (type_, 1)
    assert isinstance(element, Numeric) and isinstance(length, int)
    values = [] if param.value is None else flatten(param.value)
    return {
        "param": param,
        "name": name,
        "element": element,
        "length": length,
        "c_type": c_text.TYPES[element.base],
        "count": element.components * length if build.part_count(type_) else None,
        "default": [c_text.number(value, element.base) for value in values] or ["0"],
        "member": plan.block_member(param.symbol),
    }


def _clear_channel(resource: Resource) -> int:
    """The stored value of a clear, widened to 32 bits, which a texture then holds exactly."""
    channel = resource.element.channel
    (stored,) = struct.unpack_from(f"<{channel.code}", struct.pack("<I", resource.clear_word))
    if channel.base != "float":
        return int(stored) & 0xFFFFFFFF
    return int.from_bytes(
        struct.pack("<f", stored / 255 if channel == UNORM8 else stored), "little"
    )


def _host_code(target: Target, uniforms: Iterable[Parameter]) -> HostCode | None:
    code = target.host_code
    has_doubles = any(base_of(param.symbol.type) == "double" for param in uniforms)
    return None if code and code.refuses_doubles and has_doubles else code


def _binary_words(plan: Plan, target: Target) -> dict[Shader, memoryview]:
    if not target.binary:
        return {}
    return {shader: memoryview(target.binary.compile(shader)).cast("I") for shader in plan}


def header(plan: Plan, name: str | None = None) -> str:
    """Its identifiers start with `name`, which defaults to the kernel file's."""
    target = TARGETS[plan.target]
    uniforms = [param for param in plan.params if not param.inlined]
    namer = Namer({param.name for param in uniforms}, c_text.is_reserved)
    fields = [_field(p, namer.global_(p.symbol, p.name, is_users=True), plan) for p in uniforms]
    names = {field["param"].symbol: f"p->{field['name']}" for field in fields}
    names[ITERATION] = "iteration"
    stages, before, after = listing(plan)
    iteration = plan.block_member(ITERATION)
    resources, helpers = plan.allocations, Helpers(target)
    readers, fillers = list(map(helpers.reader, resources)), list(map(helpers.filler, resources))
    return render(
        "c/header.h.j2",
        plan=plan,
        title=target.title,
        host_code=_host_code(target, uniforms),
        prefix=c_text.identifier(name or plan.name),
        fields=fields,
        uniforms=uniforms,
        resources=resources,
        numbers={resource.name: number for number, resource in enumerate(resources)},
        loop_flag=plan.loop_flag,
        loop_budget=BUDGET,
        readers=readers,
        fillers=fillers,
        helper_sources=helpers.sources,
        clear_channel=_clear_channel,
        words=_binary_words(plan, target),
        stages=stages,
        before=list(map(barrier_bits, before)),
        after=barrier_bits(after),
        demands=[demand for demand in plan.demands if symbols(demand.amount)],
        digest=lambda text: hashlib.sha256(str(text).encode()).hexdigest()[:32],
        formula=lambda expression: c_text.formula(expression, names),
        iteration_offset=iteration.offset if iteration else -1,
        gl_format=gl_format,
        cl_format=cl_format,
        c=c_text,
    )
