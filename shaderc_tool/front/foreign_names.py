"""GLSL's names for those that users bring from HLSL, Metal, CUDA, OpenCL and texture formats."""

from __future__ import annotations

import re

_FUNCTIONS = {
    "lerp": "mix",
    "frac": "fract",
    "rsqrt": "inversesqrt",
    "atan2": "atan",
    "fabs": "abs",
    "fmin": "min",
    "fmax": "max",
    "asuint": "floatBitsToUint",
    "countbits": "bitCount",
    "popcount": "bitCount",
    "InterlockedAdd": "atomicAdd",
    "GroupMemoryBarrierWithGroupSync": "barrier",
    "__syncthreads": "barrier",
}
# A scalar's name, and what stands before `vec`.
_TYPES = {
    "float": ("float", ""),
    "half": ("float", ""),
    "int": ("int", "i"),
    "uint": ("uint", "u"),
    "bool": ("bool", "b"),
}
_ELEMENTS = {
    "float": ("float", ""),
    "half": ("float16_t", "f16"),
    "int": ("int", "i"),
    "uint": ("uint", "u"),
    "short": ("int16_t", "i16"),
    "ushort": ("uint16_t", "u16"),
    "char": ("int8_t", "i8"),
    "uchar": ("uint8_t", "u8"),
}
_FORMATS = {"8": ("unorm8", "unorm8"), "16f": _ELEMENTS["half"], "32f": _ELEMENTS["float"]}


def in_place_of(name: str) -> str | None:
    """The fix for a type or a function in code; None if no other language is known to have it."""
    if name == "saturate":
        return "write clamp(x, 0.0, 1.0)"
    return _fix(_FUNCTIONS.get(name) or _vector(name, _TYPES))


def in_place_of_element(name: str) -> str | None:
    if (format_ := re.fullmatch(r"(r|rg|rgb|rgba)(\d+f?)", name.lower())) and format_[
        2
    ] in _FORMATS:
        return _fix(_sized(*_FORMATS[format_[2]], len(format_[1])))
    return _fix(_vector(name, _ELEMENTS))


def _vector(name: str, known: dict[str, tuple[str, str]]) -> str | None:
    if name[-1:] in ("2", "3", "4") and name[:-1] in known:
        return _sized(*known[name[:-1]], int(name[-1]))
    return known[name][0] if name in known and known[name][0] != name else None


def _sized(scalar: str, prefix: str, count: int) -> str:
    return scalar if count == 1 else f"{prefix}vec{count}"


def _fix(own: str | None) -> str | None:
    return f"here it is called '{own}'" if own else None
