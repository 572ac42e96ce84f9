"""Help lines about `texture()`, wrap modes and external textures."""

from advice.case import code, command, file

A = "in vec4 a[8, 8];"
AT = "$d[gid.x] += texture(%s).x$;"
IN_PLACE = (
    "inout float a[8]; «→out float o[8];» kernel k[8] { $«a→o»[gid.x] = texture($a$, 0.3)$; }"
)

TWO_MODES = "in float a[8]; in float b[8] wrap(zero); out float o[8]; kernel k[8] { $o[gid.x] = texture($a$, 0.1) + texture($b$, 0.1)$; }"

CASES = [
    code(
        "declare an object as `in texture",
        AT % "$a$, vec2(0.5)",
        "«uniform sampler2D a→in texture vec4 a[8, 8]»;",
    ),
    code(
        "or a parameter as `object src`",
        "$d[gid.x] += at($a$)$;",
        f"{A} float at(«sampler2D→object» m) {{ return texture($m$, vec2(0.5)).x; }}",
    ),
    code(
        "declare the frame as",
        AT % "$a$, vec2(0.5)",
        "in «samplerExternalOES→external unorm8vec4» a[8, 8];",
    ),
    command(
        "use two objects",
        "check k.tmpl",
        {"both.tmpl": TWO_MODES},
        tmpl='import "both.tmpl"; in float x[8]; «→in float y[8];» out float o[8]; both(a = x, b = «x→y», o = o);',
    ),
    code("name it alone between dollars", AT % "«$a[0]$→$a$», vec2(0.5)", A),
    code(
        "$a[gid.x, gid.y]$ or $a_w$",
        "$d[gid.x] += $a[0].x$ + float(«textureLod($a$, vec2(0.5), 0.0)→texture($a$, vec2(0.5))→$a[gid.x, gid.y]$→$a_w$»)$;",
        A,
    ),
    code("write `texture($a$, uv)`", AT % "$a$, vec2(0.5)«, 0.0→»", A),
    code(
        "declare it with a float, fp16 or unorm8", AT % "$a$, 0.5", "in «u8vec4→unorm8vec4» a[8];"
    ),
    code(
        "a cell's centre is (index + 0.5) / size",
        AT % "$a$, «gid.xy→(vec2(gid.xy) + 0.5) / 8.0»",
        A,
    ),
    code("did you mean 'mirror'", AT % "$a$, 0.5", "in vec4 a[8] wrap(«mirrored→mirror»);"),
    code(
        "write clamp, repeat, mirror or zero", AT % "$a$, 0.5", "in vec4 a[8] wrap(«xyzzy→zero»);"
    ),
    code(
        "or remove `external`",
        AT % "$a$, vec2(0.5)",
        "«inout external→in external→inout» unorm8vec4 a[8, 8];",
    ),
    code(
        "write to an `out` or a `temp` object",
        "$«a[0, 0]→o[gid.x]» = $a[1, 1]$$;",
        "in external unorm8vec4 a[8, 8]; «→out vec4 o[8];»",
    ),
    file("write the results to another object", IN_PLACE),
]
