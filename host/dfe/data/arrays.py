"""Turns what a caller has in memory, or in a typed file, into checked values for a stream."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dfe.data.bits import WORD_BITS, Array, DType, byte_count, is_byte_rows
from dfe.data.disk import BLOCK_BYTES, Stored, blocks
from dfe.data.fit import MisfitError, always_fits, check_integers, check_top_bytes, store_numbers
from dfe.data.layout import field_names, field_order
from dfe.errors import InputError
from dfe.kernel.interface import Stream

MAX_BEATS = 2**32 - 1
MAX_LIST_LENGTH = 2**27


@dataclass(frozen=True)
class Values:
    """Data that is known to fit its stream."""

    array: Stored
    counts_as: DType
    """What outputs take their dtype from. With fields, it has the stream's names."""
    is_2d: bool = False
    is_raw: bool = False
    """Whether the array is the flat bytes of beats."""


def check_beats(stream: Stream, beats: int) -> None:
    if beats > MAX_BEATS:
        raise InputError(f"stream {stream.name!r}: one input has at most {MAX_BEATS:,} beats. Split the data")


def raw_values(stream: Stream, content: Stored) -> Values:
    size = byte_count(stream.width)
    check_beats(stream, -(-len(content) // size))
    if stream.width % 8:
        for block, (_, start), _ in blocks(content, BLOCK_BYTES // size * size, framed=False):
            with _located(f"stream {stream.name!r}", (start // size,), unit="beat"):
                check_top_bytes(block[0, size - 1 :: size], stream.width)
    return Values(content, content.dtype, is_raw=True)


def array_values(stream: Stream, array: Stored, width: int) -> Values:
    """Checks an array whose dtype says what it holds. It is neither copied nor converted."""
    subject = f"stream {stream.name!r}"
    names = array.dtype.names
    if len(stream.fields) == 1:
        is_2d = _check(stream, subject, array, width)
        return Values(array, array.dtype.newbyteorder("="), is_2d)
    if not names:
        if array.ndim > 1 and array.shape[-1] == len(stream.fields) and array.dtype.kind in "iubf":
            return array_values(stream, _as_records(stream, array), width)
        raise _needs_fields(stream)
    counts_as = []
    for field, place in zip(stream.fields, field_order(stream, names), strict=True):
        _check(stream, f"{subject}, field {field.name!r}", array, field.port.width, names[place])
        counts_as.append((field.name, array.dtype[place].base.newbyteorder("=")))
    return Values(array, np.dtype(counts_as), array.ndim == 2)


def object_values(stream: Stream, data: Any, width: int) -> Values:
    """Checks and stores a list, a range, an array of objects or a dict of columns."""
    subject = f"stream {stream.name!r}"
    if isinstance(data, Mapping):
        given = list(data.values())
        columns = [given[place] for place in field_order(stream, [str(name) for name in data])]
    elif len(stream.fields) == 1:
        columns = [data]
    else:
        table = _array(subject, data, object)
        if table.size and (table.ndim < 2 or table.shape[-1] != len(stream.fields)):
            raise _needs_fields(stream)
        columns = list(np.moveaxis(table, -1, 0)) if table.size else [[]] * len(stream.fields)
    if len(stream.fields) == 1:
        return _column(stream, subject, columns[0], width)
    return _records(
        stream,
        [
            _column(stream, f"{subject}, field {field.name!r}", column, field.port.width)
            for field, column in zip(stream.fields, columns, strict=True)
        ],
    )


def holds_bytes(shape: tuple[int, ...], width: int) -> bool:
    """Whether a table of plain numbers is to be read as the bytes of wide values."""
    return width > WORD_BITS and len(shape) > 1 and shape[-1] == byte_count(width)


def store_bytes(numbers: Array, width: int) -> tuple[Array, DType]:
    rows, _ = store_numbers(numbers, 8)
    if width % 8:
        check_top_bytes(rows[..., -1], width)
    return rows, rows.dtype


def _column(stream: Stream, subject: str, data: Any, width: int) -> Values:
    array = _array(subject, data, None)
    if _has_dtype(data) and array.dtype != object:
        return Values(array, array.dtype.newbyteorder("="), _check(stream, subject, array, width))
    if array.dtype.kind not in "iub":
        # NumPy makes floats of integers that share no dtype, and text of everything if anything is text.
        array = _array(subject, data, object)
    with _located(subject):
        stored, counts_as = (store_bytes if holds_bytes(array.shape, width) else store_numbers)(array, width)
    return Values(stored, counts_as, _is_2d(subject, stored.dtype, stored.shape, width))


def _has_dtype(data: Any) -> bool:
    """Whether this is an array, or a list of them, as opposed to plain numbers."""
    if isinstance(data, Sequence):
        return bool(data) and all(
            isinstance(row, np.ndarray | np.generic) and row.dtype == data[0].dtype for row in data
        )
    return hasattr(data, "dtype")


def _array(subject: str, data: Any, dtype: type | None) -> Array:
    if isinstance(data, Sequence) and data[MAX_LIST_LENGTH : MAX_LIST_LENGTH + 1]:
        raise InputError(f"{subject}: a list or range has at most {MAX_LIST_LENGTH:,} items. Pass an array")
    if isinstance(data, range) and max(abs(data.start), abs(data.stop), abs(data.step)) < 2**52:
        return np.arange(data.start, data.stop, data.step, dtype=np.int64)
    try:
        return np.atleast_1d(np.asarray(data, dtype))
    except ValueError:
        raise InputError(f"{subject}: the rows differ in length. Pad them, or run them one by one") from None


def _records(stream: Stream, columns: list[Values]) -> Values:
    shapes = [column.array.shape[: 1 + column.is_2d] for column in columns]
    if len(set(shapes)) > 1:
        listed = ", ".join(
            f"{field.name} {shape}" for field, shape in zip(stream.fields, shapes, strict=True)
        )
        raise InputError(f"stream {stream.name!r}: the columns must have one shape, but have {listed}")
    arrays = [np.asarray(column.array) for column in columns]
    counts_as = [(field.name, column.counts_as) for field, column in zip(stream.fields, columns, strict=True)]
    return Values(as_structured(stream, arrays, shapes[0]), np.dtype(counts_as), columns[0].is_2d)


def as_structured(stream: Stream, columns: list[Array], shape: tuple[int, ...]) -> Array:
    """One array of that shape, from a column for each field."""
    named = {field.name: column for field, column in zip(stream.fields, columns, strict=True)}
    records = np.empty(shape, [(name, part.dtype, part.shape[len(shape) :]) for name, part in named.items()])
    for name, column in named.items():
        records[name] = column
    return records


def _as_records(stream: Stream, table: Stored) -> Stored:
    """Views the last axis of a table as the stream's fields."""
    dtype = np.dtype([(field.name, table.dtype) for field in stream.fields])
    if isinstance(table, np.ndarray):
        return np.ascontiguousarray(table).view(dtype)[..., 0]
    return replace(table, dtype=dtype, shape=table.shape[:-1])


def _needs_fields(stream: Stream) -> InputError:
    return InputError(
        f"stream {stream.name!r} has fields ({field_names(stream)}). "
        "Pass a structured array, a dict of columns, or rows with one value for each field"
    )


def _check(stream: Stream, subject: str, array: Stored, width: int, name: str | None = None) -> bool:
    """Checks an array, or its field `name`, and tells whether its rows are frames."""
    item = array.dtype[name] if name else array.dtype
    dtype, shape = item.base, array.shape + item.shape
    is_2d = _is_2d(subject, dtype, shape, width)
    if name and array.ndim != 1 + is_2d:
        raise InputError(f"{subject}: give one value for each beat, or over 64 bits one row of uint8")
    elements = math.prod(shape[: 1 + is_2d])
    check_beats(stream, elements if name else elements * width // stream.width)
    if elements or dtype.kind != "f":
        _check_dtype(subject, dtype, width)
    byte_rows = is_byte_rows(dtype, len(shape), width)
    if width % 8 if byte_rows else not always_fits(dtype, width):
        length = max(BLOCK_BYTES // max(array.dtype.itemsize, byte_count(width)), 1)
        for block, start, _ in blocks(array, length, framed=is_2d):
            values = block[name] if name else block
            with _located(subject, start if is_2d else start[1:]):
                if byte_rows:
                    check_top_bytes(values[..., -1], width)
                else:
                    check_integers(values, width)
    return is_2d


def _is_2d(subject: str, dtype: DType, shape: tuple[int, ...], width: int) -> bool:
    byte_rows = is_byte_rows(dtype, len(shape), width)
    if byte_rows and shape[-1] != byte_count(width):
        raise InputError(
            f"{subject}: {width} bits take rows of {byte_count(width)} uint8, not {shape[-1]}. "
            "Reshape the array, or pack bytes into beats with lanes="
        )
    if len(shape) - byte_rows > 2:
        raise InputError(
            f"{subject}: an array of shape {shape} has too many axes. "
            "Reshape it to 1-D (one frame) or 2-D (a frame in each row)"
        )
    return len(shape) - byte_rows == 2


def is_plain_bits(dtype: DType) -> bool:
    """Whether every bit of such an element is part of a number."""
    if dtype.names:
        parts = [dtype[name].base for name in dtype.names]
        unpadded = sum(dtype[name].itemsize for name in dtype.names) == dtype.itemsize
        return unpadded and all(map(is_plain_bits, parts))
    return dtype.kind in "iu" or dtype.char in "efdFD"


def _check_dtype(subject: str, dtype: DType, width: int) -> None:
    bits = dtype.itemsize * 8
    if dtype.kind in "iub":
        return
    if dtype.kind == "c":
        raise InputError(
            f"{subject}: complex values need packing. Interleave the parts, as x.view(x.real.dtype) does, "
            f"as floats or integers of {width // 2} bits, and pass lanes=2"
        )
    if not is_plain_bits(dtype):
        raise InputError(f"{subject}: dtype {dtype} cannot be sent. Convert it to integers or floats")
    if bits == width:
        return
    if dtype.names:
        cure = "Pass one field, or fields that fill the width"
    else:
        cure = "Round it and use astype(int)"
        cure += f", or use astype('float{width}')" if width in (16, 32, 64) else ""
        cure += f", or pass lanes={width // bits}" if width % bits == 0 else ""
    raise InputError(f"{subject}: {dtype} goes as its {bits} bits, but this takes {width}. {cure}")


@contextmanager
def _located(subject: str, start: tuple[int, ...] = (), unit: str = "index") -> Iterator[None]:
    """Names the place of a value that does not fit, in a block that begins at `start`."""
    try:
        yield
    except MisfitError as misfit:
        index = np.add(misfit.index[-len(start) :], start).tolist() if start else list(misfit.index)
        raise InputError(f"{subject}, {unit} {index[0] if len(index) == 1 else index}: {misfit}") from None
