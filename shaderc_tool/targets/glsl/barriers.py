"""A barrier as glMemoryBarrier's bits. Each bit is named for the kind of access that waits."""

from __future__ import annotations

from collections.abc import Collection

from shaderc_tool.plan.resource import Access

_BITS = {
    Access.BUFFER: (0x2000, "GL_SHADER_STORAGE_BARRIER_BIT"),
    Access.IMAGE: (0x20, "GL_SHADER_IMAGE_ACCESS_BARRIER_BIT"),
    Access.SAMPLER: (0x8, "GL_TEXTURE_FETCH_BARRIER_BIT"),
    Access.INDIRECT: (0x40, "GL_COMMAND_BARRIER_BIT"),
    Access.BUFFER_TRANSFER: (0x200, "GL_BUFFER_UPDATE_BARRIER_BIT"),
    Access.TEXTURE_TRANSFER: (0x100, "GL_TEXTURE_UPDATE_BARRIER_BIT"),
    Access.ATTACHMENT: (0x400, "GL_FRAMEBUFFER_BARRIER_BIT"),
}
# Not a sum of bits: ES accepts the one for buffers that stay mapped only as part of this.
_ALL = (0xFFFFFFFF, "GL_ALL_BARRIER_BITS")


def _entries(waiting: Collection[Access]) -> list[tuple[int, str]]:
    if Access.ANY in waiting:
        return [_ALL]
    return [entry for access, entry in _BITS.items() if access in waiting]


def barrier_bits(waiting: Collection[Access]) -> int:
    return sum(bit for bit, _ in _entries(waiting))


def barrier_names(waiting: Collection[Access]) -> list[str]:
    return [name for _, name in _entries(waiting)]
