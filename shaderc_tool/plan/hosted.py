"""What an app has to allocate for a plan: the user's objects, and the loop budget's flag."""

from __future__ import annotations

from dataclasses import replace

from shaderc_tool.passes.workarounds.loop_budget import FLAG
from shaderc_tool.plan.plan import Layout, Plan


def loop_flag(plan: Plan) -> Layout | None:
    """As a cleared `temp`, which any host allocates and binds without knowing its purpose."""
    for shader in plan:
        for binding in shader.bindings:
            if binding.layout.object is FLAG:
                return binding.layout._replace(object=replace(FLAG, role="temp", clear=0))
    return None


def hosted_layouts(plan: Plan) -> tuple[Layout, ...]:
    flag = loop_flag(plan)
    return (*plan.layouts, flag) if flag else plan.layouts
