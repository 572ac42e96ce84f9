"""Spells out what GLSL does to vectors by itself: converting, dropping and repeating components.

    vec3(i, v)   →   vec3(float(i), v.xy)
    min(v, 1.0)  →   min(v, vec4(1.0))
    v[1]         →   v.y

Afterwards a vector's constructor converts one vector of its width, or else takes just enough
components of its own base type, or one to repeat.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate, length_of, to_expr, zero
from shaderc_tool.ir.intrinsics import GROUP_SIZE, LOCAL_ID, LOCAL_INDEX
from shaderc_tool.ir.places import place_of, subscripts, targets, with_subscripts
from shaderc_tool.ir.types import INT, UINT, UVEC3, Numeric, Type
from shaderc_tool.ir.walk import map_children, substitute
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.legalise.captures import is_computed_at_run_time
from shaderc_tool.passes.legalise.fields import stored_by_components
from shaderc_tool.passes.legalise.helpers import Helpers

_KEEP_SCALAR_ARGUMENTS = ("bitfieldExtract", "bitfieldInsert", "refract")


def spell_out_vectors(kernel: n.Kernel, _: Context) -> n.Kernel:
    speller = _Speller(kernel)
    return speller.helpers.added_to(map_children(kernel, speller.node))


def compute_local_index(kernel: n.Kernel, _: Context) -> n.Kernel:
    """From `gl_LocalInvocationID`, for a language that has only that."""
    if LOCAL_INDEX not in own_effects(kernel).reads:
        return kernel
    assert kernel.workgroup
    position = [build.component(LOCAL_ID, axis) for axis in range(3)]
    sides = [to_expr(side, UINT) for side in kernel.workgroup]
    return substitute(kernel, {LOCAL_INDEX: build.position_in(position, sides)})


def _width(type_: Type) -> int:
    """0 unless it is a scalar or a vector."""
    return type_.rows if isinstance(type_, Numeric) and not type_.is_matrix else 0


class _Speller:
    def __init__(self, kernel: n.Kernel) -> None:
        assert kernel.workgroup
        self.kernel = kernel
        self.group = kernel.workgroup
        self.helpers = Helpers()

    def node(self, node: Any) -> Any:
        if isinstance(node, n.Statement) and not is_computed_at_run_time(node, self.kernel):
            return node
        if isinstance(node, n.Assign) and _needs_components(node.target):
            return tuple(map(self._with_operands, stored_by_components(node)))
        node = self._with_operands(node)
        return self._expression(node) if isinstance(node, n.Expr) else node

    def _with_operands(self, node: Any) -> Any:
        """What is written to keeps its form, since a helper's result could not be."""
        written = [target for target, _ in targets(node)]

        def changed(part: Any) -> Any:
            if part in written:
                return with_subscripts(part, [self.node(index) for index in subscripts(part)])
            return self.node(part)

        return map_children(node, changed)

    def _expression(self, node: n.Expr) -> n.Expr:
        match node:
            case n.Name(symbol) if symbol is GROUP_SIZE:
                return to_expr(self.group, UVEC3)
            case n.Construct() if _width(node.type) and all(_width(a.type) for a in node.arguments):
                return _plain_constructor(node)
            case n.Field(base, build.LENGTH):
                count = length_of(base.type, self.group)
                return node if count is None else build.expr(count)
            case n.Field(base) if _width(base.type) == 1:
                return build.convert(base, node.type)
            case n.Index(base, index) if _width(base.type):
                if (position := evaluate(index)) is None:
                    return self._component(node)
                return build.component(base, position)
            case n.Binary("^^", left, right):
                return build.binary("!=", left, right)
            case n.Call(name, arguments, callees=()) if name not in _KEEP_SCALAR_ARGUMENTS:
                widest = max((_width(argument.type) for argument in arguments), default=0)
                return map_children(node, lambda argument: _repeated(argument, widest))
        return node

    def _component(self, node: n.Index) -> n.Expr:
        arguments = {"v": node.base, "i": build.convert(node.index, INT)}
        return self.helpers.call(
            f"component_{node.base.type}", arguments, build.chosen_component, like=node
        )


def _repeated(value: n.Expr, width: int) -> n.Expr:
    if isinstance(value.type, Numeric) and value.type.is_scalar:
        return build.convert(value, value.type._replace(rows=width))
    return value


def _plain_constructor(node: n.Construct) -> n.Expr:
    assert isinstance(node.type, Numeric)
    parts, base = list(node.arguments), node.type.base
    spare = sum(_width(part.type) for part in parts) - node.type.rows
    if spare > 0:
        parts[-1] = build.field(parts[-1], "xyzw"[: _width(parts[-1].type) - spare])
    parts = [_converted(part, Numeric(base, _width(part.type))) for part in parts]
    return parts[0] if len(parts) == 1 and spare >= 0 else replace(node, arguments=tuple(parts))


def _converted(value: n.Expr, type_: Numeric) -> n.Expr:
    if value.type == type_:
        return value
    converted = build.construct(type_, value, span=value.span)
    if isinstance(value, n.Literal) and (number := evaluate(converted)) is not None:
        return to_expr(number, type_)
    if type_.base != "bool":
        return converted
    if type_.is_scalar:
        return build.binary("!=", value, zero(value.type))
    return build.builtin("notEqual", value, zero(value.type))


def _needs_components(target: n.Expr) -> bool:
    """C writes a swizzle as the whole vector, of which other invocations may write parts."""
    if not isinstance(target, n.Field | n.Index) or not _width(target.base.type):
        return False
    place = place_of(target)
    is_shared = isinstance(place, n.Symbol) and place.kind is n.Kind.SHARED
    is_in_swizzle = isinstance(target.base, n.Field) and _width(target.base.base.type) > 0
    return is_shared or is_in_swizzle
