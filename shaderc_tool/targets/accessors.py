"""Replaces accesses by subscripts and calls, and records which accessor functions they need."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from shaderc_tool.analysis.effects import Analysis
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import zero
from shaderc_tool.ir.types import INT, VOID, Array, Numeric, Type
from shaderc_tool.ir.walk import map_children, walk
from shaderc_tool.passes.legalise.undefined import without_remainders
from shaderc_tool.plan.resource import Binding, Resource


def bindings_of(kernel: n.Kernel, layouts: Mapping[n.Object, Resource]) -> tuple[Binding, ...]:
    """Only what it uses, since a phone may have just four of a kind. The target numbers them."""
    effects = Analysis(()).of(*kernel.body, *kernel.functions)
    read, written = (
        {place.view_of or place for place in places if isinstance(place, n.Object)}
        for places in (effects.reads, effects.writes)
    )
    bindings: list[Binding] = []
    for object_, layout in layouts.items():
        reads, writes = object_ in read, object_ in written
        if reads or writes:
            bindings.append(Binding(layout, len(bindings), reads, writes))
    return tuple(bindings)


class Accessors:
    """One object's variable, and those of its functions that are called.

    `index` and `flat` give the linear index of coordinates and of a vector, `cell` gives the
    coordinates of a linear index, and `load` and `store` take whichever the storage uses.
    """

    def __init__(self, binding: Binding, view: n.Object | None) -> None:
        layout = binding.resource
        if view:
            element = layout.element._replace(components=view.element.components)
            layout = Resource(view, layout.storage, element, view.size)
        self.binding = binding._replace(resource=layout)
        self.layout = layout
        type_ = Array(layout.element.type, None)
        self.variable = n.Symbol(layout.name, n.Kind.GLOBAL, type_, span=layout.object.span)
        self.functions: dict[str, n.Symbol] = {}

    @property
    def strides(self) -> tuple[n.Expr, ...]:
        """The sizes that its functions compute with."""
        if self.functions.keys().isdisjoint({"index", "flat", "cell"}):
            return ()
        return tuple(map(without_remainders, self.layout.size[:-1]))

    def _call(self, verb: str, result: Type, access: n.Access, *arguments: n.Expr) -> n.Expr:
        if verb not in self.functions:
            self.functions[verb] = n.Symbol(f"{self.layout.name}_{verb}", n.Kind.FUNCTION, result)
        return build.call(self.functions[verb], *arguments, span=access.span)

    def _address(self, access: n.Access) -> n.Expr:
        rank, indices = len(self.layout.size), access.indices
        is_linear = len(indices) == 1 and (rank == 1 or indices[0].type == INT)
        if self.layout.storage == "buffer":
            verb = "index" if len(indices) > 1 else "flat"
            return indices[0] if is_linear else self._call(verb, INT, access, *indices)
        point = Numeric("int", max(rank, 2))
        if rank == 1:
            return build.construct(point, indices[0], 0)
        if is_linear:
            return self._call("cell", point, access, *indices)
        return indices[0] if len(indices) == 1 else build.construct(point, *indices)

    def load(self, access: n.Access) -> n.Expr:
        address = self._address(access)
        if access.only_if and isinstance(address.type, Numeric):
            address = build.select(access.only_if, address, zero(address.type))
        if self.layout.is_addressable:
            return build.index(build.expr(self.variable, access.span), address, access.span)
        return self._call("load", access.type, access, address)

    def store(self, access: n.Access, value: n.Expr) -> n.Expr:
        return self._call("store", VOID, access, self._address(access), value)


def lower_accesses(
    kernel: n.Kernel, bindings: tuple[Binding, ...]
) -> tuple[n.Kernel, list[Accessors]]:
    """For a kernel that `lower_updates` has been through."""
    views = {
        node.object.view_of: node.object for node in walk(kernel) if isinstance(node, n.Access)
    }
    listed = [Accessors(binding, views.get(binding.resource.object)) for binding in bindings]
    accessors = {each.layout.object: each for each in listed}

    def lower(node: Any) -> Any:
        match node:
            case n.Assign(_, n.Access(object_) as cell, value) if not accessors[
                object_
            ].layout.is_addressable:
                return accessors[object_].store(map_children(cell, lower), lower(value))
            case n.Access(object_):
                return accessors[object_].load(map_children(node, lower))
        return map_children(node, lower)

    return map_children(kernel, lower), listed
