"""Chooses which buffers a kernel sees as arrays of 8 or 16 bits, on a device that can access those.

atomicAnd($o[i / 2]$, …); atomicOr($o[i / 2]$, …);   →   $o[i] = uint16_t(bits)$;
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.elements import ELEMENTS, Element
from shaderc_tool.ir.places import root_of
from shaderc_tool.ir.types import Numeric, Opaque
from shaderc_tool.ir.walk import map_children
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.legalise.helpers import with_extensions

Units = Mapping[n.Object, Element]  # what each buffer is an array of; others are arrays of words


def chosen_for(kernel: n.Kernel, context: Context) -> Units:
    features, effects = context.features, own_effects(kernel)
    seen_as: dict[n.Object, set[Element]] = defaultdict(set)
    for place in effects.touches:
        if isinstance(place, n.Object) and place.declared not in context.textures:
            seen_as[place.declared].add(place.element)
    written = {place.declared for place in effects.writes if isinstance(place, n.Object)}
    units = {o: _unit_for(elements, is_written=o in written) for o, elements in seen_as.items()}
    return {o: unit for o, unit in units.items() if unit and _needs_of(unit).keys() <= features}


def _unit_for(seen_as: Collection[Element], *, is_written: bool) -> Element | None:
    """For a buffer that is accessed with these elements.

    A shader declares a buffer in one way. So where whole words are stored as well as cells, the
    unit is a vector that fills a word, and a cell is some of its components.
    """
    cell = next((element for element in seen_as if element.shares_words), None)
    if not cell:
        return None
    channel = ELEMENTS[f"uint{cell.channel.bits}_t"].channel
    if len(seen_as) == 1 and cell.components < 3:
        return Element(channel, cell.components)
    # Loading a word and shifting it costs no more than picking a component.
    return Element(channel, 4 // channel.bytes) if is_written else None


def _needs_of(unit: Element) -> dict[str, str]:
    """The device's features, each with GLSL's extension."""
    bits = unit.channel.bits
    needs = {f"storageBuffer{bits}BitAccess": f"GL_EXT_shader_{bits}bit_storage"}
    if not unit.shares_words:
        # GLSL picks a component of a narrow vector only where it may also compute with one.
        needs[f"shaderInt{bits}"] = f"GL_EXT_shader_explicit_arithmetic_types_int{bits}"
    return needs


def declared_in(kernel: n.Kernel, units: Units, context: Context) -> n.Kernel:
    """With the extensions that the units need."""
    for object_ in sorted(units, key=lambda each: each.name):
        context.notes.append(
            f"'{object_.name}' has true {units[object_].channel.bits}-bit accesses"
        )
        kernel = with_extensions(kernel, *_needs_of(units[object_]).values())
    return kernel


def with_conversions(accessor: n.Function) -> n.Function:
    """GLSL converts neither to nor from a unit by itself. A store keeps the low bits."""

    def narrow(part: n.Expr) -> n.Expr:
        cell = root_of(part)
        assert isinstance(cell, n.Access)
        assert isinstance(part.type, Numeric)
        element = cell.object.element._replace(components=part.type.rows)
        return replace(part, type=Opaque(str(element)), precision=None)

    def change(node: Any) -> Any:
        match node:
            case n.Assign(target, value) if isinstance(root_of(target), n.Access):
                target = narrow(target)
                return replace(node, target=target, value=build.construct(target.type, value))
            case n.Access() | n.Index(n.Access()):
                return replace(build.construct(node.type, narrow(node)), precision=node.precision)
        return map_children(node, change)

    return map_children(accessor, change)
