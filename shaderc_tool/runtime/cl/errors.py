"""pyopencl's exceptions as gpushade's."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import pyopencl as cl

from shaderc_tool.diagnostics.errors import DeviceError

INSTALL = "install the GPU's OpenCL driver, or `sudo apt install pocl-opencl-icd` for the CPU"


def failure(error: Exception, action: str) -> DeviceError:
    fix = "use smaller objects, or --half" if isinstance(error, cl.MemoryError) else None
    return DeviceError(f"the driver could not {action}: {error}", fix=fix)


@contextmanager
def attempting(action: str) -> Iterator[None]:
    try:
        yield
    except cl.Error as error:
        raise failure(error, action) from None
