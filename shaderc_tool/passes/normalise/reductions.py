"""Marks each accumulation in a loop as a `Reduce`, however it was typed.

    s = t + s;      float u = s + t; s = u;      s = add(s, t);   →   reduce s += t;

The operations stay in their order. The mark tells later passes that they may regroup them.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from shaderc_tool.analysis import once
from shaderc_tool.analysis.effects import effects_of, first_qualified, own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.places import Place, place_of, subscripts
from shaderc_tool.ir.types import Numeric
from shaderc_tool.ir.walk import declared_by, is_same, map_bodies, map_children, substitute, walk
from shaderc_tool.passes.context import Context

_COMMUTATIVE = ("+", "*", "&", "|", "^", "min", "max")
_MOST_TEMPORARIES = 4  # that one accumulation is followed through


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
            is_unchanged = (then, otherwise) == (node.then, node.otherwise)
            return node if is_unchanged else replace(node, then=then, otherwise=otherwise)
        if isinstance(node, n.For | n.Loop | n.Block | n.Switch):
            return (
                node if (body := self._body(node.body)) == node.body else replace(node, body=body)
            )
        return node

    def _body(self, body: n.Body) -> n.Body:
        output: list[n.Statement] = []
        users = Counter(place for node in body for place in own_effects(node).touches)
        for node in body:
            if type(node) is not n.Assign:
                output.append(self._in_loop(node))
            elif marked := self._marked(node):
                output += marked
            else:
                value, temporaries = _through_temporaries(node, output, users)
                if temporaries and (marked := self._marked(replace(node, value=value))):
                    for at in temporaries:
                        del output[at]
                output += marked or [node]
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
        while not is_same(value := self._seen_through(value), total):
            match value:
                case n.Binary(op, left, right) | n.Call(
                    "min" | "max" as op, [left, right], callees=()
                ):
                    if op in _COMMUTATIVE and is_same(right, total):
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
        """In place of the call of a function that only computes a formula, that formula."""
        match value:
            case n.Call(arguments=arguments, callees=[callee]):
                function = self.functions[callee]
            case _:
                return value
        if not (formula := _formula_of(function)):
            return value
        uses = Counter(node.symbol for node in walk(formula) if isinstance(node, n.Name))
        pairs = dict(zip(function.parameters, arguments, strict=True))
        repeats_work = any(uses[p] > 1 and argument.children for p, argument in pairs.items())
        return value if repeats_work else substitute(formula, pairs)


def _through_temporaries(
    node: n.Assign, earlier: list[n.Statement], users: Counter[Place]
) -> tuple[n.Expr, list[int]]:
    """The value without the temporaries that hold the total, and their positions, last first.

    They are among the declarations just before it, so nothing has changed since they were computed.
    """
    value, total, positions = node.value, place_of(node.target), []
    for at in reversed(range(max(len(earlier) - _MOST_TEMPORARIES, 0), len(earlier))):
        if not isinstance(declaration := earlier[at], n.Declare):
            break
        temporary, effects = declaration.symbol, own_effects(declaration)
        if not effects.is_pure:
            break
        if (
            declaration.value
            and total in effects.reads
            and users[temporary] == 1
            and temporary in own_effects(value).reads
            and temporary not in own_effects(node.target).reads
            and temporary.precision == node.target.precision
        ):
            value = substitute(value, {temporary: declaration.value})
            positions.append(at)
    return value, positions


@once
def _formula_of(function: n.Function) -> n.Expr | None:
    """Its result in terms of its parameters, if it only sets variables and then returns."""
    variables = [function.symbol, *function.parameters, *map(declared_by, function.body)]
    is_narrow = any(each and each.precision not in (None, "highp") for each in variables)
    if is_narrow or own_effects(function).is_foreign:
        return None
    values: dict[n.Symbol, n.Expr] = {}
    for statement in function.body[: _MOST_TEMPORARIES + 1]:
        match statement:
            case n.Declare(symbol, n.Expr() as value):
                values[symbol] = substitute(value, values)
            case n.Assign(n.Name(symbol)) if symbol in variables:
                values[symbol] = substitute(build.new_value(statement), values)
            case n.Jump("return", n.Expr() as value):
                return substitute(value, values)
            case _:
                break
        # A variable that is read twice would double the formula.
        if own_effects(values[symbol]).size > own_effects(function).size:
            break
    return None
