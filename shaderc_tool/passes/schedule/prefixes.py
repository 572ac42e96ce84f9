"""Makes one running loop of those that the cells along an axis each begin anew.

    kernel k[N, R] { s = 0; for (i <= gid.x) s += $a[i, gid.y]$; use(gid.x, s); }
    →   kernel k[R] { s = 0; for (i < N) { s += $a[i, gid.x]$; use(i, s); } }

A loop from `gid.x` to the end runs backwards, if it only accumulates.
"""

from __future__ import annotations

from dataclasses import replace

from shaderc_tool.analysis.effects import effects_in, objects_written_by, own_effects
from shaderc_tool.analysis.indices import indices_in
from shaderc_tool.analysis.nests import carried_by, is_storable, outermost_loops
from shaderc_tool.analysis.numbering import as_constant
from shaderc_tool.analysis.variance import Variance, has_outside_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.ir.types import INT
from shaderc_tool.ir.walk import fresh_copy
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.schedule import groups
from shaderc_tool.passes.schedule.excerpt import LeadUp


def with_prefixes_shared(kernel: n.Kernel) -> n.Kernel:
    """For a flattened kernel."""
    match list(outermost_loops(kernel.body)):
        case [n.For() as loop] if loop in kernel.body and evaluate(loop.step) == 1:
            pass
        case _:
            raise DeclinedError("it has no one loop that all its cells come to")
    reductions, searches, others = carried_by(loop)
    carried = [*reductions, *(v for s in searches for v in s.variables), *others]
    if own_effects(*loop.body).loops or not all(is_storable(v.type) for v in carried):
        raise DeclinedError("its loop has an inner one, or carries more than numbers")
    turn = build.local("turn", INT)
    bounded = _with_guard_as_bound(loop, kernel)
    axis, place, counter, is_inclusive = _direction_of(bounded, kernel, build.expr(turn))
    tests = [] if is_inclusive else [build.binary(">", turn, 0)]
    one_round = n.Block(groups.only_if(tests, (n.Declare(loop.counter, counter), *bounded.body)))
    running = groups.counted_loop(turn, 0, kernel.grid[axis], 1, [one_round])
    # What no round has set yet, a cell finds as it was before the loop.
    uses = tuple(build.temporary("used", build.expr(variable)) for variable in carried)
    *start, _ = LeadUp(kernel, loop, (n.Block((running, *uses)),)).body
    effects = effects_in(kernel).of(*start, running)
    if has_outside_effects(effects) or not effects.reads.isdisjoint(objects_written_by(kernel)):
        raise DeclinedError("its loop touches what the kernel writes")
    if Variance(replace(kernel, body=())).of(*start, running) >> axis & 1:
        raise DeclinedError("its rounds differ from cell to cell")

    # Each cell runs a copy of the kernel, which takes the results so far.
    so_far = {replace(v): build.expr(v) for v in sorted(carried, key=lambda v: v.name)}
    takes = tuple(build.store(variable, stand_in) for stand_in, variable in so_far.items())
    one_cell = fresh_copy(groups.with_replaced(kernel.body, loop, takes), so_far)
    body = *start, replace(running, body=(one_round, *one_cell))
    cell = [build.component(GID, 0), build.component(GID, 1)]
    cell.insert(axis, place)
    grid = kernel.grid[:axis] + kernel.grid[axis + 1 :] or (build.expr(1),)
    return replace(kernel, grid=grid, body=groups.at_cell(n.Block(body), cell).body, was_flat=True)


def _with_guard_as_bound(loop: n.For, kernel: n.Kernel) -> n.For:
    """`for (i < N) if (i <= gid.x) …   →   for (i <= gid.x) …`, in a grid of N."""
    form = indices_in(kernel).numbering.form
    match loop.body:
        case [n.If(n.Binary("<" | "<=" as op, n.Name(loop.counter), limit), inner, ())]:
            for axis, size in enumerate(kernel.grid):
                if (form(limit), form(loop.end)) == (form(build.component(GID, axis)), form(size)):
                    return replace(loop, end=build.plus(limit, int(op == "<=")), body=inner)
    return loop


def _direction_of(loop: n.For, kernel: n.Kernel, turn: n.Expr) -> tuple[int, n.Expr, n.Expr, bool]:
    """The axis; the cell and the counter in that turn; and whether the first cell has a round."""
    form = indices_in(kernel).numbering.form
    only_accumulates = not (carried_by(loop).searches or carried_by(loop).others)

    def gap(first: n.Expr, second: n.Expr) -> int | None:
        return as_constant(form(build.binary("-", first, second))[0])

    for axis, size in enumerate(kernel.grid):
        own, start = build.component(GID, axis), evaluate(loop.start)
        beyond = gap(loop.end, own)
        if start is not None and beyond is not None and 0 <= beyond - start <= 1:
            return axis, turn, build.plus(turn, beyond - 1), beyond > start
        if only_accumulates and gap(loop.end, size) == 0 and gap(loop.start, own) in (0, 1):
            place = build.binary("-", build.plus(size, -1), turn)
            is_inclusive = gap(loop.start, own) == 0
            return axis, place, build.plus(place, 0 if is_inclusive else 1), is_inclusive
    raise DeclinedError("no cell's rounds are those of its neighbour, and one more")
