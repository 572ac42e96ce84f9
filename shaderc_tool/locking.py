"""Lets processes take turns at a file that they read, change and write back."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from shaderc_tool.outputs import cannot_write

_POLL_SECONDS = 0.01
_ABANDONED_SECONDS = 10.0  # a turn takes milliseconds


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """The lock is a folder beside the file, for as long as the turn lasts.

    Making a folder is atomic on every system, also between machines that share a network drive.
    """
    real = path.resolve()
    lock = real.with_name(f".{real.name}.lock")
    try:
        _acquire(lock)
    except OSError as error:
        raise cannot_write(path, error) from None
    try:
        yield
    finally:
        with suppress(OSError):
            lock.rmdir()


def _acquire(lock: Path) -> None:
    # When each holder was first seen, by our own clock: the drive's may differ.
    first_seen: dict[int, float] = {}
    while True:
        with suppress(FileExistsError):
            return lock.mkdir(parents=True)
        with suppress(FileNotFoundError):
            since = first_seen.setdefault(lock.lstat().st_mtime_ns, time.monotonic())
            if time.monotonic() - since > _ABANDONED_SECONDS:
                lock.rmdir()  # its holder was killed
        time.sleep(_POLL_SECONDS)
