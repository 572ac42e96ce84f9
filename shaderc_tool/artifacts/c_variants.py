"""What the variants in one header have in common, and how an app tells them apart."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from shaderc_tool.artifacts import c_text
from shaderc_tool.devices.limits import lowest_known
from shaderc_tool.diagnostics.errors import CompileError, UsageError
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import Struct, Type, dimensions
from shaderc_tool.plan.parameters import json_value
from shaderc_tool.plan.plan import Plan
from shaderc_tool.plan.resource import Resource


class Variant(NamedTuple):
    plan: Plan
    # As `--vary` spells them, or None without it.
    storage: str | None = None
    precision: str | None = None


def _spelled(type_: Type) -> str:
    """With a struct's members, since the header has one C struct for all variants."""
    item, lengths = dimensions(type_)
    if not isinstance(item, Struct):
        return str(type_)
    members = "".join(f" {_spelled(each.type)} {name};" for name, each in item.members.items())
    return f"{item} {{{members} }}" + "".join(f"[{length}]" for length in lengths)


def _described(object_: n.Object) -> str:
    """Other elements than structs may differ, as the app finds them in each variant's tables."""
    record = object_.element.record
    contents = f" of {_spelled(record)}" if isinstance(record, Struct) else ""
    return f"an `{object_.role}` object{contents}"


def _interface(plan: Plan) -> dict[str, str]:
    """What an app's code relies on, by name."""
    params = {
        param.name: f"a parameter of type {_spelled(param.symbol.type)}"
        f" and default {json_value(param)}"
        for param in plan.params
        if not param.inlined
    }
    objects = (object_ for object_ in plan.objects if object_.role != "temp")
    return params | {object_.name: _described(object_) for object_ in objects}


def check_one_interface(plans: Sequence[Plan]) -> None:
    """They may differ through `#if`, as devices define macros."""
    first = _interface(plans[0])
    for plan in plans[1:]:
        if plan.target != plans[0].target:
            message = f"one header cannot hold both {plans[0].target} and {plan.target}"
            raise UsageError(message, fix="choose one with --target")
        other = _interface(plan)
        for name in first | other:
            if first.get(name) != other.get(name):
                raise CompileError(
                    f"'{name}' is {first.get(name, 'missing')} in one variant of the header,"
                    f" and {other.get(name, 'missing')} in another",
                    fix="declare it alike in all variants, or write them to a folder",
                )


def variant_row(variant: Variant, prefix: str) -> c_text.Row:
    """Its `gpushade_variant`. Its functions start with `prefix`."""
    profile = variant.plan.profile
    return {
        "pipeline": f"{prefix}_pipeline",
        "storage": c_text.string(variant.storage or ""),
        "precision": c_text.string(variant.precision or ""),
        "renderer": c_text.string(profile.renderer),
        "vendor": c_text.string(profile.identity.vendor),
        "family": c_text.string(profile.identity.family or ""),
        "model": c_text.string(profile.identity.model or ""),
        # Limits that were read from one device say nothing of others.
        "suits_kin": profile.limits == lowest_known(profile.identity, variant.plan.target),
    }


def common_objects(plans: Sequence[Plan]) -> list[str]:
    """Variants fuse and split kernels differently, so each may have `temp` objects of its own."""
    others = [{resource.name for resource in plan.allocations} for plan in plans[1:]]
    names = (resource.name for resource in plans[0].allocations)
    return [name for name in names if all(name in other for other in others)]


def objects_in_order(plan: Plan, common: Sequence[str]) -> list[Resource]:
    """The common ones first, so that they have the same index in every variant."""
    indices = {name: index for index, name in enumerate(common)}
    return sorted(plan.allocations, key=lambda resource: indices.get(resource.name, len(common)))


def common_kernels(plans: Sequence[Plan]) -> list[str]:
    """The dispatches' names, if all variants have the same ones."""
    first, *others = ([shader.kernel for shader in plan] for plan in plans)
    return first if all(other == first for other in others) else []
