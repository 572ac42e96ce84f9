"""Runs one invocation of a kernel without data, and records what it does with known values.

A lint may trust the record. Whatever depends on data is unknown, and a value that an unknown
condition may rule out is marked. For that, each value has its sources:

    for (int i = 0; i < 8; ++i) if (i < n) a[i]    `i` and the guard both vary with the loop
    if (gid.x < n) for (int i = 0; i < 8; ++i) a[i]    the guard says nothing of `i`

Of a long loop it runs the first rounds and the last, and forgets what the others change.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import pairwise

from shaderc_tool.analysis.effects import Effects, effects_in
from shaderc_tool.analysis.uniformity import is_in_memory
from shaderc_tool.ir import build, intrinsics
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Value, evaluate
from shaderc_tool.ir.places import root_of, targets
from shaderc_tool.ir.types import REDUCED, Array, Numeric, Opaque, Type, base_of
from shaderc_tool.lint.counters import count_of
from shaderc_tool.lint.doubts import Doubts
from shaderc_tool.lint.folding import Folder
from shaderc_tool.lint.invocations import Invocation
from shaderc_tool.lint.trace import (
    INVOCATION,
    Narrowing,
    Operand,
    Operation,
    Path,
    Sources,
    Touch,
    Trace,
)

_ROUNDS = 140  # that a nest of loops runs in full
# After so many expressions, each loop runs only at its ends; then loops and calls are left out.
_STEPS_IN_FULL, _STEPS = 5000, 10_000
MOST_STEPS = 30_000  # here a trace ends
_NONE: Sources = frozenset()


class _EnoughError(Exception):
    """The last phase that was asked for has ended, or the steps are used up."""


class Tracer:
    """Traces a kernel's invocations. `landmarks` are counters' values that no loop should skip."""

    def __init__(self, kernel: n.Kernel, landmarks: Collection[int]) -> None:
        self.kernel = kernel
        self.landmarks = landmarks
        self.functions = {function.symbol: function for function in kernel.functions}
        self.folder = Folder()
        self._effects: dict[n.Node, Effects] = {}

    def effects(self, node: n.Node) -> Effects:
        if node not in self._effects:
            self._effects[node] = effects_in(self.kernel).of(node)
        return self._effects[node]

    def trace(self, invocation: Invocation, last_phase: int | None = None) -> Trace:
        run = _Run(self, invocation, last_phase)
        with suppress(_EnoughError):
            run.body((*self.kernel.globals, *self.kernel.body))
        return run.trace


def _is_followed(variable: n.Symbol) -> bool:
    """Whether it is undefined until it is written, with no other lint to see to that."""
    if variable.kind is n.Kind.SHARED:
        return True
    return variable.kind is n.Kind.LOCAL and isinstance(variable.type, Array)


class _Run:
    def __init__(self, tracer: Tracer, invocation: Invocation, last_phase: int | None) -> None:
        self.tracer = tracer
        self.effects = tracer.effects
        self.given = invocation.values
        self.values = dict(invocation.values)
        self.subgroup = invocation.subgroup
        self.last_phase = last_phase
        self.sources: dict[n.Symbol, Sources] = {}
        # For a followed variable, the sources of the conditions that decided which writes ran.
        self.deciders: dict[n.Symbol, Sources] = {}
        self.doubts = Doubts()
        self.barriers: set[n.Call] = set()
        self.room = _ROUNDS
        self.loop_depth = 0
        self.function: n.Function | None = None
        self.result: Value = None
        self.trace = Trace()

    # Statements. Each gives the keyword of the jump that surely leaves it, or None.

    def body(self, body: Iterable[n.Statement]) -> str | None:
        for statement in body:
            if jump := self._statement(statement):
                return jump
        return None

    def _statement(self, node: n.Statement) -> str | None:
        if self.trace.steps > MOST_STEPS:
            raise _EnoughError
        match node:
            case n.Declare(symbol, value):
                self._declare(node, symbol, value)
            case n.Assign():
                self._assign(node)
            case n.Invoke(call, result):
                given = self._value(call)
                if result:
                    self._set(result, given, self._sources(call))
            case n.Block(body):
                return self.body(body)
            case n.If(condition, then, otherwise):
                if (taken := self._value(condition)) is not None:
                    return self._decided(node, condition, then if taken else otherwise)
                self._undecided(node, condition, then, otherwise)
            case n.Switch():
                return self._switch(node)
            case n.For() | n.Loop():
                return self._loop(build.as_loop(node))
            case n.Jump(keyword, value):
                self.result = value and self._value(value)
                if value and self.function:
                    self._narrow(node, self.function.symbol, self.result, self._sources(value))
                return keyword
        return None

    def _declare(self, node: n.Declare, symbol: n.Symbol, value: n.Expr | None) -> None:
        if not value:
            self._set(symbol, self.given.get(symbol), _NONE)
            return
        if symbol.constant and isinstance(symbol.type, Array):
            given = evaluate(build.expr(symbol), self.values)  # a table is computed only once
        else:
            # The front end copies an `inout` argument, which the function may only write.
            given = self._value(value, is_use=symbol.span is not None)
        self._narrow(node, symbol, given, sources := self._sources(value))
        self._set(symbol, given, sources)
        self._write(symbol, ())

    def _assign(self, node: n.Assign) -> None:
        # A sliding window starts by shifting values that it will never use.
        is_shift = self.loop_depth and not node.op and isinstance(root_of(node.target), n.Name)
        given = self._value(node.value, is_use=not is_shift)
        sources = self._sources(node.value)
        if node.op:
            if build.new_value not in node.facts:
                node.facts[build.new_value] = build.new_value(node)
            update = node.facts[build.new_value]
            given = self._apply(update, [self._value(node.target), given])
            sources = self._sources(update)
        self._narrow(node, node.target, given, sources)
        self._store(node.target, given, sources)

    def _decided(self, node: n.Statement, condition: n.Expr, body: n.Body) -> str | None:
        """Another value of the condition would have left other values behind."""
        jump = self.body(body)
        self._blame(node, self._sources(condition))
        return jump

    def _undecided(self, node: n.Statement, condition: n.Expr, *arms: n.Body) -> None:
        sources, before = self._sources(condition), self.values
        with self.doubts.branch(sources, self.effects(node).jumps):
            for arm in arms:
                self.values = dict(before)
                self.body(arm)
        self.values = before
        self._forget_values(node)
        self._blame(node, sources)

    def _switch(self, node: n.Switch) -> str | None:
        cases = [(at, case) for at, case in enumerate(node.body) if isinstance(case, n.Case)]
        starts = {self._value(case.value) if case.value else "default": at for at, case in cases}
        chosen, jump = self._value(node.selector), None
        with self.doubts.scope("break") as breaks:
            if chosen is None or None in starts:
                labels = pairwise([*(at for at, _ in cases), len(node.body)])
                self._undecided(node, node.selector, *(node.body[a:b] for a, b in labels))
                self._forget(node)  # what it writes after falling through
            else:
                start = starts.get(chosen, starts.get("default", len(node.body)))
                jump = self._decided(node, node.selector, node.body[start:])
        if breaks:
            self._abandon(node, _NONE.union(*breaks))
            return None
        return None if jump == "break" else jump

    def _loop(self, loop: n.Loop) -> str | None:
        self.body(loop.start)
        if self.trace.steps > _STEPS:
            self._abandon(loop, self._sources(loop.condition))
            return None
        room = self.room
        self.loop_depth += 1
        jump = self._rounds(loop)
        self.loop_depth -= 1
        self.room = room
        self._blame(loop, self._sources(loop.condition) - {loop})
        return jump

    def _rounds(self, loop: n.Loop) -> str | None:
        own = frozenset({loop})
        room = self.room if self.trace.steps < _STEPS_IN_FULL else 0
        count = count_of(loop, self.values, effects_in(self.tracer.kernel))
        is_long = count is None or len(count.rounds) > room
        self.room = max(room // (len(count.rounds) or 1), 1) if count and not is_long else room // 8
        may_leave = effects_in(self.tracer.kernel).of(*loop.body).jumps - {"continue"}
        stops = (
            self._stops(count.rounds)
            if count and count.rounds and is_long and not may_leave
            else []
        )
        for done in range(max(room, len(stops), 3) + 1):
            if count and done < len(stops) and stops[done] != self.values[count.counter]:
                self._forget(loop)
                self.values[count.counter] = stops[done]
            self._vary(loop, own)
            goes_on = (loop.tests_last and not done) or self._value(loop.condition)
            if goes_on is None:
                self._undecided(loop, loop.condition, loop.body)
                break
            if not goes_on:
                return None
            returns = self.doubts.count("return")
            with self.doubts.scope("break") as breaks, self.doubts.scope("continue") as skips:
                jump = self.body(loop.body)
            if breaks or (skips and jump in ("break", "return")):
                break
            if jump in ("break", "return"):
                return None if jump == "break" else jump
            if self.doubts.count("return") > returns or self.trace.steps > _STEPS:
                break
            if skips:
                self._forget_values(*loop.body)
            self.body(loop.step)
        self._abandon(loop, self._sources(loop.condition) | own)
        return None

    def _stops(self, rounds: range) -> list[int]:
        """The rounds at which an index is most likely to be off by one."""
        marks = [mark for mark in self.tracer.landmarks if mark in rounds][:4]
        return sorted({rounds[0], *marks, rounds[-1]}, reverse=rounds.step < 0)

    def _abandon(self, node: n.Statement, sources: Sources) -> None:
        """Stands for whatever the statement may still do."""
        self._forget(node)
        for jump in self.effects(node).jumps:
            self.doubts.add(jump, sources | self._sources(node))

    # Variables

    def _written_by(self, *nodes: n.Node) -> list[n.Symbol]:
        return [p for node in nodes for p in self.effects(node).writes if isinstance(p, n.Symbol)]

    def _forget(self, node: n.Node) -> None:
        self._forget_values(node)
        for variable in self._written_by(node):
            self._write(variable, ())

    def _forget_values(self, *nodes: n.Node) -> None:
        for node in nodes:
            self._vary(node, self._sources(node))
        self.values.update(dict.fromkeys(self._written_by(*nodes)))

    def _vary(self, node: n.Node, sources: Sources) -> None:
        for variable in self._written_by(node):
            self.sources[variable] = self.sources.get(variable, _NONE) | sources

    def _blame(self, node: n.Node, sources: Sources) -> None:
        """What the node writes depends on a condition with these sources."""
        self._vary(node, sources)
        for variable in filter(_is_followed, self._written_by(node)):
            self.deciders[variable] = self.deciders.get(variable, _NONE) | sources

    def _sources(self, node: n.Node) -> Sources:
        effects = self.effects(node)
        found: set[object] = {INVOCATION} if effects.is_opaque else set()
        for place in effects.reads:
            if not isinstance(place, n.Symbol):
                continue
            found |= self.sources.get(place, _NONE)
            if place.kind is n.Kind.PARAM:
                found.add(place)
            elif place.kind in (n.Kind.BUILTIN, n.Kind.SHARED) and not _is_a_size(place):
                found.add(INVOCATION)
        return frozenset(found)

    def _set(self, variable: n.Symbol, value: Value, sources: Sources) -> None:
        is_unknown = is_in_memory(variable) or isinstance(variable.type, Opaque)
        self.values[variable] = None if is_unknown else _converted(value, variable.type)
        self.sources[variable] = sources

    def _store(self, target: n.Expr, value: Value, sources: Sources) -> None:
        root, path, _ = self._find(target)
        if isinstance(root, n.Name):
            if target is not root:
                value, sources = None, sources | self._sources(target)
            self._set(root.symbol, value, sources)
            self._write(root.symbol, path)

    def _write(self, variable: n.Symbol, path: Path) -> None:
        if _is_followed(variable):
            self.trace.touches.append(Touch(variable, path, len(self.barriers)))

    def _narrow(
        self, node: n.Node, holder: n.Symbol | n.Expr, value: Value, sources: Sources
    ) -> None:
        if value is not None and holder.precision in REDUCED and isinstance(holder.type, Numeric):
            self.trace.narrowings.append(Narrowing(node, holder.type.base, value, sources))

    # Expressions

    def _value(self, node: n.Expr, *, is_use: bool = True) -> Value:
        self.trace.steps += 1
        match node:
            case n.Literal():
                return evaluate(node)
            case n.Field(base, build.LENGTH):
                return build.part_count(base.type)
            case n.Name() | n.Index() | n.Field() | n.Access():
                return self._load(node, is_use=is_use)
            case n.Select(condition, then, otherwise):
                if (taken := self._value(condition)) is not None:
                    return self._value(then if taken else otherwise)
                self._guarded(condition, then, otherwise)
                return None
            case n.Binary("&&" | "||" as op, left, right):
                decisive = op == "||"
                if (first := self._value(left)) is not None:
                    return first if first == decisive else self._value(right)
                return decisive if self._guarded(left, right) == [decisive] else None
            case n.Call():
                return self._call(node)
        return self._apply(node, [self._value(part) for part in node.children])

    def _guarded(self, condition: n.Expr, *arms: n.Expr) -> list[Value]:
        with self.doubts.branch(self._sources(condition), ()):
            return [self._value(arm) for arm in arms]

    def _apply(self, node: n.Expr, given: list[Value]) -> Value:
        self._note(node, node.children, given)
        value = self.tracer.folder.value(node, given)
        if value is not None and node.precision in REDUCED:
            self._narrow(node, node, value, self._sources(node))
        return value

    def _note(self, node: n.Expr, parts: Iterable[n.Expr], given: list[Value]) -> None:
        if any(value is not None for value in given):
            operands = [
                Operand(value, sources, self.doubts.concern(sources))
                for value, sources in zip(given, map(self._sources, parts), strict=True)
            ]
            self.trace.operations.append(Operation(node, tuple(operands), self.doubts.is_sure))

    def _find(self, node: n.Expr) -> tuple[n.Expr, Path, Value]:
        """For `a[i].x`: `a`, the subscripts up to the first member, and the value."""
        match node:
            case n.Name(symbol):
                return node, (), self.values.get(symbol, self.subgroup.get(symbol.name))
            case n.Access(_, indices):
                self._note(node, indices, [self._value(index) for index in indices])
                return node, (), None
            case n.Field(base):
                root, path, whole = self._find(base)
                return root, (*path, None), self.tracer.folder.value(node, [whole])
            case n.Index(base, index):
                root, path, whole = self._find(base)
                self._note(node, [index], [at := self._value(index)])
                return root, (*path, at), self.tracer.folder.value(node, [whole, at])
        return node, (), self._value(node)

    def _load(self, node: n.Expr, *, is_use: bool) -> Value:
        root, path, value = self._find(node)
        is_element = is_use and not isinstance(node.type, Array)
        if is_element and isinstance(root, n.Name) and _is_followed(root.symbol):
            self._read(node, root.symbol, path)
        return value

    def _read(self, node: n.Expr, variable: n.Symbol, path: Path) -> None:
        if self.doubts.concern(self.deciders.get(variable, _NONE)):
            return  # a guard may keep out just those invocations that skipped the write
        if self.doubts.count("branch") or self.doubts.concern(self._sources(node)):
            path = ()
        touch = Touch(variable, path, len(self.barriers), node, self.doubts.is_sure)
        self.trace.touches.append(touch)

    def _call(self, node: n.Call) -> Value:
        outputs = dict(targets(node))
        given: list[Value] = []
        for argument in node.arguments:
            is_update = outputs.get(argument) == "atomic" and "Exchange" not in node.name
            is_use = argument not in outputs or (is_update and "Store" not in node.name)
            given.append(self._value(argument, is_use=is_use))
            if is_update and is_use:
                del outputs[argument]  # it makes no undefined value defined
        result, finals = None, [None] * len(given)
        if len(node.callees) == 1 and self.trace.steps <= _STEPS:
            result, finals = self._enter(node, given)
        elif node.callees:
            self._forget(node)
        elif node.name == "barrier":
            self.barriers.add(node)
            if self.last_phase is not None and len(self.barriers) > self.last_phase:
                raise _EnoughError
        elif intrinsics.calls_extension(node):
            result = self.subgroup.get(node.name)
        else:
            result = self._apply(node, given)
        for argument, final in zip(node.arguments, finals, strict=True):
            if argument in outputs and not intrinsics.is_subgroup_name(node.name):
                self._store(argument, final, self._sources(node))
        return result

    def _enter(self, call: n.Call, given: list[Value]) -> tuple[Value, list[Value]]:
        """The function's result, and its parameters' last values."""
        function = self.tracer.functions[call.callees[0]]
        for parameter, argument, value in zip(
            function.parameters, call.arguments, given, strict=True
        ):
            value, sources = None if parameter.mode == "out" else value, self._sources(argument)
            self._narrow(argument, parameter, value, sources)
            self._set(parameter, value, sources)
            self._write(parameter, ())
        caller, self.function = self.function, function
        with self.doubts.scope("return") as returns:
            jump = self.body(function.body)
        result = self.result if jump else None
        self.function = caller
        if returns:
            result = None
            self._forget_values(function)
        finals = [self.values[parameter] for parameter in function.parameters]
        return _converted(result, call.type), finals


def _is_a_size(variable: n.Symbol) -> bool:
    """Whether this built-in is the same for all invocations."""
    return variable in intrinsics.WORKLOAD or variable.name.endswith(("Size", "groups", "Groups"))


def _converted(value: Value, type_: Type) -> Value:
    """Conversions are explicit in the IR, but for those of values that have no type."""
    if isinstance(type_, Opaque):
        return None
    return float(value) if isinstance(value, int) and base_of(type_) == "float" else value
