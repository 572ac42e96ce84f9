"""A child process builds each shader first, so that one which crashes wgpu is only an error."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import weakref
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import IO, Any

import wgpu

from shaderc_tool import resources
from shaderc_tool.runtime.wgpu import pipelines


class RefusalError(Exception):
    """What wgpu said of a shader."""


class CrashError(Exception):
    """The child's last words."""


class _Child:
    def __init__(self, adapter: int) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        # With -P, the script's folder stays off the path, where its files would hide modules.
        self._process = subprocess.Popen(
            [sys.executable, "-P", pipelines.__file__, str(adapter)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=os.environ
            | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "RUST_BACKTRACE": "0"},
        )
        self.stop = weakref.finalize(self, _stop, self._process, self._log, os.getpid())

    def ask(self, question: str) -> str:
        assert self._process.stdin and self._process.stdout
        with suppress(OSError):  # it has ended, and its log says why
            self._process.stdin.write(question.encode() + b"\n")
            self._process.stdin.flush()
        if not (answer := self._process.stdout.readline()):
            raise CrashError(self._last_words())
        return str(json.loads(answer))

    def _last_words(self) -> str:
        status = self._process.wait()
        self._log.seek(0)
        log = self._log.read().decode(errors="replace")
        if panic := re.search(r"panicked at (.*):\d+:\r?\n(.*)", log):
            return f"{panic[2].strip()} ({Path(panic[1]).name})"
        raised = re.findall(r"^[\w.]+Error: .*", log, re.MULTILINE)
        return raised[-1].strip() if raised else f"exit status {status}"


def _stop(process: subprocess.Popen[bytes], log: IO[bytes], parent: int) -> None:
    if os.getpid() == parent:
        with suppress(OSError), log, process:
            process.kill()


class Taster:
    def __init__(self, adapter: int) -> None:
        self._adapter = adapter
        self._child: _Child | None = None
        self._lock = threading.Lock()

    def start(self) -> _Child:
        """Returns at once, so that the child gets ready while kernels are compiled."""
        self._child = self._child or _Child(self._adapter)
        return self._child

    def taste(self, source: str, entries: list[Any], checks: int) -> None:
        """Takes the arguments of `create_pipeline`, and returns only if that is safe to call."""
        question = json.dumps([source, entries, checks])
        judge = wgpu.__version__, dict(pipelines.adapters()[self._adapter].info)
        # With the answer of an earlier run, nothing waits for the child to start.
        if complaint := resources.cached_bytes(f"{judge}\n{question}", lambda: self._ask(question)):
            raise RefusalError(complaint.decode())

    def _ask(self, question: str) -> bytes:
        with self._lock:
            child = self.start()
            try:
                return child.ask(question).encode()
            except BaseException:  # also after Ctrl-C, when its answer would come out of turn
                child.stop()
                self._child = None
                raise


@cache
def taster_for(adapter: int) -> Taster:
    """One serves all the devices that are opened on the adapter."""
    return Taster(adapter)
