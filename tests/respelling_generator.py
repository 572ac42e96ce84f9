"""Random kernels whose loops are spelled anew for the sake of a schedule, against -O0.

python tests/respelling_generator.py FIRST LAST [DEVICE] [--jobs N]

Each kind has near misses too, which must stay as they are. The data are small whole numbers, so
that every order of a sum gives the same bits, except under `exp`.
"""

import random
from unittest import mock

import numpy as np
import seeds

import shaderc_tool as gs
from shaderc_tool import api
from shaderc_tool.compiler import respelling

HEAD = """param int W = {}; param int H = {}; param int K = {};
in float a[W, H]; in float b[K, W]; in float c[K, H]; inout vec4 o[W, H];
inout float turned[W, K]; inout int counts[9]; inout int parts[400, W, H];
kernel k[{grid}] {{
{cell} float s = 1.0, top = -2.0, last = $a[0, 0]$; int at = -1; vec2 v = vec2(0.0);
{body}
}}"""
CELL = "int x = gid.x, y = gid.y;"
END = "$o[x, y] += vec4(s, top + v.y, at, v.x)$;"
ROUNDS = "for (int k = 0; k < K; ++k) {{ {} }}"
HEADS = [
    ROUNDS,
    ROUNDS,
    "for (int k = K - 1; k > 0; --k) {{ {} }}",
    "for (int k = y; k < K; k += 2) {{ {} }}",
    "for (int k = 0; k < K; ++k) {{ if (k % 5 == x % 5) continue; {} }}",
    "for (int i = 0; i < 2; ++i) for (int j = 0; j < K / 2; ++j) {{ int k = 2 * j + i; {} }}",
]


def prefixes(rng):
    heads = ["0; i <= x", "0; i < x", "1; i <= x", "x; i < W", "x + 1; i < W", "0; i < x - 1"]
    rounds = [
        "s += $a[i, y]$;",
        "s += $a[i, y]$ * last; top = max(top, $b[0, i]$);",
        "s = $a[i, y]$ - s;",
        "if ($a[i, y]$ > top) { top = $a[i, y]$; at = i; }",
        "s += $a[i, y]$ * float(x - i);",
        "v += vec2($a[i, y]$, 1.0);",
    ]
    before = rng.choice(["", "", "last = $c[0, y]$;", "last = float(x);", "v.y = $a[x, y]$;"])
    guard = rng.choice(["", "", "", "if (i <= x)", "if (i < x)"])
    head = rng.choice(["0; i < W", "1; i < W", "0; i < W - 1"] if guard else heads)
    text = f"{before} for (int i = {head}; ++i) {guard} {{ {rng.choice(rounds)} }}"
    return "W, H", CELL, text + rng.choice(["", "if (s > 3.0) return;", "s -= $a[x, y]$;"]) + END


def previous_rounds(rng):
    rounds = [
        "float e = $b[k, x]$; s += e * last; last = e;",
        "float e = $b[k, x]$; if (e * last < 0.0) at++; last = e; s += last;",
        "s += last; last = $b[k, x]$; last += $c[k, y]$;",
        "float e = $b[k, x]$; s += last; if (e > 0.0) last = e;",
        "s += last; last = $b[k, x]$ - last;",
        "s += last; if ($c[k, y]$ > 0.0) last = 1.0; else last = $b[k, x]$;",
    ]
    loop = rng.choice(HEADS).format(rng.choice(rounds))
    loop = rng.choice(["{}", "{}", "{}", "for (int t = 1; t < K; t *= 5) {{ {} }}"]).format(loop)
    return "W, H", CELL, loop + rng.choice(["", "", "", "s += last;"]) + END


def rescaled_sums(rng):
    rounds = [
        "float t = max(top, e); s = s * exp(top - t) + exp(e - t); top = t;",
        "float t = max(e, top), f = exp(top - t), p = exp(e - t); s *= f; s += p; at++;"
        " v = f * v + p * vec2($c[k, y]$, 2.0); top = t;",
        "if (e > top) { s = s * exp(top - e) + 1.0; top = e; } else s += exp(e - top);",
        "if (top <= e) { s *= exp(top - e); top = e; } s += exp(e - top) * $c[k, y]$;",
        "float old = top; top = max(top, e); s = exp(old - top) * s + exp(e - top);",
        "if (e > top) { s = s * exp(top - e) + 2.0; top = e; } else s += exp(e - top);",
        "top = max(top, e); s += exp(e - top);",
        "float t = max(top, e); s = s * exp(top - t) + exp(e - t) * t; top = t;",
        "float t = max(top, e); e += 1.0; s = s * exp(top - t) + exp(e - t); top = t;",
    ]
    start = rng.choice(["", "s = 0.0; top = -1e30;", "top = 3.0;"])
    loop = rng.choice(HEADS).format("float e = $b[k, x]$ * 0.5;" + rng.choice(rounds))
    return "W, H", CELL, start + loop + "top = max(top, -9.0);" + END


def peeled_rounds(rng):
    searches = [
        "if (k == 0 || e > top) { top = e; at = k; }",
        "if (k > 0) s += e; else s = e;",
        "if (e > top && k != 0) { top = e; at = k; }",
        "if ($c[k, y]$ > 0.0 && e >= top) { top = e; at = k; }",
        "if (e > top && e < last) top = e;",
    ]
    loop = rng.choice(HEADS).format("float e = $b[k, x]$;" + rng.choice(searches))
    inner = "for (int k = 0; k < 64; ++k) if ($b[k % K, x]$ > last) s += 1.0;"
    passes = f"for (int p = 0; p < 3; ++p) {{ {inner} last = s > 40.0 ? last + 1.0 : -last; }}"
    return "W, H", CELL, rng.choice([loop, loop, passes]) + END


def subtotals(rng):
    inner = "float p = {}; for (int j = 0; j < W; ++j) p += $b[k, j]$ * $a[j, y]$;"
    use = rng.choice(["s += p;", "s += p * $c[k, y]$;", "s += 2.0 * p * $b[k, x]$;", "s += p * p;"])
    body = inner.format(rng.choice(["0.0", "0.0", "1.0"])) + use
    return "W, H", CELL, rng.choice(HEADS).format(body) + END


def rounds_as_cells(rng):
    rounds = [
        "atomicAdd($counts[int($b[k, x]$) + 4]$, k);",
        "$parts[int($b[k, x]$) + 4, x, y] += k$;",
        "if ($c[k, y]$ > last) $parts[k % 3, x, y]++$;",
        "$parts[int($b[k, x]$) + 4, x, y] += 1 + $parts[0, x, y]$ % 2$;",
        "if (y == 0) $turned[x, k] = $b[k, x]$$;",
    ]
    return "W, H", CELL, rng.choice(HEADS).format(rng.choice(rounds))


def stored_rows(rng):
    nests = [
        ("for (int k = 0; k < K; ++k)", ["k", "K + k", "2 * k", "2 * k + 1", "k + 5", "99 - k"]),
        (
            "for (int j = 0; j < K; ++j) for (int k = j; k < j + 3; ++k)",
            ["3 * j + k", "3 * j - k + 9"],
        ),
        ("for (int k = 0; k < 2 * K; k += 2)", ["k", "k + 1", "k + 2", "k + K"]),
        (
            "for (int j = 0; j < H; ++j) for (int k = 0; k < K; ++k)",
            ["j * K + k", "k * H + j", "12 * j + k", "2 * (j * K + k)", "2 * (j * K + k) + 1", "k"],
        ),
    ]
    head, cells = rng.choice(nests)
    stores = (
        f"$parts[{cell}, x, y] = 2 * $parts[{cell}, x, y]$ + k$;"
        for cell in rng.choices(cells, k=rng.choice([1, 2, 2, 3]))
    )
    return "W, H", CELL, f"{head} {{ {' '.join(stores)} s += $b[k % K, x]$; }}" + END


def orders(rng):
    body = rng.choice(["s += e;", "if (e > top) { top = e; at = k + j; }", "s = e - s;"])
    load = rng.choice(
        ["float($parts[k, (j + x) % W, y]$)", "$b[k, j]$ * $a[x, y]$", "$turned[x, k]$ * $a[x, y]$"]
    )
    inner = f"float t = $c[k, y]$; for (int j = 0; j < W; ++j) {{ float e = t + {load}; {body} }}"
    grid, cell = rng.choice([("W, H", CELL), ("H, W", "int x = gid.y, y = gid.x;")])
    return grid, cell, ROUNDS.format(inner) + END


def windows(rng):
    cells = ["e, x, y", "e, 0, y", "e + 400 * (y * W + x / 2)", "e, W - 1 - x, H - 1 - y"]
    name = rng.choice(["atomicAdd", "atomicMax"])
    atomics = (f"{name}($parts[{each}]$, x + e);" for each in rng.sample(cells, rng.choice([1, 2])))
    grid, cell = rng.choice([("W, H", CELL), ("W * H", "int x = gid.x % W, y = gid.x / W;")])
    return grid, cell, "int e = 40 * int($a[x, y]$) + 200;" + " ".join(atomics)


def skipped_rounds(rng):
    period = rng.choice([2, 2, 3, 4])
    tests = [
        f"t >= 0 && t % {period} == 0",
        f"!(t < 0 || t % {period} != 0)",
        f"t >= 0 && (t & {period - 1}) == 0",
        f"t >= 0 && t % {period} == 1",
    ]
    shifted = rng.choice(["x + 1 - k", "x - k", "x - 3 - k", "x + k - 4"])
    term = f"if ({rng.choice(tests)}) s += $b[0, min(t / {period}, W - 1)]$ * $c[k, y]$;"
    other = rng.choice(["", "", "", "v.x += $c[k, y]$;"])
    return "W, H", CELL, ROUNDS.format(f"int t = {shifted}; {other} {term}") + END


def batch_lengths(rng):
    length = rng.choice(["int($a[0, 0]$) + K - 4", "int($a[0, y]$) + K - 4"])
    loop = "for (int k = 0; k < n; ++k) s += $b[k, x]$ * $c[k, y]$;"
    return "W, H", CELL, f"int n = {length}; {rng.choice(['', 'if (x > 2)'])} {loop}" + END


def computing_loops(rng):
    body = rng.choice(["s += float((i * x) % 7);", "at ^= i * y; s += last;", "s = 3.0 - s;"])
    return "W, H", CELL, f"for (int i = x; i < 300 + K; ++i) {{ {body} }}" + END


TEAM = gs.KernelSchedule(workgroup=(4, 2, 1), sharing=gs.Sharing.ROWS)
BLOCKS = gs.KernelSchedule(gs.Tile((2, 1, 1)), (2, 2, 1), 1, gs.Sharing.BLOCKS, 2)
WRITERS = {
    prefixes: None,
    previous_rounds: TEAM,
    rescaled_sums: TEAM,
    peeled_rounds: TEAM,
    subtotals: None,
    stored_rows: TEAM,
    orders: None,
    rounds_as_cells: None,
    windows: gs.KernelSchedule(gs.Tile((2, 1, 1)), (4, 1, 1), 1, gs.Sharing.BINS, 3),
    skipped_rounds: BLOCKS,
    batch_lengths: BLOCKS,
    computing_loops: TEAM,
}


def forced():
    """At these sizes, and on a CPU, few would be thought to pay."""
    always = [
        each._replace(pays=lambda *_: True, needs_teams=False) for each in respelling.RESPELLINGS
    ]
    return mock.patch.object(respelling, "RESPELLINGS", always)


def check(device, seed, compare=seeds.compare):
    """Gives what the optimiser says that it did."""
    rng, data = random.Random(seed), np.random.default_rng(seed)
    writer, wish = list(WRITERS.items())[seed % len(WRITERS)]
    width, height, length = sizes = list(map(rng.choice, [[12, 13, 36], [3, 4], [12, 17]]))
    grid, cell, body = writer(rng)
    text = HEAD.format(*sizes, grid=grid, cell=cell, body=body)
    shapes = {
        "a": (height, width),
        "b": (width, length),
        "c": (height, length),
        "o": (height, width, 4),
        "turned": (length, width),
        "counts": (9,),
        "parts": (height, width, 400),
    }
    inputs = {name: data.integers(-4, 5, shape) for name, shape in shapes.items()}
    plain = device.run(program := gs.loads(text), inputs, optimize=0, validate=False)
    options = device.options(inline=rng.random() < 0.7, validate=False)
    compilation = api.compilation(program, device, None, **options._asdict())
    schedule = gs.Schedule(kernels={"k": wish} if wish else {})
    tolerance = 1e-4 if writer is rescaled_sums else 0
    with forced():
        return compare(device, compilation, schedule, inputs, plain, text, tolerance=tolerance)


KINDS = {
    "prefixes": "share one running loop",
    "previous rounds": "computes again",
    "rescaled sums": "a first pass finds",
    "first rounds": "first round runs apart",
    "passes": "are written out",
    "subtotals": "adds straight to",
    "rounds as cells": "became a cell",
    "axes": "axis comes first",
    "loops": "runs innermost",
    "windows": "a window of",
    "blocks": "staged its operands",
    "teams": "a team of",
}

if __name__ == "__main__":
    seeds.main(check, KINDS)
