"""Resolves what runs: kernels, `repeat` and `swap`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from shaderc_tool.diagnostics.errors import CompileError, Diagnostic
from shaderc_tool.diagnostics.source import Span
from shaderc_tool.front import constancy, device_grids
from shaderc_tool.front.objects import up_to_three
from shaderc_tool.front.parse import Tree, Word
from shaderc_tool.front.size_formulas import are_equal
from shaderc_tool.front.statements import Statements
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.intrinsics import COUNTERS, INNERMOST
from shaderc_tool.ir.printer import show
from shaderc_tool.ir.types import INT


class Stages:
    """All that runs, in order. A file and the files that it calls add to the same one."""

    def __init__(self) -> None:
        self._bodies: list[list[n.Stage]] = [[]]  # the file's, then that of each open `repeat`
        self.counts: tuple[n.Expr, ...] = ()  # of the open ones

    @property
    def is_repeating(self) -> bool:
        return bool(self.counts)

    def add_kernel(self, kernel: n.Kernel) -> None:
        self._bodies[-1].append(kernel)

    def add_swap(self, swap: n.Swap) -> None:
        self._bodies[-1].append(swap)

    @contextmanager
    def repeating(self, rounds: n.Expr) -> Iterator[n.Symbol]:
        """What is added meanwhile is the body of a `repeat`. Gives its counter."""
        counter = COUNTERS[len(self.counts)]
        self._bodies.append([])
        self.counts += (rounds,)
        yield counter
        self.counts = self.counts[:-1]
        if body := tuple(self._bodies.pop()):
            self._bodies[-1].append(n.Repeat(counter, rounds, body))

    def finished(self) -> tuple[n.Stage, ...]:
        return tuple(self._bodies[0])


class Steps:
    """Adds the steps of one file to the stages."""

    def __init__(
        self,
        statements: Statements,
        stages: Stages,
        size_checks: list[n.SizeCheck],
        full_name: Callable[[str], str],
    ) -> None:
        """`full_name` gives a kernel's name in the module, where each call has its own."""
        self.statements, self.stages, self.full_name = statements, stages, full_name
        self.scope, self.expressions = statements.scope, statements.expressions
        self.size_checks = size_checks
        self.kernel_names: set[str] = set()
        self._open_repeats = 0  # of this file

    def kernel(self, tree: Tree) -> None:
        name, sizes, workgroup, body = tree.children
        # Each kernel gets a file, and some file systems ignore case.
        if name.lower() in self.kernel_names:
            self.scope.error(f"there is already a kernel '{name}'", name.span, "rename it")
        self.kernel_names.add(name.lower())
        with self.scope.es_errors.ignored():
            grid = tuple(map(self._grid_size, up_to_three(self.expressions, sizes, name)))
            group = workgroup and self._workgroup(workgroup.children[0], name)
        with self.scope.nested():
            statements = self.statements.body(body, None)
        kernel = n.Kernel(self.full_name(name), grid, group, (), (), statements, span=name.span)
        self.stages.add_kernel(kernel)

    def _grid_size(self, size: n.Expr) -> n.Expr:
        if device_grids.reads_objects(size):
            return device_grids.checked_size(self.scope, size)
        return constancy.size(self.scope, size, in_repeat=True)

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
        keyword, name, count, *items = tree.children
        if len(self.stages.counts) == len(COUNTERS):
            message = f"this `repeat` is nested deeper than the limit of {len(COUNTERS)}"
            self.scope.error(message, keyword.span, "merge two of them")
            CompileError.raise_for(self.scope.errors)
        if not self._open_repeats and self.scope.names["iteration"] is not INNERMOST:
            self.scope.errors.append(name_is_needed("iteration", keyword.span))
        with self.scope.es_errors.ignored():
            times = constancy.size(self.scope, self.expressions.resolve(count), in_repeat=True)
        with (
            self.stages.repeating(replace(times, span=keyword.span)) as counter,
            self._counting(counter, name),
        ):
            for item in items:
                add(item)

    @contextmanager
    def _counting(self, counter: n.Symbol, name: Word | None) -> Iterator[None]:
        """Meanwhile `iteration` means this counter, and so does its own name if it has one."""
        names = self.scope.top_level.maps[0]
        earlier = {word: names.get(word) for word in ("iteration", name or "iteration")}
        for word in earlier:
            symbol = n.Symbol(str(word), n.Kind.PARAM, INT)
            self.scope.formulas[symbol] = build.expr(counter)
            if name and word != "iteration":
                self.scope.declare(word, symbol, name.span)
            names[word] = symbol
        self._open_repeats += 1
        yield
        self._open_repeats -= 1
        for word, meaning in earlier.items():
            del names[word]
            if meaning is not None:
                names[word] = meaning

    def swap(self, keyword: Word, arguments: list[Tree]) -> None:
        if [argument.data for argument in arguments] != ["name", "name"]:
            fix = "name two objects, with no dollars, as in `swap(a, b);`"
            self.scope.error("`swap` exchanges two whole objects", keyword.span, fix)
            return
        words = [argument.children[0] for argument in arguments]
        first, second = map(self._swapped, words)
        if not (first and second):
            return
        # A callee may know one object by two names.
        if first is second:
            self.scope.error(f"this swaps '{words[0]}' with itself", keyword.span)
        elif self._are_alike(first, second, *words):
            self.stages.add_swap(n.Swap(first, second, keyword.span))

    def _swapped(self, word: Word) -> n.Object | None:
        match meaning := self.scope.names.get(word):
            case n.Object(role="in"):
                message = f"cannot swap '{word}': it is declared `in`, and would be overwritten"
                fix = "declare it `inout`, or copy it to a `temp` and swap that"
                self.scope.error(message, word.span, fix)
            case n.Object():
                return meaning
            case n.Symbol():
                self.scope.error(f"only objects are swapped, and '{word}' is none", word.span)
            case _:
                self.expressions.resolve(Tree("name", [word]))  # which says what is wrong with it
        return None

    def _are_alike(self, first: n.Object, second: n.Object, left: Word, right: Word) -> bool:
        verdicts = list(map(are_equal, first.size, second.size))
        if (
            first.element != second.element
            or len(first.size) != len(second.size)
            or False in verdicts
        ):
            self.scope.error(
                f"cannot swap {_described(first, left)} with {_described(second, right)}",
                right.span,
                "give both the same element and sizes",
            )
            return False
        for axis, verdict, own, other in zip(
            ("width", "height", "depth"), verdicts, first.size, second.size, strict=False
        ):
            if verdict is None:
                what = f"the {axis} of '{right}' less that of '{left}', with which it is swapped,"
                self.size_checks.append(
                    n.SizeCheck(what, build.binary("-", other, own), right.span)
                )
        return True


def _described(object_: n.Object, name: str) -> str:
    return f"`{object_.element} {name}[{', '.join(map(show, object_.size))}]`"


def name_is_needed(name: str, span: Span | None) -> Diagnostic:
    message = f"`repeat` needs the name '{name}' for its count"
    return Diagnostic(message, span, f"rename your own '{name}'")
