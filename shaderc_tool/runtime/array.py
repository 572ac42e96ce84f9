"""Arrays that stay on the device."""

from __future__ import annotations

import weakref
from typing import Any, Protocol

import numpy as np

from shaderc_tool.data import host
from shaderc_tool.data.format import Format, HostArray
from shaderc_tool.diagnostics.errors import DataError
from shaderc_tool.plan.hazards import Use
from shaderc_tool.plan.resource import TRANSFER_ACCESS
from shaderc_tool.runtime.stream import Stream


class Borrower(Protocol):
    """Something that holds an array's memory, and must stop using it once that is freed."""

    def invalidate(self) -> None: ...


class DeviceArray:
    """Reads and writes take their turn in the queue. It is freed by `release`, or when dropped."""

    def __init__(
        self, stream: Stream, format_: Format, data: HostArray | None = None, word: int = 0
    ) -> None:
        """Without `data`, each 32 bits of it are `word`."""
        self.stream = stream
        self.format = format_
        stream.collect()
        self.memory = stream.driver.allocate(format_, data)
        self.borrowers: weakref.WeakSet[Borrower] = weakref.WeakSet()
        self._free = stream.free_later(self, self.memory)
        if data is None:
            # New memory may hold another program's data.
            self.memory.fill(word)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.format.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.format.dtype

    @property
    def is_released(self) -> bool:
        return not self._free.alive

    def check_usable(self, stream: Stream) -> None:
        if self.is_released:
            raise DataError("this array was released")
        if stream is not self.stream:
            raise DataError("this array is on another device", fix="pass array.read() instead")

    def _before_transfer(self, *, writes: bool) -> None:
        self.stream.before_transfer(Use(self.memory, TRANSFER_ACCESS[self.format.storage], writes))

    def read(self) -> HostArray:
        """Waits for the dispatches that write it, and copies it to the host."""
        self.check_usable(self.stream)
        self._before_transfer(writes=False)
        self.stream.loop_watch.check_memory(self.memory)
        data = np.empty(self.shape, self.dtype)
        self.memory.read_into(data)
        return data

    def write(self, data: Any) -> None:
        self.check_usable(self.stream)
        converted = host.converted("the array", data, self.format)
        self._before_transfer(writes=True)
        self.stream.loop_watch.spoiled.discard(self.memory)
        self.memory.write(converted)

    def clear(self) -> None:
        self.check_usable(self.stream)
        self._before_transfer(writes=True)
        self.memory.fill(0)

    def release(self) -> None:
        for borrower in list(self.borrowers):
            borrower.invalidate()
        self._free()
        self.stream.collect_if_open()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> HostArray:
        return np.asarray(self.read(), dtype)

    def __repr__(self) -> str:
        return f"<DeviceArray {self.dtype}{list(self.shape)} in a {self.format.storage}>"
