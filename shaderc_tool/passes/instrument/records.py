"""Sends each word of a record through the checks, so that every field is followed by itself.

$ps[i].life = v$;   →   storeWord(ivec3(i, 0, 0), 3, site, floatBitsToUint(v), true);
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import BOOL, FLOAT, UINT, Array, Type, words_of
from shaderc_tool.passes.instrument.checks import Checks
from shaderc_tool.passes.records.words import Address, Words, loop_over, reinterpreted

# More go in a loop, since a driver takes minutes to compile a hundred checks.
_MOST_CHECKS_IN_A_ROW = 4


class CheckedWords(Words):
    """An address is a word of the cell. Its `extra` is the rest of a check's arguments."""

    def __init__(self, checks: Checks, object_: n.Object, verb: str) -> None:
        super().__init__(f"{object_.name}_{verb}", "uint", 1)
        self.checks = checks
        self.object = object_
        self.verb = verb  # of the check that a load goes through

    def _check(self, verb: str, address: Address, *value: n.Expr) -> n.Call:
        cell, *others = address.extra
        return self.checks.call(verb, cell, address.vector, *others, *value, of=self.object)

    def vector(self, address: Address) -> n.Expr:
        checked = self._check(self.verb, address)
        if self.verb == "atomic":  # which stays as it is, at the index that the check gives it
            return build.access(self.checks.views[self.object], checked)
        return checked

    def store_in_vector(self, address: Address, pieces: Sequence[n.Expr]) -> n.Statement:
        (value,) = pieces
        bits, is_float = reinterpreted(value, self.base), build.expr(value.type == FLOAT)
        return n.Invoke(self._check("storeWord", address, bits, is_float))

    def load_vectors(
        self,
        type_: Type,
        address: Address,
        before: list[n.Statement],
        only: Collection[int] | None = None,
    ) -> n.Expr:
        if (count := words_of(type_)) <= _MOST_CHECKS_IN_A_ROW:
            return super().load_vectors(type_, address, before, only)
        words = build.local("words", Array(UINT, count))

        def load(at: n.Expr) -> n.Statement:
            return build.store(build.index(words, at), self.vector(address.advanced(at)))

        before += n.Declare(words), loop_over(words.type, load)
        return self._assembled(type_, [build.index(words, at) for at in range(count)], 0)

    def store_vectors(self, address: Address, value: n.Expr) -> list[n.Statement]:
        if (count := words_of(value.type)) <= _MOST_CHECKS_IN_A_ROW:
            return super().store_vectors(address, value)
        body: list[n.Statement] = []
        numbers = [number for (number,) in self._pieces(value, 0)]
        bits = build.construct(Array(UINT, count), *(reinterpreted(x, self.base) for x in numbers))
        kinds = build.construct(Array(BOOL, count), *(x.type == FLOAT for x in numbers))
        tables = build.saved("words", bits, body), build.saved("are_floats", kinds, body)

        def store(at: n.Expr) -> n.Statement:
            entries = (build.index(table, at) for table in tables)
            return n.Invoke(self._check("storeWord", address.advanced(at), *entries))

        return [*body, loop_over(bits.type, store)]
