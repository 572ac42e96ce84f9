"""wgpu's exceptions, as errors that say what to do."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import wgpu

from shaderc_tool.diagnostics.errors import DeviceError

INSTALL = "install your GPU's driver, or on Debian or Ubuntu `sudo apt install mesa-vulkan-drivers`"


@contextmanager
def attempting(action: str) -> Iterator[None]:
    try:
        yield
    except wgpu.GPUOutOfMemoryError:
        message = f"the device has too little memory to {action}"
        raise DeviceError(message, fix="use smaller objects, or --half") from None
    except (wgpu.GPUError, RuntimeError) as error:
        reason = " ".join(str(error).rpartition("Caused by:")[2].split())
        raise DeviceError(f"wgpu could not {action}: {reason}") from None
