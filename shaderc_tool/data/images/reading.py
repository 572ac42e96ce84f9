"""Reads an image whole: top row first, and 0..1 for float elements."""

from __future__ import annotations

import re
import warnings
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image, ImageFile, ImageOps, UnidentifiedImageError

from shaderc_tool.data.format import HostArray
from shaderc_tool.data.images import deep
from shaderc_tool.data.images.encoding import Encoding, Palette, white_of
from shaderc_tool.ir.elements import UNORM8, Element

_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
_LUMA = 0.299, 0.587, 0.114  # ITU-R BT.601, as in Pillow
_MAX_PIXELS = 178_956_970  # where Pillow stops
# Their further frames are a camera's previews and gain maps, or the layers of the first.
_WHOLE_IN_FIRST_FRAME = ("MPO", "PSD")


class UnsupportedError(Exception):
    """An image that we cannot read whole. The arguments are the problem and the fix."""


class UnknownFormatError(Exception):
    """The file is no image."""


def read(path: Path, element: Element) -> tuple[HostArray, Encoding]:
    try:
        # Pillow warns of large pictures and odd metadata, and refuses what is too large.
        # Given a path, Pillow 11 and 12.0 map the file, and scramble a TIFF stored on its side.
        with path.open("rb") as stream, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            pixels, encoding = _decode(stream, path, element)
    except Image.DecompressionBombError:
        raise _too_large() from None
    pixels = _with_components(pixels, element.components, encoding.white)
    is_unorm8_already = element.channel == UNORM8 and encoding.white == 255
    if element.type.is_integer or is_unorm8_already or pixels.dtype.kind == "f":
        return pixels, encoding
    return np.divide(pixels, encoding.white, dtype=np.float32), encoding


def _decode(stream: IO[bytes], path: Path, element: Element) -> tuple[HostArray, Encoding]:
    """The pixels have the shape (H, W, channels)."""
    try:
        file = Image.open(stream)
    except UnidentifiedImageError:
        if path.suffix.lower() not in (".tif", ".tiff"):
            raise UnknownFormatError from None
        return _decode_unusual_tiff(path)
    with file:
        if file.format not in _WHOLE_IN_FIRST_FRAME:
            _check_single(_count_pages(file))
        if deep_file := _as_deep(file):
            return _decode_deep(deep_file)
        if file.format == "PPM" and _largest_netpbm_sample(file) > 255:
            return _decode_deep_netpbm(file)
        if _would_lose_bits(file):
            problem = f"more than 8 bits of colour cannot be read from this {file.format} file"
            raise UnsupportedError(problem, "save it as PNG or TIFF")
        return _decode_with_pillow(file, element)


def _count_pages(file: ImageFile.ImageFile) -> int:
    try:
        return getattr(file, "n_frames", 1)
    except (TypeError, LookupError):  # what Pillow raises for a broken later page
        raise ValueError("it is damaged after its first page") from None


def _check_single(pages: int) -> None:
    if pages > 1:
        problem = f"it has {pages} pages or frames, and an object takes one"
        raise UnsupportedError(problem, "save one page, or all as a .npy for a 3D object")


def _too_large() -> UnsupportedError:
    problem = f"it has more than the limit of {_MAX_PIXELS:,} pixels"
    return UnsupportedError(problem, "save it as .npy, or in parts")


def _stream(file: ImageFile.ImageFile, offset: int = 0) -> IO[bytes]:
    """Pillow's own stream, since a pipe cannot be opened twice."""
    assert file.fp
    file.fp.seek(offset)
    return file.fp


def _as_deep(file: ImageFile.ImageFile) -> deep.File | None:
    if file.format not in deep.LOADERS or file.mode in ("1", "P", "PA"):
        return None
    try:
        deep_file = deep.File(_stream(file).read(), str(file.format))
    except ValueError:  # Pillow knows some kinds of TIFF that libvips does not
        return None
    return deep_file if deep_file.is_deep else None


def _decode_unusual_tiff(path: Path) -> tuple[HostArray, Encoding]:
    """One that Pillow has no mode for, such as float colour."""
    try:
        file = deep.File(path.read_bytes(), "TIFF")
    except ValueError as error:
        problem = f"it is damaged, or has samples of more than 32 bits ({error})"
        raise UnsupportedError(problem, "save it again with up to 32 bits, or as .npy") from None
    return _decode_deep(file)


def _decode_deep(file: deep.File) -> tuple[HostArray, Encoding]:
    _check_single(file.pages)
    if file.pixel_count > _MAX_PIXELS:
        raise _too_large()
    pixels, encoding = file.read()
    if (channels := pixels.shape[2]) > 4:
        problem = f"it has {channels} channels, and a cell takes up to 4"
        raise UnsupportedError(problem, "save it as a .npy for a 3D object")
    return pixels, encoding


def _largest_netpbm_sample(file: ImageFile.ImageFile) -> int:
    """Pillow's `ppm` decoder is for the binary files that it would rescale."""
    decoder, _, _, arguments = file.tile[0]
    return int(arguments[-1]) if decoder == "ppm" and arguments else 0


def _decode_deep_netpbm(file: ImageFile.ImageFile) -> tuple[HostArray, Encoding]:
    """After the header come the bare samples, with the high byte first."""
    shape = file.height, file.width, len(file.getbands())
    content = _stream(file, file.tile[0][2]).read()
    pixels = np.frombuffer(content, ">u2", int(np.prod(shape))).reshape(shape).astype(np.uint16)
    return pixels, Encoding(pixels.dtype, _largest_netpbm_sample(file))


def _would_lose_bits(file: ImageFile.ImageFile) -> bool:
    """Whether Pillow would fit deeper samples into an 8-bit mode."""
    if file.mode[0] in "IF" or not file.tile:
        return False
    decoder, _, _, arguments = file.tile[0]
    if decoder == "jpeg2k":
        # The SIZ segment, after the start marker, has the depth less one (ITU-T T.800, A.5.1).
        content = _stream(file).read()
        start = content.find(b"\xff\x4f\xff\x51")
        return any(depth & 0x7F > 7 for depth in content[start + 42 : start + 43])
    if decoder == "ppm_plain":
        return isinstance(arguments, tuple) and int(arguments[-1] or 0) > 255
    if decoder == "sgi_rle":
        return isinstance(arguments, tuple) and arguments[-1] == 2  # bytes a sample
    return decoder == "SGI16" or bool(re.search(";16[BLN]", str(arguments)))


def _decode_with_pillow(file: ImageFile.ImageFile, element: Element) -> tuple[HostArray, Encoding]:
    ImageOps.exif_transpose(file, in_place=True)
    image: Image.Image = file
    palette = None
    if image.mode in ("P", "PA") and element.type.is_integer and element.components == 1:
        palette = Palette(image.getpalette() or [], image.info.get("transparency"))
    elif image.mode[0] not in "IF" and image.mode != _MODES[element.components]:
        image = image.convert("RGBA").convert(_MODES[element.components])
    pixels = np.atleast_3d(np.asarray(image))
    if file.format == "PPM" and image.mode == "I":  # Pillow widens 16-bit grey to 32 bits
        pixels = pixels.astype(np.uint16)
    profile = file.info.get("icc_profile")
    return pixels, Encoding(pixels.dtype, white_of(pixels.dtype), profile, palette)


def _with_components(pixels: HostArray, components: int, opaque: int) -> HostArray:
    channels = pixels.shape[2]
    if channels == components:
        return pixels[..., 0] if components == 1 else pixels
    colour = pixels[..., :3] if channels >= 3 else pixels[..., :1]
    if components >= 3:
        colour = np.broadcast_to(colour, (*colour.shape[:2], 3))
    elif channels >= 3:
        luma = (colour @ _LUMA)[..., None]
        colour = (luma if pixels.dtype.kind == "f" else np.rint(luma)).astype(pixels.dtype)
    if components == 1:
        return colour[..., 0]
    if components == 3:
        return colour
    if channels in (2, 4):
        alpha = pixels[..., -1:]
    else:
        # A signed sample is too small for `opaque`, so the type may have to grow.
        dtype = np.promote_types(pixels.dtype, np.min_scalar_type(opaque))
        alpha = np.full((*pixels.shape[:2], 1), opaque, dtype)
    return np.concatenate([colour, alpha], axis=2)
