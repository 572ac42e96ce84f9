"""Operations whose operands are known, and make them undefined: overruns, shifts, domains."""

from __future__ import annotations

from collections.abc import Iterator

from shaderc_tool.analysis.domains import breaches, operation_of
from shaderc_tool.diagnostics.errors import Diagnostic
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Values, evaluate
from shaderc_tool.ir.types import is_foreign
from shaderc_tool.lint.folding import Folder
from shaderc_tool.lint.indices import out_of_range
from shaderc_tool.lint.invocations import Invocation
from shaderc_tool.lint.operators import PARTIAL_OPERATORS
from shaderc_tool.lint.trace import INVOCATION, Operand, Operation, Trace


def undefined_operations(
    trace: Trace, invocation: Invocation, folder: Folder, *, is_plain: bool
) -> Iterator[Diagnostic]:
    """Each is an error if the invocation is sure to reach it, and else a warning."""
    seen = set()
    for operation in trace.operations:
        node, operands, is_sure = operation
        given = tuple(each.value if _counts(each, node) else None for each in operands)
        if (node, given) in seen:
            continue
        seen.add((node, given))
        if isinstance(node, n.Access | n.Index):
            found = out_of_range(node, given, invocation.values)
        elif isinstance(node, n.Binary) and node.op not in PARTIAL_OPERATORS:
            continue
        elif not any(is_foreign(part.type) for part in node.children[:1]):
            found = _outside_domain(node, *folder.formula(node, given), is_plain=is_plain)
        else:
            continue
        for diagnostic in found:
            message = diagnostic.message + _witness(operation, invocation)
            yield diagnostic._replace(message=message, severity="error" if is_sure else "warning")


def _counts(operand: Operand, node: n.Expr) -> bool:
    """A built-in is often computed for all cells, and its result then dropped where it is bad."""
    if isinstance(node, n.Call | n.Construct):
        is_constant = all(isinstance(source, n.Symbol) for source in operand.sources)
        return is_constant and not operand.is_guarded
    return not operand.is_guarded


def _outside_domain(
    node: n.Expr, formula: n.Expr, values: Values, *, is_plain: bool
) -> Iterator[Diagnostic]:
    name = operation_of(node)
    what = f"'{name}'" if isinstance(node, n.Binary) else f"{name}()"
    # Only in a kernel file does a whole exponent allow a negative base.
    for rule, condition, operands, _ in breaches(formula, {} if is_plain else values):
        if evaluate(condition, values):
            shown = [_shown(evaluate(operand, values)) for operand in operands]
            message = f"{what} is undefined here: {rule.problem.format(*shown)}"
            yield Diagnostic(message, node.span, rule.fix)


def _shown(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _witness(operation: Operation, invocation: Invocation) -> str:
    known = [each for each in operation.operands if each.value is not None]
    if any(INVOCATION in operand.sources for operand in known):
        return f", in invocation {invocation.gid}"
    return ""
