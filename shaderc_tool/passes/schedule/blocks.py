"""Makes a group compute a block of cells, from operands that it stages in shared memory.

    for (each long loop) sums = the loop, for all cells of the tile;
    for (each cell of the tile) the rest of the kernel;

`block_layout.py` says whose each cell is, and `staging.py` writes the loops.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain
from math import prod

from shaderc_tool.analysis.variance import ALL_AXES
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import to_expr
from shaderc_tool.ir.types import FLOAT, INT, UINT, base_of
from shaderc_tool.ir.walk import scoped
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.schedule import Cell, groups
from shaderc_tool.passes.schedule.block_layout import Block, quotient_and_rest
from shaderc_tool.passes.schedule.contraction import Sum, contractions_of, sums_of
from shaderc_tool.passes.schedule.groups import Output, only_if
from shaderc_tool.passes.schedule.masks import label, project
from shaderc_tool.passes.schedule.shareable import check_round_counts
from shaderc_tool.passes.schedule.staging import Staging
from shaderc_tool.passes.schedule.views import Views

Totals = dict[Sum, dict[Cell, n.Symbol]]  # each cell's variable for each sum


def stage_operands(kernel: n.Kernel, context: Context) -> n.Kernel:
    """For a kernel with the grid of a product."""
    tile, group, unroll, _, rounds = context.schedule
    assert group
    if tile.size[2] * group[2] > 1 or prod((*tile.size, *group, rounds, unroll)).bit_count() != 1:
        raise DeclinedError("a staged block has two axes, and all its sizes are powers of two")
    contractions = contractions_of(kernel)
    check_round_counts(kernel, [each.nest for each in contractions], context.values)
    output: Output = []
    block = Block(kernel, context, output)
    sums = sums_of(kernel)
    totals = {each: _declared(each, block, output) for each in sums}
    for contraction in contractions:
        own = {
            each.variable: totals[each] for each in sums if set(each.loops) & set(contraction.loops)
        }
        output += scoped(Staging(contraction, block, own, context).body())
    endings = tuple(chain(*_endings(kernel, block, totals)))
    if any(each.may_invent_nan for each in contractions):
        variables = {total: None for by_cell in totals.values() for total in by_cell.values()}
        endings = (n.If(_has_nan(list(variables)), _as_written(kernel, block), endings),)
    size = "×".join(map(str, block.sides))
    context.notes.append(
        f"staged its operands in shared memory, for {size} cells and {rounds} rounds"
    )
    for taps in filter(None, (each.taps for each in contractions)):
        context.notes.append(f"staged what slides along x once for all {len(taps.rounds)} taps")
    body = (*output, *endings)
    return block.views.applied_to(
        groups.run_by_groups(kernel, [block.count], group, block.arrays, body)
    )


def _staged_loops(kernel: n.Kernel) -> Iterator[n.For]:
    return (loop for contraction in contractions_of(kernel) for loop in contraction.loops)


def _declared(total: Sum, block: Block, output: Output) -> dict[Cell, n.Symbol]:
    """Each cell's variable for the sum. Cells that would have equal ones share it."""
    axes, (variable, op, *_) = total.axes & block.tile.axes, total
    distinct = {
        cell: build.local(label(variable.name, cell, axes), variable.type)
        for cell in block.tile.cells(axes)
    }
    output += (n.Declare(each, groups.neutral(op, each.type)) for each in distinct.values())
    return {cell: distinct[project(cell, axes)] for cell in block.tile.cells(ALL_AXES)}


def _endings(kernel: n.Kernel, block: Block, totals: Totals) -> Iterator[n.Body]:
    cells, run = block.tile.cells(ALL_AXES), block.stored_run
    for first in range(0, len(cells), run):
        bodies = {cell: _with_sums(kernel, totals, cell) for cell in cells[first : first + run]}
        yield _for_run(block, list(bodies.items()))


def _for_run(block: Block, bodies: Sequence[tuple[Sequence[build.Operand], n.Body]]) -> n.Body:
    """Runs each body for its cell. The cells lie side by side."""
    output: Output = []
    for cell, body in bodies:
        output += groups.copy_at_cell(body, block.coordinates(cell))
    if block.stores_quads:
        output = _with_stores_joined(output, block.views)
    return only_if(block.owns(block.coordinates(bodies[0][0])), scoped(tuple(output)))


def _with_stores_joined(body: Output, views: Views) -> Output:
    """The statement that ends the body is one of four that store neighbouring cells."""
    last = body[-1]
    assert isinstance(last, n.Assign) and isinstance(last.target, n.Access)
    output: Output = []
    values = []
    for node in body:
        match node:
            case n.Assign(n.Access(last.target.object), value):
                values.append(build.saved("result", value, output))
            case _:
                output.append(node)
    quad = views.quad_of(last.target)
    return [*output, build.store(quad, build.construct(quad.type, *values), span=last.span)]


def _with_sums(kernel: n.Kernel, totals: Totals, cell: Cell) -> n.Body:
    """The kernel's body, with the cell's sums in place of the loops."""
    body = kernel.body
    for loop in _staged_loops(kernel):
        results = tuple(
            build.store(total.variable, by_cell[cell], total.op)
            for total, by_cell in totals.items()
            if total.loops[0] is loop
        )
        body = groups.with_replaced(body, loop, results)
    return body


def _has_nan(sums: list[n.Symbol]) -> n.Expr:
    """By its bits, since a driver may take `isnan` to be false."""
    floats = [build.expr(each) for each in sums if base_of(each.type) == "float"]
    parts = [
        build.index(v, at) if v.type != FLOAT else v
        for v in floats
        for _, at in build.components(v)
    ]
    bits = build.builtin("floatBitsToUint", build.chain("+", parts))
    magnitude = build.binary("&", bits, to_expr(0x7FFFFFFF, UINT))
    return build.binary(">", magnitude, to_expr(0x7F800000, UINT))


def _as_written(kernel: n.Kernel, block: Block) -> n.Body:
    (width, height, _), run = block.tile.size, block.stored_run
    body = kernel.body
    # NVIDIA's driver takes deep nests for the hot code, and spills the true loop's registers.
    for loop in _staged_loops(kernel):
        body = groups.with_replaced(body, loop, (groups.as_one_loop(loop),))
    counter = build.local("cell", INT)
    y, x = quotient_and_rest(build.expr(counter), width)
    one_run = _for_run(block, [((build.plus(x, at), y), body) for at in range(run)])
    return (groups.counted_loop(counter, 0, width * height, run, one_run),)
