"""Builds the plan of a checked run: the kernels as scheduled, with their accesses instrumented."""

from __future__ import annotations

from dataclasses import replace

from shaderc_tool.analysis.ownership import contested_fields
from shaderc_tool.compiler.variant import Environment, Variant
from shaderc_tool.passes.instrument.appends import appended_objects
from shaderc_tool.passes.instrument.kernels import instrument
from shaderc_tool.passes.schedule import Schedule
from shaderc_tool.plan.plan import Plan


def instrumented_plan(environment: Environment, variant: Variant, schedule: Schedule) -> Plan:
    # Invocations may share these objects' cells, which can be told only before scheduling.
    by_field = {
        object_
        for kernel in variant.kernels.values()
        for object_ in contested_fields(kernel, counts_reads=True)
        if object_.storage != "texture"
    }
    scheduled = variant.scheduled_module(schedule.kernels)
    module, checks = instrument(
        scheduled,
        by_field,
        appended_objects(variant.file.module),
        as_written=not environment.options.optimize,
    )
    as_it_stands = environment._replace(options=environment.options._replace(optimize=0))
    plan = Variant(as_it_stands, module, variant.params, schedule._replace(kernels={})).plan({})
    return replace(plan, sites=tuple(checks.sites), findings=checks.objects[0].name)
