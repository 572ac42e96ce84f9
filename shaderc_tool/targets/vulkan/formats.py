"""Vulkan's name and number for each element's texture format."""

from __future__ import annotations

from typing import NamedTuple

from shaderc_tool.ir.elements import Element

# By the suffix of GLSL's format: Vulkan's suffix, and the VkFormats of 1, 2 and 4 components.
_FORMATS = {
    "32f": ("SFLOAT", (100, 103, 109)),
    "16f": ("SFLOAT", (76, 83, 97)),
    "8": ("UNORM", (9, 16, 37)),
    "32i": ("SINT", (99, 102, 108)),
    "16i": ("SINT", (75, 82, 96)),
    "8i": ("SINT", (14, 21, 42)),
    "32ui": ("UINT", (98, 101, 107)),
    "16ui": ("UINT", (74, 81, 95)),
    "8ui": ("UINT", (13, 20, 41)),
}
FORMAT_FEATURES = {
    "sampled_image": 0x1,
    "storage_image": 0x2,
    "sampled_image_filter_linear": 0x1000,
}


class VulkanFormat(NamedTuple):
    name: str
    number: int


def vulkan_format(element: Element) -> VulkanFormat:
    suffix, numbers = _FORMATS[element.channel.format_suffix]
    channels = "".join(f"{letter}{element.channel.bits}" for letter in "RGBA"[: element.components])
    return VulkanFormat(f"VK_FORMAT_{channels}_{suffix}", numbers[element.components // 2])
