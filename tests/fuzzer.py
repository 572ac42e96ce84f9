"""Feeds the compiler mutated kernels. It may compile or refuse them, but not crash or stall.

python tests/fuzzer.py SECONDS [SEED]
"""

import re
import signal
import sys
import time
import traceback
from collections import Counter
from functools import cache
from pathlib import Path
from typing import NamedTuple

import hypothesis
from hypothesis import strategies
from kernel_generator import Generator, Grouped

import shaderc_tool as gs
from shaderc_tool import api
from shaderc_tool.ir import intrinsics
from shaderc_tool.passes.schedule import KernelSchedule, Schedule

EXAMPLES = Path(__file__).parent.parent / "examples"
DEVICES = (None, None, "Mali-G76", "Adreno (TM) 630", "NVIDIA H100", "llvmpipe", "PoCL")
MOST_SECONDS = 5  # of CPU time, so that a busy machine finds nothing extra

LANGUAGE = """#define TWICE(x) ((x) + (x))
#define GLUE(a, b) a ## b
#if defined(GL_ES) && __VERSION__ >= 310 || 1 << 2 > 3
precision highp float;
#elif 1
#extension GL_KHR_shader_subgroup_arithmetic : enable
#endif
param int N = 8; param uvec2 step2 = uvec2(1u, 2u); param mat2 turn = mat2(1.0); param bool on = true;
param float taps[3] = float[](0.25, 0.5, 0.25); tune int T = {4, 2};
in texture unorm8vec4 src[N, 4]; inout f16vec3 io[max(N / 2, 1), 4, 2]; temp u8vec2 t[src_w] = 0;
out uint counts[N > 4 ? 16 : 8] = 0;
struct Ray { vec3 from; float far[2]; }; const mat3 M = mat3(2.0); const int K[2][2] = {{1, 2}, {3, 4}};
const float C = pow(2.0, 3.0) + float(7 % 2) + length(vec2(3.0, 4.0)); shared float part[T * 2];
float pick(const in Ray r, out int n, inout vec2 v[2]);
float pick(const in Ray r, out int n, inout vec2 v[2]) {
  switch (int(r.far[1])) { case 0: n = 1; break; case 1: case 2: return v[0].y; default: n = K[1][0]; }
  do { v[n & 1] *= $turn$; } while (++n < 3 && on);
  return (M * r.from).z + M[1][2] + float(r.far.length());
}
repeat (2) { kernel first[N >> $iteration$] workgroup(T) {
  $part[gl_LocalInvocationIndex]$ = $src[gid.x, 1].g$ * $taps[1]$; barrier();
  uint GLUE(b, its) = floatBitsToUint(part[0]) >> 3u ^ packHalf2x16(vec2(C));
  atomicAdd($counts[bits % 8u]$, TWICE(step2.y)); $t[gid.x].y$++;
} }
kernel second[io_w, 4, 2] {
  mediump vec2 v[2] = vec2[2](vec2($t[0]$), vec2(0.5)); int n; bvec2 b = lessThan(v[0], v[1]);
  for (uint i = 0u; i < 4u; i += 2u) { if (any(b)) continue; v[1].yx -= mix(v[0], v[1], b); }
  while (bool more = v[0].x > 1e3) v[0] /= 2.0;
  $io[gid].zx += vec2(pick(Ray(vec3(1.0), float[2](0.0, 1.0)), n, v), $workload_x$)$;
}
"""
CALLS = """import <relu>; import <max_pool> as pool; param int W = 6; let int HALF = (W + 1) / 2; let float k = 0.5 * float(W);
in vec4 a[W, 4, 1]; temp t, u; out vec4 o[HALF, 2, 1];
vec4 at(object m, ivec3 p) { return $m[min(p, ivec3($m_w$, $m_h$, $m_d$) - 1)]$; }
relu(src = a, dst = t); repeat (i : 2) { pool(src = t, dst = u, window = 2, stride = 2); }
kernel last[HALF, 2] { $o[gid] = k * at($u$, gid) + at($a$, gid + 1)$; }"""
MESSAGES = r"""#define SHOW(x) printf(#x " = %g", x)
param int N = 8; in float a[N]; out ivec2 o[N]; int calls = 0;
float traced(float x) { assert(x >= 0.0, "x is %8.3f // \"$é\"\n", x); calls++; return x; }
repeat (2) { kernel first[N] {
  int i = gid.x; assert(i < N && a_w > 0);
  printf("%-4d %v2u %#x %e 100%%", $iteration$, uvec2(gid.xy), i++, vec3(traced($a[gid.x]$)));
  for (int k = 0; k < 2; SHOW(float(k)), ++k) i > 2 ? printf("%d", k == 1) : assert(false);
  $o[gid.x] = ivec2(i, calls)$;
} }
"""
RECORDS = """struct Link { ivec2 to; float weight[3]; };
struct Body { vec3 pos; uint hits; Link links[2]; mediump mat2 turn; int low; };
struct View { mat3 basis; bool on; Link link; int n; };
param View view = View(mat3(1.0), true, Link(ivec2(0, 1), float[3](1.0, 2.0, 3.0)), 8);
param Link more[2]; in mat4x3 bones[view.n]; inout Body bodies[view.n, 2];
temp Body moved[view.n, 2] = 0; out Link last[1];
void age(inout Body b, out float w) { w = b.links[1].weight[b.low]; b.turn[0].yx += b.pos.xz; }
kernel move[view.n, 2] {
  float w; age($bodies[gid.xy]$, w); $moved[gid.xy].links[gid.y] = more[gid.x & 1]$;
  $moved[gid.xy].pos.zx += (view.basis * $bones[gid.x][gid.y]$).xy * w$;
}
kernel count[view.n, 2] {
  if (view.on && $moved[gid.xy]$ != $bodies[gid.xy]$) atomicMax($bodies[0].hits$, 2u);
  for (int i = 0; i < $moved[0].links.length()$; ++i) atomicMin($bodies[1].low$, view.link.to[i]);
  if (gid.x == 0) $last[0] = $moved[gid.xy].links[1]$$;
}
"""
TEXTURES = """param int W = 8; in external unorm8vec4 camera[W, 4] wrap(mirror);
in texture unorm8 luma[W, 4] wrap(zero); in f16vec3 table[4, 4, 4]; in texture vec4 curve[16];
temp f16vec4 small[W / 2, 2] wrap(repeat); inout texture vec4 layers[W, 4, 2] wrap(clamp);
vec4 at(object m, vec2 p) { return texture($m$, p / vec2($m_w$, $m_h$)); }
kernel shrink[W / 2, 2] {
  vec2 uv = (vec2(gid.xy) + 0.5) / vec2(W / 2, 2);
  $small[gid.xy] = vec4(texture($table$, texture($camera$, uv).rgb), texture($luma$, uv))$;
}
kernel grow[W, 4, 2] {
  vec4 sum = texture($curve$, $camera[gid.xy].a$) + texture($layers$, vec3(0.5));
  for (int i = 0; i < 3; ++i) sum += at($small$, vec2(gid.xy + i));
  $layers[gid] = sum$;
}
"""
CONTROL = """param int N = 16; param int n = 2; in uint limit[2]; out int count[1] = 0;
inout texture float level[N, 2] = 0.5; temp float next[N, 2]; inout int keys[N]; out int other[N] = 1;
int shifted(int x) { return x << $iteration$; }
repeat (stage : findMSB(N)) {
  kernel grow[N >> stage, 2] { $next[gid.xy] = $level[gid.x << stage, gid.y]$ + float(stage)$; }
  swap(level, next);
  repeat (pass : stage + 1) { repeat (n) {
    kernel mix_in[min($count[0]$ + 1, N) / 2, clamp($limit[pass & 1]$, 1u, 3u)] {
      $other[gid.x] = shifted($keys[$workload_x$ - 1 - gid.x]$) + pass$; atomicAdd($count[0]$, 1);
    }
    swap(keys, other);
  } }
}
kernel last[$count[0]$ > 3 ? 1 << n : 0] workgroup(4) { barrier(); $keys[gid.x]++$; }
"""
PLAIN = """#version 310 es
layout(local_size_x = 16, local_size_y = 4) in;
layout(std430, binding = 0) readonly buffer Source { vec4 head; float data[]; } src;
layout(std430, binding = 1) buffer Counts { uint counts[]; };
layout(rgba8, binding = 0) writeonly uniform highp image2D picture;
uniform highp sampler2D maps[2]; uniform int n; shared float part[64]; const int K = 4;
float twice(float x) { return x * 2.0; }
void main() {
  uint i = gl_LocalInvocationIndex; mediump float sum = 0.0;
  for (int k = 0; k < K; ++k) sum += src.data[int(i) + k * n];
  part[i] = twice(sum); barrier();
  if (i < 32u) atomicAdd(counts[gl_WorkGroupID.x], uint(part[i + 32u]));
  imageStore(picture, ivec2(gl_GlobalInvocationID.xy), texelFetch(maps[0], ivec2(0), 0));
}
"""
# A word is swapped for another of its family, which mostly keeps the syntax valid.
FAMILIES = [
    family.split()
    for family in (
        "0 1 2 3 -1 (-7) 31 32 33 64 255 4096 65536 1048576 2147483647 (-2147483647-1) 0x80000000"
        " 4294967296 010 (1/0) (1%0) (1<<40) int(1e30) int(0.0/0.0) 0u 1u 4294967295u true",
        "0.0 -0.0 1.0 -1.0 0.5 65520.0 1e38 3.5e38 1e-46 1e999 (0.0/0.0) (1.0/0.0) sqrt(-1.0) 1.0lf",
        "+ - * / % << >> & | ^ ,",
        "< > <= >= == != && || ^^",
        "= += -= *= /= %= <<= >>= &= |= ^=",
        "++ -- ! ~",
        "int uint float bool void double vec2 vec3 vec4 ivec2 ivec3 ivec4 uvec2 uvec4 bvec2 mat2"
        " mat3x2 int[2] float[] f16vec4 float16_t i8vec4 u16vec3 unorm8 unorm8vec4 sampler2D",
        "in out inout temp param const shared tune uniform buffer texture precise mediump external",
        "break continue return barrier() discard",
        "x y z w xy yx xx xyz rgba length()",
        "if while switch",
        "printf assert",
        "clamp repeat mirror zero",
        "gid gl_GlobalInvocationID gl_LocalInvocationID gl_WorkGroupSize gl_NumWorkGroups",
    )
] + [sorted(intrinsics.FUNCTIONS)]
FAMILY_OF = {word: family for family in reversed(FAMILIES) for word in family}
NOISE = [*"$#(){}[];,.?:\"'\\\n\0é09eux_", "/*", "//", "##", "\n#if ", "\n#define ", "\n#endif\n"]
TOKEN = re.compile(r"\s+|\w+\.?\d\w*|\d+\.\w*|\w+|<<=?|>>=?|\+\+|--|&&|\|\||[-+*/%&|^<>=!]=|.")


class Case(NamedTuple):
    text: str
    name: str
    options: dict
    schedule: KernelSchedule | None  # for every kernel, in place of the cost model's


class StallError(BaseException):
    pass


@cache
def _examples():
    texts = [path.read_text(encoding="utf-8") for path in sorted(EXAMPLES.glob("*.tmpl"))]
    return [re.sub("//.*", "", text) for text in texts]


def _original(random):
    generated = random.choice([Generator, Generator, Grouped])(random.getrandbits(32)).file()
    example = min(random.sample(_examples(), 2), key=len)  # the long ones are slow to compile
    return random.choice(
        [LANGUAGE] * 3
        + [RECORDS] * 2
        + [CONTROL] * 2
        + [example] * 4
        + [generated] * 3
        + [PLAIN, CALLS, TEXTURES, MESSAGES]
    )


def _family(word, words):
    if word[0].isdigit():
        return FAMILIES["." in word]
    return FAMILY_OF.get(word) or [w for w in words if w.isidentifier() and w not in FAMILY_OF]


def _swap(random, text):
    words = TOKEN.findall(text)
    wanted = random.choice([r"\d", r"\d", r"[A-Za-z]", r"[-+*/%&|^<>=!]"])
    if places := [at for at, word in enumerate(words) if re.match(wanted, word)]:
        old = words[at := random.choice(places)]
        words[at] = new = random.choice(_family(old, words) or [old])
        if random.random() < 0.15:
            words = [new if word == old else word for word in words]
    return "".join(words)


def _wrap(random, text):
    """Passes a number through a built-in, a constructor or an operator, for the folder's sake."""
    number = random.choice([*re.finditer(r"\b\d+(\.\d+)?\b", text)] or [re.match("", text)])
    family = FAMILIES[bool("." in number[0])]
    shape = random.choice(["{}", "{}", "vec2({})", "ivec3({})", "uint({})", "mat2({})"])
    callee = random.choice(FAMILIES[-1] + FAMILIES[6])
    row = intrinsics.FUNCTIONS.get(callee)
    counts = sorted({len(types) for types in row.overloads}) if row else [1]
    count = random.choice([*counts * 8, 2, 3]) or 1
    operands = [
        random.choice([shape] * 5 + ["{}"]).format(random.choice(family)) for _ in range(count)
    ]
    inner = random.choice(
        [
            *[f"{callee}({', '.join(operands)})"] * 3,
            f"{random.choice(family)} < 1 ? {operands[0]} : {operands[-1]}",
            f" {random.choice(FAMILIES[2] + FAMILIES[3])} ".join([*operands, number[0]]),
            f"{operands[0]}[{random.choice(FAMILIES[0])}]",
        ]
    )
    cast = "float" if "." in number[0] else "int"
    return f"{text[: number.start()]}{cast}({inner}){text[number.end() :]}"


def _splice(random, text):
    """Drops a piece, or puts another before or in place of it."""
    pattern = random.choice(
        [
            r"[^;{}]*;",
            r"[^;{}]*;",
            r".*\n",
            r"\([^()]*\)",
            r"\[[^][]*\]",
            r"\$[^$]*\$",
            r"\{[^{}]*\}",
            TOKEN,
        ]
    )
    pieces = list(re.finditer(pattern, text))
    if not pieces:
        return text
    old, donor = random.choice(pieces), _original(random) if random.random() < 0.2 else text
    new = random.choice(re.findall(pattern, donor) or [""])
    return text[: old.start()] + random.choice(["", new, new, new + old[0]]) + text[old.end() :]


def _garble(random, text):
    at = random.randint(0, len(text))
    return text[:at] + random.choice(NOISE) + text[at + random.choice([0, 0, 1, 5, 10_000]) :]


def case_from(random):
    text = _original(random)
    name = "fuzz.comp" if text is PLAIN else "fuzz.tmpl"
    mutations = [_swap, _wrap, _splice, _garble]
    for mutate in random.choices(mutations, [6, 3, 4, 1], k=random.choice([1, 1, 1, 2, 2, 4])):
        text = mutate(random, text)
    options = {
        "target": random.choice(["gles", "gl", "vulkan", "opencl"]),
        "optimize": random.choice([0, 1, 1]),
        "storage": random.choice([None, None, "texture", "auto"]),
        "device": random.choice(DEVICES),
        "inline": random.random() < 0.5,
    }
    flags = "half", "check", "samplers", "mediump", "dump_ir"
    options |= {flag: random.random() < 0.15 for flag in flags}
    schedule = random.choice([None, Generator(random.getrandbits(32)).schedule()])
    return Case(text, name, options, schedule)


def attempt(case):
    """Says how far the case got."""
    try:
        program = gs.loads(case.text, case.name, include_dirs=[EXAMPLES])
        if program.is_plain_shader:
            for diagnostic in gs.check(program, validate=False):
                str(diagnostic)
            return "checked as a plain shader"
        plan = gs.compile(program, validate=False, **case.options)
        gs.manifest(plan)
        gs.header(plan)
        if case.schedule:
            compilation = api.compilation(program, params=None, **case.options)
            kernels = compilation.variant(Schedule(plan.tuned)).kernels
            compilation.plan(Schedule(plan.tuned, kernels=dict.fromkeys(kernels, case.schedule)))
        if not case.options["optimize"]:  # the lints are the same at both levels
            gs.check(program, validate=False, **case.options)
    except gs.Error as error:
        str(error)
        return "refused"
    return "compiled"


def _stall(*_):
    raise StallError


def fuzz(seed, count, outcomes, findings):
    """Adds to `findings` the shortest case for each kind of exception and place."""

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=count,
        deadline=None,
        database=None,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(strategies.randoms(use_true_random=True))
    def run(random):
        case = case_from(random)
        signal.setitimer(signal.ITIMER_VIRTUAL, MOST_SECONDS)
        try:
            outcomes[attempt(case)] += 1
        except (Exception, StallError) as error:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            outcomes["crashed"] += 1
            frame = traceback.extract_tb(error.__traceback__)[-1]
            kind = f"{type(error).__name__} in {frame.name}, {Path(frame.filename).name}:{frame.lineno}"
            if kind not in findings or len(case.text) < len(findings[kind][0].text):
                findings[kind] = case, traceback.format_exc(-6)
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)

    gs.loads(LANGUAGE)  # raises the recursion limit, which Hypothesis wants constant
    previous = signal.signal(signal.SIGVTALRM, _stall)
    try:
        run()
    finally:
        signal.signal(signal.SIGVTALRM, previous)


def main(seconds, seed=0):
    end, outcomes, findings = time.monotonic() + seconds, Counter(), {}
    while time.monotonic() < end:
        known = set(findings)
        fuzz(seed := seed + 1, 100, outcomes, findings)
        for kind in findings.keys() - known:
            case, trace = findings[kind]
            print(f"== {kind}\n{trace}{case!r}", flush=True)
    print(f"{outcomes.total()} cases in {seconds} s, {len(findings)} findings: {dict(outcomes)}")
    return bool(findings)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
