"""How many invocations a device's subgroups have. It follows from the model, under any API."""

from __future__ import annotations

from shaderc_tool.devices.limits import makes_and_models, table
from shaderc_tool.devices.renderers import Identity


def subgroup_sizes(identity: Identity) -> tuple[int, ...]:
    """Those that its drivers may choose; none if they are unknown."""
    rows = table("subgroups")
    cells = [rows[key]["sizes"] for key in makes_and_models(identity) if key in rows]
    return tuple(map(int, cells[-1].split())) if cells else ()
