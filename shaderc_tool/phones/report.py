"""`stats`: compiles shaders for a phone or a live device, and reports the compiler's counts."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from shaderc_tool import api
from shaderc_tool.checking import plain_request
from shaderc_tool.devices.profile import Profile
from shaderc_tool.devices.selectors import DeviceLike
from shaderc_tool.diagnostics.errors import CompileError, DeviceError, Diagnostic
from shaderc_tool.front.program import Program
from shaderc_tool.phones import drivers, live
from shaderc_tool.phones.counts import Counts, read_counts
from shaderc_tool.phones.probing import DEFAULT_TIMEOUT, Answer, ProbeError, probe
from shaderc_tool.phones.stand_ins import StandIn, stand_in_for
from shaderc_tool.phones.subjects import Subject, plain_subject, plan_subjects
from shaderc_tool.plan.plan import Plan
from shaderc_tool.plan.shader import Trace
from shaderc_tool.targets.messages import diagnose

if TYPE_CHECKING:
    from shaderc_tool.runtime.vk.statistics import Compiler

CAVEAT = "These are counts from Mesa's compiler, not the vendor's, and not times."
_OVER_A_LIMIT = re.compile("exceeds|too many|too much", re.IGNORECASE)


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
    stand_in: str | None  # the GPU that Mesa compiled for; None on a live device
    mesa: str | None  # its version
    shaders: list[ShaderStats]
    warnings: list[Diagnostic]  # and notes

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
    target_env: str | None = None,
    spec: Mapping[str, Any] | Mapping[int, Any] | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    **options: Any,
) -> Stats:
    """A program is compiled with `params` and the options, and a plan is taken as it is.

    `target_env` and `spec` are for plain shaders, and `timeout` is in seconds for each shader.
    Starting a driver is slow, so give many at once.
    """
    if isinstance(programs, Program | Plan | str) or not isinstance(programs, Iterable):
        programs = [programs]
    subjects_for = partial(_subjects, programs, params, target_env, spec or {}, options)
    if selector := live.vulkan_selector(device):
        with closing(live.open_compiler(selector)) as compiler:
            return _measure_live(subjects_for(compiler.profile), compiler)
    profile = api.profile(device)
    stand_in_for(profile)  # refuses another GPU before anything is compiled
    return _measure(subjects_for(profile), profile, timeout)


def _subjects(
    programs: Iterable[Program | Plan],
    params: Mapping[str, Any] | None,
    target_env: str | None,
    spec: Mapping[str, Any] | Mapping[int, Any],
    options: dict[str, Any],
    profile: Profile,
) -> list[Subject]:
    subjects: list[Subject] = []
    for given in programs:
        if isinstance(given, Plan):
            subjects += plan_subjects(given)
        elif isinstance(given, Program) and given.is_plain_shader:
            request, is_open = plain_request(given, profile, target_env, spec, options)
            subjects.append(plain_subject(request, guesses_target=is_open))
        else:
            subjects += plan_subjects(api.compile(given, device=profile, params=params, **options))
    return subjects


def _remarks(subjects: Iterable[Subject]) -> list[Diagnostic]:
    return list(dict.fromkeys(remark for subject in subjects for remark in subject.remarks))


def _measure_live(subjects: Sequence[Subject], compiler: Compiler) -> Stats:
    subjects = [live.as_spirv(subject, compiler.profile) for subject in subjects]
    shaders = [
        ShaderStats(each.file, each.kernel, each.target, live.counts_of(each, compiler))
        for each in subjects
    ]
    return Stats(compiler.profile.renderer, None, None, shaders, _remarks(subjects))


def _measure(subjects: Sequence[Subject], profile: Profile, timeout: float) -> Stats:
    needs_vulkan = any(subject.is_spirv for subject in subjects)
    stand_in = stand_in_for(profile, needs_vulkan=needs_vulkan)
    version, answers = _ask_mesa(subjects, stand_in, timeout)
    within_limits = [_within_limits(each, answers[each.code], profile) for each in subjects]
    if within_limits != subjects:
        return _measure(within_limits, profile, timeout)
    shaders = [
        ShaderStats(
            each.file, each.kernel, each.target, _counts(each, answers[each.code], stand_in)
        )
        for each in subjects
    ]
    return Stats(profile.renderer, stand_in.name, version, shaders, _remarks(subjects))


def _ask_mesa(
    subjects: Sequence[Subject], stand_in: StandIn, timeout: float
) -> tuple[str, dict[str | bytes, Answer]]:
    """Mesa's version, and its answers by code. One process takes all the shaders of a target."""
    command = drivers.probe_command(stand_in)
    version, answers = "", {}
    for target in dict.fromkeys(subject.target for subject in subjects):
        distinct = {each.code: each for each in subjects if each.target == target}.values()
        with probe(command, stand_in, target, [each.for_probe() for each in distinct]) as running:
            version = running.version
            for subject in distinct:
                try:
                    answers[subject.code] = running.answer(timeout)
                except ProbeError as error:
                    message = f"on '{subject.kernel}', {stand_in.compiler} {error}"
                    raise DeviceError(message, subject.span, error.fix) from None
    return version, answers


def _within_limits(subject: Subject, answer: Answer, profile: Profile) -> Subject:
    """Mesa's OpenGL ES allows less than the phones', such as 256 invocations on every Mali."""
    if not subject.is_spirv and _OVER_A_LIMIT.search(answer.get("refusal", "")):
        return subject.through_vulkan(profile, "it is over a limit of Mesa's OpenGL ES")
    return subject


def _counts(subject: Subject, answer: Answer, stand_in: StandIn) -> Counts:
    if "refusal" in answer:
        trace = subject.trace or Trace("", [])
        CompileError.raise_for(diagnose(answer["refusal"], subject.span, trace, stand_in.compiler))
    try:
        return read_counts(answer, stand_in)
    except KeyError as missing:
        message = f"for '{subject.kernel}', {stand_in.compiler} reported no {missing.args[0]}"
        fix = "use the Mesa of `gpushade stats --install`, or upgrade gpushade"
        raise DeviceError(message, subject.span, fix) from None
