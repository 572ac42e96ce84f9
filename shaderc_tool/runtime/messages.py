"""What `printf` and `assert` said in a checked run."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import click
import numpy as np

from shaderc_tool.data.format import HostArray
from shaderc_tool.diagnostics.errors import Diagnostic, counted
from shaderc_tool.ir.formats import filled_in
from shaderc_tool.passes.instrument.message_log import MessageLog, MessageSite

_DTYPES = {"float": np.float32, "int": np.int32}


class _Record(NamedTuple):
    order: tuple[int, ...]  # the dispatch, and gid.zyx
    site: MessageSite
    values: HostArray

    @property
    def text(self) -> str:
        shown, at = [], 0
        for type_ in self.site.types:
            words, at = self.values[at : at + type_.rows], at + type_.rows
            shown.append(words.view(_DTYPES.get(type_.base, np.uint32)).tolist())
        return filled_in(self.site.format, shown).removesuffix("\n")


class Messages:
    def __init__(self, log: MessageLog, words: HostArray) -> None:
        self._log, self._words = log, words
        # The sort is stable, and an invocation's own records are in order already.
        self._records = sorted(self._logged(), key=lambda record: record.order)

    def _logged(self) -> Iterator[_Record]:
        log, words = self._log, self._words
        at = log.records
        while at < log.words and words[at]:
            site, values = log.sites[words[at] - 1], at + log.HEAD_WORDS
            order = tuple(words[at + 1 : values].tolist())
            at = values + (log.assertion_words if site.is_assertion else site.words)
            yield _Record(order, site, words[values:at])

    def _count(self, stream: int) -> int:
        low, high = self._words[self._log.COUNTS + self._log.COUNT_WORDS * stream :][:2].tolist()
        return int(high << 32 | low)

    def print(self) -> None:
        """Each message is a line of the standard output."""
        log = self._log
        kept = [record for record in self._records if not record.site.is_assertion]
        del kept[log.MOST_PRINTED :]
        click.echo("".join(f"{record.text}\n" for record in kept), nl=False)
        if dropped := self._count(log.assertions) - len(kept):
            message = f"printf shows {len(kept)} messages, and dropped {dropped:,} more"
            fix = "print from fewer invocations, as in `if (gid.x == 7) printf(…);`"
            click.echo(str(Diagnostic(message, fix=fix, severity="note")), err=True)
        if self._words[log.USED] > log.RECORD_WORDS:
            message = "the log of messages overflowed, so those shown may not be the first by gid"
            click.echo(str(Diagnostic(message, severity="note")), err=True)

    def failed_assertions(self) -> list[Diagnostic]:
        """In the order in which they first failed."""
        log = self._log
        counts = {log.sites[stream]: self._count(stream) for stream in range(log.assertions)}
        first: dict[MessageSite, _Record | None] = {}
        for logged in self._records:
            first.setdefault(logged.site, logged)
        for site in counts:
            first.setdefault(site, None)  # which has failed only if the log overflowed
        return [
            _failure(site, record, counts[site])
            for site, record in first.items()
            if counts.get(site)
        ]


def _failure(site: MessageSite, record: _Record | None, count: int) -> Diagnostic:
    problem, where = "the assertion failed", f"kernel '{site.kernel}'"
    if record:
        _, z, y, x = record.order
        where = f"gid {x, y, z} of {where}"
        if site.format:
            problem += f": {record.text}"
    return Diagnostic(f"{problem} ({where}; {counted(count, 'time')} in all)", site.span)
