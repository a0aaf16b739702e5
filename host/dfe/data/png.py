"""PNG files, through Pillow."""

import struct
from typing import IO

import numpy as np

from dfe.data.bits import Array, DType
from dfe.data.disk import OpenFile, Stored
from dfe.data.media import MediaFormatError, MediaInfo
from dfe.errors import InputError

MAX_PIXELS = 1 << 26
MAGIC = b"\x89PNG\r\n\x1a\n"
_HEADER = struct.Struct(">8s4x4sIIBB")
_GREY = 0
"""The colour type of a picture with one channel and no palette."""


def read_png(file: OpenFile, port_bits: int, channels: int) -> Array:
    """The pixels, as rows, columns and channels.

    Alpha that hides nothing is dropped, and equal colours become grey, unless `channels` wants them.
    """
    from PIL import Image

    raw_cure = "Save it again, or say read_as='raw' (--read-as raw) to send its bytes"
    magic, chunk, width, height, depth, colour = _HEADER.unpack(
        file.handle.read(_HEADER.size).ljust(_HEADER.size)
    )
    if (magic, chunk) != (MAGIC, b"IHDR"):
        raise InputError(f"{file.name} is not a PNG file. {raw_cure}")
    if width * height > MAX_PIXELS:
        raise InputError(f"{file.name} has more than {MAX_PIXELS:,} pixels. Save the data as .npy")
    if depth == 16 and colour != _GREY:
        # Pillow would keep only the high bytes.
        raise InputError(f"{file.name} has 16-bit colour or alpha. Save it as grey, with 8 bits, or as .npy")
    try:
        # Only this checks the checksums of the pixels.
        Image.open(file.handle, formats=["PNG"]).verify()
        image = Image.open(file.handle, formats=["PNG"])
        if getattr(image, "n_frames", 1) > 1:
            raise InputError(f"{file.name} is an animation. Save one frame")
        if colour == _GREY:
            grey = np.asarray(image if depth == 16 else image.convert("L"))
            # Pillow stretches fewer than 8 bits to 0 to 255, which suits a port of 8 bits or more.
            pixels = (grey >> 8 - depth if depth <= port_bits < 8 else grey)[..., None]
            pixels = pixels.astype(np.uint16 if depth == 16 else np.uint8)
            return pixels.repeat(3, axis=2) if channels == 3 and depth <= 8 else pixels
        pixels = np.asarray(image.convert("RGBA"))
    except InputError:
        raise
    except (OSError, ValueError, SyntaxError, IndexError, EOFError, struct.error) as error:
        raise InputError(f"{file.name} is a damaged PNG file: {error}. {raw_cure}") from None
    is_grey = channels not in (3, 4) and bool((pixels[..., 1:3] == pixels[..., :1]).all())
    has_alpha = channels == 4 or bool((pixels[..., 3] != 255).any())
    return pixels[..., [0, *[1, 2] * (not is_grey), *[3] * has_alpha]]


def check_png(dtype: DType) -> None:
    """Raises `MediaFormatError` if such elements are not pixels."""
    parts = [dtype[name] for name in dtype.names] if dtype.names else [dtype]
    if len(parts) > 4 or any(part.kind not in "iub" for part in parts):
        raise MediaFormatError("a PNG file holds integers, in at most four channels")


def write_png(handle: IO[bytes], array: Stored, media: MediaInfo) -> None:
    """A frame is a row of the picture. Raises `MediaFormatError` for what PNG cannot hold."""
    from PIL import Image

    if array.nbytes > 8 * MAX_PIXELS:
        raise MediaFormatError(f"a picture has at most {MAX_PIXELS:,} pixels")
    pixels = np.asarray(array)
    names, group = pixels.dtype.names, media.interleaved
    if pixels.ndim == 1 and media.shape and not media.rate_hz and len(pixels) == np.prod(media.shape) * group:
        pixels = pixels.reshape(media.shape[0], -1)
    if pixels.ndim == 3 and media.bits and media.bits <= 64:
        raise MediaFormatError(f"the output is {len(pixels):,} images, and a picture is one")
    if pixels.ndim != 2 or not pixels.size:
        raise MediaFormatError("the output is not frames of one length, which would be the picture's rows")
    if names:
        pixels = np.stack([pixels[name] for name in in_colour_order(names)], axis=2)
    elif group > 1 and pixels.shape[1] % group == 0:
        pixels = pixels.reshape(len(pixels), -1, group)
    bits = media.bits or pixels.itemsize * 8
    dtype, highest = (np.uint8, 255) if bits <= 8 or pixels.ndim == 3 else (np.uint16, 65_535)
    if not 0 <= int(pixels.min()) <= int(pixels.max()) <= highest:
        raise MediaFormatError(
            f"its pixels are from 0 to {highest}, and the output has {pixels.min()} to {pixels.max()}"
        )
    Image.fromarray(pixels.astype(bool if bits == 1 or pixels.dtype == bool else dtype)).save(handle, "PNG")


def in_colour_order(names: tuple[str, ...]) -> list[str]:
    """Fields that are named for red, green, blue and alpha, in that order. Others keep their own."""
    initials = [name[:1].lower() for name in names]
    wanted = "rgba"[: len(names)]
    return (
        [names[initials.index(one)] for one in wanted] if sorted(initials) == sorted(wanted) else list(names)
    )
