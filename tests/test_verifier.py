"""The verifier rejects a breach of each rule of the IR. No kernel text can break one."""

from dataclasses import replace

import pytest

import shaderc_tool as gs
from shaderc_tool import pipeline
from shaderc_tool.analysis.verify import InvalidKernelError, verify
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import FLOAT, INT, IVEC3, UINT, VOID

ZERO, ONE, TRUE, HALF = build.expr(0), build.expr(1), build.expr(True), n.Literal(0.5, type=FLOAT)
# Each kernel below starts by declaring `x` and `v`.
x, y, v = build.local("x", INT), build.local("y", INT), build.local("v", IVEC3)
X, Y = build.expr(x), build.expr(y)
count = n.Symbol("count", n.Kind.GLOBAL, INT)
fixed = replace(y, qualifiers=("const",))
output = replace(y, qualifiers=("out",))


def function(name, result, parameters, *body):
    return n.Function(n.Symbol(name, n.Kind.FUNCTION, result), parameters, body)


bump = function("bump", INT, (), build.store(count, 1, "+"), n.Jump("return", ONE))
fill = function("fill", VOID, (output,), build.store(output, 1))
caller = function("caller", VOID, (), n.Invoke(build.call(bump.symbol)))


def kernel_of(*parts):
    functions = tuple(part for part in parts if isinstance(part, n.Function))
    body = (n.Declare(x, ZERO), n.Declare(v), *(part for part in parts if part not in functions))
    return n.Kernel("k", (ONE,), None, (n.Declare(count, ZERO),), functions, body)


def counting(*body, counter=y, end=X):
    return n.For(counter, ZERO, end, ONE, body)


def call_of_fill(argument):
    return n.Invoke(n.Call("fill", (argument,), ("out",), (fill.symbol,), type=VOID))


BREACHES = [
    ("a variable is declared once: x", [n.Declare(x)]),
    ("declared before its use: y", [build.store(x, y), n.Declare(y)]),
    ("declared before its use: y", [n.Block((n.Declare(y),)), build.store(x, y)]),
    ("declared before its use: y", [counting(), build.store(x, y)]),
    ("int is due, not float", [n.Declare(y, HALF)]),
    ("int is due, not float", [n.Assign(X, HALF)]),
    ("bool is due, not int", [n.If(X, ())]),
    ("bool is due, not int", [n.Loop((), X, ())]),
    ("bool is due, not int", [build.store(x, n.Binary("<", X, ONE, type=INT))]),
    ("float is due, not int", [build.store(x, n.Select(TRUE, ONE, HALF, type=INT))]),
    ("void is due, not int", [n.Jump("return", ONE)]),
    ("a target is a variable or a cell", [n.Assign(ONE, X)]),
    ("a constant stays", [n.Declare(fixed, ONE), build.store(fixed, 0)]),
    ("a reduction adds to a variable what is apart from it", [n.Reduce(X, X, "+")]),
    ("a counter is an int", [counting(counter=build.local("u", UINT))]),
    ("a count is fixed", [counting(build.store(y, 0))]),
    ("a count is fixed", [counting(build.store(x, 0))]),
    ("a count is fixed", [bump, counting(*caller.body, end=build.expr(count))]),
    ("`break` and `continue` stand in loops", [n.Jump("break")]),
    ("`break` and `continue` stand in loops", [n.Switch(X, (n.Case(ONE), n.Jump("continue")))]),
    ("a label stands in a switch", [n.Case(ONE)]),
    ("a step has no jumps", [n.Loop((), TRUE, (), (n.Jump("break"),))]),
    ("an expression has no effects", [bump, build.store(x, build.call(bump.symbol))]),
    ("an `out` argument is a variable", [fill, call_of_fill(build.field(v, "x"))]),
    ("a callee comes first", [caller, bump]),
]


@pytest.mark.parametrize(("rule", "parts"), BREACHES, ids=[rule for rule, _ in BREACHES])
def test_a_breach_is_rejected(rule, parts):
    with pytest.raises(InvalidKernelError, match=rule):
        verify(kernel_of(*parts))


def test_the_same_parts_pass_when_they_keep_the_rules():
    loop = counting(n.Reduce(build.field(v, "x"), Y, "+"), *caller.body, n.Jump("break"))
    kernel = kernel_of(bump, caller, fill, loop, call_of_fill(X))
    verify(kernel)
    assert kernel.facts[verify]


def test_a_faulty_pass_is_named_with_its_result(monkeypatch):
    def drop_first_statement(kernel, _):
        return replace(kernel, body=kernel.body[1:])

    monkeypatch.setattr(pipeline, "OPTIMISE", (pipeline.Step(drop_first_statement),))
    with pytest.raises(InvalidKernelError, match=r"after drop_first_statement: .*\nkernel k\[1\]"):
        gs.compile(gs.loads("out int o[1]; kernel k[1] { int x = 1; $o[0] = x$; }"))
