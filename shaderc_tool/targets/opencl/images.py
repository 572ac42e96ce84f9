"""OpenCL's images: their format numbers, and which objects they cannot hold."""

from __future__ import annotations

from shaderc_tool.devices.profile import Profile
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.elements import Element
from shaderc_tool.plan.resource import Resource

_CHANNEL_ORDERS = {1: 0x10B0, 2: 0x10B2, 4: 0x10B5}  # CL_R, CL_RG and CL_RGBA
_CHANNEL_TYPES = {
    "32f": 0x10DE,
    "16f": 0x10DD,
    "8": 0x10D2,
    "32i": 0x10D9,
    "16i": 0x10D8,
    "8i": 0x10D7,
    "32ui": 0x10DC,
    "16ui": 0x10DB,
    "8ui": 0x10DA,
}


def cl_format(element: Element) -> tuple[int, int]:
    """The channel order and the channel type."""
    return _CHANNEL_ORDERS[element.components], _CHANNEL_TYPES[element.channel.format_suffix]


def device_lacks_image(texture: Resource, profile: Profile) -> bool:
    element = texture.element
    may_have_one_layer = len(texture.size) == 3 and (evaluate(texture.size[2]) or 1) == 1
    if may_have_one_layer and profile.quirk("no_single_layer_arrays"):
        return True
    if element.image_format == "r16f" and profile.quirk("no_half_scalar_images"):
        return True
    if profile.image_formats is None:
        return element.components != 4  # the specification promises only these
    return element.image_format not in profile.image_formats
