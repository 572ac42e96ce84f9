"""Atomics on a record's field, in memory whose words may have the other signedness.

atomicAdd($ps[i].hits$, -1)   →   int(atomicAdd(words[at], uint(-1)))
"""

from __future__ import annotations

from dataclasses import replace

from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.constants import zero
from shaderc_tool.ir.types import Numeric
from shaderc_tool.passes.records.words import Address, Words, reinterpreted

# Those whose result depends on the sign, each with the test that the value would replace the word.
COMPARING = {"atomicMin": "<", "atomicMax": ">"}


def atomic_on_word(call: n.Call, words: Words, address: Address) -> n.Call:
    """For memory of single words."""
    target, *operands = call.arguments
    assert isinstance(target.type, Numeric) and words.width == 1
    base = target.type.base
    if base == words.base:
        return replace(call, arguments=(words.vector(address), *operands))

    def body(at: Address, *values: n.Expr) -> list[n.Statement]:
        cell, old = words.vector(at), build.local("old", Numeric(words.base))
        converted = [reinterpreted(value, words.base) for value in values]
        result = reinterpreted(build.expr(old), base)
        if call.name not in COMPARING:
            done = n.Invoke(build.builtin(call.name, cell, *converted), old)
            return [done, n.Jump("return", result)]
        # The word is swapped until it needs no change. It only ever moves one way, so that ends.
        seen = replace(old, name="seen")
        attempt = (
            n.Invoke(build.builtin("atomicCompSwap", cell, old, *converted), seen),
            n.If(build.binary("==", seen, old), (n.Jump("break"),)),
            build.store(old, seen),
        )
        improves = build.binary(COMPARING[call.name], values[0], result)
        read = n.Invoke(build.builtin("atomicOr", cell, zero(cell.type)), old)
        return [read, n.Loop((), improves, attempt), n.Jump("return", result)]

    made = words.call((call.name, target.type), target.type, address, operands, body)
    return replace(made, type=call.type, span=call.span)
