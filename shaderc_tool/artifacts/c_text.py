"""Names, strings, numbers and size formulas as C99 and C++ both read them."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence

from shaderc_tool.artifacts.formulas import Dialect
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.arithmetic import Scalar, shortest_float
from shaderc_tool.ir.namer import Namer
from shaderc_tool.ir.records import holds_struct, member_offsets
from shaderc_tool.ir.types import Struct, Type, words_of

# C text, a number, or the parts of an array or a struct.
Initialiser = str | int | Sequence["Initialiser"] | Mapping[str, "Initialiser"]
Row = dict[str, Initialiser]  # a struct's fields, in order

TYPES = {
    "bool": "int32_t",
    "int": "int32_t",
    "uint": "uint32_t",
    "float": "float",
    "double": "double",
}
_KEYWORDS = """alignas alignof and and_eq asm auto bitand bitor catch char class co_await co_return
co_yield compl concept const_cast consteval constexpr constinit decltype delete dynamic_cast enum
explicit export extern friend goto inline long mutable namespace new noexcept not not_eq nullptr
operator or or_eq private protected public register reinterpret_cast requires restrict short signed
sizeof static static_assert static_cast template this thread_local throw try typedef typeid typename
typeof union unsigned using virtual volatile xor xor_eq"""
_MACROS = r"""errno linux unix i386 near far stdin stdout stderr I NULL EOF INFINITY NAN
BUFSIZ HUGE_VAL \w+_t _[A-Z]\w* (GL|CL|M|EXIT)_\w+ \w+_(MAX|MIN)"""
_RESERVED = re.compile("|".join([*_KEYWORDS.split(), *_MACROS.split()]))
_PIECE = 1000  # C99 promises only strings of 4095 characters
_FUNCTIONS = {"*": "mul", "/": "div", "%": "mod", "<<": "shl", ">>": "shr"}


def is_reserved(name: str, *, is_global: bool) -> bool:
    return _RESERVED.fullmatch(name) is not None


def member_name(struct: Struct, name: str) -> str:
    """`near_` for `near`, which C or C++ may have taken."""
    is_taken = is_reserved(name, is_global=False)
    return Namer((), is_reserved).member(name, struct.members) if is_taken else name


def _path_to(type_: Type, word: int) -> str:
    """The members and subscripts that lead to this word of a struct, such as `.size[1]`."""
    if isinstance(type_, Struct):
        start, name = max((at, name) for name, at in member_offsets(type_).items() if at <= word)
        return f".{member_name(type_, name)}{_path_to(type_.members[name].type, word - start)}"
    if not build.part_count(type_):
        return ""
    item = build.part_type(type_)
    return f"[{word // words_of(item)}]{_path_to(item, word % words_of(item))}"


def string(text: str) -> str:
    """`?` is escaped where it could start a trigraph."""
    data = text.encode("utf-8", "surrogateescape").replace(b"\\", b"\\\\").replace(b'"', b'\\"')
    data = re.sub(rb"[^ -~\n]", lambda match: b"\\%03o" % match[0][0], data)
    return '"' + re.sub(r"(?<=\?)\?", r"\\?", data.decode()).replace("\n", "\\n") + '"'


def pieces(source: str) -> list[str]:
    return [string(piece) for piece in re.findall(rf"[^\n]{{1,{_PIECE}}}\n?|\n", source)]


def number(value: Scalar, base: str) -> str:
    if not isinstance(value, float):
        return "INT32_MIN" if value == -(2**31) else f"{int(value)}{'u' if base == 'uint' else ''}"
    if math.isnan(value):
        return "NAN"
    if math.isinf(value):
        return "-INFINITY" if value < 0 else "INFINITY"
    return f"{shortest_float(value, base)!r}{'f' if base == 'float' else ''}"


def bits(value: int) -> str:
    return f"0x{value:x}u" if value else "0"


def initialiser(value: Initialiser) -> str:
    """Fields go by position, since C++ has no designators before C++20."""
    if isinstance(value, str):
        return value
    if isinstance(value, int):
        return str(int(value))
    parts = value.values() if isinstance(value, Mapping) else value
    return "{" + ", ".join(map(initialiser, parts)) + "}"


def dialect(names: Mapping[n.Symbol, str]) -> Dialect:
    """In 64 bits, with helpers for the operations that could overflow or trap."""

    def word(symbol: n.Symbol, position: int) -> str:
        if holds_struct(symbol.type):
            return f"(int64_t){names[symbol]}{_path_to(symbol.type, position)}"
        subscript = f"[{position}]" if build.part_count(symbol.type) else ""
        return f"(int64_t){names[symbol]}{subscript}"

    return Dialect("INT64_C({})", word, _FUNCTIONS, "gpushade_")
