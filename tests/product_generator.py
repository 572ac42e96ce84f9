"""Random matrix products in disguise, staged in random blocks, against -O0.

python tests/product_generator.py FIRST LAST [DEVICE] [--jobs N]

The data are small whole numbers, so that every order of a sum gives the same bits.
"""

import random
from contextlib import contextmanager
from unittest import mock

import numpy as np
import seeds
from sharing_generator import forced_split

import shaderc_tool as gs
from shaderc_tool import api
from shaderc_tool.passes.schedule import product_grid

HEAD = """param int W = {W}; param int H = {H}; param int N = {N}; param int D = {D}; param int K = {K};
in float planes[W, H, K * N]; in float rows[K, W * H, N]; in vec4 slices[W, H, K];
in float across[D, K, 4]; in float along[K, D, 4]; in vec4 columns[D, 4 * K]; in int picks[W];
in float old[D]; out float o[W, H, N * D] = 0; out vec4 v[W, H, N * D] = 0;
float padded(int x, int y, int z) {{
  if (x < 0 || x >= W || y < 0 || y >= H) return 0.0;
  return $planes[x, y, z]$;
}}
"""
# Each is a grid, and what takes it apart into x, y, n and d.
GRIDS = [
    ("W, H, N * D", "int x = gid.x, y = gid.y, n = gid.z / D, d = gid.z % D;"),
    ("W * H, D, N", "int x = gid.x % W, y = gid.x / W, d = gid.y, n = gid.z;"),
    ("D, W, H * N", "int d = gid.x, x = gid.y, n = gid.z / H, y = gid.z - n * H;"),
    (
        "W * H * N * D",
        "int i = gid.x, x = i % W; i /= W; int y = i % H; i /= H; int d = i % D, n = i / D;",
    ),
    (
        "W * H * D, N",
        "int p = gid.x % (W * H), d = gid.x / (W * H), x = p % W, y = p / W, n = gid.y;",
    ),
]
# Each has `k` within K, and `t` within 4.
LOOPS = [
    "for (int k = 0; k < K; ++k) {{ int t = 1; {} }}",
    "for (int k = 0; k < K; ++k) {{ int t = n % 4; {} }}",
    "for (int k = 0; k < K; ++k) for (int t = 0; t < 3; ++t) {{ {} }}",
    "for (int t = 0; t < 4; ++t) {{ if (x + t > W) continue; for (int k = 0; k < K; ++k) {{ {} }} }}",
    "for (int t = (x + 1) % 2; t < 4; t += 2) for (int k = 0; k < K; ++k) {{ {} }}",
    "for (int k = 0; k <= min(d, K - 1); ++k) {{ int t = 0; {} }}",
    "for (int k = max(K - 2 * d, 0); k < K; ++k) {{ int t = 2; {} }}",
    "for (int k = 0; k < K - d; ++k) if ($along[k + d, 0, 0]$ < 3.0) {{ int t = 0; {} }}",
    "for (int k = 2; k < K; k += 3) {{ int t = 3; {} }}",
]
# In these, `t` counts taps, and mostly what is loaded slides along x with it.
TAP_LOOPS = [
    "for (int k = 0; k < K; ++k) for (int t = 0; t < 3; ++t) {{ {} }}",
    "for (int t = 0; t < 4; ++t) for (int k = 0; k < K; ++k) {{ {} }}",
    "for (int k = 0; k < K; ++k) for (int t = 1; t <= 2; ++t) {{ if (x + t == 3) continue; {} }}",
    "for (int t = 0; t < 4; ++t) for (int k = 0; k <= min(d, K - 1); ++k) {{ {} }}",
    "for (int k = 0; k < K; ++k) for (int t = -3; t <= 3; ++t) {{ {} }}",
]
SLIDING = [
    "padded(x + t - 1, y, k)",
    "padded(x - t, y + 1, k + K * n)",
    "$planes[clamp(x + t, 0, W - 1), y, k]$",
    "$rows[k, clamp(x + t - 2, 0, W - 1), n]$",
    "padded(x + t, y, k) * float($picks[(x + t + W) % W]$)",
    "$slices[clamp(x - t, 0, W - 1), y, k].y$",
]
LEFT = [
    "$planes[x, y, k + K * n]$",
    "$planes[x + W * (y + H * k)]$",
    "$rows[k, x + W * y, n]$",
    "$rows[k, $picks[x]$, 0]$",
    "padded(x + t - 1, y - t + 1, k)",
    "abs($rows[k, x, n]$ - $rows[0, x, n]$)",
    "$slices[x, y, k].z$",
    "(k > 0 ? $rows[k, $picks[x]$, n]$ : 2.0)",
    "(x > 3 ? $planes[x - 4, y, k]$ : 1.0)",
]
RIGHT = ["$across[d, k, t]$", "$along[k, d, t]$", "$across[d, k, 0]$ * $along[k, 0, t]$"]
COLUMNS = ", ".join(f"$columns[d, 4 * k + {i}]$" for i in range(4))
TERMS = [
    "s += {0} * {1};",
    "s += {0} * {1};",
    "s += {0} * {1}; u += {0} * {0};",
    "if (k + t != 5 && d != 2) u -= {0} * {1};",
    "if (k > 1 && $along[k - 2, d, 0]$ > 0.0) s += {0} * {1};",
    "float e = {0} - {1}; s += e * e;",
    "float e = {0} > 0.0 ? 1.0 : 0.0; s += e * {1}; u += e;",
    "if ({0} < {1}) u += 1.0;",
    "if (int($along[k, 0, abs(t)]$) + 4 == d) {{ s += {0}; u += 1.0; }}",
    "if (x + d != k) s += {0} * {1};",
    "if (k != 3) u = max(u, {0} + {1});",
    "s += dot($slices[x, y, k]$, $columns[d, k + t]$);",
    f"q += mat4({COLUMNS}) * $slices[x, y, k]$;",
    f"if (y + t <= H) q += $slices[x, max(y + t - 1, 0), k]$ * mat4({COLUMNS});",
]
BEFORE = ["", "", "", "if (gid.y > gid.x + 1) return;", "if (d >= 3 && x != 1) return;"]
BETWEEN = ["", "", "", "s *= 2.0;", "if (y == 1) { $o[x, y, d + D * n] = 7.0$; return; }"]
ENDINGS = [
    "$o[x, y, d + D * n] = max(s, -9.0) + u + q.y + $old[d]$$;",
    "$o[x + W * (y + H * (d + D * n))] = s - u + q.x - q.w$;",
    "$v[x, y, d + D * n] = q + vec4(s, u, 0, 1)$;",
]


SIZES = [[4, 6, 8, 20], [1, 2, 3], [1, 2], [3, 8, 12, 17], [6, 8, 12, 21, 32]]


def random_product(rng, seed, all_terms=TERMS, all_sizes=SIZES):
    """A file's text, and its inputs."""
    data = np.random.default_rng(seed)
    width, height, batch, depth, length = sizes = list(map(rng.choice, all_sizes))
    grid, coordinates = rng.choice(GRIDS)
    body = [coordinates, rng.choice(BEFORE), "float s = 1.0, u = 0.0; vec4 q = vec4(2.0);"]
    for _ in range(rng.choice([1, 1, 2])):
        loops, terms, left, right = LOOPS, all_terms, LEFT, RIGHT
        if seed % 3 == 2:
            right = [each.replace(", t]", ", abs(t)]") for each in RIGHT]
            loops, terms, left = TAP_LOOPS, [each for each in all_terms if "{0}" in each], SLIDING
        term = rng.choice(terms).format(rng.choice(left), rng.choice(right))
        body += rng.choice(loops).format(term), rng.choice(BETWEEN)
    lines = "\n".join([*body, rng.choice(ENDINGS)])
    text = (
        HEAD.format(**dict(zip("WHNDK", sizes, strict=True))) + f"kernel k[{grid}] {{\n{lines}\n}}"
    )
    shapes = {
        "planes": (length * batch, height, width),
        "rows": (batch, width * height, length),
        "slices": (length, height, width, 4),
        "across": (4, length, depth),
        "along": (4, depth, length),
        "columns": (4 * length, depth, 4),
        "old": (depth,),
    }
    inputs = {name: data.integers(-4, 5, shape) for name, shape in shapes.items()}
    inputs["picks"] = data.integers(0, width, width)
    return text, inputs


@contextmanager
def forced(rng, seed, schedule):
    """Gives the schedule of a file whose kernels all have this one, however they are split."""
    # Rows this short would otherwise be joined, and then nothing slides.
    whole_rows = mock.patch.object(product_grid, "_MOST_IDLE", 100)
    names = ["k", "k_parts", "k_ragged", "k_parts_ragged"]
    with forced_split(rng, schedule), whole_rows, seeds.forced_quad_sizes(seed):
        yield gs.Schedule(kernels=dict.fromkeys(names, schedule))


def check(device, seed, compare=seeds.compare):
    """Gives what the optimiser says that it did."""
    rng = random.Random(seed)
    text, inputs = random_product(rng, seed)
    half = rng.random() < 0.15
    plain = device.run(program := gs.loads(text), inputs, optimize=0, validate=False, half=half)
    options = device.options(inline=rng.random() < 0.6, validate=False, half=half)
    compilation = api.compilation(program, device, None, **options._asdict())
    tile = gs.Tile((rng.choice([1, 2, 4, 4, 4, 8]), rng.choice([1, 1, 2, 4]), 1))
    group, rounds = (rng.choice([2, 4]), rng.choice([2, 4, 8]), 1), rng.choice([2, 4, 8])
    schedule = gs.KernelSchedule(tile, group, rng.choice([1, 2]), gs.Sharing.BLOCKS, rounds)
    with forced(rng, seed, schedule) as wishes:
        return compare(device, compilation, wishes, inputs, plain, f"{schedule}:\n{text}")


KINDS = {
    "blocks": "staged its",
    "wide": "four cells at a time",
    "splits": " parts, in ",
    "taps": "once for all",
    "quad sizes": "in multiples of 4",
}

if __name__ == "__main__":
    seeds.main(check, KINDS)
