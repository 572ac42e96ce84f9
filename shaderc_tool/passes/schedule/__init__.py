"""A schedule says which invocation computes what, and when. The passes here apply one."""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum
from itertools import product
from types import MappingProxyType
from typing import NamedTuple

from shaderc_tool.analysis.variance import Axes
from shaderc_tool.ir.nodes import Triple

Cell = tuple[int, ...]


class Tile(NamedTuple):
    """The block of cells that one invocation computes."""

    size: Triple = (1, 1, 1)
    # Its cells along x lie far apart, so that neighbouring invocations touch neighbouring memory.
    strided: bool = False

    @property
    def axes(self) -> Axes:
        return sum(1 << axis for axis, side in enumerate(self.size) if side > 1)

    def cells(self, axes: Axes) -> list[Cell]:
        """One for each combination of these axes, x fastest."""
        sides = [range(side if axes >> axis & 1 else 1) for axis, side in enumerate(self.size)]
        return [cell[::-1] for cell in product(*sides[::-1])]

    def __str__(self) -> str:
        return "×".join(map(str, self.size)) + (" strided" if self.strided else "")


class Sharing(Enum):
    """How a group's invocations work together, and so what its sides mean."""

    NONE = "none"  # each has a tile of its own
    # With several `rounds`, a team also relays loops that must run in order, so many for a lane.
    ROWS = "rows"  # those along x are a team, which shares one cell's loops
    COLUMNS = "columns"  # those along y are
    BLOCKS = "blocks"  # their tiles form a block, for which `rounds` rounds are staged at a time
    # Its subgroups each multiply a tile of cooperative matrices, from `rounds` staged rounds.
    MATRICES = "matrices"
    LINES = "lines"  # their windows walk down their tiles, over `rounds` staged rows at a time
    SQUARES = "squares"  # they load a square of cells along one axis, and store it along the other
    BINS = "bins"  # each takes `rounds` tiles, and their atomics go to shared memory


class KernelSchedule(NamedTuple):
    """Of each axis of the grid, `tile` lies in an invocation, and `workgroup` tiles in a group."""

    tile: Tile = Tile()
    workgroup: Triple | None = None  # None leaves it to the compiler, if nothing is shared
    unroll: int = 1  # the most rounds of a long loop that run as one
    sharing: Sharing = Sharing.NONE
    rounds: int = 1

    def __str__(self) -> str:
        group = "×".join(map(str, self.workgroup or "???"))
        text = f"tile {self.tile}, group {group}, unroll {self.unroll}"
        if self.sharing is not Sharing.NONE:
            text += f", sharing {self.sharing.value}"
        return text if self.rounds == 1 else f"{text} for {self.rounds} rounds"


class Schedule(NamedTuple):
    """A whole file's: what the tuner searches and stores. The compiler chooses what is left out."""

    tuned: Mapping[str, int] = MappingProxyType({})
    temps: Mapping[str, str] = MappingProxyType({})  # their storage
    kernels: Mapping[str, KernelSchedule] = MappingProxyType({})
