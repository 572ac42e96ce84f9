"""Launches a group that is one or two invocations wide as one row, if it has barriers.

PoCL runs a group's first invocation ahead, and skips it in its loop along x. A group that is one
wide has no such loop, so that invocation runs twice. A group of two is compiled another way, which
may crash on a barrier inside a branch, so that is refused.
"""

from __future__ import annotations

from dataclasses import replace
from math import prod
from typing import Any

from shaderc_tool.analysis.effects import effects_in
from shaderc_tool.diagnostics.errors import LimitError
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import to_expr
from shaderc_tool.ir.intrinsics import GLOBAL_ID, GROUP_ID, GROUP_SIZE, LOCAL_ID, LOCAL_INDEX
from shaderc_tool.ir.types import UINT, UVEC3
from shaderc_tool.ir.walk import rewrite_statements, statements, substitute
from shaderc_tool.passes.context import Context


def refuse_branching_pair(kernel: n.Kernel, _: Context) -> n.Kernel:
    if prod(kernel.workgroup or ()) != 2:
        return kernel
    for node in statements(kernel):
        if isinstance(node, n.If | n.Switch) and "barrier" in effects_in(kernel).of(node).names:
            raise LimitError(
                "PoCL may crash on a barrier() inside a branch, in a work group of two",
                node.span or kernel.span,
                "use a larger workgroup(…), or --device gl",
            )
    return kernel


def launch_as_row(kernel: n.Kernel, context: Context) -> n.Kernel:
    assert kernel.workgroup
    (width, height, _), total = kernel.workgroup, prod(kernel.workgroup)
    if not (kernel.whole_groups and context.profile.quirk("no_narrow_groups")):
        return kernel
    if total == 1:
        return rewrite_statements(kernel, _without_barrier)
    if width > 2 or width == total:
        return kernel
    index = build.component(LOCAL_ID, 0)
    row = build.binary("/", index, to_expr(width, UINT))
    local = build.construct(
        UVEC3,
        build.binary("%", index, to_expr(width, UINT)),
        build.binary("%", row, to_expr(height, UINT)),
        build.binary("/", row, to_expr(height, UINT)),
    )
    position = build.binary("+", build.binary("*", GROUP_ID, GROUP_SIZE), local)
    kernel = substitute(kernel, {LOCAL_ID: local, LOCAL_INDEX: index, GLOBAL_ID: position})
    return replace(kernel, launched_as=(total, 1, 1))


def _without_barrier(node: Any) -> Any:
    match node:
        case n.Invoke(n.Call("barrier", callees=())):
            return ()
    return node
