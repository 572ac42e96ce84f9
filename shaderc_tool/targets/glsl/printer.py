"""Prints a legal kernel as a GLSL compute shader."""

from __future__ import annotations

from dataclasses import replace

from shaderc_tool.analysis.effects import first_qualified, own_effects
from shaderc_tool.diagnostics.errors import LimitError
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.printer import POSTFIX, Printer
from shaderc_tool.ir.types import Struct
from shaderc_tool.plan.resource import Access, Binding
from shaderc_tool.plan.shader import Shader
from shaderc_tool.render import render
from shaderc_tool.targets.glsl import reserved
from shaderc_tool.targets.glsl.dot_products import dot_declarations
from shaderc_tool.targets.unit import Unit

_OBJECT_FENCES = {
    "memoryBarrier",
    "memoryBarrierBuffer",
    "memoryBarrierImage",
    "groupMemoryBarrier",
}
_TEXTURE_FUNCTIONS = {"imageLoad", "imageStore", "texelFetch", "texture", "textureLod"}


def write_glsl(unit: Unit, printer_class: type[GLSLPrinter] | None = None) -> Shader:
    # GLSL ES 3.10 has `precise` only with an extension.
    is_es = "GL_ES" in unit.file.target.macros
    precise = first_qualified(unit.kernel, "precise") if is_es else None
    if precise and not unit.file.profile.may_have_precise:
        raise LimitError(
            f"'{unit.file.profile.renderer}' cannot honour `precise`: it lacks gpu_shader5",
            precise.span,
            "remove `precise`, or use --target vulkan or opencl",
        )

    def write(tracing: bool) -> tuple[str, Printer]:
        printer, kernel = (printer_class or GLSLPrinter)(unit, tracing=tracing), unit.kernel
        objects = [printer.interface(binding) for binding in unit.bindings]
        functions = [printer.function(function) for function in kernel.functions]
        with printer.namer.scope(printer.outer_names(n.Block(kernel.body))):
            main = printer.definition(printer.mark(kernel.span) + "void main()", kernel.body)
        text = render(
            "glsl/shader.comp.j2",
            file=unit.file,
            unit=unit,
            precise=precise,
            printer=printer,
            uniforms={p.symbol: printer.declaration(n.Declare(p.symbol)) for p in unit.uniforms},
            objects=objects,
            functions=[*dot_declarations(kernel), *functions, main],
        )
        return text, printer

    return unit.shader(write, entry="main")


class GLSLPrinter(Printer):
    is_reserved = staticmethod(reserved.in_glsl)
    block_instance = ""  # the name of the parameters' block, if they are not named alone

    def __init__(self, unit: Unit, *, tracing: bool) -> None:
        namer = unit.namer(self.is_reserved, has_overloads=True, entry="main")
        super().__init__(namer, tracing=tracing)
        self.unit = unit
        self.float_precision = "mediump" if unit.file.mediump else "highp"
        self.accesses = {b.resource.object: b.resource.access for b in unit.bindings}
        self.external = {b.resource.object for b in unit.bindings if b.resource.external}
        self.twins: dict[n.Object, str] = {}  # the second variable of an image, for writing it

    def interface(self, binding: Binding) -> str:
        """The declaration of an object."""
        object_, target = binding.resource.object, self.unit.file.target
        slot = f"binding = {binding.slot}"
        if target.descriptor_set is not None:
            slot = f"set = {target.descriptor_set}, {slot}"
        if self.accesses[object_] is Access.BUFFER:
            lines = [self._buffer(binding, slot)]
        else:
            lines = self._texture(binding, slot)
        return "\n".join(self.mark(object_.span) + line for line in lines)

    def _is_fenced(self, binding: Binding) -> bool:
        return binding.writes and not own_effects(self.unit.kernel).names.isdisjoint(_OBJECT_FENCES)

    def _buffer(self, binding: Binding, slot: str) -> str:
        object_, element = binding.resource.object, binding.resource.element
        view, qualifiers = self.unit.views[object_], "restrict"
        if not binding.writes and not self.unit.file.profile.quirk("no_readonly_buffers"):
            qualifiers += " readonly"
        shares_words = element.is_narrow and view in own_effects(self.unit.kernel).atomics
        if shares_words or self._is_fenced(binding):
            qualifiers += " coherent"
        block = self.namer.global_((object_, "block"), f"{object_.name}_block", is_users=False)
        type_ = str(view.element)
        if not view.element.is_narrow:
            type_ = f"{self.qualifiers(view.element.type, (view.precision,))}{view.element.type}"
        body = self.buffer_body(type_, self.namer[object_])
        return f"layout(std430, {slot}) {qualifiers} buffer {block} {body};"

    def buffer_body(self, type_: str, name: str) -> str:
        return f"{{ {type_} {name}[]; }}"

    def _texture(self, binding: Binding, slot: str) -> list[str]:
        object_, element = binding.resource.object, binding.resource.element
        name, base = self.namer[object_], element.type.base
        kind = f"{object_.precision} {'' if base == 'float' else base[0]}"
        shape = "2DArray" if len(binding.resource.size) == 3 else "2D"
        if binding.resource.external:
            shape = "ExternalOES"
        if self.accesses[object_] is Access.SAMPLER:
            return [f"layout({slot}) uniform {kind}sampler{shape} {name};"]
        if not binding.writes:
            variables = {name: "restrict readonly"}
        elif not binding.reads:
            coherent = " coherent" if self._is_fenced(binding) else ""
            variables = {name: f"restrict{coherent} writeonly"}
        elif self.unit.file.target.reads_and_writes(element):
            variables = {name: "restrict coherent"}
        else:
            wish = f"{object_.name}_written"
            self.twins[object_] = self.namer.global_((object_, "written"), wish, is_users=False)
            variables = {name: "coherent readonly", self.twins[object_]: "coherent writeonly"}
        layout = f"layout({element.image_format}, {slot})"
        return [
            f"{layout} {qualifiers} uniform {kind}image{shape} {variable};"
            for variable, qualifiers in variables.items()
        ]

    def struct(self, struct: Struct) -> str:
        """Mesa refuses a `precise` member. The front end makes the struct's variables `precise`."""
        members = [
            f"  {self.qualifiers(type_, _without_precise(words))}"
            f"{self.type_name(type_)} {self.namer.member(name, struct.members)}"
            f"{self.lengths(type_)};"
            for name, (type_, words) in struct.members.items()
        ]
        lines = [f"struct {self.namer[struct]} {{", *members, "};"]
        return "\n".join(self.mark(struct.span) + line for line in lines)

    def specifier(self, symbol: n.Symbol) -> str:
        if symbol.kind is n.Kind.FUNCTION:
            symbol = replace(symbol, qualifiers=_without_precise(symbol.qualifiers))
        return super().specifier(symbol)

    def outer_names(self, function: n.Statement) -> set[str]:
        return super().outer_names(function) | _TEXTURE_FUNCTIONS | set(self.twins.values())

    def loop_hint(self, counters: list[n.Declare]) -> str:
        is_meant = any(each.symbol is self.unit.kernel.counter_to_unroll for each in counters)
        return "[[unroll]] " if is_meant else ""

    def field(self, node: n.Field) -> tuple[str, int]:
        if isinstance(struct := node.base.type, Struct):
            node = replace(node, name=self.namer.member(node.name, struct.members))
        return super().field(node)

    def access(self, node: n.Access) -> tuple[str, int]:
        name, index = self.namer[node.object.declared], self.listed(node.indices)
        spelling = {
            Access.BUFFER: f"{name}[{index}]",
            Access.IMAGE: f"imageLoad({name}, {index})",
            Access.SAMPLER: f"texelFetch({name}, {index}, 0)",
        }
        return spelling[self.accesses[node.object.declared]], POSTFIX

    def sample(self, node: n.Sample) -> str:
        arguments = f"{self.namer[node.object.declared]}, {self.listed(node.children)}"
        if node.object.declared in self.external:
            return f"texture({arguments})"  # it has no levels
        return f"textureLod({arguments}, 0.0)"

    def assignment(self, node: n.Assign) -> str:
        cell = node.target
        if isinstance(cell, n.Access) and self.accesses[cell.object.declared] is Access.IMAGE:
            name = self.twins.get(cell.object.declared, self.namer[cell.object.declared])
            return f"imageStore({name}, {self.listed((*cell.indices, node.value))})"
        return super().assignment(node)


def _without_precise(qualifiers: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(word for word in qualifiers if word != "precise")
