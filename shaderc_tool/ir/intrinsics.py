"""The one table of built-in functions and variables (GLSL ES 3.10 and GLSL 4.50, chapters 7, 8).

A signature may name families of types. `T` is each of the row's base types in turn, and all the
families in one signature have the same size:

    genT     a scalar or a vector; genI, genU and genB hold int, uint and bool
    genR     as genT, but only where T is float or double; R is its scalar
    vecT     a vector; vecB holds bool, and vec3T has three components
    matT     a matrix, with its columnT, its rowT and its transposedT; squareT is a square one

Texture and image functions are missing, because a kernel reaches textures through its objects.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import product

from shaderc_tool.ir.nodes import MESSAGE, Call, Kind, Symbol
from shaderc_tool.ir.signatures import Signature, best_matches, common_call
from shaderc_tool.ir.types import BUILTIN_TYPES, INT, IVEC3, UINT, UVEC3, Numeric, Type, is_foreign

FLOATS = ("float",)
REALS = ("float", "double")  # GLSL ES has no doubles, and so none of their overloads
INTEGERS = ("int", "uint")
NUMBERS = (*REALS, *INTEGERS)
SCALARS = (*NUMBERS, "bool")

# A row's `exists` is one of these, or the extension that GLSL ES needs for it.
EVERYWHERE, DESKTOP_ONLY = "everywhere", "desktop only"


class Intrinsic:
    """A row of the table. Its overloads are spelled out on first use, to keep the import quick."""

    def __init__(
        self,
        names: str,
        bases: tuple[str, ...],
        *patterns: str,
        has_effects: bool = False,
        exists: str = EVERYWHERE,
    ) -> None:
        self.names = names.split()
        self.bases = bases
        self.patterns = patterns
        self.has_effects = has_effects
        self.exists = exists

    @cached_property
    def overloads(self) -> dict[tuple[Type, ...], Signature]:
        """By the types of their parameters."""
        return {
            signature.parameters: signature
            for base in self.bases
            for pattern in self.patterns
            for signature in _spelled_out(pattern, base)
        }

    def matches(self, given: tuple[Type, ...]) -> list[Signature]:
        """The overload that a call means, or all that fit if none is best."""
        if exact := self.overloads.get(given):
            return [exact]
        return best_matches(self.overloads.values(), given)

    def typed_call(self, given: tuple[Type, ...]) -> tuple[Type, tuple[str, ...]]:
        """A call's type and its arguments' modes, also with types or overloads of an extension."""
        if exact := self.overloads.get(given):
            return exact.result, exact.modes
        possible = list(self.overloads.values())
        if not any(map(is_foreign, given)):
            possible = self.matches(given) or possible
        result, modes = common_call(possible, len(given))
        return given[0] if "atomic" in modes else result, modes


_TABLE = (
    # Angles and exponentials
    Intrinsic("radians degrees sin cos tan asin acos", FLOATS, "genT(genT)"),
    Intrinsic("atan", FLOATS, "genT(genT)", "genT(genT, genT)"),
    Intrinsic("sinh cosh tanh asinh acosh atanh exp log exp2 log2", FLOATS, "genT(genT)"),
    Intrinsic("pow", FLOATS, "genT(genT, genT)"),
    Intrinsic("sqrt inversesqrt", REALS, "genT(genT)"),
    # Common functions
    Intrinsic("abs sign", (*REALS, "int"), "genT(genT)"),
    Intrinsic("floor trunc round roundEven ceil fract", REALS, "genT(genT)"),
    Intrinsic("mod", REALS, "genT(genT, genT)", "genT(genT, T)"),
    Intrinsic("modf", REALS, "genT(genT, out genT)"),
    Intrinsic("min max", NUMBERS, "genT(genT, genT)", "genT(genT, T)"),
    Intrinsic("clamp", NUMBERS, "genT(genT, genT, genT)", "genT(genT, T, T)"),
    Intrinsic(
        "mix", SCALARS, "genR(genR, genR, genR)", "genR(genR, genR, R)", "genT(genT, genT, genB)"
    ),
    Intrinsic("step", REALS, "genT(genT, genT)", "genT(T, genT)"),
    Intrinsic("smoothstep", REALS, "genT(genT, genT, genT)", "genT(T, T, genT)"),
    Intrinsic("isnan isinf", REALS, "genB(genT)"),
    Intrinsic("floatBitsToInt", FLOATS, "genI(genT)"),
    Intrinsic("floatBitsToUint", FLOATS, "genU(genT)"),
    Intrinsic("intBitsToFloat", FLOATS, "genT(genI)"),
    Intrinsic("uintBitsToFloat", FLOATS, "genT(genU)"),
    Intrinsic("fma", REALS, "genT(genT, genT, genT)", exists="gpu_shader5"),
    Intrinsic("frexp", REALS, "genT(genT, out genI)"),
    Intrinsic("ldexp", REALS, "genT(genT, genI)"),
    # Packing
    Intrinsic("packUnorm2x16 packSnorm2x16 packHalf2x16", FLOATS, "uint(vec2)"),
    Intrinsic("unpackUnorm2x16 unpackSnorm2x16 unpackHalf2x16", FLOATS, "vec2(uint)"),
    Intrinsic("packUnorm4x8 packSnorm4x8", FLOATS, "uint(vec4)"),
    Intrinsic("unpackUnorm4x8 unpackSnorm4x8", FLOATS, "vec4(uint)"),
    Intrinsic("packDouble2x32", FLOATS, "double(uvec2)", exists=DESKTOP_ONLY),
    Intrinsic("unpackDouble2x32", FLOATS, "uvec2(double)", exists=DESKTOP_ONLY),
    # Geometry
    Intrinsic("length", REALS, "T(genT)"),
    Intrinsic("distance dot", REALS, "T(genT, genT)"),
    Intrinsic("cross", REALS, "vec3T(vec3T, vec3T)"),
    Intrinsic("normalize", REALS, "genT(genT)"),
    Intrinsic("faceforward", REALS, "genT(genT, genT, genT)"),
    Intrinsic("reflect", REALS, "genT(genT, genT)"),
    Intrinsic("refract", REALS, "genT(genT, genT, T)"),
    # Matrices
    Intrinsic("matrixCompMult", REALS, "matT(matT, matT)"),
    Intrinsic("outerProduct", REALS, "matT(columnT, rowT)"),
    Intrinsic("transpose", REALS, "transposedT(matT)"),
    Intrinsic("determinant", REALS, "T(squareT)"),
    Intrinsic("inverse", REALS, "squareT(squareT)"),
    # Comparisons of vectors
    Intrinsic("lessThan lessThanEqual greaterThan greaterThanEqual", NUMBERS, "vecB(vecT, vecT)"),
    Intrinsic("equal notEqual", SCALARS, "vecB(vecT, vecT)"),
    Intrinsic("any all", ("bool",), "T(vecT)"),
    Intrinsic("not", ("bool",), "vecT(vecT)"),
    # Integers
    Intrinsic("uaddCarry usubBorrow", ("uint",), "genT(genT, genT, out genT)"),
    Intrinsic("umulExtended", ("uint",), "void(genT, genT, out genT, out genT)"),
    Intrinsic("imulExtended", ("int",), "void(genT, genT, out genT, out genT)"),
    Intrinsic("bitfieldExtract", INTEGERS, "genT(genT, int, int)"),
    Intrinsic("bitfieldInsert", INTEGERS, "genT(genT, genT, int, int)"),
    Intrinsic("bitfieldReverse", INTEGERS, "genT(genT)"),
    Intrinsic("bitCount findLSB findMSB", INTEGERS, "genI(genT)"),
    # Noise
    Intrinsic("noise1", FLOATS, "float(genT)", exists=DESKTOP_ONLY),
    Intrinsic("noise2", FLOATS, "vec2(genT)", exists=DESKTOP_ONLY),
    Intrinsic("noise3", FLOATS, "vec3(genT)", exists=DESKTOP_ONLY),
    Intrinsic("noise4", FLOATS, "vec4(genT)", exists=DESKTOP_ONLY),
    # Atomics and barriers
    Intrinsic(
        "atomicAdd atomicMin atomicMax atomicAnd atomicOr atomicXor atomicExchange",
        INTEGERS,
        "T(atomic T, T)",
        has_effects=True,
    ),
    Intrinsic("atomicCompSwap", INTEGERS, "T(atomic T, T, T)", has_effects=True),
    Intrinsic(
        "barrier memoryBarrier memoryBarrierBuffer memoryBarrierImage memoryBarrierShared"
        " memoryBarrierAtomicCounter groupMemoryBarrier",
        FLOATS,
        "void()",
        has_effects=True,
    ),
)
GLSL_FUNCTIONS = {name: row for row in _TABLE for name in row.names}
# In a kernel file, `dot` also takes vectors of integers.
FUNCTIONS = GLSL_FUNCTIONS | {"dot": Intrinsic("dot", NUMBERS, "R(R, R)", "T(vecT, vecT)")}


def _spelled_out(pattern: str, base: str) -> Iterator[Signature]:
    """`genT(genT, T)` gives float(float, float), vec2(vec2, float), and so on."""
    result, _, listed = pattern.removesuffix(")").partition("(")
    parameters = [text.split() for text in listed.split(",") if text]
    modes = tuple(words[0] if len(words) > 1 else "in" for words in parameters)
    names = [result, *(words[-1] for words in parameters)]
    for types in _families(base):
        if all(name in types for name in names):
            yield Signature(types[result], tuple(types[name] for name in names[1:]), modes)


@cache
def _families(base: str) -> list[dict[str, Type]]:
    """What the names in a signature stand for, at each size. Not every family has every size."""
    bases = {"T": base, "I": "int", "U": "uint", "B": "bool"}
    if base in REALS:
        bases["R"] = base
    scalars = BUILTIN_TYPES | {letter: Numeric(each) for letter, each in bases.items()}
    sizes = []
    for rows in (1, 2, 3, 4):
        types = scalars | {f"gen{letter}": Numeric(each, rows) for letter, each in bases.items()}
        if rows > 1:
            types |= {"vecT": types["genT"], "vecB": types["genB"], f"vec{rows}T": types["genT"]}
            types["squareT"] = Numeric(base, rows, rows)
        sizes.append(types)
    for rows, columns in product((2, 3, 4), repeat=2):
        matrix, transposed = Numeric(base, rows, columns), Numeric(base, columns, rows)
        column, row = Numeric(base, rows), Numeric(base, columns)
        sizes.append({"matT": matrix, "transposedT": transposed, "columnT": column, "rowT": row})
    return sizes


GID = Symbol("gid", Kind.BUILTIN, IVEC3)
WORKLOAD = tuple(Symbol(f"workload_{axis}", Kind.BUILTIN, INT) for axis in "xyz")
# The round of each `repeat` around a kernel, from the outermost. Hosts set them as uniforms.
COUNTERS = tuple(
    Symbol(f"iteration_{depth}" if depth > 1 else "iteration", Kind.PARAM, INT)
    for depth in range(1, 9)
)
# What `$iteration$` means in a function, until the front end knows the kernel's innermost counter.
INNERMOST = Symbol("iteration", Kind.PARAM, INT)
GLOBAL_ID = Symbol("gl_GlobalInvocationID", Kind.BUILTIN, UVEC3)
LOCAL_ID = Symbol("gl_LocalInvocationID", Kind.BUILTIN, UVEC3)
LOCAL_INDEX = Symbol("gl_LocalInvocationIndex", Kind.BUILTIN, UINT)
GROUP_ID = Symbol("gl_WorkGroupID", Kind.BUILTIN, UVEC3)
GROUP_COUNT = Symbol("gl_NumWorkGroups", Kind.BUILTIN, UVEC3)
GROUP_SIZE = Symbol("gl_WorkGroupSize", Kind.BUILTIN, UVEC3)
SUBGROUP_ID = Symbol("gl_SubgroupID", Kind.BUILTIN, UINT)  # for passes; not among `VARIABLES`
GROUP_VARIABLES = (LOCAL_ID, LOCAL_INDEX, GROUP_ID, GROUP_COUNT, GROUP_SIZE)
VARIABLES = (GID, *WORKLOAD, INNERMOST, GLOBAL_ID, *GROUP_VARIABLES)

# The subgroup functions and variables of the KHR, ARB, NV and AMD extensions.
_SUBGROUP = re.compile(
    r"subgroup[A-Z]|gl_(Num)?Sub[gG]roup|gl_(Thread|Warp)\w+NV$|\w+Invocations?\w*(ARB|AMD)$"
    r"|ballotARB$|(shuffle\w*|\w+Threads?\w*)NV$"
)
# Functions of extensions and of textures that write to none of their arguments.
_WRITES_NO_ARGUMENT = re.compile(
    r"subgroup[A-Z]|tex(el|ture)(?!Footprint)|image[A-Z]|controlBarrier|debugPrintf|dot[A-Z]"
    r"|\w+Tensor(Layout|View)"
    r"|(un)?pack|\w+BitsTo|coopMatMulAdd|[fiu]?coopmat|b?(float|u?int)\d+_t$|(b?f|[iu])\d+(vec|mat)"
)


def may_write_arguments(extension_function: str) -> bool:
    return _WRITES_NO_ARGUMENT.match(extension_function) is None


def is_subgroup_name(name: str) -> bool:
    return _SUBGROUP.match(name) is not None


def calls_extension(call: Call) -> bool:
    """Whether it calls an extension's function, of which nothing is known."""
    return not call.callees and call.name not in FUNCTIONS and call.name != MESSAGE
