"""Finds the objects of which no two invocations touch the same cell."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from shaderc_tool.analysis import once
from shaderc_tool.analysis.effects import filtered_objects
from shaderc_tool.analysis.indices import IndexForm, Indices, indices_in
from shaderc_tool.analysis.numbering import as_constant
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.ir.places import root_of, targets
from shaderc_tool.ir.walk import statements, walk

Cells = dict[n.Object, list[n.Access]]


@once
def accesses_in(kernel: n.Kernel) -> Cells:
    found: Cells = defaultdict(list)
    for node in walk(kernel):
        if isinstance(node, n.Access):
            found[node.object].append(node)
    return dict(found)


def _stores_in(kernel: n.Kernel) -> Cells:
    found: Cells = defaultdict(list)
    for node in statements(kernel):
        for target, _ in targets(node.call if isinstance(node, n.Invoke) else node):
            if isinstance(cell := root_of(target), n.Access):
                found[cell.object].append(cell)
    return found


def is_touched_at_gid(kernel: n.Kernel, object_: n.Object) -> bool:
    """Whether every access is to the same cell: `[gid]`, or gid's position in the grid."""
    if object_ in filtered_objects(kernel):
        return False
    indices, cells = indices_in(kernel), accesses_in(kernel).get(object_, [])
    gid = [build.component(GID, axis) for axis in range(3)]
    by_position = indices.address(build.access(object_, *gid), build.padded(kernel.grid))
    by_axes = indices.of(build.access(object_, *gid[: len(object_.size)]))
    covers_the_grid = all(axis < len(object_.size) for axis in indices.grid_axes)
    own_cell = [by_axes] if covers_the_grid else []
    if not kernel.whole_groups:
        own_cell.append([by_position])
    addresses = [indices.address(cell, object_.size) for cell in cells]
    is_one_cell = all(address == addresses[0] for address in addresses)
    return is_one_cell and all(indices.of(cell) in own_cell for cell in cells)


def _are_apart(kernel: n.Kernel, cells: Sequence[n.Access]) -> bool:
    """Whether the indices tell each axis of `gid`, as `[2 * gid.x + 1, gid.y]` does."""
    indices = indices_in(kernel)
    forms = [indices.of(cell) for cell in cells]
    gid = build.access(cells[0].object, *(build.component(GID, axis) for axis in range(3)))
    position = indices.address(gid, build.padded(kernel.grid))
    if not kernel.whole_groups and all(form == [position] for form in forms):
        return True
    columns = list(zip(*forms, strict=True)) if len(set(map(len, forms))) == 1 else []
    if all(form == forms[0] for form in forms):
        columns += [(dividend,) for dividend in indices.dividends(cells[0])]
    return all(any(_tells(axis, each, indices) for each in columns) for axis in indices.grid_axes)


def _tells(axis: int, coordinates: Sequence[IndexForm], indices: Indices) -> bool:
    """Whether two invocations that differ along the axis differ in all of these coordinates."""
    first = coordinates[0]
    other_axes = {each for each in first.strides if isinstance(each, int)} - {axis}
    if first.irregular or other_axes or axis not in first.strides:
        return False
    if any((each.strides, each.rest) != (first.strides, first.rest) for each in coordinates):
        return False
    # What the offsets and the loops' counters add must stay within one stride.
    offsets = [each.offset for each in coordinates]
    counters = {each: stride for each, stride in first.strides.items() if each != axis}
    spread = indices.span(first._replace(strides=counters), {})
    stride = as_constant(first.strides[axis])
    if spread is None or not stride:  # one of them is no plain number
        return False
    return max(offsets) - min(offsets) + spread <= abs(stride)


def contested_fields(kernel: n.Kernel, *, counts_reads: bool) -> dict[n.Object, n.Access]:
    """Each object with a write to a field of a cell that may be another invocation's too."""
    partial: dict[n.Object, n.Access] = {}
    for node in statements(kernel):
        if isinstance(node, n.Assign):
            cell = root_of(node.target)
            if isinstance(cell, n.Access) and node.target.type != cell.type:
                partial.setdefault(cell.object, cell)
    if not partial:
        return {}
    cells = accesses_in(kernel) if counts_reads else _stores_in(kernel)
    return {o: cell for o, cell in partial.items() if not _are_apart(kernel, cells[o])}
