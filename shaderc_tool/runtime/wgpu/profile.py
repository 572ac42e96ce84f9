"""A live WebGPU device's profile."""

from __future__ import annotations

from typing import Any

from shaderc_tool.devices import quirks
from shaderc_tool.devices.capabilities import Capabilities
from shaderc_tool.devices.limits import Limit, targets_of
from shaderc_tool.devices.profile import Profile
from shaderc_tool.devices.renderers import Identity, identify
from shaderc_tool.runtime.wgpu.queue import UNIFORM_BYTES
from shaderc_tool.targets.wgsl.layout import BUFFER_ALIGNMENT


def query_profile(device: Any) -> Profile:
    info = device.adapter.info
    name = info["device"]
    identity = identify(name)
    if info["adapter_type"] == "CPU" and identity.vendor != "software":
        identity = Identity("software")
    return Profile(
        name,
        identity,
        {
            key: Limit(min(value, 2**31 - 1), f"wgpu on {name}", targets_of("webgpu"))
            for key, value in sorted(_limits(device.limits).items())
        },
        quirks.quirks_of(identity),
        "webgpu",
        info["vendor"],
        f"WebGPU on {info['backend_type']} {info['description']}".strip(),
        capabilities=Capabilities(features=frozenset(device.features)),
    )


def _limits(limits: dict[str, int]) -> dict[str, int]:
    def per_stage(kind: str) -> int:
        return limits[f"max-{kind}-per-shader-stage"]

    largest_buffer = min(limits["max-storage-buffer-binding-size"], limits["max-buffer-size"])
    return {
        **{f"max_group_size_{a}": limits[f"max-compute-workgroup-size-{a}"] for a in "xyz"},
        **{f"max_group_count_{a}": limits["max-compute-workgroups-per-dimension"] for a in "xyz"},
        "max_invocations": limits["max-compute-invocations-per-workgroup"],
        "max_shared_memory_bytes": limits["max-compute-workgroup-storage-size"],
        "max_storage_blocks": per_stage("storage-buffers"),
        "max_storage_block_bytes": largest_buffer - largest_buffer % BUFFER_ALIGNMENT,
        "max_images": per_stage("storage-textures"),
        "max_samplers": min(per_stage("samplers"), per_stage("sampled-textures")),
        "max_blocks_and_images": limits["max-bindings-per-bind-group"],
        "max_texture_size": limits["max-texture-dimension-2d"],
        "max_texture_layers": limits["max-texture-array-layers"],
        "max_variable_bytes": 2**31 - 1,  # wgpu has neither of these limits
        "max_constant_length": 2**31 - 1,
        "max_uniform_block_bytes": min(
            limits["max-uniform-buffer-binding-size"], UNIFORM_BYTES // 2
        ),
    }
