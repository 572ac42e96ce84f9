"""OpenCL's table."""

from __future__ import annotations

from shaderc_tool.devices import filtering
from shaderc_tool.passes.legalise.captures import capture_globals
from shaderc_tool.passes.legalise.equality import spell_out_equality
from shaderc_tool.passes.legalise.matrices import spell_out_matrices
from shaderc_tool.passes.legalise.padded_constants import build_padded_constants
from shaderc_tool.passes.legalise.vectors import compute_local_index, spell_out_vectors
from shaderc_tool.passes.legalise.wrapping import wrap_signed_arithmetic
from shaderc_tool.passes.workarounds.dead_ends import add_dead_ends
from shaderc_tool.passes.workarounds.narrow_groups import launch_as_row
from shaderc_tool.plan.shader import Shader
from shaderc_tool.targets.glsl.target import GLES
from shaderc_tool.targets.opencl.arguments import argument_demands
from shaderc_tool.targets.opencl.images import device_lacks_image
from shaderc_tool.targets.target import HostCode, Target
from shaderc_tool.targets.unit import Unit


def _write(unit: Unit) -> Shader:
    # Imported late, since its table of reserved names takes milliseconds to compile.
    from shaderc_tool.targets.opencl.printer import write_opencl

    return write_opencl(unit)


OPENCL = Target(
    name="opencl",
    title="OpenCL 1.2",
    macros=GLES.macros | {"__OPENCL_VERSION__": "120"},  # its kernel files are GLSL ES too
    extension_macros=lambda extensions: [],
    legalisations=frozenset(
        {
            launch_as_row,
            add_dead_ends,
            wrap_signed_arithmetic,
            spell_out_matrices,
            spell_out_equality,
            build_padded_constants,
            compute_local_index,
            spell_out_vectors,
            capture_globals,
        }
    ),
    write=_write,
    parameter_demands=argument_demands,
    drivers_unroll=True,
    dispatches_indirectly=False,
    slot_word="argument",
    has_all_formats=True,
    filtered_channels=filtering.in_opencl,
    updates_images=lambda element: False,
    lacks_texture=device_lacks_image,
    slows_on_large_buffers=False,
    suffix=".cl",
    host_code=HostCode(template="c/cl.h.j2", api_title="OpenCL", condition="#ifdef CL_VERSION_1_2"),
)
