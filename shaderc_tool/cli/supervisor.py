"""Runs a command that opens a driver in a child process.

A driver may crash the process, or hang in it where Python handles no signal. The parent has no
driver, so it can always stop the child and say what happened.
"""

from __future__ import annotations

import ctypes
import os
import signal
import sys

_SET_PARENT_DEATH_SIGNAL = 1
_GRACE_SECONDS, _TUNER_GRACE_SECONDS = 1, 20


def arm_timeout(seconds: float) -> None:
    """The signal's default action ends the process, whatever it is doing."""
    signal.setitimer(signal.ITIMER_REAL, seconds)


def supervise(keeps_results: bool) -> None:
    """Returns in the child alone. With `keeps_results`, Ctrl-C leaves it time to store them."""
    if not (child := os.fork()):
        ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
        if keeps_results:
            signal.signal(signal.SIGINT, _interrupt_once)
        return
    stopped_by: list[int] = []

    def stop(number: int, _frame: object) -> None:
        os.kill(child, signal.SIGKILL if stopped_by else number)
        stopped_by.append(number)
        is_patient = keeps_results and number == signal.SIGINT
        signal.alarm(_TUNER_GRACE_SECONDS if is_patient else _GRACE_SECONDS)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGALRM):
        signal.signal(number, stop)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status < 0:
        print(f"gpushade: error: {_explanation(-status, bool(stopped_by))}", file=sys.stderr)
    os._exit(status if status >= 0 else 1)


def _interrupt_once(_number: int, _frame: object) -> None:
    """A terminal sends Ctrl-C to both processes, and the parent passes its own on."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    raise KeyboardInterrupt


def _explanation(number: int, was_stopped: bool) -> str:
    if was_stopped:
        return "interrupted while the driver was busy"
    if number == signal.SIGALRM:
        return "the run passed its --timeout\n  help: look for a loop that never ends"
    if number == signal.SIGKILL:
        return "the run was killed, perhaps for want of memory\n  help: use smaller objects"
    return (
        f"the driver crashed ({signal.Signals(number).name})\n"
        "  help: an index out of range is the usual cause; find it with `gpushade run --check`"
    )
