"""Seals off the code between two barriers, so that PoCL adds no barrier of its own inside it.

    barrier(); f(); barrier();   →   barrier();
                                     volatile uint own = gl_LocalInvocationID.x;
                                     f();
                                     if (own == 0xFFFFFFFFu) while (true) {}
                                     barrier();

LLVM leaves dead ends in ordinary code: the `default` of a `switch` that lists every value, or the
copy of a loop that cannot run. From a barrier, PoCL searches back for the nearest branch that may
miss it, and adds a barrier there. All invocations then go the way that the first took. Our own dead
end stops that search at a branch that none takes. As that branch seems to depend on the invocation,
PoCL adds no barriers to later loops either. The declaration keeps a branch from following a barrier
directly, which crashes PoCL if a dead end comes next.
"""

from __future__ import annotations

from dataclasses import replace

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.intrinsics import LOCAL_ID
from shaderc_tool.ir.types import UINT
from shaderc_tool.ir.walk import map_bodies, statements
from shaderc_tool.passes.context import Context

_NO_ID = n.Literal(2**32 - 1, "0xFFFFFFFFu", type=UINT)


def add_dead_ends(kernel: n.Kernel, context: Context) -> n.Kernel:
    if not (kernel.whole_groups and context.profile.quirk("barriers_around_branches")):
        return kernel
    return map_bodies(kernel, lambda body, _: _with_dead_ends(body))


def _with_dead_ends(body: n.Body) -> n.Body:
    """After `rejoin`, only blocks and loops hold barriers."""
    if "barrier" not in own_effects(*body).names:
        return body
    output: list[n.Statement] = []
    stretch: list[n.Statement] = []  # since the last barrier
    is_exposed = True  # it may have a dead end, as may what ran before this body
    for statement in body:
        match statement:
            case n.Invoke(n.Call("barrier", callees=())):
                output += (*_sealed(stretch), statement) if is_exposed else (*stretch, statement)
                stretch, is_exposed = [], False
            case n.Block() | n.For() | n.Loop() if "barrier" in own_effects(statement).names:
                stretch.append(replace(statement, body=_with_dead_ends(statement.body)))
                is_exposed = True
            case _:
                stretch.append(statement)
                is_exposed = is_exposed or _may_have_dead_end(statement)
    return *output, _own_id(), *stretch  # the next barrier, if there is one, is in another body


def _may_have_dead_end(statement: n.Statement) -> bool:
    """LLVM makes a `switch` of tests for equality. Other code is spared, as ours slows it."""
    effects = own_effects(statement)
    if effects.loops or effects.callees or not effects.names.isdisjoint(("==", "!=")):
        return True
    return any(isinstance(node, n.Switch) for node in statements(statement))


def _own_id() -> n.Declare:
    own = replace(build.local("own", UINT), qualifiers=("volatile",))
    return n.Declare(own, build.component(LOCAL_ID, 0))


def _sealed(stretch: list[n.Statement]) -> n.Body:
    own, endless = _own_id(), n.Loop((), build.expr(True), ())
    return own, *stretch, n.If(build.binary("==", own.symbol, _NO_ID), (endless,))
