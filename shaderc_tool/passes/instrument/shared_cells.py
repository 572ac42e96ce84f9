"""Divides each `shared` variable into the cells by which its uses are followed.

A cell is as large as it can be while every use covers whole cells. So a `vec4` is one, unless some
use picks its components, which invocations may then write apart.
"""

from __future__ import annotations

from collections.abc import Iterator
from math import gcd
from typing import NamedTuple

from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.intrinsics import GROUP_SIZE
from shaderc_tool.ir.places import root_of, subscripts
from shaderc_tool.ir.types import INT, Array, Numeric, Struct, Type
from shaderc_tool.passes.instrument.checks import Checks, followed_between_barriers

_MOST_UNROLLED = 4


class _Run(NamedTuple):
    """Neighbouring scalars of a variable."""

    offset: int
    terms: tuple[tuple[int, n.Expr], ...]  # each stride and subscript that adds to the offset
    size: int


def variable_of(node: n.Node) -> n.Symbol | None:
    """The variable of which the expression reads all or a part."""
    if not isinstance(node, n.Expr) or (isinstance(node, n.Field) and node.name == build.LENGTH):
        return None
    root = root_of(node)
    return root.symbol if isinstance(root, n.Name) else None


def length_of(array: Array, kernel: n.Kernel) -> int:
    length: int = evaluate(build.expr(array.length or 0), {GROUP_SIZE: kernel.workgroup})
    return length


def scalar_count(type_: Type, kernel: n.Kernel) -> int:
    if isinstance(type_, Array):
        return length_of(type_, kernel) * scalar_count(type_.element, kernel)
    if isinstance(type_, Struct):
        return sum(scalar_count(member.type, kernel) for member in type_.members.values())
    return type_.components if isinstance(type_, Numeric) else 1


class SharedCells:
    def __init__(self, kernel: n.Kernel, checks: Checks) -> None:
        self._kernel = kernel
        self._checks = checks
        followed = followed_between_barriers(kernel)
        self._regions = {p: at for at, p in enumerate(followed) if isinstance(p, n.Symbol)}
        self._cell_sizes = {variable: self._size(variable.type) for variable in self._regions}
        pending: list[n.Node] = [kernel] if self._regions else []
        while pending:
            node = pending.pop()
            if isinstance(node, n.Expr) and (variable := variable_of(node)) in self._regions:
                assert variable
                for offset, terms, size in self._runs(node):
                    sizes = offset, size, *(stride for stride, _ in terms)
                    self._cell_sizes[variable] = gcd(self._cell_sizes[variable], *sizes)
                pending += subscripts(node)
            else:
                pending += node.children

    def __contains__(self, variable: n.Symbol | None) -> bool:
        return variable in self._regions

    def __bool__(self) -> bool:
        return bool(self._regions)

    def calls(self, stem: str, part: n.Expr, *arguments: build.Operand) -> Iterator[n.Call]:
        """Of the check for each of the part's cells, or of its loop over many."""
        variable = variable_of(part)
        assert variable
        cell_size = self._cell_sizes[variable]
        for offset, terms, size in self._runs(part):
            first = _position(offset // cell_size, [(s // cell_size, i) for s, i in terms])
            if (count := size // cell_size) > _MOST_UNROLLED:
                yield self._call(f"{stem}Each", variable, first, count, *arguments)
            else:
                for at in range(count):
                    yield self._call(stem, variable, build.plus(first, at), *arguments)

    def first_scalar(self, part: n.Expr) -> n.Expr:
        """The position of an array or a struct within its variable."""
        (run,) = self._runs(part)
        return _position(run.offset, list(run.terms))

    def is_unset(self, variable: n.Symbol, scalar: n.Expr) -> n.Expr:
        cell = build.binary("/", scalar, self._cell_sizes[variable])
        return self._call("isUnset", variable, cell)

    def _call(self, stem: str, variable: n.Symbol, *arguments: build.Operand) -> n.Call:
        cells = self._size(variable.type) // self._cell_sizes[variable]
        return self._checks.call(stem, self._regions[variable], cells, *arguments)

    def _size(self, type_: Type) -> int:
        return scalar_count(type_, self._kernel)

    def _runs(self, part: n.Expr) -> list[_Run]:
        match part:
            case n.Field(n.Expr(type=Struct() as struct) as base, name):
                earlier = list(struct.members.values())[: list(struct.members).index(name)]
                (whole,) = self._runs(base)
                offset = whole.offset + sum(self._size(member.type) for member in earlier)
                return [_Run(offset, whole.terms, self._size(part.type))]
            case n.Field(base) | n.Index(base) if isinstance(base.type, Numeric):
                if not base.type.is_matrix:
                    return [self._element(*each, 1) for each in build.components(part)]
        if isinstance(part, n.Index):
            return [self._element(part.base, part.index, self._size(part.type))]
        return [_Run(0, (), self._size(part.type))]

    def _element(self, base: n.Expr, subscript: n.Expr, size: int) -> _Run:
        (whole,) = self._runs(base)
        return _Run(whole.offset, (*whole.terms, (size, subscript)), size)


def _position(offset: int, terms: list[tuple[int, n.Expr]]) -> n.Expr:
    products = (build.binary("*", stride, build.convert(at, INT)) for stride, at in terms)
    return build.chain("+", [offset, *products])
