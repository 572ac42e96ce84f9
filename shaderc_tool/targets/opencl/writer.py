"""Writes a kernel as an OpenCL C program.

OpenCL C has no global variables, so each function takes those that it uses as further arguments.
"""

from __future__ import annotations

from dataclasses import replace

from shaderc_tool.analysis.effects import callees
from shaderc_tool.analysis.ranges import Ranges
from shaderc_tool.diagnostics.errors import CompileError
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.intrinsics import GID, GROUP_SIZE
from shaderc_tool.ir.types import BOOL, Array
from shaderc_tool.ir.walk import symbols
from shaderc_tool.passes.legalise.c_semantics import for_c
from shaderc_tool.plan.shader import Shader
from shaderc_tool.render import render
from shaderc_tool.targets.accessors import Accessors
from shaderc_tool.targets.opencl import dialect
from shaderc_tool.targets.opencl.library import translating
from shaderc_tool.targets.opencl.printer import OpenCLPrinter
from shaderc_tool.targets.printer import Printer
from shaderc_tool.targets.unit import Context, Unit


def write_opencl(kernel: n.Kernel, groups: tuple[n.Expr, ...], context: Context) -> Shader:
    unit = Unit(kernel, groups, context)
    for _, span in context.module.extensions:
        fix = "put it, and its uses, inside #ifndef __OPENCL_VERSION__"
        raise CompileError("OpenCL C has none of GLSL's extensions", span, fix)
    unit.kernel = for_c(unit.kernel, Ranges(unit.kernel, context.sizes))
    entry = f"run_{kernel.name.replace('-', '_to_')}"

    def write(tracing: bool) -> tuple[str, Printer]:
        writer = _Writer(unit, entry, tracing)
        with translating(kernel.span):
            return writer.text(), writer.printer

    return replace(unit.shader(write), entry=entry)


class _Writer:
    def __init__(self, unit: Unit, entry: str, tracing: bool) -> None:
        self.unit, self.entry = unit, entry
        self.kernel = kernel = unit.kernel
        assert kernel.workgroup
        values = {GROUP_SIZE: kernel.workgroup}
        declared = {
            d.symbol: d.symbol.constant and evaluate(d.symbol.constant, values)
            for d in kernel.globals
        }
        self.constants = {symbol: value for symbol, value in declared.items() if value is not None}
        self.variables = [d for d in kernel.globals if d.symbol not in self.constants]
        self.objects = {each.variable: each for each in unit.accessors}
        self.params = [param.symbol for param in unit.uniforms]
        self.lifted = self._lift()
        namer = unit.namer(dialect.is_reserved, has_overloads=False, taken=entry)
        self.printer = printer = OpenCLPrinter(
            namer, kernel.workgroup, self.lifted, tracing=tracing
        )
        # An array is too large to pass by value, so the host puts it in a buffer.
        self.arrays = {symbol for symbol in self.params if isinstance(symbol.type, Array)}
        printer.by_address = self.arrays | {d.symbol for d in self.variables} - {GID}
        printer.spaces = dict.fromkeys(self.objects, "__global ") | dict.fromkeys(
            self.arrays, "__constant "
        )
        printer.spaces |= {
            d.symbol: "__local " for d in self.variables if d.symbol.kind is n.Kind.SHARED
        }

    def _lift(self) -> dict[n.Symbol, list[n.Symbol]]:
        order = [
            *self.objects,
            *self.params,
            *(declaration.symbol for declaration in self.variables),
        ]
        lifted = {}
        for each in self.objects.values():
            for verb, function in each.functions.items():
                strides = [symbol for symbol in order if symbol in symbols(*each.strides)]
                lifted[function] = [each.variable] if verb in ("load", "store") else strides
        for definition in self.kernel.functions:
            used = {
                *symbols(definition),
                *(s for callee in callees(definition) for s in lifted[callee]),
            }
            lifted[definition.symbol] = [symbol for symbol in order if symbol in used]
        return lifted

    def _object_type(self, accessors: Accessors) -> str:
        layout, writes = accessors.layout, accessors.binding.writes
        if layout.storage == "texture":
            image = "image2d_array_t" if len(layout.size) == 3 else "image2d_t"
            return f"__{'write' if writes else 'read'}_only {image} "
        element = layout.element
        is_by_component = element.components == 3 or element.channel.code == "e"
        stored = dialect.STORED[element.channel.code] + dialect.width(element.type) * (
            not is_by_component
        )
        return f"__global {'const ' * (not writes)}{stored} *restrict "

    def _parameter(self, symbol: n.Symbol) -> str:
        """A global, as a function or the kernel takes it."""
        printer = self.printer
        name = printer.namer[symbol]
        if symbol in self.objects:
            return self._object_type(self.objects[symbol]) + name
        if symbol in printer.by_address:
            return f"{printer.spaces.get(symbol, '')}{printer.type_name(symbol.type)} *{name}"
        return f"{'int' if symbol.type == BOOL else printer.type_name(symbol.type)} {name}"

    def _accessors(self, accessors: Accessors) -> str:
        self.printer.pointers = self.arrays
        extra = {
            verb: "".join(f", {self._parameter(symbol)}" for symbol in self.lifted[function])
            for verb, function in accessors.functions.items()
        }
        names = self.unit.names(accessors, self.printer)
        return render("opencl/accessors.cl.j2", **names, extra_parameters=extra, dialect=dialect)

    def _function(self, function: n.Function) -> str:
        printer = self.printer
        outputs = {p for p in function.parameters if {"out", "inout"}.intersection(p.qualifiers)}
        printer.pointers = printer.by_address | outputs
        with printer.namer.scope(printer.namer.globals):
            own = [
                f"{printer.specifier(p)} {'*' * (p in outputs)}{printer.declarator(p, None, None)}"
                for p in function.parameters
            ]
            listed = (
                ", ".join([*own, *map(self._parameter, self.lifted[function.symbol])]) or "void"
            )
            head = (
                f"{printer.specifier(function.symbol)} {printer.namer[function.symbol]}({listed})"
            )
            return printer.definition(head, function.body)

    def _variable(self, declaration: n.Declare) -> str:
        text = self.printer.declaration(declaration)
        if not (space := self.printer.spaces.get(declaration.symbol)):
            return text
        # The alignment lets the driver read four neighbouring scalars at once.
        return f"{space}{text} __attribute__((aligned(16)))"

    def _main(self) -> str:
        printer = self.printer
        printer.pointers = self.arrays
        listed = ",".join(
            f"\n    {self._parameter(symbol)}" for symbol in (*self.objects, *self.params)
        )
        with printer.namer.scope(printer.namer.globals):
            lines = [f"  {self._variable(declaration)};" for declaration in self.variables]
            head = f"{printer.mark(self.kernel.span)}void {self.entry}({listed or 'void'})"
            return printer.definition(head, self.kernel.body, lines)

    def text(self) -> str:
        printer = self.printer
        constants = [
            f"__constant {printer.declaration(n.Declare(s))} = {printer.initializer(v, s.type)};"
            for s, v in self.constants.items()
        ]
        objects = [text for text in map(self._accessors, self.objects.values()) if text]
        functions, main = (
            [self._function(function) for function in self.kernel.functions],
            self._main(),
        )
        return render(
            "opencl/program.cl.j2",
            unit=self.unit,
            is_precise="precise" in self.unit.context.module.identifiers,
            sections=[
                "\n".join(printer.library.definitions.values()),
                "\n".join(constants),
                *map(str.strip, objects),
                *functions,
            ],
            main=main,
        )
