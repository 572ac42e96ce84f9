"""Turns what each of Mesa's drivers reports into the same few figures.

Mesa defines them in src/util/shader_stats.xml, and counts them in `ir3_collect_info` for Adreno
and `bi_gather_stats` and `va_gather_stats` for Mali.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from shaderc_tool.phones.stand_ins import ADRENO, StandIn

# Our name, and those that it has in Vulkan and in other releases of Mesa.
_SYNONYMS = {
    "instructions": ("inst", "instrs", "instruction count"),
    "registers": ("full", "registers used"),
    "half registers": ("half", "half-registers used"),
    "waves": ("max waves per core",),
    "spills": ("stp", "stp count"),
    "fills": ("ldp", "ldp count"),
    "nops": ("nops count",),
    "arithmetic": ("arith",),
    "load/store": ("ldst", "ls"),
    "texture": ("t",),
    "varying": ("v", "vary"),
    **{f"cat{number}": (f"cat{number} instructions",) for number in range(8)},
}
_OUR_NAMES = {synonym: name for name, synonyms in _SYNONYMS.items() for synonym in synonyms}
_VALHALL_PIPES = ("fma", "cvt", "sfu")
# Our name, and those on a live device: NVIDIA's, and Mesa's for AMD, Intel and phones.
_LIVE_NAMES = {
    "instructions": ("instructions", "instruction count"),
    "registers": ("register count", "vgprs", "registers used"),
    "spills": ("spills", "spill count", "spilled vgprs", "stp count"),
    "fills": ("fills", "fill count", "ldp count"),
}


class Counts(NamedTuple):
    """A live device's driver may leave out any figure."""

    instructions: int | None
    registers: int | None  # of 32 bits, for one invocation; older Mesa does not tell a Mali's
    spills: int | None
    fills: int | None
    occupancy: float | None  # the share of the most invocations that a core can hold
    arithmetic_cycles: float | None  # these three are for Mali alone
    load_store_cycles: float | None
    texture_cycles: float | None
    reported: dict[str, float]  # all that the driver said


def _parse_report(report: str) -> dict[str, float]:
    """From a line such as `MESA_SHADER_COMPUTE shader: 688 instrs, 11:32 spills:fills`."""
    found: dict[str, float] = {}
    for line in re.findall(r"shader: (\d+ inst.*)", report):
        for figure in line.split(", "):
            values, _, names = figure.strip().partition(" ")
            found |= zip(names.split(":"), map(float, values.split(":")), strict=True)
    return found


def _in_our_words(figures: Mapping[str, float]) -> dict[str, float]:
    return {
        _OUR_NAMES.get(name.lower(), name.lower()): int(value)
        if value % 1 == 0
        else round(value, 3)
        for name, value in figures.items()
    }


def read_counts(answer: Mapping[str, Any], stand_in: StandIn) -> Counts:
    """Raises a KeyError for a figure that the probe's answer lacks."""
    reported = _in_our_words(answer.get("statistics") or _parse_report(answer.get("report", "")))
    instructions = int(reported["instructions"])
    registers = reported.get("registers")
    arithmetic = reported.get("arithmetic")
    if stand_in.family is ADRENO:
        # These are vectors of four, and two half registers take the place of a full one.
        registers = 4 * (reported["registers"] + (reported["half registers"] + 1) // 2)
        resident = reported["waves"]
    else:
        resident = reported["threads"]
        if "fma" in reported:  # the pipes work side by side, so the busiest one counts
            arithmetic = max(reported[pipe] for pipe in _VALHALL_PIPES)
    return Counts(
        instructions,
        None if registers is None else int(registers),
        int(reported["spills"]),
        int(reported["fills"]),
        resident / stand_in.full_occupancy,
        arithmetic,
        reported.get("load/store"),
        reported.get("texture"),
        reported,
    )


def live_counts(statistics: Mapping[str, float]) -> Counts:
    by_name = {name.lower(): int(value) for name, value in statistics.items()}
    instructions, registers, spills, fills = (
        next((by_name[name] for name in names if name in by_name), None)
        for names in _LIVE_NAMES.values()
    )
    return Counts(instructions, registers, spills, fills, None, None, None, None, dict(statistics))
