"""Compiling, as the Python API and the commands both do it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from shaderc_tool.compiler.compilation import Compilation
from shaderc_tool.compiler.options import Options
from shaderc_tool.compiler.validation import validate
from shaderc_tool.devices.profile import Profile
from shaderc_tool.devices.selectors import DeviceLike, find_profile
from shaderc_tool.front.program import Program, expect_program
from shaderc_tool.plan.plan import Plan


def _query_live(selector: str) -> Profile:
    from shaderc_tool.runtime.device import query_profile

    return query_profile(selector)


def profile(device: DeviceLike = None, target: str | None = None) -> Profile:
    """The profile of a live device, a saved file or a renderer string; None is the minimum."""
    found = find_profile(device, _query_live)
    return found.for_target(Options.from_keywords(target=target).target) if target else found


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
