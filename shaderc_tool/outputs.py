"""Writes a command's files so that all are replaced, or none, and never by halves."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from shaderc_tool.diagnostics.errors import Error

Content = str | bytes | Callable[[BinaryIO], object]


def check_distinct(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    taken = {_identity(path): f"the input '{path}'" for path in inputs}
    for path in outputs:
        if (real := _identity(path)) in taken and not is_stream(path):
            raise Error(
                f"the output '{path}' would overwrite {taken[real]}", fix="rename one of them"
            )
        taken[real] = "another output"


def _identity(path: Path) -> str:
    real = os.path.realpath(path)
    return real if sys.platform == "linux" else real.casefold()  # macOS and Windows ignore case


def is_stream(path: Path) -> bool:
    return path.is_char_device() or path.is_fifo()


def write_all(files: Sequence[tuple[Path, Content]]) -> None:
    """Files appear in the given order. Each is touched even if unchanged, as make needs."""
    staged: dict[Path, Path] = {}
    path = Path()
    try:
        for number, (path, content) in enumerate(files):
            if path.is_dir():
                raise Error(f"cannot write '{path}': it is a folder", fix="name a file")
            temporary = path
            if not is_stream(path):
                final = Path(os.path.realpath(path))
                final.parent.mkdir(parents=True, exist_ok=True)
                temporary = final.with_name(f".gpushade-{os.urandom(6).hex()}-{number}.tmp")
                staged[temporary] = final
            with temporary.open("wb") as stream:
                if callable(content):
                    content(stream)
                else:
                    stream.write(content if isinstance(content, bytes) else _encoded(content))
            if temporary in staged and path.exists():
                temporary.chmod(path.stat().st_mode)
        for temporary, path in staged.items():
            temporary.replace(path)
    except OSError as error:
        raise cannot_write(path, error) from None
    finally:
        for temporary in staged:
            with suppress(OSError):
                temporary.unlink()


def cannot_write(path: Path, error: OSError) -> Error:
    message = f"cannot write '{path}': {error.strerror or error}"
    return Error(message, fix="check the path, its permissions and the free space")


def _encoded(text: str) -> bytes:
    """File names in the text keep their bytes, whatever the locale."""
    return text.encode("utf-8", "surrogateescape")
