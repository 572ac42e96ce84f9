"""The options that change what a file's text resolves to."""

from __future__ import annotations

from typing import NamedTuple


class FrontOptions(NamedTuple):
    half: bool = False  # objects store floats in 16 bits
    mediump: bool = False  # the default precision of floats
    keeps_messages: bool = False  # `printf` and `assert` do not vanish
    saved_temps: frozenset[str] = frozenset()  # these become `out`


AS_WRITTEN = FrontOptions()
