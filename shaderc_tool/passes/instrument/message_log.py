"""The layout of the buffer of words in which kernels log their messages, and the host reads them.

Messages come in streams: one for each `assert`, of which the first is kept, and last one for all of
`printf`. The buffer has two counters, then each stream's counts, then their ranks, then records.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

from shaderc_tool.diagnostics.source import Span
from shaderc_tool.ir.types import Numeric


class MessageSite(NamedTuple):
    kernel: str
    span: Span | None
    format: str
    types: tuple[Numeric, ...]  # of the values that it shows
    is_assertion: bool

    @property
    def words(self) -> int:
        return sum(type_.rows for type_ in self.types)


@dataclass(frozen=True)
class MessageLog:
    name: str  # of the object
    sites: tuple[MessageSite, ...]  # the assertions first, so that they have their streams' numbers

    MOST_PRINTED: ClassVar = (
        200  # ranking takes up to its square in rounds, and llvmpipe has 65,535
    )
    DISPATCH: ClassVar = 0  # the number of the one that is running
    USED: ClassVar = 1  # the words that records have asked for
    COUNTS: ClassVar = 2
    COUNT_WORDS: ClassVar = 3  # two for all of the messages, one for those of earlier dispatches
    HEAD_WORDS: ClassVar = 5  # of a record: its site from 1, its dispatch, and gid.zyx
    RECORD_WORDS: ClassVar = 1 << 22

    @cached_property
    def assertions(self) -> int:
        return sum(site.is_assertion for site in self.sites)

    @cached_property
    def assertion_words(self) -> int:
        """The records of all assertions have room for so many values."""
        return max((site.words for site in self.sites if site.is_assertion), default=0)

    @property
    def ranks(self) -> int:
        return self.COUNTS + self.COUNT_WORDS * (self.assertions + 1)

    @property
    def records(self) -> int:
        return self.ranks + self.assertions + self.MOST_PRINTED

    @property
    def words(self) -> int:
        return self.records + self.RECORD_WORDS
