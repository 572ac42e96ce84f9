"""The random pipelines of control_generator.py, with parts of them in files that are called.

python tests/called_control_generator.py FIRST LAST [DEVICE]
"""

import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from control_generator import DECLARATIONS, NAMES, Case, Kernel, N, Repeat, Swap

import shaderc_tool as gs

OWN = "u"  # a callee either takes it, or has a `temp` of its own that each call clears
ROUND = "int this_round() { return $iteration$; }"


@dataclass
class Call:
    """`objects` gives the caller's name for each of the callee's."""

    name: str
    steps: list
    objects: dict
    counters: list

    def text(self):
        pairs = [*self.objects.items(), *((name, name) for name in ["n", *self.counters])]
        return f"{self.name}({', '.join(f'{own} = {given}' for own, given in pairs)});"

    def file(self):
        params = (f"param int {name};" for name in ["N", "n", *self.counters])
        objects = [f"inout int {name}[N];" for name in self.objects]
        if OWN not in self.objects:
            objects.append(f"temp int {OWN}[N] = 3;")
        return _file("\n".join([*params, *objects, ROUND]), self.steps)

    def run(self, arrays, scope):
        own = {OWN: np.full(N, 3, np.int32)}
        own |= {name: arrays[given] for name, given in self.objects.items()}
        for step in self.steps:
            step.run(own, scope)
        arrays.update({given: own[name] for name, given in self.objects.items()})


def _within(steps):
    for step in steps:
        yield step
        if isinstance(step, Repeat):
            yield from _within(step.body)


def _file(declarations, steps):
    inner = list(_within(steps))
    imports = {f'import "{step.name}.tmpl";' for step in inner if isinstance(step, Call)}
    relays = (f"temp int {k.name}_relay[N];" for k in inner if isinstance(k, Kernel) and k.relay)
    return "\n".join([*sorted(imports), declarations, *relays, *(step.text() for step in steps)])


class CalledCase(Case):
    def __init__(self, seed, most_kernels=5):
        self.files = {}
        super().__init__(seed, most_kernels)
        self.text = _file(DECLARATIONS, self.steps)

    def _steps(self, counters, depth):
        if depth > 2 or len(self.kernels) >= self.most_kernels or self.random.random() < 0.4:
            return super()._steps(counters, depth)
        # A callee sees its caller's rounds only as arguments.
        named = [counter for counter in counters if counter != "iteration"]
        kernel = self._kernel([])
        kernel.addend = self.random.choice([*named, "n"])
        steps = [self._repeat(named, depth), kernel, Swap(*self.random.sample(NAMES, 2))]
        self.random.shuffle(steps)
        own = NAMES if self.random.random() < 0.5 else [name for name in NAMES if name != OWN]
        name = f"f{len(self.files)}"
        calls = [
            Call(
                name, steps, dict(zip(own, self.random.sample(NAMES, len(own)), strict=True)), named
            )
            for _ in range(self.random.randint(1, 2))
        ]
        self.files[name] = calls[0].file()
        return calls

    def program(self):
        with TemporaryDirectory() as folder:
            for name, text in self.files.items():
                Path(folder, f"{name}.tmpl").write_text(text)
            return gs.loads(self.text, include_dirs=[folder])


if __name__ == "__main__":
    with gs.open_device(sys.argv[3] if len(sys.argv) > 3 else "gl") as opened:
        for number in range(int(sys.argv[1]), int(sys.argv[2]) + 1):
            print(number, end=" ", flush=True)
            for level in (0, 1):
                CalledCase(number).check(opened, optimize=level)
