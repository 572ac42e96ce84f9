"""Resolves what runs: kernels, `repeat` and `swap`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from shaderc_tool.front import constancy
from shaderc_tool.front.objects import up_to_three
from shaderc_tool.front.parse import Tree, Word
from shaderc_tool.front.statements import Statements
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.intrinsics import ITERATION


class Stages:
    """All that runs, in order. A file and the files that it calls add to the same one."""

    def __init__(self) -> None:
        self.done: list[n.Stage] = []
        self.repeated: list[n.Kernel] | None = None  # those of the `repeat` that is open

    @property
    def is_repeating(self) -> bool:
        return self.repeated is not None

    def add_kernel(self, kernel: n.Kernel) -> None:
        if self.repeated is None:
            self.done.append(n.Stage((kernel,)))
        else:
            self.repeated.append(kernel)

    def finished(self) -> tuple[n.Stage, ...]:
        return tuple(self.done)


class Steps:
    """Adds the steps of one file to the stages."""

    def __init__(self, statements: Statements, stages: Stages, prefix: str = "") -> None:
        """`prefix` tells the kernels of one call from those of another."""
        self.statements, self.stages, self.prefix = statements, stages, prefix
        self.scope, self.expressions = statements.scope, statements.expressions
        self.kernel_names: set[str] = set()

    def kernel(self, tree: Tree) -> None:
        name, sizes, workgroup, body = tree.children
        # Each kernel gets a file, and some file systems ignore case.
        if name.lower() in self.kernel_names:
            self.scope.error(f"there is already a kernel '{name}'", name.span, "rename it")
        self.kernel_names.add(name.lower())
        with self.scope.es_errors.ignored():
            grid = tuple(
                constancy.size(self.scope, size, in_repeat=self.stages.is_repeating)
                for size in up_to_three(self.expressions, sizes, name)
            )
            group = workgroup and self._workgroup(workgroup.children[0], name)
        with self.scope.nested():
            statements = self.statements.body(body, None)
        kernel = n.Kernel(self.prefix + name, grid, group, (), (), statements, span=name.span)
        self.stages.add_kernel(kernel)

    def _workgroup(self, listed: Tree, kernel: Word) -> n.Triple:
        given = self.expressions.each(listed)
        sizes = [constancy.positive_constant(self.scope, size, "a group's size") for size in given]
        known = [size for size in sizes if isinstance(size, int)]
        if len(sizes) > 3 or known != sizes:
            self.scope.error("a work group is one to three constant integers", kernel.span)
        x, y, z, *_ = *known, 1, 1, 1
        return x, y, z

    def repeat(self, tree: Tree, add: Callable[[Tree], None]) -> None:
        """`add` resolves each item of its body."""
        keyword, counter, count, *items = tree.children
        if counter or self.stages.is_repeating:
            self.scope.error("this is not supported yet", keyword.span)
            return
        if self.scope.names["iteration"] is not ITERATION:
            fix = "rename your own 'iteration'"
            self.scope.error("`repeat` needs the name 'iteration' for its count", keyword.span, fix)
        with self.scope.es_errors.ignored():
            times = constancy.size(self.scope, self.expressions.resolve(count))
        kernels = self.stages.repeated = []
        for item in items:
            add(item)
        self.stages.repeated = None
        if kernels:
            self.stages.done.append(n.Stage(tuple(kernels), replace(times, span=keyword.span)))

    def swap(self, keyword: Word, arguments: list[Tree]) -> None:
        self.scope.error("this is not supported yet", keyword.span)
