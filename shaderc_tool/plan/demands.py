"""Lists what an object or a shader asks of the device."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from math import prod

from shaderc_tool.devices.limits import Limit
from shaderc_tool.devices.profile import Profile
from shaderc_tool.diagnostics.source import Span
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import Array, Numeric, Struct, Type
from shaderc_tool.passes.workarounds.loop_budget import FLAG
from shaderc_tool.plan.blocks import packed_size, padded_size
from shaderc_tool.plan.limit_check import Demand
from shaderc_tool.plan.parameters import Parameter
from shaderc_tool.plan.resource import Binding, Resource
from shaderc_tool.plan.shader import Shader
from shaderc_tool.targets.target import OPENCL, VULKAN
from shaderc_tool.targets.unit import Context

# Short of 2^31, so that a grid rounded up to whole groups and tiles still fits in an int.
_INDEX_LIMIT = Limit(2_000_000_000, "gpushade's 32-bit indices")
_POINTER = Numeric("double", 1)  # stands for an OpenCL pointer or image, as it has their 8 bytes
_FEWER_PARAMETERS = "inline parameters, or pass large arrays as `in` objects"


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
        fix = "make it smaller, use a narrower element (--half), or store it as a texture"
        what = f"the size of {name} in bytes"
        yield _device_demand(profile, span, what, resource.bytes, "max_storage_block_bytes", fix)
    else:
        for axis, size in sizes:
            limit = "max_texture_layers" if axis == "depth" else "max_texture_size"
            fix = "make it smaller, or store it as a buffer"
            yield _device_demand(
                profile, span, f"the {axis} of the texture {name}", size, limit, fix
            )
    if len(sizes) > 1:
        yield _index_demand(
            f"the number of cells of {name}", build.chain("*", resource.size), span, 1
        )


def repeat_demand(count: n.Expr) -> Demand:
    return _index_demand("the count of `repeat`", count, count.span, least=0)


def _kernel_demand(
    kernel: n.Kernel, profile: Profile, what: str, amount: n.Expr | int, limit: str, fix: str
) -> Demand:
    return _device_demand(
        profile, kernel.span, f"{what} of kernel '{kernel.name}'", amount, limit, fix
    )


def group_demands(kernel: n.Kernel, profile: Profile) -> Iterator[Demand]:
    assert kernel.workgroup
    demand, smaller = partial(_kernel_demand, kernel, profile), "declare a smaller work group"
    yield demand(
        "the invocations per work group", prod(kernel.workgroup), "max_invocations", smaller
    )
    for axis, side in zip("xyz", kernel.workgroup, strict=True):
        yield demand(f"the work group's {axis} size", side, f"max_group_size_{axis}", smaller)
    shared = [d.symbol.type for d in kernel.globals if d.symbol.kind is n.Kind.SHARED]
    used = sum(padded_size(type_, kernel.workgroup) for type_ in shared)
    yield demand(
        "the shared memory in bytes", used, "max_shared_memory_bytes", "use smaller arrays"
    )


def shader_demands(kernel: n.Kernel, shader: Shader, context: Context) -> Iterator[Demand]:
    for axis, size in zip("xyz", kernel.grid, strict=False):
        yield _index_demand(
            f"the grid's {axis} size in '{kernel.name}'", size, kernel.span, least=0
        )
    yield from group_demands(kernel, context.profile)
    for axis, count in zip("xyz", shader.groups, strict=True):
        what, fix = (
            f"the number of groups along {axis}",
            "use a larger workgroup(…), a smaller grid or a 1D grid",
        )
        yield _kernel_demand(kernel, context.profile, what, count, f"max_group_count_{axis}", fix)
    yield from resource_demands(kernel, shader.bindings, shader.uniforms, context)


def own_group_demand(kernel: n.Kernel, shader: Shader, limit: int) -> Demand:
    what = f"the invocations per work group of kernel '{kernel.name}'"
    own, fix = Limit(limit, "the driver, for this kernel"), "declare a smaller workgroup(…)"
    return Demand(
        what, build.expr(prod(shader.workgroup)), "max_invocations", own, kernel.span, fix
    )


def resource_demands(
    kernel: n.Kernel, bindings: Sequence[Binding], uniforms: Sequence[Parameter], context: Context
) -> Iterator[Demand]:
    if real := context.profile.real:
        # The loop budget's flag is there for the real device, so it counts only against that.
        yield from resource_demands(kernel, bindings, uniforms, context._replace(profile=real))
        bindings = [binding for binding in bindings if binding.resource.object is not FLAG]
    profile, types = context.profile, [param.symbol.type for param in uniforms]
    kinds = Counter(binding.resource.kind for binding in bindings)
    for resource, _, reads, writes in bindings:
        if reads and writes and not context.target.reads_and_writes(resource.element):
            kinds["image"] += resource.kind == "image"
    yield from binding_demands(kernel, profile, kinds)
    if context.target is OPENCL:
        yield from _argument_demands(kernel, profile, len(bindings), types)
    elif context.target is VULKAN:
        used = {param.symbol for param in uniforms}
        for block in context.blocks:
            if any(member.param.symbol in used for member in block.members):
                yield block_demand(kernel, profile, block.bytes, is_pushed=block.binding is None)
    else:
        yield uniform_demand(kernel, profile, types)


def binding_demands(kernel: n.Kernel, profile: Profile, kinds: Counter[str]) -> Iterator[Demand]:
    demand = partial(_kernel_demand, kernel, profile)
    split = "split the kernel, merge objects, or read inputs with --storage texture --samplers"
    yield demand("the number of storage blocks", kinds["buffer"], "max_storage_blocks", split)
    yield demand("the number of images", kinds["image"], "max_images", split)
    yield demand("the number of samplers", kinds["sampler"], "max_samplers", "split the kernel")
    what, together = "the number of storage blocks and images", kinds["buffer"] + kinds["image"]
    if profile.api == "vulkan":
        what, together = "the number of buffers and textures", together + kinds["sampler"]
    yield demand(what, together, "max_blocks_and_images", split)


def uniform_demand(kernel: n.Kernel, profile: Profile, types: Sequence[Type]) -> Demand:
    """For GL's plain uniforms."""
    what, count = "the number of uniform components", sum(map(_uniform_components, types))
    return _kernel_demand(kernel, profile, what, count, "max_uniform_components", _FEWER_PARAMETERS)


def block_demand(kernel: n.Kernel, profile: Profile, size: int, *, is_pushed: bool) -> Demand:
    """For one of Vulkan's blocks."""
    what, limit = "the uniform block's size in bytes", "max_uniform_block_bytes"
    if is_pushed:
        what, limit = "the push constants' size in bytes", "max_push_constant_bytes"
    return _kernel_demand(kernel, profile, what, size, limit, _FEWER_PARAMETERS)


def _argument_demands(
    kernel: n.Kernel, profile: Profile, objects: int, params: Sequence[Type]
) -> Iterator[Demand]:
    """For OpenCL, which gets an array parameter as a pointer to constant memory."""
    demand, fix = partial(_kernel_demand, kernel, profile), _FEWER_PARAMETERS
    arrays = [type_ for type_ in params if isinstance(type_, Array)]
    yield demand("the number of array parameters", len(arrays), "max_constant_arguments", fix)
    tables = [d.symbol.type for d in kernel.globals if d.symbol.constant]
    tables = [type_ for type_ in tables if isinstance(type_, Array)]
    constant_bytes = sum(padded_size(t, kernel.workgroup or (1, 1, 1)) for t in arrays + tables)
    what, as_objects = "the constant memory in bytes", "pass large arrays as `in` objects"
    yield demand(what, constant_bytes, "max_constant_buffer_bytes", as_objects)
    arguments: list[Type] = [_POINTER] * objects
    arguments += [_POINTER if isinstance(type_, Array) else type_ for type_ in params]
    yield demand("the arguments' size in bytes", packed_size(arguments), "max_argument_bytes", fix)


def _uniform_components(type_: Type) -> int:
    """The most that the specification lets a driver count (OpenGL ES 3.1, section 7.6)."""
    if isinstance(type_, Array) and isinstance(type_.length, int):
        return type_.length * _uniform_components(type_.element)
    if not isinstance(type_, Numeric):
        members = type_.members.values() if isinstance(type_, Struct) else ()
        return sum(_uniform_components(member.type) for member in members)
    count = 4 * min(type_.rows, type_.columns) if type_.is_matrix else type_.rows
    return count * (2 if type_.base == "double" else 1)
