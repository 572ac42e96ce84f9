"""gpushade: an ahead-of-time compiler for GPU compute kernels.

Names load on first use, so that compiling never imports NumPy or a driver.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from shaderc_tool.api import compile as compile
    from shaderc_tool.api import profile as profile
    from shaderc_tool.artifacts.header import header as header
    from shaderc_tool.artifacts.javascript import javascript as javascript
    from shaderc_tool.artifacts.manifest import manifest as manifest
    from shaderc_tool.artifacts.weights import pack as pack
    from shaderc_tool.checking import check as check
    from shaderc_tool.data.slices import from_slices as from_slices
    from shaderc_tool.data.slices import to_slices as to_slices
    from shaderc_tool.devices.profile import Profile as Profile
    from shaderc_tool.devices.workgroups import first_suitable_workgroup as first_suitable_workgroup
    from shaderc_tool.devices.workgroups import workgroups as workgroups
    from shaderc_tool.devices.workgroups import xy128_needs_more_groups as xy128_needs_more_groups
    from shaderc_tool.diagnostics.errors import CheckError as CheckError
    from shaderc_tool.diagnostics.errors import CompileError as CompileError
    from shaderc_tool.diagnostics.errors import DataError as DataError
    from shaderc_tool.diagnostics.errors import DeviceError as DeviceError
    from shaderc_tool.diagnostics.errors import Diagnostic as Diagnostic
    from shaderc_tool.diagnostics.errors import Error as Error
    from shaderc_tool.diagnostics.errors import LimitError as LimitError
    from shaderc_tool.diagnostics.errors import UsageError as UsageError
    from shaderc_tool.front.program import Program as Program
    from shaderc_tool.front.program import load as load
    from shaderc_tool.front.program import loads as loads
    from shaderc_tool.passes.schedule import KernelSchedule as KernelSchedule
    from shaderc_tool.passes.schedule import Schedule as Schedule
    from shaderc_tool.passes.schedule import Sharing as Sharing
    from shaderc_tool.passes.schedule import Tile as Tile
    from shaderc_tool.phones.report import stats as stats
    from shaderc_tool.plan.plan import Plan as Plan
    from shaderc_tool.plan.shader import Shader as Shader
    from shaderc_tool.runtime.array import DeviceArray as DeviceArray
    from shaderc_tool.runtime.device import Device as Device
    from shaderc_tool.runtime.device import list_devices as list_devices
    from shaderc_tool.runtime.device import open_device as open_device
    from shaderc_tool.targets.glsl.glslang import spirv as spirv
    from shaderc_tool.tuning.bench import bench as bench
    from shaderc_tool.tuning.tuner import tune as tune

_EXPORTS = {
    "api": "compile profile",
    "artifacts.header": "header",
    "artifacts.javascript": "javascript",
    "targets.glsl.glslang": "spirv",
    "artifacts.manifest": "manifest",
    "artifacts.weights": "pack",
    "plan.plan": "Plan",
    "plan.shader": "Shader",
    "checking": "check",
    "phones.report": "stats",
    "passes.schedule": "KernelSchedule Schedule Sharing Tile",
    "devices.profile": "Profile",
    "devices.workgroups": "first_suitable_workgroup workgroups xy128_needs_more_groups",
    "front.program": "Program load loads",
    "runtime.array": "DeviceArray",
    "runtime.device": "Device list_devices open_device",
    "data.slices": "from_slices to_slices",
    "diagnostics.errors": (
        "CheckError CompileError DataError DeviceError Diagnostic Error LimitError UsageError"
    ),
    "tuning.bench": "bench",
    "tuning.tuner": "tune",
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names.split()}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
