"""The rules of the IR, which the tests check after every pass."""

from __future__ import annotations

from collections.abc import Iterable

from shaderc_tool.analysis.dump import dump
from shaderc_tool.analysis.effects import EffectsWithCalls, own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.intrinsics import FUNCTIONS
from shaderc_tool.ir.places import place_of, targets
from shaderc_tool.ir.printer import show
from shaderc_tool.ir.signatures import may_be_same
from shaderc_tool.ir.types import BOOL, INT, UNKNOWN, VOID, Type
from shaderc_tool.ir.walk import declared_by, symbols, walk


class InvalidKernelError(AssertionError):
    """A pass broke a rule. That is our bug, never the user's."""


def verify(kernel: n.Kernel, *, after: str = "") -> None:
    if verify in kernel.facts:
        return
    try:
        _Verifier().kernel(kernel)
    except InvalidKernelError as error:
        raise InvalidKernelError(f"after {after or 'a pass'}: {error}\n{dump(kernel)}") from None
    kernel.facts[verify] = True


def _require(holds: object, rule: str, subject: n.Expr | n.Symbol | None = None) -> None:
    if not holds:
        shown = show(subject) if isinstance(subject, n.Expr) else subject.name if subject else ""
        raise InvalidKernelError(f"{rule}: {shown}" if shown else rule)


def _require_type(value: n.Expr, due: Type) -> None:
    if value.type != due:
        _require(may_be_same(value.type, due), f"{due} is due, not {value.type}", value)


class _Verifier:
    def __init__(self) -> None:
        self.effects = EffectsWithCalls(())
        self.declared: set[n.Symbol] = set()
        self.visible: set[n.Symbol] = set()
        self.result: Type = VOID

    def kernel(self, kernel: n.Kernel) -> None:
        for declaration in kernel.globals:
            self._declare(declaration.symbol)
        for function in kernel.functions:
            self.result = function.symbol.type
            self._body(function.body, function.parameters)
            self.effects.add(function)
        self.result = VOID
        for declaration in kernel.globals:
            if declaration.value:
                self._expression(declaration.value)
                _require_type(declaration.value, declaration.symbol.type)
        self._body(kernel.body)
        _require(own_effects(kernel).jumps <= {"return"}, "`break` and `continue` stand in loops")

    def _declare(self, symbol: n.Symbol) -> None:
        _require(symbol not in self.declared, "a variable is declared once", symbol)
        self.declared.add(symbol)
        self.visible.add(symbol)

    def _body(
        self, body: n.Body, own: Iterable[n.Symbol] = (), *, has_labels: bool = False
    ) -> None:
        for symbol in (own := list(own)):
            self._declare(symbol)
        for statement in body:
            _require(has_labels or not isinstance(statement, n.Case), "a label stands in a switch")
            self._statement(statement)
        self.visible.difference_update(own, map(declared_by, body))

    def _statement(self, node: n.Statement) -> None:
        _require(type(node).__module__ == n.__name__, "a statement is a node of the IR")
        if isinstance(node, n.Loop):
            self._loop(node)
            return
        for part in node.children:
            if isinstance(part, n.Expr):
                self._expression(part, is_invoked=isinstance(node, n.Invoke))
        match node:
            case n.Declare(symbol, value):
                if value:
                    _require_type(value, symbol.type)
                self._declare(symbol)
            case n.Assign():
                self._assign(node)
            case n.Invoke():
                self._invoke(node)
            case n.Block(body):
                self._body(body)
            case n.If(condition, then, otherwise):
                _require_type(condition, BOOL)
                self._body(then)
                self._body(otherwise)
            case n.For():
                self._for(node)
            case n.Switch(_, body):
                self._body(body, has_labels=True)
            case n.Jump("return", value):
                _require_type(value or n.Literal(0, type=VOID), self.result)

    def _assign(self, node: n.Assign) -> None:
        variable = place_of(node.target)
        _require(variable, "a target is a variable or a cell")
        _require_type(build.new_value(node), node.target.type)
        is_constant = isinstance(variable, n.Symbol) and "const" in variable.qualifiers
        _require(not is_constant, "a constant stays", node.target)
        if isinstance(node, n.Reduce):
            is_apart = isinstance(variable, n.Symbol) and variable not in symbols(node.value)
            _require(node.op and is_apart, "a reduction adds to a variable what is apart from it")

    def _invoke(self, node: n.Invoke) -> None:
        for target, mode in targets(node.call):
            if mode != "atomic" and UNKNOWN not in (node.call.type, target.type):
                _require(isinstance(target, n.Name), "an `out` argument is a variable", target)
        if node.result:
            _require_type(node.call, node.result.type)
            self._declare(node.result)

    def _for(self, loop: n.For) -> None:
        _require(loop.counter.type == INT, "a counter is an int", loop.counter)
        for part in loop.start, loop.end, loop.step:
            _require_type(part, INT)
        self._body(loop.body, [loop.counter])
        fixed = {loop.counter, *self.effects.of(loop.end, loop.step).reads}
        written = self.effects.of(*loop.body).writes
        _require(fixed.isdisjoint(written), "a count is fixed", loop.counter)

    def _loop(self, loop: n.Loop) -> None:
        for statement in loop.start:
            self._statement(statement)
        self._expression(loop.condition)
        _require_type(loop.condition, BOOL)
        self._body(loop.body)
        self._body(loop.step)
        _require(not own_effects(*loop.step).jumps, "a step has no jumps")
        self.visible.difference_update(map(declared_by, loop.start))

    def _expression(self, root: n.Expr, *, is_invoked: bool = False) -> None:
        for node in walk(root):
            _require(type(node).__module__ == n.__name__, "an expression is a node of the IR")
            if isinstance(node, n.Name) and node.symbol.kind not in (n.Kind.PARAM, n.Kind.BUILTIN):
                _require(node.symbol in self.visible, "a variable is declared before its use", node)
            elif isinstance(node, n.Binary):
                _require_type(node, build.binary(node.op, node.left, node.right).type)
            elif isinstance(node, n.Select):
                _require_type(node.condition, BOOL)
                _require_type(node.then, node.otherwise.type)
            elif isinstance(node, n.Call):
                self._call(node, is_invoked=is_invoked and node is root)

    def _call(self, call: n.Call, *, is_invoked: bool) -> None:
        known = self.effects.of_function
        _require(all(callee in known for callee in call.callees), "a callee comes first", call)
        if not is_invoked and call.type != UNKNOWN:
            is_pure = all(mode == "in" for mode in call.modes)
            is_pure &= all(known[callee].is_pure for callee in call.callees)
            is_pure &= bool(call.callees) or not FUNCTIONS[call.name].has_effects
            _require(is_pure, "an expression has no effects", call)
