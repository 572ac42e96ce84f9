"""Compares candidates' outputs with a reference's, on the device."""

from __future__ import annotations

import numpy as np

from shaderc_tool.data.compare import compare
from shaderc_tool.data.format import HostArray
from shaderc_tool.data.records import matched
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
# A coordinate that rounds the other way moves the hardware's weights by 1/256 along each axis.
_FILTER_TOLERANCE = 2e-2
# In 16 bits, a sum's error grows with its length. These are tried in turn.
_MEDIUMP_TOLERANCES = _HALF_TOLERANCE, 1.6e-2, 6.4e-2


def tolerances(*, has_mediump: bool) -> tuple[float, ...]:
    """Candidates are held to the first that the default schedule meets."""
    return _MEDIUMP_TOLERANCES if has_mediump else (_TOLERANCE,)


class Referee:
    def __init__(self, device: Device, reference: Rig, tolerance: float = _TOLERANCE) -> None:
        self.queue = device.queue()
        self.scratch = reference.scratch
        reference.run_afresh()
        arrays, target = self.scratch.arrays, reference.plan.target
        outputs = [arrays[name] for name in self.scratch.outputs]
        self.relative = tolerance
        if any(resource.wrap for resource in reference.plan.resources):
            self.relative = max(tolerance, _FILTER_TOLERANCE)
        self.jobs = [
            _comparison(device, array, target, self.relative)
            for array in outputs
            if not array.format.element.record
        ]
        self.records = [(array, array.read()) for array in outputs if array.format.element.record]

    def accepts(self, rig: Rig, *substitutes: Shader) -> bool:
        """Whether one run gives the reference's outputs. The rig must share its scratch arrays."""
        rig.run_afresh(*substitutes)
        if any(self.queue.dispatch(job)["differs"].read()[0] for job in self.jobs):
            return False
        return all(self._records_agree(array.read(), due) for array, due in self.records)

    def _records_agree(self, actual: HostArray, expected: HostArray) -> bool:
        """On the host, since each field has a type and a typical size of its own."""
        for _, got, due in matched("", actual, expected, None):
            relative = self.relative if due.dtype.kind == "f" else 0
            if compare(got, due, relative, relative * _typical_size(due)):
                return False
        return True


def _typical_size(array: HostArray) -> float:
    sample = array.flat[:: array.size // 100_000 | 1].astype(float)
    return float(np.abs(sample[np.isfinite(sample)]).sum() / sample.size)


def _comparison(device: Device, array: DeviceArray, target: str, relative: float) -> Job:
    expected, element = array.read(), array.format.element
    if element.channel == FLOAT16:
        relative = max(relative, _HALF_TOLERANCE)
    absolute = relative * _typical_size(expected)
    params = {
        "relative": relative,
        "absolute": 1.5 / 255 if element.channel == UNORM8 else absolute,
    }
    program = loads(render("kernels/compare.tmpl.j2", format=array.format))
    prepared = device.as_itself().prepare(program, params=params, target=target, validate=False)
    return prepared.bind({"actual": array, "expected": expected})
