"""Times a file's kernels beside their plain lowering."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from shaderc_tool.front.program import Program
from shaderc_tool.ir.constants import Values, evaluate
from shaderc_tool.plan.commands import Command, Dispatch, Repeat
from shaderc_tool.plan.plan import Plan
from shaderc_tool.plan.shader import Shader
from shaderc_tool.runtime.device import Device
from shaderc_tool.tuning.rig import Rig
from shaderc_tool.tuning.stopwatch import Stopwatch, Work

TOTAL = "(all)"
_ROUNDS, _SECONDS = 31, 3.0


class Measurement(NamedTuple):
    kernel: str
    seconds: float  # the median
    spread: float  # the interquartile range, as a share of the median
    bytes: int  # of its objects: once if read, once if written
    plain_seconds: float  # at -O0

    @property
    def gigabytes_per_second(self) -> float:
        return self.bytes / self.seconds / 1e9

    @property
    def speedup(self) -> float:
        return self.plain_seconds / self.seconds


def measure(
    device: Device, plan: Plan, plain: Plan, inputs: Mapping[str, Any]
) -> list[Measurement]:
    """A row for each dispatch, and a last one for a whole execution."""
    baseline = Rig(device, plain, inputs)
    rig = Rig(device, plan, baseline.scratch)
    entrants: dict[tuple[Rig, str], Work] = {}
    for each in (baseline, rig):
        each.run_afresh()
        entrants |= {(each, shader.kernel): each.alone(shader) for shader in each.plan}
        entrants[each, TOTAL] = each.whole()
    timings = Stopwatch(device).race(entrants, _ROUNDS, _SECONDS)

    def traffic(shader: Shader) -> int:
        formats = rig.prepared.formats
        uses = [(b.resource.name, b.reads + b.writes) for b in shader.bindings]
        return sum(formats[name].bytes * times for name, times in uses if name in formats)

    def traffic_of_all(commands: Iterable[Command], values: Values) -> int:
        total = 0
        for command in commands:
            if isinstance(command, Dispatch):
                total += traffic(command.shader)
            elif isinstance(command, Repeat):
                for iteration in range(evaluate(command.rounds, values)):
                    total += traffic_of_all(command.body, {**values, command.counter: iteration})
        return total

    def row(name: str, parts: tuple[str, ...], moved: int) -> Measurement:
        before = sum(timings[baseline, part].seconds for part in parts)
        timing = timings[rig, name]
        return Measurement(name, timing.seconds, timing.spread, moved, before)

    total = traffic_of_all(plan.steps, plan.values)
    return [*(row(s.kernel, s.parts, traffic(s)) for s in plan), row(TOTAL, (TOTAL,), total)]


def bench(
    device: Device,
    program: Program,
    inputs: Mapping[str, Any] | None = None,
    params: Mapping[str, Any] | None = None,
    **options: Any,
) -> list[Measurement]:
    """On random inputs if none are given."""
    compilation = device.compilation(program, inputs or {}, params or {}, device.options(**options))
    plan = device.checked_plan(compilation)
    return measure(device, plan, compilation.with_options(optimize=0).plan(), inputs or {})
