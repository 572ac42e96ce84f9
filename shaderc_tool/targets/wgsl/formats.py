"""WebGPU's name for each element's texture format."""

from __future__ import annotations

from shaderc_tool.ir.elements import UNORM8, Element

SAMPLE_TYPES = {"float": "float", "int": "sint", "uint": "uint"}


def webgpu_format(element: Element) -> str:
    channel = element.channel
    kind = "unorm" if channel == UNORM8 else SAMPLE_TYPES[channel.base]
    return f"{'rgba'[: element.components]}{channel.bits}{kind}"
