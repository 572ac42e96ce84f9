"""Khronos's validation layers, with their checks of synchronisation. Any message fails a test."""

import os
from functools import cache

import pytest
import vulkan as vk

from shaderc_tool.runtime.vk import instance

_LAYER = "VK_LAYER_KHRONOS_validation"
_OLD_CHECKS = (
    "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
    "VALIDATION_CHECK_ENABLE_SYNCHRONIZATION_VALIDATION_QUEUE_SUBMIT",
)
_OLD_SETTINGS = {"VK_LAYER_ENABLES": os.pathsep.join(_OLD_CHECKS)}
# From 1.4 on, the old ones draw a warning, and leave out what shaders read and write.
_SETTINGS = {"VK_LAYER_VALIDATE_SYNC": "1", "VK_LAYER_SYNCVAL_SHADER_ACCESSES_HEURISTIC": "1"}
_plain_instance = instance.instance
messages = []


@vk.ffi.callback("PFN_vkDebugUtilsMessengerCallbackEXT")
def _listen(severity, kinds, data, _):
    messages.append(vk.ffi.string(data.pMessage).decode(errors="replace"))
    return False


def _version():
    layers = vk.vkEnumerateInstanceLayerProperties()
    return next((each.specVersion for each in layers if each.layerName == _LAYER), 0)


@cache
def _watched_instance():
    assert _version(), "the validation layers are missing: run `make test`"
    info = vk.VkDebugUtilsMessengerCreateInfoEXT(
        messageSeverity=vk.VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT
        | vk.VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
        messageType=vk.VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT
        | vk.VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT,
    )
    info.pfnUserCallback = _listen
    handle = _plain_instance()
    address = vk.lib.vkGetInstanceProcAddr(handle, b"vkCreateDebugUtilsMessengerEXT")
    create = vk.ffi.cast("PFN_vkCreateDebugUtilsMessengerEXT", address)
    messenger = vk.ffi.new("VkDebugUtilsMessengerEXT *")
    assert create(handle, vk.ffi.addressof(info), vk.ffi.NULL, messenger) == vk.VK_SUCCESS
    return handle


def turn_on():
    """Subprocesses get the layers too, and print what those find."""
    os.environ["VK_INSTANCE_LAYERS"] = _LAYER
    os.environ["VK_LAYER_DUPLICATE_MESSAGE_LIMIT"] = "0"
    os.environ |= _SETTINGS if _version() >= vk.VK_MAKE_VERSION(1, 4, 0) else _OLD_SETTINGS
    instance.instance = _watched_instance


def assert_silent():
    if found := list(messages):
        messages.clear()
        pytest.fail("\n".join(found[:5]), pytrace=False)
