"""How a struct or a matrix lies in memory: tightly packed, in 32-bit words, columns first.

A cell or a parameter of such a type is a record. Its layout is that of a C struct of `float`,
`int32_t` and `uint32_t`, and of a NumPy structured array, on every target.
"""

from __future__ import annotations

import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from shaderc_tool.ir.types import Numeric, Struct, Type, dimensions, words_of

WORD_BYTES = 4


class Leaf(NamedTuple):
    """A member that holds numbers, at any depth."""

    path: tuple[str, ...]  # the members' names, from the outermost in
    type: Type  # of one of its items, where it is an array


def holds_struct(type_: Type) -> bool:
    return isinstance(dimensions(type_)[0], Struct)


def bytes_of(type_: Type) -> int:
    return WORD_BYTES * words_of(type_)


def member_offsets(type_: Struct) -> dict[str, int]:
    """In words."""
    offsets, end = {}, 0
    for name, member in type_.members.items():
        offsets[name] = end
        end += words_of(member.type)
    return offsets


def leaves(type_: Type) -> Iterator[Leaf]:
    item = dimensions(type_)[0]
    if not isinstance(item, Struct):
        yield Leaf((), item)
        return
    for name, member in item.members.items():
        for leaf in leaves(member.type):
            yield leaf._replace(path=(name, *leaf.path))


def bases_in(type_: Type) -> set[str]:
    return {leaf.type.base for leaf in leaves(type_) if isinstance(leaf.type, Numeric)}


def structs_in(*types: Type) -> list[Struct]:
    """Each once, after those that it holds."""
    found: list[Struct] = []
    for item, _ in map(dimensions, types):
        if isinstance(item, Struct):
            found += *structs_in(*(member.type for member in item.members.values())), item
    return list(dict.fromkeys(found))


def shape_of(type_: Type) -> tuple[int, ...]:
    """Its subscripts' ranges: `mat2x3 m[5]` is (5, 2, 3), as in `m[i][column][row]`."""
    item, lengths = dimensions(type_)
    shape = [length for length in lengths if isinstance(length, int)]
    if isinstance(item, Numeric):
        shape += [side for side in (item.columns, item.rows) if side > 1]
    return tuple(shape)


def as_word(number: bool | int | float) -> int:
    """Its 32 bits."""
    if isinstance(number, float):
        return int.from_bytes(struct.pack("<f", number), "little")
    return number & 0xFFFFFFFF


def layout_name(type_: Type) -> str:
    """Its name. A struct's ends in a hash of its members, so that two layouts never share one."""
    if not isinstance(type_, Struct):
        return str(type_)
    members = (
        f"{layout_name(dimensions(member.type)[0])} {name}{shape_of(member.type)}"
        for name, member in type_.members.items()
    )
    return f"{type_}#{zlib.crc32(';'.join(members).encode()):08x}"
