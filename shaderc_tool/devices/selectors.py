"""What `--device` may be, and the profile that each form stands for."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import Protocol

from shaderc_tool.devices.limits import API_OF_TARGET
from shaderc_tool.devices.profile import Profile
from shaderc_tool.diagnostics.errors import DeviceError, UsageError

LIVE = re.compile(r"auto|(gl|vk|cl|wgpu)(:.*)?")
_SELECTOR_OF_API = {"gl": "gl", "vulkan": "vk", "cl": "cl", "webgpu": "wgpu"}
_TARGET_OF_API = {"opengl": "gl", "webgpu": "wgsl"}  # where the names differ


class OpenDevice(Protocol):
    profile: Profile


DeviceLike = OpenDevice | Profile | str | os.PathLike[str] | None


def narrowed(selector: str, target: str | None) -> str:
    """A target narrows `auto` to the API that runs it."""
    if not target:
        return selector
    if API_OF_TARGET[target] not in _SELECTOR_OF_API:
        message = f"the target '{target}' is for `compile` and `check`, and no device runs it"
        raise DeviceError(message, fix="run without --target; on a Mac, --device wgpu uses Metal")
    return _SELECTOR_OF_API[API_OF_TARGET[target]] if selector == "auto" else selector


def refuse_name_of_target(selector: str) -> None:
    """`--device vulkan` would otherwise be an unknown GPU, and get shaders for OpenGL ES."""
    target = _TARGET_OF_API.get(selector.lower(), selector.lower())
    if target in API_OF_TARGET:
        live = _SELECTOR_OF_API.get(API_OF_TARGET[target])
        fix = f"write --target {target}" + (f", or --device {live} for a live one" if live else "")
        raise UsageError(f"'{selector}' is an API, not a device", fix=fix)


def is_profile_path(selector: str | os.PathLike[str]) -> bool:
    """Renderer strings may hold slashes, so a path is told by its ending, or by existing."""
    if not isinstance(selector, str):
        return True
    return selector.lower().endswith(".json") or os.path.isfile(selector)  # noqa: PTH113


def find_profile(device: DeviceLike, query_live: Callable[[str], Profile]) -> Profile:
    """`query_live` takes a selector such as `gl:0`. It is passed in, as it needs a driver."""
    if isinstance(device, Profile):
        return device
    if device is not None and not isinstance(device, str | os.PathLike):
        return device.profile
    if isinstance(device, str) and LIVE.fullmatch(device):
        return query_live(device)
    if device and is_profile_path(device):
        return Profile.load(device)
    refuse_name_of_target(renderer := str(device or ""))
    return Profile.named(renderer)
