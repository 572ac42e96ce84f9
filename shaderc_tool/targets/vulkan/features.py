"""Vulkan's optional features, and which of them each capability of SPIR-V needs.

To use another extension, add its row to `CAPABILITIES`, and its struct if that is new. The numbers
are those of Vulkan's registry and of SPIR-V's grammar.
"""

from __future__ import annotations

from typing import NamedTuple


class FeatureStruct(NamedTuple):
    """One of those that vkGetPhysicalDeviceFeatures2 fills in, and vkCreateDevice takes."""

    name: str
    structure_type: int  # 0 for Vulkan 1.0's own struct
    extension: str | None  # None if Vulkan 1.1 has it
    members: dict[str, int]  # where each is among the struct's booleans


def _struct(stem: str, structure_type: int, extension: str | None, members: str) -> FeatureStruct:
    places = {member: place for place, member in enumerate(members.split())}
    return FeatureStruct(f"VkPhysicalDevice{stem}", structure_type, extension, places)


_STRUCTS = (
    FeatureStruct(
        "VkPhysicalDeviceFeatures", 0, None,
        {"shaderFloat64": 39, "shaderInt64": 40, "shaderInt16": 41},
    ),
    _struct(
        "16BitStorageFeatures", 1000083000, None,
        "storageBuffer16BitAccess uniformAndStorageBuffer16BitAccess storagePushConstant16",
    ),
    _struct(
        "8BitStorageFeatures", 1000177000, "VK_KHR_8bit_storage",
        "storageBuffer8BitAccess uniformAndStorageBuffer8BitAccess storagePushConstant8",
    ),
    _struct(
        "ShaderFloat16Int8Features", 1000082000, "VK_KHR_shader_float16_int8",
        "shaderFloat16 shaderInt8",
    ),
    _struct(
        "ShaderSubgroupExtendedTypesFeatures", 1000175000, "VK_KHR_shader_subgroup_extended_types",
        "shaderSubgroupExtendedTypes",
    ),
    _struct(
        "SubgroupSizeControlFeatures", 1000225002, "VK_EXT_subgroup_size_control",
        "subgroupSizeControl computeFullSubgroups",
    ),
    _struct(
        "VulkanMemoryModelFeatures", 1000211000, "VK_KHR_vulkan_memory_model",
        "vulkanMemoryModel vulkanMemoryModelDeviceScope",
    ),
    _struct(
        "ShaderIntegerDotProductFeatures", 1000280000, "VK_KHR_shader_integer_dot_product",
        "shaderIntegerDotProduct",
    ),
    _struct(
        "CooperativeMatrixFeaturesKHR", 1000506000, "VK_KHR_cooperative_matrix", "cooperativeMatrix"
    ),
    _struct(
        "ShaderAtomicFloatFeaturesEXT", 1000260000, "VK_EXT_shader_atomic_float",
        "shaderBufferFloat32Atomics shaderBufferFloat32AtomicAdd",
    ),
    _struct("ShaderClockFeaturesKHR", 1000181000, "VK_KHR_shader_clock", "shaderSubgroupClock"),
)  # fmt: skip
STRUCT_OF_FEATURE = {member: struct for struct in _STRUCTS for member in struct.members}

# In the order of VkSubgroupFeatureFlagBits, and of the capabilities from GroupNonUniform on.
SUBGROUP_OPERATIONS = (
    "basic", "vote", "arithmetic", "ballot", "shuffle", "shuffle_relative", "clustered", "quad",
)  # fmt: skip
_GROUP_NON_UNIFORM = 61

COMPONENT_TYPES = {  # by VkComponentTypeKHR
    0: "float16_t",
    1: "float",
    3: "int8_t",
    4: "int16_t",
    5: "int",
    7: "uint8_t",
    8: "uint16_t",
    9: "uint",
}


class Need(NamedTuple):
    feature: str | None = None
    subgroup_operation: str | None = None
    extension: str | None = None  # one that has no features


CAPABILITIES = {
    0: Need(),  # Matrix
    1: Need(),  # Shader
    9: Need("shaderFloat16"),
    10: Need("shaderFloat64"),
    11: Need("shaderInt64"),
    22: Need("shaderInt16"),
    39: Need("shaderInt8"),
    49: Need(),  # StorageImageExtendedFormats, which the formats' own features decide
    50: Need(),  # ImageQuery
    **{
        _GROUP_NON_UNIFORM + place: Need(subgroup_operation=operation)
        for place, operation in enumerate(SUBGROUP_OPERATIONS)
    },
    4423: Need(extension="VK_EXT_shader_subgroup_ballot"),
    4431: Need(extension="VK_EXT_shader_subgroup_vote"),
    4433: Need("storageBuffer16BitAccess"),
    4434: Need("uniformAndStorageBuffer16BitAccess"),
    4435: Need("storagePushConstant16"),
    4448: Need("storageBuffer8BitAccess"),
    4449: Need("uniformAndStorageBuffer8BitAccess"),
    4450: Need("storagePushConstant8"),
    5055: Need("shaderSubgroupClock"),
    5345: Need("vulkanMemoryModel"),
    5346: Need("vulkanMemoryModelDeviceScope"),
    # DotProduct, and its three kinds of input.
    **dict.fromkeys(range(6016, 6020), Need("shaderIntegerDotProduct")),
    6022: Need("cooperativeMatrix"),
    6033: Need("shaderBufferFloat32AtomicAdd"),
}

# What leaves no capability in the SPIR-V, by the start of the name of GLSL's extension.
GLSL_EXTENSIONS = {
    "GL_EXT_shader_subgroup_extended_types": Need("shaderSubgroupExtendedTypes"),
    "GL_EXT_debug_printf": Need(extension="VK_KHR_shader_non_semantic_info"),
}
