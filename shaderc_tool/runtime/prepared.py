"""A plan whose shaders the driver has compiled, for objects of fixed sizes."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Mapping
from itertools import combinations
from typing import TYPE_CHECKING, Any

from shaderc_tool.compiler import values
from shaderc_tool.data import host
from shaderc_tool.data.format import HostArray, formats_of
from shaderc_tool.diagnostics.errors import CheckError, DataError, LimitError, UsageError
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Value
from shaderc_tool.ir.walk import symbols
from shaderc_tool.plan.limit_check import violations
from shaderc_tool.plan.plan import Plan
from shaderc_tool.plan.shader import Shader
from shaderc_tool.runtime.array import DeviceArray
from shaderc_tool.runtime.driver import Executable
from shaderc_tool.runtime.findings import describe
from shaderc_tool.runtime.job import Job
from shaderc_tool.runtime.sharing import share_temps

if TYPE_CHECKING:
    from shaderc_tool.runtime.queue import Queue

_CACHED_JOBS = 4  # enough for arrays that swap roles, and few enough to keep little alive
_HOST_ROLES = ("in", "out", "inout")


class Prepared:
    def __init__(self, queue: Queue, plan: Plan, *, shares_temps: bool = True) -> None:
        self.queue = queue
        self.plan = plan
        self.objects = [
            resource.object for resource in plan.resources if resource.name != plan.findings
        ]
        self.values = plan.values
        self.formats = formats_of(plan)
        self.overrides = object()  # a new one whenever the uniforms leave their own values
        self._overridden: set[n.Symbol] = set()
        self._params = {param.name: param for param in plan.params}
        self._sizing = symbols(*(size for resource in plan.resources for size in resource.size))
        counts = [count for shader in plan for count in shader.groups]
        self._counting = symbols(*counts, *(step.repeat for step in plan.steps if step.repeat))
        self._temps: dict[str, DeviceArray] | None = None
        self._cached_jobs: dict[object, Job] = {}
        self._jobs: weakref.WeakSet[Job] = weakref.WeakSet()
        self._shares_temps = shares_temps
        self._frees: list[Callable[[], object]] = []
        self.executables: dict[Shader, Executable] = {}
        for shader in plan:
            self.build(shader)

    def build(self, shader: Shader) -> None:
        """Has the driver compile one of the plan's shaders, or another schedule of one."""
        self.queue.collect()
        if shader not in self.executables:
            executable = self.executables[shader] = self.queue.driver.build(shader)
            self._frees.append(self.queue.free_later(self, executable))
            for param in shader.uniforms:
                executable.set(param, param.value)

    def array(self, name: str, data: Any = None) -> DeviceArray:
        """A new array in the object's storage and element, holding `data` or zeros."""
        object_, format_ = host.find_object(self.objects, name, _HOST_ROLES), self.formats[name]
        converted = None if data is None else host.converted(name, data, format_, object_.span)
        return DeviceArray(self.queue, format_, converted)

    def bind(self, arrays: Mapping[str, Any] | None = None) -> Job:
        """Host arrays are uploaded, and an `out` that is left out gets a new array."""
        arrays = arrays or {}
        key = (*arrays, *map(id, arrays.values()))
        if (job := self._cached_jobs.get(key)) and job.queue:
            return job
        if not self.executables:
            raise UsageError("this program was released")
        self.queue.driver.activate()
        given = {name: self._on_device(name, data) for name, data in arrays.items()}
        self._check_complete_and_apart(given)
        new = {
            o.name: self.array(o.name)
            for o in self.objects
            if o.role == "out" and o.name not in given
        }
        job = Job(self, given | new | self._internal_arrays())
        self._jobs.add(job)
        if not new and all(given[name] is arrays[name] for name in arrays):
            if len(self._cached_jobs) >= _CACHED_JOBS:
                del self._cached_jobs[next(iter(self._cached_jobs))]
            self._cached_jobs[key] = job
        return job

    def _on_device(self, name: str, data: Any) -> DeviceArray:
        object_ = host.find_object(self.objects, name, _HOST_ROLES)
        if not isinstance(data, DeviceArray):
            return self.array(name, host.as_array(name, data))
        data.check_usable(self.queue)
        due = self.formats[name]
        if data.shape != due.shape:
            raise host.wrong_shape(name, data.shape, due.shape, object_.span)
        if data.format != due and not (
            data.format.storage == due.storage == "buffer" and data.dtype == due.dtype
        ):
            raise DataError(
                f"'{name}' is a {due.storage} of {due.element}, but the array is"
                f" a {data.format.storage} of {data.format.element}",
                object_.span,
                f"declare both alike, or make the array with prepared.array('{name}', …)",
            )
        return data

    def _check_complete_and_apart(self, arrays: Mapping[str, DeviceArray]) -> None:
        DataError.raise_for(host.missing_inputs(self.objects, arrays))
        for first, second in combinations([o for o in self.objects if o.name in arrays], 2):
            if arrays[first.name] is arrays[second.name] and {first.role, second.role} != {"in"}:
                raise DataError(
                    f"one array is bound as both '{first.name}' and '{second.name}'",
                    second.span,
                    "use two arrays, or one `inout` object",
                )

    def _internal_arrays(self) -> dict[str, DeviceArray]:
        if self._temps is None:
            self._temps = {}
            groups = share_temps(self.plan, self.formats)
            for names in groups if self._shares_temps else [[name] for g in groups for name in g]:
                self._temps |= dict.fromkeys(names, DeviceArray(self.queue, self.formats[names[0]]))
            if name := self.plan.findings:
                self._temps[name] = DeviceArray(self.queue, self.formats[name])
        return self._temps

    def run(
        self, inputs: Mapping[str, Any], params: Mapping[str, Any] | None = None
    ) -> dict[str, HostArray]:
        """One execution, and its `out` and `inout` objects on the host."""
        job = self.queue.dispatch(self, inputs, params)
        self.finish(job)
        return {o.name: job[o.name].read() for o in self.objects if o.role in host.OUTPUT_ROLES}

    def finish(self, job: Job) -> None:
        """Waits for the queue, and raises what an instrumented job found."""
        self.queue.wait()
        if self.plan.findings:
            CheckError.raise_for(describe(job.arrays[self.plan.findings].read(), self.plan.sites))

    def override(self, given: Mapping[str, Any]) -> list[Value]:
        """Sets these uniforms, and resets others. Gives the values that group counts depend on."""
        values.check_names(given, list(self._params))
        changes = {p.symbol: p.value for p in self.plan.params if p.symbol in self._overridden}
        for name, value in given.items():
            symbol, own, inlined, _ = self._params[name]
            changes[symbol] = values.convert(symbol, value)
            if (inlined or symbol in self._sizing) and changes[symbol] != own:
                message = f"'{name}' is baked into the prepared program, as {own}"
                raise DataError(
                    message, symbol.span, "prepare the program again with the new value"
                )
        if changes.keys() & self._counting:
            LimitError.raise_for(violations(self.plan.demands, self.values | changes))
        if changes:
            self.values |= changes
            self.overrides = object()
            self._overridden = {self._params[name].symbol for name in given}
            for shader, executable in self.executables.items():
                for param in shader.uniforms:
                    if param.symbol in changes:
                        executable.set(param, changes[param.symbol])
        return [self.values.get(symbol) for symbol in self._counting]

    def release_arrays(self) -> None:
        """Ends its jobs and frees its `temp` objects, but keeps the shaders."""
        for job in list(self._jobs):
            job.invalidate()
        self._cached_jobs, self._temps = {}, None

    def release(self) -> None:
        self.release_arrays()
        self.executables = {}
        for free in self._frees:
            free()
        self.queue.collect_if_open()

    def __enter__(self) -> Prepared:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()
