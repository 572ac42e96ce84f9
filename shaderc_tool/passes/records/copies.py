"""Reads a record's fields from memory, in place of a copy that would not stay in registers.

    Table t = $tables[i]$;  …  t.values[k]   →   int t_at = i;  …  $tables[t_at].values[k]$

Schedules make such copies, since they load whole cells.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.places import place_of
from shaderc_tool.ir.types import INT, is_vector, words_of
from shaderc_tool.ir.walk import rewrite, statements, walk
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.records.buffer_words import position_of
from shaderc_tool.passes.records.parts import MOST_WORDS_SPELLED_OUT, records_in

_MOST_WORDS_SCHEDULED = 1024


def decline_records_over(words: int, objects: Iterable[n.Object]) -> None:
    for object_ in objects:
        if object_.element.components > words:
            raise DeclinedError(f"the cells of '{object_.name}' are too large")


def decline_huge_records(kernel: n.Kernel) -> None:
    """A schedule may spell out a whole cell, as the zeros that a guarded load gives."""
    decline_records_over(_MOST_WORDS_SCHEDULED, records_in(kernel))


def forward_copies(kernel: n.Kernel, context: Context) -> n.Kernel:
    changing = own_effects(kernel).writes
    subscripted = {
        place_of(node)
        for node in walk(kernel)
        if isinstance(node, n.Index) and not is_vector(node.base.type)
        if evaluate(node.index) is None
    }
    cells: dict[n.Symbol, tuple[n.Object, n.Symbol]] = {}  # each copy's object, and its position
    for node in statements(kernel):
        match node:
            case n.Declare(copy, n.Access(object_)) if object_.element.record:
                is_costly = copy in subscripted or words_of(copy.type) > MOST_WORDS_SPELLED_OUT
                if is_costly and changing.isdisjoint((copy, object_)):
                    cells[copy] = object_, build.local(f"{copy.name}_at", INT)

    def change(node: Any) -> Any:
        match node:
            case n.Declare(copy, n.Access(object_) as cell) if copy in cells:
                return n.Declare(cells[copy][1], position_of(cell, context.sizes[object_]))
            case n.Name(copy) if copy in cells:
                return build.access(*cells[copy], span=node.span)
        return node

    return rewrite(kernel, change) if cells else kernel
