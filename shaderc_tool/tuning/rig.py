"""A plan on scratch arrays, whose kernels can be timed, and swapped for other schedules."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from shaderc_tool.data import host
from shaderc_tool.diagnostics.errors import DataError
from shaderc_tool.plan.commands import Dispatch, map_shaders
from shaderc_tool.plan.plan import Plan
from shaderc_tool.plan.shader import Shader
from shaderc_tool.runtime.array import DeviceArray
from shaderc_tool.runtime.device import Device
from shaderc_tool.runtime.prepared import Prepared
from shaderc_tool.tuning.stopwatch import Work


class Scratch:
    """The arrays that all of a file's rigs work on. The caller's own are never written."""

    def __init__(self, prepared: Prepared, inputs: Mapping[str, Any]) -> None:
        given = inputs or host.random_inputs(prepared.objects, prepared.formats)
        DataError.raise_for(host.missing_inputs(prepared.objects, given))
        self.initial = {
            o.name: host.as_array(
                o.name, given[o.name] if o.name in given else prepared.array(o.name)
            )
            for o in prepared.objects
            if o.role == "inout"
        }
        self.outputs = [o.name for o in prepared.objects if o.role in host.OUTPUT_ROLES]
        self.arrays: dict[str, DeviceArray] = {
            o.name: prepared.array(o.name, given.get(o.name))
            for o in prepared.objects
            if o.role != "temp"
        }

    def reset(self) -> None:
        """So that no result can be left over from another run."""
        for name in self.outputs:
            if name in self.initial:
                self.arrays[name].write(self.initial[name])
            else:
                self.arrays[name].clear()


class Rig:
    def __init__(self, device: Device, plan: Plan, inputs: Scratch | Mapping[str, Any]) -> None:
        self.plan = plan
        self.stream = device.stream
        # A kernel that is timed alone needs its `temp` inputs intact.
        self.prepared = Prepared(self.stream, plan, shares_temps=False)
        self.scratch = inputs if isinstance(inputs, Scratch) else Scratch(self.prepared, inputs)
        self.job = self.prepared.bind(self.scratch.arrays)

    def alone(self, shader: Shader) -> Work:
        return self.job.player(map(Dispatch, self._built(shader)))

    def _built(self, shader: Shader) -> list[Shader]:
        """It, after the shader that counts its groups if it has one."""
        shaders = [shader.indirect.writer, shader] if shader.indirect else [shader]
        for each in shaders:
            self.prepared.loaded.build(each)
        return shaders

    def whole(self, *substitutes: Shader) -> Work:
        by_kernel = {shader.kernel: shader for shader in self.plan}
        by_kernel |= {each.kernel: each for shader in substitutes for each in self._built(shader)}
        steps = map_shaders(self.plan.steps, lambda shader: by_kernel[shader.kernel])
        return self.job.player([*self.job.clears, *steps])

    def run_afresh(self, *substitutes: Shader) -> None:
        work = self.whole(*substitutes)
        self.scratch.reset()
        for name in self.job.arrays.keys() - self.scratch.arrays.keys():
            self.job.arrays[name].clear()
        work()
        self.stream.loop_watch.note([*self.plan, *substitutes], set(), set())
        self.stream.wait()
