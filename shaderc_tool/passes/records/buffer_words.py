"""A buffer of records, as an array of vectors of words."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.elements import ELEMENTS
from shaderc_tool.passes.records.parts import times
from shaderc_tool.passes.records.words import Address, Words


def view_as_words(object_: n.Object, base: str, width: int) -> n.Object:
    length = build.chain("*", (*object_.size, object_.element.components // width))
    element = ELEMENTS[base]._replace(components=width)
    return replace(object_, element=element, size=(length,), view_of=object_)


def position_of(cell: n.Access, size: Sequence[n.Expr]) -> n.Expr:
    position = build.linear_index(cell, size)
    return build.select(cell.only_if, position, 0) if cell.only_if else position


class BufferWords(Words):
    def __init__(self, object_: n.Object, size: Sequence[n.Expr], base: str, width: int) -> None:
        super().__init__(object_.name, base, width)
        self.object = object_
        self.size = size
        self.view = view_as_words(object_, base, width)

    def start_of(self, cell: n.Access) -> n.Expr:
        """The cell's first vector."""
        return times(position_of(cell, self.size), self.object.element.components // self.width)

    def vector(self, address: Address) -> n.Expr:
        return build.access(self.view, address.vector)
