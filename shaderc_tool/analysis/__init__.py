"""Facts about a kernel that passes and lints share. Each is computed once for a node."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar

from shaderc_tool.ir.nodes import Statement

S = TypeVar("S", bound=Statement)
T = TypeVar("T")


def once(analysis: Callable[[S], T]) -> Callable[[S], T]:
    """Keeps the result with the node. Nodes never change, so nothing has to invalidate it."""

    @wraps(analysis)
    def remembered(node: S) -> T:
        if analysis not in node.facts:
            node.facts[analysis] = analysis(node)
        result: T = node.facts[analysis]
        return result

    return remembered
