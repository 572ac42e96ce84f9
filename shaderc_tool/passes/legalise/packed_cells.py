"""Keeps narrow cells and `vec3`s tightly packed, for a language whose arrays hold neither.

    $a[i]$   →   a_load(i), which unpacks it from an array of 32-bit words

The functions are written in the kernel language, in templates/kernels/packed_cells.tmpl.j2.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from typing import Any

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.front.program import generated_module
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.elements import Element
from shaderc_tool.ir.walk import fresh_copy, map_children, rewrite
from shaderc_tool.passes.context import Context
from shaderc_tool.render import render


@cache
def _template(verb: str, element: Element, precision: str) -> n.Module:
    """Its one function accesses its one object, `words`."""
    text = render("kernels/packed_cells.tmpl.j2", verb=verb, element=element, precision=precision)
    return generated_module(text)


def unpack_cells(kernel: n.Kernel, context: Context) -> n.Kernel:
    """For whole cells with one index."""
    touched = (place for place in own_effects(kernel).touches if isinstance(place, n.Object))
    packed = {o for o in touched if o.element.is_packed and o.declared not in context.textures}
    views: dict[n.Object, n.Object] = {}
    accessors: dict[tuple[str, n.Object], n.Function] = {}

    def call(verb: str, cell: n.Access, *value: n.Expr) -> n.Call:
        object_ = cell.object
        if (verb, object_) not in accessors:
            template = _template(verb, object_.element, object_.precision)
            words = replace(
                object_,
                element=template.objects[0].element,
                precision="highp",
                view_of=object_.declared,
            )
            name, view = f"{object_.name}_{verb}", views.setdefault(object_.declared, words)
            accessors[verb, object_] = _instance(template.functions[0], name, view)
        arguments = map(change, (*cell.indices, *value))
        return build.call(accessors[verb, object_].symbol, *arguments, span=cell.span)

    def change(node: Any) -> Any:
        match node:
            case n.Statement() if own_effects(node).touches.isdisjoint(packed):
                return node
            case n.Assign(n.Access(object_) as cell, value) if object_ in packed:
                return n.Invoke(call("store", cell, value), span=node.span)
            case n.Access(object_) if object_ in packed:
                return call("load", node)
        return map_children(node, change)

    if not packed:
        return kernel
    kernel = map_children(kernel, change)
    return replace(kernel, functions=(*accessors.values(), *kernel.functions))


def _instance(function: n.Function, name: str, words: n.Object) -> n.Function:
    """A copy with variables of its own, on these words."""
    parameters = {parameter: replace(parameter) for parameter in function.parameters}
    body = fresh_copy(function.body, {old: build.expr(new) for old, new in parameters.items()})
    symbol = replace(function.symbol, name=name, span=None)

    def on_words(node: n.Node) -> n.Node:
        return replace(node, object=words) if isinstance(node, n.Access) else node

    return rewrite(n.Function(symbol, tuple(parameters.values()), body), on_words)
