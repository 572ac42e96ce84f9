"""Computes what is constant, and drops dead branches and unused variables."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import Analysis, place_of, prune
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.ir.types import INT, VOID, Numeric, Struct, Type, base_of, dimensions
from shaderc_tool.ir.walk import children, map_children, splice, walk

# Other functions of floats are left to the driver, whose rounding may differ from Python's.
_EXACT_FUNCTIONS = ("min", "max", "clamp", "abs", "any", "all")
_NEUTRAL_ON_THE_RIGHT = {"+": 0, "-": 0, "*": 1, "/": 1, "<<": 0, ">>": 0, "|": 0}


def fold(kernel: n.Kernel) -> n.Kernel:
    folder = _Folder(kernel)
    functions = tuple(map(folder.function, kernel.functions))
    return remove_unused(replace(kernel, functions=functions, body=folder.body(kernel.body)))


def _qualified_bases(type_: Type, qualifiers: tuple[str, ...]) -> set[str | None]:
    element, _ = dimensions(type_)
    if isinstance(element, Struct):
        return {base for member in element.members.values() for base in _qualified_bases(*member)}
    if not {"highp", "mediump", "lowp", "precise"}.intersection(qualifiers):
        return set()
    return {"float"} if base_of(type_) == "float" else {"int", "uint"}


def explicit_precisions(kernel: n.Kernel) -> set[str | None]:
    """The base types for which the kernel asks for a precision, or for `precise`."""
    used = {node.symbol for node in walk(kernel) if isinstance(node, n.Name | n.Function)}
    return {base for symbol in used for base in _qualified_bases(symbol.type, symbol.qualifiers)}


class _Folder:
    def __init__(self, kernel: n.Kernel) -> None:
        self.analysis = Analysis(kernel.functions)
        self.written = self.analysis.of(*kernel.functions, *kernel.body).writes
        # A literal takes the precision of what stands beside it, which a variable does not.
        self.unfoldable = explicit_precisions(kernel)
        self.values: dict[n.Symbol, n.Expr] = {}
        self.constants: set[n.Node] = set()
        group = kernel.workgroup if kernel.whole_groups else None
        sides = zip("xyz", build.padded(kernel.grid), group or (1, 1, 1), strict=True)
        self.flat_axes = [axis for axis, size, side in sides if evaluate(size) == side == 1]

    def function(self, function: n.Function) -> n.Function:
        folded = replace(function, body=self.body(function.body))
        returns = any(isinstance(node, n.Jump) and node.value for node in walk(folded))
        return folded if returns or function.symbol.type == VOID else function

    def body(self, statements: n.Body) -> n.Body:
        folded: list[n.Statement] = []
        for statement in statements:
            folded += self._statement(statement)
            if folded and isinstance(folded[-1], n.Jump):
                break
        return tuple(folded)

    def _statement(self, node: n.Statement) -> n.Body:
        match node:
            case n.If(condition, then, otherwise):
                condition = self.expr(condition)
                if isinstance(condition, n.Literal):
                    return _scoped(self.body(then if condition.value else otherwise))
                then, otherwise = self.body(then), self.body(otherwise)
                if not then:
                    condition, then, otherwise = build.negation(condition), otherwise, ()
                is_idle = not then and self.analysis.of(condition).is_pure
                return () if is_idle else (n.If(condition, then, otherwise, span=node.span),)
            case n.Block(body):
                return _scoped(self.body(body))
            case n.Loop(start, condition, step, body):
                start, condition = self.body(start), self.expr(condition)
                if evaluate(condition) is False and not node.tests_last:
                    return _scoped(start)
                step, body = step and self.expr(step), self.body(body)
                return (replace(node, start=start, condition=condition, step=step, body=body),)
            case n.Switch(selector, body):
                body = _ended(splice([self._statement(statement) for statement in body]))
                return (replace(node, selector=self.expr(selector), body=body),)
        node = map_children(node, self.expr)
        if isinstance(node, n.Declare) and isinstance(value := node.value, n.Literal):
            symbol = node.symbol
            if (
                symbol not in self.written
                and self._is_foldable(value)
                and value.type == symbol.type
            ):
                self.values[symbol] = value
        elif isinstance(node, n.Declare) and node.value and self._is_alias(node.symbol, node.value):
            self.values[node.symbol] = node.value
        return (node,)

    def _is_alias(self, symbol: n.Symbol, value: n.Expr) -> bool:
        """Whether a pass made the variable, as a mere copy of one that never changes."""
        source = value.base if isinstance(value, n.Field) else value
        return (
            isinstance(source, n.Name)
            and self.written.isdisjoint({symbol, source.symbol})
            and (symbol.span, symbol.qualifiers, symbol.type)
            == (None, source.symbol.qualifiers, value.type)
            and source.symbol.kind is n.Kind.LOCAL
        )

    def _is_foldable(self, node: n.Expr) -> bool:
        type_ = node.type
        return isinstance(type_, Numeric) and type_.is_scalar and type_.base not in self.unfoldable

    def expr(self, node: Any) -> Any:
        if isinstance(node, n.Name):
            node = self.values.get(node.symbol, node)
        elif isinstance(node, n.Field) and node.name in self.flat_axes and place_of(node) is GID:
            node = build.expr(0) if isinstance(node.base, n.Name) else node
        node = map_children(node, self.expr)
        if isinstance(node, n.Literal) or (isinstance(node, n.Name) and node.symbol.constant):
            self.constants.add(node)
            # A number keeps its name where it stands alone.
            if isinstance(node, n.Literal) or base_of(node.type) != "bool":
                return node
        elif isinstance(node, n.Name) or not self.constants.issuperset(children(node)):
            return self._simplified(node)
        elif isinstance(node, n.Call) and (node.callees or node.name not in _EXACT_FUNCTIONS):
            return node
        value = evaluate(node)
        if value is not None and self._is_foldable(node) and math.isfinite(value):
            node = n.Literal(value, type=node.type, span=node.span)
        if value is not None:
            self.constants.add(node)
        return node

    def _simplified(self, node: n.Expr) -> n.Expr:
        match node:
            case n.Select(n.Literal(value), then, otherwise):
                chosen = then if value else otherwise
                return chosen if chosen.type == node.type else node
            case n.Binary("&&" | "||" as op, n.Literal(value) as left, right):
                return left if value == (op == "||") else right
            case n.Binary("&&" | "||" as op, left, n.Literal(value) as right):
                is_decided = value == (op == "||")
                return left if not is_decided else right if self.analysis.of(left).is_pure else node
            case n.Field(n.Construct(parts), "x" | "y" | "z" | "w" as name) if (
                len(parts) == build.part_count(node.base.type)
                and all(part.type == node.type for part in parts)
                and self.analysis.of(*parts).is_pure
            ):
                return parts["xyzw".index(name)]
            case n.Binary(op, left, right) if node.type == left.type == right.type == INT:
                return self._integer(node, op, left, right)
        return node

    def _integer(self, node: n.Expr, op: str, left: n.Expr, right: n.Expr) -> n.Expr:
        if isinstance(left, n.Literal) and op in "+*" and left.value == (op == "*"):
            return right
        if not isinstance(right, n.Literal):
            return node
        if op in "+-":
            offset = int(right.value) * (1 if op == "+" else -1)
            match left:
                case n.Binary("+" | "-" as inner, base, n.Literal(value)):
                    left, offset = base, offset + int(value) * (1 if inner == "+" else -1)
            if offset and abs(offset) < 2**31:
                return build.binary("+" if offset > 0 else "-", left, abs(offset), node.span)
            return node if offset else left
        return left if _NEUTRAL_ON_THE_RIGHT.get(op) == right.value else node


def _scoped(body: n.Body) -> n.Body:
    """In braces if it declares something, so that its variables keep their names."""
    return (n.Block(body),) if any(isinstance(node, n.Declare) for node in body) else body


def _ended(cases: n.Body) -> n.Body:
    """GLSL ES wants a statement after a switch's last label."""
    return (*cases, n.Jump("break")) if cases and isinstance(cases[-1], n.Case) else cases


def remove_unused(kernel: n.Kernel) -> n.Kernel:
    """Drops the locals that are never read, with what is assigned to them."""
    analysis = Analysis(kernel.functions)
    stores: dict[n.Node, n.Symbol] = {}
    read: set[object] = set()
    sources: dict[object, set[Any]] = {}

    def scan(node: n.Node) -> None:
        match node:
            case n.Declare(symbol, value) | n.Evaluate(n.Assign("", n.Name(symbol), value)):
                effects = analysis.of(*filter(None, [value]))
                if effects.is_pure and symbol.kind is n.Kind.LOCAL:
                    stores[node] = symbol
                    sources.setdefault(symbol, set()).update(effects.touches)
                else:
                    read.update([symbol], effects.touches)
            case n.Expr():
                read.update(analysis.of(node).touches)
            case _:
                read.update(getattr(node, "parameters", ()))
                for child in children(node):
                    scan(child)

    scan(kernel)
    pending = list(read)
    while pending:
        pending += (found := sources.pop(pending.pop(), set()))
        read |= found

    def sweep(node: Any) -> Any:
        if isinstance(node, n.Expr):
            return node
        if node in stores:
            return node if stores[node] in read else ()
        node = map_children(node, sweep)
        match node:
            case n.If(condition, (), ()) if analysis.of(condition).is_pure:
                return ()
            case n.If(condition, (), otherwise):
                return n.If(build.negation(condition), otherwise, span=node.span)
            case n.Block(body):
                return _scoped(body)
            case n.Switch(_, body):
                return replace(node, body=_ended(body))
        return node

    return prune(map_children(kernel, sweep))
