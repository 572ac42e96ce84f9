"""Plainly written kernels at -O0, -O1 and tuned, and the tuner beside an exhaustive search.

python benchmarks/optimiser.py gains|harmless|exhaustive [DEVICE] [BUDGET]
"""

import statistics
import sys
import time
from itertools import product, starmap
from pathlib import Path

from timing import EXAMPLES

import shaderc_tool as gs
from shaderc_tool.passes.schedule import KernelSchedule, Tile
from shaderc_tool.tuning.space import UNROLLS
from shaderc_tool.tuning.tuner import Tuner

HERE = Path(__file__).parent
# Each with its parameters for a GPU, and for a software renderer.
PLAIN = {
    HERE / "plain/conv_1x1.tmpl": ({}, {"W": 64, "H": 64, "S": 16, "D": 16}),
    HERE / "plain/conv_3x3.tmpl": ({}, {"W": 64, "H": 64, "S": 16, "D": 16}),
    EXAMPLES / "matmul.tmpl": (dict.fromkeys("MNK", 2048), {}),
    HERE / "plain/nbody.tmpl": ({}, {"N": 4096}),
}
PICTURE = {"W": 3840, "H": 2160}, {}
TENSOR = {"W": 499, "H": 523, "S": 15}, {"W": 99, "H": 123}
# The default sizes of these suit a GPU. On llvmpipe, -O0 may loop for 65,535 rounds at most.
SOFTWARE_SIZES = {
    "attention": {"T": 256, "HEADS": 2},
    "blur": {"W": 1024, "H": 768},
    "conv": {"W": 64, "H": 64, "C": 16, "D": 16},
    "harris": {"W": 1024, "H": 512},
    "histogram": {"N": 1 << 20},
    "layer_norm": {"ROWS": 1024},
    "linear": dict.fromkeys("MNK", 256),
    "matmul": dict.fromkeys("MNK", 256),
    "matvec": {"M": 2048, "K": 2048},
    "softmax": {"ROWS": 1024},
    "sum": {"N": 60_000},
    "transpose": {"W": 2048, "H": 1024},
}
OTHERS = {
    **{HERE / f"plain/{name}.tmpl": ({}, sizes) for name, sizes in SOFTWARE_SIZES.items()},
    **{EXAMPLES / f"{name}.tmpl": PICTURE for name in ("blur", "sobel", "transpose", "camera")},
    **{EXAMPLES / f"{name}.tmpl": TENSOR for name in ("add", "max_pool", "depthwise_conv")},
    **{EXAMPLES / f"{name}.tmpl": ({"N": 1 << 25}, {}) for name in ("histogram", "prefix_sum")},
    EXAMPLES / "sum.tmpl": ({"N": 1 << 22}, {"N": 60_000}),
    EXAMPLES / "jacobi.tmpl": ({"W": 2048, "H": 2048, "steps": 2}, {"steps": 2}),
    EXAMPLES / "matmul.tmpl": ({"M": 333, "N": 517, "K": 771}, {"M": 33, "N": 117, "K": 71}),
    HERE / "plain/conv_3x3.tmpl": (
        {"W": 101, "H": 93, "S": 7, "D": 13},
        {"W": 31, "H": 23, "S": 3, "D": 5},
    ),
    HERE / "camera60.tmpl": ({}, {"W": 320, "H": 240}),
}


def gains(device, is_small, budget):
    ratios = []
    for path, params in PLAIN.items():
        tuning = gs.tune(
            device, gs.load(path), params=params[is_small], budget=budget, store=False, inline=True
        )
        plain, default, tuned = tuning.seconds.values()
        ratios.append((plain / default, plain / tuned))
        print(
            f"{path.stem:<10} -O0 {plain * 1e6:9.0f}  -O1 {default * 1e6:9.0f}  tuned {tuned * 1e6:9.0f} µs"
        )
    untuned, tuned = map(statistics.geometric_mean, zip(*ratios, strict=True))
    print(f"geometric mean over -O0: {untuned:.2f}x untuned, {tuned:.2f}x tuned")


def harmless(device, is_small, _budget):
    for path, params in OTHERS.items():
        inlined, uniform = (
            gs.bench(device, gs.load(path), params=params[is_small], inline=inline)[-1]
            for inline in (True, False)
        )
        name = f"{path.parent.name}/{path.stem}"
        print(
            f"{name:<25}{inlined.seconds * 1e6:9.1f} µs {inlined.speedup:6.2f}x -O0; {uniform.speedup:6.2f}x with uniforms"
        )


def exhaustive(device, is_small, budget):
    """On matmul, over every tile up to 8×8, unrolling, and group of 64 to 256 that is 8 or more wide."""
    program, params = (
        gs.load(EXAMPLES / "matmul.tmpl"),
        dict.fromkeys("MNK", 128 if is_small else 1024),
    )
    compilation = device.compilation(program, {}, params, device.options(inline=True))
    found, start = {}, time.monotonic()
    for run in ("first run", "second run"):
        found[run] = (
            Tuner(device, compilation, {}).run(time.monotonic() + budget).schedule.kernels["matmul"]
        )
        print(f"{run}: {time.monotonic() - start:.1f} s")
        start = time.monotonic()
    tuner = Tuner(device, compilation, {})
    tuner.start_kernels()
    climb, sides = tuner.kernels["matmul"], (1, 2, 4, 8)
    tiles = [
        Tile((x, y, 1), strided)
        for x, y, strided in product(sides, sides, (False, True))
        if x > 1 or not strided
    ]
    groups = [(x, total // x, 1) for total in (64, 128, 256) for x in (8, 16, 32, 64)]
    climb.step(starmap(KernelSchedule, product(tiles, groups, UNROLLS)), float("inf"))
    climb.settle()
    found["exhaustive"] = climb.best
    print(f"exhaustive: {time.monotonic() - start:.1f} s, {tuner.result.tried} shaders")
    variant = compilation.variant(gs.Schedule())
    works = {
        name: tuner.default.alone(variant.emitted("matmul", best).shader)
        for name, best in found.items()
    }
    for name, timing in tuner.stopwatch.race(works, 51, 3).items():
        print(f"  {name:<12}{timing.seconds * 1e6:9.1f} µs  {found[name]}")


if __name__ == "__main__":
    mode, selector, seconds = [*sys.argv[1:], *["gains", "auto", "30"][len(sys.argv) - 1 :]]
    with gs.open_device(selector) as opened:
        print(opened.profile.renderer)
        modes = {"gains": gains, "harmless": harmless, "exhaustive": exhaustive}
        modes[mode](opened, opened.profile.vendor == "software", float(seconds))
