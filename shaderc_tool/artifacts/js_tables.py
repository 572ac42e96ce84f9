"""A plan as the tables that the code in templates/js/ reads."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

from shaderc_tool.artifacts import js_text
from shaderc_tool.artifacts.formulas import distinct_demands
from shaderc_tool.artifacts.js_text import Map, function_of
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.arithmetic import shortest_float
from shaderc_tool.ir.constants import Value, flatten
from shaderc_tool.ir.elements import Element
from shaderc_tool.ir.intrinsics import COUNTERS
from shaderc_tool.ir.records import WORD_BYTES, shape_of, structs_in
from shaderc_tool.ir.types import Numeric, Struct, Type, dimensions
from shaderc_tool.ir.walk import symbols
from shaderc_tool.plan.commands import Command, Dispatch, Repeat, Restore, Swap, repeats_of
from shaderc_tool.plan.limit_check import Demand
from shaderc_tool.plan.parameters import Parameter
from shaderc_tool.plan.plan import Plan
from shaderc_tool.plan.resource import Access, Binding, Resource
from shaderc_tool.plan.shader import Shader
from shaderc_tool.targets.wgsl import layout
from shaderc_tool.targets.wgsl.formats import webgpu_format

Row = dict[str, Any]

_ARRAYS = {  # by a channel's code
    "f": "Float32Array",
    "e": "Float16Array",
    "i": "Int32Array",
    "h": "Int16Array",
    "b": "Int8Array",
    "I": "Uint32Array",
    "H": "Uint16Array",
    "B": "Uint8Array",
}
_USAGES = {
    Access.BUFFER: "STORAGE",
    Access.IMAGE: "STORAGE_BINDING",
    Access.SAMPLER: "TEXTURE_BINDING",
}


def typed_array(element: Element) -> str | None:
    return None if isinstance(element.record, Struct) else _ARRAYS[element.channel.code]


def type_row(type_: Type) -> Row:
    item = dimensions(type_)[0]
    kind = {"base": item.base} if isinstance(item, Numeric) else {"struct": str(item)}
    return kind | {"shape": shape_of(type_)}


def js_value(value: Value, type_: Type) -> Any:
    """Structs become objects, and all else nested arrays."""
    numbers = iter(flatten(value))

    def take(item: Type, shape: tuple[int, ...]) -> Any:
        if shape:
            return [take(item, shape[1:]) for _ in range(shape[0])]
        if isinstance(item, Struct):
            return {name: whole(member.type) for name, member in item.members.items()}
        number = next(numbers)
        return shortest_float(number) if isinstance(number, float) else number

    def whole(type_: Type) -> Any:
        return take(dimensions(type_)[0], shape_of(type_))

    return whole(type_)


class Tables:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.params = [p for p in plan.params if not p.inlined and p.symbol not in COUNTERS]
        cells = (resource.element.cell_type for resource in plan.resources)
        self.structs = structs_in(*cells, *(param.symbol.type for param in self.params))
        self._demands = distinct_demands(plan.demands, js_text.formula)
        self._shaders = {shader.source: shader for shader in reversed(plan.shaders)}
        self._shader_indices = {s: i for i, s in enumerate(dict.fromkeys(map(str, plan)))}
        self._usages = self._usages_by_object()

    def constants(self) -> Row:
        plan, in_formulas = self.plan, symbols(*self._formulas())
        wraps = sorted({each.wrap for each in plan.resources if each.wrap})
        return {
            "STRUCTS": Map(
                (str(each), Map((name, type_row(m.type)) for name, m in each.members.items()))
                for each in self.structs
            ),
            "PARAMETERS": Map(
                (p.name, self._param(p) | {"inFormulas": p.symbol in in_formulas or None})
                for p in self.params
            ),
            "PARAMETER_BYTES": sum(b.bytes for b in plan.blocks if not b.holds_counters),
            "OBJECTS": Map((each.name, self._object(each)) for each in plan.allocations),
            "BUFFER_ALIGNMENT": layout.BUFFER_ALIGNMENT,
            "SAMPLERS": Map((wrap, layout.SAMPLERS[wrap]) for wrap in wraps),
            "LOOP_FLAG": plan.loop_flag.name if plan.loop_flag else None,
            "CONSTRAINTS": list(map(_constraint, self._demands)),
            "COMMANDS": list(self._commands(plan.steps, count())),
            "SHADERS": [_shader(self._shaders[source]) for source in self._shader_indices],
        }

    def _formulas(self) -> Iterator[n.Expr]:
        plan = self.plan
        yield from (size for resource in plan.resources for size in resource.size)
        yield from (groups for shader in plan for groups in shader.groups)
        yield from (repeat.rounds for repeat in repeats_of(plan.steps))
        yield from (each for demand in self._demands for each in (demand.amount, *demand.counts))

    def _param(self, param: Parameter) -> Row:
        """In the block, each run of `rows` words starts `stride` bytes after the one before."""
        member, item = self.plan.block_member(param.symbol), dimensions(param.packed.symbol.type)[0]
        assert member and isinstance(item, Numeric)
        return {
            "type": type_row(param.symbol.type),
            "offset": member.offset,
            "rows": item.rows,
            "stride": member.matrix_stride or member.array_stride or WORD_BYTES * item.rows,
        }

    def _usages_by_object(self) -> dict[str, set[str]]:
        """What an execution needs of each buffer or texture, under any name that it may have."""
        resources = self.plan.allocations
        usages: dict[str, set[str]] = {resource.name: set() for resource in resources}
        for shader in self.plan:
            for binding in shader.bindings:
                usages[binding.resource.name].add(_USAGES[binding.resource.access])
            if shader.indirect:
                usages[shader.indirect.resource.name].add("INDIRECT")
        for resource in resources:
            if resource.clear_word is not None:
                usages[resource.name].add("COPY_DST")
            for other in resource.swapped_with:
                usages[resource.name] |= {"COPY_SRC", "COPY_DST", *usages.get(other, ())}
        return usages

    def _object(self, resource: Resource) -> Row:
        element, is_texture = resource.element, resource.storage == "texture"
        # Once the loop budget's flag is set it stays so, as state may carry the damage on.
        is_flag = self.plan.loop_flag and resource.name == self.plan.loop_flag.name
        return {
            "role": resource.object.role,
            "element": element.layout,
            "cellBytes": element.bytes,
            "array": typed_array(element),
            "struct": None if typed_array(element) else str(element),
            "size": function_of(resource.size),
            "format": webgpu_format(element) if is_texture else None,
            "dimension": layout.view_dimension(len(resource.size)) if is_texture else None,
            "usages": sorted(self._usages[resource.name]),
            "memory": self.plan.memories[resource.name],
            "clear": None if is_flag else resource.clear_word,
            "start": resource.start_word,
        }

    def _commands(self, commands: Iterable[Command], indices: Iterator[int]) -> Iterator[Row]:
        for command in commands:
            match command:
                case Dispatch(shader):
                    yield {
                        "dispatch": shader.kernel,
                        "index": next(indices),
                        "shader": self._shader_indices[shader.source],
                        "groups": function_of(shader.groups),
                        "indirect": shader.indirect.resource.name if shader.indirect else None,
                        "readsCounters": any(block.holds_counters for block in shader.blocks)
                        or None,
                        "bindings": list(map(_binding, shader.bindings)),
                    }
                case Repeat(_, rounds, body):
                    yield {"count": function_of(rounds), "repeat": [*self._commands(body, indices)]}
                case Swap(first, second):
                    yield {"swap": [first.name, second.name]}
                case Restore(kept, spare):
                    yield {"restore": [each.name for each in kept], "spare": spare.name}


def _constraint(demand: Demand) -> Row:
    within = [
        {"count": function_of(rounds), "matters": counter in demand.counters}
        for counter, rounds in zip(COUNTERS, demand.counts if demand.counters else (), strict=False)
    ]
    return {
        "what": demand.what,
        "amount": function_of(demand.amount),
        "least": demand.least,
        "most": demand.limit.value,
        "within": within or None,
    }


def _binding(binding: Binding) -> Row:
    wrap = binding.resource.wrap
    sampler = {"binding": binding.sampler_slot, "wrap": wrap} if wrap else None
    return {"binding": binding.slot, "object": binding.resource.name, "sampler": sampler}


def _shader(shader: Shader) -> Row:
    return {
        "name": shader.kernel,
        "blocks": [
            {"binding": each.binding, "size": each.bytes, "holdsCounters": each.holds_counters}
            for each in shader.blocks
        ],
        "entries": layout.layout_entries(shader),
        "code": js_text.lines(shader.source),
    }
