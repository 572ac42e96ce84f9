"""The limits on uniform blocks that only plain shaders can reach. They follow from the model."""

from __future__ import annotations

from shaderc_tool.devices.limits import Limit, makes_and_models, table
from shaderc_tool.devices.profile import Profile


def uniform_block_limits(profile: Profile) -> dict[str, Limit]:
    """Under the profile's API, each from the narrowest row that has it."""
    rows, found = table("uniform_blocks"), {}
    for key in [("specification", ""), *makes_and_models(profile.identity)]:
        source = "the specification's minimum"
        if key[0] != "specification":
            source = f"the lowest known for {' '.join(key).strip()} (gpuinfo reports)"
        for column, cell in rows.get(key, {}).items():
            api, name = column.split()
            if cell and api == profile.api:
                found[name] = Limit(int(cell), source)
    return found
