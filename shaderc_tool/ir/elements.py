"""The one table of element types: how an object's cells are stored."""

from __future__ import annotations

import struct
from math import gcd
from typing import NamedTuple

from shaderc_tool.ir.records import bases_in, layout_name
from shaderc_tool.ir.types import Numeric, Struct, words_of


class Channel(NamedTuple):
    """How one component is stored."""

    scalar_name: str
    vector_prefix: str
    base: str  # the 32-bit type that kernels read and write
    code: str  # for `struct` and NumPy alike
    format_suffix: str  # of GLSL's image formats

    @property
    def bytes(self) -> int:
        return struct.calcsize(self.code)

    @property
    def bits(self) -> int:
        return 8 * self.bytes

    @property
    def range(self) -> tuple[int, int]:
        """The least and greatest stored integer."""
        lowest = -(1 << self.bits - 1) if self.base == "int" else 0
        return lowest, lowest + (1 << self.bits) - 1


FLOAT32 = Channel("float", "", "float", "f", "32f")
FLOAT16 = Channel("float16_t", "f16", "float", "e", "16f")
LARGEST_HALF, LEAST_NORMAL_HALF = 65504.0, 2.0**-14
UNORM8 = Channel("unorm8", "unorm8", "float", "B", "8")
CHANNELS = (
    FLOAT32,
    FLOAT16,
    UNORM8,
    Channel("int", "i", "int", "i", "32i"),
    Channel("int16_t", "i16", "int", "h", "16i"),
    Channel("int8_t", "i8", "int", "b", "8i"),
    Channel("uint", "u", "uint", "I", "32ui"),
    Channel("uint16_t", "u16", "uint", "H", "16ui"),
    Channel("uint8_t", "u8", "uint", "B", "8ui"),
)


class Element(NamedTuple):
    channel: Channel
    components: int
    record: Numeric | Struct | None = None  # a matrix or a struct, whose words are the components

    @property
    def type(self) -> Numeric:
        """The components, as one vector."""
        return Numeric(self.channel.base, self.components)

    @property
    def cell_type(self) -> Numeric | Struct:
        """What an access reads and writes."""
        return self.record or self.type

    @property
    def is_scalar(self) -> bool:
        return self.components == 1 and not self.record

    @property
    def bytes(self) -> int:
        return self.channel.bytes * self.components

    @property
    def is_narrow(self) -> bool:
        return self.channel.bytes < 4

    @property
    def is_packed(self) -> bool:
        """Whether a buffer of it is no array of a 32-bit type. One of vec3 would be padded."""
        return self.is_narrow or (self.components == 3 and not self.record)

    @property
    def shares_words(self) -> bool:
        """Whether a buffer has parts of several cells in one 32-bit word."""
        return self.bytes % 4 != 0

    @property
    def cells_per_run(self) -> int:
        """The fewest that fill whole words."""
        return 4 // gcd(4, self.bytes)

    @property
    def is_one_word(self) -> bool:
        return self.components == 1 and not self.is_narrow

    @property
    def image_format(self) -> str:
        return "rgba"[: self.components] + self.channel.format_suffix

    def stored(self, *, half: bool) -> Element:
        """With or without --half. A record keeps the layout of the host's own struct."""
        is_halved = half and self.channel == FLOAT32 and not self.record
        return self._replace(channel=FLOAT16) if is_halved else self

    @property
    def layout(self) -> str:
        """Its name, in a form that also tells structs of one name apart."""
        return layout_name(self.record) if self.record else str(self)

    def __str__(self) -> str:
        if self.record:
            return str(self.record)
        if self.components == 1:
            return self.channel.scalar_name
        return f"{self.channel.vector_prefix}vec{self.components}"


ELEMENTS = {
    str(element): element
    for element in (Element(channel, n) for channel in CHANNELS for n in (1, 2, 3, 4))
}


def record_element(type_: Numeric | Struct) -> Element:
    """Words of mixed types are `uint`s, since a device may change the bits of a float."""
    bases = bases_in(type_)
    base = bases.pop() if bases in ({"float"}, {"int"}) else "uint"
    return Element(ELEMENTS[base].channel, words_of(type_), type_)
