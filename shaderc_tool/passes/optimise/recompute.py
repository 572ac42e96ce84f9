"""Joins a kernel to one that reads its `temp` at other cells, by computing those cells on demand.

    kernel p[N] { $t[gid.x] = f(gid.x)$; }  kernel q[M] { g($t[i]$); }
    →   float t_at(int x) { return f(x); }  kernel p-q[M] { g(t_at(i)); }

In a stencil that multiplies the work, so `schedule/window.py` has neighbouring cells share it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import (
    objects_written_by,
    touches_objects,
    without_unreached,
)
from shaderc_tool.analysis.indices import indices_in
from shaderc_tool.analysis.numbering import Numbering
from shaderc_tool.analysis.ownership import accesses_in
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.ir.types import INT, IVEC3, Numeric
from shaderc_tool.ir.walk import fresh_copy, rewrite, substitute
from shaderc_tool.passes import DeclinedError, jumps
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.optimise.fuse import merged
from shaderc_tool.passes.optimise.privatise import privatise


def with_producer_recomputed(
    producer: n.Kernel,
    consumer: n.Kernel,
    context: Context,
    flatten: Callable[[n.Kernel], n.Kernel],
) -> n.Kernel:
    """The caller sees to it that no other kernel needs what the producer writes."""
    temps, grid = objects_written_by(producer), producer.grid
    for temp in temps:
        _require_one_cell_each(producer, temp, context.sizes[temp])
    # Each result is handed out by a last store, which flattening leaves where it is.
    results = [build.store(build.access(replace(t), 0), build.access(t, 0)) for t in temps]
    body = (n.Block(jumps.without_returns(producer.body)), *results)
    flat = flatten(privatise(replace(producer, body=body), temps))
    work, stores = flat.body[: -len(temps)], flat.body[-len(temps) :]
    functions = {
        temp: _cell_function(temp, len(grid), work, store)
        for temp, store in zip(temps, stores, strict=True)
    }

    def called(node: Any) -> Any:
        if isinstance(node, n.Access) and node.object in functions:
            cell = _cell_in(grid, node, context.sizes[node.object])
            return build.call(functions[node.object].symbol, *cell, span=node.span)
        return node

    consumer = rewrite(_with_axes_of(grid, consumer), called, only_in=touches_objects)
    flat = replace(
        flat,
        functions=(*flat.functions, *functions.values()),
        recomputed=flat.recomputed | {function.symbol: grid for function in functions.values()},
    )
    return without_unreached(merged(flat, consumer, consumer))


def _own_cell(axes: int) -> list[n.Expr]:
    return [build.component(GID, axis) for axis in range(axes)]


def _are_equal(first: Sequence[n.Expr], second: Sequence[n.Expr]) -> bool:
    numbering = Numbering()
    return list(map(numbering.form, first)) == list(map(numbering.form, second))


def _have_equal_counts(first: Sequence[n.Expr], second: Sequence[n.Expr]) -> bool:
    return _are_equal([build.chain("*", first)], [build.chain("*", second)])


def _require_one_cell_each(producer: n.Kernel, temp: n.Object, size: Sequence[n.Expr]) -> None:
    if not _have_equal_counts(producer.grid, size):
        raise DeclinedError(f"the grid of {producer.name} is not the size of '{temp.name}'")
    indices = indices_in(producer)
    own = indices.address(build.access(temp, *_own_cell(len(producer.grid))), producer.grid)
    if any(indices.address(cell, size) != own for cell in accesses_in(producer)[temp]):
        raise DeclinedError(f"{producer.name} touches '{temp.name}' at another cell than gid's")


def _with_axes_of(grid: tuple[n.Expr, ...], kernel: n.Kernel) -> n.Kernel:
    """A flat grid with as many cells takes its producer's rows, so that a window can slide."""
    if len(kernel.grid) > 1 or len(grid) != 2 or not _have_equal_counts(grid, kernel.grid):
        return kernel
    x, y = _own_cell(2)
    position = build.construct(IVEC3, build.binary("+", x, build.binary("*", grid[0], y)), 0, 0)
    return replace(substitute(kernel, {GID: position}), grid=grid)


def _cell_function(temp: n.Object, axes: int, work: n.Body, store: n.Statement) -> n.Function:
    assert isinstance(store, n.Assign)
    parameters = tuple(build.local(name, INT) for name in "xyz"[:axes])
    coordinates: list[build.Operand] = [*parameters, 0, 0]
    cell = build.temporary("cell", build.construct(IVEC3, *coordinates[:3]))
    body = fresh_copy((*work, n.Jump("return", store.value)), {GID: build.expr(cell.symbol)})
    result = build.local(f"{temp.name}_at", temp.element.cell_type, temp.precision)
    return n.Function(replace(result, kind=n.Kind.FUNCTION), parameters, (cell, *body))


def _cell_in(grid: Sequence[n.Expr], load: n.Access, size: Sequence[n.Expr]) -> Sequence[n.Expr]:
    """The cell of the producer's grid that wrote what the load reads."""
    if _are_equal(grid, size):
        if len(load.indices) == len(grid):
            return load.indices
        if load.indices[0].type != INT:
            vector = build.convert(load.indices[0], Numeric("int", len(grid)))
            return [build.component(vector, axis) for axis in range(len(grid))]
    return coordinates_of(build.linear_index(load, size), grid)


def coordinates_of(position: n.Expr, grid: Sequence[n.Expr]) -> list[n.Expr]:
    cell = []
    for side in grid[:-1]:
        cell.append(build.binary("%", position, side))
        position = build.binary("/", position, side)
    return [*cell, position]
