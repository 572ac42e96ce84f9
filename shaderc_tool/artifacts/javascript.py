"""A plan as one ES module, with which a page needs no library, and its type declarations."""

from __future__ import annotations

import json
from typing import NamedTuple

from shaderc_tool.artifacts import js_text
from shaderc_tool.artifacts.js_tables import Tables, js_value, typed_array
from shaderc_tool.artifacts.manifest import requirements
from shaderc_tool.diagnostics.errors import UsageError
from shaderc_tool.ir.records import shape_of
from shaderc_tool.ir.types import Numeric, Type, base_of, dimensions
from shaderc_tool.plan.plan import Plan, expect_plan
from shaderc_tool.plan.resource import Resource
from shaderc_tool.render import render

TARGET = "wgsl"


class JavaScript(NamedTuple):
    module: str
    declarations: str


def javascript(plan: Plan, name: str | None = None) -> JavaScript:
    """Its errors and labels start with `name`, which defaults to the kernel file's."""
    expect_plan(plan)
    if plan.target != TARGET:
        raise UsageError(f"a JavaScript module needs target='{TARGET}', not '{plan.target}'")
    tables, needs = Tables(plan), requirements(plan)
    module = render(
        "js/module.js.j2",
        name=name or plan.name,
        defaults={
            param.name: js_value(param.value, param.symbol.type)
            for param in tables.params
            if param.value is not None
        },
        requirements={"requiredFeatures": needs["features"], "requiredLimits": needs["limits"]},
        tables={"LANGUAGE_FEATURES": needs["extensions"], **tables.constants()},
        js=js_text,
    )
    return JavaScript(module, _declarations(tables))


def _declarations(tables: Tables) -> str:
    objects = {each.name: _handle_and_data(each) for each in tables.plan.resources}
    return render(
        "js/module.d.ts.j2",
        structs={
            str(each): {name: _type(member.type) for name, member in each.members.items()}
            for each in tables.structs
        },
        params={param.name: _parameter_type(param.symbol.type) for param in tables.params},
        required=" | ".join(json.dumps(p.name) for p in tables.params if p.value is None),
        objects=objects,
        has_halves=any(data == "Float16Array" for _, data in objects.values()),
        js=js_text,
    )


def _handle_and_data(resource: Resource) -> tuple[str, str]:
    data = typed_array(resource.element) or f"{_type(resource.element.cell_type)}[]"
    return f"GPU{resource.storage.title()}", data


def _type(type_: Type) -> str:
    item = dimensions(type_)[0]
    if isinstance(item, Numeric):
        name = "boolean" if item.base == "bool" else "number"
    else:
        name = f"Structs[{json.dumps(str(item))}]"
    return name + "[]" * len(shape_of(type_))


def _parameter_type(type_: Type) -> str:
    if not shape_of(type_) or base_of(type_) in (None, "bool"):
        return _type(type_)
    return "ArrayLike<number>" + (f" | {_type(type_)}" if shape_of(type_)[1:] else "")
