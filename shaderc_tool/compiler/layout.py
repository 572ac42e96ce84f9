"""Along which axes of its grid a kernel's memory lies side by side."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from typing import NamedTuple

from shaderc_tool.analysis.effects import touches_objects
from shaderc_tool.analysis.indices import Indices, indices_in
from shaderc_tool.analysis.nests import nest_of, outermost_loops
from shaderc_tool.analysis.numbering import constant
from shaderc_tool.analysis.ownership import accesses_in
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate

_MANY_ROUNDS = 64
_UNIT_STRIDES = constant(1), constant(-1)
_SHORT_STRIDES = [constant(stride) for stride in range(-4, 5)]


class Layout(NamedTuple):
    """Of the accesses that no two cells share. It is empty for a grid of one axis."""

    contiguous_axes: Set[int] = frozenset()  # the first stands in where no stride is 1
    cached_axes: Set[int] = frozenset()  # along which neighbours may share a cache line
    has_unit_strides: bool = False  # whether each access has one
    is_irregular_along_x: bool = False  # whether one has no stride there, as after `%` or `clamp`


def layout_of(kernel: n.Kernel, sizes: Mapping[n.Object, Sequence[n.Expr]]) -> Layout:
    indices = indices_in(kernel)
    if len(axes := indices.grid_axes) < 2:
        return Layout()
    contiguous, is_scattered, has_unit_strides = set(), False, True
    is_irregular_along_x = False
    for object_, accesses in accesses_in(_busy_part(kernel)).items():
        for access in accesses:
            form = indices.address(access, sizes[object_])
            is_irregular_along_x |= 0 in form.irregular
            if not all(axis in form.strides or axis in form.irregular for axis in axes):
                continue
            unit = next((axis for axis in axes if form.strides.get(axis) in _UNIT_STRIDES), None)
            contiguous.add(axes[0] if unit is None else unit)
            if unit is None:
                has_unit_strides = False
                if form.strides.get(axes[0]) not in _SHORT_STRIDES:
                    is_scattered |= _leaves_its_row(access, axes[0], indices)
    cached = set(axes[:2]) if is_scattered and len(contiguous) == 1 else contiguous
    return Layout(contiguous, cached, has_unit_strides, is_irregular_along_x)


def _busy_part(kernel: n.Kernel) -> n.Kernel:
    """Beside its long loops, the few accesses around them do not count."""
    loops = tuple(loop for loop in outermost_loops(kernel.body) if _has_many_rounds(loop))
    return replace(kernel, body=loops) if loops else kernel


def _has_many_rounds(loop: n.For | n.Loop) -> bool:
    rounds = evaluate(nest_of(loop).rounds) if isinstance(loop, n.For) else None
    return touches_objects(loop) and (rounds or 0) >= _MANY_ROUNDS


def _leaves_its_row(access: n.Access, axis: int, indices: Indices) -> bool:
    """Whether it may, from one cell to the next along the axis. Any linear index may."""
    forms = [indices.form(p) for index in access.indices for p in indices.numbering.form(index)]
    return any(axis in form.strides or axis in form.irregular for form in forms[1:] or forms)
