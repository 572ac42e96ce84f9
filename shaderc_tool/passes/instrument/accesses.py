"""Sends each access to an object, and each subscript of an array, through a check.

    $o[x, y] = table[i]$;   →   store(ivec3(x, y, 0), site, table[within(i, 4, site)]);

Each kernel is followed by those that end its dispatch's claims on cells.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace
from math import prod
from typing import Any

from shaderc_tool.analysis.effects import effects_of, without_unreached
from shaderc_tool.diagnostics.source import Span
from shaderc_tool.front.effectful import Evaluate
from shaderc_tool.front.lower import Lowering
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate, zero
from shaderc_tool.ir.intrinsics import (
    GID,
    GROUP_COUNT,
    GROUP_ID,
    GROUP_SIZE,
    LOCAL_ID,
    LOCAL_INDEX,
)
from shaderc_tool.ir.places import place_of, root_of
from shaderc_tool.ir.types import INT, IVEC3, VOID, Array
from shaderc_tool.ir.walk import map_children, rewrite
from shaderc_tool.passes.instrument import Site
from shaderc_tool.passes.instrument.checks import Checks, followed_between_barriers
from shaderc_tool.passes.instrument.shared_memory import mark_shared_memory
from shaderc_tool.passes.legalise.fields import by_components
from shaderc_tool.passes.legalise.whole_cells import with_whole_cells


def instrument(
    module: n.Module, by_field: Collection[n.Object], *, reports_last: bool
) -> tuple[n.Module, Checks]:
    """The components of the objects `by_field` are followed one by one.

    With `reports_last`, an invocation reports only its last fault of each kind, as it ends. A tile
    has hundreds of accesses, and a driver takes minutes to compile a report into each.
    """
    whole = [object_ for object_ in module.objects if object_ not in by_field]

    def as_loads_and_stores(kernel: n.Kernel) -> n.Kernel:
        return by_components(with_whole_cells(_as_if_written(kernel), whole), by_field)

    stages = (s._replace(kernels=tuple(map(as_loads_and_stores, s.kernels))) for s in module.stages)
    module = module._replace(stages=tuple(stages))
    checks = Checks(module, by_field, reports_last)

    def with_followers(kernels: tuple[n.Kernel, ...]) -> Iterator[n.Kernel]:
        for kernel in kernels:
            yield _Instrumenter(kernel, checks, by_field).instrumented()
            written = effects_of(kernel).writes
            followers = [checks.kernel("settle", of=o) for o in module.objects if o in written]
            if followed_between_barriers(kernel):
                followers.append(checks.kernel("forget"))
            yield from (replace(k, name=f"{k.name}_{kernel.name}") for k in followers if k)

    checked = [s._replace(kernels=tuple(with_followers(s.kernels))) for s in module.stages]
    searches = (checks.kernel("missed", of=object_) for object_ in module.objects)
    checked += (n.Stage((kernel,)) for kernel in searches if kernel)
    objects = (*module.objects, *checks.objects)
    return module._replace(objects=objects, stages=tuple(checked)), checks


def _as_if_written(kernel: n.Kernel) -> n.Kernel:
    """Without the forms that only passes make, and with a place in the file for each access."""

    def cells_of(wide: n.Access) -> list[n.Access]:
        """Those of the object that one cell of a wider view covers."""
        object_ = wide.object.declared
        count = wide.object.element.components // object_.element.components
        first = build.binary("*", wide.indices[0], count)
        return [build.access(object_, build.plus(first, i), span=wide.span) for i in range(count)]

    def change(node: Any) -> Any:
        match node:
            case n.For():
                return build.as_loop(node)
            case n.Assign(n.Construct(cells), value):  # the target was a wide cell
                whole = build.temporary("cells", value)
                parts = (build.component(whole.symbol, i) for i in range(len(cells)))
                return whole, *map(build.store, cells, parts)
            case n.Access(object_, _, only_if):
                access = replace(node, only_if=None, span=node.span or kernel.span)
                cell = build.construct(node.type, *cells_of(access)) if object_.view_of else access
                return build.select(only_if, cell, zero(node.type)) if only_if else cell
        return node

    return rewrite(kernel, change)


def _is_in_object(target: n.Expr) -> bool:
    return isinstance(place_of(target), n.Object)


class _Instrumenter:
    def __init__(self, kernel: n.Kernel, checks: Checks, by_field: Collection[n.Object]) -> None:
        self.kernel = kernel
        self.checks = checks
        self.by_field = by_field
        self.followed = followed_between_barriers(kernel)

    def instrumented(self) -> n.Kernel:
        kernel = map_children(mark_shared_memory(self.kernel, self.checks), self._visit)
        # A check has effects where the load had none, so the code is lowered again.
        lowering = Lowering(self.checks.functions)
        # As a function, the body has one exit, however many times it returns.
        main = n.Function(n.Symbol("checked_body", n.Kind.FUNCTION, VOID), (), kernel.body)
        functions = (*self.checks.functions, *map(lowering.function, (*kernel.functions, main)))
        body = tuple(
            map(n.Invoke, (self._begin(), build.call(main.symbol), self.checks.call("end")))
        )
        globals_ = (*self.checks.globals, *kernel.globals)
        return without_unreached(replace(kernel, globals=globals_, functions=functions, body=body))

    def _begin(self) -> n.Call:
        """Says who is running. Where groups do not matter, each invocation is one of its own."""
        kernel = self.kernel
        if not (kernel.whole_groups or self.followed):
            grid = build.construct(IVEC3, *build.padded(kernel.grid))
            return self.checks.call("begin", GID, GID, grid, 0, 1)
        assert kernel.workgroup
        gid = build.binary("+", build.binary("*", GROUP_ID, GROUP_SIZE), LOCAL_ID)
        vectors = (build.construct(IVEC3, each) for each in (gid, GROUP_ID, GROUP_COUNT))
        lane = build.construct(INT, LOCAL_INDEX)
        return self.checks.call("begin", *vectors, lane, prod(kernel.workgroup))

    def _site(self, name: str, span: Span | None, rank: int) -> int:
        return self.checks.number_of(Site(name, span or self.kernel.span, self.kernel.name, rank))

    def _is_checked(self, part: n.Expr) -> bool:
        if isinstance(part, n.Index) and isinstance(part.base, n.Access):
            return part.base.object in self.by_field
        return isinstance(part, n.Access)

    def _checked(self, target: n.Expr, verb: str, *value: n.Expr) -> n.Expr:
        access = root_of(target)
        assert isinstance(access, n.Access)
        part = self._visit(target.index) if isinstance(target, n.Index) else 0
        indices, object_ = list(map(self._visit, access.indices)), access.object
        given = sum(build.part_count(index.type) or 1 for index in indices)
        at = build.construct(IVEC3, *indices, *[0] * (3 - given))
        site = self._site(object_.name, access.span, given)
        region = self.followed.index(object_) if object_ in self.followed else -1
        return self.checks.call(verb, at, part, given == 1, site, region, *value, of=object_)

    def _visit(self, node: Any) -> Any:
        match node:
            case n.Assign(target, value, "") if self._is_checked(target):
                return Evaluate(self._checked(target, "store", self._visit(value)))
            case n.Expr() if self._is_checked(node):
                # The load of a cell that is only partly overwritten has no span, and is no read.
                verb = "load" if place_of(node) in effects_of(self.kernel).writes else "read"
                return self._checked(node, verb if root_of(node).span else "peek")
            case n.Call(arguments=[target, *rest], modes=["atomic", *_]) if _is_in_object(target):
                return replace(node, arguments=(self._atomic(target), *map(self._visit, rest)))
            case n.Index(base, index) if isinstance(base.type, Array) and evaluate(index) is None:
                if place := place_of(base):
                    end = build.convert(build.expr(base.type.length or 0), INT)
                    given = build.convert(self._visit(index), INT)
                    site = self._site(place.name, node.span, 1)
                    safe = self.checks.call("within", given, end, site)
                    return replace(node, base=self._visit(base), index=safe)
        return map_children(node, self._visit)

    def _atomic(self, target: n.Expr) -> n.Expr:
        """The atomic stays as it is, and the check gives it an index."""
        cell = root_of(target)
        index = self._checked(target if self._is_checked(target) else cell, "atomic")

        def rebuilt(part: n.Expr) -> Any:
            if part is cell:
                return cell.with_children((index,))
            return map_children(part, rebuilt) if root_of(part) is cell else self._visit(part)

        checked: n.Expr = rebuilt(target)
        return checked
