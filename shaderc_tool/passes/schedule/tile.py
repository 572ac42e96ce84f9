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

from shaderc_tool.analysis.effects import Effects, can_read_ahead, is_speculable, own_effects
from shaderc_tool.analysis.numbering import Form, Numbering
from shaderc_tool.analysis.quads import QUAD
from shaderc_tool.analysis.ranges import ranges_in
from shaderc_tool.analysis.variance import Axes, has_outside_effects, variables_set_by, variance_in
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate, zero
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.ir.types import BOOL, Type
from shaderc_tool.ir.walk import map_children, redeclared, statements, walk
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.schedule import Cell, Tile
from shaderc_tool.passes.schedule.groups import at_cell, blank, is_gid
from shaderc_tool.passes.schedule.masks import ALWAYS, Factor, Mask, label, project
from shaderc_tool.passes.schedule.quad_arithmetic import (
    QuadArithmetic,
    may_be_shared,
    with_plain_divisions,
)
from shaderc_tool.passes.schedule.widen import widen

_MAX_STATEMENTS = 20_000
_FIRST: Cell = 0, 0, 0


def tile(kernel: n.Kernel, context: Context) -> n.Kernel:
    """For a kernel with no calls to inline and no jumps. Afterwards `gid` counts tiles."""
    context.notes.append(f"tiled {context.schedule.tile}")
    if _holds_quads(context.schedule.tile):
        kernel = with_plain_divisions(kernel)
    return _tiled(kernel, context.schedule.tile, context.splits_interior)


def _holds_quads(shape: Tile) -> bool:
    return shape.size[0] % QUAD == 0 and not shape.strided


def gather_loads(kernel: n.Kernel, context: Context) -> n.Kernel:
    """A tile of one cell still shares equal loads, and takes loads out of branches."""
    gathered = _tiled(kernel, Tile(), splits_interior=False)
    before, after = _accesses(kernel), _accesses(gathered)
    if len(after) >= len(before) and sum(bool(load.only_if) for load in after) < 2:
        return kernel
    context.notes.append("moved its loads ahead, and merged equal ones")
    return gathered


def widen_single_cells(kernel: n.Kernel, context: Context) -> n.Kernel:
    """A cell that walks along a short row of its own accesses that four scalars at a time."""
    if not context.is_flattened:
        return kernel
    gathered = _tiled(kernel, Tile(), splits_interior=False)
    return kernel if (widened := widen(gathered, context)) is gathered else widened


def _accesses(kernel: n.Kernel) -> list[n.Access]:
    return [node for node in walk(*kernel.body) if isinstance(node, n.Access)]


def _tiled(kernel: n.Kernel, shape: Tile, splits_interior: bool) -> n.Kernel:
    """With `splits_interior`, a masked innermost loop gets an unguarded twin, for when all run."""
    tiler = _Tiler(kernel, shape, splits_interior)
    tiler.body(kernel.body, tiler.enter(build.padded(kernel.grid)), 0)
    grid = tuple(map(build.ceil_div, kernel.grid, shape.size))
    return replace(kernel, grid=grid, body=tuple(tiler.output))


class _Test(NamedTuple):
    source: n.Expr  # tells along which axes it varies
    for_cell: n.Expr


class _Tiler:
    def __init__(self, kernel: n.Kernel, shape: Tile, splits_interior: bool) -> None:
        self.kernel = kernel
        self.shape = shape
        self.splits_interior = splits_interior
        self.variance = variance_in(kernel)
        self.counters = {node.counter for node in statements(kernel) if isinstance(node, n.For)}
        # Other invocations may change these too.
        self.numbering = Numbering(
            {p for p in self.variance.written if isinstance(p, n.Object) or p.kind is n.Kind.SHARED}
        )
        self.quads = QuadArithmetic(self.numbering, self._named) if _holds_quads(shape) else None
        self.coordinates: list[list[n.Expr]] = []  # by axis, and place in the tile
        self.copies: dict[tuple[n.Symbol, Cell], n.Expr] = {}  # each cell's version of a variable
        self.available: ChainMap[object, n.Expr] = ChainMap()  # the variables in scope, by `_key`
        self.output: list[n.Statement] = []
        self.guarded: dict[n.Statement, Effects] = {}  # the `if`s that a mask made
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
        if self.emitted > _MAX_STATEMENTS:
            raise DeclinedError("it would be too large")

    @contextmanager
    def _nested(self) -> Iterator[list[n.Statement]]:
        outer = self.output, self.available
        self.output, self.available = [], self.available.new_child()
        yield self.output
        self.output, self.available = outer

    def _named(self, wish: str | n.Symbol, value: n.Expr) -> n.Expr:
        """A variable that holds the pure value: an earlier one, if there is one."""
        symbol = build.local(wish, value.type, value.precision) if isinstance(wish, str) else wish
        key = self._key(value, symbol)
        if key not in self.available:
            self._emit(n.Declare(symbol, value))
            if not build.may_round(value, symbol):
                self.numbering.variables[symbol] = key[0]
            self.available[key] = build.expr(symbol)
        return self.available[key]

    def _key(self, value: n.Expr, holder: n.Symbol) -> tuple[Form, Type, str | None, bool]:
        """Equal for variables that can stand for each other."""
        is_precise = "precise" in holder.qualifiers
        return self.numbering.form(value), value.type, holder.precision, is_precise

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

        if isinstance(node, n.Literal):
            return node
        if is_gid(node):
            return at_cell(node, [self.coordinates[axis][place] for axis, place in enumerate(cell)])
        if isinstance(node, n.Name):
            return self.copies.get((node.symbol, project(cell, self._own_axes(node.symbol))), node)
        match node:
            case n.Declare(symbol, value):
                value = part(value) if value else blank(symbol)
                return n.Declare(self._copy_of(symbol, cell), value, span=node.span)
            case n.Invoke(_, n.Symbol() as result):
                return redeclared(map_children(node, part), self._copy_of(result, cell))
            case n.Access(object_) if mask and object_ not in self.variance.written:
                guard = mask.guard(cell, self._axes(node, *(test.source for test in tests)))
                guard += [test.for_cell for test in tests]
                return self._load(map_children(node, part), guard)
            case n.Select(condition, then, otherwise) if mask:
                own = part(condition)
                then = part(then, _Test(condition, own))
                otherwise = part(otherwise, _Test(condition, build.negation(own)))
                return node.with_children((own, then, otherwise))
            case n.Binary("&&" | "||" as op, left, right) if mask:
                own = part(left)
                # Each load's guard would otherwise spell out the whole chain before it.
                is_chain = isinstance(left, n.Binary) and left.op == op
                has_load = any(isinstance(inner, n.Access) for inner in walk(right))
                if is_chain and has_load and is_speculable(own):
                    own = self._named("so_far", own)
                undecided = own if op == "&&" else build.negation(own)
                return node.with_children((own, part(right, _Test(left, undecided))))
            case n.Binary(_, left) if mask and self.quads and may_be_shared(node):
                if self._axes(node) & 1:
                    may_be_negative = ranges_in(self.kernel).of(left)[0] < 0
                    return self.quads.shared(map_children(node, part), may_be_negative)
        return map_children(node, part)

    def _load(self, access: n.Access, guard: list[n.Expr]) -> n.Expr:
        variable = build.local(access.object.name, access.type, access.precision)
        if not guard or self._key(access, variable) in self.available:
            return self._named(variable, access)
        if can_read_ahead(access):
            return self._named(variable, replace(access, only_if=self._test(guard)))
        return self._named(variable, build.select(self._test(guard), access, zero(access.type)))

    def _test(self, guard: list[n.Expr]) -> n.Expr:
        test = build.chain("&&", guard)
        return test if isinstance(test, n.Name | n.Literal) else self._named("runs", test)

    def body(self, body: n.Body, mask: Mask, depth: int) -> None:
        for statement in body:
            match statement:
                case n.Block(inner):
                    self.body(inner, mask, depth)
                case n.If():
                    self._if(statement, mask, depth)
                case n.For() | n.Loop():
                    self._loop(statement, mask, depth)
                case _:
                    self._simple(statement, mask)

    def _simple(self, node: n.Statement, mask: Mask) -> None:
        if isinstance(node, n.Declare) and "const" in node.symbol.qualifiers:
            self._emit(self._for_cell(node, _FIRST))  # the same for all cells, and always harmless
            return
        targets = variables_set_by(node)
        is_visible = has_outside_effects(own_effects(node))
        axes = self.shape.axes if is_visible else self._own_axes(targets[0]) if targets else 0
        outlives = is_visible or any(self.variance.depth[target] < mask.depth for target in targets)
        # All loads come first, so that they are in flight together. Those in a switch stay in it.
        sharing = None if isinstance(node, n.Switch) else mask
        cells = self.shape.cells(axes)
        if isinstance(node, n.Declare) and node.value and self._is_fixed(node.symbol):
            values = {cell: self._for_cell(node.value, cell, mask) for cell in cells}
            if all(is_speculable(v) and v.type == node.symbol.type for v in values.values()):
                for cell, value in values.items():
                    copy = self._copy_of(node.symbol, cell)
                    self.copies[node.symbol, cell] = self._named(copy, value)
                return
        versions = {cell: self._for_cell(node, cell, sharing) for cell in cells}
        for cell, version in versions.items():
            guard = mask.guard(cell, axes) if mask.factors else []
            if guard and (outlives or not is_speculable(version)):
                self._emit_guarded(self._test(guard), self._with_variable_outside(version))
            else:
                self._emit(version)
        self._forget(targets)

    def _with_variable_outside(self, statement: n.Statement) -> n.Body:
        """For a statement that goes into a branch, whose variable is needed after that."""
        match statement:
            case n.Declare(symbol, n.Expr() as value):
                self._emit(n.Declare(symbol, blank(symbol)))
                return (build.store(symbol, value),)
            case n.Invoke(call, n.Symbol() as symbol):
                self._emit(n.Declare(symbol, blank(symbol)))
                inner = replace(symbol, span=None)
                return n.Invoke(call, inner), build.store(symbol, inner)
        return (statement,)

    def _emit_guarded(self, test: n.Expr, body: n.Body) -> None:
        """Joins a recent `if` on the same test, where only other cells' statements came since."""
        own = own_effects(*body)
        recent = self.output[-prod(self.shape.size) :]
        for back, earlier in enumerate(reversed(recent), 1):
            if earlier not in self.guarded:
                break
            if isinstance(earlier, n.If) and earlier.condition is test:
                self.output[-back] = joined = n.If(test, earlier.then + body)
                self.guarded[joined] = Effects([self.guarded[earlier], own])
                return
            if self.guarded[earlier].conflicts(own):
                break
        self._emit(guarded := n.If(test, body))
        self.guarded[guarded] = own

    def _is_fixed(self, symbol: n.Symbol) -> bool:
        """Whether it never changes, so that an earlier variable of its value can stand for it."""
        return symbol not in self.variance.written and symbol not in self.counters

    def _forget(self, variables: list[n.Symbol]) -> None:
        for variable in variables:
            if self._is_fixed(variable):
                continue  # its copy may be an earlier variable, which is still in scope
            for cell in self.shape.cells(self._own_axes(variable)):
                if isinstance(copy := self.copies.get((variable, cell)), n.Name):
                    self.numbering.forget(copy.symbol)

    def _condition(self, condition: n.Expr, cell: Cell, axes: Axes, mask: Mask) -> n.Expr:
        test: n.Expr = self._for_cell(condition, cell, mask)
        return test if is_speculable(test) else build.chain("&&", [*mask.guard(cell, axes), test])

    def _if(self, node: n.If, mask: Mask, depth: int) -> None:
        if not (axes := self._axes(node.condition)):
            condition = self._condition(node.condition, _FIRST, 0, mask)
            with self._nested() as then:
                self.body(node.then, mask, depth + 1)
            with self._nested() as otherwise:
                self.body(node.otherwise, mask, depth + 1)
            self._emit(n.If(condition, tuple(then), tuple(otherwise), span=node.span))
            self._forget(variables_set_by(node))
            return
        # Named before either branch runs, as it may change what the condition reads.
        taken = {
            cell: self._named("taken", self._condition(node.condition, cell, axes, mask))
            for cell in self.shape.cells(axes)
        }
        not_taken = {cell: build.negation(test) for cell, test in taken.items()}
        self._masked(node.then, Factor(axes, taken), mask, depth + 1)
        self._masked(node.otherwise, Factor(axes, not_taken), mask, depth + 1)

    def _masked(self, branch: n.Body, condition: Factor, mask: Mask, depth: int) -> None:
        def joint(cell: Cell, _: Axes, earlier: list[n.Expr]) -> n.Expr:
            return self._test([*earlier, condition.at(cell)])

        if branch:
            self.body(branch, mask.narrowed(self.shape, condition.axes, depth, joint), depth)

    def _loop(self, node: n.For | n.Loop, mask: Mask, depth: int) -> None:
        """A loop is entered only if some cell runs, as its bounds mean nothing otherwise."""
        some_run = mask.guard(_FIRST, 0)
        with self._nested() as masked:
            self._merged_loop(node, mask.with_some_running(), depth)
        lowered: n.Statement = n.Block(tuple(masked))
        if some_run:
            lowered = n.If(build.chain("&&", some_run), tuple(masked))
        is_innermost = not own_effects(*node.body).loops
        is_same_for_all = not self._axes(build.as_loop(node).condition)
        if self.splits_interior and mask.factors and is_innermost and is_same_for_all:
            with self._nested() as interior:
                self._merged_loop(node, Mask(), depth)
            lowered = n.If(mask.all_run(), tuple(interior), (lowered,))
        self._emit(lowered)

    def _merged_loop(self, node: n.For | n.Loop, mask: Mask, depth: int) -> None:
        if isinstance(node, n.For) and not self._axes(build.as_loop(node).condition):
            self._shared_count(node, mask, depth)
        else:
            self._general_loop(build.as_loop(node), mask, depth)
        self._forget(variables_set_by(node))

    def _shared_count(self, loop: n.For, mask: Mask, depth: int) -> None:
        head = loop.start, loop.end, loop.step
        start, end, step = (self._for_cell(part, _FIRST) for part in head)
        self._forget(variables_set_by(loop))
        counter = self._copy_of(loop.counter, _FIRST)
        with self._nested() as body:
            self.body(loop.body, mask, depth + 1)
        self._emit(n.For(counter, start, end, step, tuple(body), span=loop.span))

    def _general_loop(self, loop: n.Loop, mask: Mask, depth: int) -> None:
        """Where cells leave it at different times, it runs until the last has."""
        self.body(loop.start, mask, depth)
        self._forget(variables_set_by(loop))
        condition, running = build.expr(True), None
        if axes := self._axes(loop.condition):
            mask = mask.narrowed(self.shape, axes, depth + 1, self._running_flag)
            running = mask.factors[-1].values
        else:
            condition = self._for_cell(loop.condition, _FIRST)
        with self._nested() as body:
            if running:
                for cell, flag in running.items():
                    still = build.binary("&&", flag, self._for_cell(loop.condition, cell))
                    self._emit(build.store(flag, still))
                any_left = build.chain("||", running.values())
                self._emit(n.If(build.negation(any_left), (n.Jump("break"),)))
            self.body(loop.body + loop.step, mask.with_some_running(), depth + 1)
        self._emit(n.Loop((), condition, tuple(body), span=loop.span))

    def _running_flag(self, cell: Cell, axes: Axes, earlier: list[n.Expr]) -> n.Expr:
        flag = build.local(label("running", cell, axes), BOOL)
        self._emit(n.Declare(flag, build.chain("&&", earlier or [True])))
        return build.expr(flag)
