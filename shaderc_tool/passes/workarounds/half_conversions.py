"""Keeps a driver from converting a half straight to an integer.

    int($h[i]$)   →   int(max($h[i]$, -2147483648.0))

Where such a result meets a constant, as in `c ? int($h[i]$) : 1`, llvmpipe loses the constant.
"""

from __future__ import annotations

from typing import Any

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.elements import FLOAT16
from shaderc_tool.ir.types import Numeric
from shaderc_tool.ir.walk import map_children, rewrite
from shaderc_tool.passes.context import Context

_LOWEST_INT = -(2.0**31)  # converting less is undefined anyway


def convert_halves_as_floats(kernel: n.Kernel, _: Context) -> n.Kernel:
    effects = own_effects(kernel)
    channels = {place.element.channel for place in effects.reads if isinstance(place, n.Object)}
    if FLOAT16 not in channels and "unpackHalf2x16" not in effects.names:
        return kernel

    def change(node: Any) -> Any:
        match node:
            case n.Construct(type=Numeric("int" | "uint")):
                return map_children(node, _as_float)
        return node

    return rewrite(kernel, change)


def _as_float(value: n.Expr) -> n.Expr:
    match value.type:
        case Numeric("float", _, columns=1) if evaluate(value) is None:
            return build.builtin("max", value, _LOWEST_INT)
    return value
