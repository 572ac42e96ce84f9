"""What a pass knows besides the kernel."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Set
from types import MappingProxyType
from typing import NamedTuple

from shaderc_tool.devices.profile import Profile
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Values
from shaderc_tool.passes.schedule import KernelSchedule


class Context(NamedTuple):
    profile: Profile
    constants: Mapping[n.Symbol, n.Symbol]  # the `const` that stands for each baked-in parameter
    legalisations: Set[Pass]  # those that the target needs
    notes: list[str]  # what passes did, for --explain
    sizes: Mapping[n.Object, tuple[n.Expr, ...]] = MappingProxyType({})  # with constants baked in
    values: Values = MappingProxyType({})  # that the parameters are expected to have
    textures: Set[n.Object] = frozenset()  # the other objects are buffers
    samplers: Mapping[n.Object, str] = MappingProxyType({})  # the wrap of each that may be sampled
    is_checked: bool = False  # whether the kernel is going to be instrumented
    schedule: KernelSchedule = KernelSchedule()
    optimises: bool = False  # false at -O0
    features: Set[str] = frozenset()  # the device's optional ones that passes may use
    is_flattened: bool = False  # whether the kernel is one body with no jumps
    drivers_unroll: bool = False  # as the target says
    saves_registers: bool = False  # whether they are scarcer than loads in flight
    splits_interior: bool = False  # whether a loop with guards pays for a twin without them
    most_tiled_nodes: int = 6000  # in an unrolled loop, over all the cells of a tile
    snakes_products: bool = False  # as the cost model says
    hints_unrolling: bool = False  # likewise
    contested: Set[n.Object] = frozenset()  # those of which invocations may share a cell's fields
    observer: Callable[[str, n.Kernel], None] | None = None  # sees the result of each pass


Pass = Callable[[n.Kernel, Context], n.Kernel]
