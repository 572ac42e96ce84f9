"""Arrays in files: `.npy`, `.bin` and images."""

from __future__ import annotations

import tokenize
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from shaderc_tool.data import archives
from shaderc_tool.data.format import Format, HostArray
from shaderc_tool.data.images.encoding import Encoding
from shaderc_tool.diagnostics.errors import DataError, Diagnostic
from shaderc_tool.ir import nodes as n

_KNOWN_TYPES = (
    "the known types are .npy, .bin, and images: .png, .tif, .jpg, .webp, .gif, .bmp, .ppm"
    " and the others of Pillow"
)


class Loaded(NamedTuple):
    data: HostArray
    encoding: Encoding | None = None  # of an image


def is_raw(path: Path) -> bool:
    return path.suffix.lower() == ".bin"


def is_image(path: Path) -> bool:
    return path.suffix.lower() not in (".npy", ".bin")


def read(path: Path, object_: n.Object) -> Loaded:
    """A `.bin` comes back as bytes. Files are mapped, so that an upload is their only copy."""
    if archives.is_archive(path):
        archive = archives.open_archive(path)
        return Loaded(archive.read(archive.chosen_for(object_)))
    try:
        if is_image(path):
            return _read_image(path, object_)
        if is_raw(path):
            return Loaded(np.memmap(path, np.uint8, "r"))
        return Loaded(np.asarray(np.lib.format.open_memmap(path, "r")))
    except OSError as error:
        problem, fix = error.strerror or str(error), "check the file and its path"
    except (ValueError, EOFError, SyntaxError, OverflowError, tokenize.TokenError) as error:
        problem = str(error)
        fix = "save it again" if is_image(path) else "save it again, as an array of numbers"
    raise _unreadable(path, object_, problem, fix)


def _unreadable(path: Path, object_: n.Object, problem: str, fix: str) -> DataError:
    return DataError(f"cannot read '{path}' for '{object_.name}': {problem}", object_.span, fix)


def _read_image(path: Path, object_: n.Object) -> Loaded:
    from shaderc_tool.data.images import reading

    _check_holds_pixels(path, object_)
    try:
        loaded = Loaded(*reading.read(path, object_.element))
    except reading.UnknownFormatError:
        problem = "it is damaged, or of an unknown type"
        raise _unreadable(path, object_, problem, _KNOWN_TYPES) from None
    except reading.UnsupportedError as error:
        raise _unreadable(path, object_, *error.args) from None
    _check_is_2d(path, object_)
    return loaded


def _check_holds_pixels(path: Path, object_: n.Object) -> None:
    if object_.element.record:
        message = f"'{object_.name}' holds a {object_.element}, so '{path}' cannot be an image"
        raise DataError(message, object_.span, "name a .npy or a .bin file")


def _check_is_2d(path: Path, object_: n.Object) -> None:
    if len(object_.size) != 2:
        message = f"'{object_.name}' is not 2D, so '{path}' must be a .npy or .bin file"
        raise DataError(message, object_.span, "images are for objects with two sizes")


def from_raw(data: HostArray, object_: n.Object, format_: Format) -> HostArray:
    if data.size not in (format_.bytes, format_.padded_bytes):
        raise DataError(
            f"'{object_.name}' takes {format_.bytes} bytes, but its file has {data.size}",
            object_.span,
            f"a .bin holds {format_.dtype} of shape {format_.shape}; set other sizes with -p",
        )
    return data[: format_.bytes].view(format_.dtype).reshape(format_.shape)


def check_writable(path: Path, object_: n.Object) -> None:
    """Lets a wrong file name fail before the run."""
    if is_image(path):
        from shaderc_tool.data.images import writing

        _check_holds_pixels(path, object_)
        if not writing.format_of(path):
            raise DataError(f"cannot tell the format of '{path}'", fix=_KNOWN_TYPES)
        _check_is_2d(path, object_)


def write(
    stream: BinaryIO, path: Path, object_: n.Object, data: HostArray, inputs: Sequence[Encoding]
) -> list[Diagnostic]:
    """In the format that `path` names. Returns a note for whatever that format could not keep."""
    if is_image(path):
        from shaderc_tool.data.images import writing

        fix = "a .tif or a .npy keeps every value"
        return [
            Diagnostic(f"'{path}' is not all of '{object_.name}': {loss}", fix=fix, severity="note")
            for loss in writing.write(stream, path, object_, data, inputs)
        ]
    if not is_raw(path):
        np.lib.format.write_array_header_1_0(stream, np.lib.format.header_data_from_array_1_0(data))
    stream.write(data.data)
    return []
