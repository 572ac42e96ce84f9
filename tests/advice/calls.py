"""Imports, calls, `let` and functions over objects."""

from advice.case import code, command, file, top

SCALE = "param int N; param float k; in float src[N]; out float dst[N]; kernel s[N] { $dst[gid.x] = k * $src[gid.x]$$; }"
OBJECTS = "in float a[8]; out float o[8];"
AT = "float at(object m, int i) { return $m[i]$; }"


def calling(help_, text, files=None, flags=""):
    files = {"scale.tmpl": SCALE} | (files or {})
    return command(help_, f"check k.tmpl {flags}", files, tmpl=text)


def scaled(help_, arguments, objects=OBJECTS):
    return calling(help_, f'import "scale.tmpl"; {objects} scale({arguments});')


def chain(count, calls):
    """Files 0 to `count`, each of which calls the one before."""
    call = "f(src = src, dst = dst, k = k);"
    head = "param float k; in float src[8]; out float dst[8];"
    return {"f0.tmpl": SCALE} | {
        f"f{i + 1}.tmpl": f'import "f{i}.tmpl" as f; {head} {call * calls}' for i in range(count)
    }


USE = f"{OBJECTS} scale(src = a, dst = o, k = 2.0);"
MANY = {f"f{i}.tmpl": SCALE for i in range(257)}
WIDE = "".join(f"in float a{i}[8];" for i in range(33))

# fmt: off
CASES = [
    calling("give it one, as in", f'import "my-scale.tmpl"«→ as scale»; {USE}', {"my-scale.tmpl": SCALE}),
    calling("give this one a name with `as`", f'import "scale.tmpl"; import "lib/scale.tmpl"«→ as other»; {USE}', {"lib/scale.tmpl": SCALE}),
    calling("give its path from this file's folder", f'import "«→lib/→»inner.tmpl" as scale; {USE}', {"lib/inner.tmpl": SCALE}, "«→→-I lib»"),
    file("it has add, blur", "import <«qqq→relu»> as f; in vec4 a[2, 2, 2]; out vec4 o[2, 2, 2]; f(src = a, dst = o);"),
    calling("move what they share", f'import "b.tmpl" as scale; {USE}', {"b.tmpl": f'«import "k.tmpl";→» {SCALE}'}),
    calling("call the inner files directly", f'import "f«17→0».tmpl" as scale; {USE}', chain(17, 1)),
    calling("merge some of them", f'import "scale.tmpl"; «{"".join(f"import {chr(34)}{name}{chr(34)};" for name in MANY)}→» {USE}', MANY),
    calling("use `repeat`", f'import "f«11→0».tmpl" as scale; {OBJECTS} «→repeat (2048) {{» scale(src = a, dst = o, k = 2.0); «→}}»', chain(11, 2)),
    calling('add `import "scale.tmpl";`', f'«→import "scale.tmpl";» {USE}'),
    file("add `import <relu>;`", "«→import <relu>;» in vec4 a[2, 2, 2]; out vec4 o[2, 2, 2]; relu(src = a, dst = o);"),
    scaled("write scale(src = …)", "«→src = »a, dst = o, k = 2.0"),
    scaled("remove one", "src = a, dst = o, k = 2.0«, k = 3.0→»"),
    scaled("it has src, dst, N, k", "src = a, dst = o, «factor→k» = 2.0"),
    scaled("name an object that is declared above", "src = «1.0→a», dst = o, k = 2.0"),
    calling("add `temp halfway;` above", f'import "scale.tmpl"; {OBJECTS} «→temp halfway;» scale(src = a, dst = halfway, k = 2.0); «→scale(src = halfway, dst = o, k = 2.0);»'),
    scaled("use two objects", "src = «o→a», dst = o, k = 2.0", "«→in float a[8];» inout float o[8];"),
    scaled("write it first, or declare its element and size", "src = t, dst = o, k = 2.0", "out float o[8]; temp «t→float t[8] = 1.0»;"),
    scaled("declare it `inout`, or give a `temp`", "src = a, dst = o, k = 2.0", "in float a[8]; «in→inout→out» float o[8];"),
    scaled("declare both alike, or convert it", "src = a, dst = o, k = 2.0", "in «vec2→float» a[8]; out float o[8];"),
    scaled("convert it above the call", "src = «a→a_float», dst = o, k = 2.0", "in int a[8]; out float o[8]; «→temp float a_float[$a_w$]; kernel to_a_float[$a_w$] { $a_float[gid.x] = float($a[gid.x]$)$; }»"),
    calling("convert that below the call", 'import "scale.tmpl"; in float a[8]; out unorm8 o[8]; «→temp float o_float[$o_w$];» scale(src = a, dst = «o→o_float», k = 2.0); «→kernel to_o[$o_w$] { $o[gid.x] = $o_float[gid.x]$$; }»'),
    scaled("write an argument as", "src«:→ =» a, dst = o, k = 2.0"),
    calling("with its type, as in", 'import "pair.tmpl"; out float o[2]; pair(o = o, k = «{1.0, 2.0}→float[](1.0, 2.0)»);', {"pair.tmpl": "param float k[2]; out float o[2]; kernel p[2] { $o[gid.x] = k[gid.x]$; }"}),
    calling("a call has no value", f'import "scale.tmpl"; {OBJECTS} «o = →»scale(src = a, k = 2.0«→, dst = o»);'),
    calling("for the library, or", f'import «scale→"scale.tmpl"»; {USE}'),
    top("a `let` has one type", "let «→int »HALF = 4;"),
    code("leave the word out", "«let →»float x = 1.0; $d[gid.x] += x$;"),
    top("declare one object, with its sizes", "temp float t[8]«,→ = 0.0; temp float» u[8] = 0.0; kernel use[8] { $t[gid.x] += $u[gid.x]$$; }"),
    file("pass it to a function", f"{OBJECTS} {AT} kernel k[8] {{ «object m;→$o[gid.x] = at($a$, gid.x)$;» }}"),
    file("write $a$", f"{OBJECTS} {AT} kernel k[8] {{ $o[gid.x] = at(«a→$a$», gid.x)$; }}"),
    scaled("declare both with as many sizes", "src = a, dst = o, k = 2.0", "in float a[«2, 4→8»]; out float o[8];"),
    scaled("add the argument `k = …`", "src = a, dst = o«→, k = 2.0»"),
    scaled("correct its size", "src = a, dst = o, k = 2.0", "in float a[8]; out float o[«9→8»];"),
    scaled("correct the sizes", "src = a, dst = o, k = 2.0", "param int A = 8; param int B = «9→8»; in float a[A]; out float o[B];"),
    scaled("use parameters, constants, objects' sizes and", "src = a, dst = o, k = «$a[0]$→float($a_w$)»"),
    file("write `out vec4 o[W, H];`", "out «o→vec4 o[2, 2]»; kernel k[2, 2] { $o[gid.xy] = vec4(1.0)$; }"),
    calling("move this below such a call", 'import "scale.tmpl"; in float a[8]; out float o[8]; temp t; «→scale(src = a, dst = t, k = 2.0);» kernel k[8] { $o[gid.x] = $t[gid.x]$$; }'),
    calling("call it between two kernels", f'import "scale.tmpl"; {OBJECTS} «kernel k[8] {{→» scale(src = a, dst = o, k = 2.0); «}}→»'),
    calling("for its functions, `#include` it", f'«import "half.tmpl";→#include "half.tmpl"»\n{OBJECTS} kernel k[8] {{ $o[gid.x] = halved($a[gid.x]$)$; }}', {"half.tmpl": "float halved(float x) { return x / 2.0; }"}),
    calling("declare the struct in one file", 'import "first.tmpl";\n«struct P { float y; };→#include "p.glsl"»\nin P a[1]; first(p = a);', {"p.glsl": "struct P { float x; };", "first.tmpl": '#include "p.glsl"\nin P p[1]; out float x[1]; kernel k[1] { $x[0] = $p[0].x$$; }'}),
    calling("move this above the outermost `repeat`", f'import "scale.tmpl"; {OBJECTS} «repeat (2) {{ temp t;→temp t; repeat (2) {{» scale(src = a, dst = t, k = 2.0); scale(src = t, dst = o, k = 2.0); }}'),
    top("write `object m`", "float at(«in →»object m) { return $m[0]$; }"),
    top("define it before its first use", "float at(object m)«;→ { return $m[0]$; }»"),
    file("write an object as `$src$`", f"{OBJECTS} {AT} kernel k[8] {{ $o[gid.x] = at(«0→$a$», gid.x)$; }}"),
    file("pass it fewer different objects", f"{WIDE} out float o[1]; float f(object m, object n) {{ return $m[0]$; }} kernel k[1] {{ «{''.join(f'f($a{i}$, $a{j}$);' for i in range(33) for j in range(33))}→» $o[0] = 1.0$; }}".replace(WIDE, f"«{WIDE}→»")),
]
