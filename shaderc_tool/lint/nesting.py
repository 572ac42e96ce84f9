"""Branches that nest deeper than a driver follows."""

from __future__ import annotations

from collections.abc import Iterator

from shaderc_tool.analysis import once
from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.analysis.loops import counter_values
from shaderc_tool.devices.profile import Profile
from shaderc_tool.diagnostics.errors import Diagnostic
from shaderc_tool.ir import nodes as n

_UNROLLED_ROUNDS = 32  # llvmpipe's max_unroll_iterations


def _unrolled_exits(node: n.Node) -> int:
    """The driver unrolls a short innermost loop, and each round then nests in the one before."""
    if not isinstance(node, n.For | n.Loop):
        return 0
    body = own_effects(*node.body)
    if body.loops or body.jumps.isdisjoint({"break", "return"}):
        return 0
    return len(found[1]) if (found := counter_values(node, _UNROLLED_ROUNDS)) else 0


@once
def branch_depth(kernel: n.Kernel) -> int:
    functions: dict[n.Symbol, int] = {}

    def depth(node: n.Node) -> int:
        deepest = max([0, *(functions[f] for f in node.callees)]) if isinstance(node, n.Call) else 0
        parts = [node.children]
        if isinstance(node, n.If):
            parts = [(node.condition, *node.then), node.otherwise]
        for part in parts:
            # What follows a possible jump runs only if it was not taken: one more condition.
            jumps = 0
            for child in part:
                deepest = max(deepest, jumps + depth(child))
                jumps += isinstance(child, n.Statement) and bool(own_effects(child).jumps)
        is_branch = isinstance(node, n.If | n.For | n.Loop | n.Switch | n.Select)
        return deepest + max(is_branch, _unrolled_exits(node))

    for function in kernel.functions:
        functions[function.symbol] = depth(function)
    return depth(n.Block(kernel.body))


def nests_too_deep(kernel: n.Kernel, profile: Profile) -> bool:
    limit = profile.quirk("max_branch_depth")
    return limit > 0 and branch_depth(kernel) > limit


def lint_nesting(kernel: n.Kernel, profile: Profile) -> Iterator[Diagnostic]:
    if nests_too_deep(kernel, profile):
        reason = profile.quirks["max_branch_depth"].reason
        message = f"kernel '{kernel.name}' nests {branch_depth(kernel)} levels deep, and {reason}"
        fix = "each `else if`, `?:`, `case` and early exit is a level: use a table, or --device cl"
        yield Diagnostic(message, kernel.span, fix)
