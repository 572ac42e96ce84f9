"""Computes a `temp` where a kernel with long loops loads it, and stores it there if others need it.

kernel p[N] { $t[gid.x] = f(gid.x)$; }  kernel q[1] { for (i < N) s += $t[i]$; }
→   kernel p-q[1] { for (i < N) { float t = f(i); $t[i] = t$; s += t; } }
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import objects_written_by
from shaderc_tool.analysis.indices import Axis, indices_in
from shaderc_tool.analysis.numbering import ZERO, combined
from shaderc_tool.analysis.ownership import accesses_in
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.ir.types import INT, IVEC3
from shaderc_tool.ir.walk import rewrite, statements, substitute, walk
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.optimise.recompute import coordinates_of, with_producer_recomputed
from shaderc_tool.passes.schedule import groups


def in_order_of_loads(producer: n.Kernel, consumer: n.Kernel, context: Context) -> n.Kernel:
    """The producer over a flat grid, if the consumer loads its cells by their positions.

    Accesses that follow the position then need no `/` and `%` to find their coordinates.
    """
    grid, temps = producer.grid, objects_written_by(producer)
    loads = (load for temp in temps for load in accesses_in(consumer).get(temp, ()))
    if len(grid) == 1 or not any([index.type for index in x.indices] == [INT] for x in loads):
        return producer
    indices, position = indices_in(producer), build.local("position", INT)
    cell = [build.component(GID, axis) for axis in range(len(grid))]
    own = indices.form(indices.numbering.form(build.position_in(cell, grid))[0]).strides

    def by_position(node: Any) -> Any:
        if not isinstance(node, n.Access) or (
            node.object in context.textures and node.object not in temps
        ):
            return node
        form = indices.address(node, context.sizes[node.object])
        step = form.strides.get(0, ZERO)
        scale, rest = indices.expression(step), indices.expression(form.rest)
        follows_position = form.strides == {axis: combined("*", step, own[axis]) for axis in own}
        if form.irregular or not (follows_position and scale and rest):
            return node
        index = build.chain("+", [build.binary("*", scale, position), rest, form.offset])
        return replace(node, indices=(index,))

    x = build.component(GID, 0)
    coordinates: list[build.Operand] = [*coordinates_of(x, grid), 0]
    values = {GID: build.construct(IVEC3, *coordinates[:3]), position: x}
    flat = substitute(rewrite(producer, by_position), values)
    return replace(flat, grid=(build.chain("*", grid),))


def with_producer_inlined(
    producer: n.Kernel,
    consumer: n.Kernel,
    stored: Sequence[n.Object],
    context: Context,
    flatten: Callable[[n.Kernel], n.Kernel],
) -> n.Kernel:
    """If any objects are `stored`, the consumer must be flattened."""
    # A store goes to a stand-in at first, since every access to the `temp` itself becomes a call.
    originals = {replace(temp): temp for temp in stored}
    for stand_in, temp in originals.items():
        consumer = _copying(consumer, temp, stand_in, context.sizes[temp])
    joined = with_producer_recomputed(producer, consumer, context, flatten)

    def restored(node: Any) -> Any:
        if isinstance(node, n.Access) and node.object in originals:
            return replace(node, object=originals[node.object])
        return node

    # With no functions marked for a window, flattening inlines them like any others.
    return replace(rewrite(joined, restored), recomputed={})


def _copying(kernel: n.Kernel, temp: n.Object, copy: n.Object, size: Sequence[n.Expr]) -> n.Kernel:
    """The kernel, which also stores each cell of the `temp` as it first loads it."""
    has_jumps = any(isinstance(node, n.Jump) for node in statements(*kernel.body))
    for statement, loops in () if has_jumps else _unconditional(kernel.body, ()):
        loads = [x for x in walk(statement) if isinstance(x, n.Access) and x.object is temp]
        if loads and _visits_each_cell_once(kernel, loads[0], loops, size):
            return _with_copy(kernel, statement, loads[0], copy, size)
    raise DeclinedError(f"'{temp.name}' is needed elsewhere, and no loop visits each cell once")


def _with_copy(
    kernel: n.Kernel, first: n.Statement, load: n.Access, copy: n.Object, size: Sequence[n.Expr]
) -> n.Kernel:
    """The `first` statement has the load. It and later ones of that cell share one value."""
    value, indices = build.local(copy.name, load.type, load.precision), indices_in(kernel)
    address = indices.address(load, size)
    equal = {x for x in accesses_in(kernel)[load.object] if indices.address(x, size) == address}
    block = next(x for x in statements(n.Block(kernel.body)) if first in getattr(x, "body", ()))
    assert isinstance(block, n.Block | n.For)
    at = block.body.index(first)
    rest = (rewrite(s, lambda x: build.expr(value) if x in equal else x) for s in block.body[at:])
    store = build.store(replace(load, object=copy), value)
    body = (*block.body[:at], n.Declare(value, load), store, *rest)
    if block.body is not kernel.body:
        body = groups.with_replaced(kernel.body, block, (replace(block, body=body),))
    return replace(kernel, body=body)


def _unconditional(
    body: n.Body, loops: tuple[n.For, ...]
) -> Iterator[tuple[n.Statement, tuple[n.For, ...]]]:
    """The simple statements that run in every round of the loops around them, with those loops."""
    for node in body:
        if isinstance(node, n.For):
            yield from _unconditional(node.body, (*loops, node))
        elif isinstance(node, n.Block):
            yield from _unconditional(node.body, loops)
        elif isinstance(node, n.Declare | n.Assign | n.Reduce):
            yield node, loops


def _visits_each_cell_once(
    kernel: n.Kernel, load: n.Access, loops: Sequence[n.For], size: Sequence[n.Expr]
) -> bool:
    """Whether the grid's axes and the loops' counters are the digits of the cell's position."""
    indices = indices_in(kernel)
    address, form = indices.address(load, size), indices.numbering.form
    is_plain = all(evaluate(loop.start) == 0 and evaluate(loop.step) == 1 for loop in loops)
    if address.rest or address.offset or not is_plain:
        return False
    extents: dict[Axis, n.Expr] = {axis: kernel.grid[axis] for axis in indices.grid_axes}
    extents |= {loop.counter: loop.end for loop in loops}
    (covered,) = form(build.expr(1))
    while extents:
        axis = next((axis for axis in extents if address.strides.get(axis) == covered), None)
        if axis is None:
            return False
        covered = combined("*", covered, form(extents.pop(axis))[0])
    return (covered,) == form(build.chain("*", size))
