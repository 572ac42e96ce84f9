"""Has the last group to end one kernel run the next, so that no dispatch waits for another.

    first; if (lane == 0) { fence; ticket = atomicAdd($ended$, 1u); } barrier;
    if (ticket == groups - 1) { fence; $ended = 0u$; second; }

No group waits for another, so any order of running them will do. The second kernel takes the
first's results in its own fixed order, so the bits do not depend on which group was last.
"""

from __future__ import annotations

from dataclasses import replace

from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import to_expr, zero
from shaderc_tool.ir.intrinsics import GROUP_ID
from shaderc_tool.ir.types import UINT, UVEC3
from shaderc_tool.ir.walk import fresh_copy
from shaderc_tool.passes.schedule import groups


def with_second_in_last_group(first: n.Kernel, second: n.Kernel, ended: n.Object) -> n.Kernel:
    """Both are scheduled as one team to a group, and the second has one group.

    `ended` counts groups. It must hold 0 before the first run, and is left so by each.
    """
    fence, count = n.Invoke(build.builtin("memoryBarrierBuffer")), build.access(ended, 0)
    ticket, own = groups.shared_array("ticket", UINT, 1), build.local("ticket", UINT)
    leads = build.binary("==", groups.local_id(0), 0)  # and so has stored the group's results
    draws = (
        fence,
        n.Invoke(build.builtin("atomicAdd", count, to_expr(1, UINT)), own),
        build.store(build.index(ticket, 0), own),
    )
    last = build.convert(build.plus(first.grid[0], -1), UINT)
    finishes = (
        fence,
        n.If(leads, (build.store(count, zero(UINT)),)),
        *fresh_copy(second.body, {GROUP_ID: zero(UVEC3)}),
    )
    globals_ = {each.symbol: each for each in (*first.globals, *second.globals)}
    functions = {each.symbol: each for each in (*first.functions, *second.functions)}
    return replace(
        first,
        globals=(*globals_.values(), n.Declare(ticket)),
        functions=tuple(functions.values()),
        body=(
            n.Block(first.body),
            n.If(leads, draws),
            groups.barrier(),
            n.If(build.binary("==", build.index(ticket, 0), last), finishes),
        ),
        shares_objects=False,  # its own fences order them
        finisher=None,
    )
