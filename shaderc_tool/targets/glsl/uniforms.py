"""GL passes parameters as plain uniforms, and limits the number of their components."""

from __future__ import annotations

from collections.abc import Iterator

from shaderc_tool.devices.profile import Profile
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import Array, Numeric, Struct, Type
from shaderc_tool.plan.demands import FEWER_PARAMETERS, Interface, kernel_demand
from shaderc_tool.plan.limit_check import Demand


def uniform_demands(kernel: n.Kernel, profile: Profile, interface: Interface) -> Iterator[Demand]:
    what, count = "the number of uniform components", sum(map(_components, interface.parameters))
    yield kernel_demand(kernel, profile, what, count, "max_uniform_components", FEWER_PARAMETERS)


def _components(type_: Type) -> int:
    """The most that the specification lets a driver count (OpenGL ES 3.1, section 7.6)."""
    if isinstance(type_, Array) and isinstance(type_.length, int):
        return type_.length * _components(type_.element)
    if not isinstance(type_, Numeric):
        members = type_.members.values() if isinstance(type_, Struct) else ()
        return sum(_components(member.type) for member in members)
    count = 4 * min(type_.rows, type_.columns) if type_.is_matrix else type_.rows
    return count * (2 if type_.base == "double" else 1)
