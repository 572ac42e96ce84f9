"""Messages to the user, and the exceptions that carry them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from shaderc_tool.diagnostics.source import Span

MAX_ERRORS = 20
_EXCERPT_MARGIN = 120


class Diagnostic(NamedTuple):
    message: str
    span: Span | None = None
    fix: str | None = None
    severity: Literal["error", "warning", "note"] = "error"

    def __str__(self) -> str:
        notes = [Diagnostic(text, span, severity="note") for text, span in self._origins()]
        return "\n".join(line for each in (self, *notes) for line in each._own_lines())

    def _own_lines(self) -> list[str]:
        lines = [f"{self.span or 'gpushade'}: {self.severity}: {self.message}"]
        if self.span:
            lines += _excerpt(self.span)
        if self.fix:
            lines.append(f"  help: {self.fix}")
        return lines

    def _origins(self) -> Iterator[tuple[str, Span]]:
        """The macros and the calls through which the code at its span came to be compiled."""
        span = self.span
        while span:
            macro = span
            while macro.spelled_at:
                yield "from this macro", (macro := macro.spelled_at)
            if span := span.file.called_at:
                yield "used from here", span

    def to_json(self) -> dict[str, object]:
        place = _place(self.span) if self.span else {}
        found = {"severity": self.severity, "message": self.message, **place, "help": self.fix}
        if notes := [{"message": text, **_place(span)} for text, span in self._origins()]:
            found["notes"] = notes
        return found


def _place(span: Span) -> dict[str, object]:
    return {"file": span.file.path, "line": span.line, "column": span.column}


def _excerpt(span: Span) -> list[str]:
    column = span.column - 1
    start = max(0, column - _EXCERPT_MARGIN)
    text = span.line_text[start : column + _EXCERPT_MARGIN]
    # Control characters would act on the terminal; tabs keep the caret under its token.
    text = "".join(c if c.isprintable() or c == "\t" else "?" for c in text)
    indent = "".join(c if c == "\t" else " " for c in text[: column - start])
    return [text, indent + "^".ljust(min(span.length, len(text) - len(indent)), "~")]


class Error(Exception):
    """The base of every exception that gpushade raises."""

    def __init__(self, message: str, span: Span | None = None, fix: str | None = None) -> None:
        super().__init__(message)
        self.diagnostics = [Diagnostic(message, span, fix)]

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))

    @classmethod
    def raise_for(cls, diagnostics: Iterable[Diagnostic]) -> None:
        """Raises one exception for all of the diagnostics, if any of them is an error."""
        found = list(dict.fromkeys(diagnostics))
        if errors := [diagnostic for diagnostic in found if diagnostic.severity == "error"]:
            error = cls(errors[0].message)
            error.diagnostics = errors[:MAX_ERRORS]
            raise error


class CompileError(Error):
    """The kernel file is at fault."""


class TooLargeError(CompileError):
    """The source is past one of gpushade's own limits."""


class LimitError(CompileError):
    """The kernel does not fit the device."""

    excesses: tuple[Diagnostic, ...] = ()  # all of them, as only one at each position is shown


class DataError(Error):
    """An array, a parameter's value or a data file is at fault."""


class CheckError(Error):
    """A run under `check` found bugs in the kernel."""


class DeviceError(Error):
    """There is no such device, or its driver failed."""


class UsageError(Error):
    """A command or a function was called wrongly."""


def suggestion(name: str, known: Iterable[str], otherwise: str | None = None) -> str | None:
    """The fix for a name that is not among the known ones."""
    import difflib

    by_lower_case = {candidate.lower(): candidate for candidate in known}
    close = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    return f"did you mean '{by_lower_case[close[0]]}'?" if close else otherwise


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count} {noun if count == 1 else plural or noun + 's'}"
