"""Times whole commands in turns, so that a change in the machine's speed hits all alike."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from shaderc_tool.resources import cache_folder

GPUSHADE = [sys.executable, "-m", "shaderc_tool"]
EXAMPLES = Path(__file__).parent.parent / "examples"


def once(command, expected_status=0):
    """Seconds and peak resident MiB."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    errors = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) != expected_status:
        sys.exit(f"{command} ended unexpectedly:\n{errors.decode()}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def forget_verdicts():
    """So that glslang checks each shader again, as it does after an edit."""
    for path in cache_folder().glob("answer-*"):
        path.unlink()


def compare(title, commands, rounds):
    """Prints each command's median beside that of the first, and returns the medians."""
    samples = {name: [] for name in commands}
    for _ in range(rounds + 1):
        forget_verdicts()
        for name, command in commands.items():
            samples[name].append(once(command))
    print(title)
    medians = {}
    for name, (_warm_up, *kept) in samples.items():
        medians[name], memory = map(statistics.median, zip(*kept, strict=True))
        ratio = medians[name] / next(iter(medians.values()))
        print(f"  {name:<44}{medians[name] * 1e3:9.0f} ms{ratio:7.2f}x{memory:7.0f} MiB")
    return medians
