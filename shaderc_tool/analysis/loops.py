"""How often a loop runs, and what it accumulates."""

from __future__ import annotations

from shaderc_tool.analysis import once
from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Values, evaluate
from shaderc_tool.ir.places import place_of, subscripts
from shaderc_tool.ir.types import INT, UINT
from shaderc_tool.ir.walk import statements


def round_count(loop: n.For, values: Values) -> int | None:
    """If no jump ends it early."""
    start, end, step = (evaluate(part, values) for part in (loop.start, loop.end, loop.step))
    if start is None or end is None or not step or step < 0 or end + step > 2**31:
        return None
    return len(range(start, end, step))


def counter_values(loop: n.For | n.Loop, most: int) -> tuple[n.Symbol, list[int]] | None:
    """The counter and its value in each round, if the head alone shows `most` rounds at most.

    This also follows a counter that halves or doubles.
    """
    match build.as_loop(loop):
        case n.Loop([n.Declare(counter, n.Expr() as first)], test, body, [n.Assign() as step]):
            if counter.type not in (INT, UINT) or place_of(step.target) is not counter:
                return None
        case _:
            return None
    if counter in own_effects(*body).writes:
        return None
    if isinstance(loop, n.For):
        count = round_count(loop, {})
        if count is None or count > most:
            return None
        return counter, [evaluate(first) + i * evaluate(loop.step) for i in range(count)]
    values: list[int] = []
    value, following = evaluate(first), build.new_value(step)
    while value is not None and len(values) <= most:
        if not (goes_on := evaluate(test, {counter: value})):
            return None if goes_on is None else (counter, values)
        values.append(value)
        value = evaluate(following, {counter: value})
    return None


@once
def reductions_of(loop: n.For) -> dict[n.Symbol, str]:
    """The outer variables that the loop only accumulates into, each with its operator."""
    operators: dict[object, set[str]] = {}
    touched_otherwise: set[object] = set()
    for node in statements(*loop.body):
        if isinstance(node, n.Reduce):
            operators.setdefault(place_of(node.target), set()).add(node.op.replace("-", "+"))
            touched_otherwise |= own_effects(node.value, *subscripts(node.target)).reads
        elif isinstance(node, n.Declare):
            touched_otherwise |= {node.symbol, *own_effects(node).reads}
        else:
            heads = [child for child in node.children if isinstance(child, n.Expr)]
            touched_otherwise |= own_effects(*heads).reads
    return {
        variable: ops.pop()
        for variable, ops in operators.items()
        if isinstance(variable, n.Symbol) and variable not in touched_otherwise and len(ops) == 1
    }
