"""Arrays that stay on the device."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING, Any

import numpy as np

from shaderc_tool.data import host
from shaderc_tool.data.format import Format, HostArray
from shaderc_tool.diagnostics.errors import DataError
from shaderc_tool.plan import barriers

if TYPE_CHECKING:
    from shaderc_tool.runtime.job import Job
    from shaderc_tool.runtime.queue import Queue


class DeviceArray:
    """Reads and writes take their turn in the queue. It is freed by `release`, or when dropped."""

    def __init__(self, queue: Queue, format_: Format, data: HostArray | None = None) -> None:
        self.queue = queue
        self.format = format_
        queue.collect()
        self.memory = queue.driver.allocate(format_, data)
        self.number = queue.numbers.take()
        self.transfer = barriers.of_transfer(format_.storage, self.number)
        self.jobs: weakref.WeakSet[Job] = weakref.WeakSet()
        self._free = queue.free_later(self, self.memory, self.number)
        if data is None:
            # New memory may hold another program's data.
            self.memory.fill(0)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.format.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.format.dtype

    def check_usable(self, queue: Queue) -> None:
        if not self._free.alive:
            raise DataError("this array was released")
        if queue is not self.queue:
            raise DataError("this array is on another device", fix="pass array.read() instead")

    def read(self) -> HostArray:
        """Waits for the dispatches that write it, and copies it to the host."""
        self.check_usable(self.queue)
        self.queue.before_transfer(self)
        self.queue.loop_watch.check_array(self)
        data = np.empty(self.shape, self.dtype)
        self.memory.read_into(data)
        return data

    def write(self, data: Any) -> None:
        self.check_usable(self.queue)
        converted = host.converted("the array", data, self.format)
        self.queue.before_transfer(self)
        self.queue.loop_watch.spoiled.discard(self)
        self.memory.write(converted)

    def clear(self) -> None:
        self.check_usable(self.queue)
        self.queue.before_transfer(self)
        self.memory.fill(0)

    def release(self) -> None:
        for job in list(self.jobs):
            job.invalidate()
        self._free()
        self.queue.collect_if_open()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> HostArray:
        return np.asarray(self.read(), dtype)

    def __repr__(self) -> str:
        return f"<DeviceArray {self.dtype}{list(self.shape)} in a {self.format.storage}>"
