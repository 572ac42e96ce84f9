"""A plan as the tables of a header, whose structs are in templates/c/tables.h.j2.

A row names its struct's fields, in their order. So a new field is one line there and one here.
"""

from __future__ import annotations

import struct
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from shaderc_tool.artifacts import c_text
from shaderc_tool.artifacts.c_commands import CommandRows
from shaderc_tool.artifacts.c_params import Field, fields_of
from shaderc_tool.artifacts.c_requirements import format_fields, requirements_row
from shaderc_tool.artifacts.c_sources import Sources, digest
from shaderc_tool.artifacts.c_structs import CStructs
from shaderc_tool.artifacts.c_text import Initialiser, Row
from shaderc_tool.artifacts.formulas import distinct_demands
from shaderc_tool.artifacts.gl_helpers import Helpers
from shaderc_tool.artifacts.listing import listing
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.elements import UNORM8
from shaderc_tool.ir.intrinsics import COUNTERS
from shaderc_tool.ir.walk import symbols
from shaderc_tool.plan.commands import repeats_of
from shaderc_tool.plan.plan import Plan
from shaderc_tool.plan.resource import Binding, Resource
from shaderc_tool.plan.shader import Shader
from shaderc_tool.targets.glsl.barriers import barrier_bits
from shaderc_tool.targets.glsl.formats import gl_format
from shaderc_tool.targets.opencl.images import cl_format
from shaderc_tool.targets.registry import TARGETS


class Table(NamedTuple):
    c_type: str
    name: str
    rows: list[Initialiser]


class Tables:
    """`pipeline` is the `gpushade_pipeline`, and `tables` are the arrays that it points into."""

    def __init__(
        self, plan: Plan, prefix: str, sources: Sources, resources: Sequence[Resource]
    ) -> None:
        """The plan's functions start with `prefix`. `resources` gives the objects their indices."""
        self.plan, self.prefix, self.resources = plan, prefix, resources
        self.fields = fields_of(plan)
        cells = (each.element.cell_type for each in resources if each.object.role != "temp")
        self.structs = CStructs(sources.prefix, [*cells, *(p.symbol.type for p in plan.params)])
        self.listing = listing(plan)
        self.tables: list[Table] = []
        self._target, self._sources = TARGETS[plan.target], sources
        self._helpers = Helpers(self._target)
        self._object_indices = {resource.name: i for i, resource in enumerate(resources)}
        self._param_indices = {field.param.packed.symbol: i for i, field in enumerate(self.fields)}
        self._first_with_source: dict[str, int] = {}
        self._size_classes: dict[frozenset[n.Symbol], int] = {}
        self._names = {field.param.symbol: f"p->{field.name}" for field in self.fields}
        self._names |= {counter: f"counters[{depth}]" for depth, counter in enumerate(COUNTERS)}
        # A counter's index is negative: -1 for the outermost.
        self._param_indices |= {counter: -1 - depth for depth, counter in enumerate(COUNTERS)}
        self.commands = CommandRows(plan.steps, self._object_indices)
        self.demands = distinct_demands(plan.demands, self.formula)
        self.pipeline = self._pipeline()

    def formula(self, expression: n.Expr) -> str:
        return c_text.dialect(self._names).formula(expression)

    def cases(self, formulas: Iterable[Sequence[n.Expr]]) -> dict[tuple[str, ...], list[int]]:
        """The indices that have each set of formulas. Less code is quicker for the app to build."""
        found: dict[tuple[str, ...], list[int]] = {}
        for index, each in enumerate(formulas):
            found.setdefault(tuple(map(self.formula, each)), []).append(index)
        return found

    def _table(self, c_type: str, name: str, rows: Iterable[Initialiser]) -> str:
        """Adds an array, and gives a pointer to it. C has no empty arrays."""
        table = Table(c_type, name, list(rows))
        if not table.rows:
            return "NULL"
        self.tables.append(table)
        return name

    def _pipeline(self) -> Row:
        plan, stages = self.plan, self.listing.stages
        objects = list(map(self._object, self.resources))  # which also finds the helpers
        dispatches = [self._dispatch(index, shader) for index, shader in enumerate(plan)]
        helpers = list(map(self._helper, self._helpers.sources))
        stage_rows: list[Row] = [{"first": each.first, "length": each.length} for each in stages]
        checks_device = self._target.requirements and self._target.host_code
        required = [requirements_row(plan, self._table)] if checks_device else []
        iteration = plan.block_member(COUNTERS[0])
        return {
            "name": c_text.string(self._sources.prefix),
            "hash": c_text.string(digest(str(plan))),
            "params": self._table("gpushade_param", "params", map(self._param, self.fields)),
            "objects": self._table("gpushade_object", "objects", objects),
            "dispatches": self._table("gpushade_dispatch", "dispatches", dispatches),
            "stages": self._table("gpushade_stage", "stages", stage_rows),
            "helpers": self._table("gpushade_helper", "helpers", helpers),
            "param_count": len(self.fields),
            "object_count": len(objects),
            "dispatch_count": len(dispatches),
            "stage_count": len(stages),
            "helper_count": len(helpers),
            "loop_flag": self._object_indices[plan.loop_flag.name] if plan.loop_flag else -1,
            "barrier_after": c_text.bits(barrier_bits(self.listing.waiting_after)),
            "flush_every": plan.profile.quirk("flush_every"),
            "push_constant_bytes": sum(b.bytes for b in plan.blocks if b.binding is None),
            "uniform_block_bytes": sum(b.bytes for b in plan.blocks if b.binding == 0),
            "iteration_offset": iteration.offset if iteration else -1,
            "check": f"{self.prefix}_check",
            "size": f"{self.prefix}_size",
            "groups": f"{self.prefix}_groups",
            "rounds": f"{self.prefix}_rounds",
            "commands": self._table("gpushade_command", "commands", self.commands.rows),
            "command_count": len(self.commands.rows),
            "depth": len({repeat.counter for repeat in repeats_of(plan.steps)}),
            "groups_at": f"{self.prefix}_groups_at",
            "rounds_at": f"{self.prefix}_rounds_at",
            "requirements": self._table("gpushade_requirements", "requirements", required),
        }

    def _param(self, field: Field) -> Row:
        member = self.plan.block_member(field.param.symbol)
        return {
            "name": c_text.string(field.param.name),
            "uniform": c_text.string(field.param.uniform),
            "base": f"GPUSHADE_{field.element.base.upper()}",
            "rows": field.element.rows,
            "columns": field.element.columns,
            "length": field.length,
            "is_array": field.element != field.param.symbol.type,
            "field": f"offsetof({self._sources.prefix}_params, {field.name})",
            "offset": member.offset if member else 0,
            "array_stride": (member.array_stride or 0) if member else 0,
            "matrix_stride": (member.matrix_stride or 0) if member else 0,
        }

    def _object(self, resource: Resource) -> Row:
        element, is_texture = resource.element, resource.storage == "texture"
        internal_format, format_, type_ = gl_format(element) if is_texture else (0, 0, 0)
        channel_order, channel_type = cl_format(element) if is_texture else (0, 0)
        return {
            "name": c_text.string(resource.name),
            "element": c_text.string(str(element)),
            "layout": c_text.string(element.layout),
            "role": f"GPUSHADE_{resource.object.role.upper()}",
            "kind": f"GPUSHADE_{resource.access.name}",
            "rank": len(resource.size),
            "cell_bytes": element.bytes,
            "format": f'"{element.image_format}"' if is_texture else "NULL",
            "gl_internal_format": c_text.bits(internal_format),
            "gl_format": c_text.bits(format_),
            "gl_type": c_text.bits(type_),
            "cl_channel_order": c_text.bits(channel_order),
            "cl_channel_type": c_text.bits(channel_type),
            "clear": resource.clear_word is not None,
            "clear_word": c_text.bits(_first_word(resource)),
            "clear_channel": c_text.bits(_clear_channel(resource)),
            "is_swapped": bool(resource.swapped_with),
            "copier": self._helpers.copier(resource),
            "reader": self._helpers.reader(resource),
            "filler": self._helpers.filler(resource),
            "memory": self._object_indices[self.plan.memories[resource.name]],
            "filter": _filter(resource),
            "is_external": resource.external,
            **format_fields(resource),
            "size_class": self._size_class(resource),
        }

    def _size_class(self, resource: Resource) -> int:
        memories = self.plan.memories
        sharers = (r for r in self.resources if memories[r.name] == memories[resource.name])
        parameters = frozenset(symbols(*(size for each in sharers for size in each.size)))
        return self._size_classes.setdefault(parameters, len(self._size_classes))

    def _binding(self, binding: Binding) -> Row:
        return {
            "object": self._object_indices[binding.resource.name],
            "slot": binding.slot,
            "reads": binding.reads,
            "writes": binding.writes,
            "kind": f"GPUSHADE_{binding.resource.access.name}",
            "filter": _filter(binding.resource),
        }

    def _dispatch(self, index: int, shader: Shader) -> Row:
        binary = self._target.binary
        spirv, spirv_bytes = self._sources.binary(shader, binary) if binary else ("NULL", 0)
        bindings = map(self._binding, shader.bindings)
        params = [self._param_indices[param.symbol] for param in shader.uniforms]
        return {
            "name": c_text.string(shader.kernel),
            "entry": c_text.string(shader.entry),
            "hash": c_text.string(digest(shader.source)),
            "source": ["NULL", 0] if binary else self._sources.text(shader.source),
            "spirv": spirv,
            "spirv_bytes": spirv_bytes,
            "workgroup": list(shader.workgroup),
            "barrier_before": c_text.bits(barrier_bits(self.listing.waiting_before[index])),
            "bindings": self._table("gpushade_binding", f"bindings_{index}", bindings),
            "binding_count": len(shader.bindings),
            "params": self._table("int", f"params_{index}", params),
            "param_count": len(params),
            "program": self._first_with_source.setdefault(shader.source, index),
            "indirect": self._object_indices[shader.indirect.resource.name]
            if shader.indirect
            else -1,
            "subgroup_size": shader.subgroup_size,
        }

    def _helper(self, source: str) -> Row:
        return {"hash": c_text.string(digest(source)), "source": self._sources.text(source)}


def _filter(resource: Resource) -> str:
    return f"GPUSHADE_LINEAR_{resource.wrap.upper()}" if resource.wrap else "GPUSHADE_NEAREST"


def _first_word(resource: Resource) -> int:
    return resource.clear_word or resource.start_word or 0


def _clear_channel(resource: Resource) -> int:
    """The stored value of a clear, widened to 32 bits, which a texture then holds exactly."""
    if not (word := _first_word(resource)):
        return 0
    channel = resource.element.channel
    (stored,) = struct.unpack_from(f"<{channel.code}", struct.pack("<I", word))
    if channel.base != "float":
        return int(stored) & 0xFFFFFFFF
    return int.from_bytes(
        struct.pack("<f", stored / 255 if channel == UNORM8 else stored), "little"
    )
