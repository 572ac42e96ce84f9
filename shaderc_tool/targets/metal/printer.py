"""Writes a kernel as MSL: prints GLSL that translates well, and takes that through SPIR-V."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from math import prod

from shaderc_tool.diagnostics.errors import CompileError
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.intrinsics import calls_extension
from shaderc_tool.ir.namer import Namer
from shaderc_tool.ir.printer import POSTFIX
from shaderc_tool.ir.types import base_of
from shaderc_tool.ir.walk import walk
from shaderc_tool.plan.resource import Access
from shaderc_tool.plan.shader import Shader
from shaderc_tool.render import render
from shaderc_tool.targets.glsl import glslang
from shaderc_tool.targets.glsl.printer import GLSLPrinter, write_glsl
from shaderc_tool.targets.glsl.spirv import Op, instructions
from shaderc_tool.targets.identifiers import identifier
from shaderc_tool.targets.metal import spirv_cross
from shaderc_tool.targets.metal.reserved import in_msl
from shaderc_tool.targets.unit import Unit

# Of SPIR-V. For others SPIRV-Cross may write, with no complaint, what Metal lacks.
_CAPABILITIES = {
    *(0, 1, 49),  # matrices, shaders and all formats of textures
    *(9, 11, 22, 39, 4433, 4448),  # numbers of 8, 16 and 64 bits, but no doubles
    *range(61, 69),  # subgroups
}
_FLOAT64 = 10
# As SPIRV-Cross spells infinities, NaNs and `precise` arithmetic.
_NEEDS_SAFE_MATH = re.compile(r"\bis(inf|nan)\(|/\* -?(inf|nan) \*/|\bspvF(Add|Sub|Mul)")


def write_metal(unit: Unit) -> Shader:
    shader = write_glsl(unit, _Printer)
    spirv = glslang.spirv(shader, any_group=True)
    needed = {operands[0] for op, operands in instructions(spirv) if op == Op.CAPABILITY}
    if lacking := needed - _CAPABILITIES:
        raise _lack_of_doubles(unit) if _FLOAT64 in lacking else _refusal(unit, "this extension")
    entry = _entry_name(unit)
    try:
        code = spirv_cross.to_msl(spirv, entry)
    except spirv_cross.RefusalError as reason:
        raise _refusal(unit, f"this: {reason} [SPIRV-Cross]") from None
    # Without this, Metal may take so many registers that the group does not fit.
    attribute = f"[[max_total_threads_per_threadgroup({prod(unit.workgroup)})]]"
    source = render(
        "metal/shader.metal.j2",
        unit=unit,
        needs_safe_math=bool(_NEEDS_SAFE_MATH.search(code)),
        code=code.replace("\nkernel void ", f"\n{attribute}\nkernel void ").strip(),
    )
    return replace(shader, source=source, entry=entry)


def _entry_name(unit: Unit) -> str:
    """An app links all its shaders into one library, so `blur.rows` and `blur_rows` must differ."""
    namer, prefix = Namer((), in_msl), identifier(unit.file.name)
    for kernel in (*unit.file.module.kernels, unit.kernel):
        namer.global_(kernel.name, f"{prefix}_{kernel.name}", is_users=False)
    return namer[unit.kernel.name]


def _expressions(unit: Unit) -> Iterator[n.Expr]:
    return (node for node in walk(unit.kernel) if isinstance(node, n.Expr) and node.span)


def _lack_of_doubles(unit: Unit) -> CompileError:
    spans = (node.span for node in _expressions(unit) if base_of(node.type) == "double")
    return CompileError("Metal has no doubles", next(spans, unit.kernel.span), "use `float`")


def _refusal(unit: Unit, what: str) -> CompileError:
    """The cause is an extension, so this points at the first use of one."""
    calls = (e.span for e in _expressions(unit) if isinstance(e, n.Call) and calls_extension(e))
    directives = (span for _, span in unit.file.module.extensions)
    span = next(calls, None) or next(directives, unit.kernel.span)
    fix = "stay within GLSL ES 3.1, or set it apart with #ifndef __METAL_VERSION__"
    return CompileError(f"Metal cannot express {what}", span, fix)


class _Printer(GLSLPrinter):
    """Its blocks have names, which SPIRV-Cross would otherwise make of numbers."""

    is_reserved = staticmethod(in_msl)

    def __init__(self, unit: Unit, *, tracing: bool) -> None:
        super().__init__(unit, tracing=tracing)
        namer, self._uniforms = self.namer, {param.symbol for param in unit.uniforms}
        self.block_instance = namer.global_("instance", "params", is_users=False)
        # These stand beside all of Metal's library, in which no name ends so.
        for thing in (*unit.structs, *(function.symbol for function in unit.kernel.functions)):
            plain = namer[thing]
            namer.names[thing] = namer.global_(plain, f"{plain.rstrip('_')}_", is_users=True)

    def name(self, symbol: n.Symbol) -> str:
        name = super().name(symbol)
        return f"{self.block_instance}.{name}" if symbol in self._uniforms else name

    def call(self, node: n.Call) -> str:
        """Metal's `round` takes halves away from zero, unlike other drivers' and our folding."""
        is_round = node.name == "round" and not node.callees
        return super().call(replace(node, name="roundEven") if is_round else node)

    def outer_names(self, function: n.Statement) -> set[str]:
        return super().outer_names(function) | {self.block_instance}

    def buffer_body(self, type_: str, name: str) -> str:
        return f"{{ {type_} cells[]; }} {name}"

    def access(self, node: n.Access) -> tuple[str, int]:
        if self.accesses[node.object.declared] is not Access.BUFFER:
            return super().access(node)
        return f"{self.namer[node.object.declared]}.cells[{self.listed(node.indices)}]", POSTFIX
