"""Vulkan's result codes, as errors that say what to do."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

import vulkan as vk

from shaderc_tool.diagnostics.errors import DeviceError
from shaderc_tool.runtime.driver import lost_device

INSTALL = "install your GPU's driver, or on Debian or Ubuntu `sudo apt install mesa-vulkan-drivers`"
_OUT_OF_MEMORY = vk.VkErrorOutOfDeviceMemory, vk.VkErrorOutOfHostMemory, vk.VkErrorTooManyObjects


def explained(error: Exception, action: str) -> DeviceError:
    code = re.sub(r"(?<=.)(?=[A-Z])", "_", type(error).__name__).upper()
    if isinstance(error, vk.VkErrorDeviceLost):
        return lost_device(action, code)
    if isinstance(error, _OUT_OF_MEMORY):
        message = f"the device has too little memory to {action}: {code}"
        return DeviceError(message, fix="use smaller objects, or --half")
    return DeviceError(f"the driver could not {action}: {code}")


@contextmanager
def attempting(action: str) -> Iterator[None]:
    try:
        yield
    except (vk.VkError, vk.VkIncomplete) as error:  # Adreno's answer to a shader that it refuses
        raise explained(error, action) from None
