"""Timing that survives a GPU's changing clock."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Hashable, Mapping
from functools import cached_property
from typing import NamedTuple, TypeVar

from shaderc_tool.front.program import loads
from shaderc_tool.runtime.device import Device
from shaderc_tool.runtime.job import Job

K = TypeVar("K", bound=Hashable)
Work = Callable[[], object]

_HEATING_SECONDS = 0.1
_SAMPLE_SECONDS = 5e-4  # short work is repeated up to this, to drown the timer's own cost
_MOST_REPEATS = 100
_FEWEST_ROUNDS = 3
_HEATER = """out vec4 heat[262144];
kernel spin[262144] {
  vec4 v = vec4(gid.x) * 1e-6;
  for (int i = 0; i < 4096; ++i) v = v * v.yzwx + 0.125;
  $heat[gid.x] = v$;
}"""


class Timing(NamedTuple):
    seconds: float  # the median
    spread: float  # the interquartile range, as a share of the median


class Stopwatch:
    def __init__(self, device: Device) -> None:
        self.device = device
        self._last_busy = 0.0

    @cached_property
    def _heater(self) -> Job:
        return self.device.prepare(loads(_HEATER), optimize=0, validate=False).bind()

    def heat(self) -> None:
        """An idle GPU drops to a fraction of its clock, and only arithmetic brings it back."""
        is_cold = time.perf_counter() - self._last_busy > _HEATING_SECONDS / 10
        if is_cold and self.device.driver.profile.vendor != "software":
            heater, queue = self._heater, self.device.queue()
            end = time.perf_counter() + _HEATING_SECONDS
            while time.perf_counter() < end:
                for _ in range(4):
                    queue.dispatch(heater)
                queue.wait()

    def sample(self, work: Work, repeats: int = 1) -> float:
        self.device.driver.activate()
        seconds = self.device.driver.seconds(lambda: [work() for _ in range(repeats)])
        self._last_busy = time.perf_counter()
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
            for key in list(entrants)[:: -1 if done % 2 else 1]:
                samples[key].append(self.sample(entrants[key], repeats[key]))
        return {key: _summary(times) for key, times in samples.items()}


def _summary(samples: list[float]) -> Timing:
    low, median, high = statistics.quantiles(samples, method="inclusive")
    return Timing(median, (high - low) / median)
