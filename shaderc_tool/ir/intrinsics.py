"""The one table of built-in functions and variables (GLSL ES 3.20 and GLSL 4.60, chapters 7, 8)."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from shaderc_tool.ir.nodes import Kind, Symbol
from shaderc_tool.ir.types import (
    BOOL,
    DOUBLE,
    FLOAT,
    INT,
    IVEC3,
    UINT,
    UVEC3,
    VOID,
    Numeric,
    Type,
    common_base,
)

ResultRule = Callable[[Sequence[Numeric]], Type]


class Signature(NamedTuple):
    result: Type | ResultRule
    modes: tuple[str, ...] = ()  # where not every argument is `in`
    has_effects: bool = False


def _widest(arguments: Sequence[Numeric]) -> Numeric:
    base = common_base(*(argument.base for argument in arguments))
    return max(arguments, key=lambda argument: argument.components)._replace(base=base)


def _real(arguments: Sequence[Numeric]) -> Numeric:
    widest = _widest(arguments)
    return widest._replace(base=common_base(widest.base, "float"))


def _first(arguments: Sequence[Numeric]) -> Numeric:
    return arguments[0]


def _first_as(base: str) -> ResultRule:
    return lambda arguments: arguments[0]._replace(base=base)


def _mixed(arguments: Sequence[Numeric]) -> Numeric:
    return _widest(arguments) if arguments[-1].base == "bool" else _real(arguments)


_SIGNATURES = {
    "radians degrees sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh pow exp log exp2"
    " log2 sqrt inversesqrt floor trunc round roundEven ceil fract mod step smoothstep fma ldexp"
    " cross normalize faceforward reflect refract matrixCompMult inverse": Signature(_real),
    "abs sign min max clamp": Signature(_widest),
    "mix": Signature(_mixed),
    "modf frexp": Signature(_first, ("in", "out")),
    "length distance dot determinant": Signature(lambda a: Numeric(_real(a).base)),
    "transpose": Signature(lambda a: Numeric(a[0].base, a[0].columns, a[0].rows)),
    "outerProduct": Signature(lambda a: Numeric(_real(a).base, a[0].rows, a[-1].rows)),
    "isnan isinf lessThan lessThanEqual greaterThan greaterThanEqual equal notEqual not": Signature(
        _first_as("bool")
    ),
    "any all": Signature(BOOL),
    "floatBitsToInt bitCount findLSB findMSB": Signature(_first_as("int")),
    "floatBitsToUint": Signature(_first_as("uint")),
    "intBitsToFloat uintBitsToFloat": Signature(_first_as("float")),
    "bitfieldExtract bitfieldInsert bitfieldReverse": Signature(_first),
    "uaddCarry usubBorrow": Signature(_first, ("in", "in", "out")),
    "umulExtended imulExtended": Signature(VOID, ("in", "in", "out", "out")),
    "packUnorm2x16 packSnorm2x16 packUnorm4x8 packSnorm4x8 packHalf2x16": Signature(UINT),
    "unpackUnorm2x16 unpackSnorm2x16 unpackHalf2x16": Signature(Numeric("float", 2)),
    "unpackUnorm4x8 unpackSnorm4x8": Signature(Numeric("float", 4)),
    "packDouble2x32": Signature(DOUBLE),
    "unpackDouble2x32": Signature(Numeric("uint", 2)),
    "noise1": Signature(FLOAT),
    **{f"noise{n}": Signature(Numeric("float", n)) for n in (2, 3, 4)},
    "atomicAdd atomicMin atomicMax atomicAnd atomicOr atomicXor atomicExchange"
    " atomicCompSwap": Signature(_first, ("atomic",), has_effects=True),
    "barrier memoryBarrier memoryBarrierBuffer memoryBarrierImage memoryBarrierShared"
    " memoryBarrierAtomicCounter groupMemoryBarrier": Signature(VOID, has_effects=True),
}
FUNCTIONS = {name: row for names, row in _SIGNATURES.items() for name in names.split()}
MATRIX_FUNCTIONS = ("matrixCompMult", "transpose", "determinant", "inverse")
_COUNTS = {
    "atan": (1, 2),
    "pow mod step ldexp cross reflect matrixCompMult min max modf frexp distance dot outerProduct"
    " lessThan lessThanEqual greaterThan greaterThanEqual equal notEqual atomicAdd atomicMin"
    " atomicMax atomicAnd atomicOr atomicXor atomicExchange": (2,),
    "smoothstep fma faceforward refract clamp mix bitfieldExtract uaddCarry usubBorrow"
    " atomicCompSwap": (3,),
    "bitfieldInsert umulExtended imulExtended": (4,),
}
_COUNTS_OF = {name: counts for names, counts in _COUNTS.items() for name in names.split()}

GID = Symbol("gid", Kind.BUILTIN, IVEC3)
WORKLOAD = tuple(Symbol(f"workload_{axis}", Kind.BUILTIN, INT) for axis in "xyz")
ITERATION = Symbol("iteration", Kind.PARAM, INT)
GLOBAL_ID = Symbol("gl_GlobalInvocationID", Kind.BUILTIN, UVEC3)
LOCAL_ID = Symbol("gl_LocalInvocationID", Kind.BUILTIN, UVEC3)
LOCAL_INDEX = Symbol("gl_LocalInvocationIndex", Kind.BUILTIN, UINT)
GROUP_ID = Symbol("gl_WorkGroupID", Kind.BUILTIN, UVEC3)
GROUP_COUNT = Symbol("gl_NumWorkGroups", Kind.BUILTIN, UVEC3)
GROUP_SIZE = Symbol("gl_WorkGroupSize", Kind.BUILTIN, UVEC3)
GROUP_VARIABLES = (LOCAL_ID, LOCAL_INDEX, GROUP_ID, GROUP_COUNT, GROUP_SIZE)
VARIABLES = (GID, *WORKLOAD, ITERATION, GLOBAL_ID, *GROUP_VARIABLES)

# The subgroup functions and variables of the KHR, ARB, NV and AMD extensions.
_SUBGROUP = re.compile(
    r"subgroup[A-Z]|gl_(Num)?Sub[gG]roup|gl_(Thread|Warp)\w+NV$|\w+Invocations?\w*(ARB|AMD)$"
    r"|ballotARB$|(shuffle\w*|\w+Threads?\w*)NV$"
)


def argument_counts(name: str) -> tuple[int, ...]:
    return _COUNTS_OF.get(name, (0,) if "barrier" in name.lower() else (1,))


def is_subgroup_name(name: str) -> bool:
    return _SUBGROUP.match(name) is not None
