"""Compares candidates' outputs with a reference's, on the device."""

from __future__ import annotations

import numpy as np

from shaderc_tool.front.program import loads
from shaderc_tool.ir.elements import FLOAT16, UNORM8
from shaderc_tool.plan.shader import Shader
from shaderc_tool.render import render
from shaderc_tool.runtime.array import DeviceArray
from shaderc_tool.runtime.device import Device
from shaderc_tool.runtime.job import Job
from shaderc_tool.tuning.rig import Rig

# Of a value, plus of the array's typical size: regrouping a sum errs by the size of its terms.
_TOLERANCE, _HALF_TOLERANCE = 1e-4, 4e-3


class Referee:
    def __init__(self, device: Device, reference: Rig, mediump: bool) -> None:
        self.queue = device.queue()
        self.scratch = reference.scratch
        reference.run_afresh()
        arrays, target = self.scratch.arrays, reference.plan.target
        self.jobs = [
            _comparison(device, arrays[name], target, mediump) for name in self.scratch.outputs
        ]

    def accepts(self, rig: Rig, *substitutes: Shader) -> bool:
        """Whether one run gives the reference's outputs. The rig must share its scratch arrays."""
        rig.run_afresh(*substitutes)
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
    prepared = device.as_itself().prepare(program, params=params, target=target, validate=False)
    return prepared.bind({"actual": array, "expected": expected})
