"""Commands with their memory and values decided, as data that a driver turns into calls."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from shaderc_tool.ir import build
from shaderc_tool.ir.constants import Values, evaluate
from shaderc_tool.plan.barriers import uses_of, with_barriers
from shaderc_tool.plan.commands import Barrier, Command, Repeat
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

    def follow(commands: Iterable[Command], *, surely_run: bool) -> None:
        for command in commands:
            if isinstance(command, Repeat):
                follow(command.body, surely_run=surely_run and bool(evaluate(command.rounds)))
            elif not isinstance(command, Barrier):
                exposed.extend(u for u in uses_of(command, memories) if u.access not in covered)
            elif surely_run:
                covered.update(leftover.covered_by(command.waiting))

    follow(placed, surely_run=True)
    return Recording(placed, memories, executables, values, exposed, covered, leftover)


def _with_known_counts(commands: Iterable[Command], values: Values) -> tuple[Command, ...]:
    """A `Repeat` of no rounds is left out. A count that follows a counter stays a formula."""
    known: list[Command] = []
    for command in commands:
        if not isinstance(command, Repeat):
            known.append(command)
        elif (count := evaluate(command.rounds, values, wrap=False)) != 0:
            rounds = command.rounds if count is None else build.expr(count)
            known.append(Repeat(command.counter, rounds, _with_known_counts(command.body, values)))
    return tuple(known)
