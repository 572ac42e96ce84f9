"""Keeps a `temp` in a variable, where each invocation touches only its own cell of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import effects_in, own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import filled
from shaderc_tool.ir.elements import FLOAT16, UNORM8
from shaderc_tool.ir.types import Numeric
from shaderc_tool.ir.walk import map_children
from shaderc_tool.passes.legalise.texels import saturated
from shaderc_tool.passes.legalise.whole_cells import with_whole_cells
from shaderc_tool.passes.records.copies import decline_records_over
from shaderc_tool.passes.records.parts import MOST_WORDS_SPELLED_OUT


def is_written_first(kernel: n.Kernel, object_: n.Object) -> bool:
    """Whether it is surely assigned before it is read, so that no round needs the last's."""
    pending = list(kernel.body)
    while pending:
        match statement := pending.pop(0):
            case n.Block(body):
                pending[:0] = body
            case _ if object_ in effects_in(kernel).of(statement).reads:
                return False
            case n.Assign(n.Access(written), _, "") if written is object_:
                return True
    return False


def privatise(kernel: n.Kernel, objects: Sequence[n.Object]) -> n.Kernel:
    """Replaces objects by variables, which round as the objects' elements would."""
    decline_records_over(MOST_WORDS_SPELLED_OUT, objects)  # which would not stay in registers
    rounders = {o: _rounder(o) for o in objects if o.element.is_narrow}
    variables = {o: _variable(o) for o in objects}

    def store(object_: n.Object, value: n.Expr) -> n.Statement:
        if object_ in rounders:
            value = build.call(rounders[object_].symbol, value)
        return build.store(variables[object_], value)

    def change(node: Any) -> Any:
        match node:
            case n.Statement() if own_effects(node).touches.isdisjoint(variables):
                return node
            case n.Assign(n.Access(object_), value, "") if object_ in variables:
                return store(object_, change(value))
            case n.Access(object_) if object_ in variables:
                return build.expr(variables[object_], node.span)
        return map_children(node, change)

    clears = tuple(
        store(o, filled(o.element.cell_type, o.clear)) for o in objects if o.clear is not None
    )
    kernel = map_children(with_whole_cells(kernel, rounders), change)
    return replace(
        kernel,
        globals=(*kernel.globals, *map(n.Declare, variables.values())),
        functions=(*rounders.values(), *kernel.functions),
        body=clears + kernel.body,
    )


def _variable(object_: n.Object) -> n.Symbol:
    """A global, since the kernel's functions may access the object too."""
    local = build.local(object_.name, object_.element.cell_type, object_.precision)
    return replace(local, kind=n.Kind.GLOBAL, span=object_.span)


def _rounder(object_: n.Object) -> n.Function:
    type_, channel = object_.element.type, object_.element.channel
    value = build.local("value", type_, object_.precision)
    if channel == FLOAT16:
        parts: list[build.Operand] = [value]
        if type_.rows > 1:
            parts = [build.component(value, i) for i in range(type_.rows)]
        vec2 = Numeric("float", 2)
        pairs = (build.construct(vec2, *parts[i : i + 2]) for i in range(0, len(parts), 2))
        halves = (build.builtin("unpackHalf2x16", build.builtin("packHalf2x16", p)) for p in pairs)
        result = build.construct(type_, *halves)
    elif channel == UNORM8:
        steps = build.binary("*", build.builtin("clamp", value, 0.0, 1.0), 255.0)
        result = build.binary("/", build.builtin("round", steps), 255.0)
    else:
        result = saturated(build.expr(value), object_.element)
    symbol = n.Symbol(f"{object_.name}_rounded", n.Kind.FUNCTION, type_, value.qualifiers)
    return n.Function(symbol, (value,), (n.Jump("return", result),))
