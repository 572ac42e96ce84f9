"""Keeps narrow cells and `vec3`s tightly packed, for a language whose arrays hold neither.

    $a[i]$   →   a_load(i), which unpacks it from an array of 32-bit words

The functions are written in the kernel language, in templates/kernels/packed_cells.tmpl.j2. Those
of narrow_cells.tmpl.j2 are for a buffer that `narrow_units.py` makes an array of 8 or 16 bits.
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
from shaderc_tool.passes.legalise import narrow_units
from shaderc_tool.render import render


@cache
def _template(verb: str, element: Element, precision: str, unit: Element | None) -> n.Module:
    """Its one function accesses its one object, which holds words unless there is a `unit`."""
    name = f"kernels/{'narrow' if unit else 'packed'}_cells.tmpl.j2"
    text = render(name, verb=verb, element=element, precision=precision, unit=unit)
    return generated_module(text)


def unpack_cells(kernel: n.Kernel, context: Context) -> n.Kernel:
    """For whole cells with one index."""
    touched = (place for place in own_effects(kernel).touches if isinstance(place, n.Object))
    packed = {o for o in touched if o.element.is_packed and o.declared not in context.textures}
    if not packed:
        return kernel
    units = narrow_units.chosen_for(kernel, context)
    views: dict[n.Object, n.Object] = {}
    accessors: dict[tuple[str, n.Object], n.Function] = {}

    def call(verb: str, cell: n.Access, *value: n.Expr) -> n.Call:
        object_ = cell.object
        if (verb, object_) not in accessors:
            unit = units.get(object_.declared)
            template = _template(verb, object_.element, object_.precision, unit)
            words = replace(
                object_,
                element=template.objects[0].element,
                precision="highp",
                view_of=object_.declared,
            )
            name, view = f"{object_.name}_{verb}", views.setdefault(object_.declared, words)
            accessor = _instance(template.functions[0], name, view)
            accessors[verb, object_] = narrow_units.with_conversions(accessor) if unit else accessor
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

    kernel = narrow_units.declared_in(map_children(kernel, change), units, context)
    return replace(kernel, functions=(*accessors.values(), *kernel.functions))


def _instance(function: n.Function, name: str, words: n.Object) -> n.Function:
    """A copy with variables of its own, on these words."""
    parameters = {parameter: replace(parameter) for parameter in function.parameters}
    body = fresh_copy(function.body, {old: build.expr(new) for old, new in parameters.items()})
    symbol = replace(function.symbol, name=name, span=None)

    def on_words(node: n.Node) -> n.Node:
        return replace(node, object=words) if isinstance(node, n.Access) else node

    return rewrite(n.Function(symbol, tuple(parameters.values()), body), on_words)
