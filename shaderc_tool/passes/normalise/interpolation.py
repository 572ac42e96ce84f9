"""Spells out `texture()`: with the hardware's filter where that serves, and else cell by cell.

    texture($a$, uv)   →   a_at(uv), which wraps `uv`, and then samples `a` or blends its cells

The function is written in the kernel language, in templates/kernels/interpolate.tmpl.j2.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from typing import Any

from shaderc_tool.analysis.effects import effects_of, filters
from shaderc_tool.front.program import generated_module
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import Numeric
from shaderc_tool.ir.walk import fresh_copy, rewrite
from shaderc_tool.passes.context import Context
from shaderc_tool.render import render


def sampler_wrap(wrap: str) -> str:
    """The mode that a sampler needs. The function mirrors, and fades to zero, by itself."""
    return "repeat" if wrap == "repeat" else "clamp"


def spell_out_interpolation(kernel: n.Kernel, context: Context) -> n.Kernel:
    functions: dict[object, n.Function] = {}

    def change(node: Any) -> Any:
        if not isinstance(node, n.Interpolate):
            return node
        # A checked run reports a cell that was never written at the very call that read it.
        key = node.object, node.wrap, node.span if context.is_checked else None
        if key not in functions:
            # A sampler does not see the writes of its own dispatch.
            is_written = node.object in effects_of(kernel).writes
            has_sampler = context.samplers.get(node.object) == sampler_wrap(node.wrap)
            functions[key] = _function(node, context, samples=has_sampler and not is_written)
        return build.call(functions[key].symbol, node.at, span=node.span)

    changed = rewrite(kernel, change, only_in=filters)
    if not functions:
        return kernel
    return replace(changed, functions=(*functions.values(), *changed.functions))


@cache
def _template(type_: Numeric, precision: str, rank: int, wrap: str, samples: bool) -> n.Module:
    """Its one function reads its one object, whose sizes are its parameters."""
    text = render(
        "kernels/interpolate.tmpl.j2",
        type=type_,
        precision=precision,
        rank=rank,
        wrap=wrap,
        samples=samples,
    )
    return generated_module(text)


def _function(read: n.Interpolate, context: Context, *, samples: bool) -> n.Function:
    """A copy of the template's for this object, all of it at the place of the user's call."""
    object_, size = read.object, context.sizes[read.object]
    assert isinstance(read.type, Numeric)
    template = _template(read.type, object_.precision, len(size), read.wrap, samples)
    (function,) = template.functions
    coordinates = replace(function.parameters[0], span=None)
    values = {param.symbol: side for param, side in zip(template.params, size, strict=True)}
    values[function.parameters[0]] = build.expr(coordinates)

    def on_object(node: Any) -> Any:
        match node:
            case n.Access(_, indices):
                return build.access(object_, *indices, span=read.span)
            case n.Interpolate(_, at):
                return n.Sample(
                    object_, at, type=read.type, precision=read.precision, span=read.span
                )
        return replace(node, span=read.span)

    symbol = replace(function.symbol, name=f"{object_.name}_at", span=None)
    body = rewrite(n.Block(fresh_copy(function.body, values)), on_object).body
    return n.Function(symbol, (coordinates,), body)
