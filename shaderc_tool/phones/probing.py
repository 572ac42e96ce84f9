"""Has the probe compile shaders in a process of its own, and explains a crash or a hang."""

from __future__ import annotations

import json
import queue
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

from shaderc_tool.diagnostics.errors import DeviceError
from shaderc_tool.phones.drivers import INSTALL, Command
from shaderc_tool.phones.stand_ins import StandIn

DEFAULT_TIMEOUT = 300.0  # seconds for each shader; an emulated compiler is slow
Answer = dict[str, Any]


class ProbeError(Exception):
    """Its text continues a sentence that starts with the compiler's name."""

    def __init__(self, message: str, fix: str) -> None:
        super().__init__(message)
        self.fix = fix


class Probe:
    """A running probe. probe/__main__.py says what it reads and writes."""

    def __init__(self, process: subprocess.Popen[bytes], log: IO[bytes]) -> None:
        self._process, self._log = process, log
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self.reader = threading.Thread(target=self._read, daemon=True)
        self.reader.start()
        self.version = ""  # of Mesa

    def _read(self) -> None:
        for line in self._process.stdout or ():
            self._lines.put(line)
        self._lines.put(b"")

    def answer(self, timeout: float = DEFAULT_TIMEOUT) -> Answer:
        try:
            line = self._lines.get(timeout=timeout)
        except queue.Empty:
            message = f"gave no answer in {timeout:g} seconds"
            raise ProbeError(message, "raise --timeout, or make the shader smaller") from None
        if not line.endswith(b"\n"):
            fix = "see whether the GPU has all that the shader uses, or try the other --target"
            raise ProbeError(self._cause_of_death(), fix)
        return dict(json.loads(line))

    def _cause_of_death(self) -> str:
        status = self._process.wait()
        cause = signal.strsignal(-status) if status < 0 else f"status {status}"
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").splitlines()
        # drm-shim names each query that it cannot answer, also when all goes well.
        last_words = [line.strip() for line in lines if not line.startswith("Unknown DRM_IOCTL")]
        return "\n  ".join([f"crashed ({cause})", *filter(None, last_words[-4:])])


@contextmanager
def probe(
    command: Command,
    stand_in: StandIn,
    target: str,
    shaders: Sequence[dict[str, Any]],
) -> Iterator[Probe]:
    """Yields once the right driver is open. Each `answer()` is then the next shader's."""
    job = {"target": target, "driver": stand_in.family.driver, "shaders": shaders}
    with tempfile.TemporaryFile() as request, tempfile.TemporaryFile() as log:
        request.write(json.dumps(job).encode())
        request.seek(0)
        with _start(command, stand_in, request, log) as process:
            running = Probe(process, log)
            try:
                running.version = _mesa_version(running, command, stand_in)
                yield running
            finally:
                process.kill()
                running.reader.join()


def start_once(command: Command, stand_in: StandIn) -> None:
    """Shows that the drivers work, and has their Python compile the modules that it needs."""
    for target in ("gles", "vulkan"):
        with probe(command, stand_in, target, []):
            pass


def _start(
    command: Command, stand_in: StandIn, request: IO[bytes], log: IO[bytes]
) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(
            command.arguments,
            env=command.environment,
            cwd=command.working_folder,
            stdin=request,
            stdout=subprocess.PIPE,
            stderr=log,
        )
    except OSError as error:
        raise _cannot_start(command, stand_in, f"cannot run: {error}") from None


def _mesa_version(running: Probe, command: Command, stand_in: StandIn) -> str:
    try:
        greeting = running.answer()
    except ProbeError as failure:
        raise _cannot_start(command, stand_in, f"did not start: it {failure}") from None
    renderer = greeting["renderer"]
    # Mesa falls back to its software driver for a GPU that it does not know.
    if stand_in.model not in renderer:
        raise _cannot_start(command, stand_in, f"is missing: Mesa opened {renderer} instead")
    return str(greeting["version"].rpartition("Mesa ")[2])


def _cannot_start(command: Command, stand_in: StandIn, reason: str) -> DeviceError:
    fix = INSTALL
    if command.working_folder:
        fix = f"remove '{command.working_folder.parent}', and {INSTALL}"
    return DeviceError(f"Mesa's driver for the {stand_in.name} {reason}", fix=fix)
