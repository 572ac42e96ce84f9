"""Help lines about what a target or a device cannot do."""

from advice.case import COPY, code, command, file, top

FILL = "out %s; kernel k[8] { $o[gid.x] = 1.0$; }"
GROUP = "out float o[8]; kernel k[8] workgroup(%s) { $o[gid.x] = 1.0$; }"
PLAIN = "#version 310 es\nlayout(local_size_x = 1) in;\nvoid main() {}\n"


def summing(count):
    """One kernel that reads so many objects."""
    objects = "".join(f"in float a{i}[8, 8];" for i in range(count))
    terms = " + ".join(f"$a{i}[gid.xy]$" for i in range(count))
    return objects + f"out float o[8, 8]; kernel k[8, 8] {{ $o[gid.xy] = {terms}$; }}"


def summing_in_parts(count):
    objects = "".join(f"in float a{i}[8, 8];" for i in range(count))
    kernels = [f"kernel k{i}[8, 8] {{ $o[gid.xy] += $a{i}[gid.xy]$$; }}" for i in range(count)]
    return objects + "out float o[8, 8] = 0;" + "".join(kernels)


def alive(count):
    """A kernel that needs so many values at once."""
    names = [f"v{i}" for i in range(count)]
    loads = "".join(f"float {name} = $d[gid.x + {i}]$;" for i, name in enumerate(names))
    stores = "".join(f"$d[int({name})] = {name}$;" for name in reversed(names))
    return f"inout float d[512]; kernel k[64] {{ {loads} {stores} }}"


MERGED = (
    "in float a[8, 8, 5]; out float o[8, 8]; kernel k[8, 8] { $o[gid.xy] = $a[gid.x, gid.y, 4]$$; }"
)
TABLE = "float t[2000] = float[](" + ", ".join(["1.0"] * 2000) + ");"
NESTED = "if ($e[gid.x]$ > 1.0) { $e[gid.x] -= 1.0$; " * 30 + "}" * 30
BIG_TABLE = "vec4 t[5000] = vec4[](" + ", ".join(["vec4(1.0)"] * 5000) + ");"


def plain(help_, top, body, flags="", version="310 es"):
    output = "layout(binding = 0) buffer Out { highp vec4 o; };"
    text = f"#version {version}\nlayout(local_size_x = 1) in; {output}\n{top}\nvoid main() {{ {body} }}"
    return command(help_, f"check k.comp --validate {flags}", comp=text)


def each(count, pattern):
    return "".join(pattern.replace("@", str(i + 1)) for i in range(count))


BUFFERS = each(4, "layout(binding = @) buffer B@ { vec4 b@; };")
IMAGES = each(5, "layout(rgba8) readonly uniform highp image2D i@;")
SAMPLERS = "layout(binding = @) uniform highp sampler2D i@;"
FETCH = "o += texelFetch(i@, ivec2(0), 0);"
AT = "int(o.x)"
SPECIALISED = "layout(constant_id = 0) const int N = 2; shared float s[N];"

PLAIN_SHADERS = [
    plain("merge buffers", f"«{BUFFERS}→layout(binding = 1) buffer B {{ vec4 b1, b2, b3, b4; }};»", each(4, "o += b@;")),
    plain("read images through samplers", f"«{IMAGES.replace('rgba8', 'rgba8, binding = 1')}→{each(5, SAMPLERS)}»", f"«{each(5, 'o += imageLoad(i@, ivec2(0));')}→{each(5, FETCH)}»"),
    plain("split the shader", each(17, SAMPLERS.replace("@)", "1)")), f"«{each(17, FETCH)}→{each(8, FETCH)}»"),
    plain("merge blocks", "layout(binding = 1) uniform U «{ vec4 t; } u[13]→{ vec4 t[13]; } u»;", "o = «u[0].t→u.t[0]»;"),
    plain("move large uniforms", "«uniform vec4 t[999];→layout(binding = 1) buffer B { vec4 t[999]; };»", f"o = t[{AT}];"),
    plain("move some into a uniform block", "layout(«push_constant→binding = 1») uniform P { vec4 t[20]; };", f"o = t[{AT}];", "--target vulkan", "450"),
    plain("make it a storage block", "layout(binding = 1) «uniform→buffer» P { vec4 t[2000]; };", f"o = t[{AT}];", "--target vulkan", "450"),
    plain("or pass --target gl", "", "", "--target «gles→gles→gl»", "«450→310 es→450»"),
    plain("leave out one of the two", "", "", "«--target gl --target-env vulkan1.1→--target gl→--target-env vulkan1.1»", "450"),
    plain("give a number, true or false", SPECIALISED, "", "--spec N=«two→2»", "450"),
    plain("give the host's values", SPECIALISED, "for (int i = 0; i < 4; ++i) s[i] = 0.0;", "«→--spec N=4→--spec 0=4»", "450"),
]  # fmt: skip

CASES = [
    file("a texture of vec4", "out «texture vec3→buffer vec3→texture vec4» o[8, 8]; kernel k[8, 8] { $o[gid.xy] = «vec3→vec3→vec4»(1.0)$; }"),
    file("or write the whole cell", "out «texture→buffer→texture» vec4 o[2, 1]; kernel k[8] { «$o[gid.x / 4, 0][gid.x % 4] = 1.0$→$o[gid.x / 4, 0][gid.x % 4] = 1.0$→if (gid.x < 2) $o[gid.x, 0] = vec4(1.0)$»; }"),
    file("make it smaller", FILL % "buffer float o[«40000000→8→40000000»]", "«→→--half»"),
    file("or store it as a texture", FILL % "«buffer→texture» float o[2048, 2048, 9]"),
    file("or store it as a buffer", FILL % "«texture→texture→buffer» float o[«9000→8→9000», 1]"),
    file("or name the device with --device", GROUP % "«256→128→256»", "«→→--device 'Adreno 640'»"),
    file("work in several parts", "out float o[1] = 0; repeat («2100000000→1000000000») { kernel k[1] { $o[0] += 1.0$; } }"),
    top("use smaller arrays", "shared float s[«9000→90»]; kernel j[1] workgroup(1) { s[0] = 1.0; }"),
    file("use a larger workgroup(…)", "out float o[8]; kernel k[«1, 70000→1, 70000→1, 7→70000»] workgroup(«1, 1→1, 2→1, 1→64») { if (gid.y == 0 && gid.x == 0) $o[0] = 1.0$; }"),
    file("split the kernel, merge objects", f"«{summing(5)}→{summing_in_parts(5)}→{MERGED}→{summing(5)}»", "«→→→--storage texture --samplers»"),
    file("split the kernel", f"«{summing(17)}→{summing_in_parts(17)}»", "--storage texture --samplers"),
    code("--inline", "$d[gid.x] = «t[gid.x]→t[gid.x]→$t[gid.x]$»$;", f"«param {TABLE}→param {TABLE}→in float t[2000];»", "«→--inline→»"),
    code("as `in` objects", "$d[gid.x] = «t[gid.x]→$t[gid.x]$».x$;", f"«const {BIG_TABLE}→in vec4 t[5000];»", "--target opencl"),
    file("avoid dividing by 0", "param int N = «0→1»;" + FILL % "float o[8 / N]"),
    file("check the parameters", "param int N = 8;" + FILL % "float o[N]", "-p N=«0→9»"),
    code("remove `precise`", "«precise→→precise» float x = $d[0]$; $d[gid.x] *= x$;", flags="--device 'V3D 4.2' «→→--target vulkan→--target opencl»"),
    code("stay within GLSL ES 3.1", "«→→#ifndef __OPENCL_VERSION__»\n$d[gid.x] *= float(«gl_MaxImageUnits→4→gl_MaxImageUnits»)$;\n«→→#endif»", flags="--target opencl"),
    code("move the inner part into a function", "if ($d[0]$ > 0.0) { " * 40 + f"«{NESTED}→inner();»" + "}" * 40, f"inout float e[8]; void inner() {{ {NESTED} }}", "--target wgsl"),
    code("read other groups' results in a later kernel", "«memoryBarrierBuffer→barrier»(); if (atomicAdd($n[0]$, 1) > 0) $d[gid.x] *= 2.0$;", "inout int n[1];", "--target wgsl"),
    top("put it, and its uses", "«→#ifndef __OPENCL_VERSION__»\n#extension GL_EXT_gpu_shader5 : require\n«→#endif»", "--target opencl"),
    command("write it with scalars", "compile k.tmpl -o k.h", tmpl="param int N = 8;" + FILL % "float o[«ivec2(N, 1) == ivec2(8, 1) ? 8 : 9→N == 8 ? 8 : 9»]"),
    file("give its GL_RENDERER string", COPY, "--device «Pixel→Mali-G76»"),
    *PLAIN_SHADERS,
    command("write #version 310 es", "check k.comp", comp=PLAIN.replace("#version 310 es", "«→#version 310 es»")),
    command("add `void main()", "check k.comp", comp=PLAIN.replace("void main() {}", "«→void main() {}»")),
    command("lint it with `gpushade check`", "«compile k.comp→check k.comp→compile k.tmpl»", comp=PLAIN),
]  # fmt: skip
# These need the compilers of `gpushade stats --install`.
PHONE_CASES = [
    command("add --device Mali-G76", "stats k.tmpl «→--device 'Adreno 750'»"),
    command("name an Adreno 6xx", "stats k.tmpl --device «Mali-T880→'Adreno 750'»"),
    command("choose gles or vulkan", "stats k.tmpl --device 'Adreno 750' --target «opencl→gles→vulkan»"),
    command("keep fewer values alive", "stats k.tmpl --device 'Adreno 750' --fail-on-spill -O0", tmpl=f"«{alive(400)}→{alive(8)}»"),
]  # fmt: skip
