"""Generic traversal and rewriting of the tree."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import fields, replace
from typing import Any, TypeVar

from shaderc_tool.ir import nodes as n

N = TypeVar("N", bound=n.Node)
_NODE_ANNOTATIONS = ("Expr", "Body", "Declare", "Function")
_CHILD_FIELDS = {
    node_class: [
        field.name
        for field in fields(node_class)
        if any(word in str(field.type) for word in _NODE_ANNOTATIONS)
    ]
    for node_class in vars(n).values()
    if isinstance(node_class, type) and issubclass(node_class, n.Node)
}


def children(node: n.Node) -> list[n.Node]:
    found: list[n.Node] = []
    for name in _CHILD_FIELDS[node.__class__]:
        child = getattr(node, name)
        if child.__class__ is tuple:
            found += child
        elif child is not None:
            found.append(child)
    return found


def walk(*roots: n.Node) -> Iterator[n.Node]:
    """Every node, parents first, in source order."""
    pending = list(reversed(roots))
    while pending:
        node = pending.pop()
        yield node
        if _CHILD_FIELDS[node.__class__]:
            pending += reversed(children(node))


def size(*roots: n.Node) -> int:
    return sum(1 for _ in walk(*roots))


def symbols(*roots: n.Node) -> dict[n.Symbol, n.Name]:
    """The variables that are mentioned, each with its first mention."""
    found: dict[n.Symbol, n.Name] = {}
    for node in walk(*roots):
        if isinstance(node, n.Name):
            found.setdefault(node.symbol, node)
    return found


def map_children(node: N, change: Callable[[Any], Any]) -> N:
    """The node with its children changed. A statement may become a tuple of statements."""
    changes: dict[str, Any] = {}
    for name in _CHILD_FIELDS[node.__class__]:
        old = getattr(node, name)
        if old.__class__ is tuple:
            new = splice([change(child) for child in old])
            if new != old:
                changes[name] = new
        elif old is not None and (new := change(old)) is not old:
            changes[name] = new
    return replace(node, **changes) if changes else node


def splice(results: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(item for r in results for item in (r if r.__class__ is tuple else (r,)))


def rewrite(root: N, change: Callable[[Any], Any], skipped: tuple[type, ...] = ()) -> N:
    """Applies `change` to every node, children first, but enters none of the `skipped` types."""

    def visit(node: Any) -> Any:
        return node if isinstance(node, skipped) else change(map_children(node, visit))

    result: N = visit(root)
    return result


def rewrite_statements(root: N, change: Callable[[Any], Any]) -> N:
    return rewrite(root, change, skipped=(n.Expr,))


def substitute(root: N, values: Mapping[n.Symbol, n.Expr]) -> N:
    return rewrite(
        root, lambda node: values.get(node.symbol, node) if isinstance(node, n.Name) else node
    )


def fresh_copy(body: n.Body, values: Mapping[n.Symbol, n.Expr]) -> n.Body:
    """A substituted copy with its own variables, as each symbol has just one declaration."""
    copies: dict[n.Symbol, n.Symbol] = {}

    def change(node: n.Node) -> n.Node:
        if isinstance(node, n.Declare):
            copies[node.symbol] = replace(node.symbol)
            return replace(node, symbol=copies[node.symbol])
        if isinstance(node, n.Name) and node.symbol in copies:
            return replace(node, symbol=copies[node.symbol])
        return values.get(node.symbol, node) if isinstance(node, n.Name) else node

    return rewrite(n.Block(body), change).body
