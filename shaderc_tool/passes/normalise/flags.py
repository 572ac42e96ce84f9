"""Gathers in an integer what a loop finds out about a `bool`, since only numbers are shared.

for (k < K) if (f(k)) any = true;
→   int any_hits = 0; for (k < K) if (f(k)) any_hits |= 1; if (any_hits != 0) any = true;
"""

from __future__ import annotations

from typing import Any

from shaderc_tool.analysis.bounds import Bounds
from shaderc_tool.analysis.effects import may_fault, own_effects
from shaderc_tool.analysis.nests import carried_by
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import zero
from shaderc_tool.ir.types import BOOL, INT, UINT
from shaderc_tool.ir.walk import is_same, replaced, rewrite, statements, walk
from shaderc_tool.passes import jumps
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.normalise.loop_walk import with_outermost_loops_changed


def gather_flags(kernel: n.Kernel, context: Context) -> n.Kernel:
    """For a kernel whose calls are inlined."""
    return with_outermost_loops_changed(
        kernel, lambda loop: _with_flags_gathered(loop, kernel, context)
    )


def _with_flags_gathered(original: n.For, kernel: n.Kernel, context: Context) -> n.Body:
    """It pays only if nothing else ties the rounds together."""
    has_flag = any(isinstance(p, n.Symbol) and p.type == BOOL for p in own_effects(original).writes)
    if not has_flag or jumps.may_jump(original.body, "break", "return"):
        return (original,)
    before: list[n.Statement] = []
    after: list[n.Statement] = []
    loop = original
    bounds = Bounds(kernel, (node for node in statements(loop) if isinstance(node, n.For)))
    for flag in sorted(carried_by(original).others, key=lambda each: each.name):
        hits = build.local(f"{flag.name.rstrip('_')}_hits", INT)
        if not (found := _gathered(loop, flag, hits, bounds, context)):
            return (original,)
        loop, value = found
        before.append(n.Declare(hits, build.expr(0)))
        after.append(n.If(build.binary("!=", hits, 0), (build.store(flag, value),)))
    return *before, loop, *after


def _gathered(
    loop: n.For, flag: n.Symbol, hits: n.Symbol, bounds: Bounds, context: Context
) -> tuple[n.For, bool] | None:
    """If the loop can only ever turn the flag to one value, which this gives too."""
    updates: dict[n.Assign, n.Reduce] = {}
    values = set()
    name = build.expr(flag)
    for node in statements(loop):
        if not isinstance(node, n.Assign) or not is_same(node.target, name):
            continue
        match node.value:
            case n.Literal(bool() as value):
                is_hit = build.expr(True)
            case n.Binary("||" | "&&" as op, left, right) if is_same(right, name):
                value = op == "||"
                is_hit = left if value else build.negation(left)
            case n.Binary("||" | "&&" as op, left, right) if is_same(left, name):
                if not _is_safe_in_every_round(right, loop):
                    return None
                # The flag now keeps its first value, which may be what makes `right` safe.
                value, test = op == "||", _with_loads_in_range(right, bounds, context)
                turned = (build.negation(name), test) if value else (name, build.negation(test))
                is_hit = build.chain("&&", turned)
            case _:
                return None
        values.add(value)
        updates[node] = n.Reduce(build.expr(hits), build.convert(is_hit, INT), "|", span=node.span)
    mentions = sum(isinstance(node, n.Name) and node.symbol is flag for node in walk(loop))
    in_updates = sum(1 if isinstance(update.value, n.Literal) else 2 for update in updates)
    if len(values) != 1 or mentions != in_updates:
        return None
    return replaced(loop, updates), values.pop()


def _is_safe_in_every_round(test: n.Expr, loop: n.For) -> bool:
    """Not if data gives it an index or a divisor: the flag may be what skips the bad ones."""
    loaded: set[object] = set(own_effects(loop).writes)
    for node in statements(loop):
        if isinstance(node, n.Declare):
            reads = own_effects(node).reads
            if any(isinstance(place, n.Object) or place in loaded for place in reads):
                loaded.add(node.symbol)
    risky = [node for node in walk(test) if may_fault(node)]
    if any(isinstance(node, n.Index) for node in risky):
        return False  # only an object's indices are kept in range
    reads = own_effects(*(part for node in risky for part in node.children)).reads
    return not any(isinstance(place, n.Object) or place in loaded for place in reads)


def _with_loads_in_range(test: n.Expr, bounds: Bounds, context: Context) -> n.Expr:
    """A search may count on its flag to stop it before an object's end, as at a terminator.

    A load past that end then gives 0. The flag has turned by then, so the value does not matter.
    """

    def guarded(node: Any) -> Any:
        if not isinstance(node, n.Access):
            return node
        size = context.sizes[node.object]
        indices = build.scalar_indices(node, len(size))
        sides = size if len(indices) == len(size) else [build.chain("*", size)]
        tests = [
            build.binary("<", build.convert(index, UINT), build.convert(side, UINT))
            for index, side in zip(indices, sides, strict=True)
            if not bounds.is_within(index, side)
        ]
        return build.select(build.chain("&&", tests), node, zero(node.type)) if tests else node

    return rewrite(test, guarded)
