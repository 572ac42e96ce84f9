"""Computes a tile as straight-line code, in which a window of values slides down its rows.

    $o[x, y] = f(x, y) + f(x, y + 1)$;
    →   a = f(x, y0); b = f(x, y0 + 1); c = f(x, y0 + 2);
        $o[x, y0] = a + b$; $o[x, y0 + 1] = b + c$;

`trace.py` finds the values. Clamps and guards cost each cell some choices, so tiles that are far
from the edges get a copy of the code without them.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from shaderc_tool.analysis.effects import updates_in_place, without_unreached
from shaderc_tool.analysis.quads import QUAD
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.types import INT
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.schedule import groups
from shaderc_tool.passes.schedule.graph_writer import GraphWriter, words_in
from shaderc_tool.passes.schedule.packing import shift_rows
from shaderc_tool.passes.schedule.trace import Store, Trace
from shaderc_tool.passes.schedule.views import Views

# Results wait to be stored together, so that no store stands between loads that could overlap.
_WAITING_WORDS = 16
_LANES = 32  # that run in step, and so had better all take one copy
_REACH = 8  # of most stencils
_LEAST_MARGINS = 12  # that fit along an axis, for it to have any
LEAST_WIDTH_OF_QUADS = _LEAST_MARGINS * _LANES * 4  # since loads are wide only in the interior


def shift_window_rows(kernel: n.Kernel, context: Context) -> n.Kernel:
    """A tile that is shifted off its row still loads from it, so nothing may be writing there."""
    return kernel if updates_in_place(kernel) else shift_rows(kernel, context)


def slide_window(kernel: n.Kernel, context: Context) -> n.Kernel:
    """For a flattened kernel. Afterwards `gid` counts tiles."""
    tile = context.schedule.tile
    margins = margins_for(kernel, context) if tile.axes else None
    in_quads = loaded_in_quads(kernel, context) if margins and margins[0] else set()
    body, writer = _straight_line(Trace(kernel, context.sizes, tile.size, in_quads=in_quads))
    loads = sum(isinstance(value, n.Access) for value in writer.written)
    context.notes.append(f"tiled {tile} as a sliding window, with {loads} loads")
    has_edges = any(map(_may_be_for_an_edge, writer.written))
    if margins and has_edges:
        trace = Trace(kernel, context.sizes, tile.size, margins=margins)
        interior, _ = _straight_line(trace)
        body = (n.If(build.chain("&&", trace.is_interior), interior, body),)
        context.notes.append("tiles away from the edges run without clamps and guards")
    grid = tuple(map(build.ceil_div, kernel.grid, tile.size))
    return without_unreached(replace(kernel, grid=grid, body=body))


def loaded_in_quads(kernel: n.Kernel, context: Context) -> set[n.Object]:
    """The inputs whose rows are whole quads, if the tile's rows are."""
    views = Views(kernel, context)
    inputs = (place for place in views.effects.reads if isinstance(place, n.Object))
    if context.schedule.tile.size[0] % QUAD:
        return set()
    return {o for o in inputs if views.suits(o) and groups.divides(QUAD, context.sizes[o][0])}


def _may_be_for_an_edge(value: n.Expr) -> bool:
    is_choice = isinstance(value, n.Call) or getattr(value, "op", "") in ("%", "<", "<=", ">", ">=")
    return is_choice and all(operand.type == INT for operand in value.children)


def margins_for(kernel: n.Kernel, context: Context) -> n.Triple | None:
    """How far the interior lies from the edges. None if it is not worth a copy."""
    if not context.splits_interior:
        return None
    width = context.schedule.tile.size[0]
    sizes = [evaluate(size, context.values) or 0 for size in build.padded(kernel.grid)]
    wishes = _LANES * width, _REACH, _REACH
    x, y, z = (
        wish if size >= _LEAST_MARGINS * wish else 0
        for wish, size in zip(wishes, sizes, strict=True)
    )
    return (x, y, z) if x or y or z else None


def _straight_line(trace: Trace) -> tuple[n.Body, GraphWriter]:
    by_cell = trace.stores_by_cell()
    writer = GraphWriter(trace, [store for stores in by_cell for store in stores])
    for batch in _batches(by_cell):
        writer.write(batch)
    return (*trace.origin, *writer.output), writer


def _batches(by_cell: list[list[Store]]) -> Iterator[list[Store]]:
    """A cell's stores stay together, after all its loads: it may overwrite what it loaded."""
    batch: list[Store] = []
    for stores in by_cell:
        batch += stores
        if sum(words_in(each.value) for each in batch) >= _WAITING_WORDS:
            yield batch
            batch = []
    yield batch
