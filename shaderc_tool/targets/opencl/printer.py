"""Prints a legal kernel as an OpenCL C program. `dialect.py` has the tables of spellings."""

from __future__ import annotations

import math
from collections.abc import Iterator

from shaderc_tool.analysis.effects import first_qualified
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Value, evaluate, to_expr
from shaderc_tool.ir.intrinsics import GID, calls_extension
from shaderc_tool.ir.places import Place, place_of
from shaderc_tool.ir.printer import POSTFIX, PREFIX, Printer
from shaderc_tool.ir.types import BOOL, UINT, Array, Numeric, Struct, Type, base_of, dimensions
from shaderc_tool.passes.legalise.captures import constant_value
from shaderc_tool.passes.legalise.fences import shared_across_barriers
from shaderc_tool.plan.shader import Shader
from shaderc_tool.render import render
from shaderc_tool.targets.library import Language, UntranslatableError
from shaderc_tool.targets.opencl import dialect
from shaderc_tool.targets.opencl.library import OpenCLLibrary
from shaderc_tool.targets.unit import Unit

_OPENCL_C = Language("OpenCL C", macro="__OPENCL_VERSION__")


def write_opencl(unit: Unit) -> Shader:
    _OPENCL_C.refuse_extensions(unit.file.module)
    entry = f"run_{unit.kernel.name.replace('-', '_to_').replace('.', '_')}"

    def write(tracing: bool) -> tuple[str, Printer]:
        printer = OpenCLPrinter(unit, entry, tracing=tracing)
        with _OPENCL_C.translating(unit.kernel.span):
            return printer.program(), printer

    return unit.shader(write, entry)


def _is_vector(type_: Type) -> bool:
    """A scalar counts as one."""
    return isinstance(type_, Numeric) and not type_.is_matrix


def _work_item(node: n.Expr) -> str | None:
    """`get_local_id(0)` for `gl_LocalInvocationID.x`, and so on. It gives a `size_t`."""
    match node:
        case n.Field(n.Name(symbol), name) if symbol in dialect.WORK_ITEM and node.type == UINT:
            positions = build.swizzle_positions(name)
            return f"{dialect.WORK_ITEM[symbol]}({positions[0]})" if positions else None
    return None


class OpenCLPrinter(Printer):
    after_label = ";"  # C lets no declaration follow a label

    def __init__(self, unit: Unit, entry: str, *, tracing: bool) -> None:
        namer = unit.namer(dialect.is_reserved, has_overloads=False, entry=entry)
        super().__init__(namer, tracing=tracing)
        self.unit, self.entry = unit, entry
        self.kernel = kernel = unit.kernel
        assert kernel.workgroup
        self.library = OpenCLLibrary(self.namer, kernel.workgroup)
        self.bindings = {binding.resource.object: binding for binding in unit.bindings}
        self.exchanged = {each.declared for each in shared_across_barriers(kernel)}
        self.captures = {function.symbol: function.captures for function in kernel.functions}
        self.variables = [d for d in kernel.globals if constant_value(d.symbol, kernel) is None]
        # An array is too large to pass by value, so the host puts it in a buffer.
        self.arrays = {p.symbol for p in unit.uniforms if isinstance(p.symbol.type, Array)}
        self.by_address = self.arrays | {d.symbol for d in self.variables} - {GID}  # when captured
        self.pointers: set[n.Symbol] = set()  # what the current function holds the address of

    # The program

    def program(self) -> str:
        constants = [
            f"__constant {self.declaration(n.Declare(symbol))}"
            f" = {self._initialiser(value, symbol.type)};"
            for symbol in (declaration.symbol for declaration in self.kernel.globals)
            if (value := constant_value(symbol, self.kernel)) is not None
        ]
        functions, main = list(map(self.function, self.kernel.functions)), self._main()
        return render(
            "opencl/program.cl.j2",
            unit=self.unit,
            is_precise=first_qualified(self.kernel, "precise"),
            sections=[
                "\n".join(self.library.definitions.values()),
                "\n".join(constants),
                *functions,
            ],
            main=main,
        )

    def function(self, node: n.Function) -> str:
        self.pointers = self.by_address | {p for p in node.parameters if p.mode != "in"}
        return super().function(node)

    def _main(self) -> str:
        self.pointers = self.arrays
        places: list[Place] = [*self.bindings, *(param.symbol for param in self.unit.uniforms)]
        listed = ",".join(f"\n    {self._outer(place)}" for place in places)
        with self.namer.scope(self.namer.globals):
            lines = [f"  {self._variable(declaration)};" for declaration in self.variables]
            if self.unit.file.profile.quirk("unshares_variables"):
                lines += self._leaked_addresses()
            head = f"{self.mark(self.kernel.span)}void {self.entry}({listed or 'void'})"
            return self.definition(head, self.kernel.body, lines)

    def outer_names(self, function: n.Statement) -> set[str]:
        return self.namer.globals

    def parameter(self, symbol: n.Symbol) -> str:
        star = "" if symbol.mode == "in" else "*"
        return f"{self.specifier(symbol)} {star}{self.declarator(symbol, None, None)}"

    def extra_parameters(self, function: n.Function) -> list[str]:
        if not function.parameters and not function.captures:
            return ["void"]
        return [self._outer(place) for place in function.captures]

    def _space(self, place: n.Symbol | n.Object | None) -> str:
        if isinstance(place, n.Object):
            return "__global "
        if place and place.kind is n.Kind.SHARED:
            return "__local "
        return "__constant " if place in self.arrays else ""

    def _outer(self, place: n.Symbol | n.Object) -> str:
        """An object or a global, as a function or the kernel takes it."""
        if isinstance(place, n.Object):
            (object_, storage, _, size, *_), _, _, writes = self.bindings[place.declared]
            if storage == "texture":
                image = "image2d_array_t" if len(size) == 3 else "image2d_t"
                return f"__{'write' if writes else 'read'}_only {image} {self.namer[object_]}"
            stored = dialect.stored_type(self.unit.views[object_].element)
            # Under `restrict`, a compiler may keep a cell's value across a barrier.
            pointer = "*" if object_ in self.exchanged else "*restrict "
            return f"__global {'' if writes else 'const '}{stored} {pointer}{self.namer[object_]}"
        if place in self.by_address:
            return f"{self._space(place)}{self.type_name(place.type)} *{self.namer[place]}"
        return f"{'int' if place.type == BOOL else self.type_name(place.type)} {self.namer[place]}"

    def _variable(self, declaration: n.Declare) -> str:
        text, space = self.declaration(declaration), self._space(declaration.symbol)
        # The alignment lets the driver read four neighbouring scalars at once.
        return f"{space}{text} __attribute__((aligned(16)))" if space else text

    def _leaked_addresses(self) -> Iterator[str]:
        """LLVM makes a variable private if it sees every use, and a store before each load."""
        for symbol in (declaration.symbol for declaration in self.variables):
            if symbol.kind is n.Kind.SHARED:
                name = self.namer.local((symbol, "address"), f"{symbol.name}_at", is_users=False)
                yield f"  __local void *volatile {name} = &{self.namer[symbol]};"

    def _initialiser(self, value: Value, type_: Type) -> str:
        """A constant, in the braces that a `__constant` variable needs."""
        if isinstance(type_, Struct):
            pairs = zip(value, type_.members.values(), strict=True)
            members = (self._initialiser(item, member.type) for item, member in pairs)
            return "{" + ", ".join(members) + "}"
        if isinstance(type_, Numeric) and type_.is_matrix:
            value = [value[at : at + type_.rows] for at in range(0, len(value), type_.rows)]
        elif not isinstance(type_, Array):
            return self.expr(to_expr(value, type_))
        items = (self._initialiser(item, build.part_type(type_)) for item in value)
        return "{{" + ", ".join(items) + "}}"

    # Types

    def type_name(self, type_: Type) -> str:
        return self.library.type(type_)

    def lengths(self, type_: Type) -> str:
        return ""

    def qualifiers(self, type_: Type, words: tuple[str, ...]) -> str:
        return "volatile " if "volatile" in words else ""

    def specifier(self, symbol: n.Symbol) -> str:
        with _OPENCL_C.translating(symbol.span):
            return super().specifier(symbol)

    # Expressions

    def spelled(self, node: n.Expr) -> tuple[str, int]:
        if isinstance(node, n.Name) and node.symbol in self.pointers:
            return f"{self.mark(node.span)}*{self.namer[node.symbol]}", PREFIX
        has_plain_type = _is_vector(node.type) and base_of(node.type) != "double"
        if has_plain_type and not isinstance(node, n.Call):
            return super().spelled(node)  # the common case, in which nothing can be refused
        with _OPENCL_C.translating(node.span):
            self.type_name(dimensions(node.type)[0])  # refuses a type that C lacks
            return super().spelled(node)

    def label(self, value: n.Expr) -> str:
        return str(evaluate(value))

    def literal(self, node: n.Literal) -> str:
        value = node.value
        if isinstance(value, float) and not math.isfinite(value):
            # NVIDIA's INFINITY is no constant.
            return f"({0.0 if math.isnan(value) else math.copysign(1, value)}f / 0.0f)"
        is_hex = node.type == UINT and (node.spelling or "").lower().startswith("0x")
        text = super().literal(node if is_hex else n.Literal(value, type=node.type))
        return f"{text}f" if base_of(node.type) == "float" else text

    def name(self, symbol: n.Symbol) -> str:
        if symbol in dialect.WORK_ITEM:
            return f"((uint3)({self._work_items(symbol, 'uint')}))"
        if symbol.kind is n.Kind.BUILTIN and symbol.name.startswith("gl_"):
            raise UntranslatableError(symbol.name)
        return self.namer[symbol]

    def _work_items(self, symbol: n.Symbol, type_name: str) -> str:
        return ", ".join(f"({type_name}){dialect.WORK_ITEM[symbol]}({axis})" for axis in range(3))

    def _cell(self, cell: n.Access, patterns: dict[str, str], value: str = "") -> str:
        resource = self.bindings[cell.object.declared].resource
        element, index = cell.object.element, self.listed(cell.indices)
        if resource.storage == "texture" and len(resource.size) == 3:
            index = f"(int4)({index}, 0)"
        return patterns[dialect.kind_of_cell(element, resource.storage)].format(
            a=self.namer[resource.object],
            i=index,
            value=value,
            type=dialect.vector_name(element.type),
            stored=dialect.STORED[element.channel.code],
            n=dialect.width(element.type),
            suffix=dialect.IMAGE_SUFFIXES[element.type.base],
        )

    def access(self, node: n.Access) -> tuple[str, int]:
        return self._cell(node, dialect.LOADS), POSTFIX

    def sample(self, node: n.Sample) -> str:
        resource, at = self.bindings[node.object.declared].resource, self.listed(node.children)
        if len(resource.size) == 3:
            at = f"(float4)({at}, 0.0f)"
        sampler = self.library.sampler(resource.wrap or "")
        return f"read_imagef({self.namer[resource.object]}, {sampler}, {at})"

    def assignment(self, node: n.Assign) -> str:
        if isinstance(node.target, n.Access) and not node.op:
            return self._cell(node.target, dialect.STORES, self.expr(node.value))
        return super().assignment(node)

    def construct(self, node: n.Construct) -> tuple[str, int]:
        type_, name, first = node.type, self.type_name(node.type), node.arguments[0]
        if isinstance(type_, Struct):
            return f"({name}){{{self.listed(node.arguments)}}}", PREFIX
        if not _is_vector(type_):
            return f"({name}){{{{{self.listed(node.arguments)}}}}}", PREFIX
        if build.part_count(type_) is None:
            return f"({name}){_work_item(first) or self.expr(first, PREFIX)}", PREFIX
        is_alone = len(node.arguments) == 1
        if is_alone and isinstance(first, n.Name) and first.symbol in dialect.WORK_ITEM:
            return f"({name})({self._work_items(first.symbol, str(base_of(type_)))})", PREFIX
        if build.part_count(first.type) == build.part_count(type_):
            verb = "convert" if "float" in (base_of(type_), base_of(first.type)) else "as"
            return f"{verb}_{name}({self.expr(first)})", POSTFIX
        if is_alone and first.type == BOOL:  # widened as it is, `true` would become -1
            return f"({name})((int){self.operand(first)})", PREFIX
        return f"({name})({self.listed(node.arguments)})", PREFIX

    def _address(self, target: n.Expr) -> str:
        if isinstance(target, n.Name) and target.symbol in self.pointers:
            return self.namer[target.symbol]
        if isinstance(target, n.Index | n.Field) and _is_vector(target.base.type):
            # C has no address of a vector's component.
            ((vector, position),) = build.components(target)
            component = self.type_name(target.type).replace("bool", "int")
            first = f"({self._space(place_of(target))}{component} *){self._address(vector)}"
            return f"{first} + {self.operand(position)}"
        return f"&{self.operand(target)}"

    def call(self, node: n.Call) -> str:
        if len(node.callees) > 1 or calls_extension(node):
            raise UntranslatableError(f"{node.name}()")
        pairs = zip(node.arguments, node.modes, strict=True)
        texts = [self.expr(a) if mode == "in" else self._address(a) for a, mode in pairs]
        if node.callees:
            texts += map(self._captured, self.captures[node.callees[0]])
            return f"{self.namer[node.callees[0]]}({', '.join(texts)})"
        types = [argument.type for argument in node.arguments if isinstance(argument.type, Numeric)]
        if pattern := dialect.pattern_of(node.name, types):
            width = dialect.width(types[0]) if types else ""
            return pattern.format(*texts, all=", ".join(texts), n=width)
        return f"{self.library.helper(node.name, node.type, types, node.modes)}({', '.join(texts)})"

    def _captured(self, place: n.Symbol | n.Object) -> str:
        if isinstance(place, n.Object):
            return self.namer[place.declared]
        return self._address(build.expr(place)) if place in self.by_address else self.namer[place]

    def _member(self, base: n.Expr, member: str) -> str:
        if isinstance(base, n.Name) and base.symbol in self.pointers:
            return f"{self.namer[base.symbol]}->{member}"
        return f"{self.operand(base)}.{member}"

    def index(self, node: n.Index) -> tuple[str, int]:
        if _is_vector(node.base.type):
            return f"*({self._address(node)})", PREFIX  # only a target still has this form
        return f"{self._member(node.base, 'at')}[{self.expr(node.index)}]", POSTFIX

    def field(self, node: n.Field) -> tuple[str, int]:
        base = node.base
        if isinstance(base.type, Struct):
            return self._member(base, self.namer.member(node.name, base.type.members)), POSTFIX
        if call := _work_item(node):
            return f"(uint){call}", PREFIX
        if not build.part_count(base.type):
            return self.spelled(base)  # a scalar's `.x`, as a target
        letters = "".join("xyzw"[at] for at in build.swizzle_positions(node.name) or ())
        return f"{self.operand(base)}.{letters}", POSTFIX
