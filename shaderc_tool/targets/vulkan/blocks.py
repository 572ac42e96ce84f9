"""Vulkan has no plain uniforms, so parameters go in push constants or a uniform buffer."""

from __future__ import annotations

from collections.abc import Sequence

from shaderc_tool.ir.intrinsics import COUNTERS
from shaderc_tool.plan.parameters import Block, Parameter
from shaderc_tool.targets.blocks import laid_out

PUSH_CONSTANT_BYTES = 128  # the least that Vulkan guarantees


def parameter_blocks(params: Sequence[Parameter]) -> tuple[Block, ...]:
    """One layout for all of a file's shaders. Counters are pushed even where the rest is not."""
    uniforms = [param for param in params if not param.inlined]
    blocks = [laid_out(uniforms, None)]
    if blocks[0].bytes > PUSH_CONSTANT_BYTES:
        blocks = [
            laid_out([param for param in uniforms if param.symbol not in COUNTERS], 0),
            laid_out([param for param in uniforms if param.symbol in COUNTERS], None),
        ]
    return tuple(block for block in blocks if block.members)
