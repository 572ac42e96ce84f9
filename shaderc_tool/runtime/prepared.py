"""A program ready to run at fixed sizes. It checks users' arrays, and makes jobs of them."""

from __future__ import annotations

import weakref
from collections.abc import Mapping
from itertools import combinations
from typing import Any

from shaderc_tool.data import host
from shaderc_tool.data.format import HostArray, formats_of
from shaderc_tool.diagnostics.errors import CheckError, DataError, UsageError
from shaderc_tool.plan.plan import Plan
from shaderc_tool.plan.sharing import share_temps
from shaderc_tool.runtime.array import DeviceArray
from shaderc_tool.runtime.findings import Finding, describe
from shaderc_tool.runtime.job import Job
from shaderc_tool.runtime.loaded import LoadedPlan
from shaderc_tool.runtime.messages import Messages
from shaderc_tool.runtime.stream import Stream

_CACHED_JOBS = 4  # enough for arrays that swap roles; each keeps its arrays alive
_HOST_ROLES = ("in", "out", "inout")


class Prepared:
    def __init__(self, stream: Stream, plan: Plan, *, shares_temps: bool = True) -> None:
        self.stream = stream
        self.plan = plan
        self.objects = plan.objects
        self.formats = formats_of(plan)
        self.loaded = LoadedPlan(stream, plan)
        self._shares_temps = shares_temps
        self._temps: dict[str, DeviceArray] | None = None
        self._start_words = {
            each.name: word
            for each in plan.resources
            if each.object.role != "temp" and (word := each.start_word) is not None
        }
        self._state: dict[str, DeviceArray] = {}  # the arrays that the latest job was bound to
        self._cached_jobs: dict[object, Job] = {}
        self._jobs: weakref.WeakSet[Job] = weakref.WeakSet()

    def array(self, name: str, data: Any = None) -> DeviceArray:
        """A new array in the object's storage and element, with `data` or what it starts with."""
        object_, format_ = host.find_object(self.objects, name, _HOST_ROLES), self.formats[name]
        converted = None if data is None else host.converted(name, data, format_, object_.span)
        return DeviceArray(self.stream, format_, converted, self._start_words.get(name, 0))

    def bind(self, arrays: Mapping[str, Any] | None = None) -> Job:
        """Host arrays are uploaded, and an `out` that is left out gets a new array.

        State that is left out goes on in the array that it was last bound to.
        """
        arrays = host.by_name(arrays)
        if self._start_words:
            arrays = {**self._state_but_for(arrays), **arrays}
        job = self._job_for(arrays)
        for name in self._start_words:
            self._state[name] = job.arrays[name]
        return job

    def _state_but_for(self, given: Mapping[str, Any]) -> dict[str, DeviceArray]:
        left_out = [name for name in self._start_words if name not in given]
        for name in left_out:
            if name not in self._state or self._state[name].is_released:
                self._state[name] = self.array(name)
        return {name: self._state[name] for name in left_out}

    def reset_state(self) -> None:
        """State that the next execution is not given starts anew. Bound jobs keep their arrays."""
        self._state = {}

    def _job_for(self, arrays: Mapping[str, Any]) -> Job:
        key = (*arrays, *map(id, arrays.values()))
        if (job := self._cached_jobs.get(key)) and job.stream:
            return job
        if not self.loaded.executables:
            raise UsageError("this program was released")
        self.stream.driver.activate()
        given = {name: self._on_device(name, data) for name, data in arrays.items()}
        self._check_complete_and_apart(given)
        new = {
            o.name: self.array(o.name)
            for o in self.objects
            if o.role == "out" and o.name not in given
        }
        job = Job(self.loaded, given | new | self._internal_arrays())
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
        data.check_usable(self.stream)
        due = self.formats[name]
        if data.shape != due.shape:
            raise host.wrong_shape(name, data.shape, due.shape, object_.span, due.element)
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
            groups = share_temps(self.plan.steps, self.plan.values, may_change=False)
            if not self._shares_temps:
                groups = [[name] for group in groups for name in group]
            for names in groups:
                array = DeviceArray(self.stream, self.formats[names[0]])
                self._temps |= dict.fromkeys(names, array)
            for name in self.plan.reports:
                self._temps[name] = DeviceArray(self.stream, self.formats[name])
        return self._temps

    def run(
        self, inputs: Mapping[str, Any], params: Mapping[str, Any] | None = None, *, frames: int = 1
    ) -> dict[str, HostArray]:
        """So many executions, and then the `out` and `inout` objects on the host."""
        job = self.bind(inputs)
        self.execute(job, params, frames)
        return {o.name: job[o.name].read() for o in self.objects if o.role in host.OUTPUT_ROLES}

    def execute(self, job: Job, params: Mapping[str, Any] | None, frames: int) -> None:
        """Submits the job so many times, and finishes it."""
        if frames < 1:
            raise UsageError(f"frames must be at least 1, not {frames}")
        for frame in range(1, frames + 1):
            job.submit(params)
            if self.plan.reports or frame == frames:  # the next execution would clear them
                self.finish(job)

    def finish(self, job: Job) -> None:
        """Waits for the queue, prints an instrumented job's messages, and raises what it found."""
        found = [finding.diagnostic for finding in self.findings(job)]
        if log := self.plan.messages:
            messages = Messages(log, job.arrays[log.name].read())
            messages.print()
            found = [*messages.failed_assertions(), *found]
        CheckError.raise_for(found)

    def findings(self, job: Job) -> list[Finding]:
        """Waits for the queue. Only an instrumented job has any."""
        self.stream.wait()
        if not self.plan.findings:
            return []
        return list(describe(job.arrays[self.plan.findings].read(), self.plan.sites))

    def release_arrays(self) -> None:
        """Ends its jobs and frees its `temp` objects and its state, but keeps the shaders."""
        for job in list(self._jobs):
            job.invalidate()
        self._cached_jobs, self._temps = {}, None
        self.reset_state()

    def release(self) -> None:
        self.release_arrays()
        self.loaded.release()

    def __enter__(self) -> Prepared:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()
