"""Writes a kernel as a GLSL compute shader."""

from __future__ import annotations

from shaderc_tool.analysis.effects import effects_of
from shaderc_tool.diagnostics.errors import LimitError
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import Struct, Type, dimensions
from shaderc_tool.ir.walk import walk
from shaderc_tool.plan.shader import Shader
from shaderc_tool.render import render
from shaderc_tool.targets.glsl import reserved
from shaderc_tool.targets.glsl.target import GLES
from shaderc_tool.targets.printer import Printer
from shaderc_tool.targets.unit import Context, Unit

_OBJECT_FENCES = (
    "memoryBarrier",
    "memoryBarrierBuffer",
    "memoryBarrierImage",
    "groupMemoryBarrier",
)


def _first_precise(kernel: n.Kernel) -> n.Symbol | None:
    for node in walk(kernel):
        if isinstance(node, n.Declare | n.Function):
            for symbol in (node.symbol, *getattr(node, "parameters", ())):
                if _is_precise(symbol.type, symbol.qualifiers):
                    return symbol
    return None


def _is_precise(type_: Type, qualifiers: tuple[str, ...]) -> bool:
    element = dimensions(type_)[0]
    members = element.members.values() if isinstance(element, Struct) else ()
    return "precise" in qualifiers or any(_is_precise(*member) for member in members)


def write_glsl(kernel: n.Kernel, groups: tuple[n.Expr, ...], context: Context) -> Shader:
    unit = Unit(kernel, groups, context)
    has_fences = not effects_of(kernel).builtins.isdisjoint(_OBJECT_FENCES)
    precise = _first_precise(kernel) if context.target is GLES else None
    if precise and not context.profile.may_have_precise:
        raise LimitError(
            f"'{context.profile.renderer}' cannot honour `precise`: it lacks gpu_shader5",
            precise.span,
            "remove `precise`, or use --target vulkan or opencl",
        )

    def write(tracing: bool) -> tuple[str, Printer]:
        printer = Printer(unit.namer(reserved.in_glsl), tracing=tracing)
        objects = [
            render(
                f"glsl/{accessors.layout.storage}.glsl.j2",
                **unit.names(accessors, printer),
                context=context,
                has_fences=has_fences,
            )
            for accessors in unit.accessors
        ]
        functions = [printer.function(function) for function in unit.kernel.functions]
        with printer.namer.scope(printer.outer_names(n.Block(unit.kernel.body))):
            main = printer.definition(printer.mark(kernel.span) + "void main()", unit.kernel.body)
        text = render(
            "glsl/shader.comp.j2",
            context=context,
            unit=unit,
            precise=precise,
            printer=printer,
            uniforms={p.symbol: printer.declaration(n.Declare(p.symbol)) for p in unit.uniforms},
            objects=objects,
            functions=[*functions, main],
        )
        return text, printer

    return unit.shader(write)
