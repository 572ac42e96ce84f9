"""Every form of `$…$`, and each case that rewriting text, as LiteRT does, gets wrong."""

import numpy as np
import pytest

import shaderc_tool as gs

M = np.arange(12, dtype=np.int32).reshape(3, 4) * 10
A = np.array([5, 6, 7, 8], np.int32)
CELLS = np.arange(16.0).reshape(4, 4)


@pytest.mark.parametrize("storage", ["buffer", "texture"])
@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("$m[i & 1, y]$", M[2, 1]),
        ("$m[i - 2 << 1, y]$", M[2, 2]),
        ("$m[c ? 0 : 1, y]$", M[2, 1]),
        ("$a[min(i, 3)]$", A[3]),
        ("$a[i == 3 ? 1 : 0]$", A[1]),
        ("$a[$b[i]$.x]$", A[2]),
        ("$b[i].y$", 1),
        ("$b[i][y]$ + $b[i]$[0]", 9),
        ("$a[0]$ // costs 5$\n", A[0]),
        ("$a[0]$ /* $a[1]$ */", A[0]),
        ("$m[uint(i), 1u]$", M[1, 3]),
        ("$m[uvec2(i, y)]$", M[2, 3]),
        ("$m[(y, 5)]$", M[1, 1]),
        ("$m_w$ * 100 + $m_h$ * 10 + $m_d$", 431),
        ("$workload_x$ + $workload_z$", 2),
        ("i-$neg$", 6),
        ("-$neg$ - -$neg$ + - -$neg$", -3),
    ],
)
def test_reads(run, storage, expression, expected):
    text = f"""param int neg = -3;
    in int m[4, 3]; in int a[4]; in ivec4 b[4]; out int o[1];
    kernel k[1] {{ int i = 3 + gid.x, y = 2; bool c = i < 0; $o[0] = {expression}$; }}"""
    inputs = {"m": M, "a": A, "b": np.tile([2, 1, 7, 0], (4, 1))}
    assert run(text, inputs, storage=storage, inline=True)["o"] == [expected]


@pytest.mark.parametrize("declared", ["vec4", "f16vec4", "texture vec4"])
@pytest.mark.parametrize(
    ("statement", "equivalent"),
    [
        ("p = $half[i++]$; $half[i] = p$;", "h[2] = h[1]"),
        ("$half[i++] += p$; $half[i] = q$;", "h[1] += 1; h[2] = 2"),
        ("$half[0] = p + q$;", "h[0] = 3"),
        ("$half[0]$ += p;", "h[0] += 1"),
        ("$half[0]$ = q;", "h[0] = 2"),
        ("$half[i] *= 2.0 + 1.0$;", "h[1] *= 3"),
        ("$half[i] -= p - q$;", "h[1] += 1"),
        ("$half[i] *= mat4(2.0)$;", "h[1] *= 2"),
        ("$half[i].rg = q.xy$;", "h[1, :2] = 2"),
        ("$half[i]$.w = 9.0;", "h[1, 3] = 9"),
        ("$half[i].wzy.y /= 2.0$;", "h[1, 2] /= 2"),
        ("$half[i++][i++] = 9.0$; $half[i].x = 0.0$;", "h[1, 2] = 9; h[3, 0] = 0"),
        ("$half[0] = $half[i]++$$;", "h[0] = h[1]; h[1] += 1"),
        ("$half[0] = $--half[i]$$;", "h[1] -= 1; h[0] = h[1]"),
        ("$half[0].x = ++$half[i]$.y$;", "h[1, 1] += 1; h[0, 0] = h[1, 1]"),
        ("$half[0].x$ = $half[0].y$ = 9.0;", "h[0, :2] = 9"),
        ("$half[0] = $half[1] = q$$;", "h[:2] = 2"),
        ("if (i > 5 && ($half[0].x = 9.0$) > 0.0) return;", "pass"),
        ("i > 0 ? $half[0] = p$ : $half[1] = q$;", "h[0] = 1"),
        ("for ($half[0].x = 0.0$; $half[0].x++$ < 2.0; $half[1] += p$) {}", "h[0,0]=3; h[1]+=2"),
        ("twice($half[i++]$); $half[i].x = 0.0$;", "h[1] *= 2; h[2, 0] = 0"),
        ("$half[0].x = modf(7.5, $half[i].y$)$;", "h[0, 0] = 0.5; h[1, 1] = 7"),
        ("$half[int($half[0].y$)] += p$;", "h[1] += 1"),
    ],
)
def test_updates(run, declared, statement, equivalent):
    text = f"""inout {declared} half[4];
    void twice(inout vec4 v) {{ v *= 2.0; }}
    kernel k[1] {{ int i = 1 + gid.x; vec4 p = vec4(1.0), q = vec4(2.0); {statement} }}"""
    expected = CELLS.copy()
    exec(equivalent, {"h": expected})
    np.testing.assert_array_equal(run(text, {"half": CELLS})["half"], expected)


@pytest.mark.parametrize("statement", ["$o[0] = $m[i,,y]$$;", "$o[0] = $;", "$o[] = 1$;", "$$;"])
def test_malformed_accesses_are_refused(statement):
    with pytest.raises(gs.CompileError, match=r"kernel\.tmpl:2:\d+: error"):
        gs.loads(f"in int m[4, 3]; out int o[1];\nkernel k[1] {{ int i, y; {statement} }}")


@pytest.mark.parametrize("inline", [False, True])
def test_numbers_keep_their_exact_value(run, inline):
    text = """
    param float tiny = 1e-10; param float third = 1.0 / 3.0; param float endless = -1.0 / 0.0;
    param float huge; param uint big = 4000000000u; param int least = -2147483648;
    out float f[4]; out uint u[1]; out int i[1];
    kernel k[1] {
      $f[0] = $tiny$$; $f[1] = third$; $f[2] = endless$; $f[3] = huge$;
      $u[0] = $big$$; $i[0] = 1 + $least$$;
    }"""
    result = run(text, params={"huge": "inf"}, inline=inline, validate=True)
    np.testing.assert_array_equal(result["f"], np.float32([1e-10, 1 / 3, -np.inf, np.inf]))
    assert (result["u"], result["i"]) == ([4_000_000_000], [1 - 2**31])


def test_narrow_integer_buffers_are_packed(run):
    text = """in int8_t a[5]; in uint16_t b[5]; out int o[5];
    kernel k[5] { $o[gid.x] = $a[gid.x]$ + int($b[gid.x]$)$; }"""
    a, b = np.int8([-1, 2, -3, 4, -128]), np.uint16([1, 65535, 3, 40000, 5])
    np.testing.assert_array_equal(run(text, {"a": a, "b": b})["o"], a + b.astype(int))


@pytest.mark.parametrize("text", ["param int m_w; in int m[4];", "in int m[4]; param int m_w;"])
def test_a_parameter_cannot_replace_a_size(text):
    with pytest.raises(gs.CompileError, match=r"'m_w' is (also )?a size of 'm'"):
        gs.loads(text + "kernel k[1] {}")


def test_a_declared_group_over_the_limit_is_not_halved():
    program = gs.loads("out int o[1]; kernel k[64, 64] workgroup(16, 16) { $o[0] = 1$; }")
    with pytest.raises(gs.LimitError, match="is 256, over the limit of 128"):
        gs.compile(program)
    assert gs.compile(program, device="Adreno (TM) 640")[0].workgroup == (16, 16, 1)


def test_atomics_on_cells_of_three_components(run):
    text = """out ivec3 v[2] = 0;
    kernel k[6] { atomicAdd($v[0].z$, 1); atomicAdd($v[1]$[gid.x % 3], gid.x); }"""
    assert run(text, {})["v"].tolist() == [[0, 0, 6], [3, 5, 7]]


def test_atomics(run, rng):
    values = rng.integers(0, 16, 1001)
    text = """param int N; in int a[N]; out uint counts[4, 4] = 0; out int most[1] = -5;
    kernel k[N] { atomicAdd($counts[$a[gid.x]$]$, 1u); atomicMax($most[0]$, $a[gid.x]$); }"""
    for _ in range(2):
        result = run(text, {"a": values}, storage="texture")
        np.testing.assert_array_equal(result["counts"].ravel(), np.bincount(values))
        assert result["most"] == [15]
