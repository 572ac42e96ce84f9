"""Sends each access to an object, and each subscript of a variable, through a check.

$o[x, y] = table[i]$;   →   store(ivec3(x, y, 0), site, table[within(i, 4, site)]);
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import effects_of
from shaderc_tool.diagnostics.source import Span
from shaderc_tool.front.effectful import Evaluate
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.places import place_of, root_of
from shaderc_tool.ir.types import INT, IVEC3, Array
from shaderc_tool.ir.walk import map_children
from shaderc_tool.passes.instrument import Site
from shaderc_tool.passes.instrument.checks import Checks, followed_between_barriers
from shaderc_tool.passes.instrument.records import CheckedWords
from shaderc_tool.passes.records.parts import Part, is_in_record_cell
from shaderc_tool.passes.records.rewriting import RecordRewriter
from shaderc_tool.passes.records.words import Address, Words


def check_accesses(
    kernel: n.Kernel, original: n.Kernel, checks: Checks, *, as_written: bool
) -> n.Kernel:
    """`original` is the kernel before any check was added."""
    instrumenter = _Instrumenter(original, checks, as_written)
    return instrumenter.with_accessors(map_children(kernel, instrumenter.visit))


def _is_in_object(target: n.Expr) -> bool:
    return isinstance(place_of(target), n.Object)


class _Instrumenter(RecordRewriter):
    def __init__(self, kernel: n.Kernel, checks: Checks, as_written: bool) -> None:
        super().__init__()
        self.kernel = kernel
        self.checks = checks
        self.as_written = as_written
        self.followed = followed_between_barriers(kernel)

    def _site(self, name: str, span: Span | None, rank: int) -> int:
        return self.checks.number_of(Site(name, span or self.kernel.span, self.kernel.name, rank))

    def _is_checked(self, part: n.Expr) -> bool:
        if isinstance(part, n.Index) and isinstance(part.base, n.Access):
            return part.base.object in self.checks.by_field
        return isinstance(part, n.Access)

    def _arguments(self, access: n.Access, name: str, *, reports: bool = True) -> list[n.Expr]:
        """What a check is told of a cell: its coordinates, if they are linear, site and region."""
        indices, object_ = list(map(self.visit, access.indices)), access.object
        given = sum(build.part_count(index.type) or 1 for index in indices)
        at = build.construct(IVEC3, *indices, *[0] * (3 - given))
        site = self._site(name, access.span, given) if reports else -1
        region = self.followed.index(object_) if object_ in self.followed else -1
        return [at, *map(build.expr, (given == 1, site, region))]

    def _checked(self, target: n.Expr, verb: str, *value: n.Expr) -> n.Expr:
        access = root_of(target)
        assert isinstance(access, n.Access)
        part = self.visit(target.index) if isinstance(target, n.Index) else 0
        at, *others = self._arguments(access, access.object.name, reports=verb != "peek")
        return self.checks.call(verb, at, part, *others, *value, of=access.object)

    def _within(self, index: n.Expr, end: build.Operand, name: str, span: Span | None) -> n.Expr:
        given = build.convert(self.visit(index), INT)
        return self.checks.call("within", given, end, self._site(name, span, 1))

    def is_in_record(self, node: n.Expr) -> bool:
        return is_in_record_cell(node)

    def locate(self, part: Part) -> tuple[Words, Address]:
        if place_of(part.root) in effects_of(self.kernel).writes:
            return self._checked_word(part, "load")
        # A schedule loads a whole cell where it needs one field, so the others may be unwritten.
        is_whole = part.type == part.root.type
        return self._checked_word(part, "peek" if is_whole and not self.as_written else "read")

    def atomic_word(self, part: Part) -> tuple[Words, Address]:
        return self._checked_word(part, "atomic")

    def _checked_word(self, part: Part, verb: str) -> tuple[Words, Address]:
        assert isinstance(part.root, n.Access)
        object_ = part.root.object
        name = ".".join((object_.name, *part.path))
        arguments = self._arguments(part.root, name)
        part = part.with_subscripts(lambda s: self._within(s.value, s.end, name, s.span))
        words = self.memories.setdefault((object_, verb), CheckedWords(self.checks, object_, verb))
        return words, Address(part.start(1), 0, tuple(arguments))

    def visit_other(self, node: Any) -> Any:
        match node:
            case n.Assign(target, value, "") if self._is_checked(target):
                return Evaluate(self._checked(target, "store", self.visit(value)))
            case n.Expr() if self._is_checked(node):
                # The load of a cell that is only partly overwritten has no span, and is no read.
                verb = "load" if place_of(node) in effects_of(self.kernel).writes else "read"
                return self._checked(node, verb if root_of(node).span else "peek")
            case n.Call(arguments=[target, *rest], modes=["atomic", *_]) if _is_in_object(target):
                return replace(node, arguments=(self._atomic(target), *map(self.visit, rest)))
            case n.Index(base, index) if end := self._doubtful_end(base, index):
                if place := place_of(base):
                    safe = self._within(index, end, place.name, node.span)
                    return replace(node, base=self.visit(base), index=safe)
        return map_children(node, self.visit)

    def _doubtful_end(self, base: n.Expr, index: n.Expr) -> n.Expr | None:
        """What the subscript must stay below, unless it is a constant."""
        if evaluate(index) is not None:
            return None
        if isinstance(base.type, Array):
            return build.convert(build.expr(base.type.length or 0), INT)
        count = build.part_count(base.type)
        return build.expr(count) if count and self.as_written else None

    def _atomic(self, target: n.Expr) -> n.Expr:
        """The atomic stays as it is, and the check gives it an index."""
        cell = root_of(target)
        index = self._checked(target if self._is_checked(target) else cell, "atomic")

        def rebuilt(part: n.Expr) -> Any:
            if part is cell:
                return cell.with_children((index,))
            return map_children(part, rebuilt) if root_of(part) is cell else self.visit(part)

        checked: n.Expr = rebuilt(target)
        return checked
