"""Matches the arguments of a call with the objects and parameters of the file that it calls."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from shaderc_tool.diagnostics.errors import counted, suggestion
from shaderc_tool.front import formulas
from shaderc_tool.front.expressions import Expressions
from shaderc_tool.front.parse import Tree, Word, first_span
from shaderc_tool.front.scope import Unsized
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.elements import FLOAT32, Element
from shaderc_tool.ir.types import INT


class Interface(NamedTuple):
    """What a call may name."""

    objects: Mapping[str, n.Object]
    params: Mapping[str, n.Param]
    tunables: frozenset[str]


class GivenObject(NamedTuple):
    word: Word  # the caller's name for it
    meaning: n.Object | Unsized


class Arguments:
    """Those of one call, by the callee's names. What is wrong goes to the caller's errors."""

    def __init__(
        self, caller: Expressions, callee: Word, interface: Interface, listed: list[Tree]
    ) -> None:
        self.scope, self.expressions = caller.scope, caller
        self.callee, self.interface = callee, interface
        self.objects: dict[str, GivenObject] = {}
        self.values: dict[str, n.Expr] = {}
        self.pinned: dict[str, int] = {}  # `tune` constants
        errors_before = len(self.scope.errors)
        for argument in listed:
            self._add(argument)
        if len(self.scope.errors) == errors_before:
            self._take_sizes_from_objects()
            self._check_complete()

    def _add(self, argument: Tree) -> None:
        objects, params, tunables = self.interface
        match argument:
            case Tree("assign", [Tree("name", [name]), "=", value]):
                pass
            case _:
                example = f"{self.callee}({next(iter([*objects, *params]), 'name')} = …)"
                self.scope.error(
                    "an argument needs a name", first_span(argument), f"write {example}"
                )
                return
        if name in self.objects or name in self.values or name in self.pinned:
            self.scope.error(f"'{name}' is given twice", name.span, "remove one")
        elif name in objects:
            self._add_object(name, value)
        elif name in params:
            self.values[name] = self._formula(name, value)
        elif name in tunables:
            pinned = evaluate(self._formula(name, value))
            if pinned is None:
                message = f"'{name}' is a `tune` constant, so its value must be a constant"
                self.scope.error(message, first_span(value))
            self.pinned[name] = pinned or 0
        else:
            known = [*objects, *params, *sorted(tunables)]
            message = f"'{self.callee}' has no object or parameter '{name}'"
            self.scope.error(
                message, name.span, suggestion(name, known, f"it has {', '.join(known)}")
            )

    def _formula(self, name: Word, value: Tree) -> n.Expr:
        param = self.interface.params.get(name)
        with self.scope.es_errors.ignored():
            resolved = self.expressions.resolve(value)
        return formulas.checked(self.scope, resolved, param.symbol.type if param else INT, name)

    def _add_object(self, name: Word, value: Tree) -> None:
        if value.data == "dollars":  # as a function takes an object
            value = value.children[1]
        word = value.children[0] if value.data == "name" else None
        meaning = self.scope.names.get(word or "")
        if not (word and isinstance(meaning, n.Object | Unsized)):
            known = [k for k, m in self.scope.names.items() if isinstance(m, n.Object | Unsized)]
            advice = "name an object that is declared above"
            if word and meaning is None and self.interface.objects[name].role == "out":
                advice = f"add `temp {word};` above, to keep the result"
            fix = suggestion(word or "", known, advice)
            self.scope.error(f"'{name}' of '{self.callee}' takes an object", first_span(value), fix)
            return
        given, due = GivenObject(word, meaning), self.interface.objects[name]
        if problem := self._mismatch(given, due):
            self.scope.error(problem[0], word.span, problem[1])
        self.objects[name] = given

    def _mismatch(self, given: GivenObject, due: n.Object) -> tuple[str, str] | None:
        word, object_ = given
        callees = f"'{due.name}' of '{self.callee}'"
        for other, (_, meaning) in self.objects.items():
            if meaning is object_ and {due.role, self.interface.objects[other].role} != {"in"}:
                return f"'{word}' is given as both '{other}' and '{due.name}'", "use two objects"
        if isinstance(object_, Unsized):
            if due.role == "out":
                return None
            message = f"{callees} is read, but no call has written '{word}' yet"
            return message, "write it first, or declare its element and size"
        if object_.role == "in" and due.role != "in":
            message = f"{callees} is written, but '{word}' is declared `in`"
            return message, "declare it `inout`, or give a `temp` or an `out` object"
        if (element := _declared_element(object_)) != (due_element := _declared_element(due)):
            if str(element) == str(due_element):
                message = f"{callees} holds {element}, which the two files declare differently"
                return message, formulas.ONE_DECLARATION
            message = f"{callees} holds {due_element}, but '{word}' holds {element}"
            if due.role == "inout" or not _converts(element, due_element):
                return message, "declare both alike, or convert it in a kernel"
            if due.role == "in":
                code = _conversion(word, object_, due_element, is_input=True)
                return message, f"convert it above the call, and give the `temp`: {code}"
            code = _conversion(word, object_, due_element, is_input=False)
            return message, f"give it a `temp`, and convert that below the call: {code}"
        if len(object_.size) != len(due.size):
            message = f"{callees} has {counted(len(due.size), 'size')}, but '{word}' has"
            return f"{message} {len(object_.size)}", "declare both with as many sizes"
        return None

    def _take_sizes_from_objects(self) -> None:
        """In the callee's order, so that its inputs decide and its outputs are checked."""
        for name, due in self.interface.objects.items():
            if name in self.objects and isinstance(given := self.objects[name].meaning, n.Object):
                for size, value in zip(due.size, given.size, strict=True):
                    if isinstance(size, n.Construct):  # of a `uint` parameter
                        size = size.arguments[0]
                    if isinstance(size, n.Name):
                        self.values.setdefault(size.symbol.name, build.convert(value, size.type))

    def _check_complete(self) -> None:
        objects, params, _ = self.interface
        missing = [
            name
            for name, due in objects.items()
            if name not in self.objects and due.role != "out" and due.start is None
        ]
        if not missing:  # as the objects may give parameters
            missing = [n for n, p in params.items() if n not in self.values and not p.default]
        if missing:
            listed = ", ".join(f"'{name}'" for name in missing)
            fix = f"add the argument `{missing[0]} = …`"
            self.scope.error(f"this call of '{self.callee}' lacks {listed}", self.callee.span, fix)


def _converts(one: Element, other: Element) -> bool:
    return not (one.record or other.record) and one.components == other.components


def _conversion(name: str, object_: n.Object, due: Element, *, is_input: bool) -> str:
    """Code that copies between the object and a `temp` of the element that is due."""
    rank, temp = len(object_.size), f"{name}_{due}"
    sizes = ", ".join(f"${name}_{axis}$" for axis in "whd"[:rank])
    source, target = (name, temp) if is_input else (temp, name)
    cell = ("gid.x", "gid.xy", "gid")[rank - 1]
    value = f"${source}[{cell}]$"
    if due.type != object_.element.type:
        value = f"{(due if is_input else object_.element).type}({value})"
    kernel = f"kernel to_{target}[{sizes}] {{ ${target}[{cell}] = {value}$; }}"
    return f"`temp {due} {temp}[{sizes}];` and `{kernel}`"


def _declared_element(object_: n.Object) -> Element:
    return object_.element._replace(channel=FLOAT32) if object_.is_halved else object_.element
