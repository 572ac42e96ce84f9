"""Has each function take what it uses from outside, for a language with no global variables.

int n;  int next() { return n++; }   →   int next() captures n { return n++; }
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from shaderc_tool.analysis.effects import effects_in
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import Value, evaluate
from shaderc_tool.ir.intrinsics import GLOBAL_ID, GROUP_SIZE, GROUP_VARIABLES
from shaderc_tool.ir.places import Place
from shaderc_tool.ir.types import Array, Numeric, Struct, Type
from shaderc_tool.passes.context import Context


def capture_globals(kernel: n.Kernel, _: Context) -> n.Kernel:
    def is_captured(place: n.Symbol | n.Object) -> bool:
        if isinstance(place, n.Object) or place.kind is n.Kind.PARAM:
            return True
        return place in declared and constant_value(place, kernel) is None

    declared = {declaration.symbol for declaration in kernel.globals}
    return _with_captures(kernel, is_captured)


def capture_group_variables(kernel: n.Kernel, _: Context) -> n.Kernel:
    """Only `gl_WorkGroupID` and its like, for a language that gives them to the entry alone."""
    return _with_captures(kernel, lambda place: place in (GLOBAL_ID, *GROUP_VARIABLES))


def _with_captures(kernel: n.Kernel, is_captured: Callable[[Place], bool]) -> n.Kernel:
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
    if has_inner_padding(variable.type):
        return None  # see padded_constants.py
    return evaluate(variable.constant, {GROUP_SIZE: kernel.workgroup})


def has_inner_padding(type_: Type) -> bool:
    """Whether it is a struct, an array or a matrix that holds three-component vectors."""
    if isinstance(type_, Struct):
        parts = [member.type for member in type_.members.values()]
    elif isinstance(type_, Array):
        parts = [type_.element]
    else:
        return isinstance(type_, Numeric) and type_.is_matrix and type_.rows == 3
    return any(has_inner_padding(p) or (isinstance(p, Numeric) and p.rows == 3) for p in parts)


def is_computed_at_run_time(statement: n.Statement, kernel: n.Kernel) -> bool:
    return not isinstance(statement, n.Declare) or constant_value(statement.symbol, kernel) is None
