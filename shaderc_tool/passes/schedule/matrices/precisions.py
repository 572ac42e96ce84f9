"""Gives floats all their bits, as GLSL always allows. Cooperative matrices add up in 32.

mediump float s = 0.0;   →   float s = 0.0;
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import first_qualified
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import REDUCED, base_of
from shaderc_tool.ir.walk import declared_by, map_children, redeclared
from shaderc_tool.passes.context import Context


def raise_precisions(kernel: n.Kernel, _: Context) -> n.Kernel:
    if not first_qualified(kernel, *REDUCED):
        return kernel
    raised: dict[n.Symbol, n.Symbol] = {}

    def full(symbol: n.Symbol) -> n.Symbol:
        if symbol not in raised and symbol.kind is not n.Kind.PARAM and _is_reduced(symbol):
            qualifiers = tuple(word for word in symbol.qualifiers if word not in REDUCED)
            constant = symbol.constant and change(symbol.constant)
            raised[symbol] = replace(symbol, qualifiers=qualifiers, constant=constant)
        return raised.get(symbol, symbol)

    def change(node: Any) -> Any:
        match node := map_children(node, change):
            case n.Function(symbol, parameters):
                return replace(node, symbol=full(symbol), parameters=tuple(map(full, parameters)))
            case n.Statement() if declared := declared_by(node):
                return redeclared(node, full(declared))
            case n.Name(symbol):
                node = replace(node, symbol=full(symbol))
            case n.Call(callees=callees):
                node = replace(node, callees=tuple(map(full, callees)))
        if isinstance(node, n.Expr) and _is_reduced(node):
            return replace(node, precision="highp")
        return node

    changed: n.Kernel = change(kernel)
    return changed


def _is_reduced(value: n.Expr | n.Symbol) -> bool:
    return value.precision in REDUCED and base_of(value.type) == "float"
