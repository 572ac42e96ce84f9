"""Writes an image at the depth of the inputs, and tells what its format could not keep."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import Image

from shaderc_tool.data.format import HostArray
from shaderc_tool.data.host import outside_unit_range, quantised
from shaderc_tool.data.images import deep
from shaderc_tool.data.images.encoding import Encoding, Palette, white_of
from shaderc_tool.diagnostics.errors import DataError
from shaderc_tool.ir import nodes as n

# Formats go by Pillow's names.
_WITH_DEEP_COLOUR = ("PNG", "TIFF")
_WITH_DEEP_GREY = (*_WITH_DEEP_COLOUR, "PPM", "JPEG2000")
_WITH_PALETTE = ("PNG", "TIFF", "GIF", "BMP")
_WITH_PROFILE = ("PNG", "TIFF", "JPEG", "WEBP", "AVIF")
_WITHOUT_ALPHA = ("JPEG", "PPM")
# The least and greatest side that an icon may have. Pillow would rescale any other.
_ICON_SIDES = {"ICO": (1, 256), "ICNS": (1024, 1024)}
_OPTIONS: dict[str, dict[str, Any]] = {
    "JPEG": {"quality": 95},
    "WEBP": {"lossless": True, "exact": True},
    "GIF": {"optimize": False},  # which would renumber the palette
}


def format_of(path: Path) -> str | None:
    # The common formats load quickly; Pillow finds the rest by importing every plug-in.
    Image.preinit()
    suffix = path.suffix.lower()
    name = Image.EXTENSION.get(suffix) or Image.registered_extensions().get(suffix)
    return name if name in Image.SAVE else None


def write(
    stream: BinaryIO, path: Path, object_: n.Object, data: HostArray, inputs: Sequence[Encoding]
) -> list[str]:
    """Returns what was lost, beyond rounding."""
    format_name = format_of(path)
    assert format_name
    data = np.atleast_3d(data)
    wanted = _wanted_dtype(data, inputs)
    held = _held_dtypes(path, format_name, data.shape[2])
    losses = []
    if data.dtype.kind != "f":
        samples = _integer_samples(data, wanted, held)
        if samples is None:
            message = f"'{object_.name}' holds {data.min()} to {data.max()}, too much for '{path}'"
            raise DataError(message, object_.span, "write it as .tif or .npy")
    elif np.float32 in held:
        samples = data.astype(np.float32, copy=False)
    else:
        samples = quantised(data, wanted if wanted in held else held[-1])
        if wanted not in held and inputs:
            losses.append(f"it has {8 * samples.itemsize} bits a sample, fewer than an input")
        if (clipped := outside_unit_range(data, white_of(samples.dtype))) is not None:
            count = np.count_nonzero(clipped)
            losses.append(f"{count} of {data.size} values are not in 0 to 1, and were clipped")

    if format_name in _WITHOUT_ALPHA and samples.shape[2] in (2, 4):
        if samples[..., -1].min() < white_of(samples.dtype):
            losses.append("it has no alpha")
        samples = samples[..., :-1]
    if format_name == "GIF" and samples.shape[2] > 1:
        losses.append("it has at most 256 colours")
    profile = _profile_for(samples, inputs)
    if profile and format_name not in _WITH_PROFILE:
        losses.append("it has no colour profile")
    palette = None
    if format_name in _WITH_PALETTE and object_.element.type.is_integer:
        palette = _palette_for(samples, inputs)
    try:
        _save(stream, format_name, samples, profile, palette)
    except (OSError, ValueError) as error:
        raise DataError(f"cannot write '{path}': {error}", fix="write it as .png or .npy") from None
    return losses


def _wanted_dtype(data: HostArray, inputs: Sequence[Encoding]) -> np.dtype[Any]:
    """As deep as the deepest image input, if the element is. With none, 8 bits but for uint16."""
    default = 2 if data.dtype == np.uint16 else 1
    size = min(max((each.dtype.itemsize for each in inputs), default=default), data.itemsize)
    return data.dtype if size == 4 else np.dtype(f"u{size}")


def _held_dtypes(path: Path, format_name: str, channels: int) -> list[Any]:
    """The samples that a format can store, the shallowest first."""
    if format_name == "TIFF":
        return [np.uint8, np.uint16, np.int8, np.int16, np.uint32, np.int32, np.float32]
    if path.suffix.lower() == ".pfm" and channels == 1:
        return [np.uint8, np.uint16, np.float32]
    if format_name in (_WITH_DEEP_GREY if channels == 1 else _WITH_DEEP_COLOUR):
        return [np.uint8, np.uint16]
    return [np.uint8]


def _integer_samples(data: HostArray, wanted: np.dtype[Any], held: list[Any]) -> HostArray | None:
    """The same numbers, in the type nearest to `wanted` that holds them."""
    low, high = data.min(), data.max()
    for dtype in (wanted, np.dtype(np.uint16), data.dtype, np.dtype(np.uint8)):
        if dtype in held and np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max:
            return data.astype(dtype, copy=False)
    return None


def _profile_for(samples: HostArray, inputs: Sequence[Encoding]) -> bytes | None:
    """The first that describes such pixels. Bytes 16 to 19 of a profile name its colour space."""
    space = b"GRAY" if samples.shape[2] < 3 else b"RGB "
    profiles = (each.profile for each in inputs if each.profile)
    return next((profile for profile in profiles if profile[16:20] == space), None)


def _palette_for(samples: HostArray, inputs: Sequence[Encoding]) -> Palette | None:
    """The first that has a colour for each sample."""
    if samples.dtype != np.uint8 or samples.shape[2] != 1:
        return None
    palettes = (each.palette for each in inputs if each.palette)
    return next((each for each in palettes if int(samples.max()) < len(each.colours) // 3), None)


def _save(
    stream: BinaryIO,
    format_name: str,
    samples: HostArray,
    profile: bytes | None,
    palette: Palette | None,
) -> None:
    if samples.dtype != np.uint8 and format_name in _WITH_DEEP_COLOUR:
        stream.write(deep.encode(samples, format_name, profile))
        return
    image = Image.fromarray(samples[..., 0] if samples.shape[2] == 1 else samples)
    if palette:
        image.putpalette(palette.colours)
        if palette.transparency is not None:
            image.info["transparency"] = palette.transparency
    options = _OPTIONS.get(format_name, {})
    if format_name in _ICON_SIDES:
        least, most = _ICON_SIDES[format_name]
        if not all(least <= side <= most for side in image.size):
            raise ValueError(f"this kind of icon cannot be {image.width} by {image.height} pixels")
        options = {"sizes": [image.size]}
    image.save(stream, format_name, icc_profile=profile, **options)
