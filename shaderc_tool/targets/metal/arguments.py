"""Metal passes the parameters as a struct in buffer 0, and has one table for all textures."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from shaderc_tool.devices.profile import Profile
from shaderc_tool.ir import nodes as n
from shaderc_tool.plan.demands import Interface, kernel_demand
from shaderc_tool.plan.limit_check import Demand
from shaderc_tool.plan.packing import STD140, rounded_up
from shaderc_tool.plan.parameters import Block, Parameter
from shaderc_tool.plan.resource import Access
from shaderc_tool.targets.blocks import block_demands, laid_out


def parameter_blocks(params: Sequence[Parameter]) -> tuple[Block, ...]:
    """Metal wants as many bytes as the struct has in C++, with the padding at its end."""
    block = laid_out([param for param in params if not param.inlined], 0)
    return (block._replace(bytes=rounded_up(block.bytes, STD140)),) if block.members else ()


def argument_demands(kernel: n.Kernel, profile: Profile, interface: Interface) -> Iterator[Demand]:
    yield from block_demands(kernel, profile, interface)
    if samplers := interface.objects[Access.SAMPLER]:
        what, total = "the number of textures", samplers + interface.objects[Access.IMAGE]
        yield kernel_demand(kernel, profile, what, total, "max_images", "split the kernel")
