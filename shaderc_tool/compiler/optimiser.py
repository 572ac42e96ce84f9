"""Runs the passes on one kernel, and records what they did."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from math import prod

from shaderc_tool.analysis.effects import effects_of
from shaderc_tool.compiler import heuristics
from shaderc_tool.compiler.reuse import Reuse, per_tile, words_per_round
from shaderc_tool.compiler.schedule import KernelSchedule
from shaderc_tool.devices.workgroups import ceil_div
from shaderc_tool.diagnostics.errors import counted
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Values, evaluate
from shaderc_tool.ir.walk import size, walk
from shaderc_tool.lint.nesting import nests_too_deep
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.optimise.accumulate import chain_multiply_adds
from shaderc_tool.passes.optimise.fold import explicit_precisions, fold
from shaderc_tool.passes.optimise.inline import MAX_NODES, flatten_calls
from shaderc_tool.passes.schedule.cells import Tile
from shaderc_tool.passes.schedule.speculate import speculate_loads
from shaderc_tool.passes.schedule.tile import tile
from shaderc_tool.passes.schedule.unroll import unroll_partly, unroll_wholly
from shaderc_tool.passes.schedule.widen import widen
from shaderc_tool.plan.plan import compute
from shaderc_tool.targets.unit import Context

_FEW_ACCESSES, _MOST_FUNCTIONS = 3, 200
_TOO_DEEP = "its branches would nest deeper than this driver follows"
_NOMINAL_SIZE = 1024  # of an axis whose parameter has no value yet


def expected_grid(kernel: n.Kernel, values: Values) -> list[int]:
    sides = (evaluate(side, values) for side in build.padded(kernel.grid))
    return [_NOMINAL_SIZE if side is None else max(side, 1) for side in sides]


def _loads(kernel: n.Kernel) -> list[n.Access]:
    return [node for node in walk(*kernel.body) if isinstance(node, n.Access)]


class Optimiser:
    """For a folded kernel. The tuner asks one of these for many schedules."""

    def __init__(self, kernel: n.Kernel, values: Values, context: Context) -> None:
        self.kernel = kernel
        self.values = values
        self.context = context
        self.profile = context.profile
        self.machine = heuristics.machine_of(context.profile)
        self.grid = expected_grid(kernel, values)
        touched = effects_of(kernel).touches
        self._layouts = [layout for o, layout in context.layouts.items() if o in touched]
        self._transformed: dict[tuple[Tile, int], tuple[n.Kernel, list[str]]] = {}

    @cached_property
    def _flattened(self) -> n.Kernel:
        if self.kernel.workgroup:
            raise DeclinedError("it fixes its work group")
        if len(self.kernel.functions) > _MOST_FUNCTIONS or size(self.kernel) > MAX_NODES:
            raise DeclinedError("it is too large")
        return fold(flatten_calls(self.kernel))

    @cached_property
    def reuse(self) -> Reuse:
        return Reuse(self._flattened, self.values)

    def _predicted_tile(self) -> Tile:
        sizes = (evaluate(layout.bytes, self.values) for layout in self._layouts)
        traffic = sum(size or 16 * prod(self.grid) for size in sizes)
        return heuristics.tile_for(self.reuse, self.grid, traffic, self.machine)

    def _predicted_unroll(self, shape: Tile) -> int:
        try:
            words = per_tile(self.reuse.words, shape) / self.reuse.most_rounds
        except DeclinedError:
            # Such a kernel's group may be large, which leaves each invocation few registers.
            words = 3 * words_per_round(self.kernel)
        return heuristics.unroll_for(words, self.machine)

    def _transform(self, shape: Tile, unroll: int) -> tuple[n.Kernel, list[str]]:
        if not shape.axes and self._has_loads_to_gather:
            # A tile of one cell still shares equal loads, and takes loads out of branches.
            kernel, notes = self._with_loops_unrolled(self._flattened, shape, unroll)
            gathered = fold(tile(kernel, shape, split_interior=False))
            before, after = _loads(kernel), _loads(gathered)
            if len(after) < len(before) or sum(bool(load.only_if) for load in after) > 1:
                return gathered, [*notes, "moved its loads ahead, and merged equal ones"]
        if not shape.axes:
            kernel, notes = self._with_loops_unrolled(self.kernel, shape, unroll)
            kernel, count = speculate_loads(kernel) if kernel.workgroup else (kernel, 0)
            return kernel, notes + [f"took {counted(count, 'load')} out of branches"] * bool(count)
        kernel, notes = self._with_loops_unrolled(self._flattened, shape, unroll)
        kernel = fold(tile(kernel, shape, split_interior=self.machine.splits_interior))
        kernel, widened = widen(kernel, self._constant_buffers())
        notes += [
            f"tiled {shape}",
            *(f"'{o.name}' is accessed four cells at a time" for o in widened),
        ]
        return fold(kernel) if widened else kernel, notes

    @property
    def _has_loads_to_gather(self) -> bool:
        try:
            return sum(self.reuse.accesses.values()) > _FEW_ACCESSES
        except DeclinedError:
            return False

    def _with_loops_unrolled(
        self, kernel: n.Kernel, shape: Tile, unroll: int
    ) -> tuple[n.Kernel, list[str]]:
        notes, cells = [], prod(shape.size)
        kernel, count = unroll_wholly(kernel, cells)
        if count:
            kernel = fold(kernel)
            notes.append(f"unrolled {counted(count, 'loop')}")
        kernel, count = unroll_partly(kernel, cells, unroll)
        if count:
            kernel = fold(kernel)
            notes.append(f"unrolled {counted(count, 'long loop')} up to {unroll} times")
        # Regrouping a sum changes its rounding, which 16 bits and `precise` cannot afford.
        if not self.context.mediump and "float" not in explicit_precisions(kernel):
            kernel, count = chain_multiply_adds(kernel)
            notes += [f"turned {counted(count, 'sum')} into multiply-adds"] * bool(count)
        return kernel, notes

    def _constant_buffers(self) -> dict[n.Object, tuple[int, ...]]:
        buffers = (layout for layout in self._layouts if layout.storage == "buffer")
        return {layout.object: size for layout in buffers if (size := compute(layout.size, {}))}

    def transformed(self, shape: Tile, unroll: int) -> tuple[n.Kernel, list[str]]:
        if shape.axes >> len(self.kernel.grid):
            raise DeclinedError("the tile has more axes than the grid")
        if (shape, unroll) not in self._transformed:
            kernel, notes = self._transform(shape, unroll)
            # The passes turn jumps into branches, one inside another.
            if nests_too_deep(kernel, self.profile):
                if shape.axes:
                    raise DeclinedError(_TOO_DEEP)
                kernel, notes = self.kernel, [f"not unrolled: {_TOO_DEEP}"]
            self._transformed[shape, unroll] = kernel, notes
        return self._transformed[shape, unroll]

    def group_for(self, shape: Tile) -> n.Triple:
        has_textures = any(layout.storage == "texture" for layout in self._layouts)
        tiles = list(map(ceil_div, self.grid, shape.size))
        return heuristics.group_for(tiles, self.profile, shape, has_textures)

    def optimised(self, wish: KernelSchedule | None) -> tuple[n.Kernel, KernelSchedule, list[str]]:
        """The kernel, the schedule that it got, and an account."""
        try:
            shape = wish.tile if wish else self._predicted_tile()
            unroll = wish.unroll if wish else self._predicted_unroll(shape)
            kernel, notes = self.transformed(shape, unroll)
            if not (wish or shape.axes):
                notes = [
                    *notes,
                    "not tiled: its cells share too little, or are too few, for it to pay",
                ]
        except DeclinedError as reason:
            shape = Tile()
            unroll, wish = wish.unroll if wish else self._predicted_unroll(shape), None
            kernel, notes = self.transformed(shape, unroll)
            notes = [*notes, f"not tiled: {reason}"]
        group = kernel.workgroup or (wish and wish.workgroup) or self.group_for(shape)
        notes = [*notes, f"work group {'×'.join(map(str, group))}"]
        return replace(kernel, workgroup=group), KernelSchedule(shape, group, unroll), notes
