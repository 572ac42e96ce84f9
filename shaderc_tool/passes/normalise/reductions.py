"""Marks each accumulation in a loop as a `Reduce`, however it was typed.

    s = t + s;      float u = s + t; s = u;      s = add(s, t);   →   reduce s += t;

The operations stay in their order. The mark tells later passes that they may regroup them.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from shaderc_tool.analysis.effects import effects_of, first_qualified, own_effects
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.places import place_of, subscripts
from shaderc_tool.ir.types import Numeric
from shaderc_tool.ir.walk import map_bodies, map_children, substitute, walk
from shaderc_tool.passes.context import Context

_COMMUTATIVE = ("+", "*", "&", "|", "^", "min", "max")


def mark_reductions(kernel: n.Kernel, _: Context) -> n.Kernel:
    if not effects_of(kernel).loops or first_qualified(kernel, "precise"):
        return kernel
    marker = _Marker(kernel)
    return map_bodies(kernel, lambda body, _: tuple(map(marker.outside_loops, body)))


class _Marker:
    def __init__(self, kernel: n.Kernel) -> None:
        self.functions = {function.symbol: function for function in kernel.functions}

    def outside_loops(self, node: n.Statement) -> n.Statement:
        if isinstance(node, n.Expr) or not own_effects(node).loops:
            return node
        if isinstance(node, n.For | n.Loop):
            return self._in_loop(node)
        return map_children(node, self.outside_loops)

    def _in_loop(self, node: n.Statement) -> n.Statement:
        if isinstance(node, n.If):
            then, otherwise = self._body(node.then), self._body(node.otherwise)
            is_same = (then, otherwise) == (node.then, node.otherwise)
            return node if is_same else replace(node, then=then, otherwise=otherwise)
        if isinstance(node, n.For | n.Loop | n.Block | n.Switch):
            return (
                node if (body := self._body(node.body)) == node.body else replace(node, body=body)
            )
        return node

    def _body(self, body: n.Body) -> n.Body:
        output: list[n.Statement] = []
        for at, node in enumerate(body):
            if type(node) is not n.Assign:
                output.append(self._in_loop(node))
                continue
            match output[-1:], node.value:
                case [n.Declare(temporary, n.Expr() as value)], n.Name(read) if (
                    read is temporary
                    and not node.op
                    and temporary.precision == node.target.precision
                    and temporary not in own_effects(node.target, *body[at + 1 :]).touches
                    and (marked := self._marked(replace(node, value=value)))
                ):
                    output[-1:] = marked
                case _:
                    output += self._marked(node) or [node]
        return tuple(output)

    def _marked(self, node: n.Assign) -> list[n.Statement] | None:
        target, variable = node.target, place_of(node.target)
        is_local = isinstance(variable, n.Symbol) and variable.kind is n.Kind.LOCAL
        if not is_local or not isinstance(target.type, Numeric) or target.type.is_matrix:
            return None
        terms = [(node.op, node.value)] if node.op else self._terms(target, node.value)
        if not terms or variable in own_effects(*subscripts(target)).reads:
            return None
        for op, term in terms:
            effects = own_effects(term)
            is_matrix = isinstance(term.type, Numeric) and term.type.is_matrix
            if (
                op not in (*_COMMUTATIVE, "-")
                or is_matrix
                or variable in effects.reads
                or effects.is_foreign
            ):
                return None
        # A narrow variable would round between the terms of what was one precise sum.
        if len(terms) > 1 and target.precision != "highp":
            return None
        return [n.Reduce(target, term, op, span=node.span) for op, term in terms]

    def _terms(self, total: n.Expr, value: n.Expr) -> list[tuple[str, n.Expr]] | None:
        """The operations that lead from the total to the value."""
        terms: list[tuple[str, n.Expr]] = []
        while not _is_same(value := self._seen_through(value), total):
            match value:
                case n.Binary(op, left, right) | n.Call(
                    "min" | "max" as op, [left, right], callees=()
                ):
                    if op in _COMMUTATIVE and _is_same(right, total):
                        left, right = right, left
                    if left.type != total.type:
                        return None
                    terms.append((op, right))
                    value = left
                case _:
                    return None
        is_one_kind = len({op.replace("-", "+") for op, _ in terms}) == 1
        return terms[::-1] if is_one_kind else None

    def _seen_through(self, value: n.Expr) -> n.Expr:
        """In place of the call of a function that only returns a formula, that formula."""
        match value:
            case n.Call(arguments=arguments, callees=[callee]):
                function = self.functions[callee]
            case _:
                return value
        match function.body:
            case [n.Jump("return", n.Expr() as formula)]:
                uses = Counter(node.symbol for node in walk(formula) if isinstance(node, n.Name))
            case _:
                return value
        pairs = dict(zip(function.parameters, arguments, strict=True))
        is_highp = all(symbol.precision in (None, "highp") for symbol in (callee, *pairs))
        repeats_work = any(uses[p] > 1 and argument.children for p, argument in pairs.items())
        return substitute(formula, pairs) if is_highp and not repeats_work else value


def _is_same(first: n.Expr, second: n.Expr) -> bool:
    """Whether both are the same variable, or the same part of one."""
    match first, second:
        case (n.Name(a), n.Name(b)):
            return a is b
        case (n.Literal(x), n.Literal(y)):
            return x == y
        case (n.Field(base, name), n.Field(other_base, other_name)):
            return name == other_name and _is_same(base, other_base)
        case (n.Index(base, index), n.Index(other_base, other_index)):
            return _is_same(base, other_base) and _is_same(index, other_index)
    return False
