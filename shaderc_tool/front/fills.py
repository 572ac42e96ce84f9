"""The kernels that clear an object at a call, for a callee that declares it with `= value`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from shaderc_tool.analysis.effects import effects_of
from shaderc_tool.diagnostics.source import Span
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import filled
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.ir.stages import Stages, swap_groups


class Fill(NamedTuple):
    object: n.Object
    value: int | float

    def kernel(self, name: str, span: Span | None) -> n.Kernel:
        indices = [build.component(GID, axis) for axis in range(len(self.object.size))]
        cell = build.access(self.object, *indices, span=span)
        store = build.store(cell, filled(cell.type, self.value), span=span)
        return n.Kernel(name, self.object.size, None, (), (), (store,), span=span)


def without_idle_fills(
    stages: Iterable[n.Stage], fills: Mapping[str, Fill], cleared: Iterable[n.Object] = ()
) -> Stages:
    """Drops those whose object holds that value already. `fills` are by their kernels' names."""
    holds = {Fill(each, each.clear) for each in cleared if each.clear is not None}
    kept: list[n.Stage] = []
    for stage in stages:
        fill = fills.get(stage.name) if isinstance(stage, n.Kernel) else None
        if fill in holds:
            continue
        if isinstance(stage, n.Repeat):
            stage = stage._replace(body=without_idle_fills(stage.body, fills))
        written = (effects_of(kernel).writes for kernel in n.kernels_in([stage]))
        changed = set(swap_groups([stage])).union(*written)
        holds = {each for each in holds if each.object not in changed}
        if fill:
            holds.add(fill)
        kept.append(stage)
    return tuple(kept)
