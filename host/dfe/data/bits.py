"""Moves bits between arrays and beats. Nothing here checks a value.

A value of some width is handled as *words*: a last axis of unsigned integers, lowest first, with unused
high bits zero. Up to 64 bits that is one integer of the smallest size; beyond, several of 64 bits.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
DType = np.dtype[Any]

WORD_BITS = 64


def byte_count(width: int) -> int:
    """The bytes that hold so many bits."""
    return -(-width // 8)


def integer_dtype(width: int, *, signed: bool = False) -> DType:
    """The smallest integer that holds `width` bits, or else the largest there is."""
    size = min(1 << (byte_count(width) - 1).bit_length(), WORD_BITS // 8)
    return np.dtype(f"{'i' if signed else 'u'}{size}")


def element_dtype(width: int, *, signed: bool = False) -> DType:
    """The smallest integer that holds `width` bits, or else a row of bytes."""
    if width > WORD_BITS:
        return np.dtype((np.uint8, (byte_count(width),)))
    return integer_dtype(width, signed=signed)


def is_byte_rows(dtype: DType, ndim: int, width: int) -> bool:
    """Whether the last axis of such an array holds the bytes of one wide value."""
    return width > WORD_BITS and dtype == np.uint8 and ndim > 1


def fitted(array: Array, length: int) -> Array:
    """The array with its last axis contiguous, and cut or zero-filled to `length`."""
    if array.shape[-1] >= length:
        array = array[..., :length]
        return array if array.strides[-1] == array.itemsize else array.copy()
    filled = np.zeros((*array.shape[:-1], length), array.dtype)
    filled[..., : array.shape[-1]] = array
    return filled


def masked(words: Array, width: int) -> Array:
    """The words with all bits above `width` cleared."""
    spare_bits = words.shape[-1] * words.itemsize * 8 - width
    if spare_bits:
        words = words.copy()
        words[..., -1] &= np.iinfo(words.dtype).max >> spare_bits
    return words


def words_of_bytes(rows: Array, width: int) -> Array:
    """The words of values whose little-endian bytes are on the last axis."""
    word = integer_dtype(width)
    return masked(fitted(rows, -(-width // WORD_BITS) * word.itemsize).view(word), width)


def words_of_values(values: Array, width: int) -> Array:
    """Integers as two's complement; anything else as its bits. A view if the dtype has just that width."""
    if values.dtype.kind not in "iub":
        native = values.astype(values.dtype.newbyteorder("="), copy=False)
        return words_of_bytes(native[..., None].view(np.uint8), width)
    word = integer_dtype(width)
    same_size = values.itemsize == word.itemsize and values.dtype.isnative and values.dtype.kind != "b"
    words = (values.view(word) if same_size else values.astype(word))[..., None]
    if width > WORD_BITS:
        words = fitted(words, -(-width // WORD_BITS))
        words[values < 0, 1:] = np.iinfo(word).max
    return masked(words, width)


def values_of_words(words: Array, width: int, dtype: DType) -> Array:
    """The reverse of `words_of_values`. A signed integer is sign-extended, but one bit is 0 or 1."""
    if dtype.kind not in "iub":
        rows = fitted(words.view(np.uint8), dtype.itemsize)
        return rows if dtype.shape else rows.view(dtype)[..., 0]
    low = words[..., 0]
    values = low.view(dtype) if low.itemsize == dtype.itemsize else low.astype(dtype)
    spare_bits = dtype.itemsize * 8 - width
    if dtype.kind == "i" and spare_bits and width > 1:
        values = values << spare_bits
        values >>= spare_bits
    return values


def join(parts: Iterable[tuple[Array, int]], shape: tuple[int, ...], beat_bytes: int) -> Array:
    """Lays (words, width) parts side by side from bit 0. Gives the bytes of beats, on a last axis."""
    word = integer_dtype(beat_bytes * 8)
    beats = np.zeros((*shape, beat_bytes // word.itemsize), word)
    offset = 0
    for words, width in parts:
        first, shift = divmod(offset, WORD_BITS)
        offset += width
        wide = words.astype(word, copy=False)
        beats[..., first : first + wide.shape[-1]] |= wide << shift
        spills = (offset - 1) // WORD_BITS - first
        if shift and spills:
            beats[..., first + 1 : first + 1 + spills] |= wide[..., :spills] >> (WORD_BITS - shift)
    return beats.view(np.uint8)


def extract(beats: Array, offset: int, width: int) -> Array:
    """The words of one part of beats, whose bytes are on the last axis."""
    source = beats.view(integer_dtype(beats.shape[-1] * 8))
    first, shift = divmod(offset, WORD_BITS)
    words = source[..., first : first + -(-width // WORD_BITS)] >> shift
    spills = (offset + width - 1) // WORD_BITS - first
    if shift and spills:
        words[..., :spills] |= source[..., first + 1 : first + 1 + spills] << (WORD_BITS - shift)
    return masked(words.astype(integer_dtype(width), copy=False), width)
