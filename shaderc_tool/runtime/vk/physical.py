"""A device before it is opened: its properties, and the optional features that we turn on."""

from __future__ import annotations

from typing import Any

import vulkan as vk

from shaderc_tool.diagnostics.errors import DeviceError
from shaderc_tool.runtime.vk.errors import INSTALL
from shaderc_tool.runtime.vk.instance import NEWEST_VERSION
from shaderc_tool.targets.vulkan.features import (
    CAPABILITIES,
    GLSL_EXTENSIONS,
    STRUCT_OF_FEATURE,
    FeatureStruct,
)

_STATISTICS = FeatureStruct(
    "VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR",
    vk.VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR,
    "VK_KHR_pipeline_executable_properties",
    {"pipelineExecutableInfo": 0},
)
# All that a shader can require. Robust buffer access stays off, as it slows every load.
_STRUCTS = {each.name: each for each in (*STRUCT_OF_FEATURE.values(), _STATISTICS)}.values()
_CORE = "VkPhysicalDeviceFeatures"
_PORTABILITY_SUBSET = "VK_KHR_portability_subset"  # it must be enabled wherever it is listed


class PhysicalDevice:
    def __init__(self, handle: Any) -> None:
        self.handle = handle
        self.properties = vk.vkGetPhysicalDeviceProperties(handle)
        self.name: str = self.properties.deviceName
        packed = self.properties.apiVersion
        self.own_version = packed >> 22 & 0x7F, packed >> 12 & 0x3FF, packed & 0xFFF
        self.version = min(self.own_version[:2], NEWEST_VERSION)
        if self.version < (1, 1):
            raise DeviceError(f"running needs Vulkan 1.1, and {self.name} has 1.0", fix=INSTALL)
        self.extensions: set[str] = {
            each.extensionName for each in vk.vkEnumerateDeviceExtensionProperties(handle, None)
        }
        self._structs = [each for each in _STRUCTS if each.extension in {None, *self.extensions}]
        self.features = self._query_features()
        maintenance = self.more_properties("Maintenance3Properties")
        self.largest_allocation: int = maintenance.maxMemoryAllocationSize

    def _query_features(self) -> frozenset[str]:
        found = set()
        for struct in self._structs:
            if struct.name == _CORE:
                answer = vk.vkGetPhysicalDeviceFeatures(self.handle)
            else:
                answer = getattr(vk, struct.name)()
                query = vk.VkPhysicalDeviceFeatures2(pNext=answer)
                vk.vkGetPhysicalDeviceFeatures2(self.handle, vk.ffi.addressof(query))
            found |= {name for name in struct.members if getattr(answer, name)}
        if "vulkanMemoryModelDeviceScope" not in found:
            # The model alone would forbid the scope that every atomic of GLSL has.
            found -= {"vulkanMemoryModel", "cooperativeMatrix"}
        return frozenset(found)

    def more_properties(self, struct: str) -> Any:
        """`struct` is a name after VkPhysicalDevice."""
        answer = getattr(vk, f"VkPhysicalDevice{struct}")()
        query = vk.VkPhysicalDeviceProperties2(pNext=answer)
        vk.vkGetPhysicalDeviceProperties2(self.handle, vk.ffi.addressof(query))
        return answer

    def format_features(self, format_: int) -> int:
        return int(
            vk.vkGetPhysicalDeviceFormatProperties(self.handle, format_).optimalTilingFeatures
        )

    def queue_family(self) -> tuple[int, int]:
        """The first that computes, and the bits of its timestamps."""
        for index, family in enumerate(vk.vkGetPhysicalDeviceQueueFamilyProperties(self.handle)):
            if family.queueFlags & vk.VK_QUEUE_COMPUTE_BIT:
                return index, family.timestampValidBits
        raise DeviceError(f"{self.name} has no queue for compute shaders")

    def open(self, family: int) -> Any:
        """A logical device with all of `features`."""
        chain: list[Any] = [None]  # each points to the one before it
        for struct in self._structs:
            enabled = dict.fromkeys(self.features.intersection(struct.members), True)
            if struct.name == _CORE:
                core = vk.VkPhysicalDeviceFeatures(**enabled)
            else:
                chain.append(getattr(vk, struct.name)(pNext=chain[-1], **enabled))
        needs = *CAPABILITIES.values(), *GLSL_EXTENSIONS.values()
        wanted = {_PORTABILITY_SUBSET, *(need.extension for need in needs)}
        wanted |= {struct.extension for struct in self._structs}
        queue = vk.VkDeviceQueueCreateInfo(queueFamilyIndex=family, pQueuePriorities=[1.0])
        info = vk.VkDeviceCreateInfo(
            pNext=chain[-1],
            pQueueCreateInfos=[queue],
            ppEnabledExtensionNames=sorted(self.extensions.intersection(wanted)),
            pEnabledFeatures=core,
        )
        return vk.vkCreateDevice(self.handle, info, None)
