"""The format of a `printf` or an `assert`: its fields, and the text that it gives for values."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

# Any `%` matches, so that one which starts no valid field can be reported.
_FIELD = re.compile(r"%([-+ #0]*\d*(?:\.\d*)?)(?:v([234]))?(.?)", re.DOTALL | re.ASCII)
INTEGER_LETTERS, FLOAT_LETTERS = tuple("diuxX"), tuple("fFeEgG")


class Field(NamedTuple):
    """Such as `%8.3v2f`."""

    text: str
    layout: str  # the flags, the width and the precision
    components: int | None  # that it asks for; without a number, it takes any
    letter: str

    def shown(self, numbers: Iterable[int | float]) -> str:
        if self.letter in "uxX":
            numbers = (int(number) % 2**32 for number in numbers)
        return ", ".join(f"%{self.layout}{self.letter}" % number for number in numbers)


def _field(match: re.Match[str]) -> Field:
    return Field(match[0], match[1], int(match[2]) if match[2] else None, match[3])


def fields_of(format_: str) -> list[Field]:
    return [_field(match) for match in _FIELD.finditer(format_) if match[0] != "%%"]


def filled_in(format_: str, values: Iterable[Sequence[int | float]]) -> str:
    """`values` has the components of each field's argument."""
    remaining = iter(values)
    return _FIELD.sub(
        lambda match: "%" if match[0] == "%%" else _field(match).shown(next(remaining)), format_
    )
