"""Lists what an object or a shader asks of the device, under any API.

What its parameters ask depends on how they are passed, so each target adds that.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from math import prod
from typing import NamedTuple

from shaderc_tool.devices.limits import Limit
from shaderc_tool.devices.profile import Profile
from shaderc_tool.diagnostics.source import Span
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.elements import FLOAT32
from shaderc_tool.ir.printer import show
from shaderc_tool.ir.stages import at_bound
from shaderc_tool.ir.types import INT, UINT, Type
from shaderc_tool.ir.walk import walk
from shaderc_tool.passes.normalise.specialise import formula
from shaderc_tool.plan.limit_check import EQUAL_SIZES, Demand
from shaderc_tool.plan.packing import padded_size
from shaderc_tool.plan.parameters import Block
from shaderc_tool.plan.resource import Access, Resource
from shaderc_tool.plan.shader import Shader

# Short of 2^31, so that a grid rounded up to whole groups and tiles still fits in an int.
_INDEX_LIMIT = Limit(2_000_000_000, "gpushade's 32-bit indices")
_NESTED_ROUNDS = Limit(10_000_000, "gpushade")
FEWER_PARAMETERS = "bake parameters in with --inline, or pass large arrays as `in` objects"


class Interface(NamedTuple):
    """What one shader takes from its host, in the terms that limits count."""

    objects: Counter[Access]  # how many variables of each kind
    parameters: Sequence[Type]
    blocks: Sequence[Block] = ()  # those that hold the parameters, if the target has blocks


class Needs(NamedTuple):
    """All that limits count of a shader that the user wrote by hand."""

    group: n.Triple
    shared_bytes: int
    interface: Interface
    uniform_blocks: int = 0  # how many, with each element of an array of them


def _index_demand(what: str, amount: n.Expr, span: Span | None, least: int) -> Demand:
    return Demand(what, amount, "max_index", _INDEX_LIMIT, span, "work in several parts", least)


def _device_demand(
    profile: Profile, span: Span | None, what: str, amount: n.Expr | int, limit: str, fix: str
) -> Demand:
    if not profile.renderer:
        fix += "; or name the device with --device"
    return Demand(what, build.expr(amount), limit, profile.limits[limit], span, fix)


def object_demands(resource: Resource, profile: Profile) -> Iterator[Demand]:
    name, span = f"'{resource.name}'", resource.object.span
    sizes = list(zip(("width", "height", "depth"), resource.size, strict=False))
    for axis, size in sizes:
        yield _index_demand(f"the {axis} of {name}", size, span, least=1)
    if resource.storage == "buffer":
        fix, element = "make it smaller", resource.element
        if element.channel == FLOAT32 and not element.record:
            fix += ", or narrow it with --half"
        if len(sizes) > 1 and element.components != 3 and not element.record:
            fix += ", or store it as a texture"
        what = f"the size of {name} in bytes"
        yield _device_demand(profile, span, what, resource.bytes, "max_storage_block_bytes", fix)
    else:
        for axis, size in sizes:
            limit = "max_texture_layers" if axis == "depth" else "max_texture_size"
            fix = "make it smaller, or store it as a buffer"
            yield _device_demand(
                profile, span, f"the {axis} of the texture {name}", size, limit, fix
            )
    if resource.element.record:
        words = build.chain("*", (*resource.size, resource.element.components))
        yield _index_demand(f"the number of words of {name}", words, span, 1)
    elif len(sizes) > 1:
        yield _index_demand(
            f"the number of cells of {name}", build.chain("*", resource.size), span, 1
        )


def repeat_demands(count: n.Expr, outer_counts: Sequence[n.Expr]) -> Iterator[Demand]:
    yield _index_demand("the count of `repeat`", count, count.span, least=0)
    if outer_counts:
        counts = [build.builtin("max", each, 1) for each in (*outer_counts, count)]
        yield Demand(
            "the product of the counts of these nested repeats",
            formula(build.chain("*", counts), {}),
            "max_nested_rounds",
            _NESTED_ROUNDS,
            count.span,
            "use fewer rounds, and more executions",
        )


def with_shift_demands(demands: Iterable[Demand]) -> Iterator[Demand]:
    """Hosts compute formulas exactly and shaders in 32 bits, so the two agree only within those."""
    seen = set()
    for demand in demands:
        for part in filter(None, map(_may_overflow, walk(demand.amount))):
            if (key := (show(part), demand.counts)) not in seen:
                seen.add(key)
                least, most = (0, 2**32 - 1) if part.type == UINT else (-(2**31), 2**31 - 1)
                limit, fix = Limit(most, f"the 32 bits of {part.type}"), "make it smaller"
                what = f"{show(part)} in {demand.what}"
                yield Demand(
                    what, part, "max_integer", limit, demand.span, fix, least, demand.counts
                )
        yield demand


def _may_overflow(node: n.Node) -> n.Expr | None:
    """A left shift, or the arithmetic whose upper bits a right shift or findMSB looks at."""
    match node:
        case n.Binary("<<") if node.type in (INT, UINT):
            return node
        case n.Binary(">>", operand) | n.Call("findMSB", [operand]) if operand.type in (INT, UINT):
            return operand if isinstance(operand, n.Binary) else None
    return None


def zero_demand(what: str, difference: n.Expr, span: Span) -> Demand:
    """For two sizes that a call needs to be equal."""
    fix = "correct the sizes, or the parameters that they are made of"
    return Demand(what, difference, EQUAL_SIZES, Limit(0, "the call"), span, fix)


def kernel_demand(
    kernel: n.Kernel, profile: Profile, what: str, amount: n.Expr | int, limit: str, fix: str
) -> Demand:
    return _device_demand(
        profile, kernel.span, f"{what} of kernel '{kernel.name}'", amount, limit, fix
    )


def shared_bytes(kernel: n.Kernel) -> int:
    shared = [d.symbol.type for d in kernel.globals if d.symbol.kind is n.Kind.SHARED]
    return sum(padded_size(type_, kernel.workgroup) for type_ in shared)


def group_demands(kernel: n.Kernel, profile: Profile, used: int | None = None) -> Iterator[Demand]:
    """`used` is its shared memory in bytes, where that is known from elsewhere."""
    assert kernel.workgroup
    demand, smaller = partial(kernel_demand, kernel, profile), "declare a smaller work group"
    yield demand(
        "the invocations per work group", prod(kernel.workgroup), "max_invocations", smaller
    )
    for axis, side in zip("xyz", kernel.workgroup, strict=True):
        yield demand(f"the work group's {axis} size", side, f"max_group_size_{axis}", smaller)
    if used is None:
        used = shared_bytes(kernel)
    yield demand(
        "the shared memory in bytes", used, "max_shared_memory_bytes", "use smaller arrays"
    )


def launch_demands(
    kernel: n.Kernel, groups: Sequence[n.Expr], profile: Profile
) -> Iterator[Demand]:
    """Of the grid, of one work group, and of the number of groups, each at its largest."""
    for axis, size in zip("xyz", kernel.grid, strict=False):
        what = f"the grid's {axis} size in '{kernel.name}'"
        yield _index_demand(what, at_bound(size, kernel), kernel.span, least=0)
    if kernel.counts_groups and kernel.grid[1:]:
        what = f"the number of cells in the grid of '{kernel.name}'"
        cells = at_bound(build.chain("*", kernel.grid), kernel)
        yield _index_demand(what, cells, kernel.span, least=0)
    yield from group_demands(kernel, profile)
    fix = "use a larger workgroup(…), a smaller grid or a 1D grid"
    for axis, count in zip("xyz", groups, strict=False):
        what = f"the number of groups along {axis}"
        yield kernel_demand(
            kernel, profile, what, at_bound(count, kernel), f"max_group_count_{axis}", fix
        )


def own_group_demand(kernel: n.Kernel, shader: Shader, limit: int) -> Demand:
    """For a limit that a driver gives this one shader, below the device's."""
    what = f"the invocations per work group of kernel '{kernel.name}'"
    own, fix = Limit(limit, "the driver, for this kernel"), "declare a smaller workgroup(…)"
    return Demand(
        what, build.expr(prod(shader.workgroup)), "max_invocations", own, kernel.span, fix
    )


def binding_demands(
    kernel: n.Kernel, profile: Profile, counts: Counter[Access], *, total_has_samplers: bool
) -> Iterator[Demand]:
    demand = partial(kernel_demand, kernel, profile)
    buffers, images, samplers = counts[Access.BUFFER], counts[Access.IMAGE], counts[Access.SAMPLER]
    split = "split the kernel, merge objects, or read inputs with --storage texture --samplers"
    yield demand("the number of storage blocks", buffers, "max_storage_blocks", split)
    yield demand("the number of images", images, "max_images", split)
    yield demand("the number of samplers", samplers, "max_samplers", "split the kernel")
    if total_has_samplers:
        what, total = "the number of buffers and textures", buffers + images + samplers
    else:
        what, total = "the number of storage blocks and images", buffers + images
    yield demand(what, total, "max_blocks_and_images", split)
