"""Makes compute pipelines, and reads their statistics by VK_KHR_pipeline_executable_properties.

The driver is called without Vulkan's loader, so no layer or other driver takes part.
"""

from __future__ import annotations

import ctypes
import sys
from ctypes import addressof, byref, c_char, c_char_p, c_double, c_float, c_int64, c_size_t
from ctypes import c_uint32 as u32
from ctypes import c_uint64 as u64
from ctypes import c_void_p as pointer
from typing import Any

API_VERSION_1_3 = 1 << 22 | 3 << 12
COMPUTE_STAGE = 0x20
CAPTURE_STATISTICS = 0x40
PUSH_CONSTANT_BYTES = 256  # the most that either driver takes

# The values of `sType`.
APPLICATION_INFO = 0
INSTANCE_CREATE_INFO = 1
DEVICE_QUEUE_CREATE_INFO = 2
DEVICE_CREATE_INFO = 3
SHADER_MODULE_CREATE_INFO = 16
PIPELINE_SHADER_STAGE_CREATE_INFO = 18
COMPUTE_PIPELINE_CREATE_INFO = 29
PIPELINE_LAYOUT_CREATE_INFO = 30
DESCRIPTOR_SET_LAYOUT_CREATE_INFO = 32
PHYSICAL_DEVICE_PROPERTIES_2 = 1000059001
PHYSICAL_DEVICE_DRIVER_PROPERTIES = 1000196000
PIPELINE_EXECUTABLE_PROPERTIES_FEATURES = 1000269000
PIPELINE_EXECUTABLE_INFO = 1000269003
PIPELINE_EXECUTABLE_STATISTIC = 1000269004

Text = c_char * 256
NULL = pointer()


class VulkanError(Exception):
    pass


def struct(**members: Any) -> Any:
    """A C struct with these members in this order, each of the type that its value has."""
    fields = [(name, type(value)) for name, value in members.items()]
    made = type("Struct", (ctypes.Structure,), {"_fields_": fields})()
    for name, value in members.items():
        if not isinstance(value, Text):  # which starts empty, and cannot be assigned
            setattr(made, name, value)
    return made


def info(kind: int, next_info: Any = NULL, **members: Any) -> Any:
    return struct(sType=u32(kind), pNext=next_info, **members)


def array(items: list[Any]) -> Any:
    """A pointer to copies of the items, which it keeps alive."""
    return ctypes.pointer((type(items[0]) * len(items))(*items)) if items else NULL


class Binding(ctypes.Structure):
    _fields_ = (
        ("binding", u32),
        ("descriptorType", u32),
        ("descriptorCount", u32),
        ("stageFlags", u32),
        ("pImmutableSamplers", pointer),
    )


class Value(ctypes.Union):
    _fields_ = (("b32", u32), ("i64", c_int64), ("u64", u64), ("f64", c_double))  # by `format`


class Compiler:
    def __init__(self, driver: str) -> None:
        self._address_of = ctypes.CDLL(f"libvulkan_{driver}.so").vk_icdGetInstanceProcAddr
        self._address_of.restype = pointer
        self.instance = pointer()
        self.instance = self._create_instance()
        self.gpu = pointer()
        self.call("vkEnumeratePhysicalDevices", self.instance, byref(u32(1)), byref(self.gpu))
        if not self.gpu:
            sys.exit("Vulkan has no device")
        self.device = self._create_device()

    def function(self, name: str, result: Any = ctypes.c_int) -> Any:
        address = self._address_of(self.instance, name.encode())
        if not address:
            sys.exit(f"the driver lacks {name}")
        return ctypes.CFUNCTYPE(result)(address)

    def call(self, name: str, *arguments: Any) -> None:
        if (result := self.function(name)(*arguments)) < 0:
            raise VulkanError(f"{name} returned {result}")

    def create(self, name: str, *arguments: Any) -> pointer:
        handle = pointer()
        self.call(name, *arguments, NULL, byref(handle))
        return handle

    def _create_instance(self) -> pointer:
        application = info(
            APPLICATION_INFO,
            pApplicationName=NULL,
            applicationVersion=u32(),
            pEngineName=NULL,
            engineVersion=u32(),
            apiVersion=u32(API_VERSION_1_3),
        )
        instance = info(
            INSTANCE_CREATE_INFO,
            flags=u32(),
            pApplicationInfo=array([application]),
            enabledLayerCount=u32(),
            ppEnabledLayerNames=NULL,
            enabledExtensionCount=u32(),
            ppEnabledExtensionNames=NULL,
        )
        return self.create("vkCreateInstance", byref(instance))

    def _create_device(self) -> pointer:
        """Mesa compiles whatever the GPU has, so no other feature needs to be enabled."""
        queue = info(
            DEVICE_QUEUE_CREATE_INFO,
            flags=u32(),
            queueFamilyIndex=u32(),
            queueCount=u32(1),
            pQueuePriorities=array([c_float(1)]),
        )
        feature = info(PIPELINE_EXECUTABLE_PROPERTIES_FEATURES, pipelineExecutableInfo=u32(1))
        device = info(
            DEVICE_CREATE_INFO,
            array([feature]),
            flags=u32(),
            queueCreateInfoCount=u32(1),
            pQueueCreateInfos=array([queue]),
            enabledLayerCount=u32(),
            ppEnabledLayerNames=NULL,
            enabledExtensionCount=u32(1),
            ppEnabledExtensionNames=array([c_char_p(b"VK_KHR_pipeline_executable_properties")]),
            pEnabledFeatures=NULL,
        )
        return self.create("vkCreateDevice", self.gpu, byref(device))

    def identify(self) -> dict[str, str]:
        driver = info(
            PHYSICAL_DEVICE_DRIVER_PROPERTIES,
            driverID=u32(),
            driverName=Text(),
            driverInfo=Text(),
            conformanceVersion=u32(),
        )
        properties = info(
            PHYSICAL_DEVICE_PROPERTIES_2,
            pointer(addressof(driver)),
            versionsAndIds=(u32 * 5)(),
            deviceName=Text(),
            limitsAndMore=(u64 * 128)(),
        )
        self.function("vkGetPhysicalDeviceProperties2", None)(self.gpu, byref(properties))
        return {"renderer": properties.deviceName.decode(), "version": driver.driverInfo.decode()}

    def compile(self, shader: dict[str, Any]) -> dict[str, Any]:
        try:
            pipeline = self._create_pipeline(shader)
            statistics = self._statistics(pipeline)
        except VulkanError as error:
            return {"refusal": str(error)}
        self.function("vkDestroyPipeline", None)(self.device, pipeline, NULL)
        return {"statistics": statistics}

    def _create_set_layout(self, descriptors: list[list[int]]) -> pointer:
        layout = info(
            DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
            flags=u32(),
            bindingCount=u32(len(descriptors)),
            pBindings=array([Binding(*each, COMPUTE_STAGE) for each in descriptors]),
        )
        return self.create("vkCreateDescriptorSetLayout", self.device, byref(layout))

    def _create_layout(self, sets: list[list[list[int]]]) -> pointer:
        constants = struct(stages=u32(COMPUTE_STAGE), offset=u32(), size=u32(PUSH_CONSTANT_BYTES))
        layout = info(
            PIPELINE_LAYOUT_CREATE_INFO,
            flags=u32(),
            setLayoutCount=u32(len(sets)),
            pSetLayouts=array([self._create_set_layout(each) for each in sets]),
            pushConstantRangeCount=u32(1),
            pPushConstantRanges=array([constants]),
        )
        return self.create("vkCreatePipelineLayout", self.device, byref(layout))

    def _create_pipeline(self, shader: dict[str, Any]) -> pointer:
        words = shader["words"]
        module = info(
            SHADER_MODULE_CREATE_INFO,
            flags=u32(),
            codeSize=c_size_t(4 * len(words)),
            pCode=ctypes.pointer((u32 * len(words))(*words)),
        )
        stage = info(
            PIPELINE_SHADER_STAGE_CREATE_INFO,
            flags=u32(),
            stage=u32(COMPUTE_STAGE),
            module=self.create("vkCreateShaderModule", self.device, byref(module)),
            pName=c_char_p(b"main"),
            pSpecializationInfo=NULL,
        )
        pipeline = info(
            COMPUTE_PIPELINE_CREATE_INFO,
            flags=u32(CAPTURE_STATISTICS),
            stage=stage,
            layout=self._create_layout(shader["sets"]),
            basePipelineHandle=NULL,
            basePipelineIndex=u32(),
        )
        return self.create("vkCreateComputePipelines", self.device, NULL, 1, byref(pipeline))

    def _statistics(self, pipeline: pointer) -> dict[str, float]:
        executable = info(PIPELINE_EXECUTABLE_INFO, pipeline=pipeline, executableIndex=u32())
        query = "vkGetPipelineExecutableStatisticsKHR", self.device, byref(executable)
        count = u32()
        self.call(*query, byref(count), NULL)
        blank = info(
            PIPELINE_EXECUTABLE_STATISTIC,
            name=Text(),
            description=Text(),
            format=u32(),
            value=Value(),
        )
        found = array([blank] * count.value)
        self.call(*query, byref(count), found)
        return {
            each.name.decode(): getattr(each.value, Value._fields_[each.format][0])
            for each in found.contents
        }
