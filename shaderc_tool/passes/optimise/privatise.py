"""Keeps a `temp` in a variable, where each invocation touches only its own cell of it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import Analysis
from shaderc_tool.analysis.numbering import Form, Numbering
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.arithmetic import cast
from shaderc_tool.ir.constants import to_expr
from shaderc_tool.ir.elements import FLOAT16, FLOAT32, UNORM8, Element
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.ir.types import Numeric
from shaderc_tool.ir.walk import map_children, walk
from shaderc_tool.passes.legalise.updates import lower_updates


def touched_at_own_cell(kernel: n.Kernel) -> set[n.Object]:
    """The objects of which each invocation touches one cell, which is no other's."""
    analysis = Analysis(kernel.functions)
    numbering = Numbering(analysis.of(*kernel.functions, *kernel.body).writes)
    axes = [build.component(GID, axis) for axis in range(3)]
    sizes = [numbering.form(size) for size in build.padded(kernel.grid)]
    # Along an axis of size 1, `gid` is 0, and folding has said so already.
    gid = [
        build.expr(0) if size == numbering.form(build.expr(1)) else at
        for at, size in zip(axes, sizes, strict=True)
    ]
    numbering.variables[GID] = sum(map(numbering.form, gid), ())
    cells: dict[n.Object, set[Form | None]] = {}
    for node in walk(*kernel.functions, *kernel.body):
        if isinstance(node, n.Declare) and node.value and analysis.of(node.value).is_pure:
            numbering.define(node.symbol, node.value)
        elif isinstance(node, n.Access):
            given: Form = sum(map(numbering.form, node.indices), ())
            rank, address = len(node.object.size), None
            if len(given) == rank > 1 and (*given, frozenset())[:3] == numbering.variables[GID]:
                address = numbering.form(_linear(axes, node.object.size))
            elif given == numbering.form(_linear(axes, kernel.grid)):
                address = given
            cells.setdefault(node.object, set()).add(address)
    return {object_ for object_, found in cells.items() if len(found) == 1 and None not in found}


def _linear(coordinates: list[n.Expr], sizes: tuple[n.Expr, ...]) -> n.Expr:
    (x, y, z), (width, height, _) = coordinates, build.padded(sizes)
    return build.binary(
        "+", x, build.binary("*", width, build.binary("+", y, build.binary("*", height, z)))
    )


def is_written_first(kernel: n.Kernel, object_: n.Object) -> bool:
    """Whether it is surely assigned before it is read, so that no round needs the last's."""
    analysis, pending = Analysis(kernel.functions), list(kernel.body)
    while pending:
        statement = pending.pop(0)
        effects = analysis.of(statement)
        match statement:
            case n.Block(body):
                pending[:0] = body
            case _ if object_ in effects.reads:
                return False
            case n.Evaluate(n.Assign("", n.Access(written))) if written is object_:
                return True
    return False


def privatise(kernel: n.Kernel, elements: dict[n.Object, Element]) -> n.Kernel:
    """Replaces objects by variables, which round as the objects' elements would."""
    kernel = lower_updates(kernel, [o for o, element in elements.items() if element.is_narrow])
    variables = {
        o: n.Symbol(o.name, n.Kind.GLOBAL, o.element.type, _precision(element, kernel), o.span)
        for o, element in elements.items()
    }
    rounders = {
        o: _rounder(o.name, element) for o, element in elements.items() if element.is_narrow
    }

    def stored(object_: n.Object, value: n.Expr) -> n.Expr:
        return build.call(rounders[object_].symbol, value) if object_ in rounders else value

    def change(node: Any) -> Any:
        match node:
            case n.Assign("", n.Access(object_), value) if object_ in variables:
                return build.assign(variables[object_], stored(object_, change(value)))
            case n.Access(object_) if object_ in variables:
                return build.expr(variables[object_], node.span)
        return map_children(node, change)

    clears = tuple(
        build.store(
            variable,
            stored(o, build.construct(o.element.type, to_expr(cast(o.clear, base), Numeric(base)))),
        )
        for o, variable in variables.items()
        if o.clear is not None and (base := o.element.type.base)
    )
    kernel = map_children(kernel, change)
    return replace(
        kernel,
        globals=(*kernel.globals, *map(n.Declare, variables.values())),
        functions=(*rounders.values(), *kernel.functions),
        body=clears + kernel.body,
    )


def _precision(element: Element, kernel: n.Kernel) -> tuple[str, ...]:
    return ("highp",) if element.channel == FLOAT32 and kernel.mixes_precisions else ()


def _rounder(name: str, element: Element) -> n.Function:
    type_, channel = element.type, element.channel
    value = build.local("value", type_)
    if channel == FLOAT16:
        parts = (
            [build.component(value, i) for i in range(type_.rows)] if type_.rows > 1 else [value]
        )
        pairs = (
            build.construct(Numeric("float", 2), *parts[i : i + 2]) for i in range(0, len(parts), 2)
        )
        halves = (build.builtin("unpackHalf2x16", build.builtin("packHalf2x16", p)) for p in pairs)
        result = build.construct(type_, *halves)
    elif channel == UNORM8:
        steps = build.binary("*", build.builtin("clamp", value, 0.0, 1.0), 255.0)
        result = build.binary("/", build.builtin("round", steps), 255.0)
    else:
        result = build.builtin(
            "clamp", value, *(to_expr(x, Numeric(type_.base)) for x in channel.range)
        )
    symbol = n.Symbol(f"{name}_rounded", n.Kind.FUNCTION, type_)
    return n.Function(symbol, (value,), (n.Jump("return", result),))
