"""Computes what is constant, and drops the branches that never run.

const int n = 2; … if (n > 4) f(); x = (i + n) + 1;   →   x = i + 3;
"""

from __future__ import annotations

import math
from dataclasses import replace

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.analysis.indices import is_flat
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate, zero
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.ir.types import BOOL, INT, UINT, VOID, Numeric
from shaderc_tool.ir.walk import declared_by, map_bodies, map_children, scoped, statements
from shaderc_tool.passes import jumps
from shaderc_tool.passes.context import Context

# Other functions of floats are left to the driver, whose rounding may differ from Python's.
_EXACT_FUNCTIONS = ("min", "max", "clamp", "abs", "any", "all")
_NEUTRAL_ON_THE_RIGHT = {"+": 0, "-": 0, "*": 1, "/": 1, "<<": 0, ">>": 0, "|": 0, "^": 0}
_ZEROING_ON_THE_RIGHT = {"*": 0, "%": 1, "&": 0}


def fold(kernel: n.Kernel, _: Context) -> n.Kernel:
    folder = _Folder(kernel)

    def folded(body: n.Body, function: n.Function | None) -> n.Body:
        result = folder.body(body)
        # GLSL wants a `return` in a function with a result, even where none is reached.
        needs_return = function and function.symbol.type != VOID
        if needs_return and not any(isinstance(s, n.Jump) and s.value for s in statements(*result)):
            return body
        return result

    return map_bodies(kernel, folded)


class _Folder:
    def __init__(self, kernel: n.Kernel) -> None:
        self.written = own_effects(kernel).writes
        self.values: dict[n.Symbol, n.Expr] = {}  # what stands for variables that never change
        self.flat_axes = [name for axis, name in enumerate("xyz") if is_flat(kernel, axis)]

    def body(self, body: n.Body) -> n.Body:
        folded: list[n.Statement] = []
        for statement in body:
            folded += self._statement(statement)
            if folded and isinstance(folded[-1], n.Jump):
                break
        return tuple(folded)

    def _statement(self, node: n.Statement) -> n.Body:
        if isinstance(node, n.Declare | n.Assign | n.Invoke | n.Jump | n.Case):
            return (self._leaf(node),)
        match node:
            case n.If(condition, then, otherwise):
                condition = self.expr(condition)
                if isinstance(condition, n.Literal):
                    return scoped(self.body(then if condition.value else otherwise))
                parts = condition, self.body(then), self.body(otherwise)
                is_same = parts == (node.condition, then, otherwise)
                return (node if is_same else n.If(*parts, span=node.span),)
            case n.Block(body):
                return (node,) if (folded := self.body(body)) == body else scoped(folded)
            case n.For(counter, start, end, step, body):
                start, end, step = self.expr(start), self.expr(end), self.expr(step)
                if evaluate(build.binary("<", start, end)) is False:
                    return ()
                head = start, end, step, self.body(body)
                is_same = head == (node.start, node.end, node.step, body)
                return (node if is_same else n.For(counter, *head, span=node.span),)
            case n.Loop(first, condition, body, steps, tests_last):
                first, condition = self.body(first), self.expr(condition)
                if evaluate(condition) is False and not tests_last:
                    return scoped(first)
                body, steps = self.body(body), self.body(steps)
                return (n.Loop(first, condition, body, steps, tests_last, span=node.span),)
            case n.Switch(selector, body):
                if (taken := _taken_cases(evaluate(self.expr(selector)), body)) is not None:
                    # A `break` under a condition has become a flag, which is a new variable.
                    self.written = self.written | own_effects(*taken).writes
                    return scoped(self.body(taken))
        # In a switch, what follows a jump may have a label, and so stays.
        return (map_children(node, self._part),)

    def _part(self, node: n.Expr | n.Statement) -> n.Expr | n.Body:
        return self.expr(node) if isinstance(node, n.Expr) else self._statement(node)

    def _leaf(self, node: n.Statement) -> n.Statement:
        # Folding runs again after other passes, which leave most statements as they were.
        if fold not in node.facts or not self.values.keys().isdisjoint(own_effects(node).reads):
            node = map_children(node, self.expr)
            node.facts[fold] = True
        if isinstance(node, n.Declare) and node.value and self._stands_for(node.symbol, node.value):
            self.values[node.symbol] = replace(node.value, precision=node.symbol.precision)
        return node

    def _stands_for(self, symbol: n.Symbol, value: n.Expr) -> bool:
        """Whether it is a number, or a pass's mere copy of a variable, and never changes."""
        if symbol in self.written or value.type != symbol.type:
            return False
        if isinstance(value, n.Literal):
            return True
        source = value.base if isinstance(value, n.Field) else value
        return (
            isinstance(source, n.Name)
            and source.symbol.kind is n.Kind.LOCAL
            and source.symbol not in self.written
            and (symbol.span, symbol.qualifiers) == (None, source.symbol.qualifiers)
        )

    def expr(self, node: n.Expr) -> n.Expr:
        if isinstance(node, n.Literal):
            return node
        if isinstance(node, n.Name):
            # A number keeps its name where it stands alone.
            if node.type == BOOL and node.symbol.constant:
                return _computed(node)
            return self.values.get(node.symbol, node)
        old = node.children
        if (new := tuple([self.expr(child) for child in old])) != old:
            node = node.with_children(new)
        if new and _is_constant(node):
            return _computed(node)
        if not isinstance(node, n.Binary):
            return self._simplified(node)
        return _simplified_integer(node) if node.type in (INT, UINT) else _simplified_logic(node)

    def _simplified(self, node: n.Expr) -> n.Expr:
        match node:
            case n.Field(n.Name(symbol), name):
                if symbol is GID and name in self.flat_axes:
                    return n.Literal(0, type=INT, precision=node.precision)
            case n.Field(n.Construct(parts) as vector, "x" | "y" | "z" | "w" as name):
                is_by_components = len(parts) == build.part_count(vector.type)
                if is_by_components and all(p.type == node.type for p in parts) and _can_drop(node):
                    return parts["xyzw".index(name)]
            case n.Select(n.Literal(value), then, otherwise):
                chosen = then if value else otherwise
                return chosen if chosen.type == node.type else node
            case n.Construct([n.Construct([inner]) as converted]) if converted.type in (INT, UINT):
                if inner.type == node.type and node.type in (INT, UINT):
                    return inner
            case n.Construct([inner]) if inner.type == node.type and isinstance(node.type, Numeric):
                return inner
        return node


def _taken_cases(value: object, body: n.Body) -> n.Body | None:
    """What a switch runs for this value, if it is known."""
    if value is None:
        return None
    cases = [(at, node.value) for at, node in enumerate(body) if isinstance(node, n.Case)]
    starts = {evaluate(label) if label else "default": at for at, label in cases}
    start = starts.get(value, starts.get("default", len(body)))
    taken: list[n.Statement] = []
    for node in body[start:]:
        if isinstance(node, n.Jump) and node.keyword == "break":
            break
        if not isinstance(node, n.Case):
            taken.append(node)
    if None in starts or not own_effects(*taken).touches.isdisjoint(map(declared_by, body[:start])):
        return None
    return jumps.without(tuple(taken), "break")


def _is_constant(node: n.Expr) -> bool:
    """For a node whose children are folded, so that only a constant aggregate has to be entered."""
    for child in node.children:
        if isinstance(child, n.Name):
            if not child.symbol.constant:
                return False
        elif not (isinstance(child, n.Literal) or (_is_aggregate(child) and _is_constant(child))):
            return False
    if isinstance(node, n.Call):
        return not node.callees and node.name in _EXACT_FUNCTIONS
    return not isinstance(node, n.Load)


def _is_aggregate(node: n.Expr) -> bool:
    return not (isinstance(node.type, Numeric) and node.type.is_scalar)


def _computed(node: n.Expr) -> n.Expr:
    if _is_aggregate(node) or (value := evaluate(node)) is None or not math.isfinite(value):
        return node
    return n.Literal(value, type=node.type, precision=node.precision, span=node.span)


def _can_drop(node: n.Expr) -> bool:
    return not own_effects(node).is_opaque


def _simplified_logic(node: n.Binary) -> n.Expr:
    if node.op in ("&&", "||"):
        decisive = node.op == "||"
        if isinstance(node.left, n.Literal):
            return node.left if node.left.value == decisive else node.right
        if isinstance(node.right, n.Literal):
            if node.right.value != decisive:
                return node.left
            return node.right if _can_drop(node.left) else node
    return node


def _simplified_integer(node: n.Binary) -> n.Expr:
    op, left, right = node.op, node.left, node.right
    if isinstance(left, n.Literal) and op in ("+", "*", "&", "|", "^"):
        left, right = right, left
    if not isinstance(right, n.Literal) or left.type != node.type:
        return node
    if _NEUTRAL_ON_THE_RIGHT.get(op) == right.value:
        return left
    if _is_zero(op, left, right.value) and _can_drop(left):
        return replace(zero(node.type), precision=node.precision)
    if op in ("+", "-") and node.type == INT:
        return _with_one_offset(node, left, _signed(op, right.value))
    return node


def _is_zero(op: str, left: n.Expr, number: float) -> bool:
    """Whether `left op number` is, whatever `left` reads."""
    match op, left:
        case "/", n.Binary("%", _, n.Literal(modulus)):
            return 0 < modulus <= number
    return _ZEROING_ON_THE_RIGHT.get(op) == number


def _signed(op: str, number: float) -> int:
    return int(number) if op == "+" else -int(number)


def _with_one_offset(node: n.Binary, base: n.Expr, offset: int) -> n.Expr:
    """For a node that is `base + offset`: `(x + 2) - 3   →   x - 1`, and `x + -1   →   x - 1`."""
    match base:
        case n.Binary("+" | "-" as op, inner, n.Literal(more)) if base.precision == node.precision:
            base, offset = inner, offset + _signed(op, more)
        case _ if (offset > 0) == (node.op == "+"):
            return node
    if abs(offset) >= 2**31:
        return node
    if not offset:
        return base
    return replace(build.plus(base, offset), precision=node.precision, span=node.span)
