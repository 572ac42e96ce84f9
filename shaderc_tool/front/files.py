"""Resolves a kernel file with its calls. Each call is expanded where it stands.

A callee is resolved anew for each call, with the caller's objects under its own names and with
formulas for its parameters. So every rule holds for what the call really gives, and no later stage
knows of calls.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from shaderc_tool.diagnostics.errors import CompileError, suggestion
from shaderc_tool.diagnostics.source import Span
from shaderc_tool.front import formulas, messages
from shaderc_tool.front.arguments import Arguments, GivenObject, Interface
from shaderc_tool.front.call_sites import errors_called_at, tree_called_at
from shaderc_tool.front.declarations import TopLevel
from shaderc_tool.front.fills import Fill
from shaderc_tool.front.imports import ParsedFile, library_names
from shaderc_tool.front.options import FrontOptions
from shaderc_tool.front.parse import Tree, Word, first_span, words_in
from shaderc_tool.front.scope import Scope, Unsized
from shaderc_tool.front.size_formulas import are_equal
from shaderc_tool.front.statements import words
from shaderc_tool.front.whole import Whole
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.printer import show
from shaderc_tool.ir.types import Struct


class _Known(NamedTuple):
    """What all files know of each other."""

    interfaces: dict[ParsedFile, Interface]
    structs: dict[object, Struct]


def resolve(file: ParsedFile, tuned: Mapping[str, int], options: FrontOptions) -> n.Module:
    """The checked module, with `tuned` as the values of its `tune` constants."""
    return _resolved(file, Whole(tuned, options), _Known({}, {}))[0]


def require_kernel(module: n.Module, file: ParsedFile) -> None:
    if not module.kernels:
        fix = "add one, as in `kernel copy[N] { $dst[gid.x] = $src[gid.x]$$; }`"
        raise CompileError("the file has no kernel", Span(file.source, 0, 1), fix)


def _resolved(file: ParsedFile, whole: Whole, known: _Known) -> tuple[n.Module, Interface]:
    on_its_own = whole.options._replace(saved_temps=frozenset())
    for imported, wanted_at in file.imports.values():
        if imported not in known.interfaces:
            with errors_called_at(wanted_at):
                module, interface = _resolved(imported, Whole({}, on_its_own), known)
            if not module.kernels:
                message = f"'{Path(imported.source.path).name}' has no kernel to call"
                raise CompileError(message, wanted_at, "for its functions, `#include` it")
            known.interfaces[imported] = interface
    whole.identifiers.update(*(each.identifiers for each in file.with_imports()))
    whole.labels.update(name.lower() for name in file.kernel_names)
    top = _KernelFile(file, whole, known)
    top.add_all(file.tree)
    module = whole.module(is_kernel_file=True)
    own = [each for each in top.scope.top_level.maps[0].values() if isinstance(each, n.Object)]
    interface = Interface(
        {object_.name: object_ for object_ in own if object_.role != "temp"},
        {param.symbol.name: param for param in module.params},
        frozenset(name for name in module.tunables if name in top.settable),
    )
    return module, interface


class _KernelFile(TopLevel):
    def __init__(self, file: ParsedFile, whole: Whole, known: _Known) -> None:
        super().__init__(Scope(has_extensions=bool(file.preprocessed.extensions)), whole)
        self.file, self.known = file, known
        self.scope.struct_by_content = known.structs
        self.scope.imported_names = file.imports.keys()

    def add_all(self, tree: Tree) -> None:
        for item in tree.children:
            self.add(item)
        self.finish(self.file.preprocessed, self.file.identifiers)

    def add(self, item: Tree) -> None:
        match item.data:
            case "import":
                pass  # it was read with the file
            case "let":
                with self.scope.es_errors.ignored():
                    self._let(*item.children)
            case "unsized":
                self._unsized(*item.children)
            case "invocation":
                self._invocation(*item.children)
            case "repeat":
                self._repeat(item)
            case _:
                super().add(item)

    def _repeat(self, tree: Tree) -> None:
        """A `let` in it may use its counter, and so ends with it."""
        names = self.scope.top_level
        lets = {item.children[1] for item in tree.children[3:] if item.data == "let"}
        own = [name for name in lets if name not in names]
        super().add(tree)
        for name in own:
            names.pop(name, None)
            self.tune_dependent.discard(name)

    def _let(self, specifier: Tree, name: Word, tree: Tree) -> None:
        type_, value = self.expressions.type(specifier), self.expressions.resolve(tree)
        symbol = n.Symbol(
            str(name), n.Kind.PARAM, type_, self.scope.qualified((), type_), name.span
        )
        formula = formulas.checked(self.scope, value, type_, name)
        if evaluate(value) is None:
            self._bind(symbol, formula)
        else:
            self.whole.globals.append(constant := formulas.as_constant(symbol, formula))
            self.scope.declare(name, constant.symbol, name.span)
        if self.tune_dependent.intersection(words_in(tree)):
            self.tune_dependent.add(name)

    def _bind(self, symbol: n.Symbol, formula: n.Expr) -> None:
        if evaluate(formula) is not None:
            self.whole.globals.append(constant := formulas.as_constant(symbol, formula))
            formula = build.expr(constant.symbol)
        self.scope.declare(symbol.name, symbol, symbol.span)
        self.scope.formulas[symbol] = formula

    def _unsized(
        self, role: Tree, external: Word | None, storage: Tree | None, *names: Word
    ) -> None:
        if words(role) != ("temp",) or external:
            message = f"'{names[-1]}' has no size, and only a `temp` takes one from a call"
            fix = f"write `{words(role)[0]} vec4 {names[-1]}[W, H];`"
            self.scope.error(message, names[-1].span, fix)
        for name in names:
            meaning = Unsized(self._private_name(name), "".join(words(storage)) or None, name.span)
            self.scope.declare(name, meaning, name.span)

    def _private_name(self, name: str) -> str:
        return str(name)

    def _invocation(self, qualifiers: Tree, name: Word, listed: Tree | None) -> None:
        given = listed.children if listed else []
        if qualifiers.children:
            self.scope.error("a call takes no qualifier", first_span(qualifiers))
        if name in self.file.imports:
            self._call(name, self.file.imports[name].file, given)
        elif name == "swap":
            self.steps.swap(name, given)
        elif name in messages.NAMES:
            self.scope.error(f"`{name}` stands only in code", name.span, "move it into a kernel")
        elif name in self.file.kernel_names:
            hint = "remove this line; to run a kernel several times, use `repeat`"
            self.scope.error(f"the kernel '{name}' runs where it is declared", name.span, hint)
        else:
            library = f"add `import <{name}>;`" if name in library_names() else None
            fix = library or suggestion(name, self.file.imports, f'add `import "{name}.tmpl";`')
            self.scope.error(f"no file was imported as '{name}'", name.span, fix)
            CompileError.raise_for(self.scope.errors)  # as what it would write has no size

    def _call(self, name: Word, file: ParsedFile, listed: list[Tree]) -> None:
        arguments = Arguments(self.expressions, name, self.known.interfaces[file], listed)
        CompileError.raise_for(self.scope.errors)
        callee = _Callee(file, self.whole, self.known, arguments)
        callee.add_all(tree_called_at(file.tree, name.span))
        values = (argument.children[2] for argument in listed)
        given = {word for value in values for word in words_in(value)}
        depends_on_tuning = not self.tune_dependent.isdisjoint(given | {f"{w}_w" for w in given})
        for word, object_ in callee.newly_sized:
            del self.scope.top_level[word]
            self.name_object(word, object_, depends_on_tuning=depends_on_tuning)


class _Callee(_KernelFile):
    """A file, as one call of it sees it."""

    def __init__(self, file: ParsedFile, whole: Whole, known: _Known, arguments: Arguments) -> None:
        self.label = whole.label_for_call(arguments.callee)
        super().__init__(file, whole, known)
        self.arguments = arguments
        self.newly_sized: list[tuple[Word, n.Object]] = []  # the caller's `temp` objects

    def kernel_name(self, name: str) -> str:
        return self.label if len(self.file.kernel_names) == 1 else f"{self.label}.{name}"

    def _private_name(self, name: str) -> str:
        return self.whole.new_name(f"{self.label}_{name}")

    def add_param(self, param: n.Param) -> None:
        value = self.arguments.values.get(param.symbol.name, param.default)
        assert value  # the arguments were found complete
        self._bind(param.symbol, value)

    def add_tunable(self, name: str, choices: tuple[int, ...]) -> int:
        if name in self.arguments.pinned:
            return self.arguments.pinned[name]
        names, key = self.whole.tune_names, (self.file, str(name))
        if key not in names:
            names[key] = self.whole.new_name(f"{self.arguments.callee}_{name}")
        return super().add_tunable(names[key], choices)

    def add_object(self, declared: n.Object) -> n.Object:
        given = self.arguments.objects.get(declared.name)
        if given and isinstance(given.meaning, n.Object):
            self._match_sizes(given, given.meaning, declared)
            return self._cleared_here(given.meaning, declared)
        if given and isinstance(unsized := given.meaning, Unsized):
            storage = unsized.storage or declared.storage
            object_ = replace(declared, name=unsized.name, storage=storage, span=unsized.span)
        else:
            object_ = replace(declared, name=self._private_name(declared.name))
        if declared.role == "inout":  # state that the call leaves to the callee
            return super().add_object(object_)
        # The host clears once for an execution, and a repeated call needs it for each round.
        is_repeating = self.whole.stages.is_repeating
        object_ = replace(object_, role="temp", clear=None if is_repeating else declared.clear)
        object_ = super().add_object(object_)
        if given:
            self.newly_sized.append((given.word, object_))
        return self._cleared_here(object_, declared) if is_repeating else object_

    def _match_sizes(self, given: GivenObject, object_: n.Object, own: n.Object) -> None:
        callee, word = self.arguments.callee, given.word
        for axis, size, due in zip(
            ("width", "height", "depth"), object_.size, own.size, strict=False
        ):
            if (verdict := are_equal(size, due)) is None:
                what = f"the {axis} of '{word}' less what '{callee}' needs for '{own.name}'"
                difference = build.binary("-", size, due)
                check = n.SizeCheck(
                    f"{what}, {show(difference)},", difference, word.span, self.whole.stages.counts
                )
                self.whole.size_checks.append(check)
            elif not verdict:
                self.scope.error(
                    f"the {axis} of '{word}' is {show(size)}, but '{callee}' needs {show(due)}"
                    f" for '{own.name}'",
                    word.span,
                    "correct its size, or the call's other arguments",
                )

    def _cleared_here(self, object_: n.Object, own: n.Object) -> n.Object:
        """Adds a kernel that fills the object, if the callee declares it with `= value`."""
        if own.clear is not None:
            name, fill = f"{self.label}.clear.{own.name}", Fill(object_, own.clear)
            self.whole.fills[name] = fill
            self.whole.stages.add_kernel(fill.kernel(name, own.span))
        return object_
