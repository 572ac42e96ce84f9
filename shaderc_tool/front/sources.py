"""Reads a kernel file and its includes and imports, each once."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from shaderc_tool.diagnostics.errors import CompileError, TooLargeError
from shaderc_tool.diagnostics.source import SourceFile, Span

MAX_SOURCE_BYTES = 2 << 20


def from_text(name: str, text: str, wanted_at: Span | None = None) -> SourceFile:
    if len(text) > MAX_SOURCE_BYTES:
        message = f"'{name}' is larger than the limit of {MAX_SOURCE_BYTES >> 20} MiB"
        raise TooLargeError(message, wanted_at, "pass large tables as `in` objects")
    return SourceFile(name, text.replace("\r\n", "\n").replace("\r", "\n"))


def from_stream(name: str, stream: BinaryIO, wanted_at: Span | None = None) -> SourceFile:
    # GLSL itself is ASCII, so bytes that are not UTF-8 can only be comments.
    text = stream.read(4 * MAX_SOURCE_BYTES + 8).decode("utf-8-sig", errors="replace")
    return from_text(name, text, wanted_at)


def from_path(path: Path, wanted_at: Span | None = None) -> SourceFile:
    try:
        with path.open("rb") as stream:
            return from_stream(str(path), stream, wanted_at)
    except OSError as error:
        message = f"cannot read '{path}': {error.strerror}"
        raise CompileError(message, wanted_at, "check the file's path") from None


class Sources:
    """A kernel file, and the includes and imports that were read for it so far."""

    def __init__(self, main: SourceFile, include_dirs: Sequence[Path]) -> None:
        self.main = main
        self.include_dirs = include_dirs
        self.includes: dict[Path, SourceFile] = {}

    def find(self, name: str, wanted_at: Span, *, quoted: bool) -> SourceFile | None:
        """Searches as gcc does: beside the including file for "name", then along -I."""
        beside = [Path(wanted_at.file.path).parent] if quoted else []
        for path in (folder / name for folder in (*beside, *self.include_dirs)):
            if path in self.includes or path.is_file():
                return self.read(path, wanted_at)
        return None

    def read(self, path: Path, wanted_at: Span) -> SourceFile:
        if path not in self.includes:
            self.includes[path] = from_path(path, wanted_at)
        return self.includes[path]
