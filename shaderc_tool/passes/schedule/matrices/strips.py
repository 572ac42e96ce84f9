"""The code that loads a share, and packs it into strips.

Arithmetic on a load would wait for it. So fetching only loads words, and all else is done a batch
later, as they are staged.
"""

from __future__ import annotations

from typing import NamedTuple

from shaderc_tool.analysis.numbering import combined, constant
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import to_expr, zero
from shaderc_tool.ir.types import FLOAT, UINT, Numeric, is_vector
from shaderc_tool.ir.walk import is_same
from shaderc_tool.passes.schedule.block_layout import multiple
from shaderc_tool.passes.schedule.groups import Output
from shaderc_tool.passes.schedule.matrices.addresses import divided
from shaderc_tool.passes.schedule.matrices.factors import REST_SCALE, Part
from shaderc_tool.passes.schedule.matrices.halves import PAIR, HalfViews, unpacked
from shaderc_tool.passes.schedule.matrices.shares import (
    Half,
    Share,
    Slot,
    is_aligned,
    load_count,
    pairs_of,
)

STRIP_TYPE = Numeric("uint", 4)
_VEC2 = Numeric("float", 2)


class _Bits(NamedTuple):
    word: n.Expr
    place: int  # 0 for the low half


class StripCode:
    """In the share's variables, of which each copy gets its own."""

    def __init__(
        self, share: Share, views: HalfViews, *, overhangs: bool, end: n.Expr | None
    ) -> None:
        """`end` is the count of rounds, if a batch may pass it."""
        self.share = share
        self.views = views
        self.fetched = dict(share.other_loads)  # the variables that wait a batch, with their loads
        self.largest: dict[int, n.Symbol] = {}  # so far, in each line that holds heads
        self._may_stray = overhangs or end is not None
        self._end = end
        self._packing: Output = []
        self._bits: dict[Half, _Bits] = {}
        self._saved: dict[object, n.Expr] = {}
        for start, own in share.stretches(views.widths):
            if is_aligned(start.base):
                self._load_vector(start, own)
            else:
                self._load_words(start, own)
        for symbol, half in share.halves.items():
            self._packing.append(n.Declare(symbol, unpacked(*self._bits[half])))
        self._packing += (n.Declare(*pair) for pair in share.tests.items())
        self.strips = [_strip([self._word(*pair) for pair in pairs_of(s)]) for s in share.strips]
        indices = tuple(n.Declare(*pair) for pair in share.addresses.changing.items())
        self.fetch = (*indices, *(build.store(*pair) for pair in self.fetched.items()))
        self.packing = (*indices, *self._packing)  # what `strips` need

    def _once(self, wish: str, value: n.Expr) -> n.Expr:
        if isinstance(value, n.Name | n.Literal):
            return value
        if (key := (self.share.addresses.form(value), value.type)) not in self._saved:
            self._saved[key] = build.saved(wish, value, self._packing)
        return self._saved[key]

    def _fetch(self, object_: n.Object, index: n.Expr, *, may_stray: bool = False) -> n.Expr:
        may_stray |= self._may_stray or object_ in self.share.strays
        load = self.views.load(object_, index, may_stray=may_stray)
        self.fetched[symbol := build.local(f"next_{object_.name}", load.type)] = load
        return build.expr(symbol)

    def _load_vector(self, start: Half, own: list[Half]) -> None:
        addresses, width = self.share.addresses, self.views.widths[start.object]
        base = addresses.named("at", addresses.expr(divided(start.base, width)))
        vector = self._fetch(start.object, build.plus(base, start.offset // width))
        for half in own:
            number, place = divmod(half.offset - start.offset, PAIR)
            word = build.component(vector, number) if is_vector(vector.type) else vector
            self._bits[half] = _Bits(word, place)

    def _load_words(self, start: Half, own: list[Half]) -> None:
        """Only the run tells whether they start in the middle of a word."""
        addresses = self.share.addresses
        first = addresses.expr(combined("+", start.base, constant(start.offset)))
        first = addresses.named("at", first)
        count, index = load_count(start, own), build.binary(">>", first, 1)
        # The last word may be one too many.
        words = [
            self._fetch(start.object, build.plus(index, at), may_stray=0 < at == count - 1)
            for at in range(count)
        ]
        is_odd = self._once("is_odd", build.binary("==", build.binary("&", first, 1), 1))
        for half in own:
            number, place = divmod(half.offset - start.offset, PAIR)
            word, following = words[number], words[min(number + 1, count - 1)]
            shifted = self._once("shifted", _joined(_Bits(word, 1), _Bits(following, 0)))
            self._bits[half] = _Bits(self._once("word", build.select(is_odd, shifted, word)), place)

    def _guarded(self, slot: Slot, value: n.Expr) -> n.Expr:
        tests = [build.expr(slot.test)] if slot.test else []
        if self._end:
            turn = 0 if self.share.has_whole_rounds else slot.turn
            position = multiple(build.expr(self.share.step), self.share.rounds, turn)
            tests.append(self._once("is_round", build.binary("<", position, self._end)))
        if not tests and isinstance(value, n.Field):
            return value
        value = self._once("entry", value)
        if tests:
            # Between variables, glslang selects. Otherwise it would branch.
            holds = self._once("holds", build.chain("&&", tests))
            return self._once("entry", build.select(holds, value, zero(value.type)))
        return value

    def _word(self, *pair: Slot) -> n.Expr:
        sources = [self._bits[half] for half in map(self.share.half_in, pair) if half]
        if len(sources) == PAIR:
            low, high = (
                _Bits(self._guarded(slot, word), place)
                for slot, (word, place) in zip(pair, sources, strict=True)
            )
            is_one_word = is_same(low.word, high.word) and low.place < high.place
            return low.word if is_one_word else _joined(low, high)
        values = [self._guarded(slot, slot.value) for slot in pair]
        both = build.construct(_VEC2, *values)
        for place, slot in enumerate(pair):
            if slot.part is Part.HEAD:
                self._track(slot.line, values[place])
            elif slot.part is Part.REST:
                heads = build.builtin("unpackHalf2x16", build.builtin("packHalf2x16", both))
                rests = build.binary("*", build.binary("-", both, heads), REST_SCALE)
                values[place] = build.component(self._once("rests", rests), place)
        return build.builtin("packHalf2x16", build.construct(_VEC2, *values))

    def _track(self, line: int, value: n.Expr) -> None:
        largest = self.largest.setdefault(line, build.local("largest", FLOAT))
        larger = build.builtin("max", largest, build.builtin("abs", value))
        self._packing.append(build.store(largest, larger))


def _strip(words: list[n.Expr]) -> n.Expr:
    """It may be a vector just as it was loaded."""
    match words[0]:
        case n.Field(vector) if vector.type == STRIP_TYPE:
            if all(is_same(word, build.component(vector, at)) for at, word in enumerate(words)):
                return vector
    return build.construct(STRIP_TYPE, *words)


def _joined(low: _Bits, high: _Bits) -> n.Expr:
    """The word with these two halves."""
    if low.place:
        first = build.binary(">>", low.word, 16)
    else:
        first = build.binary("&", low.word, to_expr(0xFFFF, UINT))
    if high.place:
        second = build.binary("&", high.word, to_expr(0xFFFF0000, UINT))
    else:
        second = build.binary("<<", high.word, 16)
    return build.binary("|", first, second)
