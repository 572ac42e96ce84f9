"""Sends the atomics on a small object to the group's own copy of it, in shared memory.

    atomicAdd($counts[i]$, 1u);   →   atomicAdd(counts_of_group[i], 1u);  …  add the copy to counts

Each invocation takes many cells, so that the group has more to count than the copy has cells.
Of a large object with a part for each row or image, a group copies the window that its cells use.
"""

from __future__ import annotations

from collections import defaultdict
from itertools import combinations
from math import gcd, prod
from typing import Any, NamedTuple

from shaderc_tool.analysis.effects import is_speculable, own_effects
from shaderc_tool.analysis.indices import indices_in
from shaderc_tool.analysis.nests import fixed_integers
from shaderc_tool.analysis.numbering import Polynomial, base_and_offset
from shaderc_tool.analysis.ownership import accesses_in
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Values, evaluate
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.ir.types import INT, UINT
from shaderc_tool.ir.walk import map_children, rewrite_statements, statements, substitute
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.schedule import groups
from shaderc_tool.passes.schedule.groups import Output

_OPERATORS = {
    "atomicAdd": "+",
    "atomicMin": "min",
    "atomicMax": "max",
    "atomicAnd": "&",
    "atomicOr": "|",
    "atomicXor": "^",
}
_WORD = 4
_LEAST_WINDOW, _LARGEST_WINDOW = 1024, 4096  # cells


class Copy(NamedTuple):
    """For the atomics of one function on one object."""

    object: n.Object
    function: str
    cells: int
    first: n.Expr | None = None  # of a window: a formula in `gid`, below which no cell counts


def copies_for(kernel: n.Kernel, context: Context) -> list[Copy]:
    """As many as fit in shared memory, and then perhaps a window of a further object."""
    uses: dict[n.Object, list[tuple[str, n.Access]]] = defaultdict(list)
    for node in statements(*kernel.body):
        match node:
            case n.Invoke(n.Call(name, [n.Access() as cell, _]), None) if name in _OPERATORS:
                uses[cell.object].append((name, cell))
    room = context.profile.limit("max_shared_memory_bytes") // _WORD
    found, large = list[Copy](), []
    for object_, own in uses.items():
        cells = _cells(context.sizes.get(object_, object_.size), context.values) or 0
        functions = dict(own)
        if cells <= 0 or len(own) < len(accesses_in(kernel)[object_]):
            continue
        if cells * len(functions) <= room and _functions_stay_apart(own, kernel):
            found += (Copy(object_, name, cells) for name in functions)
            room -= cells * len(functions)
        elif len(functions) == 1:
            large.append(own[0])
    for name, cell in large[:1] if room >= _LEAST_WINDOW else ():
        position = build.linear_index(cell, context.sizes[cell.object])
        first = _without_data(substitute(position, fixed_integers(kernel)))
        if GID in own_effects(first).reads:
            found.append(Copy(cell.object, name, min(room, _LARGEST_WINDOW), first))
    if not found:
        raise DeclinedError(
            "its atomics are on large objects, differ in kind on one cell, or have results in use"
        )
    return found


def _functions_stay_apart(uses: list[tuple[str, n.Access]], kernel: n.Kernel) -> bool:
    """Whether no cell gets two of them, as with a box's least and greatest x in `[0]` and `[1]`."""
    form = indices_in(kernel).numbering.form

    def differ(first: Polynomial, second: Polynomial) -> bool:
        (one, a), (other, b) = base_and_offset(first), base_and_offset(second)
        period = gcd(*(factor for _, factor in one | other))
        return bool((a - b) % period if period else a - b)

    places = [(name, [p for index in cell.indices for p in form(index)]) for name, cell in uses]
    return all(
        name == other or (len(first) == len(second) and any(map(differ, first, second)))
        for (name, first), (other, second) in combinations(places, 2)
    )


def _without_data(index: n.Expr) -> n.Expr:
    """With 0 for each term that the cell alone does not give."""
    is_steady = all(
        isinstance(place, n.Symbol) and (place is GID or _is_uniform(place))
        for place in own_effects(index).reads
    )
    if is_steady and is_speculable(index):
        return index
    if isinstance(index, n.Binary) and index.op in ("+", "*"):
        return map_children(index, _without_data)
    return build.expr(0)


def _is_uniform(symbol: n.Symbol) -> bool:
    return symbol.kind is n.Kind.PARAM or (
        symbol.kind is not n.Kind.LOCAL and bool(symbol.constant)
    )


def _cells(size: tuple[n.Expr, ...], values: Values) -> int | None:
    cells: int | None = evaluate(build.chain("*", size), values, wrap=False)
    return cells


def _corner_of(position: n.Expr, kernel: n.Kernel, output: Output) -> list[n.Expr]:
    """The cell at that position, or the start of its row, since the next row comes back there."""
    x, y, z = groups.coordinates_of(position, kernel.grid, output)
    return [x if len(kernel.grid) == 1 else build.expr(0), y, z]


def count_in_shared_memory(kernel: n.Kernel, context: Context) -> n.Kernel:
    _, group, _, _, rounds = context.schedule
    assert group
    if prod(group) != group[0]:
        raise DeclinedError("a group that counts in shared memory is one row")
    copies, lanes = copies_for(kernel, context), group[0]
    arrays = {
        copy: groups.shared_array(
            f"{copy.object.name}_of_group", copy.object.element.type, copy.cells
        )
        for copy in copies
    }
    by_use = {(copy.object, copy.function): copy for copy in copies}
    output: Output = []
    lane = build.saved("lane", groups.local_id(0), output)
    firsts = dict.fromkeys(copies, build.expr(0))
    for copy in copies:
        if copy.first:
            position = build.binary("*", groups.group_id(0), lanes * rounds)
            first = groups.at_cell(copy.first, _corner_of(position, kernel, output))
            firsts[copy] = build.saved("first_bin", first, output)

    def redirected(node: Any) -> Any:
        match node:
            case n.Invoke(n.Call(name, [n.Access(object_) as cell, value])) if copy := by_use.get(
                (object_, name)
            ):
                before: Output = []
                position = build.linear_index(cell, context.sizes[object_])
                at = build.saved("bin", build.binary("-", position, firsts[copy]), before)
                # It may lie outside a window, and with uniform sizes the object may have grown.
                length = build.convert(build.expr(copy.cells), UINT)
                is_copied = build.binary("<", build.convert(at, UINT), length)
                call = build.builtin(name, build.index(arrays[copy], at), value)
                return *before, n.If(is_copied, (n.Invoke(call, span=node.span),), (node,))
        return node

    def each_bin(copy: Copy, *, merges: bool) -> n.Statement:
        """The loop that empties the copy, or merges it into the object."""
        (object_, name, cells, _), at = copy, build.local("bin", INT)
        own = build.index(arrays[copy], at)
        neutral = groups.neutral(_OPERATORS[name], object_.element.type)
        body: n.Body = (build.store(own, neutral),)
        if merges:
            cell = build.access(object_, build.binary("+", firsts[copy], at))
            merge = n.Invoke(build.builtin(name, cell, own))
            body = groups.only_if([build.binary("!=", own, neutral)], [merge])
        return groups.counted_loop(at, lane, cells, lanes, body)

    total, turn = build.chain("*", kernel.grid), build.local("turn", INT)
    one_turn: Output = []
    # The groups advance side by side, so that together they read memory in order.
    count = build.ceil_div(total, lanes * rounds)
    first = build.binary("+", build.binary("*", turn, count), groups.group_id(0))
    if any(copy.first for copy in copies):  # but a window suits only neighbouring cells
        first = build.binary("+", build.binary("*", groups.group_id(0), rounds), turn)
    cell = build.saved("cell", build.binary("+", build.binary("*", first, lanes), lane), one_turn)
    coordinates = groups.coordinates_of(cell, kernel.grid, one_turn)
    work = groups.at_cell(rewrite_statements(n.Block(kernel.body), redirected), coordinates)
    tests = [] if groups.divides(lanes * rounds, total) else [build.binary("<", cell, total)]
    one_turn += groups.only_if(tests, work.body)
    output += *(each_bin(copy, merges=False) for copy in copies), groups.barrier()
    output += groups.counted_loop(turn, 0, rounds, 1, one_turn), groups.barrier()
    output += (each_bin(copy, merges=True) for copy in copies)
    for object_, copy in {copy.object: copy for copy in copies}.items():
        target = f"a window of '{object_.name}'" if copy.first else f"'{object_.name}'"
        context.notes.append(f"the atomics on {target} go to a copy in shared memory")
    return groups.run_by_groups(kernel, [count], group, list(arrays.values()), output)
