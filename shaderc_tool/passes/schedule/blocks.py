"""Makes a group compute a block of cells, from operands that it stages in shared memory.

    for (each long loop) sums = the loop, for all cells of the tile;
    for (each cell of the tile) the rest of the kernel;

`block_layout.py` says whose each cell is, `staging.py` writes the loops, and `endings.py` the rest.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from math import prod

from shaderc_tool.analysis.variance import ALL_AXES
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import INT
from shaderc_tool.ir.walk import scoped
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.schedule import Cell, groups
from shaderc_tool.passes.schedule.block_layout import Block, quotient_and_rest
from shaderc_tool.passes.schedule.contraction import Sum, contractions_of, sums_of
from shaderc_tool.passes.schedule.endings import for_run, has_nan, with_own_loops, with_sums
from shaderc_tool.passes.schedule.groups import Output
from shaderc_tool.passes.schedule.masks import label, project
from shaderc_tool.passes.schedule.shareable import check_round_counts
from shaderc_tool.passes.schedule.staging import Staging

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
        endings = (n.If(has_nan(list(variables)), _as_written(kernel, block), endings),)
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
        bodies = []
        for cell in cells[first : first + run]:
            own = {total: by_cell[cell] for total, by_cell in totals.items()}
            bodies.append((block.coordinates(cell), with_sums(kernel, own)))
        yield for_run(block, bodies)


def _as_written(kernel: n.Kernel, block: Block) -> n.Body:
    (width, height, _), run = block.tile.size, block.stored_run
    body, counter = with_own_loops(kernel), build.local("cell", INT)
    y, x = quotient_and_rest(build.expr(counter), width)
    cells = (block.coordinates((build.plus(x, at), y)) for at in range(run))
    one_run = for_run(block, [(cell, body) for cell in cells])
    return (groups.counted_loop(counter, 0, width * height, run, one_run),)
