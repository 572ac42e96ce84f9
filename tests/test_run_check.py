import json

import numpy as np
import operations
import pytest

import shaderc_tool as gs

TOP = """in float a[5, 3]; out {0} o[5, 3]; inout int n[2]; temp float t[5, 3];
shared float s[4]; shared vec2 pairs[2][2]; shared int count; float at(int x) {{ return $a[x, gid.y]$; }}
kernel fill[4, 3] {{ $t[gid.xy] = 1.0$; }}
kernel k[5, 3] workgroup(4, 2) {{
  {1}
}}"""
INPUTS = {"a": np.ones((3, 5)), "n": [0, 0]}
WRITE = "$o[gid.xy] = 0.0$; "


@pytest.mark.parametrize(
    ("element", "body", "line", "message"),
    [
        (
            "float",
            "$o[gid.xy] = at(gid.x + int(gid.y == 1))$;",
            2,
            "the index [5, 1] is out of range for 'a' (gid (4, 1, 0) of kernel 'k'; 1 time in all)",
        ),
        ("float", WRITE + "if (gid.x == 0) $o[15 + gid.y] = 1.0$;", 5, "3 times in all"),
        (
            "float",
            WRITE + "if (gid.y == 0) s[gid.x] = 1.0;",
            5,
            "the index [4] is out of range for 's'",
        ),
        (
            "float",
            "if (gid.xy != ivec2(3, 2)) $o[gid.xy] = 1.0$;",
            1,
            "'o' is never written at [3, 2] (1 cell in all)",
        ),
        (
            "float",
            "$o[gid.xy] = gid.y == 2 ? $t[gid.xy]$ : 0.0$;",
            5,
            "'t' is read at [4, 2] before it is written",
        ),
        ("float", WRITE + "$n[0] = gid.x$;", 5, "a race on 'n' at [0]"),
        (
            "float",
            WRITE
            + "if (gid.xy == ivec2(0)) $n[1] = 1$; else if (gid.xy == ivec2(4, 2)) $o[gid.xy] = float($n[1]$)$;",
            5,
            "a race on 'n' at [1]",
        ),
        (
            "float",
            "$o[gid.xy] = gid.xy == ivec2(1) ? sqrt(-at(0)) : 0.0$;",
            5,
            "NaN is written to 'o' at [1, 1]",
        ),
        (
            "texture vec4",
            "$o[gid.xy] = vec4(1)$; $o[gid.xy].z /= at(0) - 1.0$;",
            5,
            "infinity is written",
        ),
        (
            "float16_t",
            "$o[gid.xy] = 20000.0 * float(gid.x)$;",
            5,
            "80000.0 does not fit the element of 'o'",
        ),
        (
            "float",
            WRITE + "s[gid.x % 4] = 1.0;",
            5,
            "two invocations of a group touch the cell with no barrier between them",
        ),
        (
            "float",
            "if (gid.y % 2 == 0) s[gid.x % 4] = 1.0; $o[gid.xy] = s[0] > 2.0 ? 1.0 : 0.0$;",
            5,
            "a race on 's' at [0]",
        ),
        (
            "float",
            "if (gid.xy == ivec2(0)) $n[0] = 1$; barrier(); if (gid.xy == ivec2(1)) $n[0] = 2$;"
            " if (gid.x < 5 && gid.y < 3) $o[gid.xy] = gid.xy == ivec2(0) ? float($n[0]$) : 0.0$;",
            5,
            "a race on 'n' at [0]: two invocations of a group",
        ),
        ("i8vec2", "$o[gid.xy] = ivec2(0, -33 * gid.x)$;", 5, "-132.0 does not fit"),
    ],
)
def test_each_kind_of_bug_is_found_at_its_line(run, element, body, line, message):
    with pytest.raises(gs.CheckError) as caught:
        run(TOP.format(element, body), INPUTS, check=True)
    assert {diagnostic.span.line for diagnostic in caught.value.diagnostics} == {line}
    assert message in str(caught.value)


@pytest.mark.parametrize(
    "body",
    [
        "$o[gid.xy].x = 1.0$; $o[gid.xy].y = $o[gid.xy].x$$; atomicAdd($n[gid.y % 2]$, 1);",
        "$o[gid.xy] = vec2(0)$; if (gid.xy == ivec2(0)) { $n[0] = 1$; atomicAdd($n[0]$, 1); $o[0].x = float($n[0]$)$; }",
        "if (gid.xy == ivec2(0)) $n[0] = 7$; memoryBarrierBuffer(); barrier();"
        " if (gid.x < 5 && gid.y < 3) $o[gid.xy] = vec2(gl_WorkGroupID == uvec3(0) ? $n[0]$ : 0)$;",
        "if (gid.xy == ivec2(0)) $n[0] = 7$; barrier(); if (gid.xy == ivec2(1)) $n[0] = 8$;"
        " if (gid.x < 5 && gid.y < 3) $o[gid.xy] = vec2(0)$;",
        "ivec2 i = ivec2(gl_LocalInvocationID); if (i == ivec2(0)) count = 0;"
        " pairs[i.y][i.x / 2][i.x % 2] = float(i.x); barrier(); atomicAdd(count, 1); barrier();"
        " if (gid.x < 5 && gid.y < 3) $o[gid.xy] = pairs[1 - i.y][1] + float(count)$;",
    ],
)
def test_sound_kernels_pass_with_their_results(run, body):
    checked, plain = (run(TOP.format("vec2", body), INPUTS, check=check) for check in (True, False))
    np.testing.assert_equal(checked, plain)


@pytest.mark.parametrize("name", ["conv_1x1", "softmax_channels", "mean_hw", "depthwise_3x3"])
def test_examples_are_sound(gl, name):
    make, *_, sizes = operations.OPERATIONS[name]
    case = make(*sizes)
    assert case.error(gl.run(case.program, case.inputs, case.params, check=True)["dst"]) < 1e-4


def test_rounds_of_a_repeat_are_separate_dispatches(gl, examples, rng):
    u = rng.random((9, 7))
    checked, plain = (
        gl.run(gs.load(examples / "jacobi.tmpl"), {"u": u}, {"steps": 3}, check=c)
        for c in (True, False)
    )
    np.testing.assert_allclose(checked["u"], plain["u"], 1e-6)


def test_commands(cli, folder, gl):
    (folder / "k.tmpl").write_text(
        "in float a[999]; out float o[1];\nkernel k[1] { float s = 0.0; for (int i = 0; i <= END; ++i) s += $a[i]$; $o[0] = s$; }"
    )
    assert (
        "k.tmpl:2:67: error: the index [999]"
        in cli("run", "--check", "-DEND=999", "-o", "o=o.npy", status=1).stderr
    )
    assert not (folder / "o.npy").exists()
    assert (
        "no bugs found, the same in 3 runs"
        in cli("run", "--check", "--repeat", "3", "-DEND=998").stderr
    )
    report = json.loads(cli("run", "-DEND=998", "--mediump", "--against-fp32", "--json").stdout)
    assert (report["against_fp32"]["o"]["relative_rms"] > 1e-4) == report["lowers_mediump"]
    assert "largest error" in cli("run", "-DEND=998", "--half", "--against-fp32").stdout
    cli("run", "-DEND=998", "--against-fp32", status=2)


def test_repeat_fails_when_runs_differ(cli, folder, monkeypatch):
    """No race is sure to show, so the second run's result is changed on its way to the host."""
    (folder / "k.tmpl").write_text("out int o[2]; kernel k[2] { $o[gid.x] = 5$; }")
    reads, read = iter(range(9)), gs.DeviceArray.read
    monkeypatch.setattr(gs.DeviceArray, "read", lambda self: read(self) + next(reads))
    assert "'o' differs between run 1 and run 2" in cli("run", "--repeat", "2", status=1).stderr
