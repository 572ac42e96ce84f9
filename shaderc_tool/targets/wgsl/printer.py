"""Prints a legal kernel as a WGSL module: its declarations and its statements."""

from __future__ import annotations

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.arithmetic import cast
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.ir.places import Place
from shaderc_tool.ir.printer import PREFIX, Printer
from shaderc_tool.ir.types import INT, UINT, Array, Type, base_of
from shaderc_tool.ir.walk import cases_of, statements
from shaderc_tool.passes.legalise.padded_parameters import padded_type
from shaderc_tool.passes.legalise.scalar_memory import held_as_scalars
from shaderc_tool.plan.parameters import Block
from shaderc_tool.plan.resource import Access, Binding
from shaderc_tool.plan.shader import Shader
from shaderc_tool.render import render
from shaderc_tool.targets.unit import Unit
from shaderc_tool.targets.wgsl import dialect
from shaderc_tool.targets.wgsl.expressions import LANGUAGE, ExpressionPrinter
from shaderc_tool.targets.wgsl.formats import webgpu_format
from shaderc_tool.targets.wgsl.library import Form
from shaderc_tool.targets.wgsl.requirements import fences_textures, language_features

_ENTRY = "main"


def write_wgsl(unit: Unit) -> Shader:
    LANGUAGE.refuse_extensions(unit.file.module)

    def write(tracing: bool) -> tuple[str, Printer]:
        printer = WGSLPrinter(unit, tracing=tracing)
        with LANGUAGE.translating(unit.kernel.span):
            return printer.module(), printer

    return unit.shader(write, _ENTRY)


class WGSLPrinter(ExpressionPrinter):
    omits_braces = False

    def __init__(self, unit: Unit, *, tracing: bool) -> None:
        super().__init__(unit, _ENTRY, tracing=tracing)
        self.written = own_effects(self.kernel).writes
        self.fences_textures = fences_textures(unit)
        self.scalars = held_as_scalars(self.kernel)
        self.counters = {s.counter for s in statements(self.kernel) if isinstance(s, n.For)}

    # The module

    def module(self) -> str:
        read = own_effects(self.kernel).reads
        builtins = [symbol for symbol in dialect.BUILTINS if symbol in read]
        for symbol in builtins:
            self.namer.global_(symbol, dialect.BUILTINS[symbol][1], is_users=False)
        bindings = list(map(self._block, self.unit.blocks))
        bindings += [line for each in self.unit.bindings for line in self._binding(each)]
        globals_ = [f"{self.declaration(each)};" for each in self.kernel.globals]
        functions = list(map(self.function, self.kernel.functions))
        inputs = ",".join(
            f"\n    @builtin({dialect.BUILTINS[symbol][0]}) {self._input(symbol)}"
            for symbol in builtins
        )
        with self.namer.scope(self.namer.globals):
            head = f"{self.mark(self.kernel.span)}fn {_ENTRY}({inputs})"
            main = self.definition(head, self.kernel.body)
        return render(
            "wgsl/shader.wgsl.j2",
            unit=self.unit,
            features=language_features(self.unit),
            sections=[
                *self.library.definitions.values(),
                "\n".join(bindings),
                "\n".join(globals_),
                *functions,
            ],
            main=main,
        )

    def _bound(self, slot: int | None, variable: str) -> str:
        return f"@group({self.unit.file.target.descriptor_set}) @binding({slot}) {variable};"

    def _block(self, block: Block) -> str:
        """It has all of the file's parameters, since a member cannot be given an offset."""
        wish = "rounds" if block.holds_counters else "params"
        name = self.namer.global_(block.binding, wish, is_users=False)
        params, types = [member.param for member in block.members], {}
        for param in params:
            with LANGUAGE.translating(param.symbol.span):
                types[param.uniform] = self.library.type(padded_type(param.symbol.type))
        for param in params:
            self.namer.names[param.symbol] = f"{name}.{self.namer.member(param.uniform, types)}"
        struct = self.library.define_struct((name, "type"), wish.capitalize(), types)
        return self._bound(block.binding, f"var<uniform> {name}: {struct}")

    def _binding(self, binding: Binding) -> list[str]:
        resource, slot, reads, writes = binding
        object_, element = resource.object, resource.element
        name, shape = self.namer[object_], "2d_array" if len(resource.size) == 3 else "2d"
        if resource.access is Access.BUFFER:
            view = self.unit.views[object_]
            cell = self._stored_type(view, view.element.type)
            variable = f"var<storage, {'read_write' if writes else 'read'}> {name}: array<{cell}>"
        elif resource.access is Access.SAMPLER:
            variable = f"var {name}: texture_{shape}<{dialect.SCALARS[element.type.base]}>"
        else:
            use = "read_write" if reads else "write"
            variable = f"var {name}: texture_storage_{shape}<{webgpu_format(element)}, {use}>"
        lines = [self.mark(object_.span) + self._bound(slot, variable)]
        if resource.wrap:
            sampler = self.namer.global_((object_, "sampler"), f"{name}_sampler", is_users=False)
            lines.append(self._bound(binding.sampler_slot, f"var {sampler}: sampler"))
        return lines

    def _stored_type(self, place: Place, type_: Type) -> str:
        form = Form.SCALARS if place in self.scalars else Form.PLAIN
        return self.library.type(type_, Form.ATOMICS if place in self.atomics else form)

    # Declarations

    def declaration(self, node: n.Declare) -> str:
        symbol, value = node.symbol, node.value
        with LANGUAGE.translating(symbol.span):
            type_ = self._stored_type(symbol, symbol.type)
        initialiser = f" {self.mark(node.span)}= {self.expr(value)}" if value else ""
        if symbol.kind is n.Kind.LOCAL or (symbol is GID and value):
            self.namer.local(symbol, symbol.name, is_users=symbol.span is not None or symbol is GID)
            keyword = "const" if symbol.constant else "let" if self._is_value(node) else "var"
        elif symbol.kind is n.Kind.SHARED:
            keyword = "var<workgroup>"
        else:
            keyword = "const" if symbol.constant else "var<private>"
        is_inferred = value and (keyword in ("let", "var") or isinstance(symbol.type, Array))
        typed = self.namer[symbol] if is_inferred else f"{self.namer[symbol]}: {type_}"
        return f"{self.mark(symbol.span)}{keyword} {typed}{initialiser}"

    def _is_value(self, node: n.Declare) -> bool:
        """wgpu copies an array's value for each subscript, and takes `let k = 1` for a `const`."""
        if not node.value or node.symbol in self.written or isinstance(node.symbol.type, Array):
            return False
        effects = own_effects(node.value)
        is_variable = (not getattr(place, "constant", None) for place in effects.reads)
        return node.symbol not in self.counters and (any(is_variable) or bool(effects.callees))

    def head(self, function: n.Symbol, parameters: str) -> str:
        with LANGUAGE.translating(function.span):
            head = self.library.head(self.namer[function], parameters, function.type)
        return self.mark(function.span) + head

    def parameter(self, symbol: n.Symbol) -> str:
        with LANGUAGE.translating(symbol.span):
            type_ = self.library.parameter_type(symbol.type, symbol.mode)
        return f"{self.namer.local(symbol, symbol.name, is_users=symbol.span is not None)}: {type_}"

    def extra_parameters(self, function: n.Function) -> list[str]:
        return [self._input(each) for each in function.captures if isinstance(each, n.Symbol)]

    def _input(self, builtin: n.Symbol) -> str:
        return f"{self.namer[builtin]}: {self.library.type(builtin.type)}"

    def outer_names(self, function: n.Statement) -> set[str]:
        return self.namer.globals

    # Statements

    def assignment(self, node: n.Assign) -> str:
        target, value = node.target, node.value
        if isinstance(target, n.Access) and self.is_texture(target.object):
            return self.texel(target, value)
        if self.is_atomic(target):
            return f"atomicStore({self.address(target)}, {self.expr(value)})"
        is_one = isinstance(value, n.Literal) and value.value == 1 and target.type in (INT, UINT)
        if is_one and node.op in ("+", "-"):
            return f"{self.operand(target)}{node.op * 2}"
        if node.op in ("", "min", "max"):
            return f"{self.expr(target)} = {self.expr(build.new_value(node))}"
        return f"{self.expr(target)} {self.mark(node.span)}{node.op}= {self.expr(value)}"

    def statement(self, node: n.Statement, lines: list[str], indent: str) -> None:
        match node:
            case n.Switch():
                self._switch(node, lines, indent)
            case n.For() | n.Loop():
                with self.namer.scope():
                    self._any_loop(build.as_loop(node), lines, indent)
            case n.Invoke(n.Call("groupMemoryBarrier", callees=())) if self.fences_textures:
                lines.append(f"{indent}textureBarrier();")
                super().statement(node, lines, indent)
            case n.Invoke(call, None) if not call.callees and not call.name.startswith("atomic"):
                unused = "" if base_of(call.type) is None else "_ = "
                lines.append(f"{indent}{unused}{self.expr(call)};")
            case _:
                super().statement(node, lines, indent)

    def _switch(self, node: n.Switch, lines: list[str], indent: str) -> None:
        lines.append(f"{indent}{self.mark(node.span)}switch ({self.expr(node.selector)}) {{")
        base = base_of(node.selector.type) or ""
        for labels, body in cases_of(node):
            values = (str(cast(evaluate(x.value), base)) if x.value else "default" for x in labels)
            head = f"case {', '.join(values)}:".replace("case default:", "default:")
            match body:
                case [*rest, n.Jump("break")]:
                    body = tuple(rest)
            self.braced(head, body, lines, indent + "  ")
        lines.append(f"{indent}}}")

    def _any_loop(self, loop: n.Loop, lines: list[str], indent: str) -> None:
        """The head of a `for` has room for one statement at each end."""
        is_for = not loop.tests_last and _fits_a_head(loop.step)
        if loop.start and not (is_for and _fits_a_head(loop.start)):
            rest = n.Loop((), loop.condition, loop.body, loop.step, loop.tests_last, span=loop.span)
            self.braced("", (*loop.start, rest), lines, indent)
        elif is_for:
            start, test = self._joined(loop.start), self.expr(loop.condition)
            step = self._joined(loop.step)
            head = f"for ({start}; {test}; {step})" if start or step else f"while ({test})"
            self.braced(self.mark(loop.span) + head, loop.body, lines, indent)
        else:
            self._with_continuing(loop, lines, indent)

    def _with_continuing(self, loop: n.Loop, lines: list[str], indent: str) -> None:
        is_over = build.negation(loop.condition)
        test = () if loop.tests_last else (n.If(is_over, (n.Jump("break"),)),)
        self.braced(f"{self.mark(loop.span)}loop", (*test, *loop.body), lines, indent)
        lines.pop()
        self.braced("continuing", loop.step, lines, indent + "  ")
        if loop.tests_last:
            lines.insert(-1, f"{indent}    break if {self.expr(is_over, PREFIX)};")
        lines.append(f"{indent}}}")


def _fits_a_head(body: n.Body) -> bool:
    return len(body) < 2 and all(isinstance(each, n.Declare | n.Assign) for each in body)
