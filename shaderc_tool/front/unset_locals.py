"""Refuses a local that is read before anything can have set it, and zeroes one that only may be.

GLSL leaves such a value undefined.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.diagnostics.errors import Diagnostic
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate, zero
from shaderc_tool.ir.places import Place, place_of, root_of, subscripts, targets
from shaderc_tool.ir.types import Numeric, Struct, Type
from shaderc_tool.ir.walk import rewrite_statements, statements


class _State(NamedTuple):
    """At one point of the code. None stands for a point that is never reached."""

    maybe_unset: frozenset[n.Symbol] = frozenset()
    # Unset, with no branch between the declaration and here that could keep the code from coming.
    surely_unset: frozenset[n.Symbol] = frozenset()

    @property
    def in_branch(self) -> _State:
        return _State(self.maybe_unset)


def _joined(*states: _State | None) -> _State | None:
    reached = [state.maybe_unset for state in states if state]
    return _State(frozenset().union(*reached)) if reached else None


def with_locals_set(
    body: n.Body, parameters: tuple[n.Symbol, ...], errors: list[Diagnostic]
) -> n.Body:
    outputs = [parameter for parameter in parameters if "out" in parameter.qualifiers]
    if not outputs and all(node.value for node in statements(*body) if isinstance(node, n.Declare)):
        return body
    calls = (node.call for node in statements(*body) if isinstance(node, n.Invoke))
    lent = {place_of(target) for call in calls for target, mode in targets(call) if mode == "inout"}
    flow = _Flow(errors, lent)
    end = flow.body(body, _State(frozenset(outputs), frozenset(outputs)))
    # The caller reads an `out` parameter, whether or not it was set.
    if returned := _joined(end, *flow.jumps["return"]):
        flow.doubtful |= returned.maybe_unset.intersection(outputs)

    def zeroed(node: Any) -> Any:
        if isinstance(node, n.Declare) and node.symbol in flow.doubtful:
            return replace(node, value=start_value(node.symbol))
        return node

    first = [
        build.store(parameter, value)
        for parameter in outputs
        if parameter in flow.doubtful and (value := start_value(parameter))
    ]
    return (*first, *rewrite_statements(n.Block(body), zeroed).body)


def start_value(variable: n.Symbol) -> n.Expr | None:
    """An array has none: clearing it could cost more than all the rest of the kernel."""

    def has_zero(type_: Type) -> bool:
        if isinstance(type_, Struct):
            return all(has_zero(member.type) for member in type_.members.values())
        return isinstance(type_, Numeric)

    return zero(variable.type) if has_zero(variable.type) else None


class _Flow:
    def __init__(self, errors: list[Diagnostic], lent: set[Place | None]) -> None:
        self.errors = errors
        self.lent = lent  # to functions, as `inout`
        self.doubtful: set[n.Symbol] = set()  # may be read while unset
        self.reported: set[n.Symbol] = set()
        self.jumps: dict[str, list[_State]] = {"break": [], "continue": [], "return": []}
        self.loop_depth = 0

    def body(self, body: n.Body, state: _State | None) -> _State | None:
        for statement in body:
            state = state and self._statement(statement, state)
        return state

    def _statement(self, node: n.Statement, state: _State) -> _State | None:
        match node:
            case n.Declare(symbol, None):
                return _State(state.maybe_unset | {symbol}, state.surely_unset | {symbol})
            case n.Block(body):
                return self.body(body, state)
            case n.If(condition, then, otherwise):
                state = self._evaluate(condition, state)
                if (taken := evaluate(condition)) is not None:
                    return self.body(then if taken else otherwise, state)
                after = _joined(*(self.body(arm, state.in_branch) for arm in (then, otherwise)))
            case n.Loop():
                after = self._loop(node, state)
            case n.Switch():
                after = self._switch(node, state)
            case n.Jump(keyword):
                self.jumps[keyword].append(self._evaluate(node, state))
                return None
            case _:
                return self._evaluate(node, state)
        if after is None or own_effects(node).jumps - {"return"}:
            return after
        return after._replace(surely_unset=state.surely_unset - own_effects(node).writes)

    def _loop(self, node: n.Loop, before: _State) -> _State | None:
        """Only the first round matters, since later ones have no more variables unset."""
        state = self.body(node.start, before)
        outer, self.jumps = self.jumps, self.jumps | {"break": [], "continue": []}
        exits = self.jumps["break"]
        self.loop_depth += 1

        def test(at: _State | None) -> _State | None:
            holds = evaluate(node.condition)
            if at:
                at = self._evaluate(node.condition, at)
                if not holds:
                    exits.append(at)
            return None if holds is False else at

        if not node.tests_last and (state := test(state)) and _has_no_rounds(node):
            state = state.in_branch
        end = _joined(self.body(node.body, state), *self.jumps["continue"])
        if node.tests_last:
            test(end)
        else:
            self.body(node.step, end)
        self.jumps = outer
        self.loop_depth -= 1
        return _joined(*exits)

    def _switch(self, node: n.Switch, state: _State) -> _State | None:
        state = self._evaluate(node.selector, state)
        outer, self.jumps = self.jumps, self.jumps | {"break": []}
        current: _State | None = None
        for statement in node.body:
            if isinstance(statement, n.Case):
                current = _joined(current, state)
            else:
                current = self.body((statement,), current)
        exits, self.jumps = self.jumps["break"], outer
        has_default = any(isinstance(case, n.Case) and not case.value for case in node.body)
        return _joined(current, *exits, None if has_default else state)

    def _evaluate(self, node: n.Node, state: _State, *, is_sure: bool = True) -> _State:
        if not state.maybe_unset:
            return state
        match node:
            case n.Name(symbol) if symbol in state.maybe_unset:
                self.doubtful.add(symbol)
                if is_sure and symbol in state.surely_unset:
                    self._report(node)
                return state
            case n.Field(_, build.LENGTH):
                return state
        outputs = dict(targets(node))
        for part in node.children:
            # A function may take as `inout` what it only writes, so that is no sure read.
            is_output = part in outputs and not (isinstance(node, n.Assign) and node.op)
            operands: Sequence[n.Node] = [part]
            if is_output and isinstance(part, n.Expr):
                operands = subscripts(part)
            for operand in operands:
                state = self._evaluate(operand, state, is_sure=is_sure and self._uses(node, part))
        for target, mode in outputs.items():
            if isinstance(variable := place_of(target), n.Symbol):
                if mode != "out" and variable in state.maybe_unset:
                    self.doubtful.add(variable)
                whole = {variable} if isinstance(target, n.Name) else set()
                state = _State(state.maybe_unset - whole, state.surely_unset - {variable})
        return state

    def _uses(self, node: n.Node, part: n.Node) -> bool:
        """Whether the node surely depends on the value of this child."""
        match node:
            case n.Select(first) | n.Binary("&&" | "||", first):
                return part is first
            case n.Call(callees=[_, *_]):
                return not isinstance(part, n.Name) or isinstance(part.type, Numeric)
            case n.Declare(copy, n.Index() | n.Field()) if copy in self.lent:
                return False  # a part is passed through a copy
            case n.Assign(target, value, "") if self.loop_depth:
                # A sliding window starts by shifting values that it will never use.
                return not all(isinstance(root_of(side), n.Name) for side in (target, value))
        return True

    def _report(self, name: n.Name) -> None:
        if name.symbol not in self.reported:
            self.reported.add(name.symbol)
            message = f"'{name.symbol.name}' is read before it is written"
            fix = "give it a value where it is declared"
            if name.symbol.mode == "out":
                fix = "set it first, or make it `inout`"
            self.errors.append(Diagnostic(message, name.span or name.symbol.span, fix))


def _has_no_rounds(loop: n.Loop) -> bool:
    starts = [node for node in loop.start if isinstance(node, n.Declare)]
    values = {node.symbol: evaluate(node.value) for node in starts if node.value}
    return evaluate(loop.condition, values) is False
