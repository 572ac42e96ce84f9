"""Finds the kernels of calls that repeat an earlier one's code, on other objects.

Equal ones share a shader. Those that differ only in floats, such as a gain, share the verdicts of
the cost models, which take most of the time to compile.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from shaderc_tool.analysis.likeness import likeness_of
from shaderc_tool.ir import nodes as n
from shaderc_tool.passes import DeclinedError
from shaderc_tool.plan.resource import Resource
from shaderc_tool.plan.shader import Indirect, Shader


class _Kin(NamedTuple):
    first_alike: n.Kernel
    first_equal: n.Kernel
    objects: tuple[n.Object, ...]


class Twins:
    def __init__(self, resource_of: Callable[[n.Object], Resource | None]) -> None:
        self.resource_of = resource_of
        self._kin: dict[n.Kernel, _Kin] = {}
        self._firsts: dict[Hashable, n.Kernel] = {}
        self._declined: dict[Hashable, str] = {}
        self._whole: set[Hashable] = set()

    def _kin_of(self, kernel: n.Kernel) -> _Kin:
        # An app may load the shader of each of the file's own kernels by that kernel's name.
        if not (kernel.span and kernel.span.file.called_at):
            return _Kin(kernel, kernel, ())
        if kernel not in self._kin:
            outline, floats, objects = likeness_of(kernel, self._storage_of)
            alike = self._firsts.setdefault(outline, kernel)
            self._kin[kernel] = _Kin(
                alike, self._firsts.setdefault((alike, floats), kernel), objects
            )
        return self._kin[kernel]

    def _storage_of(self, object_: n.Object) -> object:
        resource = self.resource_of(object_)
        return resource and resource._replace(swapped_with=())[1:]

    def first_alike(self, kernel: n.Kernel) -> n.Kernel:
        """The first that differs from it only in its objects and its floats; often itself."""
        return self._kin_of(kernel).first_alike

    def first_equal(self, kernel: n.Kernel) -> n.Kernel:
        """The first that differs from it only in its objects."""
        return self._kin_of(kernel).first_equal

    def objects_of(self, kernel: n.Kernel, like: n.Kernel) -> dict[n.Object, n.Object]:
        """Its own, for each object of a kernel that is like it."""
        return dict(zip(self._kin_of(like).objects, self._kin_of(kernel).objects, strict=True))

    def shader_for(self, kernel: n.Kernel, equal: n.Kernel, shader: Shader) -> Shader:
        """The shader of an equal kernel, bound to this one's objects."""
        own = self.objects_of(kernel, like=equal)

        def rebound(resource: Resource) -> Resource:
            stored = self.resource_of(own.get(resource.object, resource.object)) or resource
            return stored.as_bound(is_filtered=bool(resource.wrap))

        def renamed(shader: Shader, name: str, parts: tuple[str, ...]) -> Shader:
            bindings = tuple(b._replace(resource=rebound(b.resource)) for b in shader.bindings)
            return replace(shader, kernel=name, parts=parts, span=kernel.span, bindings=bindings)

        if shader.indirect and kernel.device_grid:
            (counts, writer), reader = shader.indirect, kernel.device_grid.reader
            indirect = Indirect(rebound(counts), renamed(writer, reader, (reader,)))
            shader = replace(shader, indirect=indirect)
        return renamed(shader, kernel.name, kernel.members)

    @contextmanager
    def joining(self, way: Hashable, producer: n.Kernel, consumer: n.Kernel) -> Iterator[None]:
        """Declines at once if a pair like this one has declined to be joined in this way."""
        first, second = self._kin_of(producer), self._kin_of(consumer)
        shared = (first.objects.index(o) if o in first.objects else None for o in second.objects)
        key = way, first.first_alike, second.first_alike, *shared
        if key in self._declined:
            raise DeclinedError(self._declined[key])
        try:
            yield
        except DeclinedError:
            if first.objects and second.objects:
                self._declined[key] = f"see {consumer.name}, which is like it"
            raise

    def parts(
        self, take_apart: Callable[[n.Kernel], list[n.Kernel]], kernel: n.Kernel
    ) -> list[n.Kernel]:
        """A kernel that is like one that stayed whole is not asked about."""
        key = take_apart, self.first_alike(kernel)
        parts = [kernel] if key in self._whole else take_apart(kernel)
        if parts[-1] is kernel:
            self._whole.add(key)
        return parts
