"""Constant indices that are out of range."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.analysis.uniformity import condition_of
from shaderc_tool.diagnostics.errors import Diagnostic
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Values, evaluate, flatten


def _check(node: n.Node, values: Values) -> Iterator[Diagnostic]:
    if isinstance(node, n.Access):
        given = [part for index in node.indices for part in flatten(evaluate(index, values))]
        sizes: Sequence[n.Expr] = node.object.size
        if len(given) == 1:
            is_vector = bool(build.part_count(node.indices[0].type))
            given, sizes = [] if is_vector else given, [build.chain("*", sizes)]
        ends, name = [evaluate(size, values, wrap=False) for size in sizes], f"'{node.object.name}'"
    elif isinstance(node, n.Index):
        given, ends, name = (
            [evaluate(node.index, values)],
            [build.part_count(node.base.type)],
            f"a {node.base.type}",
        )
    else:
        return
    for axis, (index, end) in enumerate(zip(given, ends, strict=False)):
        if isinstance(index, int) and (index < 0 or (end is not None and 0 < end <= index)):
            along = f" along {'xyz'[axis]}" if len(ends) > 1 else ""
            fix = "indices run from 0" + (f" to {end - 1}" if end else "")
            yield Diagnostic(f"the index {index} is out of range for {name}{along}", node.span, fix)


def _scan(nodes: Sequence[n.Node], values: Values) -> Iterator[Diagnostic]:
    """Parameters' values count only in code that is sure to run: a test may guard the rest."""
    for node in nodes:
        yield from _check(node, values)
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
