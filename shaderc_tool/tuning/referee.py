"""Compares candidates' outputs with the plain lowering's, on the device."""

from __future__ import annotations

import numpy as np

from shaderc_tool.back.render import render
from shaderc_tool.front.program import loads
from shaderc_tool.runtime.array import DeviceArray
from shaderc_tool.runtime.device import Device
from shaderc_tool.runtime.job import Job
from shaderc_tool.syntax.elements import FLOAT16, UNORM8
from shaderc_tool.tuning.rig import Rig

# Of a value, plus of the array's typical size: regrouping a sum errs by the size of its terms.
_TOLERANCE, _HALF_TOLERANCE = 1e-4, 4e-3


class Referee:
    def __init__(self, device: Device, plain: Rig, mediump: bool) -> None:
        self.queue = device.queue()
        plain.run_afresh()
        arrays, target = plain.scratch.arrays, plain.plan.target.name
        self.jobs = [
            _comparison(device, arrays[name], target, mediump) for name in plain.scratch.outputs
        ]

    def accepts(self) -> bool:
        """Whether the scratch arrays hold the right outputs now."""
        return not any(self.queue.dispatch(job)["differs"].read()[0] for job in self.jobs)


def _comparison(device: Device, array: DeviceArray, target: str, mediump: bool) -> Job:
    expected, element = array.read(), array.format.element
    relative = _HALF_TOLERANCE if mediump or element.channel == FLOAT16 else _TOLERANCE
    sample = expected.ravel()[:: expected.size // 100_000 | 1].astype(float)
    absolute = relative * np.abs(sample[np.isfinite(sample)]).sum() / sample.size
    params = {
        "relative": relative,
        "absolute": 1.5 / 255 if element.channel == UNORM8 else absolute,
    }
    program = loads(render("kernels/compare.tmpl.j2", format=array.format))
    prepared = device.prepare(program, params=params, target=target, validate=False)
    return prepared.bind({"actual": array, "expected": expected})
