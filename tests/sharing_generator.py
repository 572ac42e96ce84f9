"""Random reductions, contractions and atomics, under random schedules, against -O0.

python tests/sharing_generator.py FIRST LAST [DEVICE] [--jobs N]

Some kernels load `a` or `b` from a `temp`, which they are made to compute themselves. The data
are small whole numbers, so that every order of a sum gives the same bits.
"""

import random
from contextlib import contextmanager, suppress
from unittest import mock

import numpy as np
import seeds

import shaderc_tool as gs
from shaderc_tool import api
from shaderc_tool.analysis.nests import carried_by, nest_of
from shaderc_tool.compiler import splitting
from shaderc_tool.compiler.cooperation import Cooperation
from shaderc_tool.compiler.feed_model import FeedModel
from shaderc_tool.compiler.variant import Variant
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.passes import DeclinedError
from shaderc_tool.passes.schedule.shareable import shareable_loops
from shaderc_tool.passes.schedule.split import Split

HEAD = """param int W = {}; param int H = {}; param int D = {}; param int K = {};
in float a[K, W, H]; in float b[W, K, D]; in float c[K, H, D]; in vec4 v[W, K]; in vec4 w[K, H];
in int ends[W]; inout float rows[K, W, H]; inout vec4 o[W, H, D]; inout int bins[37];
float padded(int x, int k) {{ if (x < 0 || x >= W) return 0.0; return $b[x, k, 0]$; }}
struct Stats {{ float sum; float top; }};
Stats merged(Stats p, Stats q) {{ return Stats(p.sum + q.sum, max(p.top, q.top)); }}
void add(inout float total, float x) {{ total += x; }}
"""
# Each is a loop's head, around a body in which `k` runs over part of 0 .. K.
LOOPS = [
    "for (int k = 0; k < K; ++k) {{ {} }}",
    "for (int k = 0; k < K; ++k) {{ {} }}",
    "for (int k = 1; k <= K - 2; k += 3) {{ {} }}",
    "for (int k = K - 1; k >= 0; --k) {{ {} }}",
    "for (int i = 0; i < K / 3; ++i) for (int j = 0; j < 3; ++j) {{ int k = 3 * i + j; {} }}",
    "for (int i = 0; i < 2; ++i) {{ int f = i * (K / 2); if (f > 40) continue;"
    " for (int j = 0; j < K / 2; ++j) {{ int k = f + j; {} }} }}",
]
OWN_LOOPS = [
    "at = 0; for (int k = 1; k < K; ++k) {{ if ($a[k, gid.x, 0]$ > $a[at, gid.x, 0]$) at = k; {} }}",
    "for (int k = 0; k < min(abs($ends[gid.x]$) * 9, K); ++k) {{ {} }}",
    "for (int k = gid.x; k < K; ++k) {{ {} }}",
    "for (int k = 0; k < K && gid.x * 3 - k >= 0; k++) {{ {} }}",
    "for (int k = 0; k < K; ++k) {{ int next = gid.x + k; if (next >= W + 9) break; {} }}",
    "{{ int k = K - 1; for (int i = 0; i < K / 2; ++i) {{ k -= 2; if (k >= 0) {{ {} }} }} n += k; }}",
    "{{ float row[70]; for (int k = 0; k < K; ++k) row[k] = $a[k, gid.x, 0]$ * m;"
    " for (int k = 0; k < K; ++k) {{ s += row[K - 1 - k]; {} }} }}",
    "n &= 3; for (int k = n; k < K; ++k) {{ {} }}",
    "for (int i = 0; i < 3; ++i) if ($a[0, gid.x, 0]$ > float(i))"
    " for (int k = 0; k < K; ++k) {{ {} }}",
]
VALUES = ["$a[k, gid.x, gid.y]$", "$b[gid.x, k, gid.z]$", "$v[gid.x, k].y$", "padded(gid.x - 1, k)"]
ROUNDS = [
    "s += {0};",
    "s -= {0} * {1}; n++;",
    "float x = {0}; if (x > 0.0) {{ s += x * x; n ^= k; }}",
    "top = max(top, {0}); bits |= 1 << int(abs({1}));",
    "t = {0}; s = s + t * top;",
    "if ({0} > top) {{ top = {0}; at = k; }}",
    "float x = {0}; if (top >= x) {{ at = k; top = x; }}",
    "q += $v[gid.x, k]$ * {0}; n *= 1 + 2 * (k & 1);",
    "q.yw += vec2({0}, 1.0); bits &= ~(k & 48);",
    "if (k % 4 == 1) continue; s += {0};",
    "atomicAdd($bins[int({0}) + 9]$, 2);",
    "list[0] += {0}; list[2] = max(list[2], {1});",
    "for (int e = 0; e < 3; ++e) add(list[e], {0} * float(e));",
    "list[k % 3] += {0};",
    "list = float[](list[1], list[0], list[2] + {0});",
    "stats = merged(stats, Stats({0}, {1}));",
    "q.x += {0}; q[2] = min(q[2], {1});",
    "grid[1] += vec2({0}, 1.0); grid += mat2({1});",
    "float x = {0}; top = top > x ? top : x; n = x > 1.0 ? n + 1 : n;",
    "seen = seen || {0} > 3.0;",
    "if ({0} == 2.0) seen = true; s += {1};",
    "switch (K % 3) {{ case 0: s += {0}; case 1: n++; break; default: if (k > 3) break; s -= {1}; }}",
    "$o[gid]$ += vec4({0});",
    "if (k == gid.x) top = {0}; s += {1};",
    "if ({0} > 2.0) {{ s += 1.0; at = k; top = {1}; }}",
    "s = s * -1.0 + {0};",
    "if ({0} > 3.0) break; s += 1.0;",
]
ROW_ROUNDS = [
    "$rows[k, gid.x, gid.y] = {0} - top$; s += {0};",
    "$rows[k, gid.x, gid.y]$ *= 2.0; n += int($rows[k, gid.x, gid.y]$);",
    "$rows[k / 2, gid.x, gid.y] = {0}$;",
]
BETWEEN = ["", "", "top += 1.0;", "n += int($a[0, gid.x, 0]$);", "if (n % 3 == 1) return;"]
BETWEEN += ["$o[gid] = vec4(s)$;"]
BRANCHES = ["{}", "{}", "{}", "if (gid.x % 3 != 1) {{ {} }}", "if (s > 2.0) s = 1.0; else {{ {} }}"]
ALONG_X = [
    "$b[gid.x, k, gid.z]$",
    "$a[k, gid.x, 0]$",
    "padded(gid.x + k % 3 - 1, k)",
    "abs($b[gid.x, k, 0]$ - m)",
]
ALONG_Y = ["$c[k, gid.y, gid.z]$", "$w[k, gid.y].z$", "($c[K - 1 - k, gid.y, 0]$ + $c[k, 0, 0]$)"]
PRODUCTS = [
    "s += {0} * {1};",
    "float d = {0} - {1}; s += d * d;",
    "s += {0} * {1}; top = max(top, {0} + {1} * float(k + gid.y));",
    "int x = gid.x + k - 5; if (x < 0 || x >= W) continue; s += $b[x, k, 0]$ * {1};",
    "if (k <= gid.y * 3 && k != 2) s -= {0} * {1};",
    "s += gid.x > k ? {0} * {1} : 0.0; q.x += {1} * {1};",
    "s += dot($v[gid.x, k]$, $w[k, gid.y]$); q += $v[gid.x, k]$ * {1};",
    "n += int({0}) * int({1});",
    "for (int e = 0; e < 3; ++e) list[e] += {0} * ({1} + float(e));",
    "float d = {0} - {1}; if (d > top) top = d; q[1] += d;",
    "if (gid.x + k > gid.y) s += {0} * {1};",
    "if (k > 0) n += int({0} * ({1} / float(min(k, 1))));",
    "if (k < 4) s += {0} * {1} * vec4(1, 2, 3, 4)[k];",
]
ATOMICS = [
    "atomicAdd($bins[int({0}) + 9]$, gid.y + 1);",
    "if ({0} > 0.0) atomicMax($bins[gid.x % 37]$, int({1}) * gid.x);",
    "atomicXor($bins[3]$, gid.x); if (gid.x % 2 == 0) return; atomicXor($bins[int({0}) + 5]$, 7);",
    "atomicMin($bins[2 * int({0}) + 8]$, gid.x); atomicAdd($bins[2 * int({1}) + 9]$, gid.y);",
    "atomicMin($bins[int({0}) + 4]$, int({1}) - gid.z); $o[gid].x = {0}$;",
]
TURNED = [
    "$a[k, gid.x, 0]$",
    "$w[k, gid.x % H].y$",
    "$a[K - 1 - k, W - 1 - gid.x, gid.y]$ + $b[gid.x, k, gid.z]$",
]
START = "float s = 2.0, top = 1.0, t, m = $a[0, gid.x, 0]$; int n = 3, at = -1, bits = 60; vec4 q = vec4(1);"
START += "float list[3] = float[](1.0, 2.0, m); Stats stats = Stats(m, 0.0); mat2 grid = mat2(1.0);"
START += "bool seen = m > 3.0;"
END = "q += vec4(list[0], list[1], list[2], seen) + vec4(stats.sum, stats.top, grid[0] + grid[1]);"
END += "$o[gid]$ += q + vec4(s, top + 16.0 * float(at), n % 999, bits);"
# Each fills the temp `fed`, which has the size of an input, from that input.
PRODUCERS = [
    "kernel p[{size}] {{ $fed[gid] = 1.0 - ${source}[gid]$$; }}",
    "kernel p[{count}] {{ float x = ${source}[gid.x]$; $fed[gid.x] = min(x * x, 4.0)$; }}",
    "kernel p[{count}] {{ $fed[gid.x] = abs(${source}[gid.x]$ - float(gid.x % 3)) - 2.0$; }}",
    "kernel p[{size}] {{ $fed[gid] = 1.0$; if (gid.y == 2) return; $fed[gid]$ -= ${source}[gid]$; }}",
    "kernel p[{size}] {{ $fed[gid] = gid.x > 0 ? ${source}[gid.x - 1, gid.y, gid.z]$ : 2.0$; }}",
]
VISITS = [
    "s += $a[k, gid.x, gid.y]$;",
    "int i = (gid.y * W + gid.x) * K + k; s -= $a[i]$ * $a[i]$;",
]
LATER = "kernel later[{count}] {{ $copy[gid.x] = $fed[gid.x]$ + $o[0]$.x$; }}"


def fed_by_a_producer(rng, kernel):
    """The kernel reads a temp in place of an input, and a later kernel may read that too."""
    source, size = ("b", "W, K, D") if "$b[" in kernel and rng.random() < 0.5 else ("a", "K, W, H")
    if source == "a" and rng.random() < 0.5:
        kernel = kernel.replace(START, START + LOOPS[0].format(rng.choice(VISITS)))
    words = {"source": source, "size": size, "count": size.replace(",", " *")}
    element = rng.choice(["float", "float", "float16_t"])
    return "\n".join(
        [
            f"temp {element} fed[{size}]; out float copy[{size}];",
            rng.choice(PRODUCERS).format(**words),
            kernel.replace(f"${source}[", "$fed["),
            rng.choice([LATER, "kernel later[{count}] {{ $copy[gid.x] = 0.0$; }}"]).format(**words),
        ]
    )


def forced_feed():
    """At these sizes, and on a CPU, it would seldom be thought to pay."""
    return mock.patch.multiple(
        FeedModel, require_gain=mock.DEFAULT, require_same_schedule=mock.DEFAULT
    )


def reduction(rng, is_flat):
    loops = []
    for _ in range(rng.choice([1, 1, 2, 3])):
        body = rng.choice(ROUNDS + ROW_ROUNDS * is_flat).format(*rng.choices(VALUES, k=2))
        loop = rng.choice(LOOPS + OWN_LOOPS).format(body)
        loops += rng.choice(BRANCHES).format(loop), rng.choice(BETWEEN)
    lanes, cells = 1 << rng.randint(1, 5), rng.choice([1, 2, 3, 4])
    sharing, group = rng.choice(
        [(gs.Sharing.ROWS, (lanes, cells, 1)), (gs.Sharing.COLUMNS, (cells, lanes, 1))]
    )
    return " ".join(loops), gs.KernelSchedule(gs.Tile(), group, rng.choice([1, 4]), sharing)


def contraction(rng, _):
    body = rng.choice(PRODUCTS).format(rng.choice(ALONG_X), rng.choice(ALONG_Y))
    guard = rng.choice(["", "", "if (gid.x > gid.y + 3) return;"])
    tile = gs.Tile((rng.choice([1, 2, 4, 8]), rng.choice([1, 2, 4]), 1))
    group, rounds = (rng.choice([2, 4, 8]), rng.choice([2, 4, 8]), 1), rng.choice([2, 4, 16])
    schedule = gs.KernelSchedule(tile, group, rng.choice([1, 2]), gs.Sharing.BLOCKS, rounds)
    return guard + rng.choice(LOOPS).format(body), schedule


def atomics(rng, _):
    body = rng.choice(ATOMICS).format(*rng.choices(VALUES, k=2))
    body = rng.choice(["int k = gid.z % K; {}", "int k = 0; {}", LOOPS[0]]).format(body)
    tile = gs.Tile((side := rng.choice([1, 2, 4]), 1, 1), side > 1 and rng.random() < 0.5)
    return body, gs.KernelSchedule(
        tile, (rng.choice([4, 32]), 1, 1), 1, gs.Sharing.BINS, rng.choice([1, 3])
    )


def squares(rng, _):
    load = rng.choice(TURNED)
    body = rng.choice(["s += {0};", "t = {0}; if (t > 0.0) s = t * {0};", "s = m > 0.0 ? {0} : t;"])
    group = rng.choice([(2, 1, 1), (4, 2, 1), (4, 4, 1), (8, 2, 1)])
    schedule = gs.KernelSchedule(workgroup=group, sharing=gs.Sharing.SQUARES)
    return "t = 1.0; int k = gid.y % K; " + body.format(load), schedule


def forced_split(rng, schedule, *, into=None):
    """Splitting is for long loops, which would make this slow. So it is forced on short ones."""
    parts, level = rng.choice([2, 5, 8]) if rng.random() < 0.3 else 1, rng.randrange(6)
    parts = into or parts

    def split_for(scheduler):
        workload = scheduler.workload
        if parts == 1 or any(o.name.endswith("_parts") for o in workload.context.sizes):
            return None
        is_product = schedule.sharing in (gs.Sharing.BLOCKS, gs.Sharing.MATRICES)
        with suppress(DeclinedError):
            kernel = workload.as_product if is_product else workload.flattened
            for loop in shareable_loops(kernel):
                own_level = level % len(nest_of(loop).loops)
                if is_product:
                    return Split(kernel, loop, own_level, parts)
                is_along_x = parts != 8 and all(evaluate(side) == 1 for side in kernel.grid[1:])
                if level < 2:
                    return Split(kernel, loop, None, parts, is_along_x=is_along_x)
                if carried_by(loop).searches:
                    own_level = 0
                return Split(kernel, loop, own_level, parts, True, is_along_x)
        return None

    return mock.patch.object(splitting, "_split_for", split_for)


@contextmanager
def forced_finish(rng, schedule):
    """Only some GPUs finish a split in its last group. It takes a team, and so many parts."""
    with (
        forced_split(rng, schedule, into=rng.choice([10, 13, 32])),
        mock.patch.object(Variant, "_keeps_counters", lambda self: not self.options.check),
        mock.patch.object(Cooperation, "proposals", lambda _: iter([schedule])),
    ):
        yield


def check(device, seed, compare=seeds.compare):
    """Gives what the optimiser says that it did."""
    rng, data = random.Random(seed), np.random.default_rng(seed)
    is_flat = rng.random() < 0.6
    sizes = [
        rng.choice(options)
        for options in ([1, 5, 16, 21, 35], [1, 3, 5, 16], [2], [1, 12, 32, 45, 70])
    ]
    # OpenCL has no fence between groups.
    is_finished = seed % 10 == 5 and "opencl" not in device.driver.targets
    if is_finished:
        is_flat, sizes[:2] = True, (1, 1)
    width, height, depth, length = sizes
    body, schedule = [reduction, reduction, contraction, atomics, squares][seed % 5](rng, is_flat)
    if is_finished:
        schedule = schedule._replace(workgroup=(rng.choice([4, 16]), 1, 1), sharing=gs.Sharing.ROWS)
    kernel = f"kernel k[W, H{'' if is_flat else ', D'}] {{\n{START}\n{body}\n{END}\n}}"
    feeding = random.Random(f"feed {seed}")
    is_fed = feeding.random() < 0.4
    text = HEAD.format(*sizes) + (fed_by_a_producer(feeding, kernel) if is_fed else kernel)
    shapes = {
        "a": (height, width, length),
        "b": (depth, length, width),
        "c": (depth, height, length),
        "v": (length, width, 4),
        "w": (height, length, 4),
        "ends": (width,),
        "rows": (height, width, length),
        "o": (depth, height, width, 4),
        "bins": (37,),
    }
    inputs = {name: data.integers(-4, 5, shape) for name, shape in shapes.items()}
    plain = device.run(program := gs.loads(text), inputs, optimize=0, validate=False)
    options = device.options(inline=rng.random() < 0.5 or is_finished, validate=False)
    # Unlike `prepare`, this can leave sizes as uniforms.
    compilation = api.compilation(program, device, None, **options._asdict())
    with (forced_finish if is_finished else forced_split)(rng, schedule), forced_feed():
        is_joined = is_fed and "p-k" in compilation.variant(gs.Schedule()).kernels
        names = ["p-k", "p_parts"] if is_joined else ["k", "k_parts"]
        wishes = gs.Schedule(kernels=dict.fromkeys(names, schedule))
        return compare(device, compilation, wishes, inputs, plain, f"{schedule}:\n{text}")


KINDS = {
    "teams": "a team of",
    "blocks": "staged",
    "bins": "go to a copy",
    "squares": "turned '",
    "splits": " parts, in ",
    "finishes": "the last of its groups",
    "feeds": "computed where it is loaded",
}

if __name__ == "__main__":
    seeds.main(check, KINDS)
