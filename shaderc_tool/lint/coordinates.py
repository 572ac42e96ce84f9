"""Coordinates and indices that outgrow `mediump`, which has 16 bits on phones."""

from __future__ import annotations

import re
from collections.abc import Iterator

from shaderc_tool.analysis.effects import filtered_reads, first_qualified, own_effects
from shaderc_tool.diagnostics.errors import Diagnostic
from shaderc_tool.ir import intrinsics
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import flatten
from shaderc_tool.ir.types import REDUCED
from shaderc_tool.ir.walk import symbols, walk
from shaderc_tool.lint.trace import Narrowing, Trace

_LAST_WHOLE_NUMBER = 2048  # up to here fp16 has them all
_RANGES = {"int": range(-32_768, 32_768), "uint": range(65_536)}
_PHOTOGRAPH = (4031, 3023, 0)  # the last pixel of 12 megapixels
_LONG_ARRAY = (99_999, 0, 0)
_IDS = (intrinsics.GID, intrinsics.GLOBAL_ID, intrinsics.GROUP_ID)
_SAMPLING = re.compile("texture(Lod|Grad|Gather)?(Offset)?")
_SCALING = {"+", "-", "*", "/"}
_FIX = "declare it `highp`, and what is computed from it"


def far_invocation(kernel: n.Kernel) -> n.Triple | None:
    """One that an ordinary dispatch of this plain shader would have, if that may matter."""
    if not first_qualified(kernel, *REDUCED) or own_effects(kernel).reads.isdisjoint(_IDS):
        return None
    ids = [node for node in walk(kernel) if isinstance(node, n.Name) and node.symbol in _IDS]
    along_x = [
        node
        for node in walk(kernel)
        if isinstance(node, n.Field) and node.name == "x" and symbols(node).keys() & _IDS
    ]
    return _LONG_ARRAY if len(ids) == len(along_x) else _PHOTOGRAPH


def too_large_for_16_bits(trace: Trace) -> Iterator[Diagnostic]:
    """The first for floats and for integers, since all that is computed from it is as large."""
    reported = set()
    for narrowing in trace.narrowings:
        is_float = narrowing.base == "float"
        if is_float not in reported and (message := _problem(narrowing)):
            reported.add(is_float)
            yield Diagnostic(message, narrowing.node.span, _FIX, "warning")


def narrow_texture_coordinates(kernel: n.Kernel) -> Iterator[Diagnostic]:
    """A position that is scaled to 0..1 stays small, but fp16 has only 2048 steps for it."""
    sampled_at = {
        symbol
        for node in walk(kernel)
        if isinstance(node, n.Call) and _SAMPLING.fullmatch(node.name)
        for symbol in symbols(*node.arguments[1:2])
    }
    sampled_at.update(symbols(*filtered_reads(kernel)))
    positions = {intrinsics.GID, intrinsics.GLOBAL_ID}
    for node in walk(kernel):
        if isinstance(node, n.Declare) and node.value:
            effects, symbol = own_effects(node.value), node.symbol
            if effects.reads.isdisjoint(positions) or effects.callees or effects.names - _SCALING:
                continue
            positions.add(symbol)
            if symbol in sampled_at and symbol.precision in REDUCED:
                message = "in fp16, this texture coordinate skips pixels where a side passes 2048"
                yield Diagnostic(message, node.span, _FIX, "warning")
                return


def _problem(narrowing: Narrowing) -> str | None:
    _, base, value, sources = narrowing
    # A constant or a parameter is a factor, and no position.
    varies = not all(isinstance(source, n.Symbol) for source in sources)
    for number in flatten(value):
        if base == "float" and varies and abs(number) > _LAST_WHOLE_NUMBER:
            return f"this reaches {number:g} in fp16, which skips whole numbers past 2048"
        if base in _RANGES and number not in _RANGES[base]:
            held = _RANGES[base]
            return f"this reaches {number}, and a mediump {base} holds {held[0]} to {held[-1]}"
    return None
