"""Images of more than 8 bits a sample, through libvips: Pillow has no deep colour modes."""

from __future__ import annotations

from typing import Any

import pyvips

from shaderc_tool.data.format import HostArray
from shaderc_tool.data.images.encoding import Encoding, white_of

# By Pillow's names for the formats.
LOADERS = {"PNG": "pngload_buffer", "TIFF": "tiffload_buffer", "AVIF": "heifload_buffer"}
_PROFILE = "icc-profile-data"

# libvips would keep recent images in memory, in case they are asked for again.
pyvips.cache_set_max(0)


class File:
    """Only its header is decoded until `read`. A file that cannot be read raises `ValueError`."""

    def __init__(self, content: bytes, format_name: str) -> None:
        load = getattr(pyvips.Image, LOADERS[format_name])
        try:
            self._image = load(content, memory=True, fail_on="error")
        except pyvips.Error as error:
            raise ValueError(_reason(error)) from None
        self.is_deep: bool = self._image.format != "uchar"
        self.pixel_count: int = self._image.width * self._image.height
        self.pages: int = self._field("n-pages") or 1

    def _field(self, name: str) -> Any:
        return self._image.get(name) if self._image.get_typeof(name) else None

    def read(self) -> tuple[HostArray, Encoding]:
        """Upright grey or RGB pixels, with or without alpha, of shape (H, W, channels)."""
        image, profile = self._image, self._field(_PROFILE)
        try:
            if image.interpretation in ("cmyk", "lab", "labs"):
                image, profile = image.colourspace("rgb16"), None
            image = image.autorot()
            pixels = image.numpy().reshape(image.height, image.width, image.bands)
        except pyvips.Error as error:
            raise ValueError(_reason(error)) from None
        return pixels, Encoding(pixels.dtype, white_of(pixels.dtype), profile)


def encode(pixels: HostArray, format_name: str, profile: bytes | None) -> bytes:
    """A PNG or TIFF file of these samples, which have the shape (H, W, channels)."""
    # Told the wrong kind of image, libvips would convert the samples.
    grey, colour = ("grey16", "rgb16") if pixels.dtype == "uint16" else ("b-w", "srgb")
    try:
        image: Any = pyvips.Image.new_from_array(pixels)
        image = image.copy(interpretation=grey if pixels.shape[2] < 3 else colour)
        if profile:
            image.set_type(pyvips.GValue.blob_type, _PROFILE, profile)
        if format_name == "PNG":
            return bytes(image.pngsave_buffer(filter="paeth"))
        return bytes(image.tiffsave_buffer())
    except pyvips.Error as error:
        raise ValueError(_reason(error)) from None


def _reason(error: pyvips.Error) -> str:
    return str(error.detail or error.message).strip().splitlines()[0]
