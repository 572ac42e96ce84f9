"""Random nests of repeats, swaps, state and grids from device data, each with a NumPy model.

python tests/control_generator.py FIRST LAST [DEVICE]
"""

import random
import re
import sys
from dataclasses import dataclass

import numpy as np
import seeds

import shaderc_tool as gs
from shaderc_tool.compiler.compilation import Compilation

N = 21
STARTS = {"s": 5, "o": 7, "t": 2, "u": 0}
NAMES = ["a", "b", *STARTS]
OUTPUTS = ["a", "b", "s", "o"]
DECLARATIONS = f"""param int N = {N}; param int n = 3;
inout int a[N]; inout int b[N]; inout int s[N] = 5; out int o[N] = 7;
temp int t[N] = 2; temp int u[N] = 0;
int this_round() {{ return $iteration$; }}
"""


def _value(formula, scope):
    """Formulas are written so that Python reads them as GLSL does."""
    return eval(formula, {"findMSB": lambda x: x.bit_length() - 1, "N": N}, scope)


@dataclass
class Kernel:
    """`target` gets `source` backwards, plus a number. A `relay` is a temp that they go through."""

    name: str
    target: str
    source: str
    addend: str
    grid: str
    count_from: str | None  # the object whose first cell decides the grid
    relay: bool

    def text(self):
        grid = (
            f"min(${self.count_from}[0]$ % 29 - 4, {self.grid})" if self.count_from else self.grid
        )
        value = f"3 * ${self.source}[N - 1 - gid.x]$ + {self.addend} + $workload_x$"
        if not self.relay:
            return f"kernel {self.name}[{grid}] {{ {self._store(value)} }}"
        cell = f"{self.name}_relay[gid.x]"
        return (
            f"kernel {self.name}_first[{grid}] {{ ${cell} = {value}$; }}\n"
            f"kernel {self.name}[{grid}] {{ {self._store(f'${cell}$')} }}"
        )

    def _store(self, value):
        return f"${self.target}[gid.x] = (${self.target}[gid.x]$ + {value}) & 1023$;"

    def run(self, arrays, scope):
        size = _value(self.grid, scope)
        if self.count_from:
            size = max(min(arrays[self.count_from][0] % 29 - 4, size), 0)
        addend = _value(self.addend.replace("this_round()", "iteration"), scope)
        arrays[self.target][:size] += 3 * arrays[self.source][::-1][:size] + addend + size
        arrays[self.target] &= 1023


@dataclass
class Swap:
    first: str
    second: str

    def text(self):
        return f"swap({self.first}, {self.second});"

    def run(self, arrays, scope):
        arrays[self.first], arrays[self.second] = arrays[self.second], arrays[self.first]


@dataclass
class Repeat:
    counter: str | None
    count: str
    body: list

    def text(self):
        head = f"{self.counter} : {self.count}" if self.counter else self.count
        return "\n".join([f"repeat ({head}) {{", *(step.text() for step in self.body), "}"])

    def run(self, arrays, scope):
        for at in range(_value(self.count, scope)):
            for step in self.body:
                step.run(arrays, {**scope, "iteration": at, self.counter or "iteration": at})


class Case:
    def __init__(self, seed, most_kernels=5):
        self.random = random.Random(seed)
        self.kernels = []
        self.most_kernels = most_kernels
        self.steps = [*self._steps([], depth=0), self._kernel([])]
        relays = (f"temp int {k.name}_relay[N];" for k in self.kernels if k.relay)
        self.text = "\n".join([DECLARATIONS, *relays, *(step.text() for step in self.steps)])
        self.storage = self.random.choice(["buffer", "buffer", "texture"])
        self.rounds = self.random.randrange(5)
        numbers = np.random.default_rng(seed)
        self.inputs = {name: numbers.integers(0, 1024, N, np.int32) for name in "ab"}

    def _steps(self, counters, depth):
        steps = []
        for _ in range(self.random.randint(2, 3)):
            kind = self.random.choice(["kernel", "swap", "repeat", "repeat"][: 4 - depth // 2 * 2])
            if kind == "repeat" or (kind == "kernel" and depth == 2 and self.random.random() < 0.2):
                steps.append(self._repeat(counters, depth))
            elif kind == "kernel" and len(self.kernels) < self.most_kernels - 1:
                steps.append(self._kernel(counters))
            else:
                steps.append(Swap(*self.random.sample(NAMES, 2)))
        return steps

    def _repeat(self, counters, depth):
        counts = ["0", "1", "2", "3", "n", "n", "findMSB(N) - 1"]
        for counter in counters:
            counts += [counter, f"{counter} + 1", f"1 << ({counter} & 1)"]
        name = self.random.choice([None, f"round{depth}"])
        inner = [*counters, *filter(None, [name])]
        if not counters:
            inner.append("iteration")
        return Repeat(name, self.random.choice(counts), self._steps(inner, depth + 1))

    def _kernel(self, counters):
        target, source = self.random.sample(NAMES, 2)
        grids = ["N", "N", *(f"N >> {counter}" for counter in counters)]
        addends = [*counters, "this_round()"] if counters else ["n"]
        kernel = Kernel(
            f"k{len(self.kernels)}",
            target,
            source,
            self.random.choice(addends),
            self.random.choice(grids),
            self.random.choice([None, None, None, target, source, self.random.choice(NAMES)]),
            relay=self.random.random() < 0.3,
        )
        self.kernels.append(kernel)
        return kernel

    def expected(self, frames):
        """The outputs after so many executions."""
        arrays = {name: array.copy() for name, array in self.inputs.items()}
        arrays["s"] = np.full(N, STARTS["s"], np.int32)
        for _ in range(frames):
            arrays |= {name: np.full(N, STARTS[name], np.int32) for name in "otu"}
            for step in self.steps:
                step.run(arrays, {"n": self.rounds})
        return {name: arrays[name] for name in OUTPUTS}

    def program(self):
        return gs.loads(self.text)

    def check(self, device, **options):
        options |= {"storage": self.storage, "validate": False}
        with device.prepare(self.program(), **options) as prepared:
            found = prepared.run(self.inputs, {"n": self.rounds}, frames=3)
        for name, expected in self.expected(3).items():
            np.testing.assert_array_equal(found[name], expected, f"'{name}' of\n{self.text}")


def compare_with_device_grids(device, compilation, schedule, inputs, expected, case):
    """A `compare` for the other generators: each grid comes from the device, below its bound."""

    def from_device(match):
        sides = re.split(r",(?![^(]*\))", match[2])
        return f"{match[1]}[{', '.join(f'min($none[0]$ + ({s}), ({s}) + 70)' for s in sides)}]"

    text = re.sub(r"(kernel \w+)\[(.*?)\]", from_device, compilation.program.sources.main.text)
    changed = Compilation(
        gs.loads(f"in int none[1];\n{text}"),
        compilation.options,
        compilation.profile,
        compilation.given,
        compilation.live,
    )
    return seeds.compare_outputs(device, changed, schedule, {**inputs, "none": [0]}, expected, case)


if __name__ == "__main__":
    with gs.open_device(sys.argv[3] if len(sys.argv) > 3 else "gl") as opened:
        for number in range(int(sys.argv[1]), int(sys.argv[2]) + 1):
            print(number, end=" ", flush=True)
            for level in (0, 1):
                Case(number, most_kernels=8).check(opened, optimize=level)
