"""A live Vulkan device's profile."""

from __future__ import annotations

import vulkan as vk

from shaderc_tool.devices import quirks
from shaderc_tool.devices.capabilities import Capabilities, MatrixShape
from shaderc_tool.devices.limits import Limit, targets_of
from shaderc_tool.devices.profile import Profile
from shaderc_tool.devices.renderers import Identity, identify
from shaderc_tool.ir.elements import ELEMENTS
from shaderc_tool.runtime.vk.instance import listed_by
from shaderc_tool.runtime.vk.physical import PhysicalDevice
from shaderc_tool.targets.vulkan.features import COMPONENT_TYPES, SUBGROUP_OPERATIONS
from shaderc_tool.targets.vulkan.formats import vulkan_format

_SIGNS = {"signed": "Signed", "unsigned": "Unsigned", "mixed": "MixedSignedness"}


def query_profile(device: PhysicalDevice) -> Profile:
    identity = identify(device.name)
    is_cpu = device.properties.deviceType == vk.VK_PHYSICAL_DEVICE_TYPE_CPU
    if is_cpu and identity.vendor != "software":
        identity = Identity("software")
    source = f"the driver of {device.name}"
    driver_name, driver_version = _driver(device)
    version = "Vulkan {}.{}.{}".format(*device.own_version)
    capabilities = _capabilities(device)
    # Kernel files see these as macros, as they do under OpenGL.
    in_glsl = {f"GL_KHR_shader_subgroup_{name}" for name in capabilities.subgroup_operations}
    return Profile(
        device.name,
        identity,
        {
            name: Limit(min(value, 2**31 - 1), source, targets_of("vulkan"))
            for name, value in sorted(_limits(device).items())
        },
        quirks.quirks_of(identity),
        "vulkan",
        driver_name,
        f"{version} {driver_version}".strip(),
        tuple(sorted(device.extensions | in_glsl)),
        image_formats=_formats_with(device, vk.VK_FORMAT_FEATURE_STORAGE_IMAGE_BIT),
        capabilities=capabilities,
    )


def _driver(device: PhysicalDevice) -> tuple[str, str]:
    """Its name and its version."""
    if "VK_KHR_driver_properties" not in device.extensions:
        return "", str(device.properties.driverVersion)
    driver = device.more_properties("DriverProperties")
    name, info = map(vk.ffi.string, (driver.driverName, driver.driverInfo))
    return name.decode(errors="replace"), info.decode(errors="replace")


def _limits(device: PhysicalDevice) -> dict[str, int]:
    limits = device.properties.limits

    def descriptors(kind: str) -> int:
        per_stage = getattr(limits, f"maxPerStageDescriptor{kind}")
        return int(min(per_stage, getattr(limits, f"maxDescriptorSet{kind}")))

    return {
        **{f"max_group_size_{a}": limits.maxComputeWorkGroupSize[i] for i, a in enumerate("xyz")},
        **{f"max_group_count_{a}": limits.maxComputeWorkGroupCount[i] for i, a in enumerate("xyz")},
        "max_invocations": limits.maxComputeWorkGroupInvocations,
        "max_shared_memory_bytes": limits.maxComputeSharedMemorySize,
        "max_storage_blocks": descriptors("StorageBuffers"),
        "max_storage_block_bytes": min(limits.maxStorageBufferRange, device.largest_allocation),
        "max_images": descriptors("StorageImages"),
        "max_samplers": min(descriptors("Samplers"), descriptors("SampledImages")),
        "max_blocks_and_images": limits.maxPerStageResources,
        "max_texture_size": limits.maxImageDimension2D,
        "max_texture_layers": limits.maxImageArrayLayers,
        "max_uniform_block_bytes": limits.maxUniformBufferRange,
        "max_push_constant_bytes": limits.maxPushConstantsSize,
    }


def _formats_with(device: PhysicalDevice, feature: int) -> tuple[str, ...]:
    elements = (element for element in ELEMENTS.values() if element.components != 3)
    return tuple(
        e.image_format
        for e in elements
        if device.format_features(vulkan_format(e).number) & feature
    )


def _capabilities(device: PhysicalDevice) -> Capabilities:
    subgroups = device.more_properties("SubgroupProperties")
    operations = (
        name
        for bit, name in enumerate(SUBGROUP_OPERATIONS)
        if subgroups.supportedOperations >> bit & 1
    )
    sizes = subgroups.subgroupSize, subgroups.subgroupSize
    features = device.features
    if "subgroupSizeControl" in features:
        control = device.more_properties("SubgroupSizeControlProperties")
        sizes = control.minSubgroupSize, control.maxSubgroupSize
        if not control.requiredSubgroupSizeStages & vk.VK_SHADER_STAGE_COMPUTE_BIT:
            features -= {"subgroupSizeControl"}  # it is not for compute shaders
    return Capabilities(
        device.version,
        features,
        frozenset(operations),
        sizes,
        _fast_dot_products(device),
        () if _mislists_matrices(device, sizes[0]) else _matrix_shapes(device),
        frozenset(_formats_with(device, vk.VK_FORMAT_FEATURE_SAMPLED_IMAGE_FILTER_LINEAR_BIT)),
    )


def _fast_dot_products(device: PhysicalDevice) -> frozenset[str]:
    if "shaderIntegerDotProduct" not in device.features:
        return frozenset()
    products = device.more_properties("ShaderIntegerDotProductProperties")
    return frozenset(
        name
        for name, sign in _SIGNS.items()
        if getattr(products, f"integerDotProduct4x8BitPacked{sign}Accelerated")
    )


def _mislists_matrices(device: PhysicalDevice, subgroup: int) -> bool:
    """lavapipe's are for subgroups of 8. Told to use wider vectors, it crashes on them."""
    return device.name.startswith("llvmpipe") and subgroup != 8


def _matrix_shapes(device: PhysicalDevice) -> tuple[MatrixShape, ...]:
    """Those of a subgroup, in types that GLSL's objects have, with sums that do not saturate."""
    if "cooperativeMatrix" not in device.features:
        return ()
    query = "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"
    shapes = []
    for each in listed_by(query, "VkCooperativeMatrixPropertiesKHR", device.handle):
        codes = each.AType, each.BType, each.CType, each.ResultType
        is_plain = each.scope == vk.VK_SCOPE_SUBGROUP_KHR and not each.saturatingAccumulation
        if is_plain and all(code in COMPONENT_TYPES for code in codes):
            types = (COMPONENT_TYPES[code] for code in codes)
            shapes.append(MatrixShape(each.MSize, each.NSize, each.KSize, *types))
    return tuple(shapes)
