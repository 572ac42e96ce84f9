"""What `check` finds by following values: overruns, undefined operations, and 16-bit limits."""

import pytest

import shaderc_tool as gs
from shaderc_tool.devices.renderers import identify
from shaderc_tool.devices.subgroups import subgroup_sizes

HELPERS = """#define L int(gl_LocalInvocationID.x)
shared float s[64]; shared uint bins[16]; shared float tile[8][8]; shared uint total;
uint mask(uint bits) { return (1u << bits) - 1u; }
int wrapped(int i, int end) { if (i >= end) return 0; return i; }
void fill(out float v[4]) { for (int i = 0; i < 4; ++i) v[i] = 1.0; }
void set(inout float x) { x = 1.0; }
"""
KERNEL_FILE = """%s in float a[128]; inout float o[128];
#define DATA(i) $a[i]$
#define KEEP(it) $o[gl_LocalInvocationID.x] = float(it)$
#define UNKNOWN int($a[0]$)
%s kernel k[128] workgroup(64) { KEEP(DATA(0));
%s }"""
PLAIN_SHADER = """#version 310 es
%s
layout(local_size_x = 64) in; uniform highp int count;
layout(std430, binding = 0) buffer B { highp float a[128]; highp float o[]; };
#define DATA(i) a[i]
#define KEEP(it) o[gl_LocalInvocationID.x] = float(it)
#define UNKNOWN count
%s void main() {
%s }"""


def check(text, **options):
    return gs.check(gs.loads(text), validate=False, **options)


@pytest.fixture(params=[KERNEL_FILE, PLAIN_SHADER], ids=["kernel", "plain"])
def expect(request, tmp_path):
    """Checks that a body has one finding, whose severity and message hold this text, or none."""

    def expect_in(body, due, top="", **options):
        path = tmp_path / ("k.tmpl" if request.param is KERNEL_FILE else "k.comp")
        path.write_text(request.param % (top, HELPERS, body))
        found = gs.check(gs.load(path), validate=False, **options)
        texts = [f"{d.severity}: {d.message}" for d in found]
        assert [due and due in text for text in texts] == ([True] if due else []), texts

    return expect_in


@pytest.mark.parametrize(
    ("body", "due"),
    [
        ("const uint BITS = 32u; KEEP(1u << BITS);", "error: '<<' is undefined here: the shift"),
        ("int x = UNKNOWN; x >>= 40; KEEP(x);", "count 40"),
        ("KEEP((ivec2(UNKNOWN) << ivec2(1, -1)).y);", "count -1"),
        ("KEEP(mask(32u));", "count 32"),
        ("KEEP(1 << L);", "in invocation (63, 0, 0)"),
        ("for (int i = 0; i <= 32; ++i) KEEP(UNKNOWN >> i);", "count 32"),
        ("int zero = 0; KEEP(UNKNOWN % zero);", "error: '%' is undefined here: the divisor is 0"),
        ("if (DATA(1) > 0.0) KEEP(UNKNOWN / (2 - 2));", "warning: '/' is undefined"),
        ("for (int i = 0; i < 4; ++i) KEEP(8 / i);", "the divisor is 0"),
        ("KEEP(sqrt(-1.0));", "sqrt() is undefined here: -1 is negative"),
        ("float x = 0.0; KEEP(log(x));", "0 is not positive"),
        ("KEEP(smoothstep(1.0, 0.0, DATA(1)));", "the first edge 1"),
        ("KEEP(clamp(DATA(1), 1.0, 0.0));", "the lower bound 1"),
        ("KEEP(normalize(vec3(0.0)).x);", "length 0"),
        ("KEEP(pow(-2.0, 0.5));", "the base -2"),
        ("KEEP(mask(31u)); KEEP(1 << (L & 31)); KEEP(DATA(1) / 0.0);", None),
        ("if (L < 32) KEEP(1 << L); KEEP(L > 0 ? 8 / L : 0);", None),
        ("const int K = 0; if (K > 0 && UNKNOWN / K > 1) KEEP(1);", None),
        ("const int K = 0; if (UNKNOWN > 0 && K > 0) KEEP(1 / K);", None),
        ("const int K = 0; for (int i = 0; i < K; ++i) KEEP(i / K);", None),
        ("int d = 0; if (DATA(1) > 0.0) d = 2; if (d > 0) KEEP(4 / d);", None),
        ("int d = 0; for (int i = 0; i < UNKNOWN; ++i) ++d; KEEP(4 / d);", None),
        ("float r = log(float(L)); KEEP(L > 0 ? r : 0.0);", None),
    ],
)
def test_undefined_operations(expect, body, due):
    expect(body, due)


V = "float v[4]; fill(v); "


@pytest.mark.parametrize(
    ("body", "due"),
    [
        (V + "for (int i = 0; i <= 4; ++i) KEEP(v[i]);", "error: the index 4 is out of range"),
        (V + "for (int i = 3; i >= 0; i--) KEEP(v[i - 1]);", "the index -1"),
        (V + "for (uint i = 3u; i >= 0u; --i) KEEP(v[i]);", "the index 4294967295"),
        (V + "int i = 0; while (i < 5) { KEEP(v[i]); i++; }", "the index 4"),
        (V + "for (int i = 0; i < 9; ++i) { if (i > 4) break; KEEP(v[i]); }", "the index 4"),
        (V + "if (L > UNKNOWN) return; for (int i = 0; i < 5; ++i) KEEP(v[i]);", "warning: the"),
        (V + "for (int j = 0; j < UNKNOWN; ++j) for (int i = 0; i < 5; ++i) KEEP(v[i]);", "4"),
        (V + "int i = 0; do KEEP(v[i]); while (++i != 5);", "the index 4"),
        ("for (int i = 0; i < 100000; ++i) KEEP(DATA(i));", "the index 128"),
        ("for (int i = 0; i < 100000; ++i) if (i <= 128) KEEP(DATA(i));", "the index 128"),
        ("for (int i = 0; i < 3; ++i) KEEP(DATA(L + 64 * i));", "the index 128"),
        ("s[L + 1] = 1.0;", "the index 64 is out of range for a float[64], in invocation (63,"),
        ("if (L <= 16) bins[L] = 0u;", "the index 16"),
        ("tile[L / 4][L % 4] = 1.0;", "the index 15"),
        (V + "for (int i = 0; i < 9; ++i) if (i < 4) KEEP(v[i]);", None),
        (V + "for (int i = 0; i < 9; ++i) if (i < UNKNOWN) KEEP(v[i]);", None),
        (V + "for (int i = 0; i < 9 && i < UNKNOWN; ++i) KEEP(v[i]);", None),
        (V + "for (int i = 0; i < 9999; ++i) { if (i == 4) break; KEEP(v[i]); }", None),
        (V + "for (int i = 0; i < 9; ++i) { if (v[i] > DATA(1)) break; }", None),
        (V + "for (int i = 0; i < 9; ++i) { if (DATA(1) > 0.0) return; KEEP(v[i]); }", None),
        (V + "for (int i = 0; i < 9; ++i) { if (i >= UNKNOWN) continue; KEEP(v[i]); }", None),
        (V + "for (int i = 0; i < 9; ++i) KEEP(v[wrapped(i, 4)] + v[wrapped(i, UNKNOWN)]);", None),
        (V + "int k = 0; for (int i = 0; i < 9; ++i) if (DATA(i) > 0.0) v[k++] = 0.0;", None),
        (V + "int k = 0; if (L > 3) k = 9; if (L < UNKNOWN) KEEP(v[k]);", None),
        (V + "int k = 0; for (int i = 0; i < L; ++i) ++k; if (L < UNKNOWN) KEEP(v[k]);", None),
        (V + "switch (L) { case 0: case 3: KEEP(v[L]); break; default: break; }", None),
        (V + "switch (UNKNOWN - L) { case 0: KEEP(v[L]); }", None),
        (V + "bool isIn = L < UNKNOWN; KEEP(isIn ? v[L] : 0.0);", None),
        ("if (L >= UNKNOWN) return; bins[L] = 0u;", None),
    ],
)
def test_overruns(expect, body, due):
    expect(body, due)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("$o[gid.xy] = $a[gid.x + 1, gid.y]$$;", "the index 100 is out of range for 'a' along x"),
        (
            "$o[gid.xy] = $a[gid.xy - ivec2(0, 1)]$$;",
            "the index -1 is out of range for 'a' along y",
        ),
        ("barrier(); $o[gid.xy] = $a[0]$$;", "the index 103 is out of range for 'o' along x"),
        ("barrier(); if (gid.x <= W) $o[gid.xy] = $a[0]$$;", "the index 100"),
        ("barrier(); if (gid.x < W) $o[gid.xy] = $a[min(gid.x + 1, W - 1), gid.y]$$;", None),
        ("$o[gid.xy] = $a[$workload_x$ - 1 - gid.x, gid.y]$$;", None),
    ],
)
def test_overruns_through_the_grid(body, message):
    top = "param int W = 100; in float a[W, 16]; out float o[W, 16];"
    found = check(f"{top} kernel k[W, 16] workgroup(8, 8) {{ {body} }}")
    assert [d.message[: len(message or "")] for d in found] == ([message] if message else [])


@pytest.mark.parametrize(
    ("body", "due"),
    [
        ("atomicAdd(bins[UNKNOWN], 1u);", "error: 'bins' is read before it is written"),
        ("KEEP(s[L]); barrier(); s[L] = 1.0;", "'s[0]' is read"),
        ("uint slot = atomicAdd(total, 1u);", "'total' is read"),
        ("s[L] += 1.0;", "'s[0]' is read"),
        ("if (L < 32) s[L] = 1.0; barrier(); KEEP(s[L]);", "'s[63]' is read"),
        ("float v[4]; if (L > 2) KEEP(v[UNKNOWN]);", "'v' is read"),
        ("float v[4]; for (int i = 0; i < 3; ++i) v[i] = 1.0; KEEP(v[3]);", "'v[3]' is read"),
        (
            "float v[4]; if (L > 2) for (int i = 0; i < UNKNOWN; ++i) v[i & 3] += 1.0;",
            "'v' is read",
        ),
        ("if (L < 16) bins[L] = 0u; barrier(); atomicAdd(bins[UNKNOWN], 1u);", None),
        ("s[L * 7 % 64] = 1.0; barrier(); KEEP(s[L]);", None),
        ("tile[L % 8][L / 8] = 1.0; barrier(); KEEP(tile[L / 8][L % 8]);", None),
        ("if (L == 37) for (int i = 0; i < 64; ++i) s[i] = 1.0; barrier(); KEEP(s[L]);", None),
        ("if (DATA(L) > 0.0) s[UNKNOWN] = 1.0; barrier(); KEEP(s[5]);", None),
        ("if (L < 4) s[L] = 1.0; barrier(); if (L < UNKNOWN) KEEP(s[L]);", None),
        ("for (int i = 0; i < UNKNOWN; ++i) { if (i > 0) KEEP(s[L]); s[L] = 1.0; }", None),
        ("if (L < 16) atomicExchange(bins[L], 0u); barrier(); KEEP(bins[3]);", None),
        ("float v[2]; v[1] = 0.0; set(v[0]); KEEP(v[0]);", None),
        ("float v[2]; if (L > 0) v[0] = 1.0; if (L > UNKNOWN) KEEP(v[0]);", None),
        ("float w[2]; for (int i = 0; i < 9; ++i) { w[0] = w[1]; w[1] = DATA(i); }", None),
    ],
)
def test_reads_before_writes(expect, body, due):
    expect(body, due)


MEDIUMP = "precision mediump float;"
SUM = "float sum = 0.0; for (int i = 0; i < %s; ++i) sum += DATA(i & 7); KEEP(sum);"


@pytest.mark.parametrize(
    ("top", "body", "due"),
    [
        (MEDIUMP, SUM % 4096, "'sum' accumulates in a loop"),
        ("", "lowp " + SUM % "UNKNOWN", "'sum' accumulates in a loop"),
        (MEDIUMP, "float x = DATA(1); KEEP(inversesqrt(x + 1e-9));", "fp16 cannot hold 1e-09"),
        (MEDIUMP, "float x = DATA(1); KEEP(max(x, 1e-6));", "1e-06 is subnormal"),
        (MEDIUMP, "float x = DATA(1); if (x < 1e-5) KEEP(x);", "1e-05 is subnormal"),
        (MEDIUMP + "const float EPS = 1e-6;", "float x = DATA(1); KEEP(x + EPS);", "subnormal"),
        ("", "mediump float x = DATA(1); highp float y = x * 1e5; KEEP(y);", "infinity"),
        ("", "mediump float x = float(L * 64) + 0.5; KEEP(x);", "reaches 4032.5 in fp16"),
        ("", "mediump int i = L * 1024;", "reaches 64512, and a mediump int"),
        ("", "for (mediump int i = 0; i < 40000; ++i) {}", "reaches 40000"),
        ("", "mediump int x = L; int y = x * 1024;", "reaches 64512"),
        (MEDIUMP, SUM % 9, None),
        (MEDIUMP, "s[L] = 0.0; for (int i = L; i < 4096; i += 64) s[i % 64] += 1.0;", None),
        (MEDIUMP, "highp " + SUM % 4096, None),
        (MEDIUMP, "highp float x = DATA(1); KEEP(x + 1e-6); KEEP(DATA(1) + 1e-9);", None),
        (MEDIUMP, "float x = DATA(1) * 4096.0; KEEP(x + 1e-4);", None),
        ("", "mediump uint i = uint(L) * 1024u; mediump float x = float(L * 32); KEEP(x);", None),
    ],
)
def test_a_shaders_own_precision(expect, top, body, due):
    expect(body, due, top)


@pytest.mark.parametrize(
    ("body", "option", "due"),
    [
        ("$d[gid.x] = inversesqrt($s[gid.x]$ + 1e-5)$;", "mediump", "1e-05 is subnormal"),
        ("$d[gid.x] = inversesqrt($s[gid.x]$ + 1e-5)$;", "half", None),
        ("$d[gid.x] = $s[gid.x]$ > 0.0 ? 1.0 : 0.0$; $d[gid.x] = 1e-5$;", "half", "1e-05 is sub"),
        (
            "float x = float(gid.x) + 0.5; $d[gid.x] = $s[int(x)]$$;",
            "mediump",
            "this reaches 4031.5",
        ),
        ("float x = float(gid.x) + 0.5; $d[gid.x] = $s[int(x)]$$;", "half", None),
    ],
)
def test_precision_by_option(body, option, due):
    text = f"in float s[4032]; out float d[4032]; kernel k[4032] {{ {body} }}"
    assert check(text) == []
    messages = [d.message[: len(due or "")] for d in check(text, **{option: True})]
    assert messages == ([due] if due else [])


@pytest.mark.parametrize(
    ("body", "due"),
    [
        ("mediump vec2 p = vec2(gl_GlobalInvocationID.xy);", "(4031, 3023, 0), this reaches 4031"),
        ("mediump int i = int(gl_GlobalInvocationID.x);", "this reaches 99999"),
        ("mediump ivec2 p = ivec2(gl_GlobalInvocationID.xy);", None),
        ("uint x = gl_GlobalInvocationID.x; if (x < 1024u) { mediump float p = float(x); }", None),
    ],
)
def test_a_plain_shader_is_taken_to_run_on_a_photograph(tmp_path, body, due):
    (path := tmp_path / "k.comp").write_text(PLAIN_SHADER % ("", "", body))
    found = gs.check(gs.load(path), validate=False)
    assert [due and due in d.message for d in found] == ([True] if due else [])


def test_a_group_of_no_declared_size_may_be_larger_than_one(tmp_path):
    text = PLAIN_SHADER % ("", HELPERS, "s[L] = 1.0; barrier(); KEEP(s[L + 1]);")
    (path := tmp_path / "k.comp").write_text(text.replace("layout(local_size_x = 64) in;", ""))
    assert {d.severity for d in gs.check(gs.load(path), validate=False)} == {"note"}


SUBGROUPS = "#extension GL_KHR_shader_subgroup_arithmetic : require\nshared float part[%d];\n"
BY_ID = "float v = subgroupAdd(DATA(L)); if (subgroupElect()) part[gl_SubgroupID] = v; barrier();"
BY_32 = "float v = subgroupAdd(DATA(L)); int w = L >> 5; if (L % 32 == 0) part[w] = v; barrier();"
TWO = "KEEP(part[0] + part[1]);"
ALL = "for (uint i = 0u; i < gl_NumSubgroups; ++i) KEEP(part[i]);"


@pytest.mark.parametrize(
    ("length", "body", "device", "due"),
    [
        (2, BY_ID + TWO, "Mali-G76", "warning: the index 7 is out of range for a float[2]"),
        (2, BY_ID + TWO, "Adreno 640", "'Adreno 640' have 64 or 128 invocations"),
        (2, BY_32 + TWO, "Mali-G78", "one result for each 32 invocations"),
        (2, BY_ID + TWO, "NVIDIA GeForce RTX 3080", None),
        (2, BY_32 + TWO, "Intel(R) UHD Graphics 630", None),
        (2, BY_ID + TWO, None, None),
        (16, BY_ID + ALL, "Mali-G71", None),
        (16, BY_ID + ALL, "Adreno 640", None),
    ],
)
def test_assumed_subgroup_sizes(expect, length, body, device, due):
    expect(body, due, SUBGROUPS % length, device=device, target="vulkan")


def test_subgroup_sizes_come_from_the_narrowest_row():
    names = "Mali-G72", "Mali-G52", "Immortalis-G720", "Adreno (TM) 750", "Mali-T880"
    assert [subgroup_sizes(identify(name)) for name in names] == [(4,), (8,), (16,), (64, 128), ()]


@pytest.mark.parametrize(
    "head",
    [
        "for (int i = 0; i < 1000; ++i) {",
        "switch (UNKNOWN) { case 0: case 1: case 2:",
        "while (true) {",
    ],
)
def test_deep_nests_are_not_followed_down_every_path(expect, head):
    expect(head * 30 + "KEEP(1);" + "}" * 30, None, MEDIUMP)


def test_compile_only_warns(cli, folder):
    text = "const uint BITS = 32u; out uint d[1]; kernel k[1] { %s $d[0] = 1u << BITS$; }"
    (folder / "k.tmpl").write_text(text % "")
    assert "error: '<<' is undefined" in cli("check", "k.tmpl", "--no-validate", status=1).stderr
    assert "warning: '<<' is undefined" in cli("compile", "k.tmpl", "--no-validate").stderr
    (folder / "k.tmpl").write_text(text % "if (BITS == 32u) $d[0] = 0u$; else")
    assert cli("compile", "k.tmpl", "--no-validate").stderr == ""
