"""Has each function take what it uses from outside, for a language with no global variables.

int n;  int next() { return n++; }   →   int next() captures n { return n++; }
"""

from __future__ import annotations

from dataclasses import replace

from shaderc_tool.analysis.effects import effects_in
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Value, evaluate
from shaderc_tool.ir.intrinsics import GROUP_SIZE
from shaderc_tool.ir.types import Array, Numeric, Struct, Type
from shaderc_tool.passes.context import Context


def capture_globals(kernel: n.Kernel, _: Context) -> n.Kernel:
    def is_captured(place: n.Symbol | n.Object) -> bool:
        if isinstance(place, n.Object) or place.kind is n.Kind.PARAM:
            return True
        return place in declared and constant_value(place, kernel) is None

    declared = {declaration.symbol for declaration in kernel.globals}
    functions = []
    for function in kernel.functions:
        used = filter(is_captured, effects_in(kernel).of_function[function.symbol].touches)
        # Sorted, since the order of a set would make the output differ from run to run.
        ordered = sorted(used, key=lambda p: (isinstance(p, n.Symbol), p.name, p.span or ()))
        functions.append(replace(function, captures=tuple(ordered)))
    return replace(kernel, functions=tuple(functions))


def constant_value(variable: n.Symbol, kernel: n.Kernel) -> Value:
    """That of a global which needs no capturing, since it goes into constant memory. Else None."""
    if variable.kind is not n.Kind.GLOBAL or not variable.constant:
        return None
    if not _is_padded_vector(variable.type) and _holds_padded_vector(variable.type):
        return None  # NVIDIA's OpenCL leaves the padding out of such an initialiser
    return evaluate(variable.constant, {GROUP_SIZE: kernel.workgroup})


def _is_padded_vector(type_: Type) -> bool:
    return isinstance(type_, Numeric) and (type_.rows, type_.columns) == (3, 1)


def _holds_padded_vector(type_: Type) -> bool:
    if isinstance(type_, Struct):
        return any(_holds_padded_vector(member.type) for member in type_.members.values())
    if isinstance(type_, Array):
        return _holds_padded_vector(type_.element)
    return isinstance(type_, Numeric) and type_.rows == 3


def is_computed_at_run_time(statement: n.Statement, kernel: n.Kernel) -> bool:
    return not isinstance(statement, n.Declare) or constant_value(statement.symbol, kernel) is None
