"""`stats`: compiles shaders for a phone's GPU, and reports the compiler's counts."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from shaderc_tool import api
from shaderc_tool.devices.selectors import DeviceLike
from shaderc_tool.diagnostics.errors import CompileError, DeviceError, Diagnostic
from shaderc_tool.front.program import Program
from shaderc_tool.phones import drivers
from shaderc_tool.phones.counts import Counts, read_counts
from shaderc_tool.phones.probing import DEFAULT_TIMEOUT, Probe, ProbeError, probe
from shaderc_tool.phones.stand_ins import StandIn, stand_in_for
from shaderc_tool.phones.subjects import Subject, plain_subject, plan_subjects
from shaderc_tool.plan.plan import Plan
from shaderc_tool.plan.shader import Trace
from shaderc_tool.targets.messages import diagnose

CAVEAT = "These are counts from Mesa's compiler, not the vendor's, and not times."


class ShaderStats(NamedTuple):
    file: str
    kernel: str
    target: str
    counts: Counts

    def to_json(self) -> dict[str, Any]:
        names = {"file": self.file, "kernel": self.kernel, "target": self.target}
        return names | self.counts._asdict()


class Stats(NamedTuple):
    device: str
    stand_in: str  # the GPU that Mesa compiled for
    mesa: str  # its version
    shaders: list[ShaderStats]
    warnings: list[Diagnostic]  # from compiling the kernel files

    @property
    def spilling(self) -> list[ShaderStats]:
        return [shader for shader in self.shaders if shader.counts.spills or shader.counts.fills]

    def to_json(self) -> dict[str, Any]:
        names = {"device": self.device, "stand_in": self.stand_in, "mesa": self.mesa}
        return {**names, "shaders": [shader.to_json() for shader in self.shaders]}


def stats(
    programs: Program | Plan | Iterable[Program | Plan],
    *,
    device: DeviceLike,
    params: Mapping[str, Any] | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    **options: Any,
) -> Stats:
    """A program is compiled with `params` and the options, and a plan is taken as it is.

    Starting a driver is slow, so give many at once. `timeout` is in seconds for each shader.
    """
    profile = api.profile(device)
    stand_in_for(profile)  # refuses another GPU before anything is compiled
    if isinstance(programs, Program | Plan | str) or not isinstance(programs, Iterable):
        programs = [programs]
    subjects: list[Subject] = []
    warnings: list[Diagnostic] = []
    for given in programs:
        if isinstance(given, Program) and given.is_plain_shader:
            subjects.append(plain_subject(given, profile, params, options.get("target")))
            continue
        if not isinstance(given, Plan):
            given = api.compile(given, device=profile, params=params, **options)
        subjects += plan_subjects(given)
        warnings += given.warnings
    needs_vulkan = any(subject.target == "vulkan" for subject in subjects)
    stand_in = stand_in_for(profile, needs_vulkan=needs_vulkan)
    version, counts = _ask_mesa(subjects, stand_in, timeout)
    shaders = [ShaderStats(s.file, s.kernel, s.target, counts[s.code]) for s in subjects]
    return Stats(profile.renderer, stand_in.name, version, shaders, warnings)


def _ask_mesa(
    subjects: Sequence[Subject], stand_in: StandIn, timeout: float
) -> tuple[str, dict[str | bytes, Counts]]:
    """Mesa's version, and the counts by code. One process takes all the shaders of a target."""
    command = drivers.probe_command(stand_in)
    version, counts = "", {}
    for target in dict.fromkeys(subject.target for subject in subjects):
        distinct = {each.code: each for each in subjects if each.target == target}.values()
        with probe(command, stand_in, target, [each.for_probe() for each in distinct]) as running:
            version = running.version
            for subject in distinct:
                counts[subject.code] = _next_counts(running, subject, stand_in, timeout)
    return version, counts


def _next_counts(running: Probe, subject: Subject, stand_in: StandIn, timeout: float) -> Counts:
    compiler = f"Mesa's compiler for the {stand_in.name}"
    try:
        answer = running.answer(timeout)
    except ProbeError as error:
        message = f"on '{subject.kernel}', {compiler} {error}"
        raise DeviceError(message, subject.span, error.fix) from None
    if "refusal" in answer:
        trace = subject.trace or Trace("", [])
        CompileError.raise_for(diagnose(answer["refusal"], subject.span, trace, compiler))
    try:
        return read_counts(answer, stand_in)
    except KeyError as missing:
        message = f"for '{subject.kernel}', {compiler} reported no {missing.args[0]}"
        fix = "this release is known to work with the Mesa of `gpushade stats --install`"
        raise DeviceError(message, subject.span, fix) from None
