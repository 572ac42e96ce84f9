"""Vulkan's table."""

from __future__ import annotations

from shaderc_tool.devices import filtering
from shaderc_tool.passes.legalise.scalar_memory import copy_parameters_by_parts
from shaderc_tool.targets.blocks import block_demands
from shaderc_tool.targets.glsl import glslang
from shaderc_tool.targets.glsl.extensions import glsl_extensions
from shaderc_tool.targets.glsl.printer import write_glsl
from shaderc_tool.targets.glsl.target import GLSL_LEGALISATIONS
from shaderc_tool.targets.target import Binary, HostCode, Target
from shaderc_tool.targets.vulkan.blocks import parameter_blocks
from shaderc_tool.targets.vulkan.requirements import stated_requirements

VULKAN = Target(
    name="vulkan",
    title="Vulkan",
    macros={"__VERSION__": "450", "VULKAN": "100"},
    extension_macros=glsl_extensions,
    legalisations=GLSL_LEGALISATIONS | {copy_parameters_by_parts},
    write=write_glsl,
    parameter_demands=block_demands,
    parameter_blocks=parameter_blocks,
    descriptor_set=0,
    total_has_samplers=True,
    slows_on_large_buffers=False,
    filtered_channels=filtering.in_vulkan,
    requirements=stated_requirements,
    version_line="450",
    binary=Binary("spirv", ".spv", glslang.spirv),
    host_code=HostCode(template="c/vk.h.j2", api_title="Vulkan", condition="#ifdef VK_VERSION_1_1"),
)
