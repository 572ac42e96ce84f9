"""GLSL's scalar arithmetic, on Python numbers."""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Callable
from typing import Any

Scalar = bool | int | float
# What a comparison becomes when its sides change places.
MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
LONG_SHIFT = "GLSL leaves a shift by 32 or more bits undefined"


def cast(value: Scalar, base: str) -> Scalar:
    """The value as a variable of that type holds it: wrapped to 32 bits, or rounded."""
    if base == "bool":
        return bool(value)
    if base == "int":
        return (int(value) + 2**31) % 2**32 - 2**31
    if base == "uint":
        return int(value) % 2**32
    if base == "double":
        return float(value)
    try:
        return float(struct.unpack("<f", struct.pack("<f", float(value)))[0])
    except OverflowError:
        return math.inf if value > 0 else -math.inf


def shortest_float(value: float, base: str = "float") -> float:
    """The number with the fewest digits that rounds to the same value."""
    if base == "float" and math.isfinite(value):
        for digits in range(1, 10):
            if cast(candidate := float(f"{value:.{digits}g}"), base) == value:
                return candidate
    return value


def _divide(left: Scalar, right: Scalar) -> Scalar:
    if isinstance(left, int):
        quotient = abs(left) // abs(right)
        return quotient if (left < 0) == (right < 0) else -quotient
    return left / right if right else left * math.copysign(math.inf, right)


def _remainder(left: int, right: int) -> int:
    """With the sign of the left operand, as in C."""
    return left - right * int(_divide(left, right))


def _shift(shift: Callable[[int, int], int]) -> Callable[[int, int], int]:
    def checked(value: int, count: int) -> int:
        if not 0 <= count < 32:
            raise ArithmeticError(LONG_SHIFT)
        return shift(value, count)

    return checked


def _reinterpret(source: str, target: str) -> Callable[[Scalar], Any]:
    return lambda value: struct.unpack(target, struct.pack(source, value))[0]


def _smoothstep(low: float, high: float, x: float) -> float:
    t = min(max((x - low) / (high - low), 0.0), 1.0)
    return t * t * (3 - 2 * t)


UNARY: dict[str, Callable[[Any], Scalar]] = {
    "+": operator.pos,
    "-": operator.neg,
    "~": operator.invert,
    "!": operator.not_,
}
BINARY: dict[str, Callable[[Any, Any], Scalar]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "%": _remainder,
    "<<": _shift(operator.lshift),
    ">>": _shift(operator.rshift),
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "^^": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
}
_IN_MATH = (
    "radians degrees sin cos tan asin acos sinh cosh tanh asinh acosh atanh pow exp log log2 sqrt"
    " floor trunc ceil isnan isinf ldexp"
)
COMPONENTWISE: dict[str, Callable[..., Scalar]] = {
    **{name: getattr(math, name) for name in _IN_MATH.split()},
    "abs": abs,
    "min": min,
    "max": max,
    "roundEven": round,
    "round": round,
    "atan": lambda y, x=1.0: math.atan2(y, x),
    "exp2": lambda x: math.pow(2.0, x),
    "inversesqrt": lambda x: 1 / math.sqrt(x),
    "sign": lambda x: (x > 0) - (x < 0),
    "fract": lambda x: x - math.floor(x),
    "mod": lambda x, y: x - y * math.floor(x / y),
    "clamp": lambda x, low, high: min(max(x, low), high),
    "mix": lambda x, y, a: (y if a else x) if isinstance(a, bool) else x * (1 - a) + y * a,
    "step": lambda edge, x: x >= edge,
    "smoothstep": _smoothstep,
    "matrixCompMult": operator.mul,
    "lessThan": operator.lt,
    "lessThanEqual": operator.le,
    "greaterThan": operator.gt,
    "greaterThanEqual": operator.ge,
    "equal": operator.eq,
    "notEqual": operator.ne,
    "not": operator.not_,
    "bitCount": lambda x: (x % 2**32).bit_count(),
    "findMSB": lambda x: max(x, ~x).bit_length() - 1,
    "findLSB": lambda x: (x & -x).bit_length() - 1,
    "floatBitsToInt": _reinterpret("<f", "<i"),
    "floatBitsToUint": _reinterpret("<f", "<I"),
    "intBitsToFloat": _reinterpret("<i", "<f"),
    "uintBitsToFloat": _reinterpret("<I", "<f"),
}
