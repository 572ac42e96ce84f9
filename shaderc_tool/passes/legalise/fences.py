"""Makes `barrier()` order the group's accesses to objects too; in GLSL it orders only `shared`.

    barrier();   →   groupMemoryBarrier(); barrier();

That has a cost, so it is done only where an object that the kernel writes is touched on both sides.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cache, reduce
from typing import Any, NamedTuple

from shaderc_tool.analysis.effects import effects_in, effects_of, own_effects, without_unreached
from shaderc_tool.diagnostics.errors import CompileError
from shaderc_tool.front.program import GENERATED
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.places import Place, place_of
from shaderc_tool.ir.walk import S, rewrite_statements, statements
from shaderc_tool.passes.context import Context

Objects = frozenset[n.Object]
_DEVICE_FENCES = ("memoryBarrier", "memoryBarrierBuffer", "memoryBarrierImage")
_FENCES = (
    *_DEVICE_FENCES,
    "memoryBarrierShared",
    "memoryBarrierAtomicCounter",
    "groupMemoryBarrier",
)


class _Touches(NamedTuple):
    """The objects that some code touches, and where they stand among its barriers."""

    anywhere: Objects = frozenset()
    before: Objects = frozenset()
    after: Objects = frozenset()
    across: Objects = frozenset()
    has_barrier: bool = False

    def then(self, later: _Touches) -> _Touches:
        crossing = (self.before & later.anywhere) | (self.anywhere & later.after)
        return _Touches(
            self.anywhere | later.anywhere,
            (self.anywhere if later.has_barrier else self.before) | later.before,
            (later.anywhere if self.has_barrier else later.after) | self.after,
            self.across | later.across | crossing,
            self.has_barrier or later.has_barrier,
        )


def shared_across_barriers(kernel: n.Kernel) -> Objects:
    """The objects that are written, and touched both before and after some barrier."""
    if not (kernel.whole_groups and kernel.shares_objects):
        return frozenset()
    written = {place for place in effects_of(kernel).writes if isinstance(place, n.Object)}
    functions = {function.symbol: function for function in kernel.functions}

    @cache
    def touches(node: n.Node) -> _Touches:
        effects = effects_in(kernel).of(node)
        if "barrier" not in effects.names:
            return _Touches(frozenset(written & effects.touches))
        parts = [touches(child) for child in node.children]
        if isinstance(node, n.Call) and node.name == "barrier" and not node.callees:
            parts.append(_Touches(has_barrier=True))
        elif isinstance(node, n.Call):
            parts += [touches(functions[callee]) for callee in node.callees]
        once = reduce(_Touches.then, parts, _Touches())
        return once.then(once) if isinstance(node, n.For | n.Loop) else once

    return touches(n.Block(kernel.body)).across


def fence_objects(kernel: n.Kernel, context: Context) -> n.Kernel:
    objects = shared_across_barriers(kernel)
    if context.profile.quirk("barriers_order_stores"):
        objects = frozenset(each for each in objects if each in effects_of(kernel).reads)
    if not objects:
        return kernel
    # Barriers before the first touch, or after the last, have nothing to order.
    body = kernel.body
    touching = [at for at, s in enumerate(body) if objects & effects_in(kernel).of(s).touches]
    first, end = touching[0], touching[-1] + 1
    between = replace(kernel, body=body[first:end])
    called = {function.symbol for function in without_unreached(between).functions}
    functions = (_fenced(each) if each.symbol in called else each for each in kernel.functions)
    body = (*body[:first], *_fenced(n.Block(between.body)).body, *body[end:])
    return replace(kernel, functions=tuple(functions), body=body)


def _fenced(root: S) -> S:
    def change(node: Any) -> Any:
        match node:
            case n.Invoke(n.Call("barrier", callees=())):
                return n.Invoke(build.builtin("groupMemoryBarrier")), node
        return node

    return rewrite_statements(root, change)


def drop_fences(kernel: n.Kernel, _: Context) -> n.Kernel:
    """For a language whose only fences are its barriers, which order no more than one group."""
    if effects_of(kernel).names.isdisjoint(_FENCES):
        return kernel

    def change(node: Any) -> Any:
        if not (isinstance(node, n.Invoke) and node.call.name in _FENCES and not node.call.callees):
            return node
        if node.call.name in _DEVICE_FENCES and _may_hand_over(kernel):
            raise CompileError(
                f"{node.call.name}() cannot order accesses between work groups under this target",
                node.call.span,
                "read other groups' results in a later kernel; within a group, barrier() is enough",
            )
        return ()

    return rewrite_statements(kernel, change)


def _may_hand_over(kernel: n.Kernel) -> bool:
    """Whether it takes a result from an atomic on an object, and also reads one that it writes."""
    written = set(filter(_is_users_object, effects_of(kernel).writes))
    signals = reads = 0
    for node in statements(kernel):
        if isinstance(node, n.Invoke) and "atomic" in node.call.modes:
            signals += bool(node.result and place_of(node.call.arguments[0]) in written)
            continue
        heads = (part for part in node.children if isinstance(part, n.Expr))
        effects = own_effects(node) if isinstance(node, n.Assign) else own_effects(*heads)
        reads += not written.isdisjoint(effects.reads)
    return signals > 0 and signals + reads > 1


def _is_users_object(place: Place) -> bool:
    """The checks have atomics and objects of their own."""
    return isinstance(place, n.Object) and bool(place.span and place.span.file.path != GENERATED)
