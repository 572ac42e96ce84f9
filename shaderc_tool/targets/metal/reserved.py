"""Names that a variable cannot have in MSL. SPIRV-Cross knows only a few of them."""

from __future__ import annotations

import re

from shaderc_tool.targets.glsl.reserved import in_glsl

_KEYWORDS = """alignas alignof and and_eq auto bitand bitor catch char compl concept const_cast
consteval constexpr constinit decltype delete dynamic_cast explicit export friend mutable new
noexcept not_eq nullptr operator or or_eq private protected register reinterpret_cast requires
signed static_assert static_cast thread_local throw try typeid typename typeof virtual xor xor_eq
compute constant device fragment kernel object_data ray_data thread vertex"""
# What SPIRV-Cross's code calls, besides the functions that GLSL has too.
_CALLED = """access addsat as_type assert atan2 bias clz ctz extract_bits fast fmod insert_bits
level matrix mem_flags metal mulhi popcount powr reverse_bits rint rsqrt select vec NULL"""
_WORDS = frozenset(f"{_KEYWORDS} {_CALLED}".split())
_FAMILIES = re.compile(
    r"(packed_)?(bool|u?char|u?short|u?int|u?long|half|bfloat|float|double)(\d+(x\d)?)?|\w+_t"
    r"|(atomic|memory_order|simd|simdgroup|quad|threadgroup|pack|unpack)_[a-z]\w*|threadgroup"
    r"|texture\dd(_array)?|\w+Smplr|spv\w*|gl_|_\w*"
    r"|(METAL|FLT|HALF|BFLOAT|DBL|FP|HUGE|M)_[A-Z]\w*|[A-Z]+_(MIN|MAX|BIT)|MAX(FLOAT|HALF)|NAN"
    r"|INFINITY"
)


def in_msl(name: str, *, is_global: bool) -> bool:
    """SPIRV-Cross moves declarations, so not even a local may hide a function."""
    return name in _WORDS or bool(_FAMILIES.fullmatch(name)) or in_glsl(name, is_global=True)
