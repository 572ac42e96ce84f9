"""A kernel made ready to print: what the writers of all languages share."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from shaderc_tool.devices.profile import Profile
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.ir.types import Struct, Type, dimensions
from shaderc_tool.ir.walk import symbols, walk
from shaderc_tool.passes.legalise.updates import lower_updates
from shaderc_tool.plan.parameters import Block, Parameter
from shaderc_tool.plan.resource import Binding, Resource
from shaderc_tool.plan.shader import Shader, Trace
from shaderc_tool.targets.accessors import Accessors, bindings_of, lower_accesses
from shaderc_tool.targets.namer import IsReserved, Namer
from shaderc_tool.targets.printer import Printer
from shaderc_tool.targets.summary import summary
from shaderc_tool.targets.target import Target


class Context(NamedTuple):
    """What holds for all of a file's shaders."""

    name: str
    module: n.Module
    target: Target
    profile: Profile
    mediump: bool
    params: tuple[Parameter, ...]
    layouts: Mapping[n.Object, Resource]
    blocks: tuple[Block, ...] = ()  # where the parameters are, for a target with no plain uniforms

    @property
    def sizes(self) -> list[n.Expr]:
        return [size for layout in self.layouts.values() for size in layout.size]

    def bindings_of(self, kernel: n.Kernel) -> tuple[Binding, ...]:
        return self.target.numbered(bindings_of(kernel, self.layouts), self.blocks)


class Unit:
    def __init__(self, kernel: n.Kernel, groups: tuple[n.Expr, ...], context: Context) -> None:
        self.context = context
        self.groups = groups
        indirect = [o for o, layout in context.layouts.items() if not layout.is_addressable]
        views = {node.object for node in walk(kernel) if isinstance(node, n.Access)}
        indirect += [v for v in views if v.view_of and context.layouts[v.view_of].element.is_narrow]
        kernel = lower_updates(kernel, indirect)
        self.bindings = context.bindings_of(kernel)
        self.kernel, self.accessors = lower_accesses(kernel, self.bindings)
        used = symbols(self.kernel, *(size for each in self.accessors for size in each.strides))
        self.uniforms = tuple(param for param in context.params if param.symbol in used)
        self.blocks = [
            b for b in context.blocks if any(m.param in self.uniforms for m in b.members)
        ]
        self.structs = self._structs()
        self.summary = list(summary(kernel, groups, self.bindings, self.uniforms, context.target))

    def _structs(self) -> list[Struct]:
        if not self.context.module.structs:
            return []
        types: set[Type] = set()
        for node in walk(self.kernel):
            if isinstance(node, n.Construct):
                types.add(node.type)
            elif isinstance(node, n.Declare | n.Function):
                types.update(s.type for s in (node.symbol, *getattr(node, "parameters", ())))
        used = {dimensions(type_)[0] for type_ in types}
        for struct in reversed(self.context.module.structs):
            if struct in used:
                used.update(dimensions(member.type)[0] for member in struct.members.values())
        return [struct for struct in self.context.module.structs if struct in used]

    def namer(
        self, is_reserved: IsReserved, *, has_overloads: bool = True, taken: str = "main"
    ) -> Namer:
        """A namer that knows every global. Uniforms come first, as the host has their names."""
        namer = Namer(self.context.module.identifiers, is_reserved)
        namer.globals.add(taken)
        for param in self.uniforms:
            namer.global_(param.symbol, param.uniform, is_users=True)
        variables = [each.variable for each in self.accessors]
        for symbol in (*variables, *(declaration.symbol for declaration in self.kernel.globals)):
            namer.global_(symbol, symbol.name, is_users=symbol.span is not None or symbol is GID)
        overloads: dict[str, str] = {}
        for symbol in (function.symbol for function in self.kernel.functions):
            if has_overloads and symbol.span and symbol.name in overloads:
                namer.names[symbol] = overloads[symbol.name]
            else:
                name = namer.global_(symbol, symbol.name, is_users=symbol.span is not None)
                overloads.update({symbol.name: name} if symbol.span else {})
        for struct in self.structs:
            namer.global_(struct, struct.name, is_users=True)
        for symbol in (f for each in self.accessors for f in each.functions.values()):
            namer.global_(symbol, symbol.name, is_users=False)
        return namer

    def names(self, accessors: Accessors, printer: Printer) -> dict[str, object]:
        """What an object's template needs."""
        namer, layout = printer.namer, accessors.layout
        place = f"binding = {accessors.binding.slot}"
        if self.context.target.descriptor_set is not None:
            place = f"set = {self.context.target.descriptor_set}, {place}"
        return {
            "at": printer.mark(layout.object.span),
            "binding": accessors.binding,
            "place": place,
            "element": layout.element,
            "rank": len(layout.size),
            "strides": [printer.operand(size) for size in accessors.strides],
            "variable": namer[accessors.variable],
            "function": {verb: namer[symbol] for verb, symbol in accessors.functions.items()},
            "extra": lambda suffix: namer.global_(
                (accessors, suffix), f"{layout.name}_{suffix}", is_users=False
            ),
            "local": namer.beside_globals,
        }

    def shader(self, write: Callable[[bool], tuple[str, Printer]]) -> Shader:
        """`write` takes whether to trace, and gives the text and the printer that made it."""

        def trace() -> Trace:
            text, printer = write(True)
            return printer.trace(text)

        kernel = self.kernel
        assert kernel.workgroup
        return Shader(
            kernel.name,
            kernel.parts or (kernel.name,),
            f"{self.context.name}.{kernel.name}{self.context.target.suffix}",
            write(False)[0],
            kernel.launched_as or kernel.workgroup,
            self.groups,
            self.bindings,
            self.uniforms,
            kernel.span,
            trace,
            self.context.profile,
        )
