"""Reads the values that a run should give as exact numbers, whether or not they fit its ports."""

import os
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dfe.data import InputSource
from dfe.data.beat_layout import field_order
from dfe.data.bits import WORD_BITS, Array, DType, byte_count
from dfe.data.cells import EXACT_FLOAT_LIMIT
from dfe.data.disk import OpenFile
from dfe.data.file_kinds import SEPARATORS
from dfe.data.output_format import OutputFormat
from dfe.errors import InputError
from dfe.runtime.request import RunRequest


class ExpectedValues(NamedTuple):
    """What one output stream, scalar result or buffer should hold."""

    array: Array
    """Values over 64 bits are Python integers."""
    frame_lengths: tuple[int, ...] = ()
    """The elements in each frame, if they were given as a list of frames that differ in length."""


def plain_values(given: object) -> ExpectedValues:
    """The values of a scalar result or a buffer."""
    return ExpectedValues(_numbers(given))


def stream_values(request: RunRequest, form: OutputFormat, given: object) -> ExpectedValues:
    """Arrays and text are the numbers that they hold. Bytes and other files are first made into beats."""
    suffix = Path(given).suffix.lower() if isinstance(given, str | os.PathLike) else ".npy"
    if suffix not in (".npy", *SEPARATORS) or isinstance(given, bytes | bytearray):
        return ExpectedValues(as_numbers(form, _as_beats(request, form, given)))
    if suffix in SEPARATORS:
        given = _text_numbers(request, form, Path(str(given)))
    if form.element.names and isinstance(given, Mapping):
        return ExpectedValues(_records(form, given), _frame_lengths(next(iter(given.values()), ())))
    lengths, table = _frame_lengths(given), _numbers(given)
    is_typed = hasattr(given, "dtype") or isinstance(given, str | os.PathLike)
    if not (names := form.element.names):
        if table.dtype.names:
            raise InputError(f"{form.stream.name} has no fields. Give a plain array")
        return ExpectedValues(_column(form, 0, table, is_typed=is_typed), lengths)
    if table.dtype.names:
        return ExpectedValues(_records(form, {name: table[name] for name in table.dtype.names}), lengths)
    if table.ndim < 2 or table.shape[-1] != len(names):
        raise InputError(f"give a column for each of the fields {', '.join(names)}")
    columns = np.moveaxis(table, -1, 0)
    return ExpectedValues(_records(form, dict(zip(names, columns, strict=True))), lengths)


def as_numbers(form: OutputFormat, elements: Array) -> Array:
    """An output's elements, with a Python integer in place of each row of bytes."""
    if not form.has_wide_integers:
        return elements
    if names := form.element.names:
        return _records(form, {name: elements[name] for name in names})
    return _column(form, 0, elements, is_typed=True)


def _records(form: OutputFormat, given: Mapping[str, object]) -> Array:
    names, listed = form.element.names or (), list(given.values())
    if form.by_field:
        listed = [listed[place] for place in field_order(form.stream, list(map(str, given)))]
    elif tuple(given) != names:
        raise InputError(f"give the fields {', '.join(names)}, in that order")
    columns = [
        _column(form, place, _numbers(column), is_typed=hasattr(column, "dtype"))
        for place, column in enumerate(listed)
    ]
    # A field of a structured dtype may itself be an array.
    inner = [() if form.wide_integer(place) else form.element[place].shape for place in range(len(names))]
    shape = columns[0].shape[: columns[0].ndim - len(inner[0])]
    if any(column.shape != shape + own for column, own in zip(columns, inner, strict=True)):
        raise InputError("its columns differ in length")
    dtype: DType = np.dtype(list(zip(names, (column.dtype for column in columns), inner, strict=True)))
    records = np.empty(shape, dtype)
    for name, column in zip(names, columns, strict=True):
        records[name] = column
    return records


def _column(form: OutputFormat, place: int, numbers: Array, *, is_typed: bool) -> Array:
    """The numbers for one part of an element. As in an input, a wide one may be given as a row of bytes."""
    if not (wide := form.wide_integer(place)):
        return numbers
    (width, is_signed), size = wide, byte_count(wide[0])
    may_be_bytes = numbers.dtype in (np.uint8, object) or not is_typed
    if not (may_be_bytes and numbers.ndim > 1 and numbers.shape[-1] == size and _are_bytes(numbers)):
        return numbers.astype(object)
    content = numbers.astype(np.uint8).tobytes()
    values = [int.from_bytes(content[at : at + size], "little") for at in range(0, len(content), size)]
    column = np.array(values, object).reshape(numbers.shape[:-1])
    return _twos_complement(column, width) if is_signed else column


def _twos_complement(values: Array, width: int) -> Array:
    """Those that have the top bit of that width become negative."""
    is_negative = (values >= 1 << width - 1) & (values < 1 << width)
    signed: Array = np.where(is_negative, values - (1 << width), values)
    return signed


def _are_bytes(numbers: Array) -> bool:
    return numbers.dtype == np.uint8 or bool(np.isin(numbers, range(256)).all())


def _frame_lengths(given: object) -> tuple[int, ...]:
    """Empty, unless this is a list of frames that differ in length."""
    if not isinstance(given, list | tuple) or not given or np.isscalar(given[0]):
        return ()
    try:
        lengths = tuple(map(len, given))
    except TypeError:
        return ()
    return lengths if len(set(lengths)) > 1 else ()


def _numbers(given: object) -> Array:
    """A copy. Frames of unequal length are joined."""
    try:
        if isinstance(given, str | os.PathLike):
            given = np.load(given) if str(given).lower().endswith(".npy") else _number(str(given))
        if isinstance(given, list | tuple) and _frame_lengths(given):
            is_alike = all(isinstance(one, np.ndarray) and one.dtype == given[0].dtype for one in given)
            given = np.concatenate(given) if is_alike else [value for frame in given for value in frame]
        array = np.array(given, ndmin=1)
        is_rounded = array.dtype.kind == "f" and np.abs(array).max(initial=0) >= EXACT_FLOAT_LIMIT
        if array.dtype == object or (is_rounded and not hasattr(given, "dtype")):
            array = np.frompyfunc(_python_number, 1, 1)(np.array(given, object, ndmin=1))
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"cannot read {given!r:.80} as numbers: {error}") from None
    is_numbers = array.dtype.kind == "O" and all(isinstance(value, Real) for value in array.flat)
    if not (is_numbers or array.dtype.kind in "iubfc" or array.dtype.names) or np.ma.is_masked(given):
        raise InputError(f"{given!r:.80} is not an array of numbers")
    return array


def _python_number(value: object) -> object:
    """NumPy's own integers would wrap around when they are subtracted."""
    return value.item() if isinstance(value, np.generic) else value


def _number(text: str) -> int | float:
    try:
        return int(text, 0)
    except ValueError:
        return float(text)


def _text_numbers(request: RunRequest, form: OutputFormat, path: Path) -> Array:
    from dfe.data.text import text_numbers

    try:
        file = OpenFile.open(path)
    except OSError as error:
        raise InputError(f"there is no file {path} that can be read: {error.strerror}") from None
    table = text_numbers(form.stream, file, request.reading().encoders(form.stream, form.width))
    # An output's file has the bits of each wide value, in hexadecimal.
    if form.has_wide_integers and b"0x" in path.read_bytes():
        table = table.astype(object)
        for place in range(table.shape[1]):
            width, is_signed = form.wide_integer(place if form.by_field else 0) or (0, False)
            if is_signed:
                table[:, place] = _twos_complement(table[:, place], width)
    if form.element.names:
        return table
    if form.width > WORD_BITS and table.shape[1] == byte_count(form.width):
        return table.astype(object)
    return table if min(table.shape) > 1 and form.lanes == 1 else table.ravel()


def _as_beats(request: RunRequest, form: OutputFormat, given: object) -> Array:
    """The elements that the output would give, if its beats were those that this data makes as an input."""
    stream, reading = form.stream, request.reading(form.stream)
    formats = {f.port.name: n for f, n in zip(stream.fields, form.field_formats(), strict=False) if n}
    reading = replace(reading, formats={**formats, **reading.formats})
    source = InputSource.of(stream, given, lanes=stream.width // form.width, reading=reading)
    if beyond := sum(count for _, count in source.values.saturation):
        raise InputError(f"{beyond:,} values are beyond the format of {stream.name}")
    decoded = b"".join(form.decode(piece.rows).tobytes() for piece in source.pieces() if piece.rows.size)
    return np.frombuffer(decoded, form.element)
