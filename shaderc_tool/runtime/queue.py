"""A device's commands, in order, with a barrier only where one is due."""

from __future__ import annotations

import heapq
import weakref
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from shaderc_tool.diagnostics.errors import DeviceError, UsageError
from shaderc_tool.plan.barriers import Hazards
from shaderc_tool.runtime.array import DeviceArray
from shaderc_tool.runtime.driver import Driver, Executable, Memory
from shaderc_tool.runtime.job import Job
from shaderc_tool.runtime.loop_watch import LoopWatch
from shaderc_tool.runtime.prepared import Prepared


class _Numbers:
    """Numbers for live arrays, kept low since they index the hazards' bits."""

    def __init__(self, hazards: Hazards) -> None:
        self.hazards = hazards
        self.count = 0
        self.free: list[int] = []

    def take(self) -> int:
        if self.free:
            return heapq.heappop(self.free)
        self.count += 1
        self.hazards.reserve(self.count)
        return self.count - 1

    def give_back(self, number: int) -> None:
        self.hazards.forget(number)
        heapq.heappush(self.free, number)


class Queue:
    def __init__(self, driver: Driver, flush_every: int) -> None:
        self.driver = driver
        self.hazards = Hazards()
        self.numbers = _Numbers(self.hazards)
        self.loop_watch = LoopWatch(self)
        self.flush_every = flush_every
        self._unflushed = 0
        self._garbage: list[tuple[Memory | Executable, int | None]] = []

    def dispatch(
        self,
        work: Prepared | Job,
        arrays: Mapping[str, Any] | None = None,
        params: Mapping[str, Any] | None = None,
    ) -> Job:
        """Queues one execution. `params` hold for it alone; the result has its arrays by name."""
        job = work if isinstance(work, Job) and not arrays else self._bind(work, arrays)
        if job.queue is not self:
            raise UsageError(job.problem or "this program was prepared on another device")
        self.driver.activate()
        if params or job.prepared.overrides is not job.overrides:
            job.set_params(params or {})
        if self.loop_watch.flag:
            self.loop_watch.note(job.prepared.plan, *job.reads_and_writes)
        for play in job.players:
            play()
        return job

    def _bind(self, work: object, arrays: Mapping[str, Any] | None) -> Job:
        if not isinstance(work, Prepared):
            raise UsageError("dispatch takes the result of device.prepare, or a job with no arrays")
        return work.bind(arrays)

    def count_dispatch(self) -> None:
        self._unflushed += 1
        if self._unflushed == self.flush_every:
            self.flush()

    def before_transfer(self, array: DeviceArray) -> None:
        self.driver.activate()
        if bits := self.hazards.before(array.transfer):
            self.driver.barrier(bits)

    def flush(self) -> None:
        """Has the device start on what is queued."""
        self.driver.activate()
        self._unflushed = 0
        self.driver.flush()

    def wait(self) -> None:
        """Returns when all that is queued is done."""
        self.collect()
        self._unflushed = 0
        self.driver.finish()
        self.loop_watch.check()

    def free_later(
        self, owner: object, resource: Memory | Executable, number: int | None = None
    ) -> weakref.finalize[Any, Any]:
        """Python may drop the owner in any thread, so freeing waits for `collect`."""
        return weakref.finalize(owner, self._garbage.append, (resource, number))

    def collect(self) -> None:
        self.driver.activate()
        while self._garbage:
            resource, number = self._garbage.pop()
            resource.release()
            if number is not None:
                self.numbers.give_back(number)

    def collect_if_open(self) -> None:
        with suppress(DeviceError):
            self.collect()
