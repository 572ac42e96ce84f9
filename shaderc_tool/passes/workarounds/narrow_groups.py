"""Launches a group that is one or two invocations wide as one row, if it has barriers.

PoCL runs a group's first invocation ahead, and skips it in its loop along x. A group that is one
wide has no such loop, so that invocation runs twice. A group of two is compiled another way, which
may crash, so it gets a third invocation that does nothing.
"""

from __future__ import annotations

from dataclasses import replace
from math import prod
from typing import Any

from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import to_expr
from shaderc_tool.ir.intrinsics import GLOBAL_ID, GROUP_ID, GROUP_SIZE, LOCAL_ID, LOCAL_INDEX
from shaderc_tool.ir.types import UINT, UVEC3
from shaderc_tool.ir.walk import rewrite_statements, substitute
from shaderc_tool.passes.context import Context


def widen_pair(kernel: n.Kernel, context: Context) -> n.Kernel:
    """`rejoin` then takes the barriers out of the branch that idles the third invocation."""
    is_pair = kernel.whole_groups and prod(kernel.workgroup or ()) == 2
    if not (is_pair and launch_as_row in context.legalisations):
        return kernel
    is_due = build.binary("<", LOCAL_INDEX, to_expr(2, UINT))
    return replace(kernel, body=(n.If(is_due, kernel.body),), launched_as=(3, 1, 1))


def launch_as_row(kernel: n.Kernel, context: Context) -> n.Kernel:
    assert kernel.workgroup
    width, total = kernel.workgroup[0], prod(kernel.workgroup)
    is_wanted = kernel.launched_as or context.profile.quirk("no_narrow_groups")
    if not (kernel.whole_groups and is_wanted):
        return kernel
    if total == 1:
        return rewrite_statements(kernel, _without_barrier)
    if width > 2:
        return kernel
    index = build.component(LOCAL_ID, 0)
    local = local_id_at(index, kernel.workgroup)
    position = build.binary("+", build.binary("*", GROUP_ID, GROUP_SIZE), local)
    kernel = substitute(kernel, {LOCAL_ID: local, LOCAL_INDEX: index, GLOBAL_ID: position})
    return replace(kernel, launched_as=kernel.launched_as or (total, 1, 1))


def local_id_at(index: n.Expr, group: n.Triple) -> n.Expr:
    """That of the invocation with this number, x fastest."""
    width, height, _ = (to_expr(side, UINT) for side in group)
    row = build.binary("/", index, width)
    x, y = build.binary("%", index, width), build.binary("%", row, height)
    return build.construct(UVEC3, x, y, build.binary("/", row, height))


def _without_barrier(node: Any) -> Any:
    match node:
        case n.Invoke(n.Call("barrier", callees=())):
            return ()
    return node
