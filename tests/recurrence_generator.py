"""Random loops whose rounds must run in order, relayed by random teams, against -O0.

python tests/recurrence_generator.py FIRST LAST [DEVICE] [--jobs N]

The data are small whole numbers, so that every order of a sum gives the same bits.
"""

import random

import numpy as np
import seeds

import shaderc_tool as gs
from shaderc_tool import api

HEAD = """param int W = {W}; param int H = {H}; param int K = {K};
in float a[K, W, H]; in float b[W, K]; in vec2 v[K, W]; in int picks[K]; in uint8_t bytes[K, W];
inout float rows[K, W, H]; inout vec2 pairs[W, K, H]; inout int bins[37]; inout vec4 o[W, H];
"""
START = """int x = gid.x, y = gid.y; float s = 2.0, top = 1.0, t, m = $a[0, x, 0]$; int n = 3;
vec2 q = vec2(1); float list[3] = float[](1.0, 2.0, m); bool seen = m > 2.0;"""
END = "$o[x, y]$ += vec4(s + q.x, top + q.y, n % 999, list[0] + list[2] + float(seen));"
# Each is a loop's head, around a body in which `k` runs over part of 0 .. K.
LOOPS = [
    "for (int k = 0; k < K; ++k) {{ {} }}",
    "for (int k = 0; k < K; ++k) {{ {} }}",
    "for (int k = 0; k < K; ++k) {{ {} }}",
    "for (int k = 1; k <= K - 2; k += 3) {{ {} }}",
    "for (int k = K - 1; k >= 0; --k) {{ {} }}",
    "for (int i = 0; i < 2; ++i) for (int j = 0; j < K / 2; ++j) {{ int k = i * (K / 2) + j; {} }}",
    "for (int k = x % 4; k < K; ++k) {{ {} }}",
]
VALUES = [
    "$a[k, x, y]$",
    "$a[k + K * x]$",
    "$b[x, k]$",
    "$v[k, x].y$",
    "float($bytes[k, x]$)",
    "$a[$picks[k]$, x, 0]$",
    "(k > 1 ? $a[k - 2, x, y]$ : m)",
]
ROUNDS = [
    "s += {0}; top = max(top, s);",
    "s = {0} - s; $rows[k, x, y] = s$;",
    "s += {0}; $rows[k, x, y] += s * {1}$;",
    "t = $rows[k, x, y]$; $rows[k, x, y] = s$; s = t;",
    "$rows[k, x, y] = s$; s = {0} - $rows[k, x, y]$;",
    "s += {0}; if (k % 3 != x % 2) $rows[k, x, y] = s$;",
    "s += {0}; if (s > 0.0) $rows[k, x, y] = {1}$; else s = 1.0;",
    "if ({0} > 0.0) {{ $rows[n % K, x, y] = {1}$; n++; }}",
    "$rows[k, x, y] = (k > 0 ? $rows[k - 1, x, y]$ : m) + {0}$;",
    "if (k == 0) t = 0.0; else t = $rows[k - 1, x, y]$; $rows[k, x, y] = {0} - t$;",
    "q = q.yx + vec2({0}, float(k + y)); $pairs[x, k, y] = q$; $rows[k, x, y] = q.x$;",
    "t = {0}; for (int e = 0; e < 3; ++e) if (t > list[e]) {{ s = list[e]; list[e] = t; t = s; }}",
    "seen = seen != ({0} > 1.0); if (seen) n += int({1});",
    "s += {0}; if (s > 9.0) {{ n = k; break; }}",
    "if ({0} == 4.0) break; s -= {1}; $rows[k, x, y] = s$;",
    "s += {0}; if (s < -9.0) return;",
    "n = (n + int({0}) + 4) % K; s += $a[n, x, y]$;",
    "n = (n + int({0}) + 4) % 37; atomicAdd($bins[n]$, 1);",
    "s += {0} * sign(top);",
    "$rows[k, x, y] -= {0} * sign(s)$;",
]
WHOLE_LOOPS = [
    "for (int k = 0; k < K; ++k) $rows[k, x, y] = {0}$;"
    " for (int k = 1; k < K; ++k) s += $rows[k - 1, x, y]$ * $rows[K - k, x, y]$;",
    "top = $rows[K - 1, x, y]$; $rows[1, x, y] = top + m$;",
    "$rows[0, x, y] = m$; for (int k = 1; k < K; ++k) $rows[k, x, y] = $rows[k - 1, x, y]$ + {0}$;",
    "for (int k = K - 2; k >= 0; --k) $rows[k, x, y] = {0} - $rows[k + 1, x, y]$$;",
    "$o[x, y] = vec4(m)$; for (int k = 0; k < K; ++k) s += {0} * $o[x, y].y$;",
]
BETWEEN = ["", "", "", "top += 1.0;", "if (n % 3 == 1) return;"]
BRANCHES = ["{}", "{}", "{}", "if (x % 3 != 1) {{ {} }}", "if (s > 2.0) s = 1.0; else {{ {} }}"]


def check(device, seed, compare=seeds.compare):
    """Gives what the optimiser says that it did."""
    rng, data = random.Random(seed), np.random.default_rng(seed)
    options = [[1, 5, 16, 21], [1, 3], [12, 32, 45, 64]]
    width, height, length = sizes = list(map(rng.choice, options))
    body = [START]
    for _ in range(rng.choice([1, 2, 2, 3])):
        values = rng.choices(VALUES, k=2)
        loop = rng.choice(LOOPS).format(rng.choice(ROUNDS).format(*values))
        if rng.random() < 0.25:
            loop = rng.choice(WHOLE_LOOPS).format(*values)
        body += rng.choice(BRANCHES).format(loop), rng.choice(BETWEEN)
    lines = "\n".join([*body, END])
    text = HEAD.format(**dict(zip("WHK", sizes, strict=True))) + f"kernel k[W, H] {{\n{lines}\n}}"
    shapes = {
        "a": (height, width, length),
        "b": (length, width),
        "v": (width, length, 2),
        "rows": (height, width, length),
        "pairs": (height, length, width, 2),
        "bins": (37,),
        "o": (height, width, 4),
    }
    inputs = {name: data.integers(-4, 5, shape) for name, shape in shapes.items()}
    inputs |= {
        "picks": data.integers(0, length, length),
        "bytes": data.integers(0, 5, (width, length)),
    }
    plain = device.run(program := gs.loads(text), inputs, optimize=0, validate=False)
    options = device.options(inline=rng.random() < 0.6, validate=False)
    compilation = api.compilation(program, device, None, **options._asdict())
    lanes, cells = 1 << rng.randint(1, 4), rng.choice([1, 2, 3, 4, 8])
    sharing, group = rng.choice(
        [(gs.Sharing.ROWS, (lanes, cells, 1)), (gs.Sharing.COLUMNS, (cells, lanes, 1))]
    )
    schedule = gs.KernelSchedule(
        gs.Tile(), group, rng.choice([1, 4]), sharing, rng.choice([2, 3, 4])
    )
    wishes = gs.Schedule(kernels={"k": schedule})
    return compare(device, compilation, wishes, inputs, plain, f"{schedule}:\n{text}")


KINDS = {"relays": "runs them in order", "teams": "shares each cell's loops"}

if __name__ == "__main__":
    seeds.main(check, KINDS)
