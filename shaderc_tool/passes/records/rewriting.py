"""Goes through a kernel, and replaces each read, write and atomic on a record's part."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.places import reusable, without_operator
from shaderc_tool.ir.types import Struct, words_of
from shaderc_tool.ir.walk import map_body, map_children
from shaderc_tool.passes.records.atomics import atomic_on_word
from shaderc_tool.passes.records.parts import MOST_WORDS_SPELLED_OUT, Part, parts_of
from shaderc_tool.passes.records.words import Address, Words, loop_over


class RecordRewriter(ABC):
    """A subclass says which expressions are in records, and where their words are."""

    def __init__(self) -> None:
        self.memories: dict[object, Words] = {}  # all that `locate` has given

    def with_accessors(self, kernel: n.Kernel) -> n.Kernel:
        """With the functions that the loads and stores call."""
        added = [f for words in self.memories.values() for f in words.functions.values()]
        return replace(kernel, functions=(*added, *kernel.functions)) if added else kernel

    @abstractmethod
    def is_in_record(self, node: n.Expr) -> bool: ...

    @abstractmethod
    def locate(self, part: Part) -> tuple[Words, Address]:
        """It must `visit` the indices and the subscripts that it uses."""

    def atomic_word(self, part: Part) -> tuple[Words, Address]:
        return self.locate(part)

    def visit(self, node: Any) -> Any:
        match node:
            case n.Assign(target, value) if self.is_in_record(target):
                if self.is_in_record(value) and words_of(value.type) > MOST_WORDS_SPELLED_OUT:
                    return map_body(_copied_in_parts(target, value), self.visit)
                return self._stored(node)
            case n.Call(arguments=[target, *rest], modes=["atomic", *_]):
                if self.is_in_record(target):
                    call = replace(node, arguments=(target, *map(self.visit, rest)))
                    return atomic_on_word(call, *self.atomic_word(*parts_of(target)))
            case n.Field(base, build.LENGTH) if self.is_in_record(base):
                return build.expr(build.part_count(base.type) or 0, node.span)
            case n.Expr() if self.is_in_record(node):
                return self._loaded(node)
        return self.visit_other(node)

    def visit_other(self, node: Any) -> Any:
        return map_children(node, self.visit)

    def _loaded(self, node: n.Expr) -> n.Expr:
        values = []
        for part in parts_of(node):
            words, address = self.locate(part)
            values.append(words.load(part.type, address))
        value = values[0] if len(values) == 1 else build.construct(node.type, *values)
        return replace(value, span=node.span)

    def _stored(self, node: n.Assign) -> n.Body:
        before: list[n.Statement] = []
        if node.op:
            node = without_operator(node, before)
        target, values = node.target, [build.convert(node.value, node.target.type)]
        if len(parts_of(target)) > 1:
            target, whole = reusable(target, before), build.saved("value", values[0], before)
            values = [build.component(whole, at) for at in range(len(parts_of(target)))]
        body = list(map(self.visit, before))
        for part, value in zip(parts_of(target), values, strict=True):
            words, address = self.locate(part)
            body.append(replace(words.store(address, self.visit(value)), span=node.span))
        return tuple(body)


def _copied_in_parts(target: n.Expr, source: n.Expr) -> list[n.Statement]:
    """From memory to memory, as a driver takes minutes to compile a variable of many words."""
    body: list[n.Statement] = []
    target, source = reusable(target, body), reusable(source, body)
    if isinstance(target.type, Struct):
        members = target.type.members
        return [
            *body,
            *(build.store(build.field(target, m), build.field(source, m)) for m in members),
        ]

    def copy_item(at: n.Expr) -> n.Statement:
        return build.store(build.index(target, at), build.index(source, at))

    return [*body, loop_over(target.type, copy_item)]
