"""The table of what WGSL calls GLSL's things, and of the names that it keeps for itself."""

from __future__ import annotations

import re
from collections.abc import Sequence

from shaderc_tool.ir import intrinsics
from shaderc_tool.ir.types import Numeric

SCALARS = {"bool": "bool", "int": "i32", "uint": "u32", "float": "f32"}
# Each built-in variable's attribute, and the name that the entry point gives it.
BUILTINS = {
    intrinsics.GLOBAL_ID: ("global_invocation_id", "global_id"),
    intrinsics.LOCAL_ID: ("local_invocation_id", "local_id"),
    intrinsics.LOCAL_INDEX: ("local_invocation_index", "local_index"),
    intrinsics.GROUP_ID: ("workgroup_id", "group_id"),
    intrinsics.GROUP_COUNT: ("num_workgroups", "group_count"),
}
# Built-in functions that are operators. Their scalar arguments are widened to vectors first.
OPERATORS = {
    "lessThan": "<",
    "lessThanEqual": "<=",
    "greaterThan": ">",
    "greaterThanEqual": ">=",
    "equal": "==",
    "notEqual": "!=",
}
_SAME = """radians degrees sin cos tan asin acos sinh cosh tanh asinh acosh atanh pow exp log
exp2 log2 sqrt abs sign floor trunc round ceil fract min max clamp mix step smoothstep fma ldexp
length distance dot cross normalize reflect refract transpose determinant any all atomicAdd
atomicMin atomicMax atomicAnd atomicOr atomicXor atomicExchange workgroupUniformLoad"""
_PACKED = {"Unorm2x16": "2x16unorm", "Snorm2x16": "2x16snorm"}
_PACKED |= {"Unorm4x8": "4x8unorm", "Snorm4x8": "4x8snorm"}
# By name, or by name and the count of arguments, or the base type of the last. {T} is the result's
# type. The functions that are not here are in templates/wgsl/helpers.wgsl.j2.
_FUNCTIONS = {
    **{name: name for name in _SAME.split()},
    **{verb + name: verb + own for name, own in _PACKED.items() for verb in ("pack", "unpack")},
    **dict.fromkeys(("floatBitsToInt", "floatBitsToUint"), "bitcast<{T}>"),
    **dict.fromkeys(("intBitsToFloat", "uintBitsToFloat"), "bitcast<{T}>"),
    "unpackHalf2x16": "unpack2x16float",
    "atan/1": "atan",
    "mix/bool": "select",
    "inversesqrt": "inverseSqrt",
    "roundEven": "round",
    "faceforward": "faceForward",
    "bitfieldExtract": "extractBits",
    "bitfieldInsert": "insertBits",
    "bitfieldReverse": "reverseBits",
    "bitCount/int": "countOneBits",
    "findLSB/int": "firstTrailingBit",
    "findMSB/int": "firstLeadingBit",
    "barrier": "workgroupBarrier",
    "groupMemoryBarrier": "storageBarrier",
}
_ONLY_FOR_VECTORS = ("dot", "normalize", "faceforward", "reflect", "refract")

# Keywords and reserved words (WGSL, 'Keyword Summary' and 'Reserved Words').
_KEYWORDS = """alias break case const const_assert continue continuing default diagnostic discard
else enable false fn for if let loop override requires return struct switch true var while
NULL Self abstract active alignas alignof as asm asm_fragment async attribute auto await become
binding_array cast catch class co_await co_return co_yield coherent column_major common compile
compile_fragment concept const_cast consteval constexpr constinit crate debugger decltype delete
demote demote_to_helper do dynamic_cast enum explicit export extends extern external fallthrough
filter final finally friend from fxgroup get goto groupshared highp impl implements import inline
instanceof interface layout lowp macro macro_rules match mediump meta mod module move mut mutable
namespace new nil noexcept noinline nointerpolation non_coherent noncoherent noperspective null
nullptr of operator package packoffset partition pass patch pixelfragment precise precision
premerge priv protected pub public readonly ref regardless register reinterpret_cast require
resource restrict self set shared sizeof smooth snorm static static_assert static_cast std
subroutine super target template this thread_local throw trait try type typedef typeid typename
typeof union unless unorm unsafe unsized use using varying virtual volatile wgsl where with
writeonly yield _"""
# WGSL lets a declaration hide these, and the printed code needs them.
_PREDECLARED = re.compile(
    r"bool|[fiu]32|f16|(vec|mat[234]x)[234][fhiu]?|array|atomic|ptr|sampler|texture_\w+|bitcast"
    r"|function|private|workgroup|uniform|storage|read|write|read_write|frexp|modf|atan2|pack2x16float"
    r"|(r|rg|rgba)(8|16|32)(unorm|float|[su]int)|(texture|atomic)[A-Z]\w*"
)
_OF_HELPERS = re.compile(r"a\d+")  # their parameters must hide no memory that they work on
_RESERVED = {*_KEYWORDS.split(), *_FUNCTIONS.values()}


def is_reserved(name: str, *, is_global: bool = True) -> bool:
    if is_global and _OF_HELPERS.fullmatch(name):
        return True
    return name in _RESERVED or _PREDECLARED.fullmatch(name) is not None


def function_for(intrinsic: str, types: Sequence[Numeric]) -> str | None:
    if intrinsic in _ONLY_FOR_VECTORS and types[0].is_scalar:
        return None
    keys = f"{intrinsic}/{types[-1].base if types else ''}", f"{intrinsic}/{len(types)}", intrinsic
    return next((_FUNCTIONS[key] for key in keys if key in _FUNCTIONS), None)


def numeric_name(type_: Numeric) -> str:
    scalar = SCALARS[type_.base]
    if type_.is_matrix:
        return f"mat{type_.columns}x{type_.rows}f"
    if type_.is_scalar:
        return scalar
    return f"vec{type_.rows}{'<bool>' if scalar == 'bool' else scalar[0]}"
