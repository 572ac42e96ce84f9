"""Finds out whether this version of lavapipe cuts long loops short."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from shaderc_tool import resources
from shaderc_tool.data.format import Format
from shaderc_tool.devices.quirks import Quirk
from shaderc_tool.passes.workarounds.loop_budget import FLAG
from shaderc_tool.plan.resource import Binding, Resource
from shaderc_tool.plan.shader import Shader, Trace
from shaderc_tool.runtime.driver import Driver

_SIDE = 300  # its square is over the budget


def settle_loop_budget(driver: Driver, template: str, build: Callable[[Shader], Any]) -> None:
    """Takes the quirk out of the driver's profile, if the probe in `template` runs to its end."""
    if not (profile := driver.profile).quirk("loop_budget"):
        return
    source = (resources.TEMPLATES / template).read_text(encoding="utf-8")
    binding = Binding(Resource(FLAG, "buffer", FLAG.element, ()), 0, reads=True, writes=True)
    trace = partial(Trace, source, [])
    probe = build(
        Shader("probe", (), "", source, (1, 1, 1), (), (binding,), (), None, trace, profile)
    )
    count = np.array([_SIDE], np.int32)
    buffer = driver.allocate(Format("buffer", FLAG.element, (1,)), count)
    for call in probe.calls([buffer], (1, 1, 1), {}):
        call()
    buffer.read_into(count)
    probe.release()
    buffer.release()
    if count[0] == _SIDE * _SIDE:
        profile.quirks["loop_budget"] = Quirk(0, "this driver runs long loops to the end")
