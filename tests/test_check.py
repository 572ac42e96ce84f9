import json

import pytest

import shaderc_tool as gs
from shaderc_tool.targets.glsl import glslang

TOP = """param int N = 1000; in float a[N]; out float o[N]; shared float s[64];
#define L int(gl_LocalInvocationID.x)
void sync() { barrier(); }
void syncIf(bool wanted) { if (!wanted) return; barrier(); }
float guarded(int i) { if (i >= N) return 0.0; return $a[i]$; }
"""


def findings(body, top=TOP, **options):
    text = f"{top}kernel k[N] workgroup(64) {{ $o[0] = $a[0]$$;\n{body} }}"
    return [
        (d.severity, d.span.line - top.count("\n") - 1, d.message)
        for d in gs.check(gs.loads(text), validate=False, **options)
    ]


@pytest.mark.parametrize(
    ("body", "severity"),
    [
        ("if (L < 32) barrier();", "error"),
        ("if (gid.x >= N) return; barrier();", "error"),
        ("if (L == 0) sync();", "error"),
        ("syncIf(L % 2 == 0);", "error"),
        (
            "bool first = gl_LocalInvocationIndex == 0u; if (first) { barrier(); } else { barrier(); }",
            "error",
        ),
        ("for (int i = L; i < N; i += 64) barrier();", "error"),
        ("for (int i = 0; i < 4; ++i) { if (i > L) break; barrier(); }", "error"),
        ("switch (L) { case 1: barrier(); break; default: break; }", "error"),
        ("if (guarded(gid.x) > 0.0) barrier();", "warning"),
        ("if ($a[L]$ > 0.0) return; sync();", "warning"),
        ("for (int i = 0; i < 4; ++i) { if ($a[L + i]$ > 0.0) continue; barrier(); }", "warning"),
        ("if (gid.x >= N + 24) return; barrier();", "warning"),
        ("for (int i = 0; i < 4; ++i) if (i == L) return; barrier();", "error"),
        ("int v[2]; for (int i = 0; i < 2; ++i) v[i] = L; if (v[1] > 3) barrier();", "warning"),
        ("int n = 1; for (int i = 0; i < 2; ++i) n += L; if (n > 3) barrier();", "error"),
        ("if (N > 5) barrier();", None),
        ("if ($a[gl_WorkGroupID.x]$ > 0.0) return; barrier();", None),
        ("if (gid.x / 64 < N / 100 && gid.y == 0) barrier();", None),
        ("if (gid.x - L < 128) barrier();", None),
        ("if (L < 64) barrier();", None),
        ("float v = guarded(gid.x); barrier(); if (gid.x >= N) return;", None),
        ("for (int i = L; i < N; i += 64) { if ($a[i]$ > 0.0) break; } barrier();", None),
        ("if (L == 0) s[0] = $a[gid.x]$; barrier(); if (s[0] > 0.0) barrier();", None),
        ("syncIf(N > 3);", None),
    ],
)
def test_barriers(body, severity):
    assert [found[0] for found in findings(body)] == [severity] * bool(severity)


def test_errors_stop_compile_too(cli, folder):
    (folder / "k.tmpl").write_text(
        TOP + "kernel k[N] workgroup(64) { if (gid.x >= N) return;\n  barrier(); }"
    )
    assert (
        "k.tmpl:7:3: error: local invocation (0, 0, 0) reaches this barrier()"
        in cli("compile", "k.tmpl", status=1).stderr
    )
    assert cli("compile", "k.tmpl", "-p", "N=1024").stderr == ""


@pytest.mark.parametrize(
    ("body", "is_race"),
    [
        ("s[L] = 1.0; float v = s[(L + 1) % 64];", True),
        ("s[L] = 1.0; float v = s[int($a[L]$)];", True),
        ("if (L == 0) s[0] = 1.0; float v = s[0];", True),
        (
            "s[L] = 1.0; barrier(); for (int w = 32; w > 0; w /= 2) if (L < w) s[L] += s[L + w];",
            True,
        ),
        ("for (int i = 0; i < N; ++i) { s[L] = 1.0; barrier(); float v = s[63 - L]; }", True),
        ("s[L] = 1.0; float v = s[L];", False),
        ("s[L] = 1.0; sync(); float v = s[63 - L];", False),
        (
            "s[L] = 1.0; for (int w = 32; w > 0; w /= 2) { barrier(); if (L < w) s[L] += s[L + w]; }",
            False,
        ),
        ("if ($a[0]$ > 0.0) s[L] = 1.0; else { float v = s[63 - L]; }", False),
    ],
)
def test_shared_memory_races(body, is_race):
    found = findings(body)
    assert [(severity, line) for severity, line, _ in found] == [("warning", 1)] * is_race


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("$o[N] = 1.0$;", "the index 1000 is out of range for 'o'"),
        ("if (L > 0) $o[-1] = 1.0$;", "the index -1 is out of range for 'o'"),
        ("$m[L, 3] = 1.0$;", "the index 3 is out of range for 'm' along y"),
        ("$m[6] = 1.0$;", "the index 6 is out of range for 'm'"),
        ("s[N - 936] = 1.0;", "the index 64 is out of range for a float[64]"),
        ("if (N > 2000) $o[2000] = 1.0$; if (false) $m[9] = 1.0$; $m[5] = 1.0$;", None),
    ],
)
def test_constant_indices(body, message):
    found = findings(body, TOP + "inout float m[2, 3];\n")
    assert [text for severity, _, text in found if severity == "error"] == [message] * bool(message)


def test_unused_declarations():
    top = TOP + "param float gain = 1.0; param int M = 2; in float b[M]; out float never[1];\n"
    assert [message for _, _, message in findings("", top)] == [
        "the parameter 'gain' is unused",
        "the object 'b' is unused",
        "the `out` object 'never' is never written",
    ]


@pytest.mark.parametrize("option", ["half", "mediump"])
def test_fp16(option):
    body = """float sum = 1e5, small = 1e-10; highp float wide = 1e5;
    for (int i = 0; i < N; ++i) { sum += $a[i]$; wide += $a[i]$; float own = 0.0; own += 1.0; }"""
    assert findings(body) == []
    messages = [message for _, _, message in findings(body, **{option: True})]
    assert messages[:2] == [
        "fp16 cannot hold 100000, which becomes infinity",
        "fp16 cannot hold 1e-10, which becomes 0",
    ]
    assert [message[:27] for message in messages[2:]] == ["'sum' accumulates in a loop"]


def test_no_false_alarm_on_the_examples(cli, examples):
    result = cli("check", *examples.rglob("*.tmpl"), "--no-validate", "-Werror")
    assert result.stderr == ""


PLAIN = """#version 310 es
#define SIDE 16
precision highp float;
layout(local_size_x = SIDE, local_size_y = SIDE) in;
layout(std430, binding = 0) readonly buffer In { vec4 data[]; } src;
layout(std430, binding = 1) buffer Out { uint count; float values[]; };
layout(std140, binding = 0) uniform Block { ivec2 size; };
layout(rgba8, binding = 0) writeonly uniform highp image2D picture;
uniform highp sampler2D lookup;
uniform float gain;
shared float tile[SIDE][SIDE];
void main() {
  ivec2 p = ivec2(gl_GlobalInvocationID.xy), l = ivec2(gl_LocalInvocationID.xy);
  tile[l.y][l.x] = src.data[p.x + p.y * size.x].x * gain;
  barrier();
  values[atomicAdd(count, 1u)] = tile[l.x][l.y];
  imageStore(picture, p, texture(lookup, vec2(p)));
}
"""


def test_plain_shaders_for_several_devices(cli, folder):
    text = PLAIN
    (folder / "a.comp").write_text(text)
    result = cli("check", "a.comp", "--device", "Mali-G76", "--device", "Adreno (TM) 640", status=1)
    assert [line.split(None, 1)[1] for line in result.stdout.splitlines()[1:]] == [
        "Mali-G76         FAILS, 1 error",
        "Adreno (TM) 640  ok",
    ]
    assert result.stderr.startswith(
        "a.comp:4:8: error: the invocations per work group of kernel 'main' is 256"
    )

    def only(changed, status):
        (folder / "a.comp").write_text(changed)
        (row,) = json.loads(
            cli("check", "a.comp", "--device", "Adreno (TM) 640", "--json", status=status).stdout
        )["results"]
        return [(d["severity"], d["line"], d["message"][:20]) for d in row["diagnostics"]]

    assert only(text.replace("barrier();", ""), 0) == [("warning", 16, "this reads what anot")]
    assert only(text.replace("barrier();", "if (p.x >= size.x) return; barrier();"), 0) == [
        ("warning", 15, "this condition may d")
    ]
    assert only(text.replace("barrier();", "if (l.x > 3) barrier();"), 1) == [
        ("error", 15, "local invocation (4,")
    ]
    assert only(text.replace("* gain", "* 2"), 1) == [("error", 14, "'*' : wrong operand ")]
    assert only(text.replace("tile[SIDE]", "tile[999]"), 1) == [
        ("error", 4, "the shared memory in")
    ]


def test_our_own_shaders_pass_as_plain_ones(cli, folder, examples):
    for target in ("gles", "vulkan"):
        cli(
            "compile",
            examples / "consumer/enhance.tmpl",
            examples / "softmax.tmpl",
            "-o",
            f"{target}/",
            "--target",
            target,
        )
    assert cli("check", *folder.glob("*/*.comp")).stdout.count(" ok") == 10


def test_many_files_share_a_start_of_glslang_and_keep_their_own_verdicts(cli, folder, monkeypatch):
    text = "#extension GL_EXT_gpu_shader5 : enable\nout int o[1]; kernel k[1] { $o[0] = %s$; }"
    for name, value in {"a": "1", "b": "no_such(1)", "c": "3", "d": "4"}.items():
        (folder / f"{name}.tmpl").write_text(text % value)
    batches, logs_of = [], glslang.logs_of
    monkeypatch.setattr(
        glslang, "logs_of", lambda texts: batches.append(len(texts)) or logs_of(texts)
    )
    report = cli("check", *(f"{name}.tmpl" for name in "abcd"), "--json", status=1).stdout
    assert [row["ok"] for row in json.loads(report)["results"]] == [True, False, True, True]
    assert batches == [4, 1]  # the faulty one goes again, for its positions
