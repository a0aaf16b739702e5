"""The options `expect` and `tolerance`: the values that a run should give, and how a result differs."""

import math
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dfe.data import InputSource
from dfe.data.beat_layout import field_order
from dfe.data.bits import WORD_BITS, Array
from dfe.data.disk import OpenFile
from dfe.data.file_kinds import SEPARATORS
from dfe.data.number_format import NumberFormat
from dfe.data.output_format import OutputFormat
from dfe.errors import InputError, unknown_name
from dfe.runtime.request import RunRequest
from dfe.runtime.result import Result

_EXACT_IN_FLOATS = 2.0**53
_READ_AS_ADVICE = re.compile(r"\. (?:(?!\. ).)*read_as.*")
"""That option is for inputs, so it cannot help with a file of expected values."""


class Difference(NamedTuple):
    """How one output, scalar result or buffer differs from the values that are expected of it."""

    name: str
    got: Array
    wanted: Array
    """Both have one row for each element."""
    first: int
    """The first element that differs, or that only one of them has."""
    wrong: int
    """How many of the elements that both have differ."""
    worst: float
    """The largest difference. NaN where the values are not plain numbers."""
    shapes: tuple[tuple[int, ...], tuple[int, ...]] | None = None
    """Set if the values agree, and only their rows do not."""


@dataclass(frozen=True)
class Expectation:
    """The values that a run should give."""

    values: Mapping[Any, Array]
    """By output stream, scalar result or buffer."""
    tolerance: float | None
    forms: Mapping[str, OutputFormat]

    @classmethod
    def of(cls, request: RunRequest, expect: object, tolerance: object) -> "Expectation | None":
        """Reads and copies the values, so that bad ones are refused before the run."""
        if expect is None:
            if tolerance is not None:
                raise InputError("tolerance is for the values of expect. Give those too, or leave it out")
            return None
        forms = {stream.name: request.format(stream) for stream in request.kernel.interface.outputs}
        values = {}
        for name, given in _by_name(request, forms, expect).items():
            try:
                values[name] = (
                    stream_values(request, forms[name], given) if name in forms else _numbers(given)
                )
            except InputError as error:
                cause = _READ_AS_ADVICE.sub(". Save plain numbers, or a .npy or .hex file", str(error))
                raise InputError(f"expect: {cause}") from None
        return cls(values, checked_tolerance(tolerance), forms)

    def differences(self, result: Result) -> Iterator[Difference]:
        for name, wanted in self.values.items():
            got = next(one[name] for one in (result.outputs, result.scalars, result.buffers) if name in one)
            got = np.asarray(got)
            if difference := compare(str(name), got, wanted, self.forms.get(name), self.tolerance):
                yield difference


def checked_tolerance(given: object) -> float | None:
    """The option's value."""
    if given is None:
        return None
    if not (isinstance(given, Real) and 0 <= float(given) < math.inf):
        raise InputError(f"tolerance must be a number of at least 0, not {given!r}")
    return float(given)


def compare(
    name: str, got: Array, wanted: Array, form: OutputFormat | None, tolerance: float | None
) -> Difference | None:
    """Without a tolerance, a wanted value may differ only by its rounding to the output's format."""
    row = form.element.shape if form else ()
    shapes = got.shape, wanted.shape
    got, wanted = got.reshape(-1, *row), wanted.reshape(-1, *row)
    both = min(len(got), len(wanted))
    is_wrong, worst = np.zeros(both, bool), math.nan
    numbers = (form.numbers if form else ()) or (None,) * len(got.dtype.names or [0])
    for (own, other), number in zip(_columns(got[:both], wanted[:both]), numbers, strict=False):
        wrong, distances = _wrong(own, other, number, tolerance)
        is_wrong |= wrong
        worst = float(np.fmax.reduce(distances[wrong], initial=worst))
    if is_wrong.any() or len(got) != len(wanted):
        first = int(is_wrong.argmax()) if is_wrong.any() else both
        return Difference(name, got, wanted, first, int(is_wrong.sum()), worst)
    has_rows = all(len(shape) - len(row) > 1 for shape in shapes)
    return Difference(name, got, wanted, 0, 0, worst, shapes) if has_rows and shapes[0] != shapes[1] else None


def _columns(got: Array, wanted: Array) -> Iterator[tuple[Array, Array]]:
    if not got.dtype.names:
        yield got, wanted
    for own, other in zip(got.dtype.names or (), wanted.dtype.names or (), strict=True):
        yield got[own], wanted[other]


def _wrong(
    got: Array, wanted: Array, number: NumberFormat | None, tolerance: float | None
) -> tuple[Array, Array]:
    """Whether each value is wrong, and how far off it is."""
    if got.ndim > 1:
        if tolerance:
            raise InputError("tolerance is for values of up to 64 bits. Leave it out, or use lanes")
        return (got != wanted).any(axis=tuple(range(1, got.ndim))), np.full(len(got), math.nan)
    with np.errstate(all="ignore"):
        distances = _distances(got, wanted)
        is_same = distances == 0
        if number and number.fraction_bits is not None:
            is_same = distances <= 0.5 ** (number.fraction_bits + 1)
        elif got.dtype.kind in "fc":
            rounded = wanted.astype(
                np.result_type(got, np.complex64) if wanted.dtype.kind == "c" else got.dtype
            )
            overflows = np.isinf(rounded) & np.isfinite(wanted.astype(complex))
            is_same = ((got == rounded) & ~overflows) | (np.isnan(got) & np.isnan(rounded))
    return ~(is_same | (distances <= (tolerance or 0))), distances


def _distances(got: Array, wanted: Array) -> Array:
    """Exact, also for integers that a float64 cannot hold."""
    common = complex if "c" in (got.dtype.kind, wanted.dtype.kind) else float
    distances: Array = np.abs(got.astype(common) - wanted.astype(common))
    if got.dtype.kind in "iuO":
        is_large = np.abs(got.astype(float)) >= _EXACT_IN_FLOATS
        is_equal = got == wanted if wanted.dtype.kind in "iu" else np.False_
        for index in np.flatnonzero(is_large & ~is_equal & (distances < _EXACT_IN_FLOATS)):
            value = wanted.item(index)
            whole = int(value) if isinstance(value, float) and value.is_integer() else value
            distances[index] = abs(got.item(index) - whole)
    return distances


def _by_name(request: RunRequest, forms: Mapping[str, OutputFormat], expect: object) -> Mapping[Any, object]:
    interface = request.kernel.interface
    known = [*forms, *(port.name for port in interface.results), *request.buffers.windows]
    on_board = [key for key, window in request.buffers.windows.items() if window.contents.handle]
    first = interface.outputs[0] if interface.outputs else None
    fields = {field.name for field in first.fields} if first and len(first.fields) > 1 else set()
    if not isinstance(expect, Mapping) or (expect and fields >= expect.keys()):
        if not first:
            raise InputError(
                f"{request.kernel.name} has no output stream. Give expect a dict, by scalar result or buffer"
            )
        expect = {first.name: expect}
    if not expect:
        raise InputError("expect is an empty dict, so nothing would be compared. Name an output")
    for name in expect:
        if name not in known:
            raise InputError(f"expect: {unknown_name('output', str(name), map(str, known))}")
        if name in on_board or name in request.output_buffers:
            raise InputError(f"expect: {name} stays in a Buffer on the board. Compare what its read() gives")
    return expect


def _numbers(given: object) -> Array:
    """A copy. A list of arrays may hold frames of unequal length."""
    try:
        if isinstance(given, str | os.PathLike):
            is_file = str(given).lower().endswith(".npy")
            given = np.load(given) if is_file else _number(str(given))
        if isinstance(given, list | tuple) and len({np.size(part) for part in given[:1000]}) > 1:
            given = [value for part in given for value in np.ravel(part).tolist()]
        array = np.array(given, ndmin=1)
        if (
            array.dtype.kind == "f"
            and not hasattr(given, "dtype")
            and np.abs(array).max(initial=0) >= _EXACT_IN_FLOATS
        ):
            array = np.array(given, object, ndmin=1)
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"cannot read {given!r:.80} as numbers: {error}") from None
    is_numbers = array.dtype.kind == "O" and all(isinstance(value, Real) for value in array.flat)
    if not (is_numbers or array.dtype.kind in "iubfc" or array.dtype.names) or np.ma.is_masked(given):
        raise InputError(f"{given!r:.80} is not an array of numbers")
    return array


def _number(text: str) -> int | float:
    try:
        return int(text, 0)
    except ValueError:
        return float(text)


def stream_values(request: RunRequest, form: OutputFormat, given: object) -> Array:
    """Arrays and text are the numbers that they hold. Bytes and other files are first made into beats."""
    names, stream = form.element.names, form.stream
    suffix = Path(given).suffix.lower() if isinstance(given, str | os.PathLike) else ".npy"
    is_wide = any(form.element[name].shape for name in names) if names else form.width > WORD_BITS
    is_bits = suffix not in (".npy", *SEPARATORS) or isinstance(given, bytes | bytearray)
    if is_bits or is_wide or form.element.shape:
        return _as_beats(request, form, given)
    if suffix in SEPARATORS:
        given = _text_numbers(request, form, Path(str(given)))
    if not names:
        if (values := _numbers(given)).dtype.names:
            raise InputError(f"{stream.name} has no fields. Give a plain array")
        return values
    if not isinstance(given, Mapping):
        table = _numbers(given)
        if not table.dtype.names and (table.ndim < 2 or table.shape[-1] != len(names)):
            raise InputError(f"give a column for each of the fields {', '.join(names)}")
        columns = (
            [table[name] for name in table.dtype.names] if table.dtype.names else np.moveaxis(table, -1, 0)
        )
        given = dict(zip(table.dtype.names or names, columns, strict=True))
    listed = [_numbers(column) for column in given.values()]
    if form.by_field:
        listed = [listed[place] for place in field_order(stream, list(map(str, given)))]
    elif tuple(given) != names:
        raise InputError(f"give the fields {', '.join(names)}, in that order")
    if len({column.shape for column in listed}) > 1:
        raise InputError("its columns differ in length")
    dtype = [(name, column.dtype) for name, column in zip(names, listed, strict=True)]
    return np.asarray(np.rec.fromarrays(listed, dtype))


def _text_numbers(request: RunRequest, form: OutputFormat, path: Path) -> Array:
    from dfe.data.text import text_numbers

    try:
        file = OpenFile.open(path)
    except OSError as error:
        raise InputError(f"there is no file {path} that can be read: {error.strerror}") from None
    table = text_numbers(form.stream, file, request.reading().encoders(form.stream, form.width))
    return table if form.element.names or (min(table.shape) > 1 and form.lanes == 1) else table.ravel()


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
