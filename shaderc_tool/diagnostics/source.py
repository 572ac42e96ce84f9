"""Source files, and positions in them."""

from __future__ import annotations

from typing import NamedTuple


class SourceFile(NamedTuple):
    path: str
    text: str
    called_at: Span | None = None  # the call that this copy of its code is compiled for


class Span(NamedTuple):
    """A token in the user's text. Inside a macro's expansion it is the macro's use."""

    file: SourceFile
    offset: int
    length: int
    spelled_at: Span | None = None  # the token's place in the #define

    @property
    def line(self) -> int:
        return self.file.text.count("\n", 0, self.offset) + 1

    @property
    def column(self) -> int:
        return self.offset - self.file.text.rfind("\n", 0, self.offset)

    @property
    def line_text(self) -> str:
        start = self.offset - self.column + 1
        return self.file.text[start:].partition("\n")[0]

    def just_after(self) -> Span:
        return Span(self.file, self.offset + self.length, 1, self.spelled_at)

    def __str__(self) -> str:
        return f"{self.file.path}:{self.line}:{self.column}"
