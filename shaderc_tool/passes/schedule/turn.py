"""Passes a square of cells through shared memory, where loads and stores run along different axes.

    $o[x, y] = $a[y, x]$;   →   square[i][j] = $a[y0 + j, x0 + i]$; barrier; $o[…] = square[j][i]$;

Neighbouring invocations then touch neighbouring memory both times, wherever the rows start.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from shaderc_tool.analysis.effects import effects_of, own_effects
from shaderc_tool.analysis.nests import is_storable, typical_values
from shaderc_tool.analysis.strides import probed_stride
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.walk import (
    declared_by,
    replaced,
    scoped,
    statements,
    substitute,
)
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.normalise.specialise import formula
from shaderc_tool.passes.schedule import groups
from shaderc_tool.passes.schedule.groups import Output, only_if

_MOST_NODES = 200  # in the formula of a variable
_LEAST_STRIDE = 8  # below it, neighbours share lines of the cache anyway


class Crossing(NamedTuple):
    store_axis: int  # of the grid, along which the store is contiguous
    load_axis: int
    loads: dict[n.Access, n.Access]  # those that run along that one, each as a formula in `gid`


def _certain_accesses(node: n.Node) -> Iterator[n.Access]:
    if isinstance(node, n.Access):
        yield node
    elif isinstance(node, n.Select) or getattr(node, "op", "") in ("&&", "||"):
        yield from _certain_accesses(node.children[0])
    else:
        for child in node.children:
            yield from _certain_accesses(child)


def _formulas(kernel: n.Kernel) -> Iterator[tuple[n.Access, n.Access]]:
    """The accesses that every cell makes, at a place that only `gid` and parameters decide."""
    written = effects_of(kernel).writes
    unknown = written | set(map(declared_by, statements(*kernel.body)))
    known: dict[n.Symbol, n.Expr] = {}
    for node in (node for node in kernel.body if isinstance(node, n.Declare | n.Assign)):
        for access in _certain_accesses(node):
            reads = own_effects(*(spelled_out := substitute(access, known)).indices).reads
            if not any(isinstance(place, n.Object) or place in unknown for place in reads):
                yield access, spelled_out
        if isinstance(node, n.Declare) and node.value and node.symbol not in written:
            value = substitute(node.value, known)
            if own_effects(value).size <= _MOST_NODES and not build.may_round(value, node.symbol):
                known[node.symbol] = value


def crossing_of(kernel: n.Kernel, context: Context) -> Crossing | None:
    """For a flattened kernel."""
    effects = effects_of(kernel)
    if (
        len(kernel.grid) < 2
        or effects.loops
        or effects.atomics
        or effects.touches & context.textures
    ):
        return None
    values, formulas = typical_values(kernel, context.values), dict(_formulas(kernel))
    strides = {
        access: [
            probed_stride(build.linear_index(spelled_out, access.object.size), axis, values)
            for axis in range(len(kernel.grid))
        ]
        for access, spelled_out in formulas.items()
    }
    stores = [own for access, own in strides.items() if access.object in effects.writes]
    if not stores or not all(1 in own and own.index(1) == stores[0].index(1) for own in stores):
        return None
    store_axis = stores[0].index(1)
    crossed = {
        access: own.index(1)
        for access, own in strides.items()
        if 1 in own and own[store_axis] >= _LEAST_STRIDE and is_storable(access.type)
    }
    if not crossed:
        return None
    load_axis = next(iter(crossed.values()))
    loads = {access: formulas[access] for access, axis in crossed.items() if axis == load_axis}
    return Crossing(store_axis, load_axis, loads)


def turn_loads(kernel: n.Kernel, context: Context) -> n.Kernel:
    group, crossing = context.schedule.workgroup, crossing_of(kernel, context)
    assert group
    side, rows, depth = group
    if not crossing or side % rows or depth > 1 or context.schedule.tile.axes:
        raise DeclinedError("no load runs across its stores, or the group's rows fill no square")
    (store_axis, load_axis, loads), grid = crossing, build.padded(kernel.grid)
    sides = [side if axis in (store_axis, load_axis) else 1 for axis in range(3)]
    counts = list(map(build.ceil_div, grid, sides))
    output: Output = []
    column, first_row = (
        build.saved(name, groups.local_id(at), output) for at, name in enumerate(("column", "row"))
    )
    places = groups.coordinates_of(groups.group_id(0), counts, output)
    origin = [
        build.saved(f"first_{name}", build.binary("*", place, length), output)
        for name, place, length in zip("xyz", places, sides, strict=True)
    ]
    ragged = [axis for axis in (store_axis, load_axis) if not groups.divides(side, grid[axis])]
    # The spare column keeps a column's cells in different banks.
    pitch = side + 1
    squares = {
        load: groups.shared_array(f"{load.object.name}_square", load.type, side * pitch)
        for load in loads
    }

    def cell_and_place(along_stores: n.Expr, along_loads: n.Expr) -> tuple[list[n.Expr], n.Expr]:
        cell = list(origin)
        cell[store_axis] = build.binary("+", origin[store_axis], along_stores)
        cell[load_axis] = build.binary("+", origin[load_axis], along_loads)
        return cell, build.binary("+", build.binary("*", along_stores, pitch), along_loads)

    own_rows = [build.plus(first_row, start) for start in range(0, side, rows)]
    staging: Output = []
    for row in own_rows:
        cell, place = cell_and_place(row, column)
        for axis in ragged:
            cell[axis] = build.builtin("min", cell[axis], build.plus(grid[axis], -1))
        for load, spelled_out in loads.items():
            value = build.saved(load.object.name, groups.at_cell(spelled_out, cell), output)
            staging.append(build.store(build.index(squares[load], place), value))
    output += *staging, groups.barrier()
    for row in own_rows:
        cell, place = cell_and_place(column, row)
        staged = {load: build.index(squares[load], place) for load in loads}
        body = replaced(n.Block(kernel.body), staged).body
        inside = [build.binary("<", cell[axis], grid[axis]) for axis in ragged]
        output += only_if(inside, scoped(groups.copy_at_cell(body, cell)))
    names = ", ".join(sorted({f"'{load.object.name}'" for load in loads}))
    context.notes.append(f"turned {names} in shared memory, in squares of {side}")
    count = formula(build.chain("*", counts), {})
    return groups.run_by_groups(kernel, [count], group, list(squares.values()), output)
