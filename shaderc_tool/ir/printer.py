"""Prints the IR in the kernel language's syntax. A target's printer overrides the spellings."""

from __future__ import annotations

import math
from collections.abc import Iterable

from shaderc_tool.diagnostics.source import Span
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.arithmetic import shortest_float
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.ir.namer import Namer
from shaderc_tool.ir.types import INT, UINT, Struct, Type, base_of, dimensions, precision_of
from shaderc_tool.ir.walk import declared_by, statements, walk

# Precedences, from the loosest.
_ANY, _SELECT = 0, 1
_LEVELS = ("||", "^^", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {op: level for level, ops in enumerate(_LEVELS, 2) for op in ops.split()}
PREFIX, POSTFIX = 14, 15
# Operators whose precedence few remember: a different operator beneath them gets parentheses.
_EASILY_MISREAD = ("|", "^", "&", "<<", ">>")
_QUALIFIERS = ("precise", "const", "shared", "coherent", "volatile", "in", "out", "inout")


class Printer:
    after_label = ""
    omits_braces = True  # around the one statement of an `if`
    float_precision = "highp"  # the default, which goes without saying

    def __init__(self, namer: Namer, *, tracing: bool = False) -> None:
        """With `tracing`, each of the user's tokens follows the number of one of `marks`."""
        self.namer = namer
        self.marks: list[Span] | None = [] if tracing else None

    def mark(self, span: Span | None) -> str:
        if self.marks is None or span is None:
            return ""
        self.marks.append(span)
        return f"\0{len(self.marks) - 1}\0"

    # Types

    def type_name(self, type_: Type) -> str:
        element, _ = dimensions(type_)
        if isinstance(element, Struct):
            return self.namer.names.get(element, str(element))
        return str(element)

    def lengths(self, type_: Type) -> str:
        _, lengths = dimensions(type_)
        texts = (self.expr(each) if isinstance(each, n.Expr) else each or "" for each in lengths)
        return "".join(f"[{text}]" for text in texts)

    def qualifiers(self, type_: Type, words: tuple[str, ...]) -> str:
        kept = [word for word in _QUALIFIERS if word in words]
        default = self.float_precision if base_of(type_) == "float" else "highp"
        if (precision := precision_of(type_, words)) not in (default, None):
            kept.append(str(precision))
        return "".join(f"{word} " for word in kept)

    # Expressions

    def literal(self, node: n.Literal) -> str:
        value, base = node.value, base_of(node.type) or ""
        if node.spelling or base == "bool":
            return node.spelling or str(value).lower()
        if base == "uint":
            return f"{value}u"
        if base == "int":
            return "(-2147483647 - 1)" if value == -(2**31) else str(value)
        if not math.isfinite(value):
            # The other way to write these, uintBitsToFloat, is no constant to some compilers.
            return f"({'0.0' if math.isnan(value) else math.copysign(1, value)} / 0.0)"
        return f"{shortest_float(value, base)!r}{'lf' if base == 'double' else ''}"

    def name(self, symbol: n.Symbol) -> str:
        return self.namer.names.get(symbol, symbol.name)

    def access(self, node: n.Access) -> tuple[str, int]:
        guard = f" if {self.expr(node.only_if)}" if node.only_if else ""
        return f"${node.object.name}[{self.listed(node.indices)}{guard}]$", POSTFIX

    def sample(self, node: n.Sample) -> str:
        return f"sample(${node.object.name}$, {self.expr(node.at)})"

    def construct(self, node: n.Construct) -> tuple[str, int]:
        type_name = self.type_name(node.type) + self.lengths(node.type)
        return type_name + self._arguments(node), POSTFIX

    def call(self, node: n.Call) -> str:
        return (self.name(node.callees[0]) if node.callees else node.name) + self._arguments(node)

    def field(self, node: n.Field) -> tuple[str, int]:
        owner = self.operand(node.base)
        if isinstance(node.base, n.Literal):
            owner = f"({self.expr(node.base)})"  # `1.x` would read as a float
        return f"{owner}{self.mark(node.span)}.{node.name}", POSTFIX

    def index(self, node: n.Index) -> tuple[str, int]:
        return f"{self.operand(node.base)}{self.mark(node.span)}[{self.expr(node.index)}]", POSTFIX

    def _arguments(self, node: n.Call | n.Construct) -> str:
        # glslang places an error in a call at its closing parenthesis.
        return f"({self.listed(node.arguments)}{self.mark(node.span)})"

    def listed(self, nodes: Iterable[n.Expr]) -> str:
        return ", ".join([self.expr(node) for node in nodes])

    def expr(self, node: n.Expr, least: int = _ANY) -> str:
        """In parentheses if it binds less tightly than `least`."""
        text, precedence = self.spelled(node)
        return f"({text})" if precedence < least else text

    def least_beneath(self, op: str, operand: n.Expr, level: int) -> int:
        """The precedence that the operand needs to go without parentheses. C asks for `level`."""
        is_other = op in _EASILY_MISREAD and isinstance(operand, n.Binary) and operand.op != op
        return PREFIX if is_other else level

    def operand(self, node: n.Expr) -> str:
        """Text that is safe beside any operator."""
        return self.expr(node, POSTFIX)

    def spelled(self, node: n.Expr) -> tuple[str, int]:
        """The text, and the precedence of its outermost operator."""
        at = self.mark(node.span) if self.marks is not None else ""
        if isinstance(node, n.Name):
            return at + self.name(node.symbol), POSTFIX
        if isinstance(node, n.Binary):
            op, level = node.op, _PRECEDENCE[node.op]
            first = self.expr(node.left, self.least_beneath(op, node.left, level))
            second = self.expr(node.right, self.least_beneath(op, node.right, level + 1))
            return f"{first} {at}{op} {second}", level
        match node:
            case n.Literal():
                text = self.literal(node)
                return at + text, PREFIX if text[0] == "-" else POSTFIX
            case n.Field():
                return self.field(node)
            case n.Index():
                return self.index(node)
            case n.Call():
                return at + self.call(node), POSTFIX
            case n.Access():
                text, level = self.access(node)
                return at + text, level
            case n.Sample():
                return at + self.sample(node), POSTFIX
            case n.Interpolate(object_, coordinates):
                return f"{at}texture(${object_.name}$, {self.expr(coordinates)})", POSTFIX
            case n.Construct():
                text, level = self.construct(node)
                return at + text, level
            case n.Unary(op, operand):
                return at + op + self.operand(operand), PREFIX
            case n.Select(condition, then, otherwise):
                test, first = self.expr(condition, _SELECT + 1), self.expr(then, _SELECT + 1)
                return f"{test} {at}? {first} : {self.expr(otherwise)}", _SELECT
        return f"<{type(node).__name__}>", POSTFIX  # for the verifier to show

    # Declarations

    def declarator(self, symbol: n.Symbol, value: n.Expr | None, span: Span | None) -> str:
        initialiser = f" {self.mark(span)}= {self.expr(value)}" if value else ""
        if symbol.kind is n.Kind.LOCAL or self._is_local_gid(symbol):
            self.namer.local(symbol, symbol.name, is_users=symbol.span is not None or symbol is GID)
        name = self.mark(symbol.span) + self.namer[symbol]
        return name + self.lengths(symbol.type) + initialiser

    def _is_local_gid(self, symbol: n.Symbol) -> bool:
        """`gid` is a global only where a function reads it."""
        return symbol is GID and self.namer.names.get(GID) not in self.namer.globals

    def specifier(self, symbol: n.Symbol) -> str:
        qualifiers = self.qualifiers(symbol.type, symbol.qualifiers)
        return f"{self.mark(symbol.span)}{qualifiers}{self.type_name(symbol.type)}"

    def declaration(self, node: n.Declare) -> str:
        specifier = self.specifier(node.symbol)
        return f"{specifier} {self.declarator(node.symbol, node.value, node.span)}"

    def parameter(self, symbol: n.Symbol) -> str:
        return self.declaration(n.Declare(symbol))

    def extra_parameters(self, function: n.Function) -> list[str]:
        return []

    def head(self, function: n.Symbol, parameters: str) -> str:
        result = self.specifier(function) + self.lengths(function.type)
        return f"{result} {self.namer[function]}({parameters})"

    def function(self, node: n.Function) -> str:
        with self.namer.scope(self.outer_names(node), _users_names(node)):
            parameters = [*map(self.parameter, node.parameters), *self.extra_parameters(node)]
            head = self.head(node.symbol, ", ".join(parameters))
            lines = self.definition(head, node.body).split("\n")
        is_short = len(lines) == 3 and not node.symbol.span  # generated ones should take no room
        return " ".join(map(str.strip, lines)) if is_short else "\n".join(lines)

    def definition(self, head: str, body: n.Body, first_lines: Iterable[str] = ()) -> str:
        lines = [head + " {", *first_lines]
        self._body(body, lines, "  ")
        return "\n".join([*lines, "}"])

    def outer_names(self, function: n.Statement) -> set[str]:
        """The names that no local of the function may hide."""
        names = self.namer.names
        used = {name for thing, name in names.items() if isinstance(thing, Struct)}
        for node in walk(function):
            if isinstance(node, n.Name):
                if node.symbol.kind is not n.Kind.LOCAL and not self._is_local_gid(node.symbol):
                    used.add(self.name(node.symbol))
            elif isinstance(node, n.Call):
                used.add(self.name(node.callees[0]) if node.callees else node.name)
            elif isinstance(node, n.Load):
                used.add(names.get(node.object.declared, ""))
            elif isinstance(node, n.Reduce):
                used.add(node.op)  # `min` and `max` are printed as calls
        return used

    # Statements

    def assignment(self, node: n.Assign) -> str:
        at, op, value = self.mark(node.span), node.op, node.value
        if op in ("min", "max"):
            op, value = "", build.new_value(node)
        is_one = isinstance(value, n.Literal) and value.value == 1 and value.type in (INT, UINT)
        if is_one and op in ("+", "-"):
            return f"{at}{op}{op}{self.operand(node.target)}"
        return f"{self.expr(node.target, PREFIX)} {at}{op}= {self.expr(value)}"

    def label(self, value: n.Expr) -> str:
        return self.expr(value)

    def _body(self, body: n.Body, lines: list[str], indent: str) -> None:
        if len(body) == 1 and isinstance(body[0], n.Block):
            body = body[0].body  # it has braces already
        with self.namer.scope():
            for statement in body:
                self.statement(statement, lines, indent)

    def braced(self, head: str, body: n.Body, lines: list[str], indent: str) -> None:
        lines.append(f"{indent}{head} {{" if head else f"{indent}{{")
        self._body(body, lines, indent + "  ")
        lines.append(f"{indent}}}")

    def statement(self, node: n.Statement, lines: list[str], indent: str) -> None:
        at = self.mark(node.span)
        match node:
            case n.Declare():
                lines.append(f"{indent}{self.declaration(node)};")
            case n.Assign():
                lines.append(f"{indent}{at}{self.assignment(node)};")
            case n.Invoke(call, result):
                text = self.declaration(n.Declare(result, call)) if result else self.expr(call)
                lines.append(f"{indent}{at}{text};")
            case n.Jump(keyword, value):
                lines.append(f"{indent}{at}{keyword}{' ' + self.expr(value) if value else ''};")
            case n.Case(value):
                label = f"case {self.label(value)}" if value else "default"
                lines.append(f"{indent[2:]}{at}{label}:{self.after_label}")
            case n.Block(body):
                self.braced("", body, lines, indent)
            case n.Switch(selector, body):
                self.braced(f"{at}switch ({self.expr(selector)})", body, lines, indent)
            case n.If():
                self._if(node, lines, indent)
            case n.Loop(tests_last=True):
                self.braced("do", node.body, lines, indent)
                lines[-1] += f" {at}while ({self.expr(node.condition)});"
            case n.For() | n.Loop():
                self._loop(build.as_loop(node), lines, indent)

    def _if(self, node: n.If, lines: list[str], indent: str) -> None:
        head = f"{self.mark(node.span)}if ({self.expr(node.condition)})"
        match node.then, node.otherwise:
            case [n.Jump() | n.Assign() | n.Invoke(result=None) as only], () if self.omits_braces:
                self.statement(only, lines, indent)
                lines[-1] = f"{indent}{head} {lines[-1].removeprefix(indent)}"
                return
        self.braced(head, node.then, lines, indent)
        rest = node.otherwise
        while len(rest) == 1 and isinstance(branch := rest[0], n.If):
            lines.pop()
            head = f"}} else {self.mark(branch.span)}if ({self.expr(branch.condition)})"
            self.braced(head, branch.then, lines, indent)
            rest = branch.otherwise
        if rest:
            lines.pop()
            self.braced("} else", rest, lines, indent)

    def _loop(self, node: n.Loop, lines: list[str], indent: str) -> None:
        declared = [item for item in node.start if isinstance(item, n.Declare)]
        kinds = {(item.symbol.type, item.symbol.qualifiers) for item in declared}
        with self.namer.scope():
            if not declared and all(isinstance(item, n.Assign) for item in node.start):
                start = self._joined(node.start)
            elif len(declared) == len(node.start) and len(kinds) == 1:
                names = ", ".join([self.declarator(d.symbol, d.value, d.span) for d in declared])
                start = f"{self.specifier(declared[0].symbol)} {names}"
            else:
                rest = n.Loop((), node.condition, node.body, node.step, span=node.span)
                self.braced("", (*node.start, rest), lines, indent)
                return
            condition, step = self.expr(node.condition), self._joined(node.step)
            head = f"while ({condition})"
            if start or step:
                head = f"{self.loop_hint(declared)}for ({start}; {condition}; {step})"
            self.braced(self.mark(node.span) + head, node.body, lines, indent)

    def loop_hint(self, counters: list[n.Declare]) -> str:
        """What stands before the `for` that declares them."""
        return ""

    def _joined(self, body: n.Body) -> str:
        """As in the head of a `for`. Once a kernel is legal, these are all assignments."""
        lines: list[str] = []
        for statement in body:
            self.statement(statement, lines, "")
        return ", ".join(line.strip().removesuffix(";") for line in lines)


def _users_names(function: n.Function) -> set[str]:
    variables = (*function.parameters, *filter(None, map(declared_by, statements(function))))
    return {variable.name for variable in variables if variable.span}


def show(expression: n.Expr) -> str:
    """An expression in the user's own names, for messages, comments and the manifest."""
    return Printer(Namer((), lambda name, is_global: False)).expr(expression)
