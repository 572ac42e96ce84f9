"""Times kernel files that compute the same `dst` from a `src`, in turns, by the device's timer."""

import numpy as np

from shaderc_tool.tuning.rig import Rig
from shaderc_tool.tuning.stopwatch import Stopwatch


def race(device, title, programs, src, params, **options):
    """Prints each program's time, and its greatest difference from the first one's result."""
    rigs, results = {}, {}
    for name, program in programs.items():
        plan = device.prepare(program, {"src": src}, params, **options).plan
        rigs[name] = rig = Rig(device, plan, {"src": src})
        rig.run_afresh()
        results[name] = rig.job["dst"].read().astype(np.float32)
    timings = Stopwatch(device).race({name: rig.whole() for name, rig in rigs.items()}, 31, 0.7)
    first, *others = programs
    line = f"{title:<42}{first} {timings[first].seconds * 1e6:8.1f} µs"
    for name in others:
        speedup, error = timings[first].ratio_to(timings[name]), abs(results[name] - results[first])
        line += f"  {name} {timings[name].seconds * 1e6:8.1f} µs {speedup:5.2f}x ±{error.max():.0e}"
    print(line, flush=True)
