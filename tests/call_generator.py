"""Calls random kernel files, more than once, and compares with running each by itself at -O0.

python tests/call_generator.py FIRST LAST [DEVICE]
"""

import random
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import seeds
from kernel_generator import Generator

import shaderc_tool as gs


def check(device, seed):
    generator, choices, rng = Generator(seed), random.Random(seed), np.random.default_rng(seed)
    callee = gs.loads(text := generator.file())
    shapes = {"a": generator.size[::-1], "table": [32], "quads": [8, 4], "reals": [8, 4]}
    inputs = {name: rng.integers(-3, 9, shape) for name, shape in shapes.items()}
    inputs["io"] = rng.integers(-3, 9, generator.size[::-1])

    grid, quads = generator.grid, "i8vec4" if "in i8vec4 quads" in text else "ivec4"
    lines = ['import "callee.tmpl"; param int R = 2;']
    lines += [
        f"param int {name} = {size};" for name, size in zip("WHD", generator.size, strict=False)
    ]
    lines += [f"in int a[{grid}]; in int table[32]; in {quads} quads[8]; in vec4 reals[8];"]
    lines += [f"inout int io[{grid}]; out int bins[4]; out int o[{grid}]; temp t0, t1;"]
    outputs, source = {"o": inputs["a"], "io": inputs["io"]}, "a"
    for target in ("t0", "t1", "o"):
        formula, value = choices.choice([("3", 3), ("R + 1", 3), ("R + 1", 3), ("R", 2)])
        lines += [
            f"callee(a = {source}, table = table, quads = quads, reals = reals, io = io, bins = bins, o = {target}, P = {formula});"
        ]
        given = inputs | {"a": outputs["o"], "io": outputs["io"]}
        outputs, source = (
            device.run(callee, given, {"P": value}, optimize=0, validate=False),
            target,
        )

    with TemporaryDirectory() as folder:
        Path(folder, "callee.tmpl").write_text(text)
        caller = gs.loads("\n".join(lines), include_dirs=[folder])
        with device.prepare(
            caller, inputs, inline=choices.random() < 0.5, validate=False
        ) as prepared:
            np.testing.assert_equal(prepared.run(inputs), outputs, "\n".join([*lines, text]))
            return "\n".join(prepared.plan.explanation)


if __name__ == "__main__":
    seeds.main(check, {"shared": "runs the shader of", "fused": ": fused "})
