"""Random chains of stencils, for comparing sliding windows with the plain lowering.

    python tests/stencil_generator.py FIRST LAST [DEVICE] [--jobs N]

Cells hold integers, so all results are exact.
"""

import random
from unittest.mock import patch

import numpy as np
import seeds

import shaderc_tool as gs
from shaderc_tool import api
from shaderc_tool.compiler import stencil_fusion
from shaderc_tool.ir import build
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.passes.schedule import lines, window

# Each brings the coordinate `v` inside an axis of `n` cells.
EDGES = (
    "clamp({v}, 0, {n} - 1)",
    "clamp({v}, 0, {n} - 1)",
    "min({n} - 1, max(0, {v}))",
    "max(min({v}, {n} - 1), 0)",
    "({v} < 0 ? 0 : {v} >= {n} ? {n} - 1 : {v})",
    "min(abs({v}), {n} - 1)",
    "({v} + 4 * {n}) % {n}",
    "clamp({v}, min(1, {n} - 1), {n} - 1)",
)
# From the size of a stage's input: that of its output, and the input's cell under `gid`.
SCALES = (
    *[("{}", "{}")] * 5,
    ("(({} + 1) / 2)", "2 * {}"),
    ("max({} / 2, 1)", "{} * 2"),
    ("(2 * {})", "{} / 2"),
    ("({} + 2)", "{} - 1"),
)
ACCUMULATIONS = ("r += {};", "r -= {};", "r = max(r, {});", "r = min({}, r);", "r = r * 3 ^ {};")


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.rank = self.pick([1, 2, 2, 2, 3])
        self.size = [self.pick([1, 2, 3, 4, 5, 8, 12, 13]) for _ in range(self.rank)]
        narrow = random.Random(f"elements {seed}")
        self.elements = narrow.choices(["int", "int", "int16_t", "int8_t"], k=2)
        self.margin = narrow.choice([0, 1, 2, 4])
        self.own = ", ".join(f"gid.{axis}" for axis in "xyz"[: self.rank])

    def load(self, source, sizes, at):
        if self.random.random() < 0.3:
            inside = " && ".join(
                self.pick([f"{v} >= 0 && {v} < {n}", f"uint({v}) < uint({n})"])
                for v, n in zip(at, sizes, strict=True)
            )
            return f"({inside} ? {self.access(source, sizes, at)} : 7)"
        if self.rank > 1 and self.random.random() < 0.3:
            vector = f"ivec{self.rank}"
            last = f"{vector}({', '.join(sizes)}) - 1"
            return f"${source}[clamp({vector}({', '.join(at)}), {vector}(0), {last})]$"
        indices = (self.pick(EDGES).format(v=v, n=n) for v, n in zip(at, sizes, strict=True))
        return self.access(source, sizes, list(indices))

    def access(self, source, sizes, at):
        if self.random.random() < 0.6:
            return f"${source}[{', '.join(at)}]$"
        position = at[-1]
        for inner, side in zip(at[-2::-1], sizes[-2::-1], strict=True):
            position = f"({position}) * {side} + {inner}"
        return f"${source}[{position}]$"

    def kernel(self, source, sizes, target, grid, centre):
        loops, at = "", []
        for axis in reversed(range(self.rank)):
            first = self.random.randint(-2, 1)
            last = first + self.random.randint(0, 2 if axis < 2 else 1)
            counter, middle = f"d{axis}", centre[axis]
            if self.random.random() < 0.3:
                first = self.pick(["{}", "max({}, 0)"]).format(f"{middle} + {first}")
                last = self.pick(["{}", "min({}, {} - 1)"]).format(
                    f"{middle} + {last}", sizes[axis]
                )
                at.insert(0, counter)
            else:
                at.insert(0, f"({middle} + {counter})")
            loops += f"for (int {counter} = {first}; {counter} <= {last}; ++{counter}) "
        step = self.pick(ACCUMULATIONS).format("v")
        skip = self.pick(
            [
                "",
                "",
                "if (v == 3) continue;",
                f"if ({at[0]} >= {sizes[0]}) continue;",
                "v += gid.x;",
            ]
        )
        store = self.pick(
            [
                "${0} = r$;",
                "${0} = r$; ${0} += 1$;" if target != "dst" else "${0} += r$;",
                f"if (gid.x == {grid[0]} - 1) {{{{ ${{0}} = 5$; return; }}}} ${{0}} = r$;",
                "if (r > 2) ${0} = r$;",
            ]
        ).format(f"{target}[{self.own}]")
        return f"""kernel make_{target}[{", ".join(grid)}] {{
          int r = {self.pick(["0", "gid.x", self.load(source, sizes, [f"({c})" for c in centre])])};
          {loops}{{ int v = {self.load(source, sizes, at)}; {skip} {step} }}
          {store}
        }}\n"""

    def file(self):
        sizes = list("WHD"[: self.rank])
        text = "".join(f"param int {n} = {v};\n" for n, v in zip(sizes, self.size, strict=True))
        text += f"in {self.elements[0]} src[{', '.join(sizes)}];\n"
        source = "src"
        for target in [*"ab"[: self.pick([1, 1, 2])], "dst"]:
            scales = [self.pick(SCALES) for _ in sizes]
            grid = [size.format(n) for (size, _), n in zip(scales, sizes, strict=True)]
            centre = [at.format(f"gid.{x}") for (_, at), x in zip(scales, "xyz", strict=False)]
            kind = (
                f"out {self.elements[1]}"
                if target == "dst"
                else self.pick(["temp int", "temp int8_t"])
            )
            text += f"{kind} {target}[{', '.join(grid)}] = {self.pick('03')};\n"
            text += self.kernel(source, sizes, target, grid, centre)
            source, sizes = target, grid
        return text

    def schedule(self):
        sides = [self.pick([1, 2, 3, 4]) if axis < self.rank else 1 for axis in range(2)]
        tile = gs.Tile((*sides, self.pick([1, 2]) if self.rank == 3 else 1))
        if self.random.random() < 0.6:
            return gs.KernelSchedule(tile)
        tile = gs.Tile((self.pick([1, 1, 2]), self.pick([1, 2, 3, 4, 7, 16]), tile.size[2]))
        tile = tile if self.rank > 1 else gs.Tile((tile.size[0], 1, 1))
        group, rounds = (self.pick([4, 8]), 1, 1), self.pick([1, 2, 4])
        return gs.KernelSchedule(tile, group, 1, gs.Sharing.LINES, rounds)

    def margins(self, kernel, context):
        """Real ones are for grids that would make this slow."""
        sizes = [evaluate(size, context.values) for size in build.padded(kernel.grid)]
        margins = tuple(self.margin if size >= 2 * self.margin + 4 else 0 for size in sizes)
        return margins if any(margins) else None


def check(device, seed, compare=seeds.compare):
    """Runs one file, fused whether or not that pays, and at -O0. Gives the optimiser's account."""
    generator = Generator(seed)
    program = gs.loads(text := generator.file())
    inputs = {"src": np.random.default_rng(seed).integers(-40, 90, generator.size[::-1])}
    expected = device.run(program, inputs, optimize=0, validate=False)
    options = device.options(inline=generator.pick([False, True]), validate=False)
    compilation = api.compilation(program, device, None, **options._asdict())
    with (
        patch.object(stencil_fusion, "_LEAST_GAIN", 0),
        patch.object(window, "margins_for", generator.margins),
        patch.object(lines, "_LEAST_LOADS", 1),
        seeds.forced_quad_sizes(seed),
    ):
        names = compilation.variant(gs.Schedule()).kernels
        wishes = gs.Schedule(kernels={name: generator.schedule() for name in names})
        return compare(device, compilation, wishes, inputs, expected, f"{wishes}:\n{text}")


KINDS = {
    "windows": "sliding window",
    "lines": "in shared memory",
    "interiors": "away from the edges",
    "quad sizes": "in multiples of 4",
}

if __name__ == "__main__":
    seeds.main(check, KINDS)
