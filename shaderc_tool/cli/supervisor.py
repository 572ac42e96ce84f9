"""Runs a command that opens a driver in a child process.

A driver may crash the process, or hang in it where Python handles no signal. The parent has no
driver, so it can always stop the child and say what happened. It forks where it can, which is
quicker, and otherwise starts the same command again.
"""

from __future__ import annotations

import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn

from shaderc_tool.processes import FORKS

_SET_PARENT_DEATH_SIGNAL = 1
_GRACE_SECONDS, _TUNER_GRACE_SECONDS = 1, 20
_POLL_SECONDS = 0.05  # on Windows, Ctrl-C ends no wait
_IS_CHILD = "GPUSHADE_SUPERVISED"
_WINDOWS_EXCEPTIONS = 0xC000_0000  # an exit status from here on is a crash

_INTERRUPTED = "interrupted while the driver was busy"
_TIMED_OUT = "the run passed its --timeout\n  help: look for a loop that never ends"


def arm_timeout(seconds: float) -> None:
    if FORKS:
        # The signal's default action ends the process, even while a GL driver holds Python's lock.
        signal.setitimer(signal.ITIMER_REAL, seconds)
        return
    from threading import Timer

    timer = Timer(seconds, _fail, [_TIMED_OUT])
    timer.daemon = True
    timer.start()


def supervise(keeps_results: bool) -> None:
    """Returns in the child alone. With `keeps_results`, Ctrl-C leaves it time to store them."""
    grace = _TUNER_GRACE_SECONDS if keeps_results else _GRACE_SECONDS
    if FORKS:
        _fork(grace)
    elif not os.environ.pop(_IS_CHILD, None):
        _start_again(grace)
    if keeps_results:
        signal.signal(signal.SIGINT, _interrupt_once)


def _fork(grace: int) -> None:
    import ctypes

    if not (child := os.fork()):
        ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
        return
    stopped_by: list[int] = []

    def stop(number: int, _frame: object) -> None:
        os.kill(child, signal.SIGKILL if stopped_by else number)
        stopped_by.append(number)
        signal.alarm(grace if number == signal.SIGINT else _GRACE_SECONDS)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGALRM):
        signal.signal(number, stop)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if stopped_by and status < 0:
        _fail(_INTERRUPTED)
    _end_as_child(status)


def _start_again(grace: int) -> NoReturn:
    import subprocess

    child = subprocess.Popen(
        [sys.executable, *sys.orig_argv[1:]], env=os.environ | {_IS_CHILD: "1"}
    )
    try:
        while child.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                child.wait(_POLL_SECONDS)
    except KeyboardInterrupt:  # the terminal has sent it to the child too
        with suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
            child.wait(grace)
    finally:
        status = child.poll()
        child.kill()
    if status is None:
        _fail(_INTERRUPTED)
    _end_as_child(status)


def _interrupt_once(_number: int, _frame: object) -> None:
    """A terminal sends Ctrl-C to both processes, and the parent may pass its own on."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    raise KeyboardInterrupt


def _end_as_child(status: int) -> NoReturn:
    if 0 <= status < _WINDOWS_EXCEPTIONS:
        os._exit(status)
    cause = signal.Signals(-status).name if status < 0 else f"exception {status:#x}"
    if cause == "SIGALRM":
        _fail(_TIMED_OUT)
    if cause == "SIGKILL":
        _fail("the run was killed, perhaps for want of memory\n  help: use smaller objects")
    _fail(
        f"the driver crashed ({cause})\n"
        "  help: an index out of range is the usual cause; find it with `gpushade run --check`"
    )


def _fail(explanation: str) -> NoReturn:
    print(f"gpushade: error: {explanation}", file=sys.stderr, flush=True)
    os._exit(1)
