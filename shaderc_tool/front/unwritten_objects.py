"""Finds reads of `out` and `temp` objects that nothing can have written."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.diagnostics.errors import Diagnostic
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.places import root_of, subscripts, targets


class _Uses:
    """What some code writes outright, and what it reads before that."""

    def __init__(self, functions: dict[n.Symbol, _Uses]) -> None:
        self.functions = functions
        self.early_reads: dict[n.Object, n.Load] = {}
        self.written: set[n.Object] = set()

    def then(self, later: _Uses, *, repeated: bool = False) -> None:
        if repeated:  # a read may see an earlier round's write
            self.written |= later.written
        for access in later.early_reads.values():
            self._read(access)
        self.written |= later.written

    def _read(self, access: n.Load) -> None:
        if access.object not in self.written:
            self.early_reads.setdefault(access.object, access)

    def visit(self, nodes: Sequence[n.Node]) -> _Uses:
        for node in nodes:
            if isinstance(node, n.Loop):
                self.then(_Uses(self.functions).visit(node.children), repeated=True)
                continue
            is_exchange = isinstance(node, n.Call) and node.name == "atomicExchange"
            outputs = [target for target, mode in targets(node) if mode == "out" or is_exchange]
            self.visit([child for child in node.children if child not in outputs])
            self.visit([index for output in outputs for index in subscripts(output)])
            if isinstance(node, n.Load):
                self._read(node)
            for callee in node.callees if isinstance(node, n.Call) else ():
                self.then(self.functions[callee])
            self.written |= {c.object for c in map(root_of, outputs) if isinstance(c, n.Access)}
        return self

    def run(self, stages: Sequence[n.Stage]) -> _Uses:
        for stage in stages:
            if isinstance(stage, n.Repeat):
                self.then(_Uses(self.functions).run(stage.body), repeated=True)
            elif isinstance(stage, n.Swap):
                self.written |= {stage.first, stage.second}
            else:
                for function in stage.functions:
                    if function.symbol not in self.functions:
                        self.functions[function.symbol] = _Uses(self.functions).visit(function.body)
                self.visit(stage.body)
        return self


def _starts_unset(object_: n.Object) -> bool:
    return object_.role in ("out", "temp") and object_.clear is None


def unwritten_reads(stages: Sequence[n.Stage]) -> Iterator[Diagnostic]:
    read = own_effects(*n.kernels_in(stages)).reads
    if not any(isinstance(place, n.Object) and _starts_unset(place) for place in read):
        return
    for object_, access in _Uses({}).run(stages).early_reads.items():
        if _starts_unset(object_):
            yield Diagnostic(
                f"'{object_.name}' is read here, but nothing has written or cleared it",
                access.span,
                "write it first, clear it with `= 0` in its declaration, or declare it `inout`",
            )
