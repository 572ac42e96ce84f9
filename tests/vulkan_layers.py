"""Khronos's validation layers, with their checks of synchronisation. Any message fails a test."""

import os
from functools import cache

import pytest
import vulkan as vk

from shaderc_tool.runtime.vk import instance

_LAYER = "VK_LAYER_KHRONOS_validation"
_CHECKS = (
    "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
    "VALIDATION_CHECK_ENABLE_SYNCHRONIZATION_VALIDATION_QUEUE_SUBMIT",
)
_plain_instance = instance.instance
messages = []


@vk.ffi.callback("PFN_vkDebugUtilsMessengerCallbackEXT")
def _listen(severity, kinds, data, _):
    messages.append(vk.ffi.string(data.pMessage).decode(errors="replace"))
    return False


@cache
def _watched_instance():
    assert _LAYER in [each.layerName for each in vk.vkEnumerateInstanceLayerProperties()]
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
    os.environ["VK_LAYER_ENABLES"] = os.pathsep.join(_CHECKS)
    instance.instance = _watched_instance


def assert_silent():
    if found := list(messages):
        messages.clear()
        pytest.fail("\n".join(found[:5]), pytrace=False)
