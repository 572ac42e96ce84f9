"""Tells the passes that some uniform sizes are multiples of four, by spelling them so.

kernel k[W] { … $a[gid.x + W]$ … }   →   kernel k[(W >> 2) * 4] { … $a[gid.x + (W >> 2) * 4]$ … }
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from shaderc_tool.analysis.quads import QUAD
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.walk import N, substitute


def in_quads(root: N, sizes: Sequence[n.Symbol]) -> N:
    quads = {size: build.binary("*", build.binary(">>", size, 2), QUAD) for size in sizes}
    return substitute(root, quads)


def for_quads_and_otherwise(
    kernel: n.Kernel, sizes: Sequence[n.Symbol]
) -> tuple[n.Kernel, n.Kernel]:
    """Two copies, of which the host dispatches one. The first is for multiples of four."""

    def formulas(grid: tuple[n.Expr, ...]) -> tuple[n.Expr, ...]:
        return tuple(in_quads(side, sizes) for side in grid)

    rests = build.chain("+", (build.binary("%", size, QUAD) for size in sizes))
    for_quads = replace(
        in_quads(kernel, sizes),
        grid=formulas(kernel.grid),
        recomputed={function: formulas(grid) for function, grid in kernel.recomputed.items()},
        quad_sizes=tuple(sizes),
        only_if=build.binary("==", rests, 0),
    )
    return for_quads, replace(kernel, only_if=build.binary("!=", rests, 0))
