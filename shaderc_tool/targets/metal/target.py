"""Metal's table."""

from __future__ import annotations

from shaderc_tool.devices import filtering
from shaderc_tool.passes.legalise.booleans import hold_booleans_as_words
from shaderc_tool.passes.legalise.fences import drop_fences
from shaderc_tool.passes.legalise.matrices import spell_out_variable_matrices
from shaderc_tool.passes.legalise.scalar_memory import (
    copy_parameters_by_parts,
    copy_shared_by_parts,
)
from shaderc_tool.passes.legalise.wrapping import wrap_signed_arithmetic
from shaderc_tool.targets.glsl.target import GLSL_LEGALISATIONS
from shaderc_tool.targets.metal.arguments import argument_demands, parameter_blocks
from shaderc_tool.targets.metal.printer import write_metal
from shaderc_tool.targets.metal.requirements import stated_requirements
from shaderc_tool.targets.target import Target

METAL = Target(
    name="metal",
    title="Metal",
    macros={"__VERSION__": "450", "__METAL_VERSION__": "300"},
    extension_macros=lambda extensions: [],
    legalisations=GLSL_LEGALISATIONS
    | {
        drop_fences,  # SPIRV-Cross makes each a barrier, in place of the one that follows
        wrap_signed_arithmetic,
        copy_parameters_by_parts,
        copy_shared_by_parts,
        hold_booleans_as_words,
        spell_out_variable_matrices,  # SPIRV-Cross's `precise` product takes only square ones
    },
    write=write_metal,
    parameter_demands=argument_demands,
    parameter_blocks=parameter_blocks,
    features=frozenset(
        {
            *("shaderFloat16", "shaderInt16", "shaderInt8"),
            *("storageBuffer16BitAccess", "storageBuffer8BitAccess"),
        }
    ),
    slot_word="index",
    has_texture_table=True,
    has_all_formats=True,
    filtered_channels=filtering.in_metal,
    updates_images=lambda _: False,  # which formats may be differs from GPU to GPU
    slows_on_large_buffers=False,
    requirements=stated_requirements,
    version_line="450",
    suffix=".metal",
)
