"""The types and operations of cooperative matrices, which a subgroup holds and multiplies together.

They are spelled as in GL_KHR_cooperative_matrix. So passes take them for an extension's, and
neither move nor repeat them.
"""

from __future__ import annotations

from typing import NamedTuple

from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import INT, UINT, VOID, Opaque

EXTENSION = "GL_KHR_cooperative_matrix"
EXTENSIONS = (
    EXTENSION,
    "GL_KHR_memory_scope_semantics",
    "GL_KHR_shader_subgroup_basic",
    "GL_EXT_shader_explicit_arithmetic_types_float16",
)

_BY_ROWS = n.Symbol("gl_CooperativeMatrixLayoutRowMajor", n.Kind.BUILTIN, INT)
_BY_COLUMNS = n.Symbol("gl_CooperativeMatrixLayoutColumnMajor", n.Kind.BUILTIN, INT)


class Shape(NamedTuple):
    """Of a product of halves with float sums: (rows × depth) · (depth × columns)."""

    columns: int
    rows: int
    depth: int

    @property
    def left(self) -> Opaque:
        return _matrix("float16_t", self.rows, self.depth, "A")

    @property
    def right(self) -> Opaque:
        return _matrix("float16_t", self.depth, self.columns, "B")

    @property
    def sums(self) -> Opaque:
        return _matrix("float", self.rows, self.columns, "Accumulator")

    def __str__(self) -> str:
        return f"{self.rows}×{self.columns}×{self.depth}"


def _matrix(component: str, rows: int, columns: int, use: str) -> Opaque:
    return Opaque(f"coopmat<{component}, gl_ScopeSubgroup, {rows}, {columns}, gl_MatrixUse{use}>")


class Location(NamedTuple):
    """Where a matrix lies in an array. The numbers count the array's elements."""

    array: n.Symbol
    first: n.Expr
    pitch: int
    is_by_rows: bool  # or else each column is contiguous

    @property
    def arguments(self) -> tuple[n.Expr, ...]:
        numbers = (build.convert(build.expr(each), UINT) for each in (self.first, self.pitch))
        order = _BY_ROWS if self.is_by_rows else _BY_COLUMNS
        return build.expr(self.array), *numbers, build.expr(order)


def load(matrix: n.Symbol, source: Location) -> n.Statement:
    arguments, modes = (build.expr(matrix), *source.arguments), ("out", "in", "in", "in", "in")
    return n.Invoke(n.Call("coopMatLoad", arguments, modes, type=VOID))


def store(matrix: n.Symbol, target: Location) -> n.Statement:
    arguments, modes = (build.expr(matrix), *target.arguments), ("in", "inout", "in", "in", "in")
    return n.Invoke(n.Call("coopMatStore", arguments, modes, type=VOID))


def add_product(sums: n.Symbol, left: n.Symbol, right: n.Symbol) -> n.Statement:
    return build.store(sums, build.builtin("coopMatMulAdd", left, right, sums))
