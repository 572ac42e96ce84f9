"""Where the grammars and templates are, and where their compiled forms are cached."""

from __future__ import annotations

import hashlib
import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel has these three inside the package, and a checkout beside it.
_IS_INSTALLED = (_PACKAGE / "templates").is_dir()
_HOME = _PACKAGE if _IS_INSTALLED else _PACKAGE.parent
GRAMMARS = _HOME / "grammars"
TEMPLATES = _HOME / "templates"
LIBRARY = _HOME / ("library" if _IS_INSTALLED else "examples")  # for `import <name>;`
INTEGRATION = _PACKAGE / "integration"
_DIGITS_OF_NAMES = 3  # hexadecimal, so at most 4,096 answers are kept


@cache
def cache_folder() -> Path | None:
    """The user's own folder, since cached code is run; None if there is no writable one."""
    try:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gpushade"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        is_own = os.name != "posix" or folder.stat().st_uid == os.getuid()
    except (OSError, RuntimeError):
        return None
    return folder if is_own and os.access(folder, os.W_OK) else None


def cached_bytes(question: str, make: Callable[[], bytes]) -> bytes:
    """Keeps an answer between runs.

    Questions share a fixed number of files, so the cache cannot grow without end. A file starts
    with its question's digest, and is compressed for the checksum, which shows any damage.
    """
    if not (folder := cache_folder()):
        return make()
    digest = hashlib.sha256(question.encode(errors="surrogatepass")).digest()
    path = folder / f"answer-{digest.hex()[:_DIGITS_OF_NAMES]}"
    with suppress(OSError, zlib.error):
        if (content := zlib.decompress(path.read_bytes())).startswith(digest):
            return content.removeprefix(digest)
    answer = make()
    with suppress(OSError):
        path.write_bytes(zlib.compress(digest + answer))
    return answer
