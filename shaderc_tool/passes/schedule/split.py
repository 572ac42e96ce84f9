"""Splits a long loop across many groups, where the grid has too few cells to fill the device.

kernel k[1] { for (i < N) s += f(i); store(s); }
→   kernel k_parts[1, P] { for (i in part gid.y) s += f(i); $s_parts[gid.y] = s$; }
    kernel k[1] { for (p < P) s += $s_parts[p]$; store(s); }
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from shaderc_tool.analysis.effects import objects_written_by, own_effects
from shaderc_tool.analysis.nests import Nest, carried_by, nest_of
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.elements import ELEMENTS
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.ir.places import place_of
from shaderc_tool.ir.stages import counters_in
from shaderc_tool.ir.types import INT
from shaderc_tool.ir.walk import rewrite_statements, statements
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.schedule import groups
from shaderc_tool.passes.schedule.groups import Output


class Split(NamedTuple):
    kernel: n.Kernel
    loop: n.For
    level: int | None  # the one loop of the nest to divide; None divides all its rounds, in order
    parts: int
    keeps_nest: bool = False  # or else the divided loop becomes the innermost
    is_along_x: bool = False  # whether the parts lengthen a grid that is one row, or add an axis


def split_loop(
    split: Split, parts: n.Expr, unused_name: Callable[[str], str]
) -> tuple[n.Kernel, n.Kernel, list[n.Object]]:
    """The kernel that runs a shareable loop in parts, the one for the rest, and their temps.

    `parts` is the formula for their number.
    """
    kernel, loop = split.kernel, split.loop
    reductions, searches, _ = carried_by(loop)
    if counters_in(*kernel.grid):
        raise DeclinedError("its grid changes from round to round")
    # Both kernels run what comes before the loop, so that must find the same values in both.
    before = own_effects(*_ending_with(kernel.body, loop, ()), nest_of(loop).rounds)
    # Its stores are left to the second, so the loop must not need them.
    stored = {place for place in before.writes if isinstance(place, n.Object)}
    is_needed = before.is_opaque or not stored.isdisjoint(own_effects(loop).touches)
    if is_needed or not before.reads.isdisjoint(objects_written_by(kernel)):
        raise DeclinedError("the code before the loop touches what the kernel writes")
    if any(search.op in ("<=", ">=") and search.companions for search in searches):
        raise DeclinedError("its search keeps the last of equal values")

    cell = [build.component(GID, axis) for axis in range(len(kernel.grid))]
    part = build.local("part", INT)
    cells: n.Expr = build.builtin("max", build.chain("*", kernel.grid), 1)
    position = build.position_in(cell, kernel.grid)
    # Neighbouring invocations differ in their cells, unless a team adds up the parts of few.
    size, indices = (cells, parts), (position, build.expr(part))
    if split.level is None:
        size, indices = size[::-1], indices[::-1]
    temps = {}
    for variable in (*reductions, *(v for search in searches for v in search.variables)):
        name, element = unused_name(f"{variable.name}_parts"), ELEMENTS[str(variable.type)]
        temps[variable] = n.Object(name, "temp", "buffer", element, size)
    results = {v: build.access(temp, *indices) for v, temp in temps.items()}

    run = groups.restarts(reductions)
    run += _one_part(split, part, parts)
    run += (build.store(result, variable) for variable, result in results.items())
    whole_cell = [*cell, build.expr(0), build.expr(0)][:3]
    grid, own_part = (*kernel.grid, parts), {part: build.component(GID, min(len(cell), 2))}
    if split.is_along_x:
        grid = (build.binary("*", kernel.grid[0], parts),)
        x, own_part[part] = (build.binary(op, cell[0], cells) for op in "%/")
        whole_cell = [x, build.expr(0), build.expr(0)]
    elif len(cell) == 3:
        depth = kernel.grid[2]
        grid = (*kernel.grid[:2], build.binary("*", depth, parts))
        whole_cell[2], own_part[part] = (build.binary(op, cell[2], depth) for op in "%/")
    up_to_the_loop = rewrite_statements(
        n.Block(_ending_with(kernel.body, loop, tuple(run))),
        lambda node: () if isinstance(node, n.Assign) and place_of(node.target) in stored else node,
    )
    first = groups.at_cell(up_to_the_loop, whole_cell, own_part)

    merge: Output = [n.Reduce(build.expr(v), results[v], op) for v, op in reductions.items()]
    for search in searches:
        takes = tuple(build.store(variable, results[variable]) for variable in search.variables)
        merge.append(n.If(build.binary(search.op, results[search.best], search.best), takes))
    rest = groups.with_replaced(kernel.body, loop, (groups.counted_loop(part, 0, parts, 1, merge),))

    name = unused_name(f"{kernel.members[0]}_parts")
    producer = replace(kernel, name=name, fused=kernel.members, grid=grid, body=first.body)
    if len(grid) == len(cell) == 3:
        producer = replace(producer, was_flat=True)  # its z may now exceed the limit on groups
    return producer, replace(kernel, body=rest), list(temps.values())


def _ending_with(body: n.Body, loop: n.For, ending: n.Body) -> n.Body:
    """Only what leads to the loop, and then the ending in its place."""
    at = next(at for at, node in enumerate(body) if loop in statements(node))
    match body[at]:
        case n.Block(inner):
            ending = _ending_with(inner, loop, ending)
        case n.If(test, then, _) if loop in statements(*then):
            ending = (n.If(test, _ending_with(then, loop, ending)),)
        case n.If(test, _, otherwise):
            ending = (n.If(build.negation(test), _ending_with(otherwise, loop, ending)),)
    return body[:at] + ending


def _one_part(split: Split, part: n.Symbol, parts: n.Expr) -> n.Body:
    nest = nest_of(split.loop)
    if split.level is None:
        return _share_of(nest, part, parts)
    divided = nest.loops[split.level]
    if split.keeps_nest:
        share = _share_of(Nest((divided,), divided.body), part, parts)
        return groups.with_replaced((split.loop,), divided, share)
    *bounds, result = _share_of(nest._replace(loops=(divided,)), part, parts)
    for other in reversed(nest.loops):
        if other is not divided:
            result = replace(other, body=(result,))
    return *bounds, result


def _share_of(nest: Nest, part: n.Symbol, parts: n.Expr) -> n.Body:
    """The parts follow each other, so that a search finds the same first of equal values."""
    output: Output = []
    count = build.saved("rounds", nest.rounds, output)
    rounded_up = build.binary("/", build.binary("+", count, build.plus(parts, -1)), parts)
    length = build.saved("part_length", rounded_up, output)
    first = build.saved("first", build.binary("*", part, length), output)
    if not (evaluate(parts) and groups.divides(evaluate(parts), nest.rounds)):
        length = build.builtin("min", length, build.binary("-", count, first))
    turn = build.local("turn", INT)
    counters = nest.counters_at(build.binary("+", first, turn))
    body = (*(n.Declare(*pair) for pair in counters.items()), *nest.body)
    return *output, groups.counted_loop(turn, 0, length, 1, body)
