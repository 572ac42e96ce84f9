"""Makes every access check itself, for `run --check`.

The checks are functions in the kernel language, from templates/kernels/checks.tmpl.j2. This pass
sends each access through them, and follows each kernel with one that ends its dispatch's claims.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import Any, NamedTuple

from shaderc_tool.analysis.effects import Effects, effects_of, without_unreached
from shaderc_tool.analysis.ownership import contested_fields
from shaderc_tool.diagnostics.source import Span
from shaderc_tool.front.effectful import Evaluate
from shaderc_tool.front.lower import Lowering
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.intrinsics import GID, GROUP_COUNT, GROUP_ID, GROUP_SIZE
from shaderc_tool.ir.places import place_of, root_of
from shaderc_tool.ir.types import INT, IVEC3, Array
from shaderc_tool.ir.walk import map_children
from shaderc_tool.passes.legalise.fields import by_components
from shaderc_tool.passes.legalise.whole_cells import with_whole_cells

# What can be found at a site, in the order of the findings' rows.
FAULTS = ("range", "unwritten", "race", "not_finite", "too_large", "missed")


class Site(NamedTuple):
    name: str  # of the object or the array
    span: Span | None
    kernel: str
    rank: int  # how many indices are reported


def by_field_objects(module: n.Module) -> set[n.Object]:
    """Those whose components are followed one by one, since invocations may share a cell."""
    return {
        object_
        for kernel in module.kernels
        for object_ in contested_fields(kernel, counts_reads=True)
        if object_.storage != "texture"
    }


def as_loads_and_stores(
    kernel: n.Kernel, objects: Collection[n.Object], by_field: Collection[n.Object]
) -> n.Kernel:
    whole = [object_ for object_ in objects if object_ not in by_field]
    return by_components(with_whole_cells(kernel, whole), by_field)


def _is_in_object(target: n.Expr) -> bool:
    return isinstance(place_of(target), n.Object)


class Instrumenter:
    """For a module that ends in the checks, whose names all start with `prefix`."""

    def __init__(self, module: n.Module, prefix: str) -> None:
        self.module = module
        self.prefix = prefix
        self.checks = {
            f.symbol.name.removeprefix(prefix): f.symbol
            for f in module.functions
            if f.symbol.name.startswith(prefix)
        }
        self.variables = {
            d.symbol.name.removeprefix(prefix): d.symbol
            for d in module.globals
            if d.symbol.name.startswith(prefix)
        }
        self.numbers = {o: i for i, o in enumerate(module.objects) if not o.name.startswith(prefix)}
        self.by_field = by_field_objects(module).intersection(self.numbers)
        # The first sites are the objects' own, for cells that no kernel writes.
        self.sites = [Site(o.name, o.span, "", len(o.size)) for o in self.numbers]

    def instrumented(self) -> n.Module:
        own = {
            k.name.removeprefix(self.prefix): k
            for k in self.module.kernels
            if k.name.startswith(self.prefix)
        }
        stages = []
        for stage in self.module.stages:
            kernels = []
            for kernel in (k for k in stage.kernels if not k.name.startswith(self.prefix)):
                written = effects_of(kernel).writes
                settlers = [
                    own[f"settle{i}"] for object_, i in self.numbers.items() if object_ in written
                ]
                kernels += [
                    self._kernel(kernel),
                    *(replace(k, name=f"{k.name}_{kernel.name}") for k in settlers),
                ]
            if kernels:
                stages.append(stage._replace(kernels=tuple(kernels)))
        stages += [n.Stage((kernel,)) for name, kernel in own.items() if name.startswith("missed")]
        return self.module._replace(stages=tuple(stages))

    def _kernel(self, kernel: n.Kernel) -> n.Kernel:
        kernel = as_loads_and_stores(kernel, self.numbers, self.by_field)
        effects = effects_of(kernel)
        kernel = map_children(kernel, lambda node: self._node(node, kernel, effects))
        checks = tuple(f for f in self.module.functions if f.symbol.name.startswith(self.prefix))
        globals_ = tuple(d for d in self.module.globals if d.symbol.name.startswith(self.prefix))
        # Whole groups may reach past the grid, so their invocations are counted by the groups'.
        sizes = build.construct(IVEC3, *build.padded(kernel.grid))
        team = build.expr(GID)
        if kernel.whole_groups:
            sizes = build.construct(IVEC3, build.binary("*", GROUP_COUNT, GROUP_SIZE))
            team = build.construct(IVEC3, build.binary("*", GROUP_ID, GROUP_SIZE))
        begin = n.Invoke(build.call(self.checks["begin"], sizes, team))
        # A check has effects where the load had none, so the code is lowered again.
        lowering = Lowering(checks)
        functions = checks + tuple(map(lowering.function, kernel.functions))
        body = (begin, *lowering.body(kernel.body))
        return without_unreached(
            replace(kernel, globals=globals_ + kernel.globals, functions=functions, body=body)
        )

    def _site(self, name: str, span: Span | None, kernel: n.Kernel, rank: int) -> int:
        self.sites.append(Site(name, span, kernel.name, rank))
        return len(self.sites) - 1

    def _node(self, node: Any, kernel: n.Kernel, effects: Effects) -> Any:
        def visit(child: Any) -> Any:
            return self._node(child, kernel, effects)

        def checked(target: n.Expr, verb: str, *more: n.Expr) -> n.Expr:
            """A call that takes the indices, the component, the site, and who claims the cell."""
            access = root_of(target)
            assert isinstance(access, n.Access)
            part = visit(target.index) if isinstance(target, n.Index) else 0
            indices, object_ = [visit(index) for index in access.indices], access.object
            given = sum(build.part_count(index.type) or 1 for index in indices)
            at = build.construct(IVEC3, *indices, *[0] * (3 - given))
            site = self._site(object_.name, access.span or node.span, kernel, given)
            # Barriers let a group share cells safely, so there the group claims them as one.
            is_shared = kernel.whole_groups and object_ in effects.reads
            claimant = self.variables["team" if is_shared else "self"]
            check = self.checks[f"{verb}{self.numbers[object_]}"]
            return build.call(check, at, part, given == 1, site, claimant, *more)

        def is_checked(part: n.Expr) -> bool:
            if isinstance(part, n.Index) and isinstance(part.base, n.Access):
                return part.base.object in self.by_field
            return isinstance(part, n.Access)

        match node:
            case n.Assign(target, value, "") if is_checked(target):
                return Evaluate(checked(target, "store", visit(value)))
            case n.Expr() if is_checked(node):
                # The load of a cell that is only partly overwritten has no span, and is no read.
                verb = "load" if place_of(node) in effects.writes else "read"
                return checked(node, verb if root_of(node).span else "peek")
            case n.Call(arguments=[target, *rest], modes=["atomic", *_]) if _is_in_object(target):
                cell = root_of(target)
                index = checked(target if is_checked(target) else cell, "atomic")
                safe = cell.with_children((index,))

                def rebuilt(part: n.Expr) -> n.Expr:
                    if part is cell:
                        return safe
                    return map_children(part, rebuilt) if root_of(part) is cell else visit(part)

                return replace(node, arguments=(rebuilt(target), *map(visit, rest)))
            case n.Index(base, index) if isinstance(base.type, Array) and evaluate(index) is None:
                if place := place_of(base):
                    site, length = self._site(place.name, node.span, kernel, 1), base.type.length
                    end = build.convert(length, INT) if isinstance(length, n.Expr) else length or 0
                    given = build.convert(visit(index), INT)
                    safe_index = build.call(self.checks["within"], given, end, site)
                    return replace(node, base=visit(base), index=safe_index)
        return map_children(node, visit)
