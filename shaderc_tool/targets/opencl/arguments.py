"""OpenCL passes parameters as arguments, and an array as a pointer to constant memory."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial

from shaderc_tool.devices.profile import Profile
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import Array, Numeric, Type
from shaderc_tool.plan.demands import FEWER_PARAMETERS, Interface, kernel_demand
from shaderc_tool.plan.limit_check import Demand
from shaderc_tool.plan.packing import STD430, measure, padded_size, rounded_up

_POINTER = Numeric("double", 1)  # stands for a pointer or an image, as it has their 8 bytes


def argument_demands(kernel: n.Kernel, profile: Profile, interface: Interface) -> Iterator[Demand]:
    demand, fix = partial(kernel_demand, kernel, profile), FEWER_PARAMETERS
    arrays = [type_ for type_ in interface.parameters if isinstance(type_, Array)]
    yield demand("the number of array parameters", len(arrays), "max_constant_arguments", fix)

    constants = [d.symbol.type for d in kernel.globals if d.symbol.constant]
    tables = [type_ for type_ in constants if isinstance(type_, Array)]
    constant_bytes = sum(padded_size(t, kernel.workgroup or (1, 1, 1)) for t in arrays + tables)
    what, as_objects = "the constant memory in bytes", "pass large arrays as `in` objects"
    yield demand(what, constant_bytes, "max_constant_buffer_bytes", as_objects)

    arguments: list[Type] = [_POINTER] * interface.objects.total()
    arguments += [_POINTER if isinstance(t, Array) else t for t in interface.parameters]
    yield demand("the arguments' size in bytes", _packed_size(arguments), "max_argument_bytes", fix)


def _packed_size(types: Iterable[Type]) -> int:
    """Of values that follow each other, each aligned as in a struct of OpenCL C."""
    end = 0
    for size, alignment in (measure(type_, STD430) for type_ in types):
        end = rounded_up(end, alignment) + rounded_up(size, alignment)
    return end
