"""Prints the tree in C's syntax, as GLSL spells it. A dialect overrides the spellings."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable

from shaderc_tool.diagnostics.source import Span
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.arithmetic import shortest_float
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.ir.types import Struct, Type, base_of, dimensions
from shaderc_tool.ir.walk import symbols, walk
from shaderc_tool.plan.shader import Trace
from shaderc_tool.targets.glsl import reserved
from shaderc_tool.targets.namer import Namer

_COMMA, _ASSIGN, _SELECT = 0, 1, 2
_LEVELS = ("||", "^^", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {op: level for level, ops in enumerate(_LEVELS, 3) for op in ops.split()} | {",": 0}
PREFIX, POSTFIX = 14, 15
# Operators whose precedence few remember: a different operator beneath them gets parentheses.
_EASILY_MISREAD = ("|", "^", "&", "<<", ">>")
_QUALIFIER_ORDER = " precise const shared coherent volatile in out inout highp mediump lowp "
_MARK = re.compile("\0(\\d+)\0")


class Printer:
    after_label = ""

    def __init__(self, namer: Namer, *, tracing: bool = False) -> None:
        self.namer = namer
        self.marks: list[Span] | None = [] if tracing else None

    def mark(self, span: Span | None) -> str:
        if self.marks is None or span is None:
            return ""
        self.marks.append(span)
        return f"\0{len(self.marks) - 1}\0"

    def trace(self, text: str) -> Trace:
        """Starts a line at each mark in text that this printer made."""
        lines: list[str] = []
        spans: list[Span | None] = []
        for line in text.split("\n"):
            first, *rest = _MARK.split(line)
            if first.strip() or not rest:
                lines.append(first)
                spans.append(spans[-1] if first.strip() == "}" else None)
            lines += rest[1::2]
            spans += [(self.marks or [])[int(number)] for number in rest[::2]]
        return Trace("\n".join(lines), spans)

    def type_name(self, type_: Type) -> str:
        element, _ = dimensions(type_)
        return self.namer[element] if isinstance(element, Struct) else str(element)

    def lengths(self, type_: Type) -> str:
        return "".join(
            f"[{self.expr(length) if isinstance(length, n.Expr) else length or ''}]"
            for length in dimensions(type_)[1]
        )

    def qualifiers(self, words: Iterable[str]) -> str:
        return "".join(
            f"{word} "
            for word in sorted(words, key=lambda word: _QUALIFIER_ORDER.find(f" {word} "))
        )

    def literal(self, node: n.Literal) -> str:
        value, base = node.value, base_of(node.type) or ""
        if node.spelling or base == "bool":
            return node.spelling or str(value).lower()
        if base in ("int", "uint"):
            return "(-2147483647 - 1)" if value == -(2**31) else f"{value}{'u' * (base == 'uint')}"
        if not math.isfinite(value):
            # The other way to write these, uintBitsToFloat, is no constant to some compilers.
            return f"({'0.0' if math.isnan(value) else math.copysign(1, value)} / 0.0)"
        return f"{shortest_float(value, base)!r}{'lf' * (base == 'double')}"

    def name(self, symbol: n.Symbol) -> str:
        return symbol.name if symbol.name.startswith("gl_") else self.namer[symbol]

    def construct(self, node: n.Construct) -> str:
        return f"{self.type_name(node.type)}{self.lengths(node.type)}{self.arguments(node)}"

    def call(self, node: n.Call) -> str:
        return (self.namer[node.callees[0]] if node.callees else node.name) + self.arguments(node)

    def arguments(self, node: n.Call | n.Construct) -> str:
        listed = ", ".join([self.argument(argument) for argument in node.arguments])
        # glslang places an error in a call at its closing parenthesis.
        return f"({listed}{self.mark(node.span)})"

    def expr(self, node: n.Expr, least: int = _COMMA) -> str:
        text, precedence = self.parts(node)
        return f"({text})" if precedence < least else text

    def argument(self, node: n.Expr) -> str:
        return self.expr(node, _ASSIGN)

    def label(self, value: n.Expr) -> str:
        return self.expr(value)

    def operand(self, node: n.Expr) -> str:
        """Text that is safe beside any operator."""
        return self.expr(node, POSTFIX)

    def parts(self, node: n.Expr) -> tuple[str, int]:
        """The text, and the precedence of its outermost operator."""
        at = self.mark(node.span)
        match node:
            case n.Name(symbol):
                return at + self.name(symbol), POSTFIX
            case n.Literal():
                text = self.literal(node)
                return at + text, PREFIX if text[0] == "-" else POSTFIX
            case n.Binary(op, left, right):
                level = _PRECEDENCE[op]
                first = self.expr(left, _least_beneath(op, left, level))
                second = self.expr(right, _least_beneath(op, right, level + 1))
                return f"{first}{' ' * (op != ',')}{at}{op} {second}", level
            case n.Field(base, name):
                owner = self.expr(base, POSTFIX + isinstance(base, n.Literal))
                return f"{owner}{at}.{name}", POSTFIX
            case n.Index(base, index):
                return f"{self.expr(base, POSTFIX)}{at}[{self.expr(index)}]", POSTFIX
            case n.Call():
                return at + self.call(node), POSTFIX
            case n.Construct():
                return at + self.construct(node), POSTFIX
            case n.Unary(op, operand):
                return at + op + self.expr(operand, POSTFIX), PREFIX
            case n.Increment(op, target, postfix):
                text = self.expr(target, POSTFIX)
                return (text + at + op * 2, POSTFIX) if postfix else (at + op * 2 + text, PREFIX)
            case n.Select(condition, then, otherwise):
                test, first = self.expr(condition, _SELECT + 1), self.expr(then, _SELECT + 1)
                return f"{test} {at}? {first} : {self.expr(otherwise, _SELECT)}", _SELECT
            case n.Assign(op, target, value):
                return (
                    f"{self.expr(target, PREFIX)} {at}{op}= {self.expr(value, _ASSIGN)}",
                    _ASSIGN,
                )
        raise AssertionError(f"{node} must be lowered before it is printed")

    def declarator(self, symbol: n.Symbol, value: n.Expr | None, span: Span | None) -> str:
        initializer = f" {self.mark(span)}= {self.expr(value, _ASSIGN)}" if value else ""
        if symbol.kind is n.Kind.LOCAL or (symbol is GID and GID not in self.namer.names):
            is_users = symbol.span is not None or symbol is GID
            self.namer.local(symbol, symbol.name, is_users=is_users)
        return (
            f"{self.mark(symbol.span)}{self.namer[symbol]}{self.lengths(symbol.type)}{initializer}"
        )

    def specifier(self, symbol: n.Symbol) -> str:
        qualifiers = self.qualifiers(symbol.qualifiers)
        return f"{self.mark(symbol.span)}{qualifiers}{self.type_name(symbol.type)}"

    def declaration(self, node: n.Declare) -> str:
        return (
            f"{self.specifier(node.symbol)} {self.declarator(node.symbol, node.value, node.span)}"
        )

    def struct(self, struct: Struct) -> str:
        members = [
            f"  {self.qualifiers(qualifiers)}{self.type_name(type_)} {name}{self.lengths(type_)};"
            for name, (type_, qualifiers) in struct.members.items()
        ]
        lines = [f"struct {self.namer[struct]} {{", *members, "};"]
        return "\n".join(self.mark(struct.span) + line for line in lines)

    def function(self, node: n.Function) -> str:
        with self.namer.scope(self.outer_names(node)):
            parameters = ", ".join([self.declaration(n.Declare(p)) for p in node.parameters])
            result = self.specifier(node.symbol) + self.lengths(node.symbol.type)
            return self.definition(f"{result} {self.namer[node.symbol]}({parameters})", node.body)

    def definition(self, head: str, body: n.Body, first_lines: Iterable[str] = ()) -> str:
        lines = [head + " {", *first_lines]
        self._body(body, lines, "  ")
        return "\n".join([*lines, "}"])

    def outer_names(self, function: n.Node) -> set[str]:
        """The names that no local of the function may hide."""
        used = {name for thing, name in self.namer.names.items() if isinstance(thing, Struct)}
        for node in walk(function):
            if isinstance(node, n.Call):
                used.add(self.namer[node.callees[0]] if node.callees else node.name)
            elif isinstance(node, n.Name) and node.symbol.kind is not n.Kind.LOCAL:
                used.add(self.namer.names.get(node.symbol, ""))
        return used

    def _body(self, body: n.Body, lines: list[str], indent: str) -> None:
        with self.namer.scope():
            for statement in body:
                self._statement(statement, lines, indent)

    def _braced(self, head: str, body: n.Body, lines: list[str], indent: str) -> None:
        lines.append(f"{indent}{head} {{" if head else f"{indent}{{")
        self._body(body, lines, indent + "  ")
        lines.append(f"{indent}}}")

    def _statement(self, node: n.Statement, lines: list[str], indent: str) -> None:
        at = self.mark(node.span)
        match node:
            case n.Declare():
                lines.append(f"{indent}{self.declaration(node)};")
            case n.Evaluate(expression):
                lines.append(f"{indent}{at}{self.expr(expression)};")
            case n.Jump(keyword, value):
                lines.append(f"{indent}{at}{keyword}{' ' + self.expr(value) if value else ''};")
            case n.Case(value):
                label = f"case {self.label(value)}" if value else "default"
                lines.append(f"{indent[2:]}{at}{label}:{self.after_label}")
            case n.Block(body):
                self._braced("", body, lines, indent)
            case n.Switch(selector, body):
                self._braced(f"{at}switch ({self.expr(selector)})", body, lines, indent)
            case n.If():
                self._if(node, lines, indent)
            case n.Loop(tests_last=True):
                self._braced("do", node.body, lines, indent)
                lines[-1] += f" {at}while ({self.expr(node.condition)});"
            case n.Loop():
                self._loop(node, lines, indent)

    def _if(self, node: n.If, lines: list[str], indent: str) -> None:
        head = f"{self.mark(node.span)}if ({self.expr(node.condition)})"
        if (
            not node.otherwise
            and len(node.then) == 1
            and isinstance(node.then[0], n.Jump | n.Evaluate)
        ):
            self._statement(node.then[0], lines, "")
            lines[-1] = f"{indent}{head} {lines[-1]}"
            return
        self._braced(head, node.then, lines, indent)
        rest = node.otherwise
        while len(rest) == 1 and isinstance(branch := rest[0], n.If):
            lines.pop()
            head = f"}} else {self.mark(branch.span)}if ({self.expr(branch.condition)})"
            self._braced(head, branch.then, lines, indent)
            rest = branch.otherwise
        if rest:
            lines.pop()
            self._braced("} else", rest, lines, indent)

    def _loop(self, node: n.Loop, lines: list[str], indent: str) -> None:
        declared = [item for item in node.start if isinstance(item, n.Declare)]
        kinds = {(item.symbol.type, item.symbol.qualifiers) for item in declared}
        with self.namer.scope():
            match node.start:
                case ():
                    start = ""
                case [n.Evaluate(expression)]:
                    start = self.expr(expression)
                case _ if len(declared) == len(node.start) and len(kinds) == 1:
                    names = ", ".join(
                        [self.declarator(d.symbol, d.value, d.span) for d in declared]
                    )
                    start = f"{self.specifier(declared[0].symbol)} {names}"
                case _:
                    rest = n.Loop((), node.condition, node.step, node.body, span=node.span)
                    self._braced("", (*node.start, rest), lines, indent)
                    return
            condition, step = self.expr(node.condition), self.expr(node.step) if node.step else ""
            head = (
                f"for ({start}; {condition}; {step})" if start or step else f"while ({condition})"
            )
            self._braced(self.mark(node.span) + head, node.body, lines, indent)


def _least_beneath(op: str, operand: n.Expr, level: int) -> int:
    is_other = isinstance(operand, n.Binary) and operand.op != op
    return PREFIX if is_other and op in _EASILY_MISREAD else level


def show(expression: n.Expr) -> str:
    """An expression in the user's own names, for messages, comments and the manifest."""
    namer = Namer((), reserved.in_glsl)
    namer.names.update({symbol: symbol.name for symbol in symbols(expression)})
    return Printer(namer).expr(expression)
