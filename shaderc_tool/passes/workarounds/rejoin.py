"""Takes each barrier out of the branches around it, so that the whole group meets there.

    if (c) { a(); barrier(); b(); }   →   bool taken = c; if (taken) a(); barrier(); if (taken) b();

PoCL copies the code that follows a barrier in a branch, once for each way out of that branch. It
then sends all invocations the way that the first took, or runs one of them twice, with no error.
"""

from __future__ import annotations

from dataclasses import replace

from shaderc_tool.analysis.effects import without_unreached
from shaderc_tool.analysis.uniformity import VARIES, uniformity_in
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import INT
from shaderc_tool.ir.walk import statements
from shaderc_tool.passes import jumps
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.rejoining import BARRIER, Active, Rejoiner, with_one_exit_from_barriers


def rejoin(kernel: n.Kernel, _: Context) -> n.Kernel:
    if not kernel.whole_groups:
        return kernel
    return _Rejoiner(with_one_exit_from_barriers(kernel)).rejoined()


def rejoin_uneven_loops(kernel: n.Kernel, context: Context) -> n.Kernel:
    """llvmpipe waits at a barrier that none takes, so all must meet it equally often."""
    if not (kernel.whole_groups and uniformity_in(kernel).may_divide_a_barrier()):
        return kernel
    loops = (node for node in statements(kernel) if isinstance(node, n.For | n.Loop))
    is_at_risk = any(map(uniformity_in(kernel).has_barrier, loops))
    return rejoin(kernel, context) if is_at_risk else kernel


class _Rejoiner(Rejoiner):
    def __init__(self, kernel: n.Kernel) -> None:
        super().__init__(kernel)
        self.votes = n.Symbol("any_running", n.Kind.SHARED, INT, ("shared",))

    def rejoined(self) -> n.Kernel:
        kernel = super().rejoined()
        # The entry's test for surplus groups is a branch that stays. Barriers mark both its ends.
        body, globals_ = (BARRIER, *kernel.body, BARRIER), (*kernel.globals, n.Declare(self.votes))
        return without_unreached(replace(kernel, globals=globals_, body=body))

    def loop(self, node: n.For | n.Loop, active: Active) -> n.Body:
        loop = build.as_loop(node)
        may_differ = uniformity_in(self.kernel).of(loop.condition) & VARIES
        has_plain_head = not any(map(self.has_barrier, (*loop.start, *loop.step)))
        if active or may_differ or not has_plain_head or jumps.may_jump(loop.body, "break"):
            goes_on = build.binary("!=", self.votes, 0)
            return BARRIER, self.voting_loop(loop, active, self._with_vote, goes_on), BARRIER
        body = self.body(jumps.without(node.body, "continue"), None)
        return BARRIER, replace(node, body=(BARRIER, *body, BARRIER)), BARRIER

    def _with_vote(self, work: n.Body, running: n.Expr) -> n.Body:
        clear, vote = build.store(self.votes, 0), n.If(running, (build.store(self.votes, 1),))
        return BARRIER, *work, BARRIER, clear, BARRIER, vote, BARRIER
