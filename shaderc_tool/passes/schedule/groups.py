"""Parts for the passes that make a group's invocations work together."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.nests import nest_of
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate, to_expr, zero
from shaderc_tool.ir.elements import ELEMENTS
from shaderc_tool.ir.intrinsics import GID, GROUP_ID, LOCAL_ID
from shaderc_tool.ir.types import INT, IVEC3, Array, Numeric, Type
from shaderc_tool.ir.walk import N, fresh_copy, map_body, map_children

Output = list[n.Statement]


def barrier() -> n.Statement:
    return n.Invoke(build.builtin("barrier"))


def shared_array(name: str, element: Type, length: int) -> n.Symbol:
    return n.Symbol(name, n.Kind.SHARED, Array(element, length), ("shared", "highp"))


def local_id(axis: int) -> n.Expr:
    return build.convert(build.component(LOCAL_ID, axis), INT)


def group_id(axis: int) -> n.Expr:
    return build.convert(build.component(GROUP_ID, axis), INT)


def counted_loop(
    counter: n.Symbol,
    start: build.Operand,
    end: build.Operand,
    step: int,
    body: Sequence[n.Statement],
) -> n.For:
    return n.For(counter, build.expr(start), build.expr(end), build.expr(step), tuple(body))


def as_one_loop(loop: n.For) -> n.For:
    nest, position = nest_of(loop), build.local("position", INT)
    counters = (n.Declare(*pair) for pair in nest.counters_at(build.expr(position)).items())
    return counted_loop(position, 0, nest.rounds, 1, (*counters, *nest.body))


def only_if(tests: Sequence[n.Expr], body: Sequence[n.Statement]) -> n.Body:
    return (n.If(build.chain("&&", tests), tuple(body)),) if tests and body else tuple(body)


def blank(variable: n.Symbol) -> n.Expr | None:
    """A first value for it, since cells that do not run still compute with it."""
    return zero(variable.type) if isinstance(variable.type, Numeric) else None


def divides(divisor: int, size: n.Expr) -> bool:
    """Whether it is sure to divide the size, whatever values the uniforms have."""
    return known_factor(size) % divisor == 0


def known_factor(size: n.Expr) -> int:
    """The size itself if it is baked in, and else a number that is sure to divide it."""
    if (known := evaluate(size)) is not None:
        return int(known)
    match size:
        case n.Binary("*", left, right):
            return known_factor(left) * known_factor(right)
        case n.Call("max", [first, second], callees=()):
            return math.gcd(known_factor(first), known_factor(second))
    return 1


def neutral(op: str, type_: Type) -> n.Expr:
    """The value that an accumulation by this operator may start from."""
    assert isinstance(type_, Numeric)
    low, high = ELEMENTS[type_.base].channel.range if type_.is_integer else (-math.inf, math.inf)
    ones = high if low == 0 else -1
    number = {"*": 1, "&": ones, "min": high, "max": low}.get(op, 0)
    if math.isinf(number):
        # GLSL has no literal for it.
        bits = to_expr(0x7F800000 if number > 0 else 0xFF800000, Numeric("uint"))
        return build.convert(build.builtin("uintBitsToFloat", bits), type_)
    scalar = float(number) if type_.base == "float" else number
    return build.convert(to_expr(scalar, Numeric(type_.base)), type_)


def restarts(reductions: Mapping[n.Symbol, str]) -> Output:
    """Readies the accumulators for a partial result, so that their old values count only once.

    A minimum, a maximum, `&` and `|` keep theirs: counting it again changes nothing, and their
    neutral values may not fit a `mediump` variable.
    """
    return [
        build.store(variable, neutral(op, variable.type))
        for variable, op in reductions.items()
        if op in ("+", "*", "^")
    ]


def coordinates_of(position: n.Expr, grid: Sequence[n.Expr], output: Output) -> list[n.Expr]:
    """The x, y and z of the cell at that position in the grid, x fastest."""
    coordinates = [build.expr(0)] * 3
    axes = [axis for axis, size in enumerate(grid) if evaluate(size) != 1]
    for axis in axes:
        place = position if axis == axes[-1] else build.binary("%", position, grid[axis])
        coordinates[axis] = build.saved("xyz"[axis], place, output) if len(axes) > 1 else place
        position = build.binary("/", position, grid[axis])
    return coordinates


def is_gid(node: n.Node) -> bool:
    """Whether it is `gid`, or a field of it."""
    variable = node.base if isinstance(node, n.Field) else node
    return isinstance(variable, n.Name) and variable.symbol is GID


def at_cell(root: N, cell: Sequence[n.Expr], values: Mapping[n.Symbol, n.Expr] | None = None) -> N:
    """The code with these coordinates in place of `gid`, and these values in place of variables."""

    def change(node: Any) -> Any:
        match node:
            case n.Field(n.Name(symbol), name) if symbol is GID and name != build.LENGTH:
                picked = [cell[position] for position in build.swizzle_positions(name) or ()]
                return build.construct(node.type, *picked) if len(picked) > 1 else picked[0]
            case n.Name(symbol) if symbol is GID:
                return build.construct(IVEC3, *cell)
            case n.Name(symbol) if values:
                return values.get(symbol, node)
        return map_children(node, change)

    changed: N = change(root)
    return changed


def with_replaced(body: n.Body, old: n.Statement, new: n.Body) -> n.Body:
    def change(node: Any) -> Any:
        if isinstance(node, n.Expr):
            return node
        return new if node is old else map_children(node, change)

    return map_body(body, change)


def copy_at_cell(body: n.Body, cell: Sequence[n.Expr]) -> n.Body:
    return fresh_copy(at_cell(n.Block(body), cell).body, {})


def run_by_groups(
    kernel: n.Kernel,
    groups: Sequence[n.Expr],
    workgroup: n.Triple,
    shared: Sequence[n.Symbol],
    body: Sequence[n.Statement],
) -> n.Kernel:
    return replace(
        kernel,
        grid=tuple(groups),
        workgroup=workgroup,
        globals=(*kernel.globals, *map(n.Declare, shared)),
        body=tuple(body),
        fixes_group=True,
        whole_groups=True,
        counts_groups=True,
    )
