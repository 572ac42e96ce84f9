"""Turns updates of a cell into a load and a store, for objects whose cells are not l-values.

Afterwards such an object is only read, or assigned a whole cell with the result unused.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from shaderc_tool.syntax import build
from shaderc_tool.syntax import nodes as n
from shaderc_tool.syntax.effects import Analysis, place_of, root_of, subscripts, targets
from shaderc_tool.syntax.types import INT, UNKNOWN, VOID
from shaderc_tool.syntax.walk import map_children, rewrite

Action = n.Declare | n.Evaluate


def lower_updates(kernel: n.Kernel, objects: Collection[n.Object]) -> n.Kernel:
    if not objects:
        return kernel
    lowering = UpdateLowering(Analysis(kernel.functions), objects)
    return map_children(kernel, lowering.node)


class UpdateLowering:
    def __init__(self, analysis: Analysis, objects: Collection[n.Object]) -> None:
        self.analysis = analysis
        self.objects = objects
        self.hoisted: list[n.Declare] = []  # the temporaries of the current statement

    def node(self, node: n.Node) -> n.Node | tuple[n.Node, ...]:
        if isinstance(node, n.Expr):
            return self._nested(node)
        outer, self.hoisted = self.hoisted, []
        lowered: list[n.Node]
        if isinstance(node, n.Evaluate) and self.is_update(node.expression):
            actions: list[Action] = []
            self._expand(node.expression, actions, is_used=False)
            lowered = [replace(action, span=node.span) for action in actions]
        else:
            lowered = [map_children(node, self.node)]
        hoisted, self.hoisted = self.hoisted, outer
        return (*hoisted, *lowered)

    def is_update(self, node: n.Node) -> bool:
        return any(place_of(t) in self.objects and mode != "atomic" for t, mode in targets(node))

    def is_copied(self, argument: n.Expr, _call: n.Call) -> bool:
        return place_of(argument) in self.objects

    def _nested(self, expression: n.Expr) -> n.Expr:
        """Inside an expression, the actions are joined by commas, so they run when it does."""
        if not self.is_update(expression):
            return map_children(expression, self._nested)
        actions: list[Action] = []
        result = self._expand(expression, actions, is_used=True)
        parts = []
        for action in actions:
            if isinstance(action, n.Evaluate):
                parts.append(action.expression)
            else:
                self.hoisted.append(n.Declare(action.symbol))
                parts += [build.assign(action.symbol, action.value)] if action.value else []
        return build.chain(",", parts + ([result] if result else []))

    def _expand(self, update: n.Expr, actions: list[Action], is_used: bool) -> n.Expr | None:
        update = map_children(update, self._nested)
        if isinstance(update, n.Call):
            return self._call(update, actions)
        assert isinstance(update, n.Assign | n.Increment)
        return self.assignment(update, actions, is_used)

    def assignment(
        self, update: n.Assign | n.Increment, actions: list[Action], is_used: bool
    ) -> n.Expr | None:
        is_plain = isinstance(update.target, n.Access) and not update.op
        if is_plain and not is_used:
            actions.append(n.Evaluate(update))
            return None
        is_pure = isinstance(update, n.Increment) or self.analysis.of(update.value).is_pure
        target = self.pinned(update.target, actions, everything=not is_pure)
        if isinstance(update, n.Assign) and not is_pure:
            # The value may write this very cell, so it is computed before the load.
            type_ = target.type if update.value.type == UNKNOWN else update.value.type
            update = replace(
                update, value=saved("value", replace(update.value, type=type_), actions)
            )
        access = root_of(target)
        cell = build.expr(symbol := build.local("cell", access.type))
        # Writing a part loads the rest, which is no read of the user's and so has no position.
        load = access if update.op else replace(access, span=None)
        actions.append(n.Declare(symbol, None if is_plain else load))
        result = rewrite(target, lambda node: cell if node is access else node)
        update = replace(update, target=result)
        if is_used:
            result = saved("result", update, actions)
        else:
            actions.append(n.Evaluate(update))
        actions.append(n.Evaluate(build.assign(access, cell, span=update.span)))
        return result

    def _call(self, call: n.Call, actions: list[Action]) -> n.Expr | None:
        arguments, copies_back = [], []
        for argument, mode in zip(call.arguments, call.modes, strict=True):
            if mode == "in":
                is_movable = argument.type != UNKNOWN and not isinstance(argument, n.Literal)
                arguments.append(saved("argument", argument, actions) if is_movable else argument)
                continue
            target = self.pinned(argument, actions, everything=True)
            if self.is_copied(argument, call):
                copy = build.local("part", target.type)
                actions.append(n.Declare(copy, target if mode == "inout" else None))
                copies_back.append(n.Assign("", target, build.expr(copy), type=target.type))
                target = build.expr(copy)
            arguments.append(target)
        call, result = replace(call, arguments=tuple(arguments)), None
        if call.type in (VOID, UNKNOWN):
            actions.append(n.Evaluate(call))
        else:
            result = saved("result", call, actions)
        for copy_back in copies_back:
            self.assignment(copy_back, actions, is_used=False)
        return result

    def pinned(self, target: n.Expr, actions: list[Action], everything: bool) -> n.Expr:
        """The target, with subscripts that are safe and cheap to evaluate twice."""
        given = subscripts(target)
        effects = self.analysis.of(*given)
        loads = any(isinstance(place, n.Object) for place in effects.reads)
        if effects.is_pure and not loads and not everything:
            return target
        copies = {
            subscript: saved(
                "at",
                build.convert(subscript, INT) if subscript.type == UNKNOWN else subscript,
                actions,
            )
            for subscript in given
            if not isinstance(subscript, n.Literal)
        }

        def change(part: n.Expr) -> n.Expr:
            return copies[part] if part in copies else map_children(part, change)

        return change(target)


def saved(name: str, value: n.Expr, actions: list[Action]) -> n.Expr:
    symbol = build.local(name, value.type)
    actions.append(n.Declare(symbol, value))
    return build.expr(symbol)
