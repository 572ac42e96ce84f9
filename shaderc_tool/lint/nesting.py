"""Branches that nest deeper than a driver follows."""

from __future__ import annotations

from collections.abc import Iterator

from shaderc_tool.devices.quirks import Quirk
from shaderc_tool.syntax import nodes as n
from shaderc_tool.syntax.diagnostics import Diagnostic
from shaderc_tool.syntax.walk import children


def lint_nesting(kernel: n.Kernel, limit: Quirk) -> Iterator[Diagnostic]:
    functions: dict[n.Symbol, int] = {}

    def depth(node: n.Node) -> int:
        called = [functions[f] for f in node.callees] if isinstance(node, n.Call) else []
        deepest = max([0, *called, *[depth(child) for child in children(node)]])
        return deepest + isinstance(node, n.If | n.Loop | n.Switch)

    for function in kernel.functions:
        functions[function.symbol] = depth(function)
    if (levels := depth(n.Block(kernel.body))) > limit.value:
        message = f"kernel '{kernel.name}' nests {levels} levels deep, and {limit.reason}"
        fix = "each `else if` is a level: use a `switch` or a table, or another device"
        yield Diagnostic(message, kernel.span, fix, "warning")
