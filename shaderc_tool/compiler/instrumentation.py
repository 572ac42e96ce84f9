"""Builds the module that `run --check` runs."""

from __future__ import annotations

from collections.abc import Mapping

from shaderc_tool.analysis.effects import effects_of
from shaderc_tool.front.declarations import Floats
from shaderc_tool.front.program import Program
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.walk import walk
from shaderc_tool.passes.instrument import (
    FAULTS,
    Instrumenter,
    Site,
    as_loads_and_stores,
    by_field_objects,
)
from shaderc_tool.render import render


def instrumented(
    program: Program, macros: Mapping[str, str], tuned: Mapping[str, int], floats: Floats
) -> tuple[n.Module, tuple[Site, ...]]:
    """The first object after the user's holds the findings."""
    module, prefix = program.module(macros, tuned, floats), "check"
    while any(name.startswith(prefix) for name in module.identifiers):
        prefix += "X"
    by_field = by_field_objects(module)
    lowered = [as_loads_and_stores(kernel, module.objects, by_field) for kernel in module.kernels]
    effects = list(map(effects_of, lowered))
    checks = render(
        "kernels/checks.tmpl.j2",
        _=prefix,
        faults=FAULTS,
        sites=len(module.objects)
        + 1
        + sum(isinstance(node, n.Access | n.Index) for node in walk(*lowered)),
        objects=[(o, o.element) for o in module.objects],
        by_field=by_field,
        reread={place.name for each in effects for place in each.reads & each.writes},
    )
    instrumenter = Instrumenter(program.module(macros, tuned, floats, appended=checks), prefix)
    return instrumenter.instrumented(), tuple(instrumenter.sites)
