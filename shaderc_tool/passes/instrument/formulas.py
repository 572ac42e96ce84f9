"""The built-ins that GLSL defines by a formula, and so that a device computes in several steps.

Each step rounds: in 16 bits, `length(v)` overflows once the sum of squares passes 65,504.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from shaderc_tool.analysis.domains import scalars_of
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import Numeric, base_of

Formula = Callable[..., n.Expr]

_plus, _minus, _times, _over = (partial(build.binary, op) for op in "+-*/")
_call = build.builtin


def _dot(a: n.Expr, b: n.Expr) -> n.Expr:
    return build.chain("+", map(_times, scalars_of(a), scalars_of(b)))


def _cross(a: n.Expr, b: n.Expr) -> n.Expr:
    first, second = (
        _times(build.field(p, "yzx"), build.field(q, "zxy")) for p, q in ((a, b), (b, a))
    )
    return _minus(first, second)


def _smoothstep(low: n.Expr, high: n.Expr, x: n.Expr) -> n.Expr:
    t = _call("clamp", _over(_minus(x, low), _minus(high, low)), 0.0, 1.0)
    return _times(_times(t, t), _minus(3.0, _times(2.0, t)))


def _columns(matrix: n.Expr) -> list[n.Expr]:
    return [build.index(matrix, at) for at in range(build.part_count(matrix.type) or 0)]


def _product(left: n.Expr, right: n.Expr) -> n.Expr:
    if isinstance(right.type, Numeric) and not right.type.is_matrix:
        return build.chain("+", map(_times, _columns(left), scalars_of(right)))
    is_row = isinstance(left.type, Numeric) and not left.type.is_matrix
    parts = ((_dot if is_row else _times)(left, column) for column in _columns(right))
    return build.construct(_times(left, right).type, *parts)


_FORMULAS: dict[str, Formula] = {
    "dot": _dot,
    "length": lambda v: _call("sqrt", _dot(v, v)),
    "distance": lambda a, b: _call("length", _minus(a, b)),
    "normalize": lambda v: _over(v, _call("length", v)),
    "cross": _cross,
    "reflect": lambda ray, normal: _minus(ray, _times(_times(2.0, _dot(normal, ray)), normal)),
    "mix": lambda x, y, a: _plus(_times(x, _minus(1.0, a)), _times(y, a)),
    "mod": lambda x, y: _minus(x, _times(y, _call("floor", _over(x, y)))),
    "smoothstep": _smoothstep,
    "fma": lambda a, b, c: _plus(_times(a, b), c),
    "pow": lambda x, y: _call("exp2", _times(y, _call("log2", x))),
}


def formula_of(node: n.Expr) -> Formula | None:
    """What gives the operation's steps from its operands, if it has several."""
    types = [child.type for child in node.children]
    if not all(isinstance(each, Numeric) and base_of(each) == "float" for each in types):
        return None
    match node, types:
        case n.Call(name, callees=()), _:
            return _FORMULAS.get(name)
        case n.Binary("*"), [Numeric() as left, Numeric() as right]:
            if (left.is_matrix or right.is_matrix) and not (left.is_scalar or right.is_scalar):
                return _product
    return None
