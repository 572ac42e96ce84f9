"""Searches for the fastest correct schedule of a kernel file on a device."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations, product
from typing import Any, NamedTuple

from shaderc_tool.back.bounds import violations
from shaderc_tool.compiler.pipeline import Compilation
from shaderc_tool.compiler.schedule import KernelSchedule, Schedule
from shaderc_tool.compiler.tuning_file import TuningFile
from shaderc_tool.front.program import Program
from shaderc_tool.runtime.device import Device
from shaderc_tool.syntax.diagnostics import CompileError, DeviceError, UsageError
from shaderc_tool.tuning.climb import Climb
from shaderc_tool.tuning.referee import Referee
from shaderc_tool.tuning.rig import Rig
from shaderc_tool.tuning.space import Space
from shaderc_tool.tuning.stopwatch import Stopwatch, Work

# The value of each `tune` constant, and the storage of each free `temp`.
Settings = tuple[tuple[str, int | str], ...]
_SHOWN = 5


class Row(NamedTuple):
    subject: str  # a kernel, or "" for the whole file
    schedule: str
    seconds: float
    is_default: bool


@dataclass
class Tuning:
    schedule: Schedule = field(default_factory=Schedule)
    rows: list[Row] = field(
        default_factory=list
    )  # for each subject, the best few, the chosen first
    seconds: dict[str, float] = field(default_factory=dict)  # the file's: plain, default, tuned
    tried: int = 0
    wrong: int = 0
    interrupted: bool = False


class Tuner:
    def __init__(
        self,
        device: Device,
        compilation: Compilation,
        inputs: Mapping[str, Any],
        on_progress: Callable[[], object] = int,
    ) -> None:
        if not compilation.options.optimize:
            raise UsageError("-O0 has nothing to tune", fix="leave -O0 out")
        self.device = device
        self.compilation = compilation
        self.on_progress = on_progress
        self.stopwatch = Stopwatch(device)
        self.result = Tuning()
        plan = device.checked_plan(compilation, Schedule())
        self.plain = Rig(device, compilation.with_options(optimize=0).plan(), inputs)
        self.referee = Referee(device, self.plain, compilation.options.mediump)
        self.default = Rig(device, plan, self.plain.scratch)
        if not self._is_right(self.default):
            raise DeviceError(
                "the outputs differ from those at -O0, so no candidate can be verified",
                fix="look for a race, or a result that depends on the order of invocations",
            )
        self.choices: dict[str, tuple[int | str, ...]] = dict(compilation.tune_choices())
        free = [t for t in plan.layouts if t.object.role == "temp" and not t.object.storage]
        start: dict[str, int | str] = dict(plan.tuned)
        for temp in free if compilation.options.storage in (None, "auto") else ():
            self.choices[temp.name], start[temp.name] = ("buffer", "texture"), temp.storage
        first: Settings = tuple(start.items())
        self.rigs = {first: self.default}
        self.settings = Climb(self.stopwatch, first, self.default.whole(), self._build_settings)
        self.kernels: dict[str, Climb[KernelSchedule]] = {}
        self.sources: set[str] = set()  # two schedules may give one shader

    def _is_right(self, rig: Rig, *substitutes: Any) -> bool:
        self.result.tried += 1
        self.on_progress()
        rig.run_afresh(*substitutes)
        is_right = self.referee.accepts()
        self.result.wrong += not is_right
        return is_right

    def _schedule(self, settings: Settings) -> Schedule:
        tuned = {name: value for name, value in settings if isinstance(value, int)}
        return Schedule(tuned, {name: value for name, value in settings if isinstance(value, str)})

    def _build_settings(self, settings: Settings) -> Work | None:
        with suppress(CompileError, DeviceError):
            rig = Rig(
                self.device, self.compilation.plan(self._schedule(settings)), self.plain.scratch
            )
            if self._is_right(rig):
                self.rigs[settings] = rig
                return rig.whole()
        return None

    def _nearby_settings(self, *names: str) -> Iterator[Settings]:
        best = dict(self.settings.best)
        for values in product(*(self.choices[name] for name in names)):
            yield tuple((best | dict(zip(names, values, strict=True))).items())

    def build_kernel(self, name: str, wish: KernelSchedule) -> Work | None:
        variant = self.compilation.variant(self._schedule(self.settings.best))
        rig, emitted = self.rigs[self.settings.best], variant.emitted(name, wish)
        is_new = emitted.shader.source not in self.sources
        self.sources.add(emitted.shader.source)
        if is_new and emitted.schedule == wish and not violations(emitted.bounds, rig.plan.values):
            with suppress(CompileError, DeviceError):
                return rig.alone(emitted.shader) if self._is_right(rig, emitted.shader) else None
        return None

    def start_kernels(self) -> dict[str, Space]:
        """Begins a climb for each kernel."""
        variant = self.compilation.variant(self._schedule(self.settings.best))
        rig = self.rigs[self.settings.best]
        rig.run_afresh()
        for name in variant.kernels:
            shader, _, schedule, _ = variant.emitted(name, None)
            self.sources.add(shader.source)
            build = partial(self.build_kernel, name)
            self.kernels[name] = Climb(self.stopwatch, schedule, rig.alone(shader), build)
        return {name: Space(variant.optimiser(name)) for name in self.kernels}

    def _search(self, deadline: float) -> None:
        is_open = any(not kernel.workgroup for kernel in self.compilation.module.kernels)
        until = time.monotonic() + (deadline - time.monotonic()) * (0.5 if is_open else 0.9)
        # Constants act together, so where no single change helps, two at once are tried.
        pairs = list(combinations(self.compilation.tune_choices(), 2))
        while sum(
            self.settings.step(self._nearby_settings(name), until) for name in self.choices
        ) or any(self.settings.step(self._nearby_settings(*pair), until) for pair in pairs):
            pass
        self.settings.settle()
        spaces = self.start_kernels()
        weights = {name: climb.seconds[climb.start] for name, climb in self.kernels.items()}
        # The quickest first, so that the slowest also gets the time that the others leave.
        for name in sorted(weights, key=weights.__getitem__):
            share = weights[name] / sum(weights.values())
            until = time.monotonic() + (deadline - time.monotonic()) * share
            climb, space = self.kernels[name], spaces[name]
            del weights[name]
            for first_move in space.first_tiles, space.other_unrolls, space.first_groups:
                climb.step(first_move(climb.best), until)
            moves = space.nearby_tiles, space.other_unrolls, space.nearby_groups
            while sum(climb.step(move(climb.best), until) for move in moves):
                pass
            climb.settle()

    def run(self, deadline: float) -> Tuning:
        """Ctrl-C ends the search, and the best so far is the result."""
        try:
            self._search(deadline)
        except KeyboardInterrupt:
            self.result.interrupted = True
        return self.conclude()

    def conclude(self) -> Tuning:
        result, schedule = self.result, self._schedule(self.settings.best)
        result.schedule = schedule._replace(kernels={k: c.best for k, c in self.kernels.items()})
        variant = self.compilation.variant(schedule)
        shaders = [
            variant.emitted(name, climb.best).shader
            for name, climb in self.kernels.items()
            if climb.best != climb.start
        ]
        entrants = {
            "plain": self.plain.whole(),
            "default": self.default.whole(),
            "tuned": self.rigs[self.settings.best].whole(*shaders),
        }
        result.seconds = {k: t.seconds for k, t in self.stopwatch.race(entrants, 15, 0.5).items()}
        if self.choices:
            result.rows += _rows("", self.settings, lambda s: ", ".join(f"{k} {v}" for k, v in s))
        for name, climb in self.kernels.items():
            result.rows += _rows(name, climb, str)
        return result


def _rows(subject: str, climb: Climb[Any], describe: Callable[[Any], str]) -> list[Row]:
    shown = dict.fromkeys([*climb.ranking()[:_SHOWN], climb.start])
    return [Row(subject, describe(c), climb.seconds[c], c == climb.start) for c in shown]


def save(compilation: Compilation, tuning: Tuning) -> None:
    if path := compilation.program.tuning_path:
        microseconds = {name: seconds * 1e6 for name, seconds in tuning.seconds.items()}
        TuningFile(path).store(compilation.tuning_key(), tuning.schedule, microseconds)


def tune(
    device: Device,
    program: Program,
    inputs: Mapping[str, Any] | None = None,
    params: Mapping[str, Any] | None = None,
    *,
    budget: float = 30,
    store: bool = True,
    **options: Any,
) -> Tuning:
    """Searches for `budget` seconds at most, on random inputs if none are given."""
    deadline = time.monotonic() + budget
    compilation = device.compilation(program, inputs or {}, params or {}, device.options(**options))
    tuning = Tuner(device, compilation, inputs or {}).run(deadline)
    if store:
        save(compilation, tuning)
    return tuning
