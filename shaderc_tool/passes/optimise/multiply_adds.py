"""Turns `sum += dot(a, b)` and its kin into one chain of multiply-adds that starts at the sum.

Drivers fuse `sum + a * b`, but keep a dot product apart from the addition, which costs one
operation in five.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from shaderc_tool.analysis.effects import effects_in, first_qualified
from shaderc_tool.diagnostics.errors import counted
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.places import place_of, subscripts
from shaderc_tool.ir.types import FLOAT, Numeric
from shaderc_tool.ir.walk import rewrite_statements
from shaderc_tool.passes.context import Context

Saver = Callable[[n.Expr], n.Expr]  # names a vector that is then used several times


def chain_multiply_adds(kernel: n.Kernel, context: Context) -> n.Kernel:
    # Regrouping a sum changes its rounding, which `precise` and 16 bits cannot afford.
    if first_qualified(kernel, "precise"):
        return kernel
    count = 0

    def change(node: Any) -> Any:
        nonlocal count
        if not isinstance(node, n.Assign) or node.op != "+" or node.target.precision != "highp":
            return node
        operands: list[n.Statement] = []

        def saved(operand: n.Expr) -> n.Expr:
            if isinstance(operand, n.Name):
                return operand
            name = operand.object.name if isinstance(operand, n.Access) else "operand"
            return build.saved(name, operand, operands)

        variable = place_of(node.target)
        if isinstance(variable, n.Symbol) and (sums := as_products(node.target, node.value, saved)):
            effects = effects_in(kernel).of(node.value, *subscripts(node.target))
            if effects.is_pure and variable not in effects.reads:
                count += 1
                chains = (build.store(part, build.chain("+", [part, *each])) for part, each in sums)
                return *operands, *chains
        return node

    changed = rewrite_statements(kernel, change)
    if count:
        context.notes.append(f"turned {counted(count, 'sum')} into multiply-adds")
    return changed


def _is_floats(node: n.Expr) -> bool:
    """Whether it is a float, or a vector of them."""
    return isinstance(node.type, Numeric) and node.type == Numeric("float", node.type.rows)


def as_products(
    total: n.Expr, value: n.Expr, saved: Saver = lambda operand: operand
) -> list[tuple[n.Expr, list[n.Expr]]]:
    """The parts of the total, each with the several products that `total += value` adds to it.

    Only products are regrouped, since a sum such as Kahan's depends on its grouping.
    """
    if total.type != value.type or not _is_floats(total):
        return []
    parts = [(build.component(total, i), part) for i, part in enumerate(_components(value, saved))]
    sums = [(place, _products(part, saved)) for place, part in parts or [(total, value)]]
    return sums if all(len(products) > 1 for _, products in sums) else []


def _components(value: n.Expr, saved: Saver) -> list[n.Expr]:
    match value:
        case n.Construct(parts) if len(parts) > 1 and all(part.type == FLOAT for part in parts):
            return list(parts)
        case n.Binary("*", row, matrix) if _is_floats(row) and _columns(matrix):
            row = saved(row)
            return [build.builtin("dot", row, column) for column in _columns(matrix)]
    return []


def _products(value: n.Expr, saved: Saver) -> list[n.Expr]:
    """Empty, unless it is a sum of products."""
    match value:
        case n.Binary("+" | "-" as op, left, right):
            first, second = _products(left, saved), _products(right, saved)
            if op == "-":
                second = list(map(_negated, second))
            return first and second and first + second
        case n.Call("dot", [a, b], callees=()) if a.type == b.type != FLOAT and _is_floats(a):
            a, b = saved(a), saved(b)
            positions = range(build.part_count(a.type) or 0)
            pairs = ((build.component(a, i), build.component(b, i)) for i in positions)
            return [build.binary("*", *pair) for pair in pairs]
        case n.Binary("*", matrix, v) if v.type != FLOAT and _is_floats(v) and _columns(matrix):
            v = saved(v)
            columns = enumerate(_columns(matrix))
            return [build.binary("*", column, build.component(v, i)) for i, column in columns]
        case n.Binary("*"):
            return [value]
    return []


def _negated(product: n.Expr) -> n.Expr:
    left, right = product.children
    return product.with_children((build.unary("-", left), right))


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
