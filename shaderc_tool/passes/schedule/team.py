"""Gives each cell a team of invocations, which take its loops' rounds in turn.

    for (k < K) s += f(k); store(s);
        →   for (k = lane; k < K; k += lanes) s += f(k); s = total(s); if (lane == 0) store(s);

Every lane runs the code between the loops, so all of them hold the same values there. Their
partial results meet in a fixed order, so every run gives the same bits: `merging.py` writes that.
`relay.py` writes the loops whose rounds must run in order.
"""

from __future__ import annotations

from collections.abc import Mapping, Set
from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import is_speculable, own_effects
from shaderc_tool.analysis.nests import Nest, Search, carried_by, nest_of, outermost_loops
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.types import INT
from shaderc_tool.ir.walk import fresh_copy, rewrite_statements
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.schedule import Sharing, groups
from shaderc_tool.passes.schedule.groups import Output, only_if
from shaderc_tool.passes.schedule.merging import Merger
from shaderc_tool.passes.schedule.recurrence import (
    Recurrence,
    kept_objects,
    recurrences_in,
    with_exits_as_guards,
)
from shaderc_tool.passes.schedule.relay import Crew, Relay
from shaderc_tool.passes.schedule.shareable import (
    check_round_counts,
    is_store,
    objects_to_order,
    shareable_loops,
    team_loops,
)
from shaderc_tool.passes.schedule.shuffles import Results, cluster_for

Tests = tuple[n.Expr, ...]


def share_among_teams(kernel: n.Kernel, context: Context) -> n.Kernel:
    _, group, _, sharing, turns = context.schedule
    assert group
    lane_axis = 0 if sharing is Sharing.ROWS else 1
    lanes, cells = group[lane_axis], group[1 - lane_axis]
    if lanes < 2 or lanes.bit_count() > 1 or group[2] > 1 or context.schedule.tile.axes:
        raise DeclinedError("a team is a power of two, in a flat group, with no tile")
    recurrences = {}
    if turns > 1:
        kernel = with_exits_as_guards(kernel)
        recurrences = recurrences_in(kernel, context.sizes)
    loops = team_loops(kernel) if recurrences else shareable_loops(kernel)
    total = build.chain("*", kernel.grid)
    if not loops:
        raise DeclinedError("it has no long loop")
    check_round_counts(kernel, map(nest_of, loops), context.values)
    output: Output = []
    lane = build.saved("lane", groups.local_id(lane_axis), output)
    place = groups.local_id(1 - lane_axis) if cells > 1 else build.expr(0)
    first_cell = build.binary("*", groups.group_id(0), cells)
    cell = build.saved("cell", build.binary("+", first_cell, place), output)
    coordinates = groups.coordinates_of(cell, kernel.grid, output)
    tests: Tests = ()
    if not groups.divides(cells, total):
        tests = (build.saved("inside", build.binary("<", cell, total), output),)
    # Neighbours along x get neighbouring slots, which lie in different banks.
    first_slot, spacing = (build.binary("*", place, lanes), 1) if lane_axis == 0 else (place, cells)

    def cell_of(place: n.Expr, before: Output) -> list[n.Expr]:
        return groups.coordinates_of(build.binary("+", first_cell, place), kernel.grid, before)

    member = build.position_in([groups.local_id(0), groups.local_id(1)], group)
    crew = Crew(lanes, cells, turns, lane, place, member, cell_of)
    merger = Merger(
        crew,
        lambda member: build.binary("+", first_slot, build.binary("*", member, spacing)),
        cluster_for(lanes, spacing, lanes * cells, context.profile),
    )
    ordered = objects_to_order(kernel, loops, kept_objects(recurrences))
    team = _Team(loops, recurrences, ordered, crew, merger)
    team.body(kernel.body, tests)
    output += groups.at_cell(n.Block(tuple(team.output)), coordinates).body
    if len(recurrences) < len(loops):
        context.notes.append(f"a team of {lanes} shares each cell's loops")
    if merger.has_shuffled and merger.cluster:
        context.notes.append(f"{merger.cluster.lanes} lanes at a time merge within a subgroup")
    if recurrences:
        context.notes.append(
            f"a team of {lanes} loads and stores {lanes * turns} rounds at a time,"
            " for one invocation that runs them in order"
        )
        kernel = replace(kernel, shares_objects=bool(team.ordered))
    if isinstance(cell, n.Name):
        kernel = replace(kernel, cell_number=cell.symbol)
    arrays = [*team.arrays, *merger.arrays]
    return groups.run_by_groups(kernel, [build.ceil_div(total, cells)], group, arrays, output)


class _Team:
    def __init__(
        self,
        loops: list[n.For],
        recurrences: Mapping[n.For, Recurrence],
        ordered: Set[n.Object],
        crew: Crew,
        merger: Merger,
    ) -> None:
        self.loops = loops
        self.recurrences = recurrences
        self.ordered = ordered  # objects whose cells pass from one lane to another
        self.crew = crew
        self.lane = crew.lane
        self.lanes = crew.lanes
        self.merger = merger
        self.leads = build.binary("==", crew.lane, 0)
        self.arrays: list[n.Symbol] = []
        self.output: Output = []

    def body(self, body: n.Body, tests: Tests) -> None:
        """A branch around a shared loop becomes a flag, since all must reach the barriers."""
        for node in body:
            if not self.ordered.isdisjoint(own_effects(node).touches):
                self.output.append(groups.barrier())
            if isinstance(node, n.For) and node in self.recurrences:
                relay = Relay(self.recurrences[node], self.crew, tests)
                self.output += relay.body()
                self.arrays += relay.arrays
            elif isinstance(node, n.For) and node in self.loops:
                self._shared_loop(node, tests)
            elif not any(loop in self.loops for loop in outermost_loops((node,))):
                self._in_every_lane(node, tests)
            elif isinstance(node, n.Block):
                self.body(node.body, tests)
            elif isinstance(node, n.If):
                condition = build.chain("&&", (*tests, node.condition))
                taken = build.saved("taken", condition, self.output)
                self.body(node.then, (taken,))
                self.body(node.otherwise, (*tests, build.negation(taken)))

    def _in_every_lane(self, node: n.Statement, tests: Tests) -> None:
        def by_leader(inner: n.Statement) -> Any:
            return only_if([self.leads], [inner]) if is_store(inner) else inner

        if is_store(node):
            self.output += only_if((*tests, self.leads), [node])
        elif not isinstance(node, n.Declare):
            self.output += only_if(tests, [rewrite_statements(node, by_leader)])
        elif node.value and tests and not is_speculable(node):
            self.output.append(replace(node, value=groups.blank(node.symbol)))
            self.output += only_if(tests, [build.store(node.symbol, node.value)])
        else:
            self.output.append(node)

    def _shared_loop(self, loop: n.For, tests: Tests) -> None:
        reductions, searches, _ = carried_by(loop)
        restarts = groups.restarts(reductions)
        self.output += only_if((*tests, build.binary("!=", self.lane, 0)), restarts)
        # Of equal values, the round in which each was found tells which one the loop would keep.
        found_in = {search: build.local("found_in", INT) for search in searches}
        self.output += (n.Declare(variable, build.expr(-1)) for variable in found_in.values())
        self.output += only_if(tests, self._own_rounds(nest_of(loop), found_in))

        def merged(other: Results) -> n.Body:
            sums = [build.store(v, other[v], op) for v, op in reductions.items()]
            return *sums, *(_better_of(search, at, other) for search, at in found_in.items())

        searched = [v for search, at in found_in.items() for v in (*search.variables, at)]
        if variables := [*reductions, *searched]:
            self.output += self.merger.combined(variables, merged, tests)

    def _own_rounds(self, nest: Nest, found_in: dict[Search, n.Symbol]) -> n.Body:
        def one_round(position: n.Expr) -> n.Body:
            def noted(node: n.Statement) -> n.Statement:
                for search, variable in found_in.items():
                    if node is search.statement:
                        then = (*search.statement.then, build.store(variable, position))
                        return replace(search.statement, then=then)
                return node

            counters = [n.Declare(*pair) for pair in nest.counters_at(position).items()]
            return fresh_copy((*counters, *rewrite_statements(n.Block(nest.body), noted).body), {})

        if (count := evaluate(nest.rounds)) is None:
            position = build.local("position", INT)
            before: Output = []
            end = build.saved("rounds", nest.rounds, before)
            return *before, groups.counted_loop(
                position, self.lane, end, self.lanes, one_round(build.expr(position))
            )
        # Turns that all lanes take need no guard, so their loads can be in flight together.
        turns, rest = divmod(count, self.lanes)
        turn = build.local("turn", INT)
        position_in_turn = build.binary("+", build.binary("*", turn, self.lanes), self.lane)
        rounds: n.Body = (groups.counted_loop(turn, 0, turns, 1, one_round(position_in_turn)),)
        if rest:
            last = one_round(build.plus(self.lane, count - rest))
            rounds += only_if([build.binary("<", self.lane, rest)], last)
        return rounds


def _better_of(search: Search, found_in: n.Symbol, other: Results) -> n.Statement:
    """`>` keeps the first of equal values, and `>=` the last."""
    best, keeps_first = search.best, search.op in ("<", ">")
    is_better = build.binary(search.op[0], other[best], best)
    is_tie = build.binary("==", other[best], best)
    wins_tie = build.binary("<" if keeps_first else ">", other[found_in], found_in)
    test = build.binary("||", is_better, build.binary("&&", is_tie, wins_tie))
    return n.If(test, tuple(build.store(v, other[v]) for v in (*search.variables, found_in)))
