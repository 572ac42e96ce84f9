"""A plan's commands in the flat form that manifests and headers give them."""

from __future__ import annotations

from typing import NamedTuple

from shaderc_tool.ir import nodes as n
from shaderc_tool.plan.commands import Barrier, Dispatch, Repeat, flattened
from shaderc_tool.plan.plan import Plan
from shaderc_tool.plan.resource import Access


class Stage(NamedTuple):
    """A `repeat`, or one dispatch outside any."""

    first: int
    length: int
    repeat: n.Expr | None


class Listing(NamedTuple):
    """Clears come first, so they are not listed here: each object says whether it has one."""

    stages: list[Stage]
    waiting_before: list[frozenset[Access]]  # each dispatch's barrier; empty for none
    waiting_after: frozenset[Access]


def listing(plan: Plan) -> Listing:
    stages = []
    before: list[frozenset[Access]] = []
    waiting: frozenset[Access] = frozenset()
    for command in plan.commands:
        first = len(before)
        for part in flattened([command]):
            if isinstance(part, Barrier):
                waiting = part.waiting
            elif isinstance(part, Dispatch):
                before.append(waiting)
                waiting = frozenset()
        if isinstance(command, Dispatch | Repeat):
            count = command.rounds if isinstance(command, Repeat) else None
            stages.append(Stage(first, len(before) - first, count))
    return Listing(stages, before, waiting)
