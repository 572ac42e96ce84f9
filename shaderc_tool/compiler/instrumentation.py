"""Builds the plan of a run that is checked, or that fixes the bits of `mediump`."""

from __future__ import annotations

from dataclasses import replace

from shaderc_tool.analysis.ownership import contested_fields
from shaderc_tool.compiler.variant import Environment, Variant
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.stages import map_kernels, swap_groups
from shaderc_tool.passes.instrument.appends import appended_objects
from shaderc_tool.passes.instrument.half_precision import in_16_bits
from shaderc_tool.passes.instrument.kernels import instrument
from shaderc_tool.passes.instrument.messages import log_messages
from shaderc_tool.passes.schedule import Schedule
from shaderc_tool.plan.plan import Plan
from shaderc_tool.targets.registry import TARGETS


def instrumented_plan(environment: Environment, variant: Variant, schedule: Schedule) -> Plan:
    """The kernels are changed as they are scheduled, and then compiled at -O0."""
    options, module = environment.options, variant.scheduled_module(schedule.kernels)
    target, features = options.target, variant.context.features
    if options.mediump_bits:
        features -= {"shaderFloat16"}
        target = TARGETS[target].ignoring_precision or target
    if options.mediump_bits == 16:
        module = module._replace(stages=map_kernels(module.stages, in_16_bits))

    def plan_of(module: n.Module) -> Plan:
        as_it_stands = environment._replace(options=options._replace(optimize=0, target=target))
        unscheduled = schedule._replace(kernels={})
        return Variant(as_it_stands, module, variant.params, unscheduled, features).plan({})

    if not options.check:
        return plan_of(module)
    # Invocations may share these objects' cells, which can be told only before scheduling.
    by_field = {
        object_
        for kernel in variant.kernels.values()
        for object_ in contested_fields(kernel, counts_reads=True)
        if object_.storage != "texture"
    }
    # The records of swapped objects are swapped too, and so must be alike.
    groups = swap_groups(module.stages)
    by_field.update(*[groups.get(object_, ()) for object_ in by_field])
    appended = appended_objects(variant.file.module)
    module, checks = instrument(module, by_field, appended, as_written=not options.optimize)
    module, log = log_messages(module)
    findings = checks.objects[0].name
    return replace(plan_of(module), sites=tuple(checks.sites), findings=findings, messages=log)
