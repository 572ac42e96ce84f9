"""Reads a grid from the device once, before a `repeat` in whose rounds it cannot change.

repeat (n) { step.read.grid; step; }   →   step.read.grid; repeat (n) { step; }
"""

from __future__ import annotations

from collections.abc import Iterable

from shaderc_tool.analysis.effects import effects_of, may_fault, own_effects
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.places import Place
from shaderc_tool.ir.stages import Stages, map_stages, swap_groups
from shaderc_tool.ir.walk import walk


def with_grids_read_once(stages: Iterable[n.Stage]) -> Stages:
    return map_stages(stages, lambda s: _hoisted(s) if isinstance(s, n.Repeat) else [s])


def _hoisted(repeat: n.Repeat) -> list[n.Stage]:
    kernels = n.kernels_in(repeat.body)
    grids = {kernel.device_grid.reader: kernel.grid for kernel in kernels if kernel.device_grid}
    changing: set[Place] = {repeat.counter, *swap_groups(repeat.body)}
    kernels += [kernel.finisher[0] for kernel in kernels if kernel.finisher]
    changing.update(*(effects_of(kernel).writes for kernel in kernels))

    def is_steady(stage: n.Stage) -> bool:
        if not (isinstance(stage, n.Kernel) and stage.name in grids):
            return False
        # It will count the groups too, along the grid's other axes as well.
        reads = own_effects(stage, *grids[stage.name]).reads
        return reads.isdisjoint(changing) and all(map(_is_harmless, walk(*stage.body)))

    readers = list(filter(is_steady, repeat.body))
    return [*readers, repeat._replace(body=tuple(s for s in repeat.body if s not in readers))]


def _is_harmless(node: n.Node) -> bool:
    """Also where the `repeat` has no rounds."""
    if isinstance(node, n.Access):
        return all(evaluate(index) is not None for index in node.indices)
    return not may_fault(node)
