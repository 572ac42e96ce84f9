"""Help lines about the text of a kernel file."""

from advice.case import COPY, code, command, file, top

F, I, U = "float x = $d[gid.x]$; ", "int i = int($d[gid.x]$); ", "uint u = uint($d[gid.x]$); "  # noqa: E741
V = "vec4 v = vec4($d[gid.x]$); "
IMAGE = "inout float m[8, 8]; kernel k[8, 8] { %s }"
N = "param int N = 2;"


def doubling(name, count):
    """Macros, of which the last has 2^count terms."""
    lines = [f"#define {name}{i + 1} {name}{i} + {name}{i}" for i in range(count)]
    return "\n".join([f"#define {name}0 1", *lines])


STRUCTS = "".join(f"struct S{i + 1} {{ S{i} a, b; }};" for i in range(20))

PREPROCESSOR = [
    top("end it with */", "/* a comment «→*/»"),
    top("end it with #endif", "#if 1\n«→#endif»"),
    top("write #define F(a, b)", "#define F(«a b→a, b») a"),
    top("write defined(A)", "#if defined(«→A»)\n#endif"),
    top("did you mean 'define'", "#«defin→define» A"),
    top("write #extension NAME : require", "#extension GL_EXT_gpu_shader5 «→: require»"),
    top("remove the line", "«#version 450→»", "«→--target gl»"),
    top("write -DNAME=VALUE", "", "-D«=2→A=2»"),
    code("use a plain `if`", "«#if N > 1\n#endif→if (N > 1) {}→#if N > 1\n#endif»", f"«{N}→{N}→»", "«→→-DN=2»"),
    code("in place of macros", "int i = «M20→0; for (int k = 0; k < 1 << 20; ++k) ++i»;", doubling("M", 20)),
    command('write #include "file.glsl"', "check k.tmpl", tmpl='#include «k.glsl→"k.glsl"»\n' + COPY, glsl=""),
    command("add its folder with -I", "check k.tmpl «→-I lib»", {"lib/a.glsl": ""}, tmpl='#include "a.glsl"\n' + COPY),
    command("includes itself", "check k.tmpl", tmpl='#include "k.glsl"\n' + COPY, glsl='«→#pragma once»\n#include "k.glsl"'),
    command("included often", "check k.tmpl", tmpl='#include "k.glsl"\n' * 200 + COPY, glsl="«→#pragma once»\n//" + "x" * 500_000),
    command("pass large tables as `in` objects", "check k.tmpl", tmpl="«const float t[] = float[](" + "0.12345678, " * 200_000 + "1.0);→»" + COPY),
    code("use functions and loops, and", "int i = 0; «" + "i = M12;" * 40 + "→for (int k = 0; k < 40; ++k) i = 4096;»", doubling("M", 12)),
    command("save the file as UTF-8", "check «wide→k».tmpl", {"wide.tmpl": lambda path: path.write_bytes(b"\xe9" + COPY.encode())}),
]  # fmt: skip

SYNTAX = [
    code("close the access with '$'", "float x = $d[0]«→$»;"),
    code("is it one too many", "float x = $d[0]$ * «$→2.0»;"),
    code("close the access first", "float x = $d[0]« + 1.0$→$ + 1.0»;"),
    file("an object starts with its role", "«→inout» buffer float d[8, 1]; kernel k[8] { $d[gid.x] = 1.0$; }"),
    file("did you mean 'kernel'", COPY.replace("kernel", "«kernal→kernel»")),
    code("write 1, 1u", "int i = «1z→1»;"),
    code("split it into several statements", F + "«x = " + "-(" * 3000 + "x" + ")" * 3000 + ";→x = -x; x = -x;»"),
    code("use functions", "«" + "if (gid.x > 0) {" * 501 + "}" * 501 + "→f();»", "void f() { {} }"),
    top("use arrays", "struct S0 { int a; };«" + STRUCTS + "→struct S1 { S0 a[4]; };»"),
]  # fmt: skip

PICTURE = "in %s m[4, 4]; out vec4 o[4, 4]; kernel k[4, 4] { %s }"
HABITS = [  # from other languages
    code("here it is called 'mix'", F + "x = «lerp→mix»(x, 1.0, 0.5);"),
    code("here it is called 'vec4'", "«float4→vec4» v = «float4→vec4»(1.0);"),
    code("write clamp(x, 0.0, 1.0)", F + "x = «saturate(x)→clamp(x, 0.0, 1.0)»;"),
    file("here it is called 'unorm8vec4'", PICTURE % ("«rgba8→unorm8vec4»", "$o[gid.xy] = $m[gid.xy]$$;")),
    file("here it is called 'f16vec4'", PICTURE % ("«half4→f16vec4»", "$o[gid.xy] = $m[gid.xy]$$;")),
    file("$m[gid.x, gid.y]$ or $m_w$", PICTURE % ("vec4", "$o[gid.xy] = «imageLoad($m$, gid.xy)→$m[gid.x, gid.y]$»$;")),
    file("with x first, as in $m", PICTURE % ("float", "$o[gid.xy] = vec4($m[«gid.y][gid.x→gid.x, gid.y»]$)$;")),
    file("with x first, as in $m", PICTURE % ("vec4", "$o[gid.xy] = $m[«gid.y][gid.x→gid.x, gid.y»]$$;")),
    file("with x first, as in $o", PICTURE % ("vec4", "$o[«gid.y][gid.x→gid.x, gid.y»] = $m[gid.xy]$$;")),
    file("declare one object, with its sizes", "out float o[«2][2→2, 2→2, 2»]; kernel k[4] { $o[gid.x] = 1.0$; }"),
    file("with the sizes of its grid", "out float o[4]; kernel k«(4)→[4]» { $o[gid.x] = 1.0$; }"),
    file("remove this line", COPY + "«k();→»"),
    code("one parameter at a time", "int i = W + H;", "param int W = 2«,→; param int» H = 3;"),
    code("GLSL converts with a call", "float x = «(float)gid.x→float(gid.x)»;"),
    top("has no `static`", "«static →»const float PI = 3.14;"),
    top("has no `typedef`", "«typedef vec4 Color;→#define Color vec4»"),
    top("has no `enum`", "«enum Mode { A, B };→const int A = 0, B = 1;»"),
]  # fmt: skip

DECLARATIONS = [
    file("add one, as in", N + "in float src[N]; out float dst[N]; «→kernel copy[N] { $dst[gid.x] = $src[gid.x]$$; }»"),
    file("write `kernel name[X] { … }`", "out float o[1]; «void main()→kernel name[1]» { $o[0] = 1.0$; }"),
    file("workgroup(64)", "out float o[64]; kernel k[64] «→workgroup(64)» { barrier(); $o[gid.x] = 1.0$; }"),
    file("declare objects as", "«layout(binding = 0) buffer B { float o[]; };→out float o[1];» kernel k[1] { $o[0] = 1.0$; }"),
    code("declare it as `param float gain", "$d[gid.x] *= gain$;", "«uniform float gain;→param float gain = 1.0;»"),
    code("use a scalar, a vector", "float x = «p[0][0]→p[0]»;", "param float p«[2][2]→[4]»;"),
    code("write it as int(…)", "int i = p;", "param int p = «1.5→int(1.5)»;"),
    code("use numbers, constants", "int i = p + N;", N + "param int p = «N→abs(2)»;"),
    code("floats end at 3.4e38", "float x = p;", "param float p = «1e39→1.0 / 0.0»;"),
    file("merge two of them", "out float o[2, 2, «2, 2→2 * 2»]; kernel k[16] { $o[gid.x] = 1.0$; }"),
    file("use float, int, uint", "out «bool→int» o[1]; kernel k[1] { $o[0] = 1$; }"),
    file("use a `param` or a `const`", "«tune int T = {1, 2}→param int T = 1→const int T = 1»; out float o[T]; kernel k[T] { $o[gid.x] = 1.0$; }"),
    file("write = 0", "out vec2 o[1] = «vec2(0.0, 1.0)→0»; kernel k[1] { $o[0].x = 1.0$; }"),
    file("use int parameters", "param «float N = 2.0→int N = 2»; out float o[int(N)]; kernel k[1] { $o[0] = 1.0$; }"),
    file("make it a parameter", f"{N} out float o[«{'+'.join(['(' + '+'.join(['N'] * 99) + ')'] * 60)}→N»]; kernel k[1] {{ $o[0] = 1.0$; }}"),
    code("use a `const int` or a `tune`", "float v[N];", "«param int N = 2→const int N = 2→tune int N = {2, 4}»;"),
    top("use an object", "«float big[100000000];→»"),
    code("remove `const`", "int i = M;", N + "«const→» int M = N;"),
    code("remove `const`", "int i = M;", "int f() { return 1; } «const→» int M = f();"),
    code("remove `const`", "«const→» int i = 0; i = 1;"),
    code("give it one, with `=`", "const int i «→= 1»;"),
    top("remove `const`", "«const→» int f() { return 1; }"),
    top("remove one of the two", "void f(«const out→out» float x) { x = 1.0; }"),
    code("keep one of them", "«lowp→» highp float x = 1.0;"),
    code("remove `highp`", "«highp→» bool b = true;"),
    top("write v[4], for example", "struct S { float v[«→4»]; };"),
    code("give the array a length", "float v[«→4»]; v[gid.x & 3] = 1.0;", flags="--target gl"),
    code("declare it outside the kernel", "«shared float s[8];→» s[gid.x] = 1.0;", "«→shared float s[8];»"),
    code("rename one of the two", "int i; int «i→j»;"),
    code("rename it", "int «gl_x→x»;"),
    top("rename it", "int «gid→id»;"),
    top("rename it", "int «d_w→width»;"),
    file("rename it", COPY + "kernel «K→second»[8] { $o[gid.x] += 1.0$; }"),
    file("rename your own 'iteration'", "const int «iteration→mine» = 1; inout float d[1]; repeat (2) { kernel k[1] { $d[0] += 1.0$; } }"),
    top("remove it", "void f(int a«, void→») {}"),
    top("give both the same", "void f(out int a); void f(«int→out int» a) { a = 1; }"),
    code("give it a body", "f();", "void f()«;→{}»"),
    code("use a loop", "int i = f(3);", "int f(int n) { «return n > 0 ? f(n - 1) : 0;→while (n > 0) --n; return n;» }"),
    code("compute in float", "«double→float» x = 1.0;"),
    code("write 1.0", "float x = float(1.0«lf→»);"),
    code("compute in vec4: accesses convert", "«unorm8vec4→vec4» c = vec4(1.0);"),
    code("did you mean 'float'", "«flaot→float» x = 1.0;"),
    code("declare it before its use", "«→int zzz;» zzz = 1;"),
    code("define it first", "zzz();", "«→void zzz() {}»"),
]  # fmt: skip

ACCESSES = [
    code("convert it with int(…)", F + "x = $d[«x→int(x)»]$;"),
    file("convert it with ivec2(…)", IMAGE % "vec2 p = vec2(gid.xy); $m[«p→ivec2(p)»] = 1.0$;"),
    code("convert it with int(…)", F + V + "x = v[«x→int(x)»];"),
    file("write $m[gid.x, gid.y]$, or one linear index", IMAGE % "float x = «$m[gid]$→$m[gid.x, gid.y]$→$m[gid.x]$»;"),
    code("write $d[gid.x]$", "float x = «d[0]→$d[gid.x]$»;"),
    code("remove the dollars", F + "x = «$x$→x»;"),
    code("write a[i][j]", "float a[2][2]; a«[0, 1]→[0][1]» = 1.0;"),
    file("declare it `inout`", "«in→inout→out» float a[1]; kernel k[1] { $a[0] = 1.0$; }"),
    code("declare it as `buffer int`", "atomicAdd($n[0]$, 1);", "inout «texture→buffer» int n[1];"),
    code("copy it into a local", "«N = 3;→int n = N; n = 3;»", N),
    code("plain arithmetic", "«int n = 0; atomicAdd(n, 1);→if (gid.x == 0) n = 0; barrier(); atomicAdd(n, 1);→int n = 0; n += 1;»", "«→shared int n;→»"),
    code("assign to a variable", F + "«(x + 1.0)→x» = 2.0;"),
    code("name each component once", V + "v.«xx→xy» = vec2(1.0);"),
    code("give it a value where it is declared", "float x«→ = 0.0»; float y = x;"),
    code("set it first, or make it `inout`", "float x = 1.0; f(x);", "void f(«out→out→inout» float x) { «→x = 0.0;→» x += 1.0; }"),
    file("write it first, clear it", "«out→out→out→inout» float o[1] «→→= 0→»; kernel k[1] { «→$o[0] = 0.0$;→» $o[0] += 1.0$; }"),
    code("use a subscript", "mat2 m = mat2(1.0); vec2 c = m«.x→[0]»;"),
    code("did you mean 'size'", "S s = S(1); int i = s.«sise→size»;", "struct S { int size; };"),
    code("it has size", "S s = S(1); int i = s.«q→size»;", "struct S { int size; };"),
    code("a swizzle is one to four letters of xy or rg", "float x = vec2(1.0).«z→y→g»;"),
    code("write vec2(…)", F + "vec2 p = «x.xx→vec2(x)»;"),
    code("for a magnitude", F + "x = «float(x.length())→length(x)»;"),
    code("indices run from 0 to 3", V + "float x = v[«4→3»];"),
    code("indices run from 0 to 7", "float x = $d[«8→7»]$;"),
]  # fmt: skip

TYPES = [
    code("write 1.0", "float x = «1→1.0»;"),
    code("write 1u", "uint u = «1→1u»;"),
    code("write float(…)", I + "float x = «i→float(i)»;"),
    code("convert it with int(…)", F + "int i = «x→int(x)»;"),
    code("choose components, as in .xy", V + "vec2 p = v«→.xy»;"),
    code("convert it with ivec2(…)", V + "ivec2 p = «v→ivec2(v)»;"),
    code("build the value with vec4(…)", "vec4 v = «vec2(1.0)→vec4(vec2(1.0), 0.0, 0.0)»;"),
    code("give a value of the type S", "S s = «1→S(1)»;", "struct S { int a; };"),
    code("pass a variable of the type int", "«float→int» x; f(x);", "void f(out int i) { i = 1; }"),
    code("it takes (float, int)", "f(1.0«→, 1»);", "void f(float x, int i) {}"),
    code("convert the arguments to", "f(«1→1.0», 1);", "void f(float a, int b) {} void f(int a, float b) {}", "--target gl"),
    code("it takes (int, float)", "S s = S(1«→, 1.0»);", "struct S { int a; float b; };"),
    code("it takes 2 values of the type float", "float v[2] = float[2](1.0«→, 2.0»);"),
    code("give it scalars, vectors or matrices", "S s = S(1.0); vec2 p = vec2(s«→.a»);", "struct S { float a; };"),
    code("a matrix must be the only argument", "mat3 m = mat3(mat2(1.0)«, 1.0→»);"),
    code("it has 3 components", "vec3 p = vec3(1.0, 2.0«→, 3.0»);"),
    code("use --target gl", "uvec2 p = unpackDouble2x32(1.0);", flags="«→--target gl»"),
    code("GL_EXT_gpu_shader5", F + "x = «fma(x, x, x)→fma(x, x, x)→x * x + x»;", "«→#extension GL_EXT_gpu_shader5 : require→»"),
    code("as in `x != 0`", I + "if (i«→ != 0») {}"),
    code("as in `x != 0.0`", F + "if (x«→ != 0.0») {}"),
    code("as in `x != 0u`", U + "if (u«→ != 0u») {}"),
    code("as in `x != vec4(0.0)`", V + "if (v«→ != vec4(0.0)») {}"),
    code("compare a number first, as in `x != 0.0`", F + "bool b = !(x«→ != 0.0»);"),
    code("write any(…) or all(…)", "if («→any→all»(bvec2(true))) {}"),
    code("to compare, write ==", I + "if (i «=→==» 1) {}"),
    code("for a vector, use not(…)", "bvec2 b = «!→not»(bvec2(true));"),
    code("for a bool, write &&", "bool b = true «&→&&» false;"),
    code("convert the bool first", "int i = «true→int(true)» + 1;"),
    code("for vectors, write lessThan(a, b)", V + "bvec4 b = «v < v→lessThan(v, v)»;"),
    code("for floats, write mod(a, b)", F + "x = «x % 2.0→mod(x, 2.0)»;"),
    code("it works on int and uint", F + "int i = «x→int(x)» & 1;"),
    code("it works on scalars, vectors", "S s = S(1); int i = s«→.a» + 1;", "struct S { int a; };"),
    code("compare two values of one type", V + "bool b = v == «1.0→vec4(1.0)»;"),
    code("shift by a scalar", "ivec2 p = ivec2(1) << «ivec3(1)→1→ivec2(1)»;"),
    code("their sizes must match", V + "v = v + «v.xy→v»;"),
    code("write `a = int(float(a) * b)`", I + "«i *= 1.5→i = int(float(i) * 1.5)»;"),
    code("write `a = float(a * b)`", F + V + "«x *= v→x = float(x * v)»;"),
    code("give them one type", F + V + "v = x > 0.0 ? v : «x→vec4(x)»;"),
]  # fmt: skip

CONTROL_FLOW = [
    code("convert it with int(…), or use `if`", F + "«switch (x) { default: break; }→switch (int(x)) { default: break; }→if (x > 0.0) {}»"),
    code("convert it with int(…)", I + "switch (i) { case «1.0→int(1.0)»: break; }"),
    code("use `if`", I + "«switch (i) { case N: break; }→if (i == N) {}»", N),
    code("move it before the switch", I + "«→++i;» switch (i) { «++i;→» case 1: break; }"),
    code("remove one of the two", I + "switch (i) { case 1: «case 1:→» break; }"),
    code("between the switch's own braces", I + "switch (i) { case 0: «{ case 1:→case 1: {» break; } }"),
    code("store it in an `out` object", "«return 1.0;→$o[gid.x] = 1.0$;»", "«→out float o[8];»"),
    top("add one", "int f() { return«→ 1»; }"),
    top("add one, or make the function void", "«int→int→void» f() { «→return 1;→» }"),
    top("write `return;`", "void f() { return« 1→»; }"),
]  # fmt: skip

CASES = [*PREPROCESSOR, *SYNTAX, *HABITS, *DECLARATIONS, *ACCESSES, *TYPES, *CONTROL_FLOW]
