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

    stages: list[Stage]  # none if they cannot describe the plan, as it nests repeats or swaps
    waiting_before: list[frozenset[Access]]  # each dispatch's barrier; empty for none
    waiting_after: frozenset[Access]


def is_flat(plan: Plan) -> bool:
    """Whether it has only dispatches, and repeats of dispatches."""
    parts = (step.body if isinstance(step, Repeat) else [step] for step in plan.steps)
    return all(isinstance(command, Dispatch) for commands in parts for command in commands)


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
    return Listing(stages if is_flat(plan) else [], before, waiting)
