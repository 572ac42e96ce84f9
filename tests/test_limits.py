"""Past a stated limit a file is refused by name, and below it the file compiles."""

import resource
import subprocess
import sys

import numpy as np
import pytest

import shaderc_tool as gs


def kernel(body="", top=""):
    return f"""param int P = 1; in int a[8]; out int o[8];\n{top}
    kernel k[8] {{ int x = $a[gid.x]$;\n{body}\n$o[gid.x] = x$; }}"""


def series(first, following, count):
    """`following` makes each line from its own number `{i}` and the one before, `{h}`."""
    return "\n".join([first, *(following.format(i=h + 1, h=h) for h in range(count))])


def nested(opening, inner, closing, depth):
    return opening * depth + inner + closing * depth


LAUGHS = series("#define A0 x++;", "#define A{i}" + " A{h}" * 10, 9)
IN_A_STATEMENT = "expand past the limit of 100,000 tokens or 200 levels"
TOO_DEEP = "nested deeper than the limit of 2,500 levels"
INCLUDES = {"large": "//" + "x" * 700_000, "itself": '#include "itself"', "twice30": ""}
INCLUDES |= {f"twice{i}": f'#include "twice{i + 1}"\n' * 2 for i in range(30)}

REFUSED = {
    "source": (kernel(top="//" + "x" * (2 << 20)), "larger than the limit of 2 MiB"),
    "includes": (kernel(top='#include "large"\n' * 3), "add up to more than the limit of 2 MiB"),
    "doubling includes": (kernel(top='#include "twice0"'), "more than the limit of 2 MiB"),
    "include depth": (kernel(top='#include "itself"'), "nested more than 64 deep"),
    "tokens": (kernel("x++;" * 140_000), "the limit of 400,000 tokens"),
    "tokens from macros": (kernel("A3;" * 3000, LAUGHS), "the limit of 400,000 tokens"),
    "billion laughs": (kernel("A9", LAUGHS), IN_A_STATEMENT),
    "laughs in #if": (kernel("#if A9\n#endif", LAUGHS), IN_A_STATEMENT),
    "doubling arguments": (kernel(nested("D(", "x", ")", 40), "#define D(a) a+a"), IN_A_STATEMENT),
    "squaring arguments": (kernel("D(D(x));", "#define D(a)" + " a" * 20_000), IN_A_STATEMENT),
    "doubling by pasting": (kernel(nested("D(", "x", ")", 40), "#define E(a) a##a\n#define D(a) E(a)"), IN_A_STATEMENT),
    "macro depth": (kernel("M201;", series("#define M0 1", "#define M{i} M{h}", 201)), IN_A_STATEMENT),
    "sum": (kernel("x = x" + " + x" * 2600 + ";"), TOO_DEEP),
    "product": (kernel("x = x" + " * x" * 30_000 + ";"), TOO_DEEP),
    "parentheses": (kernel(f"x = {nested('(', 'x', ')', 20_000)};"), TOO_DEEP),
    "else if": (kernel("if (x > 0) x++; else " * 2600 + ";"), TOO_DEEP),
    "statements": (kernel(nested("if (x > 0) {", "x++;", "}", 501)), "the limit of 500 levels"),
    "array": (kernel("int b[1024][1025];"), "the limit of 1,048,576 elements"),
    "doubling structs": (kernel("S30 s;", series("struct S0 { int a; };", "struct S{i} {{ S{h} a, b; }};", 30)), "the limit of 4,096 members"),
    "size": (kernel(top="temp int t[P" + " + P" * 1000 + "];"), "the limit of 1,000 terms"),
    "doubling sizes": (kernel(top=series("temp int t0[P];", "temp int t{i}[t{h}_w + t{h}_w];", 40)), "the limit of 1,000 terms"),
}  # fmt: skip

BRANCHES = " else ".join(f"if (x == {i}) x = {3 * i};" for i in range(1000))
COMPILED = {
    "sum": kernel("x = x" + " + x" * 1999 + ";"),
    "parentheses": kernel(f"x = {nested('(', 'x', ')', 2000)};"),
    "nested calls": kernel(f"x = {nested('abs(', 'x', ')', 1000)};"),
    "nested ifs": kernel(nested("if (x > 0) { x--;", "x++;", "}", 400)),
    "else if": kernel(BRANCHES),
    "array": kernel("int b[1024][1024]; b[x][0] = 1; x = b[1][0];"),
    "macro depth": kernel("x = M190;", series("#define M0 1", "#define M{i} M{h}", 190)),
    "doubling calls": kernel("f40(x);", series("void f0(int n) { $o[n] = n$; }", "void f{i}(int n) {{ f{h}(n - 1); f{h}(n - 1); }}", 40)),
    "doubling constants": kernel("x = c60;", series("const int c0 = 1;", "const int c{i} = c{h} + c{h};", 60)),
    "unrollable loops": kernel(series("", "for (int i{i} = 0; i{i} < 4; ++i{i})", 20) + "x += $a[i1 + i20]$;"),
}  # fmt: skip


def compile_in_2_gib(folder, text, *arguments):
    """In a process of its own, since an overflow of the C stack would end this one."""
    (folder / "k.tmpl").write_text(text)
    return subprocess.run(
        [sys.executable, "-m", "shaderc_tool", "compile", "k.tmpl", *arguments],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30)),
    )


@pytest.mark.parametrize("case", REFUSED)
def test_past_a_limit(folder, case):
    for name, text in INCLUDES.items():
        (folder / name).write_text(text)
    text, message = REFUSED[case]
    result = compile_in_2_gib(folder, text)
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr.splitlines()[0]
    assert "help: " in result.stderr


@pytest.mark.parametrize("target", ["gles", "opencl"])
@pytest.mark.parametrize("case", COMPILED)
def test_below_the_limits(folder, case, target):
    result = compile_in_2_gib(folder, COMPILED[case], "--target", target)
    assert result.returncode == 0, result.stderr
    assert 0 < len(result.stdout) < 1 << 20


def test_a_long_sum_and_a_long_chain_compute_the_right_values(cl):
    a = np.array([0, 1, 2, 500, 998, 999, 1000, -1])
    for case, expected in ("sum", 2000 * a), ("else if", np.where((a >= 0) & (a < 1000), 3 * a, a)):
        actual = cl.run(gs.loads(COMPILED[case]), {"a": a}, validate=False)["o"]
        np.testing.assert_array_equal(actual, expected)


def test_glslangs_own_limit_is_put_in_plain_words():
    with pytest.raises(gs.CompileError, match=r"nested too deeply to parse \[glslang\]"):
        gs.compile(gs.loads(kernel("x = " + "x > 0 ? 1 : " * 2000 + "0;")), optimize=0)


def in_a_row(pattern, count):
    return "".join(pattern.replace("#", str(i)) for i in range(count))


BRANCHES = {
    "returns": lambda count: (
        "$o[gid.x] = x$;" + in_a_row("if (x == #) { $o[gid.x] = 3 * x$; return; }", count)
    ),
    "cases": lambda count: f"switch (x) {{ {in_a_row('case #: x = 3 * $a[#]$; break;', count)} }}",
    "selects": lambda count: f"x = {in_a_row('x == # ? 3 * $a[#]$ : ', count)} x;",
    "selects without loads": lambda count: f"x = {in_a_row('x == # ? 3 * # : ', count)} x;",
    "else if": lambda count: in_a_row("if (x == #) x = 3 * $a[#]$; else ", count) + ";",
}


def over_a_hundred(body, helper=""):
    return gs.loads(f"""in int a[100]; out int o[100]; {helper}
        kernel k[100] {{ int x = $a[gid.x]$; {body} $o[gid.x] = x$; }}""")


@pytest.mark.parametrize("optimize", [0, 1])
@pytest.mark.parametrize("form", BRANCHES)
def test_branches_are_refused_before_llvmpipe_gets_them_wrong(gl, form, optimize):
    a = np.arange(100)
    actual = gl.run(over_a_hundred(BRANCHES[form](70)), {"a": a}, optimize=optimize)["o"]
    np.testing.assert_array_equal(actual, np.where(a < 70, 3 * a, a))
    program = over_a_hundred(BRANCHES[form](90))
    with pytest.raises(gs.CompileError, match=r"nests 9\d levels deep"):
        gs.compile(program, device="llvmpipe", optimize=optimize, validate=False)
    assert gs.compile(program, device="Mali-G76", optimize=optimize, validate=False).shaders


def test_a_helpers_nesting_adds_to_its_callers():
    helper = f"int f(int x) {{ {nested('if (x > 0) {', 'x++;', '}', 50)} return x; }}"
    program = over_a_hundred(nested("if (x > 1) {", "x = f(x);", "}", 40), helper)
    with pytest.raises(gs.CompileError, match="nests 90 levels deep"):
        gs.compile(program, device="llvmpipe", validate=False)


def with_a_loop_that_breaks(depth, rounds):
    loop = f"for (int i = 0; i < {rounds}; ++i) {{ if (v[i] > 45) break; x += v[i]; }}"
    fill = "int v[30]; for (int i = 0; i < 30; ++i) v[i] = $a[i]$ + gid.x / 4;"
    return over_a_hundred(fill + nested("if (x > 0) { x++;", loop, "}", depth))


def test_a_loop_that_the_driver_unrolls_nests_once_a_round():
    with pytest.raises(gs.CompileError, match="nests 91 levels deep"):
        gs.compile(with_a_loop_that_breaks(60, 30), device="llvmpipe", optimize=0, validate=False)


@pytest.mark.parametrize("tile", [1, 2])
def test_the_deepest_loop_that_is_allowed_is_right(gl, tile):
    schedule, a = (
        gs.Schedule(kernels={"k": gs.KernelSchedule(gs.Tile((tile, 1, 1)))}),
        np.arange(100),
    )
    terms = np.arange(30) + a[:, None] // 4
    with gl.prepare(with_a_loop_that_breaks(41, 30), schedule=schedule, validate=False) as prepared:
        expected = (a + 41 + (terms * (terms <= 45)).sum(1)) * (a > 0)
        np.testing.assert_array_equal(prepared.run({"a": a})["o"], expected)


def test_the_optimiser_nests_no_deeper_than_the_driver_follows(gl):
    exits = "".join(f"if (v[i] == {200 + 7 * at}) break; x += v[i];" for at in range(4))
    loop = f"for (int i = 0; i < 30; ++i) {{ {exits} }}"
    program = over_a_hundred("int v[30]; for (int i = 0; i < 30; ++i) v[i] = $a[i]$;" + loop)
    a = np.arange(100)
    np.testing.assert_array_equal(gl.run(program, {"a": a})["o"], a + 4 * a[:30].sum())


def test_a_long_condition_with_loads_gives_a_shader_in_proportion(gl):
    program = over_a_hundred(f"x = {in_a_row('x == $a[#]$ || ', 60)} false ? 3 * x : x;")
    assert len(gs.compile(program, validate=False).shaders[0].source) < 20_000
    a = np.arange(100)
    np.testing.assert_array_equal(gl.run(program, {"a": a})["o"], np.where(a < 60, 3 * a, a))


def tries_until_refused(monkeypatch, text, message):
    program = gs.loads(text)
    tried, module = set(), program.module

    def counting(macros, tuned=None, *floats):
        tried.add(str(tuned))
        return module(macros, tuned, *floats)

    monkeypatch.setattr(program, "module", counting)
    with pytest.raises(gs.LimitError, match=message):
        gs.compile(program, validate=False)
    return len(tried)


def test_an_excess_that_no_tune_value_changes_ends_the_search(monkeypatch):
    text = "".join(f"tune int T{i} = {{1, 2, 3, 4}};" for i in range(4))
    text += "out texture int o[9999]; kernel k[T0 * T1] { $o[0] = T2 + T3$; }"
    assert tries_until_refused(monkeypatch, text, "is 9999") < 30


def test_an_excess_is_seen_to_last_behind_another_at_its_position(monkeypatch):
    text = "".join(f"tune int T{i} = {{1, 130, 2, 3}}; in int a{i}[1];" for i in range(4))
    text += """out int o[1]; kernel k[1] workgroup(T0 * T1 * T2 * T3) {
      $o[0] = $a0[0]$ + $a1[0]$ + $a2[0]$ + $a3[0]$$; }"""
    assert tries_until_refused(monkeypatch, text, "storage blocks") < 30


def test_the_tune_constant_at_fault_is_changed_before_many_idle_ones():
    tunes = "".join(f"tune int T{i} = {{1, 2, 3, 4}};" for i in range(5))
    text = "tune int G = {4096, 64};" + tunes + "out int o[1]; kernel k[1] workgroup(G) {}"
    assert list(gs.compile(gs.loads(text), validate=False).tuned.values()) == [64, 1, 1, 1, 1, 1]


@pytest.mark.parametrize("group", ["A * B / 2", "max(A, B) * 8"])
def test_tune_values_that_fit_only_together_are_found(group):
    text = f"""tune int A = {{64, 32, 16}}; tune int B = {{64, 32, 16}}; out int o[1];
    kernel k[1] workgroup({group}) {{ $o[0] = 1$; }}"""
    assert gs.compile(gs.loads(text), validate=False).tuned == {"A": 16, "B": 16}
