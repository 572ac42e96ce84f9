"""Predicts whether groups should count in their own copies of a small object, and how much."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import ceil

from shaderc_tool.analysis.effects import effects_of
from shaderc_tool.compiler.cost_model import power_below
from shaderc_tool.compiler.workload import Workload
from shaderc_tool.ir import build
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.passes.schedule import KernelSchedule, Sharing, Tile
from shaderc_tool.passes.schedule.bins import Copy, copies_for

_TILE = 8
_LEAST_TILED_WIDTH = 256
# Groups that merge into the same cells take turns, so it pays to have few, each with many cells.
# All had best run at once.
_GROUPS_PER_CORE, _LANES_PER_CORE = 4, 2048
_LEAST_CELLS_PER_BIN = 2


def bin_proposals(workload: Workload) -> Iterator[KernelSchedule]:
    kernel, machine, cells = workload.flattened, workload.machine, workload.cells
    copies = copies_for(kernel, workload.context)
    bins = sum(copy.cells for copy in copies)
    per_core = cells // machine.cores
    at_once = min(_GROUPS_PER_CORE, _LANES_PER_CORE // machine.bin_group)
    per_group = max(per_core // at_once, min(2 * _LEAST_CELLS_PER_BIN * bins, per_core))
    per_group = min(per_group, max(machine.bin_cells, 32 * bins))
    windows = [_cells_within(copy, workload) for copy in copies if copy.first]
    per_group = min([per_group, *windows])
    largest = min(machine.bin_group, workload.profile.limit("max_invocations"))
    lanes = power_below(min(largest, max(per_group // _TILE, machine.group)))
    if per_group >= max(_LEAST_CELLS_PER_BIN * bins, lanes):
        is_plain = not effects_of(kernel).loops and workload.grid[0] >= _LEAST_TILED_WIDTH
        side = power_below(min(_TILE, machine.cells, per_group / lanes)) if is_plain else 1
        tile = Tile((side, 1, 1), strided=side > 1 and not windows)
        rounds = ceil(per_group / lanes / side)
        yield KernelSchedule(tile, (lanes, 1, 1), 1, Sharing.BINS, rounds)


def _cells_within(window: Copy, workload: Workload) -> int:
    """How many cells in a row count within one window, if the object's parts are evenly spread."""
    first = window.first
    assert first
    values, size = workload.context.values, workload.context.sizes[window.object]

    def first_at(cell: Sequence[int]) -> int:
        return evaluate(first, {**values, GID: tuple(cell)}) or 0

    last, total = [side - 1 for side in workload.grid], evaluate(build.chain("*", size), values)
    part = total - first_at(last)  # what one cell may count in
    if len(workload.kernel.grid) > 1:
        part += first_at(last) - first_at([0, *last[1:]])
    if part > window.cells or part == total:
        return 0
    return int(workload.cells * max(window.cells - part, part / 4) / total)
