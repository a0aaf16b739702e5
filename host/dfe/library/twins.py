"""What each library kernel computes, in NumPy: the same values, dtype and shape as a run gives."""

# Parameters are spelled as in the Verilog.
# ruff: noqa: N803

import hashlib
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dfe.errors import InputError, RunError
from dfe.library.threefry import threefry

ROW_TOO_LONG = (
    "a row has more pixels than the parameter MAX_WIDTH. "
    "Pass the image as a 2-D array, and raise MAX_WIDTH if its rows are that long."
)
_DARTS_AT_ONCE = 1 << 15
"""Few enough to stay in the processor's cache."""


def loopback(x: ArrayLike, *, WIDTH: int = 32) -> NDArray[Any]:
    """The input, unchanged."""
    if isinstance(x, bytes | bytearray):
        return _array(x, 8)
    values = _array(x, WIDTH)
    if WIDTH <= 64:
        return _like(values, _beats(values, WIDTH), WIDTH)
    if values.size and values.dtype.kind == "f":
        raise InputError(f"the input must be integers or rows of {WIDTH // 8} uint8")
    if values.dtype == np.uint8 and values.ndim > 1 and values.shape[-1] == WIDTH // 8:
        return values
    beats = np.zeros((*values.shape, WIDTH // 8), np.uint8)
    beats[values < 0] = 0xFF
    beats[..., :8] = _beats(values, 64).astype("<u8")[..., None].view(np.uint8)
    return beats


def scale(x: ArrayLike, *, gain: int = 0) -> NDArray[Any]:
    """`x * gain`, modulo 2**32."""
    values = _array(x, 32)
    return _like(values, _beats(values, 32) * (int(gain) % 2**32), 32)


def add(a: ArrayLike, b: ArrayLike) -> NDArray[Any]:
    """`a + b`, modulo 2**32."""
    first, second = _array(a, 32), _array(b, 32)
    if first.size != second.size:
        raise InputError(f"add needs inputs of one size, not of {first.size} and {second.size} elements")
    return _like(first, _beats(first, 32) + _beats(second, 32).reshape(first.shape), 32)


def fir(
    x: ArrayLike, *, TAPS: int | None = None, COEFFS: int | Sequence[int] | None = None
) -> NDArray[np.int32]:
    """A FIR filter of signed 16-bit samples, with 32-bit sums that wrap."""
    samples = _beats(_array(x, 16), 16).view(np.int16).astype(np.int32)
    filtered = np.zeros_like(samples)
    length = samples.shape[-1]
    for delay, coefficient in enumerate(_coefficients(TAPS, COEFFS)[:length]):
        filtered[..., delay:] += coefficient * samples[..., : length - delay]
    return filtered


def crc32(x: ArrayLike) -> NDArray[np.uint32]:
    """The CRC-32 of each frame."""
    data = _beats(_array(x, 8), 8)
    return _by_frame(data, np.array([zlib.crc32(frame) for frame in _frames(data)], np.uint32))


def histogram(x: ArrayLike) -> NDArray[np.uint32]:
    """The count of each of the 256 byte values, for each frame."""
    data = _beats(_array(x, 8), 8)
    counts = np.array([np.bincount(frame, minlength=256) for frame in _frames(data)], np.uint32)
    return _by_frame(data, counts.ravel())


def sha256(x: ArrayLike) -> NDArray[np.uint8]:
    """The SHA-256 digest of each frame, as 32 bytes."""
    data = _beats(_array(x, 8), 8)
    digests = bytearray().join(hashlib.sha256(frame).digest() for frame in _frames(data))
    return _by_frame(data, np.frombuffer(digests, np.uint8).reshape(-1, 32))


def sobel(x: ArrayLike, *, MAX_WIDTH: int = 2048) -> NDArray[np.uint8]:
    """The edge strength of each pixel of a picture."""
    pixels = _beats(_array(x, 8), 8)
    if pixels.shape[-1] > MAX_WIDTH:
        raise RunError(ROW_TOO_LONG)
    padded = np.pad(np.atleast_2d(pixels).astype(np.int16), ((2, 0), (2, 0)))
    smooth = padded[:-2] + 2 * padded[1:-1] + padded[2:]
    slope = padded[2:] - padded[:-2]
    gx = smooth[:, 2:] - smooth[:, :-2]
    gy = slope[:, :-2] + 2 * slope[:, 1:-1] + slope[:, 2:]
    strength: NDArray[np.int16] = np.minimum(abs(gx) + abs(gy), 255)
    return strength.astype(np.uint8).reshape(pixels.shape)


def montecarlo(*, count: int, seed: int = 0, DARTS: int = 16) -> NDArray[np.uint32]:
    """For each of `count` beats, how many of its darts hit a circle."""
    hits = np.zeros(count, np.uint32)
    darts = count * DARTS
    for start in range(0, darts, _DARTS_AT_ONCE):
        numbers = np.arange(start, min(start + _DARTS_AT_ONCE, darts), dtype=np.uint64)
        x, y = (word.astype(np.int64) >> 16 | 1 for word in threefry(numbers, int(seed) % 2**32))
        first_beat, thrown = divmod(start, DARTS)
        tally = np.bincount((np.flatnonzero(x * x + y * y < 2**32) + thrown) // DARTS)
        hits[first_beat : first_beat + len(tally)] += tally.astype(np.uint32)
    return hits


def _array(x: ArrayLike, width: int) -> NDArray[Any]:
    """The input of a stream of this width as an array, in this machine's byte order."""
    if isinstance(x, bytes | bytearray):
        if len(x) % (width // 8):
            raise InputError(f"{len(x)} bytes are not a whole number of {width}-bit beats")
        x = np.frombuffer(x, f"<u{width // 8}")
    values = np.atleast_1d(x)
    if isinstance(x, Sequence):
        values = _plain_numbers(values, width)
    values = values.astype(values.dtype.newbyteorder("="), order="C")
    # An empty row has no beat to carry `tlast`, so nothing of an empty input's shape survives.
    return values if values.size else values.ravel()


def _plain_numbers(values: NDArray[Any], width: int) -> NDArray[Any]:
    """A list has no dtype. Its floats are as wide as the stream, and its integers signed if they can be."""
    if not values.size:
        return values.astype(np.int64)
    if values.dtype == np.float64 and width in (16, 32):
        return values.astype(f"float{width}")
    if values.dtype == np.int64 and int(values.max()) >= 2 ** (width - 1):
        return _beats(values, width)
    return values


def _beats(values: NDArray[Any], width: int) -> NDArray[Any]:
    """The bits that a stream of this width carries, as unsigned integers."""
    unsigned = np.min_scalar_type(2**width - 1)
    if values.dtype.kind == "f" and values.itemsize * 8 == width:
        return values.view(unsigned)
    if values.size and (
        values.dtype.kind not in "biu"
        or int(values.min()) < -(2 ** (width - 1))
        or int(values.max()) >> width > 0
    ):
        raise InputError(f"the input must be integers that fit in {width} bits")
    beats: NDArray[Any] = values.astype(unsigned) & (2**width - 1)
    return beats


def _like(values: NDArray[Any], beats: NDArray[Any], width: int) -> NDArray[Any]:
    """Output beats in the dtype of the input `values` if it is as wide, or else with its sign."""
    if values.itemsize * 8 == width and values.dtype.kind != "b":
        return beats.view(values.dtype)
    if values.dtype.kind != "i":
        return beats
    spare_bits = beats.itemsize * 8 - width
    extended: NDArray[Any] = (beats << spare_bits).view(f"i{beats.itemsize}") >> spare_bits
    return extended


def _coefficients(taps: int | None, given: int | Sequence[int] | None) -> NDArray[np.int16]:
    if taps is None:
        taps = 8 if given is None or isinstance(given, int) else len(given)
    if given is None:
        return np.ones(taps, np.int16)
    if isinstance(given, int):
        return np.frombuffer((given % 2 ** (16 * taps)).to_bytes(2 * taps, "little"), "<i2")
    if len(given) != taps:
        raise InputError(f"COEFFS has {len(given)} elements but TAPS is {taps}. Leave TAPS out")
    if max(given) >= 2**15:
        raise InputError(f"a coefficient is at most {2**15 - 1}, not {max(given)}")
    return _beats(np.asarray(given), 16).view(np.int16)


def _frames(data: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """A frame to a row."""
    return np.atleast_2d(data) if data.size else data.reshape(0, 0)


def _by_frame(data: NDArray[np.uint8], beats: NDArray[Any]) -> NDArray[Any]:
    """Output beats, with a row for each frame if the input `data` has rows."""
    if data.ndim == 1:
        return beats
    return beats.reshape(len(data), -1, *beats.shape[1:])
