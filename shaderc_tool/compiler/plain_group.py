"""Tells when a software renderer is best left with the work group of `-O0`, which is a square."""

from __future__ import annotations

from math import prod

from shaderc_tool.analysis.effects import effects_of
from shaderc_tool.analysis.indices import indices_in
from shaderc_tool.analysis.nests import typical_values
from shaderc_tool.analysis.numbering import as_constant
from shaderc_tool.analysis.ownership import accesses_in
from shaderc_tool.compiler.workload import Workload
from shaderc_tool.devices.workgroups import ceil_div, workgroups
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate

_CACHE_BYTES = 1 << 21  # of a core
_FEW_ACCESSES, _FEW_OPERATIONS = 3, 8
_PIXEL_ACCESSES = 8  # that copy four channels
_ROW, _LITTLE_WASTE = 32, 1.07
_STEEP = 8  # rows that a row of cells crosses
_CHANNELS = 3, 4


def plain_group(workload: Workload) -> n.Triple | None:
    """None unless long rows would gain nothing, or lose, for a kernel with no long loop."""
    if not workload.is_brief_on_cpu or workload.packing or not workload.layout.contiguous_axes:
        return None
    if effects_of(workload.kernel).atomics:
        return None
    group = workgroups(workload.grid, "default", workload.profile)[0]
    if group[0] != _ROW:
        return None
    # PoCL makes good code of interleaved loads only in a row that it unrolls.
    if (
        workload.machine.unrolls_rows
        and _is_light(workload, _PIXEL_ACCESSES)
        and _has_gaps(workload)
    ):
        return group
    launched = prod(map(ceil_div, workload.grid, group)) * prod(group)
    if launched > _LITTLE_WASTE * workload.cells or workload.layout.contiguous_axes != {0}:
        return None
    is_small = _is_light(workload, _FEW_ACCESSES) and _fits_the_cache(workload)
    return group if is_small or _gathers(workload) else None


def is_best_as_written(workload: Workload) -> bool:
    """For a kernel that keeps the plain group. PoCL vectorises across it better than a tile can."""
    return workload.machine.unrolls_rows and (
        _is_light(workload, _PIXEL_ACCESSES) or _gathers(workload)
    )


def _is_light(workload: Workload, most_accesses: int) -> bool:
    """Whether a cell does little more than copy a few scalars."""
    reuse = workload.reuse
    accesses, operations = (sum(each.values()) for each in (reuse.accesses, reuse.operations))
    return reuse.is_scalar and accesses <= most_accesses and operations <= _FEW_OPERATIONS


def _fits_the_cache(workload: Workload) -> bool:
    context = workload.context
    return (
        sum(
            prod(evaluate(side, context.values) or 1 for side in context.sizes[each])
            * each.element.bytes
            for each in accesses_in(workload.flattened)
        )
        <= _CACHE_BYTES
    )


def _gathers(workload: Workload) -> bool:
    """Whether a row of cells reads along a slant, as a rotation does."""
    kernel, context = workload.flattened, workload.context
    ends = [typical_values(kernel, context.values, further_x) for further_x in (0, _ROW)]
    for object_, accesses in accesses_in(kernel).items():
        for access in accesses:
            for row in build.scalar_indices(access, len(context.sizes[object_]))[1:2]:
                first, last = (evaluate(row, values) for values in ends)
                if first is not None and last is not None and abs(last - first) >= _STEEP:
                    return True
    return False


def _has_gaps(workload: Workload) -> bool:
    kernel, sizes = workload.flattened, workload.context.sizes
    strides = (
        indices_in(kernel).address(access, sizes[object_]).strides.get(0)
        for object_, accesses in accesses_in(kernel).items()
        for access in accesses
    )
    return any(stride and as_constant(stride) in _CHANNELS for stride in strides)
