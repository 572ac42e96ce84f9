"""Walks a window down a strip of rows, which the group stages in shared memory as it goes.

    $o[x, y] = f(y - 1) + f(y)$;   where f(y) is $s[x - 1, y]$ + $s[x + 1, y]$
    →   for (each y of the strip) {
          barrier; line[i] = next; next = $s[x - 1, y + 1]$; … barrier;
          now = line[i] + line[i + 2]; $o[x, y] = above + now$; above = now;
        }

Each cell is then loaded once, while the row before it is computed. `carry.py` finds what stays in
registers. The first turns only fill those.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from math import prod
from typing import NamedTuple

from shaderc_tool.analysis.effects import updates_in_place, without_unreached
from shaderc_tool.devices.workgroups import ceil_div
from shaderc_tool.diagnostics.errors import counted
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import zero
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.ir.walk import substitute
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.schedule import groups
from shaderc_tool.passes.schedule.carry import Carry
from shaderc_tool.passes.schedule.graph_writer import GraphWriter, operands_of
from shaderc_tool.passes.schedule.groups import Output, only_if
from shaderc_tool.passes.schedule.trace import Store, Trace
from shaderc_tool.passes.schedule.value_graph import needed_for

_MOST_REACH = 20  # to each side of a tile
_MOST_ROW_VALUES = 16  # in a line's other indices, which are written out as formulas
_LEAST_LOADS = 2  # of a row, for each of the tile's columns


class Line(NamedTuple):
    """A row of an object, and the window's loads from it, by their distance from the tile."""

    object: n.Object
    row: tuple[n.Expr, ...]  # its other indices
    loads: dict[int, n.Access]


def lines_of(trace: Trace, values: Iterable[n.Expr]) -> list[Line]:
    """Those that are worth staging, in the order in which the window comes to them."""
    width = trace.tile[0]
    if updates_in_place(trace.kernel):
        return []  # invocations past the grid would read cells that others write
    distances = range(-_MOST_REACH, width + _MOST_REACH)
    columns: dict[n.Object, dict[n.Expr, int]] = {}
    rows: dict[tuple[n.Object, tuple[n.Expr, ...]], dict[int, n.Access]] = defaultdict(dict)
    loads = (value for value in values if isinstance(value, n.Access))
    for load in sorted(loads, key=trace.graph.order.__getitem__):
        object_, (column, *row) = load.object, load.indices
        if len(load.indices) < len(object_.size):
            continue
        if object_ not in columns:
            columns[object_] = {trace.column(object_, each): each for each in distances}
        sources = needed_for(row)
        is_one_row = trace.coordinates[0] not in sources and n.Access not in map(type, sources)
        is_one_row &= len(sources - trace.graph.constants) <= _MOST_ROW_VALUES
        if is_one_row and column in columns[object_] and len(columns[object_]) == len(distances):
            rows[object_, tuple(row)][columns[object_][column]] = load
    return [Line(*key, loads) for key, loads in rows.items() if len(loads) >= _LEAST_LOADS * width]


def stage_lines(kernel: n.Kernel, context: Context) -> n.Kernel:
    """For a flattened kernel. Afterwards `gid` counts tiles."""
    tile, group, _, _, rounds = context.schedule
    assert group
    width, height, depth = tile.size
    if prod(group) != group[0] or rounds < 1:
        raise DeclinedError("a group that stages lines is one row, and stages at least one")
    step = min(rounds, height)
    height = ceil_div(height, step) * step
    trace = Trace(kernel, context.sizes, (width, step, depth), walks_down=True)
    stores = [store for stores in trace.stores_by_cell() for store in stores]
    row = trace.coordinates[1]
    assert isinstance(row, n.Name)
    carry = Carry(trace.graph, [v for store in stores for v in operands_of(store)], row, step)
    if not (lines := lines_of(trace, carry.computed)):
        raise DeclinedError("it loads no row at several columns")

    grid = tuple(map(build.ceil_div, kernel.grid, (width, height, depth)))
    origin, tests = _kept_in_grid(trace.origin, grid[0], group[0])
    writer = GraphWriter(trace, stores, also_used=carry.successors.values())
    stager = _Stager(lines, writer, group[0], context)
    body = _walk(carry, stager, writer, stores, tests, height)
    loads = sum(isinstance(value, n.Access) for value in carry.computed)
    loads *= height // step + carry.warm_up
    context.notes.append(f"tiled {tile} as a sliding window, with {loads} loads")
    context.notes.append(f"staged {counted(len(lines), 'line')} in shared memory at a time")
    return without_unreached(
        replace(
            kernel,
            grid=grid,
            workgroup=group,
            globals=(*kernel.globals, *map(n.Declare, stager.arrays.values())),
            body=(*origin, *body),
            fixes_group=True,
            whole_groups=True,
            shares_objects=False,
            counter_to_unroll=row.symbol if context.hints_unrolling else None,
        )
    )


def _kept_in_grid(
    origin: list[n.Declare], tiles: n.Expr, lanes: int
) -> tuple[list[n.Declare], list[n.Expr]]:
    """Invocations past the grid still help to stage. They repeat the last tile, but fail a test."""
    if groups.divides(lanes, tiles):
        return origin, []
    own, last = build.component(GID, 0), build.plus(tiles, -1)
    cell = [build.builtin("min", own, last), build.component(GID, 1), build.component(GID, 2)]
    return [groups.at_cell(each, cell) for each in origin], [build.binary("<=", own, last)]


def _walk(
    carry: Carry,
    stager: _Stager,
    writer: GraphWriter,
    stores: list[Store],
    tests: list[n.Expr],
    height: int,
) -> Output:
    trace, before = writer.trace, writer.output
    row, step = trace.coordinates[1], trace.tile[1]
    assert isinstance(row, n.Name)
    top = build.saved("top", build.binary("*", build.component(GID, 1), height), before)
    last = build.builtin("min", build.plus(top, height), build.padded(trace.kernel.grid)[1])
    first, end = build.plus(top, -carry.warm_up * step), build.saved("bottom", last, before)
    waiting: set[n.Expr] = {load for line in stager.lines for load in line.loads.values()}
    for value in carry.invariants:
        if not waiting.isdisjoint(value.children):
            waiting.add(value)
    writer.compute(value for value in carry.invariants if value not in waiting)
    for value in carry.successors:
        writer.provide(value, zero(value.type))
    before += stager.fetch(first)

    turn = writer.output = [groups.barrier(), *stager.stage()]
    following = build.plus(row, step)
    turn += only_if([build.binary("<", following, end)], stager.fetch(following))
    turn.append(groups.barrier())
    stager.provide_loads()
    writer.compute(carry.successors.values())
    ending = writer.output = []
    writer.write(stores)
    is_warm = [build.binary(">=", row, top)] if carry.warm_up else []
    turn += only_if([*is_warm, *tests], ending)
    turn += (build.store(writer.written[v], writer.written[s]) for v, s in carry.successors.items())
    return [*before, groups.counted_loop(row.symbol, first, end, step, turn)]


class _Load(NamedTuple):
    """A cell that an invocation brings to shared memory in each turn."""

    variable: n.Symbol  # that holds it meanwhile
    cell: n.Access  # as a formula over the window's values
    slot: n.Expr
    tests: list[n.Expr]  # that it has a slot


class _Stager:
    def __init__(
        self, lines: list[Line], writer: GraphWriter, lanes: int, context: Context
    ) -> None:
        """Adds what comes before the first turn to the writer's output."""
        self.lines = lines
        self.writer = writer
        self.lanes = lanes
        self.sizes = context.sizes
        self.width = width = writer.trace.tile[0]
        self.reach: dict[n.Object, range] = {}  # the distances of the loads from each object
        for line in lines:
            distances = [*line.loads, *self.reach.get(line.object, ())]
            first = min(distances)
            self.reach[line.object] = range(first, max(*distances, first + width - 1) + 1)
        self.arrays = {
            o: groups.shared_array(
                f"{o.name}_lines", o.element.cell_type, self._pitch(o) * len(self._lines(o))
            )
            for o in self.reach
        }
        self.lane = build.saved("lane", groups.local_id(0), writer.output)
        tile = build.binary("-", build.component(GID, 0), self.lane)
        self.first = build.saved("first_x", build.binary("*", tile, width), writer.output)
        self.loads = [load for object_ in self.arrays for load in self._loads_of(object_)]
        writer.output += (n.Declare(load.variable) for load in self.loads)

    def _lines(self, object_: n.Object) -> list[Line]:
        return [line for line in self.lines if line.object is object_]

    def _overhang(self, object_: n.Object) -> int:
        """The cells of a line beyond those of the group's tiles."""
        return len(self.reach[object_]) - self.width

    def _pitch(self, object_: n.Object) -> int:
        return (self.lanes + ceil_div(self._overhang(object_), self.width)) * self.width

    def fetch(self, first_row: n.Expr) -> Output:
        """The loads for the turn that starts at that row."""
        row = self.writer.trace.coordinates[1]
        assert isinstance(row, n.Name)
        cells = (substitute(load.cell, {row.symbol: first_row}) for load in self.loads)
        return list(map(build.store, (load.variable for load in self.loads), cells))

    def stage(self) -> Iterator[n.Statement]:
        for variable, _, slot, tests in self.loads:
            yield from only_if(tests, [build.store(slot, variable)])

    def provide_loads(self) -> None:
        own = build.binary("*", self.lane, self.width)
        for object_, array in self.arrays.items():
            for row, line in enumerate(self._lines(object_)):
                start = row * self._pitch(object_) - self.reach[object_].start
                for distance, load in line.loads.items():
                    self.writer.provide(load, build.index(array, build.plus(own, start + distance)))

    def _loads_of(self, object_: n.Object) -> Iterator[_Load]:
        rows = [line.row for line in self._lines(object_)]
        for turn in range(self.width):
            place = build.plus(self.lane, turn * self.lanes)
            column = self._column(object_, place)
            for at, row in enumerate(rows):
                yield self._load(build.access(object_, column, *row), build.expr(at), place, [])
        for start in range(0, self._overhang(object_) * len(rows), self.lanes):
            yield self._load_of_ends(object_, rows, build.plus(self.lane, start))

    def _load_of_ends(
        self, object_: n.Object, rows: list[tuple[n.Expr, ...]], number: n.Expr
    ) -> _Load:
        """The overhanging cells of all lines are numbered through, so that one load has many."""
        overhang, output = self._overhang(object_), self.writer.output
        at = build.saved("line", build.binary("/", number, overhang), output)
        place = build.plus(build.binary("%", number, overhang), self.lanes * self.width)
        chosen = rows[-1]
        for line, row in reversed(list(enumerate(rows[:-1]))):
            is_it = build.binary("==", at, line)
            pairs = zip(row, chosen, strict=True)
            chosen = tuple(
                own if own is other else build.select(is_it, own, other) for own, other in pairs
            )
        cell = build.access(object_, self._column(object_, place), *chosen)
        return self._load(cell, at, place, [build.binary("<", at, len(rows))])

    def _column(self, object_: n.Object, place: n.Expr) -> n.Expr:
        column = build.plus(build.binary("+", self.first, place), self.reach[object_].start)
        inside = build.builtin("clamp", column, 0, build.plus(self.sizes[object_][0], -1))
        return build.saved("column", inside, self.writer.output)

    def _load(self, cell: n.Access, line: n.Expr, place: n.Expr, tests: list[n.Expr]) -> _Load:
        at = build.binary("+", build.binary("*", line, self._pitch(cell.object)), place)
        variable = build.local(f"next_{cell.object.name}", cell.type, cell.precision)
        return _Load(variable, cell, build.index(self.arrays[cell.object], at), tests)
