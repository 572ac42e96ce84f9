"""Moves each barrier to where WGSL's rules can prove that the whole group reaches it.

    if (flag[0] > 0) { a(); barrier(); }   →   bool taken = flag[0] > 0; if (taken) a(); barrier();

Under those rules a shared variable may differ between invocations, and a `continue` divides the
group for the rest of its loop. A loop that may end unevenly goes round until all vote to stop.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import effects_in, effects_of, variables_of
from shaderc_tool.analysis.proven_uniformity import ProvenUniformity
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate, to_expr, zero
from shaderc_tool.ir.intrinsics import GID, LOCAL_ID, LOCAL_INDEX
from shaderc_tool.ir.types import BOOL, UINT
from shaderc_tool.ir.walk import declared_by, rewrite, rewrite_statements, statements, symbols
from shaderc_tool.passes import jumps
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.legalise.entry import OWN_GROUP
from shaderc_tool.passes.optimise.unused import remove_unused
from shaderc_tool.passes.rejoining import BARRIER, Active, Rejoiner, with_one_exit_from_barriers

# Waits for the group, and gives a shared variable's value as one that is the same for all.
UNIFORM_LOAD = "workgroupUniformLoad"


def make_barriers_uniform(kernel: n.Kernel, context: Context) -> n.Kernel:
    if "barrier" not in effects_of(kernel).names or not ProvenUniformity(kernel).divided:
        return kernel
    kernel = _with_positions_of_groups(kernel)
    if not ProvenUniformity(kernel).divided:
        return kernel
    effects = effects_in(kernel)

    def without_continue(node: Any) -> Any:
        if isinstance(node, n.For | n.Loop) and "barrier" in effects.of(node).names:
            return replace(node, body=jumps.without(node.body, "continue"))
        return node

    structured = rewrite_statements(with_one_exit_from_barriers(kernel), without_continue)
    return remove_unused(_Rejoiner(structured).rejoined(), context)


def _with_positions_of_groups(kernel: n.Kernel) -> n.Kernel:
    """The rules take all of `gid` to vary. `gid.y   →   group.y`, where a group is one row."""
    assert kernel.workgroup
    sides = dict(zip("xyz", kernel.workgroup, strict=True))
    if OWN_GROUP not in variables_of(kernel):
        return kernel

    def change(node: Any) -> Any:
        match node:
            case n.Field(n.Name(symbol), axis) if symbol is GID and sides.get(axis) == 1:
                return build.field(OWN_GROUP, axis, node.span)
            case n.Field(n.Name(symbol), axis) if symbol is LOCAL_ID and sides.get(axis) == 1:
                return zero(UINT)
            case n.Binary("/", n.Field(n.Name(symbol), axis), divisor) if symbol is GID:
                if axis in sides and isinstance(cells := evaluate(divisor), int):
                    groups, rest = divmod(cells, sides[axis])
                    if groups > 0 and not rest:
                        return build.binary("/", build.field(OWN_GROUP, axis), groups, node.span)
        return node

    at = 1 + [declared_by(statement) for statement in kernel.body].index(OWN_GROUP)
    rest = rewrite(n.Block(kernel.body[at:]), change).body
    return replace(kernel, body=(*kernel.body[:at], *rest))


class _Rejoiner(Rejoiner):
    def __init__(self, kernel: n.Kernel) -> None:
        super().__init__(kernel)
        self.uniformity = ProvenUniformity(kernel)
        self.analysed = set(variables_of(kernel))  # the flags that are made here are not
        self.votes, self.verdict = (
            n.Symbol(name, n.Kind.SHARED, UINT, ("shared",)) for name in ("votes", "verdict")
        )
        self.vote = self._vote()

    def rejoined(self) -> n.Kernel:
        kernel = super().rejoined()
        globals_ = *kernel.globals, n.Declare(self.votes), n.Declare(self.verdict)
        return replace(kernel, globals=globals_, functions=(self.vote, *kernel.functions))

    def statement(self, node: n.Statement, active: Active) -> n.Body:
        if not active and self._is_proven(node):
            return (node,)
        if not active and isinstance(node, n.If) and not self._varies(node.condition):
            then, otherwise = self.body(node.then, None), self.body(node.otherwise, None)
            return (replace(node, then=then, otherwise=otherwise),)
        return super().statement(node, active)

    def loop(self, node: n.For | n.Loop, active: Active) -> n.Body:
        loop = build.as_loop(node)
        if not active and node not in self.uniformity.uneven:
            start, body, step = (self.body(p, None) for p in (loop.start, loop.body, loop.step))
            return (replace(loop, start=start, body=body, step=step),)
        goes_on, any_running = build.local("goes_on", BOOL), build.local("any_running", BOOL)

        def with_vote(work: n.Body, running: n.Expr) -> n.Body:
            vote = n.Invoke(build.call(self.vote.symbol, running), any_running)
            return *work, vote, build.store(goes_on, any_running)

        return n.Declare(goes_on), self.voting_loop(loop, active, with_vote, build.expr(goes_on))

    def _varies(self, condition: n.Expr) -> bool:
        locals_ = {symbol for symbol in symbols(condition) if symbol.kind is n.Kind.LOCAL}
        return self.uniformity.varies(condition) or not locals_ <= self.analysed

    def _is_proven(self, node: n.Statement) -> bool:
        if isinstance(node, n.If) and self._varies(node.condition):
            return False
        return self.uniformity.divided.isdisjoint(statements(node))

    def _vote(self) -> n.Function:
        """`votes` starts at zero, as all of WGSL's shared memory does."""
        wish, cast, result = (
            build.local("wish", BOOL),
            build.local("cast", UINT),
            build.local("result", UINT),
        )
        count = n.Invoke(build.builtin("atomicExchange", self.votes, zero(UINT)), cast)
        load = n.Call(UNIFORM_LOAD, (build.expr(self.verdict),), ("inout",), type=UINT)
        body = (
            n.If(
                build.expr(wish),
                (n.Invoke(build.builtin("atomicOr", self.votes, to_expr(1, UINT))),),
            ),
            BARRIER,
            n.If(
                build.binary("==", LOCAL_INDEX, zero(UINT)),
                (count, build.store(self.verdict, cast)),
            ),
            n.Invoke(load, result),
            n.Jump("return", build.binary("!=", result, zero(UINT))),
        )
        return n.Function(n.Symbol("any_in_group", n.Kind.FUNCTION, BOOL), (wish,), body)
