"""Turns a file's repeats and swaps into a plan's commands, and says what they ask of the limits."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.stages import with_counts
from shaderc_tool.plan.commands import Command, Dispatch, Repeat, Swap
from shaderc_tool.plan.demands import repeat_demands
from shaderc_tool.plan.limit_check import Demand
from shaderc_tool.plan.resource import Resource
from shaderc_tool.plan.shader import Shader


def commands_of(
    stages: Iterable[n.Stage],
    shaders: Mapping[str, Shader],
    resources: Mapping[n.Object, Resource],
) -> tuple[Command, ...]:
    """`shaders` are by the names of their kernels."""

    def command(stage: n.Stage) -> Command:
        match stage:
            case n.Repeat(counter, rounds, body):
                return Repeat(counter, rounds, commands_of(body, shaders, resources))
            case n.Swap(first, second):
                return Swap(resources[first], resources[second])
        return Dispatch(shaders[stage.name])

    return tuple(map(command, stages))


def demands_of(
    stages: Iterable[n.Stage], of_kernels: Mapping[str, Iterable[Demand]]
) -> Iterator[Demand]:
    """In order, so that the count of a `repeat` is checked before its rounds are gone through."""
    for stage, counts in with_counts(stages):
        if isinstance(stage, n.Repeat):
            own = repeat_demands(stage.rounds, counts)
            yield from (demand._replace(counts=counts) for demand in own)
        elif isinstance(stage, n.Kernel):
            yield from (demand._replace(counts=counts) for demand in of_kernels.get(stage.name, ()))
