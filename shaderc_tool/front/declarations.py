"""Resolves the top level of a file, one declaration after the other."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace

from shaderc_tool.front import functions, interpolation, objects, parameters
from shaderc_tool.front.object_functions import ObjectFunction, takes_objects
from shaderc_tool.front.parse import Tree, Word, first_span, words_in
from shaderc_tool.front.preprocess import Preprocessed
from shaderc_tool.front.scope import Scope, sizes_by_name
from shaderc_tool.front.stages import Steps
from shaderc_tool.front.statements import Statements
from shaderc_tool.front.unset_locals import start_value
from shaderc_tool.front.whole import Whole
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.records import holds_struct
from shaderc_tool.ir.types import INT
from shaderc_tool.ir.walk import symbols

_IN_PLACE_OF = {
    "layout": "declare objects as `in vec4 src[W, H];` and groups as `workgroup(8, 8)`",
    "uniform": "declare it as `param float gain = 1.0;`",
}


def _interface_words(item: Tree) -> list[Word]:
    qualifiers = (
        item.children[0] if item.data in ("global", "local_size", "interface_block") else None
    )
    return [word for word in words_in(qualifiers) if word in ("layout", "uniform", "buffer")]


class TopLevel:
    """What kernel files and plain shaders have in common."""

    writes_main = True

    def __init__(self, scope: Scope, whole: Whole) -> None:
        self.scope, self.whole = scope, whole
        scope.errors = whole.errors
        scope.keeps_messages = whole.options.keeps_messages
        if whole.options.mediump:
            scope.default_precision["float"] = "mediump"
        self.statements = Statements(scope)
        self.expressions = self.statements.expressions
        self.steps = Steps(self.statements, whole.stages, whole.size_checks, self.kernel_name)
        self.settable: set[str] = set()  # the parameters and `tune` constants
        # The constants, structs and object sizes that depend on a `tune` constant.
        self.tune_dependent: set[str] = set()

    def kernel_name(self, name: str) -> str:
        return str(name)

    def finish(self, preprocessed: Preprocessed, identifiers: Collection[str]) -> None:
        for name, span in preprocessed.undefined_in_conditions:
            if name in self.settable:
                message = f"#if cannot see '{name}', which is set after preprocessing"
                self.scope.error(message, span, "use a plain `if`, or a macro with -D")
        for text, span in preprocessed.extensions:
            self.whole.extensions.setdefault(text, span)
        extensions = [text for text, _ in preprocessed.extensions]
        self.whole.es_errors += self.scope.es_errors.remaining(extensions, identifiers)
        self.whole.structs |= dict.fromkeys(self.scope.structs)

    def interface(self, item: Tree) -> None:
        """A declaration such as a plain shader has."""
        word = next(iter(_interface_words(item)), None)
        fix = _IN_PLACE_OF.get(word or "", _IN_PLACE_OF["layout"])
        fix = next(filter(None, map(interpolation.in_place_of_type, words_in(item))), fix)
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
            case "function" | "prototype":
                self._function(functions.FunctionTree(*item.children))
            case "global":
                known = len(self.scope.structs)
                declared = self.statements.variables(item, n.Kind.GLOBAL)
                self.whole.globals += map(self._with_start_value, declared)
                for declaration in declared:
                    if self.tune_dependent & {s.name for s in symbols(declaration)}:
                        self.tune_dependent.add(declaration.symbol.name)
                if self.tune_dependent.intersection(words_in(item)):
                    self.tune_dependent.update(each.name for each in self.scope.structs[known:])
            case "precision":
                self.statements.set_precision(item)
            case _:
                self.scope.error("this is only for kernel files", first_span(item))

    def _add_repeated(self, item: Tree) -> None:
        if item.data in ("kernel", "repeat", "invocation", "let"):
            self.add(item)
        else:
            message = "a `repeat` holds only kernels, calls, `swap`, `let` and `repeat`"
            self.scope.error(message, first_span(item), "move this above the outermost `repeat`")
            if item.data in ("object", "unsized"):  # so that its uses are no errors too
                self.add(item)

    def _with_start_value(self, declaration: n.Declare) -> n.Declare:
        """A global with no initialiser starts at zero, as a local that may be read unset does."""
        symbol = declaration.symbol
        is_unset = not declaration.value and "const" not in symbol.qualifiers
        if is_unset and symbol.kind is n.Kind.GLOBAL and self.writes_main:
            return replace(declaration, value=start_value(symbol))
        return self.scope.spelled_out(declaration)

    def _param(self, qualifiers: Tree, specifier: Tree, declarator: Tree) -> None:
        param = parameters.declared(self.statements, qualifiers, specifier, declarator)
        if holds_struct(param.symbol.type):
            self._refuse_tuned(words_in(specifier), f"the parameter '{param.symbol.name}'")
        self.settable.add(param.symbol.name)
        self.add_param(param)

    def _refuse_tuned(self, given: Iterable[Word], sized: str) -> None:
        """For what the host sees, whose size it must know."""
        for word in given:
            if word in self.tune_dependent:
                message = f"'{word}' is up to the tuner, so it cannot size {sized}"
                self.scope.error(message, word.span, "use a `param` or a `const`")

    def add_param(self, param: n.Param) -> None:
        self.scope.declare(param.symbol.name, param.symbol, param.symbol.span)
        self.whole.params.append(param)

    def _tune(self, specifier: Tree, name: Word, braces: Tree) -> None:
        if self.expressions.type(specifier) != INT:
            self.scope.error("a `tune` constant must be an int", name.span)
        items = [item for item in braces.children[1:] if item.data != "braces"]
        values = [
            parameters.constant(self.scope, self.expressions.resolve(item), INT, name)
            for item in items
        ]
        choices = tuple(dict.fromkeys(evaluate(value) for value in values if value)) or (1,)
        value = build.expr(self.add_tunable(name, choices))
        symbol = n.Symbol(str(name), n.Kind.GLOBAL, INT, ("const",), name.span, value)
        self.scope.declare(symbol.name, symbol, name.span)
        self.scope.has_tunables = True
        self.settable.add(symbol.name)
        self.tune_dependent.add(symbol.name)
        self.whole.globals.append(n.Declare(symbol, value, span=name.span))

    def add_tunable(self, name: str, choices: tuple[int, ...]) -> int:
        """Gives its value in this module."""
        self.whole.tunables[str(name)] = choices
        return self.whole.tuned.get(name, choices[0])

    def _object(self, tree: objects.ObjectTree) -> None:
        declared = objects.declared(self.expressions, tree, self.whole.options)
        tuned = [word for word in words_in(tree.sizes) if word in self.tune_dependent]
        if declared.role != "temp":
            self._refuse_tuned([tree.element, *tuned], f"the `{declared.role}` '{tree.name}'")
        object_ = self.add_object(declared)
        self.name_object(tree.name, object_, depends_on_tuning=bool(tuned))
        interpolation.declare_wrap(self.scope, object_, tree.name, tree.wrap)

    def add_object(self, declared: n.Object) -> n.Object:
        """Gives the object that the declaration stands for."""
        if declared.role == "temp" and declared.name in self.whole.options.saved_temps:
            declared = replace(declared, role="out", is_saved_temp=True)
        self.whole.objects.append(declared)
        return declared

    def name_object(self, name: Word, object_: n.Object, *, depends_on_tuning: bool) -> None:
        self.scope.declare(str(name), object_, name.span)
        for size_name, size in sizes_by_name(name, object_).items():
            self.scope.declare(size_name, size, name.span)
            if depends_on_tuning:
                self.tune_dependent.add(size_name)

    def _function(self, tree: functions.FunctionTree) -> None:
        if tree.name == "main" and self.writes_main:
            fix = "write `kernel name[X] { … }`"
            self.scope.error("the compiler writes main", tree.name.span, fix)
        if self.writes_main and takes_objects(self.scope, tree):
            ObjectFunction(self.statements, tree, self.whole.functions).declare()
        else:
            functions.add(self.statements, tree, self.whole.functions)
