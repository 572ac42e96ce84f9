"""Takes barriers out of the branches around them, so that the whole group meets at each.

    if (c) { a(); barrier(); b(); }   →   bool taken = c; if (taken) a(); barrier(); if (taken) b();

A language's rules need this of some barriers, and a driver's faults of all.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from itertools import groupby

from shaderc_tool.analysis.effects import effects_in
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import BOOL, VOID
from shaderc_tool.ir.walk import cases_of, fresh_copy, map_bodies, scoped, with_declarations_moved
from shaderc_tool.passes import jumps

BARRIER = n.Invoke(build.builtin("barrier"))
_PASSING = ("const", "in", "out", "inout")

# The flag of the invocations that are due to run some code. None stands for all of them.
Active = n.Expr | None
# Given a round's work and the flag of those that want another, adds the group's vote on that.
Round = Callable[[n.Body, n.Expr], n.Body]


def with_one_exit_from_barriers(kernel: n.Kernel) -> n.Kernel:
    """The body, and each function with a barrier, returns only at its end."""

    def changed(body: n.Body, function: n.Function | None) -> n.Body:
        has_barrier = function is None or "barrier" in effects_in(kernel).of(function).names
        return jumps.with_one_exit(body, function) if has_barrier else body

    return map_bodies(kernel, changed)


class Rejoiner(ABC):
    """For a kernel from `with_one_exit_from_barriers`. A subclass says what may stay as it is."""

    def __init__(self, kernel: n.Kernel) -> None:
        self.kernel = kernel
        # For each function with a barrier, the twin that a branch calls in its place.
        self.twins: dict[n.Symbol, n.Symbol] = {}

    @abstractmethod
    def loop(self, node: n.For | n.Loop, active: Active) -> n.Body:
        """What replaces a loop with a barrier."""

    def has_barrier(self, node: n.Node) -> bool:
        return "barrier" in effects_in(self.kernel).of(node).names

    def rejoined(self) -> n.Kernel:
        """With a twin for each function that has a barrier, whether or not it is called."""
        functions: list[n.Function] = []
        for function in self.kernel.functions:
            if self.has_barrier(function):
                functions.append(self._twin(function))
                function = replace(function, body=self.body(function.body, None))
            functions.append(function)
        body = self.body(self.kernel.body, None)
        return replace(self.kernel, functions=tuple(functions), body=body)

    def body(self, body: n.Body, active: Active) -> n.Body:
        output: list[n.Statement] = []
        if active:
            body = with_declarations_moved(body, output)
        for has_barrier, run in groupby(body, self.has_barrier):
            if has_barrier:
                for statement in run:
                    output += self.statement(statement, active)
            elif active:
                output.append(n.If(active, tuple(run)))
            else:
                output += run
        return tuple(output)

    def statement(self, node: n.Statement, active: Active) -> n.Body:
        match node:
            case n.Block(body):
                return scoped(self.body(body, active))
            case n.If():
                return self._branch(node, active)
            case n.Switch():
                return self.body(_as_branches(node), active)
            case n.For() | n.Loop():
                return self.loop(node, active)
            case n.Invoke(n.Call(callees=[_])) if active:
                return self._call_of_twin(node, active)
        return (node,)

    def _branch(self, node: n.If, active: Active) -> n.Body:
        flags: list[n.Statement] = []
        taken = build.saved("taken", _both(active, node.condition), flags)
        arms = scoped(self.body(node.then, taken))
        if node.otherwise:
            not_taken = build.saved("not_taken", _both(active, build.negation(taken)), flags)
            arms += scoped(self.body(node.otherwise, not_taken))
        return *flags, *arms

    def voting_loop(
        self, loop: n.Loop, active: Active, one_round: Round, goes_on: n.Expr
    ) -> n.Statement:
        """The whole group goes round for as long as any invocation is due to."""
        flag = build.local("running", BOOL)
        running = build.expr(flag)
        first_test = build.expr(True) if loop.tests_last else loop.condition
        work = jumps.without(
            jumps.with_step_in_body(loop).body,
            "break",
            lambda _: (build.store(running, False),),
        )
        test = build.store(running, _both(running, loop.condition))
        inside = one_round((*self.body(work, running), test), running)
        rounds = n.Loop((), goes_on, inside, tests_last=True, span=loop.span)
        start = self.body(loop.start, active)
        return n.Block((*start, n.Declare(flag, _both(active, first_test)), rounds))

    def _twin(self, function: n.Function) -> n.Function:
        """It takes the flag. Its parameters are `inout`, as they may have no value yet."""
        active = build.local("active", BOOL)
        parameters = {
            old: replace(
                old, qualifiers=("inout", *(q for q in old.qualifiers if q not in _PASSING))
            )
            for old in function.parameters
        }
        body = fresh_copy(function.body, {old: build.expr(new) for old, new in parameters.items()})
        if function.symbol.type == VOID:
            body = self.body(body, build.expr(active))
        else:
            body = *self.body(body[:-1], build.expr(active)), body[-1]  # all reach the `return`
        name = f"{function.symbol.name}_if"
        twin = self.twins[function.symbol] = replace(function.symbol, name=name, span=None)
        return n.Function(twin, (active, *parameters.values()), body)

    def _call_of_twin(self, node: n.Invoke, active: n.Expr) -> n.Body:
        copies: list[n.Statement] = []
        arguments = [
            build.saved("argument", argument, copies) if mode == "in" else argument
            for argument, mode in zip(node.call.arguments, node.call.modes, strict=True)
        ]
        call = build.call(self.twins[node.call.callees[0]], active, *arguments, span=node.span)
        call = replace(call, modes=("in", *["inout"] * len(arguments)))
        return *self.body(tuple(copies), active), replace(node, call=call)


def _both(active: Active, condition: n.Expr) -> n.Expr:
    return build.binary("&&", active, condition) if active else condition


def _as_branches(switch: n.Switch) -> n.Body:
    """One `if` for each label, with a flag that stays set as a case falls into the next."""
    output: list[n.Statement] = []
    selector = build.saved("selector", switch.selector, output)
    entered = build.saved("entered", build.expr(False), output)
    labels = [node.value for node in switch.body if isinstance(node, n.Case) and node.value]
    differences = [build.binary("!=", selector, label) for label in labels]
    is_unlisted = build.chain("&&", differences or [True])
    for own_labels, body in cases_of(switch):
        values = (label.value for label in own_labels)
        tests = (build.binary("==", selector, v) if v else is_unlisted for v in values)
        output.append(build.store(entered, build.chain("||", (entered, *tests))))
        case = jumps.without(body, "break", lambda _: (build.store(entered, False),))
        output.append(n.If(entered, case))
    return tuple(output)
