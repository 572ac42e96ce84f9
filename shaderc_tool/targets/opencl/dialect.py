"""The table of what OpenCL C calls GLSL's things, and of the names that it keeps for itself."""

from __future__ import annotations

import re
from collections.abc import Sequence

from shaderc_tool.ir import intrinsics
from shaderc_tool.ir.elements import FLOAT16, UNORM8, Element
from shaderc_tool.ir.types import Numeric

# Patterns for built-in functions, by name, or by name and the first argument's base type. {0} is an
# argument, and {n} the number of components, or nothing for a scalar. Scalar arguments are widened
# to vectors first. A bool vector is an int vector of 0 and 1, where OpenCL's own have 0 and -1.
# The functions that are not here are in templates/opencl/helpers.cl.j2.
_SAME = """radians degrees sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh pow exp log
exp2 log2 sqrt floor trunc ceil step smoothstep fma cross dot length distance normalize min max
clamp ldexp frexp modf"""
_COMPARISONS = {
    "lessThan": "<",
    "lessThanEqual": "<=",
    "greaterThan": ">",
    "greaterThanEqual": ">=",
    "equal": "==",
    "notEqual": "!=",
}
_ATOMICS = {"Add": "add", "Min": "min", "Max": "max", "And": "and", "Or": "or", "Xor": "xor"}
_ATOMICS |= {"Exchange": "xchg", "CompSwap": "cmpxchg"}
_FENCES = "CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE"
_MEMORY_BARRIERS = [name for name in intrinsics.FUNCTIONS if "memorybarrier" in name.lower()]
FUNCTIONS = {
    **{name: name + "({all})" for name in _SAME.split()},
    **{name: f"(-(({{0}}) {op} ({{1}})))" for name, op in _COMPARISONS.items()},
    **{f"atomic{name}": f"atomic_{own}({{all}})" for name, own in _ATOMICS.items()},
    **dict.fromkeys(_MEMORY_BARRIERS, f"mem_fence({_FENCES})"),
    "barrier": f"barrier({_FENCES})",
    "atan/2": "atan2({all})",
    "inversesqrt": "rsqrt({0})",
    "round": "rint({0})",
    "roundEven": "rint({0})",
    "abs/float": "fabs({0})",
    "sign": "clamp({0}, (int{n})(-1), (int{n})(1))",
    "sign/float": "sign({0})",
    "min/float": "fmin({all})",
    "max/float": "fmax({all})",
    "isnan": "(isnan({0}) & 1)",
    "isinf": "(isinf({0}) & 1)",
    "any": "any(-({0}))",
    "all": "all(-({0}))",
    "not": "(({0}) ^ 1)",
    "floatBitsToInt": "as_int{n}({0})",
    "floatBitsToUint": "as_uint{n}({0})",
    "intBitsToFloat": "as_float{n}({0})",
    "uintBitsToFloat": "as_float{n}({0})",
    "bitCount": "as_int{n}(popcount({0}))",
    "packUnorm2x16": "as_uint(convert_ushort2_sat_rte(({0}) * 65535.0f))",
    "packUnorm4x8": "as_uint(convert_uchar4_sat_rte(({0}) * 255.0f))",
    "packSnorm2x16": "as_uint(convert_short2_rte(clamp({0}, -1.0f, 1.0f) * 32767.0f))",
    "packSnorm4x8": "as_uint(convert_char4_rte(clamp({0}, -1.0f, 1.0f) * 127.0f))",
    "unpackUnorm2x16": "(convert_float2(as_ushort2({0})) / 65535.0f)",
    "unpackUnorm4x8": "(convert_float4(as_uchar4({0})) / 255.0f)",
    "unpackSnorm2x16": "fmax(convert_float2(as_short2({0})) / 32767.0f, -1.0f)",
    "unpackSnorm4x8": "fmax(convert_float4(as_char4({0})) / 127.0f, -1.0f)",
}
WORK_ITEM = {
    intrinsics.GLOBAL_ID: "get_global_id",
    intrinsics.LOCAL_ID: "get_local_id",
    intrinsics.GROUP_ID: "get_group_id",
    intrinsics.GROUP_COUNT: "get_num_groups",
}
STORED = {"f": "float", "e": "half", "i": "int", "h": "short", "b": "char"}
STORED |= {"I": "uint", "H": "ushort", "B": "uchar"}
IMAGE_SUFFIXES = {"float": "f", "int": "i", "uint": "ui"}
ADDRESSING = {"clamp": "CLK_ADDRESS_CLAMP_TO_EDGE", "repeat": "CLK_ADDRESS_REPEAT"}
# By `kind_of_cell`. {a} is the object and {i} the index; {stored} is a component's type in memory.
LOADS = {
    "texel": "read_image{suffix}({a}, {i})",
    "half": "vload_half{n}({i}, {a})",
    "plain": "{a}[{i}]",
    "plain3": "vload3({i}, {a})",
    "integer": "convert_{type}({a}[{i}])",
    "integer3": "convert_{type}(vload3({i}, {a}))",
    "unorm": "(convert_{type}({a}[{i}]) / 255.0f)",
    "unorm3": "(convert_{type}(vload3({i}, {a})) / 255.0f)",
}
STORES = {
    "texel": "write_image{suffix}({a}, {i}, {value})",
    "half": "vstore_half{n}({value}, {i}, {a})",
    "plain": "{a}[{i}] = {value}",
    "plain3": "vstore3({value}, {i}, {a})",
    "integer": "{a}[{i}] = convert_{stored}{n}_sat({value})",
    "integer3": "vstore3(convert_{stored}3_sat({value}), {i}, {a})",
    "unorm": "{a}[{i}] = convert_uchar{n}_sat_rte(({value}) * 255.0f)",
    "unorm3": "vstore3(convert_uchar3_sat_rte(({value}) * 255.0f), {i}, {a})",
}

_RESERVED = rf"""{_SAME} auto char enum extern goto inline long register restrict short signed
sizeof static typedef union unsigned volatile asm typeof main global local constant private generic
kernel read_only write_only read_write uniform pipe complex imaginary quad vec_step
(u?(char|short|int|long)|half|float|double|bool|quad)\d*(x\d+)? \w+_t _[_A-Z]\w*
abs abs_diff all any barrier bitselect cbrt clz copysign erfc? exp10 expm1 fabs fdim fmax fmin fmod
fract hadd hypot ilogb [lt]gamma log10 log1p logb mad mad24 maxmag minmag mix mul24 mul_hi nan
nextafter popcount pown powr prefetch printf remainder remquo rhadd rint rootn rotate round rsqrt
select shuffle2? sign signbit sincos upsample atan2 a?(sin|cos|tan|tan2)pi \w+_sat mad_hi
\w*mem_fence is(nan|inf|finite|normal|equal|notequal|(un)?ordered|(greater|less)\w*)
(as|convert|native|half|fast|atomic|atom|async|cl)_\w+ v(load|store)\w* (read|write)_image\w+
get_(global|local|group|num|work|image)_\w+ wait_group_events
(M|CL|CLK|FLT|DBL|HALF|FP|HUGE)_\w+ \w+_(MAX|MIN|BIT) MAXFLOAT INFINITY NAN NULL
(POCL|LLVM|CLANG)_\w+ IMG_\w+_AQ INTTYPE kernel_exec lgamma_r"""
_IS_RESERVED = re.compile("|".join(_RESERVED.split()))


def is_reserved(name: str, *, is_global: bool = True) -> bool:
    return _IS_RESERVED.fullmatch(name) is not None


def pattern_of(intrinsic: str, types: Sequence[Numeric]) -> str | None:
    keys = f"{intrinsic}/{types[0].base if types else ''}", f"{intrinsic}/{len(types)}", intrinsic
    return next((FUNCTIONS[key] for key in keys if key in FUNCTIONS), None)


def kind_of_cell(element: Element, storage: str) -> str:
    if storage == "texture":
        return "texel"
    if element.channel == FLOAT16:
        return "half"
    kind = "unorm" if element.channel == UNORM8 else "integer" if element.is_narrow else "plain"
    return f"{kind}3" if element.components == 3 else kind


def stored_type(element: Element) -> str:
    """What a buffer points to. Halves and three components are accessed through their scalars."""
    is_by_scalars = element.components == 3 or element.channel == FLOAT16
    return STORED[element.channel.code] + ("" if is_by_scalars else width(element.type))


def width(type_: Numeric) -> str:
    return "" if type_.is_scalar else str(type_.rows)


def vector_name(type_: Numeric) -> str:
    """Of a scalar, a vector, or a matrix's column."""
    return ("int" if type_.base == "bool" and not type_.is_scalar else type_.base) + width(type_)
