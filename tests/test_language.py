"""GLSL and the declarations around it, checked by what kernels compute."""

import numpy as np
import pytest

import shaderc_tool as gs

# Each is (what precedes the kernel, its body, the value that it leaves in r).
PROGRAMS = {
    "structs": (
        "struct P { vec2 at; int n[2]; }; struct Q { P p; } q; P make() { return P(vec2(3), int[](4, 5)); }",
        "q.p = make(); struct L { int v; } l = L(2); P ps[2]; ps[1] = q.p; r = ps[1].n[1] * l.v;",
        10,
    ),
    "overloads and prototypes": (
        "int f(int); int g(void) { return f(1); } int f(int x) { return x + 1; } int f(vec2 x) { return 7; }",
        "r = g() * f(vec2(0));",
        14,
    ),
    "attributes and constants that are set at run time": (
        "#extension GL_EXT_control_flow_attributes : require\nparam int n = 3;",
        """const int end = n + gid.x, pair[2] = int[](end, 1);
        [[unroll]] for (int i = 0; i < 2; ++i) { const int term = pair[i]; r += term; }
        [[dont_unroll, dependency_length(2)]] while (r < 2 * end) r++;
        [[branch]] if (r < 0) r = 0; else [[flatten]] if (r == 6) r *= end;""",
        18,
    ),
    "out arguments": (
        "void split(int v, out int high, inout int low) { high = v / 10; low += v % 10; }",
        "int h, l = 1; split(42, h, l); r = h * l;",
        12,
    ),
    "arrays": (
        "const int N = 2; const int[N] T[2] = int[][](int[](1, 2), int[](3, 4));",
        "int[3] a = int[3](1, 2, 3), b; b = a; float c[] = {1.0, 2.0}; r = T[1][0] + b.length() * c.length();",
        9,
    ),
    "loops": (
        "",
        "int i = 0; do { r += 1; } while (++i < 3); while (bool more = i-- > 0) r += 10;"
        " for (int a = 0, b = 5; a < b; ++a, --b) { if (a == 1) continue; r += 100; }"
        " for (;;) { if (r > 0) break; }",
        233,
    ),
    "switch": (
        "const int TWO = 2;",
        "for (int i = 0; i < 4; ++i) switch (i + gid.x) { case 0: r += 1; case 1: r += 10; break;"
        " case TWO: continue; default: r += 100; }",
        121,
    ),
    "dangling else": ("", "if (gid.x == 0) if (gid.y == 1) r = 1; else r = 2;", 2),
    "precedence": (
        "",
        "int a = 7 + gid.x; r = (a - (3 - 1)) * (a & 3 | 8) + (a >> 1 + 1) + -(-a) + ~a + a / (4 / 2)"
        " + (true ^^ a > 9 ? a < 0 ? 1 : 2 : 3) + 010 + 0x1F; r ^= 1; r <<= 1;",
        196,
    ),
    "matrices": (
        "const mat2x3 A = mat2x3(1, 2, 3, 4, 5, 6);",
        "r = int((A * vec2(1, 2)).z + (vec3(1) * A)[1] + transpose(A)[2][0]);",
        33,
    ),
    "contextual keywords": (
        "float kernel[2] = float[](1., 2.); int repeat(int param) { return param; }",
        "vec4 temp; {} temp = vec4(.5e1); int workgroup = 1, tune = 2, texture = 3;"
        " if (true) {} tune++; r = repeat(int(temp.x + kernel[1]) + workgroup + tune + texture);",
        14,
    ),
    "hidden names": (
        "param int n = 3; param int step = 4; int o_load(int x) { return x; } int o_block = 1;",
        "int n = $n$ + 1; { int n = n * 2; r = n; } int o = 5; r += n * $n$ + o_load(step) + o_block + o;",
        30,
    ),
    "reserved words": (
        "param int filter = 2; int sample(int input) { return input * filter; }",
        "int a__b = 3, min = 1; r = sample(a__b) + min;",
        7,
    ),
    "gid in helpers": (
        "int f() { return gid.x + int(gl_GlobalInvocationID.y) + $workload_x$; }",
        "ivec3 gid = gid + 5; r = f() + gid.z + $gid.z$;",
        6,
    ),
    "globals from parameters": (
        "param int p = 4; int twice = p * 2; int more = twice + 1;",
        "r = more;",
        9,
    ),
    "precision": (
        "precision mediump float; precision highp int; highp float f(mediump float x) { return x; }",
        "lowp int small = 3; precision highp float; float x = 70000.0; r = int(x + f(2.0)) + small;",
        70005,
    ),
    "macros": (
        "#define SQ(x) ((x) * (x))\n#define NEG -1\n#define CAT(a, b) a##b\n#define PUT(v) $o[0] = v$\n"
        "#if defined(SQ) && SQ(2) == 4 && __VERSION__ >= 100\n#define ONE \\\n 1\n#else\n#error no\n#endif\n",
        "int CAT(x, 1) = SQ(SQ(2)); PUT(2); r = x1-NEG + ONE + $o[0]$;",
        20,
    ),
    "a guarded constant subscript": (
        "param int n = 5; const int T[2] = int[](1, 2);",
        "r = gid.x > 0 && n < 2 ? T[n] : 3;",
        3,
    ),
    "a long sum": ("", "int x = gid.x + 1; r = " + " + ".join(["x"] * 2000) + ";", 2000),
}


@pytest.mark.parametrize("options", [{"optimize": 0, "validate": True}, {"inline": True}])
@pytest.mark.parametrize("name", PROGRAMS)
def test_programs(run, name, options):
    top, body, expected = PROGRAMS[name]
    text = f"out int o[1];\n{top}\nkernel k[1] {{ int r = 0; {body} $o[0] = r$; }}"
    assert run(text, **options)["o"] == [expected]


@pytest.mark.parametrize("inline", [False, True])
def test_parameters_of_every_shape(run, inline):
    text = """
    param bool on = true; param uvec2 u = uvec2(1, 2); param mat2x3 m = mat2x3(2.0);
    param vec3 vs[2]; param bvec2 b = bvec2(true, false); param float unused = 1.0;
    param float taps[4] = float[](sqrt(16.0), radians(180.0), 0.0, 0.0); param mat3 rot = mat3(1);
    out float o[6];
    kernel k[1] {
      $o[0] = on ? float($u.y$) : 0.0$; $o[1] = $m[1][2]$$; $o[2] = $vs[1].y$$;
      $o[3] = float(b.y)$; $o[4] = $taps[1]$$; $o[5] = (rot * vec3(1, 2, 3)).y$;
    }"""
    params = {
        "u": "3, 4",
        "m": [[1, 2, 3], [4, 5, 6]],
        "vs": np.arange(6).reshape(2, 3),
        "b": "0,true",
    }
    np.testing.assert_allclose(run(text, params=params, inline=inline)["o"], [4, 6, 4, 1, np.pi, 2])


def test_sizes_are_expressions(run):
    text = """param uint N; param ivec2 pad = ivec2(1, 2); const int K = 3;
    in float a[N]; out float b[max($a_w$ - K, 1) + pad.y, N > 4u ? 2 : 1];
    kernel k[$b_w$, $b_h$] { $b[gid.xy] = $a[0]$$; }"""
    np.testing.assert_array_equal(run(text, {"a": np.ones(7)})["b"], np.ones((2, 6)))


def test_whole_groups_reach_a_barrier(run, rng):
    text = """param int N; in int a[N]; out int sums[(N + 63) / 64];
    shared int part[gl_WorkGroupSize.x];
    void sync() { memoryBarrierShared(); barrier(); }
    kernel k[N] workgroup(64) {
      int i = int(gl_LocalInvocationID.x);
      $part[i] = gid.x < N ? $a[gid.x]$ : 0$;
      for (int half_ = 32; half_ > 0; half_ /= 2) {
        sync();
        if (i < half_) part[i] += part[i + half_];
      }
      if (i == 0) $sums[gl_WorkGroupID.x] = part[0]$;
    }"""
    a = rng.integers(0, 100, 200)
    np.testing.assert_array_equal(
        run(text, {"a": a})["sums"], np.add.reduceat(a, range(0, 200, 64))
    )


def test_a_fixed_group_without_a_barrier_is_guarded(run):
    text = """out int n[1] = 0;
    kernel k[10, 3] workgroup(8, 8) { atomicAdd($n[0]$, int(gl_NumWorkGroups.x)); }"""
    assert run(text)["n"] == [60]


def test_tune_takes_the_first_value_that_fits():
    program = gs.loads("""tune int G = {256, 64, 32}; out int o[1];
    kernel k[1] workgroup(G) { $o[0] = G$; }""")
    assert gs.compile(program)[0].workgroup == (64, 1, 1)
    assert gs.compile(program, target="gl")[0].workgroup == (256, 1, 1)
    assert gs.compile(program, params={"G": 8})[0].workgroup == (8, 1, 1)


def test_predefined_macros_follow_the_target_and_the_device(gl):
    program = gs.loads("""out int o[2];
    kernel k[1] {
    #ifdef GL_ES
      $o[0] = __VERSION__$;
    #else
      $o[0] = -__VERSION__$;
    #endif
    #ifdef GL_ARB_compute_shader
      $o[1] = 1$;
    #else
      $o[1] = 0$;
    #endif
    }""")
    assert gl.run(program)["o"].tolist() == [310, 0]
    assert gl.run(program, target="gl")["o"].tolist() == [-430, 1]
    assert "o[1] = 0" in str(gs.compile(program))


def test_desktop_glsl_converts_implicitly(gl):
    text = """param double d = 0.1lf; out float o[2]; float half_of(float x) { return x / 2; }
    kernel k[1] { float x = 3; $o[0] = x / 2 + half_of(1)$; $o[1] = float((d + 1e-10lf - d) * 1e10)$; }"""
    np.testing.assert_allclose(gl.run(gs.loads(text), target="gl")["o"], [2, 1], 1e-5)


def test_extensions_pass_through_with_their_types_and_functions():
    text = """#extension GL_KHR_shader_subgroup_arithmetic : require
    #extension GL_EXT_shader_explicit_arithmetic_types : enable
    out float o[64];
    kernel k[64] workgroup(64) { float16_t h = float16_t(1.5hf); $o[gid.x] = subgroupAdd(float(h))$; }"""
    source = str(gs.compile(gs.loads(text), validate=False))
    assert "#extension GL_KHR_shader_subgroup_arithmetic : require" in source
    assert "float16_t h = float16_t(1.5hf);" in source
    assert "subgroupAdd(float(h))" in source


def test_includes_are_found_as_gcc_finds_them(device, folder):
    (folder / "lib").mkdir()
    (folder / "other dir").mkdir()
    (folder / "lib/a.glsl").write_text('#pragma once\n#include "b.glsl"\nint a() { return B; }')
    (folder / "lib/b.glsl").write_text("#include <c.glsl>\n#define B (C + D)\n")
    (folder / "b.glsl").write_text("#error the wrong one\n")
    (folder / "other dir/c.glsl").write_text("#define C 40 // no newline")
    text = '#include "lib/a.glsl"\n#include "lib/../lib/a.glsl"\nout int o[1]; kernel k[1] { $o[0] = a()$; }'
    (folder / "k.tmpl").write_text(text)
    program = gs.load("k.tmpl", include_dirs=["other dir"], defines={"D": 2})
    assert device.run(program)["o"] == [42]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: b"\xef\xbb\xbf" + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: ("// café ??/\n" + text.replace("  ", "\t").rstrip()).encode("latin-1"),
        lambda text: ("/* {{ 1 / 0 }} {% raw \u2028 it's */" + text).encode(),
    ],
)
def test_files_as_people_save_them(examples, folder, saved):
    original = examples / "blur.tmpl"
    (folder / "blur.tmpl").write_bytes(saved(original.read_text()))
    plans = [gs.compile(gs.load(path), validate=False) for path in (original, "blur.tmpl")]
    assert str(plans[0]) == str(plans[1])
