"""Turns `sum += dot(a, b)` and its kin into one chain of multiply-adds that starts at the sum.

Drivers fuse `sum + a * b`, but keep a dot product apart from the addition, which costs one
operation in five.
"""

from __future__ import annotations

from typing import Any

from shaderc_tool.analysis.effects import effects_in, first_qualified
from shaderc_tool.diagnostics.errors import counted
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.places import place_of, subscripts
from shaderc_tool.ir.types import FLOAT, Numeric
from shaderc_tool.ir.walk import rewrite_statements
from shaderc_tool.passes.context import Context


def chain_multiply_adds(kernel: n.Kernel, context: Context) -> n.Kernel:
    # Regrouping a sum changes its rounding, which `precise` and 16 bits cannot afford.
    if first_qualified(kernel, "precise"):
        return kernel
    count = 0

    def change(node: Any) -> Any:
        nonlocal count
        if not isinstance(node, n.Assign) or node.op != "+" or node.target.precision != "highp":
            return node
        variable, chain = place_of(node.target), _Chain()
        if isinstance(variable, n.Symbol) and (sums := chain.add(node.target, node.value)):
            effects = effects_in(kernel).of(node.value, *subscripts(node.target))
            if effects.is_pure and variable not in effects.reads:
                count += 1
                return *chain.operands, *sums
        return node

    changed = rewrite_statements(kernel, change)
    if count:
        context.notes.append(f"turned {counted(count, 'sum')} into multiply-adds")
    return changed


def _is_floats(node: n.Expr) -> bool:
    """Whether it is a float, or a vector of them."""
    return isinstance(node.type, Numeric) and node.type == Numeric("float", node.type.rows)


class _Chain:
    """Takes one sum apart. `operands` declare the vectors that it then uses several times."""

    def __init__(self) -> None:
        self.operands: list[n.Statement] = []

    def add(self, total: n.Expr, value: n.Expr) -> list[n.Statement] | None:
        """The statements for `total += value`, if it is a sum of products."""
        if total.type != value.type or not _is_floats(total):
            return None
        if parts := self._components(value):
            sums = [self._sum(build.component(total, i), part) for i, part in enumerate(parts)]
        else:
            sums = [self._sum(total, value)]
        return [statement for statement in sums if statement] if all(sums) else None

    def _sum(self, total: n.Expr, value: n.Expr) -> n.Statement | None:
        # Only products are regrouped: a sum such as Kahan's depends on its grouping.
        products = self._products(value)
        if products is None or len(products) < 2:
            return None
        return build.store(total, build.chain("+", [total, *products]))

    def _components(self, value: n.Expr) -> list[n.Expr] | None:
        match value:
            case n.Construct(parts) if len(parts) > 1 and all(part.type == FLOAT for part in parts):
                return list(parts)
            case n.Binary("*", row, matrix) if _is_floats(row) and _columns(matrix):
                row = self._saved(row)
                return [build.builtin("dot", row, column) for column in _columns(matrix)]
        return None

    def _products(self, value: n.Expr) -> list[n.Expr] | None:
        match value:
            case n.Binary("+", left, right):
                first, second = self._products(left), self._products(right)
                return first and second and first + second
            case n.Call("dot", [a, b], callees=()) if a.type == b.type != FLOAT and _is_floats(a):
                a, b = self._saved(a), self._saved(b)
                positions = range(build.part_count(a.type) or 0)
                pairs = ((build.component(a, i), build.component(b, i)) for i in positions)
                return [build.binary("*", *pair) for pair in pairs]
            case n.Binary("*", matrix, v) if v.type != FLOAT and _is_floats(v) and _columns(matrix):
                v = self._saved(v)
                columns = enumerate(_columns(matrix))
                return [build.binary("*", column, build.component(v, i)) for i, column in columns]
            case n.Binary("*"):
                return [value]
        return None

    def _saved(self, operand: n.Expr) -> n.Expr:
        if isinstance(operand, n.Name):
            return operand
        name = operand.object.name if isinstance(operand, n.Access) else "operand"
        return build.saved(name, operand, self.operands)


def _columns(matrix: n.Expr) -> list[n.Expr]:
    """Empty, unless it is a matrix whose columns cost nothing to take."""
    type_ = matrix.type
    if not (isinstance(type_, Numeric) and type_.is_matrix and type_.base == "float"):
        return []
    if isinstance(matrix, n.Name):
        return [build.index(matrix, column) for column in range(type_.columns)]
    columns = list(matrix.arguments) if isinstance(matrix, n.Construct) else []
    is_by_columns = [column.type for column in columns] == [build.part_type(type_)] * type_.columns
    return columns if is_by_columns else []
