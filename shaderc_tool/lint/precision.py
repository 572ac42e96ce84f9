"""What goes wrong in 16 bits."""

from __future__ import annotations

import math
from collections.abc import Iterator

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.diagnostics.errors import Diagnostic
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Values, evaluate, flatten
from shaderc_tool.ir.elements import FLOAT16
from shaderc_tool.ir.places import place_of
from shaderc_tool.ir.types import base_of
from shaderc_tool.ir.walk import statements

_LARGEST, _SMALLEST = 65504.0, 2.0**-24
_ROUNDS_TO_INFINITY = 65520.0


def _is_highp(node: n.Node) -> bool:
    place = (
        node.symbol
        if isinstance(node, n.Declare)
        else place_of(node.target)
        if isinstance(node, n.Assign)
        else None
    )
    return isinstance(place, n.Symbol) and "highp" in place.qualifiers


def _constants(node: n.Node, values: Values) -> Iterator[Diagnostic]:
    if (
        isinstance(node, n.Expr)
        and base_of(node.type) == "float"
        and (value := evaluate(node, values)) is not None
    ):
        for number in flatten(value):
            if number and math.isfinite(number) and not _SMALLEST <= abs(number) <= _LARGEST:
                becomes = "infinity" if abs(number) > 1 else "0"
                message = f"fp16 cannot hold {number:g}, which becomes {becomes}"
                yield Diagnostic(
                    message, node.span, "scale the values, or compute this in `highp`", "warning"
                )
                return
    elif not _is_highp(node):
        for child in node.children:
            yield from _constants(child, values)


def _accumulators(kernel: n.Kernel, mediump: bool) -> Iterator[Diagnostic]:
    for loop in (node for node in statements(kernel) if isinstance(node, n.Loop)):
        own = {node.symbol for node in statements(loop) if isinstance(node, n.Declare)}
        for node in (node for node in statements(*loop.body) if isinstance(node, n.Assign)):
            place = place_of(node.target)
            adds = (
                isinstance(node.value, n.Binary)
                and node.value.op in "+-"
                and place in own_effects(node.value).reads
            )
            is_sum = node.op in ("+", "-") or (not node.op and adds)
            if (
                place
                and is_sum
                and base_of(node.target.type) == "float"
                and place not in own
                and not _is_highp(node)
            ):
                risk, fix = (
                    "may pass 65504 where it is stored as fp16",
                    "scale it, or declare it `highp` if it cannot",
                )
                if mediump or isinstance(place, n.Object):
                    risk, fix = (
                        "loses terms below 1/2048 of it in fp16",
                        "sum in a `highp` variable",
                    )
                yield Diagnostic(
                    f"'{place.name}' accumulates in a loop, and {risk}", node.span, fix, "warning"
                )


def lint_clears(module: n.Module) -> Iterator[Diagnostic]:
    for object_ in module.objects:
        is_fp16 = object_.element.channel == FLOAT16
        if is_fp16 and _ROUNDS_TO_INFINITY <= abs(object_.clear or 0) < math.inf:
            yield Diagnostic(
                f"'{object_.name}' is cleared to {object_.clear:g}, which does not fit in fp16",
                object_.span,
                "fp16 ends at 65504; for infinity, write 1.0 / 0.0",
            )


def lint_precision(kernel: n.Kernel, values: Values, *, mediump: bool) -> list[Diagnostic]:
    """For a kernel under --half or --mediump."""
    code = n.Block(kernel.body), *kernel.functions
    return [
        *(found for part in code for found in _constants(part, values)),
        *_accumulators(kernel, mediump),
    ]
