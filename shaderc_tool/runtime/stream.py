"""All of a device's work, in order, with a barrier only where one is due."""

from __future__ import annotations

import weakref
from contextlib import suppress
from functools import cache, partial
from typing import Any

from shaderc_tool.diagnostics.errors import DeviceError
from shaderc_tool.plan.hazards import Hazards, Use, conflicts
from shaderc_tool.plan.resource import Access
from shaderc_tool.runtime.driver import Call, Driver, Executable, Memory
from shaderc_tool.runtime.loop_watch import LoopWatch
from shaderc_tool.runtime.recording import Recording


class Stream:
    def __init__(self, driver: Driver, flush_every: int) -> None:
        self.driver = driver
        self.loop_watch = LoopWatch(driver)
        self._hazards = Hazards()
        self._latest: object = None  # the token of the player that last changed the hazards
        self._barrier_call = cache(driver.barrier_call)
        self._flush_every = flush_every
        self._unflushed = 0
        self._garbage: list[Memory | Executable] = []

    def player(self, recording: Recording) -> Call:
        """A function that issues the recording, after any barrier that earlier work calls for.

        It runs for every dispatch of a job, so it does no more than a few operations on sets.
        """
        pending, barrier_call = self._hazards.pending, self._barrier_call
        feared: dict[Access, set[Use]] = {}
        for use in recording.exposed:
            feared.setdefault(use.access, set()).update(conflicts(use))
        checks = [((access,), pending[access], uses) for access, uses in feared.items()]

        # The first calls leave the hazards as they will be after the recording's last command.
        calls: list[Call] = [pending[access].clear for access in recording.covered]
        for access, uses in recording.leftover.pending.items():
            if uses:
                calls.append(partial(pending[access].update, uses))
        work = self.driver.calls(recording, self._count_dispatch if self._flush_every else None)
        calls += work

        # Right after itself, it waits only for itself, and leaves no new hazards.
        left = recording.leftover.pending
        own = tuple(access for access, uses in feared.items() if not left[access].isdisjoint(uses))
        token = object()  # the recording itself would keep its memory alive
        again = [barrier_call(own), *work] if own else work

        def play() -> None:
            if self._latest is token:
                for call in again:
                    call()
                return
            self._latest = token
            waiting: tuple[Access, ...] = ()
            for accesses, unfinished, conflicting in checks:
                if not unfinished.isdisjoint(conflicting):
                    waiting += accesses
                    unfinished.clear()
            if waiting:
                barrier_call(waiting)()
            for call in calls:
                call()

        return play

    def _count_dispatch(self) -> None:
        self._unflushed += 1
        if self._unflushed == self._flush_every:
            self.flush()

    def before_transfer(self, use: Use) -> None:
        self.driver.activate()
        if self._hazards.dependencies([use]):
            waiting = (use.access,)
            self._barrier_call(waiting)()
            self._hazards.pass_barrier(waiting)
            self._latest = None

    def flush(self) -> None:
        self.driver.activate()
        self._unflushed = 0
        self.driver.flush()

    def wait(self) -> None:
        self.collect()
        self._unflushed = 0
        self.driver.finish()
        self.loop_watch.check()

    def free_later(self, owner: object, owned: Memory | Executable) -> weakref.finalize[Any, Any]:
        """Python may drop the owner in any thread, so freeing waits for `collect`."""
        return weakref.finalize(owner, self._garbage.append, owned)

    def collect(self) -> None:
        self.driver.activate()
        while self._garbage:
            dropped = self._garbage.pop()
            dropped.release()
            self._hazards.forget(dropped)

    def collect_if_open(self) -> None:
        with suppress(DeviceError):
            self.collect()
