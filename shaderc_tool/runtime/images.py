"""Pictures as 2D objects: top row first, and 0..1 for float elements."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageOps

from shaderc_tool.runtime.driver import HostArray
from shaderc_tool.runtime.host import to_bytes
from shaderc_tool.syntax import nodes as n
from shaderc_tool.syntax.diagnostics import DataError
from shaderc_tool.syntax.elements import UNORM8

_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
_LUMA = 0.299, 0.587, 0.114  # ITU-R BT.601, as in Pillow


def _check_rank(path: Path, object_: n.Object) -> None:
    if len(object_.size) != 2:
        message = f"'{object_.name}' is not 2D, so '{path}' must be a .npy or .bin file"
        raise DataError(message, object_.span, "images are for objects with two sizes")


def read(path: Path, object_: n.Object) -> HostArray:
    _check_rank(path, object_)
    element = object_.element
    try:
        # Pillow warns of large pictures and odd metadata, and refuses what is too large.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            pixels, full_scale = _pixels(path, element.components)
    except Image.DecompressionBombError as error:
        raise ValueError(error) from None
    if element.type.is_integer or (element.channel == UNORM8 and full_scale == 255):
        return pixels
    return np.asarray(np.divide(pixels, full_scale, dtype=np.float32))


def _pixels(path: Path, components: int) -> tuple[HostArray, int]:
    with Image.open(path) as file:
        has_deep_colour = file.format == "PNG" and file.tile[0].args in ("RGB;16B", "RGBA;16B")
        image = ImageOps.exif_transpose(file)
    if has_deep_colour:
        # Pillow keeps the high bytes only. Read as little-endian, the file gives the low ones.
        with Image.open(path) as file:
            file.tile = [tile._replace(args=f"{image.mode};16L") for tile in file.tile]
            pixels = np.asarray(image, np.uint16) << 8 | np.asarray(ImageOps.exif_transpose(file))
        return _with_components(pixels, components, 65535), 65535
    if image.mode[0] in "IF":
        full_scale = 1 if image.mode == "F" else 65535
        return _with_components(np.asarray(image)[..., None], components, full_scale), full_scale
    if image.mode != _MODES[components]:
        image = image.convert("RGBA").convert(_MODES[components])
    return np.asarray(image), 255


def _with_components(pixels: HostArray, components: int, opaque: int) -> HostArray:
    colour = pixels[..., :3]
    alpha = pixels[..., 3:] if pixels.shape[2] == 4 else np.full_like(pixels[..., :1], opaque)
    if components >= 3:
        colour = np.broadcast_to(colour, (*colour.shape[:2], 3))
    elif colour.shape[2] == 3:
        colour = np.rint(colour @ _LUMA).astype(pixels.dtype)[..., None]
    if components == 1:
        return colour[..., 0]
    return colour if components == 3 else np.concatenate([colour, alpha], axis=2)


def format_for(path: Path, object_: n.Object) -> str:
    # The common formats load quickly; Pillow finds the rest by importing every plug-in.
    Image.preinit()
    suffix = path.suffix.lower()
    name = Image.EXTENSION.get(suffix) or Image.registered_extensions().get(suffix, "")
    if name not in Image.SAVE:
        raise DataError(f"cannot tell the format of '{path}'", fix="end it in .npy, .bin or .png")
    _check_rank(path, object_)
    return name


def write(stream: BinaryIO, path: Path, object_: n.Object, data: HostArray) -> None:
    name = format_for(path, object_)
    if data.dtype.kind == "f":
        data = to_bytes(data)
    elif data.dtype != np.uint8:
        is_deep = data.ndim == 2 and (data.dtype == np.uint16 or data.max() > 255)
        narrow = data.astype(np.uint16 if is_deep else np.uint8)
        if not np.array_equal(narrow, data):
            message = f"'{object_.name}' holds {data.min()} to {data.max()}, too much for '{path}'"
            raise DataError(message, object_.span, "write it as .npy")
        data = narrow
    image = Image.fromarray(data)
    if name == "JPEG":
        image = image.convert(image.mode.rstrip("A"))
    try:
        image.save(stream, name, **{"JPEG": {"quality": 95}}.get(name, {}))
    except (OSError, ValueError) as error:
        raise DataError(f"cannot write '{path}': {error}", fix="write it as .png or .npy") from None
