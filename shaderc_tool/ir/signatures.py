"""What a function takes and gives, and how GLSL chooses among overloads (GLSL 4.60, 6.1)."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from shaderc_tool.ir.nodes import Symbol
from shaderc_tool.ir.types import UNKNOWN, Array, Type, base_of, converts, is_foreign


class Signature(NamedTuple):
    result: Type
    parameters: tuple[Type, ...]
    modes: tuple[str, ...]  # per parameter: in, out, inout or atomic
    function: Symbol | None = None  # None for a built-in

    def __str__(self) -> str:
        pairs = zip(self.modes, self.parameters, strict=True)
        listed = (
            f"{mode} {type_}" if mode.endswith("out") else str(type_) for mode, type_ in pairs
        )
        return f"({', '.join(listed)})"


def may_be_same(first: Type, second: Type) -> bool:
    """Whether they are one type, or only the driver can tell, as with an extension's types."""
    if isinstance(first, Array) and isinstance(second, Array):
        both_known = isinstance(first.length, int) and isinstance(second.length, int)
        lengths_differ = both_known and first.length != second.length
        return not lengths_differ and may_be_same(first.element, second.element)
    return first == second or is_foreign(first) or is_foreign(second)


def best_matches(signatures: Iterable[Signature], given: Sequence[Type]) -> list[Signature]:
    """The overload that a call means, or all that fit if none is best."""
    fitting = [signature for signature in signatures if _fits(signature, given)]
    if any(map(is_foreign, given)):
        return fitting
    for signature in fitting:
        if all(_beats(signature, other, given) for other in fitting if other is not signature):
            return [signature]
    return fitting


def common_call(possible: Sequence[Signature], count: int) -> tuple[Type, tuple[str, ...]]:
    """The type and the modes of a call, with `count` arguments, that may mean any of these."""
    results = {signature.result for signature in possible}
    padded = [(signature.modes + ("in",) * count)[:count] for signature in possible]
    modes = (each[0] if len(set(each)) == 1 else "inout" for each in zip(*padded, strict=True))
    return results.pop() if len(results) == 1 else UNKNOWN, tuple(modes)


def _fits(signature: Signature, given: Sequence[Type]) -> bool:
    return len(given) == len(signature.parameters) and all(
        may_be_same(source, target) or (mode in ("in", "out") and converts(source, target))
        for (source, target), mode in zip(_flows(signature, given), signature.modes, strict=True)
    )


def _flows(signature: Signature, given: Sequence[Type]) -> list[tuple[Type, Type]]:
    """For each argument, the type that its value comes from and the type that it goes to."""
    return [
        (due, type_) if mode == "out" else (type_, due)
        for type_, due, mode in zip(given, signature.parameters, signature.modes, strict=True)
    ]


def _beats(first: Signature, second: Signature, given: Sequence[Type]) -> bool:
    pairs = list(zip(_flows(first, given), _flows(second, given), strict=True))
    is_better_somewhere = any(_is_better(ours, theirs) for ours, theirs in pairs)
    return is_better_somewhere and not any(_is_better(theirs, ours) for ours, theirs in pairs)


def _is_better(first: tuple[Type, Type], second: tuple[Type, Type]) -> bool:
    """No conversion is best, then float to double; and an integer prefers float to double."""
    (source, target), (other_source, other_target) = map(base_of, first), map(base_of, second)
    if other_source == other_target:
        return False
    if source == target:
        return True
    if other_source == "float":
        return False
    return source == "float" or (target, other_target) == ("float", "double")
