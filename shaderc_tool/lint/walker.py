"""Follows one invocation through a kernel, as far as it can be known without data.

It notes the barriers that the invocation meets, and the shared memory that it touches between them.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from shaderc_tool.analysis.effects import JUMPS, Effects, own_effects
from shaderc_tool.analysis.uniformity import USES_UNIFORM, VARIES, Uniformity
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Value, evaluate, to_expr
from shaderc_tool.ir.intrinsics import calls_extension
from shaderc_tool.ir.places import place_of, root_of, subscripts, targets
from shaderc_tool.ir.types import Array, Numeric
from shaderc_tool.ir.walk import declared_by, map_children, statements

_ROUNDS_AROUND_A_BARRIER, _STATEMENTS = 4096, 20_000
_SUBGROUP_BARRIERS = ("subgroupBarrier", "subgroupMemoryBarrier", "subgroupMemoryBarrierShared")


class Touch(NamedTuple):
    phase: int  # how many barriers came before
    node: n.Expr
    variable: n.Symbol
    path: tuple[object, ...]  # its subscripts and members; None where unknown
    mode: str  # in, out, inout or atomic
    is_certain: bool
    subgroup_phase: int  # how many subgroup barriers came before
    cuts: int  # how many loops around a barrier were left unfinished before


class _JumpError(Exception):
    """Carries a jump out to the statement that it ends."""


class GaveUpError(Exception):
    pass


class Walker:
    def __init__(
        self, uniformity: Uniformity, values: dict[n.Symbol, Value], guess: bool, rounds: int
    ) -> None:
        """`guess` is taken for conditions that are unknown, but the same for the whole group.

        A loop is followed for `rounds`, unless invocations may differ in the barriers that it has.
        """
        self.rounds = rounds
        self.uniformity = uniformity
        self.effects = uniformity.effects.of
        self.values = values
        self.guess = guess
        self.has_guessed = False
        self.barriers: list[n.Call] = []
        self.touches: list[Touch] = []
        self.doubts: list[tuple[n.Expr, int]] = []  # conditions that may divide a barrier, by phase
        self.unfollowed: list[n.Call] = []  # extensions' functions that were given shared memory
        self._uncertain = self._steps = self._subgroup_barriers = self._cuts = 0

    def run(self, body: n.Body, catches: Collection[str] = JUMPS) -> tuple[str, Value] | None:
        """The jump that ended it, with its value."""
        try:
            for statement in body:
                self._statement(statement)
        except _JumpError as jump:
            if jump.args[0] not in catches:
                raise
            return jump.args[0], jump.args[1]
        return None

    def _statement(self, node: n.Statement) -> None:
        self._steps += 1
        if self._steps > _STATEMENTS:
            raise GaveUpError
        match node:
            case n.Declare(symbol, value):
                self.values[symbol] = value and self._value(value)
            case n.Assign():
                self._assign(node)
            case n.Invoke(call, result):
                value = self._value(call)
                self.values.update({result: value} if result else {})
            case n.Block(body):
                self.run(body, ())
            case n.If(condition, then, otherwise):
                self._branch(node, condition, then, otherwise)
            case n.For() | n.Loop() if _is_private(node, self.effects(node)):
                self._forget(node)
            case n.For() | n.Loop():
                self._loop(build.as_loop(node))
            case n.Switch(selector, body):
                labels = {
                    evaluate(c.value) if c.value else "default": i
                    for i, c in enumerate(body)
                    if isinstance(c, n.Case)
                }
                if (chosen := self._test(node, selector)) is None:
                    self._maybe(node, body)
                else:
                    self.run(
                        body[labels.get(chosen, labels.get("default", len(body))) :], ["break"]
                    )
            case n.Jump(keyword, value):
                raise _JumpError(keyword, value and self._value(value))

    def _test(self, node: n.Node, condition: n.Expr) -> Value:
        """None if it is unknown and may differ within the group."""
        value, marks = self._value(condition), self.uniformity.of(condition)
        if not condition.span:  # it stands for a call's result
            condition = replace(condition, span=node.span)
        if marks & VARIES and (value is None or marks & USES_UNIFORM):
            # A barrier inside it is at stake now; one after a jump, if there turns out to be one.
            if self.uniformity.has_barrier(node):
                self.doubts.append((condition, -1))
            elif own_effects(node).jumps:
                self.doubts.append((condition, len(self.barriers)))
        if value is None and not marks & VARIES:
            self.has_guessed = True
            return self.guess
        return value

    def _maybe(self, node: n.Node, *bodies: n.Body) -> None:
        """Code that may or may not run: its touches are noted, and what it assigns is unknown."""
        self._uncertain += 1
        for body in bodies:
            self.run(body)
            self._forget(node)
        self._uncertain -= 1

    def _forget(self, node: n.Node) -> None:
        for place in self.effects(node).writes:
            if isinstance(place, n.Symbol):
                self.values[place] = None

    def _branch(self, node: n.Node, condition: n.Expr, then: n.Body, otherwise: n.Body) -> None:
        if (taken := self._test(node, condition)) is None:
            self._maybe(node, then, otherwise)
        else:
            self.run(then if taken else otherwise, ())

    def _loop(self, node: n.Loop) -> None:
        self.run(node.start, ())
        synchronises = self.uniformity.has_barrier(node)
        is_critical = synchronises and self.uniformity.of(node.condition) & VARIES
        doubts = len(self.doubts)
        for done in range(_ROUNDS_AROUND_A_BARRIER if is_critical else self.rounds):
            goes_on = (node.tests_last and not done) or self._test(node, node.condition)
            if goes_on is None:
                self._maybe(node, node.body)
            if not goes_on or (self.run(node.body, ["break", "continue"]) or [""])[0] == "break":
                break
            self.run(node.step, ())
        else:
            self._forget(node)
            if synchronises:
                self._cuts += 1
        if not synchronises and not own_effects(node).jumps:
            del self.doubts[doubts:]  # its jumps end with it

    def _value(self, node: n.Expr) -> Value:
        return evaluate(self._resolved(node), self.values)

    def _resolved(self, node: n.Expr) -> n.Expr:
        """Notes what it touches, and gives an expression that `evaluate` can take."""
        match node:
            case n.Select(condition, then, otherwise) if self._reads_shared(node):
                self._branch(node, condition, _reading(then), _reading(otherwise))
                return _unknown(node)
            case n.Binary("&&" | "||" as op, left, right) if self._reads_shared(node):
                arms = (_reading(right), ()) if op == "&&" else ((), _reading(right))
                self._branch(node, left, *arms)
                return _unknown(node)
            case n.Call():
                return self._call(node)
            case n.Field(_, build.LENGTH):
                return node
            case n.Name() | n.Index() | n.Field() if self._is_shared(node):
                self._touch(node, "in")
                return _unknown(node)
        return map_children(node, self._resolved)

    def _reads_shared(self, node: n.Expr) -> bool:
        return any(
            getattr(place, "kind", None) is n.Kind.SHARED for place in self.effects(node).reads
        )

    def _is_shared(self, node: n.Expr) -> bool:
        root = root_of(node)
        return isinstance(root, n.Name) and root.symbol.kind is n.Kind.SHARED

    def _touch(self, target: n.Expr, mode: str) -> None:
        path: list[object] = []
        part = target
        while isinstance(part, n.Index | n.Field):
            path.insert(0, self._value(part.index) if isinstance(part, n.Index) else part.name)
            part = part.base
        assert isinstance(part, n.Name)
        phase, is_certain = len(self.barriers), not self._uncertain
        counts = self._subgroup_barriers, self._cuts
        self.touches.append(Touch(phase, part, part.symbol, tuple(path), mode, is_certain, *counts))

    def _write(self, target: n.Expr, mode: str, value: Value) -> None:
        if self._is_shared(target):
            self._touch(target, mode)
            return
        for subscript in subscripts(target):
            self._value(subscript)
        if isinstance(place := place_of(target), n.Symbol):
            self.values[place] = (
                value if isinstance(target, n.Name) and "buffer" not in place.qualifiers else None
            )

    def _assign(self, node: n.Assign) -> None:
        given = build.new_value(n.Assign(node.target, self._resolved(node.value), node.op))
        self._write(node.target, "inout" if node.op else "out", evaluate(given, self.values))

    def _call(self, node: n.Call) -> n.Expr:
        outputs = dict(targets(node))
        if calls_extension(node) and any(
            mode != "atomic" and self._is_shared(target) for target, mode in outputs.items()
        ):
            # We do not know which cells one such as coopMatLoad touches, nor how.
            self.unfollowed.append(node)
            self._forget(node)
            return _unknown(node)
        arguments = [a if a in outputs else self._resolved(a) for a in node.arguments]
        result, finals = None, [None] * len(arguments)
        if len(node.callees) == 1:
            function, doubts = self.uniformity.functions[node.callees[0]], len(self.doubts)
            given = [evaluate(argument, self.values) for argument in arguments]
            self.values.update(zip(function.parameters, given, strict=True))
            _, result = self.run(function.body) or (None, None)
            finals = [self.values[parameter] for parameter in function.parameters]
            if len(self.doubts) > doubts:
                result = None  # it may have returned elsewhere
            # Its returns end with it, and skip only the barriers that it has met since.
            self.doubts[doubts:] = [
                (c, -1) for c, phase in self.doubts[doubts:] if phase < len(self.barriers)
            ]
        elif node.name == "barrier":
            self.barriers.append(node)
        elif node.name in _SUBGROUP_BARRIERS:
            self._subgroup_barriers += 1
        for argument, final in zip(node.arguments, finals, strict=True):
            if argument in outputs:
                self._write(argument, outputs[argument], final)
        if node.callees or outputs:
            return _known(node, result)
        return n.Call(node.name, tuple(arguments), node.modes, type=node.type)


def _is_private(loop: n.Statement, effects: Effects) -> bool:
    """Whether it only fills objects or the invocation's own arrays, which no walk follows."""
    if _is_private not in loop.facts:
        variables = {place for place in effects.touches if isinstance(place, n.Symbol)}
        outer = variables & effects.writes - set(map(declared_by, statements(loop)))
        loop.facts[_is_private] = not (
            effects.is_opaque
            or effects.jumps
            or any(variable.kind is n.Kind.SHARED for variable in variables)
            or any(not isinstance(variable.type, Array) for variable in outer)
        )
    return bool(loop.facts[_is_private])


def _reading(value: n.Expr) -> n.Body:
    return (build.temporary("read", value),)


def _unknown(like: n.Expr) -> n.Expr:
    return build.expr(build.local("unknown", like.type))


def _known(like: n.Expr, value: Value) -> n.Expr:
    return (
        _unknown(like)
        if value is None or not isinstance(like.type, Numeric)
        else to_expr(value, like.type)
    )
