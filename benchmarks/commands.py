"""Each command and API call on a tiny input, and on ten times a camera frame's 640×480."""

import gc
import shutil
import statistics
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
from timing import EXAMPLES, GPUSHADE, compare

import shaderc_tool as gs


def commands(kernel, picture, title):
    data = ["-i", f"src={picture}"]
    run = [*GPUSHADE, "run", kernel, *data, "-o", f"dst={picture.with_name('out.npy')}"]
    cases = {
        "run": run,
        "run --check": [*run, "--check"],
        "bench": [*GPUSHADE, "bench", kernel, *data],
        "compile": [*GPUSHADE, "compile", kernel],
        "check": [*GPUSHADE, "check", kernel],
        "devices": [*GPUSHADE, "devices"],
    }
    compare(title, cases, rounds=1)


def calls(kernel, pixels):
    program = gs.load(kernel)
    with gs.open_device() as device:
        run = partial(device.run, program, {"src": pixels})
        cases = {
            "gs.load": partial(gs.load, kernel),
            "gs.compile": partial(gs.compile, program),
            "device.run": run,
            "device.run(check=True)": partial(run, check=True),
        }
        for name, call in cases.items():
            seconds = statistics.median(timeit.repeat(call, gc.enable, number=1, repeat=9))
            print(f"  {name:<44}{seconds * 1e3:9.1f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        blur = Path(shutil.copy(EXAMPLES / "blur.tmpl", folder))
        for shape in ((8, 8, 4), (1500, 2048, 4)):
            array = np.random.default_rng(0).random(shape, np.float32)
            np.save(path := Path(folder, "in.npy"), array)
            commands(blur, path, f"blur.tmpl on {shape}")
            calls(blur, array)
