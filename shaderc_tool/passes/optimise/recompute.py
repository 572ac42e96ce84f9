"""Joins a kernel to one that reads its `temp` at other cells, by computing those cells on demand.

    kernel p[N] { $t[gid.x] = f(gid.x)$; }  kernel q[M] { g($t[i]$); }
    →   float t_at(int x) { return f(x); }  kernel p-q[M] { g(t_at(i)); }

Alone that multiplies the work. `schedule/window.py` then has neighbouring cells share it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import effects_of, touches_objects, without_unreached
from shaderc_tool.analysis.indices import indices_in
from shaderc_tool.analysis.numbering import Numbering
from shaderc_tool.analysis.ownership import accesses_in
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.ir.types import INT, IVEC3, Numeric
from shaderc_tool.ir.walk import fresh_copy, rewrite
from shaderc_tool.passes import DeclinedError, jumps
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.optimise.fuse import merged
from shaderc_tool.passes.optimise.privatise import privatise


def objects_written_by(kernel: n.Kernel) -> list[n.Object]:
    written = (place for place in effects_of(kernel).writes if isinstance(place, n.Object))
    return sorted(written, key=lambda object_: object_.name)


def with_producer_recomputed(
    producer: n.Kernel,
    consumer: n.Kernel,
    context: Context,
    flatten: Callable[[n.Kernel], n.Kernel],
) -> n.Kernel:
    """The caller sees to it that no other kernel needs what the producer writes."""
    temps = objects_written_by(producer)
    for temp in temps:
        _require_one_cell_each(producer, temp, context)
    # Each result is handed out by a last store, which flattening leaves where it is.
    results = tuple(build.store(_own_cell(replace(temp)), _own_cell(temp)) for temp in temps)
    body = (n.Block(jumps.without_returns(producer.body)), *results)
    flat = flatten(privatise(replace(producer, body=body), temps))
    work, stores = flat.body[: -len(temps)], flat.body[-len(temps) :]
    functions = {
        temp: _cell_function(temp, work, store) for temp, store in zip(temps, stores, strict=True)
    }

    def called(node: Any) -> Any:
        if isinstance(node, n.Access) and node.object in functions:
            return build.call(functions[node.object].symbol, *_coordinates(node), span=node.span)
        return node

    consumer = rewrite(consumer, called, only_in=touches_objects)
    flat = replace(
        flat,
        functions=(*flat.functions, *functions.values()),
        recomputed=flat.recomputed | {function.symbol for function in functions.values()},
    )
    return without_unreached(merged(flat, consumer, consumer))


def _own_cell(temp: n.Object) -> n.Access:
    return build.access(temp, *(build.component(GID, axis) for axis in range(len(temp.size))))


def _require_one_cell_each(producer: n.Kernel, temp: n.Object, context: Context) -> None:
    numbering, indices = Numbering(), indices_in(producer)
    grid, size = (build.padded(sides) for sides in (producer.grid, context.sizes[temp]))
    if list(map(numbering.form, grid)) != list(map(numbering.form, size)):
        raise DeclinedError(f"the grid of {producer.name} is not the size of '{temp.name}'")
    own = indices.of(_own_cell(temp))
    if any(indices.of(cell) != own for cell in accesses_in(producer)[temp]):
        raise DeclinedError(f"{producer.name} touches '{temp.name}' at another cell than gid's")


def _cell_function(temp: n.Object, work: n.Body, store: n.Statement) -> n.Function:
    assert isinstance(store, n.Assign)
    parameters = tuple(build.local(name, INT) for name in "xyz"[: len(temp.size)])
    coordinates: list[build.Operand] = [*parameters, 0, 0]
    cell = build.temporary("cell", build.construct(IVEC3, *coordinates[:3]))
    body = fresh_copy((*work, n.Jump("return", store.value)), {GID: build.expr(cell.symbol)})
    result = build.local(f"{temp.name}_at", temp.element.type, temp.precision)
    return n.Function(replace(result, kind=n.Kind.FUNCTION), parameters, (cell, *body))


def _coordinates(cell: n.Access) -> Sequence[n.Expr]:
    axes = len(cell.object.size)
    if len(cell.indices) == axes:
        return cell.indices
    if cell.indices[0].type == INT:
        raise DeclinedError(f"'{cell.object.name}' is read by a linear index")
    vector = build.convert(cell.indices[0], Numeric("int", axes))
    return [build.component(vector, axis) for axis in range(axes)]
