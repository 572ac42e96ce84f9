"""Respells valid code on which NVIDIA's GL driver fails while it folds constants."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import effects_of, own_effects, touches_objects
from shaderc_tool.analysis.indices import indices_in
from shaderc_tool.analysis.numbering import base_and_offset
from shaderc_tool.analysis.ranges import ranges_in
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate, to_expr
from shaderc_tool.ir.places import Place, place_of, subscripts, with_subscripts
from shaderc_tool.ir.types import INT, UINT, Array, Numeric, base_of
from shaderc_tool.ir.walk import rewrite, rewrite_statements, walk
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.legalise.helpers import needs_constant
from shaderc_tool.passes.optimise.components import picked_first
from shaderc_tool.passes.workarounds.wrapping_counters import UNKNOWN_ZERO


def pick_components_first(kernel: n.Kernel, _: Context) -> n.Kernel:
    """`(ivec2(a, b) + v).y   →   b + v.y`, since the first form may crash it inside a loop."""
    if not effects_of(kernel).loops:
        return kernel

    def change(node: Any) -> Any:
        if _swizzled(node) and node.type == INT:
            vector = node.base
            while _swizzled(vector):
                vector = vector.base
            if isinstance(vector, n.Binary) and own_effects(vector).is_pure:
                return picked_first(node)
        return node

    return rewrite(kernel, change, only_in=lambda statement: not needs_constant(statement))


def hide_negated_bounds(kernel: n.Kernel, _: Context) -> n.Kernel:
    """It may run a round too few of `for (i = 0; i < -(x + 1); ++i)`."""

    def change(node: Any) -> Any:
        if isinstance(node, n.For):
            terms, _ = base_and_offset(indices_in(kernel).numbering.form(node.end)[0])
            if terms and all(factor < 0 for _, factor in terms):
                zero = build.convert(UNKNOWN_ZERO, INT)
                return replace(node, end=build.binary("^", node.end, zero))
        return node

    return rewrite_statements(kernel, change) if effects_of(kernel).loops else kernel


def _swizzled(node: n.Node) -> list[int] | None:
    if isinstance(node, n.Field) and isinstance(node.base.type, Numeric):
        return build.swizzle_positions(node.name)
    return None


def _foldable_variables(kernel: n.Kernel) -> set[Place]:
    """Those that may be constants once the driver has inlined functions and unrolled loops."""
    found: set[Place] = set()
    parameters = {function.symbol: function.parameters for function in kernel.functions}
    # Callers come first.
    for part in (*kernel.globals, *kernel.body, *reversed(kernel.functions)):
        for node in walk(part):
            match node:
                case n.Declare(symbol, n.Expr() as value) | n.For(symbol, value):
                    if own_effects(value).reads <= found:
                        found.add(symbol)
                case n.Assign(target, value) if not own_effects(value).reads <= found:
                    found -= {place_of(target)}
                case n.Call(_, arguments, callees=[callee]):
                    pairs = zip(parameters[callee], arguments, strict=True)
                    found.update(p for p, argument in pairs if own_effects(argument).reads <= found)
    return found


def copy_tables_of_atomics(kernel: n.Kernel, _: Context) -> n.Kernel:
    """It crashes if unrolling finds the cell of `atomicAdd($a[TABLE[i]]$, 1)` in a `const`."""
    if not (effects_of(kernel).atomics and effects_of(kernel).loops):
        return kernel
    foldable, copies = _foldable_variables(kernel), dict[n.Symbol, n.Symbol]()

    def change(node: Any) -> Any:
        match node:
            case n.Index(n.Name(table), at) if table.constant and isinstance(table.type, Array):
                is_folded_late = evaluate(at) is None and own_effects(at).reads <= foldable
                is_known = evaluate(build.expr(table)) is not None
                if is_folded_late and is_known and node.type in (INT, UINT):
                    copy = build.local(f"{table.name}_copy", table.type, table.precision)
                    copy = copies.setdefault(table, replace(copy, kind=n.Kind.GLOBAL))
                    return node.with_children((build.expr(copy), at))
        return node

    changed = rewrite(kernel, change)
    added = (
        n.Declare(copy, to_expr(evaluate(build.expr(table)), table.type))
        for table, copy in copies.items()
    )
    return replace(changed, globals=(*added, *changed.globals)) if copies else kernel


def hide_choices_of_atomics(kernel: n.Kernel, _: Context) -> n.Kernel:
    """It crashes on `atomicAdd(a[c ? 1 : 0], 1)`, and likewise on `a[int(c)]`."""

    def hidden(subscript: n.Expr) -> n.Expr:
        if not any(map(_chooses, walk(subscript))) or not isinstance(subscript.type, Numeric):
            return subscript
        zero = build.convert(UNKNOWN_ZERO, Numeric(subscript.type.base))
        return build.binary("^", subscript, zero)

    def change(node: Any) -> Any:
        if isinstance(node, n.Call) and node.modes[:1] == ("atomic",):
            target, *values = node.arguments
            if (new := list(map(hidden, subscripts(target)))) != subscripts(target):
                return node.with_children((with_subscripts(target, new), *values))
        return node

    return rewrite(kernel, change, only_in=lambda statement: own_effects(statement).atomics)


def _chooses(node: n.Node) -> bool:
    if isinstance(node, n.Construct):
        return any(base_of(argument.type) == "bool" for argument in node.arguments)
    return isinstance(node, n.Select)


def floor_foldable_indices(kernel: n.Kernel, _: Context) -> n.Kernel:
    """It refuses a negative index that it can compute, even in a branch that never runs."""
    if not (kernel.functions or effects_of(kernel).loops):
        return kernel
    foldable = _foldable_variables(kernel)

    def floored(index: n.Expr) -> n.Expr:
        is_risky = (
            index.type == INT and evaluate(index) is None and ranges_in(kernel).of(index)[0] < 0
        )
        return build.builtin("max", index, 0) if is_risky else index

    def change(node: Any) -> Any:
        if isinstance(node, n.Access) and own_effects(*node.indices).reads <= foldable:
            indices = tuple(map(floored, node.indices))
            return node if indices == node.indices else replace(node, indices=indices)
        return node

    return rewrite(kernel, change, only_in=touches_objects)
