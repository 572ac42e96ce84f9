"""Files that hold many named arrays: `.npz` and `.safetensors`.

Opening one reads only its names. An array's shape is read once an object wants it, and its numbers
once that shape is known to fit, so the rest of a large file costs nothing.
"""

from __future__ import annotations

import difflib
import lzma
import re
import tokenize
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from shaderc_tool.data.format import HostArray
from shaderc_tool.diagnostics.errors import DataError, suggestion
from shaderc_tool.ir import nodes as n

_MOST_NEAR_MISSES = 3


def as_identifier(tensor: str) -> str:
    """`layer1.0.conv1.weight` becomes `layer1_0_conv1_weight`."""
    return re.sub(r"[^A-Za-z0-9]+", "_", tensor).strip("_")


class Archive(ABC):
    def __init__(self, path: Path, tensors: Collection[str]) -> None:
        self.path = path
        self.tensors = tensors
        self._by_identifier: dict[str, list[str]] = {}
        for tensor in tensors:
            self._by_identifier.setdefault(as_identifier(tensor), []).append(tensor)

    @abstractmethod
    def shape(self, tensor: str) -> tuple[int, ...]: ...

    @abstractmethod
    def read(self, tensor: str) -> HostArray: ...

    def tensor_for(self, object_: n.Object) -> str | None:
        if object_.name in self.tensors:
            return object_.name
        found = self._by_identifier.get(object_.name, [])
        if len(found) > 1:
            message = f"both {found[0]!r} and {found[1]!r} in '{self.path}' name '{object_.name}'"
            raise DataError(message, object_.span, "rename one of them")
        return found[0] if found else None

    def chosen_for(self, object_: n.Object) -> str:
        """Where the file is given for this object alone, its only tensor will do too."""
        if (tensor := self.tensor_for(object_)) is not None:
            return tensor
        if len(self.tensors) == 1:
            return next(iter(self.tensors))
        message = f"none of the {len(self.tensors)} arrays in '{self.path}' is '{object_.name}'"
        raise DataError(message, object_.span, suggestion(object_.name, self.tensors))

    def near_misses(self, name: str, taken: Collection[str]) -> list[str]:
        """Tensors named like `name`, or so behind a prefix such as `model.`, but for `taken`."""
        spare = {
            identifier.lower(): tensors[0]
            for identifier, tensors in self._by_identifier.items()
            if identifier not in taken
        }
        prefixed = [each for each in spare if each.endswith(f"_{name.lower()}")]
        close = prefixed or difflib.get_close_matches(name.lower(), spare, _MOST_NEAR_MISSES)
        return [spare[each] for each in close[:_MOST_NEAR_MISSES]]


@contextmanager
def reading(path: Path, *damage: type[Exception]) -> Iterator[None]:
    """Turns what a library raises for a missing or damaged file into our error."""
    try:
        yield
    except OSError as error:
        message = f"cannot read '{path}': {error.strerror or error}"
        raise DataError(message, fix="check the file and its path") from None
    except damage as error:
        raise DataError(f"cannot read '{path}': {error}", fix="save it again") from None


class Npz(Archive):
    _DAMAGE = (
        *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError),  # of the zip
        *(ValueError, SyntaxError, OverflowError, tokenize.TokenError),  # of an array in it
    )

    def __init__(self, path: Path) -> None:
        with reading(path, *self._DAMAGE):
            self._zip = zipfile.ZipFile(path)
        members = (each for each in self._zip.infolist() if each.filename.endswith(".npy"))
        self._members = {each.filename.removesuffix(".npy"): each for each in members}
        super().__init__(path, self._members)

    def shape(self, tensor: str) -> tuple[int, ...]:
        member, npy = self._members[tensor], np.lib.format
        with reading(self.path, *self._DAMAGE), self._zip.open(member) as stream:
            is_first_version = npy.read_magic(stream) == (1, 0)
            header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
            shape, _, dtype = header(stream)
            if dtype.hasobject:
                raise ValueError(f"{tensor!r} holds Python objects, which are never unpickled")
            if min(shape, default=0) < 0 or prod(shape) * dtype.itemsize > member.file_size:
                raise ValueError(f"{tensor!r} is too short for its shape {shape}")
        return shape

    def read(self, tensor: str) -> HostArray:
        self.shape(tensor)  # NumPy would allocate whatever a damaged header asks for
        with reading(self.path, *self._DAMAGE), self._zip.open(self._members[tensor]) as stream:
            return np.lib.format.read_array(stream, allow_pickle=False)


class Safetensors(Archive):
    _TYPES = "BOOL U8 I8 U16 I16 U32 I32 U64 I64 F16 BF16 F32 F64".split()  # noqa: SIM905

    def __init__(self, path: Path) -> None:
        from safetensors import SafetensorError, safe_open

        with reading(path, SafetensorError):
            path.open("rb").close()  # the library gives no reason where it cannot open a file
            opened: Any = safe_open(path, "numpy")  # its stubs have no types
        self._file = opened
        super().__init__(path, dict.fromkeys(self._file.keys()))

    def shape(self, tensor: str) -> tuple[int, ...]:
        return tuple(self._file.get_slice(tensor).get_shape())

    def read(self, tensor: str) -> HostArray:
        import ml_dtypes  # teaches NumPy bfloat16

        if (type_ := self._file.get_slice(tensor).get_dtype()) not in self._TYPES:
            message = f"cannot read '{self.path}': {tensor!r} holds {type_}"
            raise DataError(message, fix="save it as F32, F16, BF16 or integers")
        array: HostArray = self._file.get_tensor(tensor)
        return array.astype(np.float32) if array.dtype == ml_dtypes.bfloat16 else array


BY_SUFFIX: dict[str, type[Npz | Safetensors]] = {".npz": Npz, ".safetensors": Safetensors}


def is_archive(path: Path) -> bool:
    return path.suffix.lower() in BY_SUFFIX


def open_archive(path: Path) -> Archive:
    return BY_SUFFIX[path.suffix.lower()](path)
