"""Random kernels whose loops leave them, against -O0.

python tests/fission_generator.py FIRST LAST [DEVICE] [--jobs N]

The data are small whole numbers, so that every order of a sum gives the same bits.
"""

import random
from contextlib import contextmanager
from unittest import mock

import numpy as np
import seeds

import shaderc_tool as gs
from shaderc_tool import api
from shaderc_tool.compiler import fission, fission_model, short_axes

HEAD = """param int W = {W}; param int H = {H}; param int J = {J}; param int K = {K};
in float a[K, W, H]; in float b[K, J]; in float c[J, H]; in int ends[W];
out float rows[J, W, H] = 0; out float wide[40, W, H] = 0; inout vec4 o[W, H];
float inner(int x, int j) {{
  float sum = 0.0;
  for (int k = 0; k < K; ++k) sum += $a[k, x, 0]$ * $b[k, j]$;
  return sum;
}}
"""
GRIDS = [
    ("W, H", "int x = gid.x, y = gid.y;"),
    ("H, W", "int x = gid.y, y = gid.x;"),
    ("W * H", "int x = gid.x % W, y = gid.x / W;"),
    ("W", "int x = gid.x, y = H - 1;"),
]
# Each has `j` within J.
OUTER_LOOPS = [
    "for (int j = 0; j < J; ++j) {{ {} }}",
    "for (int j = 0; j < J; ++j) {{ {} }}",
    "for (int j = 2; j < J; j += 3) {{ {} }}",
    "for (int j = J - 1; j >= 0; --j) {{ {} }}",
    "for (int j = 0; j <= y; ++j) {{ {} }}",
    "for (int j = y; j < J; ++j) {{ if (j == x) continue; {} }}",
    "for (int j = 0; j < abs($ends[x]$); ++j) {{ {} }}",
    "for (int i = 0; i < 2; ++i) for (int e = 0; e < J / 2; ++e) {{ int j = i * (J / 2) + e; {} }}",
    "for (int j = 0; j < J + 2; ++j) if (j < J) {{ {} }}",
]
# Each leaves `s`.
INNER_LOOPS = [
    "float s = 0.0; for (int k = 0; k < K; ++k) s += $a[k, x, y]$ * $b[k, j]$;",
    "float s = $c[j, y]$; for (int k = 0; k < K; ++k) {{ t = $a[k, x, 0]$ - $b[k, j]$; s += t * t; }}",
    "float s = inner(x, j) - m;",
    "t = 1.0; for (int k = 0; k < K; ++k) t += $a[k, x, y]$ * m; float s = t;",
    "float s = 0.0; for (int k = 0; k < K; ++k) s += $b[k, j]$ * sign(total);",
    "float s = 0.0, u = 0.0; for (int k = 0; k < K; ++k) {{ s += $b[k, j]$; u += $a[k, x, 0]$; }} s -= u;",
    "float s = 0.0; if (m > 0.0) for (int k = 0; k < K; ++k) s += $b[k, j]$ * $o[x, y].x$;",
]
USES = [
    "total += s;",
    "total += s * $c[j, 0]$;",
    "if (s > top) {{ top = s; at = j; }}",
    "top = max(top, s); total = s - total;",
    "$rows[j, x, y] = s$;",
]
OWN_LOOPS = [
    "for (int k = 0; k < K; ++k) top = max(top, $a[k, 0, y]$);",
    "for (int k = 0; k < K; ++k) {{ total += $a[k, x, 0]$ - top; m += $a[k, 0, y]$; }}",
    "for (int k = 0; k < K; ++k) if ($b[k, 1]$ > top) {{ top = $b[k, 1]$; at = k; }}",
    "for (int k = 0; k < K; ++k) {{ t = $a[k, x, 0]$; total = t - total; }}",
    "if (x > 0) for (int k = 0; k < K; ++k) m += $a[k, x - 1, 0]$;",
    "for (int k = 0; k < K; ++k) total += $a[k, x, y]$ * sign(m);",
]
OWN_LOOPS += [
    "for (int k = 0; k < K; ++k) total += $a[k, x % 3, 0]$;",
    "for (int k = 0; k < K; ++k) top = max(top, $a[k, x / 2 * 2, y / 3]$);",
    "{{ int h = x / 4; for (int k = 0; k < K; ++k) total += $a[k, h, 0]$ * float(x / 4); }}",
    "for (int k = 0; k < K; ++k) total += $a[k, x / 4, y / H]$ + $b[k, x / 8]$;",
    "{{ float l[3]; for (int e = 0; e < 3; ++e) {{ float s = 0.0;"
    " for (int k = 0; k < K; ++k) s += $a[k, x, y]$ * $b[k, e]$; l[e] = s; }} top += l[0] - l[2]; }}",
    "for (int j = 0; j < J; ++j) for (int k = j; k < K; ++k)"
    " if ($b[k, j]$ > m) {{ total -= $a[k, x, y]$; top = max(top, $b[k, j]$); }}",
    "for (int j = 0; j < J; ++j) for (int k = 0; k < K; ++k) total += $c[j, y]$ * $a[k, x, 0]$ * $b[k, j]$;",
    "for (int j = 1; j < J; ++j) {{ float e = $c[j, 0]$; for (int k = 0; k < K; ++k) total += $b[k, j]$ * e * $a[k, x, y]$; }}",
]
# Each is all of a kernel's work.
ARRAY = "float acc[40]; for (int e = 0; e < 40; ++e) acc[e] = float(e) + m;"
ARRAY += "for (int j = 0; j < J; ++j) {{ {inner} total += s; {update} }}"
ARRAY += "for (int e = 0; e < 40; ++e) $wide[e, x, y] = acc[e] - total$;"
UPDATES = [
    "for (int e = 0; e < 40; ++e) acc[e] += s * $b[e % K, j]$;",
    "for (int e = 0; e < 40; ++e) if (s > 0.0) acc[e] = $b[e % K, j]$ - acc[e];",
    "for (int e = 0; e < 40; ++e) acc[e] += s * $b[e % K, j]$; top += acc[1];",
    "for (int e = 0; e < 40; ++e) {{ acc[e] += s; total += $b[e % K, j]$; }}",
]
SCANS = [
    "for (int j = 0; j < J; ++j) {{ total += $b[x % K, j]$; $rows[j, x, y] = total * m$; }}",
    "for (int j = J - 1; j > 0; j -= 2) {{ t = $c[j, y]$; $rows[j, x, y] = top$; top = max(top, $b[1, j]$); }}",
    "for (int j = 0; j < J; ++j) {{ float e = $c[j, y]$; if (e > m) at++; total -= e; $rows[j, x, y] += float(at)$; }}",
    "for (int j = 0; j < J; ++j) {{ total += $c[j, y]$; top = max(top, total); $rows[j, x, y] = top$; }}",
    "$rows[0, x, y] = m$; for (int j = 1; j < J; ++j) $rows[j, x, y] = $rows[j - 1, x, y]$ + $c[j, y]$$;",
]
BETWEEN = ["", "", "", "m = sign(top);", "if (y == 1) return;", "$o[x, y].x = m$;"]


def one_short_axis_inside(kernel, scheduler_of):
    with mock.patch.object(short_axes, "_LEAST_BYTES", 0):
        is_shareable = scheduler_of(kernel).cooperation.teams
        return (is_shareable and short_axes._with_one_inside(kernel, 3, scheduler_of)) or (
            kernel,
            1,
        )


@contextmanager
def forced(as_products=True):
    """At these sizes, and on a CPU, no loop would be thought worth taking out."""
    decisions = mock.patch.multiple(
        fission_model,
        _is_worth_a_dispatch=lambda *_: True,
        _is_staged=lambda _: as_products,
        _has_few_cells=lambda _: True,
        _LEAST_REPEATS=2,
        _LEAST_SHARE=0,
        _LEAST_GROWTH=1,
        _LONG_INNER_LOOP=0,
        _LEAST_SPREAD_LOADS=0,
    )
    changes = {"scan_parts": lambda *_: 3, "with_short_axes_inside": one_short_axis_inside}
    with decisions, mock.patch.multiple(fission, **changes):
        yield


def check(device, seed, compare=seeds.compare):
    """Gives what the optimiser says that it did."""
    rng, data = random.Random(seed), np.random.default_rng(seed)
    options = [[5, 8, 33], [1, 3, 4], [6, 17, 18], [16, 21]]
    width, height, rounds, length = sizes = list(map(rng.choice, options))
    grid, coordinates = rng.choice(GRIDS)
    body = [coordinates, "float total = 1.0, top = -2.0, t = 0.0, m = $c[0, y]$; int at = -1;"]
    only_stores = seed % 6 < 2
    if seed % 6 == 0:
        inner, update = rng.choice(INNER_LOOPS).format(), rng.choice(UPDATES).format()
        body.append(ARRAY.format(inner=inner, update=update))
    elif seed % 6 == 2:
        body += rng.choice(["", *OWN_LOOPS]).format(), rng.choice(SCANS).format()
    for left in reversed(range(0 if seed % 6 in (0, 2) else rng.choice([1, 2, 3]))):
        if rng.random() < 0.5 and not (only_stores and left == 0):
            body.append(rng.choice(OWN_LOOPS).format())
        else:
            use = USES[-1] if only_stores else rng.choice(USES)
            body.append(rng.choice(OUTER_LOOPS).format((rng.choice(INNER_LOOPS) + use).format()))
        body.append("" if only_stores else rng.choice(BETWEEN))
    if not only_stores:
        body.append("$o[x, y] += vec4(total, top, m, at)$;")
    lines = "\n".join(body)
    text = HEAD.format(**dict(zip("WHJK", sizes, strict=True)))
    text += f"kernel k[{grid}] {{\n{lines}\n}}"
    shapes = {
        "a": (height, width, length),
        "b": (rounds, length),
        "c": (height, rounds),
        "ends": (width,),
        "o": (height, width, 4),
    }
    inputs = {name: data.integers(-4, 5, shape) for name, shape in shapes.items()}
    plain = device.run(program := gs.loads(text), inputs, optimize=0, validate=False)
    options = device.options(inline=rng.random() < 0.7, validate=False)
    compilation = api.compilation(program, device, None, **options._asdict())
    with forced(as_products=rng.random() < 0.6):
        return compare(device, compilation, gs.Schedule(), inputs, plain, text)


KINDS = {
    "products": "is a product over",
    "spread": "gets a cell for each round",
    "repeated": "is the same for many cells",
    "axes": "outer loop became cells",
    "arrays": "array became cells",
    "inner sums": "_inner' is a product",
    "scans": "parts of a scan",
    "short axes": "became one",
}

if __name__ == "__main__":
    seeds.main(check, KINDS)
