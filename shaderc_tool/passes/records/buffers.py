"""Sees a buffer of records as one of vectors of words, as wide as every access allows.

    struct P { vec3 pos; int id; vec4 colour; };
    $ps[i].pos$   →   uintBitsToFloat($ps[2 * i]$.xyz), where `ps` is an array of uvec4

A shader declares a buffer in one way, so the narrowest access decides for the whole kernel.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from math import gcd
from typing import Any

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.analysis.quads import QUAD
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.elements import ELEMENTS
from shaderc_tool.ir.places import place_of, targets
from shaderc_tool.ir.types import base_of, words_of
from shaderc_tool.ir.walk import map_children, walk
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.records.atomics import COMPARING
from shaderc_tool.passes.records.parts import (
    Part,
    is_in_record_cell,
    parts_of,
    times,
)
from shaderc_tool.passes.records.rewriting import RecordRewriter
from shaderc_tool.passes.records.words import Address, Words


def records_in(*code: n.Node) -> list[n.Object]:
    touched = (place for place in own_effects(*code).touches if isinstance(place, n.Object))
    return sorted((each for each in touched if each.element.record), key=lambda each: each.name)


def view_as_words(object_: n.Object, base: str, width: int) -> n.Object:
    length = build.chain("*", (*object_.size, object_.element.components // width))
    element = ELEMENTS[base]._replace(components=width)
    return replace(object_, element=element, size=(length,), view_of=object_)


class BufferWords(Words):
    def __init__(self, view: n.Object) -> None:
        super().__init__(view.name, view.element.channel.base, view.element.components)
        self.view = view

    def vector(self, address: Address) -> n.Expr:
        return build.access(self.view, address.vector)


def access_records_as_words(kernel: n.Kernel, context: Context) -> n.Kernel:
    memories = {
        object_: BufferWords(
            view_as_words(object_, _base(kernel, object_), _width(kernel, object_, context))
        )
        for object_ in records_in(kernel)
    }
    if not memories:
        return kernel
    rewriter = _Rewriter(memories, context)
    return rewriter.with_accessors(map_children(kernel, rewriter.visit))


def _base(kernel: n.Kernel, object_: n.Object) -> str:
    """That of an atomic which compares, since it takes a loop on words of the other kind."""
    for node in walk(kernel):
        match node:
            case n.Call(name, [target, _], ["atomic", _]) if name in COMPARING:
                if place_of(target) is object_:
                    return base_of(target.type) or "uint"
    return object_.element.channel.base


def _width(kernel: n.Kernel, object_: n.Object, context: Context) -> int:
    if object_ in own_effects(kernel).atomics:
        return 1
    width = gcd(QUAD, object_.element.components)
    for part in _parts_used(kernel, object_):
        width = gcd(width, part.step)
    if object_ in context.contested:
        # A driver may store a vector's lanes by rewriting all of it, which undoes others' writes.
        written = (target for node in walk(kernel) for target, _ in targets(node))
        for part in (p for t in written if place_of(t) is object_ for p in parts_of(t)):
            width = gcd(width, part.offset, words_of(part.type))
    return width


def _parts_used(node: n.Node, object_: n.Object) -> Iterable[Part]:
    pending = [node]
    while pending:
        node = pending.pop()
        if isinstance(node, n.Field) and node.name == build.LENGTH:
            continue
        if isinstance(node, n.Expr) and place_of(node) is object_:
            for part in parts_of(node):
                yield part
                pending += [*part.root.children, *(each.value for each in part.subscripts)]
        else:
            pending += node.children


class _Rewriter(RecordRewriter):
    def __init__(self, memories: dict[n.Object, BufferWords], context: Context) -> None:
        super().__init__()
        self.memories.update(memories.items())
        self.sizes = context.sizes

    def is_in_record(self, node: n.Expr) -> bool:
        return is_in_record_cell(node)

    def visit(self, node: Any) -> Any:
        is_apart = isinstance(node, n.Statement) and not records_in(node)
        return node if is_apart else super().visit(node)

    def locate(self, part: Part) -> tuple[Words, Address]:
        cell = map_children(part.root, self.visit)
        assert isinstance(cell, n.Access)
        words, position = (
            self.memories[cell.object],
            build.linear_index(cell, self.sizes[cell.object]),
        )
        first = times(position, cell.object.element.components // words.width)
        start = part.with_subscripts(lambda each: self.visit(each.value)).start(words.width, first)
        if cell.only_if:
            start = build.select(cell.only_if, start, 0)
        return words, Address(start, part.offset % words.width)
