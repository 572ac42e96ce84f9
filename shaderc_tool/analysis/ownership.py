"""Finds the objects of which no two invocations touch the same cell."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence

from shaderc_tool.analysis.effects import Analysis, root_of, targets
from shaderc_tool.analysis.numbering import Form, Numbering, Polynomial
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.ir.walk import symbols, walk


def touched_by_one(kernel: n.Kernel, *, counts_reads: bool) -> set[n.Object]:
    """Those whose index tells each axis of `gid`, as `[2 * gid.x + 1, gid.y]` does."""
    analysis = Analysis(kernel.functions)
    code = (*kernel.functions, *kernel.body)
    numbering = Numbering(analysis.of(*code).writes)
    gid = [build.component(GID, axis) for axis in range(3)]
    group = kernel.workgroup if kernel.whole_groups and kernel.workgroup else (1, 1, 1)
    sides = zip(gid, build.padded(kernel.grid), group, strict=True)
    axes = [numbering.form(at)[0] for at, size, side in sides if not evaluate(size) == side == 1]
    # What is the same for all invocations, such as the `H` in `H - 1 - gid.y`.
    same = {
        atom
        for symbol, name in symbols(*code).items()
        if symbol.kind is n.Kind.PARAM
        for polynomial in numbering.form(name)
        for atoms, _ in polynomial
        for atom in atoms
    }
    indices: dict[n.Object, list[Form]] = defaultdict(list)
    for node in walk(*code):
        if isinstance(node, n.Declare) and node.value and analysis.of(node.value).is_pure:
            numbering.define(node.symbol, node.value)
        for cell in [node] if counts_reads else [root_of(target) for target, _ in targets(node)]:
            if isinstance(cell, n.Access):
                indices[cell.object].append(sum(map(numbering.form, cell.indices), ()))
    x, y, z = gid
    width, height, _ = build.padded(kernel.grid)
    row = build.binary("+", y, build.binary("*", height, z))
    linear = [
        numbering.form(build.binary("+", x, build.binary("*", width, rows)))
        for rows in ((row, y) if evaluate(build.padded(kernel.grid)[2]) == 1 else (row,))
    ]

    def is_own(forms: list[Form]) -> bool:
        if not axes or (len(set(forms)) == 1 and forms[0] in linear and not kernel.whole_groups):
            return True
        if len(set(map(len, forms))) > 1:
            return False
        columns = list(zip(*forms, strict=True))
        return all(any(_tells(axis, column, same) for column in columns) for axis in axes)

    return {object_ for object_, forms in indices.items() if is_own(forms)}


def _tells(axis: Polynomial, coordinates: Sequence[Polynomial], same: Collection[int]) -> bool:
    """Whether these coordinates of two invocations differ when the axis does."""
    ((axis_atoms, _),) = axis
    terms = [dict(coordinate) for coordinate in coordinates]
    offsets = [each.pop((), 0) for each in terms]
    if any(each != terms[0] for each in terms):
        return False
    stride = terms[0].pop(axis_atoms, 0)
    is_rest_same = all(atom in same for atoms in terms[0] for atom in atoms)
    return is_rest_same and max(offsets) - min(offsets) < abs(stride)
