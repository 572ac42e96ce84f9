"""Help lines of the lints and of `run --check`."""

import numpy as np

from advice.case import code, command, file, top

SHARED = "shared float s[8];"
SUM = "float sum = 0.0; for (int i = 0; i < 99; ++i) sum += $d[i & 7]$;"
ELSE_IFS = "".join(f"if ($d[0]$ == {i}.0) $d[gid.x] = {i}.0$; else " for i in range(80)) + "{}"
TABLE = "const float t[2] = float[](0.0, 1.0); x = t[gid.x & 1];"
SUBGROUPS = """#extension GL_KHR_shader_subgroup_arithmetic : require
inout float d[64]; shared float part[«2→64»];
kernel k[64] workgroup(64) {
  float v = subgroupAdd($d[gid.x]$), sum = 0.0;
  if (subgroupElect()) part[gl_SubgroupID] = v;
  barrier();
  for (uint i = 0u; i < «2u→gl_NumSubgroups»; ++i) sum += part[i];
  $d[gid.x] = sum$;
}"""

LINTS = [
    top("remove it", "«param int N = 1;→»"),
    top("write it, or remove it", "«out float o[1];→»"),
    code("write it, or remove it", "«→$o[gid.x] = 1.0$;»", "out float o[8];"),
    code("remove it, and any writes to it", "«$t[gid.x] = 1.0$;→»", "«temp float t[8];→»"),
    code("let every invocation reach it", "if (gid.x < 4) { $d[gid.x] = 0.0$; «barrier(); }→} barrier();»"),
    code("put a barrier() between the write", "s[gid.x] = 1.0; «→barrier();» float x = s[7 - gid.x];", SHARED),
    code("have the group set all", "«→s[gid.x] = 0.0; barrier();» float x = s[7 - gid.x];", SHARED),
    code("set every element", "float v[2]; v[0] = 1.0; «→v[1] = 1.0;» float x = v[1];"),
    code("each `else if`", f"float x = 0.0; «{ELSE_IFS}→{TABLE}→{ELSE_IFS}» $d[gid.x] = x$;", flags="--device «llvmpipe→llvmpipe→cl»"),
    file("for infinity, write 1.0 / 0.0", "out float o[1] = «1e5→1.0 / 0.0»; kernel k[1] { $o[0] = 1.0$; }", "--half"),
    code("scale the values", "«→→highp» float x = «1e5→1e3→1e5»;", flags="--mediump"),
    code("use 1e-4 or more", "«mediump→mediump→highp» float x = $d[0]$; x += «1e-6→1e-4→1e-6»;"),
    code("use 1e-4 or more", "«→highp» float x = $d[0]$; $d[gid.x] = inversesqrt(x + 1e-6)$;", flags="--mediump"),
    code("sum in a `highp` variable", "«→highp» " + SUM, flags="--mediump"),
    code("declare it `highp`", "«→highp» " + SUM, flags="--half"),
    code("and what is computed from it", "«→highp» float x = float(gid.x * 500); «→highp» float y = x;", flags="--mediump"),
    file("size it for the smallest subgroups", SUBGROUPS, "--device Mali-G76 --target vulkan"),
]  # fmt: skip


def domain(help_, values, expression):
    return code(help_, f"{values}; float kept = float({expression});")


NAN = "float x = 0.0 / 0.0"
DOMAINS = [
    domain("`max(x, 0.0)`", "float x = -1.0", "sqrt(«x→max(x, 0.0)»)"),
    domain("keep it above 0", "float x = 0.0", "log(«x→max(x, 1e-4)»)"),
    domain("`clamp(x, -1.0, 1.0)`", "float x = 2.0", "asin(«x→clamp(x, -1.0, 1.0)»)"),
    domain("`max(x, 1.0)`", "float x = 0.0", "acosh(«x→max(x, 1.0)»)"),
    domain("-0.999, 0.999", "float x = 1.0", "atanh(«x→clamp(x, -0.999, 0.999)»)"),
    domain("atan(y, x)", "float x = 0.0, y = 0.0", "«→x == 0.0 && y == 0.0 ? 0.0 :» atan(y, x)"),
    domain("`abs(x)`", "float x = -1.0", "pow(«x, 2.5→max(x, 0.0), 2.5→abs(x), 2.5→x, 2.0»)"),
    domain("keep the base above 0", "float x = 0.0", "pow(«x→max(x, 1e-4)», -0.5)"),
    domain("mod(x, y)", "float x = 1.0, y = 0.0", "«mod(x, y)→y != 0.0 ? mod(x, y) : 0.0»"),
    domain("isnan(x) ? 0.0 : x", NAN, "min(«x→isnan(x) ? 0.0 : x», 1.0)"),
    domain("for falling edges", "float x = 0.5", "«smoothstep(1.0, 0.0, x)→1.0 - smoothstep(0.0, 1.0, x)»"),
    domain("for falling edges", "float x = 0.5", "«smoothstep(1.0, 1.0, x)→step(1.0, x)»"),
    domain("normalize(v) : v", "vec2 v = vec2(0.0)", "«normalize(v)→dot(v, v) > 0.0 ? normalize(v) : v»"),
    domain("inverse(m) : m", "mat2 m = mat2(0.0)", "«inverse(m)→determinant(m) != 0.0 ? inverse(m) : m»"),
    domain("min(exponent, 127)", "int e = 200", "ldexp(1.0, «e→min(e, 127)»)"),
    domain("isinf(x) ? 0.0 : x", NAN + "; int e", "frexp(«x→isnan(x) || isinf(x) ? 0.0 : x», e)"),
    domain("-2e9, 2e9", "float x = 3e9", "int(«x→clamp(x, -2e9, 2e9)»)"),
    domain("0.0, 4e9", "float x = -2.0", "uint(«x→clamp(x, 0.0, 4e9)»)"),
    domain("put the bounds in order", "float a = 1.0, b = 0.0", "clamp(0.5, «a, b→min(a, b), max(a, b)»)"),
    domain("a / b", "int a = 1, b = 0", "«a / b→b != 0 ? a / b : 0»"),
    domain("a % b", "uint a = 1u, b = 0u", "«a % b→b != 0u ? a % b : 0u»"),
    domain("x << n", "uint x = 1u, n = 32u", "«x << n→uint(n) < 32u ? x << n : 0u»"),
    domain("x >> n", "int x = 1, n = -1", "«x >> n→uint(n) < 32u ? x >> n : 0»"),
    domain("keep the offset and the count", "int x = 1", "bitfieldExtract(x, 30, «4→2»)"),
]  # fmt: skip


def checked(help_, body, top="out float o[8];", flags=""):
    """`a` holds 0 to 7."""
    text = f"in float a[8]; {top} kernel k[8] workgroup(8) {{ float x = $a[gid.x]$; {body} }}"
    line = f"run k.tmpl --check -i a=k.npy {flags}"
    return command(help_, line, tmpl=text, npy=np.arange(8.0))


AT_RUN_TIME = [
    checked("clamp the index", "int i = int(x) + 1; $o[gid.x] = «$a[i]$→$a[clamp(i, 0, 7)]$→i < 8 ? $a[i]$ : 0.0»$;"),
    checked("write the cell first", "if (x > 3.0«→ || true→») $o[gid.x] = x$; $o[gid.x] += x$;", "out float o[8] «→→= 0»;"),
    checked("use an atomic, or write to a second", "} kernel j[256] workgroup(1) { «$n[0] += 1$→atomicAdd($n[0]$, 1)→$m[gid.x] = $n[0]$ + 1$»;", "out int n[1] = 0; «→→out int m[256];»"),
    checked("put a barrier() between the two", "s[gid.x] = x; barrier(); s[gid.x] += x; «→barrier();» $o[gid.x] = s[7 - gid.x]$;", "out float o[8];" + SHARED),
    checked("look for a division by 0", "$o[gid.x] = 1.0 / «x→max(x, 1.0)»$;"),
    checked("clamp the value, or use a wider", "x *= 1e4; $o[gid.x] = «x→min(x, 6e4)→x»$;", "out «float16_t→float16_t→float» o[8];"),
    checked("`shared` memory does not start at zero", "«→s[gid.x] = 0.0; barrier();» $o[gid.x] = s[int(x)]$;", "out float o[8];" + SHARED),
    checked("arrays do not start at zero", "float v[2]; v[0] = x; «→v[1] = x;» $o[gid.x] = v[int(x) & 1]$;"),
    checked("append from cell 0", "if (x > 3.0) $o[atomicAdd($n[0]$, 1) «+ 1→→+ 1»] = x$;", "out int n[1] = 0; out float o[8] «→→= 0»;"),
    checked("cover it with the grid", "$o[gid.x] = x$;", "out float o[«9]→8]→9] = 0»;"),
]  # fmt: skip

CASES = [*LINTS, *DOMAINS, *AT_RUN_TIME]
