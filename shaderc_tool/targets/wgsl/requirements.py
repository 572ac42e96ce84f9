"""What an app must ask for as it requests its device."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from shaderc_tool.devices.filtering import FLOAT32_FILTERABLE
from shaderc_tool.devices.limits import guaranteed
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.elements import FLOAT32
from shaderc_tool.passes.legalise.fences import shared_across_barriers
from shaderc_tool.plan.plan import Plan
from shaderc_tool.plan.resource import Access
from shaderc_tool.plan.shader import Shader
from shaderc_tool.targets.unit import Unit

# For each of our limits, those of WebGPU that bound it.
LIMIT_NAMES = {
    **{f"max_group_size_{axis}": (f"maxComputeWorkgroupSize{axis.upper()}",) for axis in "xyz"},
    **{f"max_group_count_{axis}": ("maxComputeWorkgroupsPerDimension",) for axis in "xyz"},
    "max_invocations": ("maxComputeInvocationsPerWorkgroup",),
    "max_shared_memory_bytes": ("maxComputeWorkgroupStorageSize",),
    "max_storage_blocks": ("maxStorageBuffersPerShaderStage",),
    "max_storage_block_bytes": ("maxStorageBufferBindingSize", "maxBufferSize"),
    "max_images": ("maxStorageTexturesPerShaderStage",),
    "max_samplers": ("maxSampledTexturesPerShaderStage", "maxSamplersPerShaderStage"),
    "max_blocks_and_images": ("maxBindingsPerBindGroup",),
    "max_texture_size": ("maxTextureDimension2D",),
    "max_texture_layers": ("maxTextureArrayLayers",),
    "max_uniform_block_bytes": ("maxUniformBufferBindingSize",),
}
_UPDATED_TEXTURES = "readonly_and_readwrite_storage_textures"


def fences_textures(unit: Unit) -> bool:
    images = {b.resource.object for b in unit.bindings if b.resource.access is Access.IMAGE}
    return any(each.declared in images for each in shared_across_barriers(unit.kernel))


def language_features(unit: Unit) -> list[str]:
    updates = any(b.resource.access is Access.IMAGE and b.reads for b in unit.bindings)
    return [_UPDATED_TEXTURES] if updates or fences_textures(unit) else []


def stated_requirements(shaders: Iterable[Shader]) -> dict[str, Any]:
    shaders = list(shaders)
    bound = (binding.resource for shader in shaders for binding in shader.bindings)
    filters_fp32 = any(each.wrap and each.element.channel == FLOAT32 for each in bound)
    return {
        "api": "WebGPU",
        "features": [FLOAT32_FILTERABLE] if filters_fp32 else [],
        "extensions": sorted({name for shader in shaders for name in shader.extensions}),
    }


def raised_limits(plan: Plan) -> dict[str, int]:
    """Those that the parameters' own values need above WebGPU's defaults."""
    defaults = guaranteed(plan.target)
    raised: dict[str, int] = {}
    for demand in plan.demands:
        amount = evaluate(demand.amount, plan.values, wrap=False) or 0
        for name in LIMIT_NAMES.get(demand.limit_name, ()):
            if amount > max(defaults[demand.limit_name].value, raised.get(name, 0)):
                raised[name] = amount
    return dict(sorted(raised.items()))
