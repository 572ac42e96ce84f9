"""Runs the other generators' files and schedules as MSL, and compares with -O0 on a device."""

from importlib import import_module
from unittest import mock

import metal_host
import numpy as np
import seeds

from shaderc_tool import api
from shaderc_tool.compiler.compilation import Compilation

GENERATORS = (
    *("kernel", "sharing", "product", "stencil", "layout"),
    *("recurrence", "fission", "filter", "narrow", "record"),
)


def compare_as_metal(device, compilation, schedule, inputs, expected, case):
    options, profile = (
        compilation.options._replace(target="metal"),
        api.profile("Apple M2", "metal"),
    )
    plan = Compilation(compilation.program, options, profile, compilation.given).plan(schedule)
    for name, actual in metal_host.results(plan, inputs).items():
        np.testing.assert_array_equal(actual, expected[name], case)
    return "\n".join(plan.explanation)


def check(device, seed):
    seed, which = divmod(seed, len(GENERATORS))
    generator = import_module(f"{GENERATORS[which]}_generator")
    if GENERATORS[which] != "kernel":
        return generator.check(device, seed, compare_as_metal)
    with mock.patch.object(seeds, "compare_outputs", compare_as_metal):
        return generator.check(device, seed, generator.Tangled if seed % 2 else generator.Generator)


if __name__ == "__main__":
    seeds.main(check, {"tiled": ": tiled ", "fused": ": fused "})
