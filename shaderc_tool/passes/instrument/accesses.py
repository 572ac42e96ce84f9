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


def check_accesses(
    kernel: n.Kernel, original: n.Kernel, checks: Checks, *, as_written: bool
) -> n.Kernel:
    """`original` is the kernel before any check was added."""
    return map_children(kernel, _Instrumenter(original, checks, as_written).visit)


def _is_in_object(target: n.Expr) -> bool:
    return isinstance(place_of(target), n.Object)


class _Instrumenter:
    def __init__(self, kernel: n.Kernel, checks: Checks, as_written: bool) -> None:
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

    def _checked(self, target: n.Expr, verb: str, *value: n.Expr) -> n.Expr:
        access = root_of(target)
        assert isinstance(access, n.Access)
        part = self.visit(target.index) if isinstance(target, n.Index) else 0
        indices, object_ = list(map(self.visit, access.indices)), access.object
        given = sum(build.part_count(index.type) or 1 for index in indices)
        at = build.construct(IVEC3, *indices, *[0] * (3 - given))
        site = self._site(object_.name, access.span, given)
        region = self.followed.index(object_) if object_ in self.followed else -1
        return self.checks.call(verb, at, part, given == 1, site, region, *value, of=object_)

    def visit(self, node: Any) -> Any:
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
                    given = build.convert(self.visit(index), INT)
                    site = self._site(place.name, node.span, 1)
                    safe = self.checks.call("within", given, end, site)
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
