"""Writes a kernel as a GLSL compute shader."""

from __future__ import annotations

from shaderc_tool.back import reserved
from shaderc_tool.back.plan import Shader
from shaderc_tool.back.printer import Printer
from shaderc_tool.back.render import render
from shaderc_tool.back.unit import Context, Unit
from shaderc_tool.syntax import nodes as n
from shaderc_tool.syntax.effects import effects_of


def write_glsl(kernel: n.Kernel, groups: tuple[n.Expr, ...], context: Context) -> Shader:
    unit = Unit(kernel, groups, context)
    synchronises = any("barrier" in name.lower() for name in effects_of(kernel).builtins)

    def write(tracing: bool) -> tuple[str, Printer]:
        printer = Printer(unit.namer(reserved.in_glsl), tracing=tracing)
        objects = [
            render(
                f"glsl/{accessors.layout.storage}.glsl.j2",
                **unit.names(accessors, printer),
                context=context,
                synchronises=synchronises,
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
            printer=printer,
            uniforms={p.symbol: printer.declaration(n.Declare(p.symbol)) for p in unit.uniforms},
            objects=objects,
            functions=[*functions, main],
        )
        return text, printer

    return unit.shader(write)
