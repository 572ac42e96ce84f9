"""The kernel file's structs as C has them, with the same bytes as on the device."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from shaderc_tool.artifacts import c_text
from shaderc_tool.artifacts.c_text import Initialiser
from shaderc_tool.ir.constants import Value
from shaderc_tool.ir.namer import Namer
from shaderc_tool.ir.records import WORD_BYTES, bytes_of, member_offsets, shape_of, structs_in
from shaderc_tool.ir.types import Array, Numeric, Struct, Type, dimensions

# How a header's other names go on after the prefix.
_OWN_STEMS = """params defaults pipeline check size groups rounds variant source spirv HASH OBJECTS?
DISPATCH(ES)? LOOP_FLAG"""
_OWN_NAME = re.compile(rf"({'|'.join(_OWN_STEMS.split())})(_\w+)?")


def is_headers_own(name: str, *, is_global: bool = True) -> bool:
    return _OWN_NAME.fullmatch(name) is not None


class CMember(NamedTuple):
    name: str
    declaration: str
    offset: int  # in bytes
    type: Type


class CStruct(NamedTuple):
    name: str
    bytes: int
    members: list[CMember]


class CStructs:
    def __init__(self, prefix: str, types: Iterable[Type]) -> None:
        """Those that the types hold. Each comes after those that it holds itself."""
        structs = structs_in(*types)
        namer = Namer({struct.name for struct in structs}, is_headers_own)
        self._names = {
            struct: f"{prefix}_{namer.global_(struct, struct.name, is_users=True)}"
            for struct in structs
        }
        self.definitions = list(map(self._definition, structs))

    def declaration(self, type_: Type, name: str) -> str:
        item = dimensions(type_)[0]
        assert isinstance(item, Numeric | Struct)
        c_type = self._names[item] if isinstance(item, Struct) else c_text.TYPES[item.base]
        return f"{c_type} {name}" + "".join(f"[{length}]" for length in shape_of(type_))

    def _definition(self, struct: Struct) -> CStruct:
        members = []
        for name, words in member_offsets(struct).items():
            c_name, type_ = c_text.member_name(struct, name), struct.members[name].type
            declaration = self.declaration(type_, c_name)
            members.append(CMember(c_name, declaration, WORD_BYTES * words, type_))
        return CStruct(self._names[struct], bytes_of(struct), members)


def initialiser_of(value: Value, type_: Type) -> Initialiser:
    """With braces at every level, as compilers warn otherwise. None stands for zeros."""
    types: list[Type]
    if isinstance(type_, Struct):
        types = [member.type for member in type_.members.values()]
    elif isinstance(type_, Array):
        types = [type_.element] * shape_of(type_)[0]
    else:
        assert isinstance(type_, Numeric)
        if type_.is_scalar:
            return "0" if value is None else c_text.number(value, type_.base)
        types = [Numeric(type_.base, type_.rows if type_.is_matrix else 1)] * shape_of(type_)[0]
        if value and type_.is_matrix:
            value = [value[at : at + type_.rows] for at in range(0, len(value), type_.rows)]
    return list(map(initialiser_of, value or [None] * len(types), types))
