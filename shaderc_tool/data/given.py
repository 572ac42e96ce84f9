"""The files that are given for a kernel file's inputs, and the sizes that they decide."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from shaderc_tool.data import archives, files, host
from shaderc_tool.data.format import Format, HostArray
from shaderc_tool.data.weights import Weights, is_weights_file
from shaderc_tool.diagnostics.errors import DataError, Diagnostic
from shaderc_tool.ir import nodes as n

UNNAMED_SUFFIXES = (*archives.BY_SUFFIX, ".bin")


class InputPaths(NamedTuple):
    named: Mapping[str, str]  # by object
    unnamed: Sequence[str] = ()  # of files that name the objects themselves

    def but_for(self, names: Collection[str]) -> list[Path]:
        """All of them, except those that are given for these objects."""
        named = (path for name, path in self.named.items() if name not in names)
        return [Path(path) for path in (*named, *self.unnamed)]


class Missing(NamedTuple):
    """An input that is not given."""

    diagnostic: Diagnostic
    has_near_miss: bool  # among the tensors' names


def _names_its_arrays(path: Path) -> bool:
    return archives.is_archive(path) or is_weights_file(path)


def _opened(path: Path, module: n.Module) -> archives.Archive:
    if archives.is_archive(path):
        return archives.open_archive(path)
    return Weights(path, module.objects)


class GivenFiles:
    def __init__(self, module: n.Module, paths: InputPaths) -> None:
        self._module = module
        self.objects = {
            name: host.find_object(module.objects, name, host.INPUT_ROLES) for name in paths.named
        }
        named = {name: Path(path) for name, path in paths.named.items()}
        self._archives = [_opened(Path(path), module) for path in dict.fromkeys(paths.unnamed)]
        self._tensors: dict[str, tuple[archives.Archive, str]] = {}
        for name in [name for name, path in named.items() if _names_its_arrays(path)]:
            archive = _opened(named.pop(name), module)
            self._tensors[name] = archive, archive.chosen_for(self.objects[name])
        for object_ in module.objects:
            if object_.role in host.INPUT_ROLES and object_.name not in self.objects:
                self._find_tensor(object_)
        loaded = {name: files.read(path, self.objects[name]) for name, path in named.items()}
        self._arrays = {name: file.data for name, file in loaded.items()}
        in_declared_order = [loaded[o.name] for o in module.objects if o.name in loaded]
        self.encodings = [file.encoding for file in in_declared_order if file.encoding]
        self.raw_lengths = {
            name: self._arrays[name].size for name, path in named.items() if files.is_raw(path)
        }
        self.shapes = {
            name: array.shape
            for name, array in self._arrays.items()
            if name not in self.raw_lengths
        } | {name: archive.shape(tensor) for name, (archive, tensor) in self._tensors.items()}

    def _find_tensor(self, object_: n.Object) -> None:
        for archive in self._archives:
            if (tensor := archive.tensor_for(object_)) is None:
                continue
            if earlier := self._tensors.get(object_.name):
                message = f"both '{earlier[0].path}' and '{archive.path}' give '{object_.name}'"
                raise DataError(message, object_.span, f"choose one with -i {object_.name}=PATH")
            self.objects[object_.name] = object_
            self._tensors[object_.name] = archive, tensor

    def missing(self) -> Iterator[Missing]:
        for object_ in self._module.objects:
            for diagnostic in host.missing_inputs([object_], self.objects):
                near = [
                    f"'{archive.path}' has {', '.join(map(repr, tensors))}"
                    for archive in self._archives
                    if (tensors := archive.near_misses(object_.name, self.objects))
                ]
                message = "; ".join([diagnostic.message, *near])
                yield Missing(diagnostic._replace(message=message), bool(near))

    def take(self, formats: Mapping[str, Format]) -> dict[str, HostArray]:
        """The arrays, which are not kept here, so that each is freed once it is uploaded."""
        arrays, self._arrays = self._arrays, {}
        for name in self.raw_lengths:
            arrays[name] = files.from_raw(arrays[name], self.objects[name], formats[name])
        for name, (archive, tensor) in self._tensors.items():
            shape, due, span = self.shapes[name], formats[name], self.objects[name].span
            if shape != due.shape:
                raise host.wrong_shape(name, shape, due.shape, span, due.element)
            arrays[name] = archive.read(tensor)
        self._archives, self._tensors = [], {}
        return arrays
