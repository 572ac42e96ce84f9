"""Proves that no two rounds of a nest touch the same cell of an object.

An index is read as a number with digits: `W * y + x` tells both counters if x spans at most W.
Where accesses differ by an offset, as `[i]` and `[i + N]` do, that is one more digit.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import permutations
from math import gcd
from typing import NamedTuple

from shaderc_tool.analysis.indices import IndexForm, Indices, indices_in
from shaderc_tool.analysis.nests import has_rising_step, nest_of
from shaderc_tool.analysis.numbering import ZERO, Polynomial, as_constant, combined, constant
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.walk import statements, walk

_MOST_DIGITS = 4


class _Digit(NamedTuple):
    gap: Polynomial  # the least between two of its values
    span: Polynomial  # the most


def rounds_are_disjoint(kernel: n.Kernel, loop: n.For, object_: n.Object) -> bool:
    indices = indices_in(kernel)
    accesses = [
        node for node in walk(loop) if isinstance(node, n.Access) and node.object is object_
    ]
    forms = list(map(indices.of, accesses))
    if len(set(map(len, forms))) != 1:
        return False
    loops = {node.counter: node for node in statements(loop) if isinstance(node, n.For)}
    counters = nest_of(loop).counters
    # An inner loop is a digit too, unless its bounds move from round to round.
    moving = {c for c, each in loops.items() if c not in counters and _moves(each, loops, indices)}
    told = (_told_by(column, loops, indices) for column in zip(*forms, strict=True))
    return {c for each in told if moving.isdisjoint(each) for c in each}.issuperset(counters)


def _moves(loop: n.For, loops: dict[n.Symbol, n.For], indices: Indices) -> bool:
    forms = (indices.form(indices.numbering.form(bound)[0]) for bound in (loop.start, loop.end))
    return not has_rising_step(loop) or any(
        not _is_steady(form, loops) or form.strides.keys() & loops for form in forms
    )


def _told_by(
    column: Sequence[IndexForm], loops: dict[n.Symbol, n.For], indices: Indices
) -> list[n.Symbol]:
    """The counters that follow from the value of this index, whichever access has it."""
    first = column[0]
    if any(form.strides != first.strides or not _is_steady(form, loops) for form in column):
        return []
    counters = [counter for counter in loops if counter in first.strides]
    digits = _of_offsets(column)
    for counter in counters:
        loop, stride = loops[counter], _magnitude(first.strides[counter])
        (step,) = indices.numbering.form(loop.step)
        (last,) = indices.numbering.form(build.plus(build.binary("-", loop.end, loop.start), -1))
        digits.append(_Digit(combined("*", stride, step), combined("*", stride, last)))
    orders = permutations(digits) if len(digits) <= _MOST_DIGITS else ()
    return counters if any(_are_nested(order, indices) for order in orders) else []


def _is_steady(form: IndexForm, loops: dict[n.Symbol, n.For]) -> bool:
    """Whether what is irregular in it is the same in all rounds."""
    return None not in form.irregular and form.irregular.isdisjoint(loops)


def _of_offsets(column: Sequence[IndexForm]) -> list[_Digit]:
    """A digit that covers them. One with no gap fails the proof."""
    first, *others = {combined("+", form.rest, constant(form.offset)) for form in column}
    distances = [combined("-", other, first) for other in others]
    numbers = [number for each in distances if (number := as_constant(each)) is not None]
    if len(distances) < 2:
        return [_Digit(_magnitude(each), _magnitude(each)) for each in distances]
    if len(numbers) < len(distances):
        return [_Digit(ZERO, ZERO)]
    return [_Digit(constant(gcd(*numbers)), constant(max(0, *numbers) - min(0, *numbers)))]


def _magnitude(value: Polynomial) -> Polynomial:
    """A guess at its sign, which `_are_nested` then proves."""
    return combined("-", ZERO, value) if value and max(value)[1] < 0 else value


def _are_nested(digits: Sequence[_Digit], indices: Indices) -> bool:
    """Whether each steps further than all lower ones reach."""
    reach = constant(1)
    for gap, span in digits:
        if not _is_never_negative(combined("-", gap, reach), indices):
            return False
        reach = combined("+", reach, span)
    return True


def _is_never_negative(value: Polynomial, indices: Indices) -> bool:
    """A size is at least 1, since no object is empty."""
    for atoms, factor in value:
        origins = (indices.numbering.origins[atom][0] for atom in atoms)
        are_sizes = all(getattr(each, "symbol", None) in indices.kernel.sizes for each in origins)
        if atoms and (factor < 0 or not are_sizes):
            return False
    return sum(factor for _, factor in value) >= 0
