"""Takes loads out of `?:`, so that they need no branch.

    x = c ? $a[i]$ : 0;   →   int a = $a[c ? i : 0]$; x = c ? a : 0;

NVIDIA's driver waits for a load at the end of its branch, and several such loads then take turns
where they could be in flight together. Tiling does the same for the kernels that it takes.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import (
    can_read_ahead,
    effects_of,
    is_speculable,
    own_effects,
    touches_objects,
)
from shaderc_tool.diagnostics.errors import counted
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.walk import map_body, map_children
from shaderc_tool.passes.context import Context

_MOST_TESTS = 2  # each load repeats the conditions around it


def speculate_loads(kernel: n.Kernel, context: Context) -> n.Kernel:
    if not kernel.fixes_group:
        return kernel
    mover = _Mover(kernel)
    changed = map_children(kernel, mover.statement)
    if mover.count:
        context.notes.append(f"took {counted(mover.count, 'load')} out of branches")
    return changed


class _Mover:
    def __init__(self, kernel: n.Kernel) -> None:
        self.written = effects_of(kernel).writes
        self.ahead: list[n.Statement] = []
        self.count = 0

    def statement(self, node: Any) -> Any:
        if isinstance(node, n.Expr) or not touches_objects(node):
            return node
        if isinstance(node, n.Loop):  # its head has no room for more declarations
            return replace(node, body=map_body(node.body, self.statement))
        if isinstance(node, n.Declare | n.Assign | n.Jump) and not own_effects(node).is_foreign:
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
                return node.with_children((test, then, otherwise))
            case n.Binary("&&" | "||"):
                return node
            case n.Access(object_) if tests and object_ not in self.written:
                if can_read_ahead(node):
                    load = replace(node, only_if=build.chain("&&", tests))
                    return build.saved(object_.name, load, self.ahead)
        return map_children(node, lambda child: self._without_loads(child, tests))
