"""Resolves the top level of a file, one declaration after the other."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from shaderc_tool.diagnostics.errors import CompileError
from shaderc_tool.front import control_flow, objects, parameters, variables
from shaderc_tool.front.link import link
from shaderc_tool.front.objects import FULL_FLOATS, Floats
from shaderc_tool.front.parse import Tree, Word, first_span, words_in
from shaderc_tool.front.preprocess import Preprocessed
from shaderc_tool.front.scope import ObjectSize, Scope
from shaderc_tool.front.stages import Stages, Steps
from shaderc_tool.front.statements import Statements, words
from shaderc_tool.front.unset_locals import start_value
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.signatures import Signature
from shaderc_tool.ir.types import (
    INT,
    VOID,
    Array,
)
from shaderc_tool.ir.walk import symbols

_IN_PLACE_OF = {
    "layout": "declare objects as `in vec4 src[W, H];` and groups as `workgroup(8, 8)`",
    "uniform": "declare it as `param float gain = 1.0;`",
}


def resolve(
    tree: Tree, preprocessed: Preprocessed, tuned: Mapping[str, int], floats: Floats
) -> n.Module:
    """The checked module, with `tuned` as the values of its `tune` constants."""
    top = TopLevel(Scope(has_extensions=bool(preprocessed.extensions)), tuned, floats)
    for item in tree.children:
        top.add(item)
    return top.module(preprocessed)


def _interface_words(item: Tree) -> list[Word]:
    qualifiers = (
        item.children[0] if item.data in ("global", "local_size", "interface_block") else None
    )
    return [word for word in words_in(qualifiers) if word in ("layout", "uniform", "buffer")]


class TopLevel:
    writes_main = True

    def __init__(
        self, scope: Scope, tuned: Mapping[str, int], floats: Floats = FULL_FLOATS
    ) -> None:
        self.scope = scope
        self.floats = floats
        if floats.mediump:
            scope.default_precision["float"] = "mediump"
        self.tuned = tuned
        self.statements = Statements(scope)
        self.expressions = self.statements.expressions
        self.params: list[n.Param] = []
        self.tunables: dict[str, tuple[int, ...]] = {}
        self.objects: list[n.Object] = []
        self.globals: list[n.Declare] = []
        self.functions: dict[n.Symbol, n.Function] = {}
        self.stages = Stages()
        self.steps = Steps(self.statements, self.stages)
        # The constants and object sizes that depend on a `tune` constant.
        self.tune_dependent: set[str] = set()

    def module(self, preprocessed: Preprocessed) -> n.Module:
        settable = {param.symbol.name for param in self.params} | set(self.tunables)
        for name, span in preprocessed.undefined_in_conditions:
            if name in settable:
                message = f"#if cannot see '{name}', which is set after preprocessing"
                self.scope.error(message, span, "use a plain `if`, or a macro with -D")
        CompileError.raise_for(self.scope.errors)
        identifiers = frozenset(token.value for token in preprocessed.tokens)
        module = n.Module(
            tuple(preprocessed.extensions),
            tuple(self.scope.structs),
            tuple(self.params),
            self.tunables,
            tuple(self.objects),
            tuple(self.globals),
            tuple(self.functions.values()),
            self.stages.finished(),
            identifiers,
            self.scope.es_errors.remaining(
                [text for text, _ in preprocessed.extensions], identifiers
            ),
        )
        return link(module, is_kernel_file=self.writes_main)

    def interface(self, item: Tree) -> None:
        """A declaration such as a plain shader has."""
        word = next(iter(_interface_words(item)), None)
        fix = _IN_PLACE_OF.get(word or "", _IN_PLACE_OF["layout"])
        self.scope.error("the compiler writes the shader's interface", first_span(item), fix)

    def add(self, item: Tree) -> None:
        match item.data:
            case _ if item.data in ("local_size", "interface_block") or _interface_words(item):
                self.interface(item)
            case "param":
                with self.scope.es_errors.ignored():
                    self._param(*item.children)
            case "tune":
                with self.scope.es_errors.ignored():
                    self._tune(*item.children)
            case "object":
                with self.scope.es_errors.ignored():
                    self._object(objects.ObjectTree(*item.children))
            case "kernel":
                self.steps.kernel(item)
            case "repeat":
                self.steps.repeat(item, self._add_repeated)
            case "invocation":
                self._invocation(item)
            case "import" | "let" | "unsized":
                self.scope.error("this is not supported yet", first_span(item))
            case "function" | "prototype":
                self._function(*item.children)
            case "global":
                declared = self.statements.variables(item, n.Kind.GLOBAL)
                self.globals += map(self._with_start_value, declared)
                for declaration in declared:
                    if self.tune_dependent & {s.name for s in symbols(declaration)}:
                        self.tune_dependent.add(declaration.symbol.name)
            case "precision":
                self.statements.set_precision(item)

    def _add_repeated(self, item: Tree) -> None:
        if item.data in ("kernel", "repeat", "invocation"):
            self.add(item)
        else:
            self.scope.error(
                "only kernels, calls, `swap` and `repeat` can be repeated", first_span(item)
            )

    def _invocation(self, item: Tree) -> None:
        _, name, arguments = item.children
        if name == "swap":
            self.steps.swap(name, arguments.children if arguments else [])
        else:
            self.scope.error(f"no file was imported as '{name}'", name.span)

    def _with_start_value(self, declaration: n.Declare) -> n.Declare:
        """A global with no initialiser starts at zero, as a local that may be read unset does."""
        symbol = declaration.symbol
        is_unset = not declaration.value and "const" not in symbol.qualifiers
        if is_unset and symbol.kind is n.Kind.GLOBAL and self.writes_main:
            return replace(declaration, value=start_value(symbol))
        return declaration

    def _param(self, qualifiers: Tree, specifier: Tree, declarator: Tree) -> None:
        param = parameters.declared(self.statements, qualifiers, specifier, declarator)
        self.scope.declare(param.symbol.name, param.symbol, param.symbol.span)
        self.params.append(param)

    def _tune(self, specifier: Tree, name: Word, braces: Tree) -> None:
        if self.expressions.type(specifier) != INT:
            self.scope.error("a `tune` constant must be an int", name.span)
        items = [item for item in braces.children[1:] if item.data != "braces"]
        values = [
            parameters.constant(self.scope, self.expressions.resolve(item), INT, name)
            for item in items
        ]
        choices = tuple(dict.fromkeys(evaluate(value) for value in values if value)) or (1,)
        value = build.expr(self.tuned.get(name, choices[0]))
        symbol = n.Symbol(str(name), n.Kind.GLOBAL, INT, ("const",), name.span, value)
        self.scope.declare(symbol.name, symbol, name.span)
        self.tunables[symbol.name] = choices
        self.scope.has_tunables = True
        self.tune_dependent.add(symbol.name)
        self.globals.append(n.Declare(symbol, value, span=name.span))

    def _object(self, tree: objects.ObjectTree) -> None:
        object_ = objects.declared(self.expressions, tree, self.floats)
        name = object_.name
        size_names = [f"{name}_{suffix}" for suffix in "whd"]
        for word in [word for word in words_in(tree.sizes) if word in self.tune_dependent]:
            self.tune_dependent.update(size_names)
            if object_.role != "temp":
                message = (
                    f"'{word}' is up to the tuner, so it cannot size the `{object_.role}` '{name}'"
                )
                self.scope.error(message, word.span, "use a `param` or a `const`")
        self.scope.declare(name, object_, object_.span)
        for size_name, value in zip(size_names, build.padded(object_.size), strict=True):
            self.scope.declare(size_name, ObjectSize(object_, value), object_.span)
        self.objects.append(object_)

    def _function(
        self, qualifiers: Tree, specifier: Tree, name: Word, listed: Tree, body: Tree | None = None
    ) -> None:
        if name == "main" and self.writes_main:
            self.scope.error("the compiler writes main", name.span, "write `kernel name[X] { … }`")
        result = self.expressions.type(specifier)
        variables.check_declaration(self.scope, "result", name, words(qualifiers), result)
        precision = self.scope.qualified(words(qualifiers), result)
        parameters = tuple(self._parameter(*tree.children) for tree in listed.children)
        if [parameter.type for parameter in parameters] == [VOID] and not parameters[0].span:
            parameters = ()
        elif any(parameter.type == VOID and not parameter.span for parameter in parameters):
            self.scope.error(f"'{name}' has void among its parameters", name.span, "remove it")
        symbol = n.Symbol(str(name), n.Kind.FUNCTION, result, precision, name.span)
        symbol = self._overload(symbol, parameters, is_definition=body is not None)
        if body:
            with self.scope.nested():
                for parameter in parameters:
                    if parameter.span:
                        self.scope.declare(parameter.name, parameter, parameter.span)
                statements = self.statements.body(body, symbol)
            function = n.Function(symbol, parameters, statements, span=name.span)
            self.functions[symbol] = control_flow.checked_function(self.scope, function)

    def _overload(
        self, symbol: n.Symbol, parameters: tuple[n.Symbol, ...], *, is_definition: bool
    ) -> n.Symbol:
        """Declares the function, or gives the symbol of its prototype."""
        name, types = symbol.name, tuple(parameter.type for parameter in parameters)
        modes = tuple(variables.direction(parameter.qualifiers) for parameter in parameters)
        overloads = self.scope.names.get(name)
        if not isinstance(overloads, list):
            overloads = []
            self.scope.declare(name, overloads, symbol.span)
        earlier = next((each for each in overloads if each.parameters == types), None)
        if not (earlier and earlier.function):
            overloads.append(Signature(symbol.type, types, modes, symbol))
            return symbol
        if earlier.result != symbol.type or (is_definition and earlier.function in self.functions):
            self.scope.error(f"'{name}' is already defined with these parameters", symbol.span)
        elif earlier.modes != modes:
            message = f"'{name}' was declared with the parameters {earlier}"
            self.scope.error(message, symbol.span, "give both the same `out` and `inout`")
        return earlier.function

    def _parameter(self, qualifiers: Tree, specifier: Tree, declarator: Tree | None) -> n.Symbol:
        type_ = self.expressions.type(specifier)
        symbol = n.Symbol(
            "unused", n.Kind.LOCAL, type_, self.scope.qualified(words(qualifiers), type_)
        )
        if declarator is None:
            return symbol
        name = declarator.children[0]
        type_, default = self.statements.declarator(declarator, type_)
        if default or (isinstance(type_, Array) and type_.length is None):
            self.scope.error(f"'{name}' needs a fixed type, and takes no default", name.span)
        else:
            variables.check_declaration(self.scope, "parameter", name, words(qualifiers), type_)
        return replace(symbol, name=str(name), type=type_, span=name.span)
