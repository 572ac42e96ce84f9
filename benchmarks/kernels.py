"""The ten operations: -O0, -O1, tuned, the device's floor, and PyTorch where it has CUDA."""

import argparse
import gc
import json
import statistics
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from operations import OPERATIONS

import shaderc_tool as gs
from shaderc_tool.passes.schedule import Schedule
from shaderc_tool.tuning.stopwatch import Stopwatch

# Microseconds on an H100 of the best shaders that LiteRT f674577 generates, in fp32, at the first
# sizes of OPERATIONS: medians of the GPU's timer, run through moderngl.
LITERT_ON_H100 = dict(
    zip(OPERATIONS, (464, 209, 121, 149, 74, 204, 423, 129, 134, 5768), strict=True)
)
COLUMNS = ("-O0", "-O1", "tuned", "fp16", "floor", "eager", "compiled", "LiteRT")
COPY = "param int N; in vec4 a[N]; out vec4 b[N]; kernel copy[N] { $b[gid.x] = $a[gid.x]$$; }"
ARITHMETIC = """param int N; param vec4 m = vec4(0.5); out vec4 o[N];
kernel spin[N] {
  vec4 a = vec4(gid.x), b = a + 1.0, c = a + 2.0, d = a + 3.0;
  for (int i = 0; i < 256; ++i) {
    for (int j = 0; j < 8; ++j) { a = a * m + m; b = b * m + m; c = c * m + m; d = d * m + m; }
  }
  $o[gid.x] = a + b + c + d$;
}"""


def ceilings(device, is_small):
    """Bytes and multiply-adds a second, as measured now."""
    cells, invocations = (1 << 20, 1 << 10) if is_small else (1 << 23, 1 << 20)
    copy = gs.bench(device, gs.loads(COPY), params={"N": cells})[-1]
    spin = gs.bench(device, gs.loads(ARITHMETIC), params={"N": invocations})[-1]
    return copy.bytes / min(
        copy.seconds, copy.plain_seconds
    ), invocations * 256 * 8 * 16 / spin.seconds


def time_ours(device, case, budget, half, with_half):
    program, queue, works = case.program, device.queue(), {}
    request = {"inputs": case.inputs, "params": case.params, "inline": True, "storage": "auto"}
    request["half"] = half
    tuned = gs.tune(device, program, **request, budget=budget, store=False).schedule
    levels = {"-O0": {"optimize": 0}, "-O1": {"schedule": Schedule()}, "tuned": {"schedule": tuned}}
    if with_half and not half:
        levels["fp16"] = {"schedule": tuned, "half": True}
    for name, options in levels.items():
        job = queue.dispatch(device.prepare(program, **request | options), case.inputs)
        error = case.error(job["dst"].read())
        assert error < (2e-2 if half or name == "fp16" else 1e-4), (
            f"{case.example} is wrong at {name}: {error}"
        )
        works[name] = partial(queue.dispatch, job)
    # One at a time, as a program in steady use meets warm caches, and PyTorch is timed so.
    stopwatch = Stopwatch(device)
    return {name: stopwatch.race({name: work}, 15, 1)[name].seconds for name, work in works.items()}


def time_torch(case, heat, half, with_compile):
    import torch

    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    torch.compiler.reset()

    def seconds(function, tensors):
        samples = []
        function(*tensors)
        for _ in range(9):
            heat()
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            function(*tensors)  # the timed calls queue up behind this one
            start.record()
            for _ in range(10):
                function(*tensors)
            end.record()
            end.synchronize()
            samples.append(start.elapsed_time(end) / 1e4)
        return statistics.median(samples)

    eager = partial(case.torch_function, torch.nn.functional)
    plain = [torch.from_numpy(array).cuda().contiguous() for array in case.torch_inputs]
    if half:
        plain = [tensor.half() for tensor in plain]
    last = [t.contiguous(memory_format=torch.channels_last) if t.ndim == 4 else t for t in plain]
    functions = {"eager": eager} | (
        {"compiled": torch.compile(eager, dynamic=False)} if with_compile else {}
    )
    return {
        name: min(seconds(function, plain), seconds(function, last))
        for name, function in functions.items()
    }


def geometric_mean(rows, column, without=None):
    ratios = [
        row[column] / row["tuned"]
        for name, row in rows.items()
        if column in row and name != without
    ]
    return statistics.geometric_mean(ratios) if ratios else None


def chart(rows, title, path):
    from matplotlib import pyplot

    peers = [
        column
        for column in ("LiteRT", "eager", "-O0", "floor")
        if column in next(iter(rows.values()))
    ]
    figure, axes = pyplot.subplots(figsize=(8, 6), layout="constrained")
    for place, column in enumerate(peers):
        ratios = np.array([row[column] / row["tuned"] for row in rows.values()])
        label = {"eager": "PyTorch eager"}.get(column, column)
        bars = axes.barh(np.arange(len(rows)) + place / 5, ratios - 1, 0.19, left=1, label=label)
        axes.bar_label(bars, [f"{ratio:.2f}" for ratio in ratios], fontsize=7, padding=2)
    axes.set(xscale="log", title=title, xlabel="time as a multiple of gpushade's, tuned")
    axes.set_yticks(np.arange(len(rows)) + 0.3, rows)
    axes.invert_yaxis()
    axes.legend()
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, metadata={"Date": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operations", nargs="*", help="all, if none is named")
    parser.add_argument("--device", default="auto")
    parser.add_argument(
        "--sizes",
        nargs="+",
        choices=["table", "odd", "small"],
        help="default: table and odd on a GPU, else small",
    )
    parser.add_argument("--budget", type=float, default=10, help="seconds of tuning for each")
    parser.add_argument("--torch", choices=["no", "eager", "compiled"], default="compiled")
    parser.add_argument("--half", action="store_true", help="fp16 data throughout, for PyTorch too")
    parser.add_argument("--chart", type=Path)
    parser.add_argument("--json", type=Path)
    given = parser.parse_args()
    has_torch = (
        given.torch != "no" and find_spec("torch") and __import__("torch").cuda.is_available()
    )
    with gs.open_device(given.device) as device:
        is_small, renderer = device.profile.vendor == "software", device.profile.renderer
        bandwidth, rate = ceilings(device, is_small)
        print(
            f"{renderer}: copies at {bandwidth / 1e9:.0f} GB/s, computes at {2 * rate / 1e9:.0f} GFLOP/s"
        )
        heat, results = Stopwatch(device).heat, {}
        for sizes in given.sizes or (["small"] if is_small else ["table", "odd"]):
            print(f"\n{sizes + ' sizes, µs':<22}" + "".join(f"{column:>10}" for column in COLUMNS))
            rows = results[sizes] = {}
            for name in given.operations or OPERATIONS:
                make, *all_sizes = OPERATIONS[name]
                case = make(*all_sizes[["table", "odd", "small"].index(sizes)])
                row = rows[name] = time_ours(device, case, given.budget, given.half, sizes != "odd")
                moved = (
                    sum(array.nbytes for array in case.inputs.values())
                    + gs.to_slices(case.expected).size * 4
                )
                if not given.half:  # these rates, and LiteRT's times, are for fp32
                    row["floor"] = max(moved / bandwidth, case.multiply_adds / rate)
                if has_torch:
                    row |= time_torch(case, heat, given.half, given.torch == "compiled")
                if sizes == "table" and device.profile.model == "H100" and not given.half:
                    row["LiteRT"] = LITERT_ON_H100[name] / 1e6
                cells = (
                    f"{row[column] * 1e6:10.1f}" if column in row else f"{'-':>10}"
                    for column in COLUMNS
                )
                print(f"{name:<22}{''.join(cells)}", flush=True)
                gc.collect()
            means = {
                c: geometric_mean(rows, c, "mean_hw" if c == "LiteRT" else None) for c in COLUMNS
            }
            print(
                f"{'over tuned':<22}"
                + "".join(f"{m:9.2f}x" if m else f"{'-':>10}" for m in means.values())
            )
        print("\nThe last row is a geometric mean; LiteRT's leaves out mean_hw.")
    if given.json:
        given.json.write_text(json.dumps(results, indent=1))
    if given.chart:
        chart(next(iter(results.values())), renderer, given.chart)


if __name__ == "__main__":
    main()
