"""Finds the tiles that own whole words of narrow cells, and shifts rows so that theirs do.

    kernel k[W, H] { $o[gid.xy] = …$; }
    →   kernel k[W + 3, H] { int x = gid.x - W * gid.y % 4; if (0 <= x < W) $o[x, gid.y] = …$; }

A tile's first cell then starts a word in every row, and only a row's ends share their words.
`legalise/whole_words.py` joins the stores.
"""

from __future__ import annotations

from dataclasses import replace
from math import gcd
from typing import NamedTuple

from shaderc_tool.analysis.effects import effects_of
from shaderc_tool.analysis.indices import Axis, indices_in
from shaderc_tool.analysis.numbering import Polynomial
from shaderc_tool.analysis.ownership import accesses_in
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.ir.types import UINT
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.legalise.packed_cells import unpack_cells
from shaderc_tool.passes.normalise.specialise import formula
from shaderc_tool.passes.schedule import Tile
from shaderc_tool.passes.schedule.groups import at_cell


class Packing(NamedTuple):
    """How a kernel's stores of narrow cells lie in words."""

    axis: int  # of the grid, along which they follow each other
    cells: int  # of the grid, that fill whole words
    has_whole_rows: bool  # at the expected sizes
    row_start: n.Expr | None  # in the buffer, if rows can be shifted and may need it
    is_elementwise: bool  # so that the rows of a tile share no loads

    def fills_words(self, tile: Tile) -> bool:
        return tile.size[self.axis] % self.cells == 0 and not (tile.strided and self.axis == 0)

    def shifts_rows(self, tile: Tile) -> bool:
        """Each row is shifted by its own amount, after which rows have nothing in common."""
        is_harmless = self.is_elementwise or tile.size[1:] == (1, 1)
        return bool(self.row_start) and self.fills_words(tile) and is_harmless

    def atomic_stores(self, tile: Tile) -> float:
        """The share of the stores that still need atomics."""
        if not self.fills_words(tile):
            return 1
        return 0 if self.has_whole_rows or self.shifts_rows(tile) else 1 - 1 / self.cells


def packing_of(kernel: n.Kernel, context: Context) -> Packing | None:
    """For a flattened kernel. None if it stores nothing by atomics, or no tile can change that."""
    if unpack_cells not in context.legalisations:
        return None
    written = effects_of(kernel).writes - context.textures
    narrow = (o for o in accesses_in(kernel) if o in written and o.element.shares_words)
    found = filter(None, (_packing_of_object(kernel, object_, context) for object_ in narrow))
    return max(found, key=lambda packing: packing.cells, default=None)


def _packing_of_object(kernel: n.Kernel, object_: n.Object, context: Context) -> Packing | None:
    indices, size = indices_in(kernel), context.sizes[object_]
    forms = [indices.address(cell, size) for cell in accesses_in(kernel)[object_]]
    # A cell of the grid may store several that lie side by side, such as a pixel's channels.
    in_loops: dict[Axis, Polynomial] = {
        axis: step for axis, step in forms[0].strides.items() if axis in indices.loops
    }
    count = indices.span(forms[0]._replace(strides=in_loops, irregular=frozenset()), {}) or 1
    count *= len({form.offset for form in forms})
    along = (a for a in indices.grid_axes if dict(forms[0].strides.get(a, ())) == {(): count})
    if (axis := next(along, None)) is None:
        return None
    cells = 4 // gcd(4, count * object_.element.bytes)
    length = evaluate(kernel.grid[axis], context.values) or cells
    has_whole_rows = len(indices.grid_axes) == 1 or length % cells == 0
    row_start = _ragged_row_start(kernel, object_, context) if axis == 0 and count == 1 else None
    return Packing(axis, cells, has_whole_rows, row_start, _is_elementwise(kernel, context))


def _position(size: tuple[n.Expr, ...], object_: n.Object, x: build.Operand) -> n.Expr:
    """That of the cell at `x` in `gid`'s row."""
    cell = [x, *(build.component(GID, axis) for axis in range(1, len(size)))]
    return build.linear_index(build.access(object_, *cell), size)


def _ragged_row_start(kernel: n.Kernel, object_: n.Object, context: Context) -> n.Expr | None:
    """If the cell is at `gid`, in the object's rows or in the grid's."""
    numbering, own_size = indices_in(kernel).numbering, context.sizes[object_]
    stored = numbering.form(build.linear_index(accesses_in(kernel)[object_][0], own_size))
    for size in own_size, kernel.grid:
        if stored == numbering.form(_position(size, object_, build.component(GID, 0))):
            start = _position(size, object_, 0)
            factors = (factor for _, factor in numbering.form(start)[0])
            return start if any(f % object_.element.cells_per_run for f in factors) else None
    return None


def _is_elementwise(kernel: n.Kernel, context: Context) -> bool:
    """Whether each object is touched at one cell, which changes along all axes or not along x."""
    indices = indices_in(kernel)
    for object_, cells in accesses_in(kernel).items():
        first, *others = (indices.address(cell, context.sizes[object_]) for cell in cells)
        axes = {*first.strides, *first.irregular}
        if 0 in axes and not (axes == set(indices.grid_axes) and all(o == first for o in others)):
            return False
    return True


def shift_rows(kernel: n.Kernel, context: Context) -> n.Kernel:
    """For a flattened kernel that is about to be tiled."""
    packing = packing_of(kernel, context)
    if not (packing and packing.row_start and packing.shifts_rows(context.schedule.tile)):
        return kernel
    width = kernel.grid[0]
    body: list[n.Statement] = []
    start = build.saved("row_start", packing.row_start, body)
    # Spelled as a multiple, so that later passes can tell where in its word a cell lies.
    runs = build.binary(">>", start, packing.cells.bit_length() - 1)
    shift = build.saved(
        "shift", build.binary("-", start, build.binary("*", runs, packing.cells)), body
    )
    x = build.saved("x", build.binary("-", build.component(GID, 0), shift), body)
    inside = build.binary("<", build.convert(x, UINT), build.convert(width, UINT))
    work = at_cell(n.Block(kernel.body), [x, build.component(GID, 1), build.component(GID, 2)])
    wider = build.plus(width, packing.cells - 1)
    if evaluate(wider):  # whole tiles need no second guard
        side = context.schedule.tile.size[0]
        wider = build.binary("*", build.ceil_div(wider, side), side)
    context.notes.append("shifted its rows, so that a tile stores whole words")
    grid = (formula(wider, {}), *kernel.grid[1:])
    return replace(kernel, grid=grid, body=(*body, n.If(inside, work.body)))
