"""Reorders a filter's loops, so that the cells of a tile share the loads that overlap.

    for (j < 21) for (i < 21) s += $a[x + i, y + j]$;
    →   for (i < 21) { s += $a[x + i, y]$; s += $a[x + i, y + 1]$; … }

In a tile that is 8 rows high, those 21 loads of each cell are then 28 in all.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from math import prod
from typing import NamedTuple

from shaderc_tool.analysis import once
from shaderc_tool.analysis.effects import first_qualified, own_effects
from shaderc_tool.analysis.indices import indices_in
from shaderc_tool.analysis.loops import counter_values, round_count
from shaderc_tool.analysis.nests import carried_by, nest_of, outermost_loops
from shaderc_tool.analysis.numbering import as_constant
from shaderc_tool.analysis.variance import has_outside_effects, variance_in
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.walk import walk
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.schedule import groups
from shaderc_tool.passes.schedule.unroll import written_out

_LEAST_ROUNDS = 5  # fewer are unrolled wherever they stand
_MOST_ROUNDS = 33  # that are written out
_LONGER_CODE = 4  # than other loops may have, since most of the copies' loads and indices merge
_LONGEST_STRIDE = 2  # of the cells, in rounds


class Slide(NamedTuple):
    """From one cell to the next along an axis, a load moves as it does in a few rounds."""

    outermost: n.For
    loop: n.For  # of that one's nest
    axis: int
    loads: int  # in a round, that slide


@once
def slides_in(kernel: n.Kernel) -> list[Slide]:
    """Those of the nests whose rounds may run in any order."""
    found: list[Slide] = []
    for outermost in () if first_qualified(kernel, "precise") else outermost_loops(kernel.body):
        if not isinstance(outermost, n.For) or has_outside_effects(own_effects(outermost)):
            continue
        nest, (_, searches, others) = nest_of(outermost), carried_by(outermost)
        if searches or others or own_effects(*nest.body).loops:
            continue
        loads = [node for node in walk(*nest.body) if isinstance(node, n.Access)]
        for loop in nest.loops:
            axes = Counter(axis for load in loads for axis in _axes_that_slide(kernel, load, loop))
            is_short = (round_count(loop, {}) or _LEAST_ROUNDS) < _LEAST_ROUNDS
            if not (is_short or variance_in(kernel).of(loop.start, loop.end)):
                found += (Slide(outermost, loop, *pair) for pair in sorted(axes.items()))
    return found


def _axes_that_slide(kernel: n.Kernel, load: n.Access, loop: n.For) -> list[int]:
    """Along them, the load depends on the counter and the axis only through one sum of the two."""
    indices = indices_in(kernel)
    sums = [form.strides for form in indices.sums_within(*load.indices)]

    def slides(axis: int) -> bool:
        ratios = {
            (strides.get(axis), strides.get(loop.counter))
            for strides in sums
            if axis in strides or loop.counter in strides
        }
        if len(ratios) != 1:
            return False
        ((per_cell, per_round),) = ratios
        if not (per_cell and per_round):
            return False
        cell, round_ = as_constant(per_cell), as_constant(per_round)
        is_near = cell and round_ and abs(cell / round_) in range(1, _LONGEST_STRIDE + 1)
        return bool(is_near) or per_cell == per_round

    return list(filter(slides, indices.grid_axes))


def slide_loops(kernel: n.Kernel, context: Context) -> n.Kernel:
    """For a flattened kernel that is about to be tiled."""
    size, body = context.schedule.tile.size, kernel.body
    slides = sorted(slides_in(kernel), key=lambda slide: size[slide.axis])
    for outermost, loop, axis, _ in {s.outermost: s for s in slides if size[s.axis] > 1}.values():
        nest = nest_of(outermost)
        inner = replace(loop, body=nest.body)
        most = _LONGER_CODE * context.most_tiled_nodes // (own_effects(inner).size * prod(size))
        if known := counter_values(inner, min(most, _MOST_ROUNDS)):
            code = written_out(inner, *known)
        elif context.schedule.unroll > 1:
            code = (inner,)
        else:
            continue
        for other in reversed(nest.loops):
            if other is not loop:
                code = (replace(other, body=code),)
        body = groups.with_replaced(body, outermost, code)
        note = f"the rounds of '{loop.counter.name}' share their loads along {'xyz'[axis]}"
        context.notes.append(note)
    return kernel if body is kernel.body else replace(kernel, body=body)
