"""Branches that nest deeper than a driver follows."""

from __future__ import annotations

from collections.abc import Iterator

from shaderc_tool.analysis.jumps import escapes
from shaderc_tool.analysis.uniformity import JUMPS
from shaderc_tool.devices.profile import Profile
from shaderc_tool.devices.quirks import Quirk
from shaderc_tool.diagnostics.errors import Diagnostic
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.walk import children, walk
from shaderc_tool.passes.schedule.unroll import counter_values

_UNROLLED_ROUNDS = 32  # llvmpipe's max_unroll_iterations


def _unrolled_exits(node: n.Node) -> int:
    """The driver unrolls a short innermost loop, and each round then nests in the one before."""
    if not isinstance(node, n.Loop) or not escapes(n.Block(node.body), ("break", "return")):
        return 0
    is_innermost = not any(isinstance(inner, n.Loop) for inner in walk(*node.body))
    return len(counter_values(node, _UNROLLED_ROUNDS) or ()) if is_innermost else 0


def branch_depth(kernel: n.Kernel) -> int:
    functions: dict[n.Symbol, int] = {}

    def depth(node: n.Node) -> int:
        called = [functions[f] for f in node.callees] if isinstance(node, n.Call) else []
        deepest = max([0, *called])
        parts = [children(node)]
        if isinstance(node, n.If):
            parts = [[node.condition, *node.then], list(node.otherwise)]
        for part in parts:
            # What follows a possible jump runs only if it was not taken: one more condition.
            jumps = 0
            for child in part:
                deepest = max(deepest, jumps + depth(child))
                jumps += child is not part[-1] and escapes(child, JUMPS)
        is_branch = isinstance(node, n.If | n.Loop | n.Switch | n.Select)
        return deepest + max(is_branch, _unrolled_exits(node))

    for function in kernel.functions:
        functions[function.symbol] = depth(function)
    return depth(n.Block(kernel.body))


def nests_too_deep(kernel: n.Kernel, profile: Profile) -> bool:
    limit = profile.quirk("max_branch_depth")
    return limit > 0 and branch_depth(kernel) > limit


def lint_nesting(kernel: n.Kernel, limit: Quirk) -> Iterator[Diagnostic]:
    if (levels := branch_depth(kernel)) > limit.value:
        message = f"kernel '{kernel.name}' nests {levels} levels deep, and {limit.reason}"
        fix = "each `else if`, `?:`, `case` and early exit is a level: use a table, or --device cl"
        yield Diagnostic(message, kernel.span, fix)
