"""Arrays that are indexed by a fixed subgroup size, as in `sums[local / 32] = subgroupAdd(x)`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.diagnostics.errors import Diagnostic
from shaderc_tool.ir import intrinsics
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import evaluate
from shaderc_tool.ir.places import place_of, subscripts
from shaderc_tool.ir.walk import statements, walk

FIX = "size it for the smallest subgroups, index it by gl_SubgroupID, and read gl_NumSubgroups"
_IDS = (intrinsics.GID, intrinsics.LOCAL_ID, intrinsics.LOCAL_INDEX)
_REDUCTIONS = {
    f"subgroup{kind}{operator}"
    for kind in ("", "Inclusive", "Exclusive")
    for operator in ("Add", "Mul", "Min", "Max", "And", "Or", "Xor")
}


def uses_subgroups(kernel: n.Kernel) -> bool:
    effects = own_effects(kernel)
    return any(map(intrinsics.is_subgroup_name, [*effects.names, *(p.name for p in effects.reads)]))


def described(sizes: Sequence[int], renderer: str) -> str:
    return f"the subgroups of '{renderer}' have {' or '.join(map(str, sizes))} invocations"


def assumed_sizes(kernel: n.Kernel, sizes: Sequence[int], renderer: str) -> Iterator[Diagnostic]:
    """Finds those that keep within the array, and so only give a wrong result."""
    given: dict[object, list[n.Expr]] = {}
    for node in statements(kernel):
        if isinstance(node, n.Declare) and node.value:
            given[node.symbol] = [node.value]
        elif isinstance(node, n.Assign):
            place = place_of(node.target)
            is_shared = isinstance(place, n.Symbol) and place.kind is n.Kind.SHARED
            if not is_shared:
                given.setdefault(place, []).append(node.value)
            elif any(map(_is_reduction, _origins(node.value, given))):
                widths = [_width(at, given) for at in subscripts(node.target)]
                for width in (width for width in widths if width and width not in sizes):
                    message = f"this keeps one result for each {width} invocations"
                    message += f", but {described(sizes, renderer)}"
                    yield Diagnostic(message, node.target.span, FIX, "warning")


def _origins(value: n.Expr, given: dict[object, list[n.Expr]]) -> Iterator[n.Node]:
    """Its nodes, and those of all that its variables were given."""
    pending, seen = [value], set()
    while pending:
        for node in walk(pending.pop()):
            yield node
            if isinstance(node, n.Name) and node.symbol not in seen:
                seen.add(node.symbol)
                pending += given.get(node.symbol, ())


def _is_reduction(node: n.Node) -> bool:
    return isinstance(node, n.Call) and node.name in _REDUCTIONS


def _width(index: n.Expr, given: dict[object, list[n.Expr]]) -> int | None:
    """32, if the index is the invocation's id divided by 32."""
    match _plain(index, given):
        case n.Binary("/" | ">>" as op, id_, by) if isinstance(count := evaluate(by), int):
            if place_of(_plain(id_, given)) in _IDS and 1 < count <= 128:
                return count if op == "/" else 1 << count
    return None


def _plain(value: n.Expr, given: dict[object, list[n.Expr]]) -> n.Expr:
    """Without conversions, and variables that only hand it on."""
    match value:
        case n.Construct([inner]):
            return _plain(inner, given)
        case n.Name(symbol) if len(values := given.get(symbol, [])) == 1:
            return _plain(
                values[0], {key: each for key, each in given.items() if key is not symbol}
            )
    return value
