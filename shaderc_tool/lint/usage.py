"""Declarations that nothing uses."""

from __future__ import annotations

from collections.abc import Iterator

from shaderc_tool.analysis.effects import Effects, effects_of
from shaderc_tool.diagnostics.errors import Diagnostic
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.stages import repeats_in, swap_groups
from shaderc_tool.ir.walk import symbols


def lint_usage(module: n.Module) -> Iterator[Diagnostic]:
    effects = Effects(map(effects_of, module.kernels))
    sizes = [size for object_ in module.objects for size in object_.size]
    counts = [repeat.rounds for repeat in repeats_in(module.stages)]
    used = symbols(*module.kernels, *sizes, *counts)
    grids = {kernel.device_grid.object for kernel in module.kernels if kernel.device_grid}
    swapped = swap_groups(module.stages)
    for symbol, _ in module.params:
        if symbol not in used:
            yield Diagnostic(
                f"the parameter '{symbol.name}' is unused", symbol.span, "remove it", "warning"
            )
    for object_ in module.objects:
        if object_ in swapped or object_ in grids:
            continue
        if object_.span and object_.span.file.called_at:
            continue  # a callee's own, such as an output that this call does not want
        if object_.role == "out" and object_ not in effects.writes:
            message = f"the `out` object '{object_.name}' is never written"
            yield Diagnostic(message, object_.span, "write it, or remove it", "warning")
        elif object_ not in (effects.reads if object_.role == "temp" else effects.touches):
            fix = "remove it, and any writes to it" if object_ in effects.writes else "remove it"
            yield Diagnostic(f"the object '{object_.name}' is unused", object_.span, fix, "warning")
