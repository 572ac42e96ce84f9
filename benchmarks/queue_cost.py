"""What the queue adds to a dispatch, and whether preparing and releasing leaks."""

import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import shaderc_tool as gs

KERNELS = 16
DATA = np.ones(256, np.float32)


def program(kernels):
    text = "in float a[256];"
    for i in range(kernels):
        text += f"out float b{i}[256]; kernel k{i}[256] {{ $b{i}[gid.x] = $a[gid.x]$ + {i}.0$; }}"
    return gs.loads(text)


def dispatch_costs(device):
    queue, context = device.queue(), device.driver.context
    single = device.prepare(program(1))
    arrays = {"a": single.array("a", DATA), "b0": single.array("b0")}
    job = single.bind(arrays)
    shader, a, b = (
        context.compute_shader(single.plan[0].source),
        context.buffer(DATA),
        context.buffer(DATA),
    )

    def bare():
        a.bind_to_storage_buffer(0)
        b.bind_to_storage_buffer(1)
        shader.run(2)
        context.memory_barrier()

    many = [device.prepare(program(KERNELS), optimize=level).bind({"a": DATA}) for level in (0, 1)]
    cases = {
        "moderngl: bind, dispatch, barrier": (bare, 1),
        "queue.dispatch(job)": (lambda: queue.dispatch(job), 1),
        "queue.dispatch(prepared, arrays)": (lambda: queue.dispatch(single, arrays), 1),
        f"{KERNELS} independent kernels, -O0": (lambda: queue.dispatch(many[0]), KERNELS),
        f"{KERNELS} independent kernels, -O1": (lambda: queue.dispatch(many[1]), KERNELS),
    }
    samples = {name: [] for name in cases}
    for _ in range(15):
        for name, (call, dispatches) in cases.items():
            start = time.perf_counter()
            for _ in range(4000 // dispatches):
                call()
            queue.wait()
            samples[name].append((time.perf_counter() - start) / 4000 * 1e6)
    for name, times in samples.items():
        print(f"  {name:<40}{statistics.median(times):7.2f} µs a dispatch")


def memory():
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 2**20
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader"]
    used = subprocess.check_output(query, text=True).strip() if shutil.which(query[0]) else "-"
    return f"host {resident:.1f} MiB, device {used}"


def cycles(device, count):
    text = """in float a[65536]; temp texture float t[256, 256]; out float b[65536];
    kernel one[65536] { $t[gid.x] = $a[gid.x]$$; }
    kernel two[65536] { $b[gid.x] = $t[65535 - gid.x]$$; }"""
    loaded, inputs = gs.loads(text), {"a": np.ones(65536, np.float32)}
    for cycle in range(1, count + 1):
        with device.prepare(loaded, validate=False) as prepared:
            prepared.run(inputs)
        if cycle % (count // 5) == 0:
            print(f"  after {cycle:>6} cycles: {memory()}")


if __name__ == "__main__":
    with gs.open_device("gl") as opened:
        print(opened.profile.renderer)
        dispatch_costs(opened)
        cycles(opened, int(sys.argv[1]) if sys.argv[1:] else 10_000)
