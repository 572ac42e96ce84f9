"""A kernel as text, for `--dump-ir` and for the tests of passes.

It is the kernel language, except for `for k in 0 .. n`, `reduce` and `captures`. Comments give
what analyses know: each loop's reductions, and each access's strides.
"""

from __future__ import annotations

from collections.abc import Iterator

from shaderc_tool.analysis.effects import own_effects
from shaderc_tool.analysis.indices import Axis, indices_in
from shaderc_tool.analysis.loops import reductions_of
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.namer import Namer
from shaderc_tool.ir.printer import Printer, show
from shaderc_tool.ir.walk import walk


def dump(kernel: n.Kernel, *, with_facts: bool = False) -> str:
    printer = _Dumper(kernel, with_facts)
    head = f"kernel {kernel.name}[{', '.join(map(show, kernel.grid))}]"
    if kernel.workgroup:
        head += f" workgroup({', '.join(map(str, kernel.workgroup))})"
    parts = [f"{printer.declaration(declaration)};" for declaration in kernel.globals]
    parts += map(printer.function, kernel.functions)
    with printer.namer.scope(printer.outer_names(n.Block(kernel.body))):
        parts.append(printer.definition(head, kernel.body))
    return "\n".join(parts)


class PassLog:
    """Collects the result of each pass."""

    def __init__(self) -> None:
        self.sections: list[str] = []
        self._latest: dict[str, str] = {}

    def add(self, pass_name: str, kernel: n.Kernel) -> None:
        text = dump(kernel, with_facts=True)
        title = f"// {kernel.name}, after {pass_name}"
        is_same = self._latest.get(kernel.name) == text
        self.sections.append(f"{title}: unchanged" if is_same else f"\n{title}:\n{text}\n")
        self._latest[kernel.name] = text

    def __str__(self) -> str:
        return "\n".join(self.sections).strip()


class _Dumper(Printer):
    def __init__(self, kernel: n.Kernel, with_facts: bool) -> None:
        super().__init__(Namer((), lambda name, is_global: False))
        self.kernel = kernel
        self.with_facts = with_facts
        for symbol in [d.symbol for d in kernel.globals] + [f.symbol for f in kernel.functions]:
            self.namer.global_(symbol, symbol.name, is_users=True)

    def extra_parameters(self, function: n.Function) -> list[str]:
        return [f"captures {place.name}" for place in function.captures]

    def statement(self, node: n.Statement, lines: list[str], indent: str) -> None:
        if self.with_facts:
            lines += (f"{indent}// {fact}" for fact in self._facts(node))
        if isinstance(node, n.For):
            with self.namer.scope():
                span = f"{self.expr(node.start)} .. {self.expr(node.end)}"
                step = "" if (by := self.expr(node.step)) == "1" else f" by {by}"
                counter = self.declarator(node.counter, None, None)
                self.braced(f"for {counter} in {span}{step}", node.body, lines, indent)
        else:
            super().statement(node, lines, indent)

    def assignment(self, node: n.Assign) -> str:
        if isinstance(node, n.Reduce):
            return f"reduce {self.expr(node.target)} {node.op}= {self.expr(node.value)}"
        return super().assignment(node)

    def _facts(self, node: n.Statement) -> Iterator[str]:
        if isinstance(node, n.For):
            for variable, op in reductions_of(node).items():
                yield f"reduces {self.name(variable)} by {op}"
        heads = [child for child in node.children if isinstance(child, n.Expr)]
        if isinstance(node, n.Loop) or not own_effects(*heads).size:
            return
        indices = indices_in(self.kernel)
        for access in (part for part in walk(*heads) if isinstance(part, n.Access)):
            form = indices.address(access, access.object.size)
            formulas = ((axis, indices.expression(stride)) for axis, stride in form.strides.items())
            listed = [f"{show(s) if s else '?'} along {self._axis(axis)}" for axis, s in formulas]
            listed += [f"irregular in {self._axis(axis)}" for axis in form.irregular]
            yield f"{access.object.name}: {', '.join(sorted(listed)) or 'one cell'}"

    def _axis(self, axis: Axis | None) -> str:
        if isinstance(axis, n.Symbol):
            return self.name(axis)
        return "data" if axis is None else f"gid.{'xyz'[axis]}"
