"""Keeps each operation at least as precise as it was written.

GLSL gives an operation the highest precision among its operands, and a literal has none. So a pass
that turns a `highp` variable into a literal, or keeps a value in a new variable, may lower it.
`pin_precisions` notes each operation's precision first, and `restore_precisions` raises what fell:

    m * big   →   m * 70000.0   →   highp_float(m) * 70000.0
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate, to_expr
from shaderc_tool.ir.intrinsics import FUNCTIONS
from shaderc_tool.ir.types import UNKNOWN, Numeric, Struct, Type, base_of, dimensions
from shaderc_tool.ir.walk import map_children, rewrite, walk
from shaderc_tool.passes.legalise.helpers import Helpers

_ORDER = (None, "lowp", "mediump", "highp")
# GLSL ES gives their results less than 32 bits, whatever the arguments.
_NARROW_RESULTS = (
    "bitCount",
    "findLSB",
    "findMSB",
    "unpackHalf2x16",
    "unpackUnorm4x8",
    "unpackSnorm4x8",
)
_HIGHP_RESULTS = ("pack", "unpack", "floatBits", "intBits", "uintBits", "ldexp", "frexp", "atomic")


def pin_precisions(kernel: n.Kernel, narrow: Collection[n.Object], *, mediump: bool) -> n.Kernel:
    """`narrow` has the objects that hold floats of 16 bits or fewer."""
    if not mediump and not _asks_for_less(kernel):
        return kernel
    rules = _Rules(narrow, mediump)
    pinned = rewrite(kernel, lambda node: rules.pinned(rules.declared(node)))
    return replace(pinned, mixes_precisions=True)


def restore_precisions(
    kernel: n.Kernel, narrow: Collection[n.Object], *, mediump: bool
) -> n.Kernel:
    if not kernel.mixes_precisions:
        return kernel
    rules, helpers = _Rules(narrow, mediump), Helpers()

    def restored(node: Any) -> Any:
        node = rules.declared(node)
        if not isinstance(node, n.Expr):
            return node
        operands = [part for part in _operands(node) if isinstance(part.type, Numeric)]
        weak = [part for part in operands if rules.of(part) in ("lowp", "mediump")]
        if weak and "highp" not in map(rules.of, operands) and _was_highp(node, operands):
            chosen = weak[-1]
            raised = _as_highp(chosen, helpers)
            node = map_children(node, lambda part: raised if part is chosen else part)
        return node

    return helpers.added_to(rewrite(kernel, restored))


def widen_narrow_results(kernel: n.Kernel) -> n.Kernel:
    """For GLSL ES, in which `bitCount(x) * 1000` overflows."""
    helpers = Helpers()

    def widened(node: Any) -> Any:
        if isinstance(node, n.Call) and node.name in _NARROW_RESULTS and not node.callees:
            if (value := evaluate(node)) is not None:
                return to_expr(value, node.type)
            return node if node.type == UNKNOWN else _as_highp(node, helpers)
        return node

    if not any(getattr(node, "name", "") in _NARROW_RESULTS for node in walk(kernel)):
        return kernel

    def visit(node: Any) -> Any:
        is_constant = isinstance(node, n.Declare) and "const" in node.symbol.qualifiers
        return node if is_constant else widened(map_children(node, visit))

    return helpers.added_to(map_children(kernel, visit))


def _as_highp(value: n.Expr, helpers: Helpers) -> n.Expr:
    return helpers.call(
        f"highp_{value.type}",
        value.type,
        {"x": value},
        lambda x: (n.Jump("return", x),),
        like=replace(value, precision="highp"),
    )


def _was_highp(node: n.Expr, operands: list[n.Expr]) -> bool:
    return any(part.precision == "highp" for part in (node, *operands))


def _operands(node: n.Expr) -> list[n.Expr]:
    """Those that decide the precision at which the operation is done."""
    match node:
        case n.Binary("<<" | ">>", left) | n.Unary(_, left):
            return [left]
        case n.Binary(op, left, right) if op != ",":
            return [left, right]
        case n.Assign(op, target, value) if op:
            return [target, value]
        case n.Select(_, then, otherwise):
            return [then, otherwise]
        case n.Call("bitfieldExtract" | "bitfieldInsert", arguments, callees=()):
            return list(arguments[:-2])
        case n.Call(name, arguments, modes, callees=()) if name in FUNCTIONS:
            return list(arguments) if set(modes) == {"in"} else []
        case n.Construct(arguments):
            return list(arguments)
    return []


def _asks_for_less(kernel: n.Kernel) -> bool:
    def is_less(type_: Type, qualifiers: tuple[str, ...]) -> bool:
        element = dimensions(type_)[0]
        if isinstance(element, Struct):
            return any(is_less(*member) for member in element.members.values())
        return "mediump" in qualifiers or "lowp" in qualifiers

    used = {node.symbol for node in walk(kernel) if isinstance(node, n.Name | n.Function)}
    return any(is_less(symbol.type, symbol.qualifiers) for symbol in used)


class _Rules:
    """GLSL's rules, for a tree that is visited in order, children first."""

    def __init__(self, narrow: Collection[n.Object], mediump: bool) -> None:
        self.narrow = narrow
        self.default = "mediump" if mediump else "highp"
        self.known: dict[n.Expr, str | None] = {}
        self.raised: dict[n.Symbol, n.Symbol] = {}

    def declared(self, node: Any) -> Any:
        """A temporary is `highp` unless the value that it starts with is known to be less."""
        if isinstance(node, n.Name) and node.symbol in self.raised:
            return replace(node, symbol=self.raised[node.symbol])
        if isinstance(node, n.Declare) and (symbol := node.symbol).is_temporary:
            value = node.value
            is_less = value and value.precision != "highp" and self.of(value) in ("lowp", "mediump")
            if self._of_variable(symbol.type, symbol.qualifiers) == "mediump" and not is_less:
                self.raised[symbol] = replace(symbol, qualifiers=("highp",))
                return replace(node, symbol=self.raised[symbol])
        return node

    def pinned(self, node: Any) -> Any:
        if isinstance(node, n.Expr) and (precision := self.of(node)):
            node = replace(node, precision=precision)
            self.known[node] = precision
        return node

    def of(self, node: n.Expr) -> str | None:
        if node not in self.known:
            self.known[node] = self._derived(node)
        return self.known[node]

    def _of_variable(self, type_: Type, qualifiers: tuple[str, ...]) -> str | None:
        default = {"float": self.default, "int": "highp", "uint": "highp"}.get(base_of(type_) or "")
        return next((word for word in qualifiers if word in _ORDER), default)

    def _derived(self, node: n.Expr) -> str | None:
        if base_of(node.type) not in ("float", "int", "uint"):
            return None
        match node:
            case n.Name(symbol) | n.Call(callees=[symbol, *_]):
                return self._of_variable(symbol.type, symbol.qualifiers)
            case n.Access(object_):
                return self.default if object_ in self.narrow else "highp"
            case n.Field(base, name) if isinstance(base.type, Struct):
                return self._of_variable(*base.type.members[name])
            case n.Field(_, build.LENGTH):
                return None
            case n.Field(base) | n.Index(base) | n.Assign(_, base) | n.Increment(_, base):
                return self.of(base)
            case n.Call(name) if name in _NARROW_RESULTS or name.startswith(_HIGHP_RESULTS):
                return "highp"
        return max(map(self.of, _operands(node)), key=_ORDER.index, default=None)
