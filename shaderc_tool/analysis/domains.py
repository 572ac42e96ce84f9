"""The operands for which GLSL leaves an operation undefined (GLSL ES 3.20, chapters 5 and 8).

Each case is a condition in the IR, so a lint can evaluate it, and `run --check` can compile it.
What gpushade defines itself, such as `pow(x, 2.0)` or `%` of a negative, is no such case.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from shaderc_tool.analysis import once
from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Value, Values, evaluate, flatten, to_expr
from shaderc_tool.ir.types import Numeric
from shaderc_tool.ir.walk import statements

_LARGEST_EXPONENT = 32


class Rule(NamedTuple):
    problem: str  # with a `{}` field for each operand that it shows
    fix: str
    is_broken: Callable[..., n.Expr]  # given one component of each operand
    takes_whole_operand: bool = False


class Breach(NamedTuple):
    rule: Rule
    condition: n.Expr
    operands: tuple[n.Expr, ...]  # for the fields of the rule's `problem`
    component: int  # of the result


def _compare(op: str, left: n.Expr, right: n.Expr | float) -> n.Expr:
    if not isinstance(right, n.Expr):
        assert isinstance(left.type, Numeric)
        right = to_expr(right if left.type.is_integer else float(right), left.type)
    return build.binary(op, left, right)


_below, _at_most, _equal, _at_least, _above = (
    partial(_compare, op) for op in ("<", "<=", "==", ">=", ">")
)
_abs, _is_nan = partial(build.builtin, "abs"), partial(build.builtin, "isnan")


def _either(*conditions: n.Expr) -> n.Expr:
    return build.chain("||", conditions)


def _both(*conditions: n.Expr) -> n.Expr:
    return build.chain("&&", conditions)


def _is_outside_word(offset: n.Expr, bits: n.Expr) -> n.Expr:
    room = build.binary("-", 32, offset)
    return _either(_below(offset, 0), _below(bits, 0), _above(bits, room))


_NOT_POSITIVE = Rule(
    "{0} is not positive", "keep it above 0, as with `max(x, 1e-4)`", lambda x: _at_most(x, 0)
)
_PAST_ONE = Rule(
    "{0} is outside -1 to 1", "give it `clamp(x, -1.0, 1.0)`", lambda x: _above(_abs(x), 1)
)
_ZERO_DIVISOR = Rule(
    "the divisor is 0",
    "test the divisor first, as in `b != 0 ? a / b : 0`, with `0u` for a uint",
    lambda _, b: _equal(b, 0),
)
_SHIFT = Rule(
    "the shift count {1} is outside 0 to 31",
    "test the count first, as in `uint(n) < 32u ? x << n : 0u`, with `0` for an int",
    lambda _, count: _at_least(build.convert(count, Numeric("uint")), 32),
)
NAN_OPERAND = Rule(
    "an operand is NaN, which some devices drop and others keep",
    "look for 0.0 / 0.0 before it, or give it `isnan(x) ? 0.0 : x`",
    lambda *operands: _either(*map(_is_nan, operands)),
)
_BIT_FIELD_FIX = "keep the offset and the count at 0 or more, and their sum at 32 or less"

# By the built-in's name or the operator. `int` and `uint` are the conversions from a float.
_FLOAT_RULES = {
    "sqrt": [Rule("{0} is negative", "give it `max(x, 0.0)`", lambda x: _below(x, 0))],
    "inversesqrt": [_NOT_POSITIVE],
    "log": [_NOT_POSITIVE],
    "log2": [_NOT_POSITIVE],
    "asin": [_PAST_ONE],
    "acos": [_PAST_ONE],
    "acosh": [Rule("{0} is less than 1", "give it `max(x, 1.0)`", lambda x: _below(x, 1))],
    "atanh": [
        Rule(
            "{0} is not strictly between -1 and 1",
            "give it `clamp(x, -0.999, 0.999)`",
            lambda x: _at_least(_abs(x), 1),
        )
    ],
    "atan": [
        Rule(
            "both arguments are 0",
            "test for that first, as in `x == 0.0 && y == 0.0 ? 0.0 : atan(y, x)`",
            lambda y, x: _both(_equal(y, 0), _equal(x, 0)),
        )
    ],
    "pow": [
        Rule(
            "the base {0} is negative",
            "give it `max(x, 0.0)` or `abs(x)`, or a constant whole exponent up to 32",
            lambda x, _: _below(x, 0),
        ),
        Rule(
            "the base is 0 and the exponent {1} is not positive",
            "keep the base above 0, as with `max(x, 1e-4)`",
            lambda x, y: _both(_equal(x, 0), _at_most(y, 0)),
        ),
    ],
    "mod": [_ZERO_DIVISOR._replace(fix="test it first, as in `y != 0.0 ? mod(x, y) : 0.0`")],
    "min": [NAN_OPERAND],
    "max": [NAN_OPERAND],
    "smoothstep": [
        Rule(
            "the first edge {0} is not below the second, {1}",
            "for falling edges write `1.0 - smoothstep(low, high, x)`, and for equal ones `step`",
            lambda first, second, _: _at_least(first, second),
        )
    ],
    "normalize": [
        Rule(
            "the vector has length 0",
            "test for that first, as in `dot(v, v) > 0.0 ? normalize(v) : v`",
            lambda v: _equal(build.builtin("dot", v, v), 0),
            takes_whole_operand=True,
        )
    ],
    "inverse": [
        Rule(
            "the matrix is singular",
            "test for that first, as in `determinant(m) != 0.0 ? inverse(m) : m`",
            lambda m: _equal(build.builtin("determinant", m), 0),
            takes_whole_operand=True,
        )
    ],
    "ldexp": [
        Rule(
            "the exponent {1} is more than 128",
            "give it `min(exponent, 127)`",
            lambda _, exponent: _above(exponent, 128),
        )
    ],
    "frexp": [
        Rule(
            "{0} is not finite",
            "give it `isnan(x) || isinf(x) ? 0.0 : x`",
            lambda x, _: _either(_is_nan(x), build.builtin("isinf", x)),
        )
    ],
    "int": [
        Rule(
            "{0} does not fit an int",
            "clamp it while it is a float, as in `int(clamp(x, -2e9, 2e9))`",
            lambda x: _either(_below(x, -(2**31)), _at_least(x, 2**31), _is_nan(x)),
        )
    ],
    "uint": [
        Rule(
            "{0} does not fit a uint",
            "clamp it while it is a float, as in `uint(clamp(x, 0.0, 4e9))`",
            lambda x: _either(_at_most(x, -1), _at_least(x, 2**32), _is_nan(x)),
        )
    ],
}
_CROSSED_BOUNDS = Rule(
    "the lower bound {1} is above the upper, {2}",
    "put the bounds in order, as in `clamp(x, min(a, b), max(a, b))`",
    lambda _, low, high: _above(low, high),
)
_FLOAT_RULES["clamp"] = [_CROSSED_BOUNDS, NAN_OPERAND]
_INTEGER_RULES = {
    "/": [_ZERO_DIVISOR],
    "%": [
        _ZERO_DIVISOR._replace(
            fix="test the divisor first, as in `b != 0 ? a % b : 0`, with `0u` for a uint"
        )
    ],
    "<<": [_SHIFT],
    ">>": [
        _SHIFT._replace(
            fix="test the count first, as in `uint(n) < 32u ? x >> n : 0u`, with `0` for an int"
        )
    ],
    "clamp": [_CROSSED_BOUNDS],
    "bitfieldExtract": [
        Rule(
            "{2} bits from bit {1} are outside the word",
            _BIT_FIELD_FIX,
            lambda _, offset, bits: _is_outside_word(offset, bits),
        )
    ],
    "bitfieldInsert": [
        Rule(
            "{3} bits from bit {2} are outside the word",
            _BIT_FIELD_FIX,
            lambda _, __, offset, bits: _is_outside_word(offset, bits),
        )
    ],
}


def operation_of(node: n.Node) -> str | None:
    """The name under which the tables would list it."""
    match node:
        case n.Binary(op):
            return op
        case n.Call("atan", [_]):  # only the form with two arguments has a gap
            return None
        case n.Call(name, callees=()):
            return name
        case n.Construct(type=Numeric(base)):
            return base
    return None


def breaches(node: n.Node, constants: Values | None = None) -> Iterator[Breach]:
    """Each way in which this one operation may be undefined, for each component.

    For `x /= y`, give it `build.new_value`. `constants` are those of `unchanging_values`.
    """
    name = operation_of(node)
    if not (name in _FLOAT_RULES or name in _INTEGER_RULES):
        return
    assert isinstance(node, n.Expr)
    types = [each.type for each in (node, *node.children) if isinstance(each.type, Numeric)]
    if len(types) <= len(node.children):
        return  # an extension's type
    if isinstance(node, n.Construct):
        parts = [part for argument in node.arguments for part in scalars_of(argument)]
        for at, part in enumerate(parts[: types[0].components]):
            if part.type in (Numeric("float"), Numeric("double")):
                for rule in _FLOAT_RULES[name]:
                    yield Breach(rule, rule.is_broken(part), (part,), at)
        return
    for rule in (_INTEGER_RULES if types[0].is_integer else _FLOAT_RULES).get(name, ()):
        if rule.takes_whole_operand:
            yield Breach(rule, rule.is_broken(*node.children), (), 0)
            continue
        columns = list(map(scalars_of, node.children))
        exponents = flatten(evaluate(node.children[1], constants)) if name == "pow" else [None]
        for at in range(types[0].components):
            if not is_small_and_whole(exponents[at % len(exponents)]):
                operands = tuple(column[at % len(column)] for column in columns)
                yield Breach(rule, rule.is_broken(*operands), operands, at)


def scalars_of(value: n.Expr) -> list[n.Expr]:
    assert isinstance(value.type, Numeric)
    if value.type.is_matrix:
        columns = (build.index(value, at) for at in range(value.type.columns))
        return [part for column in columns for part in scalars_of(column)]
    if value.type.is_scalar:
        return [value]
    return [build.component(value, at) for at in range(value.type.rows)]


def is_small_and_whole(exponent: float | None) -> bool:
    """Whether gpushade multiplies the power out, so that any base will do."""
    return exponent is not None and abs(exponent) <= _LARGEST_EXPONENT and exponent % 1 == 0


@once
def unchanging_values(kernel: n.Kernel) -> Values:
    """A variable that never changes counts as the constant that it is, at -O0 too."""
    values: dict[n.Symbol, Value] = {}
    written = own_effects(kernel).writes
    for node in statements(kernel):
        if isinstance(node, n.Declare) and node.value and node.symbol not in written:
            values[node.symbol] = evaluate(node.value, values)
    return values
