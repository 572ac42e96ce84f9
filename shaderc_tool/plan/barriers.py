"""Decides which memory barriers are due, for the manifest and the queue alike."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from shaderc_tool.ir.constants import evaluate
from shaderc_tool.plan.plan import Plan
from shaderc_tool.plan.resource import Binding

# glMemoryBarrier's bits. Each is named for the kind of access that waits, not the earlier write.
FETCH, IMAGE, TEXTURE_UPDATE, BUFFER_UPDATE, STORAGE = 0x8, 0x20, 0x100, 0x200, 0x2000
FRAMEBUFFER, ALL = 0x400, 0xFFFFFFFF
_NAMES = {
    STORAGE: "GL_SHADER_STORAGE_BARRIER_BIT",
    IMAGE: "GL_SHADER_IMAGE_ACCESS_BARRIER_BIT",
    FETCH: "GL_TEXTURE_FETCH_BARRIER_BIT",
    BUFFER_UPDATE: "GL_BUFFER_UPDATE_BARRIER_BIT",
    TEXTURE_UPDATE: "GL_TEXTURE_UPDATE_BARRIER_BIT",
    FRAMEBUFFER: "GL_FRAMEBUFFER_BARRIER_BIT",
}
# What an app may do with an output. A buffer can also be vertices, indices, uniforms, commands,
# pixels or mapped for good, and ES accepts the bit for that last use only as part of ALL.
_APP_USES = {"buffer": ALL, "texture": FETCH | IMAGE | TEXTURE_UPDATE | FRAMEBUFFER}

# Each piece of memory has a byte of marks in one integer, so that a dispatch is checked in a few
# machine operations. A mark is an access that the barrier bit beside it has not covered yet.
_WRITTEN = {STORAGE: 1, IMAGE: 2, FETCH: 4, BUFFER_UPDATE: 8, TEXTURE_UPDATE: 16}
_READ = {STORAGE: 32, IMAGE: 64}
_USES = {"buffer": (STORAGE, BUFFER_UPDATE), "texture": (IMAGE, FETCH, TEXTURE_UPDATE)}


def names(bits: int) -> list[str]:
    if bits == ALL:
        return ["GL_ALL_BARRIER_BITS"]
    return [name for bit, name in _NAMES.items() if bits & bit]


class Footprint(NamedTuple):
    waits_for: int  # the marks that conflict with it
    leaves: int
    bits: tuple[int, ...]  # the barrier bits that it can need


def of_dispatch(uses: Iterable[tuple[Binding, int]]) -> Footprint:
    """`uses` pairs each binding with the number of its memory."""
    waits_for = leaves = 0
    bits = set()
    for (resource, _, _, writes), memory in uses:
        own, *_ = ways = _USES[resource.storage]
        bit = FETCH if resource.sampled else own
        waits_for |= (_WRITTEN[bit] | _READ[own] * writes) << 8 * memory
        leaves |= (sum(_WRITTEN[way] for way in ways) if writes else _READ[own]) << 8 * memory
        bits.add(bit)
    return Footprint(waits_for, leaves, tuple(bits))


def of_transfer(storage: str, memory: int) -> Footprint:
    """An upload, a clear or a readback. GL itself orders these against all but shaders' writes."""
    bit = _USES[storage][-1]
    return Footprint(_WRITTEN[bit] << 8 * memory, 0, (bit,))


class Hazards:
    def __init__(self) -> None:
        self.pending = 0
        self._capacity = 0
        self._covered: dict[int, int] = {}

    def reserve(self, memories: int) -> None:
        if memories > self._capacity:
            self._capacity = memories
            self._covered = {
                bit: int.from_bytes(bytes([mark | _READ.get(bit, 0)]) * memories, "little")
                for bit, mark in _WRITTEN.items()
            }

    def marks_of(self, bits: int) -> int:
        """Those that a barrier with these bits covers."""
        return sum(marks for bit, marks in self._covered.items() if bit & bits)

    def forget(self, memory: int) -> None:
        self.pending &= ~(0xFF << 8 * memory)

    def before(self, footprint: Footprint) -> int:
        """The bits of the barrier that must precede an access, which is then taken as made."""
        waits_for, leaves, bits = footprint
        due = 0
        for bit in bits:
            if self.pending & waits_for & self._covered[bit]:
                due |= bit
                self.pending &= ~self._covered[bit]
        self.pending |= leaves
        return due


def planned(plan: Plan) -> tuple[list[int], int]:
    """The bits before each shader, and after the last: for the app and the next execution."""
    if plan.full_barriers:
        first_repeats = plan.steps[0].repeat is not None
        return [ALL * first_repeats] + [ALL] * (len(plan) - 1), ALL
    numbers = {resource.object: number for number, resource in enumerate(plan.resources)}
    hazards = Hazards()
    hazards.reserve(len(numbers))
    footprints = {
        # The loop budget's flag has no number: shaders only ever set it, so they need no order.
        shader: of_dispatch(
            (b, numbers[b.resource.object]) for b in shader.bindings if b.resource.object in numbers
        )
        for shader in plan
    }
    before = dict.fromkeys(plan, 0)
    for shaders, repeat in plan.steps:
        may_be_skipped = repeat is not None and not evaluate(repeat)
        earlier = hazards.pending
        # A second round shows what conflicts across rounds.
        for shader in shaders * (1 if repeat is None else 2):
            before[shader] |= hazards.before(footprints[shader])
        hazards.pending |= earlier * may_be_skipped
    transfers = [
        of_transfer(resource.storage, numbers[resource.object])
        for resource in plan.resources
        if resource.object.role != "temp" or resource.object.clear is not None
    ]
    after = 0
    for footprint in (*transfers, *footprints.values()):
        after |= hazards.before(footprint._replace(leaves=0))
    for resource in plan.resources:
        if resource.object.role in ("out", "inout"):
            after |= _APP_USES[resource.storage]
    if plan.loop_flag:
        after |= BUFFER_UPDATE | STORAGE
    return list(before.values()), after
