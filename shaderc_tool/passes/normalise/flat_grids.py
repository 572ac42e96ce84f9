"""Gives a grid the axes that its kernel takes apart by division.

    kernel k[M * N] { row = gid.x / N; col = gid.x % N; … }
        →   kernel k[N, M] { row = gid.y; col = gid.x; … }

Only then can a schedule see which cells share a row. It is done for kernels with loops.
"""

from __future__ import annotations

from dataclasses import replace

from shaderc_tool.analysis.effects import effects_of
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.digits import Digits, extent_of

_LEAST_SIDE = 8  # a shorter axis would leave part of each group idle


def unflatten_grid(kernel: n.Kernel, context: Context) -> n.Kernel:
    effects = effects_of(kernel)
    if kernel.workgroup or not effects.loops or effects.names.isdisjoint("/%"):
        return kernel
    digits = Digits(kernel)
    *kept, last = digits.axes
    for count in reversed(range(1, min(len(last), 3 - len(kept)))):
        axes = [*kept, *([digit] for digit in last[:count]), last[count:]]
        sides = [evaluate(extent_of(axis), context.values) or 0 for axis in axes]
        if min(sides[:-1]) >= _LEAST_SIDE:
            context.notes.append(f"its grid is taken as one of {len(axes)} axes")
            return replace(digits.regridded(axes), was_flat=True)
    return kernel
