"""Guesses, for the cost models, how long a loop is whose bounds come from data.

for (t < $length[gid.y]$) … $x[gid.x, t]$           →   as long as x's second side
for (j = $first[gid.x]$; j < …) … $values[j]$       →   a cell's share of `values`
"""

from __future__ import annotations

from math import prod

from shaderc_tool.analysis.indices import IndexForm, Indices, indices_in
from shaderc_tool.analysis.nests import count_of
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Values, evaluate
from shaderc_tool.ir.walk import walk


def expected_count(counter: n.Symbol, kernel: n.Kernel, values: Values) -> int | None:
    """That of the loop with this counter, for typical values."""
    count: int | None = evaluate(count_of(indices_in(kernel).loops[counter]), values)
    return guessed_count(counter, kernel, values) if count is None else count


def guessed_count(counter: n.Symbol, kernel: n.Kernel, values: Values) -> int | None:
    """The most that the objects which it indexes have room for. None unless data bounds it."""
    indices = indices_in(kernel)
    loop = indices.loops[counter]
    start, end = (indices.form(indices.numbering.form(b)[0]) for b in (loop.start, loop.end))
    if None not in end.irregular:
        return None
    counts = []
    for access in (node for node in walk(*loop.body) if isinstance(node, n.Access)):
        sides = [evaluate(side, values) or 0 for side in access.object.size]
        forms = indices.of(access)
        for form, side in zip(forms, sides if len(forms) > 1 else [prod(sides)], strict=False):
            if counter in form.strides and (stride := indices.expression(form.strides[counter])):
                room = side // abs(evaluate(stride, values) or 1)
                counts.append(room // _cells_sharing(start, form, indices, values))
    return min(counts, default=0) // (evaluate(loop.step) or 1) or None


def _cells_sharing(start: IndexForm, index: IndexForm, indices: Indices, values: Values) -> int:
    """Cells that start at different places divide the side among them."""
    sources = {*start.irregular, *start.strides, *index.irregular, *index.strides}
    axes = [axis for axis in indices.grid_axes if axis in sources]
    if None in sources and not axes:
        axes = indices.grid_axes
    return prod(indices.extent(axis, values) or 1 for axis in axes)
