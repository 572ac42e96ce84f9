"""Arrays in `.npy` and `.bin` files."""

from __future__ import annotations

import tokenize
from pathlib import Path
from typing import BinaryIO

import numpy as np

from shaderc_tool.runtime.driver import Format, HostArray
from shaderc_tool.syntax import nodes as n
from shaderc_tool.syntax.diagnostics import DataError


def is_raw(path: Path) -> bool:
    return path.suffix.lower() == ".bin"


def is_image(path: Path) -> bool:
    return path.suffix.lower() not in (".npy", ".bin")


def read(path: Path, object_: n.Object) -> HostArray:
    """A `.bin` comes back as bytes. Files are mapped, so that an upload is their only copy."""
    try:
        if is_image(path):
            from shaderc_tool.runtime import images

            return images.read(path, object_)
        if is_raw(path):
            return np.memmap(path, np.uint8, "r")
        return np.asarray(np.lib.format.open_memmap(path, "r"))
    except OSError as error:
        problem, fix = error.strerror or str(error), "check the file and its path"
    except (ValueError, EOFError, SyntaxError, OverflowError, tokenize.TokenError) as error:
        problem, fix = str(error), "save it again, as an array of numbers"
    raise DataError(f"cannot read '{path}' for '{object_.name}': {problem}", object_.span, fix)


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
        from shaderc_tool.runtime import images

        images.format_for(path, object_)


def write(stream: BinaryIO, path: Path, object_: n.Object, data: HostArray) -> None:
    """In the format that `path` names."""
    if is_image(path):
        from shaderc_tool.runtime import images

        images.write(stream, path, object_, data)
    elif is_raw(path):
        stream.write(data.data)
    else:
        np.lib.format.write_array_header_1_0(stream, np.lib.format.header_data_from_array_1_0(data))
        stream.write(data.data)
