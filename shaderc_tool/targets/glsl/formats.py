"""OpenGL's numbers for each element's texture format."""

from __future__ import annotations

from typing import NamedTuple

from shaderc_tool.ir.elements import Element

# By the suffix of the format's name: the sized formats of 1, 2 and 4 components, and the type.
_FORMATS = {
    "32f": (0x822E, 0x8230, 0x8814, 0x1406),
    "16f": (0x822D, 0x822F, 0x881A, 0x140B),
    "8": (0x8229, 0x822B, 0x8058, 0x1401),
    "32i": (0x8235, 0x823B, 0x8D82, 0x1404),
    "16i": (0x8233, 0x8239, 0x8D88, 0x1402),
    "8i": (0x8231, 0x8237, 0x8D8E, 0x1400),
    "32ui": (0x8236, 0x823C, 0x8D70, 0x1405),
    "16ui": (0x8234, 0x823A, 0x8D76, 0x1403),
    "8ui": (0x8232, 0x8238, 0x8D7C, 0x1401),
}
_REAL_PIXELS, _INTEGER_PIXELS = (0x1903, 0x8227, 0x1908), (0x8D94, 0x8228, 0x8D99)


class GLFormat(NamedTuple):
    internal: int
    pixels: int
    type: int


def gl_format(element: Element) -> GLFormat:
    *internal, type_ = _FORMATS[element.channel.format_suffix]
    pixels = _INTEGER_PIXELS if element.type.is_integer else _REAL_PIXELS
    return GLFormat(internal[element.components // 2], pixels[element.components // 2], type_)
