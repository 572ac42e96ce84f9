"""Takes from a variable what the kernel has just stored, in place of loading it again.

    $t[gid.x] = m$; … $t[gid.x]$ …   →   float t = m; $t[gid.x] = t$; … t …
    for (i = 1; i < N) $o[i] = $o[i - 1]$ + f(i)$;
    →   float o = $o[0]$; for (i = 1; i < N) { o = o + f(i); $o[i] = o$; }

Loops then depend on each other, and rounds on earlier ones, through variables, where the schedules
can see it. A narrow cell stays as it is, since a store rounds it.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import effects_of, objects_written_by, own_effects
from shaderc_tool.analysis.indices import indices_in
from shaderc_tool.analysis.variance import variables_set_by
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate, zero
from shaderc_tool.ir.types import INT
from shaderc_tool.ir.walk import map_body, map_children, rewrite, substitute
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.normalise.loop_walk import with_bodies_changed


def forward_stored_cells(kernel: n.Kernel, _: Context) -> n.Kernel:
    """For a kernel with loops, whose calls are inlined, and so has no barrier."""
    effects = effects_of(kernel)
    for object_ in objects_written_by(kernel) if effects.loops else ():
        is_exact = not object_.element.is_narrow and object_.precision == "highp"
        is_plain = not object_.element.record and object_ not in effects.atomics
        if is_exact and is_plain and object_ in effects.reads:
            kernel = _to_later_code(_to_later_rounds(kernel, object_), object_)
    return kernel


def _held(object_: n.Object) -> n.Symbol:
    return build.local(f"{object_.name.rstrip('_')}_cell", object_.element.type)


def _is_whole_store(node: n.Statement, object_: n.Object) -> bool:
    match node:
        case n.Assign(n.Access() as cell, _, ""):
            return cell.object is object_
    return False


def _spliced(body: n.Body) -> Iterator[n.Statement]:
    for node in body:
        yield from _spliced(node.body) if isinstance(node, n.Block) else (node,)


def _to_later_code(kernel: n.Kernel, object_: n.Object) -> n.Kernel:
    """From its first store, up to the next statement that writes the object."""
    body, indices = list(_spliced(kernel.body)), indices_in(kernel)
    writers = [at for at, node in enumerate(body) if object_ in own_effects(node).writes]
    if not writers or not _is_whole_store(store := body[writers[0]], object_):
        return kernel
    assert isinstance(store, n.Assign) and isinstance(store.target, n.Access)
    cell, variable = indices.of(store.target), _held(object_)
    if any(None in form.irregular for form in cell):
        return kernel

    def forwarded(node: Any) -> Any:
        is_cell = isinstance(node, n.Access) and node.object is object_ and indices.of(node) == cell
        return build.expr(variable, node.span) if is_cell else node

    first, end = writers[0] + 1, [*writers, len(body)][1]
    later = [rewrite(node, forwarded) for node in body[first:end]]
    if later == body[first:end]:
        return kernel
    kept = n.Declare(variable, store.value), replace(store, value=build.expr(variable))
    body[first - 1 : end] = *kept, *later
    return replace(kernel, body=tuple(body))


def _to_later_rounds(kernel: n.Kernel, object_: n.Object) -> n.Kernel:
    def changed(node: n.Statement) -> n.Statement | n.Body:
        if isinstance(node, n.For) and object_ in own_effects(node).reads:
            return _Recurrence(kernel, node, object_).rewritten() or node
        return node

    return with_bodies_changed(kernel, lambda body: map_body(body, changed))


class _Recurrence:
    """A loop that stores one cell in each round, and loads the one that the round before stored."""

    def __init__(self, kernel: n.Kernel, loop: n.For, object_: n.Object) -> None:
        self.kernel, self.loop, self.object = kernel, loop, object_
        self.variable = _held(object_)
        self.first_round: dict[n.Symbol, n.Expr] = {loop.counter: loop.start}
        self.first_value: n.Expr | None = None  # of the variable, once a load is replaced

    def rewritten(self) -> n.Body | None:
        loop, body = self.loop, list(_spliced(self.loop.body))
        writers = [at for at, node in enumerate(body) if self.object in own_effects(node).writes]
        if len(writers) != 1 or own_effects(*body).jumps:
            return None
        *before, store = body[: writers[0] + 1]
        if not _is_whole_store(store, self.object):
            return None
        assert isinstance(store, n.Assign) and isinstance(store.target, n.Access)
        before = [self._forwarded(node, store.target, True) for node in before]
        value = self._forwarded(store.value, store.target, True)
        if not self.first_value:
            return None
        kept = build.store(self.variable, value), replace(store, value=build.expr(self.variable))
        rounds = replace(loop, body=(*before, *kept, *body[writers[0] + 1 :]))
        return n.Declare(self.variable, self.first_value), rounds

    def _forwarded(self, node: Any, stored: n.Access, is_reached: bool) -> Any:
        """Goes only where it is known whether the first round does, as `is_reached` tells."""
        match node:
            case n.Access(self.object) if self._precedes(node, stored):
                if self._starts_from(node, is_reached):
                    return build.expr(self.variable, node.span)
            case n.Declare(symbol, n.Expr() as value) if symbol.type == INT:
                if symbol not in own_effects(self.loop).writes:
                    self.first_round[symbol] = substitute(value, self.first_round)
            case n.If(test) | n.Select(test):
                holds = evaluate(substitute(test, self.first_round))
                if holds is None and is_reached:
                    return node
                arms = {"then": is_reached and holds, "otherwise": is_reached and not holds}
                return replace(
                    node, **{a: self._forwarded(getattr(node, a), stored, arms[a]) for a in arms}
                )
            case tuple():
                return tuple(self._forwarded(each, stored, is_reached) for each in node)
            case n.For() | n.Loop() | n.Switch() | n.Binary("&&" | "||"):
                return node
        return map_children(node, lambda part: self._forwarded(part, stored, is_reached))

    def _precedes(self, load: n.Access, stored: n.Access) -> bool:
        now = build.expr(self.loop.counter)
        return indices_in(self.kernel).is_round_before(load, stored, self.loop, now)

    def _starts_from(self, load: n.Access, is_reached: bool) -> bool:
        """Whether the variable can hold, before the loop, what the first round would load."""
        loop, nothing = self.loop, zero(load.type)
        if not is_reached:
            self.first_value = self.first_value or nothing
            return True
        first = substitute(load, self.first_round)
        if not own_effects(first).reads.isdisjoint(set(variables_set_by(loop))):
            return False
        self.first_value = build.select(build.binary("<", loop.start, loop.end), first, nothing)
        return True
