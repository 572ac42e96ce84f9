"""How a file's kernels are mapped onto a device: what the tuner searches, and what it stores."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from shaderc_tool.ir.nodes import Triple
from shaderc_tool.passes.schedule.cells import Tile


class KernelSchedule(NamedTuple):
    tile: Tile = Tile()
    workgroup: Triple | None = None  # None leaves it to the compiler
    unroll: int = 1  # the most rounds of a long loop that run as one

    def __str__(self) -> str:
        group = "×".join(map(str, self.workgroup or "???"))
        return f"tile {self.tile}, group {group}, unroll {self.unroll}"


class Schedule(NamedTuple):
    """What it leaves out is the compiler's choice."""

    tuned: Mapping[str, int] = MappingProxyType({})
    temps: Mapping[str, str] = MappingProxyType({})  # their storage
    kernels: Mapping[str, KernelSchedule] = MappingProxyType({})
