"""Turns what a caller has in memory, or in a typed file, into checked values for a stream."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dfe.data.beat_layout import field_names, field_order
from dfe.data.bits import WORD_BITS, Array, DType, byte_count, is_byte_rows
from dfe.data.buffer_contents import BufferContents
from dfe.data.coding import PortCoding, PortEncoder, SaturationCount
from dfe.data.disk import BLOCK_BYTES, ArraySpool, Stored, blocks
from dfe.data.images import as_lines
from dfe.data.input_sidebands import InputSidebands
from dfe.data.media import MediaInfo
from dfe.data.value_range import ValueRangeError, check_top_bytes
from dfe.errors import InputError
from dfe.kernel.interface import StreamPorts

MAX_BEATS = 2**32 - 1
MAX_LIST_LENGTH = 2**27
_NO_SIDEBANDS = InputSidebands()


@dataclass(frozen=True)
class CheckedValues:
    """Data that is known to fit its stream."""

    array: Stored
    counts_as: DType
    """What outputs take their dtype from. With fields, it has the stream's names.

    Numbers that had to be converted are stored unsigned. They count as signed if one of them is negative,
    or their format is signed.
    """
    is_2d: bool = False
    is_raw: bool = False
    """Whether the array is the flat bytes of beats."""
    is_link: bool = False
    """Whether it is another kernel's output, whose values may not be known before the run."""
    needs_sign_check: bool = False
    """Whether that output is unsigned and its reader signed, so that a high top bit would be misread."""
    media: MediaInfo | None = None
    warnings: tuple[str, ...] = ()
    saturation: tuple[tuple[SaturationCount, int], ...] = ()
    image_lines: int = 0
    """If it was given as several images, the rows of each."""
    sidebands: InputSidebands = _NO_SIDEBANDS
    buffer: BufferContents | None = None
    """If the board sends them from its memory. The array then has only their shape."""


def check_beats(stream: StreamPorts, beats: int) -> None:
    """Raises `InputError` for more beats than one input may have."""
    if beats > MAX_BEATS:
        raise InputError(f"stream {stream.name!r}: one input has at most {MAX_BEATS:,} beats. Split the data")


def raw_values(stream: StreamPorts, content: Stored) -> CheckedValues:
    """Checks bytes that are already the beats of a stream."""
    size = byte_count(stream.width)
    check_beats(stream, -(-len(content) // size))
    if stream.width % 8:
        for block, (_, start), _ in blocks(content, BLOCK_BYTES // size * size, framed=False):
            with _located(f"stream {stream.name!r}", (start // size,), unit="beat"):
                check_top_bytes(block[0, size - 1 :: size], stream.width)
    return CheckedValues(content, content.dtype, is_raw=True)


def array_values(stream: StreamPorts, array: Stored, encoders: Sequence[PortEncoder]) -> CheckedValues:
    """Checks an array whose dtype says what it holds. It is copied only if it has to be converted."""
    if len(stream.fields) == 1:
        return _typed_column(stream, encoders[0], array)
    names = array.dtype.names
    if not names:
        if array.ndim > 1 and array.shape[-1] == len(stream.fields) and array.dtype.kind in "iubf":
            return array_values(stream, _as_records(stream, array), encoders)
        raise _needs_fields(stream)
    parts = [(one, names[place]) for one, place in zip(encoders, field_order(stream, names), strict=True)]
    passing = {name for one, name in parts if _passes(one.coding, array.dtype[name].base, array.ndim)}
    for encoder, name in parts:
        _check(stream, encoder, array, name, passes=name in passing)
    is_2d, given = array.ndim == 2, array.dtype
    if len(passing) < len(parts):
        spool = ArraySpool.beside(array)
        for block, start in _blocks(array, stream.width, is_2d):
            columns = [
                block[name] if name in passing else _stored(one, block[name], start) for one, name in parts
            ]
            spool.add(as_structured(stream, columns, block.shape[:2]))
        array = spool.finish(array.shape)
    counts_as = [
        (field.name, given[name].base.newbyteorder("=") if name in passing else encoder.counts_as)
        for field, (encoder, name) in zip(stream.fields, parts, strict=True)
    ]
    return CheckedValues(array, np.dtype(counts_as), is_2d)


def image_values(stream: StreamPorts, array: Stored, encoders: Sequence[PortEncoder]) -> CheckedValues:
    """The same, for an array that may be several images."""
    array, lines = as_lines(stream, array, encoders[0].coding.width)
    return replace(array_values(stream, array, encoders), image_lines=lines)


def listed_image_values(
    stream: StreamPorts, data: Sequence[Any], encoders: Sequence[PortEncoder]
) -> CheckedValues:
    """The same, for a list."""
    array = _array(f"stream {stream.name!r}", data, None)
    if array.ndim < 3 or holds_bytes(array.shape, encoders[0].coding):
        return object_values(stream, data, encoders)
    _, lines = as_lines(stream, array, encoders[0].coding.width)
    return replace(
        object_values(stream, [line for image in data for line in image], encoders), image_lines=lines
    )


def object_values(stream: StreamPorts, data: Any, encoders: Sequence[PortEncoder]) -> CheckedValues:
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
    stored = [_column(stream, encoder, column) for encoder, column in zip(encoders, columns, strict=True)]
    return stored[0] if len(stored) == 1 else _records(stream, stored)


def holds_bytes(shape: tuple[int, ...], coding: PortCoding) -> bool:
    """Whether a table of plain numbers is to be read as the bytes of wide values."""
    is_wide = coding.width > WORD_BITS and not coding.format
    return is_wide and len(shape) > 1 and shape[-1] == byte_count(coding.width)


def store_bytes(numbers: Array, coding: PortCoding) -> Array:
    """Checks and stores rows of numbers that are the bytes of wide values."""
    rows = PortEncoder("", PortCoding(coding.name, 8, takes_whole_floats=True)).store(numbers)
    if coding.width % 8:
        check_top_bytes(rows[..., -1], coding.width)
    return rows


def _typed_column(stream: StreamPorts, encoder: PortEncoder, array: Stored) -> CheckedValues:
    passes = _passes(encoder.coding, array.dtype, array.ndim)
    is_2d = _check(stream, encoder, array, passes=passes)
    if passes:
        return CheckedValues(array, array.dtype.newbyteorder("="), is_2d)
    spool = ArraySpool.beside(array)
    for block, start in _blocks(array, encoder.coding.width, is_2d):
        spool.add(_stored(encoder, block, start))
    return CheckedValues(spool.finish(array.shape), encoder.counts_as, is_2d)


def _column(stream: StreamPorts, encoder: PortEncoder, data: Any) -> CheckedValues:
    subject, coding = encoder.subject, encoder.coding
    array = _array(subject, data, None)
    if _has_dtype(data) and array.dtype != object:
        return _typed_column(stream, encoder, array)
    if array.dtype.kind not in "iub":
        # NumPy makes floats of integers that share no dtype, and text of everything if anything is text.
        array = _array(subject, data, object)
    as_bytes = holds_bytes(array.shape, coding)
    with _located(subject):
        stored = store_bytes(array, coding) if as_bytes else encoder.store(array)
    counts_as = stored.dtype if as_bytes else encoder.counts_as
    return CheckedValues(stored, counts_as, _is_2d(subject, stored.dtype, stored.shape, coding.width))


def _passes(coding: PortCoding, dtype: DType, ndim: int) -> bool:
    """Whether an array goes as it is, unless `_check` refuses it."""
    return coding.passes(dtype) or is_byte_rows(dtype, ndim, coding.width) or dtype.kind not in "iubfc"


def _blocks(array: Stored, width: int, is_2d: bool) -> Iterator[tuple[Array, tuple[int, ...]]]:
    """Blocks of shape (frames, elements, ...), each with the index of its start. There is at least one."""
    length = max(BLOCK_BYTES // max(array.dtype.itemsize, byte_count(width)), 1)
    if not math.prod(array.shape[: 1 + is_2d]):
        yield np.empty((0, 0, *array.shape[1 + is_2d :]), array.dtype), ()
    for block, start, _ in blocks(array, length, framed=is_2d):
        yield block, start if is_2d else start[1:]


def _stored(encoder: PortEncoder, numbers: Array, start: tuple[int, ...]) -> Array:
    with _located(encoder.subject, start):
        return encoder.store(numbers)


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


def _records(stream: StreamPorts, columns: list[CheckedValues]) -> CheckedValues:
    shapes = [column.array.shape[: 1 + column.is_2d] for column in columns]
    if len(set(shapes)) > 1:
        listed = ", ".join(
            f"{field.name} {shape}" for field, shape in zip(stream.fields, shapes, strict=True)
        )
        raise InputError(f"stream {stream.name!r}: the columns must have one shape, but have {listed}")
    arrays = [np.asarray(column.array) for column in columns]
    counts_as = [(field.name, column.counts_as) for field, column in zip(stream.fields, columns, strict=True)]
    return CheckedValues(as_structured(stream, arrays, shapes[0]), np.dtype(counts_as), columns[0].is_2d)


def as_structured(stream: StreamPorts, columns: list[Array], shape: tuple[int, ...]) -> Array:
    """One array of that shape, from a column for each field."""
    named = {field.name: column for field, column in zip(stream.fields, columns, strict=True)}
    records = np.empty(shape, [(name, part.dtype, part.shape[len(shape) :]) for name, part in named.items()])
    for name, column in named.items():
        records[name] = column
    return records


def _as_records(stream: StreamPorts, table: Stored) -> Stored:
    """Views the last axis of a table as the stream's fields."""
    dtype = np.dtype([(field.name, table.dtype) for field in stream.fields])
    if isinstance(table, np.ndarray):
        return np.ascontiguousarray(table).view(dtype)[..., 0]
    return replace(table, dtype=dtype, shape=table.shape[:-1])


def _needs_fields(stream: StreamPorts) -> InputError:
    return InputError(
        f"stream {stream.name!r} has fields ({field_names(stream)}). "
        "Pass a structured array, a dict of columns, or rows with one value for each field"
    )


def _check(
    stream: StreamPorts, encoder: PortEncoder, array: Stored, name: str | None = None, *, passes: bool
) -> bool:
    """Checks an array, or its field `name`, and tells whether its rows are frames.

    Values are checked only if it `passes`. Others are checked as they are converted.
    """
    subject, coding, width = encoder.subject, encoder.coding, encoder.coding.width
    item = array.dtype[name] if name else array.dtype
    dtype, shape = item.base, array.shape + item.shape
    is_2d = _is_2d(subject, dtype, shape, width)
    if name and array.ndim != 1 + is_2d:
        raise InputError(f"{subject}: give one value for each beat, or over 64 bits one row of uint8")
    elements = math.prod(shape[: 1 + is_2d])
    check_beats(stream, elements if name else elements * width // stream.width)
    if dtype.kind == "c" and not _takes_complex(coding, dtype):
        raise InputError(
            f"{subject}: complex values need packing. Interleave the parts, as x.view(x.real.dtype) does, "
            f"as floats or integers of {width // 2} bits, and pass lanes=2"
        )
    if not passes:
        return is_2d
    if elements or dtype.kind != "f":
        _check_dtype(subject, dtype, coding)
    byte_rows = is_byte_rows(dtype, len(shape), width)
    if width % 8 if byte_rows else not coding.always_fits(dtype):
        for block, start in _blocks(array, width, is_2d):
            values = block[name] if name else block
            with _located(subject, start):
                if byte_rows:
                    check_top_bytes(values[..., -1], width)
                else:
                    coding.check(values)
    return is_2d


def _takes_complex(coding: PortCoding, dtype: DType) -> bool:
    if coding.format:
        return coding.format.dtype.kind == "c"
    return coding.is_bits and dtype.itemsize * 8 == coding.width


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
            "Reshape it to 1-D (one frame) or 2-D (a frame in each row). Video needs sof=True"
        )
    return len(shape) - byte_rows == 2


def is_plain_bits(dtype: DType) -> bool:
    """Whether every bit of such an element is part of a number."""
    if dtype.names:
        parts = [dtype[name].base for name in dtype.names]
        unpadded = sum(dtype[name].itemsize for name in dtype.names) == dtype.itemsize
        return unpadded and all(map(is_plain_bits, parts))
    return dtype.kind in "iu" or dtype.char in "efdFD"


def _check_dtype(subject: str, dtype: DType, coding: PortCoding) -> None:
    bits, width = dtype.itemsize * 8, coding.width
    if dtype.kind in "iub":
        return
    if not is_plain_bits(dtype):
        raise InputError(f"{subject}: dtype {dtype} cannot be sent. Convert it to integers or floats")
    if dtype.names and (coding.format or not _all_pass(coding, dtype)):
        raise InputError(
            f"{subject} has one data port, which cannot take the fields {dtype} as their bits. "
            "Pass one field, or view them as integers"
        )
    if bits == width:
        return
    if dtype.names:
        cure = "Pass one field, or fields that fill the width"
    else:
        cure = f"Pass lanes={width // bits}, or" if width % bits == 0 else "Round it and use astype(int), or"
        example = f"float{width}" if width in (16, 32, 64) else f"q{(width + 1) // 2}.{width // 2}"
        cure += f" add a format, as in formats={{{coding.name!r}: {example!r}}}"
    raise InputError(f"{subject}: {dtype} goes as its {bits} bits, but this takes {width}. {cure}")


def _all_pass(coding: PortCoding, dtype: DType) -> bool:
    if dtype.names:
        return all(_all_pass(coding, dtype[name].base) for name in dtype.names)
    return coding.is_bits or coding.passes(dtype)


@contextmanager
def _located(subject: str, start: tuple[int, ...] = (), unit: str = "index") -> Iterator[None]:
    """Names the place of a value that does not fit, in a block that begins at `start`."""
    try:
        yield
    except ValueRangeError as error:
        index = np.add(error.index[-len(start) :], start).tolist() if start else list(error.index)
        raise InputError(f"{subject}, {unit} {index[0] if len(index) == 1 else index}: {error}") from None
