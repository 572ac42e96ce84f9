"""Where WGSL differs from GLSL, a kernel keeps its meaning, and both wgpu and Tint accept it."""

import json
import re
from contextlib import suppress
from pathlib import Path

import browser
import glsl_generator
import numpy as np
import pytest
import sharing_generator
import test_built_ins
import uniformity_generator

import shaderc_tool as gs

N = 16
INTS = np.array([0, 1, -1, 7, -7, 2**31 - 1, -(2**31), 3, 12, -300, 65536, 5, 2, 31, -2, 9], "i4")
HEAD = """
in int a[16]; out int o[16] = 0;
#define A $a[gid.x]$
#define O $o[gid.x]$
#define BITS(x) floatBitsToInt(x)
#define LANE int(gl_LocalInvocationIndex)
"""


def each(body, top=""):
    return f"{HEAD}{top}\nkernel k[16] {{ {body} }}"


def grouped(body, top=""):
    return f"{HEAD}shared int s[8]; shared int flag; {top}\nkernel k[16] workgroup(8) {{ {body} }}"


def wrapped(numbers):
    return np.asarray(numbers, np.int64).astype(np.int32)


WIDE, LANES = INTS.astype(np.int64), np.arange(N) % 8
MIRRORED = INTS.reshape(2, 8)[:, ::-1].ravel()  # within each group
CHAIN = " else ".join(f"if (A == {i}) O = {2 * i + 1};" for i in range(60))
CHOICES = " : ".join(f"gid.x == {i} ? $a[{i % 16}]$" for i in range(59, -1, -1))

# Each kernel, with what it writes.
CASES = {
    "infinities and NaNs": (
        each(
            "float big = 3e38 * 10.0, nan = uintBitsToFloat(0x7FC00000u);"
            "O = int(isinf(big)) + 2 * int(isnan(nan)) + 4 * int(float(A) > LOW) + 8 * int(isinf(T[gid.x & 1]));",
            "const float LOW = -1.0 / 0.0; const float T[2] = float[](1.0, -LOW);",
        ),
        7 + 8 * (np.arange(N) & 1),
    ),
    "a NaN differs from all": (
        each("float n = intBitsToFloat(A | 0x7FC00000); O = int(n != n) + 2 * int(bool(n)) + 4 * int(all(notEqual(vec2(n), vec2(1.0)))) + 8 * int(n != 1.0 == true);"),
        15,
    ),
    "angles on an axis": (each("float zero = intBitsToFloat(A << 31); O = int(atan(zero, 2.0) + abs(atan(vec2(zero), vec2(1.0, -1.0))).y);"), 3),
    "precise": (each("precise float big = 1e8, x = (float(A & 1) + big) - big; O = 1 + int(x);"), 1),
    "the largest float": (each("O = BITS(max(float(A), 3.402823466e38));"), 0x7F7FFFFF),
    "constants that overflow": (
        each("O = BIG * 2 + (1 << 31) + int(0u - 1u) + int(-U) - -2147483648;", "const int BIG = 2000000000; const uint U = 3u;"),
        wrapped(4_000_000_000 - 4),
    ),
    "invalid constants in code that never runs": (
        each(
            "O = 1; if (A == 77) { O = f(A, 0) + f(3, 40); }",
            """int f(int x, int k) {
              int t[2] = int[](1, 2);
              x /= k; x %= k; x <<= k;
              return x / k + (x << k) + clamp(x, k, 1) + t[k] + bitfieldExtract(x, k, 8)
                + int(smoothstep(float(k), 0.0, float(x)) + ldexp(float(x), 9 * k) + sqrt(float(-k)) + log(float(k)));
            }""",
        ),
        1,
    ),
    "functions of constants": (
        each("O = int(packHalf2x16(vec2(1.0, 0.0))) + bitfieldReverse(1 << 30) + int(reflect(vec2(1.0), vec2(0.0, 1.0)).y);"),
        0x3C00 + 2 - 1,
    ),
    "precedence": (
        each("O = (A << 1 + 1 & 60 | 1 ^ 2) + int(A < 3 == A > 0 || A > 9 && A < 20) + int(all(bvec2(A < 8, A > -8))) + int(A < A >> 1);"),
        (WIDE << 2 & 60 | 3) + ((WIDE < 3) == (WIDE > 0)) + ((WIDE > 9) & (WIDE < 20)) + (abs(WIDE) < 8) + (WIDE < WIDE >> 1),
    ),
    "scalars beside vectors": (
        each("ivec2 v = ivec2(A, 1); v <<= 1; v |= 1; v = 6 & v >> uvec2(0, 1); uvec2 u = -uvec2(v); O = v.x + v.y + int(u.y);"),
        (2 * WIDE + 1) & 6,
    ),
    "swizzles as targets": (
        each("ivec4 v = ivec4(A, 1, 2, 3); v.wx = v.xw; v.yz += v.xx; v.zyx.x = 9; v.wzy[gid.x & 0] ^= 1; int f = 0; f.x = v.x; O = v.w ^ (f + v.y + v.z);"),
        INTS ^ 1 ^ 16,
    ),
    "out parameters": (
        each(
            "int t[2] = int[](1, 2), x = A; both(x, x, t[gid.x & 1]); both(g, g, g); O = x ^ (t[0] + t[1] + g);",
            "int g = 5; void step(inout int v) { v++; } void both(int p, inout int q, out int r) { p &= 1; step(q); r = 10; }",
        ),
        wrapped(WIDE + 1) ^ (22 - (np.arange(N) & 1)),
    ),
    "out arguments that are converted": (
        each("float e, x; frexp(8.0, e); low(A, x); O = int(e + x);", "void low(int v, out int bits) { bits = v & 3; }"),
        4 + (INTS & 3),
    ),
    "fall-through": (
        each("for (int i = 0; i < 2; ++i) { switch (A) { case 1: O += 1; default: O += 10; case 7: case 3: O += 100; if (A == 3) continue; if (A == 7) break; case 0: O += 1000; } O += 5; }"),
        2 * np.select([INTS == 1, INTS == 7, INTS == 3, INTS == 0], [1116, 105, 100, 1005], 1115),
    ),
    "choices that guard": (
        each(
            "int i = 0; while (i < 16 && (i > 0 ? $a[i - 1]$ : 0) != -7) ++i; do { --i; if (i == 4) continue; } while (i > 2 ? $a[i]$ != 0 : false);"
            "P p = A > 0 ? P(1) : P(2); O = 10 * i + p.type + (A > 0 && A < 9 ? steps(A) : 0);",
            "struct P { int type; }; int steps(int x) { int n = 0; while (x != 0) { --x; ++n; } return n; }",
        ),
        20 + np.where(INTS > 0, 1, 2) + np.where((INTS > 0) & (INTS < 9), INTS, 0),
    ),
    "names that WGSL reserves": (
        each(
            "int let = A, var = 1, f32 = 2, select = 3, vec4f = 4, params = 5, _ = 6; O = fn(let > 0 ? var : f32) + select + vec4f + params + _ + loop + a0;",
            "param int loop = 7; int a0 = 8; int fn(int self) { return self; }",
        ),
        np.where(INTS > 0, 34, 35),
    ),
    "parameters that need padding": (
        each(
            "vec2 copy[2] = pairs; mat2 m = turns[gid.x & 1]; O = int(on) + int(both.y) + int(copy[1].y + taps[2] + (m * vec2(1.0)).y + wide[2].y + after) + taps.length();",
            "param bool on = true; param bvec2 both = bvec2(false, true); param float taps[3] = float[](1.0, 2.0, 4.0);"
            "param vec2 pairs[2] = vec2[](vec2(0.0), vec2(0.0, 8.0)); param mat2 turns[2] = mat2[](mat2(16.0), mat2(32.0));"
            "param mat3x2 wide = mat3x2(0.0, 0.0, 0.0, 0.0, 0.0, 64.0); param float after = 128.0;",
        ),
        2 + 8 + 4 + 64 + 128 + 3 + 16 * (1 + (np.arange(N) & 1)),
    ),
    "products of two words": (
        each("int high, low; imulExtended(A, -70000, high, low); uint top, rest; umulExtended(uint(A), 0xF0000001u, top, rest); O = high ^ int(top);"),
        wrapped(WIDE * -70000 >> 32) ^ wrapped([(int(x) % 2**32 * 0xF0000001) >> 32 for x in INTS]),
    ),
    "a long sum": (each("O = " + " + ".join(f"(A ^ {i})" for i in range(600)) + ";"), wrapped(sum(WIDE ^ i for i in range(600)))),
    "deep calls and subscripts": (each("O = " + "same($a[0 & " * 110 + "1" + "]$ + 1)" * 110 + ";", "int same(int x) { return x; }"), 1),
    "a long run of else if": (each(CHAIN + " else O = -1;"), np.where((INTS >= 0) & (INTS < 60), 2 * INTS + 1, -1)),
    "a long run of choices": (each(f"O = {CHOICES} : 0;"), INTS),
    "atomics in vectors and structs": (
        grouped(
            "if (LANE == 0) { c = C(ivec2(1, 2), 0.5); } barrier(); atomicAdd(c.n.y, LANE); atomicMax(c.n[0], LANE); barrier(); C copy = c; O = copy.n.x + 100 * copy.n.y + int(2.0 * copy.f);",
            "struct C { ivec2 n; float f; }; shared C c;",
        ),
        7 + 3000 + 1,
    ),
    "compare and swap": (
        grouped("s[LANE] = 5; barrier(); int won = int(atomicCompSwap(s[gid.x / 8], 5, 6) == 5); atomicAdd($o[0]$, won); atomicCompSwap($o[1]$, 0, 9);"),
        [2, 9] + [0] * 14,
    ),
    "components of one shared vector": (
        grouped("v[LANE / 4][LANE % 4] = A; barrier(); O = v[1 - LANE / 4].wzyx[LANE % 4];", "shared ivec4 v[2];"),
        MIRRORED,
    ),
    "a barrier under a shared flag": (
        grouped("if (LANE == 0) flag = gid.x; barrier(); if (flag > 0) { s[LANE] = A; barrier(); O = s[7 - LANE]; } else { barrier(); O = 3; }"),
        np.where(np.arange(N) < 8, 3, MIRRORED),
    ),
    "a return before a barrier": (
        grouped("if (gid.x >= 8 * groups) return; O = mirrored(A);", "param int groups = 1; int mirrored(int x) { s[LANE] = x; barrier(); return s[7 - LANE]; }"),
        np.where(np.arange(N) < 8, MIRRORED, 0),
    ),
    "a barrier that is skipped by all": (
        grouped("O = 1; if (LANE < 3) { O = 2; if (never) barrier(); O += 2; }", "param bool never = false;"),
        np.where(LANES < 3, 4, 1),
    ),
    "a continue in a loop with a barrier": (
        grouped("s[LANE] = LANE; for (int d = 4; d > 0; d /= 2) { barrier(); if (LANE >= d) continue; s[LANE] += s[LANE + d]; } barrier(); O = s[0];"),
        28,
    ),
    "a loop that ends on a shared flag": (
        grouped("int n = 0; while (true) { if (LANE == 0) flag = int(n < 2 + gid.x); barrier(); if (flag == 0) break; ++n; barrier(); } O = n;"),
        np.where(np.arange(N) < 8, 2, 10),
    ),
    "a barrier in a switch": (
        grouped("switch (gid.x >> 3) { case 0: O = 1; case 1: s[LANE] = A; barrier(); O ^= s[7 - LANE]; }"),
        MIRRORED ^ (np.arange(N) < 8),
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_a_kernel_keeps_its_meaning(wgpu, name):
    text, expected = CASES[name]
    for level in (0, 1):
        result = wgpu.run(gs.loads(text), {"a": INTS}, optimize=level, inline=False)["o"]
        np.testing.assert_array_equal(result, wrapped(np.broadcast_to(expected, N)), f"-O{level}")


def assert_tint_accepts(chromium, plans):
    sources = list(dict.fromkeys(shader.source for plan in plans for shader in plan))
    said = browser.tint_messages(chromium, sources)
    errors = [
        (m, text) for text, each in zip(sources, said, strict=True) for m in each if "error" in m
    ]
    assert not errors, "\n".join(errors[0])


@pytest.mark.phones
def test_tint_accepts_those_kernels(chromium):
    programs = [gs.loads(text) for text, _ in CASES.values()]
    assert_tint_accepts(
        chromium,
        [gs.compile(p, target="wgsl", optimize=level) for p in programs for level in (0, 1)],
    )


@pytest.mark.phones
def test_tint_accepts_the_examples(chromium, examples):
    programs = [gs.load(path) for path in sorted(examples.glob("*.tmpl"))]
    ways = [
        {"optimize": 0},
        {"half": True},
        {"device": "NVIDIA GeForce RTX 4090", "inline": True},
        {"device": "Mali-G76", "storage": "auto"},
    ]
    plans = [gs.compile(each, target="wgsl", **way) for each in programs for way in ways]
    assert_tint_accepts(chromium, plans)


@pytest.mark.phones
def test_tint_accepts_random_kernels(chromium, wgpu, monkeypatch):
    """They run on wgpu, which does not hold barriers to the rules of uniformity."""
    built, build = [], wgpu.driver.build
    monkeypatch.setattr(wgpu.driver, "build", lambda shader: built.append(shader) or build(shader))
    for seed in range(10):
        uniformity_generator.check(wgpu, seed)
        sharing_generator.check(wgpu, seed)
    assert any("any_in_group" in shader.source for shader in built)
    assert_tint_accepts(chromium, [built])


@pytest.mark.phones
def test_tint_accepts_every_built_in_and_random_statements(chromium):
    texts = [test_built_ins.kernel_for(test_built_ins.expressions_for(w), w) for w in (1, 2, 3, 4)]
    plans = [gs.compile(gs.loads(text), target="wgsl", optimize=0) for text in texts]
    for seed in range(1000):
        text = glsl_generator.Generator(seed).case().as_kernel_file()
        with suppress(gs.CompileError):  # half are ill-typed, and some have doubles
            plans.append(gs.compile(gs.loads(text), target="wgsl", optimize=0))
    assert len(plans) > 400
    assert_tint_accepts(chromium, plans)


def test_schedules_need_no_votes():
    """A loop whose bounds are not provably uniform costs three more barriers a round."""
    blur = gs.load(Path(__file__).parent.parent / "benchmarks/plain/blur.tmpl")
    source = str(gs.compile(blur, device="NVIDIA H100 80GB HBM3", target="wgsl", inline=True))
    assert "workgroupBarrier" in source
    assert "any_in_group" not in source


UPDATED = """
param int W = 4; inout texture float counts[W, 2]; inout texture vec4 colours[W, 2];
kernel k[W, 2] { $counts[gid.xy] += 1.0$; $colours[gid.xy] *= 2.0$; }
"""


def test_only_textures_of_one_word_are_updated_in_place(wgpu):
    manifest = gs.manifest(gs.compile(gs.loads(UPDATED), target="wgsl"))
    assert [each["storage"] for each in manifest["objects"]] == ["texture", "buffer"]
    assert manifest["requires"]["extensions"] == ["readonly_and_readwrite_storage_textures"]
    given = {"counts": np.arange(8).reshape(2, 4), "colours": np.ones((2, 4, 4))}
    result = wgpu.run(gs.loads(UPDATED), given)
    np.testing.assert_array_equal(result["counts"], given["counts"] + 1)
    np.testing.assert_array_equal(result["colours"], 2)


def test_the_manifest_gives_the_bindings(cli, folder):
    text = """param float gain = 2.0; in texture f16vec4 src[8, 8]; inout vec4 sum[8, 8];
    repeat (3) { kernel k[8, 8] { $sum[gid.xy] += gain * texture($src$, vec2($iteration$))$; } }"""
    cli("compile", "-", "--target", "wgsl", "-o", "k.json", stdin=text)
    manifest = json.loads((folder / "k.json").read_text())
    assert manifest["requires"] == {"api": "WebGPU", "features": [], "extensions": [], "limits": {}}
    assert [(b["binding"], b["bytes"]) for b in manifest["parameter_blocks"]] == [(0, 16), (1, 16)]
    (dispatch,) = manifest["dispatches"]
    assert dispatch["bindings"] == {"src": 2, "sum": 4}
    assert dispatch["samplers"] == {"src": {"filter": "linear", "wrap": "clamp", "binding": 3}}
    listed = [entry["binding"] for entry in dispatch["bind_group_layout"]]
    declared = re.findall(r"@binding\((\d+)\)", (folder / dispatch["shader"]).read_text())
    assert listed == list(map(int, declared)) == [0, 1, 2, 3, 4]


def test_the_manifest_gives_what_exceeds_the_defaults(wgpu):
    text = """in texture float src[8, 8]; out float big[512]; shared float s[5000];
    kernel k[512] workgroup(512) { s[gid.x] = texture($src$, vec2(0.5)); $big[gid.x] = s[gid.x]$; }"""
    requires = gs.manifest(gs.compile(gs.loads(text), device=wgpu))["requires"]
    assert requires["features"] == ["float32-filterable"]
    assert requires["limits"] == {
        "maxComputeInvocationsPerWorkgroup": 512,
        "maxComputeWorkgroupSizeX": 512,
        "maxComputeWorkgroupStorageSize": 20000,
    }
    with pytest.raises(gs.LimitError, match="WebGPU minimum"):
        gs.compile(gs.loads(text), target="wgsl")


TABLE = f"const int T[2048] = int[]({', '.join(['1', '2'] * 1024)});"
REFUSED = {
    "cannot express the type double": each("double d = double(A); O = int(d * d);"),
    "none of GLSL's extensions": "\n" * 7 + "#extension GL_KHR_shader_subgroup_basic : enable" + each("O = 1;"),
    "cannot order accesses between work groups": each("O += 1; memoryBarrierBuffer(); if (atomicAdd($n[0]$, 1) == 15) O = $o[0]$;", "inout int n[1];"),
    "between work groups under": each("atomicAdd($n[1]$, A); memoryBarrier(); if (atomicAdd($n[0]$, 1) == 15) O = $n[1]$;", "inout int n[2];"),
    "one function's variables": each("int t[2049]; t[A & 7] = 1; O = t[gid.x];"),
    "length of a constant array": each("O = T[A & 7];", TABLE),
    "nesting": each("".join(f"if (A > {i}) {{ O += {i}; " for i in range(63)) + "}" * 63),
    "whole 16 bytes": grouped("s[LANE] = flag = big[A & 7] = 1; O = s[0] + flag + big[0];", "shared int big[4087];"),
}  # fmt: skip


@pytest.mark.parametrize("words", REFUSED)
def test_what_wgsl_cannot_say_is_refused_at_its_line(words):
    (error,) = (
        d for d in gs.check(gs.loads(REFUSED[words]), target="wgsl") if d.severity == "error"
    )
    assert words in error.message
    assert str(error).startswith("kernel.tmpl:8:")
