"""The printer's OpenCL dialect: types, constructors, operators and built-in functions."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence

from shaderc_tool.analysis.effects import place_of, targets
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Value, evaluate, to_expr, zero
from shaderc_tool.ir.intrinsics import FUNCTIONS, GROUP_SIZE, LOCAL_ID, LOCAL_INDEX
from shaderc_tool.ir.types import (
    INT,
    UINT,
    VOID,
    Array,
    Numeric,
    Opaque,
    Struct,
    Type,
    base_of,
    dimensions,
)
from shaderc_tool.ir.walk import children
from shaderc_tool.targets.namer import Namer
from shaderc_tool.targets.opencl import dialect
from shaderc_tool.targets.opencl.library import (
    Library,
    UntranslatableError,
    member_name,
    translating,
)
from shaderc_tool.targets.printer import POSTFIX, PREFIX, Printer

_OPERATIONS = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide"}
_KEEP_SCALAR_ARGUMENTS = ("bitfieldExtract", "bitfieldInsert", "refract", "outerProduct")


def _is_vector(type_: Type) -> bool:
    return isinstance(type_, Numeric) and not type_.is_matrix


class OpenCLPrinter(Printer):
    after_label = ";"  # C lets no declaration follow a label

    def __init__(
        self,
        namer: Namer,
        workgroup: n.Triple,
        lifted: Mapping[n.Symbol, Sequence[n.Symbol]],
        *,
        tracing: bool,
    ) -> None:
        """`lifted` has, for each function, the globals that it takes as further arguments."""
        super().__init__(namer, tracing=tracing)
        self.library = Library(namer, workgroup)
        self.lifted = lifted
        self.spaces: dict[object, str] = {}  # the address space of what is not private
        self.pointers: set[n.Symbol] = set()  # what the current function holds the address of
        self.by_address: set[n.Symbol] = set()  # what other functions hold the address of
        self._targets: set[n.Node] = set()

    def type_name(self, type_: Type) -> str:
        return self.library.type(type_)

    def lengths(self, type_: Type) -> str:
        return ""

    def qualifiers(self, words: Iterable[str]) -> str:
        return ""

    def specifier(self, symbol: n.Symbol) -> str:
        with translating(symbol.span):
            return super().specifier(symbol)

    def label(self, value: n.Expr) -> str:
        return str(evaluate(value))

    def literal(self, node: n.Literal) -> str:
        value, name = node.value, self.type_name(node.type)
        if isinstance(value, float) and not math.isfinite(value):
            # NVIDIA's INFINITY is no constant.
            return f"({0.0 if math.isnan(value) else math.copysign(1, value)}f / 0.0f)"
        is_hex = node.type == UINT and (node.spelling or "").lower().startswith("0x")
        return super().literal(node if is_hex else n.Literal(value, type=node.type)) + "f" * (
            name == "float"
        )

    def initializer(self, value: Value, type_: Type) -> str:
        """A constant, in the braces that a `__constant` variable needs."""
        if isinstance(type_, Struct):
            pairs = zip(value, type_.members.values(), strict=True)
            return f"{{{', '.join(self.initializer(item, member.type) for item, member in pairs)}}}"
        if isinstance(type_, Numeric) and type_.is_matrix:
            value = list(zip(*[iter(value)] * type_.rows, strict=True))
        elif not isinstance(type_, Array):
            return self.expr(to_expr(value, type_))
        return (
            f"{{{{{', '.join(self.initializer(item, build.part_type(type_)) for item in value)}}}}}"
        )

    def name(self, symbol: n.Symbol) -> str:
        if symbol in dialect.WORK_ITEM or symbol is GROUP_SIZE:
            return f"((uint3)({', '.join(self._work_item(symbol, axis) for axis in range(3))}))"
        if symbol is LOCAL_INDEX:
            (x, y, z), (w, h, _) = (
                (self._work_item(LOCAL_ID, a) for a in range(3)),
                self.library.workgroup,
            )
            return f"({x} + {w}u * ({y} + {h}u * {z}))"
        if symbol.name.startswith("gl_"):
            raise UntranslatableError(symbol.name)
        return f"(*{self.namer[symbol]})" if symbol in self.pointers else self.namer[symbol]

    def _work_item(self, symbol: n.Symbol, axis: int) -> str:
        if symbol is GROUP_SIZE:
            return f"{self.library.workgroup[axis]}u"
        return f"(uint){dialect.WORK_ITEM[symbol]}({axis})"

    def _address(self, target: n.Expr) -> str:
        if isinstance(target, n.Name) and target.symbol in self.pointers:
            return self.namer[target.symbol]
        if isinstance(target, n.Field) and (positions := build.swizzle_positions(target.name)):
            target = (
                build.index(target.base, positions[0]) if _is_vector(target.base.type) else target
            )
        if isinstance(target, n.Index) and _is_vector(target.base.type):
            # C has no address of a vector's component.
            space, stored = self.spaces.get(place_of(target), ""), self.type_name(target.type)
            first = f"({space}{stored.replace('bool', 'int')} *){self._address(target.base)}"
            return f"{first} + {self.operand(target.index)}"
        return f"&{self.operand(target)}"

    def _converted(self, node: n.Expr, base: str) -> str:
        """With the same number of components."""
        source = node.type
        assert isinstance(source, Numeric)
        name = self.type_name(source._replace(base=base))
        if source.base == base:
            return self.argument(node)
        if base == "bool":
            test = f"({self.operand(node)} != {self.expr(zero(Numeric(source.base)))})"
            return test if source.is_scalar else f"(-{test})"
        if source.is_scalar:
            return f"({name}){self.expr(node, PREFIX)}"
        if isinstance(node, n.Name) and node.symbol in dialect.WORK_ITEM:
            return self.construct(
                n.Construct(
                    tuple(build.component(node, i) for i in range(3)),
                    type=source._replace(base=base),
                )
            )
        verb = "convert" if "float" in (base, source.base) else "as"
        return f"{verb}_{name}({self.argument(node)})"

    def construct(self, node: n.Construct) -> str:
        type_, arguments = node.type, list(node.arguments)
        name = self.type_name(type_)
        if not isinstance(type_, Numeric):
            items = ", ".join(map(self.argument, arguments))
            return (
                f"({name}){{{{{items}}}}}" if isinstance(type_, Array) else f"({name}){{{items}}}"
            )
        if type_.is_matrix or not all(_is_vector(argument.type) for argument in arguments):
            return self._helper("make", node, arguments)
        spare = sum(build.part_count(argument.type) or 1 for argument in arguments) - type_.rows
        if spare > 0:
            arguments[-1] = build.field(
                arguments[-1], "xyzw"[: (build.part_count(arguments[-1].type) or 1) - spare]
            )
        parts = [self._converted(argument, type_.base) for argument in arguments]
        if len(parts) == 1 and spare >= 0:
            return parts[0] if arguments[0].type != type_ else self.expr(arguments[0], PREFIX)
        # A bool that is widened would become -1.
        return f"({name})({'(int)' * (type_.base == 'bool' and len(parts) == 1)}{', '.join(parts)})"

    def _helper(
        self, what: str, node: n.Expr, arguments: Sequence[n.Expr], modes: Sequence[str] = ()
    ) -> str:
        name = self.library.helper(
            what, node.type, [argument.type for argument in arguments], modes
        )
        return f"{name}({', '.join(self._passed(arguments, modes))})"

    def _passed(self, arguments: Sequence[n.Expr], modes: Sequence[str]) -> list[str]:
        pairs = zip(arguments, modes or ["in"] * len(arguments), strict=True)
        return [self.argument(a) if mode == "in" else self._address(a) for a, mode in pairs]

    def call(self, node: n.Call) -> str:
        if len(node.callees) > 1 or not (node.callees or node.name in FUNCTIONS):
            raise UntranslatableError(f"{node.name}()")
        if node.callees:
            extra = [
                self._address(build.expr(symbol))
                if symbol in self.by_address
                else self.namer[symbol]
                for symbol in self.lifted[node.callees[0]]
            ]
            listed = ", ".join(self._passed(node.arguments, node.modes) + extra)
            return f"{self.namer[node.callees[0]]}({listed})"
        arguments = list(node.arguments)
        rows = max(
            (argument.type.rows for argument in arguments if isinstance(argument.type, Numeric)),
            default=1,
        )
        if node.name not in _KEEP_SCALAR_ARGUMENTS:
            arguments = [
                build.convert(a, a.type._replace(rows=rows))
                if isinstance(a.type, Numeric) and a.type.is_scalar
                else a
                for a in arguments
            ]
        base = base_of(arguments[0].type) if arguments else ""
        keys = f"{node.name}/{base}", f"{node.name}/{len(arguments)}", node.name
        if not (pattern := next(filter(None, map(dialect.FUNCTIONS.get, keys)), None)):
            return self._helper(node.name, node, arguments, node.modes)
        texts = self._passed(arguments, node.modes)
        return pattern.format(*texts, all=", ".join(texts), n=rows if rows > 1 else "")

    def parts(self, node: n.Expr) -> tuple[str, int]:
        self._targets.update(part for target, _ in targets(node) for part in _path(target))
        with translating(node.span):
            self.type_name(dimensions(node.type)[0])
            for operand in children(node):
                if (
                    isinstance(operand, n.Expr)
                    and isinstance(operand.type, Opaque)
                    and operand.type != VOID
                ):
                    self.parts(operand)  # refuses it before its type is relied on
            if own := self._own_parts(node):
                return self.mark(node.span) + own[0], own[1]
            text, precedence = super().parts(node)
        return text, PREFIX if isinstance(node, n.Construct) else precedence

    def _own_parts(self, node: n.Expr) -> tuple[str, int] | None:
        match node:
            case n.Field(base, name):
                text = self._field(node, base, name)
                return text, PREFIX if text.startswith("(uint)") else POSTFIX
            case n.Index(n.Name(symbol) as base, index) if symbol.type == Array(node.type, None):
                return f"{self.namer[symbol]}[{self.expr(index)}]", POSTFIX  # a buffer
            case n.Index(base, index) if not _is_vector(base.type):
                return f"{self._member(base, 'at')}[{self.expr(index)}]", POSTFIX
            case n.Index() if node in self._targets and place_of(node) in self.spaces:
                return f"*({self._address(node)})", PREFIX  # others may write the rest
            case n.Index(base, index) if (position := evaluate(index)) in range(4):
                return self.parts(build.component(base, position))
            case n.Index() if node in self._targets:
                return f"*({self._address(node)})", PREFIX
            case n.Index(base, index):
                return self._helper("component", node, [base, build.convert(index, INT)]), POSTFIX
            case n.Unary(op, operand) if not _is_vector(operand.type):
                return self.parts(build.binary("*", operand, -1.0 if op == "-" else 1.0))
            case n.Binary("^^", left, right):
                return self.parts(build.binary("!=", left, right))
            case n.Binary("==" | "!=" as op, left, right) if build.part_count(
                left.type
            ) or isinstance(left.type, Struct):
                return "!" * (op == "!=") + self._helper(
                    "equal", build.expr(True), [left, right]
                ), PREFIX
            case n.Binary(op, left, right) if op in _OPERATIONS and not (
                _is_vector(left.type) and _is_vector(right.type)
            ):
                return self._helper(_OPERATIONS[op], node, [left, right]), POSTFIX
        return None

    def _member(self, base: n.Expr, member: str) -> str:
        if isinstance(base, n.Name) and base.symbol in self.pointers:
            return f"{self.namer[base.symbol]}->{member}"
        return f"{self.operand(base)}.{member}"

    def _field(self, node: n.Expr, base: n.Expr, name: str) -> str:
        if name == build.LENGTH:
            return str(
                self.library.length(base.type)
                if isinstance(base.type, Array)
                else build.part_count(base.type)
            )
        if isinstance(base.type, Struct):
            return self._member(base, member_name(name))
        positions = build.swizzle_positions(name) or []
        if (
            isinstance(base, n.Name)
            and base.symbol in (*dialect.WORK_ITEM, GROUP_SIZE)
            and len(positions) == 1
        ):
            return self._work_item(base.symbol, positions[0])
        if not build.part_count(base.type):
            return self.operand(build.convert(base, node.type))
        return f"{self.operand(base)}.{''.join('xyzw'[position] for position in positions)}"


def _path(target: n.Expr) -> Iterable[n.Expr]:
    while isinstance(target, n.Index | n.Field):
        yield target
        target = target.base
