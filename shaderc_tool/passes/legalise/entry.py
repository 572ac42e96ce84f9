"""Defines `gid`, and keeps invocations outside the grid from running.

ivec3 gid = ivec3(gl_GlobalInvocationID); if (gid.x >= N || …) return; …
"""

from __future__ import annotations

from dataclasses import replace

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.devices.profile import Profile
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.intrinsics import GID, GLOBAL_ID, GROUP_COUNT, GROUP_ID, GROUP_SIZE, LOCAL_ID
from shaderc_tool.ir.types import IVEC3, UINT, UVEC3
from shaderc_tool.ir.walk import substitute
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.normalise.specialise import formula

_ZERO = n.Literal(0, type=UINT)
# The group's place in the grid, in a kernel that runs whole groups.
OWN_GROUP = build.local("group", IVEC3)


def _needed_groups(kernel: n.Kernel) -> tuple[n.Expr, ...]:
    assert kernel.workgroup
    if kernel.counts_groups:
        return build.padded(kernel.grid)
    return tuple(map(build.ceil_div, build.padded(kernel.grid), kernel.workgroup))


def _wraps(kernel: n.Kernel, profile: Profile) -> bool:
    """Whether an axis may have too many groups, so that all are launched as rows of one list."""
    assert kernel.workgroup
    if len(kernel.grid) > 1 and not kernel.was_flat:
        return False
    for axis, count, side in zip("xyz", _needed_groups(kernel), kernel.workgroup, strict=True):
        most = count.value if isinstance(count, n.Literal) else 2**31 // side - 1
        if most > profile.limit(f"max_group_count_{axis}"):
            return True
    return False


def group_counts(kernel: n.Kernel, profile: Profile) -> tuple[n.Expr, ...]:
    """What the host dispatches."""
    x, *others = _launched_groups(kernel, profile)
    return (build.select(kernel.only_if, x, 0) if kernel.only_if else x), *others


def _launched_groups(kernel: n.Kernel, profile: Profile) -> tuple[n.Expr, ...]:
    counts = _needed_groups(kernel)
    if not _wraps(kernel, profile):
        return counts
    total, longest = (
        build.chain("*", counts[: len(kernel.grid)]),
        profile.limit("max_group_count_x"),
    )
    rows = build.binary("+", build.binary("/", build.binary("-", total, 1), longest), 1)
    rounded_up = build.binary("-", build.binary("+", total, rows), 1)
    return build.binary("/", rounded_up, rows), rows, build.expr(1)


def _unwrapped_group(kernel: n.Kernel) -> n.Expr:
    """Its place in the grid. A surplus one lies past the end of the last axis."""
    row_start = build.binary("*", build.field(GROUP_ID, "y"), build.field(GROUP_COUNT, "x"))
    rest, place = build.binary("+", row_start, build.field(GROUP_ID, "x")), []
    for count in _needed_groups(kernel)[: len(kernel.grid) - 1]:
        side = build.convert(build.builtin("max", count, 1), UINT)
        place.append(build.binary("%", rest, side))
        rest = build.binary("/", rest, side)
    if len(place) == 2:
        # A surplus layer, too, must not repeat the first.
        layers = build.convert(_needed_groups(kernel)[2], UINT)
        skipped = build.binary("*", build.field(GROUP_ID, "z"), layers)
        return build.construct(UVEC3, *place, build.binary("+", rest, skipped))
    return build.construct(UVEC3, *[*place, rest, _ZERO][:2], build.field(GROUP_ID, "z"))


def _from_the_end(group: n.Expr, kernel: n.Kernel) -> n.Expr:
    """A surplus one stays past the end."""
    axis = len(kernel.grid) - 1
    is_listed = isinstance(group, n.Construct)
    place = list(group.children if is_listed else (build.component(group, at) for at in range(3)))
    count = formula(build.convert(_needed_groups(kernel)[axis], UINT), {})
    opposite = build.binary("-", build.binary("-", count, n.Literal(1, type=UINT)), place[axis])
    place[axis] = build.select(build.binary("<", place[axis], count), opposite, place[axis])
    return build.construct(UVEC3, *place)


def add_entry(kernel: n.Kernel, context: Context) -> n.Kernel:
    # The host may dispatch surplus groups, which the kernel must not notice.
    counts = build.construct(UVEC3, *_needed_groups(kernel))
    values = {GROUP_COUNT: counts}
    group, position = build.expr(GROUP_ID), build.expr(GLOBAL_ID)
    if _wraps(kernel, context.profile):
        group = values[GROUP_ID] = _unwrapped_group(kernel)
    if kernel.runs_backwards:
        group = values[GROUP_ID] = _from_the_end(group, kernel)
    if GROUP_ID in values:
        position = build.binary("+", build.binary("*", group, GROUP_SIZE), LOCAL_ID)
    if not own_effects(kernel).reads.isdisjoint(values):
        kernel = substitute(kernel, values)

    ends = _needed_groups(kernel) if kernel.whole_groups else build.padded(kernel.grid)
    place = OWN_GROUP if kernel.whole_groups else GID
    outside = [build.binary(">=", build.component(place, i), end) for i, end in enumerate(ends)]
    if kernel.only_if:
        outside.append(build.negation(kernel.only_if))
    first: n.Body = () if place is GID else (n.Declare(place, build.convert(group, IVEC3)),)
    body = (*first, n.If(build.chain("||", outside), (n.Jump("return"),)), *kernel.body)
    if kernel.counts_groups:
        return replace(kernel, body=body)
    gid = build.construct(IVEC3, position)
    if GID in own_effects(*kernel.functions).reads:
        globals_ = (*kernel.globals, n.Declare(GID))
        return replace(kernel, globals=globals_, body=(build.store(GID, gid), *body))
    return replace(kernel, body=(n.Declare(GID, gid), *body))
