"""Finds and opens the live devices."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

from shaderc_tool.devices.selectors import LIVE, refuse_name_of_target
from shaderc_tool.diagnostics.errors import DeviceError
from shaderc_tool.runtime.driver import Driver

Openers = dict[str, Callable[[], Driver]]


def _require(package: str) -> None:
    """Where it is not installed, Python would import any folder of its name, such as `vulkan/`."""
    if not ((spec := find_spec(package)) and spec.origin):
        raise ModuleNotFoundError(f"No module named '{package}'")


def _gl_devices() -> Openers:
    try:
        _require("moderngl")
        from shaderc_tool.runtime.gl import driver, egl
    except ImportError as error:
        fix = "on Linux, install it with `pip install moderngl`; compiling works without it"
        raise DeviceError(f"running on OpenGL needs moderngl ({error})", fix=fix) from None
    if not (indices := driver.best_first()):
        raise DeviceError("no OpenGL driver was found: EGL lists no device", fix=egl.INSTALL)
    return {f"gl:{index}": partial(driver.GLDriver, index) for index in indices}


def vulkan_devices() -> dict[str, Any]:
    """Vulkan's handles, by the names that select them, the best first."""
    try:
        _require("vulkan")
        from shaderc_tool.runtime.vk import instance
    except ImportError as error:
        fix = "install it with `pip install vulkan`"
        raise DeviceError(f"running on Vulkan needs its binding ({error})", fix=fix) from None
    except OSError:  # the binding loads the library as it is imported
        fix = "on Debian or Ubuntu: `sudo apt install libvulkan1 mesa-vulkan-drivers`"
        raise DeviceError("no Vulkan driver was found: its loader is missing", fix=fix) from None
    return {f"vk:{i}": handle for i, handle in instance.best_first().items()}


def _vk_devices() -> Openers:
    handles = vulkan_devices()
    from shaderc_tool.runtime.vk.driver import VKDriver

    return {name: partial(VKDriver, handle) for name, handle in handles.items()}


def _cl_devices() -> Openers:
    try:
        _require("pyopencl")
        from shaderc_tool.runtime.cl import driver
    except ImportError as error:
        fix = "install it with `pip install pyopencl`"
        raise DeviceError(f"running on OpenCL needs pyopencl ({error})", fix=fix) from None
    return {
        f"cl:{i}": partial(driver.CLDriver, device) for i, device in driver.best_first().items()
    }


def _wgpu_devices() -> Openers:
    try:
        _require("wgpu")
        from shaderc_tool.runtime.wgpu import driver
    except (ImportError, OSError) as error:  # it loads its native library as it is imported
        fix = "install it with `pip install 'wgpu==0.33.*'`, which needs Python 3.11"
        raise DeviceError(f"running on WebGPU needs wgpu ({error})", fix=fix) from None
    return {f"wgpu:{i}": partial(driver.WGPUDriver, i) for i in driver.best_first()}


_APIS = {"gl": _gl_devices, "vk": _vk_devices, "cl": _cl_devices, "wgpu": _wgpu_devices}
# An API that has only the devices of an earlier one.
_RUNS_ON = {"wgpu": "vk"} if sys.platform == "linux" else {}


def each_driver(
    selector: str, failures: list[DeviceError], *, skips_known: bool = False
) -> Iterator[tuple[str, Driver]]:
    """Opens the matching devices in turn, each API's best first. The caller closes them.

    With `skips_known`, an API is not loaded if it could only find the same devices again.
    """
    if not LIVE.fullmatch(selector):
        refuse_name_of_target(selector)
        fix = "use auto, or a name that `gpushade devices` lists; a profile is for `compile`"
        raise DeviceError(f"running needs a live device, and '{selector}' is not one", fix=fix)
    working: set[str] = set()
    for api, find in _APIS.items():
        is_known = skips_known and _RUNS_ON.get(api) in working
        if is_known or selector.partition(":")[0] not in ("auto", api):
            continue
        try:
            openers = find()
        except DeviceError as error:
            failures.append(error)
            continue
        for name, open_driver in openers.items():
            try:
                if ":" not in selector or selector == name:
                    yield name, open_driver()
                    working.add(api)
            except DeviceError as error:
                failures.append(error)


def open_driver(selector: str) -> tuple[str, Driver]:
    """The first hardware device that opens, else the first that does."""
    failures: list[DeviceError] = []
    best = None
    for name, driver in each_driver(selector, failures, skips_known=True):
        is_hardware = driver.profile.vendor != "software"
        best, spare = ((name, driver), best) if is_hardware or not best else (best, (name, driver))
        if spare:
            spare[1].close()
        if is_hardware:
            break
    if best:
        return best
    DeviceError.raise_for(diagnostic for error in failures for diagnostic in error.diagnostics)
    raise no_such_device(selector)


def no_such_device(selector: str) -> DeviceError:
    return DeviceError(f"there is no device '{selector}'", fix="`gpushade devices` lists them")
