"""Spells out operations on matrices by their columns, for a language that has none.

    m * v   →   multiply_mat2(m, v), which returns m[0] * v.x + m[1] * v.y

Afterwards a matrix is only made from its columns, subscripted, compared or copied.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import first_qualified
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.places import without_operator
from shaderc_tool.ir.types import FLOAT, Numeric, Type
from shaderc_tool.ir.walk import rewrite
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.legalise.captures import is_computed_at_run_time
from shaderc_tool.passes.legalise.helpers import Helpers, needs_constant

_OPERATIONS = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide"}


def spell_out_matrices(kernel: n.Kernel, _: Context) -> n.Kernel:
    return _spelled_out(kernel, keeps=lambda node: False)


def spell_out_variable_matrices(kernel: n.Kernel, _: Context) -> n.Kernel:
    """For GLSL that is translated further, where a `const` can call no helper."""
    return _spelled_out(kernel, keeps=lambda node: False, skips=needs_constant)


def keep_to_linear_algebra(kernel: n.Kernel, context: Context) -> n.Kernel:
    """For a language whose matrices have sums, products, transposes and determinants."""
    if first_qualified(kernel, "precise"):  # it fixes the order of a product's terms too
        return spell_out_matrices(kernel, context)
    return _spelled_out(kernel, keeps=_is_linear_algebra)


def _is_linear_algebra(node: n.Node) -> bool:
    match node:
        case n.Binary("*") | n.Call("transpose" | "determinant"):
            return True
        case n.Binary("+" | "-", left, right):
            return left.type == right.type
        case n.Construct(parts) if isinstance(node.type, Numeric) and node.type.is_matrix:
            return [part.type for part in parts] == [FLOAT] * node.type.components
    return False


def _spelled_out(
    kernel: n.Kernel,
    keeps: Callable[[n.Node], bool],
    skips: Callable[[n.Statement], bool] = lambda _: False,
) -> n.Kernel:
    helpers = Helpers()

    def change(node: Any) -> Any:
        if keeps(node):
            return node
        if isinstance(node, n.Assign) and node.op and _has_matrix(node.target, node.value):
            before: list[n.Statement] = []
            plain = without_operator(node, before)
            return *before, replace(plain, value=change(plain.value))
        is_operation = isinstance(node, n.Binary | n.Unary | n.Call | n.Construct)
        if is_operation and _has_matrix(node, *node.children) and (found := _definition(node)):
            name, body = found
            subject = next(part.type for part in (node, *node.children) if _is_matrix(part.type))
            arguments = {f"a{i}": child for i, child in enumerate(node.children)}
            return helpers.call(f"{name}_{subject}", arguments, body, like=node)
        return node

    changed = rewrite(
        kernel, change, only_in=lambda s: is_computed_at_run_time(s, kernel) and not skips(s)
    )
    return helpers.added_to(changed)


def _is_matrix(type_: Type) -> bool:
    return isinstance(type_, Numeric) and type_.is_matrix


def _has_matrix(*nodes: n.Expr) -> bool:
    return any(_is_matrix(node.type) for node in nodes)


def _definition(node: n.Expr) -> tuple[str, Callable[..., n.Expr | n.Body]] | None:
    """The helper's name, and what it computes from the node's operands."""
    result = node.type
    if not isinstance(result, Numeric):
        return None
    match node:
        case n.Construct(parts):
            columns = [build.part_type(result)] * result.columns
            if [part.type for part in parts] != columns:
                return "make", lambda *parts: _made(result, parts)
        case n.Unary(op):
            return "negate" if op == "-" else "keep", lambda m: _signed(result, op, m)
        case n.Binary("*", a, b) if build.part_count(a.type) and build.part_count(b.type):
            return "multiply", lambda a, b: _product(result, a, b)
        case n.Binary(op) if op in _OPERATIONS:
            return _OPERATIONS[op], lambda a, b: _componentwise(result, op, a, b)
        case n.Call("matrixCompMult", callees=()):
            return "scale", lambda a, b: _componentwise(result, "*", a, b)
        case n.Call("outerProduct", callees=()):
            return "outer", lambda a, b: _outer_product(result, a, b)
        case n.Call("transpose", callees=()):
            return "transpose", lambda m: _by_cells(result, lambda c, r: _cell(m, r, c))
        case n.Call("determinant", callees=()):
            return "determinant", _determinant
        case n.Call("inverse", callees=()):
            return "inverse", lambda m: _inverse(result, m)
    return None


def _column(value: n.Expr, column: int) -> n.Expr:
    """A scalar stands for each column."""
    return build.index(value, column) if _is_matrix(value.type) else value


def _cell(value: n.Expr, column: int, row: int) -> n.Expr:
    return build.component(_column(value, column), row) if build.part_count(value.type) else value


def _by_columns(result: Numeric, column: Callable[[int], n.Expr]) -> n.Expr:
    """A vector counts as one column."""
    if not result.is_matrix:
        return column(0)
    return build.construct(result, *map(column, range(result.columns)))


def _by_cells(result: Numeric, cell: Callable[[int, int], build.Operand]) -> n.Expr:
    vector, rows = Numeric(result.base, result.rows), range(result.rows)
    return _by_columns(result, lambda c: build.construct(vector, *(cell(c, r) for r in rows)))


def _signed(result: Numeric, sign: str, m: n.Expr) -> n.Expr:
    return _by_columns(result, lambda c: build.unary(sign, _column(m, c)))


def _componentwise(result: Numeric, op: str, a: n.Expr, b: n.Expr) -> n.Expr:
    return _by_columns(result, lambda c: build.binary(op, _column(a, c), _column(b, c)))


def _outer_product(result: Numeric, a: n.Expr, b: n.Expr) -> n.Expr:
    return _by_columns(result, lambda c: build.binary("*", a, build.component(b, c)))


def _product(result: Numeric, a: n.Expr, b: n.Expr) -> n.Expr:
    if not _is_matrix(a.type):
        return _by_cells(result, lambda _, r: build.builtin("dot", a, _column(b, r)))

    def column(c: int) -> n.Expr:
        depth = range(build.part_count(a.type) or 0)
        return build.chain("+", (build.binary("*", _column(a, k), _cell(b, c, k)) for k in depth))

    return _by_columns(result, column)


def _made(result: Numeric, parts: Sequence[n.Expr]) -> n.Expr:
    shapes = [part.type for part in parts if isinstance(part.type, Numeric)]
    first, source = parts[0], shapes[0]

    def own_or_identity(c: int, r: int) -> build.Operand:
        return _cell(first, c, r) if c < source.columns and r < source.rows else float(c == r)

    if result.is_matrix and source.is_matrix:
        return _by_cells(result, own_or_identity)
    if len(parts) == 1 and source.is_scalar:
        return _by_cells(result, lambda c, r: first if c == r else 0.0)
    given = [
        _cell(part, *divmod(at, shape.rows))
        for part, shape in zip(parts, shapes, strict=True)
        for at in range(shape.components)
    ]
    return _by_cells(result, lambda c, r: given[c * result.rows + r])


def _determinant(m: n.Expr, without: tuple[int, int] = (-1, -1)) -> n.Expr:
    """By Laplace's expansion, of the matrix without this column and row."""

    def minor(columns: Sequence[int], rows: Sequence[int]) -> n.Expr:
        if len(columns) == 1:
            return _cell(m, columns[0], rows[0])
        terms = []
        for row in rows:
            rest = minor(columns[1:], [other for other in rows if other != row])
            terms.append(build.binary("*", _cell(m, columns[0], row), rest))
        total = terms[0]
        for position, term in enumerate(terms[1:]):
            total = build.binary("+" if position % 2 else "-", total, term)
        return total

    side = range(build.part_count(m.type) or 0)
    columns, rows = ([i for i in side if i != gone] for gone in without)
    return minor(columns, rows)


def _inverse(result: Numeric, m: n.Expr) -> n.Body:
    scale = build.local("scale", Numeric(result.base))

    def cell(column: int, row: int) -> n.Expr:
        signed = build.unary("-", scale) if (column + row) % 2 else scale
        return build.binary("*", signed, _determinant(m, (row, column)))

    reciprocal = build.binary("/", 1.0, _determinant(m))
    return n.Declare(scale, reciprocal), n.Jump("return", _by_cells(result, cell))
