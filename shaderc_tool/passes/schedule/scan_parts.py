"""Cuts a running sum into parts, each of which starts from the totals of those before it.

    kernel k[R] { for (i < N) { s += f(i); store(i, s); } }
    →   kernel k[R, P] {
          for (p < P) { t = 0; for (i in part p) t += f(i); if (p < gid.y) s += t; }
          for (i in part gid.y) { s += f(i); store(i, s); }
        }

The caller moves the loop for `t` into a kernel of its own, so that each total is computed once.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from shaderc_tool.analysis.effects import objects_written_by, own_effects
from shaderc_tool.analysis.indices import indices_in
from shaderc_tool.analysis.nests import Nest, carried_by, is_storable
from shaderc_tool.analysis.variance import has_outside_effects, variance_in
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.ir.places import Place
from shaderc_tool.ir.types import INT
from shaderc_tool.ir.walk import fresh_copy, map_body, statements
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.schedule import groups
from shaderc_tool.passes.schedule.shareable import has_own_cells, unshareable_in


class Scan(NamedTuple):
    kernel: n.Kernel
    totalling: n.For  # the loop that adds up a part
    totals: list[n.Symbol]


def scan_in_parts(kernel: n.Kernel, loop: n.For, parts: int) -> Scan:
    """For a loop in the body of a flattened kernel."""
    if loop not in kernel.body or len(kernel.grid) > 2:
        raise DeclinedError("its loop is under a condition, or its grid has three axes")
    at, nest = kernel.body.index(loop), Nest((loop,), loop.body)
    before, after = kernel.body[:at], kernel.body[at + 1 :]
    _require_parts_apart(kernel, loop, before, after)
    sums, adding = _running_sums(loop, kernel)
    part, earlier = build.local("part", INT), build.local("earlier", INT)
    totals = {v: build.local(f"{v.name}_of_part", v.type) for v in sums}
    renamed = {variable: build.expr(total) for variable, total in totals.items()}
    totalling = _one_part(nest._replace(body=fresh_copy(adding, renamed)), earlier, parts)
    starts = (n.Declare(totals[v], groups.neutral(op, v.type)) for v, op in sums.items())
    takes = [n.Reduce(build.expr(v), renamed[v], op) for v, op in sums.items()]
    one_total = *starts, totalling, n.If(build.binary("<", earlier, part), tuple(takes))
    is_first, is_last = (build.binary("==", part, number) for number in (0, parts - 1))
    body = (
        *(n.If(is_first, (s,)) if has_outside_effects(own_effects(s)) else s for s in before),
        groups.counted_loop(earlier, 0, parts, 1, one_total),
        _one_part(nest, part, parts),
        *groups.only_if([is_last], after),
    )
    cell = [build.component(GID, a) if a < len(kernel.grid) else build.expr(0) for a in range(3)]
    own_part = {part: build.component(GID, len(kernel.grid))}
    body = groups.at_cell(n.Block(body), cell, own_part).body
    outer = body[len(before)]
    inner = outer.children[-2]
    assert isinstance(inner, n.For)
    grid = *kernel.grid, build.expr(parts)
    return Scan(replace(kernel, grid=grid, body=body, was_flat=True), inner, list(totals.values()))


def _one_part(nest: Nest, part: n.Symbol, parts: int) -> n.For:
    """All parts count the same rounds, so that teams can relay them."""
    turn, length = build.local("turn", INT), build.ceil_div(nest.rounds, parts)
    position = build.binary("+", build.binary("*", part, length), turn)
    counters = (n.Declare(*pair) for pair in nest.counters_at(position).items())
    body = fresh_copy((*counters, *nest.body), {})
    exists = (
        [] if groups.divides(parts, nest.rounds) else [build.binary("<", position, nest.rounds)]
    )
    return groups.counted_loop(turn, 0, length, 1, groups.only_if(exists, body))


def _require_parts_apart(kernel: n.Kernel, loop: n.For, before: n.Body, after: n.Body) -> None:
    """No part may touch a cell that another writes."""
    inside, written = own_effects(loop), set(objects_written_by(kernel))
    if variance_in(kernel).of(loop.start, loop.end) or inside.is_opaque:
        raise DeclinedError("its rounds differ from cell to cell, or call atomics")
    if not own_effects(*before).reads.isdisjoint(written):
        raise DeclinedError("the code before the loop reads what the kernel writes")
    for object_ in written & inside.touches:
        if object_ in own_effects(*after).touches or not has_own_cells(kernel, [loop], object_):
            raise DeclinedError(f"a cell of '{object_.name}' may be touched in several rounds")
    for node in before:
        if has_outside_effects(own_effects(node)) and not _starts(node, loop, kernel):
            raise DeclinedError("the code before the loop stores")


def _starts(node: n.Statement, loop: n.For, kernel: n.Kernel) -> bool:
    """Whether it stores to the cell just before those that the loop stores."""
    if not (isinstance(node, n.Assign) and isinstance(node.target, n.Access)):
        return False
    targets = (each.target for each in statements(loop) if isinstance(each, n.Assign))
    return any(
        indices_in(kernel).is_round_before(node.target, cell, loop, loop.start)
        for cell in targets
        if isinstance(cell, n.Access)
    )


def _running_sums(loop: n.For, kernel: n.Kernel) -> tuple[dict[n.Symbol, str], n.Body]:
    """Each carried variable's operator, and a round with only what accumulates into them."""
    reductions, searches, others = carried_by(loop)
    carried = [*reductions, *unshareable_in(loop, kernel)]
    sums: dict[n.Symbol, str] = {}
    # What depends on earlier rounds, or may have been stored.
    late: set[Place] = {*reductions, *others, *own_effects(loop).writes}

    def adding(node: n.Statement, is_late: bool) -> n.Body:
        match node:
            case n.Block(body):
                return map_body(body, lambda each: adding(each, is_late))
            case n.If(test, then, otherwise):
                is_late = is_late or not late.isdisjoint(own_effects(test).reads)
                arms = [
                    map_body(arm, lambda each: adding(each, is_late)) for arm in (then, otherwise)
                ]
                return () if is_late else (n.If(test, *arms),)
            case n.Declare(symbol) if is_late or not late.isdisjoint(own_effects(node).reads):
                late.add(symbol)
                return ()
            case n.Declare():
                return (node,)
            case n.Reduce(n.Name(variable), value, op) if variable in carried and not is_late:
                op = op.replace("-", "+")
                is_plain = is_storable(variable.type) and variable.precision == "highp"
                is_early = late.isdisjoint(own_effects(value).reads)
                if is_plain and is_early and sums.setdefault(variable, op) == op:
                    return (node,)
        if not own_effects(node).writes.isdisjoint(carried):
            raise DeclinedError("it carries more than running sums")
        return ()

    body = map_body(loop.body, lambda node: adding(node, False))
    if searches or not sums:
        raise DeclinedError("it carries more than running sums")
    return sums, body
