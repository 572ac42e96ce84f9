"""Sees a buffer of records as one of vectors of words, as wide as every access allows.

    struct P { vec3 pos; int id; vec4 colour; };
    $ps[i].pos$   →   uintBitsToFloat($ps[2 * i]$.xyz), where `ps` is an array of uvec4

A shader declares a buffer in one way, so the narrowest access decides for the whole kernel.
"""

from __future__ import annotations

from collections.abc import Mapping
from math import gcd
from typing import Any

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.analysis.quads import QUAD
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.places import place_of, targets
from shaderc_tool.ir.types import base_of, words_of
from shaderc_tool.ir.walk import map_children, walk
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.records.atomics import COMPARING
from shaderc_tool.passes.records.buffer_words import BufferWords
from shaderc_tool.passes.records.copies import forward_copies
from shaderc_tool.passes.records.holding import hold_cells
from shaderc_tool.passes.records.parts import (
    Part,
    is_in_record_cell,
    parts_of,
    parts_used,
    records_in,
)
from shaderc_tool.passes.records.rewriting import RecordRewriter
from shaderc_tool.passes.records.words import Address, Words


def access_records_as_words(kernel: n.Kernel, context: Context) -> n.Kernel:
    if not (objects := records_in(kernel)):
        return kernel
    if context.optimises:
        kernel = forward_copies(kernel, context)
    buffers = {
        o: BufferWords(o, context.sizes[o], _base(kernel, o), _width(kernel, o, context))
        for o in objects
    }
    for words in buffers.values() if context.optimises else ():
        kernel = hold_cells(kernel, words)
    rewriter = _Rewriter(buffers)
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
    steps = (part.step for part in parts_used(kernel, object_))
    width = gcd(QUAD, object_.element.components, *steps)
    if object_ in context.contested:
        # A driver may store a vector's lanes by rewriting all of it, which undoes others' writes.
        written = (target for node in walk(kernel) for target, _ in targets(node))
        for part in (p for t in written if place_of(t) is object_ for p in parts_of(t)):
            width = gcd(width, part.offset, words_of(part.type))
    return width


class _Rewriter(RecordRewriter):
    def __init__(self, buffers: Mapping[n.Object, BufferWords]) -> None:
        super().__init__()
        self.buffers = buffers
        self.memories.update(buffers.items())

    def is_in_record(self, node: n.Expr) -> bool:
        return is_in_record_cell(node)

    def visit(self, node: Any) -> Any:
        is_apart = isinstance(node, n.Statement) and not records_in(node)
        return node if is_apart else super().visit(node)

    def locate(self, part: Part) -> tuple[Words, Address]:
        cell = map_children(part.root, self.visit)
        assert isinstance(cell, n.Access)
        words, part = self.buffers[cell.object], part.with_subscripts(lambda s: self.visit(s.value))
        start = part.start(words.width, words.start_of(cell))
        return words, Address(start, part.offset % words.width)
