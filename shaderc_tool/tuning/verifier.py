"""Verifies a winning schedule in each form in which a stored result is used.

The search runs a candidate once, with its sizes baked in. That misses a race which is seldom lost,
and says nothing of a header, whose parameters are uniforms that an app may set to any size.
"""

from __future__ import annotations

import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from shaderc_tool.compiler.compilation import Compilation
from shaderc_tool.data import host
from shaderc_tool.data.format import HostArray
from shaderc_tool.diagnostics.errors import CompileError, DeviceError, LimitError
from shaderc_tool.passes.schedule import Schedule
from shaderc_tool.plan.plan import Plan
from shaderc_tool.runtime.device import Device
from shaderc_tool.runtime.prepared import Prepared
from shaderc_tool.tuning.referee import Referee
from shaderc_tool.tuning.rig import Rig
from shaderc_tool.tuning.sizes import (
    Sizes,
    describe_sizes,
    find_valid,
    inputs_for,
    resized,
    tuned_sizes,
)

# A message for each object or array, and kind of fault. A schedule merges and moves accesses, so
# their places in the file cannot be compared.
Findings = dict[tuple[str, str], str]

_FEWEST_RUNS, _MOST_RUNS = 10, 200  # as tuned; a slow file stops at the fewest
_RUNS_SECONDS = 1.0
_TRIAL_RUNS = 3


def findings_of(device: Device, plan: Plan, inputs: Mapping[str, Any]) -> Findings:
    """What one run of an instrumented plan finds."""
    with Prepared(device.stream, plan) as prepared:
        job = prepared.bind(inputs)
        job.submit()
        return {(name, fault): found.message for name, fault, found in prepared.findings(job)}


class Trial(NamedTuple):
    """How the default schedule behaves at one set of sizes, with uniform parameters."""

    sizes: Sizes
    findings: Findings
    referee: Referee


class Verifier:
    def __init__(
        self, device: Device, compilation: Compilation, referee: Referee, inputs: Mapping[str, Any]
    ) -> None:
        """`referee` knows the outputs for `inputs`, at the compilation's own sizes."""
        self.device = device
        self.baked = compilation
        self.uniform = compilation.with_options(inline=False)
        self.referee = referee
        self.sizes = tuned_sizes(compilation)
        self.inputs: dict[str, HostArray] = {n: host.as_array(n, a) for n, a in inputs.items()}
        self._trials: dict[str, Trial | None] = {}
        self._faults: dict[str, str | None] = {}

    def fault(self, schedule: Schedule) -> str | None:
        """Why the schedule must not be stored, or None if it passes."""
        if (key := repr(schedule)) not in self._faults:
            try:
                self._faults[key] = self._fault_in_header(schedule) or self._flakiness(schedule)
            except (CompileError, DeviceError) as error:
                self._faults[key] = error.diagnostics[0].message
        return self._faults[key]

    def _flakiness(self, schedule: Schedule) -> str | None:
        rig = Rig(self.device, self.baked.plan(schedule), self.referee.scratch)
        end = time.monotonic() + _RUNS_SECONDS
        for run in range(1, _MOST_RUNS + 1):
            if not self.referee.accepts(rig):
                return f"its outputs are wrong in run {run}"
            if run >= _FEWEST_RUNS and time.monotonic() > end:
                break
        return None

    def _fault_in_header(self, schedule: Schedule) -> str | None:
        try:
            plan = self.uniform.plan(schedule)
        except LimitError:
            return None  # `compile` then ignores the result, and says so
        checked = self._instrumented(schedule, optimize=1)
        for trial in self.trials:
            if fault := self._fault_at(trial, plan, checked):
                return f"at {describe_sizes(trial.sizes)}, {fault}" if trial.sizes else fault
        return None

    def _fault_at(self, trial: Trial, plan: Plan, checked: Plan | None) -> str | None:
        # Checking finds a race however the threads fall, and a bad index before it can crash.
        for kind, message in self._findings(checked, trial.sizes).items():
            if kind not in trial.findings:
                return message
        try:
            rig = Rig(self.device, resized(plan, trial.sizes), trial.referee.scratch)
            is_right = all(trial.referee.accepts(rig) for _ in range(_TRIAL_RUNS))
        except (LimitError, DeviceError) as error:
            return error.diagnostics[0].message
        return None if is_right else "its outputs differ from the default's"

    @cached_property
    def trials(self) -> list[Trial]:
        """The tuned sizes, and the small and odd ones at which the file is valid."""
        found = [self._trial(self.sizes), *find_valid(self.sizes, self._trial)]
        return list({repr(trial.sizes): trial for trial in found if trial}.values())

    def _trial(self, sizes: Sizes) -> Trial | None:
        if (key := repr(sizes)) not in self._trials:
            try:
                self._trials[key] = self._new_trial(sizes)
            except (CompileError, DeviceError):
                self._trials[key] = None
        return self._trials[key]

    def _new_trial(self, sizes: Sizes) -> Trial | None:
        """None if the default itself has faults here that it lacks at the tuned sizes."""
        plan = resized(self._default_plan, sizes)
        findings = self._findings(self._checked_as_written, sizes)
        if findings.keys() - self._known_findings.keys():
            return None
        rig = Rig(self.device, plan, inputs_for(plan, self.inputs))
        return Trial(sizes, findings, Referee(self.device, rig, self.referee.relative))

    @cached_property
    def _default_plan(self) -> Plan:
        return self.uniform.plan(Schedule())

    @cached_property
    def _checked_as_written(self) -> Plan | None:
        return self._instrumented(Schedule(self._default_plan.tuned), optimize=0)

    @cached_property
    def _known_findings(self) -> Findings:
        return self._findings(self._checked_as_written, self.sizes)

    def _instrumented(self, schedule: Schedule, *, optimize: int) -> Plan | None:
        """None if the checks need more than the device has. The outputs alone then decide."""
        try:
            return self.uniform.with_options(check=True, messages=False, optimize=optimize).plan(
                schedule
            )
        except CompileError:
            return None

    def _findings(self, checked: Plan | None, sizes: Sizes) -> Findings:
        if checked:
            with suppress(CompileError, DeviceError):  # as above, at these sizes
                plan = resized(checked, sizes)
                return findings_of(self.device, plan, inputs_for(plan, self.inputs))
        return {}
