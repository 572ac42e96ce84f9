"""Random kernels for Vulkan's dot products and fp16 arithmetic, compared with -O0, which has none.

    python tests/feature_generator.py FIRST LAST vk

Even seeds multiply bytes. Odd ones compute with whole numbers that 16-bit floats hold exactly.
"""

import random

import numpy as np
import seeds

import shaderc_tool as gs
from shaderc_tool import api
from shaderc_tool.ir.elements import ELEMENTS

BYTES = """param int W = {}; param int H = {}; param int K = {};
in {} a[K, H]; in {} b[K, W]; in {} across[W, K]; in {} p[K, H]; in {} q[K, W]; out int o[W, H];
ivec4 same(ivec4 v) {{ return v; }}
void bump(inout ivec4 v) {{ v.y += 200; }}
kernel k[W, H] {{
  int s = 1;
  for (int i = 0; i < K; ++i) {{ {} }}
  $o[gid.xy] = s$;
}}"""
A, B, ACROSS = "int($a[i, gid.y]$)", "int($b[i, gid.x]$)", "int($across[gid.x, i]$)"
P, Q = "ivec4($p[i, gid.y]$)", "ivec4($q[i, gid.x]$)"
TERMS = [
    f"s += {A} * {B};",
    f"s -= {ACROSS} * {A};",
    f"int x = {A}, y = {B}; s += y * x;",
    f"s += {A} * {A};",
    f"s += {A} * (i % 2 == 0 ? {B} : -128);",
    f"s += ({A} - 3) * {B};",
    f"s += int(uint({A}) * uint({B}));",
    f"s += dot({P}, {Q});",
    f"if (i > gid.x) s += dot({P}, {Q});",
    f"s += dot({P}.wzyx, same({Q}));",
    f"s += dot(same({P}), same({Q} * 2));",
    f"s += dot({P}, ivec4(1, 127, 128, 255)) + dot({Q}, ivec4(-1, 0, 200, 7));",
    f"s += int(dot(uvec4({P}), uvec4({Q})));",
    f"ivec4 v = {P}; s += dot(v, {Q}) + v.w + v[i % 4];",
    f"ivec4 v = {P}; if (i == 2) v = {Q}; s += dot(v, v);",
    f"ivec4 v = {P}; v.z = {B}; s += dot(v, {Q});",
    f"ivec4 v = {P}; bump(v); s += dot(v, {Q});",
    f"ivec4 v[2]; v[0] = {P}; v[1] = {Q}; s += dot(v[i % 2], v[1]);",
    f"s += dot({P}.xy, {Q}.zw);",
]
SCHEDULES = [
    gs.KernelSchedule(),
    gs.KernelSchedule(gs.Tile((4, 2, 1)), (8, 2, 1), 2),
    gs.KernelSchedule(gs.Tile((2, 2, 1)), (4, 4, 1), 1, gs.Sharing.BLOCKS, 4),
    gs.KernelSchedule(gs.Tile((4, 1, 1)), (4, 8, 1), 2, gs.Sharing.BLOCKS, 8),
    gs.KernelSchedule(gs.Tile(), (8, 2, 1), 2, gs.Sharing.ROWS),
]

HALVES = """param int W = {}; param int H = {}; param int K = {};
in f16vec4 a[K, H]; in float16_t b[K, W]; out vec4 o[W, H];
struct Pair {{ float first; vec2 second; }};
const vec4 STEPS = vec4(1.0, -1.0, 0.0, 2.0);
float total = 0.0;
float twice(float x) {{ float y = x + x; return y; }}
void negate(inout vec4 v) {{ v = -v; }}
kernel k[W, H] {{
  vec4 sum = vec4(0.0);
  for (int i = 0; i < K; ++i) {{
    vec4 v = $a[i, gid.y]$;
    float x = $b[i, gid.x]$;
    {}
    sum += v * x;
  }}
  $o[gid.xy] = sum + total$;
}}"""
# Each is followed by a clamp, so that no sum outgrows the 11 bits of a half.
STEPS = [
    "v = v.wzyx * x - STEPS;",
    "v.zx += vec2(x, 1.0);",
    "v[i % 4] *= x;",
    "x = dot(v, STEPS) + v[gid.x % 4];",
    "x = x > v.y ? -x : v.z;",
    "v = mix(v, vec4(x), lessThan(v, STEPS));",
    "v = fma(v, vec4(x), abs(v));",
    "v = max(v, x) + min(v.x, 1.0);",
    "v.xy *= mat2(v);",
    "v = vec4(v.xy * mat2(x), floor(v.z * 0.5), float(int(x) + i % 2));",
    "x = twice(x) / 2.0 + sign(v.w);",
    "negate(v);",
    "x++; --v.y;",
    "total = max(total, x);",
    "{ Pair p = Pair(x, v.yw); p.second += p.first; v.xz = p.second; }",
    "{ float t[2] = float[](x, v.x); x = t[i % 2] * v.y; }",
    "{ highp float big = x * 1.0; big *= 65536.0; x = big / 65536.0; }",
    "{ float whole; x = modf(x * 0.5, whole) * 2.0 + whole; }",
    "for (float f = 0.0; f < x; f += 1.0) v.x -= f;",
    "switch (i % 3) { case 0: x += v.x; break; default: float y = -x; x = y; }",
    "if (v.xy == vec2(x)) continue;",
]
CLAMP = " v = clamp(v, -3.0, 3.0); x = clamp(x, -3.0, 3.0);\n    "


def with_fast_dots(profile):
    """lavapipe has the instructions, but does not call them fast."""
    kinds = frozenset({"signed", "unsigned", "mixed"})
    return profile._replace(capabilities=profile.capabilities._replace(fast_dot_products=kinds))


def of_bytes(rng, data, width, height, depth):
    elements = [rng.choice(["int8_t", "uint8_t"]) for _ in range(3)]
    elements += [rng.choice(["i8vec4", "u8vec4"]) for _ in range(2)]
    shapes = (height, depth), (width, depth), (depth, width), (height, depth, 4), (width, depth, 4)
    inputs = {
        name: data.integers(*ELEMENTS[element].channel.range, shape, endpoint=True)
        for name, element, shape in zip(
            ["a", "b", "across", "p", "q"], elements, shapes, strict=True
        )
    }
    return BYTES.format(width, height, depth, *elements, rng.choice(TERMS)), inputs


def of_halves(rng, data, width, height, depth):
    steps = "".join(step + CLAMP for step in rng.sample(STEPS, rng.randrange(4)))
    inputs = {
        "a": data.integers(-3, 4, (height, depth, 4)),
        "b": data.integers(-3, 4, (width, depth)),
    }
    return HALVES.format(width, height, depth, steps), inputs


def check(device, seed, compare=seeds.compare):
    """Gives the optimiser's account."""
    rng, is_mediump = random.Random(seed), seed % 2 == 1
    sizes = rng.choice([5, 16, 20]), rng.choice([3, 16]), rng.choice([3, 16, 35, 48])
    text, inputs = (of_halves if is_mediump else of_bytes)(rng, np.random.default_rng(seed), *sizes)
    expected = device.run(program := gs.loads(text), inputs, optimize=0, validate=False)
    options = device.options(inline=rng.random() < 0.6, mediump=is_mediump, validate=False)
    profile = with_fast_dots(device.profile)
    compilation = api.compilation(program, profile, None, **options._asdict())
    wishes = gs.Schedule(kernels={"k": rng.choice(SCHEDULES)})
    return compare(device, compilation, wishes, inputs, expected, f"{wishes}:\n{text}")


if __name__ == "__main__":
    kinds = {"quads": "four at a time", "dots": "of packed bytes", "halves": "floats in 16 bits"}
    seeds.main(check, kinds)
