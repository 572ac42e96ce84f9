"""A job's commands, recorded once and submitted often."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import Any

from shaderc_tool.runtime.driver import Call
from shaderc_tool.runtime.vk.queue import Queue


class Tape:
    def __init__(self, queue: Queue, calls: Sequence[Call]) -> None:
        self._queue = queue
        self._calls = calls
        self._buffer: Any = None
        self._discard: Call | None = None

    def play(self) -> None:
        queue = self._queue
        if queue.is_timing:
            for call in self._calls:
                call()
            return
        if not self._buffer:
            self._buffer = queue.record(self._calls)
            self._discard = weakref.finalize(self, queue.discard, self._buffer)
        queue.play(self._buffer)

    def erase(self) -> None:
        """It is recorded again when it is next played, since a pushed parameter has changed."""
        if self._discard:
            self._discard()
        self._buffer = self._discard = None
