"""OpenCL's table."""

from __future__ import annotations

from shaderc_tool.targets.glsl.target import GLES
from shaderc_tool.targets.opencl.arguments import argument_demands
from shaderc_tool.targets.opencl.images import device_lacks_image
from shaderc_tool.targets.target import HostCode, Target

OPENCL = Target(
    name="opencl",
    title="OpenCL 1.2",
    macros=GLES.macros | {"__OPENCL_VERSION__": "120"},  # its kernel files are GLSL ES too
    extension_macros=lambda extensions: [],
    parameter_demands=argument_demands,
    slot_word="argument",
    has_all_formats=True,
    updates_images=False,
    lacks_texture=device_lacks_image,
    slows_on_large_buffers=False,
    suffix=".cl",
    host_code=HostCode(template="c/cl.h.j2", api_title="OpenCL", condition="#ifdef CL_VERSION_1_2"),
)
