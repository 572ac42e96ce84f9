"""Where WGSL's rules cannot prove that a whole group reaches a barrier (WGSL, 'Uniformity').

They know less than uniformity.py: all of `gid` varies, as does any memory that can be written.
Unlike the rules, this ignores the order of assignments, so it errs towards "varies".
"""

from __future__ import annotations

from shaderc_tool.analysis.effects import Effects, effects_in, own_effects
from shaderc_tool.analysis.uniformity import condition_of
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.intrinsics import GID, GLOBAL_ID, LOCAL_ID, LOCAL_INDEX
from shaderc_tool.ir.places import Place, place_of, targets
from shaderc_tool.ir.walk import declared_by


class ProvenUniformity:
    """A function counts as entered by the whole group; its call is marked where it is not."""

    def __init__(self, kernel: n.Kernel) -> None:
        self._effects = effects_in(kernel)
        self._functions = {function.symbol: function for function in kernel.functions}
        written = own_effects(kernel).writes
        self._varying: set[Place] = {GID, GLOBAL_ID, LOCAL_ID, LOCAL_INDEX}
        self._varying.update(d.symbol for d in kernel.globals if not d.symbol.constant)
        self._varying.update(place.declared for place in written if isinstance(place, n.Object))
        self.divided: set[n.Statement] = set()  # the barriers, and calls, that not all may reach
        self.uneven: set[n.Statement] = set()  # the loops whose rounds may differ in number
        known = -1
        while known != (known := len(self._varying) + len(self.uneven)):
            self._follow(kernel.body, is_divided=False)
            for function in filter(self._has_barrier, reversed(kernel.functions)):
                self._follow(function.body, is_divided=False)

    def varies(self, node: n.Node) -> bool:
        return self._is_varying(self._effects.of(node))

    def _is_varying(self, effects: Effects) -> bool:
        objects = {place.declared for place in effects.reads if isinstance(place, n.Object)}
        return not self._varying.isdisjoint(effects.reads | objects)

    def _has_barrier(self, node: n.Node) -> bool:
        return "barrier" in self._effects.of(node).names

    def _follow(self, body: n.Body, *, is_divided: bool) -> bool:
        """Gives whether the group may be divided at the body's end."""
        for statement in body:
            is_divided = self._follow_one(statement, is_divided=is_divided)
        return is_divided

    def _follow_one(self, node: n.Statement, *, is_divided: bool) -> bool:
        condition = condition_of(node)
        inside = is_divided or bool(condition and self.varies(condition))
        match node:
            case n.If(_, then, otherwise):
                ends = [self._follow(arm, is_divided=inside) for arm in (then, otherwise)]
                inside = any(ends)
            case n.Block(body) | n.Switch(_, body):
                inside = self._follow(body, is_divided=inside)
            case n.For() | n.Loop():
                loop = build.as_loop(node)
                self._follow(loop.start, is_divided=is_divided)
                inside |= node in self.uneven
                if inside := self._follow((*loop.body, *loop.step), is_divided=inside):
                    self.uneven.add(node)
            case _:
                self._record(node, is_divided=is_divided)
        # The group meets again after a statement that no jump leaves.
        return inside if own_effects(node).jumps else is_divided

    def _record(self, node: n.Statement, *, is_divided: bool) -> None:
        writer: n.Node = node
        if isinstance(node, n.Invoke):
            writer = node.call
            if is_divided and self._has_barrier(node):
                self.divided.add(node)
            for callee in node.call.callees:
                pairs = zip(self._functions[callee].parameters, node.call.arguments, strict=True)
                self._varying.update(parameter for parameter, given in pairs if self.varies(given))
        if is_divided or self.varies(node):
            written = declared_by(node), *(place_of(target) for target, _ in targets(writer))
            self._varying.update(filter(None, written))
