"""The functions that check accesses, with the objects and the kernels that keep their records.

They are written in the kernel language, in templates/kernels/checks.tmpl.j2, for stand-ins of a
file's objects. Here the real objects take their places.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from shaderc_tool.analysis import once
from shaderc_tool.analysis.effects import effects_of, own_effects
from shaderc_tool.front.program import generated_module
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.places import Place
from shaderc_tool.ir.stages import map_kernels
from shaderc_tool.ir.walk import rewrite, substitute, walk
from shaderc_tool.passes.instrument import FAULTS, Site
from shaderc_tool.passes.legalise.fences import shared_across_barriers
from shaderc_tool.passes.records.buffer_words import view_as_words
from shaderc_tool.render import render

# How a cell is touched, in the order of its marks.
TOUCHES = ("read", "write", "atomic")

_parsed = lru_cache(maxsize=8)(generated_module)
# Each takes several atomics to follow, and a driver takes minutes to compile some hundreds.
_MOST_STAGED_ACCESSES = 100
_SHUFFLES = {"subgroupShuffle", "subgroupShuffleXor"}  # teams use them, and they order nothing


@once
def followed_between_barriers(kernel: n.Kernel) -> list[Place]:
    """What a group's invocations may share safely, as long as barriers part their turns."""
    shared = [d.symbol for d in kernel.globals if d.symbol.kind is n.Kind.SHARED]
    if effects_of(kernel).foreign_names - _SHUFFLES:
        shared = []  # an extension has its own ways to order accesses
    staged = [each for each in shared if not each.span]  # by a schedule
    uses = (
        node for node in walk(*kernel.body) if isinstance(node, n.Name) and node.symbol in staged
    )
    if staged and sum(1 for _ in uses) > _MOST_STAGED_ACCESSES:
        shared = [each for each in shared if each.span]
    return [*shared, *sorted(shared_across_barriers(kernel), key=lambda each: each.name)]


def unused_prefix(prefix: str, module: n.Module) -> str:
    while any(name.startswith(prefix) for name in module.identifiers):
        prefix += "X"
    return prefix


class Checks:
    """For a module whose objects are only loaded and stored. The first object has the findings."""

    def __init__(
        self, module: n.Module, by_field: Collection[n.Object], *, reports_last: bool
    ) -> None:
        self.by_field = by_field
        self._prefix = unused_prefix("check", module)
        self._numbers = {object_: number for number, object_ in enumerate(module.objects)}
        # The first sites are the objects' own, for cells that no kernel writes.
        self.sites = {Site(o.name, o.span, "", len(o.size)): i for o, i in self._numbers.items()}
        effects = list(map(effects_of, module.kernels))
        text = render(
            "kernels/checks.tmpl.j2",
            _=self._prefix,
            faults=FAULTS,
            touches=TOUCHES,
            objects=module.objects,
            by_field=by_field,
            reports_last=reports_last,
            reread={place for each in effects for place in each.reads & each.writes},
            regions=max(len(followed_between_barriers(kernel)) for kernel in module.kernels),
        )
        records = (object_ for object_ in module.objects if object_.element.record)
        self.views = {object_: view_as_words(object_, "uint", 1) for object_ in records}
        own = _bound(_parsed(text), module.objects, self.views)
        self.objects, self.globals, self.functions = own.objects, own.globals, own.functions
        self._symbols = {function.symbol.name: function.symbol for function in own.functions}
        self._kernels = {kernel.name: kernel for kernel in own.kernels}

    def _name(self, stem: str, object_: n.Object | None) -> str:
        return f"{self._prefix}{stem}{self._numbers[object_] if object_ else ''}"

    def call(self, stem: str, *arguments: build.Operand, of: n.Object | None = None) -> n.Call:
        return build.call(self._symbols[self._name(stem, of)], *arguments)

    def kernel(self, stem: str, *, of: n.Object | None = None) -> n.Kernel | None:
        return self._kernels.get(self._name(stem, of))

    def writers(self, object_: n.Object) -> n.Object:
        """The record of which of its cells are written."""
        return next(each for each in self.objects if each.name == self._name("writer", object_))

    def number_of(self, site: Site) -> int:
        """The copies that a schedule makes of an access count as one."""
        return self.sites.setdefault(site, len(self.sites))

    def added_to(self, module: n.Module) -> n.Module:
        """With the checks' objects. Only now is it known how many sites the findings need."""
        unsized, *others = self.objects
        findings = replace(unsized, size=(*unsized.size[:2], build.expr(max(len(self.sites), 1))))

        def change(node: Any) -> Any:
            is_finding = isinstance(node, n.Access) and node.object is unsized
            return replace(node, object=findings) if is_finding else node

        def sized(kernel: n.Kernel) -> n.Kernel:
            return rewrite(kernel, change, only_in=lambda s: unsized in own_effects(s).touches)

        stages = map_kernels(module.stages, sized)
        return module._replace(objects=(*module.objects, findings, *others), stages=stages)


def _bound(
    template: n.Module, objects: Sequence[n.Object], views: Mapping[n.Object, n.Object]
) -> n.Module:
    """Its parameters are the objects' sizes. Its stand-ins come first."""
    sizes = [side for object_ in objects for side in build.padded(object_.size)]
    parameters = (param.symbol for param in template.params)
    values = dict(zip(parameters, sizes, strict=True))

    def sized(size: tuple[n.Expr, ...]) -> tuple[n.Expr, ...]:
        return tuple(substitute(side, values) for side in size)

    own = [replace(each, size=sized(each.size)) for each in template.objects[len(objects) :]]
    real = dict(zip(template.objects, [*(views.get(o, o) for o in objects), *own], strict=True))

    def change(node: Any) -> Any:
        match node:
            case n.Name(symbol):
                return values.get(symbol, node)
            case n.Access(stand_in, indices):
                return build.access(real[stand_in], *indices)
            case n.Kernel():
                return replace(node, grid=sized(node.grid), sizes=frozenset())
        return node

    return template._replace(
        objects=tuple(own),
        functions=tuple(rewrite(function, change) for function in template.functions),
        stages=tuple(rewrite(kernel, change) for kernel in template.kernels),
    )
