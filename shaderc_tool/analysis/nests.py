"""A nest of counted loops, seen as one run of rounds, and what passes from round to round.

    for (y < H) for (x < W) s += f(x, y);   →   H * W rounds, in which `s` is carried by `+`

That tells whether several invocations may each take some of the rounds.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from shaderc_tool.analysis import once
from shaderc_tool.analysis.effects import effects_of, own_effects, touches_objects
from shaderc_tool.analysis.loops import reductions_of, round_count
from shaderc_tool.analysis.numbering import Numbering, as_constant
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.arithmetic import MIRRORED
from shaderc_tool.ir.constants import Values, evaluate
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.ir.types import INT, UINT, Numeric, Type, base_of
from shaderc_tool.ir.walk import declared_by, is_same, statements, substitute

_MOST_COMPONENTS = 4
_MOST_SKIPPED_ROUNDS = 64
_MOST_FORMULA_NODES = 200


class Nest(NamedTuple):
    loops: tuple[n.For, ...]  # the outermost first
    body: n.Body  # of one round, with what stood between the loops

    @property
    def counters(self) -> list[n.Symbol]:
        return [loop.counter for loop in self.loops]

    @property
    def counts(self) -> list[n.Expr]:
        return list(map(count_of, self.loops))

    @property
    def rounds(self) -> n.Expr:
        return build.chain("*", self.counts)

    def counters_at(self, position: n.Expr) -> dict[n.Symbol, n.Expr]:
        """Each counter's value in that round."""
        values = {}
        for loop in reversed(self.loops):
            is_outermost, count = loop is self.loops[0], count_of(loop)
            place = position if is_outermost else build.binary("%", position, count)
            offset = build.binary("*", place, loop.step)
            values[loop.counter] = build.binary("+", loop.start, offset)
            position = build.binary("/", position, count)
        return dict(reversed(values.items()))


def count_of(loop: n.For) -> n.Expr:
    if (rounds := round_count(loop, {})) is not None:
        return build.expr(rounds)
    step = evaluate(loop.step)
    span = as_constant(Numbering().form(build.binary("-", loop.end, loop.start))[0])
    if step and span and span > 0:  # a negative one may have wrapped
        return build.expr(len(range(0, span, step)))
    if evaluate(loop.start) == 0 and evaluate(loop.step) == 1:
        return build.builtin("max", loop.end, 0)
    last = steps_within(build.plus(build.binary("-", loop.end, loop.start), -1), loop)
    return build.select(build.binary(">", loop.end, loop.start), build.plus(last, 1), 0)


def steps_within(distance: n.Expr, loop: n.For) -> n.Expr:
    """The whole steps in a distance from the loop's start."""
    start = evaluate(loop.start)
    if evaluate(loop.step) == 1 or (start is not None and start >= 0):
        return build.binary("/", distance, loop.step)
    # From a negative start, the distance may be too long for an `int`.
    steps = build.binary("/", build.convert(distance, UINT), build.convert(loop.step, UINT))
    return build.convert(steps, INT)


def has_rising_step(loop: n.For) -> bool:
    """A step that is known only at run time may be 0, or wrap."""
    return 0 < (evaluate(loop.step) or 0) < 2**20


@once
def nest_of(loop: n.For) -> Nest:
    """The loop, with those inner ones whose bounds are the same in each of its rounds."""
    if found := _sole_inner_loop(loop.body):
        inner, around = found
        nest, outside = nest_of(inner), own_effects(*around(()))
        own = {loop.counter, *map(declared_by, statements(*around(())))}
        heads = own_effects(*(part for each in nest.loops for part in each.children[:3]))
        if (
            has_rising_step(inner)
            and heads.reads.isdisjoint(own | own_effects(loop).writes)
            and all(isinstance(place, n.Symbol) for place in heads.reads)
            and own_effects(inner).writes.isdisjoint(own | outside.reads)
            and all(map(has_full_precision, (loop, inner)))
            and not _picks_components(inner)
            and not _is_sparse(around(()), nest)
        ):
            return Nest((loop, *nest.loops), around(nest.body))
    return Nest((loop,), loop.body)


def has_full_precision(loop: n.For) -> bool:
    """Narrower bounds could not hold the product of a nest's rounds."""
    return {loop.start.precision, loop.end.precision} <= {None, "highp"}


def _picks_components(loop: n.For) -> bool:
    """Such a loop is better unrolled, since a vector's component by a variable is slow."""
    return (round_count(loop, {}) or _MOST_COMPONENTS + 1) <= _MOST_COMPONENTS and any(
        isinstance(node, n.Assign) and isinstance(node.target, n.Index) for node in statements(loop)
    )


def _is_sparse(around: n.Body, inner: Nest) -> bool:
    """Whether data may skip a long inner loop, each of whose rounds would then ask again."""
    has_guard = any(isinstance(node, n.If) for node in around)
    rounds = evaluate(inner.rounds, wrap=False)
    is_short = rounds is not None and rounds <= _MOST_SKIPPED_ROUNDS
    return has_guard and any(map(touches_objects, around)) and not is_short


def _sole_inner_loop(body: n.Body) -> tuple[n.For, Callable[[n.Body], n.Body]] | None:
    """The loop that follows only declarations and guards, and what puts those around a body."""
    if not body or not all(isinstance(node, n.Declare) for node in body[:-1]):
        return None
    first, last = body[:-1], body[-1]
    match last:
        case n.For():
            return last, lambda inner: first + inner
        case n.Block(inside) if found := _sole_inner_loop(inside):
            return found[0], lambda inner: first + found[1](inner)
        case n.If(condition, inside, ()) if found := _sole_inner_loop(inside):
            return found[0], lambda inner: (*first, n.If(condition, found[1](inner)))
    return None


def outermost_loops(body: n.Body) -> Iterator[n.For | n.Loop]:
    for node in body:
        if isinstance(node, n.For | n.Loop):
            yield node
        elif isinstance(node, n.Block | n.If) and own_effects(node).loops:
            inside = node.body if isinstance(node, n.Block) else node.then + node.otherwise
            yield from outermost_loops(inside)


class Search(NamedTuple):
    """`if (value > best) { best = value; index = i; }`, with any comparison."""

    statement: n.If
    op: str  # by which a value is compared with the best
    best: n.Symbol
    companions: tuple[n.Symbol, ...]  # set along with it

    @property
    def variables(self) -> tuple[n.Symbol, ...]:
        return self.best, *self.companions


class Carried(NamedTuple):
    """The outer variables that a loop changes."""

    reductions: dict[n.Symbol, str]  # each with its operator
    searches: tuple[Search, ...]
    others: frozenset[n.Symbol]


@once
def carried_by(loop: n.For) -> Carried:
    own = set(map(declared_by, statements(loop)))
    changed = {p for p in own_effects(loop).writes if isinstance(p, n.Symbol)} - own
    reductions = {v: op for v, op in reductions_of(loop).items() if is_storable(v.type)}
    searches = tuple(
        search
        for node in statements(*loop.body)
        if isinstance(node, n.If)
        and (search := _search(node))
        and changed.issuperset(search.variables)
        and all(is_storable(v.type) and _is_only_in(v, node, loop) for v in search.variables)
    )
    searched = {variable for search in searches for variable in search.variables}
    return Carried(reductions, searches, frozenset(changed - reductions.keys() - searched))


def is_storable(type_: Type) -> bool:
    """Whether both shared memory and a buffer can pass it from one invocation to another."""
    is_plain = isinstance(type_, Numeric) and not type_.is_matrix
    return is_plain and base_of(type_) in ("float", "int", "uint")


def _search(node: n.If) -> Search | None:
    settings = {}
    for statement in node.then:
        match statement:
            case n.Assign(n.Name(variable), value, "") if variable not in settings:
                settings[variable] = value
            case _:
                return None
    test = node.condition
    if node.otherwise or not isinstance(test, n.Binary) or test.op not in MIRRORED:
        return None
    if not own_effects(*settings.values()).reads.isdisjoint(settings):
        return None
    for op, value, best in (
        (test.op, test.left, test.right),
        (MIRRORED[test.op], test.right, test.left),
    ):
        if isinstance(best, n.Name) and best.symbol in settings:
            is_exact = build.highest_precision([value.precision, best.precision]) == best.precision
            if is_exact and is_same(value, settings[best.symbol]):
                others = tuple(variable for variable in settings if variable is not best.symbol)
                return Search(node, op, best.symbol, others)
    return None


def _is_only_in(variable: n.Symbol, statement: n.Statement, root: n.Node) -> bool:
    if root is statement or variable not in own_effects(root).touches:
        return True
    has_body = isinstance(root, n.For | n.Loop | n.If | n.Block)
    return has_body and all(_is_only_in(variable, statement, child) for child in root.children)


def is_long(loop: n.For | n.Loop, least: int) -> bool:
    """Whether it touches memory, and may have at least that many rounds."""
    rounds = evaluate(nest_of(loop).rounds) if isinstance(loop, n.For) else None
    has_inner = isinstance(loop, n.For) and own_effects(*nest_of(loop).body).loops
    return touches_objects(loop) and (rounds is None or rounds >= least or has_inner)


@once
def fixed_integers(kernel: n.Kernel) -> dict[n.Symbol, n.Expr]:
    """The formulas of the variables that never change."""
    found: dict[n.Symbol, n.Expr] = {}
    for node in statements(*kernel.body):
        if isinstance(node, n.Declare) and node.value and node.symbol.type == INT:
            formula = substitute(node.value, found)
            isfixed = node.symbol not in effects_of(kernel).writes
            if isfixed and own_effects(formula).size <= _MOST_FORMULA_NODES:
                found[node.symbol] = formula
    return found


def typical_values(kernel: n.Kernel, values: Values, further_x: int = 0) -> Values:
    """The parameters' values, and those of unchanging variables for the grid's middle cell."""
    x, y, z = ((evaluate(side, values) or 0) // 2 for side in build.padded(kernel.grid))
    known, written = {**values, GID: (x + further_x, y, z)}, own_effects(kernel).writes
    for node in statements(*kernel.body):
        if isinstance(node, n.Declare) and node.value and node.symbol not in written:
            known[node.symbol] = evaluate(node.value, known)
    return known
