"""Refuses a local that is read before anything can have set it, and zeroes one that only may be.

GLSL leaves such a value undefined. For statements that `sequence` has been through.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from shaderc_tool.analysis.effects import place_of, root_of, subscripts, targets
from shaderc_tool.diagnostics.errors import Diagnostic
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate, zero
from shaderc_tool.ir.intrinsics import FUNCTIONS
from shaderc_tool.ir.types import Numeric
from shaderc_tool.ir.walk import children, rewrite_statements, walk


class _State(NamedTuple):
    """At one point of the code. None stands for a point that is never reached."""

    maybe_unset: frozenset[n.Symbol] = frozenset()
    surely_unset: frozenset[n.Symbol] = frozenset()
    # Surely unset in the first round of a loop, which is sure to come here.
    unset_at_first: frozenset[n.Symbol] = frozenset()


def _joined(*states: _State | None) -> _State | None:
    reached = [state for state in states if state]
    if not reached:
        return None
    maybe, surely, at_first = zip(*reached, strict=True)
    return _State(
        frozenset.union(*maybe), frozenset.intersection(*surely), frozenset.intersection(*at_first)
    )


def with_locals_set(
    body: n.Body, parameters: tuple[n.Symbol, ...], errors: list[Diagnostic]
) -> n.Body:
    outputs = [parameter for parameter in parameters if "out" in parameter.qualifiers]
    if not outputs and all(node.value for node in walk(*body) if isinstance(node, n.Declare)):
        return body
    flow = _Flow(errors)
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
    return zero(variable.type) if isinstance(variable.type, Numeric) else None


class _Flow:
    def __init__(self, errors: list[Diagnostic]) -> None:
        self.errors = errors
        self.doubtful: set[n.Symbol] = set()  # may be read while unset
        self.reported: set[n.Symbol] = set()
        self.jumps: dict[str, list[_State]] = {"break": [], "continue": [], "return": []}

    def body(self, statements: n.Body, state: _State | None) -> _State | None:
        for statement in statements:
            state = state and self._statement(statement, state)
        return state

    def _statement(self, node: n.Statement, state: _State) -> _State | None:
        match node:
            case n.Declare(symbol, None):
                return _State(state[0] | {symbol}, state[1] | {symbol}, state[2])
            case n.Block(body):
                return self.body(body, state)
            case n.If():
                return self._if(node, state)
            case n.Loop():
                return self._loop(node, state)
            case n.Switch():
                return self._switch(node, state)
        for part in children(node):
            state = self._expression(part, state)
        if isinstance(node, n.Jump):
            self.jumps[node.keyword].append(state)
            return None
        return state

    def _if(self, node: n.If, state: _State) -> _State | None:
        state = self._expression(node.condition, state)
        if (taken := evaluate(node.condition)) is not None:
            return self.body(node.then if taken else node.otherwise, state)
        inside, jumps = state._replace(unset_at_first=frozenset()), self._jump_count()
        after = _joined(self.body(node.then, inside), self.body(node.otherwise, inside))
        if after and jumps == self._jump_count():
            return after._replace(unset_at_first=state.unset_at_first - _written(node))
        return after

    def _jump_count(self) -> int:
        return sum(map(len, self.jumps.values()))

    def _loop(self, node: n.Loop, before: _State) -> _State | None:
        state = self.body(node.start, before)
        if state is None or not state.maybe_unset:
            state = _State()
        written = _written(node)
        # Of later rounds, only the first is known to see these variables unset.
        entered: _State | None = _State(
            state.maybe_unset,
            state.surely_unset - written,
            state.unset_at_first | state.surely_unset,
        )
        outer, self.jumps = self.jumps, self.jumps | {"break": [], "continue": []}
        exits = self.jumps["break"]

        def test(at: _State | None) -> _State | None:
            holds = evaluate(node.condition)
            if at:
                at = self._expression(node.condition, at)
                if not holds:
                    exits.append(at)
            return None if holds is False else at

        end = self.body(node.body, entered if node.tests_last else test(entered))
        end = _joined(end, *self.jumps["continue"])
        if node.tests_last:
            test(end)
        elif end and node.step:
            self._expression(node.step, end)
        self.jumps = outer
        after = _joined(*exits)
        return after and after._replace(unset_at_first=frozenset())

    def _switch(self, node: n.Switch, state: _State) -> _State | None:
        state = self._expression(node.selector, state)._replace(unset_at_first=frozenset())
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

    def _expression(self, node: n.Node, state: _State, *, is_sure: bool = True) -> _State:
        if not state.maybe_unset:
            return state
        match node:
            case n.Name(symbol) if symbol in state.maybe_unset:
                self.doubtful.add(symbol)
                if symbol in state.surely_unset or (is_sure and symbol in state.unset_at_first):
                    self._report(node)
                return state
            case n.Field(_, build.LENGTH):
                return state
            case n.Select(first) | n.Binary("&&" | "||", first):
                for part in children(node):
                    state = self._expression(part, state, is_sure=is_sure and part is first)
                return state
        outputs = dict(_outputs(node))
        for part in children(node):
            # A function may take as `inout` what it only writes, so that is no sure read.
            is_read = part not in outputs or (
                outputs[part] != "out" and not isinstance(node, n.Call)
            )
            for operand in [part] if is_read else subscripts(part):  # type: ignore[arg-type]
                state = self._expression(operand, state, is_sure=is_sure)
        for target, mode in outputs.items():
            if isinstance(variable := place_of(target), n.Symbol):
                if mode != "out" and variable in state.maybe_unset:
                    self.doubtful.add(variable)
                is_whole = isinstance(target, n.Name)
                maybe_unset = state.maybe_unset - {variable} if is_whole else state.maybe_unset
                state = _State(maybe_unset, state[1] - {variable}, state[2] - {variable})
        return state

    def _report(self, name: n.Name) -> None:
        if name.symbol not in self.reported:
            self.reported.add(name.symbol)
            message = f"'{name.symbol.name}' is read before it is written"
            fix = "give it a value where it is declared"
            self.errors.append(Diagnostic(message, name.span or name.symbol.span, fix))


def _outputs(node: n.Node) -> Iterator[tuple[n.Expr, str]]:
    """An extension's function may write any variable that it is given."""
    if isinstance(node, n.Call) and not node.callees and node.name not in FUNCTIONS:
        yield from ((a, "inout") for a in node.arguments if isinstance(root_of(a), n.Name))
    else:
        yield from targets(node)


def _written(statement: n.Node) -> set[object]:
    return {place_of(target) for node in walk(statement) for target, _ in _outputs(node)}
