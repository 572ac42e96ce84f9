"""The JSON description of a plan, from which a host can run it.

It gives barriers by GL's names, whatever the target.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any

from shaderc_tool.artifacts.listing import is_flat, listing
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Values, evaluate
from shaderc_tool.ir.printer import show
from shaderc_tool.ir.records import WORD_BYTES, bytes_of, member_offsets
from shaderc_tool.ir.stages import FIRST_ROUND
from shaderc_tool.ir.types import Struct, Type, dimensions
from shaderc_tool.ir.walk import symbols, walk
from shaderc_tool.plan.commands import Command, Dispatch, Repeat, Restore, Swap
from shaderc_tool.plan.limit_check import Demand, largest_value
from shaderc_tool.plan.parameters import Block, BlockMember, Parameter, json_value
from shaderc_tool.plan.plan import Plan, expect_plan
from shaderc_tool.plan.resource import Resource
from shaderc_tool.plan.shader import Shader
from shaderc_tool.targets.glsl.barriers import barrier_names
from shaderc_tool.targets.registry import TARGETS

Json = dict[str, Any]


def manifest(plan: Plan, files: Mapping[Shader, str] | None = None) -> Json:
    """`files` names the shaders' files, where they are not their own names."""
    expect_plan(plan)
    values = plan.values | FIRST_ROUND
    stages, before, after = listing(plan)
    shaders, flag = plan.shaders, plan.loop_flag
    return {
        "format": _format(plan),
        "name": plan.name,
        "target": plan.target,
        "device": plan.profile.renderer or None,
        "requires": requirements(plan),
        "params": [_param(param, plan) for param in plan.params],
        "parameter_blocks": [_block(block) for block in plan.blocks],
        "tuned": plan.tuned,
        "objects": [_object(resource, plan, values) for resource in plan.allocations],
        "loop_flag": flag.name if flag else None,
        "dispatches": [
            _dispatch(shader, (files or {}).get(shader, shader.name), barrier_names(waiting), plan)
            for shader, waiting in zip(shaders, before, strict=True)
        ],
        "repeats": [
            {
                "first": stage.first,
                "length": stage.length,
                "count": evaluate(stage.repeat, values),
                "count_formula": show(stage.repeat),
            }
            for stage in stages
            if stage.repeat
        ],
        "commands": _commands(plan.steps, count(), values),
        "barrier_bits_after": barrier_names(after),
        "flush_every": plan.profile.quirk("flush_every") or None,
        "constraints": [_constraint(demand) for demand in plan.demands if symbols(demand.amount)],
    }


def requirements(plan: Plan) -> Json:
    target = TARGETS[plan.target]
    limits = {"limits": target.raised_limits(plan)} if target.raised_limits else {}
    return target.required_by(plan) | limits


def _format(plan: Plan) -> int:
    """1 wherever a host that knows only that format gets right results."""
    formulas = walk(*(demand.amount for demand in plan.demands))
    is_new = (
        not is_flat(plan)
        or any(shader.indirect for shader in plan)
        or any(r.start_word is not None or r.wrap or r.external for r in plan.resources)
        or any(_layout(param.symbol.type) and not param.inlined for param in plan.params)
        or any(isinstance(node, n.Call) and node.name == "findMSB" for node in formulas)
    )
    return 2 if is_new else 1


def _commands(commands: Iterable[Command], dispatches: Iterator[int], values: Values) -> list[Json]:
    """Clears and barriers are listed with the objects and the dispatches."""
    listed: list[Json] = []
    for command in commands:
        match command:
            case Dispatch():
                listed.append({"dispatch": next(dispatches)})
            case Repeat(counter, rounds, body):
                listed.append(
                    {
                        "repeat": _commands(body, dispatches, values),
                        "counter": counter.name,
                        "count": evaluate(rounds, values),
                        "count_formula": show(rounds),
                    }
                )
            case Swap(first, second):
                listed.append({"swap": [first.name, second.name]})
            case Restore(kept, spare):
                listed.append({"restore": [each.name for each in kept], "spare": spare.name})
    return listed


def _constraint(demand: Demand) -> Json:
    return {
        "formula": show(demand.amount),
        "min": demand.least,
        "max": demand.limit.value,
        "what": demand.what,
        "within": [show(each) for each in demand.counts] if demand.counters else [],
    }


def _numbers(formulas: Sequence[n.Expr], values: Values) -> list[int | None]:
    return [evaluate(formula, values, wrap=False) for formula in formulas]


def _param(param: Parameter, plan: Plan) -> Json:
    member = plan.block_member(param.symbol)
    return {
        "name": param.name,
        "type": str(param.symbol.type),
        "layout": _layout(param.symbol.type),
        "value": json_value(param),
        "inlined": param.inlined,
        "uniform": None if param.inlined else param.uniform,
        "uniform_type": None if param.inlined else str(param.packed.symbol.type),
        "max": largest_value(param, plan.demands, plan.values),
        **(_placement(member) if member else {}),
    }


def _object(resource: Resource, plan: Plan, values: Values) -> Json:
    is_texture = resource.storage == "texture"
    return {
        "name": resource.name,
        "role": resource.object.role,
        "storage": resource.storage,
        "element": str(resource.element),
        "layout": _layout(resource.element.cell_type),
        "size": _numbers(resource.size, values),
        "bytes": evaluate(resource.bytes, values, wrap=False),
        "memory": plan.memories[resource.name],
        "clear": resource.clear_word is not None,
        "clear_word": resource.clear_word,
        "start_word": resource.start_word,
        "bind_as": resource.access.value,
        "texture_format": resource.element.image_format if is_texture else None,
        "texture_shape": _texture_shape(resource) if is_texture else None,
        "external": resource.external,
        **_sampling(resource),
        "size_formula": [show(size) for size in resource.size],
        "bytes_formula": show(resource.bytes),
    }


def _layout(type_: Type) -> Json | None:
    """Of one struct, where the type is that or an array of them."""
    struct = dimensions(type_)[0]
    if not isinstance(struct, Struct):
        return None
    offsets = member_offsets(struct)
    fields = [
        {
            "name": name,
            "type": str(member.type),
            "offset": WORD_BYTES * offsets[name],
            "bytes": bytes_of(member.type),
            "layout": _layout(member.type),
        }
        for name, member in struct.members.items()
    ]
    return {"bytes": bytes_of(struct), "fields": fields}


def _texture_shape(texture: Resource) -> str:
    return "2d_array" if len(texture.size) == 3 else "2d"


def _sampling(resource: Resource) -> Json:
    if resource.wrap:
        return {"filter": "linear", "wrap": resource.wrap}
    return {"filter": "nearest" if resource.sampled else None, "wrap": None}


def _block(block: Block) -> Json:
    return {
        "kind": "push_constant" if block.binding is None else "uniform",
        "binding": block.binding,
        "bytes": block.bytes,
        "members": [{"name": member.param.name, **_placement(member)} for member in block.members],
    }


def _placement(member: BlockMember) -> Json:
    return {key: value for key, value in member._asdict().items() if key != "param"}


def _dispatch(shader: Shader, file: str, barrier: list[str], plan: Plan) -> Json:
    values, target = plan.values | FIRST_ROUND, TARGETS[plan.target]
    files = {"shader": file}
    if target.binary:
        files[target.binary.name] = file.removesuffix(target.suffix) + target.binary.suffix
    return {
        "kernels": list(shader.parts),
        **files,
        "entry": shader.entry,
        "workgroup": list(shader.workgroup),
        **({"subgroup_size": shader.subgroup_size} if shader.subgroup_size else {}),
        "groups": _numbers(shader.groups, values),
        "groups_formula": [show(each) for each in shader.groups],
        "indirect": shader.indirect.resource.name if shader.indirect else None,
        "bindings": {binding.resource.name: binding.slot for binding in shader.bindings},
        "samplers": {
            binding.resource.name: _sampling(binding.resource)
            | ({"binding": binding.sampler_slot} if target.separate_samplers else {})
            for binding in shader.bindings
            if binding.resource.sampled
        },
        **target.dispatch_fields(shader),
        "reads": [binding.resource.name for binding in shader.bindings if binding.reads],
        "writes": [binding.resource.name for binding in shader.bindings if binding.writes],
        "uniforms": [param.uniform for param in shader.uniforms],
        "barrier_before": bool(barrier),
        "barrier_bits": barrier,
    }
