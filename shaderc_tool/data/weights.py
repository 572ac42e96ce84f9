"""The weights file that `pack` writes and the header uploads. docs/weights.md has its layout.

templates/c/weights.h.j2 is the same reader in C.
"""

from __future__ import annotations

import struct
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shaderc_tool.data import host
from shaderc_tool.data.archives import Archive, reading
from shaderc_tool.data.format import Format, HostArray
from shaderc_tool.diagnostics.errors import DataError
from shaderc_tool.ir import nodes as n

_MAGIC, _FORMAT, _ALIGNMENT = b"GPUSHADE", 1, 16
_HEAD = struct.Struct("<8sIIQ8x")  # the magic, the format, the checksum and the file's length
_RECORD = struct.Struct("<IIIIII")  # the bytes of the name, of the element and of a cell; the size
_PACK_AGAIN = "pack it again, from this kernel file and with these options"


def _padding(length: int) -> bytes:
    return bytes(-length % _ALIGNMENT)


def pieces(
    objects: Sequence[n.Object], formats: Mapping[str, Format], arrays: Mapping[str, HostArray]
) -> list[bytes | memoryview]:
    """The file, in order. It also lists the inputs that have no array, which the app gives."""
    body: list[bytes | memoryview] = []
    for object_ in (each for each in objects if each.role in host.INPUT_ROLES):
        name, element, data = object_.name, object_.element, memoryview(b"")
        size: tuple[int, ...] = (0, 0, 0)
        if name in arrays:
            size = (*formats[name].size, 1, 1)[:3]
            array = host.converted(name, arrays[name], formats[name], object_.span)
            data = array.reshape(-1).view(np.uint8).data
        texts = name.encode(), element.layout.encode()
        record = _RECORD.pack(*map(len, texts), element.bytes, *size) + b"".join(texts)
        body += [record, _padding(len(record)), data, _padding(len(data))]
    checksum = zlib.adler32(b"")
    for piece in body:
        checksum = zlib.adler32(piece, checksum)
    return [_HEAD.pack(_MAGIC, _FORMAT, checksum, _HEAD.size + sum(map(len, body))), *body]


class _Record(NamedTuple):
    name: str
    element: str
    cell_bytes: int
    size: tuple[int, ...]
    data: memoryview


def is_weights_file(path: Path) -> bool:
    """Whatever its name. False too if it cannot be read, which its reader will then say."""
    with suppress(OSError):
        if path.is_file():  # a pipe would lose what is read here
            with path.open("rb") as stream:
                return stream.read(len(_MAGIC)) == _MAGIC
    return False


def _body(path: Path) -> memoryview:
    """What follows the head, once that has vouched for it."""
    with path.open("rb") as stream:
        head = stream.read(_HEAD.size)
    if len(head) < _HEAD.size or not head.startswith(_MAGIC):
        message = f"'{path}' is not a weights file from `gpushade pack`"
        raise DataError(message, fix="name the object of raw bytes, as in -i NAME=PATH")
    _, format_, checksum, length = _HEAD.unpack(head)
    if format_ != _FORMAT:
        message = f"'{path}' has format {format_}, and this gpushade reads {_FORMAT}"
        raise DataError(message, fix="upgrade gpushade")
    whole = np.memmap(path, np.uint8, "r").data
    if len(whole) != length:
        raise ValueError(f"it has {len(whole)} bytes, and was written with {length}")
    if zlib.adler32(whole[_HEAD.size :]) != checksum:
        raise ValueError("it is damaged: its checksum is wrong")
    return whole[_HEAD.size :]


def _records(body: memoryview) -> Iterator[_Record]:
    at = 0

    def take(length: int) -> memoryview:
        nonlocal at
        if length > len(body) - at:
            raise ValueError("it is damaged: a record runs past its end")
        at += length
        return body[at - length : at]

    while at < len(body):
        *lengths, cell_bytes, x, y, z = _RECORD.unpack(take(_RECORD.size))
        name, element = (str(take(length), "utf-8") for length in lengths)
        take(len(_padding(at)))
        yield _Record(name, element, cell_bytes, (x, y, z), take(x * y * z * cell_bytes))
        take(len(_padding(at)))


class Weights(Archive):
    """It is held to the objects as strictly as in an app."""

    def __init__(self, path: Path, objects: Collection[n.Object]) -> None:
        inputs = {each.name: each for each in objects if each.role in host.INPUT_ROLES}
        self._arrays: dict[str, HostArray] = {}
        with reading(path, ValueError):
            for record in _records(_body(path)):
                if not (object_ := inputs.pop(record.name, None)):
                    problem = f"it has {record.name!r:.80}, which is no input here"
                    raise _mismatch(path, problem)
                if record.data:
                    self._arrays[record.name] = _array(path, record, object_)
        for name in inputs:
            raise _mismatch(path, f"it lacks the input '{name}'")
        super().__init__(path, self._arrays)

    def shape(self, tensor: str) -> tuple[int, ...]:
        return self._arrays[tensor].shape

    def read(self, tensor: str) -> HostArray:
        return self._arrays[tensor]


def _array(path: Path, record: _Record, object_: n.Object) -> HostArray:
    element, rank = object_.element, len(object_.size)
    if (record.element, record.cell_bytes) != (element.layout, element.bytes):
        found = f"{record.element!r:.80} of {record.cell_bytes} bytes"
        due = f"'{element.layout}' of {element.bytes}"
        raise _mismatch(path, f"its '{record.name}' has cells of {found}, not {due}")
    if prod(record.size[rank:]) != 1:
        raise _mismatch(path, f"its '{record.name}' has more sizes than {rank}")
    format_ = Format("buffer", element, record.size[:rank])
    return np.frombuffer(record.data, format_.dtype).reshape(format_.shape)


def _mismatch(path: Path, problem: str) -> DataError:
    return DataError(f"'{path}' was packed for something else: {problem}", fix=_PACK_AGAIN)
