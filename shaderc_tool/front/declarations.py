"""Resolves the top level of a file: parameters, objects, functions and kernels."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from shaderc_tool.diagnostics.errors import CompileError, suggestion
from shaderc_tool.front import constancy, control_flow, variables
from shaderc_tool.front.link import link
from shaderc_tool.front.parse import Tree, Word, first_span, words_in
from shaderc_tool.front.preprocess import Preprocessed
from shaderc_tool.front.scope import ObjectSize, Scope
from shaderc_tool.front.statements import Statements, words
from shaderc_tool.front.unset_locals import start_value
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.arithmetic import cast
from shaderc_tool.ir.constants import evaluate, flatten, to_expr
from shaderc_tool.ir.elements import ELEMENTS, UNORM8, Element
from shaderc_tool.ir.intrinsics import ITERATION
from shaderc_tool.ir.signatures import Signature
from shaderc_tool.ir.types import (
    INT,
    UNKNOWN,
    VOID,
    Array,
    Numeric,
    Type,
    converts,
    dimensions,
)
from shaderc_tool.ir.walk import symbols

_IN_PLACE_OF = {
    "layout": "declare objects as `in vec4 src[W, H];` and groups as `workgroup(8, 8)`",
    "uniform": "declare it as `param float gain = 1.0;`",
}


class Floats(NamedTuple):
    """The options that decide what `float` means."""

    half: bool = False  # objects store 16 bits
    mediump: bool = False  # the default precision


FULL_FLOATS = Floats()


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
        self.stages: list[n.Stage] = []
        self.kernel_names: set[str] = set()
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
            tuple(self.stages),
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
                    self._object(item)
            case "kernel":
                self.stages.append(n.Stage((self._kernel(item, in_repeat=False),)))
            case "repeat":
                self._repeat(*item.children)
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

    def _with_start_value(self, declaration: n.Declare) -> n.Declare:
        """A global with no initialiser starts at zero, as a local that may be read unset does."""
        symbol = declaration.symbol
        is_unset = not declaration.value and "const" not in symbol.qualifiers
        if is_unset and symbol.kind is n.Kind.GLOBAL and self.writes_main:
            return replace(declaration, value=start_value(symbol))
        return declaration

    def _param(self, qualifiers: Tree, specifier: Tree, declarator: Tree) -> None:
        name = declarator.children[0]
        type_, value = self.statements.declarator(declarator, self.expressions.type(specifier))
        element, lengths = dimensions(type_)
        is_sized = len(lengths) <= 1 and all(isinstance(length, int) for length in lengths)
        if element != UNKNOWN and not (isinstance(element, Numeric) and is_sized):
            fix = "use a scalar, a vector, a matrix, or an array of one with a constant length"
            self.scope.error(f"a parameter cannot be a {type_}", name.span, fix)
        precision = tuple(word for word in words(qualifiers) if word.endswith("p"))
        precision = self.scope.qualified(precision, type_)
        symbol = n.Symbol(str(name), n.Kind.PARAM, type_, precision, name.span)
        self.scope.declare(symbol.name, symbol, name.span)
        self.params.append(n.Param(symbol, value and self._constant(value, type_, name)))

    def _constant(self, value: n.Expr, type_: Type, name: Word) -> n.Expr | None:
        if UNKNOWN in (value.type, type_) and self.scope.errors:
            return None
        if not converts(value.type, type_):
            message = f"'{name}' is a {type_}, but its value is a {value.type}"
            self.scope.error(message, value.span, f"write it as {type_}(…)")
        elif (result := evaluate(build.convert(value, type_))) is None:
            fix = "use numbers, constants and built-in functions"
            self.scope.error(f"the value of '{name}' must be a constant", value.span, fix)
        else:
            constancy.refuse_overflow(self.scope, value, result)
            return to_expr(result, type_)
        return None

    def _tune(self, specifier: Tree, name: Word, braces: Tree) -> None:
        if self.expressions.type(specifier) != INT:
            self.scope.error("a `tune` constant must be an int", name.span)
        items = [item for item in braces.children[1:] if item.data != "braces"]
        values = [self._constant(self.expressions.resolve(item), INT, name) for item in items]
        choices = tuple(dict.fromkeys(evaluate(value) for value in values if value)) or (1,)
        value = build.expr(self.tuned.get(name, choices[0]))
        symbol = n.Symbol(str(name), n.Kind.GLOBAL, INT, ("const",), name.span, value)
        self.scope.declare(symbol.name, symbol, name.span)
        self.tunables[symbol.name] = choices
        self.scope.has_tunables = True
        self.tune_dependent.add(symbol.name)
        self.globals.append(n.Declare(symbol, value, span=name.span))

    def _sizes(self, sizes: Tree, owner: Word, *, in_repeat: bool = False) -> tuple[n.Expr, ...]:
        if len(sizes.children) > 3:
            fix = "merge two of them, as in [W, H, D * N]"
            self.scope.error(f"'{owner}' has more than three sizes", owner.span, fix)
        given = self.expressions.each(sizes)[:3]
        return tuple(constancy.size(self.scope, size, in_repeat=in_repeat) for size in given)

    def _object(self, tree: Tree) -> None:
        roles, storages, element_name, name, sizes, initial = tree.children
        (role,), storage = words(roles), "".join(words(storages)) or None
        if element_name not in ELEMENTS:
            hint = suggestion(element_name, ELEMENTS, "use float, int, uint or a vector of them")
            self.scope.error(f"'{element_name}' is not an element type", element_name.span, hint)
        element = ELEMENTS.get(element_name, ELEMENTS["vec4"])
        size_names = [f"{name}_{suffix}" for suffix in "whd"]
        for word in [word for word in words_in(sizes) if word in self.tune_dependent]:
            self.tune_dependent.update(size_names)
            if role != "temp":
                message = f"'{word}' is up to the tuner, so it cannot size the `{role}` '{name}'"
                self.scope.error(message, word.span, "use a `param` or a `const`")
        clear = initial and self._clear_value(self.expressions.resolve(initial), element, role)
        size = self._sizes(sizes, name)
        stored = element.stored(half=self.floats.half)
        is_narrow_float = stored.is_narrow and stored.type.base == "float"
        precision = "mediump" if self.floats.mediump and is_narrow_float else "highp"
        object_ = n.Object(
            str(name), role, storage, stored, size, clear, name.span, stored != element, precision
        )
        self.scope.declare(object_.name, object_, name.span)
        for size_name, value in zip(size_names, build.padded(size), strict=True):
            self.scope.declare(size_name, ObjectSize(object_, value), name.span)
        self.objects.append(object_)

    def _clear_value(self, value: n.Expr, element: Element, role: str) -> int | float:
        number, *others = flatten(evaluate(value))
        low, high = (0, 1) if element.channel == UNORM8 else element.channel.range
        is_bounded = element.type.is_integer or element.channel == UNORM8
        if role not in ("out", "temp"):
            self.scope.error(f"an `{role}` object gets its values from the host", value.span)
        elif number is None or any(other != number for other in others):
            self.scope.error("an object is cleared to one constant number", value.span, "write = 0")
        elif (is_bounded and not low <= number <= high) or (element.type.is_integer and number % 1):
            self.scope.error(f"{number} does not fit in a {element}", value.span)
        elif element.type.is_integer:
            return int(number)
        else:
            constancy.refuse_overflow(self.scope, value, cast(number, "float"))
            return float(number)
        return 0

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

    def _kernel(self, tree: Tree, *, in_repeat: bool) -> n.Kernel:
        name, sizes, workgroup, body = tree.children
        # Each kernel gets a file, and some file systems ignore case.
        if name.lower() in self.kernel_names:
            self.scope.error(f"there is already a kernel '{name}'", name.span, "rename it")
        self.kernel_names.add(name.lower())
        with self.scope.es_errors.ignored():
            grid = self._sizes(sizes, name, in_repeat=in_repeat)
            group = workgroup and self._workgroup(workgroup.children[0], name)
        with self.scope.nested():
            statements = self.statements.body(body, None)
        return n.Kernel(str(name), grid, group, (), (), statements, span=name.span)

    def _workgroup(self, listed: Tree, kernel: Word) -> n.Triple:
        given = self.expressions.each(listed)
        sizes = [constancy.positive_constant(self.scope, size, "a group's size") for size in given]
        known = [size for size in sizes if isinstance(size, int)]
        if len(sizes) > 3 or known != sizes:
            self.scope.error("a work group is one to three constant integers", kernel.span)
        x, y, z, *_ = *known, 1, 1, 1
        return x, y, z

    def _repeat(self, keyword: Word, count: Tree, *kernels: Tree) -> None:
        if self.scope.names["iteration"] is not ITERATION:
            fix = "rename your own 'iteration'"
            self.scope.error("`repeat` needs the name 'iteration' for its count", keyword.span, fix)
        with self.scope.es_errors.ignored():
            times = constancy.size(self.scope, self.expressions.resolve(count))
        resolved = tuple(self._kernel(kernel, in_repeat=True) for kernel in kernels)
        self.stages.append(n.Stage(resolved, replace(times, span=keyword.span)))
