"""Makes a kernel report that llvmpipe cut its loops short.

Before Mesa 25, all loops of an invocation share 65,535 iterations. Once those are spent, every
loop ends after one round, with no error. So a last loop of two rounds tells whether they were.
"""

from __future__ import annotations

from dataclasses import replace

from shaderc_tool.analysis.effects import effects_of
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.elements import ELEMENTS
from shaderc_tool.ir.types import INT, VOID
from shaderc_tool.passes.context import Context

BUDGET = 65_535
# The name is no identifier, so it is no user's.
FLAG = n.Object("loops cut short", "inout", "buffer", ELEMENTS["int"], (build.expr(1),))


def watch_loop_budget(kernel: n.Kernel, _: Context) -> n.Kernel:
    if not effects_of(kernel).loops:
        return kernel
    # As a function, the body has one exit, however many times it returns.
    body = n.Function(n.Symbol("kernel_body", n.Kind.FUNCTION, VOID), (), kernel.body)
    rounds, due, flag = build.local("rounds", INT), build.local("due", INT), build.access(FLAG, 0)
    is_short = build.binary("<", rounds, due)
    watch = (
        n.Invoke(build.call(body.symbol)),
        n.Declare(rounds, build.expr(0)),
        # A bound that is read at run time keeps the driver from unrolling the loop.
        n.Declare(due, build.binary("+", flag, 2)),
        n.Loop((), is_short, (build.store(rounds, 1, "+"),)),
        n.If(is_short, (build.store(flag, 1),)),
    )
    return replace(kernel, functions=(*kernel.functions, body), body=watch)
