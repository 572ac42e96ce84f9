"""Has teams load and store for a loop whose rounds must run in order, a batch at a time.

    fetch(0);
    for (each batch) { stage it; fetch(the next); barrier; if (runner) run it; barrier; store it; }

Each cell has a runner, which finds its values in shared memory. The runners are the group's first
invocations, and so run in step. The variables of the loop go to them, and come back afterwards.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from shaderc_tool.analysis.effects import can_read_ahead, own_effects
from shaderc_tool.analysis.nests import is_storable
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import zero
from shaderc_tool.ir.types import BOOL, INT, Array, Type
from shaderc_tool.ir.walk import declared_by, fresh_copy, scoped, statements, substitute, symbols
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.schedule import groups
from shaderc_tool.passes.schedule.groups import Output, only_if
from shaderc_tool.passes.schedule.recurrence import Recurrence, Transfer

_BANKS = 32
_MOST_ELEMENTS = 64  # of an array that goes to a runner


class Crew(NamedTuple):
    """A group of teams, as one of its invocations sees it."""

    lanes: int  # in a team
    teams: int
    turns: int  # the rounds of a batch for which a lane loads and stores
    lane: n.Expr
    team: n.Expr
    member: n.Expr  # its place in the group
    cell_of: Callable[[n.Expr, Output], list[n.Expr]]  # gives a team's coordinates


def slots_for(recurrence: Recurrence) -> dict[n.Symbol, n.Symbol]:
    """For each load and store, the one whose array it uses. A result takes a load's place."""
    slots = {load.variable: load.variable for load in recurrence.loads}
    free = list(slots)
    for variable, *_ in recurrence.stores:
        slots[variable] = next((each for each in free if each.type == variable.type), variable)
        free = [each for each in free if each is not slots[variable]]
    return slots


def passed_variables(recurrence: Recurrence) -> list[n.Symbol]:
    """Those from before the loop that its runner uses. It declines unless they can be passed."""
    nest = recurrence.nest
    own = {*map(declared_by, statements(*nest.body)), *nest.counters, *slots_for(recurrence)}
    heads = (part for loop in nest.loops for part in (loop.start, loop.end))
    found = [
        variable
        for variable in symbols(*nest.body, *heads)
        if variable.kind in (n.Kind.LOCAL, n.Kind.GLOBAL) and not variable.constant
        if variable not in own
    ]
    for variable in found:
        if not _parts_of(variable):
            raise DeclinedError(f"'{variable.name}' cannot pass through shared memory")
    return found


def _parts_of(variable: n.Symbol) -> list[n.Expr]:
    match variable.type:
        case Array(element, int(length)) if length <= _MOST_ELEMENTS and is_storable(element):
            return [build.index(variable, at) for at in range(length)]
    return [build.expr(variable)] if is_storable(_stored_as(variable.type)) else []


def _stored_as(type_: Type) -> Type:
    return INT if type_ == BOOL else type_


class Relay:
    def __init__(self, recurrence: Recurrence, crew: Crew, tests: Sequence[n.Expr]) -> None:
        """`tests` tell whether this invocation's cell comes to the loop."""
        self.recurrence, self.nest, self.crew, self.tests = recurrence, recurrence.nest, crew, tests
        self.length = crew.lanes * crew.turns  # of a batch
        # Neither the runners nor the lanes of neighbouring teams then meet in a bank.
        self.pitch = self.length + crew.lanes % _BANKS + 1
        slots = slots_for(recurrence)
        arrays = {
            each: groups.shared_array(f"{each.name}_batch", each.type, crew.teams * self.pitch)
            for each in dict.fromkeys(slots.values())
        }
        self.staged = {variable: arrays[owner] for variable, owner in slots.items()}
        self.arrays = list(arrays.values())  # in shared memory
        self.fetched = {
            (load.variable, turn): replace(load.variable)
            for load in recurrence.loads
            for turn in range(crew.turns)
        }
        self.is_runner = build.binary("<", crew.member, crew.teams)

    def body(self) -> n.Body:
        output: Output = []
        variables, crew = passed_variables(self.recurrence), self.crew
        comes = build.temporary("comes", build.chain("&&", self.tests or [True]))
        if self.tests:
            output.append(comes)
            variables.append(comes.symbol)
        own = {variable: replace(variable, kind=n.Kind.LOCAL) for variable in variables}
        boxes = {variable: self._box(variable) for variable in variables}
        changed = [v for v in variables if v in own_effects(*self.nest.body).writes]

        output += (n.Declare(each, groups.blank(each)) for each in own.values())
        output += (n.Declare(each, zero(each.type)) for each in self.fetched.values())
        output += only_if([build.binary("==", crew.lane, 0)], _put(boxes, crew.team, {}, variables))
        count = build.saved("batches", build.ceil_div(self.nest.rounds, self.length), output)
        output += *self._fetch(build.expr(0), count), groups.barrier()
        output += only_if([self.is_runner], _taken(boxes, crew.member, own, variables))
        runs = [self.is_runner, *([build.expr(own[comes.symbol])] if self.tests else [])]
        output.append(self._batches(count, runs, own))
        if changed:
            output += only_if([self.is_runner], _put(boxes, crew.member, own, changed))
            output += groups.barrier(), *_taken(boxes, crew.team, {}, changed)
        return scoped(tuple(output))

    def _box(self, variable: n.Symbol) -> n.Symbol:
        parts = _parts_of(variable)
        element, length = _stored_as(parts[0].type), len(parts) * self.crew.teams
        self.arrays.append(groups.shared_array(f"{variable.name}_of_team", element, length))
        return self.arrays[-1]

    def _batches(self, count: n.Expr, runs: list[n.Expr], own: Copies) -> n.Statement:
        batch = build.local("batch", INT)
        number, steps = build.expr(batch), Output()
        for (variable, turn), value in self.fetched.items():
            steps.append(build.store(self._own_slot(variable, turn), value))
        steps += *self._fetch(build.plus(number, 1), count), groups.barrier()
        steps += only_if(runs, self._run(number, own))
        if not (flag := self.recurrence.exit_flag):
            steps += groups.barrier(), *self._store(number)
            return groups.counted_loop(batch, 0, count, 1, steps)
        # The group leaves when all its runners have. Their number is the same for all who read it.
        self.arrays.append(going := groups.shared_array("is_going", INT, self.crew.teams))
        is_going = build.convert(build.chain("&&", [*runs[1:], own[flag]]), INT)
        steps += only_if(runs[:1], [build.store(build.index(going, self.crew.member), is_going)])
        steps += groups.barrier(), *self._store(number)
        left = build.local("runners_left", INT)
        flags = (build.index(going, team) for team in range(self.crew.teams))
        steps.append(build.store(left, build.chain("+", flags)))
        test = build.binary("&&", build.binary(">", left, 0), build.binary("<", batch, count))
        start = n.Declare(batch, build.expr(0)), n.Declare(left, build.expr(1))
        return n.Loop(start, test, tuple(steps), (build.store(batch, 1, "+"),))

    def _own_step(self, turn: int) -> n.Expr:
        return build.plus(self.crew.lane, turn * self.crew.lanes)

    def _slot(self, variable: n.Symbol, team: n.Expr, step: n.Expr) -> n.Expr:
        place = build.binary("+", build.binary("*", team, self.pitch), step)
        return build.index(self.staged[variable], place)

    def _own_slot(self, variable: n.Symbol, turn: int) -> n.Expr:
        return self._slot(variable, self.crew.team, self._own_step(turn))

    def _in_turns(self, batch: n.Expr, transfers: list[Transfer]) -> Iterator[tuple[int, Transfer]]:
        """Each as it is in this lane's rounds of the batch."""
        for turn in range(self.crew.turns):
            position = build.binary(
                "+", build.binary("*", batch, self.length), self._own_step(turn)
            )
            counters, exists = self.nest.counters_at(position), []
            if not groups.divides(self.length, self.nest.rounds):
                exists.append(build.binary("<", position, self.nest.rounds))
            for variable, cell, guards in transfers:
                tests = (*exists, *(substitute(guard, counters) for guard in guards))
                yield turn, Transfer(variable, substitute(cell, counters), tests)

    def _fetch(self, batch: n.Expr, count: n.Expr) -> n.Body:
        loads = []
        for turn, (variable, cell, guards) in self._in_turns(batch, self.recurrence.loads):
            loads.append(build.store(self.fetched[variable, turn], self._guarded(cell, guards)))
        return only_if([*self.tests, build.binary("<", batch, count)], loads)

    def _guarded(self, cell: n.Access, guards: Sequence[n.Expr]) -> n.Expr:
        """A choice would wait for the load, so a safe cell is read instead where there is one."""
        if not guards:
            return cell
        test, is_written = build.chain("&&", guards), cell.object in self.recurrence.written
        if can_read_ahead(cell) and not is_written:
            return replace(cell, only_if=test)
        return build.select(test, cell, zero(cell.type))

    def _store(self, batch: n.Expr) -> n.Body:
        stores: Output = []
        for turn, (variable, cell, guards) in self._in_turns(batch, self.recurrence.stores):
            stores += only_if(guards, [build.store(cell, self._own_slot(variable, turn))])
        return only_if(self.tests, stores)

    def _run(self, batch: n.Expr, own: Copies) -> n.Body:
        output: Output = []
        recurrence, member, step = self.recurrence, self.crew.member, build.local("step", INT)
        cell = self.crew.cell_of(member, output)
        first = build.saved("first", build.binary("*", batch, self.length), output)
        count = build.expr(self.length)
        if not groups.divides(self.length, self.nest.rounds):
            left = build.builtin("min", count, build.binary("-", self.nest.rounds, first))
            count = build.saved("steps", left, output)
        slots = {
            variable: self._slot(variable, member, build.expr(step)) for variable in self.staged
        }
        counters = self.nest.counters_at(build.binary("+", first, step))
        one_round = (
            *(n.Declare(*pair) for pair in counters.items()),
            *(n.Declare(load.variable, slots[load.variable]) for load in recurrence.loads),
            *(n.Declare(each.variable, zero(each.cell.type)) for each in recurrence.stores),
            *self.nest.body,
            *(build.store(slots[each.variable], each.variable) for each in recurrence.stores),
        )
        values = {variable: build.expr(copy) for variable, copy in own.items()}
        rounds = groups.at_cell(n.Block(fresh_copy(one_round, values)), cell).body
        return *output, groups.counted_loop(step, 0, count, 1, rounds)


Copies = dict[n.Symbol, n.Symbol]  # a runner's variable for each of the kernel's


def _pairs(
    boxes: Copies, team: n.Expr, own: Copies, variables: list[n.Symbol]
) -> Iterator[tuple[n.Expr, n.Expr]]:
    """Each part of a variable, with its place in shared memory."""
    for variable in variables:
        parts = _parts_of(own.get(variable, variable))
        first = build.binary("*", team, len(parts))
        for at, part in enumerate(parts):
            yield part, build.index(boxes[variable], build.plus(first, at))


def _put(boxes: Copies, team: n.Expr, own: Copies, variables: list[n.Symbol]) -> Output:
    pairs = _pairs(boxes, team, own, variables)
    return [build.store(place, build.convert(part, place.type)) for part, place in pairs]


def _taken(boxes: Copies, team: n.Expr, own: Copies, variables: list[n.Symbol]) -> Output:
    pairs = _pairs(boxes, team, own, variables)
    return [build.store(part, build.convert(place, part.type)) for part, place in pairs]
