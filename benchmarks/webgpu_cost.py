"""The plain kernels under WebGPU beside Vulkan, and what wgpu's checks in shaders cost, in µs.

`wgpu` is `--device wgpu`, with bounds checks. `unchecked` has none. `all checks` also has the counter
that wgpu puts in every loop by default, as an app that is built on it gets.
"""

import argparse
import statistics
from functools import partial
from pathlib import Path

import numpy as np
from wgpu.backends.wgpu_native import lib

import shaderc_tool as gs
from shaderc_tool.runtime.prepared import Prepared
from shaderc_tool.tuning.stopwatch import Stopwatch

PLAIN = Path(__file__).parent / "plain"
TWELVE = (
    "matmul linear conv attention matvec softmax layer_norm sum histogram transpose harris blur"
)
BOUNDS, LOOPS = (
    lib.WGPUShaderRuntimeChecks_BoundsChecks,
    lib.WGPUShaderRuntimeChecks_ForceLoopBounding,
)
CHECKS = {"wgpu": BOUNDS, "unchecked": 0, "all checks": BOUNDS | LOOPS}
NOISE = np.random.default_rng(1).standard_normal(1_000_003, np.float32)


def prepared_on(device, program, largest):
    params = {}
    if largest:
        plan = gs.compile(program, device=device.profile, optimize=0, validate=False)
        params = {p.name: min(p.value, largest) for p in plan.params if type(p.value) is int}
    return device.prepare(program, params=params, inline=True, storage="auto", validate=False)


def timed(stopwatch, versions, rounds):
    """The seconds of each prepared version of one plan, and its `dst`."""
    first, queue = next(iter(versions.values())), stopwatch.device.queue()
    inputs = {
        each.name: first.array(each.name, np.resize(NOISE, first.formats[each.name].shape))
        for each in first.objects
        if each.role == "in"
    }
    jobs = {name: queue.dispatch(prepared, inputs) for name, prepared in versions.items()}
    timings = stopwatch.race(
        {k: partial(queue.dispatch, job) for k, job in jobs.items()}, rounds, 1
    )
    return {name: timing.seconds for name, timing in timings.items()}, next(iter(jobs.values()))[
        "dst"
    ].read()


def race(on_vulkan, on_webgpu, path, given):
    program, wgpu = gs.load(path), on_webgpu.device
    row, expected = timed(
        on_vulkan, {"vk": prepared_on(on_vulkan.device, program, given.largest)}, given.rounds
    )
    wgpu.driver.shader_checks = BOUNDS
    versions = {"wgpu": prepared_on(wgpu, program, given.largest)}
    for name in list(CHECKS)[1:]:
        wgpu.driver.shader_checks = CHECKS[name]
        versions[name] = Prepared(wgpu.stream, versions["wgpu"].plan)
    seconds, found = timed(on_webgpu, versions, given.rounds)
    error = np.abs(found - expected).max() / np.abs(expected).max()
    assert error < 1e-3, f"{path.stem} differs between the APIs by {error}"
    return row | seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=TWELVE.split())
    parser.add_argument("--folder", type=Path, default=PLAIN)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument(
        "--largest", type=int, help="a cap on each parameter, for a software driver"
    )
    given, rows = parser.parse_args(), []
    with gs.open_device("vk") as vk, gs.open_device("wgpu") as wgpu:
        print(f"{vk.profile.renderer}; {wgpu.profile.renderer}, {wgpu.profile.version}")
        print(f"{'µs':<14}" + "".join(f"{c:>12}" for c in ("vk", *CHECKS, "wgpu / vk")))
        stopwatches = Stopwatch(vk), Stopwatch(wgpu)
        for name in given.names:
            rows.append(row := race(*stopwatches, given.folder / f"{name}.tmpl", given))
            cells = "".join(f"{seconds * 1e6:12.1f}" for seconds in row.values())
            print(f"{name:<14}{cells}{row['wgpu'] / row['vk']:12.2f}", flush=True)
    for column in CHECKS:
        ratio = statistics.geometric_mean(row[column] / row["vk"] for row in rows)
        print(f"{column}: {ratio:.2f}x Vulkan's time")


if __name__ == "__main__":
    main()
