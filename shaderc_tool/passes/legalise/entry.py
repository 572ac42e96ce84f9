"""Defines `gid`, and keeps invocations outside the grid from running.

ivec3 gid = ivec3(gl_GlobalInvocationID); if (gid.x >= N || …) return; …
"""

from __future__ import annotations

from dataclasses import replace

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.intrinsics import GID, GLOBAL_ID, GROUP_COUNT, GROUP_ID, GROUP_SIZE, LOCAL_ID
from shaderc_tool.ir.types import IVEC3, UINT, UVEC3
from shaderc_tool.ir.walk import substitute
from shaderc_tool.passes.context import Context

_ZERO = n.Literal(0, type=UINT)


def _needed_groups(kernel: n.Kernel) -> tuple[n.Expr, ...]:
    assert kernel.workgroup
    if kernel.counts_groups:
        return build.padded(kernel.grid)
    return tuple(map(build.ceil_div, build.padded(kernel.grid), kernel.workgroup))


def _wraps(kernel: n.Kernel, max_count: int) -> bool:
    """Whether a 1D grid may have too many groups for x, and so continues along y."""
    assert kernel.workgroup
    count = _needed_groups(kernel)[0]
    most = count.value if isinstance(count, n.Literal) else 2**31 // kernel.workgroup[0] - 1
    return len(kernel.grid) == 1 and most > max_count


def group_counts(kernel: n.Kernel, max_count: int) -> tuple[n.Expr, ...]:
    """What the host dispatches."""
    counts = _needed_groups(kernel)
    if not _wraps(kernel, max_count):
        return counts
    rows = build.binary("+", build.binary("/", build.binary("-", counts[0], 1), max_count), 1)
    rounded_up = build.binary("-", build.binary("+", counts[0], rows), 1)
    return build.binary("/", rounded_up, rows), rows, build.expr(1)


def add_entry(kernel: n.Kernel, context: Context) -> n.Kernel:
    # The host may dispatch surplus groups, which the kernel must not notice.
    counts = build.construct(UVEC3, *_needed_groups(kernel))
    values = {GROUP_COUNT: counts}
    group, position = build.expr(GROUP_ID), build.expr(GLOBAL_ID)
    if _wraps(kernel, context.profile.limit("max_group_count_x")):
        row_start = build.binary("*", build.field(GROUP_ID, "y"), build.field(GROUP_COUNT, "x"))
        flat = build.binary("+", row_start, build.field(GROUP_ID, "x"))
        group = values[GROUP_ID] = build.construct(UVEC3, flat, _ZERO, build.field(GROUP_ID, "z"))
        position = build.binary("+", build.binary("*", group, GROUP_SIZE), LOCAL_ID)
    if not own_effects(kernel).reads.isdisjoint(values):
        kernel = substitute(kernel, values)

    ends = _needed_groups(kernel) if kernel.whole_groups else build.padded(kernel.grid)
    place = build.local("group", IVEC3) if kernel.whole_groups else GID
    outside = (build.binary(">=", build.component(place, i), end) for i, end in enumerate(ends))
    first: n.Body = () if place is GID else (n.Declare(place, build.convert(group, IVEC3)),)
    body = (*first, n.If(build.chain("||", outside), (n.Jump("return"),)), *kernel.body)
    if kernel.counts_groups:
        return replace(kernel, body=body)
    gid = build.construct(IVEC3, position)
    if GID in own_effects(*kernel.functions).reads:
        globals_ = (*kernel.globals, n.Declare(GID))
        return replace(kernel, globals=globals_, body=(build.store(GID, gid), *body))
    return replace(kernel, body=(n.Declare(GID, gid), *body))
