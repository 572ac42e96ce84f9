"""Every built-in function and operator gives GL's results in the languages other than GLSL."""

import re

import numpy as np
import pytest

import shaderc_tool as gs
from shaderc_tool.ir.intrinsics import FUNCTIONS

REALS = np.float32([0, -0.0, 1, -1, 0.5, -0.5, 1.5, 2.5, -2.5, 0.1, 3, -7.25, 1e-3, 40, 0.999, 2])
INTEGERS = np.int32(
    [
        0,
        1,
        -1,
        2,
        -2,
        7,
        255,
        256,
        -256,
        2**31 - 1,
        -(2**31),
        2**30,
        0x12345678,
        -0x12345678,
        31,
        65536,
    ]
)
# Each is evaluated for scalars and vectors of 2 to 4, unless it names its own types. F, I and U are
# float, int and uint types of that width; f, i and u are any values of them, and p positive ones.
GENERIC = """radians(f) degrees(f) sin(f) cos(f) tan(f*0.03) asin(f/40.0) acos(f/40.0) atan(f) atan(f,p) atan(p,-f-0.3)
sinh(f*0.1) cosh(f*0.1) tanh(f) asinh(f) acosh(p+1.0) atanh(f/41.0) pow(p,g*0.1) exp(f*0.1) log(p) exp2(f) log2(p)
sqrt(p) inversesqrt(p) abs(f) abs(i) sign(f) sign(i) floor(f) trunc(f) round(f+0.01) roundEven(f) ceil(f) fract(f)
mod(f,F(4.0)) mod(f,-2.0) min(f,g) min(f,0.5) max(f,g) min(i,j) max(i,3) min(u,v) max(u,9u) clamp(f,-1.0,2.0)
clamp(f,-p,p) clamp(i,-3,300) clamp(u,U(1),U(300)) mix(f,g,0.25) mix(f,g,f) mix(f,g,B(i)) mix(i,j,B(f)) step(f,g) step(0.5,f)
smoothstep(-1.0,2.0,f) smoothstep(-p,p,g) modf(f,F_)+2.0*F_ frexp(p,I_)+F(I_) ldexp(f,i&7) floatBitsToInt(p)
floatBitsToUint(p) intBitsToFloat(i&0x7FFFFF|0x3F800000) uintBitsToFloat(u&0x7FFFFFu|0x40000000u)
isnan(intBitsToFloat(i)) isinf(intBitsToFloat(i<<23)) length(f) distance(f,g) dot(f,g) normalize(p) faceforward(f,g,p)
reflect(f,normalize(p)) refract(normalize(p),normalize(g+50.0),1.3) bitfieldExtract(i,3,9) bitfieldExtract(u,0,32)
bitfieldExtract(i,31,1) bitfieldExtract(i,4,0) bitfieldInsert(i,j,5,11) bitfieldInsert(u,v,1,31) bitfieldInsert(u,v,7,0)
bitfieldReverse(i) bitfieldReverse(u) bitCount(i) bitCount(u) findLSB(i) findLSB(u) findMSB(i) findMSB(u)
uaddCarry(u,v,U_)^U_ usubBorrow(u,v,U_)^U_ (umulExtended(u,v,U_,V_),U_^V_) (imulExtended(i,j,I_,J_),I_^J_)
i*j+i -i i-j (i+1)/2 (i*2)>>1 (I_=i,I_+=j,I_*=3,I_++,I_/4) (F_=f,F_++*--F_) i<<5 u>>v%32u ~i&j (i&0xFFFF)%7 i/-3 f==g i!=j
F(i) I(f) U(p) U(i) F(u) B(f) F(B(i)) F(true) B(1.5) F(1)/3.0 i==j||f==f^^u!=v"""
VECTORS = """lessThan(f,g) lessThanEqual(i,j) greaterThan(u,v) greaterThanEqual(f,g) equal(B(f),B(g)) notEqual(i,j) any(B(f))
all(B(f)) not(B(i)) lessThan(f,g).y f[k&1] (F_=f,F_[k&1]=9.0,F_) (B_=B(f),B_.x=k>3,B_[k&1]=true,B_) f.yx.y float(f)
transpose(M)*f f*M (M*M)*f (-M/2.0+1.0-M)*g matrixCompMult(M,M)*f determinant(M) inverse(M)*f outerProduct(f,g)*p
(M_=M,M_*=M,M_++,F_=f,F_*=M_,F_) M==M_ M[k&1] mat4(M)[3] mat2(M)[1] vec3(M) mat3x2(2.0)*vec3(f.xy,1)"""
FIXED = """cross(f.xyz,g.xyz) packUnorm2x16(f.xy*0.3) packSnorm2x16(f.xy*0.3) packUnorm4x8(f*0.31) packSnorm4x8(f*0.31)
unpackUnorm2x16(u.x) unpackSnorm2x16(u.x) unpackUnorm4x8(u.x) unpackSnorm4x8(u.x) packHalf2x16(floor(f.xy)/8.0)
unpackHalf2x16(u.x&0xBFFFBFFFu) vec4(i.xy,u.x,k>2) vec3(f.x,i) ivec2(f)"""


def expressions_for(width):
    return (GENERIC + f" {VECTORS}" * (width > 1) + f" {FIXED}" * (width == 4)).split()


def kernel_for(expressions, width):
    def of(prefix, scalar):
        return f"{prefix}vec{width}" if width > 1 else scalar

    types = {"F": of("", "float"), "I": of("i", "int"), "U": of("u", "uint"), "B": of("b", "bool")}
    macros = "".join(f"#define {name} {type_}\n" for name, type_ in types.items())
    # Every type is shown as bits or as floats, whichever keeps it whole.
    shows = ""
    for prefix, scalar in (("", "float"), ("i", "int"), ("u", "uint"), ("b", "bool")):
        cell = "$bits[gid.x, at] = uvec4" if prefix else "$reals[gid.x, at] = vec4"
        for type_, parts in zip(
            [scalar, *(f"{prefix}vec{n}" for n in (2, 3, 4))],
            ("v", "v, v", "v, 0", "v"),
            strict=True,
        ):
            shows += f"void show(int at, {type_} v) {{ {cell}({parts})$; }}\n"
    matrix = (
        f"mat{width} M = outerProduct(f, g) * 0.01 + mat{width}(30.0), M_ = M;" if width > 1 else ""
    )
    return f"""{macros} in float r[16]; in int n[16];
    out vec4 reals[256, {len(expressions)}] = 0; out uvec4 bits[256, {len(expressions)}] = 0;
    #define FOUR(a, k) $a[(k) % 16]$, $a[((k) + 5) % 16]$, $a[((k) + 7) % 16]$, $a[((k) + 10) % 16]$
    {shows} kernel each[256] {{
      int k = gid.x;
      F f = F(vec4(FOUR(r, k))), g = F(vec4(FOUR(r, k / 16))), p = abs(f) + 0.125, F_;
      I i = I(ivec4(FOUR(n, k))), j = I(ivec4(FOUR(n, k / 16))), I_, J_;
      U u = U(i), v = U(j), U_, V_; B B_; {matrix}
      {" ".join(f"show({at}, {expression});" for at, expression in enumerate(expressions))}
    }}"""


@pytest.fixture(params=["cl", "wgpu"])
def translating(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_built_ins_and_operators_agree_with_gl(gl, translating, width):
    expressions = expressions_for(width)
    program, inputs = gs.loads(kernel_for(expressions, width)), {"r": REALS, "n": INTEGERS}
    on_gl, translated = (device.run(program, inputs, optimize=0) for device in (gl, translating))
    differing = [
        expression
        for at, expression in enumerate(expressions)
        if not np.allclose(translated["reals"][at], on_gl["reals"][at], 3e-4, 3e-4)
        or (translated["bits"][at] != on_gl["bits"][at]).any()
    ]
    assert differing == []


def test_that_comparison_covers_every_built_in():
    used = set(re.findall(r"\w+", GENERIC + VECTORS + FIXED))
    beyond_es_31 = {
        "fma",
        "packDouble2x32",
        "unpackDouble2x32",
        *(f"noise{n}" for n in (1, 2, 3, 4)),
    }
    assert {name for name, row in FUNCTIONS.items() if not row.has_effects} - used == beyond_es_31
