"""Follows one invocation through a kernel, as far as it can be known without data.

It notes the barriers that the invocation meets, and the shared memory that it touches between them.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from shaderc_tool.analysis.effects import JUMPS, Effects, own_effects
from shaderc_tool.analysis.uniformity import USES_UNIFORM, VARIES
from shaderc_tool.diagnostics.source import Span
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Value, evaluate, to_expr
from shaderc_tool.ir.intrinsics import calls_extension
from shaderc_tool.ir.places import place_of, root_of, subscripts, targets
from shaderc_tool.ir.types import Array, Numeric
from shaderc_tool.ir.walk import declared_by, map_children, statements
from shaderc_tool.lint.likely_uniformity import LikelyUniformity
from shaderc_tool.lint.origins import Origin, Origins, combined, of_value

_ROUNDS_AROUND_A_BARRIER, _STATEMENTS = 4096, 20_000
_ROUNDS_AROUND_A_NEST = 3  # enough for a buffer of two halves to come round again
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
    data_axes: tuple[int, ...]  # where the path is unknown because it comes from data
    guesses: frozenset[int]  # the origins of the guessed conditions around it


class _Computed(NamedTuple):
    value: Value  # None if it is unknown
    origin: Origin


_NOTHING = _Computed(None, Origin(0))


class _JumpError(Exception):
    """Carries a jump out to the statement that it ends."""


class GaveUpError(Exception):
    pass


class Walker:
    def __init__(
        self, uniformity: LikelyUniformity, values: dict[n.Symbol, Value], guess: bool, rounds: int
    ) -> None:
        """`guess` is taken for conditions that are unknown, but the same for the whole group.

        A loop is followed for `rounds`, unless invocations may differ in the barriers that it has.
        """
        self.rounds = rounds
        self.uniformity = uniformity
        self.effects = cache(uniformity.effects.of)  # it is asked in each round
        self.values = values
        self.origins = Origins(values)
        self.guess = guess
        self.has_guessed = False
        self.barriers: list[n.Call] = []
        self.touches: list[Touch] = []
        self.doubts: list[tuple[n.Expr, int]] = []  # conditions that may divide a barrier, by phase
        # For each condition in doubt, its origin at each time that it was tested.
        self.tested: dict[Span | None, list[int]] = defaultdict(list)
        self._guesses: frozenset[int] = frozenset()
        self._possible_returns: list[Origin] = []  # of the current function, not taken
        self.unfollowed: list[n.Call] = []  # extensions' functions that were given shared memory
        self._uncertain = self._steps = self._subgroup_barriers = self._cuts = 0

    def run(self, body: n.Body, catches: Collection[str] = JUMPS) -> tuple[str, _Computed] | None:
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
                self._set(symbol, self._computed(value) if value else _NOTHING)
            case n.Assign():
                self._assign(node)
            case n.Invoke(call, result):
                returned = self._computed(call)
                if result:
                    self._set(result, returned)
            case n.Block(body):
                self.run(body, ())
            case n.If(condition, then, otherwise):
                self._branch(node, condition, then, otherwise)
            case n.For() | n.Loop() if _is_private(node, self.effects(node)):
                self._forget(node, self._results(node))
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
                raise _JumpError(keyword, self._computed(value) if value else _NOTHING)

    def _test(self, node: n.Node, condition: n.Expr) -> Value:
        """None if it is unknown and may differ within the group."""
        return self._decided(node, condition, self._computed(condition))

    def _decided(self, node: n.Node, condition: n.Expr, computed: _Computed) -> Value:
        value, marks = computed.value, self.uniformity.of_condition(condition)
        if not condition.span:  # it stands for a call's result
            condition = replace(condition, span=node.span)
        if marks & VARIES and (value is None or marks & USES_UNIFORM):
            # A known one has a parameter in it, which may be given another value.
            origin = computed.origin if value is None else self.origins.own
            self.tested[condition.span].append(origin.key)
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
        results = self._results(node)
        self._uncertain += 1
        for body in bodies:
            self.run(body)
            self._forget(node, results)
        if "return" in own_effects(node).jumps:
            self._possible_returns.append(results)
        self._uncertain -= 1

    def _results(self, node: n.Node) -> Origin:
        return self.origins.of_results(node, self.effects(node))

    def _forget(self, node: n.Node, results: Origin) -> None:
        for place in self.effects(node).writes:
            if isinstance(place, n.Symbol):
                self._set(place, _Computed(None, combined(place, [results])))

    def _set(self, variable: n.Symbol, computed: _Computed) -> None:
        self.values[variable], self.origins.variables[variable] = computed

    def _branch(self, node: n.Node, condition: n.Expr, then: n.Body, otherwise: n.Body) -> None:
        computed = self._computed(condition)
        if (taken := self._decided(node, condition, computed)) is None:
            self._maybe(node, then, otherwise)
            return
        outer = self._guesses
        if computed.value is None:
            self._guesses = outer | {computed.origin.key}
        try:
            self.run(then if taken else otherwise, ())
        finally:
            self._guesses = outer

    def _loop(self, node: n.Loop) -> None:
        self.run(node.start, ())
        synchronises = self.uniformity.has_barrier(node)
        is_critical = synchronises and self.uniformity.of_condition(node.condition) & VARIES
        doubts, rounds = len(self.doubts), self.rounds
        if is_critical:
            rounds = _ROUNDS_AROUND_A_BARRIER
        elif synchronises and self._repeats_a_nest(node):
            rounds = min(rounds, _ROUNDS_AROUND_A_NEST)
        for done in range(rounds):
            goes_on = (node.tests_last and not done) or self._test(node, node.condition)
            if goes_on is None:
                self._maybe(node, node.body)
            if not goes_on or (self.run(node.body, ["break", "continue"]) or [""])[0] == "break":
                break
            self.run(node.step, ())
        else:
            self._forget(node, self._results(node))
            if synchronises:
                self._cuts += 1
        if not synchronises and not own_effects(node).jumps:
            del self.doubts[doubts:]  # its jumps end with it

    def _repeats_a_nest(self, loop: n.Loop) -> bool:
        """Whether it runs other loops an unknown number of times, as for each row of a matrix."""
        return self.effects(*loop.body).loops and evaluate(loop.condition, self.values) is None

    def _computed(self, node: n.Expr) -> _Computed:
        return self._evaluated(self._resolved(node))

    def _evaluated(self, resolved: n.Expr) -> _Computed:
        value = evaluate(resolved, self.values)
        return _Computed(value, self.origins.of(resolved) if value is None else of_value(value))

    def _standing_for(self, like: n.Expr, computed: _Computed) -> n.Expr:
        """A constant, or else a new variable that is unknown."""
        if computed.value is not None and isinstance(like.type, Numeric):
            return to_expr(computed.value, like.type)
        variable = build.local("unknown", like.type)
        self.origins.variables[variable] = computed.origin
        return build.expr(variable)

    def _unknown(self, node: n.Expr) -> n.Expr:
        return self._standing_for(node, _Computed(None, self._results(node)))

    def _resolved(self, node: n.Expr) -> n.Expr:
        """Notes what it touches, and gives an expression that `evaluate` can take."""
        match node:
            case n.Select(condition, then, otherwise) if self._reads_shared(node):
                self._branch(node, condition, _reading(then), _reading(otherwise))
                return self._unknown(node)
            case n.Binary("&&" | "||" as op, left, right) if self._reads_shared(node):
                arms = (_reading(right), ()) if op == "&&" else ((), _reading(right))
                self._branch(node, left, *arms)
                return self._unknown(node)
            case n.Call():
                return self._call(node)
            case n.Field(_, build.LENGTH):
                return node
            case n.Name() | n.Index() | n.Field() if self._is_shared(node):
                return self._standing_for(node, _Computed(None, self._touch(node, "in")))
        return map_children(node, self._resolved)

    def _reads_shared(self, node: n.Expr) -> bool:
        return any(
            getattr(place, "kind", None) is n.Kind.SHARED for place in self.effects(node).reads
        )

    def _is_shared(self, node: n.Expr) -> bool:
        root = root_of(node)
        return isinstance(root, n.Name) and root.symbol.kind is n.Kind.SHARED

    def _touch(self, target: n.Expr, mode: str) -> Origin:
        """Gives the origin of what is there."""
        steps: list[_Computed] = []
        part = target
        while isinstance(part, n.Index | n.Field):
            if isinstance(part, n.Index):
                steps.insert(0, self._computed(part.index))
            else:
                steps.insert(0, _Computed(part.name, Origin(hash(part.name))))
            part = part.base
        assert isinstance(part, n.Name)
        touch = Touch(
            phase=len(self.barriers),
            node=part,
            variable=part.symbol,
            path=tuple(step.value for step in steps),
            mode=mode,
            is_certain=not self._uncertain,
            subgroup_phase=self._subgroup_barriers,
            cuts=self._cuts,
            data_axes=tuple(axis for axis, step in enumerate(steps) if step.origin.has_data),
            guesses=self._guesses,
        )
        self.touches.append(touch)
        return combined(part.symbol, [step.origin for step in steps])._replace(has_data=True)

    def _write(self, target: n.Expr, mode: str, computed: _Computed) -> None:
        if self._is_shared(target):
            self._touch(target, mode)
            return
        origin = computed.origin
        if indices := [self._computed(subscript).origin for subscript in subscripts(target)]:
            origin = combined("at", [origin, *indices])
        if isinstance(place := place_of(target), n.Symbol):
            self.origins.write(place, target, origin)
            is_whole = isinstance(target, n.Name) and "buffer" not in place.qualifiers
            self.values[place] = computed.value if is_whole else None

    def _assign(self, node: n.Assign) -> None:
        given = build.new_value(n.Assign(node.target, self._resolved(node.value), node.op))
        self._write(node.target, "inout" if node.op else "out", self._evaluated(given))

    def _call(self, node: n.Call) -> n.Expr:
        outputs = dict(targets(node))
        if calls_extension(node) and any(
            mode != "atomic" and self._is_shared(target) for target, mode in outputs.items()
        ):
            # We do not know which cells one such as coopMatLoad touches, nor how.
            self.unfollowed.append(node)
            self._forget(node, self._results(node))
            return self._unknown(node)
        arguments = [a if a in outputs else self._resolved(a) for a in node.arguments]
        if node.name == "barrier":
            self.barriers.append(node)
        elif node.name in _SUBGROUP_BARRIERS:
            self._subgroup_barriers += 1
        if not (node.callees or outputs):
            return n.Call(node.name, tuple(arguments), node.modes, type=node.type)
        if len(node.callees) == 1:
            result, finals = self._enter(self.uniformity.functions[node.callees[0]], arguments)
        else:
            result = _Computed(None, self._results(node))
            finals = [result] * len(arguments)
        for argument, final in zip(node.arguments, finals, strict=True):
            if argument in outputs:
                self._write(argument, outputs[argument], final)
        return self._standing_for(node, result)

    def _enter(
        self, function: n.Function, arguments: list[n.Expr]
    ) -> tuple[_Computed, list[_Computed]]:
        """Its result, and its parameters' final values."""
        given = [self._evaluated(argument) for argument in arguments]
        for parameter, computed in zip(function.parameters, given, strict=True):
            self._set(parameter, computed)
        doubts, outer = len(self.doubts), self._possible_returns
        self._possible_returns = []
        _, result = self.run(function.body) or (None, _NOTHING)
        finals = [self._evaluated(build.expr(parameter)) for parameter in function.parameters]
        if self._possible_returns or len(self.doubts) > doubts:  # it may have returned elsewhere
            result = _Computed(None, combined("any", [result.origin, *self._possible_returns]))
        self._possible_returns = outer
        # Its returns end with it, and skip only the barriers that it has met since.
        self.doubts[doubts:] = [
            (c, -1) for c, phase in self.doubts[doubts:] if phase < len(self.barriers)
        ]
        return result, finals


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
