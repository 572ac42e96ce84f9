"""Errors name their cause at the user's own token, which `‸` marks here."""

import pytest

import shaderc_tool as gs

TOP = "param int N = 4; in vec4 src[N, N]; out vec4 dst[N, N];\n"


def body(statements):
    return f"kernel k[N, N] {{\n  {statements}\n}}"


OURS = [
    (body("float x = 1.0‸\n  float y;"), "expected ';'"),
    (body("float x = (1.0 + ‸);"), "expected an expression, found ')'"),
    (body("vec4 v = $src[0]‸;"), "close the access with '$'"),
    (body("float x = 1.0 ‸@ 2.0;"), "'@' is not part of GLSL"),
    (body("float x = ‸1.0.0;"), "is not a number"),
    (body("int x = ‸4294967296;"), "does not fit in 32 bits"),
    (body("vec4 v = $‸scr[0]$;"), "did you mean 'src'?"),
    (body("float total; ‸totl = 1.0;"), "did you mean 'total'?"),
    (body("float x = ‸clmap(1.0, 0.0, 1.0);"), "did you mean 'clamp'?"),
    (body("‸vce4 v;"), "unknown type 'vce4'"),
    (body("‸f16vec4 v;"), "compute in vec4"),
    (body("vec4 v = $‸src[0, 0, 0]$;"), "has 2 sizes, but is given 3 indices"),
    (body("vec4 v = $‸src[gid]$;"), "has 2 sizes, but is given 3 indices"),
    (body("vec4 v = $src[‸1.0, 0]$;"), "must be an int or a uint"),
    (body("vec4 v = ‸src[0];"), "only accessed between dollars"),
    (body("vec4 v = $‸src$;"), "needs an index"),
    (body("int i; int j = $‸i$;"), "is a local variable"),
    (body("vec4 v = $‸src[0] + 1.0$;"), "between dollars stands one name"),
    (body("$‸src[0] = vec4(0)$;"), "cannot write to 'src'"),
    (body("$‸src[0]$.x++;"), "cannot write to 'src'"),
    (body("modf(1.0, $‸src[0].x$);"), "cannot write to 'src'"),
    (body("‸N = 3;"), "cannot write to 'N'"),
    (body("$dst[0] ‸= 1.0$;"), "cannot store a float"),
    (body("atomicAdd($‸dst[0].x$, 1);"), "atomics need an int or uint buffer"),
    (body("$‸dst[0] += vec4(1)$;"), "nothing has written or cleared it"),
    (body("$dst[0] = $‸dst[1]$$;"), "nothing has written or cleared it"),
    (body("float a[‸N];"), "'N' is set at run time"),
    (body("const int n = ‸N;"), "remove `const`"),
    (body("switch (1) { case ‸N: break; }"), "'N' is set at run time"),
    (body("int a; float ‸a;"), "already declared"),
    (body("‸barrier();"), "must fix its work group"),
    (body("uint i = ‸gl_LocalInvocationIndex;"), "must fix its work group"),
    (body("int i = $‸iteration$;"), "outside `repeat`"),
    (body("‸break;"), "outside any loop"),
    ("int f(); " + body("‸f();"), "never defined"),
    ("int ‸f() { return f(); }" + body(""), "no recursion"),
    ("void ‸main() {}", "the compiler writes main"),
    ("#‸version 310 es\n", "the compiler writes #version"),
    ("‸uniform float gain;", "param float"),
    ("‸layout(local_size_x = 8) in;", "workgroup(8, 8)"),
    ("kernal k[N] ‸{}", "did you mean 'kernel'?"),
    ("#if ‸N > 2\n#endif\n" + body(""), "#if cannot see 'N'"),
    ("‸#if 1\n", "unterminated #if"),
    ('#include ‸"missing.glsl"\n', "add its folder with -I"),
    ("#‸inclde <a>\n", "did you mean 'include'?"),
    ("‸/* never closed", "never closed"),
    ("in ‸vec5 a[N];", "not an element type"),
    ("in float ‸a[1, 2, 3, 4];", "more than three sizes"),
    ("in float a[‸2.5];", "must be an integer expression"),
    ("in float a[N] = ‸0;", "gets its values from the host"),
    ("out uint8_t a[N] = ‸256;", "does not fit"),
    ("tune int T = {1, 2}; const int U = T; out int a[‸U];", "up to the tuner"),
    ("param int p = ‸0.5;", "but its value is a float"),
    ("param int p = ‸N;", "must be a constant"),
    ("param int ‸workload_x;", "is built in"),
    (body("") + "kernel ‸k[1] {}", "already a kernel"),
    ("out int ‸a[N - 4];" + body(""), "must be at least 1"),
    ("out int ‸a[1 / (N - 4)];" + body(""), "is undefined"),
]
GLSL = [
    (body("float ‸x = 1;"), "cannot convert"),
    (body("vec3 v = vec3(1.0) + vec3(2.0) +\n vec3(3.0) ‸+ vec2(1.0) + vec3(4.0);"), "+"),
    (body("float x = ‸sin(1.0, 2.0);"), "sin"),
    (body("$dst[0] = vec4(1.0)$; if (false) { float x = 2.0 ‸* N; }"), "*"),
    ("float unused() { ‸return vec2(1.0); }" + body(""), "return"),
    ("#define BAD(v) ((v) * mat3(1.0))\n" + body("vec2 v = ‸BAD(vec2(1.0));"), "from this macro"),
]


def check(marked, fragment, action):
    before, _, after = (TOP + marked).partition("‸")
    line, column = before.count("\n") + 1, len(before) - before.rfind("\n")
    with pytest.raises(gs.CompileError) as caught:
        action(gs.loads(before + after))
    heading, quoted, caret, *_ = str(caught.value).splitlines()
    assert heading.startswith(f"kernel.tmpl:{line}:{column}: error: ")
    assert quoted == (before + after).splitlines()[line - 1]
    assert caret.index("^") == column - 1
    assert fragment in str(caught.value)


@pytest.mark.parametrize(("marked", "fragment"), OURS)
def test_found_without_glslang(marked, fragment):
    check(marked, fragment, lambda program: gs.compile(program, validate=False))


@pytest.mark.parametrize(("marked", "fragment"), GLSL)
def test_found_by_glslang(marked, fragment):
    check(marked, fragment, gs.compile)


def test_found_by_the_driver(gl):
    text = "out float o[1];\nkernel k[1] {\n  $o[0] = 1.0$;\n  $o[0] = sin(true)$;\n}"
    with pytest.raises(gs.CompileError, match=r"^kernel\.tmpl:4:\d+: error: .*\[the driver\]"):
        gl.run(gs.loads(text), validate=False)


def test_an_error_in_an_include_is_placed_there(folder):
    (folder / "lib.glsl").write_text("// a library\nfloat f() {\n\treturn 1.0 + true;\n}\n")
    with pytest.raises(gs.CompileError, match=r"^lib\.glsl:3:13: error: .*\n\treturn.*\n\t {11}\^"):
        gs.compile(gs.loads('#include "lib.glsl"\nkernel k[1] { f(); }'))


@pytest.mark.parametrize(
    "statements",
    [
        ["int a = ;", "for (int i = 0; i < ; ++i) { a = 1; }", "int b = 2 3;"],
        ["int a = 1", "int b = 2", "int c = (;"],
        ["x = 1;", "$src[0] = vec4(0)$;", "vec4 v = $dst[1, 2, 3]$;"],
        ["float a = 1;", "int b = 1.0;", "bool c = 2;"],
    ],
)
def test_several_errors_in_one_run(statements):
    with pytest.raises(gs.CompileError) as caught:
        gs.compile(gs.loads(TOP + body("\n".join(statements))))
    assert [diagnostic.span.line for diagnostic in caught.value.diagnostics] == [3, 4, 5]
