"""A run of commands, worked out once, so that issuing it again is little more than driver calls."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from shaderc_tool.plan import barriers
from shaderc_tool.plan.shader import Shader
from shaderc_tool.runtime.array import DeviceArray
from shaderc_tool.runtime.driver import Executable

if TYPE_CHECKING:
    from shaderc_tool.runtime.queue import Queue


class Recording:
    """It holds the barriers between its commands. The one before it is decided as it plays."""

    def __init__(self, queue: Queue, full_barriers: bool) -> None:
        self._queue = queue
        self._full_barriers = full_barriers
        self._calls: list[Callable[[], object]] = []
        self._bound: dict[object, object] = {}
        self._inner = barriers.Hazards()
        self._entry = barriers.Footprint(0, 0, ())
        self._covered = 0  # the bits of the barriers so far

    def _access(self, footprint: barriers.Footprint) -> None:
        self._inner.reserve(self._queue.numbers.count)
        if bits := self._inner.before(footprint):
            self._barrier(bits)
        uncovered = {bit for bit in footprint.bits if not bit & self._covered}
        waits_for = footprint.waits_for & self._inner.marks_of(sum(uncovered))
        bits_so_far = tuple(uncovered.union(self._entry.bits))
        self._entry = barriers.Footprint(self._entry.waits_for | waits_for, 0, bits_so_far)

    def _barrier(self, bits: int) -> None:
        self._calls.append(partial(self._queue.driver.barrier, bits))
        self._covered |= bits

    def clear(self, array: DeviceArray, word: int) -> None:
        self._access(array.transfer)
        self._calls.append(partial(array.memory.fill, word))

    def dispatch(
        self,
        shader: Shader,
        executable: Executable,
        arrays: Sequence[DeviceArray],
        groups: Sequence[int],
    ) -> None:
        numbers = (array.number for array in arrays)
        self._access(barriers.of_dispatch(zip(shader.bindings, numbers, strict=True)))
        self._calls += executable.calls([array.memory for array in arrays], groups, self._bound)
        if self._full_barriers:
            self._barrier(barriers.ALL)
            self._inner.pending = 0
        if self._queue.flush_every:
            self._calls.append(self._queue.count_dispatch)

    def player(self) -> Callable[[], None]:
        hazards, driver = self._queue.hazards, self._queue.driver
        entry, covered, leaves = self._entry, self._covered, self._inner.pending
        waits_for, calls = entry.waits_for, (*self._calls, driver.check)

        def play() -> None:
            if hazards.pending & waits_for:
                driver.barrier(hazards.before(entry))
            for call in calls:
                call()
            if covered:
                hazards.pending &= ~hazards.marks_of(covered)
            hazards.pending |= leaves

        return play
