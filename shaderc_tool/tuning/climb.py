"""A hill climb over candidates that are built, verified and then timed against the best so far."""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable, Iterable
from typing import Generic, TypeVar

from shaderc_tool.tuning.stopwatch import Stopwatch, Work

C = TypeVar("C", bound=Hashable)

_HOPELESS = 2.0  # times the best, in a single run
_BATCH = 12


class Climb(Generic[C]):
    def __init__(
        self, stopwatch: Stopwatch, start: C, work: Work, build: Callable[[C], Work | None]
    ) -> None:
        """`build` gives None for a candidate that does not fit or is wrong."""
        self.stopwatch = stopwatch
        self.build = build
        self.start = self.best = start
        self.works = {start: work}
        self.tried = {start}
        self.seconds = {start: stopwatch.race({start: work}, 5, 0.1)[start].seconds}

    def step(self, candidates: Iterable[C], deadline: float) -> bool:
        """Whether one of them became the best."""
        before = self.best
        batch: dict[C, Work] = {}
        for candidate in candidates:
            if candidate not in self.tried and time.monotonic() < deadline:
                self.tried.add(candidate)
                if work := self.build(candidate):
                    batch[candidate] = work
                # Building leaves the device idle, so timing waits for a batch; but not so long
                # that an interruption would lose much.
                if len(batch) >= (_BATCH if self.seconds[self.best] < 0.01 else 2):
                    self._race(batch, rounds=7)
                    batch = {}
        self._race(batch, rounds=7)
        return self.best != before

    def _race(self, batch: dict[C, Work], rounds: int) -> None:
        if not batch:
            return
        self.stopwatch.heat()
        self.works |= batch
        entrants = {self.best: self.works[self.best]} | batch
        once = {candidate: self.stopwatch.sample(work) for candidate, work in entrants.items()}
        limit = _HOPELESS * min(once.values()) + 1e-5
        hopeful = {c: work for c, work in entrants.items() if once[c] < limit or c == self.best}
        timings = self.stopwatch.race(hopeful, rounds, seconds=rounds / 25)
        # Scaled by the incumbent, times from different moments can be compared.
        incumbent, known = timings[self.best], self.seconds[self.best]
        for candidate in batch:
            timing = timings.get(candidate)
            ratio = timing.ratio_to(incumbent) if timing else once[candidate] / once[self.best]
            self.seconds[candidate] = known * ratio
        winners = [candidate for candidate, timing in timings.items() if timing.beats(incumbent)]
        self.best = min(winners, key=self.seconds.__getitem__, default=self.best)

    def ranking(self) -> list[C]:
        return sorted(self.seconds, key=lambda c: (c != self.best, self.seconds[c]))

    def settle(self) -> None:
        """A longer race of the leaders, which the start wins unless it is clearly beaten."""
        leaders = {candidate: self.works[candidate] for candidate in self.ranking()[:3]}
        self.best = self.start
        if leaders.keys() != {self.start}:
            self._race(leaders, rounds=21)

    def reject_best(self) -> None:
        """The next best takes its place, or the start if none of the rest clearly beats that."""
        del self.seconds[self.best], self.works[self.best]
        self.best = self.start
        self.settle()
