"""`run --check` on undefined operations, on memory that is read unset, and on append buffers."""

import re

import numpy as np
import pytest

import shaderc_tool as gs
from shaderc_tool.tuning.verifier import findings_of

# In invocation 0, x is -1.5, z is 0.0 and i is 0. In invocation 1 they are 0.5, 2.0 and 1.
HEAD = """in float a[2]; out float o[2];
struct Body { vec3 at; float mass; }; struct Stack { int top; Body bodies[2]; };
kernel k[2] { float x = $a[gid.x]$, z = x + 1.5; int i = gid.x; uint n = 32u - uint(i);
"""
INPUTS = {"a": [-1.5, 0.5]}


def found(run, text, inputs=None):
    with pytest.raises(gs.CheckError) as caught:
        run(text, inputs, check=True)
    return caught.value.diagnostics


# The faulty expression, its finding, words from the help line, and the expression that follows them.
UNDEFINED = [
    ("sqrt(x)", "sqrt(-1.5) is undefined: -1.5 is negative", "max(x, 0.0)", "sqrt(max(x, 0.0))"),
    ("inversesqrt(z)", "inversesqrt(0.0)", "max(x, 1e-4)", "inversesqrt(max(z, 1e-4))"),
    ("log(vec2(1.0, x)).y", "log(-1.5)", "max(x, 1e-4)", "log(max(vec2(1.0, x), 1e-4)).y"),
    ("log2(z)", "log2(0.0)", "max(x, 1e-4)", "log2(max(z, 1e-4))"),
    ("asin(x)", "asin(-1.5)", "clamp(x, -1.0, 1.0)", "asin(clamp(x, -1.0, 1.0))"),
    ("acos(x)", "acos(-1.5)", "clamp(x, -1.0, 1.0)", "acos(clamp(x, -1.0, 1.0))"),
    ("acosh(z)", "acosh(0.0)", "max(x, 1.0)", "acosh(max(z, 1.0))"),
    ("atanh(x + 0.5 * float(1 - i))", "atanh(-1.0)", "clamp(x, -0.999, 0.999)", "atanh(clamp(x, -0.999, 0.999))"),
    ("atan(z, z)", "atan(0.0, 0.0)", "x == 0.0 && y == 0.0 ?", "z == 0.0 && z == 0.0 ? 0.0 : atan(z, z)"),
    ("pow(x, 2.2)", "pow(-1.5, 2.2) is undefined: the base -1.5 is negative", "abs(x)", "pow(abs(x), 2.2)"),
    ("pow(x, float(i + 2))", "pow(-1.5, 2.0)", "constant whole exponent", "pow(x, 2.0)"),
    ("pow(z, x)", "pow(0.0, -1.5)", "max(x, 1e-4)", "pow(max(z, 1e-4), x)"),
    ("mod(vec2(x), z).x", "mod(-1.5, 0.0)", "y != 0.0 ? mod(x, y) : 0.0", "z != 0.0 ? mod(x, z) : 0.0"),
    ("smoothstep(0.25, x, z)", "smoothstep(0.25, -1.5, 0.0)", "1.0 - smoothstep(low, high, x)",
     "x < 0.25 ? 1.0 - smoothstep(x, 0.25, z) : smoothstep(0.25, x, z)"),
    ("clamp(z, 0.0, x)", "clamp(0.0, 0.0, -1.5)", "min(a, b), max(a, b)", "clamp(z, min(0.0, x), max(0.0, x))"),
    ("float(clamp(5, 1, i))", "clamp(5, 1, 0)", "min(a, b), max(a, b)", "float(clamp(5, min(1, i), max(1, i)))"),
    ("normalize(vec3(z)).x", "the vector has length 0", "dot(v, v) > 0.0 ?",
     "(dot(vec3(z), vec3(z)) > 0.0 ? normalize(vec3(z)) : vec3(z)).x"),
    ("inverse(mat2(z))[0].x", "the matrix is singular", "determinant(m) != 0.0 ?",
     "(determinant(mat2(z)) != 0.0 ? inverse(mat2(z)) : mat2(z))[0].x"),
    ("ldexp(x, 129 - i)", "ldexp(-1.5, 129)", "min(exponent, 127)", "ldexp(x, min(129 - i, 127))"),
    ("frexp(1.0 / z, e)", "infinity is not finite", "isinf(x) ? 0.0 : x", "frexp(isinf(1.0 / z) ? 0.0 : 1.0 / z, e)"),
    ("float(uint(x))", "uint(-1.5)", "uint(clamp(x, 0.0, 4e9))", "float(uint(clamp(x, 0.0, 4e9)))"),
    ("float(ivec2(1, x * 2e9).y)", "does not fit an int", "clamp(x, -2e9, 2e9)", "float(int(clamp(x * 2e9, -2e9, 2e9)))"),
    ("float(7 / i)", "7 / 0 is undefined: the divisor is 0", "b != 0 ? a / b : 0", "float(i != 0 ? 7 / i : 0)"),
    ("float((ivec2(7) % ivec2(2, i)).y)", "7 % 0", "b != 0 ? a % b : 0", "float(i != 0 ? 7 % i : 0)"),
    ("float(1u << n)", "1 << 32", "uint(n) < 32u ? x << n : 0u", "float(n < 32u ? 1u << n : 0u)"),
    ("float(8 >> i - 1)", "8 >> -1", "uint(n) < 32u ? x >> n : 0u", "float(uint(i - 1) < 32u ? 8 >> i - 1 : 0)"),
    ("float(bitfieldExtract(n, 25 - i, 8))", "8 bits from bit 25", "32 or less", "float(bitfieldExtract(n, 24 - i, 8))"),
    ("float(bitfieldInsert(n, 1u, 0, i - 1))", "-1 bits from bit 0", "0 or more", "float(bitfieldInsert(n, 1u, 0, i))"),
]  # fmt: skip


def kernel_of(expressions):
    """Each is on a line of its own, from line 4, and its NaN is hidden from the output."""
    lines = (f"s += clamp({each}, 0.0, 1.0);" for each in expressions)
    return (
        HEAD.replace("uint n", "float s = 0.0; int e; uint n")
        + "\n".join(lines)
        + "$o[gid.x] = 0.0$; }"
    )


@pytest.mark.parametrize("rows", [UNDEFINED[:14], UNDEFINED[14:]])
def test_undefined_operations_are_found_and_their_help_works(run, rows):
    findings = found(run, kernel_of(row[0] for row in rows), INPUTS)
    assert [finding.span.line for finding in findings] == list(range(4, 4 + len(rows)))
    for finding, (_, words, advice, _) in zip(findings, rows, strict=True):
        assert words in finding.message
        assert "(gid (0, 0, 0) of kernel 'k'; 1 time in all)" in finding.message
        assert advice in finding.fix
    run(kernel_of(row[3] for row in rows), INPUTS, check=True)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("int q = 9; q /= i; x = float(q);", "9 / 0"),
        ("uvec2 q[2] = uvec2[](uvec2(1), uvec2(3)); q[i] <<= n;", "1 << 32"),
        ("for (int j = 0; j < 3; ++j) x += sqrt(vec4(-z - 1.0)).y;", "6 times in all"),
        ("for (int j = 0; j < 4 / i && j < 1; ++j) x = 0.0;", "4 / 0"),
        (
            "float r = sqrt(x), twice = 2.0 * r; if (z < 1.0) x = twice + r; x += r;",
            "1 time in all",
        ),
        ("x = mix(vec2(0), sqrt(vec2(x)), bvec2(false, true)).y;", "sqrt(-1.5)"),
        ("x = (mat2(1, 2, 3, 4) * sqrt(vec2(x, 1.0))).y;", "sqrt(-1.5)"),
        ("x = mix(0.0, sqrt(x), step(0.0, x));", "sqrt(-1.5)"),
        ("vec2 v = vec2(x); x = v[i + 1];", "the index [2] is out of range for 'v'"),
    ],
)
def test_an_undefined_value_is_found_however_it_is_used(run, body, words):
    (finding,) = found(run, HEAD + body + " $o[gid.x] = 0.0$; }", INPUTS)
    assert (finding.span.line, words in finding.message) == (4, True)


def test_a_nan_that_clamp_would_hide_is_found(run):
    (finding,) = found(run, kernel_of(["z / z"]), INPUTS)
    assert "clamp(NaN, 0.0, 1.0) is undefined" in finding.message
    assert "isnan(x) ? 0.0 : x" in finding.fix
    run(kernel_of(["isnan(z / z) ? 0.0 : z / z"]), INPUTS, check=True)


def test_what_is_defined_or_never_used_is_no_finding(run):
    body = """float s = 0.0, e = 3.0, root = sqrt(x), twice = root * 2.0;
    s += pow(x, 2.0) + pow(x, -e) + pow(z, 0.0) + pow(vec2(x, z), vec2(2.0, 0.5)).x + atan(z);
    s += float(-7 % (i + 2)) + float(uint(x * 0.5)) + float(bitfieldExtract(n, 32, 0));
    int exponent; s += frexp(x, exponent); s += float(exponent);
    s += x > 0.0 ? twice : 0.0;
    if (i != 0 && 8 / i > 1 || x < 0.0 || log(x) > 0.0) s += 1.0;
    if (n < 32u) s += float(1u << n >> 31);
    vec3 c = vec3(x, 0.5, z), curve = 1.055 * pow(c, vec3(1.0 / 2.4)) - 0.055;
    s += dot(mix(c, curve, greaterThan(c, vec3(0.003))), vec3(1)) + curve.g + mix(root, 0.0, x < 0.0);
    $o[gid.x] = s$;
    if (x < 0.0) return;
    $o[gid.x] += root$; }"""
    checked, plain = (run(HEAD + body, INPUTS, check=check)["o"] for check in (True, False))
    np.testing.assert_allclose(checked, plain, 1e-6)


FUNCTIONS = """float total(float v[3], int count) { float s = 0.0; for (int j = 0; j < count; ++j) s += v[j]; return s; }
void fill(out float v[3], int count) { for (int j = 0; j < count; ++j) v[j] = 1.0; }
void push(inout Stack s, float mass) { s.bodies[s.top++].mass = mass; }
Stack empty() { Stack s; s.top = 0; return s; } float kept[2];
"""
WITH_FUNCTIONS = HEAD.replace("kernel", FUNCTIONS + "kernel")


# With COUNT at 2, a part is read that was not written. At 3 it is written, as the help says.
@pytest.mark.parametrize(
    ("body", "line", "words"),
    [
        ("float v[3]; for (int j = 0; j < COUNT; ++j) v[j] = x; x = v[i + 1];", 8, "'v' is read at [2] before it is written (gid (1, 0, 0)"),
        ("int v[2][3]; for (int j = 0; j < COUNT; ++j) v[1][j] = 0; v[1][2 * i]++;", 8, "'v' is read at [1][2]"),
        ("vec3 v[2]; for (int j = 0; j < COUNT; ++j) v[i][j] = x; x = v[i].y; x = v[i].zx.x;", 8, "at [0].zx.x|at [1].zx.x"),
        ("mat3 v[1]; for (int j = 0; j < COUNT; ++j) v[0][j] = vec3(x); x = (v[0] * vec3(1)).x;", 8, "2 times"),
        ("float v[3]; fill(v, COUNT); float w[3] = v; x = total(w, 3);", 3, "'v' is read at [2]"),
        ("Stack s = empty(); for (int j = 1; j < COUNT; ++j) push(s, x); Body b = s.bodies[i]; x = b.mass;", 8, "'b' is read at .mass"),
        ("for (int j = 1; j < COUNT; ++j) kept[j - 1] = x; x = kept[i];", 8, "'kept' is read at [1]"),
        ("for (int j = 0; j < 3; ++j) { float v[1]; if (j < COUNT) v[0] = x; x = v[0]; }", 8, "2 times"),
    ],
)  # fmt: skip
def test_an_array_that_is_read_unset_is_found(run, body, line, words):
    text = WITH_FUNCTIONS + body + " $o[gid.x] = 0.0$; }"
    (finding,) = found(run, text.replace("COUNT", "2"), INPUTS)
    assert finding.span.line == line
    assert any(each in finding.message for each in words.split("|"))
    assert "write the element first" in finding.fix
    run(text.replace("COUNT", "3"), INPUTS, check=True)


def test_arrays_may_be_copied_half_written(run):
    body = """float v[3], w[3] = float[](1.0, 2.0, 3.0); fill(v, 1); x = total(v, 1) + total(w, w.length());
    Stack s = empty(), t = s; push(t, 4.0); s = t; s.bodies[1] = s.bodies[0]; v[1] = modf(2.5, v[2]);
    $o[gid.x] = x + s.bodies[i].mass + total(v, v.length())$; }"""
    assert run(WITH_FUNCTIONS + body, INPUTS, check=True)["o"].tolist() == [14.5, 14.5]


SHARED = """out float o[8]; struct Body { vec3 at; float mass; };
shared uint bins[4]; shared int flag; shared vec4 tile[4]; shared Body bodies[4]; shared float deep[2][1][1][4];
float pick(vec4 all_of[4], int at) { return all_of[at].x; }
kernel k[8] workgroup(4) { int i = int(gl_LocalInvocationID.x); float x = 0.0;
  BODY
  $o[gid.x] = x$; }"""


# Each is mended by the code in brackets, as its help says.
@pytest.mark.parametrize(
    ("body", "line", "words"),
    [
        ("«bins[i] = 0u; barrier();» atomicAdd(bins[3], 1u);", 5, "'bins' is read at [3] before it is written"),
        ("«if (i == 0) flag = 0;» barrier(); x = float(flag);", 5, "'flag' is read before it is written"),
        ("«atomicExchange(flag, 0); barrier();» atomicMax(flag, i);", 5, "8 times in all"),
        ("if (gid.x < 4 «|| true») bins[i] = 0u; barrier(); bins[i] = bins[i] + 1u;", 5, "4 times in all"),
        ("tile[i].xyz = vec3(1); «tile[i].w = 0.0;» barrier(); x = tile[0].x; x = length(tile[0]);", 5, "'tile' is read at [0]"),
        ("bodies[i].at = vec3(1); «bodies[i].mass = 1.0;» barrier(); Body b = bodies[0]; x = b.at.x + b.mass;", 5, "'b' is read at .mass"),
        ("if (i < 3 «+ 1») tile[i] = vec4(1); barrier(); x = pick(tile, i);", 3, "'all_of' is read at [3].x"),
        ("tile[i].y = 1.0; «barrier();» x = tile[i ^ 1].y;", 5, "a race on 'tile'"),
        ("bodies[i] = Body(vec3(0), 1.0); barrier(); bodies[i].mass = 2.0; «barrier();» x = bodies[3 - i].mass;", 5, "a race on 'bodies'"),
        ("deep[1][0][0][i] = 1.0; «barrier();» x = deep[1][0][0][3 - i];", 5, "a race on 'deep'"),
        ("tile[i] = vec4(1); «barrier();» x = pick(tile, i);", 5, "a race on 'tile'"),
    ],
)  # fmt: skip
def test_faults_of_shared_memory(run, body, line, words):
    findings = found(run, SHARED.replace("BODY", re.sub("«.*?»", "", body)))
    assert all(finding.span.line == line and words in finding.message for finding in findings)
    assert re.search(r"barrier\(\)|before any copy", findings[0].fix)
    run(SHARED.replace("BODY", re.sub("[«»]", "", body)), check=True)


APPEND = """in int a[8]; out int count[2] = 0; out int kept[16]CLEAR; temp int before[8];
int next() { return atomicAdd($count[0]$, 1); }
kernel scan[8] { int s = 0; for (int j = 0; j < gid.x; ++j) s += int($a[j]$ > 0); $before[gid.x] = s$; }
kernel k[8] { int x = $a[gid.x]$; BODY }"""
FLAGS = {"a": [1, 0, 2, 3, 0, 0, 1, 0]}


@pytest.mark.parametrize(
    "body",
    [
        "if (x > 0) $kept[atomicAdd($count[0]$, 1)] = x$;",
        "if (x == 0) return; int slot = next(); $kept[2 * slot] = x$; $kept[2 * slot + 1] = x$;",
        "if (x > 0) $kept[x % 2 * 8 + atomicAdd($count[x % 2]$, 1)] = x$;",
        "if (x > 0) $kept[$before[gid.x]$] = x$;",
        "if (gid.x == 0) for (int j = 0, at = 0; j < 8; ++j) { if ($a[j]$ == 0) continue; $kept[at++] = j$; }",
    ],
)
def test_the_unused_cells_of_an_append_buffer_are_no_finding(gl, body):
    gl.run(
        gs.loads(APPEND.replace("CLEAR", "").replace("BODY", body)),
        FLAGS,
        check=True,
        validate=False,
    )


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("if (x > 0) $kept[next() + 1] = x$;", "never written at [0], though the next cell is (1 gap in all)"),
        ("if (x > 0) $kept[gid.x] = next()$;", "12 cells in all"),
        ("$kept[gid.x] = x$;", "8 cells in all"),
    ],
)  # fmt: skip
def test_forgotten_cells_are_still_found(run, body, words):
    text = APPEND.replace("BODY", body)
    (finding,) = found(run, text.replace("CLEAR", ""), FLAGS)
    assert words in finding.message
    assert "`= 0`" in finding.fix
    run(text.replace("CLEAR", " = 0"), FLAGS, check=True)


def test_a_schedule_may_compute_undefined_values_ahead(gl):
    text = """in float a[64, 64]; out float o[64, 64];
    kernel k[64, 64] { float x = $a[gid.xy]$, y = 0.0; if (x > 0.0) y = log(x); $o[gid.xy] = y$; }"""
    inputs = {"a": np.linspace(-1, 1, 4096).reshape(64, 64)}
    compilation = gl.compilation(gs.loads(text), inputs, {}, gl.options(validate=False))
    tiled = gs.Schedule(kernels={"k": gs.KernelSchedule(gs.Tile((2, 2, 1)))})
    assert not findings_of(gl, compilation.with_options(check=True).plan(tiled), inputs)
