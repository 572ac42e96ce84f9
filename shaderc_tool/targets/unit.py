"""A legal kernel with its bindings and names: what the printers of all languages start from."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from shaderc_tool.analysis.effects import filtered_objects, own_effects, variables_of
from shaderc_tool.devices.profile import Profile
from shaderc_tool.diagnostics.source import Span
from shaderc_tool.ir import nodes as n
from shaderc_tool.ir.intrinsics import GID
from shaderc_tool.ir.namer import IsReserved, Namer
from shaderc_tool.ir.places import Place
from shaderc_tool.ir.printer import Printer
from shaderc_tool.ir.records import structs_in
from shaderc_tool.ir.types import Struct, dimensions
from shaderc_tool.ir.walk import walk
from shaderc_tool.plan.parameters import Block, Parameter
from shaderc_tool.plan.resource import Binding, Resource
from shaderc_tool.plan.shader import Shader, Trace
from shaderc_tool.targets.nested_calls import with_calls_nested
from shaderc_tool.targets.summary import summary
from shaderc_tool.targets.target import Target

_MARK = re.compile("\0(\\d+)\0")


class FileInterface(NamedTuple):
    """What all of a file's shaders take from the host, and what they are written for."""

    name: str
    module: n.Module
    target: Target
    profile: Profile
    mediump: bool
    params: tuple[Parameter, ...]
    resources: Mapping[n.Object, Resource]
    blocks: tuple[Block, ...]  # where the parameters are, for a target with no plain uniforms

    def bindings_of(self, kernel: n.Kernel) -> tuple[Binding, ...]:
        readers = [function for function in kernel.functions if not _stores_narrow_cell(function)]
        read = _objects_among(own_effects(*readers, *kernel.body).reads)
        written = _objects_among(own_effects(kernel).writes)
        filtered = filtered_objects(kernel)
        bindings = []
        for object_, resource in self.resources.items():
            if object_ in read or object_ in written:
                bound = resource.as_bound(is_filtered=object_ in filtered)
                if self.target.samples_unwritten_textures and resource.storage == "texture":
                    bound = bound._replace(sampled=object_ not in written)
                bindings.append(Binding(bound, 0, object_ in read, object_ in written))
        return self.target.numbered(bindings, self.blocks)

    def uniforms_of(self, kernel: n.Kernel) -> tuple[Parameter, ...]:
        return tuple(param for param in self.params if param.symbol in own_effects(kernel).reads)


def _objects_among(places: Iterable[Place]) -> set[n.Object]:
    return {place.declared for place in places if isinstance(place, n.Object)}


def _stores_narrow_cell(function: n.Function) -> bool:
    """It does so by atomics on the cell's word, which are no read of the object."""
    changed = own_effects(function).atomics
    return any(isinstance(each, n.Object) and each.declared.element.is_narrow for each in changed)


class Unit:
    def __init__(self, kernel: n.Kernel, groups: tuple[n.Expr, ...], file: FileInterface) -> None:
        assert kernel.workgroup
        self.kernel = with_calls_nested(kernel)
        self.groups = groups
        self.file = file
        self.workgroup = kernel.launched_as or kernel.workgroup
        self.bindings = file.bindings_of(kernel)
        self.uniforms = file.uniforms_of(kernel)
        # Each object as the kernel sees it, which passes may have given another element.
        touched = own_effects(kernel).touches
        self.views = {place.declared: place for place in touched if isinstance(place, n.Object)}
        self.blocks = [b for b in file.blocks if any(m.param in self.uniforms for m in b.members)]
        self.structs = self._structs()
        self.summary = list(summary(kernel, groups, self.bindings, self.uniforms, file.target))

    def _structs(self) -> list[Struct]:
        declared = self.file.module.structs
        if not declared:
            return []
        types = [variable.type for variable in variables_of(self.kernel)]
        types += [node.type for node in walk(self.kernel) if isinstance(node, n.Construct)]
        used = dict.fromkeys(structs_in(*dict.fromkeys(dimensions(each)[0] for each in types)))
        # Those that passes made come after the user's.
        return [struct for struct in dict.fromkeys((*declared, *used)) if struct in used]

    def namer(self, is_reserved: IsReserved, *, has_overloads: bool, entry: str) -> Namer:
        """A namer that knows every global. Uniforms come first, as the host has their names."""
        namer = Namer(self.file.module.identifiers, is_reserved)
        namer.globals.add(entry)
        for param in self.uniforms:
            namer.global_(param.symbol, param.uniform, is_users=True)
        for object_ in (binding.resource.object for binding in self.bindings):
            namer.global_(object_, object_.name, is_users=object_.span is not None)
        for symbol in (declaration.symbol for declaration in self.kernel.globals):
            namer.global_(symbol, symbol.name, is_users=symbol.span is not None or symbol is GID)
        # Functions of one name keep it, unless they are from two files and take the same types.
        overloads: dict[str, str] = {}
        signatures: set[object] = set()
        for function in self.kernel.functions:
            symbol = function.symbol
            signature = symbol.name, *(parameter.type for parameter in function.parameters)
            if not symbol.span:
                namer.global_(symbol, symbol.name, is_users=False)
            elif has_overloads and symbol.name in overloads and signature not in signatures:
                namer.names[symbol] = overloads[symbol.name]
            else:
                overloads.setdefault(symbol.name, namer.global_(symbol, symbol.name, is_users=True))
            signatures.add(signature)
        for struct in self.structs:
            namer.global_(struct, struct.name, is_users=True)
        return namer

    def shader(self, write: Callable[[bool], tuple[str, Printer]], entry: str) -> Shader:
        """`write` takes whether to trace, and gives the text and the printer that made it."""
        kernel = self.kernel
        return Shader(
            kernel.name,
            kernel.members,
            f"{self.file.name}.{kernel.name}{self.file.target.suffix}",
            write(False)[0],
            self.workgroup,
            self.groups,
            self.bindings,
            self.uniforms,
            kernel.span,
            lambda: _trace(*write(True)),
            self.file.profile,
            entry,
            tuple(sorted(set(self.file.target.required_extensions(self)))),
            subgroup_size=kernel.subgroup_size,
            is_alternative=bool(kernel.only_if) and not kernel.quad_sizes,
            blocks=tuple(self.blocks),
        )


def _trace(text: str, printer: Printer) -> Trace:
    """Starts a line at each of the printer's marks."""
    lines: list[str] = []
    spans: list[Span | None] = []
    for line in text.split("\n"):
        first, *rest = _MARK.split(line)
        if first.strip() or not rest:
            lines.append(first)
            spans.append(spans[-1] if first.strip() == "}" else None)
        lines += rest[1::2]
        spans += [(printer.marks or [])[int(number)] for number in rest[::2]]
    return Trace("\n".join(lines), spans)
