"""Follows whose memory each name has during an execution, and brings the host's data back.

templates/c/walk.h.j2 does the same in C.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from shaderc_tool.plan.commands import Restore
from shaderc_tool.plan.resource import Resource

# For each name, the resource whose memory it has now. An execution starts with its own.
Places = dict[str, str]


def exchange(places: Places, first: str, second: str) -> None:
    places[first], places[second] = places[second], places[first]


def copies_for(restore: Restore, places: Places) -> Iterator[tuple[str, str]]:
    """From whose memory to whose, in order. `places` follows them."""
    kept = [resource.name for resource in restore.kept]
    for name in kept:
        while places[name] != name:
            holder = next(other for other, place in places.items() if place == name)
            # Data that the host needs too first moves out of the way.
            moved, free = (holder, restore.spare.name) if holder in kept else (name, holder)
            yield places[moved], places[free]
            exchange(places, moved, free)


def with_restores(resources: Iterable[Resource]) -> tuple[tuple[Resource, ...], list[Restore]]:
    """What ends an execution. Swapped objects with no `temp` among them get one, as a spare."""
    by_name = {resource.name: resource for resource in resources}
    restores = []
    for group in dict.fromkeys(resource.swapped_with for resource in by_name.values()):
        members = [by_name[name] for name in group]
        kept = tuple(member for member in members if member.object.role != "temp")
        if not kept:
            continue
        spare = next((member for member in members if member.object.role == "temp"), None)
        if spare is None:
            name = f"{group[0]}_spare"
            while name in by_name:
                name += "x"
            object_ = replace(kept[0].object, name=name, role="temp", clear=None, start=None)
            spare = by_name[name] = kept[0]._replace(object=object_, swapped_with=(*group, name))
        restores.append(Restore(kept, spare))
    return tuple(by_name.values()), restores
