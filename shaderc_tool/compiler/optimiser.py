"""Runs the passes on one kernel, and records what they did."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

from shaderc_tool.compiler import heuristics
from shaderc_tool.compiler.reuse import Reuse
from shaderc_tool.compiler.schedule import KernelSchedule
from shaderc_tool.devices.profile import Profile
from shaderc_tool.devices.workgroups import ceil_div
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.accumulate import chain_multiply_adds
from shaderc_tool.passes.cells import Tile
from shaderc_tool.passes.fold import explicit_precisions, fold
from shaderc_tool.passes.inline import flatten_calls
from shaderc_tool.passes.tile import tile
from shaderc_tool.passes.unroll import unroll
from shaderc_tool.syntax import build
from shaderc_tool.syntax import nodes as n
from shaderc_tool.syntax.constants import Values, evaluate
from shaderc_tool.syntax.diagnostics import counted

_NOMINAL_SIZE = 1024  # of an axis whose parameter has no value yet


def expected_grid(kernel: n.Kernel, values: Values) -> list[int]:
    sizes = (evaluate(size, values) for size in build.padded(kernel.grid))
    return [_NOMINAL_SIZE if size is None else max(size, 1) for size in sizes]


class Optimiser:
    """For a folded kernel. The tuner asks one of these for many schedules."""

    def __init__(self, kernel: n.Kernel, values: Values, profile: Profile, mediump: bool) -> None:
        self.kernel = kernel
        self.values = values
        self.profile = profile
        self.machine = heuristics.machine_of(profile)
        self.grid = expected_grid(kernel, values)
        # Regrouping a sum changes its rounding, which 16 bits and `precise` cannot afford.
        self.may_regroup = not mediump and "float" not in explicit_precisions(kernel)
        self._tiled: dict[Tile, tuple[n.Kernel, list[str]]] = {}

    @cached_property
    def _flattened(self) -> n.Kernel:
        if self.kernel.workgroup:
            raise DeclinedError("it fixes its work group")
        return fold(flatten_calls(self.kernel))

    @cached_property
    def reuse(self) -> Reuse:
        return Reuse(self._flattened, self.values)

    def _simplified(self, kernel: n.Kernel, notes: list[str]) -> n.Kernel:
        kernel, loops = unroll(kernel)
        if loops:
            kernel = fold(kernel)
            notes.append(f"unrolled {counted(loops, 'loop')}")
        if self.may_regroup:
            kernel, sums = chain_multiply_adds(kernel)
            notes += [f"turned {counted(sums, 'sum')} into multiply-adds"] * bool(sums)
        return kernel

    def _with_tile(self, shape: Tile) -> tuple[n.Kernel, list[str]]:
        if shape not in self._tiled:
            notes: list[str] = []
            kernel = self._simplified(self._flattened if shape.axes else self.kernel, notes)
            if shape.axes:
                kernel = fold(tile(kernel, shape, split_interior=self.machine.splits_interior))
                notes.append(f"tiled {shape}")
            self._tiled[shape] = kernel, notes
        return self._tiled[shape]

    def _predicted_tile(self) -> Tile:
        _, shape = heuristics.tile_for(self.reuse, self.grid, self.machine)
        if not shape.axes:
            raise DeclinedError("its cells share too little, or are too few, for a tile to pay")
        return shape

    def optimised(self, wish: KernelSchedule | None) -> tuple[n.Kernel, KernelSchedule, list[str]]:
        """The kernel, the schedule that it got, and an account."""
        try:
            shape = wish.tile if wish else self._predicted_tile()
            if shape.axes >> len(self.kernel.grid):
                raise DeclinedError("the tile has more axes than the grid")
            kernel, notes = self._with_tile(shape)
        except DeclinedError as reason:
            shape, wish = Tile(), None
            kernel, notes = self._with_tile(shape)
            notes = [*notes, f"not tiled: {reason}"]
        tiles = list(map(ceil_div, self.grid, shape.size))
        group = (
            kernel.workgroup
            or (wish and wish.workgroup)
            or heuristics.group_for(tiles, self.profile)
        )
        notes = [*notes, f"work group {'×'.join(map(str, group))}"]
        return replace(kernel, workgroup=group), KernelSchedule(shape, group), notes
