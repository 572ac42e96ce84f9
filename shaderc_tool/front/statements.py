"""Resolves statements, and the declarations of variables and structs."""

from __future__ import annotations

from typing import Any

from shaderc_tool.diagnostics.errors import CompileError
from shaderc_tool.front import constancy, constructors, control_flow, conversions, variables
from shaderc_tool.front.effectful import Evaluate
from shaderc_tool.front.expressions import Expressions, sized_like
from shaderc_tool.front.parse import Tree, first_span
from shaderc_tool.front.scope import Scope
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import (
    Array,
    Member,
    Struct,
    Type,
    dimensions,
)

MAX_NESTING = 500  # an `else if` is no level
MAX_MEMBERS = 4096  # of a struct, with those of the structs in it


def words(tree: Tree | None) -> tuple[str, ...]:
    return tuple(str(word) for word in tree.children if isinstance(word, str)) if tree else ()


class Statements:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.expressions = Expressions(scope)
        self.enclosing: list[str] = []  # what is around this point: loop, switch or block
        self.function: n.Symbol | None = None  # None in a kernel

    def body(self, tree: Tree, function: n.Symbol | None) -> n.Body:
        """That of a function, or of a kernel."""
        self.function = function
        return tuple(map(self.scope.spelled_out, self.sequence(tree.children)))

    def sequence(self, trees: list[Tree]) -> n.Body:
        return tuple([statement for tree in trees for statement in self._statement(tree)])

    def _nested(self, tree: Tree | None, keyword: str = "block") -> n.Body:
        if tree is None:
            return ()
        self.enclosing.append(keyword)
        if len(self.scope.names.maps) > MAX_NESTING:
            message = f"statements are nested deeper than the limit of {MAX_NESTING} levels"
            raise CompileError(message, first_span(tree), "use functions")
        with self.scope.nested():
            body = self.sequence(tree.children if tree.data == "block" else [tree])
        self.enclosing.pop()
        return body

    def _statement(self, tree: Tree) -> n.Body:
        c: list[Any] = tree.children
        resolve = self.expressions.resolve
        span = first_span(tree) if tree.data != "block" else None
        match tree.data:
            case "evaluate":
                return (Evaluate(resolve(c[0]), span=span),) if c[0] else ()
            case "local":
                return self.variables(tree, n.Kind.LOCAL)
            case "attributed":  # such as [[unroll]]: a hint, which changes no result
                return self._statement(c[1])
            case "block":
                return (n.Block(self._nested(tree)),)
            case "if":
                otherwise = self._statement if c[2] and c[2].data == "if" else self._nested
                return (
                    n.If(self._condition(c[0]), self._nested(c[1]), otherwise(c[2]), span=span),
                )
            case "for":
                return (self._loop(*c),)
            case "while":
                return (self._loop(None, c[0], None, c[1]),)
            case "do":
                body = self._nested(c[0], "loop")
                return (n.Loop((), self._condition(c[1]), body, tests_last=True, span=span),)
            case "switch":
                selector, cases = resolve(c[0]), Tree("block", c[1:])
                switch = n.Switch(selector, self._nested(cases, "switch"), span=span)
                return (control_flow.checked_switch(self.scope, switch),)
            case "case":
                if self.enclosing[-1:] != ["switch"]:
                    fix = "put it between the switch's own braces, outside any inner statement"
                    self.scope.error(f"'{c[0]}' is not directly inside a switch", span, fix)
                return (n.Case(resolve(c[1]) if c[0] == "case" else None, span=span),)
            case "jump":
                places = {"break": {"loop", "switch"}, "continue": {"loop"}}.get(c[0])
                if places and not places.intersection(self.enclosing):
                    self.scope.error(f"'{c[0]}' is outside any loop", span)
                jump = n.Jump(str(c[0]), resolve(c[1]) if len(c) > 2 else None, span=span)
                if c[0] == "return":
                    jump = control_flow.checked_return(self.scope, jump, self.function)
                return (jump,)
        self.set_precision(tree)
        return ()

    def _condition(self, tree: Tree) -> n.Expr:
        return conversions.condition(self.scope, self.expressions.resolve(tree))

    def _loop(self, start: Tree | None, test: Tree | None, step: Tree | None, body: Tree) -> n.Loop:
        with self.scope.nested():
            first = self.sequence([start] if start else [])
            condition = build.expr(True)
            exit_test: n.Body = ()
            if test and test.data == "declared_condition":
                qualifiers, type_, declarator = test.children
                flag = self._variable(
                    declarator, words(qualifiers), self.expressions.type(type_), n.Kind.LOCAL
                )
                if not flag.value:
                    self.scope.error("a variable in a condition needs a value", flag.span)
                holds = conversions.condition(self.scope, build.expr(flag.symbol, flag.symbol.span))
                exit_test = (flag, n.If(build.unary("!", holds), (n.Jump("break"),)))
            elif test:
                condition = self._condition(test)
            advance = (Evaluate(self.expressions.resolve(step)),) if step else ()
            statements = exit_test + self._nested(body, "loop")
        return n.Loop(first, condition, statements, advance, span=first_span(test))

    def set_precision(self, tree: Tree) -> None:
        precision, type_name = words(tree)
        self.scope.default_precision[type_name] = precision

    def variables(self, tree: Tree, kind: n.Kind) -> tuple[n.Declare, ...]:
        qualifiers, specifier, declarators = tree.children
        is_struct = specifier.data == "struct"
        type_ = self._struct(specifier) if is_struct else self.expressions.type(specifier)
        return tuple(
            self._variable(declarator, words(qualifiers), type_, kind)
            for declarator in (declarators.children if declarators else ())
        )

    def declarator(self, tree: Tree, type_: Type) -> tuple[Type, n.Expr | None]:
        """The declared type, complete with its lengths, and the initial value."""
        _, sizes, _, initializer = tree.children
        type_ = self.expressions.array_of(type_, [size.children[0] for size in sizes.children])
        value = initializer and self._initializer(initializer, type_)
        if value and None in dimensions(type_)[1] and isinstance(value.type, Array):
            element, lengths = dimensions(type_)
            given = dimensions(value.type)[1]
            if len(given) == len(lengths):
                for length, from_value in zip(lengths[::-1], given[::-1], strict=True):
                    element = Array(element, length or from_value)
                type_ = element
        return type_, value

    def _initializer(self, tree: Tree, type_: Type) -> n.Expr:
        """Braces become constructors, which GLSL ES has too."""
        if tree.data != "braces":
            return self.expressions.resolve(tree)
        brace, *items = tree.children
        types = [build.part_type(type_)] * len(items)
        if isinstance(type_, Struct):
            types = [member.type for member in type_.members.values()] + types
        values = [self._initializer(*pair) for pair in zip(items, types, strict=False)]
        made = build.construct(sized_like(type_, values), *values, span=brace.span)
        return constructors.checked(self.scope, made)

    def _variable(
        self, tree: Tree, qualifiers: tuple[str, ...], type_: Type, kind: n.Kind
    ) -> n.Declare:
        name = tree.children[0]
        type_, value = self.declarator(tree, type_)
        place = "local" if kind is n.Kind.LOCAL else "global"
        variables.check_declaration(self.scope, place, name, qualifiers, type_)
        value = value and variables.initial_value(self.scope, name, type_, value)
        constant = None
        if "shared" in qualifiers and (kind is n.Kind.LOCAL or value):
            fix = "declare it outside the kernel, and fill it inside"
            self.scope.error("a shared variable is global and has no initialiser", name.span, fix)
        elif "shared" in qualifiers:
            kind = n.Kind.SHARED
        elif "const" in qualifiers:
            constant = variables.constant_value(self.scope, place, name, value)
        is_unknown_constant = "const" in qualifiers and constant is None
        is_set_at_run_time = bool(
            is_unknown_constant and value and not constancy.may_be_constant(self.scope, value)
        )
        if is_set_at_run_time and not self.scope.is_plain_shader:
            # Only desktop GLSL has such a `const`, so it goes on as a plain variable.
            qualifiers = tuple(word for word in qualifiers if word != "const")
        qualifiers = self.scope.qualified(qualifiers, type_)
        symbol = n.Symbol(str(name), kind, type_, qualifiers, name.span, constant)
        self.scope.declare(symbol.name, symbol, name.span)
        if is_set_at_run_time:
            self.scope.run_time_constants.add(symbol)
        elif is_unknown_constant:
            self.scope.foreign_constants.add(symbol)
        return n.Declare(symbol, value, span=(tree.children[2] or name).span)

    def _struct(self, tree: Tree) -> Struct:
        """Every struct goes to the top level, where code that is moved can still see it."""
        keyword, name, *rows = tree.children
        members = {}
        for qualifiers, specifier, declarators in (row.children for row in rows):
            for declarator in declarators.children:
                word = declarator.children[0]
                type_, value = self.declarator(declarator, self.expressions.type(specifier))
                if value or word in members:
                    problem = "cannot have an initialiser" if value else "is already declared"
                    self.scope.error(f"the member '{word}' {problem}", word.span)
                variables.check_declaration(self.scope, "member", word, words(qualifiers), type_)
                members[str(word)] = Member(type_, self.scope.qualified(words(qualifiers), type_))
        struct = Struct(str(name or "Anonymous"), members, (name or keyword).span)
        if struct.all_members > MAX_MEMBERS:
            message = f"this struct has more than the limit of {MAX_MEMBERS:,} members in all"
            raise CompileError(message, struct.span, "use arrays")
        if name and self.scope.names is self.scope.top_level:
            content = struct.name, *members.items()
            struct = self.scope.struct_by_content.setdefault(content, struct)
        self.scope.structs.append(struct)
        if name:
            self.scope.declare(struct.name, struct, name.span)
        return struct
