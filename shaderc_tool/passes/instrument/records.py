"""Sends each word of a record through the checks, so that every field is followed by itself.

$ps[i].life = v$;   →   storeFloat(ivec3(i, 0, 0), 3, site, v);
"""

from __future__ import annotations

from collections.abc import Sequence

from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import FLOAT
from shaderc_tool.passes.instrument.checks import Checks
from shaderc_tool.passes.records.words import Address, Words, reinterpreted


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
        if value.type == FLOAT:
            return n.Invoke(self._check("storeFloat", address, value))
        return n.Invoke(self._check("store", address, reinterpreted(value, self.base)))
