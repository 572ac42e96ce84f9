"""What GLSL leaves open, or drivers get wrong, has one value on every target."""

import re

import numpy as np
import pytest

import shaderc_tool as gs

levels = pytest.mark.parametrize("optimize", [0, 1])
COUNTER = "int n; int next() { return n++; } int twice(inout int v) { v *= 2; return v; }"
# Each is a body that leaves a value in r, and that value.
ORDERS = [
    ("$d[next()] = next() + 10$; r = $d[0]$;", 11),
    ("$narrow[next()] = next() + 10$; r = $narrow[0]$;", 11),
    ("r = 10 * next() + next();", 1),
    ("r = n + next() + n * 10;", 10),
    ("r = ivec2(next(), next()).y * 10 + min(next(), next());", 12),
    ("int i = 1; r = i + i++ * 10 + i * 100;", 211),
    ("int i = 3; r = i + twice(i) + i;", 15),
    ("int v[3] = int[](0, 0, 0), i = 0; v[i++] = i++ + 5; r = v[0] * 10 + i;", 62),
    ("int v[2] = int[](1, 5), i = 0; r = twice(v[i++]) + v[i];", 7),
    ("r = n > 0 && next() > 0 ? 5 : next() + next() * 10;", 10),
    ("r = (n == 0 || next() > 0) && next() == 0 ? n : -1;", 1),
    ("$d[0] = 4$; r = $d[0]$ + atomicAdd($d[0]$, 10) + $d[0]$;", 22),
    ("r = ($narrow[0] = 70000$) + ($narrow[0]++$);", 102767),
    ("int i = 0; while (next() < 3) { if (++i == 2) continue; r += n; }", 4),
    ("do { if (n == 1) continue; r += 10; } while (next() < 2);", 20),
    ("for (int i = 0; i < 9; i += next() + next()) { if (i == 1) continue; r += i; }", 6),
    ("for (int i = 0; i < 2; $narrow[i++] += 3$) {} r = $narrow[0]$ + $narrow[1]$;", 6),
]


@levels
def test_operands_are_evaluated_from_left_to_right(run, optimize):
    cases = "".join(
        f"{{ int r = 0; n = 0; $narrow[0] = 0$; {body} $o[{at}] = r$; }}"
        for at, (body, _) in enumerate(ORDERS)
    )
    text = f"""out int d[2] = 0; out int16_t narrow[2] = 0; out int o[{len(ORDERS)}];
    {COUNTER} kernel k[1] {{ {cases} }}"""
    assert run(text, optimize=optimize)["o"].tolist() == [value for _, value in ORDERS]


@levels
def test_a_loops_step_wraps(run, optimize):
    text = """param int top = 2147483647; out int d[3];
    kernel k[1] {
      int n = 0; for (int bit = 1 + gid.x; bit > 0; bit += bit) n++; $d[0] = n$;
      n = 0; for (int i = top - 2; i > 0; ++i) n++; $d[1] = n$;
      n = 0; for (int i = top - 2; i < top; i += 3) { if (++n == 5) break; } $d[2] = n$;
    }"""
    assert run(text, optimize=optimize)["d"].tolist() == [31, 3, 5]


CELLS = [3, 1, 4, 1, 5, 9, 2]
# Each is a file's text that once misled a pass, with the value of `o[x]`.
TRAPS = {
    "a counter starts at another variable's value": (
        """kernel k[N] {
          int s = 0; for (int i = gid.x; i < N; ++i) s += i;
          $o[gid.x] = s$;
        }""",
        lambda x: sum(range(x, 7)),
    ),
    "a constant is declared under a mask": (
        """const ivec2 W[2] = ivec2[](ivec2(1, 2), ivec2(3, 4)); const int K = 1;
        kernel k[N] { if (gid.x > 1) { const ivec2 w = W[K]; $o[gid.x] = w[gid.x & 1]$; } }""",
        lambda x: 3 + x % 2 if x > 1 else 0,
    ),
    "a constant is the length of a variable": (
        """kernel k[N] { ivec3 v = ivec3(gid.x); const ivec2 L = ivec2(v.length());
          $o[gid.x] = v.x + L[gid.x & 1]$; }""",
        lambda x: x + 3,
    ),
    "unrolling repeats one statement": (
        """kernel k[N] {
          int s = 0, t = 0;
          for (int i = 0; i < 2; ++i) if (gid.x > 1) { s += gid.x * 3 + 1; t += gid.x * 3 + 1; }
          $o[gid.x] = s + t$;
        }""",
        lambda x: 4 * (3 * x + 1) if x > 1 else 0,
    ),
    "a repeated division has a guard": (
        """kernel k[N] {
          int d = $a[gid.x]$ - 1, p = d > 0 ? 24 / d + 1 : 0, q = d > 0 ? 24 / d + 1 : 0;
          int r = 24 / (d + 1) * 2;
          $o[gid.x] = p + q + r + 24 / (d + 1) * 2 + gid.x % 4 / 4 + gid.x % 5 / 4$;
        }""",
        lambda x: (
            (2 * (24 // (CELLS[x] - 1) + 1) if CELLS[x] > 1 else 0) + 24 // CELLS[x] * 4 + (x == 4)
        ),
    ),
    "a loop spans over half of all ints": (
        """param int R = 2000000000;
        kernel k[N] {
          int s = 0; for (int i = -R; i < R; i += 1000000) s += $a[gid.x]$;
          $o[gid.x] = s$;
        }""",
        lambda x: 4000 * CELLS[x],
    ),
    "two kernels pass a function other ranges": (
        """temp int t[N];
        int tens(int n) { int s = 0, i = 0; do { s += 10; ++i; } while (i < n); return s; }
        kernel p[N] { $t[gid.x] = tens(gid.x)$; }
        kernel k[N] { $o[gid.x] = $t[gid.x]$ + tens(2)$; }""",
        lambda x: 10 * max(x, 1) + 20,
    ),
    "a local is named max": (
        """int larger(int p, int q) { return max(p, q); }
        kernel k[N] {
          int max = 0; for (int i = 0; i <= gid.x; ++i) max = larger(max, $a[i]$);
          $o[gid.x] = max$;
        }""",
        lambda x: max(CELLS[: x + 1]),
    ),
    "a sum moves its own target": (
        """kernel k[N] {
          vec2 s[2] = vec2[](vec2(0), vec2(0)), u = vec2(1, gid.x);
          s[int(s[0].x)] += vec2(dot(u, vec2(1, 0)), dot(u, vec2(0, 1)));
          $o[gid.x] = int(s[0].y)$;
        }""",
        lambda x: x,
    ),
    "a swizzle moves its own target": (
        """shared ivec2 s[8];
        kernel k[N] workgroup(8) {
          s[gid.x] = ivec2(gid.x, 0); s[s[gid.x].x].xy = ivec2(7, gid.x);
          $o[gid.x] = s[gid.x].y$;
        }""",
        lambda x: x,
    ),
    "a swizzle of memory has a subscript": (
        """shared ivec4 s[8]; out ivec4 v[N] = 0;
        kernel k[N] workgroup(8) {
          s[gid.x] = ivec4(0, 1, 2, 3); $v[gid.x].wz[gid.x & 1] = 10$;
          $o[gid.x] = s[gid.x].wzyx[gid.x % 4] + $v[gid.x]$.w$;
        }""",
        lambda x: 3 - x % 4 + (0 if x % 2 else 10),
    ),
    "a counter with two tests has a range": (
        """kernel k[N] {
          int s = 0;
          for (int i = -3; i < 2 && i < gid.x; ++i) s += i % 2 + int(i * 1000000000 > 0) * 10;
          $o[gid.x] = s$;
        }""",
        lambda x: 8 if x < 2 else 19,
    ),
    "an unused global's initialiser has an effect": (
        """int count; int next() { return ++count; } int first = next(); int second = next();
        kernel k[N] { $o[gid.x] = second$; }""",
        lambda x: 2,
    ),
    "globals and labels must stay constant": (
        """vec2 g = unpackHalf2x16(0x3c00u);
        kernel k[N] {
          switch (gid.x) { case bitCount(3): $o[gid.x] = int(g.x)$; }
        }""",
        lambda x: int(x == 2),
    ),
}


@pytest.mark.parametrize("trap", TRAPS)
@pytest.mark.parametrize("tile", [1, 2])
def test_kernels_that_mislead_a_pass(device, trap, tile):
    text, value_at = TRAPS[trap]
    program = gs.loads(f"param int N = 7; in int a[N]; out int o[N] = 0; {text}")
    wish = gs.KernelSchedule(gs.Tile((tile, 1, 1)), unroll=4)
    schedule, inputs = gs.Schedule(kernels={"k": wish}), {"a": np.int32(CELLS)}
    with device.prepare(program, inputs, schedule=schedule, validate=False) as prepared:
        assert prepared.run(inputs)["o"].tolist() == list(map(value_at, range(7)))


def test_a_constant_matrix_has_an_inverse(run):
    text = """const mat3 M = mat3(2, 0, 1, 3, 5, 0, -1, 4, 7); out vec4 o[3];
    const mat3 BACK = inverse(M); const float D = determinant(M);
    kernel k[3] { $o[gid.x] = vec4(BACK[gid.x], D)$; }"""
    result, columns = run(text, validate=True)["o"], [[2, 0, 1], [3, 5, 0], [-1, 4, 7]]
    np.testing.assert_allclose(result[:, :3], np.linalg.inv(columns), 1e-5)
    np.testing.assert_allclose(result[:, 3], np.linalg.det(columns), 1e-6)


@levels
def test_constant_tables_of_three_components(run, optimize):
    text = """struct Entry { ivec3 at; int weight; }; out ivec4 o[2];
    const vec3 COLORS[2] = vec3[](vec3(1, 2, 3), vec3(4, 5, 6)); const vec3 LAST = COLORS[1];
    const Entry ENTRIES[2] = Entry[](Entry(ivec3(10, 20, 30), 7), Entry(ivec3(40, 50, 60), 8));
    ivec3 at(int i) { return ENTRIES[i].at + ivec3(COLORS[i]); }
    kernel k[2] { $o[gid.x] = ivec4(at(gid.x), ENTRIES[gid.x].weight + int(LAST.z))$; }"""
    assert run(text, optimize=optimize)["o"].tolist() == [[11, 22, 33, 13], [44, 55, 66, 14]]


def test_a_rounded_copy_does_not_stand_for_its_source(gl):
    text = """in float a[8]; out vec2 o[8];
    kernel k[8] {
      float full = $a[gid.x]$, scale = $a[0]$; mediump float rounded = full;
      float p = rounded * scale, q = full * scale;
      $o[gid.x] = vec2(p, q)$;
    }"""
    schedule = gs.Schedule(kernels={"k": gs.KernelSchedule(gs.Tile((2, 1, 1)))})
    with gl.prepare(gs.loads(text), {"a": np.ones(8)}, schedule=schedule) as prepared:
        assert "vec2(p_x0, q_x0)" in prepared.plan[0].source


def test_a_bool_array_is_a_parameter(run):
    text = """param bool on[3] = bool[](false, true, true); param bvec3 each[2]; out int d[3];
    kernel k[3] { bool copy[3] = on; $d[gid.x] = int(copy[gid.x]) + 10 * int(each[1][gid.x])$; }"""
    assert run(text, params={"each": [0, 0, 0, 1, 0, 1]})["d"].tolist() == [10, 1, 11]


@levels
def test_remainders_truncate(run, optimize):
    text = """in ivec2 a[8]; param int shift = -7; out ivec4 d[8]; out int8_t narrow[8]; out int grid[5 + shift % 4, 2] = 0;
    const int K = -7 % 4;
    kernel k[8] {
      ivec2 v = $a[gid.x]$, w = v; w %= -3;
      $d[gid.x] = ivec4(v.x % v.y, w, ((gid.x - 1) % 5 + 5) % 5 + K)$;
      $narrow[gid.x] = gid.x - 9$; $narrow[gid.x] %= 4$;
      if (gid.x == 0) $grid[0, 1] = 1$;
    }"""
    a = np.array(
        [[7, 3], [-7, 3], [7, -3], [-7, -3], [0, -5], [-(2**31), 7], [5, -(2**31)], [-6, 3]]
    )
    result, at = run(text, {"a": a}, optimize=optimize), np.arange(8)
    expected = np.column_stack([np.fmod(a[:, 0], a[:, 1]), np.fmod(a, -3), (at - 1) % 5 - 3])
    np.testing.assert_array_equal(result["d"], expected)
    np.testing.assert_array_equal(result["narrow"], np.fmod(at - 9, 4))
    assert result["grid"].tolist() == [[0, 0], [1, 0]]


@levels
def test_small_whole_powers_take_a_negative_base(run, optimize):
    text = """const float CUBE = 3.0, EIGHT = pow(-2.0, CUBE); in float a[4]; out vec4 d[4]; out vec2 e[4];
    kernel k[4] {
      float x = $a[gid.x]$;
      $d[gid.x] = vec4(pow(x, 2.0), pow(x, CUBE), pow(x, -2.0), pow(x, 0.0) + EIGHT)$;
      $e[gid.x] = pow(vec2(x), vec2(7.0, 1.0))$;
    }"""
    x = np.array([-2, -0.5, 1.5, -3])
    result = run(text, {"a": x}, optimize=optimize)
    np.testing.assert_allclose(result["d"], np.column_stack([x**2, x**3, x**-2, 0 * x - 7]), 1e-6)
    np.testing.assert_allclose(result["e"], np.column_stack([x**7, x]), 1e-6)
    assert "pow(" not in str(gs.compile(gs.loads(text), optimize=optimize))


def test_tanh_is_finite(run):
    text = "in vec2 a[4]; out vec3 d[4]; kernel k[4] { $d[gid.x] = vec3(tanh($a[gid.x]$), tanh($a[gid.x].x$))$; }"
    a = np.array([[-93, 93], [3e38, -3e38], [0.5, 0], [-11, 4]])
    d = run(text, {"a": a})["d"]
    np.testing.assert_allclose(d, np.tanh(a[:, [0, 1, 0]]), 1e-5)
    assert d[:2].tolist() == [[-1, 1, -1], [1, -1, 1]]
    assert "abs(x) > 10.0)" in str(gs.compile(gs.loads(text), device="Mali-G76"))
    assert "abs(x) > 5.0)" in str(gs.compile(gs.loads(text), half=True, mediump=True))


def test_harmless_operands_cost_nothing():
    text = """param int W; out float d[W];
    kernel k[W] {
      float sum = tanh(sin(float(gid.x))) + pow(float(gid.x), 0.5);
      for (int i = 0; i < W; i += 2) sum += float(i % 3 + gid.x % W + (gid.x + 1) % 8);
      $d[gid.x] = sum$;
    }"""
    for optimize in (0, 1):
        assert not re.search("remainder|finite", str(gs.compile(gs.loads(text), optimize=optimize)))


UNSET = "out int o[1]; void set(out int v) {{ v = 4; }} void add(inout int v) {{ v += 2; }} void skip(out int v) {{}} int g;\nkernel k[1] {{ int x; ivec2 v; {} }}"


@pytest.mark.parametrize(
    "body",
    [
        "$o[0] = x$;",
        "for (int i = 0; i < 4; ++i) x += i;",
        "v.x += x;",
        "if (gid.x > 0) return; $o[0] = x$;",
        "do { $o[0] = x$; x = 1; } while (gid.x > 0);",
    ],
)
def test_a_local_that_is_surely_unset_is_an_error(body):
    with pytest.raises(
        gs.CompileError, match=r":2:\d+: error: '[xv]' is read before it is written"
    ):
        gs.loads(UNSET.format(body))


@pytest.mark.parametrize(
    ("body", "value", "is_zeroed"),
    [
        ("if (gid.x > 0) x = 1; $o[0] = x$;", 0, True),
        ("for (int i = 0; i < 3; ++i) { if (i > 0) $o[0] = x$; x = i + 5; }", 6, True),
        ("for (int i = 0; i < 3; ++i) { $o[0] = i > 0 ? x : 0$; x = i; }", 1, True),
        ("for (int i = 0; i < gid.x; ++i) x = 1; $o[0] = x$;", 0, True),
        ("switch (gid.x) { case 1: x = 1; } $o[0] = x$;", 0, True),
        ("add(x); $o[0] = x$;", 2, True),
        ("add(v.y); add(x); $o[0] = v.y + x$;", 4, True),
        ("if (gid.x == 0) ++x; $o[0] = x$;", 1, True),
        ("$o[0] = gid.x > 0 && x > 0 ? x : 3$;", 3, True),
        ("$o[0] = 5$; for (int i = 0; i < 0; ++i) $o[0] += x$;", 5, True),
        ("for (int i = 0; i < 3; ++i) { g = x; x = i; } $o[0] = g$;", 1, True),
        ("switch (gid.x) { case 1: int y; y = 5; case 0: $o[0] = y$; }", 0, False),
        ("v.x = 3; $o[0] = v.x + v.y + g$;", 3, False),
        ("x = 9; skip(x); $o[0] = x$;", 0, False),
        ("if (gid.x > 0) x = 1; else set(x); $o[0] = x$;", 4, False),
        ("for (;;) { x = 7; if (gid.x == 0) break; } $o[0] = x$;", 7, False),
        ("if (false) $o[0] = x$; $o[0] = v.length()$;", 2, False),
    ],
)
def test_a_local_that_may_be_unset_starts_at_zero(run, body, value, is_zeroed):
    assert run(UNSET.format(body))["o"] == [value]
    plan = gs.compile(gs.loads(UNSET.format(body)), optimize=0, validate=False)
    assert ("int x = 0;" in str(plan)) == is_zeroed


KAHAN = """in float a[37]; out float d[1];
kernel sum[1] {
  precise float s = 0.0, c = 0.0;
  for (int i = 0; i < 37; i++) { float y = $a[i]$ - c, t = s + y; c = (t - s) - y; s = t; }
  $d[0] = s - $a[0]$$;
}"""


@levels
def test_precise_keeps_kahans_sum(run, optimize):
    assert run(KAHAN, {"a": [1e8] + [1.0] * 36}, optimize=optimize, validate=True)["d"] == [32]


def test_precise_on_other_targets(gl):
    assert gl.run(gs.loads(KAHAN), {"a": [1e8] + [1.0] * 36}, target="gl")["d"] == [32]
    no_contraction = np.uint32(42).tobytes()
    assert no_contraction in gs.spirv(gs.compile(gs.loads(KAHAN), target="vulkan")[0])
    without = gs.profile("Mali-G76")._replace(extensions=("GL_OES_texture_3D",))
    for device in ("V3D 4.2", without):
        with pytest.raises(gs.LimitError, match=r":3:\d+: error: .* cannot honour `precise`"):
            gs.compile(gs.loads(KAHAN), device=device)


@levels
def test_built_ins_give_32_bits(run, optimize):
    text = """in uint a[2]; out int s[2]; out float f[1]; out int m[4];
    kernel k[1] {
      int w = 10000; float scale = 1000.0;
      $s[0] = bitCount($a[0]$) * w$; $s[1] = findLSB($a[0]$ << 9) * 10000$;
      $f[0] = unpackHalf2x16($a[1]$).x * scale$;
      for (int i = 0; i < 4; ++i) $m[i] = findMSB($a[0]$) + i * 20000$;
    }"""
    result = run(text, {"a": [255, int(np.float16(100).view(np.uint16))]}, optimize=optimize)
    assert [result[name].tolist() for name in "sfm"] == [
        [80000, 90000],
        [1e5],
        [7, 20007, 40007, 60007],
    ]


@pytest.mark.parametrize("mediump", [False, True])
@pytest.mark.parametrize("tile", [1, 2])
def test_optimising_lowers_no_precision(gl, mediump, tile):
    text = """in int a[2]; in float b[2]; temp float t[2]; out int m[2, 3]; out float f[2, 3];
    kernel first[2] { $t[gid.x] = $b[gid.x]$ + 4096.0$; }
    kernel k[2] {
      mediump int small = $a[gid.x]$; mediump float x = $b[gid.x]$; int big = 40000;
      for (int i = 0; i < 3; ++i) {
        int sum = small + i * big; sum += small * (gid.y + 30000);
        $m[gid.x, i] = sum$;
        $f[gid.x, i] = x * float(i * big) + $t[gid.x]$ + $b[0]$$;
      }
    }"""
    inputs, rows = {"a": np.array([3, 5]), "b": np.array([1.0, 3.0])}, np.arange(3)[:, None] * 40000
    wish = gs.Schedule(kernels={"first-k": gs.KernelSchedule(gs.Tile((tile, 1, 1)))})
    with gl.prepare(gs.loads(text), inputs, schedule=wish, mediump=mediump) as prepared:
        result = prepared.run(inputs)
    np.testing.assert_array_equal(result["m"], inputs["a"] * 30001 + rows)
    np.testing.assert_array_equal(result["f"], inputs["b"] * (rows + 1) + 4097)


@levels
@pytest.mark.parametrize("storage", ["buffer", "texture"])
@pytest.mark.parametrize("element", ["float", "vec3"])
def test_fp32_objects_stay_highp_under_mediump(gl, optimize, storage, element):
    text = f"""in {element} a[1000]; out {element} s[1];
    kernel k[1] {{ highp {element} t = {element}(0.0); for (int i = 0; i < 1000; ++i) t += $a[i]$; $s[0] = t$; }}"""
    a = np.full((1000, 3) if element == "vec3" else 1000, 4097.0)
    options = {"mediump": True, "storage": storage, "optimize": optimize}
    assert (gl.run(gs.loads(text), {"a": a}, **options)["s"] == 4097000).all()
    assert not re.search(r"{ float a\[|mediump image", str(gs.compile(gs.loads(text), **options)))


@pytest.mark.parametrize(
    ("body", "is_fenced"),
    [
        ("$t[gid.x] = 1.0$; barrier(); $o[gid.x] = $t[63 - gid.x]$$;", True),
        ("$t[gid.x] = 1.0$; wait(); $t[63 - gid.x] = 2.0$;", True),
        ("for (int i = 0; i < 2; ++i) { barrier(); $o[(gid.x + i) % 64] = 1.0$; }", True),
        ("for (int i = 0; i < 2; ++i, barrier()) $o[(gid.x + i) % 64] = 1.0$;", True),
        ("s[gid.x] = $t[gid.x]$; wait(); $o[gid.x] = s[63 - gid.x] + $t[0]$$;", False),
    ],
)
@pytest.mark.parametrize("storage", ["buffer", "texture"])
def test_a_barrier_orders_objects(body, is_fenced, storage):
    text = f"""inout float t[64]; out float o[64]; shared float s[64]; void wait() {{ barrier(); }}
    kernel k[64] workgroup(64) {{ {body} }}"""
    source = str(gs.compile(gs.loads(text), storage=storage, optimize=0))
    assert bool(re.search(r"groupMemoryBarrier\(\);\s+barrier\(\);", source)) == is_fenced
    assert ("coherent" in source) == is_fenced


def test_a_barrier_orders_two_stores_to_a_cell(run):
    text = """out int o[256, 64];
    kernel k[256, 64] workgroup(256) {
      for (int i = 0; i < 8; ++i) { $o[(gid.x + 37 * i) % 256, gid.y] = i$; barrier(); }
    }"""
    assert (run(text, optimize=0)["o"] == 7).all()


def test_only_barriers_between_touches_are_fenced():
    text = """out float o[64]; shared float s[64]; void wait() { barrier(); }
    kernel k[64] workgroup(64) {
      for (int i = 0; i < 99; ++i) { s[gid.x] = float(i); wait(); }
      $o[gid.x] = s[0]$; barrier(); $o[63 - gid.x] = s[1]$; barrier();
    }"""
    assert str(gs.compile(gs.loads(text), optimize=0)).count("groupMemoryBarrier") == 1


@levels
@pytest.mark.parametrize("element", ["vec4", "vec3", "f16vec4", "f16vec2", "u8vec4", "i16vec3"])
def test_invocations_write_different_fields_of_a_cell(run, element, optimize):
    count, scalar = int(element[-1]), {"u": "uint", "i": "int"}.get(element[0], "float")
    text = f"""out {element} d[5, 2] = 0; out {element} e[5] = 1;
    kernel k[{count}, 5] {{
      $d[gid.y, 1][gid.x] = {scalar}(gid.x + 1)$;
      if (gid.x == 0) $e[gid.y].x += {scalar}(2)$;
      if (gid.x == 1) $e[gid.y].yx[0]++$;
    }}"""
    result = run(text, optimize=optimize, storage="texture")
    assert result["d"].tolist() == [[[0] * count] * 5, [list(range(1, count + 1))] * 5]
    assert result["e"].tolist() == [[3, 2, 1, 1][:count]] * 5


def test_the_checker_tells_fields_apart(run):
    text = "out f16vec4 d[2]; kernel k[2, 2] {{ if (gid.x == 0) $d[gid.y].xy = vec2(1)$; else $d[gid.y].{} = vec2(2)$; }}"
    assert run(text.format("zw"), check=True)["d"].tolist() == [[1, 1, 2, 2]] * 2
    with pytest.raises(gs.CheckError, match="a race on 'd'"):
        run(text.format("yz"), check=True)


def test_invocations_write_different_fields_of_a_shared_vector(run):
    text = """out vec4 d[1]; shared vec4 s;
    kernel k[2] workgroup(2) { if (gid.x == 0) s.xz = vec2(1, 3); else s.wy = vec2(4, 2); barrier(); if (gid.x == 0) $d[0] = s$; }"""
    assert run(text)["d"].tolist() == [[1, 2, 3, 4]]


OWN_CELLS = """param int W = 4; out texture vec4 t[W, 2] = 0;
void put(ivec2 p) { $t[p].r = 1.0$; }
kernel k"""


def test_a_field_of_a_texture_is_written_only_in_an_own_cell(gl):
    text = "param int H = 3; out texture vec4 d[4, H] = 0;\nkernel k[2, H] {{ $d[{}].y = 1.0$; }}"
    own = gl.run(gs.loads(text.format("2 * gid.x + 1, H - 1 - gid.y")))["d"]
    assert own[..., 1].tolist() == [[0, 1, 0, 1]] * 3
    with pytest.raises(gs.CompileError, match=r":2:\d+: error: this writes a field of the texture"):
        gs.compile(gs.loads(text.format("gid.x / 2, gid.y")))


@levels
@pytest.mark.parametrize(
    "kernel",
    [
        "[W, 2] workgroup(2, 2) { $t[ivec2(gl_GlobalInvocationID.xy)].r = 1.0$; }",
        "[W, 2] { put(gid.xy); }",
        "[W, 2] { $t[gid.x, $workload_y$ - 1 - gid.y].r = 1.0$; }",
        "[W * 2] { $t[gid.x % W, gid.x / W].r = 1.0$; }",
        "[W / 2, 2] { for (int i = 0; i < 2; i++) $t[2 * gid.x + i, gid.y].r = 1.0$; }",
    ],
)
def test_an_own_cell_is_recognised_however_it_is_named(gl, kernel, optimize):
    result = gl.run(gs.loads(OWN_CELLS + kernel), optimize=optimize)
    assert result["t"].tolist() == [[[1, 0, 0, 0]] * 4] * 2


@pytest.mark.parametrize(
    "kernel",
    [
        "[W, 2] { put(gid.xy); put(ivec2(0)); }",
        "[W * 2] { $t[gid.x / 2 % W, gid.x / 2 / W].r = 1.0$; }",
        "[W * 2] { $t[gid.x % 2, gid.x / W].r = 1.0$; }",
    ],
)
def test_a_cell_that_only_looks_own_is_refused(kernel):
    with pytest.raises(gs.CompileError, match="this writes a field of the texture"):
        gs.compile(gs.loads(OWN_CELLS + kernel), optimize=0)


# Each is what stands before the kernel, its body, and what it leaves in d.
SAME_EVERYWHERE = {
    "abs wraps": (
        "param int LOW = -2147483648;",
        "$d[0] = float(abs(LOW) < 0)$; $d[1] = float(abs(LOW) % 10)$;",
        [1, -8],
    ),
    "an index wraps back into range": (
        "param int BIG = 2147483647;",
        "$d[0] = 3.0$; $d[BIG + BIG + 3] = 7.0$;",
        [3, 7],
    ),
    "constants that glslang does not fold": (
        "const float DET = determinant(mat2(1.0)); const int BITS = bitCount(255);",
        "$d[0] = DET$; $d[1] = float(BITS)$;",
        [1, 8],
    ),
    "whole powers": (
        "param float X = -2.0;",
        "float e = 3.0; $d[0] = pow(X, e)$; $d[1] = pow(vec2(X, 4.0), vec2(3.0, 0.5)).x$;",
        [-8, -8],
    ),
    "precise results and members": (
        """param float A = 1e8; struct Sum { precise float r; };
        precise float lost() { return (A + 1.0) - A; }""",
        "Sum s; s.r = (A + 1.0) - A; $d[0] = lost()$; $d[1] = s.r$;",
        [0, 0],
    ),
    "a decided ?: keeps its precision": (
        "const bool ON = true; param float M = 700.0;",
        "mediump float m = M; float big = M; $d[0] = (ON ? m : big) * 100.0$; $d[1] = 0.0$;",
        [70000, 0],
    ),
    "a struct starts at zero": (
        "struct Hit { float t; int id; }; Hit filled(Hit h) { h.id = 3; return h; }",
        "Hit h; h = filled(h); $d[0] = h.t$; $d[1] = float(h.id)$;",
        [0, 3],
    ),
}


@levels
@pytest.mark.parametrize("case", SAME_EVERYWHERE)
def test_gives_the_same_everywhere(run, case, optimize):
    head, body, expected = SAME_EVERYWHERE[case]
    text = f"{head} out float d[2]; kernel k[1] {{ {body} }}"
    assert run(text, optimize=optimize)["d"].tolist() == expected


SEARCH = """in int a[8]; out int d[8];
kernel find[8] {
  int v = 0, i = gid.x;
  for (;;) {
    v = $a[i++]$;
    switch (v) { case 1: switch (i) { case 2: continue; } return; default: break; }
    if (v > 6) break;
  }
  $d[gid.x] = v$;
}"""


@levels
def test_a_continue_in_a_switch_keeps_the_loop_exit_fix(run, optimize):
    assert run(SEARCH, {"a": np.arange(8)}, optimize=optimize)["d"].tolist() == [7] * 8


def test_compile_and_run_give_a_device_the_same_shader(device):
    program = gs.loads(SEARCH)
    with device.prepare(program) as prepared:
        assert str(gs.compile(program, device=device)) == str(prepared.plan)


@pytest.mark.parametrize(
    "group", [(1, 4, 1), (1, 2, 2), (2, 1, 2), (1, 1, 1), (2, 1, 1), (1, 2, 1)]
)
def test_each_invocation_of_a_narrow_group_runs_once(run, group):
    text = f"""param int P = 3; out int count[2, 4, 2] = 0; out uvec4 ids[2, 4, 2]; shared int s[4];
    kernel k[2, 4, 2] workgroup{group} {{
      int own = int(gl_LocalInvocationIndex);
      for (int i = 0; i < P; ++i) {{
        if ((int(gl_WorkGroupID.x) + i & 1) == 0) {{ barrier(); s[own] = i; barrier(); atomicAdd($count[gid]$, 1); }}
        else {{ barrier(); atomicAdd($count[gid]$, 1); }}
      }}
      $ids[gid] = uvec4(gl_LocalInvocationID, own)$;
    }}"""
    result, (w, h, d) = run(text), group
    z, y, x = np.indices((2, 4, 2))
    assert (result["count"] == 3).all()
    expected = np.stack([x % w, y % h, z % d, x % w + w * (y % h + h * (z % d))], -1)
    np.testing.assert_array_equal(result["ids"], expected)


@pytest.mark.parametrize("optimize", [0, 1])
@pytest.mark.parametrize(
    "inner",
    [
        "for (int j = i; j > 0 && v[j - 1] > v[j]; --j) { SWAP }",
        "for (int j = i; j > 0; --j) if (v[j] < v[j - 1]) { SWAP }",
        "for (int j = i; j > 0; --j) { float t = v[j], u = v[j - 1]; v[j] = max(t, u); v[j - 1] = min(t, u); }",
    ],
)
def test_insertion_sort_in_a_local_array(run, rng, inner, optimize):
    inner = inner.replace("SWAP", "float t = v[j]; v[j] = v[j - 1]; v[j - 1] = t;")
    text = f"""param int COUNT = 7; in float a[7, 16]; out float o[7, 16];
    kernel k[16] {{
      float v[7];
      for (int i = 0; i < 7; ++i) v[i] = $a[i, gid.x]$;
      for (int i = 1; i < COUNT; ++i) {inner}
      for (int i = 0; i < 7; ++i) $o[i, gid.x] = v[i]$;
    }}"""
    a = rng.random((16, 7), np.float32)
    np.testing.assert_array_equal(run(text, {"a": a}, optimize=optimize)["o"], np.sort(a))


def test_mix_chooses_among_integers_in_glsl_430(gl):
    text = """out ivec2 o[4];
    kernel k[4] {
      bool is_odd = mix(false, true, gid.x % 2 == 1);
      $o[gid.x] = mix(ivec2(gid.x), ivec2(mix(7u, 9u, is_odd)), bvec2(gid.x > 1, true))$;
    }"""
    assert gl.run(gs.loads(text), target="gl")["o"].tolist() == [[0, 7], [1, 9], [7, 7], [9, 9]]
