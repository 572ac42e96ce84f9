"""Finds the loops of a flattened kernel whose rounds may run in any order, in any invocation."""

from __future__ import annotations

from collections.abc import Container, Iterable

from shaderc_tool.analysis import once
from shaderc_tool.analysis.disjoint_rounds import rounds_are_disjoint
from shaderc_tool.analysis.effects import (
    first_qualified,
    objects_written_by,
    own_effects,
    touches_objects,
)
from shaderc_tool.analysis.indices import IndexForm, indices_in
from shaderc_tool.analysis.liveness import live_before
from shaderc_tool.analysis.nests import (
    Nest,
    carried_by,
    has_rising_step,
    is_long,
    nest_of,
    outermost_loops,
    typical_values,
)
from shaderc_tool.analysis.ownership import accesses_in
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Values, evaluate
from shaderc_tool.ir.places import place_of
from shaderc_tool.ir.types import Array, base_of
from shaderc_tool.ir.walk import statements, symbols, walk
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.schedule import groups

_LEAST_ROUNDS = 10  # a shorter loop is unrolled
_LEAST_COMPUTING_ROUNDS = 256
_MOST_ROUNDS = 2_000_000_000  # which leaves an int room for rounding up


@once
def shareable_loops(kernel: n.Kernel) -> list[n.For]:
    """All of its long outermost loops. It declines unless each of them is shareable."""
    loops = team_loops(kernel)
    for variable in (variable for loop in loops for variable in unshareable_in(loop, kernel)):
        raise DeclinedError(
            f"'{variable.name}' passes from one round to the next,"
            f" and is no sum, product, minimum or maximum{_advice_on(variable)}"
        )
    objects_to_order(kernel, loops)
    return loops


@once
def team_loops(kernel: n.Kernel) -> list[n.For]:
    """All of its long outermost loops. It declines unless all lanes can run what is between."""
    if not (loops := long_loops(kernel, _LEAST_ROUNDS) or _computing_loops(kernel)):
        return []
    if first_qualified(kernel, "precise"):
        raise DeclinedError("`precise` keeps the order of its operations")
    for node in statements(*kernel.body):
        if isinstance(node, n.Invoke) and not (own_effects(node).atomics and node.result is None):
            raise DeclinedError(f"it uses the result of {node.call.name}()")
    return loops


def _computing_loops(kernel: n.Kernel) -> list[n.For]:
    """The long ones that accumulate what they compute, with no loads, as an integral does."""
    return [
        loop
        for loop in outermost_loops(kernel.body)
        if isinstance(loop, n.For) and has_rising_step(loop) and not touches_objects(loop)
        if (evaluate(nest_of(loop).rounds) or _MOST_ROUNDS) >= _LEAST_COMPUTING_ROUNDS
        if own_effects(loop.start).reads.isdisjoint(own_effects(loop).writes)
        if not unshareable_in(loop, kernel)
    ]


def unshareable_in(loop: n.For, kernel: n.Kernel) -> list[n.Symbol]:
    """The variables for which its rounds must run in order."""
    others = sorted(carried_by(loop).others, key=lambda each: each.name)
    return [variable for variable in others if not _is_scratch(variable, loop, kernel)]


def _advice_on(carried: n.Symbol) -> str:
    if isinstance(carried.type, Array):
        return "; a `temp` with a cell for each element may do in place of this array"
    if base_of(carried.type) == "float":
        return "; if it is a running mean or a rescaled sum, take plain sums in two loops"
    return ""


def long_loops(kernel: n.Kernel, least_rounds: int) -> list[n.For]:
    """The outermost ones. It declines unless any round's counter follows from the loop's head."""
    loops = []
    for loop in outermost_loops(kernel.body):
        if not is_long(loop, least_rounds):
            continue
        if not isinstance(loop, n.For) or not has_rising_step(loop):
            raise DeclinedError("a loop's rounds are not counted beforehand, in fixed steps")
        if not own_effects(loop.start).reads.isdisjoint(own_effects(loop).writes):
            raise DeclinedError("a loop changes the value that its counter starts from")
        loops.append(loop)
    return loops


def check_round_counts(kernel: n.Kernel, nests: Iterable[Nest], values: Values) -> None:
    """One `int` counts the rounds of a whole nest, which may be more than each loop's could."""
    known = typical_values(kernel, values)
    if any((evaluate(nest.rounds, known, wrap=False) or 0) > _MOST_ROUNDS for nest in nests):
        raise DeclinedError("its nested loops have more rounds than an int can count")


def _is_scratch(variable: n.Symbol, loop: n.For, kernel: n.Kernel) -> bool:
    """Whether each round sets it before using it, and nothing uses what the loop leaves in it."""
    rest: list[n.Statement] = []
    body = kernel.body
    while loop not in body:
        at = next(at for at, node in enumerate(body) if loop in statements(node))
        rest[:0] = body[at + 1 :]
        parts = (getattr(body[at], name) for name in body[at].parts)
        body = next(p for p in parts if isinstance(p, tuple) and loop in statements(*p))
    return variable not in live_before((*body[body.index(loop) :], *rest), set(), set())


def objects_to_order(
    kernel: n.Kernel, loops: list[n.For], in_order: Container[tuple[n.For, n.Object]] = ()
) -> set[n.Object]:
    """Those whose cells pass between lanes, and so need barriers between their uses.

    It declines if two rounds of one loop may share a cell, unless that loop touches the object
    `in_order`.
    """
    found = set()
    between = kernel.body
    for loop in loops:
        between = groups.with_replaced(between, loop, ())
    for object_ in objects_written_by(kernel):
        if _only_accumulates(kernel, object_):
            continue
        users = [loop for loop in loops if object_ in own_effects(loop).touches]
        if object_ in own_effects(*between).touches:
            if not users and _is_only_in_stores(between, object_):
                continue
        elif has_own_cells(kernel, users, object_) and not any(
            (loop, object_) in in_order for loop in users
        ):
            continue
        writers = (loop for loop in users if object_ in own_effects(loop).writes)
        stores = (node for node in between if object_ in own_effects(node).writes)
        if not (
            all(
                (w, object_) in in_order or rounds_are_disjoint(kernel, w, object_) for w in writers
            )
            and _is_only_in_stores(tuple(stores), object_)
        ):
            raise DeclinedError(f"a cell of '{object_.name}' may be touched in several rounds")
        if len(users) > 1 or object_ in own_effects(*between).touches:
            found.add(object_)
    return found


def has_own_cells(kernel: n.Kernel, loops: list[n.For], object_: n.Object) -> bool:
    """Whether each round has its own, which is the same in all these loops."""
    patterns = {
        _pattern(kernel, node, nest_of(loop))
        for loop in loops
        for node in walk(loop)
        if isinstance(node, n.Access) and node.object is object_
    }
    return len(patterns) == 1 and None not in patterns


def _only_accumulates(kernel: n.Kernel, object_: n.Object) -> bool:
    """Whether all of its accesses are by one atomic function, whose order does not matter."""
    calls = [node.call for node in statements(kernel) if isinstance(node, n.Invoke)]
    names = [call.name for call in calls if place_of(call.arguments[0]) is object_]
    is_unordered = len(set(names)) == 1 and names[0] not in ("atomicExchange", "atomicCompSwap")
    return is_unordered and len(names) == len(accesses_in(kernel)[object_])


def _is_only_in_stores(body: n.Body, object_: n.Object) -> bool:
    """As in `$y[i] += sum$`. The invocation that stores is then the only one to read it."""
    for node in statements(*body):
        heads = [child for child in node.children if isinstance(child, n.Expr)]
        if object_ in own_effects(*heads).reads and not is_store(node):
            return False
    return True


def is_store(node: n.Statement) -> bool:
    if isinstance(node, n.Assign):
        return isinstance(place_of(node.target), n.Object)
    return isinstance(node, n.Invoke)


def _pattern(kernel: n.Kernel, access: n.Access, nest: Nest) -> object:
    """Equal for accesses that touch one cell in equal rounds; None if rounds may share a cell."""
    indices, counters = indices_in(kernel), nest.counters
    forms = indices.of(access)

    def tells(form: IndexForm, counter: n.Symbol) -> bool:
        """Whether the index differs for each value of the counter."""
        if [axis for axis in form.strides if isinstance(axis, n.Symbol)] != [counter]:
            return False
        stride = indices.expression(form.strides[counter])
        if not stride or len(form.strides[counter]) != 1:
            return False
        # A product of sizes is never 0, since no object is empty.
        return all(symbol in kernel.sizes or symbol.constant for symbol in symbols(stride))

    is_regular = all(isinstance(axis, int) for form in forms for axis in form.irregular)
    axes = {axis for form in forms for axis in form.strides if isinstance(axis, n.Symbol)}
    if not is_regular or axes != set(counters):
        return None
    if not all(any(tells(form, counter) for form in forms) for counter in counters):
        return None
    levels: dict[object, str] = {counter: f"loop {at}" for at, counter in enumerate(counters)}
    heads = tuple(
        indices.numbering.form(part)
        for loop in nest.loops
        for part in (loop.start, loop.end, loop.step)
    )
    return heads, tuple(
        (frozenset((levels.get(a, a), s) for a, s in form.strides.items()), form.rest, form.offset)
        for form in forms
    )
