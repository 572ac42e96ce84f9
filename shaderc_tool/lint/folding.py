"""Computes one operation from its operands' values."""

from __future__ import annotations

from collections.abc import Sequence

from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Value, Values, evaluate
from shaderc_tool.ir.types import UINT, UNKNOWN


class Folder:
    def __init__(self) -> None:
        self._formulas: dict[n.Expr, tuple[n.Expr, list[n.Symbol]]] = {}

    def formula(self, node: n.Expr, operands: Sequence[Value]) -> tuple[n.Expr, Values]:
        """The operation on a variable for each operand, and those variables' values."""
        if node not in self._formulas:
            self._formulas[node] = _on_variables(node)
        formula, variables = self._formulas[node]
        return formula, dict(zip(variables, operands, strict=True))

    def value(self, node: n.Expr, operands: Sequence[Value]) -> Value:
        return None if None in operands else evaluate(*self.formula(node, operands))


def _on_variables(node: n.Expr) -> tuple[n.Expr, list[n.Symbol]]:
    # Of all that has no type, only the subgroup's variables are ever known, and those are uints.
    types = [UINT if part.type == UNKNOWN else part.type for part in node.children]
    variables = [build.local("operand", type_) for type_ in types]
    names = tuple(map(build.expr, variables))
    if node.type == UNKNOWN and isinstance(node, n.Binary):
        return build.binary(node.op, names[0], names[1]), variables
    if node.type == UNKNOWN and isinstance(node, n.Call):
        return build.builtin(node.name, *names), variables
    return node.with_children(names), variables
