"""Makes pipelines of SPIR-V, and refuses a shader that the device could not run."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import vulkan as vk

from shaderc_tool.devices.profile import Profile
from shaderc_tool.diagnostics.errors import DeviceError
from shaderc_tool.plan.shader import Shader
from shaderc_tool.runtime.vk.context import Context
from shaderc_tool.targets.vulkan.requirements import requirements

STAGE = vk.VK_SHADER_STAGE_COMPUTE_BIT


def refuse_unsupported(shader: Shader, profile: Profile) -> None:
    """A driver does not check this, and may crash."""
    needs, has = requirements([shader]), profile.capabilities
    operations = set(needs.subgroup_operations) - has.subgroup_operations
    shapes = set(needs.matrices) - set(has.matrix_shapes)
    lacking = [
        *sorted(set(needs.features) - has.features),
        *sorted(set(needs.extensions) - set(profile.extensions)),
        *(f"the subgroup operations '{name}'" for name in sorted(operations)),
        *("matrices of {}×{}×{} from {} and {} into {}".format(*each) for each in sorted(shapes)),
    ]
    if lacking:
        raise DeviceError(
            f"kernel '{shader.kernel}' needs {', '.join(lacking)}, which {profile.renderer} lacks",
            shader.span,
            "write the kernel without that, or choose a device from `gpushade devices`",
        )


def create_set_layout(context: Context, descriptors: Iterable[tuple[int, int, int]]) -> Any:
    """Each has a binding, a type and a count."""
    rows = [vk.VkDescriptorSetLayoutBinding(*each, STAGE) for each in descriptors]
    return context.create("DescriptorSetLayout", vk.VkDescriptorSetLayoutCreateInfo(pBindings=rows))


def create_layout(context: Context, set_layouts: Sequence[Any], pushed_bytes: int) -> Any:
    ranges = [vk.VkPushConstantRange(STAGE, 0, pushed_bytes)] if pushed_bytes else []
    info = vk.VkPipelineLayoutCreateInfo(pSetLayouts=set_layouts, pPushConstantRanges=ranges)
    return context.create("PipelineLayout", info)


def create_pipeline(
    context: Context, code: bytes, layout: Any, subgroup_size: int, flags: int = 0
) -> Any:
    """With a `subgroup_size`, all subgroups are full, and of that size."""
    module = context.create(
        "ShaderModule", vk.VkShaderModuleCreateInfo(codeSize=len(code), pCode=code)
    )
    stage = vk.VkPipelineShaderStageCreateInfo(stage=STAGE, module=module, pName="main")
    size = vk.VkPipelineShaderStageRequiredSubgroupSizeCreateInfo(
        requiredSubgroupSize=subgroup_size
    )
    if subgroup_size:
        stage.pNext = vk.ffi.addressof(size)
        stage.flags = vk.lib.VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT
    info = vk.VkComputePipelineCreateInfo(flags=flags, stage=stage, layout=layout)
    try:
        (pipeline,) = vk.vkCreateComputePipelines(context.device, None, 1, info, None)
    finally:
        context.destroy(module)
    return context.own(pipeline, vk.vkDestroyPipeline)
