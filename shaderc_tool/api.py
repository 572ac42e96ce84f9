"""Compiling, as the Python API and the commands both do it."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from shaderc_tool.back.plan import Plan
from shaderc_tool.compiler.options import Options
from shaderc_tool.compiler.pipeline import Compilation
from shaderc_tool.compiler.validation import validate
from shaderc_tool.devices.profile import Profile
from shaderc_tool.devices.selectors import LIVE, is_profile_path
from shaderc_tool.front.program import Program, expect_program

if TYPE_CHECKING:
    from shaderc_tool.runtime.device import Device

    DeviceLike = Device | Profile | str | os.PathLike[str] | None


def profile(device: DeviceLike = None, target: str | None = None) -> Profile:
    """The profile of a live device, a saved file or a renderer string; None is the minimum."""
    if isinstance(device, Profile):
        return device
    if device is not None and not isinstance(device, str | os.PathLike):
        return device.profile
    if isinstance(device, str) and LIVE.fullmatch(device):
        from shaderc_tool.runtime.device import open_device

        with open_device(device) as live:
            return live.profile
    if device and is_profile_path(device):
        return Profile.load(device)
    return Profile.named(str(device or ""), Options.from_keywords(target=target).target)


def compilation(
    program: Program, device: DeviceLike, params: Mapping[str, Any] | None, **keywords: Any
) -> Compilation:
    expect_program(program)
    found = profile(device, keywords.get("target"))
    keywords["target"] = keywords.get("target") or found.default_target
    return Compilation(
        program, Options.from_keywords(**keywords).inlining(params or ()), found, params or {}
    )


def compile(
    program: Program,
    *,
    device: DeviceLike = None,
    params: Mapping[str, Any] | None = None,
    **options: Any,
) -> Plan:
    """Shaders that fit the device, with `params` baked in. docs/api.md lists the options."""
    prepared = compilation(program, device, params, **options)
    plan = prepared.plan()
    if prepared.options.validate:
        validate(prepared, plan)
    return plan
