"""Takes a loop out of its kernel, to run over a grid of just what its result depends on.

    kernel k[N] { for (j < M) { s = 0; for (d < D) s += f(gid.x, j, d); use(s); } }
    →   kernel k_s[N, M] { s = 0; for (d < D) s += f(gid.x, gid.y, d); $t[gid.xy] = s$; }
        kernel k[N] { for (j < M) { s = $t[gid.x, j]$; use(s); } }

The counters of the loops around it become axes, and the axes that it ignores fall away.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from shaderc_tool.analysis.bounds import Bounds
from shaderc_tool.analysis.effects import (
    effects_in,
    effects_of,
    may_fault,
    objects_written_by,
    own_effects,
)
from shaderc_tool.analysis.indices import IndexForm, indices_in
from shaderc_tool.analysis.liveness import live_before, step_back
from shaderc_tool.analysis.nests import carried_by, has_rising_step, is_storable, nest_of
from shaderc_tool.analysis.numbering import as_constant, constant
from shaderc_tool.analysis.variance import (
    Variance,
    has_outside_effects,
    variables_set_by,
    variance_in,
)
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.elements import ELEMENTS
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.ir.places import Place, place_of
from shaderc_tool.ir.stages import counters_in
from shaderc_tool.ir.types import INT
from shaderc_tool.ir.walk import (
    declared_by,
    fresh_copy,
    is_same,
    replaced,
    rewrite_statements,
    statements,
    walk,
)
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.digits import Digit, extent_of, values_at
from shaderc_tool.passes.normalise.specialise import formula
from shaderc_tool.passes.optimise.unused import remove_unused
from shaderc_tool.passes.schedule import groups
from shaderc_tool.passes.schedule.groups import Output
from shaderc_tool.passes.schedule.inner_sums import factors_of
from shaderc_tool.passes.schedule.shareable import shareable_loops

_LEAST_WIDTH = 32  # of a grid, for its cells to be neighbours in a temp

Temps = Mapping[n.Symbol, n.Object]  # that hold each variable


class _Side(NamedTuple):
    """A digit of the new grid, and its value in the kernel as it was."""

    digit: Digit
    place: n.Expr


def results_of(loop: n.For, kernel: n.Kernel) -> list[list[n.Symbol]]:
    """The variables that it leaves for later code, in sets that can be computed apart."""
    later = own_effects(*groups.with_replaced(kernel.body, loop, ())).touches
    carried, by_axes = carried_by(loop), dict[int, list[n.Symbol]]()
    changed = (v for v in dict.fromkeys(_assigned_in(loop)) if v in later)
    for variable in changed:
        are_apart = not (carried.searches or carried.others)
        axes = variance_in(kernel).axes[variable] if are_apart else 0
        by_axes.setdefault(axes, []).append(variable)
    return list(by_axes.values())


def _assigned_in(loop: n.For) -> Iterator[n.Symbol]:
    for node in statements(loop):
        if isinstance(node, n.Assign) and isinstance(variable := place_of(node.target), n.Symbol):
            yield variable


class Excerpt:
    """What computes some of a loop's results, in a flattened kernel."""

    def __init__(
        self, kernel: n.Kernel, loop: n.For, results: Sequence[n.Symbol], context: Context
    ) -> None:
        self.kernel, self.loop, self.results = kernel, loop, results
        effects = effects_in(kernel).of(loop)
        if has_outside_effects(effects) or not all(is_storable(v.type) for v in results):
            raise DeclinedError("it leaves more than numbers in variables")
        self._others = carried_by(loop).reductions.keys() - results
        if carried_by(loop).searches or carried_by(loop).others:
            self._others = set()
        # These stand in for the stores, so that nothing which they need is dropped.
        stand_ins = self.new_temps(size=(build.expr(1),))
        self._stores = {build.store(build.access(o, 0), v): v for v, o in stand_ins.items()}
        own = replace(kernel, body=(without_sums(loop, self._others), *self._stores))
        sizes = {**context.sizes, **{o: o.size for o in stand_ins.values()}}
        self._lead = lead = LeadUp(kernel, loop, remove_unused(own, context).body, sizes=sizes)
        if not effects_in(kernel).of(*lead.body).reads.isdisjoint(objects_written_by(kernel)):
            raise DeclinedError("it loads what the kernel writes")
        axes = Variance(replace(kernel, body=())).of(*lead.body)
        self._cells = {at: side for at, side in _sides_of(kernel).items() if axes >> at & 1}
        for axis in list(self._cells):
            self._coarsen(axis, context)
        sides = list(self._cells.values())
        # Whoever reads the result finds its neighbours side by side, be they cells or rounds.
        width = evaluate(kernel.grid[0], context.values) or 0
        first = 1 if 0 in self._cells and width >= _LEAST_WIDTH else 0
        self._axes = _three_axes([*sides[:first], *lead.counters, *sides[first:]])

    def _coarsen(self, axis: int, context: Context) -> None:
        """Where the code needs only `gid.x / 8`, or only `gid.x % 8`, cells share their results."""
        kernel, (digit, place) = self.kernel, self._cells[axis]
        form = indices_in(kernel).numbering.form
        divisions = [
            node
            for node in walk(*self._lead.body)
            if isinstance(node, n.Binary)
            and node.op in ("/", "%")
            and node.type == node.left.type == INT
            if form(node.left) == form(place) and node.precision == "highp"
        ]
        if len({(each.op, form(each.right)) for each in divisions}) != 1:
            return
        divisor = indices_in(kernel).expression(form(divisions[0].right)[0])
        if not divisor or not _is_count(divisor, kernel):
            return
        code = replaced(
            n.Block(self._lead.body), dict.fromkeys(divisions, build.expr(digit.symbol))
        )
        body = remove_unused(replace(kernel, body=code.body), context).body
        if not Variance(replace(kernel, body=())).of(*body) >> axis & 1:
            divisor = build.builtin("max", divisor, 1)
            rounded_up = build.binary("+", digit.extent, build.plus(divisor, -1))
            extent = build.binary(op := divisions[0].op, rounded_up, divisor)
            extent = formula(
                extent if op == "/" else build.builtin("min", digit.extent, divisor), {}
            )
            self._cells[axis] = _Side(Digit(digit.symbol, extent), build.binary(op, place, divisor))
            self._lead.body = body

    @property
    def grid(self) -> tuple[n.Expr, ...]:
        return _grid_of(self._axes)

    @property
    def has_counters(self) -> bool:
        """Whether its grid has an axis for a loop around it."""
        return bool(self._lead.counters)

    @property
    def outer_loops(self) -> list[n.For]:
        return self._lead.loops

    def new_temps(self, names: Sequence[str] = (), size: tuple[n.Expr, ...] = ()) -> Temps:
        names = names or [variable.name for variable in self.results]
        size = size or tuple(formula(build.builtin("max", side, 1), {}) for side in self.grid)
        return {
            variable: n.Object(name, "temp", "buffer", ELEMENTS[str(variable.type)], size)
            for variable, name in zip(self.results, names, strict=True)
        }

    def producer(self, name: str, temps: Temps) -> n.Kernel:
        cell = [build.component(GID, axis) for axis in range(len(self.grid))]
        slots = [build.local("slot", INT) for _ in cell]

        def stored(node: n.Statement) -> n.Statement:
            if isinstance(node, n.Assign) and (variable := self._stores.get(node)):
                return build.store(build.access(temps[variable], *slots), variable)
            return node

        body = rewrite_statements(n.Block(self._lead.body), stored).body
        # Where the kernel has no cells, it loads nothing.
        dropped = (size for axis, size in enumerate(self.kernel.grid) if axis not in self._cells)
        body = groups.only_if([build.binary(">", size, 0) for size in dropped], body)
        values = dict(zip(slots, cell, strict=True))
        made = _regridded(self.kernel, body, self._cells, self._axes, values)
        return replace(made, name=name, fused=())

    def rest(self, temps: Temps) -> n.Kernel:
        """The kernel, which loads the results."""
        indices = [
            build.position_in([side.place for side in axis], [side.digit.extent for side in axis])
            for axis in self._axes
        ] or [build.expr(0)]
        body, new = self.kernel.body, Output()
        if self._others:
            new.append(without_sums(self.loop, set(self.results)))
        for variable in self.results:
            load = build.access(temps[variable], *indices)
            # Other passes see through a variable that is never set again.
            if declaration := self._declaration_just_before(variable):
                body = groups.with_replaced(body, declaration, ())
                new.append(n.Declare(variable, load))
            else:
                new.append(build.store(variable, load))
        return replace(self.kernel, body=groups.with_replaced(body, self.loop, tuple(new)))

    def _declaration_just_before(self, variable: n.Symbol) -> n.Statement | None:
        for owner in statements(self.kernel):
            for first, second in pairwise(getattr(owner, "body", ())):
                if second is self.loop and declared_by(first) is variable:
                    return first if isinstance(first, n.Declare) else None
        return None


def with_loop_as_axes(kernel: n.Kernel, context: Context) -> n.Kernel:
    """For a flattened kernel that has all its effects in one loop, whose rounds stand alone.

    kernel k[M] { for (j < N) $o[j, gid.x] = f(j)$; }
    →   kernel k[N, M] { $o[gid.xy] = f(gid.x)$; }
    """
    storing = [loop for loop in shareable_loops(kernel) if has_outside_effects(own_effects(loop))]
    if len(storing) != 1:
        raise DeclinedError("it has no one loop that stores")
    (loop,) = storing
    if has_outside_effects(own_effects(*groups.with_replaced(kernel.body, loop, ()))):
        raise DeclinedError("it stores outside its loop too")
    innermost = nest_of(loop).loops[-1]
    lead = LeadUp(kernel, innermost, innermost.body, is_inside=True)
    if len(lead.counters) < len(lead.loops):
        raise DeclinedError("its rounds do the same")
    cells, indices = _sides_of(kernel), indices_in(kernel)
    # Atomics may go anywhere, so then the loads say which way the lanes should run.
    effects = effects_of(kernel)
    leading = (effects.writes - effects.atomics) & own_effects(loop).touches
    leading = {o for o in leading if isinstance(o, n.Object)} or effects.reads - effects.atomics
    forms = [
        indices.address(node, context.sizes[node.object])
        for node in walk(loop)
        if isinstance(node, n.Access) and node.object in leading
    ]
    if all(form.strides.get(0) == constant(1) for form in forms):
        sides = [*cells.values(), *lead.counters]
    else:
        sides = [*lead.counters, *cells.values()]
    return _regridded(kernel, lead.body, cells, _three_axes(sides), {})


def _sides_of(kernel: n.Kernel) -> dict[int, _Side]:
    if counters_in(*kernel.grid):
        raise DeclinedError("its grid changes from round to round")
    return {
        axis: _Side(Digit(build.local("digit", INT), size), build.component(GID, axis))
        for axis, size in enumerate(kernel.grid)
        if evaluate(size) != 1
    }


def _is_count(value: n.Expr, kernel: n.Kernel) -> bool:
    """Whether it is never negative, since it is a constant or a factor of a size."""
    if isinstance(value, n.Name) and not value.symbol.constant:
        factors = (factor for size in kernel.grid for factor in factors_of(size))
        return value.symbol in kernel.sizes or any(is_same(value, each) for each in factors)
    return (evaluate(value) or 0) > 1


def _three_axes(sides: list[_Side]) -> list[list[_Side]]:
    return [axis for axis in (sides[:1], sides[1:2], sides[2:]) if axis]


def _grid_of(axes: list[list[_Side]]) -> tuple[n.Expr, ...]:
    return tuple(extent_of([side.digit for side in axis]) for axis in axes) or (build.expr(1),)


def _regridded(
    kernel: n.Kernel,
    body: n.Body,
    cells: Mapping[int, _Side],
    axes: list[list[_Side]],
    values: Mapping[n.Symbol, n.Expr],
) -> n.Kernel:
    values = dict(values)
    for at, axis in enumerate(axes):
        values |= values_at([side.digit for side in axis], build.component(GID, at))
    cell = [values[cells[at].digit.symbol] if at in cells else build.expr(0) for at in range(3)]
    body = fresh_copy(groups.at_cell(n.Block(body), cell, values).body, {})
    return replace(kernel, grid=_grid_of(axes), body=body, was_flat=True)


def without_sums(loop: n.For, variables: set[n.Symbol]) -> n.For:
    def dropped(node: n.Statement) -> n.Statement | n.Body:
        return () if isinstance(node, n.Reduce) and place_of(node.target) in variables else node

    return rewrite_statements(loop, dropped)


class LeadUp:
    """Code that stands at a loop, with all the code before it that it needs.

    Each loop around it runs just one round, which a digit names.
    """

    def __init__(
        self,
        kernel: n.Kernel,
        loop: n.For,
        code: n.Body,
        *,
        is_inside: bool = False,
        sizes: Mapping[n.Object, Sequence[n.Expr]] | None = None,
    ) -> None:
        """The code is the loop's body if it `is_inside`, or else takes the loop's place.

        Given the objects' `sizes`, the code may run where it need not, if it stays within them.
        """
        self.kernel, self._sizes = kernel, sizes
        self.loops: list[n.For] = []  # around the code, the innermost first
        self.counters: list[_Side] = []  # for those of them that the code tells apart
        written = effects_of(kernel).writes
        if any(isinstance(p, n.Symbol) and p.kind is not n.Kind.LOCAL for p in written):
            raise DeclinedError("it sets a global variable")
        self.body = self._up_to(kernel.body, loop, self._round(loop, code) if is_inside else code)

    def _up_to(self, body: n.Body, loop: n.For, code: n.Body) -> n.Body:
        at = next(at for at, node in enumerate(body) if loop in statements(node))
        match holder := body[at]:
            case _ if holder is loop:
                pass
            case n.Block(inner):
                code = self._up_to(inner, loop, code)
            case n.If(test, then, otherwise):
                if loop not in statements(*then):
                    test, then = build.negation(test), otherwise
                code = self._up_to(then, loop, code)
                if not self._may_ignore(test, code):
                    _require_repeatable(self.kernel, test)
                    code = (n.If(test, code),)
            case n.For() if has_rising_step(holder):
                code = self._round(holder, self._up_to(holder.body, loop, code))
            case _:
                raise DeclinedError("the loop around it is not counted")
        return with_needs(self.kernel, body[:at], code)

    def _may_ignore(self, test: n.Expr, code: n.Body) -> bool:
        """A test such as `j != gid.x` saves little, and would tie the code to that axis."""
        match test:
            case n.Binary("!=", left, _) | n.Unary("!", n.Binary("==", left, _)) if (
                left.type == INT
            ):
                bounds = Bounds(self.kernel, indices_in(self.kernel).loops.values())
                return self._sizes is not None and all(
                    isinstance(node, n.Access) and bounds.has_cell(node, self._sizes[node.object])
                    for node in walk(*code)
                    if may_fault(node)
                )
        return False

    def _round(self, loop: n.For, code: n.Body) -> n.Body:
        live = _live_at(code)
        changed = {place for place in own_effects(loop).writes if isinstance(place, n.Symbol)}
        if not changed.isdisjoint(live | own_effects(loop.start).reads):
            raise DeclinedError("it uses what an earlier round left")
        self.loops.append(loop)
        if loop.counter not in live:
            return groups.only_if([build.binary("<", loop.start, loop.end)], code)
        first, count, is_exact = self._all_rounds(loop)
        digit = Digit(build.local("digit", INT), count)
        place = build.binary("/", build.plus(build.expr(loop.counter), -first), loop.step)
        self.counters.append(_Side(digit, place))
        value = build.plus(build.binary("*", digit.symbol, loop.step), first)
        own = (
            build.binary(">=", loop.counter, loop.start),
            build.binary("<", loop.counter, loop.end),
        )
        return n.Declare(loop.counter, value), *groups.only_if(() if is_exact else own, code)

    def _all_rounds(self, loop: n.For) -> tuple[int, n.Expr, bool]:
        """The first counter and the count that cover all cells' rounds, and whether all run all."""
        indices, step = indices_in(self.kernel), evaluate(loop.step)
        start, end = (indices.numbering.form(bound)[0] for bound in (loop.start, loop.end))
        first, last = as_constant(start), indices.form(end)
        if first is not None and not (last.strides or last.irregular):
            size = indices.expression(end)
            if size and not counters_in(size):
                span = build.builtin("max", build.plus(size, -first), 0)
                return first, formula(build.ceil_div(span, step), {}), True
        least, most = self._extreme(indices.form(start), min), self._extreme(last, max)
        if least is None or most is None or step != 1 or most <= least:
            raise DeclinedError("the rounds of the loop around it have no known bounds")
        return least, build.expr(most - least), False

    def _extreme(self, form: IndexForm, pick: Callable[[int, int], int]) -> int | None:
        """Over a grid that is baked in."""
        total = form.offset
        for axis, stride in form.strides.items():
            size = evaluate(self.kernel.grid[axis]) if isinstance(axis, int) else None
            if size is None or (step := as_constant(stride)) is None:
                return None
            total += pick(step * (size - 1), 0)
        return None if form.rest else total


def with_needs(kernel: n.Kernel, before: n.Body, code: n.Body) -> n.Body:
    """The code, after those of the statements before it that it needs."""
    live, named = _live_at(code), set(own_effects(*code).touches)
    for node in reversed(before):
        if not live.isdisjoint(variables_set_by(node)):
            _require_repeatable(kernel, node)
            code = node, *code
            step_back(live, node, set())
            named |= effects_in(kernel).of(node).touches
        elif isinstance(node, n.Declare) and node.symbol in named:
            code = n.Declare(node.symbol, groups.blank(node.symbol)), *code
    return code


def _require_repeatable(kernel: n.Kernel, node: n.Node) -> None:
    """It will run more often than it did, and at other times."""
    effects = effects_in(kernel).of(node)
    if has_outside_effects(effects) or not effects.reads.isdisjoint(objects_written_by(kernel)):
        raise DeclinedError("the code before it touches what the kernel writes")


def _live_at(code: n.Body) -> set[Place]:
    return live_before(code, set(), set())
