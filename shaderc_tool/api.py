"""Compiling, as the Python API and the commands both do it."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from shaderc_tool.compiler.compilation import Compilation
from shaderc_tool.compiler.options import Options
from shaderc_tool.compiler.validation import validate
from shaderc_tool.devices.profile import Profile
from shaderc_tool.devices.selectors import DeviceLike, find_profile, narrowed
from shaderc_tool.diagnostics.errors import DeviceError
from shaderc_tool.front.program import Program, expect_program
from shaderc_tool.plan.plan import Plan


def _query_live(selector: str) -> Profile:
    from shaderc_tool.runtime.device import query_profile

    return query_profile(selector)


def _query_live_for(target: str, selector: str) -> Profile:
    """If the target's own API does not run here, another still tells which GPU `auto` is."""
    with suppress(DeviceError):
        return _query_live(narrowed(selector, target))
    return _query_live(selector)


def profile(device: DeviceLike = None, target: str | None = None) -> Profile:
    """The profile of a live device, a saved file or a renderer string; None is the minimum."""
    if not target:
        return find_profile(device, _query_live)
    target = Options.from_keywords(target=target).target
    return find_profile(device, partial(_query_live_for, target)).for_target(target)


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
        validate(plan)
    return plan
