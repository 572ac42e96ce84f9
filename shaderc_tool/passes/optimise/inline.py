"""Brings a kernel to the form that tiling takes: one body, with no jumps.

Functions that only compute from their arguments stay. The others are inlined, and the globals that
they shared become locals.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from shaderc_tool.analysis import jumps
from shaderc_tool.analysis.effects import Analysis, Effects, callees, prune, subscripts
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.intrinsics import FUNCTIONS
from shaderc_tool.ir.types import UNKNOWN, VOID
from shaderc_tool.ir.walk import children, fresh_copy, map_children, size, substitute
from shaderc_tool.passes import DeclinedError

MAX_NODES = 20_000


def flatten_calls(kernel: n.Kernel) -> n.Kernel:
    inliner = _Inliner(kernel)
    effects = inliner.analysis.of(*kernel.body)
    for name in sorted(effects.builtins):
        if name not in FUNCTIONS or "barrier" in name.lower():
            raise DeclinedError(f"it calls {name}()")
    body = inliner.body(jumps.without_returns(kernel.body))
    private = {
        declaration: replace(declaration.symbol, kind=n.Kind.LOCAL)
        for declaration in kernel.globals
        if not declaration.symbol.constant
    }
    declarations = tuple(replace(old, symbol=symbol) for old, symbol in private.items())
    names = {old.symbol: build.expr(symbol) for old, symbol in private.items()}
    return prune(replace(kernel, body=substitute(n.Block(declarations + body), names).body))


def _needs_inlining(effects: Effects) -> bool:
    return effects.loops or any(
        isinstance(place, n.Object) or not (place.constant or place.kind is n.Kind.PARAM)
        for place in effects.touches
    )


class _Inliner:
    def __init__(self, kernel: n.Kernel) -> None:
        self.analysis = Analysis(kernel.functions)
        summaries = self.analysis.summaries
        self.wanted = {
            f.symbol: f for f in kernel.functions if _needs_inlining(summaries[f.symbol])
        }
        self.budget = MAX_NODES - size(*kernel.body)

    def _is_plain(self, node: n.Node) -> bool:
        return self.wanted.keys().isdisjoint(callees(node))

    def body(self, statements: n.Body) -> n.Body:
        if self.budget < 0:
            raise DeclinedError("it is too large")
        plain = jumps.plain_loops(statements, self.analysis, self._is_plain)
        return map_children(n.Block(plain), self._statement).body

    def _statement(self, node: Any) -> Any:
        match node:
            case n.Expr():
                return node
            case n.Evaluate(n.Binary(",", left, right)):
                return map_children(
                    n.Block((n.Evaluate(left), n.Evaluate(right))), self._statement
                ).body
            case n.If(condition) if not self.analysis.of(condition).is_pure:
                test = n.Declare(build.local("test", condition.type), condition)
                split = (test, replace(node, condition=build.expr(test.symbol)))
                return map_children(n.Block(split), self._statement).body
            case n.Switch() if self.analysis.of(node).loops:
                raise DeclinedError("it has a loop inside a switch")
        heads = [child for child in children(node) if isinstance(child, n.Expr)]
        if all(map(self._is_plain, heads)):
            return map_children(node, self._statement)
        (head,) = heads
        first = self._first(head)
        before, result = self._expand(first)
        rest = _replaced(head, first, result)
        self._check_order(first, rest, is_statement=isinstance(node, n.Evaluate))
        if isinstance(node, n.Evaluate) and first is head:
            return before
        node = map_children(node, lambda child: rest if child is head else child)
        return before + map_children(n.Block((node,)), self._statement).body

    def _first(self, node: n.Expr) -> n.Expr:
        """The first call to inline, or the `?:`, `&&` or `||` that may skip it."""
        is_lazy = isinstance(node, n.Select) or (
            isinstance(node, n.Binary) and node.op in ("&&", "||")
        )
        operands: list[Any] = children(node)[:1] if is_lazy else children(node)
        return next((self._first(child) for child in operands if not self._is_plain(child)), node)

    def _check_order(self, moved: n.Expr, rest: n.Expr, is_statement: bool) -> None:
        """The part is to run before the rest of its statement, which must not notice."""
        first, others = self.analysis.of(moved), self.analysis.of(rest)
        if is_statement and isinstance(rest, n.Assign):
            # The assignment itself comes last in any case.
            target = [rest.target] if rest.op else subscripts(rest.target)
            others = self.analysis.of(*target, rest.value)
        if first.conflicts(others):
            raise DeclinedError("a call shares a statement with a side effect that it may see")

    def _expand(self, node: n.Expr) -> tuple[n.Body, n.Expr]:
        if node.type == UNKNOWN or (node.type == VOID and not isinstance(node, n.Call)):
            raise DeclinedError("the type of a call is not known")
        result = build.local("result", node.type)
        lowered: n.Body
        match node:
            case n.Select(condition, then, otherwise):
                branches = (build.store(result, then),), (build.store(result, otherwise),)
                lowered = n.Declare(result), n.If(condition, *branches)
            case n.Binary(op, left, right):
                undecided = build.expr(result) if op == "&&" else build.unary("!", result)
                lowered = n.Declare(result, left), n.If(undecided, (build.store(result, right),))
            case n.Call(callees=[callee]):
                result = replace(callee, kind=n.Kind.LOCAL, span=None)
                lowered = self._call(node, self.wanted[callee], result)
            case _:
                raise DeclinedError("it is not known which overload a call means")
        return self.body(lowered), build.expr(result)

    def _call(self, call: n.Call, function: n.Function, result: n.Symbol) -> n.Body:
        self.budget -= size(function)
        written = self.analysis.of(*function.body, *call.arguments).writes
        values: dict[n.Symbol, n.Expr] = {}
        before: list[n.Statement] = []
        after: list[n.Statement] = []
        for parameter, argument, mode in zip(
            function.parameters, call.arguments, call.modes, strict=True
        ):
            qualifiers = tuple(q for q in parameter.qualifiers if q not in ("const", "in", mode))
            copy = replace(parameter, qualifiers=qualifiers)
            values[parameter] = build.expr(copy)
            before.append(n.Declare(copy, None if mode == "out" else argument))
            if mode != "in":
                place = self.analysis.of(*subscripts(argument))
                if not place.is_pure or place.reads & (written | self.analysis.of(call).writes):
                    raise DeclinedError("an `out` argument's subscript changes during the call")
                after.append(build.store(argument, copy))
        body = fresh_copy(function.body, values)
        match body:
            case [*rest, n.Jump("return", n.Expr() as value)] if not jumps.escapes(
                n.Block(tuple(rest)), ["return"]
            ):
                body = (*rest, n.Declare(result, value))
            case _ if result.type == VOID:
                body = jumps.without_returns(body)
            case _:
                body = (n.Declare(result), *jumps.without_returns(body, result))
        return (*before, *body, *after)


def _replaced(root: n.Expr, old: n.Expr, new: n.Expr) -> n.Expr:
    return new if root is old else map_children(root, lambda child: _replaced(child, old, new))
