"""Random loads and stores of narrow cells that share words, under random tiles, against -O0.

python tests/narrow_generator.py FIRST LAST [DEVICE] [--jobs N]

Each cell of the grid owns `count` cells of the result, which it writes in any order, or not at all.
"""

import random

import numpy as np
import seeds

import shaderc_tool as gs
from shaderc_tool import api
from shaderc_tool.ir.elements import ELEMENTS

SHARING_WORDS = [name for name, element in ELEMENTS.items() if element.shares_words]
SCALARS = [name for name in SHARING_WORDS if ELEMENTS[name].components == 1]
CONDITIONS = ["(gid.x + gid.y) % 5 != 2", "gid.y != 1", "P > 2", "P < 2", "r % 7 != 3"]


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.source, self.result = (self.pick(SHARING_WORDS + SCALARS) for _ in range(2))
        self.type = ELEMENTS[self.result].type
        self.width, self.height = self.pick([1, 3, 4, 7, 8, 13, 16, 22]), self.pick([1, 2, 5, 8])
        self.count = self.pick([1, 1, 1, 2, 3, 4, 8])
        self.margin = self.pick([0, 0, 0, 1, 4])  # cells of each row that the grid leaves alone
        self.is_flat = self.random.random() < 0.25

    def cell(self, place):
        x = f"{self.count} * gid.x + {place} + {self.margin}"
        return f"o[{x} + ROW * gid.y]" if self.is_flat else f"o[{x}, gid.y]"

    def load(self):
        at = self.pick(
            [
                "gid.xy",
                "gid.x + W * gid.y",
                "gid.x, 0",
                f"clamp(gid.x + {self.pick([-1, 1, 2])}, 0, W - 1), gid.y",
                f"(gid.x * 4 + {self.pick('0123')}) % W, gid.y",
            ]
        )
        load = f"int(float($a[{self.pick([at, 'gid.xy'])}]$) * 3.0)"
        quad = f"int(float($table[4 * (gid.x % 4) + {self.pick('012345')}]$))"
        guarded = f"(gid.x + 1 < W ? int(float($a[gid.x + 1, gid.y]$)) : {self.pick('12')})"
        return self.pick([load, load, quad, guarded])

    def value(self):
        parts = [f"(r + {self.load()}) & 63" for _ in range(self.type.rows)]
        return f"{self.type}({', '.join(parts)})" + (" / 64.0" if self.type.base == "float" else "")

    def statement(self, place):
        cell, other = self.cell(place), self.cell(self.random.randrange(self.count))
        store = f"${cell} = {self.value()}$;"
        if self.random.random() < 0.6:
            return store
        return self.pick(
            [
                f"if ({self.pick(CONDITIONS)}) {store}",
                f"if ({self.pick(CONDITIONS)}) {store} else ${cell} = {self.value()}$;",
                f"if ({self.pick(CONDITIONS)}) {{ {store} r += int(float(${other}$)); }}",
                f"${cell} += {self.value()}$;",
                f"{store} ${other} += {self.value()}$;",
                f"{store} r += int(float(${other}$));",
                f"{store} r += own();",
                f"{store} if ({self.pick(CONDITIONS)} && gid.x % 3 == 1) return;",
                f"{store} for (int i = 0; i < P; ++i) r += {self.load()};",
                f"{store} ${self.cell(f'r % {self.count}')} = {self.value()}$;",
                f"{store} r += 5;",
            ]
        )

    def file(self):
        places = list(range(self.count))
        if self.random.random() < 0.3:
            self.random.shuffle(places)
        body = "\n".join(map(self.statement, places))
        if self.random.random() < 0.15:
            body = f"for (int c = 0; c < {self.count}; ++c) {{ {self.statement('c')} }}"
        return f"""param int W = {self.width}; param int H = {self.height}; param int P = 3;
        #define ROW ({self.count} * W + {self.margin})
        in {self.source} a[W, H]; in {self.source} table[18];
        inout {self.result} o[{"ROW * H" if self.is_flat else "ROW, H"}];
        int own() {{ return int(float(${self.cell(0)}$)); }}
        kernel k[W, H] {{ int r = gid.x + 3 * gid.y;\n{body}\n}}"""

    def inputs(self, seed):
        row = self.count * self.width + self.margin
        result = [row * self.height] if self.is_flat else [self.height, row]
        objects = {
            "a": (self.source, [self.height, self.width]),
            "table": (self.source, [18]),
            "o": (self.result, result),
        }
        inputs, data = {}, np.random.default_rng(seed)
        for name, (element, shape) in objects.items():
            channel, components, _ = ELEMENTS[element]
            full = [*shape, components] if components > 1 else shape
            inputs[name] = data.integers(0, 40, full).astype(channel.code)
        return inputs

    def schedule(self):
        size = self.pick([1, 2, 4, 4, 4, 8]), self.pick([1, 1, 2]), 1
        return gs.KernelSchedule(gs.Tile(size), self.pick([(8, 4, 1), (3, 1, 1)]))


def check(device, seed, compare=seeds.compare):
    """Gives the optimiser's account."""
    generator = Generator(seed)
    program, inputs = gs.loads(text := generator.file()), generator.inputs(seed)
    expected = device.run(program, inputs, optimize=0, validate=False)
    options = device.options(inline=generator.pick([False, True]), validate=False)
    compilation = api.compilation(program, device, None, **options._asdict())
    wishes = gs.Schedule(kernels={"k": generator.schedule()})
    account = compare(device, compilation, wishes, inputs, expected, f"{wishes}:\n{text}")
    return account + str(compilation.plan(wishes))


if __name__ == "__main__":
    seeds.main(check, {"shifted": "shifted its rows", "joined": "o_at", "shared": "_word = "})
