"""What a host tells WebGPU of a shader's bindings, as the JavaScript API spells it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from shaderc_tool.plan.resource import Access, Binding
from shaderc_tool.plan.shader import Shader
from shaderc_tool.targets.wgsl.formats import SAMPLE_TYPES, webgpu_format

Descriptor = dict[str, Any]

BUFFER_ALIGNMENT = 16  # of a buffer's size, since a shader may take it for an array of vec4
SAMPLERS: dict[str, Descriptor] = {
    wrap: {"addressModeU": mode, "addressModeV": mode, "magFilter": "linear", "minFilter": "linear"}
    for wrap, mode in {"clamp": "clamp-to-edge", "repeat": "repeat"}.items()
}
_COMPUTE_STAGE = 4


def view_dimension(rank: int) -> str:
    return "2d-array" if rank == 3 else "2d"


def layout_entries(shader: Shader) -> list[Descriptor]:
    """Those of its one bind group. Each block of parameters has a dynamic offset."""
    entries: list[Descriptor] = [
        {"binding": block.binding, "buffer": {"type": "uniform", "hasDynamicOffset": True}}
        for block in shader.blocks
    ]
    entries += [entry for binding in shader.bindings for entry in _entries_of(binding)]
    return [entry | {"visibility": _COMPUTE_STAGE} for entry in entries]


def _entries_of(binding: Binding) -> Iterator[Descriptor]:
    resource, slot = binding.resource, binding.slot
    view = {"viewDimension": view_dimension(len(resource.size))}
    if resource.access is Access.BUFFER:
        kind = "storage" if binding.writes else "read-only-storage"
        yield {"binding": slot, "buffer": {"type": kind}}
    elif resource.access is Access.IMAGE:
        access = "read-write" if binding.reads else "write-only"
        format_ = webgpu_format(resource.element)
        yield {"binding": slot, "storageTexture": {"access": access, "format": format_, **view}}
    else:
        kind = SAMPLE_TYPES[resource.element.channel.base]
        if kind == "float" and not resource.wrap:
            kind = "unfilterable-float"
        yield {"binding": slot, "texture": {"sampleType": kind, **view}}
        if resource.wrap:
            yield {"binding": binding.sampler_slot, "sampler": {"type": "filtering"}}
