"""Finds the overload that a call means, and converts the arguments to its parameters' types."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from shaderc_tool.front import accesses, conversions
from shaderc_tool.front.scope import Scope
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.intrinsics import DESKTOP_ONLY, EVERYWHERE, FUNCTIONS, GLSL_FUNCTIONS
from shaderc_tool.ir.places import targets
from shaderc_tool.ir.signatures import Signature, best_matches, common_call, may_be_same
from shaderc_tool.ir.types import Numeric, Type, base_of, converts, is_foreign

_MOST_LISTED = 4


def resolved(scope: Scope, call: n.Expr, own: Sequence[Signature]) -> n.Expr:
    """`call` is built as a built-in's, and `own` has the user's functions of that name."""
    assert isinstance(call, n.Call)
    given = tuple([argument.type for argument in call.arguments])
    is_checked = not any(map(is_foreign, given))
    intrinsic = (GLSL_FUNCTIONS if scope.is_plain_shader else FUNCTIONS).get(call.name)
    matches = [signature for signature in own if signature.parameters == given]
    if not matches and intrinsic and is_checked:
        matches = intrinsic.matches(given)
    matches = matches or best_matches(own, given)

    if len(matches) == 1:
        call = _call_of(scope, call, matches[0])
    elif matches and any(_only_the_driver_can_tell(signature, given) for signature in matches):
        call = _call_of_any(call, matches)
    errors_before = len(scope.errors)
    for target, mode in targets(call):
        accesses.check_target(scope, target, mode)
    if len(matches) == 1 or call.callees or len(scope.errors) > errors_before:
        return call

    if intrinsic:
        # Extensions add overloads to the atomics and the barriers.
        if not is_checked or (scope.has_extensions and intrinsic.has_effects and given):
            return call
        own = [*own, *intrinsic.overloads.values()]
    return _refused(scope, call, matches, own) if own else call


def _only_the_driver_can_tell(signature: Signature, given: Sequence[Type]) -> bool:
    pairs = zip(given, signature.parameters, strict=True)
    return any(type_ != due and may_be_same(type_, due) for type_, due in pairs)


def _call_of(scope: Scope, call: n.Call, chosen: Signature) -> n.Call:
    if not chosen.function:
        _check_existence(scope, call)
        if all(a.type == due for a, due in zip(call.arguments, chosen.parameters, strict=True)):
            return call
    arguments = []
    for argument, due, mode in zip(call.arguments, chosen.parameters, chosen.modes, strict=True):
        if mode == "in":
            argument = conversions.converted(scope, argument, due)
        elif argument.type != due and converts(due, argument.type):
            # This is the one conversion that stays implicit: a constructor cannot be written to.
            fix = f"pass a variable of the type {due}"
            conversions.refuse_in_es(scope, due, argument.type, argument.span, fix)
        arguments.append(argument)
    if chosen.function:
        return replace(build.call(chosen.function, *arguments, span=call.span), modes=chosen.modes)
    return build.builtin(call.name, *arguments, span=call.span)


def _call_of_any(call: n.Call, possible: Sequence[Signature]) -> n.Call:
    type_, modes = common_call(possible, len(call.arguments))
    callees = tuple(signature.function for signature in possible if signature.function)
    precision = build.highest_precision(callee.precision for callee in callees)
    return n.Call(
        call.name, call.arguments, modes, callees, type=type_, precision=precision, span=call.span
    )


def _check_existence(scope: Scope, call: n.Call) -> None:
    exists = FUNCTIONS[call.name].exists
    if exists == DESKTOP_ONLY:
        scope.es_errors.add(f"has no {call.name}()", call.span, "use --target gl")
    elif exists != EVERYWHERE:
        lack = f"has {call.name}() only with an extension"
        fix = f"add `#extension GL_EXT_{exists} : require`, or write out the arithmetic"
        scope.es_errors.add(lack, call.span, fix, unless=exists)


def _refused(
    scope: Scope, call: n.Call, matches: Sequence[Signature], overloads: Sequence[Signature]
) -> n.Expr:
    given = [argument.type for argument in call.arguments]
    listed = ", ".join(map(str, given))
    if matches:
        message = f"several overloads of '{call.name}' take ({listed}), and none is best"
        fix = f"convert the arguments to {' or '.join(map(str, matches[:_MOST_LISTED]))}"
        return scope.error(message, call.span, fix)
    if "double" not in map(base_of, given):
        overloads = [each for each in overloads if not _is_builtin_for_doubles(each)] or overloads
    nearest = sorted(overloads, key=lambda signature: _distance(signature, given))
    due = " or ".join(map(str, nearest[:_MOST_LISTED]))
    if len(nearest) > _MOST_LISTED:
        due += ", among others"
    return scope.error(f"'{call.name}' does not take ({listed})", call.span, f"it takes {due}")


def _is_builtin_for_doubles(signature: Signature) -> bool:
    return not signature.function and "double" in map(base_of, signature.parameters)


def _distance(signature: Signature, given: Sequence[Type]) -> tuple[int, ...]:
    """Sorts overloads by how likely it is that the user meant them."""
    pairs = list(zip(given, signature.parameters, strict=False))
    sizes = [
        (a.rows, b.rows) for a, b in pairs if isinstance(a, Numeric) and isinstance(b, Numeric)
    ]
    return (
        abs(len(signature.parameters) - len(given)),
        sum(type_ != due for type_, due in pairs),
        sum(rows != due for rows, due in sizes),
    )
