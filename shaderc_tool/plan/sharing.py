"""Lets `temp` objects whose lives do not overlap share memory.

Buffers share one that is as large as the largest of them. Textures must be alike.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from shaderc_tool.ir.constants import Values, evaluate
from shaderc_tool.ir.printer import show
from shaderc_tool.plan.commands import Command, resources_of
from shaderc_tool.plan.resource import Resource

_GUESSED_VALUE = 256  # for a parameter that has none: it only decides which temps are put together


class _Life(NamedTuple):
    """From the first step that needs an object's contents to the last."""

    resource: Resource
    first: int
    last: int

    def overlaps(self, other: _Life) -> bool:
        return self.first <= other.last and other.first <= self.last


def _lives(steps: Sequence[Command]) -> list[_Life]:
    """A `repeat` is one step, as its rounds may pass values on. Clears come before all steps."""
    temps: dict[str, Resource] = {}
    spans: dict[Hashable, tuple[int, int]] = {}  # objects that are swapped live and end together
    for now, step in enumerate(steps):
        for resource in resources_of([step]):
            key = resource.swapped_with or resource.name
            born = now if resource.clear_word is None else 0
            spans[key] = min(born, spans.get(key, (now,))[0]), now
            if resource.start_word is not None:  # it lasts from one execution to the next
                spans[key] = 0, len(steps)
            if resource.object.role == "temp":
                temps[resource.name] = resource
    return [_Life(temp, *spans[temp.swapped_with or name]) for name, temp in temps.items()]


def _kind(resource: Resource, values: Values, may_change: bool) -> Hashable:
    """What objects must have in common to share memory."""
    if resource.storage == "buffer":
        return "buffer"
    sizes = (show(size) if may_change else evaluate(size, values) for size in resource.size)
    return resource.element, *sizes


def share_temps(steps: Sequence[Command], values: Values, *, may_change: bool) -> list[list[str]]:
    """Groups of names that can use one memory, each starting with the largest for `values`.

    If the values `may_change`, the groups hold for any others too.
    """
    guesses = {name: _GUESSED_VALUE if value is None else value for name, value in values.items()}

    def size(life: _Life) -> int:
        return evaluate(life.resource.bytes, guesses, wrap=False) or 0

    groups_by_kind: dict[Hashable, list[list[_Life]]] = {}
    for life in sorted(_lives(steps), key=size, reverse=True):
        groups = groups_by_kind.setdefault(_kind(life.resource, values, may_change), [])
        if group := next((each for each in groups if not any(map(life.overlaps, each))), None):
            group.append(life)
        else:
            groups.append([life])
    return [
        [life.resource.name for life in group]
        for groups in groups_by_kind.values()
        for group in groups
    ]
