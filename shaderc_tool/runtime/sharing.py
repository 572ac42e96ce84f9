"""Lets `temp` objects whose lives do not overlap share memory."""

from __future__ import annotations

from collections.abc import Mapping

from shaderc_tool.data.format import Format
from shaderc_tool.plan.commands import shaders_of
from shaderc_tool.plan.plan import Plan


def _lives(plan: Plan) -> dict[str, tuple[int, int]]:
    """From first step to last. A `repeat` is one step, as its rounds may pass values on."""
    lives: dict[str, tuple[int, int]] = {}
    for now, step in enumerate(plan.steps):
        bindings = (binding for shader in shaders_of([step]) for binding in shader.bindings)
        for resource, *_ in bindings:
            if resource.object.role == "temp":
                born = now if resource.clear_word is None else 0
                lives[resource.name] = lives.get(resource.name, (born,))[0], now
    return lives


def share_temps(plan: Plan, formats: Mapping[str, Format]) -> list[list[str]]:
    """Groups of names that can use one array, the largest of each first."""
    groups: list[list[str]] = []
    lives = _lives(plan)

    def can_join(name: str, other: str) -> bool:
        apart = lives[name][1] < lives[other][0] or lives[other][1] < lives[name][0]
        buffers = formats[name].storage == formats[other].storage == "buffer"
        return apart and (buffers or formats[name] == formats[other])

    for name in sorted(lives, key=lambda name: -formats[name].bytes):
        if group := next((g for g in groups if all(can_join(name, other) for other in g)), None):
            group.append(name)
        else:
            groups.append([name])
    return groups
