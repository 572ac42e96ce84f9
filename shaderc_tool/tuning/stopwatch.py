"""Timing that survives a GPU's changing clock."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Hashable, Mapping
from functools import cached_property, partial
from math import inf
from operator import lt, truediv
from typing import NamedTuple, TypeVar

from shaderc_tool.front.program import loads
from shaderc_tool.runtime.device import Device

K = TypeVar("K", bound=Hashable)
Work = Callable[[], object]

_HEATING_SECONDS, _CLOCK_TOLERANCE = 0.4, 1.05
_SAMPLE_SECONDS = 5e-4  # short work is repeated up to this, to drown the timer's own cost
_MOST_REPEATS = 100
_FEWEST_ROUNDS = 3
_LEAST_GAIN, _MOST_ROUNDS = 0.015, 0.75
_HEATER = """out vec4 heat[262144];
kernel spin[262144] {
  vec4 v = vec4(gid.x) * 1e-6;
  for (int i = 0; i < 4096; ++i) v = v * v.yzwx + 0.125;
  $heat[gid.x] = v$;
}"""


class Timing(NamedTuple):
    samples: list[float]  # one for each round of a race

    @property
    def seconds(self) -> float:
        return statistics.median(self.samples)

    @property
    def spread(self) -> float:
        """The interquartile range, as a share of the median."""
        low, median, high = statistics.quantiles(self.samples, method="inclusive")
        return (high - low) / median

    def ratio_to(self, other: Timing) -> float:
        """Round by round, which cancels what slowed both."""
        return float(statistics.median(map(truediv, self.samples, other.samples)))

    def beats(self, other: Timing) -> bool:
        """By more than the noise: by a margin, and in most rounds."""
        wins = sum(map(lt, self.samples, other.samples))
        return self.ratio_to(other) < 1 - _LEAST_GAIN and wins >= _MOST_ROUNDS * len(self.samples)


class Stopwatch:
    def __init__(self, device: Device) -> None:
        self.device = device
        self._is_gpu = device.driver.profile.vendor != "software"
        self._full_speed = inf  # the heater's best time

    @cached_property
    def _heat_once(self) -> Work:
        heater = self.device.as_itself().prepare(loads(_HEATER), optimize=0, validate=False).bind()
        return partial(self.device.queue().dispatch, heater)

    def _is_hot(self) -> bool:
        seconds = self.sample(self._heat_once, 2)
        self._full_speed = min(self._full_speed, seconds)
        return seconds < self._full_speed * _CLOCK_TOLERANCE

    def heat(self) -> None:
        """A GPU drops to a fraction of its clock without arithmetic to do, and returns slowly."""
        start, is_first = time.perf_counter(), self._full_speed == inf
        while self._is_gpu and (not self._is_hot() or is_first):
            self.sample(self._heat_once, 10)
            if time.perf_counter() - start > _HEATING_SECONDS:
                # It gets no faster: it may be hot in the other sense, or shared.
                self._full_speed = self.sample(self._heat_once, 2)
                return

    def sample(self, work: Work, repeats: int = 1) -> float:
        self.device.driver.activate()
        seconds = self.device.driver.seconds(lambda: [work() for _ in range(repeats)])
        return max(seconds, 1e-9) / repeats

    def race(self, entrants: Mapping[K, Work], rounds: int, seconds: float) -> dict[K, Timing]:
        """Times all in turns, so that a swing hits them alike. Slow work gets fewer rounds."""
        self.heat()
        end = time.perf_counter() + seconds
        repeats = {
            key: max(1, min(_MOST_REPEATS, round(_SAMPLE_SECONDS / self.sample(work))))
            for key, work in entrants.items()
        }
        samples: dict[K, list[float]] = {key: [] for key in entrants}
        for done in range(rounds):
            if done >= _FEWEST_ROUNDS and time.perf_counter() > end:
                break
            self.heat()
            for key in list(entrants)[:: -1 if done % 2 else 1]:
                samples[key].append(self.sample(entrants[key], repeats[key]))
        return {key: Timing(times) for key, times in samples.items()}
