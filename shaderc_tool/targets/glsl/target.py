"""OpenGL ES and desktop OpenGL."""

from __future__ import annotations

import re

from shaderc_tool.devices import filtering
from shaderc_tool.devices.profile import Profile
from shaderc_tool.diagnostics.errors import Diagnostic
from shaderc_tool.passes.legalise.fences import fence_objects
from shaderc_tool.passes.legalise.integer_mixes import spell_out_integer_mixes
from shaderc_tool.passes.legalise.packed_cells import unpack_cells
from shaderc_tool.passes.legalise.precision import (
    restore_precisions,
    return_through_precise_variables,
    widen_narrow_results,
)
from shaderc_tool.passes.legalise.swizzles import subscript_whole_vectors
from shaderc_tool.passes.legalise.texels import fence_twin_images
from shaderc_tool.passes.legalise.undefined import truncate_remainders
from shaderc_tool.targets.glsl.extensions import (
    es_extensions,
    glsl_extensions,
    required_by_directives,
    required_in_es,
)
from shaderc_tool.targets.glsl.printer import write_glsl
from shaderc_tool.targets.glsl.uniforms import uniform_demands
from shaderc_tool.targets.target import HostCode, Target

GLSL_LEGALISATIONS = frozenset(
    {
        subscript_whole_vectors,
        fence_objects,
        unpack_cells,
        truncate_remainders,
        restore_precisions,
        return_through_precise_variables,
    }
)


def _missing_on_apple(profile: Profile) -> Diagnostic | None:
    """Linux has a driver for these GPUs, which a profile's version or a name such as G13G shows."""
    if profile.vendor != "apple" or profile.version or re.search(r"\(G1\d", profile.renderer):
        return None
    reason = "iOS stops at OpenGL ES 3.0, and macOS at OpenGL 4.1"
    message = f"'{profile.renderer}' has no compute shaders under OpenGL: {reason}"
    return Diagnostic(message, fix="compile a kernel file for it with --target metal")


GLES = Target(
    name="gles",
    title="OpenGL ES 3.1",
    macros={"__VERSION__": "310", "GL_ES": "1"},
    extension_macros=es_extensions,
    legalisations=GLSL_LEGALISATIONS | {fence_twin_images, widen_narrow_results},
    write=write_glsl,
    ignoring_precision="gl",
    parameter_demands=uniform_demands,
    slots_per_access=True,
    has_twin_images=True,
    has_external_textures=True,
    filtered_channels=filtering.in_opengl_es,
    missing_on=_missing_on_apple,
    required_extensions=required_in_es,
    version_line="310 es",
    host_code=HostCode(
        template="c/gl.h.j2",
        api_title="GL",
        condition="#if defined(GL_ES_VERSION_3_1) || defined(GL_VERSION_4_3)",
        has_helper_shaders=True,
        refuses_doubles=True,
    ),
)
GL = GLES._replace(
    name="gl",
    title="OpenGL 4.3",
    macros={"__VERSION__": "430", "GL_core_profile": "1"},
    extension_macros=glsl_extensions,
    legalisations=GLSL_LEGALISATIONS | {spell_out_integer_mixes},
    ignoring_precision=None,
    has_all_formats=True,
    has_twin_images=False,
    has_external_textures=False,
    filtered_channels=filtering.in_opengl,
    required_extensions=required_by_directives,
    version_line="430",
)
