"""Lowers to the IR: takes effects out of expressions, and runs them from left to right.

    $d[next()] = n++$;   →   int result = next(); int before = n; ++n; $d[result] = before$;

Drivers disagree on the order within an expression, and C leaves it open.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence, Set
from dataclasses import replace

from shaderc_tool.analysis.effects import EffectsWithCalls, own_effects
from shaderc_tool.analysis.uniformity import is_in_memory
from shaderc_tool.front.effectful import Assignment, Comma, Evaluate, assignment
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.intrinsics import FUNCTIONS
from shaderc_tool.ir.places import Place, place_of, root_of, subscripts, targets, with_subscripts
from shaderc_tool.ir.types import UNKNOWN, VOID
from shaderc_tool.ir.walk import declared_by, map_children, symbols, with_declarations_moved

Output = list[n.Statement]


class Lowering:
    """A function must be lowered before its callers. Lowering the IR again changes nothing."""

    def __init__(self, functions: Iterable[n.Function] = ()) -> None:
        self.effects = EffectsWithCalls(functions)
        self._acting: dict[n.Expr, bool] = {}
        self._reads: dict[n.Expr, set[Place]] = {}

    def function(self, function: n.Function) -> n.Function:
        lowered = replace(function, body=self.body(function.body))
        self.effects.add(lowered)
        return lowered

    def body(self, statements: n.Body) -> n.Body:
        output: Output = []
        for statement in statements:
            self._statement(statement, output)
        return tuple(output)

    def _statement(self, node: n.Statement, output: Output) -> None:
        match node:
            case Evaluate(expression) | n.Invoke(expression, None):
                self._perform(expression, output)
            case n.Assign(target, value, op) if self._acts(target) or self._acts(value):
                self._perform(assignment(target, value, op, node.span), output)
            case n.Declare(symbol, n.Call() as call) | n.Invoke(call, n.Symbol() as symbol) if (
                self._has_effects(call)
            ):
                self._invoke(call, symbol, output)
            case n.Loop():
                output.append(self._loop(node))
            case n.Block(body):
                output.append(n.Block(self.body(body)))
            case n.If(condition, then, otherwise):
                condition = self._value(condition, output)
                output.append(
                    n.If(condition, self.body(then), self.body(otherwise), span=node.span)
                )
            case n.Switch(selector, body):
                selector = self._value(selector, output)
                body = _with_skipped_declarations_moved(self.body(body), output)
                output.append(n.Switch(selector, body, span=node.span))
            case _:
                output.append(map_children(node, lambda value: self._value(value, output)))

    def _loop(self, loop: n.Loop) -> n.Loop:
        test: Output = []
        condition = self._value(loop.condition, test)
        start, body, step = self.body(loop.start), self.body(loop.body), self.body(loop.step)
        if test and loop.tests_last:
            goes_on = build.local("goes_on", condition.type)
            start, step = (
                (n.Declare(goes_on, build.expr(True)),),
                (*test, build.store(goes_on, condition)),
            )
            return n.Loop(start, build.expr(goes_on), body, step, span=loop.span)
        if test:
            body = (*test, n.If(build.negation(condition), (n.Jump("break"),)), *body)
            condition = build.expr(True)
        return n.Loop(start, condition, body, step, loop.tests_last, span=loop.span)

    def _has_effects(self, call: n.Call) -> bool:
        """A call of unknown type counts as none, since no variable could hold its result."""
        if call.type == UNKNOWN:
            return False
        if call.type == VOID or any(mode != "in" for mode in call.modes):
            return True
        if call.callees:
            return not all(self.effects.of_function[callee].is_pure for callee in call.callees)
        return FUNCTIONS[call.name].has_effects

    def _acts(self, node: n.Expr) -> bool:
        """Whether it has an effect anywhere inside."""
        if isinstance(node, n.Name | n.Literal):
            return False
        if node not in self._acting:
            acts = isinstance(node, Assignment | Comma)
            for child in node.children:
                acts = acts or self._acts(child)
            self._acting[node] = acts or (isinstance(node, n.Call) and self._has_effects(node))
        return self._acting[node]

    def _read_by(self, node: n.Expr) -> set[Place]:
        """Remembered, since a long sum asks again for each of its terms."""
        if not isinstance(node, n.Binary):
            return self.effects.of(node).reads
        if node not in self._reads:
            read = self._read_by(node.left) | self._read_by(node.right)
            # Generated variables are set before they are read, and a long sum has many.
            self._reads[node] = {place for place in read if place.span or is_in_memory(place)}
        return self._reads[node]

    def _perform(self, node: n.Expr, output: Output) -> None:
        """For an expression whose value is unused."""
        match node:
            case Comma(first, then):
                self._perform(first, output)
                self._perform(then, output)
            case Assignment():
                output.append(self._assign(node, output))
            case n.Call() if node.type == UNKNOWN or self._has_effects(node):
                self._invoke(node, None, output)
            case n.Select(condition, then, otherwise):
                self._statement(n.If(condition, (Evaluate(then),), (Evaluate(otherwise),)), output)
            case n.Binary("&&" | "||" as op, left, right):
                undecided = left if op == "&&" else build.negation(left)
                self._statement(n.If(undecided, (Evaluate(right),)), output)
            case _:
                for operand in node.children:
                    if self._acts(operand) or own_effects(operand).is_foreign:
                        self._perform(operand, output)

    def _value(self, node: n.Expr, output: Output) -> n.Expr:
        """Adds the effects to the output, and gives a pure expression for the value."""
        if not self._acts(node):
            return node
        match node:
            case Comma(first, then):
                self._perform(first, output)
                return self._value(then, output)
            case Assignment():
                return self._assigned_value(node, output)
            case n.Call() if self._has_effects(node):
                result = build.local("result", node.type, node.precision)
                self._invoke(node, result, output)
                return build.expr(result)
            case n.Binary("&&" | "||" as op, left, right) if self._acts(right):
                decision = build.saved("result", self._value(left, output), output)
                undecided = decision if op == "&&" else build.negation(decision)
                output.append(n.If(undecided, self.body((build.store(decision, right),))))
                return decision
            case n.Select(_, then, otherwise) if self._acts(then) or self._acts(otherwise):
                return self._selected(node, output)
        return node.with_children(tuple(self._in_order(node.children, output)))

    def _selected(self, node: n.Select, output: Output) -> n.Expr:
        condition = self._value(node.condition, output)
        if node.type != UNKNOWN:
            result = build.local("result", node.type, node.precision)
            then, otherwise = (self.body((build.store(result, arm),)) for arm in node.children[1:])
            output += [n.Declare(result), n.If(condition, then, otherwise, span=node.span)]
            return build.expr(result)
        # No variable can hold the result, so only the arms' effects move into the branch.
        condition = _frozen("test", condition, output)
        effects: tuple[Output, Output] = [], []
        values = list(map(self._value, node.children[1:], effects))
        then, otherwise = (with_declarations_moved(arm, output) for arm in effects)
        output.append(n.If(condition, then, otherwise))
        return node.with_children((condition, *values))

    def _in_order(self, operands: Sequence[n.Expr], output: Output) -> list[n.Expr]:
        """Each operand's value, saved where a later one's effects would change it."""
        values, ends = [], []
        for operand in operands:
            values.append(self._value(operand, output))
            ends.append(len(output))
        written: set[Place] = set()
        synchronises = False
        for at in reversed(range(len(values) - 1)):
            later = self.effects.of(*output[ends[at] : ends[at + 1]])
            written |= later.writes
            synchronises |= "barrier" in later.names
            read = self._read_by(values[at]) if synchronises or written else set()
            if not written.isdisjoint(read) or (synchronises and any(map(is_in_memory, read))):
                copies: Output = []
                values[at] = _frozen("value", values[at], copies)
                output[ends[at] : ends[at]] = copies
        return values

    def _assign(self, node: Assignment, output: Output) -> n.Assign:
        """The assignment itself, after all effects of its operands."""
        target, value = node.target, node.value
        if self._acts(target) or self._acts(value):
            *indices, value = self._in_order([*subscripts(target), value], output)
            target = with_subscripts(target, indices)
        return n.Assign(target, value, node.op, span=node.span)

    def _assigned_value(self, node: Assignment, output: Output) -> n.Expr:
        assign = self._assign(node, output)
        target = _with_frozen_subscripts(assign.target, {place_of(assign.target)}, output)
        assign = replace(assign, target=target)
        if node.gives_old_value:
            before = _frozen("before", target, output)
            output.append(assign)
            return before
        if isinstance(root_of(target), n.Name) or target.type == UNKNOWN:
            output.append(assign)
            return target
        # The value is the one that was stored, and not what a narrow cell makes of it.
        result = build.local("result", target.type, target.precision)
        output += [
            n.Declare(result, build.new_value(assign)),
            build.store(target, result, span=node.span),
        ]
        return build.expr(result)

    def _invoke(self, call: n.Call, result: n.Symbol | None, output: Output) -> None:
        copies_back: Output = []
        if all(mode == "in" for mode in call.modes):
            arguments = self._in_order(call.arguments, output)
        else:
            arguments = [
                self._argument(call, at, output, copies_back) for at in range(len(call.modes))
            ]
        output += [
            n.Invoke(replace(call, arguments=tuple(arguments)), result, span=call.span),
            *copies_back,
        ]

    def _argument(self, call: n.Call, at: int, output: Output, copies_back: Output) -> n.Expr:
        """GLSL copies `out` arguments back after the call, where C would pass their addresses."""
        argument, mode = call.arguments[at], call.modes[at]
        is_final = not any(map(self._acts, call.arguments[at + 1 :]))
        if mode == "in":
            value = self._value(argument, output)
            return value if is_final else _frozen("argument", value, output)
        target = with_subscripts(argument, self._in_order(subscripts(argument), output))
        is_copied = mode != "atomic" and target.type != UNKNOWN and not _is_lone_local(call, at)
        if not is_final:
            target = with_subscripts(target, [_frozen("at", i, output) for i in subscripts(target)])
        elif is_copied:
            outputs = {place_of(each) for each, _ in targets(call)}
            target = _with_frozen_subscripts(target, outputs, output)
        if not is_copied:
            return target
        copy = build.local("argument", target.type, target.precision)
        output.append(n.Declare(copy, target if mode == "inout" else None))
        copies_back.append(build.store(target, copy, span=call.span))
        return build.expr(copy)


def _is_lone_local(call: n.Call, at: int) -> bool:
    """Whether the argument is a local that the call meets in no other way."""
    argument, others = call.arguments[at], call.arguments[:at] + call.arguments[at + 1 :]
    is_local = isinstance(argument, n.Name) and argument.symbol.kind is n.Kind.LOCAL
    return is_local and symbols(argument).keys().isdisjoint(symbols(*others))


def _frozen(name: str, value: n.Expr, output: Output) -> n.Expr:
    """The value as it is now, whatever runs later."""
    if isinstance(value, n.Literal):
        return value
    if value.type == UNKNOWN:
        return map_children(value, lambda part: _frozen(name, part, output))
    return build.saved(name, value, output)


def _with_frozen_subscripts(target: n.Expr, written: Set[Place | None], output: Output) -> n.Expr:
    """A subscript such as `i` or `gid.x` needs no copy, unless it is among the `written`."""

    def frozen(index: n.Expr) -> n.Expr:
        match index:
            case n.Name(symbol) | n.Field(n.Name(symbol)) if symbol not in written:
                if symbol.kind not in (n.Kind.GLOBAL, n.Kind.SHARED):
                    return index
        return _frozen("at", index, output)

    return with_subscripts(target, list(map(frozen, subscripts(target))))


def _with_skipped_declarations_moved(cases: n.Body, outside: Output) -> n.Body:
    """A variable is in scope in later cases, which jump past its declaration."""
    declared: set[n.Symbol | None] = set()
    skipped: set[n.Symbol | None] = set()
    for statement in cases:
        if isinstance(statement, n.Case):
            skipped |= declared
            declared.clear()
        if not skipped.isdisjoint(symbols(statement)):
            return with_declarations_moved(cases, outside)
        declared.add(declared_by(statement))
    return cases
