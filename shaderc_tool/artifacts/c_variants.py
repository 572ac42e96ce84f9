"""What the variants in one header have in common, and how an app tells them apart."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from shaderc_tool.plan.plan import Plan
from shaderc_tool.plan.resource import Resource


class Variant(NamedTuple):
    plan: Plan


def check_one_interface(variants: Sequence[Variant]) -> None:
    assert len(variants) == 1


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
