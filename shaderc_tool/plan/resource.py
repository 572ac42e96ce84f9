"""The memory behind an object, and how a shader is bound to it."""

from __future__ import annotations

import struct
from enum import Enum
from typing import Literal, NamedTuple

from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.arithmetic import cast
from shaderc_tool.ir.elements import UNORM8, Element

Storage = Literal["buffer", "texture"]


class Access(str, Enum):
    """A way to reach memory. APIs bind, count and synchronise each one separately."""

    BUFFER = "buffer"  # a shader's storage block
    IMAGE = "image"  # a shader's loads and stores of a texture
    SAMPLER = "sampler"  # a shader's reads of a texture through the texture cache
    INDIRECT = "indirect"  # a dispatch takes its counts of groups from it
    BUFFER_TRANSFER = "buffer transfer"  # an upload, a clear or a download
    TEXTURE_TRANSFER = "texture transfer"
    ATTACHMENT = "attachment"  # an app draws to a texture, or blits it
    ANY = "any"  # these, and all others that an API has


TRANSFER_ACCESS = {"buffer": Access.BUFFER_TRANSFER, "texture": Access.TEXTURE_TRANSFER}


class Resource(NamedTuple):
    """How an object is stored."""

    object: n.Object
    storage: Storage
    element: Element
    size: tuple[n.Expr, ...]  # in the parameters that are not inlined
    sampled: bool = False  # read through a sampler, and not as an image
    wrap: str | None = None  # if a sampler filters it linearly, its mode: clamp or repeat
    external: bool = False  # one of OpenGL ES's external textures, which only the app can give
    swapped_with: tuple[str, ...] = ()  # all whose memory it may come to have, itself included

    @property
    def name(self) -> str:
        return self.object.name

    @property
    def access(self) -> Access:
        """How shaders reach it."""
        if self.storage == "buffer":
            return Access.BUFFER
        return Access.SAMPLER if self.sampled else Access.IMAGE

    def as_bound(self, *, is_filtered: bool) -> Resource:
        """For one shader. What is an image where it is written takes a sampler to be filtered."""
        return self._replace(sampled=True) if is_filtered else self._replace(wrap=None)

    @property
    def bytes(self) -> n.Expr:
        """What the host allocates: whole 32-bit words."""
        exact = build.chain("*", (*self.size, self.element.bytes))
        return build.binary("*", build.ceil_div(exact, 4), 4) if self.element.bytes % 4 else exact

    @property
    def clear_word(self) -> int | None:
        """The 32 bits that fill it before each execution."""
        return self._word_of(self.object.clear)

    @property
    def start_word(self) -> int | None:
        """The 32 bits that fill state before the first execution."""
        return self._word_of(self.object.start)

    def _word_of(self, value: int | float | None) -> int | None:
        channel = self.element.channel
        if value is None:
            return None
        if channel == UNORM8:
            value = round(value * 255)
        elif channel.code == "f":
            value = cast(value, "float")
        return int.from_bytes(
            struct.pack(f"<{channel.code}", value) * (4 // channel.bytes), "little"
        )


class Binding(NamedTuple):
    resource: Resource  # as this shader reaches it
    slot: int  # the binding or argument number, as the target counts them
    reads: bool
    writes: bool

    @property
    def sampler_slot(self) -> int | None:
        """Of the sampler that filters it, under a target with `separate_samplers`."""
        return self.slot + 1 if self.resource.wrap else None
