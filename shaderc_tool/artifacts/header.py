"""A plan, or its variants, as one C header, with which an app needs no library."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

from shaderc_tool.artifacts import c_text, c_variants
from shaderc_tool.artifacts.c_params import Field
from shaderc_tool.artifacts.c_sources import Sources, digest
from shaderc_tool.artifacts.c_tables import Tables
from shaderc_tool.artifacts.c_variants import Variant
from shaderc_tool.devices.renderers import PATTERNS
from shaderc_tool.ir.intrinsics import COUNTERS
from shaderc_tool.ir.types import base_of
from shaderc_tool.passes.workarounds.loop_budget import BUDGET
from shaderc_tool.plan.plan import Plan, expect_plan
from shaderc_tool.render import render
from shaderc_tool.targets.identifiers import identifier
from shaderc_tool.targets.registry import TARGETS
from shaderc_tool.targets.target import HostCode, Target
from shaderc_tool.targets.vulkan.features import STRUCT_OF_FEATURE


def _host_code(target: Target, fields: Iterable[Field]) -> HostCode | None:
    code = target.host_code
    has_doubles = any(base_of(field.param.symbol.type) == "double" for field in fields)
    return None if code and code.refuses_doubles and has_doubles else code


def _dispatch_names(kernels: Sequence[str]) -> list[str]:
    """A call's `blur.rows` is `blur_rows`, unless another kernel would be that too."""
    names = [kernel.replace("-", "_to_") for kernel in kernels]
    plain = [name.replace(".", "_") for name in names]
    counts = Counter(plain)
    return [
        identifier(wish if counts[wish] == 1 else name)
        for name, wish in zip(names, plain, strict=True)
    ]


def header(plan: Plan, name: str | None = None) -> str:
    """Its identifiers start with `name`, which defaults to the kernel file's."""
    expect_plan(plan)
    return header_of_variants([Variant(plan)], name or plan.name)


def header_of_variants(variants: Sequence[Variant], name: str) -> str:
    """The first variant is the one that an app gets unless it chooses."""
    prefix, plans = identifier(name), [variant.plan for variant in variants]
    target, sources = TARGETS[plans[0].target], Sources(prefix)
    c_variants.check_one_interface(plans)
    common = c_variants.common_objects(plans)
    pipelines = [
        Tables(
            plan,
            f"{prefix}_variant_{index}" if index else prefix,
            sources,
            c_variants.objects_in_order(plan, common),
        )
        for index, plan in enumerate(plans)
    ]
    return render(
        "c/header.h.j2",
        prefix=prefix,
        title=target.required_by(shader for plan in plans for shader in plan)["api"],
        hash=digest("".join(map(str, plans))),
        fields=pipelines[0].fields,
        objects=common,
        loop_flag=plans[0].loop_flag,
        dispatches=_dispatch_names(c_variants.common_kernels(plans)),
        sources=sources,
        pipelines=pipelines,
        is_varied=variants[0].storage is not None,
        variants=[
            c_variants.variant_row(variant, tables.prefix)
            for variant, tables in zip(variants, pipelines, strict=True)
        ],
        renderer_patterns=PATTERNS,
        host_code=_host_code(target, pipelines[0].fields),
        loop_budget=BUDGET,
        counters=COUNTERS,
        feature_structs=len({each.name for each in STRUCT_OF_FEATURE.values()}),
        identifier=identifier,
        c=c_text,
    )
