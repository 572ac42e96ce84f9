"""The unknown conditions on which it depends whether the code in hand runs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from shaderc_tool.analysis.effects import JUMPS
from shaderc_tool.lint.trace import Sources


class Doubts:
    """Their sources are kept by kind: an enclosing `branch`, or a jump that may have been taken."""

    def __init__(self) -> None:
        self._by_kind: dict[str, list[Sources]] = {kind: [] for kind in ("branch", *JUMPS)}

    @property
    def is_sure(self) -> bool:
        return not any(self._by_kind.values())

    def count(self, kind: str) -> int:
        return len(self._by_kind[kind])

    def concern(self, sources: Sources) -> bool:
        return any(sources & doubts[-1] for doubts in self._by_kind.values() if doubts)

    def add(self, kind: str, sources: Sources) -> None:
        """Each doubt includes the earlier ones, so only the last is ever asked."""
        doubts = self._by_kind[kind]
        doubts.append(sources.union(*doubts[-1:]))

    @contextmanager
    def scope(self, kind: str) -> Iterator[list[Sources]]:
        """Doubts of this kind end with it, and are then in the list."""
        outer, ended = self.count(kind), list[Sources]()
        yield ended
        ended += self._by_kind[kind][outer:]
        del self._by_kind[kind][outer:]

    @contextmanager
    def branch(self, sources: Sources, jumps: Iterable[str]) -> Iterator[None]:
        """Around code that may not run. Its jumps leave the code after it in doubt too."""
        with self.scope("branch"):
            self.add("branch", sources)
            yield
        for jump in jumps:
            self.add(jump, sources)
