"""`printf` and `assert`."""

import json

import numpy as np
import pytest

import shaderc_tool as gs
from shaderc_tool import api
from shaderc_tool.passes.instrument.message_log import MessageLog

MOST = 200


@pytest.fixture
def printed(run, capsys):
    """The lines that kernel text prints under `check`, and its note."""

    def lines(text, inputs=None, **options):
        run(text, inputs, check=True, **options)
        out, err = capsys.readouterr()
        return out.splitlines(), err

    return lines


def test_formats_are_those_of_c(printed):
    text = r"""#define SHOW(x) printf(#x " = %g", x)
    #define ROW "%5d|%-4i|%03u|%#x|%X"
    kernel k[1] {
      printf(ROW, -12, 7, 5u, 255, -1);
      printf("%f %+.2e %8.3g 100%%\n", 1.5, -1234.5, 0.25);
      printf("(%.1f) %v2d %d %d %d", vec3(1, 2, 3), ivec2(-1, 4), true, bvec2(false, true), ~0u);
      printf("$a[0]$ // é /* \"{{ 1 }}\" */ \\ {0} '\t%f", 1.0 / float(gid.x));
      SHOW(0.5 * 3.0);
    }"""
    assert printed(text)[0] == [
        "  -12|7   |005|0xff|FFFFFFFF",
        "1.500000 -1.23e+03     0.25 100%",
        "(1.0, 2.0, 3.0) -1, 4 1 0, 1 4294967295",
        '$a[0]$ // é /* "{{ 1 }}" */ \\ {0} \'\tinf',
        "0.5 * 3.0 = 1.5",
    ]


def test_messages_come_by_dispatch_and_then_by_gid(printed):
    text = """in float a[3, 2]; temp float t[3, 2]; out float o[3, 2];
    float traced(float x) { printf("got %g", x); return 2.0 * x; }
    kernel first[3, 2] { $t[gid.xy] = traced($a[gid.xy]$)$; printf("at %d", gid.xy); }
    repeat (2) { kernel second[3, 2] { $o[gid.xy] = $t[gid.xy]$$; if (gid.x == 2) printf("%d %d", $iteration$, gid.y); } }"""
    first = [line for y, x in np.ndindex(2, 3) for line in (f"got {3 * y + x}", f"at {x}, {y}")]
    lines, note = printed(text, {"a": np.arange(6).reshape(2, 3)}, optimize=1)
    assert lines == [*first, "0 0", "0 1", "1 0", "1 1"] and not note


def test_the_first_by_gid_are_kept(printed):
    text = """kernel few[3] { printf("few"); }
    kernel many[300, 200, 2] { if (gid.y >= 150 && gid.x % 7 == 0) { printf("a %d", gid); printf("b"); } }
    kernel late[5] { printf("late"); }"""
    cells = [(x, y, z) for z in range(2) for y in range(150, 200) for x in range(0, 300, 7)]
    every = ["few"] * 3 + [line for x, y, z in cells for line in (f"a {x}, {y}, {z}", "b")]
    lines, note = printed(text)
    assert lines == every[:MOST] and f"dropped {len(every) + 5 - MOST:,} more" in note


def test_one_invocation_may_fill_the_cap(printed):
    lines, _ = printed('kernel k[64] { for (int i = 0; i < 300; ++i) printf("%d %d", gid.x, i); }')
    assert lines == [f"0 {i}" for i in range(MOST)]


def test_a_kernel_with_barriers_prints_and_is_still_checked(printed):
    text = """shared int s[4]; kernel k[8] workgroup(4) {
      s[gid.x % 4] = gid.x; printf("%d", gid.x); barrier(); printf("then %d", s[3 - gid.x % 4]); }"""
    assert printed(text)[0] == [line for x in range(8) for line in (f"{x}", f"then {x ^ 3}")]
    with pytest.raises(gs.CheckError, match="no barrier"):
        printed(text.replace("barrier();", ""))


def test_a_failed_assertion_names_its_line_and_its_first_gid(run, capsys):
    text = """out int o[900, 3];
    void small(int i) { assert(i < 700, "i is %d", i); }
    kernel k[900, 3] {
      assert(gid.x >= 0); printf("before");
      assert(gid.y != 2);
      small(gid.x); $o[gid.xy] = 1$; }"""
    assert run(text)["o"].all() and not capsys.readouterr().out
    with pytest.raises(gs.CheckError) as caught:
        run(text, check=True)
    assert [(each.span.line, each.message) for each in caught.value.diagnostics] == [
        (2, "the assertion failed: i is 700 (gid (700, 0, 0) of kernel 'k'; 600 times in all)"),
        (5, "the assertion failed (gid (0, 2, 0) of kernel 'k'; 900 times in all)"),
    ]
    assert capsys.readouterr().out == "before\n" * MOST


@pytest.mark.parametrize("check", [False, True])
def test_the_effects_of_arguments_always_happen(run, check):
    text = """out int o[2]; int n = 0; int next() { return ++n; }
    kernel k[2] { int i = 0; printf("%d %d", i++, next()); assert(next() > 0 && ++i > 0); $o[gid.x] = 10 * i + n$; }"""
    assert run(text, check=check)["o"].tolist() == [22, 22]


def test_sixteen_bits_are_shown(printed):
    text = 'param float x = 0.1; kernel k[1] { float y = x; printf("%.6f %d", y, gid.x + 70000); }'
    assert printed(text, mediump=True, mediump_bits=16)[0] == ["0.099976 70000"]


@pytest.mark.parametrize(
    "options", [{"optimize": 0}, {}, {"target": "opencl"}, {"device": "Mali-G76"}]
)
def test_they_leave_no_trace_in_a_shader(options):
    text = """param int N = 64; param float unused = 1.0; in float a[N, N]; in float b[N]; temp float t[N]; out float o[N];
    float only_here(float x) { return x * unused; }
    float twice(float x) { «assert(x >= 0.0 && x < 9.0 || N > 2 ? true : false);» return 2.0 * x; }
    kernel sums[N] { float s = 0.0; for (int i = 0; i < N; ++i) { s += $a[i, gid.x]$; «printf("%f", only_here($b[i]$));» } $t[gid.x] = s$; }
    kernel last[N] { «printf("%d", $a_w$);» $o[gid.x] = twice($t[gid.x]$)$; }
    kernel lone[1] { «printf("%d", gid.y);» $o[0] = 1.0$; }"""
    with_them = text.replace("«", "").replace("»", "")
    without = "".join(part.split("»")[-1] for part in text.split("«"))
    plans = (gs.compile(gs.loads(each), validate=False, **options) for each in (with_them, without))
    assert len(set(map(str, plans))) == 1


def test_a_check_of_optimised_kernels_has_none():
    compilation = api.compilation(
        gs.loads('kernel k[1] { printf("x"); }'), "llvmpipe", {}, check=True
    )
    assert compilation.plan().messages and not compilation.with_options(optimize=1).plan().messages


def test_the_users_own_win(run):
    text = """#define assert(x) $o[1] = x$
    out int o[2]; int printf(int x) { return x + 1; } kernel k[1] { $o[0] = printf(1)$; assert(0); }"""
    assert run(text, check=True)["o"].tolist() == [2, 0]


def test_they_work_in_a_called_file(cli, folder):
    (folder / "inner.tmpl").write_text(
        'param int id; out int o[1]; kernel k[1] { printf("call %d", id); assert(id < 2); $o[0] = id$; }'
    )
    (folder / "k.tmpl").write_text(
        'import "inner.tmpl"; out int a[1]; out int b[1];\ninner(o = a, id = 1);\ninner(o = b, id = 2);'
    )
    result = cli("run", "k.tmpl", "--check", status=1)
    assert result.stdout == "call 1\ncall 2\n" and "kernel 'inner2'; 1 time" in result.stderr


def test_the_command_prints_once_and_keeps_json_clean(cli):
    text = 'kernel k[2] { printf("x %d", gid.x); }'
    assert cli("run", "-", "--check", "--repeat", "2", stdin=text).stdout == "x 0\nx 1\n"
    result = cli("run", "-", "--check", "--json", "--no-validate", stdin=text)
    assert json.loads(result.stdout)["format"] == 1 and "x 0\nx 1\n" in result.stderr


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ('printf("%d", 1.0)', "%d does not show the type float"),
        ('printf("%f", gid)', "%f does not show the type ivec3"),
        ('printf("%v2d", gid)', "shows 2 components"),
        ('printf("%d %d", 1)', "2 fields, and 1 value follows"),
        ('assert(true, "none", 1)', "0 fields"),
        ('printf("%s", 1)', "'%s' is no field"),
        ('printf("%n%*d", 1)', "'%n' is no field"),
        ('printf("5%")', "'%' is no field"),
        ('printf("%99999999999d", 1)', "at most 999"),
        ('printf("%f", mat2(1.0))', "cannot show the type mat2"),
        ('printf("%d", nope)', "unknown name 'nope'"),
        (f'printf("{"%d" * 33}"{", 1" * 33})', "limit of 32"),
        (r'printf("\q")', r"the escape \\q"),
        ('printf("open);', "never closed"),
        ("printf(1)", "needs a format"),
        ("printf()", "needs a format"),
        ("assert()", "needs a condition"),
        ("assert(1)", "must have the type bool"),
        ('assert(true && "why")', "a string is only the format"),
        ('float x = "1"', "a string is only the format"),
        ('int x = printf("a")', "void"),
    ],
)
def test_a_wrong_use_is_an_error_at_its_line(statement, error):
    with pytest.raises(gs.CompileError, match=error) as caught:
        gs.loads(f"kernel k[1] {{\n{statement};\n}}")
    assert caught.value.diagnostics[0].span.line == 2


def test_a_full_log_says_so_and_hides_no_failure(run, capsys, monkeypatch):
    monkeypatch.setattr(MessageLog, "RECORD_WORDS", 20)
    with pytest.raises(gs.CheckError, match=r"failed \(kernel 'k'; 1 time"):
        run(
            'kernel k[1] { for (int i = 0; i < 9; ++i) printf("%d", i); assert(false); }',
            check=True,
        )
    out, err = capsys.readouterr()
    assert out == "0\n1\n2\n" and "dropped 6 more" in err and "overflowed" in err


def test_what_only_a_message_reads_is_used_and_linted():
    text = """param int most = 8; in int debug[2]; out int o[4];
    kernel k[4] { assert(gid.x < most); printf("%d", $debug[1]$); $o[gid.x] = 0$; }"""
    assert not gs.check(gs.loads(text))
    (found,) = gs.check(gs.loads(text.replace("debug[1]", "debug[2]")))
    assert "the index 2 is out of range" in found.message
