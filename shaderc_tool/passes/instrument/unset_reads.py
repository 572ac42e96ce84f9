"""Finds reads of what was never written, in arrays and in `shared` variables.

    float a[4]; a[i] = x; y = a[j];
        →   float a[4], unset[4] = all ones; a[i] = x; unset[i] = 0.0;
            if (unset[j] != 0.0) count(); y = a[j];

A shadow has its variable's type, so the same subscripts and fields find any part of it. Copying an
array or a struct, as a call does, is no fault: the shadow is copied with it. `shared` variables
need no shadows, since their marks tell which cells were written.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from shaderc_tool.front.effectful import Evaluate
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import zero
from shaderc_tool.ir.intrinsics import calls_extension
from shaderc_tool.ir.places import root_of, subscripts, with_subscripts
from shaderc_tool.ir.types import INT, Array, Numeric, Struct, Type
from shaderc_tool.ir.walk import map_body, map_children, replaced, walk
from shaderc_tool.passes.instrument import MOST_VALUES, Wording
from shaderc_tool.passes.instrument.shared_cells import (
    SharedCells,
    length_of,
    scalar_count,
    variable_of,
)
from shaderc_tool.passes.instrument.shared_memory import overwrites
from shaderc_tool.passes.instrument.tallies import Tallies, after, only_if
from shaderc_tool.passes.instrument.unset_copies import (
    is_aggregate,
    origin_of,
    partly_unset,
    starts_unset,
)

_ARRAY_FIX = "arrays do not start at zero: write the element first, before any copy is made"
_SHARED_FIX = "`shared` memory does not start at zero: write the cell first, then call barrier()"


def check_unset_reads(kernel: n.Kernel, shared: SharedCells, tallies: Tallies) -> n.Kernel:
    """Subscripts are repeated, so they must have no effects."""
    followed = partly_unset(kernel, shared)
    if not (followed or shared) or _involves_extensions(kernel):
        return kernel
    return _Follower(kernel, followed, shared, tallies).checked()


def _involves_extensions(kernel: n.Kernel) -> bool:
    """An extension's function may write what it is given, and its types blur overloads."""
    calls = (node for node in walk(kernel) if isinstance(node, n.Call))
    return any(len(call.callees) > 1 or calls_extension(call) for call in calls)


def _shadow_for(variable: n.Symbol) -> n.Symbol:
    kind = n.Kind.LOCAL if variable.kind is n.Kind.LOCAL else n.Kind.GLOBAL
    qualifiers = () if variable.mode == "in" else (variable.mode,)
    return n.Symbol(f"{variable.name}_unset", kind, variable.type, qualifiers)


class _Follower:
    def __init__(
        self, kernel: n.Kernel, followed: list[n.Symbol], shared: SharedCells, tallies: Tallies
    ) -> None:
        self.kernel = kernel
        self.shared = shared
        self.tallies = tallies
        self.shadows: dict[n.Symbol | None, n.Symbol] = {v: _shadow_for(v) for v in followed}
        self.parameters = {function.symbol: function.parameters for function in kernel.functions}
        self.fillers: dict[object, n.Function] = {}
        self.function: n.Symbol | None = None  # the one that is being changed

    def checked(self) -> n.Kernel:
        kernel = self.kernel
        functions = tuple(map(self._function, kernel.functions))
        self.function = None
        start = [
            build.store(self.shadows[each.symbol], self._at_start(each.symbol, each.value is None))
            for each in kernel.globals
            if each.symbol in self.shadows
        ]
        body = (*start, *map_body(kernel.body, self._visit))
        added = (n.Declare(each) for each in self.shadows.values() if each.kind is n.Kind.GLOBAL)
        return replace(
            kernel,
            globals=(*kernel.globals, *added),
            functions=(*self.fillers.values(), *functions),
            body=body,
        )

    def _function(self, function: n.Function) -> n.Function:
        self.function, parameters, start = function.symbol, [], []
        for parameter in function.parameters:
            parameters.append(parameter)
            if shadow := self.shadows.get(parameter):
                parameters.append(shadow)
                if parameter.mode == "out":
                    start.append(build.store(shadow, self._at_start(parameter, True)))
        body = (*start, *map_body(function.body, self._visit))
        return replace(function, parameters=tuple(parameters), body=body)

    def _visit(self, node: Any) -> Any:
        match node:
            case n.Declare(variable, None) if variable in self.shadows:
                return node, n.Declare(self.shadows[variable], self._at_start(variable, True))
            case n.Declare(variable, n.Expr() as value) | n.Invoke(value, variable) if (
                variable in self.shadows
            ):
                assert variable
                shadow = n.Declare(self.shadows[variable], self._shadow(value))
                return map_children(node, self._unread), shadow
            case n.Jump("return", n.Expr() as value) if self.function in self.shadows:
                result = build.temporary("result", self._unread(value))
                shadow_store = build.store(self.shadows[self.function], self._shadow(value))
                return result, shadow_store, replace(node, value=build.expr(result.symbol))
            case n.Assign():
                return self._assignment(node)
            case n.Call():
                return self._call(node)
            case n.Field(_, build.LENGTH):
                return node
            case n.Expr() if self._is_followed(node):
                return after([self._check(node)], self._unread(node))
        return map_children(node, self._visit)

    def _assignment(self, node: n.Assign) -> n.Body:
        target, value = node.target, node.value
        before = [Evaluate(self._check(target))] if node.op and self._is_followed(target) else []
        if (
            variable_of(target) in self.shared
            and is_aggregate(value.type)
            and self._is_followed(value)
        ):
            # All of the target will count as written, so only a copy of nothing at all is a fault.
            is_unset = build.binary("==", self._shadow(value), self._filled(value.type, True))
            return Evaluate(self._count(value, is_unset)), map_children(node, self._unread)
        if variable_of(target) not in self.shadows:
            return *before, replace(node, target=self._unread(target), value=self._visit(value))
        if is_aggregate(target.type):
            value, unset = self._unread(value), self._shadow(value)
        else:
            value, unset = self._visit(value), zero(target.type)
        return *before, replace(node, value=value), build.store(self._shadow(target), unset)

    def _call(self, call: n.Call) -> n.Expr:
        if call.modes[:1] == ("atomic",):
            target, *rest = call.arguments
            changed = call.with_children((self._unread(target), *map(self._visit, rest)))
            if not self._is_followed(target) or overwrites(call):
                return changed
            # The check goes with an operand, since the atomic must stay the outermost call.
            operands = (*changed.children[1:-1], after([self._check(target)], changed.children[-1]))
            return call.with_children((changed.children[0], *operands))
        if not call.callees or call.callees[0] not in self.parameters:
            return map_children(call, self._visit)
        arguments, modes = [], []
        for parameter, argument in zip(
            self.parameters[call.callees[0]], call.arguments, strict=True
        ):
            if parameter in self.shadows:
                arguments += [self._unread(argument), self._shadow(argument)]
                modes += [parameter.mode, parameter.mode]
            else:
                arguments.append(self._visit(argument))
                modes.append(parameter.mode)
        return replace(call, arguments=tuple(arguments), modes=tuple(modes))

    def _is_followed(self, part: n.Expr) -> bool:
        return variable_of(part) in self.shadows or variable_of(part) in self.shared

    def _unread(self, part: n.Expr) -> Any:
        """Checked, but for the read of the part itself."""
        if variable_of(part):
            return with_subscripts(part, list(map(self._visit, subscripts(part))))
        return self._visit(part)

    def _check(self, part: n.Expr) -> n.Expr:
        if variable_of(part) in self.shared:
            return self._count(part, build.chain("||", self.shared.calls("isUnset", part)))
        all_set = self._filled(part.type, False)
        return self._count(part, build.binary("!=", self._shadow(part), all_set))

    def _count(self, part: n.Expr, is_unset: n.Expr) -> n.Expr:
        root = root_of(part)
        assert isinstance(root, n.Name)
        fix = _SHARED_FIX if root.symbol in self.shared else _ARRAY_FIX
        name, path = root.symbol.name, _path(part)
        problem = f"'{name}' is read {f'at {path} ' if path else ''}before it is written"
        shown = subscripts(part)[:MOST_VALUES]
        count = self.tallies.count("unwritten", name, root.span, Wording(problem, fix), shown)
        return only_if(is_unset, count)

    def _shadow(self, value: n.Expr) -> n.Expr:
        """Not zero in each scalar that was never written. A call's must be read right after it."""
        origin = origin_of(value)
        if origin in self.shadows:
            part: n.Expr = replaced(value, {root_of(value): build.expr(self.shadows[origin])})
            return part
        if origin and origin in self.shared:
            filler = self._filler(value.type, origin, lambda at: self.shared.is_unset(origin, at))
            return build.call(filler, self.shared.first_scalar(value))
        return self._filled(value.type, False)

    def _at_start(self, variable: n.Symbol, lacks_initialiser: bool) -> n.Expr:
        return self._filled(variable.type, lacks_initialiser and starts_unset(variable.type))

    def _filled(self, type_: Type, is_unset: bool) -> n.Expr:
        if isinstance(type_, Numeric) and not is_unset:
            return zero(type_)
        return build.call(self._filler(type_, is_unset, lambda _: build.expr(is_unset)), 0)

    def _filler(self, type_: Type, key: object, is_unset: Callable[[n.Expr], n.Expr]) -> n.Symbol:
        """A function that makes a shadow, given the position of its first scalar."""

        def fill(part: n.Expr, first: n.Expr) -> n.Body:
            if isinstance(part.type, Array):
                at, stride = build.local("at", INT), scalar_count(part.type.element, self.kernel)
                offset = build.binary("+", first, build.binary("*", at, stride))
                start, end, step = map(build.expr, (0, length_of(part.type, self.kernel), 1))
                return (
                    build.as_loop(n.For(at, start, end, step, fill(build.index(part, at), offset))),
                )
            if isinstance(part.type, Struct):
                stores: list[n.Statement] = []
                for name, member in part.type.members.items():
                    stores += fill(build.field(part, name), first)
                    first = build.plus(first, scalar_count(member.type, self.kernel))
                return tuple(stores)
            assert isinstance(part.type, Numeric)
            flags = (is_unset(build.plus(first, at)) for at in range(part.type.components))
            scalars = [build.convert(flag, Numeric(part.type.base)) for flag in flags]
            return (build.store(part, build.construct(part.type, *scalars)),)

        if (type_, key) not in self.fillers:
            first, shadow = build.local("first", INT), build.local("shadow", type_)
            body = fill(build.expr(shadow), build.expr(first))
            self.fillers[type_, key] = n.Function(
                n.Symbol(f"shadow{len(self.fillers)}", n.Kind.FUNCTION, type_),
                (first,),
                (n.Declare(shadow), *body, n.Jump("return", build.expr(shadow))),
            )
        return self.fillers[type_, key].symbol


def _path(part: n.Expr) -> str:
    """`[{0}].mass` for `bodies[i].mass`"""
    if isinstance(part, n.Field):
        return f"{_path(part.base)}.{part.name}"
    if isinstance(part, n.Index):
        earlier = len(subscripts(part.base))
        return _path(part.base) + (f"[{{{earlier}}}]" if earlier < MOST_VALUES else "[…]")
    return ""
