"""Takes each barrier out of the branches around it, so that the whole group meets there.

    if (c) { a(); barrier(); b(); }   →   bool taken = c; if (taken) a(); barrier(); if (taken) b();

PoCL copies the code that follows a barrier in a branch, once for each way out of that branch. It
then sends all invocations the way that the first took, or runs one of them twice, with no error.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import groupby

from shaderc_tool.analysis.effects import effects_in, without_unreached
from shaderc_tool.analysis.uniformity import VARIES, uniformity_in
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import BOOL, INT, VOID
from shaderc_tool.ir.walk import fresh_copy, map_bodies, scoped, statements, with_declarations_moved
from shaderc_tool.passes import jumps
from shaderc_tool.passes.context import Context

_BARRIER = n.Invoke(build.builtin("barrier"))
_PASSING = ("const", "in", "out", "inout")

# The flag of the invocations that are due to run some code. None stands for all of them.
Active = n.Expr | None


def rejoin(kernel: n.Kernel, _: Context) -> n.Kernel:
    if not kernel.whole_groups:
        return kernel

    def with_one_exit(body: n.Body, function: n.Function | None) -> n.Body:
        has_barrier = function is None or "barrier" in effects_in(kernel).of(function).names
        return jumps.with_one_exit(body, function) if has_barrier else body

    return _Rejoiner(map_bodies(kernel, with_one_exit)).rejoined()


def rejoin_uneven_loops(kernel: n.Kernel, context: Context) -> n.Kernel:
    """llvmpipe waits at a barrier that none takes, so all must meet it equally often."""
    if not (kernel.whole_groups and uniformity_in(kernel).may_divide_a_barrier()):
        return kernel
    loops = (node for node in statements(kernel) if isinstance(node, n.For | n.Loop))
    is_at_risk = any(map(uniformity_in(kernel).has_barrier, loops))
    return rejoin(kernel, context) if is_at_risk else kernel


class _Rejoiner:
    def __init__(self, kernel: n.Kernel) -> None:
        self.kernel = kernel
        self.uniformity = uniformity_in(kernel)
        self.votes = n.Symbol("any_running", n.Kind.SHARED, INT, ("shared",))
        # For each function with a barrier, the twin that a branch calls in its place.
        self.twins: dict[n.Symbol, n.Symbol] = {}

    def rejoined(self) -> n.Kernel:
        functions: list[n.Function] = []
        for function in self.kernel.functions:
            if self.uniformity.has_barrier(function):
                functions.append(self._twin(function))
                function = replace(function, body=self._body(function.body, None))
            functions.append(function)
        # The entry's test for surplus groups is a branch that stays. Barriers mark both its ends.
        body = _BARRIER, *self._body(self.kernel.body, None), _BARRIER
        globals_ = *self.kernel.globals, n.Declare(self.votes)
        kernel = replace(self.kernel, globals=globals_, functions=tuple(functions), body=body)
        return without_unreached(kernel)

    def _body(self, body: n.Body, active: Active) -> n.Body:
        output: list[n.Statement] = []
        if active:
            body = with_declarations_moved(body, output)
        for has_barrier, run in groupby(body, self.uniformity.has_barrier):
            if has_barrier:
                for statement in run:
                    output += self._statement(statement, active)
            elif active:
                output.append(n.If(active, tuple(run)))
            else:
                output += run
        return tuple(output)

    def _statement(self, node: n.Statement, active: Active) -> n.Body:
        match node:
            case n.Block(body):
                return scoped(self._body(body, active))
            case n.If():
                return self._branch(node, active)
            case n.Switch():
                return self._body(_as_branches(node), active)
            case n.For() | n.Loop():
                return _BARRIER, *self._loop(node, active), _BARRIER
            case n.Invoke(n.Call(callees=[_])) if active:
                return self._call_of_twin(node, active)
        return (node,)

    def _branch(self, node: n.If, active: Active) -> n.Body:
        flags: list[n.Statement] = []
        taken = build.saved("taken", _both(active, node.condition), flags)
        arms = scoped(self._body(node.then, taken))
        if node.otherwise:
            not_taken = build.saved("not_taken", _both(active, build.negation(taken)), flags)
            arms += scoped(self._body(node.otherwise, not_taken))
        return *flags, *arms

    def _loop(self, node: n.For | n.Loop, active: Active) -> n.Body:
        loop = build.as_loop(node)
        may_differ = self.uniformity.of(loop.condition) & VARIES
        has_plain_head = not any(map(self.uniformity.has_barrier, (*loop.start, *loop.step)))
        if active or may_differ or not has_plain_head or jumps.may_jump(loop.body, "break"):
            return (n.Block(self._voting_loop(loop, active)),)
        body = self._body(jumps.without(node.body, "continue"), None)
        return (replace(node, body=(_BARRIER, *body, _BARRIER)),)

    def _voting_loop(self, loop: n.Loop, active: Active) -> n.Body:
        """The whole group goes round for as long as any invocation is due to."""
        flag = build.local("running", BOOL)
        running = build.expr(flag)
        first_test = build.expr(True) if loop.tests_last else loop.condition
        one_round = jumps.without(
            jumps.with_step_in_body(loop).body,
            "break",
            lambda _: (build.store(running, False),),
        )
        inside = (
            _BARRIER,
            *self._body(one_round, running),
            build.store(running, _both(running, loop.condition)),
            _BARRIER,
            build.store(self.votes, 0),
            _BARRIER,
            n.If(running, (build.store(self.votes, 1),)),
            _BARRIER,
        )
        return (
            *self._body(loop.start, active),
            n.Declare(flag, _both(active, first_test)),
            n.Loop((), build.binary("!=", self.votes, 0), inside, tests_last=True, span=loop.span),
        )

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
            body = self._body(body, build.expr(active))
        else:
            body = *self._body(body[:-1], build.expr(active)), body[-1]  # all reach the `return`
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
        return *self._body(tuple(copies), active), replace(node, call=call)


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
    for is_label, run in groupby(switch.body, lambda node: isinstance(node, n.Case)):
        if is_label:
            values = (node.value for node in run if isinstance(node, n.Case))
            tests = (build.binary("==", selector, v) if v else is_unlisted for v in values)
            output.append(build.store(entered, build.chain("||", (entered, *tests))))
        else:
            case = jumps.without(tuple(run), "break", lambda _: (build.store(entered, False),))
            output.append(n.If(entered, case))
    return tuple(output)
