"""WebGPU has neither plain uniforms nor push constants, so parameters go in uniform buffers."""

from __future__ import annotations

from collections.abc import Sequence

from shaderc_tool.ir.intrinsics import COUNTERS
from shaderc_tool.plan.packing import STD140, rounded_up
from shaderc_tool.plan.parameters import Block, Parameter
from shaderc_tool.targets.blocks import laid_out


def parameter_blocks(params: Sequence[Parameter]) -> tuple[Block, ...]:
    """The counters have their own, so that a host can choose a round by a dynamic offset."""
    counters = [param for param in params if param.symbol in COUNTERS]
    others = [param for param in params if not param.inlined and param.symbol not in COUNTERS]
    blocks = (laid_out(each, at) for at, each in enumerate(filter(None, (others, counters))))
    return tuple(block._replace(bytes=rounded_up(block.bytes, STD140)) for block in blocks)
