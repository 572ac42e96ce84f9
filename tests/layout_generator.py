"""Random kernels that take their grids apart, under the schedules that suit them, against -O0.

python tests/layout_generator.py FIRST LAST [DEVICE] [--jobs N]

They are permutations of axes, index arithmetic in tiles of four, and consumers of rows' sums.
"""

import random
from unittest import mock

import numpy as np
import seeds

import shaderc_tool as gs
from shaderc_tool import api
from shaderc_tool.compiler import row_fusion, variant

SIZES = "param int A = {}; param int B = {}; param int C = {};\n"
# Each is a grid, and what takes it apart into `a`, `b` and `c`, which stand for any three names.
GRIDS = [
    ("{A}, {B}, {C}", "int {a} = gid.x, {b} = gid.y, {c} = gid.z;"),
    ("{A} * {B}, {C}", "int {b} = gid.x / {A}, {a} = gid.x - {b} * {A}, {c} = gid.y;"),
    ("{A}, {C} * {B}", "int {a} = gid.x, {b} = gid.y % {B}, {c} = gid.y / {B};"),
    (
        "{A} * {B} * {C}",
        "int {a} = gid.x % {A}, {b} = gid.x / {A} % {B}, {c} = gid.x / ({A} * {B});",
    ),
    (
        "{C} * {B} * {A}",
        "int r = gid.x; if (r >= {A} * {B} * {C}) return;"
        " int {a} = r % {A}; r /= {A}; int {b} = r % {B}; r = r / {B}; int {c} = r;",
    ),
    (
        "{C} * {B} * {A}",
        "int r = gid.x / {A}, {a} = gid.x - {A} * r, {c} = r / {B}, {b} = r - {c} * {B};",
    ),
]
CELLS = ["$x[a, b, c]$", "$x[(c * B + b) * A + a]$"]
MOVES = [
    "STORE = CELL;",
    "STORE = CELL + $x[A - 1 - a, b, c]$ * float(b);",
    "if (a >= A || c >= C) return; STORE = CELL * float(c);",
    "STORE = a > 0 ? $x[a - 1, b, c]$ : -CELL;",
    "if (b % 3 == 1) STORE = -CELL; else if (c + 1 < C) STORE = $x[a, b, c + 1]$;",
    "if (b > 0) STORE = $x[a, b / b, c]$;",
    "int t = c; if (a < 2) t += 1; else if (b > 1) --t; if (t >= 0 && t < C) STORE = $x[a, b, t]$;",
    "int t = b; if (c > 0) { if (a > 1) t = B - 1 - t; STORE = $x[a, t, c]$; } t /= 2; STORE += $x[a, t, c]$;",
    "int t = c; if (dot(CELL, CELL) > 4.0) t = 0; STORE = $x[a, b, t]$ - CELL;",
]
TESTS = ["a < {0}", "a >= {0}", "a <= {0}", "a > {0}", "{0} > a", "{0} <= a", "{0} < a", "a == {0}"]
TESTS += ["uint(a - 4) < {0}u", "a - 8 < b * 4", "b != 1", "a % 2 == 0", "CELL > 0.0"]
INDICES = ["a / {0}", "a % {0}", "a & {0}", "a ^ {0}", "a >> {0} % 6", "(a + 4) % {0}", "a / 2"]
INDICES += ["(a - 8) / {0}", "(a - 9) % {0}", "(a - 8) >> 2", "(a - 8) & {0}", "(A - 1 - a) / {0}"]
INDICES += ["int(uint(a) % {0}u)", "int(uint(a - 4) / {0}u) % 99", "a - a / {0} * {0}", "a * 2 / 4"]
USES = [
    "s += {test} ? $table[100 + ({index})]$ : -CELL;",
    "if ({test}) s += $table[100 + ({index})]$; else s *= 2.0;",
    "if ({test}) {{ int i = a; i += 4; i = i / 4 + ({index}); s += float(i); }}",
    "if ({test} && $table[100 + ({index})]$ > 0.0) a = a / 8 * 4 + a % 2; s += CELL;",
    "for (int k = 0; k < 2; ++k) {{ int i = a; i %= 8; if ({test}) s += float(i + ({index})); }}",
]
PRODUCERS = [
    ("B * C", "gid.x", "int b = gid.x % B, c = gid.x / B;"),
    ("C * B", "gid.x", "int c = gid.x / B, b = gid.x - c * B;"),
    ("B, C", "gid.xy", "int b = gid.x, c = gid.y;"),
]


def grid_of(rng, order="abc"):
    names = dict(zip("abcABC", order + order.upper(), strict=True))
    return [part.format(**names) for part in rng.choice(GRIDS)]


def permutation(rng):
    sizes = rng.choices([1, 2, 3, 5, 8, 12, 17], k=3)
    order, stored = ("".join(rng.sample("abc", 3)) for _ in range(2))
    (grid, coordinates), element = grid_of(rng, order), rng.choice(["float", "vec2"])
    body = rng.choice(MOVES).replace("STORE", f"$o[{', '.join(stored)}]$")
    text = f"""in {element} x[A, B, C]; out {element} o[{", ".join(stored.upper())}] = 0;
    kernel k[{grid}] {{ {coordinates} {body} }}"""
    group = rng.choice([(2, 1, 1), (4, 2, 1), (4, 4, 1), (8, 2, 1), (8, 8, 1), (16, 4, 1)])
    return sizes, text, {"k": gs.KernelSchedule(workgroup=group, sharing=gs.Sharing.SQUARES)}


def quads(rng):
    def filled(forms):
        return rng.choice(forms).format(rng.choice([1, 2, 3, 4, 4, 7, 8, 8, 12]))

    sizes = rng.choice([4, 6, 8, 16, 16, 24]), rng.choice([1, 3, 4]), rng.choice([1, 5])
    grid, coordinates = grid_of(rng)
    uses = (rng.choice(USES).format(test=filled(TESTS), index=filled(INDICES)) for _ in range(3))
    text = f"""in float x[A, B, C]; in float table[200]; out float o[A, B, C];
    kernel k[{grid}] {{
      {coordinates} int own = a; float s = CELL; {" ".join(uses)} $o[own, b, c] = s$;
    }}"""
    tile = gs.Tile((rng.choice([4, 4, 8]), rng.choice([1, 2]) if "," in grid else 1, 1))
    return sizes, text, {"k": gs.KernelSchedule(tile, (4, 1, 1))}


def rows(rng):
    sizes = rng.choice([12, 16, 35]), rng.choice([1, 3, 8]), rng.choice([1, 2, 9])
    grid, coordinates = grid_of(rng)
    if rng.random() < 0.7:
        size, own, head = rng.choice(PRODUCERS)
        loops, row = "for (int a = 0; a < A; ++a)", "c * B + b"
        if "," in size and rng.random() < 0.5:
            row = "b, c"
    else:
        size, own, head, row = "C", "gid.x", "int c = gid.x;", "c"
        loops = "for (int b = 0; b < B; ++b) for (int a = 0; a < A; ++a)"
    row = rng.choice([row] * 5 + ["0"])
    guard = rng.choice(["", "", "if (a % 3 == b) return;"])
    text = f"""in float x[A, B, C]; temp float sums[{size}]; temp float tops[{size}];
    out float o[A, B, C] = 0;
    kernel p[{size}] {{
      {head} float sum = 0.0, top = -9.0;
      {loops} {{ sum += CELL; top = max(top, CELL); }}
      $sums[{own}] = sum$; $tops[{own}] = top$;
    }}
    kernel k[{grid}] {{
      {coordinates} {guard}
      {rng.choice(CELLS).replace("x", "o")} = CELL * $sums[{row}]$ - $tops[{row}]$ * float(a + b);
    }}"""
    group = 1 << rng.randint(1, 4), rng.choice([1, 3]), 1
    return sizes, text, {"p-k": gs.KernelSchedule(gs.Tile(), group, 4, gs.Sharing.ROWS)}


def check(device, seed, compare=seeds.compare):
    """Gives what the optimiser says that it did."""
    rng, data = random.Random(seed), np.random.default_rng(seed)
    sizes, text, wishes = [permutation, quads, rows][seed % 3](rng)
    text = SIZES.format(*sizes) + text.replace("CELL", rng.choice(CELLS))
    inputs = {"x": data.integers(-4, 5, [*sizes[::-1], 2] if "vec2" in text else sizes[::-1])}
    if "table" in text:
        inputs["table"] = data.integers(-4, 5, 200)
    plain = device.run(program := gs.loads(text), inputs, optimize=0, validate=False)
    options = device.options(inline=rng.random() < 0.7, validate=False)
    compilation = api.compilation(program, device, None, **options._asdict())
    # A software driver's cost model and its budget of rounds would leave every row apart.
    with (
        mock.patch.object(row_fusion, "_keeps_its_row", lambda _: True),
        mock.patch.object(variant.Variant, "_objection_to_fusing", lambda *_: None),
    ):
        schedule = gs.Schedule(kernels=wishes)
        if not wishes.keys() <= {shader.kernel for shader in compilation.plan()}:
            schedule = gs.Schedule()
        return compare(device, compilation, schedule, inputs, plain, f"{wishes}:\n{text}")


KINDS = {
    "squares": "in squares of",
    "strips": "in strips of",
    "wide loads": "'x' is accessed four",
    "fused rows": "p-k: a team of",
}

if __name__ == "__main__":
    seeds.main(check, KINDS)
