"""Generic traversal and rewriting of the IR."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import groupby
from typing import Any, TypeVar

from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.intrinsics import calls_extension

N = TypeVar("N", bound=n.Node)
S = TypeVar("S", bound=n.Statement)
# Gives the node's replacement. That of a statement may be a tuple of statements.
Change = Callable[[Any], Any]


def walk(*roots: n.Node) -> Iterator[n.Node]:
    """Every node, parents first, in source order."""
    pending = list(reversed(roots))
    while pending:
        yield (node := pending.pop())
        pending += node.children[::-1]


def statements(*roots: n.Statement) -> Iterator[n.Statement]:
    """Every statement, in the same order, which is much quicker than `walk`."""
    pending = list(reversed(roots))
    while pending:
        yield (node := pending.pop())
        for name in reversed(node.parts):
            if isinstance(part := getattr(node, name), tuple):
                pending += part[::-1]


def symbols(*roots: n.Node) -> dict[n.Symbol, n.Name]:
    """The variables that are mentioned, each with its first mention."""
    found: dict[n.Symbol, n.Name] = {}
    for node in walk(*roots):
        if isinstance(node, n.Name):
            found.setdefault(node.symbol, node)
    return found


def is_same(first: n.Expr, second: n.Expr) -> bool:
    """Whether both are spelled alike, and so have the same value at the same moment."""
    details = ("symbol", "value", "op", "name", "object", "wrap", "callees", "type")
    return (
        type(first) is type(second)
        and all(getattr(first, name, None) == getattr(second, name, None) for name in details)
        and not (isinstance(first, n.Call) and calls_extension(first))
        and len(first.children) == len(second.children)
        and all(map(is_same, first.children, second.children))
    )


def cases_of(switch: n.Switch) -> list[tuple[list[n.Case], n.Body]]:
    """Each run of labels, with the statements up to the next."""
    cases: list[tuple[list[n.Case], n.Body]] = []
    for is_label, run in groupby(switch.body, lambda node: isinstance(node, n.Case)):
        if is_label:
            cases.append(([node for node in run if isinstance(node, n.Case)], ()))
        elif cases:
            cases[-1] = cases[-1][0], tuple(run)
    return cases


def declared_by(statement: n.Node) -> n.Symbol | None:
    if isinstance(statement, n.Declare):
        return statement.symbol
    if isinstance(statement, n.Invoke):
        return statement.result
    return statement.counter if isinstance(statement, n.For) else None


def redeclared(statement: n.Statement, symbol: n.Symbol) -> n.Statement:
    """The statement, declaring this variable in place of its own."""
    name = {n.Declare: "symbol", n.Invoke: "result", n.For: "counter"}[type(statement)]
    changes: dict[str, Any] = {name: symbol}
    return replace(statement, **changes)


def map_children(node: N, change: Change) -> N:
    """The node with its children changed; the very same node if none of them is."""
    changed: Any = node
    if isinstance(node, n.Expr):
        if (old := node.children) and (new := tuple([change(child) for child in old])) != old:
            changed = node.with_children(new)
    elif isinstance(node, n.Statement):
        changes: dict[str, Any] = {}
        for name in node.parts:
            if part := getattr(node, name):
                is_body = isinstance(part, tuple)
                if (result := map_body(part, change) if is_body else change(part)) != part:
                    changes[name] = result
        if changes:
            changed = replace(node, **changes)
    result_node: N = changed
    return result_node


def map_body(body: Iterable[n.Statement], change: Change) -> n.Body:
    output: list[n.Statement] = []
    for statement in body:
        if isinstance(result := change(statement), tuple):
            output += result
        else:
            output.append(result)
    return tuple(output)


def rewrite(root: N, change: Change, only_in: Callable[[Any], object] | None = None) -> N:
    """Applies `change` to every node, children first.

    A statement for which `only_in` is false is left as it is, which saves going through it.
    """

    def visit(node: Any) -> Any:
        if only_in and isinstance(node, n.Statement) and not only_in(node):
            return node
        return change(map_children(node, visit))

    result: N = visit(root)
    return result


def rewrite_statements(root: N, change: Change) -> N:
    """Applies `change` to every statement, children first."""

    def visit(node: Any) -> Any:
        return node if isinstance(node, n.Expr) else change(map_children(node, visit))

    result: N = visit(root)
    return result


def with_own_bodies(node: S, change: Callable[[n.Body], n.Body]) -> S:
    """Applies `change` to its body or its arms. A switch is left alone, for its labels."""
    if not isinstance(node, n.Kernel | n.Block | n.If | n.For | n.Loop):
        return node
    names = ("then", "otherwise") if isinstance(node, n.If) else ("body",)
    new: dict[str, Any] = {name: change(getattr(node, name)) for name in names}
    return node if all(new[name] == getattr(node, name) for name in names) else replace(node, **new)


def map_bodies(kernel: n.Kernel, change: Callable[[n.Body, n.Function | None], n.Body]) -> n.Kernel:
    """Changes the body of each function, and the kernel's own."""

    def changed(owner: Any) -> Any:
        body = change(owner.body, owner if isinstance(owner, n.Function) else None)
        return owner if body == owner.body else replace(owner, body=body)

    functions = tuple(map(changed, kernel.functions))
    if functions != kernel.functions:
        kernel = replace(kernel, functions=functions)
    result: n.Kernel = changed(kernel)
    return result


def substitute(root: N, values: Mapping[n.Symbol, n.Expr]) -> N:
    def substituted(node: n.Node) -> n.Node:
        return values.get(node.symbol, node) if isinstance(node, n.Name) else node

    return rewrite(root, substituted)


def replaced(root: Any, new: Mapping[Any, Any]) -> Any:
    """With each node that is a key of `new` replaced as a whole."""
    return new[root] if root in new else map_children(root, lambda node: replaced(node, new))


def fresh_copy(body: n.Body, values: Mapping[n.Symbol, n.Expr]) -> n.Body:
    """A substituted copy with its own variables, as each symbol has just one declaration."""
    values = dict(values)

    def copied(node: Any) -> Any:
        if isinstance(node, n.Name):
            return values.get(node.symbol, node)
        if isinstance(node, n.Statement) and (symbol := declared_by(node)):
            values[symbol] = build.expr(copy := replace(symbol))
            node = redeclared(node, copy)
        return map_children(node, copied)

    return map_body(body, copied)


def scoped(body: n.Body) -> n.Body:
    """In a block if it declares something, so that its variables keep their names."""
    has_variables = any(declared_by(s) and not isinstance(s, n.For) for s in body)
    return (n.Block(body),) if has_variables else body


def with_declarations_moved(body: Iterable[n.Statement], outside: list[n.Statement]) -> n.Body:
    """The body, which assigns to its variables. Their declarations are added to `outside`."""
    rest: list[n.Statement] = []
    for statement in body:
        match statement:
            case n.Declare(symbol) if symbol.constant:
                outside.append(statement)
            case n.Declare(symbol, value):
                outside.append(n.Declare(symbol))
                rest += [build.store(symbol, value)] if value else []
            case n.Invoke(call, n.Symbol() as symbol):
                outside.append(n.Declare(symbol))
                rest += [n.Invoke(call, inner := replace(symbol)), build.store(symbol, inner)]
            case _:
                rest.append(statement)
    return tuple(rest)
