"""Prints the expressions of a legal kernel in WGSL. `dialect.py` has the tables of spellings."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.intrinsics import calls_extension
from shaderc_tool.ir.places import place_of, subscripts, with_subscripts
from shaderc_tool.ir.printer import POSTFIX, PREFIX, Printer
from shaderc_tool.ir.types import FLOAT, INT, UINT, VOID, Numeric, Struct, base_of
from shaderc_tool.passes.legalise.uniform_barriers import UNIFORM_LOAD
from shaderc_tool.plan.resource import Access
from shaderc_tool.targets.library import Language, UntranslatableError, expressible
from shaderc_tool.targets.unit import Unit
from shaderc_tool.targets.wgsl import dialect
from shaderc_tool.targets.wgsl.formats import webgpu_format
from shaderc_tool.targets.wgsl.library import WGSLLibrary

LANGUAGE = Language("WGSL", macro="WGSL")
_LARGEST_FLOAT = 3.4028234663852886e38
_VEC4 = Numeric("float", 4)
_ARITHMETIC = ("+", "-", "*", "/", "%")


class ExpressionPrinter(Printer):
    def __init__(self, unit: Unit, entry: str, *, tracing: bool) -> None:
        namer = unit.namer(dialect.is_reserved, has_overloads=False, entry=entry)
        super().__init__(namer, tracing=tracing)
        self.unit, self.kernel = unit, unit.kernel
        self.library = WGSLLibrary(self.namer, unit.workgroup)
        self.resources = {binding.resource.object: binding.resource for binding in unit.bindings}
        self.atomics = own_effects(self.kernel).atomics
        functions = self.kernel.functions
        self.captures = {function.symbol: function.captures for function in functions}
        self.pointers = {each for f in functions for each in f.parameters if each.mode != "in"}

    def spelled(self, node: n.Expr) -> tuple[str, int]:
        match node:
            case n.Name(symbol) if symbol in self.pointers:
                return f"{self.mark(node.span)}*{self.namer[symbol]}", PREFIX
            # wgpu's and Chromium's own `!=` is false for a NaN, so `x != x` would not find one.
            case n.Binary("!=", left, right) if base_of(left.type) == "float":
                return super().spelled(build.negation(build.binary("==", left, right, node.span)))
            case n.Call("notEqual", [left, right], callees=()) if base_of(left.type) == "float":
                return self.spelled(build.builtin("not", build.builtin("equal", left, right)))
            case n.Call("not", [operand], callees=()):
                return super().spelled(build.unary("!", operand, node.span))
            case n.Call(name, [left, right], callees=()) if name in dialect.OPERATORS:
                text, _ = super().spelled(build.binary(dialect.OPERATORS[name], left, right))
                return f"({text})", POSTFIX
            case n.Name() | n.Access() | n.Index() | n.Field() if self.is_atomic(node):
                return f"atomicLoad({self.address(node)})", POSTFIX
            case n.Name() | n.Literal() | n.Binary() if node.type in (INT, UINT, FLOAT):
                return super().spelled(node)  # the common case, in which nothing can be refused
        with LANGUAGE.translating(node.span):
            if isinstance(node.type, Numeric):
                expressible(node.type)
            return super().spelled(node)

    def least_beneath(self, op: str, operand: n.Expr, level: int) -> int:
        """WGSL ranks only arithmetic, beneath comparisons, beneath a run of `&&` or of `||`."""
        if not isinstance(operand, n.Binary) or op in _ARITHMETIC:
            return level
        if op in build.COMPARISONS:
            return level if operand.op in _ARITHMETIC else PREFIX
        if op in build.LOGICAL and operand.op in build.COMPARISONS:
            return level
        return level if operand.op == op and op not in ("<<", ">>") else PREFIX

    def listed(self, nodes: Iterable[n.Expr]) -> str:
        arguments = list(nodes)
        return self._listed_by_mode(arguments, ["in"] * len(arguments))

    def _listed_by_mode(self, arguments: Sequence[n.Expr], modes: Sequence[str]) -> str:
        texts: list[str] = []
        for argument, mode in zip(arguments, modes, strict=True):
            # `f(a < b, c > d)` would read as the template `a<b, c>`.
            is_open = len(texts) + 1 < len(arguments) and _ends_with_less(argument)
            spell = self.address if mode != "in" else self.operand if is_open else self.expr
            texts.append(spell(argument))
        return ", ".join(texts)

    def literal(self, node: n.Literal) -> str:
        if isinstance(node.value, float) and abs(node.value) == _LARGEST_FLOAT:
            return repr(node.value)  # in fewer digits, it would be out of range
        is_hex = node.type == UINT and (node.spelling or "").startswith("0x")
        if is_hex and node.spelling:
            return f"{node.spelling.rstrip('uU')}u"
        return super().literal(n.Literal(node.value, type=node.type))

    def name(self, symbol: n.Symbol) -> str:
        if symbol not in self.namer.names:
            raise UntranslatableError(symbol.name)
        return self.namer[symbol]

    def construct(self, node: n.Construct) -> tuple[str, int]:
        return f"{self.library.type(node.type)}({self.listed(node.arguments)})", POSTFIX

    def field(self, node: n.Field) -> tuple[str, int]:
        if isinstance(struct := node.base.type, Struct):
            name = self.namer.member(node.name, struct.members)
        else:
            name = "".join("xyzw"[at] for at in build.swizzle_positions(node.name) or ())
        return f"{self.operand(node.base)}.{name}", POSTFIX

    # Memory

    def is_atomic(self, node: n.Expr) -> bool:
        return node.type in (INT, UINT) and place_of(node) in self.atomics

    def address(self, target: n.Expr) -> str:
        if isinstance(target, n.Name) and target.symbol in self.pointers:
            return self.namer[target.symbol]
        return f"&{super().spelled(target)[0]}"

    def is_texture(self, object_: n.Object) -> bool:
        return self.resources[object_.declared].storage == "texture"

    def access(self, node: n.Access) -> tuple[str, int]:
        if self.is_texture(node.object):
            return self.texel(node), POSTFIX
        return f"{self.namer[node.object.declared]}[{self.expr(node.indices[0])}]", POSTFIX

    def texel(self, cell: n.Access, *value: n.Expr) -> str:
        """Loads it, or stores the value."""
        resource = self.resources[cell.object.declared]
        is_sampled = resource.access is Access.SAMPLER
        verb, last = ("Store", "{}") if value else ("Load", "0" if is_sampled else "")
        if value and webgpu_format(resource.element).endswith("16float"):
            last = self.library.helper("within_fp16", _VEC4, [_VEC4], ["in"]) + "({})"
        return self._on_texture(verb, cell, [self.namer[cell.object.declared]], last, *value)

    def sample(self, node: n.Sample) -> str:
        object_ = node.object.declared
        handles = [self.namer[object_], self.namer[object_, "sampler"]]
        return self._on_texture("SampleLevel", node, handles, "0.0")

    def _on_texture(
        self, verb: str, node: n.Load, handles: list[str], last: str, *value: n.Expr
    ) -> str:
        """An array's layer is an argument of its own, so there a helper takes the point apart."""

        def call(point: str, stored: str) -> str:
            arguments = filter(None, (*handles, point, last.format(stored)))
            return f"texture{verb}({', '.join(arguments)})"

        (point,) = node.children
        if len(self.resources[node.object.declared].size) < 3:
            return call(self.expr(point), self.listed(value))
        types = [expressible(each.type) for each in (point, *value)]
        layer = "a0.z" if isinstance(node, n.Access) else "i32(a0.z)"
        name = self.library.helper(
            verb.lower(),
            VOID if value else node.type,
            types,
            ["in"] * len(types),
            owner=handles[0],
            place=call(f"a0.xy, {layer}", "a1"),
        )
        return f"{name}({self.listed((point, *value))})"

    # Calls

    def call(self, node: n.Call) -> str:
        if len(node.callees) > 1 or (calls_extension(node) and node.name != UNIFORM_LOAD):
            raise UntranslatableError(f"{node.name}()")
        if node.name == "atomicCompSwap" and not node.callees:
            return self._compare_and_swap(node)
        listed = self._listed_by_mode(node.arguments, node.modes)
        if node.callees:
            captured = (self.namer[each] for each in self.captures[node.callees[0]])
            return f"{self.namer[node.callees[0]]}({', '.join(filter(None, (listed, *captured)))})"
        types = [expressible(argument.type) for argument in node.arguments]
        if name := dialect.function_for(node.name, types):
            name = name.format(T=self.library.type(node.type)) if "{" in name else name
        else:
            name = self.library.helper(node.name, node.type, types, node.modes)
        return f"{name}({listed})"

    def _compare_and_swap(self, node: n.Call) -> str:
        """A function takes no pointer to shared memory or a buffer, so it takes the subscripts."""
        target, *values = node.arguments
        operands = [*values, *subscripts(target)]
        parameters = [build.local(f"a{at}", each.type) for at, each in enumerate(operands)]
        self.namer.names |= {each: each.name for each in parameters}
        place = self.address(with_subscripts(target, list(map(build.expr, parameters[2:]))))
        types = [expressible(each.type) for each in operands]
        owner = getattr(place_of(target), "name", "")
        name = self.library.helper(
            "swap", node.type, types, ["in"] * len(types), owner=owner, place=place
        )
        return f"{name}({self.listed(operands)})"


def _ends_with_less(node: n.Expr) -> bool:
    while isinstance(node, n.Binary) and node.op in build.LOGICAL:
        node = node.right
    return isinstance(node, n.Binary) and node.op == "<"
