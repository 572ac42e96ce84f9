"""Lays parameters out in uniform buffers or push constants, for an API with no plain uniforms."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from shaderc_tool.devices.profile import Profile
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import Array, Numeric, dimensions
from shaderc_tool.plan.demands import FEWER_PARAMETERS, Interface, kernel_demand
from shaderc_tool.plan.limit_check import Demand
from shaderc_tool.plan.packing import STD140, STD430, measure, rounded_up
from shaderc_tool.plan.parameters import Block, BlockMember, Parameter


def laid_out(params: Sequence[Parameter], binding: int | None) -> Block:
    """With no binding, as push constants."""
    least = STD430 if binding is None else STD140
    members, end = [], 0
    for param in params:
        size, alignment = measure(param.symbol.type, least)
        element, lengths = dimensions(param.symbol.type)
        array_stride = measure(Array(element, 1), least)[0] if lengths else None
        matrix_stride = alignment if isinstance(element, Numeric) and element.is_matrix else None
        members.append(BlockMember(param, rounded_up(end, alignment), array_stride, matrix_stride))
        end = members[-1].offset + size
    return Block(binding, end, tuple(members))


def block_demands(kernel: n.Kernel, profile: Profile, interface: Interface) -> Iterator[Demand]:
    for block in interface.blocks:
        if block.binding is None:
            what, limit = "the push constants' size in bytes", "max_push_constant_bytes"
        else:
            what, limit = "the uniform block's size in bytes", "max_uniform_block_bytes"
        yield kernel_demand(kernel, profile, what, block.bytes, limit, FEWER_PARAMETERS)
