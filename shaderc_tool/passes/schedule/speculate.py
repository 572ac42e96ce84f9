"""Takes loads out of `?:`, so that they need no branch.

NVIDIA's driver waits for a load at the end of its branch, and several such loads then take turns
where they could be in flight together. Tiling does the same for the kernels that it takes.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import Analysis, can_read_ahead, is_speculable
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.walk import map_children

_MOST_TESTS = 2  # each load repeats the conditions around it


def speculate_loads(kernel: n.Kernel) -> tuple[n.Kernel, int]:
    """Also gives the number of loads that moved."""
    mover = _Mover(kernel)
    return map_children(kernel, mover.statement), mover.count


class _Mover:
    def __init__(self, kernel: n.Kernel) -> None:
        self.analysis = Analysis(kernel.functions)
        self.written = self.analysis.of(*kernel.body).writes
        self.ahead: list[n.Declare] = []
        self.count = 0

    def statement(self, node: Any) -> Any:
        match node:
            case n.Expr():
                return node
            case n.Loop():  # its head has no room for more declarations
                return replace(node, body=self.statement(n.Block(node.body)).body)
            case n.Declare() | n.Evaluate() | n.Jump() if self.analysis.is_reorderable(node):
                self.ahead = []
                changed = self._without_loads(node, ())
                self.count += len(self.ahead)
                return *self.ahead, changed
        return map_children(node, self.statement)

    def _without_loads(self, node: Any, tests: tuple[n.Expr, ...]) -> Any:
        match node:
            case n.Select(test, then, otherwise):
                if len(tests) == _MOST_TESTS or not is_speculable(test):
                    return node
                then = self._without_loads(then, (*tests, test))
                otherwise = self._without_loads(otherwise, (*tests, build.negation(test)))
                return replace(node, then=then, otherwise=otherwise)
            case n.Binary("&&" | "||"):
                return node
            case n.Access(object_) if (
                tests and object_ not in self.written and can_read_ahead(node)
            ):
                load = replace(node, only_if=build.chain("&&", tests))
                self.ahead.append(n.Declare(build.local(object_.name, node.type), load))
                return build.expr(self.ahead[-1].symbol)
        return map_children(node, lambda child: self._without_loads(child, tests))
