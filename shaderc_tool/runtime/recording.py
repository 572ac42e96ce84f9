"""Commands with their memory and values decided, as data that a driver turns into calls."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from shaderc_tool.ir import build
from shaderc_tool.ir.constants import Values, evaluate
from shaderc_tool.plan.barriers import uses_of, with_barriers
from shaderc_tool.plan.commands import Barrier, Command, Repeat, flattened
from shaderc_tool.plan.hazards import Hazards, Use
from shaderc_tool.plan.resource import Access
from shaderc_tool.plan.shader import Shader


class Recording(NamedTuple):
    """It holds the barriers between its own commands.

    The barrier before it depends on what ran earlier, so the stream decides that each time it is
    played, from the last three fields.
    """

    commands: tuple[Command, ...]
    memories: Mapping[str, Any]  # the driver's own, by the name of the resource
    executables: Mapping[Shader, Any]  # the driver's own
    values: Values
    exposed: list[Use]  # the uses that none of its barriers orders after earlier work
    covered: set[Access]  # the kinds of access that it has a barrier for
    leftover: Hazards  # what it leaves for later work to wait for


def record(
    commands: Iterable[Command],
    memories: Mapping[str, Any],
    executables: Mapping[Shader, Any],
    values: Values,
) -> Recording:
    """Barriers are placed anew, since here two resources may be one memory."""
    leftover = Hazards()
    placed = with_barriers(_with_known_counts(commands, values), memories, leftover)
    exposed: list[Use] = []
    covered: set[Access] = set()
    for command in flattened(placed):
        if isinstance(command, Barrier):
            covered.update(leftover.covered_by(command.waiting))
        else:
            exposed += [use for use in uses_of(command, memories) if use.access not in covered]
    return Recording(placed, memories, executables, values, exposed, covered, leftover)


def _with_known_counts(commands: Iterable[Command], values: Values) -> tuple[Command, ...]:
    """A `Repeat` of no rounds is left out, so that every barrier that remains is passed."""
    known: list[Command] = []
    for command in commands:
        if not isinstance(command, Repeat):
            known.append(command)
        elif count := evaluate(command.rounds, values):
            known.append(Repeat(build.expr(count), _with_known_counts(command.body, values)))
    return tuple(known)
