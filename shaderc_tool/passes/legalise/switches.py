"""Gives each `switch` a default, and lets no case fall into the next.

    switch (k) { case 1: a(); case 2: b(); }
    →   int first; switch (k) { case 1: first = 0; break; case 2: first = 1; break; default: … }
        switch (0) { default: if (first <= 0) a(); if (first <= 1) b(); }

The second switch is there for the cases' own `break`s.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from shaderc_tool.analysis.effects import JUMPS
from shaderc_tool.ir import build
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.types import INT
from shaderc_tool.ir.walk import cases_of, rewrite_statements
from shaderc_tool.passes.context import Context
from shaderc_tool.passes.jumps import always_jumps

_BREAK, _DEFAULT = n.Jump("break"), n.Case(None)


def separate_cases(kernel: n.Kernel, _: Context) -> n.Kernel:
    return rewrite_statements(kernel, _separated)


def _separated(node: Any) -> Any:
    if not isinstance(node, n.Switch):
        return node
    cases = cases_of(node)
    if all(label.value for labels, _ in cases for label in labels):
        ends_open = cases and not always_jumps(cases[-1][1], JUMPS)
        node = replace(node, body=(*node.body, *([_BREAK] if ends_open else []), _DEFAULT))
        cases = cases_of(node)
    if all(always_jumps(body, JUMPS) for _, body in cases[:-1]):
        return node
    first = build.local("first", INT)
    choice: n.Body = ()
    work: n.Body = (_DEFAULT,)
    for number, (labels, body) in enumerate(cases):
        choice += (*labels, build.store(first, number), _BREAK)
        work += (n.If(build.binary("<=", first, number), body),) if body else ()
    return n.Declare(first), replace(node, body=choice), n.Switch(build.expr(0), work)
