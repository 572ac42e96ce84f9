"""Makes one invocation compute a block of cells, loading what they share once.

A variable gets a copy for each cell along the axes that it varies on, and statements are repeated
to match. Control flow that is the same for all cells stays as it is, so their loops merge. A
condition that varies becomes a mask: the code under it runs for all cells, with its loads and its
lasting effects guarded.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from math import prod
from typing import Any, NamedTuple

from shaderc_tool.analysis.effects import Effects, can_read_ahead, is_speculable
from shaderc_tool.analysis.numbering import Numbering
from shaderc_tool.analysis.variance import Axes, Variance, has_outside_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate, zero
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.ir.types import BOOL, IVEC3, Numeric
from shaderc_tool.ir.walk import map_children, walk
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.schedule.cells import ALWAYS, Cell, Factor, Mask, Tile, label, project

MAX_STATEMENTS = 20_000


def tile(kernel: n.Kernel, shape: Tile, *, split_interior: bool) -> n.Kernel:
    """For a flattened kernel. Afterwards the grid and `gid` count tiles.

    With `split_interior`, a masked innermost loop gets a twin with no guards, for when all run.
    """
    tiler = _Tiler(kernel, shape, split_interior)
    tiler.body(kernel.body, tiler.enter(build.padded(kernel.grid)), 0)
    grid = tuple(map(build.ceil_div, kernel.grid, shape.size))
    return replace(kernel, grid=grid, body=tuple(tiler.output))


def _blank(symbol: n.Symbol) -> n.Expr | None:
    """Cells that do not run still compute with it, so it must not be undefined."""
    return zero(symbol.type) if isinstance(symbol.type, Numeric) else None


class _Test(NamedTuple):
    source: n.Expr  # tells along which axes it varies
    for_cell: n.Expr


class _Tiler:
    def __init__(self, kernel: n.Kernel, shape: Tile, split_interior: bool) -> None:
        self.shape = shape
        self.split_interior = split_interior
        self.variance = Variance(kernel)
        self.numbering = Numbering({p for p in self.variance.written if isinstance(p, n.Object)})
        self.coordinates: list[list[n.Expr]] = []
        self.copies: dict[tuple[n.Symbol, Cell], n.Expr] = {}
        self.available: ChainMap[object, n.Expr] = ChainMap()
        self.output: list[n.Statement] = []
        self.guarded: dict[n.Statement, Effects] = {}
        self.emitted = 0

    def enter(self, grid: Sequence[n.Expr]) -> Mask:
        """Declares the cells' coordinates. The result masks cells beyond the grid."""
        factors = []
        for axis, (size, side) in enumerate(zip(grid, self.shape.size, strict=True)):
            first, stride = build.component(GID, axis), build.expr(1)
            if axis == 0 and self.shape.strided:
                stride = build.ceil_div(size, side)
            elif side > 1:
                first = self._named(f"{'xyz'[axis]}0", build.binary("*", first, side))
            offsets = (build.binary("*", stride, place) for place in range(1, side))
            others = [
                self._named(f"{'xyz'[axis]}{place}", build.binary("+", first, offset))
                for place, offset in enumerate(offsets, 1)
            ]
            self.coordinates.append([first, *others])
            if (evaluate(size) or 1) % side:
                inside = [self._named("inside", build.binary("<", at, size)) for at in others]
                values = dict(zip(self.shape.cells(1 << axis), [ALWAYS, *inside], strict=True))
                factors.append(Factor(1 << axis, values, holds_somewhere=True))
        return Mask(tuple(factors))

    def _emit(self, statement: n.Statement) -> None:
        self.output.append(statement)
        self.emitted += 1
        if self.emitted > MAX_STATEMENTS:
            raise DeclinedError("it would be too large")

    @contextmanager
    def _nested(self) -> Iterator[list[n.Statement]]:
        outer = self.output, self.available
        self.output, self.available = [], self.available.new_child()
        yield self.output
        self.output, self.available = outer

    def _named(self, wish: str | n.Symbol, value: n.Expr) -> n.Expr:
        """A variable that holds the pure value: an earlier one, if there is one."""
        symbol = build.local(wish, value.type) if isinstance(wish, str) else wish
        key = self.numbering.form(value), value.type, symbol.qualifiers
        if key not in self.available:
            self._emit(n.Declare(symbol, value))
            self.numbering.variables[symbol] = key[0]
            self.available[key] = build.expr(symbol)
        return self.available[key]

    def _axes(self, *nodes: n.Node) -> Axes:
        return self.variance.of(*nodes) & self.shape.axes

    def _own_axes(self, symbol: n.Symbol) -> Axes:
        return self.variance.axes[symbol] & self.shape.axes

    def _copy_of(self, symbol: n.Symbol, cell: Cell) -> n.Symbol:
        axes = self._own_axes(symbol)
        name = label(symbol.name, cell, axes)
        copy = replace(symbol, name=name, span=None if axes else symbol.span)
        self.copies[symbol, project(cell, axes)] = build.expr(copy)
        return copy

    def _for_cell(
        self, node: Any, cell: Cell, mask: Mask | None = None, tests: tuple[_Test, ...] = ()
    ) -> Any:
        """One cell's version. Given a mask, the loads move out in front, to be shared.

        `tests` are the conditions under which this part of an expression is evaluated.
        """

        def part(child: n.Node, *more: _Test) -> Any:
            return self._for_cell(child, cell, mask, tests + more)

        match node:
            case n.Field(n.Name(symbol), name) if symbol is GID and name != build.LENGTH:
                picked = [self.coordinates[p][cell[p]] for p in build.swizzle_positions(name) or ()]
                return picked[0] if len(picked) == 1 else build.construct(node.type, *picked)
            case n.Name(symbol) if symbol is GID:
                return build.construct(IVEC3, *map(list.__getitem__, self.coordinates, cell))
            case n.Name(symbol):
                return self.copies.get((symbol, project(cell, self._own_axes(symbol))), node)
            case n.Declare(symbol, value):
                value = part(value) if value else _blank(symbol)
                return replace(node, symbol=self._copy_of(symbol, cell), value=value)
            case n.Access(object_) if mask and object_ not in self.variance.written:
                guard = mask.guard(cell, self._axes(node, *(test.source for test in tests)))
                guard += [test.for_cell for test in tests]
                return self._load(map_children(node, part), guard)
            case n.Select(condition, then, otherwise) if mask:
                own = part(condition)
                then = part(then, _Test(condition, own))
                otherwise = part(otherwise, _Test(condition, build.negation(own)))
                return replace(node, condition=own, then=then, otherwise=otherwise)
            case n.Binary("&&" | "||" as op, left, right) if mask:
                own = part(left)
                # Each load's guard would otherwise spell out the whole chain before it.
                is_chain = isinstance(left, n.Binary) and left.op == op
                has_load = any(isinstance(inner, n.Access) for inner in walk(right))
                if is_chain and has_load and is_speculable(own):
                    own = self._named("so_far", own)
                undecided = own if op == "&&" else build.negation(own)
                return replace(node, left=own, right=part(right, _Test(left, undecided)))
        return map_children(node, part)

    def _load(self, access: n.Access, guard: list[n.Expr]) -> n.Expr:
        name, type_ = access.object.name, access.object.element.type
        if not guard or (self.numbering.form(access), type_, ()) in self.available:
            return self._named(name, access)
        if can_read_ahead(access):
            return self._named(name, replace(access, only_if=self._test(guard)))
        return self._named(name, build.select(self._test(guard), access, zero(type_)))

    def _test(self, guard: list[n.Expr]) -> n.Expr:
        test = build.chain("&&", guard)
        return test if isinstance(test, n.Name | n.Literal) else self._named("runs", test)

    def body(self, statements: n.Body, mask: Mask, depth: int) -> None:
        for statement in statements:
            match statement:
                case n.Block(inner):
                    self.body(inner, mask, depth)
                case n.If():
                    self._if(statement, mask, depth)
                case n.Loop():
                    self._loop(statement, mask, depth)
                case _:
                    self._simple(statement, mask)

    def _simple(self, node: n.Statement, mask: Mask) -> None:
        targets = self.variance.targets(node)
        is_visible = has_outside_effects(self.variance.analysis.of(node))
        axes = self.shape.axes if is_visible else self._own_axes(targets[0]) if targets else 0
        outlives = is_visible or any(self.variance.depth[target] < mask.depth for target in targets)
        sharing = mask if self.variance.analysis.is_reorderable(node) else None
        # All loads come first, so that they are in flight together.
        if isinstance(node, n.Declare) and node.value and sharing and self._is_fixed(node.symbol):
            values = {
                cell: self._for_cell(node.value, cell, mask) for cell in self.shape.cells(axes)
            }
            if all(is_speculable(v) and v.type == node.symbol.type for v in values.values()):
                for cell, value in values.items():
                    self.copies[node.symbol, cell] = self._named(
                        self._copy_of(node.symbol, cell), value
                    )
                return
        versions = {cell: self._for_cell(node, cell, sharing) for cell in self.shape.cells(axes)}
        for cell, version in versions.items():
            guard = mask.guard(cell, axes) if outlives or not is_speculable(version) else []
            if guard and isinstance(version, n.Declare) and version.value:
                self._emit(replace(version, value=_blank(version.symbol)))
                version = build.store(version.symbol, version.value)
            if guard:
                self._emit_guarded(self._test(guard), version)
            else:
                self._emit(version)
        self._forget(targets)

    def _emit_guarded(self, test: n.Expr, statement: n.Statement) -> None:
        """Joins a recent `if` on the same test, where only other cells' statements came since."""
        own = self.variance.analysis.of(statement)
        for back, earlier in enumerate(self.output[: -prod(self.shape.size) - 1 : -1], 1):
            if earlier not in self.guarded:
                break
            effects = self.guarded[earlier]
            if isinstance(earlier, n.If) and earlier.condition is test:
                self.output[-back] = joined = n.If(test, (*earlier.then, statement))
                self.guarded[joined] = effects
                effects.include(own)
                return
            if effects.conflicts(own):
                break
        self._emit(guarded := n.If(test, (statement,)))
        self.guarded[guarded] = own

    def _is_fixed(self, symbol: n.Symbol) -> bool:
        return symbol not in self.variance.written and "const" not in symbol.qualifiers

    def _forget(self, variables: list[n.Symbol]) -> None:
        for variable in variables:
            for cell in self.shape.cells(self._own_axes(variable)):
                if isinstance(copy := self.copies.get((variable, cell)), n.Name):
                    self.numbering.forget(copy.symbol)

    def _condition(self, condition: n.Expr, cell: Cell, axes: Axes, mask: Mask) -> n.Expr:
        test: n.Expr = self._for_cell(condition, cell, mask)
        return test if is_speculable(test) else build.chain("&&", [*mask.guard(cell, axes), test])

    def _if(self, node: n.If, mask: Mask, depth: int) -> None:
        if not (axes := self._axes(node.condition)):
            condition = self._condition(node.condition, (0, 0, 0), 0, mask)
            with self._nested() as then:
                self.body(node.then, mask, depth + 1)
            with self._nested() as otherwise:
                self.body(node.otherwise, mask, depth + 1)
            self._emit(n.If(condition, tuple(then), tuple(otherwise), span=node.span))
            self._forget(self.variance.targets(node))
            return
        # Named before either branch runs, as it may change what the condition reads.
        taken = Factor(
            axes,
            {
                cell: self._named("taken", self._condition(node.condition, cell, axes, mask))
                for cell in self.shape.cells(axes)
            },
        )
        for branch, is_then in (node.then, True), (node.otherwise, False):

            def joint(
                cell: Cell, _axes: Axes, earlier: list[n.Expr], is_then: bool = is_then
            ) -> n.Expr:
                return self._test(
                    [*earlier, taken.at(cell) if is_then else build.negation(taken.at(cell))]
                )

            if branch:
                self.body(branch, mask.narrowed(self.shape, axes, depth + 1, joint), depth + 1)

    def _loop(self, node: n.Loop, mask: Mask, depth: int) -> None:
        """A loop is entered only if some cell runs, as its bounds mean nothing otherwise."""
        some_run = mask.guard((0, 0, 0), 0)
        is_innermost = not any(isinstance(inner, n.Loop) for inner in walk(*node.body))
        is_split = (
            self.split_interior and mask.factors and is_innermost and not self._axes(node.condition)
        )
        with self._nested() as masked:
            self._merged_loop(node, mask.with_some_running(), depth)
        lowered: n.Statement = n.Block(tuple(masked))
        if some_run:
            lowered = n.If(build.chain("&&", some_run), tuple(masked))
        if is_split:
            with self._nested() as interior:
                self._merged_loop(node, Mask(), depth)
            lowered = n.If(mask.all_run(), tuple(interior), (lowered,))
        self._emit(lowered)

    def _merged_loop(self, node: n.Loop, mask: Mask, depth: int) -> None:
        changed = self.variance.targets(node)
        self.body(node.start, mask, depth)
        self._forget(changed)
        condition, exit_test = build.expr(True), None
        if axes := self._axes(node.condition):
            mask = mask.narrowed(self.shape, axes, depth + 1, self._running_flag)
            exit_test = mask.factors[-1]
        else:
            condition = self._for_cell(node.condition, (0, 0, 0))
        with self._nested() as body:
            if exit_test:
                for cell, flag in exit_test.values.items():
                    still = build.binary("&&", flag, self._for_cell(node.condition, cell))
                    self._emit(build.store(flag, still))
                any_left = build.chain("||", exit_test.values.values())
                self._emit(n.If(build.negation(any_left), (n.Jump("break"),)))
            self.body(node.body, mask.with_some_running(), depth + 1)
            step = node.step
            if step and self._axes(step):
                self._simple(n.Evaluate(step), mask.with_some_running())
                step = None
        start = [self.output.pop()] if step and self._declares_counter(node) else []
        step = step and self._for_cell(step, (0, 0, 0))
        self._emit(n.Loop(tuple(start), condition, step, tuple(body), span=node.span))
        self._forget(changed)

    def _declares_counter(self, loop: n.Loop) -> bool:
        """Whether the last statement so far can go back into the loop's head."""
        return len(loop.start) == 1 and bool(self.output) and isinstance(self.output[-1], n.Declare)

    def _running_flag(self, cell: Cell, axes: Axes, earlier: list[n.Expr]) -> n.Expr:
        flag = build.local(label("running", cell, axes), BOOL)
        self._emit(n.Declare(flag, build.chain("&&", earlier or [True])))
        return build.expr(flag)
