"""What a WGSL shader asks of WebGPU's limits and of WGSL's own, beyond what any shader asks."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.devices.limits import Limit
from shaderc_tool.devices.profile import Profile
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import length_of
from shaderc_tool.ir.types import Array, Struct, Type
from shaderc_tool.ir.walk import statements
from shaderc_tool.plan.demands import Interface, kernel_demand
from shaderc_tool.plan.limit_check import Demand
from shaderc_tool.plan.packing import padded_size, rounded_up
from shaderc_tool.targets.blocks import block_demands

_SHARED_ALIGNMENT = 16  # of each variable, as WebGPU counts them
_NESTING = Limit(127, "Chromium's WGSL compiler, for which a branch or a loop is two levels")


def shader_demands(kernel: n.Kernel, profile: Profile, interface: Interface) -> Iterator[Demand]:
    yield from block_demands(kernel, profile, interface)
    demand = partial(kernel_demand, kernel, profile)

    shared = [d.symbol.type for d in kernel.globals if d.symbol.kind is n.Kind.SHARED]
    sizes = [padded_size(type_, kernel.workgroup) for type_ in shared]
    total = sum(rounded_up(size, _SHARED_ALIGNMENT) for size in sizes)
    # Where the plain sum is too large already, that is reported.
    if sum(sizes) < total and sum(sizes) <= profile.limit("max_shared_memory_bytes"):
        what = "the shared memory, in whole 16 bytes for each variable,"
        yield demand(what, total, "max_shared_memory_bytes", "use smaller arrays")

    bodies = (kernel.globals, kernel.body, *(function.body for function in kernel.functions))
    most_bytes = max(_variable_bytes(body, kernel) for body in bodies)
    what, fix = "the size in bytes of one function's variables", "use smaller arrays"
    yield demand(what, most_bytes, "max_variable_bytes", fix)

    tables = (d.symbol.type for d in _declarations((kernel,)) if isinstance(d.value, n.Construct))
    longest = max((_longest_array(type_, kernel) for type_ in tables), default=0)
    what, fix = "the length of a constant array", "pass large arrays as `in` objects"
    yield demand(what, longest, "max_constant_length", fix)

    depth = build.expr(max(map(_depth, bodies)))
    what, fix = f"the nesting of kernel '{kernel.name}'", "move the inner part into a function"
    yield Demand(what, depth, "max_nesting", _NESTING, kernel.span, fix)


def _declarations(body: n.Body) -> Iterator[n.Declare]:
    return (node for node in statements(*body) if isinstance(node, n.Declare))


def _variable_bytes(body: n.Body, kernel: n.Kernel) -> int:
    """A value that is only named takes none."""
    written = own_effects(kernel).writes
    return sum(
        padded_size(symbol.type, kernel.workgroup)
        for symbol in (node.symbol for node in _declarations(body))
        if symbol.kind is not n.Kind.SHARED
        and not symbol.constant
        and (symbol in written or isinstance(symbol.type, Array))
    )


def _longest_array(type_: Type, kernel: n.Kernel) -> int:
    if isinstance(type_, Struct):
        return max(_longest_array(member.type, kernel) for member in type_.members.values())
    if isinstance(type_, Array):
        return max(length_of(type_, kernel.workgroup) or 0, _longest_array(type_.element, kernel))
    return 0


def _depth(body: n.Body) -> int:
    """With its braces. Each statement is a level, and so is each pair of braces and each `case`."""
    deepest = 0
    for node in body:
        match node:
            case n.If(_, then, [n.If()] as chain):
                inner = max(_depth(then), _depth(tuple(chain)) - 1)
            case n.If(_, then, otherwise):
                inner = max(_depth(then), _depth(otherwise))
            case n.Block(statements_):
                inner = _depth(statements_) - 1
            case n.For(body=statements_):
                inner = _depth(statements_)
            case n.Switch(_, statements_):
                inner = 1 + _depth(statements_)
            case n.Loop(start, _, statements_, step):  # it may get a block, and an `if` inside
                inner = 1 + max(_depth(start), _depth(statements_), 1 + _depth(step), 4)
            case _:
                inner = 0
        deepest = max(deepest, 1 + inner)
    return 1 + deepest
