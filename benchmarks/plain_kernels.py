"""Plainly written kernels beside PyTorch eager and `torch.compile`, where it has CUDA.

Without CUDA it uses small sizes, and only checks the results and times gpushade.
"""

import argparse
import gc
import runpy
import statistics
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch

import shaderc_tool as gs
from shaderc_tool.tuning.stopwatch import Stopwatch

PLAIN = Path(__file__).parent / "plain"
COLUMNS = ("-O0", "-O1", "tuned", "eager", "compiled")


def seconds(work, wait, heat):
    """By the host's clock for both sides, over a batch that is long enough to drown its cost."""

    def batch(count):
        wait()
        start = time.perf_counter()
        for _ in range(count):
            work()
        wait()
        return (time.perf_counter() - start) / count

    batch(1)
    count = max(1, min(200, int(0.01 / batch(1))))
    samples = []
    for _ in range(5 if count > 1 else 2):
        heat()
        samples.append(batch(count))
    return statistics.median(samples)


def graphed(function, tensors):
    """Without Python's cost for each operation, where PyTorch can capture the function."""
    for _ in range(3):
        function(**tensors)
    try:
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            function(**tensors)
    except RuntimeError:
        return partial(function, **tensors)
    return graph.replay


def random_inputs(device, program, params):
    plan = gs.compile(program, device=device.profile, params=params, optimize=0, validate=False)
    rng, inputs = np.random.default_rng(1), {}
    for each in gs.manifest(plan)["objects"]:
        if each["role"] == "in":
            components = [int(digit) for digit in each["element"] if digit.isdigit()]
            inputs[each["name"]] = rng.standard_normal(each["size"][::-1] + components, np.float32)
    return inputs


def race(device, path, function, params, given, has_cuda):
    program, queue, heat = gs.load(path), device.queue(), Stopwatch(device).heat
    inputs = random_inputs(device, program, params)
    if given.half:  # so that the reference sees the numbers that the kernel does
        inputs = {k: v.astype(np.float16).astype(np.float32) for k, v in inputs.items()}
    tensors = {k: torch.from_numpy(v).to("cuda" if has_cuda else "cpu") for k, v in inputs.items()}
    expected = function(**tensors).cpu().numpy()
    request = {"inputs": inputs, "params": params, "inline": True, "storage": "auto"}
    request["half"], tolerance = given.half, 1e-2 if given.half else 1e-3
    levels = {"-O0": {"optimize": 0}, "-O1": {}}
    if given.budget:
        tuning = gs.tune(device, program, **request, budget=given.budget, store=False)
        levels["tuned"] = {"schedule": tuning.schedule}
    row = {}
    for level, options in levels.items():
        job = queue.dispatch(device.prepare(program, **request, **options), inputs)
        error = np.abs(job["dst"].read() - expected).max() / np.abs(expected).max()
        # Millions of terms that are added in order, as at -O0, lose some digits.
        assert error < (0.1 if level == "-O0" else tolerance), (
            f"{path.stem} is wrong at {level}: {error}"
        )
        row[level] = seconds(partial(queue.dispatch, job), queue.wait, heat)
    if given.half:
        tensors = {k: v.half() for k, v in tensors.items()}
    peers = {"eager": function, "compiled": torch.compile(function, dynamic=False)}
    for peer, version in peers.items() if has_cuda else ():
        row[peer] = seconds(graphed(version, tensors), torch.cuda.synchronize, heat)
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="all, if none is named")
    parser.add_argument("--folder", type=Path, default=PLAIN, help="with a references.py")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--half", action="store_true", help="fp16 data, for PyTorch too")
    parser.add_argument("--budget", type=float, default=4, help="seconds of tuning; 0 for none")
    given, has_cuda = parser.parse_args(), torch.cuda.is_available()
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    cases, rows = runpy.run_path(str(given.folder / "references.py"))["CASES"], []
    with gs.open_device(given.device) as device:
        print(f"{device.profile.renderer}\n{'µs':<18}" + "".join(f"{c:>10}" for c in COLUMNS))
        for name in given.names or cases:
            function, small = cases[name]
            path, params = given.folder / f"{name}.tmpl", {} if has_cuda else small
            rows.append(row := race(device, path, function, params, given, has_cuda))
            cells = (f"{row[c] * 1e6:10.1f}" if c in row else f"{'-':>10}" for c in COLUMNS)
            print(f"{name:<18}{''.join(cells)}", flush=True)
            gc.collect()
    for level in (column for column in COLUMNS[:3] if has_cuda and column in rows[0]):
        speeds = (min(row["eager"], row["compiled"]) / row[level] for row in rows)
        print(f"{level}: {statistics.geometric_mean(speeds):.2f}x PyTorch's better mode")


if __name__ == "__main__":
    main()
