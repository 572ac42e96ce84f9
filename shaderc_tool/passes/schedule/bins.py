"""Sends the atomics on a small object to the group's own copy of it, in shared memory.

    atomicAdd($counts[i]$, 1u);   →   atomicAdd(counts_of_group[i], 1u);  …  add the copy to counts

Each invocation takes many cells, so that the group has more to count than the copy has cells.
"""

from __future__ import annotations

from collections import defaultdict
from math import prod
from typing import Any

from shaderc_tool.analysis.ownership import accesses_in
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Values, evaluate
from shaderc_tool.ir.types import INT, UINT
from shaderc_tool.ir.walk import rewrite_statements, statements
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


def binned_objects(kernel: n.Kernel, context: Context) -> dict[n.Object, tuple[str, int]]:
    """Each with its atomic function and its cells, for as many as fit in shared memory."""
    functions: dict[n.Object, list[str]] = defaultdict(list)
    for node in statements(*kernel.body):
        match node:
            case n.Invoke(n.Call(name, [n.Access(object_), _]), None) if name in _OPERATORS:
                functions[object_].append(name)
    room, found = context.profile.limit("max_shared_memory_bytes") // 2 // _WORD, {}
    for object_, names in functions.items():
        cells = _cells(context.sizes.get(object_, object_.size), context.values)
        is_only_use = len(set(names)) == 1 and len(names) == len(accesses_in(kernel)[object_])
        if is_only_use and cells and 0 < cells <= room:
            found[object_] = names[0], cells
            room -= cells
    if not found:
        raise DeclinedError(
            "its atomics are on large objects, of several kinds, or their results are used"
        )
    return found


def _cells(size: tuple[n.Expr, ...], values: Values) -> int | None:
    cells: int | None = evaluate(build.chain("*", size), values, wrap=False)
    return cells


def count_in_shared_memory(kernel: n.Kernel, context: Context) -> n.Kernel:
    _, group, _, _, rounds = context.schedule
    assert group
    if prod(group) != group[0]:
        raise DeclinedError("a group that counts in shared memory is one row")
    objects, lanes = binned_objects(kernel, context), group[0]
    copies = {
        o: groups.shared_array(f"{o.name}_of_group", o.element.type, cells)
        for o, (_, cells) in objects.items()
    }
    output: Output = []
    lane = build.saved("lane", groups.local_id(0), output)

    def redirected(node: Any) -> Any:
        match node:
            case n.Invoke(n.Call(name, [n.Access(object_) as cell, value])) if object_ in copies:
                before: Output = []
                size = context.sizes[object_]
                at = build.saved("bin", build.linear_index(cell, size), before)
                # With uniform sizes, the object may have grown past its copy.
                length = build.convert(build.expr(objects[object_][1]), UINT)
                is_copied = build.binary("<", build.convert(at, UINT), length)
                call = build.builtin(name, build.index(copies[object_], at), value)
                return *before, n.If(is_copied, (n.Invoke(call, span=node.span),), (node,))
        return node

    def each_bin(object_: n.Object, *, merges: bool) -> n.Statement:
        """The loop that empties the copy, or merges it into the object."""
        (name, cells), at = objects[object_], build.local("bin", INT)
        own = build.index(copies[object_], at)
        neutral = groups.neutral(_OPERATORS[name], object_.element.type)
        body: n.Body = (build.store(own, neutral),)
        if merges:
            merge = n.Invoke(build.builtin(name, build.access(object_, at), own))
            body = groups.only_if([build.binary("!=", own, neutral)], [merge])
        return groups.counted_loop(at, lane, cells, lanes, body)

    total, turn = build.chain("*", kernel.grid), build.local("turn", INT)
    one_turn: Output = []
    # The groups advance side by side, so that together they read memory in order.
    count = build.ceil_div(total, lanes * rounds)
    first = build.binary("+", build.binary("*", turn, count), groups.group_id(0))
    cell = build.saved("cell", build.binary("+", build.binary("*", first, lanes), lane), one_turn)
    coordinates = groups.coordinates_of(cell, kernel.grid, one_turn)
    work = groups.at_cell(rewrite_statements(n.Block(kernel.body), redirected), coordinates)
    tests = [] if groups.divides(lanes * rounds, total) else [build.binary("<", cell, total)]
    one_turn += groups.only_if(tests, work.body)
    output += *(each_bin(o, merges=False) for o in objects), groups.barrier()
    output += groups.counted_loop(turn, 0, rounds, 1, one_turn), groups.barrier()
    output += (each_bin(o, merges=True) for o in objects)
    context.notes.extend(
        f"the atomics on '{o.name}' go to a copy in shared memory" for o in objects
    )
    return groups.run_by_groups(kernel, [count], group, list(copies.values()), output)
