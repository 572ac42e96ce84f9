"""Declares the dot products of packed bytes, by SPIR-V's numbers, for any glslang."""

from __future__ import annotations

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.ir import nodes as n

# The capabilities are DotProductInput4x8BitPacked and DotProduct.
_NEEDS = 'extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6018, 6019]'
_FUNCTIONS = (
    ("int", "dotSigned4x8", 4450),
    ("uint", "dotUnsigned4x8", 4451),
    ("int", "dotMixed4x8", 4452),
)


def dot_declarations(kernel: n.Kernel) -> list[str]:
    return [
        f"spirv_instruction({_NEEDS}, id = {opcode})\n"
        f"{result} {name}(uint first, uint second, spirv_literal int format);"
        for result, name, opcode in _FUNCTIONS
        if name in own_effects(kernel).names
    ]
