"""The sizes of a block of cooperative matrices, and its places in shared memory.

A schedule's tile counts a subgroup's matrices, and each row of its group has whole subgroups.
Each layer of the group takes a part of a batch's terms, so a small block can have many subgroups.
Shared memory is one array of strips. It holds `unroll` batches of operands, and later the sums.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from shaderc_tool.devices.profile import Profile
from shaderc_tool.ir.cooperative import Shape
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.schedule import KernelSchedule
from shaderc_tool.passes.schedule.contraction import SIDES
from shaderc_tool.passes.schedule.matrices.halves import STRIP
from shaderc_tool.passes.schedule.matrices.shares import Share

STRIP_BYTES, FLOATS_IN_STRIP = 16, 4
FEATURES = frozenset(
    {"cooperativeMatrix", "shaderFloat16", "vulkanMemoryModel"}
    | {"subgroupSizeControl", "computeFullSubgroups"}
)
_USUAL_SUBGROUP = 32
_MOST_SUMS_AT_ONCE = 32  # that an invocation takes from shared memory, since its code has them all


class MatrixUnit(NamedTuple):
    shape: Shape
    subgroup: int  # its invocations
    shared_bytes: int  # that a group may have


def matrix_unit(profile: Profile) -> MatrixUnit | None:
    """With the largest of the device's shapes whose sides are whole strips."""
    capabilities = profile.capabilities
    shapes = [
        Shape(each.n, each.m, each.k)
        for each in capabilities.matrix_shapes
        if (each.a, each.b, each.c, each.result) == ("float16_t", "float16_t", "float", "float")
    ]
    shapes = [shape for shape in shapes if min(shape) >= STRIP and prod(shape).bit_count() == 1]
    if not (shapes and capabilities.subgroup_sizes and capabilities.features >= FEATURES):
        return None
    least, greatest = capabilities.subgroup_sizes
    subgroup = min(max(_USUAL_SUBGROUP, least), greatest)
    return MatrixUnit(max(shapes, key=prod), subgroup, profile.limit("max_shared_memory_bytes"))


class Area(NamedTuple):
    """Rows of strips."""

    rows: int
    pitch: int

    @property
    def strips(self) -> int:
        return self.rows * self.pitch


class Layout:
    def __init__(
        self, unit: MatrixUnit, schedule: KernelSchedule, shares: Sequence[Sequence[Share]]
    ) -> None:
        """`shares` has those of both sides, for each contraction."""
        tile, group, self.buffers, _, self.rounds = schedule
        assert group
        if tile.size[2] > 1 or prod((*tile.size, *group, self.rounds)).bit_count() != 1:
            raise DeclinedError("a staged block has two axes, and all its sizes are powers of two")
        if group[0] < unit.subgroup or self.buffers not in (1, 2):
            raise DeclinedError("a row must hold whole subgroups, and memory one batch or two")
        self.layers = group[2]
        self.terms_at_once = unit.shape.depth * self.layers
        if any(self.rounds * pair[0].depth % self.terms_at_once for pair in shares):
            raise DeclinedError(f"a batch must have a multiple of {self.terms_at_once} terms")
        self.shape = unit.shape
        self.tile = tile.size
        self.members = prod(group)
        self.subgroups = group[0] // unit.subgroup, group[1]
        self.lines_per_cell = [len(share.lines) for share in shares[0]]
        self.lines = [self.subgroups[a] * self.tile[a] * unit.shape[a] for a in SIDES]
        self.cells = [self.lines[axis] // self.lines_per_cell[axis] for axis in SIDES]
        self.batch_strips = max(
            sum(self.area_of(share).strips for share in pair) for pair in shares
        )
        # The sums come out in passes, each with so many rows of every subgroup's tile.
        areas = len(shares) * self.layers
        per_row = areas * prod(self.lines) // self.tile[1] // self.members
        self.rows_per_pass = 1
        while self.rows_per_pass < self.tile[1] and (
            2 * self.rows_per_pass * per_row <= _MOST_SUMS_AT_ONCE
        ):
            self.rows_per_pass *= 2
        self.passes = self.tile[1] // self.rows_per_pass
        # A cell's sums should lie side by side.
        self.has_sums_by_rows = self.lines_per_cell[1] < FLOATS_IN_STRIP
        self.strips = max(self.buffers * self.batch_strips, areas * self.sums.strips)
        largest_values = 4 * len(shares) * sum(self.lines)  # see results.py
        if self.strips * STRIP_BYTES + largest_values > unit.shared_bytes:
            raise DeclinedError("its block does not fit in shared memory")

    def area_of(self, share: Share) -> Area:
        """With an odd pitch, a matrix's rows lie in different banks."""
        lines, depth = self.lines[share.axis], self.rounds * share.depth
        rows, length = (depth, lines) if share.is_across else (lines, depth)
        return Area(rows, length // STRIP | 1)

    def shares_in_batch(self, share: Share) -> tuple[int, int]:
        """Along its side, and along the rounds."""
        return self.cells[share.axis] // share.cells, self.rounds // share.rounds

    @property
    def sums(self) -> Area:
        """Those of one contraction, layer and pass. The padding avoids clashes of banks."""
        columns, rows = self.lines[0], self.lines[1] // self.passes
        if self.has_sums_by_rows:
            return Area(rows, columns // FLOATS_IN_STRIP + 2)
        return Area(columns, rows // FLOATS_IN_STRIP + 1)
