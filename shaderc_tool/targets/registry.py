"""Every target, by name. A new one also needs its limits, in devices/known/."""

from shaderc_tool.targets.glsl.target import GL, GLES
from shaderc_tool.targets.metal.target import METAL
from shaderc_tool.targets.opencl.target import OPENCL
from shaderc_tool.targets.vulkan.target import VULKAN
from shaderc_tool.targets.wgsl.target import WGSL

TARGETS = {target.name: target for target in (GLES, GL, VULKAN, OPENCL, WGSL, METAL)}
DEFAULT_TARGET = GLES.name
