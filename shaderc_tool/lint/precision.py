"""Constants and sums that go wrong in 16 bits, which `mediump` and `lowp` have on phones."""

from __future__ import annotations

import math
from collections.abc import Iterator

from shaderc_tool.analysis.effects import effects_in, own_effects
from shaderc_tool.diagnostics.errors import Diagnostic
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Values, evaluate, flatten
from shaderc_tool.ir.elements import FLOAT16, LARGEST_HALF, LEAST_NORMAL_HALF
from shaderc_tool.ir.places import place_of, subscripts
from shaderc_tool.ir.types import REDUCED, base_of
from shaderc_tool.ir.walk import declared_by, statements
from shaderc_tool.lint.counters import count_of

_LEAST_HALF = 2.0**-24
_ROUNDS_TO_INFINITY = 65520.0
_HARMLESS_TERMS = 32  # such as the taps of a small filter

Depths = dict[object, int]  # for each variable, how many loops are around its declaration


def _is_declared_highp(place: object) -> bool:
    return isinstance(place, n.Symbol) and "highp" in place.qualifiers


def _is_fp16(place: object) -> bool:
    return isinstance(place, n.Object) and place.element.channel == FLOAT16


class _Constants:
    """A constant takes the precision of the operation or the variable that it is given to.

    Under --half or --mediump it is also doubted wherever the author has not written `highp`.
    """

    def __init__(self, kernel: n.Kernel, values: Values, *, half: bool, mediump: bool) -> None:
        self.values = values
        self.half = half
        self.mediump = mediump
        self.functions = {function.symbol: function for function in kernel.functions}

    def in_statement(self, node: n.Statement, result: n.Symbol | None) -> Iterator[Diagnostic]:
        holder: n.Symbol | n.Expr | None = None
        if isinstance(node, n.Assign):
            holder = node.target
        elif isinstance(node, n.Declare | n.Jump):
            holder = node.symbol if isinstance(node, n.Declare) else result
        place = place_of(holder) if isinstance(holder, n.Expr) else holder
        is_narrow = (holder is not None and holder.precision in REDUCED) or _is_fp16(place)
        for part in node.children:
            if isinstance(part, n.Expr):
                yield from self._within(part, is_narrow, _is_declared_highp(place))

    def _within(self, node: n.Expr, is_narrow: bool, is_spared: bool) -> Iterator[Diagnostic]:
        if base_of(node.type) == "float" and (value := evaluate(node, self.values)) is not None:
            if not (
                isinstance(node, n.Name) and node.symbol.constant and node.precision in REDUCED
            ):
                yield from self._judged(node, flatten(value), is_narrow, is_spared)
            return  # a narrow `const` is judged where it is declared
        if isinstance(node, n.Call) and len(node.callees) == 1:
            parameters = self.functions[node.callees[0]].parameters
            for parameter, argument in zip(parameters, node.arguments, strict=True):
                is_highp = _is_declared_highp(parameter)
                yield from self._within(argument, parameter.precision in REDUCED, is_highp)
            return
        floats = [part for part in node.children if base_of(part.type) == "float"]
        if precision := build.highest_precision(part.precision for part in floats):
            is_narrow = precision in REDUCED
        if precision == "highp" and not is_spared:
            is_spared = any(map(_is_declared_highp, own_effects(*floats).reads))
        for part in node.children:
            yield from self._within(part, is_narrow, is_spared)

    def _judged(
        self, node: n.Expr, numbers: list[float], is_narrow: bool, is_spared: bool
    ) -> Iterator[Diagnostic]:
        is_computed_narrow = is_narrow or (self.mediump and not is_spared)
        if not (is_computed_narrow or (self.half and not is_spared)):
            return
        for number in numbers:
            if not (number and math.isfinite(number)):
                continue
            fix = "scale the values, or compute this in `highp`"
            if not _LEAST_HALF <= abs(number) <= LARGEST_HALF:
                becomes = "infinity" if abs(number) > 1 else "0"
                message = f"fp16 cannot hold {number:g}, which becomes {becomes}"
            elif abs(number) < LEAST_NORMAL_HALF and is_computed_narrow:
                message = f"{number:g} is subnormal in fp16, so a phone may flush it to 0"
                fix = "use 1e-4 or more, or compute this in `highp`"
            else:
                continue
            yield Diagnostic(message, node.span, fix, "warning")
            return


def _rounds(loop: n.Loop, kernel: n.Kernel, values: Values) -> float:
    known = dict(values)
    for node in loop.start:
        if isinstance(node, n.Declare) and node.value:
            known[node.symbol] = evaluate(node.value, values)
    count = count_of(loop, known, effects_in(kernel))
    return len(count.rounds) if count else math.inf


def _changed_by(loop: n.Loop) -> set[object]:
    return {*own_effects(loop).writes, *map(declared_by, loop.body)}


def _sums(
    node: n.Statement, kernel: n.Kernel, values: Values, loops: tuple[n.Loop, ...], depths: Depths
) -> Iterator[tuple[n.Assign, float]]:
    """Each with its number of terms. `loops` are those around the node."""
    if symbol := declared_by(node):
        depths[symbol] = len(loops)
    if isinstance(node, n.Assign) and _is_sum(node):
        # `a[i] += x` adds to another element in each round of the loop that steps `i`.
        moving = own_effects(*subscripts(node.target)).reads
        outside = loops[depths.get(place_of(node.target), 0) :]
        repeating = [loop for loop in outside if moving.isdisjoint(_changed_by(loop))]
        yield node, math.prod(_rounds(loop, kernel, values) for loop in repeating)
    if isinstance(node, n.Loop):
        loops = (*loops, node)
    for part in node.children:
        if isinstance(part, n.Statement):
            yield from _sums(part, kernel, values, loops, depths)


def _is_sum(node: n.Assign) -> bool:
    if base_of(node.target.type) != "float":
        return False
    if node.op:
        return node.op in ("+", "-")
    adds = isinstance(node.value, n.Binary) and node.value.op in "+-"
    return adds and place_of(node.target) in own_effects(node.value).reads


def _accumulators(kernel: n.Kernel, values: Values, *, half: bool) -> Iterator[Diagnostic]:
    for node, terms in _sums(kernel, kernel, values, (), {}):
        if not (terms > _HARMLESS_TERMS and (place := place_of(node.target))):
            continue
        if node.target.precision in REDUCED or _is_fp16(place):
            risk, fix = "loses terms below 1/2048 of it in fp16", "sum in a `highp` variable"
        elif half and isinstance(place, n.Symbol) and not _is_declared_highp(place):
            risk = "may pass 65504 where it is stored as fp16"
            fix = "scale it if it can, and then declare it `highp` to say that it is safe"
        else:
            continue
        message = f"'{place.name}' accumulates in a loop, and {risk}"
        yield Diagnostic(message, node.span, fix, "warning")


def lint_clears(module: n.Module) -> Iterator[Diagnostic]:
    for object_ in module.objects:
        is_fp16 = object_.element.channel == FLOAT16
        value = object_.clear or object_.start or 0
        if is_fp16 and _ROUNDS_TO_INFINITY <= abs(value) < math.inf:
            yield Diagnostic(
                f"'{object_.name}' is cleared to {value:g}, which does not fit in fp16",
                object_.span,
                "fp16 ends at 65504; for infinity, write 1.0 / 0.0",
            )


def lint_precision(
    kernel: n.Kernel, values: Values, *, half: bool, mediump: bool
) -> Iterator[Diagnostic]:
    constants = _Constants(kernel, values, half=half, mediump=mediump)
    narrow_globals = [node for node in kernel.globals if node.symbol.precision in REDUCED]
    for node in statements(*narrow_globals, *kernel.body):
        yield from constants.in_statement(node, None)
    for function in kernel.functions:
        for node in statements(*function.body):
            yield from constants.in_statement(node, function.symbol)
    yield from _accumulators(kernel, values, half=half)
