"""Takes side effects out of expressions, and runs them as statements from left to right.

    $d[next()] = n++ + 10$;   →   int at = next(); int before = n; ++n; $d[at] = before + 10$;

Drivers disagree on the order within an expression, and C leaves it open. Afterwards a statement has
at most one effect: an assignment, or a call whose `out` arguments are locals of their own.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from shaderc_tool.analysis import jumps
from shaderc_tool.analysis.effects import Analysis, Place, root_of
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.intrinsics import FUNCTIONS
from shaderc_tool.ir.types import UNKNOWN, VOID
from shaderc_tool.ir.walk import children, map_children, symbols

Output = list[n.Statement]


class Sequencer:
    def __init__(self, functions: Sequence[n.Function]) -> None:
        self.analysis = Analysis(functions)
        self._acting: dict[n.Node, bool] = {}
        self._reads: dict[n.Node, set[Place]] = {}

    def body(self, statements: n.Body) -> n.Body:
        output: Output = []
        for statement in statements:
            self._statement(statement, output)
        return tuple(output)

    def _statement(self, node: n.Statement, output: Output) -> None:
        match node:
            case n.Evaluate(expression):
                self._perform(expression, output)
            case n.Declare(_, n.Call() as call) if self._is_effect(call):
                call, copies_back = self._call(call, output)
                output += [replace(node, value=call), *copies_back]
            case n.Declare(_, n.Expr() as value) | n.Jump(_, n.Expr() as value):
                output.append(replace(node, value=self._value(value, output)))
            case n.Block(body):
                output.append(n.Block(self.body(body)))
            case n.If(condition, then, otherwise):
                condition = self._value(condition, output)
                output.append(
                    n.If(condition, self.body(then), self.body(otherwise), span=node.span)
                )
            case n.Switch(selector, body):
                selector = self._value(selector, output)
                output.append(n.Switch(selector, self.body(body), span=node.span))
            case n.Loop():
                output.append(self._loop(node))
            case _:
                output.append(node)

    def _loop(self, loop: n.Loop) -> n.Loop:
        """What no longer fits in the loop's head goes into its body."""
        test: Output = []
        condition, body = self._value(loop.condition, test), self.body(loop.body)
        last = self.body((n.Evaluate(loop.step),)) if loop.step else ()
        if test:
            test.append(n.If(build.negation(condition), (n.Jump("break"),)))
            condition = build.expr(True)
        steps = [part.expression for part in last if isinstance(part, n.Evaluate)]
        if len(steps) == len(last):
            last = ()
        else:
            steps = []
        if loop.tests_last:
            last, test = tuple(test), []
        if last:
            body = (n.Block(jumps.without(body, ["continue"])), *last)
        return n.Loop(
            self.body(loop.start),
            condition,
            build.chain(",", steps) if steps else None,
            (*test, *body),
            loop.tests_last and not last,
            span=loop.span,
        )

    def _is_effect(self, node: n.Node) -> bool:
        """An extension's function is none: its type is unknown, so it stays where it is."""
        if not isinstance(node, n.Call):
            return isinstance(node, n.Assign | n.Increment)
        if node.type == UNKNOWN:
            return False
        if node.type == VOID or set(node.modes) - {"in"}:
            return True
        if node.callees:
            return not all(self.analysis.summaries[callee].is_pure for callee in node.callees)
        return FUNCTIONS[node.name].has_effects

    def _acts(self, node: n.Node) -> bool:
        if node not in self._acting:
            is_sequence = isinstance(node, n.Binary) and node.op == ","
            inner = [self._acts(child) for child in children(node)]
            self._acting[node] = is_sequence or any(inner) or self._is_effect(node)
        return self._acting[node]

    def _read_by(self, node: n.Node) -> set[Place]:
        """Remembered, since a long sum asks again for each of its terms."""
        if isinstance(node, n.Binary):
            if node not in self._reads:
                read = self._read_by(node.left) | self._read_by(node.right)
                # Temporaries never change, and a long sum has many.
                self._reads[node] = {place for place in read if place.span}
            return self._reads[node]
        return self.analysis.of(node).reads

    def _perform(self, node: n.Expr, output: Output) -> None:
        """For an expression whose value is unused."""
        match node:
            case n.Binary(",", left, right):
                self._perform(left, output)
                self._perform(right, output)
            case n.Assign() | n.Increment():
                output.append(n.Evaluate(self._update(node, output), span=node.span))
            case n.Call() if self._is_effect(node):
                call, copies_back = self._call(node, output)
                output += [n.Evaluate(call, span=node.span), *copies_back]
            case n.Select(condition, then, otherwise) if self._acts(node):
                branch = n.If(condition, (n.Evaluate(then),), (n.Evaluate(otherwise),))
                self._statement(branch, output)
            case _:
                output.append(n.Evaluate(self._value(node, output), span=node.span))

    def _value(self, node: n.Expr, output: Output) -> n.Expr:
        """Adds the effects to the output, and gives a pure expression for the value."""
        if not self._acts(node):
            return node
        match node:
            case n.Binary(",", left, right):
                self._perform(left, output)
                return self._value(right, output)
            case n.Assign() | n.Increment():
                return self._updated_value(node, output)
            case n.Call() if self._is_effect(node):
                call, copies_back = self._call(node, output)
                result = _saved("result", call, output)
                output += copies_back
                return result
            case n.Binary("&&" | "||" as op, left, right) if self._acts(right):
                result = _saved("result", self._value(left, output), output)
                undecided = result if op == "&&" else build.negation(result)
                output.append(n.If(undecided, self.body((build.store(result, right),))))
                return result
            case n.Select(_, then, otherwise) if self._acts(then) or self._acts(otherwise):
                return self._selected(node, output)
        parts: list[Any] = children(node)
        values = iter(self._in_order(parts, output))
        return map_children(node, lambda _: next(values))

    def _selected(self, node: n.Select, output: Output) -> n.Expr:
        condition = self._value(node.condition, output)
        if node.type != UNKNOWN:
            result = build.local("result", node.type)
            arms = (self.body((build.store(result, arm),)) for arm in (node.then, node.otherwise))
            output += [n.Declare(result), n.If(condition, *arms, span=node.span)]
            return build.expr(result)
        # No variable can hold the result, so only the arms' effects move into the branch.
        condition = _saved("test", condition, output)
        effects: tuple[Output, Output] = [], []
        then, otherwise = map(self._value, (node.then, node.otherwise), effects)
        first, second = (_declared_in(output, arm) for arm in effects)
        output.append(n.If(condition, first, second))
        return replace(node, condition=condition, then=then, otherwise=otherwise)

    def _in_order(self, operands: Sequence[n.Expr], output: Output) -> list[n.Expr]:
        """Each operand's value, saved where a later one's effects would change it."""
        effects: list[Output] = [[] for _ in operands]
        values = list(map(self._value, operands, effects))
        written: set[Place] = set()
        synchronises = False
        for at in reversed(range(len(values))):
            if synchronises or (written and not written.isdisjoint(self._read_by(values[at]))):
                values[at] = _saved("value", values[at], effects[at])
            if at:
                later = self.analysis.of(*effects[at])
                written |= later.writes
                synchronises |= "barrier" in later.builtins
        for statements in effects:
            output += statements
        return values

    def _update(self, node: n.Assign | n.Increment, output: Output) -> n.Assign | n.Increment:
        """The update itself, after all effects of its operands."""
        if not any(map(self._acts, children(node))):
            return node
        given = _subscripts(node.target)
        if isinstance(node, n.Increment):
            return replace(
                node, target=_with_subscripts(node.target, self._in_order(given, output))
            )
        *subscripts, value = self._in_order([*given, node.value], output)
        return replace(node, target=_with_subscripts(node.target, subscripts), value=value)

    def _updated_value(self, node: n.Assign | n.Increment, output: Output) -> n.Expr:
        update = self._update(node, output)
        target = _pinned(update.target, output)
        update = replace(update, target=target)
        if isinstance(update, n.Increment) and update.postfix:
            before = _saved("before", target, output)
            output.append(n.Evaluate(update, span=node.span))
            return before
        if isinstance(root_of(target), n.Name) or target.type == UNKNOWN:
            output.append(n.Evaluate(update, span=node.span))
            return target
        # The value is the one that was stored, and not what a narrow cell makes of it.
        result = build.local("result", target.type)
        if isinstance(update, n.Assign) and not update.op:
            output.append(n.Declare(result, update.value, span=node.span))
        else:
            changed = replace(update, target=build.expr(result))
            output += [n.Declare(result, target), n.Evaluate(changed)]
        output.append(n.Evaluate(build.assign(target, result, span=node.span)))
        return build.expr(result)

    def _call(self, call: n.Call, output: Output) -> tuple[n.Call, Output]:
        """The call with pure arguments, and the statements that copy its `out` ones back."""
        if set(call.modes) <= {"in"}:
            return replace(call, arguments=tuple(self._in_order(call.arguments, output))), []
        arguments: list[n.Expr] = []
        copies_back: Output = []
        for at, (argument, mode) in enumerate(zip(call.arguments, call.modes, strict=True)):
            is_final = not any(map(self._acts, call.arguments[at + 1 :]))
            if mode == "in":
                value = self._value(argument, output)
                arguments.append(value if is_final else _saved("argument", value, output))
                continue
            target = _with_subscripts(argument, self._in_order(_subscripts(argument), output))
            is_copied = mode != "atomic" and target.type != UNKNOWN and not _is_alone(at, call)
            if is_copied or not is_final:
                target = _pinned(target, output)
            if is_copied:
                copy = build.local("argument", target.type)
                output.append(n.Declare(copy, target if mode == "inout" else None))
                copies_back.append(n.Evaluate(build.assign(target, copy, span=call.span)))
                target = build.expr(copy)
            arguments.append(target)
        return replace(call, arguments=tuple(arguments)), copies_back


def _is_alone(position: int, call: n.Call) -> bool:
    """Whether the argument is a local that the call meets in no other way."""
    argument = call.arguments[position]
    if not (isinstance(argument, n.Name) and argument.symbol.kind is n.Kind.LOCAL):
        return False
    return argument.symbol not in symbols(
        *call.arguments[:position], *call.arguments[position + 1 :]
    )


def _saved(name: str, value: n.Expr, output: Output) -> n.Expr:
    """The value as it is now, whatever runs later."""
    if isinstance(value, n.Literal):
        return value
    if value.type == UNKNOWN:
        return map_children(value, lambda part: _saved(name, part, output))
    symbol = build.local(name, value.type)
    output.append(n.Declare(symbol, value, span=value.span))
    return build.expr(symbol)


def _subscripts(target: n.Expr) -> list[n.Expr]:
    match target:
        case n.Index(base, index):
            return [*_subscripts(base), index]
        case n.Field(base):
            return _subscripts(base)
        case n.Access(_, indices):
            return list(indices)
    return []


def _with_subscripts(target: n.Expr, subscripts: list[n.Expr]) -> n.Expr:
    match target:
        case n.Index(base):
            return replace(
                target, base=_with_subscripts(base, subscripts[:-1]), index=subscripts[-1]
            )
        case n.Field(base):
            return replace(target, base=_with_subscripts(base, subscripts))
        case n.Access():
            return replace(target, indices=tuple(subscripts))
    return target


def _pinned(target: n.Expr, output: Output) -> n.Expr:
    """The same variable, element or cell, even after its subscripts' variables have changed."""
    return _with_subscripts(target, [_saved("at", part, output) for part in _subscripts(target)])


def _declared_in(output: Output, statements: Output) -> n.Body:
    """The statements, with their declarations moved out to the output."""
    rest: Output = []
    for statement in statements:
        if not isinstance(statement, n.Declare):
            rest.append(statement)
            continue
        output.append(n.Declare(statement.symbol))
        if statement.value:
            rest.append(build.store(statement.symbol, statement.value))
    return tuple(rest)
