"""WGSL's table."""

from __future__ import annotations

from shaderc_tool.devices import filtering
from shaderc_tool.passes.legalise.captures import capture_group_variables
from shaderc_tool.passes.legalise.choices import spell_out_choices
from shaderc_tool.passes.legalise.constant_errors import avoid_constant_errors, evaluate_constants
from shaderc_tool.passes.legalise.depth import name_deep_expressions, split_long_chains
from shaderc_tool.passes.legalise.equality import spell_out_equality
from shaderc_tool.passes.legalise.fences import drop_fences, fence_objects
from shaderc_tool.passes.legalise.functions import (
    convert_out_arguments,
    copy_written_parameters,
    end_with_returns,
)
from shaderc_tool.passes.legalise.matrices import keep_to_linear_algebra
from shaderc_tool.passes.legalise.operands import match_operands
from shaderc_tool.passes.legalise.packed_cells import unpack_cells
from shaderc_tool.passes.legalise.padded_parameters import read_padded_parameters
from shaderc_tool.passes.legalise.precise import pin_precise_results
from shaderc_tool.passes.legalise.scalar_memory import access_by_scalars
from shaderc_tool.passes.legalise.switches import separate_cases
from shaderc_tool.passes.legalise.swizzles import split_swizzle_stores
from shaderc_tool.passes.legalise.undefined import truncate_remainders
from shaderc_tool.passes.legalise.uniform_barriers import make_barriers_uniform
from shaderc_tool.passes.legalise.vectors import spell_out_vectors
from shaderc_tool.plan.shader import Shader
from shaderc_tool.targets.target import Target
from shaderc_tool.targets.unit import Unit
from shaderc_tool.targets.wgsl import requirements
from shaderc_tool.targets.wgsl.blocks import parameter_blocks
from shaderc_tool.targets.wgsl.demands import shader_demands
from shaderc_tool.targets.wgsl.layout import layout_entries


def _write(unit: Unit) -> Shader:
    # Imported late, so that it costs the other targets no time.
    from shaderc_tool.targets.wgsl.printer import write_wgsl

    return write_wgsl(unit)


WGSL = Target(
    name="wgsl",
    title="WebGPU",
    macros={"__VERSION__": "450", "WGSL": "1"},
    extension_macros=lambda extensions: [],
    legalisations=frozenset(
        {
            evaluate_constants,
            convert_out_arguments,
            drop_fences,
            make_barriers_uniform,
            fence_objects,
            unpack_cells,
            read_padded_parameters,
            truncate_remainders,  # WGSL's own truncates, but wgpu leaves that to Vulkan's driver
            keep_to_linear_algebra,
            spell_out_equality,
            split_swizzle_stores,
            spell_out_vectors,
            pin_precise_results,
            match_operands,
            access_by_scalars,
            separate_cases,
            spell_out_choices,
            split_long_chains,
            name_deep_expressions,
            avoid_constant_errors,
            copy_written_parameters,
            end_with_returns,
            capture_group_variables,
        }
    ),
    write=_write,
    parameter_demands=shader_demands,
    parameter_blocks=parameter_blocks,
    descriptor_set=0,
    separate_samplers=True,
    filtered_channels=filtering.in_webgpu,
    samples_unwritten_textures=True,
    updates_images=lambda element: element.is_one_word,
    slows_on_large_buffers=False,
    required_extensions=requirements.language_features,
    requirements=requirements.stated_requirements,
    raised_limits=requirements.raised_limits,
    dispatch_fields=lambda shader: {"bind_group_layout": layout_entries(shader)},
    suffix=".wgsl",
)
