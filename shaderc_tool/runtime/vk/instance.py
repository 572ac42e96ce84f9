"""The process's one Vulkan instance, and the devices that it lists."""

from __future__ import annotations

import os
from functools import cache
from typing import Any

import vulkan as vk

from shaderc_tool.diagnostics.errors import DeviceError
from shaderc_tool.runtime.driver import refuse_forked_process
from shaderc_tool.runtime.vk.errors import INSTALL

NEWEST_VERSION = (1, 3)  # that the binding knows
_PORTABILITY = "VK_KHR_portability_enumeration"  # without it, the loader hides MoltenVK
_MESSAGES = "VK_EXT_debug_utils"  # lets a program listen to the validation layers
_BEST_TYPES_FIRST = (
    vk.VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU,
    vk.VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
    vk.VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU,
    vk.VK_PHYSICAL_DEVICE_TYPE_OTHER,
    vk.VK_PHYSICAL_DEVICE_TYPE_CPU,
)


@cache
def first_process() -> int:
    return os.getpid()


@cache
def instance() -> Any:
    listed = {each.extensionName for each in vk.vkEnumerateInstanceExtensionProperties(None)}
    application = vk.VkApplicationInfo(
        pApplicationName="gpushade", apiVersion=vk.VK_MAKE_VERSION(*NEWEST_VERSION, 0)
    )
    flags = vk.VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR if _PORTABILITY in listed else 0
    info = vk.VkInstanceCreateInfo(
        flags=flags,
        pApplicationInfo=application,
        ppEnabledExtensionNames=sorted(listed & {_PORTABILITY, _MESSAGES}),
    )
    return vk.vkCreateInstance(info, None)


def function(name: str) -> Any:
    """An extension's entry point, as C has it. The binding's wrappers leave `sType` unset."""
    address = vk.lib.vkGetInstanceProcAddr(instance(), name.encode())
    return vk.ffi.cast(f"PFN_{name}", address)


def listed_by(name: str, struct: str, *arguments: Any) -> Any:
    """The array that an extension's function fills, once it has told its length."""
    query, count = function(name), vk.ffi.new("uint32_t *")
    check(query(*arguments, count, vk.ffi.NULL))
    items = vk.ffi.new(f"{struct}[]", [getattr(vk, struct)() for _ in range(count[0])])
    check(query(*arguments, count, items))
    return items


def check(result: int) -> None:
    """Raises as the binding's wrappers do, for a call that goes past them."""
    if result < 0:
        raise vk.exception_codes.get(result, vk.VkErrorUnknown)


def best_first() -> dict[int, Any]:
    """The physical devices by number."""
    refuse_forked_process(first_process())
    try:
        devices = list(vk.vkEnumeratePhysicalDevices(instance()))
    except vk.VkError:
        devices = []
    if not devices:
        raise DeviceError("no Vulkan driver was found", fix=INSTALL)

    def rank(number: int) -> int:
        return _BEST_TYPES_FIRST.index(vk.vkGetPhysicalDeviceProperties(devices[number]).deviceType)

    return {number: devices[number] for number in sorted(range(len(devices)), key=rank)}
