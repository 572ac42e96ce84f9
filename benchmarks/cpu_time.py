"""-O1's CPU time as a share of -O0's, on a software renderer, over the plain kernels and examples.

python benchmarks/cpu_time.py [DEVICE] [NAME...]

The two take turns, and the clock is the process's own, so other work on the machine matters little.
"""

import ast
import statistics
import sys
import time

from optimiser import HERE, OTHERS
from timing import EXAMPLES

import shaderc_tool as gs
from shaderc_tool.data.host import random_inputs

TURNS, BATCH_SECONDS = 21, 0.004


def cases():
    for path, (_, small) in OTHERS.items():
        yield path, small
    for path in sorted(set(EXAMPLES.glob("*.tmpl")) - OTHERS.keys()):
        yield path, {}
    for references in sorted(HERE.glob("plain/*/references.py")):
        for name, small in small_sizes(references):
            yield references.with_name(f"{name}.tmpl"), small


def small_sizes(references):
    """Of the table `CASES`. The file is only parsed, since running it needs PyTorch."""
    for statement in ast.parse(references.read_text()).body:
        match statement:
            case ast.Assign([ast.Name("CASES")], ast.Dict(names, rows)):
                for name, row in zip(names, rows, strict=True):
                    yield name.value, ast.literal_eval(row.elts[1])


def share(device, program, params, inline):
    queue, jobs = device.queue(), []
    for optimize in 0, 1:
        prepared = device.prepare(program, params=params, inline=inline, optimize=optimize)
        jobs.append(queue.dispatch(prepared, random_inputs(prepared.objects, prepared.formats)))

    def seconds(job, count):
        queue.wait()
        start = time.process_time()
        for _ in range(count):
            queue.dispatch(job)
        queue.wait()
        return time.process_time() - start

    plain, optimised = jobs
    count = max(1, round(BATCH_SECONDS / seconds(plain, 1)))
    return statistics.median(
        seconds(optimised, count) / seconds(plain, count) for _ in range(TURNS)
    )


def main(selector="auto", *names):
    rows = []
    with gs.open_device(selector) as device:
        print(f"{device.profile.renderer}\n{'':<32}  baked  uniforms")
        for path, params in cases():
            if not names or path.stem in names:
                rows.append([share(device, gs.load(path), params, each) for each in (True, False)])
                show(f"{path.parent.name}/{path.stem}", *rows[-1])
    show(f"geometric mean of {len(rows)}", *map(statistics.geometric_mean, zip(*rows, strict=True)))


def show(name, baked, uniform):
    print(f"{name:<32}{baked:7.2f}{uniform:10.2f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
