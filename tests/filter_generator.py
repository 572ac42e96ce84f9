"""Random long filters, as products or in tiles that share their loads, against -O0.

python tests/filter_generator.py FIRST LAST [DEVICE] [--jobs N]

The data are small whole numbers, so that every order of a sum gives the same bits.
"""

import random
from unittest import mock

import numpy as np
import seeds

import shaderc_tool as gs
from shaderc_tool import api
from shaderc_tool.compiler import fission
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.schedule.toeplitz import Filter

HEAD = """param int W = {W}; param int H = {H}; param int K = {K};
in float a[2 * W + K, H + 8]; in vec2 pairs[W, H]; in float w[K, 5]; out vec2 o[W, H] = 0;
"""
# Each has `i` within K, and `j` within 5.
LOOPS = [
    "for (int i = 0; i < K; ++i) {{ int j = 1; {} }}",
    "for (int i = K - 1; i >= 2; --i) {{ int j = y % 5; {} }}",
    "for (int j = 0; j < 5; ++j) for (int i = 0; i < K; ++i) {{ {} }}",
    "for (int j = 0; j < 5; ++j) {{ if (y + j == 3) continue; for (int i = 0; i < K; ++i) {{ {} }} }}",
    "for (int i = 0; i < K && x - i >= 0; ++i) {{ int j = 0; {} }}",
    "for (int i = 0; i + x < K; ++i) {{ int j = 4; {} }}",
    "for (int i = max(3 - x, 0); i < K; ++i) {{ int j = 2; {} }}",
]
TERMS = [
    "s += $w[i, j]$ * $a[x + i, y + j]$;",
    "s += $w[i, j]$ * $a[2 * x + K - 1 - i, y + 4 - j]$;",
    "float v = $a[ivec2(x, y) + ivec2(i, j)]$; s += v * $w[i, j]$; u += v * v;",
    "s -= $w[i, 0]$ * $a[clamp(x + i - 3, 0, W - 1), min(y + j, H - 1)]$;",
    "int at = x - i + 2; if (at >= 0 && at < W && y >= j) q += $w[i, j]$ * $pairs[at, y - j]$;",
    "s += $a[i, y]$ * $a[(x + i) % W, y]$;",
    "u = max(u, $w[i, j]$ + $a[x + i, y + j]$);",
    "s += $w[i, j]$ * $a[x + i, y]$ * float(x * i % 3);",
    "s += $w[i, j]$ * $a[x + i + (2 * W + K) * (y + j)]$;",
]
BEFORE = ["", "", "if (x % 5 == 1) return;"]


def as_product(width):
    """At these sizes, and on a CPU, it would not be thought to pay."""

    def product(kernel, scheduler_of):
        workload = scheduler_of(kernel).workload
        try:
            made = Filter(workload.flattened).as_product(width)
        except DeclinedError:
            return None
        return workload.optimised(made)

    return product


def check(device, seed, compare=seeds.compare):
    """Gives what the optimiser says that it did."""
    rng, data = random.Random(seed), np.random.default_rng(seed)
    width, height, length = sizes = list(map(rng.choice, [[8, 16, 21], [1, 4, 7], [6, 9, 20]]))
    text = HEAD.format(**dict(zip("WHK", sizes, strict=True)))
    text += f"""kernel k[W, H] {{
      int x = gid.x, y = gid.y; {rng.choice(BEFORE)}
      float s = 1.0, u = 0.0; vec2 q = vec2(2.0);
      {rng.choice(LOOPS).format(rng.choice(TERMS))}
      $o[x, y] = q + vec2(s, u)$;
    }}"""
    shapes = {"a": (height + 8, 2 * width + length), "pairs": (height, width, 2), "w": (5, length)}
    inputs = {name: data.integers(-4, 5, shape) for name, shape in shapes.items()}
    plain = device.run(program := gs.loads(text), inputs, optimize=0, validate=False)
    options = device.options(inline=rng.random() < 0.6, validate=False)
    compilation = api.compilation(program, device, None, **options._asdict())
    if seed % 2:
        tile = gs.Tile((rng.choice([1, 2]), rng.choice([1, 2]), 1))
        schedule = gs.KernelSchedule(tile, (2, rng.choice([2, 4]), 1), 1, gs.Sharing.BLOCKS, 4)
        rewrite = as_product(rng.choice([4, 8]))
    else:
        tile = gs.Tile(rng.choice([(1, 2, 1), (1, 3, 1), (2, 1, 1), (2, 2, 1)]))
        schedule, rewrite = gs.KernelSchedule(tile, None, rng.choice([1, 4])), lambda *_: None
    with mock.patch.object(fission, "filter_as_product", rewrite):
        wishes = gs.Schedule(kernels={"k": schedule})
        return compare(device, compilation, wishes, inputs, plain, f"{schedule}:\n{text}")


KINDS = {"products": "became a product", "staged": "staged its", "slides": "share their loads"}

if __name__ == "__main__":
    seeds.main(check, KINDS)
