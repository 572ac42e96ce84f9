"""Errors name their cause at the user's own token, which `‸` marks here."""

from functools import partial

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
    (body("const int n = N; ‸n = 2;"), "remove `const`"),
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
TYPES = [
    (body("int ‸x = 1.5;"), "convert it with int(…)"),
    (body("vec2 ‸v = vec3(1.0);"), "choose components, as in .xy"),
    (body("int x = 1; x ‸= true;"), "the type bool where int is due"),
    (body("int x = 1; x ‸*= 0.5;"), "write `a = int(float(a) * b)`"),
    (body("vec3 v = vec3(1.0) +\n vec3(3.0) ‸+ vec2(1.0) + vec3(4.0);"), "(vec3, vec2)"),
    (body("float x = 5.0 ‸% 2.0;"), "write mod(a, b)"),
    (body("bool b = gid ‸< gid;"), "write lessThan(a, b)"),
    (body("bool b = true ‸& false;"), "write &&"),
    (body("int x = 1 ‸<< gid;"), "shift by a scalar"),
    (body("bool b = true; b‸++;"), "'++' does not take (bool)"),
    (body("bool b = int[](1) ‸== int[](1, 2);"), "(int[1], int[2])"),
    (body("float x = true ‸? 1.0 : vec2(1.0);"), "the types float and vec2"),
    (body("vec2 v = vec2(1.0); v.‸xx = v;"), "names a component twice"),
    (body("if (‸N) {}"), "must have the type bool, not int"),
    (body("int x = 1; while (x ‸= 2) {}"), "write =="),
    (body("do {} while (‸equal(gid, gid));"), "any(…) or all(…)"),
    (body("switch (‸1.0) { default: break; }"), "needs an int or a uint, not a float"),
    (body("switch (N) { case ‸1.0: break; }"), "must be an int or a uint"),
    (body("int i = 1; switch (N) { case ‸i: break; }"), "must be a constant"),
    (body("switch (N) { case 2: ‸case 1 + 1: break; }"), "already has `case 2`"),
    (body("switch (N) { default: ‸default: break; }"), "already has `default`"),
    (body("switch (N) { ‸break; case 1: break; }"), "before the first label"),
    (body("switch (N) { case 1: if (true) { ‸case 2: break; } }"), "not directly inside"),
    (body("‸return 1;"), "a kernel returns no value"),
    ("float unused() { ‸return vec2(1.0); }" + body(""), "returns the type float"),
    ("float f() { ‸return; }" + body(""), "must return a value"),
    ("float ‸f() {}" + body(""), "has no `return`"),
    (body("int x = gid[‸1.0];"), "must be an int or a uint"),
    ("const int A[2] = int[](1, 2); const int B = A‸[2];" + body(""), "out of range"),
    (body("int n = N.‸length();"), "has no length()"),
    (body("vec3 v = ‸vec3(1.0, 2.0);"), "has 3 components, and these have 2"),
    (body("float x = ‸sin(1.0, 2.0);"), "it takes (float) or (vec2)"),
    (body("vec2 v = ‸step(vec2(1.0), 1.0);"), "does not take (vec2, float)"),
    ("void f(uint a) {} void f(float a) {}" + body("‸f(1);"), "none is best"),
    ("void f(int a); void ‸f(out int a) {}" + body(""), "was declared with"),
    (body("int x = 0; atomicAdd(‸x, 1);"), "objects and shared variables"),
    (body("const int ‸x;"), "has no value"),
    ("int g = 1; const int ‸c = g;" + body(""), "needs a constant expression"),
    (body("void ‸x;"), "cannot have the type void"),
    ("struct S { int ‸a[]; };" + body(""), "needs a length"),
    ("readonly int ‸g;" + body(""), "cannot be `readonly`"),
    ("void f(const out int ‸a) {}" + body(""), "both `const` and `out`"),
    ("#define BAD(v) ((v) * mat3(1.0))\n" + body("vec2 v = ‸BAD(vec2(1.0));"), "from this macro"),
]
ONLY_IN_ES = [
    (body("float x = ‸1;"), "write 1.0"),
    (body("uint x = 2u * ‸3;"), "write 3u"),
    (body("if (false) { float x = 2.0 * ‸N; }"), "does not convert int to float"),
    (body("$dst[0] = ‸ivec4(1)$;"), "write vec4(…)"),
    (body("float x = pow(2.0, ‸2);"), "write 2.0"),
    (body("float x; frexp(2.0, ‸x);"), "pass a variable of the type int"),
    ("float unused() { return ‸0; }" + body(""), "write 0.0"),
    (body("‸dvec2 d;"), "has no doubles"),
    (body("float x = ‸fma(1.0, 2.0, 3.0);"), "GL_EXT_gpu_shader5"),
    (body("vec2 v = float(N).‸xx;"), "write vec2(…)"),
    (body("highp bool ‸b;"), "remove `highp`"),
    (body("int ‸a[];"), "needs a length"),
]
# What an extension brings is checked only in the generated shader.
EXTENDED = "#extension GL_KHR_shader_subgroup_basic : enable\n" + body("$dst[0] = ‸blur(1.0)$;")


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


@pytest.mark.parametrize(("marked", "fragment"), OURS + TYPES)
def test_found_without_glslang(marked, fragment):
    check(marked, fragment, lambda program: gs.compile(program, validate=False))


@pytest.mark.parametrize(("marked", "fragment"), ONLY_IN_ES)
def test_found_only_for_glsl_es(marked, fragment):
    program = gs.loads(TOP + marked.replace("‸", ""))
    assert gs.compile(program, target="gl", validate=False)
    for target in ("gles", "opencl"):
        check(marked, fragment, partial(gs.compile, target=target, validate=False))


def test_found_by_glslang():
    check(EXTENDED, "[glslang]", gs.compile)


def test_found_by_the_driver(gl):
    text = (
        "#extension GL_EXT_none : enable\nout float o[1];\nkernel k[1] {\n  $o[0] = blur(1.0)$;\n}"
    )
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
        ["vec2 a = 1;", "int b = 1.0;", "bool c = 2;"],
        ["float a = 1;", "uint b = 1;", "double c;"],
    ],
)
def test_several_errors_in_one_run(statements):
    with pytest.raises(gs.CompileError) as caught:
        gs.compile(gs.loads(TOP + body("\n".join(statements))))
    assert [diagnostic.span.line for diagnostic in caught.value.diagnostics] == [3, 4, 5]
