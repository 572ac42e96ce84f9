"""Sees a buffer of scalars as one of vectors, so that four cells take one access."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import effects_of, touches_objects
from shaderc_tool.analysis.quads import QUAD, Quads
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.walk import rewrite
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.legalise.helpers import Helpers, named_for
from shaderc_tool.passes.normalise.specialise import formula


class Views:
    def __init__(self, kernel: n.Kernel, context: Context) -> None:
        self.context = context
        self.effects = effects_of(kernel)
        self._views: dict[n.Object, n.Object] = {}

    def position(self, access: n.Access) -> n.Expr:
        return build.linear_index(access, self.context.sizes[access.object])

    def _cells(self, object_: n.Object) -> n.Expr:
        return build.chain("*", self.context.sizes[object_])

    def suits(self, object_: n.Object) -> bool:
        """Whether it is a buffer of scalars that the kernel either reads or writes."""
        is_scalar_buffer = object_.element.is_scalar and object_ not in self.context.textures
        is_read, is_written = object_ in self.effects.reads, object_ in self.effects.writes
        return is_scalar_buffer and is_read != is_written

    def can_widen(self, access: n.Access, quads: Quads) -> bool:
        is_whole = self.suits(access.object) and quads.is_multiple(self._cells(access.object))
        return is_whole and quads.is_quad(self.position(access))

    def quad_of(self, access: n.Access) -> n.Access:
        """The vector that holds the cell."""
        if (object_ := access.object) not in self._views:
            self.context.notes.append(f"'{object_.name}' is accessed four cells at a time")
            length = formula(build.binary("/", self._cells(object_), QUAD), {})
            element = object_.element._replace(components=QUAD)
            self._views[object_] = replace(
                object_, element=element, size=(length,), view_of=object_
            )
        quad = build.access(self._views[object_], build.binary(">>", self.position(access), 2))
        return replace(quad, only_if=access.only_if, span=access.span)

    def applied_to(self, kernel: n.Kernel) -> n.Kernel:
        """A shader declares an object in one way, so its other loads go through the view too."""
        if not self._views:
            return kernel
        helpers = Helpers()

        def change(node: Any) -> Any:
            if not (isinstance(node, n.Access) and node.object in self._views):
                return node
            arguments = {
                "quad": self.quad_of(node),
                "at": build.binary("&", self.position(node), QUAD - 1),
            }
            return helpers.call(
                named_for("cell_of", node.type), arguments, build.chosen_component, like=node
            )

        return helpers.added_to(rewrite(kernel, change, only_in=touches_objects))
