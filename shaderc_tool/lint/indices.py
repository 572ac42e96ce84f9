"""Indices that are out of range, and a quick search for the constant ones."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.analysis.uniformity import condition_of
from shaderc_tool.diagnostics.errors import Diagnostic
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Value, Values, evaluate, flatten
from shaderc_tool.ir.types import Array, Type


def length_of(type_: Type, values: Values) -> int | None:
    if isinstance(type_, Array) and isinstance(type_.length, n.Expr):
        length: int | None = evaluate(type_.length, values)
        return length
    return build.part_count(type_)


def out_of_range(
    node: n.Access | n.Index, subscripts: Sequence[Value], values: Values
) -> Iterator[Diagnostic]:
    """If its subscripts have these values, of which any may be unknown."""
    given = flatten(tuple(subscripts))
    if isinstance(node, n.Access):
        sizes: Sequence[n.Expr] = node.object.size
        if len(given) == 1:
            sizes = [build.chain("*", sizes)]
        ends, name = [evaluate(size, values, wrap=False) for size in sizes], f"'{node.object.name}'"
    else:
        ends, name = [length_of(node.base.type, values)], f"a {node.base.type}"
    for axis, (index, end) in enumerate(zip(given, ends, strict=False)):
        if isinstance(index, int) and (index < 0 or (end is not None and 0 < end <= index)):
            along = f" along {'xyz'[axis]}" if len(ends) > 1 else ""
            fix = "indices run from 0" + (f" to {end - 1}" if end else "")
            yield Diagnostic(f"the index {index} is out of range for {name}{along}", node.span, fix)


def _scan(nodes: Sequence[n.Node], values: Values) -> Iterator[Diagnostic]:
    """Parameters' values count only in code that is sure to run: a test may guard the rest."""
    for node in nodes:
        if isinstance(node, n.Access | n.Index):
            indices = node.indices if isinstance(node, n.Access) else [node.index]
            yield from out_of_range(node, [evaluate(index, values) for index in indices], values)
        parts, condition = node.children, condition_of(node)
        if isinstance(node, n.If | n.Select) and (taken := evaluate(node.condition)) is not None:
            branch = node.then if taken else node.otherwise
            yield from _scan(branch if isinstance(branch, tuple) else [branch], values)
        elif parts:
            yield from _scan(parts, {} if condition else values)
        if values and isinstance(node, n.Statement) and own_effects(node).jumps:
            values = {}


def lint_indices(kernel: n.Kernel, values: Values) -> list[Diagnostic]:
    return [*_scan(kernel.functions, {}), *_scan(kernel.body, values)]
