"""Searches for the fastest correct schedule of a kernel file on a device."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations, product
from typing import Any, NamedTuple

from shaderc_tool.compiler.compilation import Compilation
from shaderc_tool.compiler.tuning_file import TuningFile
from shaderc_tool.diagnostics.errors import CompileError, DeviceError, UsageError
from shaderc_tool.front.program import Program
from shaderc_tool.passes.schedule import KernelSchedule, Schedule
from shaderc_tool.plan.limit_check import violations
from shaderc_tool.runtime.accuracy import has_mediump
from shaderc_tool.runtime.device import Device
from shaderc_tool.tuning.climb import C, Climb
from shaderc_tool.tuning.referee import Referee, tolerances
from shaderc_tool.tuning.rig import Rig
from shaderc_tool.tuning.sizes import Sizes
from shaderc_tool.tuning.space import Space
from shaderc_tool.tuning.stopwatch import Stopwatch, Work
from shaderc_tool.tuning.verifier import Verifier

# The value of each `tune` constant, and the storage of each free `temp`.
Settings = tuple[tuple[str, int | str], ...]
_SHOWN = 5
_MOST_REJECTIONS = 16  # for one subject; after them it keeps its default


class Row(NamedTuple):
    subject: str  # a kernel, or "" for the whole file
    schedule: str
    seconds: float
    is_default: bool


class Rejection(NamedTuple):
    """A winner that failed verification."""

    subject: str
    schedule: str
    reason: str


@dataclass
class Tuning:
    schedule: Schedule = field(default_factory=Schedule)
    # For each subject, the best few, the chosen first.
    rows: list[Row] = field(default_factory=list)
    rejected: list[Rejection] = field(default_factory=list)
    verified_sizes: list[Sizes] = field(default_factory=list)  # with parameters as uniforms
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
        self.default = Rig(device, plan, self.plain.scratch)
        self.referee = self._referee_for_default()
        self.result.tried += 1
        self.on_progress()
        self.verifier = Verifier(device, compilation, self.referee, inputs)
        self.choices: dict[str, tuple[int | str, ...]] = dict(compilation.tune_choices())
        free = [t for t in plan.resources if t.object.role == "temp" and not t.object.storage]
        start: dict[str, int | str] = dict(plan.tuned)
        for temp in free if compilation.options.storage in (None, "auto") else ():
            self.choices[temp.name], start[temp.name] = ("buffer", "texture"), temp.storage
        first: Settings = tuple(start.items())
        self.rigs = {first: self.default}
        self.settings = Climb(self.stopwatch, first, self.default.whole(), self._build_settings)
        self.kernels: dict[str, Climb[KernelSchedule]] = {}
        self.sources: set[str] = set()  # two schedules may give one shader

    def _referee_for_default(self) -> Referee:
        is_reduced = has_mediump(self.compilation.module)
        for tolerance in tolerances(has_mediump=is_reduced):
            if (referee := Referee(self.device, self.plain, tolerance)).accepts(self.default):
                return referee
        fix = "look for a race, or a result that depends on the order of invocations"
        if is_reduced:
            fix = "look for a race, or a long `mediump` sum that should be `highp`"
        raise DeviceError(
            "the outputs differ from those at -O0, so no candidate can be verified", fix=fix
        )

    def _is_right(self, rig: Rig, *substitutes: Any) -> bool:
        self.result.tried += 1
        self.on_progress()
        is_right = self.referee.accepts(rig, *substitutes)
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
        if is_new and emitted.schedule == wish and not violations(emitted.demands, rig.plan.values):
            with suppress(CompileError, DeviceError):
                return rig.alone(emitted.shader) if self._is_right(rig, emitted.shader) else None
        return None

    def start_kernels(self) -> dict[str, Space]:
        """Begins a climb for each kernel, or for the first of those that share a shader."""
        variant = self.compilation.variant(self._schedule(self.settings.best))
        rig = self.rigs[self.settings.best]
        rig.run_afresh()
        for name in dict.fromkeys(variant.leaders.values()):
            shader, _, schedule, _ = variant.emitted(name, None)
            self.sources.add(shader.source)
            build = partial(self.build_kernel, name)
            self.kernels[name] = Climb(self.stopwatch, schedule, rig.alone(shader), build)
        return {name: Space(variant.scheduler(name)) for name in self.kernels}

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
        # Kernels are tuned for these settings, so they are verified first, outside the budget.
        paused = time.monotonic()
        self._verify_settings()
        deadline += time.monotonic() - paused
        spaces = self.start_kernels()
        weights = {name: climb.seconds[climb.start] for name, climb in self.kernels.items()}
        # The quickest first, so that the slowest also gets the time that the others leave.
        for name in sorted(weights, key=weights.__getitem__):
            share = weights[name] / sum(weights.values())
            until = time.monotonic() + (deadline - time.monotonic()) * share
            climb, space = self.kernels[name], spaces[name]
            del weights[name]
            for first_move in space.first_moves(climb.best):
                climb.step(first_move(climb.best), until)
            while sum(climb.step(move(climb.best), until) for move in space.moves(climb.best)):
                pass
            climb.settle()

    def _reject_faulty(
        self, subject: str, climb: Climb[C], schedule_with: Callable[[C], Schedule]
    ) -> None:
        """Ends with a best that passes verification, or with the start."""
        for _ in range(_MOST_REJECTIONS):
            if climb.best == climb.start:
                return
            if not (reason := self.verifier.fault(schedule_with(climb.best))):
                return
            self.result.rejected.append(Rejection(subject, _describe(climb.best), reason))
            self.result.wrong += 1
            climb.reject_best()
        climb.best = climb.start

    def _verify_settings(self) -> None:
        self._reject_faulty("", self.settings, self._schedule)

    def _verified_schedule(self) -> Schedule:
        self._verify_settings()
        settings = self._schedule(self.settings.best)
        winner = settings._replace(kernels={k: climb.best for k, climb in self.kernels.items()})
        if not self.verifier.fault(winner):
            return winner
        # Kernels join one at a time, which finds the faulty ones. The compiler schedules the rest.
        passed: dict[str, KernelSchedule] = {}

        def schedule_with(name: str, wish: KernelSchedule) -> Schedule:
            return settings._replace(kernels=passed | {name: wish})

        for name, climb in self.kernels.items():
            self._reject_faulty(name, climb, partial(schedule_with, name))
            if climb.best != climb.start:
                passed[name] = climb.best
        return settings._replace(kernels=passed)

    def run(self, deadline: float) -> Tuning:
        """Ctrl-C ends the search, and the best so far that passes verification is the result."""
        try:
            self._search(deadline)
            schedule = self._verified_schedule()
        except KeyboardInterrupt:
            self.result.interrupted = True
            schedule = self._verified_schedule()
        return self._conclude(schedule)

    def _conclude(self, schedule: Schedule) -> Tuning:
        result = self.result
        result.schedule = schedule
        result.verified_sizes = [trial.sizes for trial in self.verifier.trials]
        variant = self.compilation.variant(schedule)
        shaders = [
            variant.emitted(name, climb.best).shader
            for name, leader in variant.leaders.items()
            if (climb := self.kernels.get(leader)) and climb.best != climb.start
        ]
        entrants = {
            "plain": self.plain.whole(),
            "default": self.default.whole(),
            "tuned": self.rigs[self.settings.best].whole(*shaders),
        }
        result.seconds = {k: t.seconds for k, t in self.stopwatch.race(entrants, 15, 0.5).items()}
        if self.choices:
            result.rows += _rows("", self.settings)
        for name, climb in self.kernels.items():
            result.rows += _rows(name, climb)
        return result


def _describe(candidate: Any) -> str:
    if isinstance(candidate, KernelSchedule):
        return str(candidate)
    return ", ".join(f"{name} {value}" for name, value in candidate)


def _rows(subject: str, climb: Climb[Any]) -> list[Row]:
    shown = dict.fromkeys([*climb.ranking()[:_SHOWN], climb.start])
    return [Row(subject, _describe(c), climb.seconds[c], c == climb.start) for c in shown]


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
    """Searches for `budget` seconds at most, and verifies. Inputs are random if none are given."""
    deadline = time.monotonic() + budget
    compilation = device.compilation(program, inputs or {}, params or {}, device.options(**options))
    tuning = Tuner(device, compilation, inputs or {}).run(deadline)
    if store:
        save(compilation, tuning)
    return tuning
