"""Which texture formats a device filters linearly, under each API."""

from __future__ import annotations

from shaderc_tool.devices.profile import Profile
from shaderc_tool.ir.elements import FLOAT16, FLOAT32, UNORM8, Channel

FLOAT_LINEAR = "GL_OES_texture_float_linear"
FLOAT32_FILTERABLE = "float32-filterable"  # a feature of WebGPU
# Their drivers filter every float format, under any API.
_DESKTOP_VENDORS = ("nvidia", "amd", "intel")

EVERY_FLOAT = (UNORM8, FLOAT16, FLOAT32)


def in_opengl_es(profile: Profile) -> tuple[Channel, ...]:
    """fp32 takes an extension (OpenGL ES 3.1, table 8.13), except in a desktop context."""
    has_fp32 = any(
        name == FLOAT_LINEAR or name.startswith("GL_ARB_") for name in profile.extensions
    )
    return EVERY_FLOAT if has_fp32 or profile.vendor in _DESKTOP_VENDORS else (UNORM8, FLOAT16)


def in_opengl(_: Profile) -> tuple[Channel, ...]:
    return EVERY_FLOAT


def in_vulkan(profile: Profile) -> tuple[Channel, ...]:
    """The tables of mandatory format support leave out the filter for fp32."""
    if listed := profile.capabilities.filtered_formats:
        has_fp32 = listed >= {"r32f", "rg32f", "rgba32f"}
    else:
        has_fp32 = profile.vendor in _DESKTOP_VENDORS
    return EVERY_FLOAT if has_fp32 else (UNORM8, FLOAT16)


def in_webgpu(profile: Profile) -> tuple[Channel, ...]:
    has_fp32 = FLOAT32_FILTERABLE in profile.capabilities.features
    return EVERY_FLOAT if has_fp32 else (UNORM8, FLOAT16)


def in_metal(_: Profile) -> tuple[Channel, ...]:
    """Before the family Apple9, only some GPUs filter fp32."""
    return UNORM8, FLOAT16


def in_opencl(profile: Profile) -> tuple[Channel, ...]:
    """In the embedded profile, which a phone may have, filtered floats are undefined."""
    is_full_profile = profile.vendor in (*_DESKTOP_VENDORS, "software")
    return EVERY_FLOAT if is_full_profile else (UNORM8,)
