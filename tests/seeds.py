"""What the kernel generators share: the comparison with -O0, and running a range of seeds."""

import argparse
import multiprocessing
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from unittest import mock

import numpy as np

import shaderc_tool as gs
from shaderc_tool.compiler import ragged_sizes
from shaderc_tool.tuning.verifier import findings_of

BATCH = 20  # seeds for one process
PATIENCE = 180  # seconds for one seed


def compare_outputs(device, compilation, schedule, inputs, expected, case, tolerance=0):
    """Gives the optimiser's account. `case` describes the file, for a failure."""
    with device.build(compilation, schedule) as prepared:
        for name, actual in prepared.run(inputs).items():
            if tolerance:
                np.testing.assert_allclose(
                    actual, expected[name], tolerance, tolerance, err_msg=case
                )
            else:  # which also takes structs
                np.testing.assert_array_equal(actual, expected[name], case)
        return "\n".join(prepared.plan.explanation)


def new_findings(device, compilation, schedule, inputs):
    """The bad indices, races and so on that the schedule has, and -O0 lacks."""
    found = findings_of(device, compilation.with_options(check=True).plan(schedule), inputs)
    if not found:
        return []
    known = findings_of(device, compilation.with_options(check=True, optimize=0).plan(), inputs)
    return [message for kind, message in found.items() if kind not in known]


def compare(device, compilation, schedule, inputs, expected, case, tolerance=0):
    """The checks come first, since a bad index may crash the driver."""
    found = new_findings(device, compilation, schedule, inputs)
    assert not found, "\n".join([*found, case])
    return compare_outputs(device, compilation, schedule, inputs, expected, case, tolerance)


def forced_quad_sizes(seed):
    """A shader for uniform sizes of whole quads is only for some GPUs, and some kernels."""
    return mock.patch.object(ragged_sizes, "_gains", return_value=seed % 4 > 0)


def _work(check, selector, seeds, pipe):
    with gs.open_device(selector) as device:
        for seed in seeds:
            try:
                pipe.send((check(device, seed), None))
            except Exception as error:
                pipe.send(("", f"{type(error).__name__}: {error}"))


def outcomes_of(check, selector, seeds):
    """For each seed, its account and its failure. After a crash, a new process takes the rest."""
    outcomes = {}
    context = multiprocessing.get_context("spawn")
    while left := [seed for seed in seeds if seed not in outcomes]:
        reader, writer = context.Pipe(duplex=False)
        process = context.Process(target=_work, args=(check, selector, left, writer))
        process.start()
        writer.close()
        for seed in left:
            if not reader.poll(PATIENCE):
                outcomes[seed] = "", f"no result after {PATIENCE} s"
                break
            try:
                outcomes[seed] = reader.recv()
            except EOFError:
                process.join()
                outcomes[seed] = "", f"the process ended with status {process.exitcode}"
                break
        process.kill()
        process.join()
    return outcomes


def main(check, kinds):
    """`check(device, seed)` gives an account, in which each of `kinds` is known by its words."""
    parser = argparse.ArgumentParser()
    parser.add_argument("first", type=int)
    parser.add_argument("last", type=int, help="the first seed that is not run")
    parser.add_argument("device", nargs="?", default="auto")
    parser.add_argument("--jobs", type=int, default=1, help="processes at a time")
    given = parser.parse_args()
    renderer = gs.profile(given.device).renderer
    seeds, counts, failed = range(given.first, given.last), Counter(), []
    batches = (seeds[start : start + BATCH] for start in range(0, len(seeds), BATCH))
    pool = ThreadPoolExecutor(given.jobs)
    try:
        for done in as_completed(pool.submit(outcomes_of, check, given.device, b) for b in batches):
            for seed, (account, failure) in done.result().items():
                counts.update(kind for kind, words in kinds.items() if words in account)
                if failure:
                    failed.append(seed)
                    print(f"seed {seed}: {failure}", flush=True)
    finally:
        pool.shutdown(cancel_futures=True)
    print(f"{renderer}: {len(seeds)} files, {dict(counts)}, failed: {sorted(failed)}")
    sys.exit(bool(failed))
