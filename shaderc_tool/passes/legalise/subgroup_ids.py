"""Numbers a group's invocations subgroup by subgroup, for a kernel whose teams shuffle.

    gl_LocalInvocationID   →   from gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID

That counts each invocation once only if all subgroups are full. They are if their number times
their size is the group's size. Otherwise teams use shared memory alone. The group is launched as
one row, since lavapipe ends a subgroup with each row, and does not count those.
"""

from __future__ import annotations

from dataclasses import replace
from math import prod

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import to_expr, zero
from shaderc_tool.ir.intrinsics import GROUP_SIZE, LOCAL_ID, LOCAL_INDEX, SUBGROUP_ID
from shaderc_tool.ir.types import UINT, UVEC3
from shaderc_tool.ir.walk import substitute
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.legalise.helpers import Helpers, with_extensions
from shaderc_tool.passes.schedule.shuffles import (
    FILLS_SUBGROUPS,
    SUBGROUP_INVOCATION,
    least_subgroup,
)
from shaderc_tool.passes.workarounds.narrow_groups import local_id_at

_SUBGROUP_SIZE, _SUBGROUP_COUNT = (
    n.Symbol(name, n.Kind.BUILTIN, UINT) for name in ("gl_SubgroupSize", "gl_NumSubgroups")
)


def number_by_subgroups(kernel: n.Kernel, context: Context) -> n.Kernel:
    if FILLS_SUBGROUPS not in own_effects(kernel).reads:
        return kernel
    group = kernel.workgroup
    assert group
    places = build.binary("*", _SUBGROUP_COUNT, _SUBGROUP_SIZE)
    test = build.binary(
        "&&",
        build.binary(">=", _SUBGROUP_SIZE, to_expr(least_subgroup(context.profile), UINT)),
        build.binary("==", places, to_expr(prod(group), UINT)),
    )
    helpers = Helpers()
    fills = helpers.call(FILLS_SUBGROUPS.name, {}, lambda: test, like=test)

    def local_id() -> n.Body:
        body: list[n.Statement] = []
        first = build.binary("*", SUBGROUP_ID, _SUBGROUP_SIZE)
        number = build.select(fills, build.binary("+", first, SUBGROUP_INVOCATION), LOCAL_INDEX)
        member = build.saved("member", number, body)
        x, y, _ = local_id_at(member, group).children
        return *body, n.Jump("return", build.construct(UVEC3, x, y, zero(UINT)))  # a team's is flat

    renumbered = helpers.call("local_id", {}, local_id, like=build.expr(LOCAL_ID))
    values = {FILLS_SUBGROUPS: fills, LOCAL_ID: renumbered, GROUP_SIZE: to_expr(group, UVEC3)}
    kernel = replace(helpers.added_to(substitute(kernel, values)), launched_as=(prod(group), 1, 1))
    return with_extensions(kernel, "GL_KHR_shader_subgroup_shuffle")
